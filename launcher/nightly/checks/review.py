"""Checks the newest night: gives every point, series and output a status, and raises the alarms."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from analysis.compare import comparability
from analysis.compare.samples import Side, collect
from analysis.compare.warnings import unmeasured_metrics
from analysis.history.change_points import Flags
from analysis.history.suspects import Normal
from analysis.model.measurements import Status
from analysis.model.results import Comparison
from analysis.model.trials import MeasuredPoint, Question
from launcher.bisect.series import SeriesKey
from launcher.bisect.waiting import NOT_THE_CODE
from launcher.nightly.checks import limits, outputs, slowdowns
from launcher.nightly.checks.context import AlarmRules, Measurer, NightReview
from launcher.nightly.checks.suspects import Suspect, normals, suspects
from launcher.nightly.history import regressions
from launcher.nightly.history.table import History
from launcher.nightly.outcomes import AlarmKind, OutputKey, Reason, grouped
from launcher.nightly.records import Alarm, Night

_OF_THE_PROCESS = ("wall_time", "peak_memory")  # every trial has these, whatever it did
_NOTED = (Reason.NOT_THE_CODE, Reason.FIRST, Reason.EXEMPT, Reason.WAIVED, Reason.STAND_IN)


def review_night(
    history: History,
    points: Mapping[str, MeasuredPoint],
    own: Comparison,
    rules: AlarmRules,
    measurer: Measurer,
) -> Night:
    """Run every check on the history's newest night, and return its record with the findings.

    `points` are that night's, and `own` is the comparison among them.
    """
    review = NightReview(history, points, rules, measurer)
    sides = {name: collect(point, point.benchmark) for name, point in points.items()}
    _check_points(review, sides)
    outputs.check_outputs(review, own)
    _check_series(review, sides)
    unchecked = [*limits.check_limits(review, own), *_never_measured(review, sides, own.question)]
    if not unchecked and own.exit_status == 3 and not (own.fleet and own.fleet.untested):
        unchecked = list(own.warnings) or ["The night's own sweep is incomplete."]

    outcomes = grouped(review.statuses)
    night, alarms = review.night, review.alarms
    if gaps := [outcome for outcome in outcomes if outcome.reason.alarm is AlarmKind.INCOMPLETE]:
        failed = [name for name, point in points.items() if point.failure]
        broken = [name for name in failed if not _was_interrupted(points[name])]
        last = review.past.last_good(broken, broken=True) if broken else None
        good = last.commit if last and last.commit != night.commit else None
        evidence = None if failed else review.unsettled_by
        details = [*map(str, gaps), *([] if failed else unchecked)]
        alarm = Alarm(AlarmKind.INCOMPLETE, details, failed, good=good, sweep=evidence)
        alarms.append(replace(alarm, lasts=bool(failed or unchecked)))
    elif unchecked:
        alarms.append(Alarm(AlarmKind.INCOMPLETE, unchecked, lasts=True))
    notes = [
        f"{'Changed' if outcome.reason is Reason.NOT_THE_CODE else 'Not compared'}: {outcome}."
        for outcome in outcomes
        if outcome.reason in _NOTED
    ]
    return replace(
        night,
        outcomes=outcomes,
        limit=rules.limit,
        checks=review.checks,
        alarms=[*night.alarms, *alarms],
        notes=[*night.notes, *review.notes, *notes],
    )


def _was_interrupted(point: MeasuredPoint) -> bool:
    """Whether its trials were only cancelled or lost, for which no commit is a suspect."""
    return bool(point.given_up) and all(cause in NOT_THE_CODE for cause in point.given_up)


def _never_measured(review: NightReview, sides: Mapping[str, Side], question: Question) -> list[str]:
    """Name the metrics that are to gate, and that no night has had."""
    if review.rules.limit is None:
        return []
    earlier = {heading.key.metric for heading in review.history.headings}
    return unmeasured_metrics(list(sides.values()), replace(question, metrics=review.rules.metrics), earlier)


def _check_points(review: NightReview, sides: Mapping[str, Side]) -> None:
    """Whether each point ran."""
    skipped = {name: why for name, side in sides.items() if (why := _skipped(side))}
    some_ran = len(skipped) < len(sides)
    for name, point in review.points.items():
        screened = comparability.screen(point)
        unreliable = screened.unreliable and f"it {screened.unreliable}"
        problem = point.failure or screened.obstacle or unreliable or next(iter(sides[name].problems), None)
        if problem:
            review.mark([name], Reason.FAILED, problem)
        elif name not in skipped:
            review.mark([name], Reason.COMPARED)
        elif some_ran and point.skipped:
            review.mark([name], Reason.EXEMPT, skipped[name])
        elif some_ran and review.past.waived(name, Reason.SKIPPED):
            review.mark([name], Reason.WAIVED, skipped[name])
        else:
            review.mark([name], Reason.SKIPPED, skipped[name])


def _skipped(side: Side) -> str | None:
    """Why a point measured nothing, if it says that it skipped its work."""
    whys = [why for status, why in side.absent.values() if status is Status.SKIPPED]
    if not whys or side.wrong or any(metric not in _OF_THE_PROCESS for _, metric in side.metrics):
        return None
    if "" in side.absent and side.metrics:  # some trials did run
        return None
    return f"skipped: {whys[0]}" if whys[0] else "skipped"


def _check_series(review: NightReview, sides: Mapping[str, Side]) -> None:
    """Whether each gating series is there, has a baseline, and is no slower than it."""
    history, limit, past = review.history, review.rules.limit, review.past
    differing = {point for alarm in review.alarms for point in alarm.differing}
    rows = _gating_rows(review, history.gated[:, -1], differing)
    should_gate = np.array([bool(heading.gates and heading.better) for heading in history.headings], bool)
    negative = _gating_rows(review, should_gate & (history.values[:, -1] < 0), differing)
    if limit is None:
        review.mark([*rows, *negative], Reason.EXEMPT, "compare.fail_over is off")
        return
    expected = dict.fromkeys(past.expected())
    absent = [key for key in expected if key not in rows and key not in negative]
    _check_negative(review, negative)
    _check_absent(review, sides, absent, differing)
    _exempt_skipped(review, sides, absent)
    lacking = {key.point for key in absent if review.reason(key) is not Reason.EXEMPT}

    known, badness = normals(history), history.checked()
    forgotten, before = past.forgotten(), past.other_config()
    were_negative = {key for key, row in rows.items() if (history.values[row, known[key].since :] < 0).any()}
    were_negative -= {key for key, said in past.last_reasons(were_negative).items() if said is Reason.WAIVED}
    new = []
    for key, row in rows.items():
        if key.point in lacking and key not in expected:  # it must not be missed once the other is back
            review.mark([key], Reason.STAND_IN, "it is new, in place of a series that is absent")
        elif np.isfinite(badness[row, known[key].since : -1]).any():
            review.mark([key], Reason.COMPARED)
        elif key in were_negative:
            review.mark([key], Reason.NO_BASELINE, "there is no baseline: the earlier values are negative")
        elif key in expected or forgotten:
            why = "there is no baseline: the earlier values are gone, or in another unit or direction"
            review.mark([key], Reason.NO_BASELINE, why)
        else:
            review.mark([key], Reason.FIRST, "there is no baseline yet")
            if before is not None:
                new.append(Suspect(key, before, before, final=False))
    compared = {key: known[key] for key in rows if review.reason(key) is Reason.COMPARED}
    slowdowns.confirm(review, known, [*suspects(history, compared, limit), *new], limit)
    _mark_open(review)
    _spoil_unchecked(review, compared)


def _gating_rows(review: NightReview, marked: Flags, differing: Collection[str]) -> dict[SeriesKey, int]:
    """Return the `marked` series with their rows, but not those of skipped or differing points."""
    skipped = {name for name in review.points if review.reason(name) in (Reason.SKIPPED, Reason.WAIVED)}
    history, void = review.history, {*differing, *skipped}
    return {
        history.headings[row].key: row
        for row in np.flatnonzero(marked).tolist()
        if history.headings[row].key.point not in void
    }


def _check_negative(review: NightReview, keys: Collection[SeriesKey]) -> None:
    """Say that these series cannot be checked, which alarms until it is accepted."""
    said, why = review.past.last_reasons(keys), "a negative value gives no ratio"
    advice = "report a positive quantity, or give the metric `gate: false`"
    for key in keys:
        if said.get(key) is Reason.WAIVED:
            review.mark([key], Reason.WAIVED, f"{why}, and that was accepted")
        else:
            review.mark([key], Reason.NEGATIVE, f"{why}, so it cannot be checked; {advice}")


def _check_absent(
    review: NightReview, sides: Mapping[str, Side], absent: Collection[SeriesKey], differing: Collection[str]
) -> None:
    """Say why each series that should gate tonight does not."""
    history, rows, misread = review.history, review.history.rows, review.past.misread(absent)
    said = review.past.last_reasons(absent)
    for key in absent:
        side = sides.get(key.point)
        there = key in rows and np.isfinite(history.values[rows[key], -1])
        if side is None or side.point.skipped:
            why = side.point.untested if side else None
            review.mark([key], Reason.EXEMPT, why or "the config no longer runs this point")
        elif key.point in differing or side.wrong_in(key.benchmark):
            review.mark([key], Reason.SPOILED, "its answer is wrong")
        elif review.reason(key.point) is Reason.FAILED:
            review.mark([key], Reason.SPOILED, "its point failed")
        elif review.reason(key.point) in (Reason.SKIPPED, Reason.WAIVED):
            review.mark([key], Reason.SPOILED, "its point was skipped")
        elif key.benchmark in side.absent:
            review.mark([key], Reason.SKIPPED, f"skipped: {side.absent[key.benchmark][1]}")
        elif key in misread:
            review.mark([key], Reason.EXEMPT, "the earlier nights' files are now read otherwise")
        elif not there:
            review.mark([key], Reason.ABSENT, "it has no value, unlike earlier nights")
        elif history.headings[rows[key]].gates:
            review.mark([key], Reason.ABSENT, "it has no better direction")
        elif said.get(key) is Reason.NEGATIVE:
            review.mark([key], Reason.EXEMPT, "it was negative, and no longer gates")
        elif review.rules.metrics is not None:
            review.mark([key], Reason.EXEMPT, "compare.metrics no longer names it")
        elif key.metric == "peak_memory":  # it gates only while it is large enough to be measured exactly
            review.mark([key], Reason.EXEMPT, "it no longer gates")
        else:
            review.mark([key], Reason.ABSENT, "it no longer gates")


def _exempt_skipped(review: NightReview, sides: Mapping[str, Side], absent: Collection[SeriesKey]) -> None:
    """Name the benchmarks that the program skips, and that never gated."""
    told = {(key.point, key.benchmark) for key in absent}
    for name, side in sides.items():
        for benchmark, (status, why) in side.absent.items() if review.reason(name) is Reason.COMPARED else ():
            if benchmark and status is Status.SKIPPED and (name, benchmark) not in told:
                review.mark([SeriesKey(benchmark, name, None, "")], Reason.EXEMPT, f"skipped: {why}")


def _mark_open(review: NightReview) -> None:
    tonight = replace(review.night, checks=review.checks, outcomes=grouped(review.statuses))
    history = replace(review.history, nights=[*review.past.nights, tonight])
    for night, alarm in regressions.still_open(history):
        keys = [slowdown.series for slowdown in alarm.slower]
        quiet = [key for key in keys if review.reason(key) in (Reason.COMPARED, Reason.NOT_THE_CODE)]
        review.mark(quiet, Reason.OPEN, f"slower since {night.name}")


def _spoil_unchecked(review: NightReview, compared: Mapping[SeriesKey, Normal]) -> None:
    """Keep the speed of an answer that could not be checked from becoming a baseline."""
    unchecked = {
        subject.point
        for subject, status in review.statuses.items()
        if isinstance(subject, OutputKey) and status.reason.alarm
    }
    keys = [key for key in compared if key.point in unchecked and review.reason(key) is Reason.COMPARED]
    review.mark(keys, Reason.SPOILED, "its answer could not be checked")
