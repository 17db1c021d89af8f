"""What the heatmap holds: which rows are its cells, their order, and their colours."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from analysis.model.labels import plain, ratio
from analysis.model.results import Comparison, Row, SizeRange, Verdict
from analysis.report import formatting, links, overview

SUMMARY_METRICS = ("latency_us", "peak_bw_gbs", "bw_auc")
MAX_ROWS = 300
MAX_COLUMNS = 32
RANGE_COLUMN = "slow sizes"
# Where each shade begins, as a ratio either way. Blue against red survives colour blindness.
STEPS = (1.0, 1.05, 1.2, 1.5, 2.0, 5.0)
FASTER = ("#dcebf7", "#b9d7ee", "#8abbe0", "#5a9fd4", "#2468ab", "#0b3d75")
SLOWER = ("#fde5d4", "#fbc9a8", "#f6a476", "#ec7f4f", "#bf3f1f", "#82190c")
FIRST_DARK_SHADE = 4
# The largest changes stand out most: darkest on white, and brightest on black.
FASTER_ON_BLACK = ("#16283a", "#193755", "#1d4c7a", "#2468ab", "#62abe6", "#b0dcff")
SLOWER_ON_BLACK = ("#35221a", "#502a18", "#78361a", "#a8431a", "#f08a55", "#ffc7a3")

_Key = TypeVar("_Key")
_Column = tuple[str, str]  # variant and metric
_Item = tuple[str, str, Row | SizeRange]  # a cell's row, its metric, and what it shows


@dataclass(frozen=True, slots=True)
class Cell:
    """One speed-up or verdict in the heatmap, with its shade and the text shown on hovering."""

    text: str
    verdict: Verdict | None
    shade: int | None  # into FASTER or SLOWER
    hint: str
    link: str = ""  # the address of its row in the page


@dataclass(frozen=True, slots=True)
class Heatmap:
    """A grid with a row for each benchmark, and a column for each variant and metric."""

    columns: Sequence[_Column]
    rows: Mapping[str, Sequence[Cell | None]]
    subjects: Mapping[str, str]  # by row: the benchmark and parameters behind it
    note: str  # what was left out

    def news_first(self) -> list[str]:
        """Return the rows' names with bad news first, then gains, then the rest."""

        def rank(name: str) -> int:
            ranks = [overview.RANK[cell.verdict] for cell in self.rows[name] if cell]
            return min([*ranks, overview.RANK[Verdict.UNSURE]])

        return sorted(self.rows, key=rank)


def source_rows(comparison: Comparison) -> list[Row]:
    """Return the gating rows. Single sizes stand in only for a benchmark that has nothing else."""
    judged = [row for row in comparison.rows if row.verdict]
    chosen = [row for row in judged if row.gates or row.metric in SUMMARY_METRICS] or judged
    whole = [row for row in chosen if row.size is None]
    summed_up = {row.benchmark for row in whole if row.value is not None or row.baseline_value is not None}
    return [row for row in chosen if row.size is None or row.benchmark not in summed_up]


def row_name(row: Row) -> str:
    """Name the heatmap's row that a comparison's row goes in."""
    return (
        formatting.join(formatting.subject(row), "" if row.size is None else formatting.size(row.size))
        or "all"
    )


def build(comparison: Comparison) -> Heatmap | None:
    """Lay out the heatmap, or return None if no row has a verdict."""
    items = _items(comparison)
    if not items:
        return None
    cells, subjects, order = _arranged(comparison, items)
    by_column = defaultdict(list)
    for found in cells.values():
        for column, item in found.items():
            by_column[column].append(item)
    order = [column for column in order if column in by_column]
    columns = _most_urgent({column: by_column[column] for column in order}, MAX_COLUMNS)
    shown = _most_urgent({name: list(found.values()) for name, found in cells.items()}, MAX_ROWS)
    cuts = [
        f"{len(some):,} of {len(every):,} {noun}"
        for some, every, noun in ((shown, cells, "rows"), (columns, order, "columns"))
        if len(some) < len(every)
    ]
    note = f"Showing {' and '.join(cuts)}, bad news first; heatmap_data.csv has all." if cuts else ""
    table = {name: [_cell(cells[name].get(column)) for column in columns] for name in shown}
    return Heatmap(columns, table, {name: subjects[name] for name in shown}, note)


def _items(comparison: Comparison) -> list[_Item]:
    items: list[_Item] = [(row_name(row), plain(row.metric), row) for row in source_rows(comparison)]
    names = {name for name, _, _ in items}
    slow = sorted((r for r in comparison.ranges if r.verdict is Verdict.SLOWER), key=overview.urgency)
    return items + [(formatting.subject(r), RANGE_COLUMN, r) for r in slow if formatting.subject(r) in names]


def _arranged(
    comparison: Comparison, items: Sequence[_Item]
) -> tuple[dict[str, dict[_Column, Row | SizeRange]], dict[str, str], list[_Column]]:
    """The items by row and column, each row's subject, and the order of all possible columns."""

    def side(item: Row | SizeRange) -> str:
        return "" if comparison.question.axis is None else plain(item.variant)

    variants = list(dict.fromkeys(side(item) for _, _, item in items))
    metrics = list(dict.fromkeys(metric for _, metric, _ in items if metric)) or [""]
    stacked = len(variants) > 1 and len(variants) * len(metrics) > MAX_COLUMNS
    cells: dict[str, dict[_Column, Row | SizeRange]] = defaultdict(dict)
    subjects = {}
    for name, metric, item in items:
        variant = side(item)
        if stacked:  # too many variants to stand side by side, so each gets a row
            name, variant = formatting.join(name, formatting.variant(comparison, item.variant)), ""
        subjects[name] = formatting.subject(item)
        # A row with no metric speaks for the whole benchmark, as when it crashed.
        for each in [metric] if metric else [m for m in metrics[:MAX_COLUMNS] if m != RANGE_COLUMN]:
            cells[name].setdefault((variant, each), item)
    return cells, subjects, [(v, m) for v in ([""] if stacked else variants) for m in metrics]


def _most_urgent(groups: Mapping[_Key, Sequence[Row | SizeRange]], limit: int) -> list[_Key]:
    kept = set(sorted(groups, key=lambda key: min(map(overview.urgency, groups[key])))[:limit])
    return [key for key in groups if key in kept]


def _cell(item: Row | SizeRange | None) -> Cell | None:
    if item is None:
        return None
    if isinstance(item, SizeRange):
        hint = formatting.size_range(item)
    else:
        bounds = "" if item.low is None else f"({formatting.interval(item.low, item.high)})"
        hint = formatting.join(
            formatting.verdict(item), bounds, formatting.shorten(plain(item.reason or ""), 120)
        )
    if not item.speedup or item.speedup < 0 or not math.isfinite(item.speedup):
        return Cell(formatting.verdict(item), item.verdict, None, hint, links.to_row(item))
    shade = None
    if item.verdict in (Verdict.FASTER, Verdict.SLOWER):
        shown = float(ratio(item.speedup))  # so that cells that read alike look alike
        shade = sum(shown >= step or shown <= round(1 / step, 2) for step in STEPS[1:])
    mark = "?" if item.verdict is Verdict.UNSURE else ""
    return Cell(formatting.speedup(item.speedup) + mark, item.verdict, shade, hint, links.to_row(item))
