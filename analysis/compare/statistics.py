"""Estimates, intervals and corrected tests, for many rows at once. Ratios are natural logarithms here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, digamma, fdtr, stdtr, stdtrit, zeta

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

CONFIDENCE = 0.95
FALSE_ALARMS = 0.05  # over a whole comparison: half of it for `slower`, half for `faster`
OUTLIER_CHANCE = 0.0005  # of leaving a trial out of a side whose noise is normal
FEWEST_TO_SHARE = 8  # rows; fewer say too little about how variances are spread
MOST_BORROWED = 6.0  # degrees of freedom; rows from the same processes look more alike than they are
LEAN = 0.3  # of a side's variance that is replaced by that of both sides together
FEWEST_FOR_DRIFT = 5  # rows; in fewer, a real change cannot be told from the spread between runs
LEAST_DRIFT = 0.01  # no interval between separate runs is narrower, at each end
DRIFT_SPREADS = 5.0  # how far a row may move between runs, in robust deviations; the tails are heavy


class Ratios(NamedTuple):
    """The estimated ratio of each row's two sides, and what its error is made of.

    From `variances` on, all but `rounding` have a column for each side.
    """

    baseline: Floats  # geometric means, without outliers
    variant: Floats
    change: Floats  # log(variant / baseline)
    variances: Floats  # of one trial
    weights: Floats  # what each variance adds to the variance of `change`
    freedoms: Floats
    rounding: Floats  # the bias that printed digits can hide, which no number of trials removes
    above: Floats  # how many trials were left out for being too high
    below: Floats


class Intervals(NamedTuple):
    """The centre of each row's own trials, with the ends of its interval."""

    centre: Floats
    low: Floats
    high: Floats
    left_out: Floats  # how many trials the centre leaves out as outliers


def geometric_mean(values: Floats, steps: Floats) -> Intervals:
    """Return each row's geometric mean without outliers, and its t interval on logarithms.

    On a side with outliers, the interval reaches as far as it would with every trial counted.
    `steps` holds the last digit that each row was printed with.
    """
    x, grain, floor = _logarithms(values, steps)
    keep = _inliers(x, floor)
    mean, reach = _mean_and_reach(x, keep, grain)
    whole, whole_reach = _mean_and_reach(x, np.ones(x.shape, dtype=bool), grain)
    below, above = (~keep & (x < mean[:, None])).any(axis=1), (~keep & (x > mean[:, None])).any(axis=1)
    low = np.where(below, np.minimum(mean - reach, whole - whole_reach), mean - reach)
    high = np.where(above, np.maximum(mean + reach, whole + whole_reach), mean + reach)
    ends = np.exp(np.minimum([low, high], 709))  # past which a float overflows
    return Intervals(_centre(values, keep, mean), ends[0], ends[1], (~keep).sum(axis=1))


def plain_mean(values: Floats, steps: Floats) -> Intervals:
    """Return each row's mean and its t interval, with every trial counted. Values may have any sign."""
    scale = np.maximum(abs(values).max(axis=1), np.maximum(steps, 1e-300))  # lest a square overflow
    mean, reach = _mean_and_reach(values / scale[:, None], np.ones(values.shape, dtype=bool), steps / scale)
    with np.errstate(over="ignore"):
        low, high = np.nan_to_num([(mean - reach) * scale, (mean + reach) * scale])
    return Intervals(mean * scale, low, high, np.zeros(len(values)))


def variance(values: Sequence[float]) -> float:
    """Return the variance of two values or more. The standard library's is exact, and far slower."""
    centre = sum(values) / len(values)
    return sum((value - centre) ** 2 for value in values) / (len(values) - 1)


def without_outliers(values: Sequence[float]) -> list[float]:
    """Return one point's logarithms, or other values, without those that `geometric_mean` leaves out."""
    if len(values) < 5 or max(values) - min(values) < 0.02:
        return list(values)
    floor = _least_variance(np.array([0.01]))  # lest equal values make an outlier of one a digit away
    kept = _inliers(np.array([values], float), floor)[0]
    return [value for value, keep in zip(values, kept, strict=True) if keep]


