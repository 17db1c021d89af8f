"""A study's table in a terminal."""

from functools import partial

from rich.cells import cell_len
from rich.text import Text

from analysis.model.labels import plain
from analysis.report import console, formatting
from analysis.report.contents import Tone
from analysis.report.studies.table import StudyTable

MAX_NOTE = 600  # characters
_STYLES = {Tone.GOOD: "bold green", Tone.BAD: "bold red", Tone.DOUBT: "yellow", Tone.QUIET: ""}


def table_blocks(table: StudyTable, width: int) -> list[list[Text]]:
    """Return a table's title, lines and notes. A name too long for its column gets its own line."""
    table, wrap = table.shortened(MAX_NOTE), partial(console.wrap, width=width)
    rows = [line for line in table.lines if not line.is_heading]
    columns = zip(table.header, *(line.cells for line in rows), strict=True)
    widths, name = [max(map(cell_len, column)) for column in columns], table.alignment.find("<")
    marks = max((cell_len(line.mark) + (4 if line.note else 0) for line in rows), default=0)
    if table.alignment.count("<") == 1 and sum(widths) + 2 * len(widths) + marks > width:
        widths[name] = 0
    notes: dict[str, int] = {}

    def aligned(cells: list[str]) -> str:
        gaps = (" " * (size - cell_len(cell)) for cell, size in zip(cells, widths, strict=True))
        sides = zip(cells, gaps, table.alignment, strict=True)
        return "  ".join(cell + gap if side == "<" else gap + cell for cell, gap, side in sides)

    lines = wrap(Text(aligned(list(table.header)), "dim")) if rows else []
    for line in table.lines:
        cells = list(line.cells)
        if line.is_heading:
            lines += wrap(Text(cells[0]))
            continue
        if name >= 0 and not widths[name]:
            lines += wrap(Text(aligned(cells)[: sum(widths[:name]) + 2 * name] + cells[name]))
            cells[: name + 1] = [""] * (name + 1)
        note = line.note and formatting.shorten(plain(line.note), MAX_NOTE)
        mark = formatting.join(line.mark, f"[{notes.setdefault(note, len(notes) + 1)}]" if note else "")
        lines += wrap(Text.assemble(aligned(cells), "  ", (mark, _STYLES[line.tone])))
    if table.left_out:
        lines.append(Text(f"... and {table.left_out:,} more, in the report and with --json", "dim"))
    return [
        wrap(Text(table.title, "bold")),
        lines,
        [part for note, number in notes.items() for part in wrap(Text(f"[{number}] {note}"))],
    ]
