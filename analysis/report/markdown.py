"""The report as a comment for a pull request."""

import re
from collections.abc import Sequence

from analysis.model.labels import plain, point_label
from analysis.model.profiles import Explanation
from analysis.model.results import Comparison, Parity, Row, Verdict
from analysis.report import advice, answers, formatting, overview
from analysis.report.contents import FailedPoint, Report
from analysis.report.explanations.tables import explanation_tables, readable
from analysis.report.shortening import Shortener, names_in, shortener
from analysis.report.studies.table import StudyTable
from analysis.report.studies.tables import study_tables
from analysis.report.variant_order import in_numeric_order

MAX_LENGTH = 60_000  # GitHub refuses a comment of more than 65,536 characters
MAX_ROWS = 40
MAX_ITEMS = 12
MAX_TEXT = 300
MAX_NAME = 100
# A word that no Markdown dialect turns into markup, a link, a mention or an emoji.
_INERT = re.compile(r"\(?(?:[^\W_]|(?<=[^\W_])[-_=/'](?=[^\W_])|(?<=\d)[.,](?=\d))+%?\)?[.,;:?]?")
_NUMBERS = re.compile(r"(?:[-+\d.%ex ]|to)*(?: [num]?s)?")


def to_markdown(report: Report) -> str:
    """Return the report as Markdown that fits in one comment on GitHub."""
    comparison = in_numeric_order(report.comparison)
    failed = (point_label(failure.params) for failure in report.failures)
    short = shortener([*names_in(comparison), *failed], MAX_NAME)
    main, secondary = overview.split(comparison.rows)
    outcome = overview.outcome(comparison)
    parity = [_parity(comparison, item, short) for item in overview.parity_order(comparison.parity)]
    ranges = [
        _text(f"{short(formatting.where(comparison, r))}: {formatting.size_range(r)}")
        for r in sorted(comparison.ranges, key=overview.urgency)
    ]
    means = [
        _text(
            f"{formatting.variant(comparison, short(plain(mean.variant)))} {short(plain(mean.metric))}: "
            f"{formatting.geomean(mean)}"
        )
        for mean in overview.geomeans(comparison)
    ]
    extra = "" if comparison.question.is_study else _table(comparison, secondary, short)
    blocks = [
        f"## {_text(report.title)}",
        f"**{_text(report.notice.heading)}.** {_text(report.notice.text)}" if report.notice else "",
        _text(overview.question_text(comparison, short))
        + ("." if not report.running else ". **Still running.**"),
        f"**{outcome}.**" if outcome else "",
        "\n".join(
            f"- {a.question} **{_text(a.short)}.** {_text(a.detail)}".rstrip() for a in answers.answer(report)
        ),
        *map(_study, study_tables(comparison, MAX_ROWS)),
        "" if comparison.question.is_study else _table(comparison, main, short),
        _list("Outputs", parity),
        _list("Size ranges", ranges),
        _list("Geometric means", means),
        _list("Warnings", [_text(warning) for warning in comparison.warnings]),
        "### Failures" if report.failures else "",
        *(_failure(failure, short) for failure in report.failures[:MAX_ITEMS]),
        _rest(len(report.failures) - MAX_ITEMS),
        _advice(report),
        *map(_explanation, report.explanations),
        f"<details><summary>Not gating</summary>\n\n{extra}\n\n</details>" if extra else "",
    ]
    text, confirm = "", comparison.confirm and f"{overview.CONFIRM} {_code(plain(comparison.confirm))}"
    for block in filter(None, [*blocks, confirm]):
        if len(text) + len(block) > MAX_LENGTH:
            return text + "The rest is in report.html.\n"
        text += f"{block}\n\n"
    return text[:-1]


def _text(text: str, limit: int = MAX_TEXT) -> str:
    """Make a text inert: a word that could be markup goes in a code span, as no backslash stops a mention."""
    parts = formatting.shorten(plain(text), limit).split()
    return " ".join(part if _INERT.fullmatch(part) else _code(part) for part in parts)


