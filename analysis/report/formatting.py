"""How numbers, sizes and names are spelled, the same in every kind of report."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from analysis.model.labels import number, plain, point_label, ratio
from analysis.model.results import Comparison, Geomean, Parity, Row, SizeRange, verdict_word
from analysis.model.trials import Tolerance

MAX_SPAN = 1e5  # the ratio of values up to which one unit needs no exponent
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_LADDERS = (
    {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0},
    {"B": 1.0, "KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30, "TiB": 2.0**40},
)
_ALIASES = {"bytes": "B", "byte": "B", "seconds": "s", "second": "s", "sec": "s"}


def plain_lines(text: str) -> str:
    """Return a log's text with its lines kept and its colours gone."""
    return "\n".join(plain(line.expandtabs()) for line in _COLOUR.sub("", text).splitlines())


def shorten(text: str, width: int) -> str:
    """Cut a text to `width` in its middle, since long names tend to differ at either end."""
    if len(text) <= width:
        return text
    head = (width - 2) // 2
    return f"{text[:head]}...{text[len(text) - (width - 3 - head) :]}"


def count(number: int, noun: str) -> str:
    """Spell a number with its noun, as in `1 row` and `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join(*parts: str) -> str:
    """Join the parts that are not empty with spaces."""
    return " ".join(part for part in parts if part)


def subject(item: Row | SizeRange) -> str:
    """Name what was measured: the benchmark and the parameters other than the axis."""
    return join(plain(item.benchmark), point_label(item.params))


def variant(comparison: Comparison, value: Any) -> str:
    """Spell a value of the axis, as in `pipeline=opt`. With no axis, the text is empty."""
    axis = comparison.question.axis
    return "" if axis is None else point_label({axis: value})


def where(comparison: Comparison, item: Row | SizeRange | Parity) -> str:
    """Name the benchmark and the point of a row, a range or a check of outputs."""
    return join(
        point_label(item.params) if isinstance(item, Parity) else subject(item),
        variant(comparison, item.variant),
    )


def baseline(comparison: Comparison, short: Callable[[str], str] = str) -> str:
    """Name the baseline for a legend, as in `orig (baseline)`."""
    name = short(plain(comparison.question.baseline))
    return name if name == "baseline" else f"{name} (baseline)"


def metric(row: Row) -> str:
    """Name a row's metric with its size, as in `latency at 4 KiB`."""
    return plain(row.metric) if row.size is None else f"{plain(row.metric)} at {size(row.size)}"


def verdict(item: Row | SizeRange) -> str:
    """Spell a verdict for people. With none, the text is empty."""
    return verdict_word(item.verdict, item.unit, item.better)


def size(value: float) -> str:
    """Spell a number of bytes, as in `4 KiB`."""
    unit = next((name for name, step in reversed(_LADDERS[1].items()) if value >= step), "B")
    scaled = value / _LADDERS[1][unit]
    return f"{scaled:.0f} {unit}" if scaled == int(scaled) else f"{number(scaled)} {unit}"


def scale(unit: str, *values: float | None) -> tuple[float, str]:
    """Return the factor and the unit in which all of these values read best."""
    known = _ALIASES.get(unit, unit)
    sizes = [abs(value) for value in values if value] or [0.0]
    least = min(max(sizes), 10 * min(sizes))  # 1.24 s beside 0.693 s, but 1240 ms beside 69.3 ms
    for ladder in _LADDERS:
        if known in ladder and least:
            fitting = [name for name, step in ladder.items() if least * ladder[known] >= step]
            best = fitting[-1] if fitting else next(iter(ladder))
            return ladder[known] / ladder[best], best
    return 1.0, plain(unit)


def column_scales(
    entries: Iterable[tuple[str, str, float | None]],
) -> dict[tuple[str, str], tuple[float, str]]:
    """Return the factor and the unit for each metric and unit, so that a table has one unit for a metric.

    The entries are metrics with a unit and a value. A metric that spans too much for one unit is left out.
    """
    sizes: dict[tuple[str, str], list[float]] = defaultdict(list)
    steps = {}
    for name, unit, value in entries:
        known = _ALIASES.get(unit, unit)
        for ladder, base in zip(_LADDERS, ("s", "B"), strict=True):
            if known in ladder and value and math.isfinite(value):
                sizes[name, base].append(abs(value) * ladder[known])
                steps[name, unit] = base, ladder[known]
    shared = {
        key: scale(key[1], *found) for key, found in sizes.items() if max(found) < MAX_SPAN * min(found)
    }
    return {
        (name, unit): (step * shared[name, base][0], shared[name, base][1])
        for (name, unit), (base, step) in steps.items()
        if (name, base) in shared
    }


def row_scales(rows: Iterable[Row]) -> dict[tuple[str, str], tuple[float, str]]:
    """Return the `column_scales` of a table of these rows."""
    return column_scales((r.metric, r.unit, value) for r in rows for value in (r.baseline_value, r.value))


def column(unit: str, values: Sequence[float | None]) -> list[str]:
    """Spell a column of values in one unit, unless they span too much for that."""
    shared = column_scales(("", unit, value) for value in values).get(("", unit))
    return [quantities(unit, value, scaled=shared)[0] for value in values]


def quantities(unit: str, *values: float | None, scaled: tuple[float, str] | None = None) -> list[str]:
    """Spell values in one unit that suits them all, or in that of `scaled`. None becomes a dash."""
    factor, name = scaled or scale(unit, *values)
    counted = factor == 1 and "/" not in name and name not in _LADDERS[0]
    whole = counted and all(value is None or float(value).is_integer() for value in values)
    spell = (lambda value: f"{value:.0f}" if abs(value) < 1e12 else number(value)) if whole else number
    if not whole and any(value and 1e7 <= abs(value * factor) < math.inf for value in values):
        spell = "{:.2e}".format  # 7004297 is hard to hold against 1.40e+07
    return ["-" if value is None else join(spell(value * factor), name) for value in values]


def speedup(value: float | None) -> str:
    """Spell a speed-up, as in `1.25x`. None becomes a dash."""
    return "-" if value is None else f"{ratio(value)}x"


def interval(low: float | None, high: float | None) -> str:
    """Spell a speed-up's interval, as in `1.20 to 1.31`."""
    if low is None or high is None:
        return "-"
    if ratio(low) == ratio(high) and 0.1 <= low < 100:  # rounded outwards, lest it look like certainty
        low, high = math.floor(low * 100) / 100, math.ceil(high * 100) / 100
    return f"{ratio(low)} to {ratio(high)}"


def span(item: SizeRange) -> str:
    """Name a range's metric and sizes, as in `latency from 16 B to 1 KiB`."""
    first, last = size(item.first), size(item.last)
    return plain(item.metric) + (f" at {first}" if item.first == item.last else f" from {first} to {last}")


def size_range(item: SizeRange) -> str:
    """Describe a range of sizes with its verdict and speed-up."""
    return f"{span(item)} is {verdict(item)} ({speedup(item.speedup)})"


def geomean(item: Geomean) -> str:
    """Describe a geometric mean with its interval and its number of benchmarks."""
    bounds = "" if item.low is None else f" ({interval(item.low, item.high)})"
    return f"{speedup(item.speedup)}{bounds}, geomean of {item.benchmarks:,}"


def agreement(item: Parity) -> str:
    """Return the word for a check of outputs: agree, differ or unsure."""
    return {True: "agree", False: "differ", None: "unsure"}[item.agrees]


def parity_detail(comparison: Comparison, item: Parity) -> str:
    """Describe the evidence behind `agreement`."""
    parts = []
    if item.agrees is not True and item.first_difference:
        parts.append(f"first at {plain(item.first_difference)}")
    if item.agrees and item.exact == 1:
        parts.append("bit for bit")
    elif item.max_error is not None and math.isfinite(item.max_error):
        parts.append(f"max error {item.max_error:.2g}")
        if tolerance := item.tolerance or comparison.question.parity.get(item.output):
            parts.append(f"tolerance {_limits(tolerance)}")
    if item.reason:
        if item.first_difference and item.first_difference in item.reason:
            return plain(item.reason)
        return "; ".join(filter(None, [plain(item.reason), ", ".join(parts)]))
    return ", ".join(parts)


def _limits(tolerance: Tolerance) -> str:
    absolute, relative = f"{tolerance.abs:g}", f"{tolerance.rel:g} relative"
    if not tolerance.rel:
        return absolute
    return f"{absolute} + {relative}" if tolerance.abs else relative
