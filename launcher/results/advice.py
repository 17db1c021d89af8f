"""Decides which commands help after a failure or a wrong answer. Each runs from any directory."""

import functools
import re
import shlex
from collections.abc import Iterable, Iterator

from analysis.model.results import Comparison
from analysis.report.advice import Advice
from launcher.plan.parameters import axis_values, value_of
from launcher.quantities import show_size, show_time
from launcher.results.relaunch import measured_first_by, relaunch_command
from launcher.scheduler.reconcile import Situation
from launcher.scheduler.states import Failure, PointTrials, TrialState
from launcher.sweep.folder import SweepFolder
from launcher.sweep.plan import VERSION_AXES, WORKING_TREE, Point
from launcher.sweep.records import Cause

# Neither the code nor the config is at fault.
_AS_IT_IS = {
    Cause.PREEMPTED: "To try again",
    Cause.NODE: "To try again",
    Cause.LOST: "To try again",
    Cause.CANCELLED: "To run what was cancelled",
    Cause.CHECKPOINT: "To go on from the last checkpoint",
    Cause.BUSY: "Once the nodes are free",
    Cause.REJECTED: "Once Slurm would take the job, or with other resources added (resources.partition=NAME)",
}
_FIXED_REF = re.compile(r"[0-9a-f]{7,}|.*[~^].*")  # no new commit can mend what it names


