"""Prints lines of text to a terminal or a pipe."""

import os
from collections.abc import Sequence
from typing import IO

from rich.console import Console
from rich.text import Text


def width_of(file: IO[str]) -> int:
    """Return the number of columns to lay text out in."""
    return max(_console(file).width, 40)


def wrap(text: Text, width: int) -> list[Text]:
    """Break a text into lines of `width`, with all but the first indented."""
    text.rstrip()
    if text.cell_len <= width:
        return [text]
    first, *rest = text.wrap(Console(), width - 4, overflow="fold")
    return [first, *(Text("    ") + line for line in rest)]


def warning(text: str) -> Text:
    """Return a warning as one line, left unwrapped so that the paths and commands in it can be copied."""
    return Text.assemble(("warning:", "yellow"), " ", text)


def print_lines(file: IO[str], lines: Sequence[Text]) -> None:
    """Print the lines as they are. What the file's encoding lacks is spelled out."""
    console = _console(file)
    for line in lines:
        line.rstrip()
        with console.capture() as capture:
            console.print(line, soft_wrap=True)
        file.write(capture.get().encode(console.encoding, "backslashreplace").decode(console.encoding))
    file.flush()


def _console(file: IO[str]) -> Console:
    # A pipe gets the same 80 plain columns wherever it runs.
    terminal = file.isatty()
    coloured = terminal and not os.environ.get("NO_COLOR")
    return Console(file=file, width=None if terminal else 80, color_system="auto" if coloured else None)
