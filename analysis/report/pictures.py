"""The PNG pictures: the heatmap, and one benchmark's curves."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from analysis.model.labels import plain
from analysis.model.results import Comparison, Row, Verdict
from analysis.report import formatting, heatmap, overview
from analysis.report.canvas import GRID, INK, MUTED, PAPER, Canvas, text_width
from analysis.report.curves import Curves, SizeValue, drawn_variants
from analysis.report.shortening import Shortener, shortener

MAX_TITLE = 72  # characters
NOISE, WRONG = "#eceef1", "#4b1a6b"


@dataclass(frozen=True, slots=True)
class _Style:
    colour: str
    marker: str
    dashes: Sequence[float] = ()


# Okabe and Ito's colours; markers and dashes differ too, for print.
_BASELINE = _Style(INK, "o")
_STYLES = (
    _Style("#0072b2", "s", (8, 3)),
    _Style("#e69f00", "^", (8, 3, 2, 3)),
    _Style("#009e73", "D", (2, 3)),
    _Style("#cc79a7", "v", (12, 4)),
    _Style("#d55e00", "P", (5, 5)),
    _Style("#56b4e9", "X", (8, 3, 2, 3, 2, 3)),
    _Style("#8c8c8c", "p", (3, 6)),
)


def heatmap_png(comparison: Comparison, grid: heatmap.Heatmap) -> bytes:
    """Draw the heatmap with its key, as a PNG."""
    names = list(map(shortener(grid.rows, 60), grid.rows))
    every_metric = [metric for _, metric in grid.columns]
    metrics = list(map(shortener(every_metric, 22), every_metric))
    short = shortener([plain(comparison.question.baseline), *overview.variants(comparison)], 32)
    groups = [(short(v), len(list(run))) for v, run in groupby(v for v, _ in grid.columns)]
    needs = [text_width(m, 13) for m in metrics] + [text_width(v, 15, True) / n for v, n in groups]
    wide, tall, gap = int(max(84, *needs)) + 12, 24 if len(names) > 12 else 36, 10
    left, top = int(max(text_width(name, 14) for name in names)) + 40, 196
    title = formatting.shorten(overview.question_text(comparison, short), 160)
    width = max(left + wide * len(metrics) + gap * len(groups) + 20, 860, int(text_width(title)) + 48)
    canvas = Canvas(width, top + tall * len(names) + (48 if grid.note else 24))
    canvas.text(24, 30, "Speed-up over the baseline", size=21, bold=True)
    canvas.text(24, 58, title, MUTED)
    _heatmap_key(canvas, 24, 82)
    canvas.text(24, canvas.height - 22, grid.note, MUTED, 14)

    edges: list[int] = []
    for index, (variant, columns) in enumerate(groups):
        start = left + wide * len(edges) + gap * index
        canvas.text(start + wide * columns / 2, top - 38, variant, align=0.5, bold=True)
        edges += range(start, start + wide * columns, wide)
    for x, metric in zip(edges, metrics, strict=True):
        canvas.text(x + wide / 2, top - 14, metric, MUTED, 13, align=0.5)
    for index, (name, cells) in enumerate(zip(names, grid.rows.values(), strict=True)):
        y = top + tall * index
        canvas.text(left - 12, y + tall / 2 - 1, name, size=14, align=1)
        for x, cell in zip(edges, cells, strict=True):
            if cell:
                _heatmap_cell(canvas, (x, y, wide - 2, tall - 2), cell)
    return canvas.png()


def _heatmap_key(canvas: Canvas, left: int, top: int) -> None:
    shades = [*reversed(heatmap.SLOWER), *heatmap.FASTER]
    bounds = [*(1 / step for step in reversed(heatmap.STEPS[1:])), *heatmap.STEPS]
    for index, colour in enumerate(shades):
        canvas.box(left + 40 * index, top, 40, 22, colour)
    for index, bound in enumerate(bounds, 1):
        canvas.text(left + 40 * index, top + 34, f"{round(bound, 2):g}", MUTED, 12, align=0.5)
    canvas.text(left + 8, top + 11, "slower", PAPER, 13, bold=True)
    canvas.text(left + 472, top + 11, "faster", PAPER, 13, align=1, bold=True)
    samples = {
        Verdict.SAME: "same",
        Verdict.UNSURE: "unsure?",
        Verdict.MISSING: "missing",
        Verdict.WRONG: "wrong",
    }
    for index, (verdict, text) in enumerate(samples.items()):
        _heatmap_cell(canvas, (left + 504 + 78 * index, top, 74, 22), heatmap.Cell(text, verdict, None, ""))


def _heatmap_cell(canvas: Canvas, box: tuple[int, int, int, int], cell: heatmap.Cell) -> None:
    x, y, wide, tall = box
    fill, ink = NOISE, MUTED
    if cell.shade is not None:
        fill = (heatmap.FASTER if cell.verdict is Verdict.FASTER else heatmap.SLOWER)[cell.shade]
        ink = PAPER if cell.shade >= heatmap.FIRST_DARK_SHADE else INK
    elif cell.verdict is Verdict.WRONG:
        fill, ink = WRONG, PAPER
    if cell.verdict is Verdict.MISSING:
        left, top, right, bottom = x + 1, y + 1, x + wide - 1, y + tall - 1
        ink = INK
        canvas.line([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)], INK, 1, (4, 3))
    elif cell.verdict is not Verdict.SKIPPED:
        canvas.box(x, y, wide, tall, fill)
    canvas.text(x + wide / 2, y + tall / 2, cell.text, ink, 13, align=0.5, bold=cell.verdict in overview.BAD)


@dataclass(frozen=True, slots=True)
class _Axis:
    """Maps values from `low` to `high` onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    warp: Callable[[float], float] = math.log

    def __call__(self, value: float) -> float:
        low = self.warp(self.low)
        share = (self.warp(min(max(value, self.low), self.high)) - low) / (self.warp(self.high) - low)
        return self.start + share * (self.end - self.start)


