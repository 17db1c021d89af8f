"""Measures what a trial's processes use: those below the worker here, and srun's ranks by `rank_meter.pl`.

The kernel adds up the counters of every process that has been waited for. Memory and the wait for a CPU
have no such sum, so they are sampled while the trial runs.
A sample adds up each process's resident peak, so a page that processes share counts in each of them. It can
miss a process, or a last peak, that falls between two samples.
"""

import contextlib
import os
import resource
import shutil
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from analysis.model.usage import FACTS, ResourceUse
from launcher.installation import PACKAGE

RANK_METER = str(PACKAGE / "worker" / "rank_meter.pl")
# Shell code whose arguments are RANK_METER, the folder for its reports, and a command. Where there is
# no Perl, as in some images, the command runs by itself. An empty PERL_BADLANG keeps Perl out of the log.
UNDER_METER = (
    '[ -z "$PERL5OPT" ] && [ -x /usr/bin/perl ] && [ -r "$1" ] && '
    'PERL_BADLANG=${PERL_BADLANG-} exec /usr/bin/perl "$@"; shift 2; exec "$@"'
)
FIRST_SAMPLE = 0.01  # seconds; rank_meter.pl keeps the same schedule
FEWEST_SAMPLES = 3  # a shorter trial's memory is unknown
LEAST_COVERED = 0.5  # the share of the CPU time that samples must have seen, to tell the wait for a CPU
# These have work done by processes that do not descend from them.
_REMOTE = {"srun", "sbatch", "salloc", "ssh", "rsh", "pdsh", "aprun", "jsrun", "docker", "podman"}
_IO = {
    "rchar": "bytes_read",
    "wchar": "bytes_written",
    "read_bytes": "storage_read",
    "write_bytes": "storage_written",
}


@dataclass(frozen=True, slots=True)
class MeterReport:
    """What a meter found below one process: the kernel's sums, and what its samples saw."""

    cpu_time: float
    switches: int
    io: dict[str, int]  # as in /proc/PID/io; empty if the kernel keeps no such account
    largest: int  # the peak memory of the largest process; 0 if unknown
    samples: int
    memory: int  # the greatest sum in a sample
    seen_running: float
    seen_waiting: float
    names: list[str]  # of the processes that were seen

    def use(self) -> ResourceUse:
        """Return the facts that this report can vouch for."""
        # The kernel forgets the children of a process that ignores SIGCHLD.
        if _REMOTE.intersection(self.names) or self.seen_running > 1.02 * self.cpu_time + 0.01:
            return ResourceUse()
        covered = self.seen_running / self.cpu_time if self.cpu_time else 0.0
        is_sampled = self.samples >= FEWEST_SAMPLES and self.memory
        return ResourceUse(
            cpu_time=round(self.cpu_time, 6),
            cpu_wait=round(self.seen_waiting / covered, 6) if covered >= LEAST_COVERED else None,
            involuntary_switches=self.switches,
            summed_memory=max(self.memory, self.largest) if is_sampled else None,
            **{fact: self.io.get(name) for name, fact in _IO.items()},
        )


