"""Finds the attempts whose job step Slurm stopped without a signal to the worker.

A preemption with a grace time, `scancel --signal` and `sbatch --signal` reach only the steps. A program may
then exit 0 with half of its results. The only trace is a notice in the attempt's log: Slurm's own for
SIGTERM, and that of rank_meter.pl for other signals.
"""

import contextlib
import mmap
import re
from dataclasses import replace
from pathlib import Path

from launcher.backends.client import SlurmError, call
from launcher.sweep.folder import LOG
from launcher.sweep.plan import Point, Start
from launcher.sweep.records import Attempt, Cause

_NOTICE = re.compile(
    rb"error: (?:\*\*\* STEP \S+ ON \S+ CANCELLED|Unable to create step for job \d+: Job/step already compl)"
    rb"|launcher: Slurm sent signal \d+ to this rank"
)


def if_stopped(point: Point, attempt: Attempt, folder: Path) -> Attempt:
    """Return an attempt on Slurm as failed if one of its steps was stopped from outside, else unchanged.

    The same notice follows a rank's failure, and a script's own end of a step, so it is not enough by itself.
    """
    if attempt.cause in (Cause.TIMEOUT, Cause.MEMORY) or not _has_notice(folder / LOG):
        return attempt
    if _is_preempted(attempt.job):
        cause, detail = Cause.PREEMPTED, "Slurm stopped its step for a preemption"
    elif attempt.cause is None and point.starts is not Start.DIRECTLY:
        cause, detail = Cause.SIGNAL, "Slurm stopped or signalled its step, so its results may not be whole"
    else:
        return attempt
    return replace(attempt, cause=cause, detail=detail, files={}, skipped=False)


def _has_notice(log: Path) -> bool:
    with (
        contextlib.suppress(OSError, ValueError),  # an empty file cannot be mapped
        log.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):
        return _NOTICE.search(text) is not None
    return False


def _is_preempted(job: str) -> bool:
    """Slurm gives a time from the start of the grace period, and before that `N/A`."""
    command = ["squeue", "--noheader", "--states=all", f"--jobs={job}", "--Format=PreemptTime"]
    with contextlib.suppress(SlurmError):
        return bool(re.search(r"^\d", call(*command), re.M))
    return False
