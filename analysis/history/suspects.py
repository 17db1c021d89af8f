"""Finds the series that look worse on the newest night, and the night to measure each against.

Suspicion is cheap and often wrong. It only chooses what is measured; it never alarms.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from analysis.history.change_points import Flags, Floats, Levels, levels, middle, noise

NEEDLESS = 0.05  # about the share of quiet nights on which some series' own noise makes it a suspect
FEWEST_TO_SHARE = 8  # series; with fewer, a shift of the whole night cannot be told from their own
FEWEST_FOR_NOISE = 5  # nights
MEMORY = 30  # nights for which a spike makes a series wait for its second high night
ONE_NIGHT = (1.3, 4)  # in halves of `fail_over`: the least and the most that a single night must show
ALWAYS = 6  # in halves of `fail_over`: no noise from night to night excuses a jump this large
SURELY_PAST = 0.1  # nor a jump this far past `fail_over`, which matters where that is wide
YOUNG = 10  # nights; with fewer, one or two of them can decide what a series' level is
RECENT = 2  # nights for which a cleared suspicion is remembered


@dataclass(slots=True)
class Normal:
    """The nights that stand for one series' normal level, and the suspicions that were cleared since."""

    since: int = 0  # its normal level is taken from this night on
    good: int | None = None  # an earlier night that still stands for that level, so that drift adds up
    cleared: int | None = None  # the last night on which it was suspected and cleared
    tried: frozenset[int] = frozenset()  # the nights against whose commits it has been cleared
    starts_slower: bool = False  # on the night `since`, the code was confirmed to be slower


@dataclass(frozen=True, slots=True)
class Suspicion:
    """The earlier night against which to measure a series that looks worse. Nights are positions."""

    good: int  # the night to measure against
    earliest: int  # any night from this one to `good` would serve
    final: bool  # no earlier night would be better


def find_suspects(
    badness: Floats,
    errors: Floats,
    normals: Sequence[Normal],
    commits: Sequence[str | None],
    new_conditions: Flags,
    fail_over: float,
) -> dict[int, Suspicion]:
    """Return the series that look worse on the newest night, by row.

    `badness` holds logarithms, higher for worse, in a row for each series and a column for each night.
    Each row has a value tonight and one before. `new_conditions` marks those whose hardware, libraries or
    config changed tonight.
    """
    since = np.array([normal.since for normal in normals])
    past = np.where(np.arange(len(commits) - 1) >= since[:, None], badness[:, :-1], np.nan)
    found = levels(past, errors[:, :-1])
    seen = _observe(badness, errors, found, normals, fail_over)
    high = _is_high(seen)
    new_code = np.array([commits[night] != commits[-1] for night in seen.previous])
    # New hardware or libraries can hide anything.
    hidden = new_code & (new_conditions | _lost_a_gain(seen) | _sank(seen, normals))
    sudden = hidden | _jumped(seen)

    suspicions = {}
    for row, (series, normal) in enumerate(zip(found, normals, strict=True)):
        first, last = series.nights[0], series.nights[-1]
        if _left_its_start(badness[row], errors[row], series.nights, normal, commits, 2 * seen.limit, seen.z):
            suspicions[row] = Suspicion(first, first, final=True)
        elif normal.good is not None and _crept_past(
            badness[row], past[row], normal.good, commits, seen.limit
        ):
            suspicions[row] = Suspicion(normal.good, normal.good, final=True)
        elif high[row]:
            excess = past[row] - seen.best_level[row]
            calm = np.flatnonzero(excess < seen.limit / 2).tolist()
            suspicion = _choose_night(normal, series, seen.best[row], calm, commits)
            suspicions[row] = _after_high_nights(suspicion, excess, calm, seen.limit)
        elif sudden[row]:
            suspicions[row] = Suspicion(last, last, final=False)
    return suspicions


@dataclass(frozen=True, slots=True)
class _Observed:
    """Each series beside its best level and its noise: what the signs of a slowdown are read from."""

    badness: Floats
    errors: Floats
    best: Sequence[int]  # which of its levels is the best
    best_level: Floats
    last_level: Floats
    excess: Floats  # of each night over the best level
    previous: NDArray[np.intp]  # the last night before tonight with a value
    limit: float  # half of `fail_over`
    z: float  # standard deviations that noise alone seldom reaches
    fence: Floats  # that many of the series' own

    @property
    def tonight(self) -> Floats:
        """Tonight's excess."""
        return self.excess[:, -1]

    @property
    def before(self) -> Floats:
        """The previous night's excess."""
        return self.excess[np.arange(len(self.excess)), self.previous]


def _observe(
    badness: Floats, errors: Floats, found: Sequence[Levels], normals: Sequence[Normal], fail_over: float
) -> _Observed:
    medians = [series.medians() for series in found]
    best = [int(np.argmin(each)) for each in medians]
    best_level = np.array([min(each) for each in medians])
    previous = np.array([series.nights[-1] for series in found])
    # Only since its best level began: what came before says nothing about tonight.
    starts = np.array([series.nights[series.cuts[level]] for series, level in zip(found, best, strict=True)])
    nights = np.arange(badness.shape[1])
    # A slow commit that was mended at once looks like a spike, and is no sign of noise.
    slow = np.array([normal.since if normal.starts_slower else -1 for normal in normals])
    mended = (nights == slow[:, None]) & (slow < previous)[:, None]
    counted = (nights >= np.maximum(starts, previous - MEMORY)[:, None]) & ~mended
    z = NormalDist().inv_cdf(1 - NEEDLESS / len(badness))
    return _Observed(
        badness,
        errors,
        best,
        best_level,
        last_level=np.array([each[-1] for each in medians]),
        excess=np.where(counted, badness - best_level[:, None], np.nan),
        previous=previous,
        limit=math.log1p(fail_over) / 2,
        z=z,
        fence=z * _noise(np.where(mended, np.nan, badness)[:, :-1], errors),
    )


