"""A scaling study's figures for print: scaling.pdf and scaling.png."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis.report import formatting
from analysis.report.canvas import GRID, INK, MUTED, text_width
from analysis.report.charts import Chart, ChartLine
from analysis.report.scaling_charts import ScalingFigure

# Inches. Text of 9 points is still 6 in a column of 3.4 inches, and 12 across a page.
WIDTH, PANELS_HEIGHT, ROW_HEIGHT, FONT_SIZE = 5.0, 2.45, 0.17, 9
PNG_DPI = 300
_PANEL_POINTS = 130  # about the width of one panel
# Okabe and Ito's colours, with the pale ones last. The markers alone tell the lines apart in greyscale.
_COLOURS = ("#0072b2", "#d55e00", INK, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c8c8c")
_MARKERS = "o^sDvPXp"
_IDEAL: dict[str, Any] = {"linestyle": (0, (1, 1.5)), "linewidth": 1.1}
_LIMIT: dict[str, Any] = {"linestyle": (0, (5, 2.5)), "linewidth": 0.9, "color": MUTED}
_SETTINGS = {
    "pdf.fonttype": 42,  # TrueType, since publishers refuse Type 3
    "text.parse_math": False,
    "font.size": FONT_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "grid.linewidth": 0.6,
}


def pdf(figures: Sequence[ScalingFigure], total: int) -> bytes:
    """Draw a page for each figure. `total` counts those that are left out too."""
    data = io.BytesIO()
    with _own_settings(), PdfPages(data, metadata={"CreationDate": None}) as pages:
        for figure in figures:
            lacks = figure is figures[-1] and total > len(figures)
            rest = [f"This file has {len(figures)} of {total:,} figures; comparison.json has every row."]
            pages.savefig(_draw(figure, rest if lacks else []))
    return data.getvalue()


def png(figures: Sequence[ScalingFigure], total: int) -> bytes:
    """Draw the first figure, and say where the others are."""
    data = io.BytesIO()
    rest = [f"The first of {total:,} figures; scaling.pdf has {len(figures)}."]
    with _own_settings():
        _draw(figures[0], rest if total > 1 else []).savefig(data, format="png", dpi=PNG_DPI)
    return data.getvalue()


@contextmanager
def _own_settings() -> Iterator[None]:
    """Set the user's matplotlibrc aside, and keep quiet about glyphs that the font lacks."""
    with style.context(["default", _SETTINGS]), warnings.catch_warnings(action="ignore"):
        yield


def _draw(content: ScalingFigure, more_notes: Sequence[str]) -> Figure:
    keys = _keys(content)
    widest = max(text_width(label, FONT_SIZE) for _, label in keys) + 4 * FONT_SIZE
    columns = len(keys) if _fit_a_row(keys) else max(1, int(72 * WIDTH / widest))
    notes = [*_interval_notes(content), *content.notes, *more_notes]
    footer = [row for note in notes for row in textwrap.wrap(note, 76)]
    below = ROW_HEIGHT * (math.ceil(len(keys) / columns) * 1.1 + len(footer) * 0.9) + 0.1
    height = PANELS_HEIGHT + below

    figure = Figure((WIDTH, height))
    figure.set_layout_engine("constrained", rect=(0, below / height, 1, PANELS_HEIGHT / height))
    figure.suptitle(formatting.shorten(content.title, 52), fontsize=FONT_SIZE + 1, fontweight="bold")
    left, right = figure.subplots(1, 2)
    _panel(left, content.values)
    _panel(right, content.efficiency)
    figure.legend(
        [handle for handle, _ in keys],
        [label for _, label in keys],
        loc="upper center",
        bbox_to_anchor=(0.5, below / height),
        ncols=columns,
        frameon=False,
        borderaxespad=0,
        handletextpad=0.3,
        columnspacing=1,
        labelspacing=0.35,
    )
    figure.text(0.5, 0.04 / height, "\n".join(footer), ha="center", va="bottom", color=MUTED, size=8.5)
    return figure


