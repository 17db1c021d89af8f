"""Reads what `perf script` prints of `cpu-clock` samples with their call stacks.

A function's file is its program or library, so `static` functions of one name in it are one function.
"""

import re
from collections import Counter, defaultdict
from pathlib import Path

from analysis.model.profiles import Function, FunctionKind, Profile, Stack
from analysis.profiles.stacks import ProjectFolders, as_wait, without_recursion

UNKNOWN = "[unknown]"

_KERNEL = Function("[kernel]", "")
_HEADER = re.compile(r".* (\d+)/\d+ +[\d.]+: +(\d+) cpu-clock")
_FRAME = re.compile(r"\s+([0-9a-f]+) (.*?) \(([/\[].*?|inlined)(?: \(deleted\))?\)")
# What a compiler or linker adds to a name differs from build to build.
_SUFFIX = re.compile(r"@.*| \[clone .*|(\.(constprop|isra|part|cold|lto_priv|llvm|localalias)(\.\d+)?)+$")
# These spin while they wait, and so are sampled.
_WAITS = re.compile(r"P?MPI_\w+|p?mpi_\w+_|p?shmem_(barrier|sync|quiet)\w*|(cu|cuda|hip|ze)\w+Synchronize")
_WAITS_IN = re.compile(r"lib(gomp|i?omp)")
_STANDARD_LIBRARY = re.compile(r"([\w:]+ )?(std|core|alloc|__gnu_cxx)::")


def read(path: Path, folders: ProjectFolders, seconds: float, starter: int) -> Profile:
    """Read the profile of a program that ran for `seconds`, without the process `starter`. Raises OSError."""
    periods: Counter[tuple[str, ...]] = Counter()
    samples = 0
    for block in path.read_text(errors="replace").split("\n\n"):
        header, *lines = block.strip("\n").split("\n")
        if (found := _HEADER.match(header)) and int(found[1]) != starter:
            periods[tuple(lines)] += int(found[2])
            samples += 1
    functions = {line: _function(line, folders) for line in {line for lines in periods for line in lines}}
    stacks: dict[Stack, float] = defaultdict(float)
    for sample, nanoseconds in periods.items():
        stacks[_stack([functions[line] for line in reversed(sample)])] += nanoseconds / 1e9
    return Profile(stacks, seconds, periods.total() / 1e9 / max(samples, 1))


def _function(line: str, folders: ProjectFolders) -> Function:
    found = _FRAME.fullmatch(line)
    if not found or found[1] == "f" * 16:  # perf's mark for a stack that it could not follow
        return Function(UNKNOWN, "")
    if len(found[1]) == 16 and found[1].startswith("ffff"):
        return _KERNEL
    function = folders.function(_SUFFIX.sub("", found[2]), found[3])
    is_template = _STANDARD_LIBRARY.match(function.name) or found[2].endswith("@plt")
    return function._replace(kind=FunctionKind.LIBRARY) if is_template else function


def _stack(functions: list[Function]) -> Stack:
    stack = without_recursion(functions) or (Function(UNKNOWN, ""),)
    for index, function in enumerate(stack):
        spins = _WAITS_IN.match(function.file) and stack[index + 1 :] in ((), (_KERNEL,))
        if function.kind is FunctionKind.LIBRARY and (spins or _WAITS.fullmatch(function.name)):
            return as_wait(stack, index)
    return stack
