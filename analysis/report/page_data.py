"""The rows that the page's script draws, as compact JSON of bounded size."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

from analysis.model.labels import plain
from analysis.model.results import Comparison, Row, SizeRange
from analysis.report import formatting, links, overview, traces, variant_order
from analysis.report.contents import Report
from analysis.report.shortening import Shortener, shortener

MAX_BYTES = 6_000_000  # which leaves room for the rest of a 10 MB page
MAX_DOTS = 200  # a side
MAX_TEXT = 400
MAX_VARIANT = 44  # characters in the table
MAX_UNIT = 9  # a longer one goes beside the metric, and not beside each value


def encode(report: Report, short: Shortener) -> tuple[str, int]:
    """Return the rows as JSON that is safe inside a script element, and how many it leaves out."""
    comparison = report.comparison
    texts: dict[str, int] = {}  # each is stored once, since most recur in many rows
    dots: dict[str, int] = {}
    size = 0

    def index(table: dict[str, int], entry: str) -> int:
        nonlocal size
        if entry not in table:
            table[entry] = len(table)
            size += len(entry) + 1
        return table[entry]

    @cache
    def text(value: str) -> int:
        return index(texts, _json(short(value)))

    scales, ranks = formatting.row_scales(comparison.rows), variant_order.ranks(comparison)
    brief = shortener([plain(comparison.question.baseline), *overview.variants(comparison)], MAX_VARIANT)
    ranges = {id(row): _range_note(item) for item, row in overview.largest_in_ranges(comparison)}
    kept: dict[int, str] = {}
    for group in _by_worth(comparison):
        encoded = {}
        for position in group:
            row = comparison.rows[position]
            values = row.baseline_value, row.value
            factor, unit = scales.get((row.metric, row.unit)) or formatting.scale(row.unit, *values)
            is_long = len(unit) > MAX_UNIT
            variant = "" if comparison.question.axis is None else plain(row.variant)
            # The order is that of TEXTS, DOTS and NUMBERS in templates/data.js.
            fields = [
                text(formatting.subject(row)),
                text(variant),
                text(brief(variant)),
                text(plain(row.metric)),
                text(plain(row.unit)),
                text(unit),
                text(f"({unit})" if is_long else ""),
                text(plain(row.reason or "")),
                text(str(row.verdict or "")),
                text(formatting.verdict(row)),
                text(links.metric_key(row)),
                text(ranges.get(id(row), "")),
                *map(text, formatting.quantities("", *values, scaled=(factor, "" if is_long else unit))),
                text("" if row.speedup is None else formatting.speedup(row.speedup)),
                text("" if row.low is None else formatting.interval(row.low, row.high)),
                index(dots, _dots(row.baseline_samples)),
                index(dots, _dots(row.samples)),
                "null" if row.size is None else row.size,
                *map(_number, (factor, row.baseline_value, row.value, row.speedup, row.low, row.high)),
                row.n_baseline,
                row.n,
                int(not row.gates),
                ranks.get(variant, "null"),
            ]
            encoded[position] = f"[{','.join(map(str, fields))}]"
            size += len(encoded[position]) + 1
            if size > MAX_BYTES:
                break
        if size > MAX_BYTES:
            break
        kept |= encoded

    question = comparison.question
    rest = {
        "axis": None if question.axis is None else plain(question.axis),
        "baseline": formatting.baseline(comparison, short),
        "threshold": question.threshold,
        "traces": [asdict(trace) for trace in traces.gather(report)],
    }
    tables = {"texts": list(texts), "dots": list(dots), "rows": [kept[position] for position in sorted(kept)]}
    body = ",".join(f'"{name}":[{",".join(entries)}]' for name, entries in tables.items())
    return f"{{{body},{_json(rest)[1:]}", len(comparison.rows) - len(kept)


def _range_note(item: SizeRange) -> str:
    """What the row that stands for a range of sizes says of it."""
    if item.first == item.last:
        return "at this size alone"
    first, last = formatting.size(item.first), formatting.size(item.last)
    return f"{formatting.speedup(item.speedup)} from {first} to {last}"


def _by_worth(comparison: Comparison) -> list[list[int]]:
    """Row positions, most worth keeping first. A curve stays together, so that none is drawn in part."""
    groups = defaultdict(list)
    for position, row in enumerate(comparison.rows):
        groups[
            position if row.size is None else (formatting.subject(row), repr(row.variant), row.gates)
        ].append(position)

    def worth(group: Sequence[int]) -> tuple[bool, bool, bool, tuple[int, float]]:
        rows: list[Row] = [comparison.rows[position] for position in group]
        secondary, bad = not rows[0].gates, any(r.verdict in overview.BAD for r in rows)
        return secondary, not bad, rows[0].size is not None, min(map(overview.urgency, rows))

    return sorted(groups.values(), key=worth)


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _number(value: float | None) -> str:
    return "null" if value is None or not math.isfinite(value) else f"{value:.6g}"


def _dots(samples: Sequence[float]) -> str:
    if len(samples) > MAX_DOTS:  # evenly by rank, so that the shape and both extremes stay
        ordered = sorted(samples)
        samples = [ordered[n * (len(ordered) - 1) // (MAX_DOTS - 1)] for n in range(MAX_DOTS)]
    return f"[{','.join([f'{sample:.5g}' for sample in samples if math.isfinite(sample)])}]"
