"""Line charts as data, which the page's script and the scaling pictures both draw."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from analysis.model.labels import plain
from analysis.report import formatting

MAX_LINES = 8  # as many as there are colours
MAX_NAME = 80
MAX_GAPS = 4  # that a note names


class ChartPoint(NamedTuple):
    """A value with its interval. With no `y` it is a gap, which no line crosses."""

    # The order is that of `lineChart` in templates/charts.js.
    x: float
    y: float | None = None
    low: float | None = None
    high: float | None = None
    hollow: bool = False  # it ought to have an interval, and has none
    remark: str = ""  # of a gap, the word for why it is one


@dataclass(frozen=True, slots=True)
class ChartLine:
    """The points of one combination of parameters, by ascending x."""

    name: str
    points: Sequence[ChartPoint]
    ideal: Sequence[ChartPoint] = ()
    joined: bool = True


@dataclass(frozen=True, slots=True)
class Chart:
    """Lines on one pair of axes."""

    title: str  # of the vertical axis
    x_title: str
    ticks: Sequence[tuple[float, str]]  # each x that was swept, ascending, and its spelling
    lines: Sequence[ChartLine]
    log_x: bool = False
    log_y: bool = False
    from_zero: bool = False
    limit: tuple[float, str] | None = None  # a y to mark, and its name
    subject: str = ""
    notes: Sequence[str] = ()
    first_colour: int = 1  # 0 is the baseline's, in every part of the page


def name(text: object) -> str:
    """Return a user's text or value as one line that is short enough for a chart."""
    return formatting.shorten(plain(text), MAX_NAME)


def heading(metric: str, size: int | None, unit: str) -> str:
    """Name a vertical axis, as in `latency at 4 KiB (us)`."""
    at = "" if size is None else f"at {formatting.size(size)}"
    return formatting.join(metric, at, unit and f"({name(unit)})")


def scaled(factor: float, *values: float | None) -> list[float | None]:
    """Return the values times `factor`, in few digits. What is not finite becomes None."""
    products = (math.nan if value is None else value * factor for value in values)
    return [float(f"{product:.6g}") if math.isfinite(product) else None for product in products]


def gap_notes(lines: Sequence[ChartLine], parameter: str, ticks: Sequence[tuple[float, str]]) -> list[str]:
    """Return a sentence that names the points with no value, if there are any. Wrong ones are first."""
    spelled = dict(ticks)
    gaps = [(line, point) for line in lines for point in line.points if point.y is None]
    gaps.sort(key=lambda gap: gap[1].remark != "wrong")
    named = [
        formatting.join(line.name, f"{name(parameter)}={spelled[point.x]}", f"({point.remark})")
        for line, point in gaps[:MAX_GAPS]
    ]
    more = f"; and {len(gaps) - MAX_GAPS:,} more" if len(gaps) > MAX_GAPS else ""
    return [f"Not drawn: {'; '.join(named)}{more}."] if gaps else []


def to_json(charts: Sequence[Chart]) -> str:
    """Return charts as JSON that is safe inside a script element."""
    text = json.dumps(charts, separators=(",", ":"), allow_nan=False, default=_fields)
    return text.replace("<", "\\u003c")


def _fields(item: Chart | ChartLine) -> dict[str, object]:
    return {field: getattr(item, field) for field in item.__slots__}
