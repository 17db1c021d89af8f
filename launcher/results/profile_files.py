"""Finds and reads what a profiler left in one attempt's folder."""

import contextlib
import functools
import gzip
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from analysis.files import write_atomically
from analysis.model.profiles import Profile, Stack
from analysis.profiles import perf, py_spy, torch_trace
from analysis.profiles.stacks import ProjectFolders
from launcher.installation import PACKAGE
from launcher.sweep.folder import PROFILE, WRITTEN, BuildCache, SweepFolder, load
from launcher.sweep.plan import Plan, Point, Start
from launcher.sweep.profiling import ProfilerKind
from launcher.sweep.records import Attempt

_ENDINGS = {
    ProfilerKind.PY_SPY: ".speedscope.json",
    ProfilerKind.PERF: ".perf.txt",
    ProfilerKind.TORCH: ".trace.json.gz",
}
_IF_EMPTY = {
    ProfilerKind.PY_SPY: "py-spy saw no Python at work, which takes a tenth of a second on this node; "
    "for compiled code use --with perf",
    ProfilerKind.PERF: "perf took no sample of it",
    ProfilerKind.TORCH: "it ran no block of `timed`, `repeat` or `profiled` from launcher.timing",
}


class NoProfile(Exception):
    """The error for an attempt whose profile is absent, empty or damaged. Its text says which."""


@dataclass(frozen=True, slots=True)
class _RankRecord:
    """What worker/profiled.py writes beside a rank's profile."""

    seconds: float
    starter: int  # its own process, which perf samples too
    code: str  # the root of the attempt's copy


class EmptyProfile(NoProfile):
    """The profiler ran, and saw nothing of the program."""


def raw_files(kind: ProfilerKind, folder: Path, attempt: Attempt) -> list[Path]:
    """Return the files that the profiler wrote. For any command, those are all but the results and logs."""
    if kind in _ENDINGS:
        return sorted((folder / PROFILE).glob(f"rank*{_ENDINGS[kind]}"))
    own = (
        path
        for path in folder.rglob("*")
        if path.is_file() and str(path.relative_to(folder)) not in attempt.files
    )
    return sorted(p for p in own if re.match(rf"{WRITTEN}/|(?!trial\.)", str(p.relative_to(folder))))


def read_ranks(sweep: SweepFolder, plan: Plan, point: Point, attempt: Attempt) -> dict[int, Profile]:
    """Read an attempt's profiles, by rank. Raises NoProfile."""
    assert plan.profiling
    kind, found = plan.profiling.kind, defaultdict(list)
    if attempt.resumed:
        raise NoProfile("it went on from a checkpoint, so its profile has only a part of it")
    for path in raw_files(kind, sweep.attempt(attempt.task, attempt.number), attempt):
        try:
            rank = int(path.name.partition(".")[0].removeprefix("rank"))
            found[rank].append(_remembered(path, functools.partial(_read, kind, sweep, point)))
        except (OSError, EOFError, zlib.error, ValueError, IndexError, msgspec.DecodeError) as error:
            raise NoProfile(f"{path.name} cannot be read: {error}") from None
    ranks = {rank: _added(profiles) for rank, profiles in found.items()}
    if not any(profile.stacks for profile in ranks.values()):
        raise EmptyProfile(_IF_EMPTY[kind])
    expected = (
        point.resources.ranks if point.starts is Start.AS_RANKS and kind is not ProfilerKind.TORCH else 0
    )
    if lacking := [rank for rank in range(expected) if rank not in ranks]:
        raise NoProfile(f"rank {lacking[0]} left no profile")
    return ranks


def _read(kind: ProfilerKind, sweep: SweepFolder, point: Point, path: Path) -> Profile:
    if kind is ProfilerKind.TORCH:
        return torch_trace.read(path)
    record = load(path.with_name(f"{path.name.partition('.')[0]}.json"), _RankRecord)
    folders = _project_folders(sweep, point, record.code)
    if kind is ProfilerKind.PERF:
        return perf.read(path, folders, record.seconds, record.starter)
    return py_spy.read(path, folders, record.seconds)


def _remembered(path: Path, read: Callable[[Path], Profile]) -> Profile:
    """Read a profile once. A trace takes seconds, and each drawing of the report needs them all."""
    cache, size = path.with_name(f".{path.name}.read"), path.stat().st_size
    with contextlib.suppress(OSError, EOFError, zlib.error, ValueError, msgspec.DecodeError):
        size_then, profile = msgspec.msgpack.decode(
            gzip.decompress(cache.read_bytes()), type=tuple[int, Profile]
        )
        if size_then == size:
            return profile
    profile = read(path)
    with contextlib.suppress(OSError):
        write_atomically(cache, gzip.compress(msgspec.msgpack.encode((size, profile)), 1), durable=False)
    return profile


def _added(profiles: list[Profile]) -> Profile:
    """The profile of a rank whose processes each made one."""
    stacks: dict[Stack, float] = defaultdict(float)
    for profile in profiles:
        for stack, seconds in profile.stacks.items():
            stacks[stack] += seconds
    return replace(profiles[0], stacks=stacks, seconds=sum(profile.seconds for profile in profiles))


def _project_folders(sweep: SweepFolder, point: Point, code: str) -> ProjectFolders:
    """A program that was linked and not copied is seen where it really lies."""
    folders = [code] if code else []
    if point.source:
        folders += [str(sweep.path / point.source.folder), point.source.repo]
    if point.cache:
        folders += [str(BuildCache(point.cache).output), str(BuildCache(point.cache).source)]
    shown = dict.fromkeys([*folders, *map(os.path.realpath, folders)], "")
    return ProjectFolders(shown | {str(PACKAGE.parent / "jobs"): "jobs"})
