"""The table of a scaling study."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from analysis.model.labels import plain
from analysis.model.measurements import Better
from analysis.model.studies import Check, ScalingRow
from analysis.model.trials import DEFAULT_MIN_EFFICIENCY, Question, Scaling
from analysis.report import formatting
from analysis.report.contents import Example, KeyAnswer, Tone
from analysis.report.shortening import shortener
from analysis.report.studies.table import TONES, StudyTable, TableLine, between, measured_name, percentage


def scaling_table(rows: Sequence[ScalingRow], question: Question, limit: int) -> StudyTable:
    """Lay out each line's counts, with the largest count that keeps the least efficiency."""
    least = DEFAULT_MIN_EFFICIENCY if question.min_efficiency is None else question.min_efficiency
    curves = [list(found) for _, found in groupby(rows, measured_name)]
    curves.sort(key=lambda curve: not any(row.verdict in (Check.FAIL, Check.WRONG) for row in curve))
    shown = curves[: max(1, limit // len(curves[0]))]
    lines = [line for curve in shown for line in _lines(curve, least, question)]
    largest = [(measured_name(curve[0]), _largest(curve, least)) for curve in curves]
    findings = [
        f"{name}: {text}" if len(curves) > 1 else text[0].upper() + text[1:] for name, text in largest
    ]
    return StudyTable(
        "scaling",
        f"{str(question.scaling).capitalize()} scaling along {plain(rows[0].axis)}",
        [
            plain(rows[0].axis).removeprefix("resources."),
            "value",
            "speed-up",
            "efficiency",
            "95% interval",
            "node-hours",
        ],
        ">>>>>>",
        lines,
        len(rows) - sum(map(len, shown)),
        findings[: len(shown)],
        answer=_answer(rows, least, question.min_efficiency is not None, largest),
    )


def _lines(curve: Sequence[ScalingRow], least: float, question: Question) -> Iterator[TableLine]:
    yield TableLine([measured_name(curve[0]) + _taken_as(curve, question)])
    values = formatting.quantities(curve[0].unit, *(row.value for row in curve))
    for row, value in zip(curve, values, strict=True):
        ends = "" if row.count == row.base_count else between(percentage(row.low), percentage(row.high))
        hours = "-" if row.node_hours is None else f"{row.node_hours:.3g}"
        cells = [
            f"{row.count:g}",
            value,
            formatting.speedup(row.speedup),
            percentage(row.efficiency),
            ends,
            hours,
        ]
        mark = {Check.PASS: "", Check.FAIL: f"below {percentage(least)}"}.get(row.verdict, str(row.verdict))
        is_remark = row.verdict is Check.FAIL and question.min_efficiency is None
        yield TableLine(
            cells, mark, Tone.DOUBT if is_remark else TONES.get(row.verdict, Tone.QUIET), row.reason
        )


def _taken_as(curve: Sequence[ScalingRow], question: Question) -> str:
    """Say what the efficiency assumes, where a metric could be meant otherwise."""
    grows = any(row.ideal != 1 for row in curve)
    if curve[0].better is Better.HIGHER:
        return ", taken as a total that grows with the count" if grows else ", taken as each worker's own"
    if question.scaling is Scaling.WEAK:
        return ", taken as the time of one item" if grows else ", which ideally stays the same"
    return ""


def _largest(curve: Sequence[ScalingRow], least: float) -> str:
    measured = [row for row in curve if row.efficiency is not None]
    if len(measured) < 2:
        return "there is no efficiency, since fewer than two counts have a value."
    best = [row for row in measured if (row.efficiency or 0) >= least or row.count == row.base_count][-1]
    text = f"the largest count that keeps {percentage(least)} efficiency is {best.count:g}"
    if best.verdict is Check.UNSURE:
        sure = [row for row in measured if row.verdict is Check.PASS][-1]
        text += f" by the estimates, and surely {sure.count:g}"
    if dips := [f"{row.count:g}" for row in measured if row.count < best.count and row.verdict is Check.FAIL]:
        text += f", though {', '.join(dips)} does not"
    if unknown := [
        f"{r.count:g}"
        for r in curve
        if r.count > best.count and r.verdict in TONES and r.verdict is not Check.FAIL
    ]:
        text += f"; it is not known of {', '.join(unknown)}"
    if measured[0] is not curve[0]:
        text += f". It is against {measured[0].count:g}, since {curve[0].count:g} has no value"
    return f"{text}."


def _answer(
    rows: Sequence[ScalingRow], least: float, gates: bool, largest: Sequence[tuple[str, str]]
) -> KeyAnswer:
    verdicts = {row.verdict for row in rows} - {Check.SKIPPED}
    if Check.FAIL in verdicts:
        tone, short = Tone.BAD if gates else Tone.DOUBT, "Not at every count"
    elif verdicts == {Check.PASS} and any(row.efficiency and row.count != row.base_count for row in rows):
        tone, short = Tone.GOOD, "Yes"
    else:
        tone, short = Tone.DOUBT, "Cannot tell"
    brief = shortener((name for name, _ in largest), 90)
    examples = [Example(brief(name), text) for name, text in largest[:3]]
    return KeyAnswer(f"Does it keep {percentage(least)} efficiency?", tone, short, "", examples, "scaling")
