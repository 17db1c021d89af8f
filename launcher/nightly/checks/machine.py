"""Checks whether the machine has become slower, by running an earlier night's commit again."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from analysis.compare import conditions
from analysis.history.change_points import Floats
from analysis.history.suspects import usual_noise
from analysis.model.results import Verdict, verdict_word
from analysis.model.trials import MeasuredPoint
from launcher.bisect.findings import Slowdown
from launcher.bisect.series import SeriesKey
from launcher.nightly.checks.context import NightReview, Rerun
from launcher.nightly.checks.suspects import Suspect
from launcher.nightly.history import table
from launcher.nightly.outcomes import AlarmKind, Reason
from launcher.nightly.records import Alarm, Confirmation, ConfirmationResult, Night

SURE = 3.0  # standard deviations that a change must exceed


def check_machine(review: NightReview, good: int, cleared: Sequence[Suspect], limit: float) -> None:
    """Run the good night's commit again, and alarm if it is slower now than it was then.

    `cleared` are suspects that the code does not explain, and `good` is the night they were held to.
    """
    history, night, bar = review.history, review.history.nights[good], math.log1p(limit)
    before = _earlier_values(history, good, cleared, bar)
    if not before:
        return
    if night.config != review.night.config:
        why = f"worse than on {night.name}, and either the machine or the new config did that"
        review.mark(before, Reason.UNCONFIRMED, why)
        return

    rerun = review.measurer.rerun(night.commit, {key.point for key in before})
    column = table.column(
        [point for point in rerun.points.values() if not point.failure], review.rules.metrics
    )
    again = _with_column(history, column)
    badness, rows = history.checked(), history.rows
    slower = []
    for key, values in before.items():
        value, error = again.get(key, (math.nan, 0.0))
        # Whole nights differ by more than their trials do. Past `limit`, that is what is to be reported.
        between = min(usual_noise(badness[rows[key], :-1]), bar)
        then = max(between, history.errors[rows[key], good]) / math.sqrt(len(values))
        change, margin = value - float(np.median(values)), SURE * math.hypot(max(between, error), then)
        if math.isnan(change):
            why = (
                f"worse than on {night.name}, and could not be measured again: {rerun.failure or 'no value'}"
            )
            review.mark([key], Reason.UNCONFIRMED, why)
        elif change > max(bar, margin):
            speedup, low, high = (math.exp(-change + by) for by in (0, -margin, margin))
            heading = history.headings[rows[key]]
            slower.append(Slowdown(key, speedup, low, high, heading.unit, heading.better))
    if slower:
        _raise_alarm(review, night, rerun, slower)
    else:
        review.notes.append(f"Measured again, the machine is not shown to do worse than on {night.name}.")


def _earlier_values(
    history: table.History, good: int, cleared: Sequence[Suspect], bar: float
) -> dict[SeriesKey, Floats]:
    """Return each suspect's values under the good night's commit and config, if tonight is `bar` worse."""
    night, badness, rows = history.nights[good], history.checked(), history.rows
    alike = np.array(
        [(n.commit, n.config) == (night.commit, night.config) for n in history.nights[: good + 1]]
    )
    before = {}
    for suspect in cleared:
        values = badness[rows[suspect.key], : good + 1]
        values = values[alike & np.isfinite(values) & (np.arange(good + 1) >= suspect.earliest)]
        if len(values) and badness[rows[suspect.key], -1] - np.median(values) > bar:
            before[suspect.key] = values
    return before


def _raise_alarm(review: NightReview, night: Night, rerun: Rerun, slower: list[Slowdown]) -> None:
    slower.sort(key=lambda slowdown: slowdown.speedup or 0)
    keys = [slowdown.series for slowdown in slower]
    older = review.measurer.points(night)
    lines = [line for key in keys for line in contrast(older.get(key.point), rerun.points[key.point])]
    code = "The same code" if night.commit else "It"
    word = verdict_word(Verdict.FASTER, slower[0].unit, slower[0].better)
    details = [f"{code} was {word} on {night.name}.", *dict.fromkeys(lines)]
    review.mark(keys, Reason.SLOWER, f"the machine is slower than on {night.name}")
    review.checks.append(Confirmation(night.name, ConfirmationResult.CONFIRMED, keys, slower=slower))
    review.alarms.append(Alarm(AlarmKind.SLOWER, details, slower=slower, sweep=rerun.sweep, machine=True))


def _with_column(history: table.History, column: table.NightValues) -> dict[SeriesKey, tuple[float, float]]:
    """Each value's badness and error, on the history's scale."""
    newest = table.NightValues(
        history.headings, history.values[:, -1].tolist(), history.errors[:, -1].tolist()
    )
    both = table.join([history.nights[-1]] * 2, [column, newest])
    badness = both.badness()
    return {key: (float(badness[row, 0]), float(both.errors[row, 0])) for key, row in both.rows.items()}


def contrast(older: MeasuredPoint | None, newer: MeasuredPoint) -> Iterator[str]:
    """Yield lines that name the nodes of two runs of a point, and say how their conditions differ."""
    then = older.trials if older else ()
    nodes = [conditions.places(trials) or "unknown" for trials in (newer.trials, then)]
    yield f"Nodes: {nodes[0]} now, {nodes[1]} then."
    changes = conditions.changes(conditions.summary(then), conditions.summary(newer.trials))
    yield from (f"Changed: {text}." for text in changes)
    if then and not changes:
        yield "No recorded condition has changed."
    versions = {trial.provenance.get("code") for trial in (*then, *newer.trials)}
    if len(versions) > 1 and not any("commit" in trial.provenance for trial in newer.trials):
        yield "The folder's own files have changed too, so the machine may not be to blame."
