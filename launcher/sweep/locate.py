"""Makes a new sweep's folder, and finds an existing one."""

import contextlib
import itertools
import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from analysis.errors import InputError
from launcher.sweep import locks
from launcher.sweep.folder import OWN_MARK, PLAN, SWEEPS, Header, SweepFolder, load

_LAUNCHES = ".launches"  # in ./sweeps: the names of its sweeps, one a line, in the order of their launches
_BEFORE_THE_PLAN = re.compile(
    r"\.launcher|\.gitignore|\.lock.*|trials|allocations|conf|tools|\.?(code(-\w+)?(\.json)?|(ledger|private)\.json)(\.\w+)?"
    r"|\.sweep\.json\.\w+"
)


def own_folder(path: Path) -> Path:
    """Make a folder that git and the freezing of code both pass over, unless the user has it already."""
    with contextlib.suppress(FileExistsError):
        path.mkdir(parents=True)
        (path / OWN_MARK).touch()
        (path / ".gitignore").write_text("*\n")
    return path


@contextlib.contextmanager
def create(project: Path, name: str, chosen: str | None) -> Iterator[SweepFolder]:
    """Make a new sweep's folder, and keep it locked while the caller fills it."""
    path = project / os.path.expanduser(chosen) if chosen else project / SWEEPS
    with contextlib.ExitStack() as held:
        try:
            folder = SweepFolder(path if chosen else _fresh(own_folder(path), name))
            held.enter_context(_claim(folder))
            for made in (folder.trials, folder.allocations):
                made.mkdir()
            (folder.path / ".gitignore").write_text("*\n")
        except OSError as error:
            raise InputError(
                f"Cannot write the sweep to {path}: {error.strerror}. "
                "Choose a folder that you can write with sweep.dir=FOLDER."
            ) from None
        yield folder


def _stem(name: str) -> str:
    return time.strftime("%Y-%m-%d_%H-%M-%S_") + re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)[:60]


def has_default_place(folder: SweepFolder, project: Path) -> bool:
    """Return whether a sweep lies where `create` puts it if no folder is chosen."""
    is_dated = re.match(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_", folder.path.name)
    return bool(is_dated) and folder.path.parent == (project / SWEEPS).resolve()


def _fresh(parent: Path, name: str) -> Path:
    stem = _stem(name)
    for count in itertools.count(1):
        path = parent / (stem if count == 1 else f"{stem}-{count}")
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            break
    return path


@contextlib.contextmanager
def _claim(folder: SweepFolder) -> Iterator[None]:
    """Takes a folder that is empty, or that a launch left when it died before it had run anything."""
    path = folder.path
    path.mkdir(parents=True, exist_ok=True)
    if not any(path.iterdir()):
        (path / OWN_MARK).touch()
    _check_free(folder)
    try:
        with locks.exclusive(folder.lock, wait=False):
            _check_free(folder)
            for left in path.iterdir():
                if left.is_dir() and not left.is_symlink():
                    shutil.rmtree(left)
                elif not left.name.startswith((OWN_MARK, folder.lock.name)):
                    left.unlink()
            yield
    except locks.Busy:
        raise InputError(f"Another launch is setting {path} up. Choose another sweep.dir.") from None


def _check_free(folder: SweepFolder) -> None:
    if _is_half_made(folder.path):
        return
    if folder.plan.exists():
        raise InputError(
            f"{folder.path} already holds a sweep. Continue it with `launcher resume`, "
            "or choose another sweep.dir."
        )
    raise InputError(f"sweep.dir {folder.path} is not empty. Name a new or empty folder.")


def _is_half_made(path: Path) -> bool:
    """Whether the folder holds only what a launch makes before it saves its plan."""
    if not (path / OWN_MARK).is_file() or not all(map(_BEFORE_THE_PLAN.fullmatch, os.listdir(path))):
        return False
    folder = SweepFolder(path)
    return not any(made.is_dir() and any(made.iterdir()) for made in (folder.trials, folder.allocations))


def announce(project: Path, folder: SweepFolder, name: str) -> Path | None:
    """Make the sweep the newest under ./sweeps. Returns the link to it, if it lives elsewhere."""
    link = None
    with contextlib.suppress(OSError):
        sweeps, entry = own_folder(project / SWEEPS), folder.path.name
        if folder.path.parent != sweeps.resolve():
            entry = f"{_stem(name)}-{time.time_ns() % 10**6}"
            (sweeps / entry).symlink_to(folder.path)
            link = sweeps / entry
        with (sweeps / _LAUNCHES).open("ab") as launches:
            launches.write(os.fsencode(entry) + b"\n")
    return link


def find(sweep: str | Path | None) -> SweepFolder:
    """Return the folder of a sweep, given that folder, the sweep's name, or None for the newest."""
    for path in [Path(os.path.expanduser(sweep)), Path(SWEEPS, sweep)] if sweep else [Path()]:
        if (path / PLAN).is_file():
            return SweepFolder(path)
        if sweep and _is_half_made(path):
            raise _never_began(path)
    newest: list[str] = []
    for path, header in _newest_first():
        if header is None and not sweep:
            raise _never_began(path)
        if header and (not sweep or header.name == str(sweep)):
            return SweepFolder(path)
        newest.append(path.name)
    if not sweep:
        raise InputError(f"There is no sweep under ./{SWEEPS}. Name a sweep's folder, or launch one first.")
    raise InputError(
        f"No sweep is called {sweep}, and no such folder holds a {PLAN}. "
        + (f"The newest here: {', '.join(newest[:5])}." if newest else "Name a sweep's folder.")
    )


def recent_names() -> set[str]:
    """Return the names by which `find` knows the last few sweeps."""
    return {header.name for _, header in itertools.islice(_newest_first(), 10) if header and header.name}


def _never_began(path: Path) -> InputError:
    if locks.is_held(SweepFolder(path).lock):
        return InputError(f"The launch of {path} is still freezing its code. Try again in a moment.")
    return InputError(
        f"The launch of {path} died while it was freezing its code, so nothing has run. "
        "Run the same launch again, or name an earlier sweep."
    )


def _newest_first() -> Iterator[tuple[Path, Header | None]]:
    """In the order of their launches, since login nodes' clocks differ. A half-made one has no header.

    Sweeps that were copied here, or that the first release made, are placed by their times.
    """
    launched, present = [], set()
    with contextlib.suppress(OSError):
        present = {name for name in os.listdir(SWEEPS) if not name.startswith(".")}
        launched = os.fsdecode(Path(SWEEPS, _LAUNCHES).read_bytes()).splitlines()
    plans = (Path(SWEEPS, name, PLAN) for name in present.difference(launched))
    others = [(plan.parent, _header(plan)) for plan in plans if plan.is_file()]
    others.sort(key=lambda other: other[1].created)
    for path in (Path(SWEEPS, name) for name in dict.fromkeys(reversed(launched)) if name in present):
        if (path / PLAN).is_file():
            header = _header(path / PLAN)
            while others and others[-1][1].created > header.created:
                yield others.pop()
            yield path, header
        elif _is_half_made(path):
            yield path, None
    yield from reversed(others)


def _header(path: Path) -> Header:
    try:
        return load(path, Header)
    except (OSError, msgspec.DecodeError):
        # Still a candidate: opening it names the damage, where skipping it would show an older sweep.
        return Header(0, created=path.stat().st_mtime)