def estimate_ratios(
    baseline: Floats, variant: Floats, steps: Floats, paired: bool, trim: bool = True
) -> Ratios:
    """Estimate each row's ratio on logarithms, for Welch's or the paired t test. A column is a trial.

    `steps[row]` holds, for the two sides, the last digit that their values were printed with. Without `trim`,
    outliers are kept.
    """
    x, grain_x, floor_x = _logarithms(baseline, steps[:, 0])
    y, grain_y, floor_y = _logarithms(variant, steps[:, 1])
    if not trim:
        keep_x, keep_y = np.ones(x.shape, dtype=bool), np.ones(y.shape, dtype=bool)
    elif paired:
        keep_x = keep_y = _inliers(y - x, floor_x + floor_y) | _crossed(x, y)
    else:
        keep_x, keep_y = _inliers(x, floor_x, y), _inliers(y, floor_y, x)
        keep_x, keep_y = keep_x | _among(x, y, keep_y), keep_y | _among(y, x, keep_x)
    (n, mean_x, var_x), (m, mean_y, var_y) = _moments(x, keep_x), _moments(y, keep_y)
    rounding = _rounding(grain_x, var_x) + _rounding(grain_y, var_y)
    counts = np.column_stack([n, m])
    if paired:
        # Half for each side, with which Welch's formulas give the paired test.
        variance = np.maximum(_moments(y - x, keep_x)[2], floor_x + floor_y)
        spread = np.column_stack([variance, variance]), 0.5 / counts, (counts - 1) / 2
    else:
        spread = (
            np.column_stack([np.maximum(var_x, floor_x), np.maximum(var_y, floor_y)]),
            1 / counts,
            counts - 1,
        )
    off_x, off_y = np.where(keep_x, 0, x - mean_x[:, None]), np.where(keep_y, 0, y - mean_y[:, None])
    if paired:  # a round is left out for the trial that is further from its side
        further = abs(off_x) > abs(off_y)
        off_x, off_y = np.where(further, off_x, 0), np.where(further, 0, off_y)
    above = np.column_stack([(off_x > 0).sum(axis=1), (off_y > 0).sum(axis=1)])
    below = np.column_stack([(off_x < 0).sum(axis=1), (off_y < 0).sum(axis=1)])
    centres = _centre(baseline, keep_x, mean_x), _centre(variant, keep_y, mean_y)
    return Ratios(*centres, mean_y - mean_x, *spread, rounding, above, below)


def standard_error(variances: Floats, weights: Floats, freedoms: Floats) -> tuple[Floats, Floats]:
    """Return the error of `change`, and Satterthwaite's degrees of freedom. A side needs two trials."""
    parts = variances * weights
    total = parts.sum(axis=1)
    return np.sqrt(total), total**2 / (parts**2 / freedoms).sum(axis=1)


def margin(error: Floats, freedom: Floats, level: float | Floats = 1 - CONFIDENCE) -> Floats:
    """Return half the width of the t interval that misses with chance `level`."""
    return np.asarray(-stdtrit(freedom, level / 2) * error)


def p_value(distance: Floats, error: Floats, freedom: Floats) -> Floats:
    """Return the two-sided chance of a t statistic as far out as `distance / error`."""
    return np.asarray(2 * stdtr(freedom, -np.maximum(distance, 0) / error))


