"""What a back end is, and how to tell from an allocation's log why it ended."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from analysis.errors import InputError
from launcher.sweep.folder import tail
from launcher.sweep.records import Cause, End, Exit, Submission, Work

STARTED = "launcher: the allocation starts"
ENDED = "launcher: the allocation ends with status"
_SIGNS = {
    Cause.MEMORY: (
        "Exceeded job memory limit|oom[-_]kill|exceeded memory limit",
        "the job ran out of memory",
    ),
    Cause.PREEMPTED: ("DUE TO PREEMPTION|DUE TO JOB REQUEUE", "the job was preempted"),
    Cause.TIMEOUT: ("DUE TO TIME LIMIT", "the job reached its time limit"),
    Cause.NODE: ("DUE TO NODE FAILURE", "its node failed"),
    Cause.CANCELLED: (r"\*\*\* JOB .* CANCELLED AT", "the job was cancelled"),
}


class Unreachable(Exception):
    """A failure after which nothing was learnt or submitted. Try again later."""


class Closed(Unreachable):
    """A partition, or its nodes, that takes no jobs for now. Others may."""


class Elsewhere(InputError):
    """A sweep whose jobs are on another cluster than the one that answers here."""


class Uncertain(Exception):
    """A submission that may have been accepted. Look for the job by name."""


class QueueFull(Exception):
    """A limit on queued jobs. Fewer may fit, or more later."""


class Refused(Exception):
    """A job that will never be accepted as it is."""


@dataclass(frozen=True, slots=True)
class JobState:
    """The state of one allocation, as its back end reports it: waiting, running or ended."""

    job: str | None
    end: End | None = None
    waiting: str | None = None  # Slurm's reason, while it is pending
    hopeless: bool = False  # pending for a reason that time will not change
    ending: bool = False  # over, and being cleared away
    blocked: bool = False  # pending until somebody changes the cluster or the job


JobStates = dict[tuple[int, int], JobState]


class Backend(Protocol):
    """A place where allocations run: Slurm, or this machine."""

    def query(self, submissions: Sequence[Submission]) -> JobStates:
        """Return each allocation's state, by submission number and index. One with no trace is left out."""

    def submit(self, work: Work) -> str:
        """Queue or start a submission, and return its job's id."""

    def try_out(self, work: Work) -> None:
        """Raise Refused if the job would not be taken, without running it."""

    def cancel(self, allocations: Sequence[tuple[Submission, int]]) -> None:
        """End whatever is left of these allocations, each given by its submission and index."""

    def follow(self, follow_up: Submission, after: Sequence[Submission]) -> None:
        """Have a follow-up job, which was submitted to start late, start once these have ended."""


def describe(cause: Cause) -> str:
    """Put a cause that Slurm reports into words."""
    if cause is Cause.BUSY:  # Slurm also says DEADLINE of a job that is longer than the time up to it
        return "its nodes were busy or down, or its deadline left too little time"
    return _SIGNS[cause][1]


def last_run(log: Path) -> str:
    """Return the end of a log, without what was written before Slurm requeued the job."""
    return tail(log, lines=50).rpartition(STARTED)[2]


def cause_in_log(text: str) -> Cause | None:
    """Find why Slurm ended a job in its log. Our own lines do not count: they hold any parameter."""
    theirs = re.sub(r"^launcher: .*", "", text, flags=re.M)
    return next((cause for cause, (sign, _) in _SIGNS.items() if re.search(sign, theirs)), None)


def end_from_log(log: Path) -> End | None:
    """Tell from its log how an allocation that nobody remembers ended. Return None if it has no log."""
    try:
        at = log.stat().st_mtime
    except OSError:
        return None
    text = last_run(log)
    if cause := cause_in_log(text):
        return End(at, cause, describe(cause))
    statuses = re.findall(rf"{ENDED} (\d+)", text)
    return (
        end_from_status(int(statuses[-1]), text, at)
        if statuses
        else End(at, Cause.LOST, "its worker vanished")
    )


def end_from_status(status: int, log_tail: str, at: float) -> End:
    """Tell how an allocation ended from its worker's exit status and last words."""
    if status in (Exit.DONE, Exit.TRIAL_FAILED):
        return End(at, None)
    if status == Exit.STOPPED:
        return End(at, Cause.CANCELLED, describe(Cause.CANCELLED))
    said = [line for line in log_tail.splitlines() if line.strip() and not line.startswith(ENDED)]
    return End(
        at, Cause.ERROR, said[-1].removeprefix("launcher: ") if said else f"the job exited with {status}"
    )
