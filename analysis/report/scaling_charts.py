"""The figures of a scaling study: the measured value with its ideal, and the efficiency beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from analysis.model.labels import plain, point_label
from analysis.model.measurements import Better
from analysis.model.results import Comparison
from analysis.model.studies import Check, ScalingRow
from analysis.model.trials import DEFAULT_MIN_EFFICIENCY, Question
from analysis.report import charts, formatting
from analysis.report.charts import Chart, ChartLine, ChartPoint
from analysis.report.shortening import Shortener, shortener

MAX_FIGURES = 12
MAX_NAME, MAX_KEY = 32, 56  # characters of a benchmark or metric, and of a line, that fit a printed figure
_UNMEASURED = (Check.WRONG, Check.MISSING, Check.SKIPPED)

_Lines = Mapping[str, Sequence[ScalingRow]]


@dataclass(frozen=True, slots=True)
class ScalingFigure:
    """The two charts of one benchmark's metric at one size."""

    title: str
    values: Chart
    efficiency: Chart
    notes: Sequence[str]  # what it leaves out


def gather(comparison: Comparison) -> tuple[list[ScalingFigure], int]:
    """Return the first figures of a scaling study, and how many there are in all."""
    subjects: dict[tuple[str, str, int | None, str], dict[str, list[ScalingRow]]] = {}
    for row in comparison.scaling:
        lines = subjects.setdefault((row.benchmark, row.metric, row.size, row.unit), {})
        lines.setdefault(point_label(row.params), []).append(row)
    drawn = list(subjects.values())[:MAX_FIGURES]
    short = shortener((plain(name) for key in subjects for name in key[:2]), MAX_NAME)
    return [_figure(lines, comparison.question, short) for lines in drawn], len(subjects)


def _figure(every: _Lines, question: Question, short: Shortener) -> ScalingFigure:
    lines, key = _chosen(every), shortener(every, MAX_KEY)
    rows = [row for line in lines.values() for row in line]
    first = rows[0]
    factor, unit = formatting.scale(first.unit, *map(_value, rows))
    values = [_value_line(key(label), line, factor) for label, line in lines.items()]
    ticks = [(count, f"{count:.12g}") for count in sorted({row.count for row in rows})]
    efficiencies = [_efficiency_line(key(label), line) for label, line in lines.items()]
    x_title, log_x = charts.name(first.axis), ticks[0][0] > 0
    # On two logarithmic axes a sloping ideal is straight. A flat one reads best from 0.
    sloping = any(point.y != line.ideal[0].y for line in values for point in line.ideal)
    log_y = sloping and all(p.y > 0 for line in values for p in line.points if p.y is not None)
    least = 100 * (DEFAULT_MIN_EFFICIENCY if question.min_efficiency is None else question.min_efficiency)

    notes = charts.gap_notes(values, first.axis, ticks)
    if len(lines) < len(every):
        notes.append(f"{len(lines)} of {len(every):,} lines are drawn, bad news first.")
    if len({row.base_count for row in rows}) > 1:
        notes.append("The lines start at different counts, so their efficiencies are not comparable.")
    kind = f"{question.scaling or ''} scaling".strip().capitalize()
    heading = charts.heading(short(plain(first.metric)), first.size, unit)
    limit = least, f"least efficiency ({least:.4g}%)"
    return ScalingFigure(
        f"{kind} of {short(plain(first.benchmark))}" if first.benchmark else kind,
        Chart(heading, x_title, ticks, values, log_x, log_y, from_zero=not log_y),
        Chart("efficiency (%)", x_title, ticks, efficiencies, log_x, from_zero=True, limit=limit),
        notes,
    )


def _chosen(lines: _Lines) -> _Lines:
    """The lines that fit one chart, in their order. Those with bad news are kept first."""
    bad = {Check.WRONG, Check.FAIL, Check.MISSING}
    worth = sorted(lines, key=lambda label: bad.isdisjoint(row.verdict for row in lines[label]))
    return {label: line for label, line in lines.items() if label in worth[: charts.MAX_LINES]}


def _value(row: ScalingRow) -> float | None:
    return None if row.verdict in _UNMEASURED else charts.scaled(1, row.value)[0]


def _value_line(label: str, rows: Sequence[ScalingRow], factor: float) -> ChartLine:
    base = next((_value(row) for row in rows if row.count == row.base_count), None)

    def at(row: ScalingRow, efficiency: float | None) -> float | None:
        """The value that a row would have at this efficiency."""
        if not base or efficiency is None or (speedup := efficiency * row.ideal) <= 0:
            return None
        return base * speedup if row.better is Better.HIGHER else base / speedup

    points, ideal = [], []
    for row in rows:
        if _value(row) is None:
            points.append(_gap(row))
            continue
        ends = (row.low, row.high) if row.better is Better.HIGHER else (row.high, row.low)
        points.append(_point(row, *charts.scaled(factor, row.value, *(at(row, end) for end in ends))))
        if best := charts.scaled(factor, at(row, 1))[0]:
            ideal.append(ChartPoint(row.count, best))
    return ChartLine(label, points, ideal)


def _efficiency_line(label: str, rows: Sequence[ScalingRow]) -> ChartLine:
    points = [
        _gap(row)
        if _value(row) is None
        else _point(row, *charts.scaled(100, row.efficiency, row.low, row.high))
        for row in rows
    ]
    ideal = [ChartPoint(point.x, 100) for point in points if point.y is not None]
    return ChartLine(label, points, ideal)


def _point(row: ScalingRow, *numbers: float | None) -> ChartPoint:
    y, low, high = numbers
    if low is None or high is None:
        return ChartPoint(row.count, y, hollow=row.count != row.base_count)
    return ChartPoint(row.count, y, low, high)


def _gap(row: ScalingRow) -> ChartPoint:
    return ChartPoint(row.count, remark=row.verdict if row.verdict in _UNMEASURED else Check.MISSING)