def _is_high(seen: _Observed) -> Flags:
    """Mark the series that stand above their best level."""
    badness, excess = seen.badness, seen.excess
    high = _stands_out(excess, seen.previous, seen.limit, seen.fence)
    if len(badness) >= FEWEST_TO_SHARE:  # what a night does to all series can hide what happens to a few
        shared = middle(badness - middle(badness)[:, None], axis=0)
        own = seen.z * _noise((badness - shared)[:, :-1], seen.errors)
        high |= _stands_out(excess - middle(excess, axis=0), seen.previous, seen.limit, own)
    # A level that has stayed up counts, however noisy its single nights are.
    return high | (np.minimum(seen.last_level - seen.best_level, seen.tonight) > seen.limit)


def _lost_a_gain(seen: _Observed) -> Flags:
    """Mark the series whose last night may have been the first at a better level, which is gone again."""
    return np.minimum(-seen.before, seen.tonight - seen.before) > np.maximum(2 * seen.limit, seen.fence)


def _sank(seen: _Observed, normals: Sequence[Normal]) -> Flags:
    """Mark the series that got better, but not as good as they were.

    A machine that recovers from a slow spell can hide what the code lost on the same night.
    """
    older = np.array(
        [np.nan if n.good is None else seen.badness[row, n.good] for row, n in enumerate(normals)]
    )
    least = np.maximum(ONE_NIGHT[0] * seen.limit, seen.fence)
    return np.asarray(np.minimum(seen.before - seen.tonight, seen.badness[:, -1] - older) > least)


def _jumped(seen: _Observed) -> Flags:
    """Mark the large jumps. Earlier faults and new hardware can pass for noise, and must not hide them."""
    large = min(ALWAYS * seen.limit, 2 * seen.limit + SURELY_PAST)
    return seen.tonight - seen.before > np.maximum(large, seen.z * seen.errors[:, -1])


def _left_its_start(
    values: Floats,
    errors: Floats,
    nights: Sequence[int],
    normal: Normal,
    commits: Sequence[str | None],
    limit: float,
    z: float,
) -> bool:
    """Whether a young series is worse than on its first night for the second night running.

    A level takes two nights, so a change right after the first would make that night pass for a spike.
    """
    first, previous = nights[0], nights[-1]
    if not 1 < len(nights) < YOUNG or commits[first] == commits[-1] or first in normal.tried:
        return False
    fence = max(limit, z * math.hypot(errors[first], errors[-1]))
    return bool(min(values[previous], values[-1]) - values[first] > fence)


def _crept_past(values: Floats, past: Floats, good: int, commits: Sequence[str | None], limit: float) -> bool:
    """Whether a rise that a wide limit allows by itself has taken a series past it, from the night `good`."""
    rise, in_all = values[-1] - np.nanmax(past), values[-1] - values[good]
    return bool(commits[good] != commits[-1] and SURELY_PAST < rise < 2 * limit < in_all)


def _stands_out(excess: Floats, previous: NDArray[np.intp], limit: float, fence: Floats) -> Flags:
    """Mark the series that are higher tonight than they have been, or high for the second night running."""
    tonight, before = excess[:, -1], excess[np.arange(len(excess)), previous]
    highest = np.clip(np.fmax.reduce(excess[:, :-1], axis=1), ONE_NIGHT[0] * limit, ONE_NIGHT[1] * limit)
    record = tonight > np.fmax(highest, fence)
    return np.asarray(record | (np.minimum(tonight, before) > np.maximum(limit, fence / 2)))


def usual_noise(values: Floats) -> float:
    """Return one series' standard deviation from night to night, or 0 if it has too few nights to tell."""
    return float(_noise(values[None], np.zeros((1, 1)))[0])


def _noise(past: Floats, errors: Floats) -> Floats:
    enough = np.isfinite(past).sum(axis=1) >= FEWEST_FOR_NOISE
    return np.asarray(np.maximum(np.where(enough, noise(past), 0), errors[:, -1]))


def _choose_night(
    normal: Normal, series: Levels, best: int, calm: Sequence[int], commits: Sequence[str | None]
) -> Suspicion:
    """Choose the last night that looked normal. That may have been luck, so next time go further back."""
    start, stop = series.cuts[best : best + 2]
    anchor = series.nights[(start + stop - 1) // 2]
    if best == 0 and normal.good is not None:
        anchor = normal.good
    earliest = min(anchor, series.nights[start])
    recent = max([anchor, *calm])
    again = normal.cleared is not None and len(commits) - 1 - normal.cleared <= RECENT
    if again or commits[recent] == commits[-1]:
        return Suspicion(anchor, earliest, final=True)
    return Suspicion(recent, earliest, final=commits[recent] == commits[anchor])


def _after_high_nights(suspect: Suspicion, excess: Floats, calm: Sequence[int], limit: float) -> Suspicion:
    """Keep the baseline off a far slower night, whose commit would clear the same slowdown tonight."""
    high = np.flatnonzero(excess[: suspect.good + 1] > ALWAYS * limit).tolist()
    if not high or high[-1] < suspect.earliest:
        return suspect
    good = suspect.good if high[-1] < suspect.good else max(calm, default=suspect.good)
    return replace(suspect, good=good, earliest=good)