class Advisor:
    """The source of the commands that the terminal, `status` and every report offer for one sweep."""

    def __init__(self, folder: SweepFolder, situation: Situation) -> None:
        self._folder = folder
        self._situation = situation
        self._plan = situation.plan
        self._builds = {standing.point.id: standing for standing in situation.builds}
        self._largest = functools.cache(self._largest_need)
        self._launch_line = functools.cache(self._make_launch_line)
        self._without_ref = functools.cache(self._overrides_without)

    def on(self, point: Point, failure: Failure | None, wrong: bool = False) -> list[Advice]:
        """Return what helps a point that failed, gave a wrong answer or both, the likeliest first."""
        if self._plan.profiling:
            return [self._resume("To profile what failed again")] if failure else []
        if wrong:
            return [*self._new_code(point, "mending the code", rerun=True), *self._new_config()]
        if failure is None:
            return []
        failed = point
        if failure.cause is Cause.BUILD and point.build:
            build = self._builds[point.build]
            failed, failure = build.point, build.trials[0].failures[-1]
        if failure.cause in _AS_IT_IS:
            return [self._resume(_AS_IT_IS[failure.cause])]
        if failure.attempt and failure.attempt.gpu_out_of_memory:
            smaller = "With a smaller batch or a larger GPU, set in the config or in this command"
            return [*self._relaunch(smaller), *self._new_code(point, "making the code need less GPU memory")]
        mend = {
            Cause.MEMORY: "making the code need less memory",
            Cause.TIMEOUT: "mending a hang in the code",
            Cause.NO_RESULT: "mending the code, or job.read or job.extract (which needs no new trial)",
            Cause.DEVICE: "mending the code or its environment",
        }.get(failure.cause, "mending the code")
        return [*self._more_resources(failed, failure), *self._new_code(point, mend), *self._new_config()]

    def on_wrong_answers(self, points: Iterable[Point], comparison: Comparison) -> list[Advice]:
        """Return what helps the points that are wrong in a comparison, with each command once."""
        advice = list(dict.fromkeys(each for point in points for each in self.on(point, None, wrong=True)))
        if any(each.agrees is False for each in comparison.parity):
            advice += self._on_other_outputs(comparison.question.axis or "")
        return advice

    def _on_other_outputs(self, axis: str) -> list[Advice]:
        """What helps if outputs differ along a parameter that is meant to change them."""
        is_own = axis == self._plan.comparing.axis and not self._plan.request.confirms
        if not is_own or axis in VERSION_AXES or self._plan.comparing.is_study:
            return []
        return [self._resume(f"If {axis} is meant to change the outputs", "~compare.parity")]

    def _resume(self, when: str, *words: str) -> Advice:
        return Advice(when, shlex.join(["launcher", "resume", str(self._folder.path), *words]))

    def _relaunch(self, when: str, *changes: str) -> list[Advice]:
        line = self._launch_line(*changes)
        return [Advice(f"{when} (a new sweep)", line)] if line else []

    def _make_launch_line(self, *changes: str) -> str | None:
        origin = measured_first_by(self._folder, self._plan)
        return relaunch_command(*origin, changes) if origin else None

    def _new_config(self) -> list[Advice]:
        return self._relaunch("After changing the config")

    def _new_code(self, point: Point, mend: str, rerun: bool = False) -> list[Advice]:
        """A plain `resume` would run the frozen fault again. With `rerun`, finished trials must go too."""
        request = self._plan.request
        refs = {key: str(ref) for key in VERSION_AXES if (ref := value_of(point, key, None))}
        refs = {key: ref for key, ref in refs.items() if ref != WORKING_TREE}
        if request.against and refs.get("job.ref") == request.against:
            return self._relaunch(f"After {mend} on {request.against}, and merging that into this branch")
        for key, ref in refs.items():
            if _FIXED_REF.fullmatch(ref):
                if request.app or request.confirms:
                    return self._relaunch(f"With a mended commit in the place of {ref}")
                return self._relaunch(
                    f"After {mend}, to run it in the place of {ref[:12]}", *self._without_ref(key, ref)
                )
        when = f"After {mend}" + (f", and committing that to {' or '.join(refs.values())}" if refs else "")
        if rerun:
            when += ", to replace the wrong answers"
        elif rerun := point.id in self._beside_finished_trials:
            when += ", with the finished trials repeated so that all are alike"
        if request.confirms or (rerun and any(other.stopped for other in self._plan.points)):
            return self._relaunch(when)
        return [self._resume(when, "--current-code", *(["--rerun"] if rerun else []))]

    @functools.cached_property
    def _beside_finished_trials(self) -> set[str]:
        """The points whose new trials would be judged together with those of the old code."""
        situation, question = self._situation, self._plan.comparing
        as_one = question.is_study or question.fail_over is not None
        groups = [situation.points] if as_one else [group.points for group in situation.groups()]
        return {
            standing.point.id
            for group in groups
            if any(other.count(TrialState.DONE) for other in group)
            for standing in group
        }

    def _overrides_without(self, key: str, ref: str) -> list[str]:
        """The overrides that put the working tree in the place of one commit."""
        plan = self._plan
        values = axis_values(plan.points, key) if key in plan.points[0].params else [ref]
        others = dict.fromkeys(WORKING_TREE if str(v) in (ref, WORKING_TREE) else f"'{v}'" for v in values)
        is_baseline = plan.comparing.axis == key and str(plan.comparing.baseline) == ref
        return [f"{key}={','.join(others)}", *([f"compare.baseline={WORKING_TREE}"] if is_baseline else [])]

    def _more_resources(self, point: Point, failure: Failure) -> list[Advice]:
        """More memory or time, where there is more to have and one override can ask for it."""
        name = "memory" if failure.cause is Cause.MEMORY else "time"
        key = f"{'build.' if point.is_build else ''}resources.{name}"
        if not self._need(point, failure) or key in point.params:
            return []
        amount = self._largest(failure.cause, point.is_build)
        override = f"{key}={show_size(amount) if name == 'memory' else show_time(amount)}"
        when = f"If it only needs more {name}"
        if self._plan.request.confirms:
            return self._relaunch(when, override)
        return [self._resume(when, override)]

    def _need(self, point: Point, failure: Failure) -> int | None:
        """Twice the memory or time that ran out, within the partition's limit. None if that is no more."""
        policy, resources = self._situation.policy, point.resources
        if failure.cause is Cause.TIMEOUT:
            had = failure.attempt.time_limit if failure.attempt else policy.trial_time(resources)
            limit = policy.longest(resources)
        elif failure.cause is Cause.MEMORY and not (failure.attempt and failure.attempt.gpu_out_of_memory):
            is_by_share = any(name.startswith("mem-per") and value for name, value in resources.sbatch)
            had = 0 if is_by_share else policy.had_memory(failure) or 0
            limit = policy.partition(resources).node_memory
        else:
            return None
        wanted = min(2 * had, limit or 2 * had)
        return wanted if wanted > had else None

    def _largest_need(self, cause: Cause, of_builds: bool) -> int:
        """An override holds for every point, so it must not leave any with less than it has or needs."""
        standings = self._situation.builds if of_builds else self._situation.points
        amounts = []
        for standing in standings:
            resources = standing.point.resources
            amounts.append(resources.memory if cause is Cause.MEMORY else resources.time)
            amounts += (self._need(standing.point, f) for f in _last_failures(standing) if f.cause is cause)
        return max(filter(None, amounts))


def _last_failures(standing: PointTrials) -> Iterator[Failure]:
    return (trial.failures[-1] for trial in standing.trials if trial.state is TrialState.FAILED)
