"""The comparison in a terminal. Only `Text` reaches rich, so nothing is read as markup."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO

from rich.cells import cell_len
from rich.text import Text

from analysis.model.labels import plain, point_label
from analysis.model.results import Comparison, Row, Verdict
from analysis.report import console, formatting, overview
from analysis.report.shortening import shortener
from analysis.report.studies.tables import study_tables
from analysis.report.studies.terminal import MAX_NOTE, table_blocks
from analysis.report.variant_order import in_numeric_order

MAX_ROWS = 24
MAX_SECONDARY = 12
MAX_LINES = 10  # of outputs, ranges, means or warnings
MAX_UNIT = 7  # a longer one goes beside the metric, and not beside each value
REST = "For every row, see report.html (from a sweep or --outdir) or `compare --json`."
STYLES = {
    Verdict.WRONG: "bold red",
    Verdict.SLOWER: "bold red",
    Verdict.MISSING: "bold yellow",
    Verdict.FASTER: "bold green",
    Verdict.UNSURE: "yellow",
}


@dataclass(frozen=True, slots=True)
class _Line:
    subject: str
    metric: str
    cells: Sequence[str]
    verdict: Verdict | None


def show(comparison: Comparison, file: IO[str] | None = None) -> None:
    """Print the results to `file` or standard output, and the warnings to standard error."""
    out, comparison = file or sys.stdout, in_numeric_order(comparison)
    screen = _Screen(comparison, console.width_of(out))
    lines, warnings = screen.lines(), comparison.warnings
    if _same_place(out, sys.stderr):
        warnings = [warning for warning in warnings if not screen.says(warning)]
    console.print_lines(sys.stderr, _warnings(warnings))
    console.print_lines(out, lines)


def _same_place(first: IO[str], second: IO[str]) -> bool:
    try:
        return os.path.sameopenfile(first.fileno(), second.fileno())
    except OSError:
        return False


def _warnings(warnings: Sequence[str]) -> list[Text]:
    texts = [plain(warning) for warning in warnings[:MAX_LINES]]
    if len(warnings) > MAX_LINES:
        texts.append(f"{len(warnings) - MAX_LINES:,} more are in the report and in `compare --json`")
    return list(map(console.warning, texts))


class _Screen:
    def __init__(self, comparison: Comparison, width: int) -> None:
        self.comparison = comparison
        self.width = width
        self.variants = overview.variants(comparison)
        self.benchmarks = list(dict.fromkeys(row.benchmark for row in comparison.rows))
        self.notes: dict[str, int] = {}
        self.cut = False
        self.unshown: set[str] = set()  # the faults of points that have no row in the table

    def says(self, warning: str) -> bool:
        """Whether a note under the table gives this warning's reason, for every point that it concerns."""
        reason = plain(warning)
        return any(reason.endswith(f": {note}") for note in self.notes if note not in self.unshown)

    def lines(self) -> list[Text]:
        comparison = self.comparison
        tables = study_tables(comparison, MAX_ROWS)
        is_study = comparison.question.is_study and len(tables) > bool(comparison.references)
        blocks = [] if is_study else self._row_blocks()
        blocks += [block for table in tables for block in table_blocks(table, self.width)]
        if is_study:
            blocks.append(self._list(list(self._study_parity()), "output"))
        blocks.append(self._closing(with_tally=not is_study))
        for table in tables:  # last, since they end with what is to be copied
            blocks.append([line for text in table.findings for line in self._wrap(Text(text))])
            blocks[-1] += [Text(plain(text), "bold") for text in table.paste]
        return [line for block in blocks if block for line in (Text(), *block)][1:]

    def _row_blocks(self) -> list[list[Text]]:
        comparison = self.comparison
        main, secondary = overview.split(comparison.rows)
        if not main:
            main, secondary = secondary, []
        shown = overview.headline_rows(comparison, main, MAX_ROWS)
        extra = overview.headline_rows(comparison, secondary, MAX_SECONDARY)
        self.cut = len(shown) + len(extra) < len(main) + len(secondary)
        lost = set(map(overview.fault, main)) - set(map(overview.fault, shown))
        self.unshown = {plain(reason) for _, _, reason in filter(None, lost)}
        header, table, extra_table = self._tables(shown, extra)
        blocks = [
            self._wrap(Text(self._title(), "bold")),
            self._list(list(self._ranges(Verdict.SLOWER)), "slower range"),
            [*header, *table, *self._more(len(main) - len(shown), "row")] if table else [],
            self._list(list(self._parity()), "output"),
            self._list(list(self._ranges(Verdict.FASTER)), "faster range"),
            self._list(list(self._geomeans()), "mean"),
            [Text("Not gating", "dim"), *extra_table, *self._more(len(secondary) - len(extra), "row")]
            if extra_table
            else [],
        ]
        blocks.append([line for text, n in self.notes.items() for line in self._wrap(Text(f"[{n}] {text}"))])
        return blocks

    def _title(self) -> str:
        name = plain(self.benchmarks[0]) if len(self.benchmarks) == 1 else ""
        question = overview.question_text(self.comparison)
        return f"{name} - {question}" if name else question

    def _name(self, benchmark: str, params: str, variant: object) -> str:
        """Leaves out what the title already says."""
        return formatting.join(
            plain(benchmark) if len(self.benchmarks) > 1 else "",
            params,
            formatting.variant(self.comparison, variant) if len(self.variants) > 1 else "",
        )

    def _line(self, row: Row, explain: bool, scaled: tuple[float, str] | None) -> _Line:
        metric, unit = formatting.metric(row), row.unit
        if len(unit) > MAX_UNIT:
            metric, unit = f"{metric} ({plain(unit)})", ""
        baseline, value = formatting.quantities(unit, row.baseline_value, row.value, scaled=scaled)
        verdict = formatting.verdict(row)
        if row.reason and explain:
            note = formatting.shorten(plain(row.reason), MAX_NOTE)
            verdict = formatting.join(verdict, f"[{self.notes.setdefault(note, len(self.notes) + 1)}]")
        if self.comparison.question.axis is None:
            cells = [value, str(row.n), verdict]
        elif row.verdict is None:
            cells = [baseline, value, "", "", verdict]
        else:
            cells = [
                baseline,
                value,
                formatting.speedup(row.speedup),
                formatting.interval(row.low, row.high),
                verdict,
            ]
        name = self._name(row.benchmark, point_label(row.params), row.variant)
        return _Line(name, metric, cells, row.verdict)

    def _header(self) -> list[str]:
        question = self.comparison.question
        if question.axis is None:
            return ["value", "trials", ""]
        sides = [
            plain(question.baseline),
            self.variants[0] if len(self.variants) == 1 else "variant",
        ]
        if max(map(cell_len, sides)) > 10:
            sides = ["baseline", "variant"]
        return [*sides, "speed-up", "95% interval", "verdict"]

    def _tables(self, main: Sequence[Row], extra: Sequence[Row]) -> tuple[list[Text], list[Text], list[Text]]:
        """The header and both tables, on shared columns. Names too long for a column get their own line."""
        scales = formatting.row_scales([*main, *extra])
        first = [self._line(row, True, scales.get((row.metric, row.unit))) for row in main]
        second = [
            self._line(
                row, row.verdict in overview.BAD or not row.verdict, scales.get((row.metric, row.unit))
            )
            for row in extra
        ]
        lines, header = first + second, self._header()
        short = shortener((name for line in lines for name in (line.subject, line.metric)), MAX_NOTE)
        widths = [
            max(map(cell_len, column)) for column in zip(header, *(x.cells for x in lines), strict=True)
        ]
        room = max(0, self.width - sum(widths) - 2 * len(widths))
        subjects = max((cell_len(line.subject) for line in lines), default=0)
        metrics = max((cell_len(line.metric) for line in lines), default=0)
        indent = subjects + 2 if subjects else 0
        flat = indent + metrics <= room or not subjects
        indent = indent if flat else 2
        left = min(room, indent + metrics)

        def draw(label: str, cells: Sequence[str], style: str) -> Text:
            text, edge = Text(label), left
            for cell, width in zip(cells[:-1], widths, strict=False):
                edge += 2 + width
                text.append(" " * (edge - text.cell_len - cell_len(cell)) + cell)
            return text.append("  ").append(cells[-1], style)

        def table(lines: Sequence[_Line], style: str) -> Iterator[Text]:
            previous = None
            for line in lines:
                if not flat and line.subject != previous:
                    yield from self._wrap(Text(short(line.subject), style))
                previous, start = line.subject, line.subject if flat else ""
                label = start + " " * (indent - cell_len(start)) + line.metric
                if cell_len(label + line.cells[0]) > left + widths[0]:
                    yield from self._wrap(Text(label.removesuffix(line.metric) + short(line.metric), style))
                    label = ""
                text = draw(
                    label, line.cells, "" if style or not line.verdict else STYLES.get(line.verdict, "")
                )
                text.style = style
                yield from self._wrap(text)

        top = draw("", header, "")
        top.style = "dim"
        return self._wrap(top), list(table(first, "")), list(table(second, "dim"))

    def _parity(self) -> Iterator[Text]:
        for item in overview.parity_order(self.comparison.parity):
            style = {True: "bold green", False: "bold red", None: "yellow"}[item.agrees]
            name = self._name("", point_label(item.params), item.variant)
            detail = formatting.shorten(formatting.parity_detail(self.comparison, item), MAX_NOTE)
            start = f"{name}  " if name else ""
            yield Text.assemble(
                f"{start}{plain(item.output)} ",
                (formatting.agreement(item), style),
                detail and f": {detail}",
            )

    def _study_parity(self) -> Iterator[Text]:
        """A study may have thousands of checks, so those that agree are only counted."""
        agreeing = sum(item.agrees is True for item in self.comparison.parity)
        yield from islice(self._parity(), len(self.comparison.parity) - agreeing)
        if agreeing:
            question = self.comparison.question
            along = " between nodes" if question.each else f" along {plain(question.parity_axis)}"
            yield Text.assemble(
                "The outputs ", ("agree", "bold green"), f" in {formatting.count(agreeing, 'check')}{along}."
            )

    def _ranges(self, verdict: Verdict) -> Iterator[Text]:
        ranges = [item for item in self.comparison.ranges if item.verdict is verdict]
        for item in sorted(ranges, key=lambda item: item.speedup, reverse=verdict is Verdict.FASTER):
            name = self._name(item.benchmark, point_label(item.params), item.variant)
            yield Text.assemble(
                name and f"{name}: ", (formatting.size_range(item), STYLES.get(item.verdict, ""))
            )

    def _geomeans(self) -> Iterator[Text]:
        for item in overview.geomeans(self.comparison):
            name = formatting.join(self._name("", "", item.variant), plain(item.metric))
            yield Text(f"{name}: {formatting.geomean(item)}")

    def _closing(self, with_tally: bool) -> list[Text]:
        counts, outcome = overview.tally_text(self.comparison.rows), overview.outcome(self.comparison)
        lines = self._wrap(Text(REST, "dim")) if self.cut else []
        if counts and with_tally:
            lines += self._wrap(Text(f"Verdicts: {counts}.", "bold"))
        if outcome:
            lines += self._wrap(Text(f"{outcome}.", "bold red"))
        if confirm := self.comparison.confirm:
            lines += [
                Text(overview.CONFIRM),
                Text(f"  {plain(confirm)}"),
            ]  # unwrapped, so that it can be copied
        return lines

    def _list(self, items: Sequence[Text], noun: str) -> list[Text]:
        self.cut |= len(items) > MAX_LINES
        lines = [line for item in items[:MAX_LINES] for line in self._wrap(item)]
        return lines + self._more(len(items) - MAX_LINES, noun)

    def _more(self, number: int, noun: str) -> list[Text]:
        return [Text(f"... and {formatting.count(number, f'more {noun}')}", "dim")] if number > 0 else []

    def _wrap(self, text: Text) -> list[Text]:
        return console.wrap(text, self.width)