def curves_png(comparison: Comparison, curves: Curves, order: Mapping[str, int], title: str) -> bytes:
    """Draw the values at each size and, where there is a baseline, the speed-ups below them, as a PNG."""
    variants = drawn_variants(curves)
    styles = _styles(variants, order)
    short = shortener([plain(comparison.question.baseline), *curves.variants], 36)
    sides = [(_side_label(name, curves, short), styles[name], curves.of_variant(name)) for name in variants]
    if curves.baseline:
        sides.insert(0, (formatting.baseline(comparison, short), _BASELINE, list(curves.baseline)))
    judged = {name: [row for row in curves.variants[name] if _has_ratio(row)] for name in variants}

    canvas = Canvas(1100, 740)
    canvas.text(24, 30, title, size=21, bold=True)
    labels = [(name, style) for name, style, _ in sides if name]
    top = _legend(canvas, labels, len(curves.variants) - len(variants)) + 48
    has_speedups = any(judged.values())
    panels = [(top, 490), (540, 680)] if has_speedups else [(top, 680)]
    sizes = sorted({item.size for _, _, curve in sides for item in curve}) or [1]
    x = _size_axis(canvas, sizes, panels)
    unit = f" ({plain(curves.unit)})" if curves.unit else ""
    heading = formatting.shorten(plain(curves.metric) + unit, 50)
    canvas.text(x.start, top - 16, heading, bold=True)
    canvas.text(x.end, top - 16, "dots: trials; band: their middle half", MUTED, 13, align=1)
    _values(canvas, x, panels[0], [(style, curve) for _, style, curve in sides if curve])
    if has_speedups:
        canvas.text(x.start, 524, "speed-up (above 1 is better)", bold=True)
        canvas.text(x.end, 524, "band: 95% interval; filled marker: faster or slower", MUTED, 13, align=1)
        _speedups(canvas, x, [(styles[name], rows) for name, rows in judged.items() if rows])
    return canvas.png()


def _styles(variants: Sequence[str], order: Mapping[str, int]) -> dict[str, _Style]:
    """A variant keeps its colour from picture to picture while there are enough colours."""
    slots = [order.get(name, 0) for name in variants] if len(order) <= len(_STYLES) else range(len(variants))
    return {name: _STYLES[slot] for name, slot in zip(variants, slots, strict=True)}


def _has_ratio(row: Row) -> bool:
    return row.speedup is not None and 0 < row.speedup < math.inf


def _side_label(name: str, curves: Curves, short: Shortener) -> str:
    verdicts = {row.verdict for row in curves.variants.get(name, ())}
    flags = ["wrong"] if Verdict.WRONG in verdicts else []
    if Verdict.MISSING in verdicts:
        flags.append("missing" if len(verdicts) == 1 else "some sizes missing")
    return short(name) + (f" ({', '.join(flags)})" if flags else "")


def _legend(canvas: Canvas, labels: Sequence[tuple[str, _Style]], others: int) -> int:
    x, y = 24.0, 64
    entries: list[tuple[str, _Style | None]] = list(labels)
    if others > 0:
        entries.append((f"{others:,} more not drawn", None))
    for label, style in entries:
        if x > 24 and x + text_width(label) + 46 > canvas.width - 24:
            x, y = 24, y + 22
        if style:
            canvas.line([(x, y), (x + 38, y)], style.colour, 2, style.dashes)
            canvas.markers([(x + 19, y)], style.colour, style.marker, 6)
            x += 46
        canvas.text(x, y, label, INK if style else MUTED)
        x += text_width(label) + 24
    return y


