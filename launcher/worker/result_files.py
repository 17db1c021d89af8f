"""Finds and reads the files that hold one attempt's results."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from analysis.model.measurements import Reading
from launcher.sweep.folder import (
    LOG,
    PROFILE,
    RECORD,
    RETURNED,
    SETUP,
    SIGNALLED,
    STDOUT,
    WRITTEN,
    standard_output,
)
from launcher.sweep.plan import Point

RESULT = "result.json"
OTHER_NODE_SECONDS = 60  # a file that another node wrote can take this long to show


def find_results(
    point: Point, folder: Path, collect: Callable[[], None] | None = None
) -> tuple[list[Path], list[str]]:
    """Return the files that hold an attempt's results, and the patterns that match none.

    With `collect`, which fetches what has shown up since, the files of other nodes are waited for.
    """
    deadline = time.monotonic() + (OTHER_NODE_SECONDS if collect and point.resources.nodes > 1 else 0)
    cwd = folder / WRITTEN / (point.source.start if point.source else "")
    while True:
        names = os.listdir(folder)
        by_glob = {glob: matches(folder, glob) or matches(cwd, glob) for glob in point.program.read}
        lacking = [pattern for pattern, found in by_glob.items() if not found]
        if not (lacking and collect) or time.monotonic() > deadline:
            break
        time.sleep(1)
        collect()
    files = sorted({file for found in by_glob.values() for file in found})
    if not point.program.read:
        # `extract` is for what a program prints, whatever else it writes.
        stdout = standard_output(folder)
        files = [folder / RESULT] if RESULT in names else _results_in(cwd)
        files += [stdout] if (not files or point.program.extract) and stdout.stat().st_size else []
    return (_with_returned(point, folder, files) if RETURNED in names else files), lacking


def _with_returned(point: Point, folder: Path, files: list[Path]) -> list[Path]:
    """Add a task function's return value. Beside it, standard output counts only if it holds results."""
    if files == [standard_output(folder)] and not (point.program.read or point.program.extract):
        printed = read_results(files, point)
        files = files if printed.series or printed.outputs or printed.findings or printed.refusals else []
    return [*files, folder / RETURNED]


def read_results(files: list[Path], point: Point) -> Reading:
    """Read these files as the point says. The readers are imported only if there is any."""
    if not files:
        return Reading()
    from analysis.readers import read_files

    return read_files(files, point.program.extract)


def matches(folder: Path, pattern: str) -> list[Path]:
    """Return the files in a folder that a glob matches. A wildcard matches none of the launcher's own."""
    if pattern == STDOUT and (folder / LOG).is_file():  # it is the log itself while no error was printed
        return [standard_output(folder)]
    if (folder / pattern).is_file():
        return [folder / pattern]
    ours = {folder / name for name in (LOG, STDOUT, RECORD, RETURNED, SIGNALLED)}
    found = (
        path
        for path in folder.glob(pattern)
        if not any(path.is_relative_to(folder / own) for own in (WRITTEN, SETUP, PROFILE))
    )
    return [path for path in found if path.is_file() and path not in ours]


def _results_in(cwd: Path) -> list[Path]:
    """Return the working directory's result.json, unless it is the program's own business."""
    if not (cwd / RESULT).is_file():
        return []
    from analysis.readers import read_files

    reading = read_files([cwd / RESULT])
    spoilt = reading.cut or reading.refusals or not (cwd / RESULT).stat().st_size
    return [cwd / RESULT] if reading.series or reading.outputs or reading.findings or spoilt else []
