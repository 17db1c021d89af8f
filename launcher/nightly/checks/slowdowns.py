"""Confirms or clears the newest night's suspects, by measuring two commits side by side."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from analysis.compare.comparison import fails
from analysis.history.suspects import Normal
from analysis.model.results import Verdict
from launcher.bisect.findings import Slowdown
from launcher.bisect.pair_result import Pair, reported_wrong
from launcher.bisect.rounds import Purpose, RoundsRule
from launcher.bisect.series import SeriesKey
from launcher.bisect.symptoms import reasons
from launcher.nightly.checks import machine
from launcher.nightly.checks.context import NightReview
from launcher.nightly.checks.suspects import Suspect, by_baseline
from launcher.nightly.outcomes import AlarmKind, Reason
from launcher.nightly.records import Alarm, Confirmation, ConfirmationResult

SAME_REGRESSION = 7  # nights after an alarm in which more series may turn out to belong to it


def confirm(
    review: NightReview, known: Mapping[SeriesKey, Normal], listed: Sequence[Suspect], limit: float
) -> None:
    """Measure the suspects again, so that each ends up slower, cleared or unconfirmed."""
    for good, members in sorted(by_baseline(listed).items(), key=lambda group: -group[0]):
        members = [
            member for member in members if review.reason(member.key) in (Reason.COMPARED, Reason.FIRST)
        ]
        if not members:
            continue
        keys, night = [member.key for member in members], review.history.nights[good]
        if night.commit != review.night.commit:
            check = _check(review, known, good, keys, limit)
        else:
            check = Confirmation(night.name, ConfirmationResult.CLEARED, keys)
            review.mark(
                keys, Reason.NOT_THE_CODE, f"looked worse than on {night.name}, but the commit is the same"
            )
        review.checks.append(replace(check, final=[member.key for member in members if member.final]))
        if review.rules.machine:
            cleared = [m for m in members if review.reason(m.key) in (Reason.COMPARED, Reason.NOT_THE_CODE)]
            machine.check_machine(review, good, cleared, limit)


def _check(
    review: NightReview, known: Mapping[SeriesKey, Normal], good: int, keys: Sequence[SeriesKey], limit: float
) -> Confirmation:
    nights = review.history.nights
    check, pair = _against(review, known, good, keys, limit)
    unsettled = _unsettled(review, pair, keys, limit)
    if unsettled:
        review.unsettled_by = review.unsettled_by or pair.sweep
    _report_others(review, pair, nights[good].commit, keys)
    if check.finding is ConfirmationResult.CONFIRMED and (alarmed := _same_regression(review, good, check)):
        since, later = _against(review, known, alarmed, keys, limit)
        if since.finding is ConfirmationResult.CLEARED:
            check = replace(check, finding=ConfirmationResult.KNOWN)
        elif since.finding is ConfirmationResult.CONFIRMED:
            newly = {slowdown.series for slowdown in since.slower}
            if older := [slowdown for slowdown in check.slower if slowdown.series not in newly]:
                review.checks.append(Confirmation(check.good, ConfirmationResult.KNOWN, (), slower=older))
            check, pair, good = since, later, alarmed

    commit, slower = nights[good].commit or "", [slowdown.series for slowdown in check.slower]
    for key, why in unsettled.items():
        review.mark([key], Reason.UNCONFIRMED, why)
    if check.finding is ConfirmationResult.CONFIRMED:
        review.mark(slower, Reason.SLOWER, f"slower than {commit[:12]}")
        review.alarms.append(Alarm(AlarmKind.SLOWER, slower=check.slower, good=commit, sweep=pair.sweep))
    elif check.finding is ConfirmationResult.KNOWN:
        review.mark(slower, Reason.OPEN, "part of the regression that has already alarmed")
        review.notes += [f"Part of the regression that has already alarmed: {item}" for item in check.slower]
    elif cleared := [key for key in keys if key not in unsettled]:
        more = f" and {len(cleared) - 1:,} more" if len(cleared) > 1 else ""
        review.notes.append(f"Measured again beside {commit[:12]}, and not confirmed: {cleared[0]}{more}.")
        review.notes += [
            f"{item.worse.capitalize()}, but no cause for alarm: {item}" for item in check.slower
        ]
    return check


def _same_regression(review: NightReview, good: int, check: Confirmation) -> int | None:
    """A recent night whose alarm these series may belong to, though it did not show in them then."""
    history, rows = review.history, review.history.rows
    tonight = len(history.nights) - 1
    for index in reversed(range(max(good + 1, tonight - SAME_REGRESSION), tonight)):
        if any(alarm.slower and not alarm.machine for alarm in history.nights[index].alarms):
            return index if all(history.usable[rows[item.series], index] for item in check.slower) else None
    return None


def _against(
    review: NightReview, known: Mapping[SeriesKey, Normal], good: int, keys: Sequence[SeriesKey], limit: float
) -> tuple[Confirmation, Pair]:
    night, suspected = review.history.nights[good], set(keys)
    if night.commit == review.night.commit:
        return Confirmation(night.name, ConfirmationResult.CLEARED, keys), Pair()

    rule = RoundsRule(Purpose.SUSPECTS, limit, tuple(keys))
    pair = review.measurer.pair(night.commit, {key.point for key in keys}, rule)

    def counts(change: Slowdown) -> bool:
        """A series that has alarmed since that night is slower than it for a reason that is known."""
        key = change.series
        fresh = review.reason(key) is Reason.COMPARED and key in known and known[key].since <= good
        return key in suspected or fresh

    slower, faster = (list(filter(counts, pair.changes(v))) for v in (Verdict.SLOWER, Verdict.FASTER))
    rows = pair.by_key()
    if any(fails(rows[slowdown.series], limit) for slowdown in slower):
        finding = ConfirmationResult.CONFIRMED
    elif _unsettled(review, pair, keys, limit):
        finding = ConfirmationResult.FAILED
    else:
        finding = ConfirmationResult.CLEARED
    return Confirmation(night.name, finding, keys, slower=slower, faster=faster), pair


def _unsettled(
    review: NightReview, pair: Pair, keys: Sequence[SeriesKey], limit: float
) -> dict[SeriesKey, str]:
    """The suspects that the pair neither confirms nor clears, and why."""
    rows, unsettled = pair.by_key(), {}
    for key in keys:
        row, doubt = rows.get(key), pair.doubts.get(key.point)
        if row and row.verdict is Verdict.SLOWER and fails(row, limit):
            continue
        if row and row.baseline_value is None and review.reason(key) is Reason.FIRST and not doubt:
            continue  # the older commit has no such series
        if not row or doubt or row.verdict in (Verdict.MISSING, Verdict.SKIPPED, Verdict.WRONG):
            why = doubt or (row.reason if row else None) or pair.failure or "it gave no result"
            unsettled[key] = f"it may be worse, and could not be measured again: {why}"
        elif row.looks_slower(limit) or (row.verdict is Verdict.UNSURE and not row.high):
            size = Slowdown.of(row).size
            unsettled[key] = f"neither confirmed nor cleared, though it looks {size}: {row.reason}"
    return unsettled


def _report_others(review: NightReview, pair: Pair, good: str | None, keys: Collection[SeriesKey]) -> None:
    """What a pair shows besides: a wrong answer that comes and goes, or a series that a new point lacks."""
    told = {point for alarm in review.alarms for point in alarm.points}
    reported = reported_wrong(pair.newer.values())
    if wrong := {point: why for point, why in pair.wrong.items() if point in reported and point not in told}:
        for point, why in wrong.items():
            review.mark([point], Reason.WRONG, why)
        review.alarms.append(Alarm(AlarmKind.WRONG, reasons(wrong), list(wrong), good=good, sweep=pair.sweep))
    new = {key.point for key in keys if review.reason(key) is Reason.FIRST} - set(pair.doubts)
    history = review.history
    old = {
        history.headings[row].key.point for row in np.flatnonzero(history.usable[:, :-1].any(axis=1)).tolist()
    }
    for key, row in pair.by_key().items():
        lacking = row.gates and row.better and row.value is None and row.baseline_value is not None
        if lacking and key.point in new - old and key not in review.statuses:
            review.mark([key], Reason.ABSENT, f"it has no value, unlike at {(good or '')[:12]}")
