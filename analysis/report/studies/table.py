"""A study's table as text, which each kind of report only has to draw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from analysis.model.labels import plain, point_label
from analysis.model.studies import Check, NodeRow, ReferenceRow, ScalingRow
from analysis.report import formatting
from analysis.report.contents import KeyAnswer, Tone
from analysis.report.shortening import shortener

TONES = {Check.FAIL: Tone.BAD, Check.WRONG: Tone.BAD, Check.MISSING: Tone.DOUBT, Check.UNSURE: Tone.DOUBT}


@dataclass(frozen=True, slots=True)
class TableLine:
    """One line of a table. With a single cell, it is a heading over the lines that follow."""

    cells: Sequence[str]
    mark: str = ""  # a verdict, after the cells
    tone: Tone = Tone.QUIET
    note: str | None = None

    @property
    def is_heading(self) -> bool:
        """Whether it spans the table."""
        return len(self.cells) == 1


@dataclass(frozen=True, slots=True)
class StudyTable:
    """A table with what follows from it."""

    name: str  # of its section in the page, and of its CSV file
    title: str
    header: Sequence[str]
    alignment: str  # < or > for each column
    lines: Sequence[TableLine]
    left_out: int = 0  # lines that did not fit
    findings: Sequence[str] = ()  # whole sentences
    paste: Sequence[str] = ()  # lines to copy, which are never wrapped
    answer: KeyAnswer | None = None  # for the top of a report

    def shortened(self, width: int) -> "StudyTable":
        """Return the table with each cell cut to `width`. Cells that differ still do."""
        short = shortener((cell for line in self.lines for cell in line.cells), width)
        return replace(self, lines=[replace(line, cells=list(map(short, line.cells))) for line in self.lines])


def measured_name(row: ScalingRow | NodeRow | ReferenceRow) -> str:
    """Name what a row measures: its benchmark, parameters, metric and size."""
    size = "" if row.size is None else f"at {formatting.size(row.size)}"
    return formatting.join(plain(row.benchmark), point_label(row.params), plain(row.metric), size) or "all"


def percentage(share: float | None) -> str:
    """Spell a share, as in `87%`. None becomes a dash."""
    return "-" if share is None else f"{100 * share:.{1 if abs(share) < 0.0995 else 0}f}%"


def between(low: str, high: str) -> str:
    """Spell an interval from its spelled ends, without their unit."""
    return "-" if "-" in (low, high) else f"{bare(low)} to {bare(high)}"


def bare(quantity: str) -> str:
    """Return a spelled quantity without its unit."""
    return quantity.partition(" ")[0]
