"""Finds the tick of a coarse clock in timings that were printed with all their digits.

There is a tick if all readings are multiples of the distance between two levels, if each side has one level
that varies only in a float's last bits, or if all are multiples of one of `COMMON_TICKS`. Any other tick goes
unnoticed where every reading is exactly equal.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from operator import sub

from analysis.compare.medians import printed_step

COMMON_TICKS = (0.01, 0.015625, 0.004, 0.001)  # seconds: Linux at 100 Hz, Windows, Linux at 250 and 1000 Hz
MOST_TICKS = 200  # in a typical reading; a finer clock hides too little to matter
JITTER = 0.002  # of a tick: how far a reading may lie from a whole number of them
EPOCH_ERROR = 2.5e-7  # seconds: the last bit of a float that counts from 1970


def clock_tick(first: Sequence[float], second: Sequence[float], seconds: float | None = None) -> float:
    """Find the tick that both sides' durations are multiples of, or 0. `seconds` is their unit's length."""
    first, second = sorted(first), sorted(second)
    both = sorted(first + second)
    positive = both[bisect_right(both, 0) :]
    if len(both) < 4 or not positive or not 1e-100 < (typical := positive[len(positive) // 2]) < 1e100:
        return 0.0
    finest = typical / MOST_TICKS
    for tick in (_gap(first, finest), _gap(second, finest), _divisor(first, second)):
        # The tick is itself measured, so its error adds up over a long reading.
        if finest <= tick < 2 * typical and all(_off(v, tick) <= JITTER * max(tick, v / 10) for v in both):
            return tick
    if not seconds:
        return 0.0
    for common in COMMON_TICKS:
        tick = common / seconds
        if finest <= tick < 2 * typical and all(_off(v, tick) <= EPOCH_ERROR / seconds for v in positive):
            return tick
    return 0.0


def rate_tick(first: Sequence[float], second: Sequence[float]) -> float:
    """Find the tick of the times that these rates were worked out from, as a step of 1 / rate; or 0."""
    if min(min(first), min(second)) < 1e-100:
        return 0.0
    return clock_tick([1 / value for value in first], [1 / value for value in second])


def step_of_mean(trials: Sequence[Sequence[float]], tick: float) -> float:
    """Return the rounding that is left in the means of these trials' readings.

    Readings that fall on two ticks equally often place the true time between them. Readings that all fall on
    one tick say no more than a single one does.
    """
    left = []
    for readings in trials:
        commonest = max(Counter(round(value / tick, 0) for value in readings).values())
        left.append(max(2 * commonest - len(readings), 1) / len(readings))
    return tick * sum(left) / len(left)


def _gap(ordered: Sequence[float], finest: float) -> float:
    """The distance between the nearest two levels, where the values keep coming back to a few; or 0."""
    gaps = [gap for gap in map(sub, ordered[1:], ordered) if gap >= finest]
    return min(gaps) if gaps and len(ordered) >= 2 * (len(gaps) + 1) else 0.0


def _divisor(first: Sequence[float], second: Sequence[float]) -> float:
    """The largest tick that could give two sides which vary only as differences of floats do; or 0."""
    if _one_reading(first) and _one_reading(second) and (first[0] < first[-1] or second[0] < second[-1]):
        return second[0] / Fraction(first[0] / second[0]).limit_denominator(MOST_TICKS).denominator
    return 0.0


def _one_reading(ordered: Sequence[float]) -> bool:
    low, spread = ordered[0], ordered[-1] - ordered[0]
    if spread > 1e-4 * low or not 1e-100 < low < 1e100:
        return False
    last_bits = spread <= 1e-8 * low or len({*ordered}) == 2 < len(ordered)
    return not spread or (last_bits and spread > 10 * printed_step(ordered))


def _off(value: float, tick: float) -> float:
    return min(value % tick, -value % tick)