class Meter:
    """The meter of the worker's own descendants. It is made just before they start."""

    def __init__(self) -> None:
        self._listed = set(os.listdir("/proc"))
        self._ours: set[str] = set()
        self._names: set[str] = set()
        self._threads: dict[str, list[bytes]] = {}  # nanoseconds on a CPU, and waiting for one
        self._samples = self._memory = 0
        self._io, self._before = _children_io(), resource.getrusage(resource.RUSAGE_CHILDREN)
        self._began = time.perf_counter()
        self._due = self._began + FIRST_SAMPLE

    def sample_if_due(self) -> float:
        """Take a sample if it is time for one, and return the seconds until the next."""
        if (now := time.perf_counter()) >= self._due:
            spent, age = time.thread_time(), now - self._began
            self._sample()
            affordable = 300 * (time.thread_time() - spent)
            self._due = now + min(2 * age, max(0.1, min(age / 5, 1), affordable))
        return self._due - now

    def report(self, largest: int) -> MeterReport:
        """Return what was found, once every descendant has been waited for."""
        before, after = self._before, resource.getrusage(resource.RUSAGE_CHILDREN)
        return MeterReport(
            cpu_time=after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
            switches=after.ru_nivcsw - before.ru_nivcsw,
            io={name: count - self._io[name] for name, count in _children_io().items() if name in self._io},
            largest=largest,
            samples=self._samples,
            memory=self._memory,
            seen_running=sum(int(times[0]) for times in self._threads.values()) / 1e9,
            seen_waiting=sum(int(times[1]) for times in self._threads.values()) / 1e9,
            names=list(self._names),
        )

    def _sample(self) -> None:
        self._find_descendants()
        memory = 0
        for pid in self._ours:
            status = _read(f"/proc/{pid}/status")
            self._names.add(_field(status, b"Name").decode(errors="replace"))
            memory += 1024 * int(_field(status, b"VmHWM").removesuffix(b"kB") or 0)
            with contextlib.suppress(OSError):
                for thread in os.listdir(f"/proc/{pid}/task"):
                    if times := _read(f"/proc/{pid}/task/{thread}/schedstat").split():
                        self._threads[thread] = times
        self._samples, self._memory = self._samples + 1, max(self._memory, memory)

    def _find_descendants(self) -> None:
        """Only new processes are read. The worker adopts orphans, so none leaves its tree."""
        listed = set(os.listdir("/proc"))
        parents = {
            pid: _field(_read(f"/proc/{pid}/status"), b"PPid").decode() for pid in listed - self._listed
        }
        self._listed, self._ours = listed, self._ours & listed
        found = {str(os.getpid()), *self._ours}
        while found := {pid for pid, parent in parents.items() if parent in found}:
            self._ours |= found
            parents = {pid: parent for pid, parent in parents.items() if pid not in found}


def starts_elsewhere(words: Iterable[str]) -> bool:
    """Return whether a command names a program, such as srun, whose work no meter of ours can see."""
    return any(os.path.basename(part) in _REMOTE for word in words for part in word.split())


def of_ranks(folder: Path, ranks: int) -> ResourceUse:
    """Return the sum of the ranks' reports, and remove them. Unless all are there, nothing is known."""
    try:
        reports = [msgspec.json.decode(path.read_bytes(), type=MeterReport) for path in folder.iterdir()]
    except (OSError, msgspec.DecodeError):
        reports = []
    shutil.rmtree(folder, ignore_errors=True)
    return summed([report.use() for report in reports]) if len(reports) == ranks else ResourceUse()


def with_share(use: ResourceUse, cpus: int, seconds: float) -> ResourceUse | None:
    """Return the facts with the CPU time's share of these CPUs, or None if nothing was measured."""
    if use.cpu_time is None or not seconds:
        return None
    return replace(use, cpu_share=round(use.cpu_time / (cpus * seconds), 6))


def summed(parts: Sequence[ResourceUse]) -> ResourceUse:
    """Return the sum of each fact that all the parts have."""
    columns = {name: [getattr(part, name) for part in parts] for name in FACTS}
    return ResourceUse(**{name: sum(values) for name, values in columns.items() if None not in values})


def _children_io() -> dict[str, int]:
    """The I/O of all children that were waited for: that of this process, less that of its one thread."""
    texts = _read("/proc/thread-self/io"), _read("/proc/self/io")
    if not all(texts):
        return {}
    own, whole = ({name: int(_field(text, name.encode())) for name in _IO} for text in texts)
    own["rchar"] += len(texts[0])
    return {name: whole[name] - own[name] for name in _IO}


def _field(text: bytes, name: bytes) -> bytes:
    return (b"\n" + text).partition(b"\n" + name + b":")[2].partition(b"\n")[0].strip()


def _read(path: str) -> bytes:
    """A file of /proc, or nothing if its process has gone."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(1 << 16)
    except OSError:
        return b""
