"""Gathers from a sweep's records the conditions of its finished trials, for `analysis` to judge."""

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from analysis.compare.conditions import contrast, listed
from analysis.model.trials import FailedAttempt
from launcher.messages import command, count
from launcher.scheduler.reconcile import Situation
from launcher.scheduler.states import PointTrials, TrialState, TrialStatus
from launcher.snapshot.project_files import is_under
from launcher.sweep.folder import SweepFolder, load
from launcher.sweep.plan import Point
from launcher.sweep.records import Attempt, End, Work
from launcher.sweep.shape import needs_slurm, shape_of


class SweepConditions:
    """The conditions of one sweep's trials."""

    def __init__(self, folder: SweepFolder, situation: Situation, resuming: bool = False) -> None:
        """Older records name no resources. Their work files tell, once newer trials are to join them."""
        self._folder = folder
        self._situation = situation
        self._resuming = resuming
        self._submitted = functools.cache(self._submitted_points)

    def of(self, point: Point, trial: TrialStatus, attempt: Attempt, first: int) -> dict[str, Any]:
        """Return the fields of a `MeasuredTrial` that say how it ran. It began with attempt `first`."""
        asked, changed = self._asked(attempt), self._changed[attempt.submission, attempt.index]
        return {
            "node": "+".join(attempt.nodes) or attempt.node,
            "gpu": attempt.gpu,
            "asked": asked,
            "granted": attempt.granted if attempt.asked else self._recorded.get(repr(asked), {}),
            "seconds": attempt.wall_time,
            "old_code": _old_code(point, attempt) if point.revised else None,
            "usage": attempt.usage,
            "earlier": list(_earlier(trial, attempt, first)),
            "changed_files": [path for path in changed if not _is_shared(path, point)],
        }

    def outdated(self, standing: PointTrials) -> list[tuple[Attempt, str]]:
        """Return a point's finished attempts whose resources or code it no longer has, and what they had."""
        finished = (t.attempt for t in standing.trials if t.state is TrialState.DONE and t.attempt)
        return [(attempt, had) for attempt in finished if (had := self.replaced(standing.point, attempt))]

    def replaced(self, point: Point, attempt: Attempt) -> str | None:
        """Return the resources or code that an attempt is known to have had, if its point now has others."""
        now = self._applied(shape_of(point, self._situation.plan.cluster))
        if (asked := self._applied(self._asked(attempt))) and asked != now:
            return f"{contrast(asked, now)} as the sweep asks now"
        return "the code as it was before --current-code" if _old_code(point, attempt) else None

    def alike(self, first: Attempt, second: Attempt) -> bool:
        """Return whether two attempts had the same code and resources, as far as their records tell."""
        ours, theirs = (
            (attempt.provenance.get("code"), attempt.build, self._applied(self._asked(attempt)))
            for attempt in (first, second)
        )
        return all(a == b for a, b in zip(ours, theirs, strict=True) if a and b)

    def offers(self) -> Iterator[str]:
        """Name the points that have too few trials as they are now, and offer to run the others again."""
        short: dict[str, list[str]] = {}
        trials = 0
        for standing in self._situation.points:
            old = self.outdated(standing) if standing.point.revised else []
            if old and len(standing.trials) - len(old) < standing.point.iterations:
                short.setdefault(old[0][1], []).append(standing.point.label)
                trials += len(old)
        for had, labels in short.items():
            yield f"{listed(labels)}: finished trials ran with {had}."
        if short:
            rerun = f"{command('resume', self._folder.path)} --rerun"
            yield f"To run {count(trials, 'trial')} again, so that all are alike: {rerun}"

    def warnings(self) -> Iterator[str]:
        """Name the trials that are out of date, and the project's files that changed under the sweep."""
        yield from self.offers()
        attempts = list(self._attempts())
        changed = {(path, _is_shared(path, point)) for point, a in attempts for path in a.changed_links}
        if shared := sorted(path for path, is_shared in changed if is_shared):
            yield f"The project's own {listed(shared)} changed while the sweep ran, as job.share allows."
        if other := sorted(path for path, is_shared in changed if not is_shared):
            yield (
                f"Changed after launch, and not frozen: {listed(other)}. If it is data and affects no "
                f"trial, add it to job.share: {command('resume', self._folder.path)} job.share=[PATH]"
            )
        if leftovers := sorted({path for _, attempt in attempts for path in attempt.leftovers}):
            yield (
                f"Each trial found the project's own {listed(leftovers)}, and changed its copy. If the "
                "program goes on from what an earlier run left there, remove that and launch again."
            )

    @functools.cached_property
    def _recorded(self) -> dict[str, Mapping[str, str]]:
        return {repr(a.asked): a.granted for _, a in self._attempts() if a.asked}

    @functools.cached_property
    def _changed(self) -> dict[tuple[int, int], set[str]]:
        """Many linked files are not checked after every trial, so a change counts for its allocation."""
        changed: dict[tuple[int, int], set[str]] = defaultdict(set)
        for _, attempt in self._attempts():
            changed[attempt.submission, attempt.index].update(attempt.changed_links)
        return changed

    def _applied(self, shape: Mapping[str, str]) -> dict[str, str]:
        local = self._situation.plan.local
        return {name: value for name, value in shape.items() if not (local and needs_slurm(name))}

    def _attempts(self) -> Iterator[tuple[Point, Attempt]]:
        for standing in self._situation.points:
            for trial in standing.trials:
                attempts = (trial.attempt, *(failure.attempt for failure in trial.failures))
                yield from ((standing.point, attempt) for attempt in attempts if attempt)

    def _asked(self, attempt: Attempt) -> Mapping[str, str]:
        if attempt.asked or not (self._resuming or self._recorded):
            return attempt.asked
        point = self._submitted(attempt.submission).get(attempt.point)
        return shape_of(point, self._situation.plan.cluster) if point else {}

    def _submitted_points(self, submission: int) -> Mapping[str, Point]:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            return load(self._folder.work(submission), Work).points
        return {}


def _old_code(point: Point, attempt: Attempt) -> str | None:
    """What an attempt ran, if its point now has other code or another build."""
    code = attempt.provenance.get("code")
    if point.source and code not in (None, point.source.digest):
        return code
    return None if attempt.build in (None, point.build) else "an earlier build"


def _earlier(trial: TrialStatus, done: Attempt, first: int) -> Iterator[FailedAttempt]:
    """The attempts that began and failed."""
    for failure in trial.failures:
        if (failed := failure.attempt) and failed.number < first:
            same_code = failed.provenance.get("code") in (None, done.provenance.get("code"))
            end = failure.submission.allocations[failure.index].end if failure.submission else None
            seconds = _longest(failed, end, done) if failed.wall_time is None else failed.wall_time
            yield FailedAttempt(failure.cause, seconds, same_code and failed.asked == done.asked)


def _longest(cut_off: Attempt, end: End | None, retry: Attempt) -> float:
    """How long an attempt with no end of its own can have run. Two nodes' clocks are never subtracted."""
    bounds = [float(cut_off.time_limit)]
    if cut_off.stopped:
        bounds.append(cut_off.stopped - cut_off.started)
    if end and end.seconds:
        bounds.append(end.seconds)
    if retry.node == cut_off.node:
        bounds.append(retry.started - cut_off.started)
    return max(0.0, min(bounds))


def _is_shared(path: str, point: Point) -> bool:
    """Making a shared file also changes the folder that holds it."""
    start = point.source.start if point.source else ""
    shared = {os.path.normpath(os.path.join(start, name)) for name in point.program.share}
    return is_under(path, shared) or path in map(os.path.dirname, shared)
