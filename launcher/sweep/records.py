"""What has happened so far: the workers' attempts, and the ledger of what was submitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import NamedTuple

from analysis.model.measurements import Finding
from analysis.model.usage import ResourceUse
from launcher.sweep.plan import Cluster, Point, Resources

LOG_ENDS = "; its log ends: "  # in the detail of a crash, before the words that are quoted


class Cause(StrEnum):
    """Why an attempt or an allocation failed."""

    ERROR = "error"
    SIGNAL = "signal"
    MEMORY = "memory"
    TIMEOUT = "timeout"
    PREEMPTED = "preempted"
    NODE = "node"
    CANCELLED = "cancelled"
    REJECTED = "rejected"
    BUILD = "build"
    DEVICE = "device"
    NO_RESULT = "no-result"
    LOST = "lost"
    BUSY = "busy"  # its job had not started by its deadline
    CHECKPOINT = "checkpoint"  # no fault: the next attempt goes on from its state


class Exit(IntEnum):
    """An allocation's exit status. Python's own 1 and 2 are left to mean that the worker crashed."""

    DONE = 0
    TRIAL_FAILED = 3
    SETUP_FAILED = 97
    STOPPED = 143


class Task(NamedTuple):
    """One trial, named by its point's id and its iteration."""

    point: str
    iteration: int

    @property
    def name(self) -> str:
        """The start of its attempts' folder names, such as p0003-i2."""
        return f"{self.point}-i{self.iteration}"


@dataclass(frozen=True, slots=True)
class Attempt:
    """One try at a trial: the content of trial.json, written at its start and replaced at its end."""

    format: int
    point: str
    iteration: int
    number: int
    submission: int
    index: int
    job: str
    node: str
    started: float
    time_limit: int
    restart: int = 0  # how often Slurm had requeued the allocation
    ended: float | None = None
    cause: Cause | None = None
    detail: str = ""
    exit_status: int | None = None  # negative: ended by that signal
    gpu_out_of_memory: bool = False
    skipped: bool = False
    files: Mapping[str, int] = field(default_factory=dict)  # the files that hold its results, with sizes
    wall_time: float | None = None
    peak_memory: int | None = None  # bytes
    peak_memory_exact: bool = True
    device: str | None = None  # as the program reported it
    gpu: str | None = None
    affinity: str = ""
    provenance: Mapping[str, str] = field(default_factory=dict)
    # These are empty in older folders, where they are unknown.
    nodes: tuple[str, ...] = ()  # all of them; `node` is the one that the worker ran on
    asked: Mapping[str, str] = field(default_factory=dict)  # its point's shape at the time
    granted: Mapping[str, str] = field(default_factory=dict)  # where it really had something else
    changed_links: tuple[str, ...] = ()  # linked files that were not as at launch when it ended
    leftovers: tuple[str, ...] = ()  # untracked files, or results, that it found and changed
    stopped: float | None = None  # when the end of its allocation cut it off, if the worker could say
    build: str | None = None  # the id of the build that it ran
    wrong: tuple[Finding, ...] | None = None  # what it reported as wrong; None: no worker has read that
    state: str | None = None  # the name of its ${trial.state}
    resumed: bool = False  # there was something in that when it started
    usage: ResourceUse | None = None  # of all its processes and ranks, if that could be measured

    @property
    def task(self) -> Task:
        """The trial that it tries."""
        return Task(self.point, self.iteration)

    @property
    def done(self) -> bool:
        """Whether it ended well."""
        return self.ended is not None and self.cause is None


@dataclass(frozen=True, slots=True)
class End:
    """How an allocation ended. Saved, because Slurm forgets jobs and reuses their ids."""

    at: float  # by whichever machine told, so no decision rests on it
    cause: Cause | None  # None: the worker reached its end, so every record was written
    detail: str = ""
    nodes: str = ""
    seconds: float = 0.0
    awaited: bool = False  # some of its files have yet to be seen, and may only be late
    memory: int | None = None  # MiB a node that Slurm had granted


@dataclass(slots=True)
class Allocation:
    """One Slurm job, array task or local worker: its trials in their order, and its end."""

    tasks: list[Task]
    end: End | None = None


@dataclass(slots=True)
class Submission:
    """One call of sbatch, or one local worker. With no tasks it is a follow-up job."""

    number: int
    name: str  # unique, so that the job can be found when its id was lost
    epoch: int
    at: float
    resources: Resources
    allocations: list[Allocation]
    remedies: Mapping[str, str] = field(default_factory=dict)  # of the trials that it tries again
    job: str | None = None
    # `resume` moves a live submission to the new epoch, but for the trials in it that are to start afresh.
    left_behind: dict[str, int] = field(default_factory=dict)
    host: str = ""  # where it was submitted, whose clock gave `at`
    hidden: bool = False  # a local worker that no lock shows to other machines
    user: int | None = None  # the uid that submitted it; None in older folders, as is the next
    cluster: str | None = None
    oversized: bool = False  # it was outside its partition's limits as they were at launch

    def epoch_of(self, task: Task) -> int:
        """Return the epoch in which a failure of this trial counts."""
        return self.left_behind.get(task.name, self.epoch)

    @property
    def is_follow_up(self) -> bool:
        """Whether it is a follow-up job."""
        return not self.allocations[0].tasks

    @property
    def live(self) -> bool:
        """Whether any of its allocations has yet to end."""
        return any(allocation.end is None for allocation in self.allocations)

    def live_indices(self) -> list[int]:
        """Return the places in the array of the allocations that have not ended."""
        return [index for index, allocation in enumerate(self.allocations) if allocation.end is None]

    def job_id(self, index: int) -> str | None:
        """Return Slurm's id of one of its allocations, if that is known."""
        return f"{self.job}_{index}" if self.job and len(self.allocations) > 1 else self.job


@dataclass(slots=True)
class Ledger:
    """All that was submitted, and how it ended: the content of ledger.json, changed only under the lock."""

    format: int
    submissions: list[Submission] = field(default_factory=list)
    last_number: int = 0
    epoch: int = 0  # each `resume` starts a new one, in which failed trials are tried afresh
    cancelled: bool = False
    damage: str | None = None  # why it had to be made again from the work files

    def live(self) -> list[Submission]:
        """Return the submissions that have an allocation left to end."""
        return [submission for submission in self.submissions if submission.live]


@dataclass(frozen=True, slots=True)
class Work:
    """All that the workers of one submission need. `work.py` saves it, and reads one worker's share."""

    format: int
    submission: Submission
    points: Mapping[str, Point]  # with any remedy applied
    local: bool
    parallel: int | None = None
    slot: int = 0  # which of the parallel local workers
    mpi: str | None = None  # for `srun --mpi`, where a point names none
    cluster: Cluster | None = None
    most_gpus: int = 0  # that any of its points has, which sets parallel local workers apart
    asks_for_more: bool = False  # after its trials, a worker asks whether its points need more rounds
