"""Checks that the newest night is still right: holds each output to an earlier one, and confirms changes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from analysis.compare import parity
from analysis.model.results import Comparison, Parity
from analysis.model.trials import MeasuredPoint
from launcher.bisect.findings import with_baseline
from launcher.bisect.pair_result import Pair, reported_wrong
from launcher.bisect.series import point_key
from launcher.bisect.symptoms import reasons
from launcher.nightly.checks import machine
from launcher.nightly.checks.context import NightReview
from launcher.nightly.outcomes import AlarmKind, OutputKey, Reason
from launcher.nightly.records import Alarm, Night

NO_REFERENCE = "there is no baseline: the outputs of the earlier good nights are gone"
_Evidence = tuple[str | None, str | None]  # the good commit, and the sweep that measured it


@dataclass(frozen=True, slots=True, eq=False)
class _Change:
    """An output that differs from its reference, or that a change of config has left without one."""

    output: OutputKey
    reference: Night
    difference: str | None


def check_outputs(review: NightReview, own: Comparison) -> None:
    """Record whether each of the night's outputs is still right, and raise the alarms for wrong answers.

    `own` is the comparison within the night's sweep.
    """
    axis, baseline = own.question.axis, own.question.baseline
    differing = {
        point_key({**item.params, **({axis: item.variant} if axis else {})}): (
            with_baseline(item.reason, f"{point_key({axis: baseline})}, on the same night")
            if axis and item.variant != baseline
            else item.reason or item.output
        )
        for item in own.parity
        if item.agrees is False
    }
    changes = []
    for name, point in review.points.items():
        for output in (OutputKey(name, each) for each in point.parity if not point.skipped):
            if name in differing:
                review.mark([output], Reason.WRONG, differing[name])
            elif change := _hold(review, output, point):
                changes.append(change)
    reported = reported_wrong(review.points.values())
    for name, why in (differing | reported).items():
        review.mark([name], Reason.WRONG, why)
    evidence = _confirm(review, [change for change in changes if change.output.point not in reported])
    for change in changes:
        if change.output.point in reported:
            review.mark([change.output], Reason.SPOILED, "its point is wrong")
    _raise_alarms(review, differing | reported, {change.output for change in changes}, evidence)


def _hold(review: NightReview, output: OutputKey, point: MeasuredPoint) -> _Change | None:
    """Gives the output its status, unless it has to be measured again first."""
    tonight = parity.gather(output.name, point.trials)
    alone = parity.check_alone(tonight, {}, None).parity
    if alone.agrees is False:
        review.mark([output], Reason.WRONG, alone.reason or "")
        return None
    if not tonight.by_iteration:
        _absent(review, output, tonight.problem or "")
        return None
    past = review.past
    references = past.references(output)
    for night in references:
        if not (older := review.measurer.points(night).get(output.point)):
            continue
        if not (result := _agreement(output.name, older, point)):
            continue
        if result.agrees is False:
            return _Change(output, night, with_baseline(result.reason, f"night {night.name}"))
        if tonight.problem:
            review.mark([output], Reason.ABSENT, tonight.problem)
        elif result.agrees or (_was_compared(result) and not result.first_difference):
            review.mark([output], Reason.COMPARED)
        else:
            known = past.accepted(night) or night.outcomes is None
            review.mark([output], Reason.EXEMPT if known else Reason.UNSTEADY, result.reason or "")
        return None
    return _without_reference(review, output, references)


def _without_reference(review: NightReview, output: OutputKey, references: Sequence[Night]) -> _Change | None:
    """Settle an output that none of `references` can be compared with: it is new, or theirs are gone."""
    past = review.past
    # An old night does not say which outputs it had, so only those of the same config are missed.
    had = any(n.outcomes or (n.config == review.night.config and past.sound(n)) for n in references)
    if had or past.forgotten() or past.last_said(output) is Reason.NO_BASELINE:
        review.mark([output], Reason.NO_BASELINE, NO_REFERENCE)
    elif (before := past.other_config()) is not None:
        return _Change(output, past.nights[before], None)
    else:
        _new_reference(review, output, Reason.FIRST, "there is no baseline yet")
    return None


def _absent(review: NightReview, output: OutputKey, why: str) -> None:
    if review.reason(output.point) is not Reason.COMPARED:
        review.mark([output], Reason.SPOILED, "its point has no result")
    else:
        waived = review.past.waived(output, Reason.ABSENT)
        review.mark([output], Reason.WAIVED if waived else Reason.ABSENT, why)


def _agreement(name: str, older: MeasuredPoint, newer: MeasuredPoint) -> Parity | None:
    """Compare one output at two points. Returns None if the older point's cannot be read."""
    baseline = parity.gather(name, older.trials)
    if not baseline.by_iteration:
        return None
    whole = parity.Repeats(name, baseline.by_iteration, None)  # the trials that are left will do
    reference = parity.reference(whole, newer.parity[name])
    return parity.check(reference, parity.gather(name, newer.trials), {}, None).parity


def _was_compared(result: Parity) -> bool:
    """Return whether there was anything to compare. An output of text alone has no share of exact numbers."""
    return result.agrees is not None or result.exact is not None


def _new_reference(review: NightReview, output: OutputKey, reason: Reason, why: str) -> None:
    """Make tonight's output the one that later nights are held to, if it is whole and agrees with itself."""
    point = review.points[output.point]
    tonight = parity.gather(output.name, point.trials)
    unsteady = parity.reference(tonight, point.parity[output.name]).unsteady
    if tonight.problem:
        review.mark([output], Reason.ABSENT, tonight.problem)
    elif unsteady and reason is Reason.NOT_THE_CODE and not _was_unsteady(review, output):
        review.mark([output], Reason.UNSTEADY, f"{why}, and {unsteady}")
    else:
        review.mark([output], reason, why)


def _was_unsteady(review: NightReview, output: OutputKey) -> bool:
    return review.past.last_said(output) is Reason.EXEMPT


def _confirm(review: NightReview, changes: Sequence[_Change]) -> dict[str, _Evidence]:
    """Settles each change. Returns the good commit and the evidence for each point that the code broke."""
    evidence: dict[str, _Evidence] = {}

    def is_wrong(change: _Change, good: str | None, pair: Pair) -> bool:
        result = _across(pair, change.output)
        if result is None or result.agrees is not False:
            return False
        review.mark(
            [change.output], Reason.WRONG, with_baseline(result.reason, f"commit {(good or '')[:12]}")
        )
        evidence[change.output.point] = good, pair.sweep
        return True

    # The last good night comes first, for a short bisection. Outputs may have crept since the reference.
    last = {change: review.past.last_good([change.output.point]) or change.reference for change in changes}
    for change, good, pair in _measured(review, last):
        is_wrong(change, good, pair)
    left = {change: change.reference for change in changes if change.output not in review.statuses}
    for change, good, pair in _measured(review, left):
        if not is_wrong(change, good, pair) and (doubt := _doubt(review, change.output, pair)):
            _unconfirmed(review, change, doubt)
    _not_the_code(review, [change for change in left if change.output not in review.statuses])
    return evidence


def _measured(
    review: NightReview, against: Mapping[_Change, Night]
) -> Iterator[tuple[_Change, str | None, Pair]]:
    """Yield each change with its good commit and their pair, of which there is one for each older commit."""
    for good in dict.fromkeys(night.commit for night in against.values()):
        if good != review.night.commit:
            members = [change for change, night in against.items() if night.commit == good]
            pair = review.measurer.pair(good, {change.output.point for change in members}, None)
            yield from ((change, good, pair) for change in members)


