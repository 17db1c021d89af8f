"""Which failures are tried again, and with what remedy. Pure."""

from collections.abc import Sequence
from dataclasses import replace

from launcher.quantities import show_size, show_time
from launcher.scheduler.states import Failure, PointTrials, TrialStatus
from launcher.sweep.plan import DEFAULT_TRIAL_SECONDS, Checkpoint, Cluster, Partition, Resources, Scheduling
from launcher.sweep.records import Cause

_AGAIN_AS_IS = (Cause.PREEMPTED, Cause.LOST, Cause.NODE)


class RetryPolicy:
    """The rules for trying failed trials again, within one epoch of a sweep."""

    def __init__(self, scheduling: Scheduling, cluster: Cluster | None, epoch: int) -> None:
        """With no `cluster` the sweep is local, where there is no more memory to ask for."""
        self._scheduling = scheduling
        self._cluster = cluster
        self._epoch = epoch

    def partition(self, resources: Resources) -> Partition:
        """Return the partition that these resources ask for."""
        return self._cluster.partition(resources.partition) if self._cluster else Partition()

    def longest(self, resources: Resources) -> int | None:
        """Return the longest allocation that these resources can have."""
        limits = (self.partition(resources).max_time, self._scheduling.max_time) if self._cluster else ()
        return min(filter(None, limits), default=None)

    def trial_time(self, resources: Resources) -> int:
        """Return the time limit of one trial, stated or not."""
        return resources.time or min(DEFAULT_TRIAL_SECONDS, self.longest(resources) or DEFAULT_TRIAL_SECONDS)

    def memory(self, resources: Resources) -> int | None:
        """Return what an allocation has on each node, counting Slurm's default."""
        return resources.memory or self.partition(resources).default_memory(resources)

    def current(self, trial: TrialStatus) -> list[Failure]:
        """Return the trial's failures in this epoch."""
        return [failure for failure in trial.failures if self._epoch_of(failure) == self._epoch]

    def resources(self, standing: PointTrials, excluded: Sequence[str]) -> Resources:
        """Return a point's resources with every remedy that its failures call for."""
        resources = standing.point.resources
        failures = [
            f
            for trial in standing.trials
            for f in trial.failures
            if self._epoch_of(f) >= standing.point.revised
        ]
        if failures:
            resources = self._more_memory(resources, failures)
            if not standing.point.program.checkpoint:  # whose segments have the time that fits
                resources = self._more_time(resources, failures)
        options = dict(resources.sbatch)
        spare = self.partition(resources).nodes - resources.nodes
        if 0 < len(excluded) <= spare and "nodelist" not in options:
            options["exclude"] = ",".join(filter(None, [str(options.get("exclude") or ""), *excluded]))
            resources = replace(resources, sbatch=tuple(sorted(options.items())))
        return resources

    def excluded(self, standings: Sequence[PointTrials]) -> list[str]:
        """Return the nodes that have failed in this epoch.

        Of a job on several nodes Slurm does not say which one failed, but it keeps that one down.
        """
        failures = (
            f
            for standing in standings
            for trial in standing.trials
            if trial.failures
            for f in self.current(trial)
        )
        return sorted(
            {f.node for f in failures if f.cause is Cause.NODE and f.node and not {",", "["} & set(f.node)}
        )

    def remedy(
        self, trial: TrialStatus, resources: Resources, checkpoint: Checkpoint | None = None
    ) -> str | None:
        """Return how the trial is to be run now, in words ("" if it has not failed), or None to give up."""
        failures = self.current(trial)
        if not failures:
            return ""
        last = failures[-1]
        segments = [failure for failure in failures if checkpoint and _ends_a_segment(failure)]
        if checkpoint and _ends_a_segment(last):
            return f"as segment {len(segments) + 1}" if len(segments) < checkpoint.segments else None
        if len(failures) - len(segments) > self._scheduling.retries:
            return None
        if last.cause is Cause.NODE and last.node in str(dict(resources.sbatch).get("exclude")).split(","):
            return f"without node {last.node}"
        if last.cause in _AGAIN_AS_IS:
            return "again"
        if last.cause is Cause.MEMORY and not _on_gpu(last) and resources.memory:
            more = resources.memory > (self.had_memory(last) or resources.memory)
            return f"with memory {show_size(resources.memory)}" if more else None
        if (
            last.cause is Cause.TIMEOUT
            and resources.time
            and resources.time > _had_time(last, resources.time)
        ):
            return f"with time {show_time(resources.time)}"
        return None

    def _epoch_of(self, failure: Failure) -> int:
        return self._epoch if failure.epoch is None else failure.epoch

    def had_memory(self, failure: Failure) -> int | None:
        """Return the MiB a node that a failed job had. Sites have their own rules for one that names none."""
        if not (failure.submission and self._cluster):
            return None
        resources, end = failure.submission.resources, failure.submission.allocations[failure.index].end
        return resources.memory or (end.memory if end else None) or self.memory(resources)

    def _more_memory(self, resources: Resources, failures: list[Failure]) -> Resources:
        short = [f for f in failures if f.cause is Cause.MEMORY and not _on_gpu(f) and self.had_memory(f)]
        if not short or any(name.startswith("mem-per") and value for name, value in resources.sbatch):
            return resources
        largest = max(self.had_memory(failure) or 0 for failure in short)
        raises = len(
            {self.had_memory(failure) for failure in short if self._epoch_of(failure) == self._epoch}
        )
        wanted = max(largest * 2 if raises <= self._scheduling.retries else largest, resources.memory or 0)
        memory = min(wanted, self.partition(resources).node_memory or wanted)
        if memory < max(largest, resources.memory or 0):
            return resources  # it has had more than the limit, which is that of only one partition or node
        return replace(resources, memory=memory)

    def _more_time(self, resources: Resources, failures: list[Failure]) -> Resources:
        base = self.trial_time(resources)
        timeouts = [failure for failure in failures if failure.cause is Cause.TIMEOUT and failure.attempt]
        if not timeouts:
            return resources
        now = [_had_time(failure, base) for failure in timeouts if self._epoch_of(failure) == self._epoch]
        doubled = now and self._scheduling.retries
        wanted = max(base, 2 * min(now) if doubled else max(_had_time(failure, base) for failure in timeouts))
        return replace(resources, time=max(base, min(wanted, self.longest(resources) or wanted)))


def _ends_a_segment(failure: Failure) -> bool:
    """Whether a program that checkpoints was stopped from outside. That is no fault, and uses up no retry."""
    cut_off = failure.cause is Cause.TIMEOUT and not (failure.attempt and failure.attempt.ended)
    return failure.attempt is not None and (cut_off or failure.cause in (Cause.CHECKPOINT, Cause.PREEMPTED))


def _had_time(failure: Failure, otherwise: int) -> int:
    return failure.attempt.time_limit if failure.attempt else otherwise


def _on_gpu(failure: Failure) -> bool:
    return failure.attempt is not None and failure.attempt.gpu_out_of_memory