def share_variances(variances: Floats, freedoms: Floats) -> tuple[Floats, Floats]:
    """Draw each row's variances towards the other rows', and return them with their new freedoms.

    This is Smyth's (2004) empirical Bayes fit: the more alike the rows are, the more each borrows.
    """
    if len(variances) < FEWEST_TO_SHARE:
        return variances, freedoms
    freedom = freedoms.sum(axis=1)
    variance = (variances * freedoms).sum(axis=1) / freedom
    logs = np.log(variance) - digamma(freedom / 2) + np.log(freedom / 2)
    # Clipped, so that a few constant or wild rows do not stop the rest from sharing.
    logs = np.clip(logs, *np.quantile(logs, [0.02, 0.98]))
    excess = logs.var(ddof=1) - zeta(2, freedom / 2).mean()
    grid = np.geomspace(MOST_BORROWED, 0.05, 64)
    borrowed = float(np.interp(excess, zeta(2, grid / 2), grid))
    typical = np.exp(logs.mean() + digamma(borrowed / 2) - np.log(borrowed / 2))
    tail = fdtr(freedom, borrowed, variance / typical)
    alike = (tail > 1e-4) & (tail < 1 - 1e-3)  # a row unlike the rest keeps its own
    gained = np.where(alike, borrowed / 2, 0.0)[:, None]
    # A side also leans on the other, which is the same benchmark, as far as their trial counts are equal.
    lean = LEAN * freedoms.min(axis=1, keepdims=True) ** 2 / freedoms.max(axis=1, keepdims=True) ** 2
    variances = (1 - lean) * variances + lean * variance[:, None]
    return (gained * typical + freedoms * variances) / (gained + freedoms), gained + freedoms


