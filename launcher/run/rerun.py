"""Chooses the finished trials that `resume --rerun` repeats, and keeps a note of what they got wrong."""

from analysis.errors import InputError
from analysis.model.labels import point_label
from analysis.model.results import Parity
from launcher.results.conditions import SweepConditions
from launcher.scheduler.reconcile import Situation
from launcher.scheduler.states import TrialState
from launcher.scheduler.view import SweepView
from launcher.sweep.amendments import RerunTrials

MAX_NOTES = 5


def rerun_outdated(view: SweepView) -> RerunTrials:
    """Return the amendment that sets aside the trials whose point now has other code or resources.

    Where rounds are added, the whole round of an outdated trial runs again, so that it stays paired.
    """
    situation = view.assess()
    conditions, set_aside = SweepConditions(view.folder, situation, resuming=True), {}
    for group in situation.groups():
        outdated = {s.point.id: {old.iteration for old, _ in conditions.outdated(s)} for s in group.points}
        rounds = set().union(*outdated.values())
        for standing in group.points:
            wanted = rounds if situation.plan.comparing.stopping else outdated[standing.point.id]
            done = (t.attempt for t in standing.trials if t.state is TrialState.DONE and t.attempt)
            set_aside[standing.point.id] = {a.iteration: a.submission for a in done if a.iteration in wanted}
    return RerunTrials(set_aside, _differences(view, situation) if any(set_aside.values()) else ())


def _differences(view: SweepView, situation: Situation) -> list[str]:
    """Name the outputs that disagree now. One that does so only at times may not in the new trials."""
    if not situation.plan.comparing.parity:
        return []
    from launcher.results import comparing, loading  # numpy and scipy are slow to import

    try:
        comparison = comparing.within(loading.measure(view, situation), None)
    except InputError:  # nothing could be compared, so no difference has been shown
        return []
    axis = comparison.question.axis
    notes = [_note(check, axis) for check in comparison.parity if check.agrees is False]
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [f"{len(notes) - MAX_NOTES} more outputs were wrong before --rerun."]
    return notes


def _note(check: Parity, axis: str | None) -> str:
    label = point_label({**check.params, axis: check.variant} if axis else check.params)
    text = f"{check.output} was wrong before --rerun, whose replaced trials no longer count: {check.reason}"
    return f"{label}: {text}" if label else text