def _size_axis(canvas: Canvas, sizes: Sequence[int], panels: Sequence[tuple[int, int]]) -> _Axis:
    least = next((size for size in sizes if size > 0), 1)
    first, last = math.log2(least), math.log2(max(sizes[-1], least))
    # A logarithmic axis has no 0, so size 0 stands at its left edge, a step from the next size.
    pad = max(0.02 * (last - first), 0.25)
    x = _Axis(2 ** (first - (1 if sizes[0] == 0 else pad)), 2 ** (last + pad), 84, canvas.width - 36)
    stride = max(1, math.ceil((last - first) / 12))
    ticks = [2**power for power in range(math.ceil(math.log2(least)), int(last) + 1) if power % stride == 0]
    ticks = ticks if len(ticks) > 1 else sorted({least, sizes[-1]} - {0})
    if sizes[0] == 0:
        ticks = [0, *(tick for tick in ticks if x(tick) - x.start > 56)]
    for tick in ticks:
        for top, bottom in panels:
            canvas.line([(x(tick), top), (x(tick), bottom)], GRID)
        canvas.text(x(tick), 696, formatting.size(tick), MUTED, 14, align=0.5)
    canvas.text((x.start + x.end) / 2, 722, "message size", MUTED, 14, align=0.5)
    return x


def _value_axis(
    canvas: Canvas, x: _Axis, panel: tuple[int, int], values: Sequence[float], unit: str
) -> _Axis:
    """Logarithmic unless a value is 0 or less."""
    low, high = min(values), max(values)
    if low > 0:
        pad = max((high / low) ** 0.04, 1.02)
        y = _Axis(low / pad, high * pad, panel[1], panel[0])
    else:
        pad = 0.04 * (high - low) or 1
        y = _Axis(low - pad, high + pad, panel[1], panel[0], float)
    for tick in _ticks(y, room=min(12, (panel[1] - panel[0]) // 19)):
        canvas.line([(x.start, y(tick)), (x.end, y(tick))], GRID)
        canvas.text(x.start - 8, y(tick), f"{tick:g}{unit}", MUTED, 14, align=1)
    canvas.line([(x.start, panel[0]), (x.start, panel[1]), (x.end, panel[1])], MUTED)
    return y


def _ticks(axis: _Axis, room: int) -> list[float]:
    if axis.low > 0 and axis.high / axis.low > 4:
        powers = range(math.floor(math.log10(axis.low)), math.ceil(math.log10(axis.high)) + 1)
        for leads in ((1, 2, 5), (1,)):
            ticks = [
                t for power in powers for lead in leads if axis.low <= (t := lead * 10.0**power) <= axis.high
            ]
            if len(ticks) <= room:
                break
        return ticks[:: max(1, math.ceil(len(ticks) / room))]
    rough = (axis.high - axis.low) / min(room, 8)
    step = next(s for lead in (1, 2, 5, 10) if (s := lead * 10.0 ** math.floor(math.log10(rough))) >= rough)
    return [step * n for n in range(math.ceil(axis.low / step), math.floor(axis.high / step) + 1)]


def _values(
    canvas: Canvas, x: _Axis, panel: tuple[int, int], sides: Sequence[tuple[_Style, Sequence[SizeValue]]]
) -> None:
    every = [value for _, curve in sides for item in curve for value in (item.value, *item.samples)]
    y = _value_axis(canvas, x, panel, every or [1], "")
    for style, curve in sides:
        _band(canvas, style, [(x(item.size), y(item.middle[0]), y(item.middle[1])) for item in curve])
        canvas.markers([(x(s.size), y(v)) for s in curve for v in s.samples], style.colour, "o", 2)
    for style, curve in sides:
        points = [(x(item.size), y(item.value)) for item in curve]
        canvas.line(points, style.colour, 2, style.dashes)
        canvas.markers(points, style.colour, style.marker, 5)


def _speedups(canvas: Canvas, x: _Axis, sides: Sequence[tuple[_Style, Sequence[Row]]]) -> None:
    ratios = [row.speedup or 1 for _, rows in sides for row in rows]
    y = _value_axis(canvas, x, (540, 680), [min(0.9, min(ratios) / 1.05), max(1.1, max(ratios) * 1.05)], "x")
    canvas.line([(x.start, y(1)), (x.end, y(1))], INK, 1.5)
    for style, rows in sides:
        _band(canvas, style, [(x(r.size or 0), y(r.low), y(r.high)) for r in rows if r.low and r.high])
    for style, rows in sides:
        points = [(x(row.size or 0), y(row.speedup or 1)) for row in rows]
        canvas.line(points, style.colour, 1.5, style.dashes)
        changed = [row.verdict in (Verdict.FASTER, Verdict.SLOWER) for row in rows]
        for filled in (False, True):
            some = [point for point, flag in zip(points, changed, strict=True) if flag is filled]
            canvas.markers(some, style.colour, style.marker, 7 if filled else 5, hollow=not filled)


def _band(canvas: Canvas, style: _Style, spans: Sequence[tuple[float, float, float]]) -> None:
    if len(spans) == 1:
        ((x, low, high),) = spans
        spans = [(x - 6, low, high), (x + 6, low, high)]
    if spans:
        outline = [(x, low) for x, low, _ in spans] + [(x, high) for x, _, high in reversed(spans)]
        canvas.fill(outline, style.colour, 0.15)