def _keys(content: ScalingFigure) -> list[tuple[Line2D, str]]:
    lines = content.values.lines
    keys = [(Line2D([], [], **_pen(slot)), line.name) for slot, line in enumerate(lines) if line.name]
    keys.append((Line2D([], [], color=INK, **_IDEAL), "ideal"))
    if limit := content.efficiency.limit:
        keys.append((Line2D([], [], **_LIMIT), limit[1]))
    # A legend drops a label that starts with an underscore.
    return [(handle, " " + label) for handle, label in keys]


def _fit_a_row(keys: Sequence[tuple[Line2D, str]]) -> bool:
    return sum(text_width(label, FONT_SIZE) + 3.4 * FONT_SIZE for _, label in keys) < 72 * WIDTH


def _interval_notes(content: ScalingFigure) -> Iterator[str]:
    points = [point for line in content.values.lines for point in line.points]
    if any(point.low is not None for point in points):
        yield "Bars: 95% intervals, relative to each line's first point."
    if any(point.hollow for point in points):
        yield "Hollow: no interval."


def _pen(slot: int) -> dict[str, Any]:
    return {"color": _COLOURS[slot], "marker": _MARKERS[slot], "markersize": 4.5, "linewidth": 1.2}


def _panel(axes: Axes, chart: Chart) -> None:
    if chart.log_x:
        axes.set_xscale("log", base=2)
    if chart.log_y:
        axes.set_yscale("log")
    for slot, line in enumerate(chart.lines):
        _line(axes, line, slot)
        # Every line has the same ideal efficiency, so that belongs to none of them.
        colour = INK if chart.limit else _COLOURS[slot]
        axes.plot(
            [p.x for p in line.ideal], [p.y or 0 for p in line.ideal], color=colour, zorder=1.9, **_IDEAL
        )
    if chart.limit:
        axes.axhline(chart.limit[0], zorder=1.8, **_LIMIT)
    if chart.from_zero:
        bottom, top = min(0, axes.dataLim.y0), max(0, axes.dataLim.y1)
        axes.set_ylim(bottom, top + 0.08 * (top - bottom) or 1)
    axes.set_xlabel(formatting.shorten(chart.x_title, 28))
    axes.set_ylabel(textwrap.fill(formatting.shorten(chart.title, 50), 27))
    _count_ticks(axes, chart)
    _value_ticks(axes, chart)


def _line(axes: Axes, line: ChartLine, slot: int) -> None:
    pen, colour = _pen(slot), _COLOURS[slot]
    ys = [math.nan if point.y is None else point.y for point in line.points]  # NaN breaks the line
    axes.plot([point.x for point in line.points], ys, **pen)
    for point, y in zip(line.points, ys, strict=True):
        if point.hollow:
            axes.plot(point.x, y, markerfacecolor="white", **pen)
        elif point.low is not None and point.high is not None:
            axes.plot([point.x] * 2, [point.low, point.high], "_-", color=colour, linewidth=0.8, markersize=5)


def _count_ticks(axes: Axes, chart: Chart) -> None:
    """Put a tick at every count, and a label at each that has room, from the largest down."""
    warp = math.log2 if chart.log_x else float
    first, last = warp(chart.ticks[0][0]), warp(chart.ticks[-1][0])
    pad = 0.06 * (last - first) or 1
    ends = first - pad, last + pad
    axes.set_xlim((2 ** ends[0], 2 ** ends[1]) if chart.log_x else ends)
    places = [_PANEL_POINTS * warp(count) / (ends[1] - ends[0]) for count, _ in chart.ticks]
    halves = [text_width(label, FONT_SIZE) / 2 + 1.5 for _, label in chart.ticks]
    for stride in range(1, len(places) + 1):
        shown = range(len(places) - 1, -1, -stride)
        if all(places[i] - places[i - stride] >= halves[i] + halves[i - stride] for i in shown[:-1]):
            break
    labels = [label if index in shown else "" for index, (_, label) in enumerate(chart.ticks)]
    axes.set_xticks([count for count, _ in chart.ticks], labels)
    axes.xaxis.set_minor_locator(ticker.NullLocator())


def _value_ticks(axes: Axes, chart: Chart) -> None:
    bottom, top = axes.get_ylim()
    if chart.log_y and top / bottom > 6:
        leads = (1, 2, 5) if top / bottom < 500 else (1,)
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=leads, numticks=9))
    else:
        axes.yaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(ticker.NullLocator())
