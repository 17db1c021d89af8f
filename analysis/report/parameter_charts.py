"""The page's charts of each gating metric against each numeric parameter.

Points are chosen before anything is estimated, so that a large sweep costs little more than a small one.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any, NamedTuple

from analysis.compare.estimates import estimate
from analysis.compare.size_curves import SUMMARISED
from analysis.model.labels import plain
from analysis.model.measurements import Status
from analysis.model.results import Comparison, Estimate, Verdict
from analysis.model.trials import MeasuredPoint
from analysis.report import charts, formatting, overview, parameter_lines
from analysis.report.charts import Chart, ChartLine, ChartPoint
from analysis.report.contents import Report
from analysis.report.parameter_lines import ParameterLines
from analysis.report.shortening import Shortener, shortener

MAX_PARAMETERS = 8
MAX_CHARTS = 24
WIDE_SPAN = 10  # the ratio of the ends from which an axis may be logarithmic


@dataclass(frozen=True, slots=True)
class ParameterCharts:
    """The charts of a sweep, and sentences on those that are left out."""

    charts: Sequence[Chart] = ()
    notes: Sequence[str] = ()


class _Quantity(NamedTuple):
    """What one chart measures."""

    benchmark: str
    metric: str
    size: int | None
    unit: str
    layout: str


def gather(report: Report) -> ParameterCharts:
    """Return the charts of every numeric parameter but the one that a scaling study is along."""
    comparison, points = report.comparison, report.points
    question = comparison.question
    along = {name for row in comparison.scaling for name in question.moving_with(row.axis)}
    along.update(question.moving_with(question.axis) if question.scaling else ())
    numbers = {name: found for name, found in parameter_lines.numeric(points).items() if name not in along}
    if not numbers:
        return ParameterCharts()

    news = _bad_news(report)
    names = list(numbers)
    plans = [parameter_lines.choose(points, question, n, numbers[n], news) for n in names[:MAX_PARAMETERS]]
    room = MAX_CHARTS // len(plans)
    benchmarks = _by_urgency(comparison)
    estimates = _estimates(report, plans, set(benchmarks[room:]), news)
    quantities, has_sizes = _quantities(estimates.values(), benchmarks)

    notes = []
    if rest := names[MAX_PARAMETERS:]:
        notes.append(f"There is no chart against {formatting.shorten(', '.join(map(plain, rest)), 400)}.")
    if len(quantities) > room or len(benchmarks) > room:
        of = f" of {len(benchmarks):,} benchmarks" if len(benchmarks) > 1 else ""
        notes.append(f"Each parameter has at most {room} charts, for the first metrics{of}, bad news first.")
    if has_sizes:
        notes.append(
            "A curve over sizes is shown by its summaries, or else at its smallest and largest size."
        )
    short = shortener(map(plain, [*names, *benchmarks, *(q.metric for q in quantities)]), charts.MAX_NAME)
    drawn = (
        _chart(plan, quantity, points, estimates, short) for quantity in quantities[:room] for plan in plans
    )
    return ParameterCharts([chart for chart in drawn if chart], notes)


def _bad_news(report: Report) -> dict[int, set[str | None]]:
    """The points with bad news, by index, each with its benchmarks that are wrong. None stands for all."""
    comparison = report.comparison
    axis = comparison.question.axis

    def key(params: Mapping[str, Any], variant: Any) -> str:
        return repr((sorted((name, value) for name, value in params.items() if name != axis), variant))

    news: dict[str, set[str | None]] = {}
    for row in comparison.rows:
        if row.verdict is Verdict.WRONG:
            news.setdefault(key(row.params, row.variant), set()).add(row.benchmark)
        elif row.gates and row.verdict in overview.BAD:
            news.setdefault(key(row.params, row.variant), set())
    for check in comparison.parity:
        if check.agrees is False:
            news.setdefault(key(check.params, check.variant), set()).add(None)
    keys = (key(p.params, p.params.get(axis) if axis else None) for p in (report.points if news else ()))
    return {index: news[each] for index, each in enumerate(keys) if each in news}


def _by_urgency(comparison: Comparison) -> list[str]:
    """The benchmarks that have a gating value, bad news first."""
    gating = [row for row in comparison.rows if row.gates]
    measured = {row.benchmark for row in gating if row.value is not None or row.baseline_value is not None}
    bad = sorted((row for row in gating if row.verdict in overview.BAD), key=overview.urgency)
    return list(dict.fromkeys(row.benchmark for row in (*bad, *gating) if row.benchmark in measured))


def _estimates(
    report: Report,
    plans: Sequence[ParameterLines],
    left_out: Collection[str],
    news: Mapping[int, Collection[str | None]],
) -> dict[int, list[Estimate]]:
    """The gating estimates of the chosen points, by index, with no value where the comparison says wrong."""
    indices = sorted({index for plan in plans for _, line in plan.lines for _, index in line})
    chosen = [_without(report.points[index], left_out) for index in indices]
    places = {repr(point.params): index for index, point in zip(indices, chosen, strict=True)}
    found: dict[int, list[Estimate]] = {index: [] for index in indices}
    # With no axis nothing is compared a second time, and the baselines need not be among the chosen.
    for item in estimate(chosen, replace(report.comparison.question, axis=None)):
        index = places[repr(item.params)]
        wrong = news.get(index, ())
        if None in wrong or item.benchmark in wrong:
            item = replace(item, value=None, low=None, high=None, status=Status.WRONG)
        if item.gates and item.benchmark not in left_out:
            found[index].append(item)
    return found


def _without(point: MeasuredPoint, benchmarks: Collection[str]) -> MeasuredPoint:
    if not benchmarks:
        return point
    trials = []
    for trial in point.trials:
        series = [each for each in trial.reading.series if each.benchmark not in benchmarks]
        trials.append(replace(trial, reading=replace(trial.reading, series=series)))
    return replace(point, trials=trials)


def _quantity(item: Estimate) -> _Quantity:
    return _Quantity(item.benchmark, item.metric, item.size, item.unit, item.layout)


def _quantities(
    estimates: Iterable[Sequence[Estimate]], benchmarks: Sequence[str]
) -> tuple[list[_Quantity], bool]:
    """What gets a chart, in the order of `benchmarks`, and whether anything has sizes."""
    every = dict.fromkeys(_quantity(item) for items in estimates for item in items if item.metric)
    summed_up = {(each.benchmark, SUMMARISED.get(each.metric)) for each in every}
    curves: dict[_Quantity, list[int]] = {}
    for each in every:
        if each.size is not None:
            curves.setdefault(each._replace(size=None), []).append(each.size)
    found = [each for each in every if each.size is None]
    for curve, sizes in curves.items():
        if (curve.benchmark, curve.metric) not in summed_up:
            found += (curve._replace(size=size) for size in sorted({min(sizes), max(sizes)}))
    rank = {name: index for index, name in enumerate(benchmarks)}
    return sorted(found, key=lambda each: rank.get(each.benchmark, len(rank))), bool(curves)


def _chart(
    plan: ParameterLines,
    quantity: _Quantity,
    points: Sequence[MeasuredPoint],
    estimates: Mapping[int, Sequence[Estimate]],
    short: Shortener,
) -> Chart | None:
    placed = [item for _, line in plan.lines for item in line]
    own = {index: e for _, index in placed for e in estimates[index] if _quantity(e) == quantity}
    values = [item.value for item in own.values() if item.value is not None]
    if not own:
        return None
    factor, unit = formatting.scale(quantity.unit, *values)

    def point(x: float, index: int) -> ChartPoint:
        item = own.get(index)
        if item is None or item.value is None:
            alike = [e for e in estimates[index] if e.benchmark == quantity.benchmark or not e.metric]
            return ChartPoint(x, remark=next((e.status for e in alike if e.status), Status.MISSING))
        y, low, high = charts.scaled(factor, item.value, item.low, item.high)
        if low is None or high is None:
            return ChartPoint(x, y, hollow=True, remark=charts.name(item.reason or ""))
        return ChartPoint(x, y, low, high)

    def belongs(index: int) -> bool:
        """A line whose points all measure other things, as another job's do, is no gap in this chart."""
        return index in own or not any(item.metric for item in estimates[index])

    lines = [
        ChartLine(name, [point(*item) for item in line], joined=plan.joined)
        for name, line in plan.lines
        if any(belongs(index) for _, index in line)
    ]
    ticks = sorted({x: charts.name(points[index].params[plan.parameter]) for x, index in placed}.items())
    return Chart(
        charts.heading(short(plain(quantity.metric)), quantity.size, unit),
        short(plain(plan.parameter)),
        ticks,
        lines,
        log_x=_spans_widely([x for x, _ in ticks]),
        log_y=0 not in values and _spans_widely(values),
        subject=formatting.join(short(plain(quantity.benchmark)), f"by {short(plain(plan.parameter))}"),
        notes=[*charts.gap_notes(lines, plan.parameter, ticks), *plan.notes],
        first_colour=0 if len(lines) > 1 else 1,
    )


def _spans_widely(values: Sequence[float]) -> bool:
    """Whether a linear axis would crowd the values at its low end. 1, 2, 3 and so on to 100 are not."""
    positive = [value for value in values if value > 0]
    if not positive or min(values) < 0:
        return False
    return max(positive) >= WIDE_SPAN * min(positive) and median_low(positive) < max(positive) / 3
