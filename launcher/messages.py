"""Progress and warnings, which go to standard error."""

import contextlib
import os
import re
import shlex
import sys
from pathlib import Path

_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def plain(text: str) -> str:
    """Return text from a log or a parameter, without what a terminal would obey."""
    return _CONTROL.sub("", text)


def say(text: str) -> None:
    """Print a line to standard error."""
    with contextlib.suppress(OSError):  # the terminal may be gone, and the sweep must go on
        print(plain(text), file=sys.stderr, flush=True)


def short(path: Path | str) -> str:
    """Return a path relative to the working directory, if it lies below it."""
    relative = os.path.relpath(path)
    return str(path) if relative == "." or relative.startswith("..") else relative


def command(verb: str, sweep: Path) -> str:
    """Return the command that applies a verb to a sweep, ready to paste."""
    return f"launcher {verb} {shlex.quote(short(sweep))}"


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as `3 trials`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
