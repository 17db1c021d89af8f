"""Finds steps and drift in series, by optimal partitioning (Jackson et al., 2005).

This penalised least squares gives PELT's change points. All series are solved at once, and may have gaps.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

LEAST_NOISE = 0.002  # a series that repeats exactly still needs a scale
SHORTEST_LEVEL = 2  # nights
SHORTEST_DRIFT = 6
SPIKE = 3.0  # standard deviations beyond both neighbours
BATCH = 128  # series solved together, so that their arrays stay in the processor's cache


class ChangeShape(StrEnum):
    """The form of a change: from one night to the next, or along a line."""

    STEP = "step"
    DRIFT = "drift"


@dataclass(frozen=True, slots=True)
class Change:
    """A step or drift between two nights, by position.

    A step's are the last before it and the first after.
    """

    shape: ChangeShape
    first: int
    last: int
    size: float  # in the series' own terms


@dataclass(frozen=True, slots=True)
class Levels:
    """One series, cut where its level changes."""

    nights: Sequence[int]  # the positions that have a value
    values: Floats  # at those, without spikes
    cuts: Sequence[int]  # into `values`, with both ends
    penalty: float
    spikes: Flags  # the values that were replaced

    def medians(self) -> list[float]:
        """Return the median of each level, oldest first."""
        return [float(np.median(self.values[start:stop])) for start, stop in pairwise(self.cuts)]


def middle(table: Floats, axis: int = 1) -> Floats:
    """Return the medians along an axis, without missing values. Where all are missing, the median is NaN."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.asarray(np.nanmedian(table, axis=axis))


def noise(table: Floats) -> Floats:
    """Return each row's standard deviation from night to night, which steps, spikes and drift barely move."""
    jumps = abs(np.diff(_packed(table)[0], axis=1))
    rough = middle(jumps)[:, None] / 0.6745
    usual = jumps <= 3 * rough
    spread = np.sqrt(np.where(usual, jumps**2, 0).sum(axis=1) / np.maximum(usual.sum(axis=1), 1) / 2)
    return np.asarray(np.maximum(spread, LEAST_NOISE))


def levels(table: Floats, errors: Floats) -> list[Levels]:
    """Cut each row of a table where its level changes.

    `errors` are what a night's own trials say of its noise, which a short history cannot.
    """
    measured, order = _packed(table)
    counts = np.isfinite(measured).sum(axis=1)
    sigma = np.fmax(noise(table), middle(np.where(np.isfinite(table), errors, np.nan)))
    packed = _without_spikes(measured, counts, sigma)
    # Twice Schwarz's penalty, and more where the noise is estimated from few nights.
    penalty = 4 * np.log(np.maximum(counts, 8)) * (1 + 12 / np.maximum(counts, 1)) * sigma**2
    found = []
    for first in range(0, len(table), BATCH):
        batch = slice(first, first + BATCH)
        starts = _partition(np.nan_to_num(packed[batch] - packed[batch, :1]), penalty[batch])
        for row, start_of in enumerate(starts, first):
            count = int(counts[row])
            cuts = [count]
            while cuts[0]:
                cuts.insert(0, start_of[cuts[0]])
            nights, values = order[row, :count].tolist(), packed[row, :count]
            found.append(Levels(nights, values, cuts, float(penalty[row]), values != measured[row, :count]))
    return found


def changes(series: Levels, least: float) -> list[Change]:
    """Return a series' steps and drifts that are larger than `least`.

    Levels that one straight line explains as well are a drift.
    """
    pieces = list(_pieces(series))
    found = [
        Change(ChangeShape.DRIFT, series.nights[start], series.nights[stop - 1], end - begin)
        for start, stop, begin, end in pieces
    ]
    found += [
        _step(series, start, before, after) for (_, _, _, before), (start, _, after, _) in pairwise(pieces)
    ]
    return sorted((change for change in found if abs(change.size) > least), key=lambda change: change.last)


def _step(series: Levels, start: int, before: float, after: float) -> Change:
    """The step up to a level's `start`. It reaches over spikes, which may belong to either level."""
    first, last = start - 1, start
    while first > 0 and series.spikes[first]:
        first -= 1
    while last < len(series.nights) - 1 and series.spikes[last]:
        last += 1
    return Change(ChangeShape.STEP, series.nights[first], series.nights[last], after - before)


def _packed(table: Floats) -> tuple[Floats, np.ndarray[tuple[int, ...], np.dtype[np.intp]]]:
    """Each row's values moved to its start, and where they came from."""
    order = np.argsort(np.isnan(table), axis=1, kind="stable")
    return np.take_along_axis(table, order, axis=1), order


def _without_spikes(packed: Floats, counts: Floats, sigma: Floats) -> Floats:
    """A value far from the median of its three nights takes that median. An end has its two neighbours."""
    if packed.shape[1] < 3:
        return packed
    medians = np.median([packed[:, :-2], packed[:, 1:-1], packed[:, 2:]], axis=0)
    centres = np.clip(np.arange(packed.shape[1]) - 1, 0, np.maximum(counts - 3, 0)[:, None])
    usual = np.take_along_axis(medians, centres.astype(np.intp), axis=1)
    return np.where(abs(packed - usual) > SPIKE * sigma[:, None], usual, packed)


def _partition(table: Floats, penalty: Floats) -> list[list[int]]:
    """For each row and each length, where the last level of the best partition of that many values starts."""
    rows, length = table.shape
    sums = np.concatenate([np.zeros((rows, 1)), table.cumsum(axis=1)], axis=1)
    best = np.full((rows, length + 1), math.inf)
    best[:, 0] = 0
    starts = np.zeros((rows, length + 1), int)
    for stop in range(SHORTEST_LEVEL, length + 1):
        last = stop - SHORTEST_LEVEL + 1
        # The sum of squares is the same for every partition, so only what the means explain is counted.
        costs = best[:, :last] - (sums[:, stop, None] - sums[:, :last]) ** 2 / (stop - np.arange(last))
        starts[:, stop] = costs.argmin(axis=1)
        best[:, stop] = costs[np.arange(rows), starts[:, stop]] + penalty
    return [row.tolist() for row in starts]


def _pieces(series: Levels) -> Iterator[tuple[int, int, float, float]]:
    """Yield each flat or sloping piece's start and stop, and its value at either end."""
    cuts, values, nights = series.cuts, series.values, np.array(series.nights, float)
    flat = [float(values[start:stop].var()) * (stop - start) for start, stop in pairwise(cuts)]
    index = 0
    while index < len(flat):
        start, reach, gain = cuts[index], index + 1, 0.0
        ends = (float(np.median(values[start : cuts[reach]])),) * 2
        for last in range(index + 1, len(cuts)):
            x, y = nights[start : cuts[last]], values[start : cuts[last]]
            if len(x) < SHORTEST_DRIFT:
                continue
            x = x - x.mean()
            slope = float(x @ y / (x @ x))
            misfit = float(y.var()) * len(y) - slope**2 * float(x @ x)
            saved = sum(flat[index:last]) + series.penalty * (last - index - 2) - misfit
            if saved > gain:
                reach, gain, ends = last, saved, (y.mean() + slope * x[0], y.mean() + slope * x[-1])
        yield start, cuts[reach], float(ends[0]), float(ends[1])
        index = reach