def drift(changes: Floats, errors: Floats, margins: Floats, most: float) -> float:
    """Estimate how far a row may move between two separate runs, from how its suite's rows scatter.

    That scatter is the robust spread of the changes, less the rows' own errors. It is taken from the rows
    nearest the median, and then from all that its allowance explains, so real changes hardly widen it.
    """
    if len(changes) < FEWEST_FOR_DRIFT:
        return 0.0
    distances = abs(changes - np.sort(changes)[len(changes) // 2])  # from a row, and never between two groups
    if distances.max() < LEAST_DRIFT:
        return 0.0
    beyond = distances - margins
    reach, taken, allowed = max(2 * LEAST_DRIFT, np.sort(beyond)[FEWEST_FOR_DRIFT - 1]), 0, 0.0
    while (near := beyond <= reach).sum() > taken:
        spread = robust_deviation(changes[near])
        allowed = DRIFT_SPREADS * float(np.sqrt(max(spread**2 - np.median(errors[near] ** 2), 0)))
        reach, taken = min(allowed, most), near.sum()
    return min(max(allowed, LEAST_DRIFT), most)


def robust_deviation(values: Floats) -> float:
    """Return the standard deviation as the median absolute deviation gives it for normal noise."""
    return 1.4826 * float(np.median(abs(values - np.median(values))))


def excess_p_value(outliers: Floats, trials: Floats) -> Floats:
    """Return the chance that outliers fall on one side as unevenly as these. A column is a side."""
    shares, total = trials / trials.sum(axis=1, keepdims=True), outliers.sum(axis=1, keepdims=True)
    return np.asarray(np.minimum(2 * bdtr(outliers, total.astype(int), shares).min(axis=1), 1))


def step_up_level(p: Floats, false_alarms: float = FALSE_ALARMS) -> float:
    """Return each row's level by Benjamini and Hochberg. With no change, it errs as seldom as Holm's."""
    levels = false_alarms * np.arange(1, len(p) + 1) / max(len(p), 1)
    return float(levels[np.sort(p) <= levels].max(initial=0.0))


def holm_level(p: Floats, false_alarms: float = FALSE_ALARMS) -> float:
    """Return the level at which to test each row for `false_alarms` over all, by Holm's step-down."""
    levels = false_alarms / np.arange(len(p), 0, -1)
    stops = np.flatnonzero(np.sort(p) > levels)
    return float(levels[stops[0]]) if len(stops) else false_alarms


def _logarithms(values: Floats, steps: Floats) -> tuple[Floats, Floats, Floats]:
    """The values' logarithms, each row's step as a share of its median, and its least variance."""
    positive = np.where(values > 0, values, steps[:, None] / 2)  # a printed 0 is at most half a step
    with np.errstate(over="ignore"):
        grain = np.minimum(steps / np.median(positive, axis=1), 1e6)  # lest the square overflow
    return np.log(positive), grain, _least_variance(grain)


def _least_variance(grain: Floats) -> Floats:
    """Equal printed values do not mean no noise: rounding alone has this variance."""
    return grain**2 / 12 + 1e-24


def _mean_and_reach(x: Floats, keep: Flags, grain: Floats) -> tuple[Floats, Floats]:
    """Each row's mean, and half of its interval with rounding. A row of one trial has no true interval."""
    n, mean, variance = _moments(x, keep)
    error = np.sqrt(np.maximum(variance, _least_variance(grain)) / n)
    return mean, margin(error, np.maximum(n - 1, 1)) + _rounding(grain, variance)


def _moments(x: Floats, keep: Flags) -> tuple[Floats, Floats, Floats]:
    n = keep.sum(axis=1).astype(float)
    mean = np.where(keep, x, 0).sum(axis=1) / n
    return n, mean, np.where(keep, (x - mean[:, None]) ** 2, 0).sum(axis=1) / np.maximum(n - 1, 1)


def _centre(values: Floats, keep: Flags, mean_log: Floats) -> Floats:
    """Clipped to the values themselves, so that equal ones come back exactly and zeros stay zero."""
    low, high = np.where(keep, values, np.inf).min(axis=1), np.where(keep, values, 0).max(axis=1)
    return np.clip(np.exp(mean_log), low, high)


def _rounding(grain: Floats, variance: Floats) -> Floats:
    """Up to half a step, fading as the noise grows to a whole step and averages the rounding out."""
    fade = np.clip(1 - np.sqrt(variance) / np.maximum(grain, 1e-300), 0, 1)
    return np.asarray(-np.log1p(-np.minimum(grain / 2, 0.5)) * fade)


def _inliers(x: Floats, floor: Floats, other: Floats | None = None) -> Flags:
    """False for gross outliers, a fifth of a side at most, by Rosner's generalised ESD test."""
    count = x.shape[1]
    keep = np.ones(x.shape, dtype=bool)
    rank = np.argsort(np.argsort(-abs(x - np.median(x, axis=1, keepdims=True)), axis=1), axis=1)
    lent, other_variance = 0, floor
    if other is not None:
        lent, other_variance = other.shape[1] - 1, _moments(other, np.ones(other.shape, dtype=bool))[2]
    most = count // 5
    for dropped in sorted({*range(1, min(most, 10) + 1), most} - {0}):
        rest = rank >= dropped
        _, mean, variance = _moments(x, rest)
        variance = np.maximum(variance, floor)
        own = count - dropped - 1
        # The other side's spread is trusted only as far as it resembles this side's.
        lent_variance = np.clip(other_variance, variance, 9 * variance)
        chance = OUTLIER_CHANCE / (count - dropped + 1) / 2
        pooled = (own * variance + lent * lent_variance) / (own + lent)
        fence = np.minimum(-stdtrit(own, chance) * variance**0.5, -stdtrit(own + lent, chance) * pooled**0.5)
        nearest = abs(x[rank == dropped - 1] - mean)
        found = nearest > fence * np.sqrt(1 + 1 / (own + 1))
        keep[found] = rest[found]
    return keep


def _among(x: Floats, other: Floats, kept: Flags) -> Flags:
    """Trials that lie among the other side's. They are no outliers, but a mode that both sides may have."""
    reach = abs(x - np.median(x, axis=1, keepdims=True)) / 4
    low = np.where(kept, other, np.inf).min(axis=1, keepdims=True)
    high = np.where(kept, other, -np.inf).max(axis=1, keepdims=True)
    return np.asarray((x > low - reach) & (x < high + reach))


def _crossed(x: Floats, y: Floats) -> Flags:
    """The same for pairs: the trial that is further from its own side lies with the other's typical value."""
    centre_x, centre_y = np.median(x, axis=1, keepdims=True), np.median(y, axis=1, keepdims=True)
    off_x, off_y = abs(x - centre_x), abs(y - centre_y)
    return np.asarray(np.where(off_x > off_y, abs(x - centre_y) < off_x / 4, abs(y - centre_x) < off_y / 4))
