"""Starts one attempt's process, keeps its log, and leaves none of its children behind."""

import contextlib
import ctypes
import os
import resource
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from analysis.model.usage import ResourceUse
from launcher.worker.invocation import Surroundings
from launcher.worker.log import AttemptLog
from launcher.worker.meter import Meter

TERM_SECONDS = 3  # between asking a process to stop and killing it
# Slurm signals a trial before its worker, so a trial that has ended may have been stopped. The worker waits
# for its own signal this long at most, and unless the trial died of one, for this share of the trial's time.
SIGNAL_LAG_SECONDS, SIGNAL_LAG_SHARE = 1, 0.005
_SET_CHILD_SUBREAPER = 36


class Stopped(Exception):
    """The error for an allocation that is ending. Only Slurm knows why, so the attempt is left open."""


@dataclass(frozen=True, slots=True)
class Launch:
    """A command with its surroundings, and how it is stopped."""

    command: list[str]
    surroundings: Surroundings
    is_wrapped: bool = False  # so its memory is not only the program's
    grace: int = 0  # the seconds that it has to save its state, if the allocation is ended


@dataclass(frozen=True, slots=True)
class ProcessResult:
    """The way that an attempt's process ended, and the time and memory that it took."""

    status: int  # negative: ended by that signal
    seconds: float = 0.0
    peak_memory: int | None = None
    peak_memory_exact: bool = True
    timed_out: bool = False
    memory_killed: bool = False
    start_error: str | None = None
    log_errors: Mapping[str, str] = field(default_factory=dict)  # by the name of the file with a gap
    use: ResourceUse = field(default_factory=ResourceUse)  # of the process and its descendants


def not_started(folder: Path, message: str, output: str = "") -> ProcessResult:
    """Note in an attempt's log why its process could not be started, and return that as its result."""
    with contextlib.closing(AttemptLog(folder)) as log:
        log.write(f"{output}\nlauncher: {message}\n".lstrip().encode(errors="replace"), is_error=False)
    return ProcessResult(127, start_error=message)


class Runner:
    """The parent of each attempt's process, and the handler of the worker's signals."""

    def __init__(self) -> None:
        """Take over the signals, and adopt orphans so that a trial cannot hide a process from us."""
        if prctl := getattr(ctypes.CDLL(None), "prctl", None):
            prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._stopping = False
        self._wake, wake_us = os.pipe()
        for descriptor in (self._wake, wake_us):
            os.set_blocking(descriptor, False)
        signal.set_wakeup_fd(wake_us, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for sign in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(sign, self._stop)

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def check(self) -> None:
        """Raise Stopped if the worker has been told to stop."""
        if self._stopping:
            raise Stopped

    def run(
        self, launch: Launch, folder: Path, limit: float, on_stop: Callable[[], None] = lambda: None
    ) -> ProcessResult:
        """Run a process for up to `limit` seconds, with its log in `folder`. Raises Stopped.

        `on_stop` is called if the allocation is ending, before the process gets its time to save.
        """
        kills, around = _memory_kills(), launch.surroundings
        with contextlib.closing(AttemptLog(folder)) as log:
            own_cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, around.cores)  # for the child to inherit
            meter = Meter()
            began = time.perf_counter()
            try:
                child = subprocess.Popen(
                    launch.command,
                    env=around.env,
                    cwd=around.cwd,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    process_group=0,
                    umask=around.umask,
                    preexec_fn=around.apply_limits if around.limits else None,
                )
            except OSError as error:
                return not_started(
                    folder, f"cannot start {error.filename or launch.command[0]}: {error.strerror}"
                )
            finally:
                os.sched_setaffinity(0, own_cores)
            with child:
                assert child.stdout and child.stderr
                pipes = {child.stdout.fileno(): False, child.stderr.fileno(): True}
                ended = self._wait(child.pid, pipes, log, began + limit, meter)
                if ended is None and launch.grace and self._stopping:
                    on_stop()
                    os.kill(child.pid, signal.SIGTERM)
                    ended = self._wait(
                        child.pid, pipes, log, time.perf_counter() + launch.grace, meter, patient=True
                    )
                seconds = time.perf_counter() - began
                if ended is None or _has_children():
                    self._end_all(pipes, log)
                while self._pump(pipes, log, 0):
                    pass
                child.returncode = ended[0] if ended else -signal.SIGKILL
        was_terminated = child.returncode in (-signal.SIGTERM, 128 + signal.SIGTERM)
        lag = SIGNAL_LAG_SECONDS if was_terminated else min(SIGNAL_LAG_SECONDS, SIGNAL_LAG_SHARE * seconds)
        deadline = time.monotonic() + lag
        while not self._stopping and (left := deadline - time.monotonic()) > 0:
            self._pump({}, log, left)
        # Even a clean exit does not count: a program may answer SIGTERM by saving half its results.
        self.check()
        if ended is None:
            return ProcessResult(child.returncode, seconds, timed_out=True)
        # Linux counts the memory that a child shared with us before its exec.
        peak, is_own = ended[1] * 1024, ended[1] > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return ProcessResult(
            ended[0],
            seconds,
            peak,
            peak_memory_exact=is_own and not launch.is_wrapped,
            memory_killed=_memory_kills() > kills,
            log_errors=log.errors,
            use=ResourceUse() if _has_children() else meter.report(peak if is_own else 0).use(),
        )

    def _wait(
        self,
        pid: int,
        pipes: dict[int, bool],
        log: AttemptLog,
        deadline: float,
        meter: Meter,
        patient: bool = False,
    ) -> tuple[int, int] | None:
        """The exit status and peak memory in KiB, or None if the process must be stopped."""
        while (patient or not self._stopping) and (left := deadline - time.perf_counter()) > 0:
            self._pump(pipes, log, min(left, meter.sample_if_due()))
            while (reaped := os.wait4(-1, os.WNOHANG))[0]:
                if reaped[0] == pid:
                    return os.waitstatus_to_exitcode(reaped[1]), reaped[2].ru_maxrss
        return None

    def _pump(self, pipes: dict[int, bool], log: AttemptLog, timeout: float) -> bool:
        ready = select.select([*pipes, self._wake], [], [], timeout)[0]
        for descriptor in ready:
            data = os.read(descriptor, 1 << 16)
            if descriptor in pipes:
                log.write(data, pipes[descriptor]) if data else pipes.pop(descriptor)
        return bool(ready)

    def _end_all(self, pipes: dict[int, bool], log: AttemptLog) -> None:
        import psutil

        # A process stuck in a driver cannot even be killed, and must not hold up the allocation.
        for sign, patience in ((signal.SIGTERM, TERM_SECONDS), (signal.SIGKILL, 3 * TERM_SECONDS)):
            deadline = time.monotonic() + patience
            told: set[psutil.Process] = set()
            while _has_children() and time.monotonic() < deadline:
                for process in set(psutil.Process().children(recursive=True)) - told:
                    told.add(process)
                    with contextlib.suppress(psutil.Error):
                        process.send_signal(sign)
                self._pump(pipes, log, 0.1)


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _memory_kills() -> int:
    """How many processes the kernel has killed for memory in our control group."""
    with contextlib.suppress(OSError, ValueError):
        for entry in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = entry.split(":", 2)
            file = {"": f"{group}/memory.events", "memory": f"/memory{group}/memory.oom_control"}.get(
                controllers
            )
            if file and os.path.exists(path := f"/sys/fs/cgroup{file}"):
                return int(
                    dict(line.split() for line in Path(path).read_text().splitlines()).get("oom_kill", 0)
                )
    return 0