def _fence(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    fence, space = _fence(text, 1), " " if "`" in text else ""
    return f"{fence}{space}{text}{space}{fence}"


def _rest(number: int) -> str:
    return f"{number:,} more in report.html." if number > 0 else ""


def _list(title: str, items: Sequence[str]) -> str:
    lines = "\n".join(f"- {item}" for item in items[:MAX_ITEMS])
    return f"### {title}\n\n{lines}\n\n{_rest(len(items) - MAX_ITEMS)}".rstrip() if items else ""


def _table(comparison: Comparison, rows: Sequence[Row], short: Shortener) -> str:
    if not rows:
        return ""
    axis = comparison.question.axis
    shown = overview.headline_rows(comparison, rows, MAX_ROWS)
    if not shown:
        return _rest(len(rows))
    lines = [["Benchmark", "Metric", "Value", "Trials", "Note"], [":--", ":--", "--:", "--:", ":--"]]
    if axis is not None:
        lines[0] = [
            "Benchmark",
            _text(axis),
            "Metric",
            "Baseline",
            "Value",
            "Speed-up",
            "95% interval",
            "Verdict",
        ]
        lines[1] = [*[":--"] * 3, *["--:"] * 4, ":--"]
    scales = formatting.row_scales(shown)
    for row in shown:
        baseline, value = (
            "-" if q == "-" else _text(q, 40)
            for q in formatting.quantities(
                row.unit, row.baseline_value, row.value, scaled=scales.get((row.metric, row.unit))
            )
        )
        word = formatting.verdict(row)
        verdict = f"**{word}**" if row.verdict in {*overview.BAD, Verdict.FASTER} else word
        verdict = ": ".join(filter(None, [verdict, _text(row.reason or "", 160)]))
        subject, metric = _text(short(formatting.subject(row))), _text(short(formatting.metric(row)))
        if axis is None:
            lines.append([subject, metric, value, str(row.n), verdict])
        else:
            ratios = formatting.speedup(row.speedup), formatting.interval(row.low, row.high)
            lines.append(
                [subject, _text(short(plain(row.variant))), metric, baseline, value, *ratios, verdict]
            )
    return _grid(lines, len(rows) - len(shown))


def _grid(lines: Sequence[Sequence[str]], left_out: int) -> str:
    table = "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)
    return f"{table}\n\n{_rest(left_out)}".rstrip()


def _study(table: StudyTable) -> str:
    lines = [
        [*map(_text, table.header), ""],
        [":--" if side == "<" else "--:" for side in f"{table.alignment}<"],
    ]
    for line in table.shortened(2 * MAX_NAME).lines:
        if line.is_heading:
            lines.append([f"**{_text(line.cells[0])}**", *[""] * len(table.header)])
        else:
            remark = ": ".join(filter(None, [_text(line.mark), _text(line.note or "", 160)]))
            lines.append(
                [*(cell if _NUMBERS.fullmatch(cell) else _text(cell) for cell in line.cells), remark]
            )
    pasted = "\n".join(map(plain, table.paste))
    fence = _fence(pasted, 3)
    grid = [_grid(lines, table.left_out)] if table.lines else []
    blocks = [f"### {_text(table.title)}", *grid, *map(_text, table.findings)]
    return "\n\n".join([*blocks, *([f"{fence}text\n{pasted}\n{fence}"] if pasted else [])])


def _explanation(explanation: Explanation) -> str:
    warnings = [f"Warning: {_text(text)}" for text in readable(explanation, explanation.warnings)]
    return "\n\n".join([*map(_study, explanation_tables(explanation)), *warnings])


def _parity(comparison: Comparison, item: Parity, short: Shortener) -> str:
    name = formatting.join(short(formatting.where(comparison, item)), short(plain(item.output)))
    return (
        f"{_text(name)} **{formatting.agreement(item)}**: {_text(formatting.parity_detail(comparison, item))}"
    )


def _advice(report: Report) -> str:
    for_failures = (each for failure in report.failures[:MAX_ITEMS] for each in failure.advice)
    text = advice.as_text([*report.if_wrong, *for_failures])
    fence = _fence(text, 3)
    return text and f"### What to run next\n\n{fence}text\n{text}\n{fence}"


def _failure(failure: FailedPoint, short: Shortener) -> str:
    log = f"{formatting.plain_lines(failure.tail)[-1200:]}\n\nlog: {plain(failure.log)}"
    fence = _fence(log, 3)
    title = (
        f"{_text(short(point_label(failure.params)))} {_text(f'failed ({failure.cause}): {failure.detail}')}"
    )
    return f"Point {title}\n\n{fence}text\n{log}\n{fence}"
