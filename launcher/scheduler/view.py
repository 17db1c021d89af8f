"""A read-only view of a sweep. It takes no lock and changes no record, so anybody may have one."""

import time
from pathlib import Path

from launcher.backends.base import Backend, Elsewhere, JobStates, Unreachable
from launcher.backends.local import LocalBackend
from launcher.backends.slurm import SlurmBackend
from launcher.scheduler.deadlines import Deadlines
from launcher.scheduler.observe import observe
from launcher.scheduler.reconcile import Situation, assess
from launcher.sweep.attempts import AttemptReader
from launcher.sweep.folder import SweepFolder, needs_building
from launcher.sweep.records import Submission

FileStamp = tuple[int, int] | None


class SweepView:
    """A sweep's plan and ledger as last read, with what the back end last said of its jobs."""

    def __init__(self, folder: SweepFolder, backend: Backend | None = None) -> None:
        self.folder = folder
        self._plan_stamp = _stamp(folder.plan)
        self.plan = folder.load_plan()
        self.ledger = folder.load_ledger()
        self.attempts = AttemptReader(folder)
        self.job_states: JobStates = {}
        self.trouble: str | None = None  # why nothing could be learnt or submitted, the last time
        self._backend = backend or (LocalBackend(folder) if self.plan.local else SlurmBackend(folder))
        self._deadlines = Deadlines()

    def reread_files(self) -> None:
        """Read the ledger again, and the plan if it has changed."""
        if (stamp := _stamp(self.folder.plan)) != self._plan_stamp:
            self._plan_stamp, self.plan = stamp, self.folder.load_plan()
        epoch, self.ledger = self.ledger.epoch, self.folder.load_ledger()
        if self.ledger.epoch != epoch:
            self.forget_attempts()

    def forget_attempts(self) -> None:
        """Read every attempt afresh from now on. A `resume` may have judged them again."""
        self.attempts = AttemptReader(self.folder)

    def query_backend(self) -> list[Submission]:
        """Ask the back end about the live jobs, and update the ledger in memory only.

        Returns the submissions that turned out never to have arrived.
        """
        self.job_states = self._backend.query(self.ledger.live())
        return observe(self.ledger, self.job_states, time.time(), self._deadlines.is_overdue)

    def assess(self) -> Situation:
        """Work out from the files where every trial stands.

        Call it after `query_backend`, so that the files of a job that has ended are all there.
        """
        built = {build.id for build in self.plan.builds if not needs_building(build)}
        return assess(self.plan, self.ledger, self.attempts.read(), built, self._deadlines.late(self.ledger))

    def backend_says_all_live(self) -> bool:
        """Ask the back end whether every live allocation still is. This touches no file while they are."""
        live = self.ledger.live()
        try:
            self.job_states = self._backend.query(live)
        except Unreachable:
            return False
        seen = (self.job_states.get((s.number, index)) for s in live for index in s.live_indices())
        return all(job and not (job.end or job.hopeless) for job in seen)

    def file_stamps(self) -> list[FileStamp]:
        """Return stamps that change when an attempt begins, a worker ends, or anybody acts on the sweep."""
        return [_stamp(path) for path in (self.folder.trials, self.folder.ledger)]

    def live_work(self) -> list[Submission]:
        """Return the live submissions that hold trials."""
        return [submission for submission in self.ledger.live() if not submission.is_follow_up]

    def other_follow_ups(self) -> list[Submission]:
        """Return the live follow-up jobs, other than this process."""
        return [submission for submission in self.ledger.live() if submission.is_follow_up]

    def blockage(self) -> str | None:
        """Return a warning about the jobs that will not start by themselves, as of the last query."""
        if reasons := sorted({str(seen.waiting) for seen in self.job_states.values() if seen.blocked}):
            return (
                f"Jobs cannot start as the cluster is now ({', '.join(reasons)}). They wait for that to "
                "change. If it will not, cancel the sweep, and resume it with other resources."
            )
        return None


def inspect_sweep(folder: SweepFolder, quick: bool = False) -> tuple[SweepView, Situation]:
    """Return a view of a sweep and its situation now, from its files alone if Slurm does not answer.

    `quick` trusts the index of a sweep that has ended. Without it, an index that proves stale is removed.
    """
    stamp, view = _stamp(folder.ledger), SweepView(folder)
    if quick:
        view.attempts.load_index(view.ledger)
    try:
        view.query_backend()
    except Unreachable as trouble:
        view.trouble = f"Slurm does not answer ({trouble}), so this is from the sweep's files alone."
    except Elsewhere as trouble:
        view.trouble = f"{trouble} This is from the sweep's files alone."
    if not view.ledger.live() and _stamp(folder.ledger) != stamp:
        return inspect_sweep(folder, quick)  # a job may have submitted the next ones before it ended
    situation = view.assess()
    if not quick and not situation.complete:
        view.attempts.check_index(view.ledger)
    return view, situation


def _stamp(path: Path) -> FileStamp:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns
