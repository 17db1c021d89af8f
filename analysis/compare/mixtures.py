"""Tells whether a trial's repeats are really of several things, which one median and one mean would hide.

They are if, in most trials of a side, they fall in separate groups or spread widely, or if only a few of them
changed in every trial. Such a row is `unsure` instead of `same`, while `faster` and `slower` stand.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from analysis.compare.medians import median

APART = 1.5  # the least ratio between groups, and the least change of a single repeat
WIDE = 2.0  # the least ratio between the quartiles of repeats that have no gaps
STRAYS = 0.1  # the share of the repeats that may lie outside the largest group, as stalls do


def levels(values: Sequence[float], period: int = 1) -> tuple[float, ...]:
    """Return the medians of the clearly separate groups among one trial's repeats, or () for one group.

    A declared cycle's phases, a first repeat that stands alone, and a few strays make no groups.
    Many unlike things leave no gaps, so a wide spread gives its quartiles.
    """
    if len(values) < 3 or max(values) < APART * min(values):
        return ()
    if period > 1:
        return next(filter(None, (levels(values[phase::period]) for phase in range(period))), ())
    ordered = sorted(value for value in values if value > 0)
    groups = _groups(ordered)
    counted = [len(group) for group in groups if group != [values[0]]]
    if sum(counted) - max(counted, default=0) <= STRAYS * len(values):
        return _wide_quartiles(ordered)
    return tuple(map(median, groups))


def _wide_quartiles(ordered: Sequence[float]) -> tuple[float, ...]:
    """The quartiles of sorted values, if there are enough of them and they lie far apart."""
    if len(ordered) < 8:
        return ()
    quarter = len(ordered) // 4
    low, high = ordered[quarter], ordered[-1 - quarter]
    return (low, high) if high >= WIDE * low else ()


def shared(found: Sequence[tuple[float, ...]]) -> tuple[float, ...]:
    """Return one trial's levels, if most of the trials have groups. Chance makes them in only a few."""
    grouped = [each for each in found if each]
    return grouped[0] if 2 * len(grouped) > len(found) else ()


def lone_change(ours: Sequence[Sequence[float]], theirs: Sequence[Sequence[float]]) -> float | None:
    """Return the ratio by which some repeats changed in every trial, if the others did not follow.

    Repeats are matched by their place, as a table's rows would be, and then by their order of size.
    """
    counts = {len(trial) for trial in (*ours, *theirs)}
    if min(len(ours), len(theirs)) < 2 or min(counts) < 2:
        return None
    first, second = (np.array([trial[: min(counts)] for trial in side]) for side in (ours, theirs))
    least, most = min(first.min(), second.min()), max(first.max(), second.max())
    if least <= 0 or most < APART * least:
        return None
    first, second = np.log(first), np.log(second)
    found = _lone_change(first, second)
    return _lone_change(np.sort(first), np.sort(second)) if found is None and len(counts) == 1 else found


def _lone_change(ours: np.ndarray, theirs: np.ndarray) -> float | None:
    """The same for logarithms, with a row for each trial."""
    changes = np.median(theirs, axis=0) - np.median(ours, axis=0)
    gaps = np.maximum(theirs.min(axis=0) - ours.max(axis=0), ours.min(axis=0) - theirs.max(axis=0))
    ranges = np.maximum(np.ptp(ours, axis=0), np.ptp(theirs, axis=0))
    # Where stalls come and go, they also meet at one place by chance, and two trials show that least.
    noise = np.quantile(ranges, 0.9 if min(len(ours), len(theirs)) > 2 else 1)
    least = math.log(APART)
    alone = (gaps > np.maximum(ranges, max(least, noise))) & (abs(changes - np.median(changes)) > least / 2)
    return math.exp(max(changes[alone], key=abs)) if alone.any() else None


def _groups(ordered: Sequence[float]) -> list[list[float]]:
    """Sorted values, divided at each wide gap."""
    groups = [list(ordered[:1])]
    for below, value in pairwise(ordered):
        if value > APART * below:
            groups.append([])
        groups[-1].append(value)
    return groups
