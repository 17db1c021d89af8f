"""Runs allocations on this machine, with the same worker as Slurm does."""

import contextlib
import logging
import os
import socket
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

from analysis.errors import InputError
from launcher.backends.base import ENDED, JobState, JobStates, end_from_log
from launcher.installation import module_command, with_interpreter
from launcher.sweep.folder import SweepFolder
from launcher.sweep.locks import in_use, show_presence
from launcher.sweep.records import Cause, Exit, Submission, Work

if TYPE_CHECKING:
    from psutil import Process

log = logging.getLogger(__name__)


class LocalBackend:
    """The back end that runs each submission as one worker process on this machine."""

    def __init__(self, folder: SweepFolder) -> None:
        self._folder = folder
        self._children: dict[int, subprocess.Popen[bytes]] = {}
        self._commands: dict[str, IO[bytes]] = {}

    def query(self, submissions: Sequence[Submission]) -> JobStates:
        """Return each worker's state, from its process or else from its log."""
        seen = {}
        for submission in submissions:
            if self._is_alive(submission):
                seen[submission.number, 0] = JobState(submission.job)
            elif end := end_from_log(self._folder.allocation_log(submission.number, 0)):
                unknown = end.cause is Cause.LOST and _is_out_of_sight(submission)
                why = f"a sign from {submission.host}, whose processes cannot be seen from here"
                seen[submission.number, 0] = (
                    JobState(submission.job, waiting=why) if unknown else JobState(submission.job, end)
                )
        return seen

    def _is_alive(self, submission: Submission) -> bool:
        """Look for the submission's name in its worker's command line, or for a lock on its log."""
        if (child := self._children.get(submission.number)) and child.poll() is None:
            return True
        host, _, pid = (submission.job or "").rpartition(":")
        with contextlib.suppress(OSError):
            if host == socket.gethostname():
                if submission.name not in self._commands:  # kept open, so that a look costs no path lookup
                    self._commands[submission.name] = Path("/proc", pid, "cmdline").open("rb", buffering=0)  # noqa: SIM115
                if submission.name.encode() in os.pread(self._commands[submission.name].fileno(), 1 << 16, 0):
                    return True
        return in_use(self._folder.allocation_log(submission.number, 0))

    def submit(self, work: Work) -> str:
        """Start a worker or a follow-up process, and return its `host:pid`."""
        submission = work.submission
        module = "launcher.follow_up" if submission.is_follow_up else "launcher.worker"
        with self._folder.allocation_log(submission.number, 0).open("a+b") as output:
            submission.hidden = not show_presence(output)
            # In its own session, the worker outlives a lost terminal or a killed launcher.
            child = self._children[submission.number] = subprocess.Popen(
                [*module_command(module), str(self._folder.path), str(submission.number), submission.name],
                cwd=self._folder.path,
                env=with_interpreter(dict(os.environ)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        log.debug("started %s for %s as process %d", module, submission.name, child.pid)
        return f"{socket.gethostname()}:{child.pid}"

    def try_out(self, work: Work) -> None:
        """Do nothing: this machine refuses no job."""

    def cancel(self, allocations: Sequence[tuple[Submission, int]]) -> None:
        """Stop these workers, and kill the trials that dead ones left behind.

        A live worker ends its own trial. That of a killed one would go on, beside its retry.
        """
        import psutil

        living, dead = set(), set()
        for submission, _ in allocations:
            host = (submission.job or "").rpartition(":")[0]
            if _is_out_of_sight(submission):  # if it still lives, it stops before its next trial
                log.debug(
                    "writing off %s, whose worker on %s cannot be seen", submission.name, submission.host
                )
                self._folder.written_off(submission.number, 0).touch()
                with self._folder.allocation_log(submission.number, 0).open("a") as output:
                    output.write(f"{ENDED} {Exit.STOPPED}\n")
            elif not self._is_alive(submission):
                dead.add(submission.name)
            elif host in ("", socket.gethostname()):
                living.add(submission.name)
            else:
                raise InputError(f"This sweep runs on {host}. Cancel it there.")
        for process in _own_processes() if allocations else ():
            with contextlib.suppress(psutil.Error):
                command = process.cmdline()
                if command[-3:-2] == [str(self._folder.path)] and command[-1] in living:
                    log.debug("stopping process %d, the worker of %s", process.pid, command[-1])
                    process.terminate()
                elif dead and (name := process.environ().get("LAUNCHER_ALLOCATION")) in dead:
                    log.debug("killing process %d, left behind by the worker of %s", process.pid, name)
                    process.kill()

    def follow(self, follow_up: Submission, after: Sequence[Submission]) -> None:
        """Do nothing: a local follow-up process watches from the start."""


def _is_out_of_sight(submission: Submission) -> bool:
    return submission.hidden and submission.host != socket.gethostname()


def _own_processes() -> Iterator["Process"]:
    import psutil

    user = psutil.Process().uids().real
    for process in psutil.process_iter(["uids"]):
        uids = process.info["uids"]  # None for another user's process, where /proc is mounted with hidepid=1
        if uids and uids.real == user:
            yield process
