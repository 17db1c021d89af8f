"""What a measurement of two commits side by side shows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from analysis.compare import comparability, parity
from analysis.compare.samples import collect
from analysis.compare.warnings import unmeasured_metrics
from analysis.model.results import Comparison, Row, Verdict
from analysis.model.trials import MeasuredPoint, Question
from launcher.bisect.findings import Slowdown, with_baseline
from launcher.bisect.series import SeriesKey, point_key, series_key

FEWEST_ROUNDS = 5


@dataclass(frozen=True, slots=True)
class Pair:
    """The result of measuring a newer commit beside an older one.

    The mappings are by point, and most give a reason.
    """

    rows: Sequence[Row] = ()
    older: Mapping[str, MeasuredPoint] = field(default_factory=dict)
    newer: Mapping[str, MeasuredPoint] = field(default_factory=dict)
    wrong: Mapping[str, str] = field(default_factory=dict)  # at the newer commit
    broken: Mapping[str, str] = field(default_factory=dict)  # it ran at the older commit, and fails now
    doubts: Mapping[str, str] = field(default_factory=dict)  # why it cannot be called unchanged
    unchecked: Mapping[str, str] = field(default_factory=dict)  # why its outputs could not be compared
    failure: str | None = None  # the first reason why anything is missing
    sweep: str | None = None
    exit_status: int = 3
    cancelled: bool = False
    question: Question = field(default_factory=Question)

    def by_key(self) -> dict[SeriesKey, Row]:
        """Return the rows by their series."""
        return {series_key(row): row for row in self.rows}

    def usable_row(self, key: SeriesKey) -> Row | None:
        """Return a series' row, unless it says nothing of the two commits' speeds."""
        row = self.by_key().get(key)
        if row is None or row.is_negative or row.verdict in (Verdict.MISSING, Verdict.SKIPPED, Verdict.WRONG):
            return None
        return row

    def skipped(self) -> str | None:
        """Return the reason, if only one commit measured something or neither measured anything."""
        rows = [row for row in self.rows if row.verdict is Verdict.SKIPPED]
        one_sided = [row for row in rows if row.gates and (row.value, row.baseline_value) != (None, None)]
        found = rows if len(rows) == len(self.rows) else one_sided
        return f"skipped: {found[0].reason}" if found else None

    def unmeasured(self) -> list[str]:
        """Say which metrics were to gate, though neither commit has them."""
        points = (*self.older.values(), *self.newer.values())
        return unmeasured_metrics([collect(point, point.benchmark) for point in points], self.question)

    def changes(self, verdict: Verdict) -> list[Slowdown]:
        """Return the changes of the gating rows that have this verdict, the worst first."""
        rows = [row for row in self.rows if row.verdict is verdict and row.gates]
        rows.sort(key=lambda row: row.speedup or 0)
        return [Slowdown.of(row) for row in rows]


def read(points: Sequence[MeasuredPoint], comparison: Comparison, sweep: str | None = None) -> Pair:
    """Build a pair from a comparison whose axis is the commit.

    Where the older one is wrong, the newer is not judged.
    """
    axis, good = comparison.question.axis, comparison.question.baseline
    older, newer = _split_by_commit(points, axis, good)
    too = reported_wrong(older.values())
    rows = _void_where_wrong(comparison.rows, {name: older[name] for name in too})
    doubts = {name: why for name in newer if (why := _doubt(older[name], newer[name], good, axis))}
    failures = [f"the good commit {good[:12]} is wrong too: {reason}" for reason in too.values()]
    return Pair(
        rows,
        older,
        newer,
        wrong=_wrong(rows, newer, good),
        broken={name: why for name in newer if (why := _broken(older[name], newer[name]))},
        doubts=doubts,
        unchecked={name: why for name in newer if (why := _unchecked(older[name], newer[name], good))},
        failure=next(iter([*failures, *doubts.values()]), None),
        sweep=sweep,
        exit_status=comparison.exit_status,
        question=comparison.question,
    )


def reported_wrong(points: Iterable[MeasuredPoint]) -> dict[str, str]:
    """Return the points that the program itself calls wrong, and why."""
    return {
        point_key(point.params): ": ".join(filter(None, [finding.benchmark, finding.reason or "wrong"]))
        for point in points
        for finding in point.wrong_answers
    }


def _wrong(rows: Sequence[Row], newer: Mapping[str, MeasuredPoint], good: str) -> dict[str, str]:
    """Why each wrong point is so: by the program's own word, or beside the older commit."""
    reported = reported_wrong(newer.values())
    whys = {point_key(row.params): row.reason or "wrong" for row in rows if row.verdict is Verdict.WRONG}
    return {
        point: why if point in reported else with_baseline(why, f"commit {good[:12]}")
        for point, why in whys.items()
    }


def _split_by_commit(
    points: Sequence[MeasuredPoint], axis: str | None, good: str
) -> tuple[dict[str, MeasuredPoint], dict[str, MeasuredPoint]]:
    older: dict[str, MeasuredPoint] = {}
    newer: dict[str, MeasuredPoint] = {}
    for point in points:
        params = {key: value for key, value in point.params.items() if key != axis}
        side = older if point.params[axis or ""] == good else newer
        side[point_key(params)] = replace(point, params=params)
    return older, newer


def _void_where_wrong(rows: Sequence[Row], older: Mapping[str, MeasuredPoint]) -> list[Row]:
    """Return the rows, with `missing` as the verdict of each benchmark that the older commit gets wrong."""
    sides = {name: collect(point, point.benchmark) for name, point in older.items()}
    return [
        replace(row, verdict=Verdict.MISSING)
        if (side := sides.get(point_key(row.params))) and side.wrong_in(row.benchmark)
        else row
        for row in rows
    ]


def _broken(older: MeasuredPoint, newer: MeasuredPoint) -> str | None:
    """Why only the newer commit fails. One that fails over a wrong answer is wrong, which is one fault."""
    return None if older.failure or (newer.wrong and not older.wrong_answers) else newer.failure


def _doubt(older: MeasuredPoint, newer: MeasuredPoint, good: str, axis: str | None) -> str | None:
    if older.failure:
        return f"at {good[:12]}, {older.failure}"
    if newer.failure or not (older.trials and newer.trials):
        return newer.failure
    ruling = comparability.rule(comparability.screen(older), comparability.screen(newer), axis or "")
    return ruling.obstacle or ruling.withheld.get(Verdict.SAME)


def _unchecked(older: MeasuredPoint, newer: MeasuredPoint, good: str) -> str | None:
    for name in newer.parity if not newer.skipped else ():
        if problem := parity.gather(name, newer.trials).problem:
            return problem
        if problem := parity.gather(name, older.trials).problem:
            return f"at {good[:12]}, {problem}"
    return None