def _across(pair: Pair, output: OutputKey) -> Parity | None:
    """Compare an output across a pair. Returns None if the older commit gave none that can be trusted."""
    older, newer = pair.older.get(output.point), pair.newer.get(output.point)
    return _agreement(output.name, older, newer) if older and newer and not reported_wrong([older]) else None


def _doubt(review: NightReview, output: OutputKey, pair: Pair) -> str | None:
    """Why a pair that shows no difference still does not clear the code."""
    point, result = output.point, _across(pair, output)
    if result is None or not _was_compared(result) or point in pair.doubts:
        why = pair.doubts.get(point) or pair.unchecked.get(point) or pair.failure or "it gave no output"
        return f"could not be measured again: {why}"
    tonight = _agreement(output.name, pair.older[point], review.points[point])
    return "did not do so when it was measured again" if tonight and tonight.agrees is False else None


def _unconfirmed(review: NightReview, change: _Change, what: str) -> None:
    review.mark([change.output], Reason.UNCONFIRMED, f"{change.difference or 'it is new'}, and {what}")


def _not_the_code(review: NightReview, changes: Sequence[_Change]) -> None:
    """Settle the changes for which the old commit gives tonight's answer too."""
    watched = [change for change in changes if change.difference and review.rules.machine]
    same_config = [change for change in watched if change.reference.config == review.night.config]
    rerun = (
        review.measurer.rerun(review.night.commit, {c.output.point for c in same_config})
        if same_config
        else None
    )
    for change in changes:
        output, point = change.output, change.output.point
        if not change.difference:
            _new_reference(review, output, Reason.FIRST, "it is new, and the old commit agrees")
        elif change not in watched:
            why = f"it changed, but not with the code: {change.difference}"
            _new_reference(review, output, Reason.NOT_THE_CODE, why)
        elif rerun is None or change not in same_config:
            _unconfirmed(review, change, "either the machine or the new config did that")
        else:
            older = review.measurer.points(change.reference)[point]
            result = _agreement(output.name, older, rerun.points[point]) if point in rerun.points else None
            if result and result.agrees is False:
                review.mark([output], Reason.WRONG, change.difference)
                details = [
                    *reasons({point: change.difference}),
                    *machine.contrast(older, rerun.points[point]),
                ]
                alarm = Alarm(AlarmKind.WRONG, details, [point], [point], sweep=rerun.sweep, machine=True)
                review.alarms.append(replace(alarm, lasts=False))
            else:
                _unconfirmed(review, change, rerun.failure or "did not do so when it was measured again")


def _raise_alarms(
    review: NightReview,
    by_itself: Mapping[str, str],
    changed: Collection[OutputKey],
    evidence: Mapping[str, _Evidence],
) -> None:
    """Raise one alarm of a wrong answer for each last good commit.

    What changed since that commit comes first, since other points may be wrong only beside it.
    """
    told = {point for alarm in review.alarms for point in alarm.differing}
    marked = {
        subject: status.why
        for subject, status in review.statuses.items()
        if isinstance(subject, OutputKey) and status.reason is Reason.WRONG
    }
    lasting = {*by_itself, *(output.point for output in marked if output not in changed)}
    outputs = {output.point: why for output, why in marked.items() if output.point not in told}
    groups: dict[str | None, dict[str, str]] = {}
    for point, why in sorted({**outputs, **by_itself}.items(), key=lambda item: item[0] not in evidence):
        last = review.past.last_good([point])
        good = evidence[point][0] if point in evidence else last.commit if last else None
        groups.setdefault(None if good == review.night.commit else good, {})[point] = why
    for good, wrong in groups.items():
        sweep = next((evidence[point][1] for point in wrong if point in evidence), None)
        differing = [point for point in wrong if point in outputs]
        alarm = Alarm(AlarmKind.WRONG, reasons(wrong), list(wrong), differing, good=good, sweep=sweep)
        review.alarms.append(replace(alarm, lasts=not lasting.isdisjoint(wrong)))
