"""Reads the speedscope file of `py-spy record --subprocesses --threads --idle`.

Idle threads are sampled so that sleeping and reading show. A helper that only waits would then grow with
any slowdown, so waits are kept only for the program's main thread, and are marked there.

py-spy misses up to a tenth of a second at the start of each process. A thread that waits for the
interpreter's lock counts as working. A suspended coroutine is on no stack, so all of asyncio's waiting shows
in its `select`.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from analysis.model.profiles import Function, FunctionKind, Profile, Stack
from analysis.profiles.stacks import ProjectFolders, as_idle, as_wait, is_wait, without_recursion

IDLE = (
    0.03  # a helper thread is idle if it had a CPU for less than this share of its time outside known waits
)
IDLE_SECONDS = 0.2  # which must be this long, since its CPU time is looked up ten times a second
PARKED = 0.95  # where that is unknown, it is idle with this share of its samples at one line

# The launcher's own functions: one waits for the program, and one for the copy of a Python that it forked.
_CLOCK, _STAND_IN = "wait_for_program", "wait_for_copy"
_LABEL = re.compile(r"(process|thread) \(?(\w+)")
_COMPREHENSION = re.compile(r"(\.<locals>)?\.?<(genexpr|listcomp|setcomp|dictcomp)>")
_WAITS_IN = re.compile(
    r"(threading|selectors|queue|subprocess)\.py|(multiprocessing|concurrent/futures)/(?!reduction)"
    r"|torch/distributed/(distributed_c10d\.py|elastic/)"
)
_WAITS_FOR_GPU = re.compile(r"torch/(cuda|xpu)/.*[ .]synchronize")


@dataclass(frozen=True, slots=True)
class _Frame:
    name: str
    file: str | None = None
    mpi: str | None = None  # the call of mpi4py on its line, which has no frame of its own


@dataclass(frozen=True, slots=True)
class _Samples:
    samples: list[tuple[int, ...]]  # each a stack of frames, which differ by line
    weights: list[float]  # the seconds from one to the next, had py-spy kept its rate


@dataclass(frozen=True, slots=True)
class _Speedscope:
    profiles: list[_Samples]
    shared: dict[str, list[_Frame]]
    cpu_seconds: dict[str, float] = field(default_factory=dict)  # by thread; like `mpi`, the launcher adds it


@dataclass(frozen=True, slots=True)
class _Thread:
    """A thread's id, and those of its process's ancestors and its process."""

    processes: tuple[str, ...]
    id: str


def read(path: Path, folders: ProjectFolders, seconds: float) -> Profile:
    """Read the profile of a program that ran for `seconds`. Raises OSError and msgspec.DecodeError."""
    document = msgspec.json.decode(path.read_bytes(), type=_Speedscope)
    frames = document.shared.get("frames", [])
    threads = _by_thread(document, frames)
    ticks, ours = 0, set()
    for thread, samples in threads.items():
        for sample, count in samples.items():
            names = {frames[index].name for index in sample}
            ticks += count if _CLOCK in names else 0
            ours |= {thread} if names & {_CLOCK, _STAND_IN} else set()
    if not ticks:
        return Profile({}, seconds)
    # Before Python 3.11 a thread's id may not be the system's. The main one then is the longest-lived.
    by_age = sorted(threads, key=lambda thread: (thread.id in thread.processes, threads[thread].total()))
    mains = set({thread.processes: thread for thread in by_age}.values())
    pythons = {thread.processes[-1] for thread in mains - ours}
    stacks: dict[Stack, float] = defaultdict(float)
    for thread in (thread for thread in threads if thread not in ours):
        leads = thread in mains and pythons.isdisjoint(thread.processes[:-1])
        counted = [(_stack([frames[i] for i in sample], folders), n) for sample, n in threads[thread].items()]
        found = [(stack, count * seconds / ticks) for stack, count in counted if leads or not is_wait(stack)]
        is_idle = thread not in mains and _is_idle([s for _, s in found], document.cpu_seconds.get(thread.id))
        for stack, spent in found:
            stacks[as_idle(stack) if is_idle else stack] += spent
    planned = seconds / min(weight for profile in document.profiles for weight in profile.weights[:1])
    lagged = planned - ticks > max(planned / 4, 4 * planned**0.5)  # its intervals are random
    return Profile(stacks, seconds, seconds / ticks, lagged)


def _is_idle(lines: list[float], cpu_seconds: float | None) -> bool:
    """Whether a thread with these seconds at its lines, outside known waits, only slept or read."""
    if sum(lines) < IDLE_SECONDS:
        return False
    return max(lines) >= PARKED * sum(lines) if cpu_seconds is None else cpu_seconds < IDLE * sum(lines)


def _by_thread(document: _Speedscope, frames: list[_Frame]) -> dict[_Thread, Counter[tuple[int, ...]]]:
    """Each sample starts with a frame for each process from the top down, and one for its thread."""
    labels = {i: found for i, f in enumerate(frames) if not f.file and (found := _LABEL.match(f.name))}
    threads: dict[_Thread, Counter[tuple[int, ...]]] = defaultdict(Counter)
    for profile in document.profiles:
        for sample, count in Counter(profile.samples).items():
            ids = [labels[index][2] for index in sample if index in labels]
            if len(ids) > 1 and (calls := tuple(index for index in sample if frames[index].file)):
                threads[_Thread(tuple(ids[:-1]), ids[-1])][calls] += count
    return threads


def _stack(frames: list[_Frame], folders: ProjectFolders) -> Stack:
    """A comprehension counts as the function that it stands in, as it does from Python 3.12 on."""
    functions: list[Function] = []
    for frame in frames:
        function = folders.function(_COMPREHENSION.sub("", frame.name), frame.file or "")
        if not function.name:
            around = (outer for outer in reversed(functions) if outer.file == function.file)
            function = next(around, function._replace(name=frame.name))
        functions.append(function)
    stack = without_recursion(functions)
    if frames[-1].mpi:
        return (*stack, Function(frames[-1].mpi, "mpi4py", FunctionKind.WAITING))
    start = len(stack)
    while start and _waits(stack[start - 1]):
        start -= 1
    return stack if start == len(stack) else as_wait(stack, start)


def _waits(function: Function) -> bool:
    return function.kind is FunctionKind.LIBRARY and bool(
        _WAITS_IN.match(function.file) or _WAITS_FOR_GPU.fullmatch(f"{function.file} {function.name}")
    )
