"""Turns pairs of samples into speed-ups, intervals and verdicts, with false alarms controlled over all.

A row's interval is its own t interval, with two biases added at each end, since no repeat removes them.

- Rounding is up to half of the last printed digit, or of the clock's tick, on each side.
- Drift, for sides that did not run in rounds, is the largest of three allowances: that which the suite's rows
  show, the device noise times the share of trials that ran in other places, and the scatter of a lone trial's
  processes. If the suite shows none, `LEAST_DRIFT` is added to the margin in squares.

The test is against no change, once the biases are taken off, except for the first `LEAST_DRIFT` of the
suite's drift. It uses shared variances, which never narrow an interval. Holm's method corrects it, separately
for the rows that gate and those that do not.

A row is `faster` or `slower` if it passes that test, its interval leaves out 1, and its estimate is past the
threshold. The whole interval need not be. It is `same` if the whole interval is within the threshold.

The trials' means are judged in the same way. The verdict by the medians stands, except in these cases:

- The means are `slower`, and clearly worse than the medians. The row is `slower`, and shows the means.
- The means are `faster` and clearly apart from medians that are `same` or `unsure`. The row is `faster`.
- The medians changed, and the means' interval is wholly on the other side of 1. The row is `unsure`.
- The medians changed, and the means surely moved by less than half as much time. The row shows the means, and
  is `unsure` unless they give the same verdict.
- The medians are `faster`, but the variant's mean is past the baseline's longest trial. The row is `unsure`.
- The medians are `same`, and the means are not. The row is `unsure`.

A row with outliers is `same` only if it is so with every trial counted, and its plain means agree too. If one
side has clearly more slow outliers, by a binomial test, every trial counts and that side is the slower one.
A variant with two more slow outliers than the baseline is not `faster` unless it is so in total.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from analysis.compare import statistics
from analysis.compare.looks import Criteria, too_few_for_a_change
from analysis.compare.medians import mean
from analysis.compare.statistics import LEAST_DRIFT, Floats, Ratios
from analysis.model.labels import ratio
from analysis.model.measurements import Better
from analysis.model.results import Verdict

MOST_ITERATIONS = 1000  # no advice is given past this
SURE_OF_ROUNDING = 20  # trials
LEAST_GAP = 0.01  # between the speed-ups by median and by mean, for the mean to tell anything new


class Runs(NamedTuple):
    """Two runs made apart. The rows that share this show together how far such runs differ."""

    suite: Hashable
    most_drift: float


class Means(NamedTuple):
    """Each trial's mean, beside the median that a `Contrast` holds."""

    baseline: Sequence[float]
    variant: Sequence[float]
    steps: tuple[float, float] = (0.0, 0.0)


class Contrast(NamedTuple):
    """The two samples behind one row, and how to test them.

    Values are finite and not negative. It is a tuple, since there can be hundreds of thousands.
    """

    baseline: Sequence[float]
    variant: Sequence[float]
    better: Better = Better.LOWER
    metric: str = ""  # rows of one metric share what they know about variance
    gates: bool = True
    paired: bool = False
    steps: tuple[float, float] = (0.0, 0.0)  # the last digit or tick on each side; positive if a value is 0
    device_noise: float = 0.0  # what the sides' nodes or GPUs, or their lone runs, may differ by
    shown: tuple[float, float] | None = None  # the two values to show, where they are not geometric means
    runs: Runs | None = None  # None where the sides met the same conditions, as in rounds
    means: Means | None = None
    mixture: str | None = None  # what shows that the repeats are of several things, so that none is `same`


class Judgement(NamedTuple):
    """One row's values, speed-up, interval and verdict."""

    baseline_value: float
    value: float
    speedup: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    reason: str | None = None
    needed: int | None = None
    by_means: bool = False  # the values and the verdict come from the contrast's `means`
    widest: tuple[float, float] | None = None  # the ends of its intervals by median, mean and every trial
    settled: bool = False  # more trials are of no use
    cleared: bool = False  # as in a `Row`


class _Margins(NamedTuple):
    """One row's change and the margins around it, as logarithms in which positive is better."""

    change: float
    margin: float  # half of the row's own interval
    corrected_margin: float  # what `change` must exceed, after the correction for all rows
    error: float
    rounding: float
    drift: float  # what the sides may differ by for having run apart; it widens the interval
    bias: float  # the part of `rounding` and `drift` that is taken off the change before it is tested


class _Outliers(NamedTuple):
    """The trials that one row left out. Each count is for the baseline, then the variant."""

    left_out: Sequence[int]
    slow: Sequence[int]
    excess: Verdict | None  # what the slow ones show, where one side has clearly more


def judge(contrasts: Sequence[Contrast], criteria: Criteria) -> list[Judgement]:
    """Judge all contrasts together, in their order."""
    if not contrasts:
        return []
    found = _estimates(contrasts)
    drifts = _drifts(contrasts, found)
    judgements = _with_outliers(contrasts, found, drifts, criteria)
    # The means are corrected as a family of their own, so that they cost the medians no power.
    by_mean = {
        index: c._replace(baseline=c.means.baseline, variant=c.means.variant, steps=c.means.steps, shown=None)
        for index, c in enumerate(contrasts)
        if c.means
    }
    if by_mean:
        rows = list(by_mean.values())
        totals = _with_outliers(rows, _estimates(rows), drifts[list(by_mean)], criteria)
        for index, total in zip(by_mean, totals, strict=True):
            typical = judgements[index]
            judgements[index] = _widened(
                _with_means(contrasts[index], typical, total, drifts[index]), typical.widest, total.widest
            )
    return [_with_mixture(found, c.mixture) for found, c in zip(judgements, contrasts, strict=True)]


def _with_mixture(found: Judgement, mixture: str | None) -> Judgement:
    """A change in a small part of a mixture moves neither median nor mean, however many trials there are."""
    if mixture and found.verdict is Verdict.SAME:
        unsure = found._replace(verdict=Verdict.UNSURE, settled=True)
        return noted(unsure, f"{mixture}, so a change could hide among them")
    return found


def _widened(found: Judgement, *intervals: tuple[float, float] | None) -> Judgement:
    """The judgement, with `widest` reaching over these intervals, which only a look has."""
    ends = [end for interval in intervals for end in interval or ()]
    return found._replace(widest=(min(ends), max(ends))) if ends else found


def _with_means(contrast: Contrast, typical: Judgement, total: Judgement, drift: float) -> Judgement:
    """One judgement from those of the trials' medians and means. Stalls move only the mean."""
    if not (total.speedup and total.low and total.high):
        return typical
    if not (typical.speedup and typical.low and typical.high):
        return total._replace(by_means=True)
    by_mean = f"{ratio(total.speedup)}x by the mean of each trial's repeats"
    by_median = f"judged by the mean of each trial's repeats; their median gives {ratio(typical.speedup)}x"
    gap = math.log(total.speedup / typical.speedup)
    apart = abs(gap) > max(LEAST_GAP, math.log(total.high / total.low) / 2 - drift)
    if apart and _mean_overrules(typical.verdict, total.verdict, gap):
        return noted(total._replace(by_means=True), by_median)
    if typical.verdict in (Verdict.FASTER, Verdict.SLOWER):
        if (total.high < 1 < typical.low) or (typical.high < 1 < total.low):
            note = f"the typical repeat is {typical.verdict}, but the total is not: {by_mean}"
            return noted(typical._replace(verdict=Verdict.UNSURE), note)
        if _only_the_median_moved(contrast, typical, total):
            verdict = total.verdict if total.verdict is typical.verdict else Verdict.UNSURE
            return noted(total._replace(by_means=True, verdict=verdict), by_median)
    if typical.verdict is Verdict.FASTER and _longer_in_all(contrast):
        note = "the typical repeat is faster, but stalls make the trials longer in total"
        return noted(typical._replace(verdict=Verdict.UNSURE), note)
    if typical.verdict is Verdict.SAME and total.verdict is not Verdict.SAME:
        note = f"the median is the same, but the total may not be: {by_mean}"
        unsure = typical._replace(
            verdict=Verdict.UNSURE, reason=note, needed=total.needed, settled=total.settled
        )
        return noted(unsure, total.reason)
    return noted(typical, by_mean) if apart and typical.verdict is not total.verdict else typical


def _mean_overrules(typical: Verdict, total: Verdict, gap: float) -> bool:
    """Whether the mean shows a change that the median does not, or a worse slowdown (a `gap` below 0)."""
    if total is Verdict.SLOWER:
        return gap < 0 or typical is not Verdict.SLOWER
    return total is Verdict.FASTER and typical in (Verdict.SAME, Verdict.UNSURE)


def _only_the_median_moved(contrast: Contrast, typical: Judgement, total: Judgement) -> bool:
    """Whether the mean surely moved by less than half as much time as the median did.

    A change of the typical repeat moves the mean as far, however long the stalls or the warm-up are. A median
    that lies between two levels, as ticks or cache hits make, jumps when their shares change a little.
    """
    power = -1 if contrast.better is Better.HIGHER else 1
    if not (typical.baseline_value and typical.value and total.baseline_value and total.low and total.high):
        return False
    step = typical.value**power - typical.baseline_value**power
    furthest = total.baseline_value**power * (1 / (total.low if step > 0 else total.high) - 1)
    return bool(furthest / step < 0.5)


def _longer_in_all(contrast: Contrast) -> bool:
    """Whether the variant's trials together take longer than as many of the baseline's longest would."""
    assert contrast.means
    before, after, _ = contrast.means
    if contrast.better is Better.HIGHER:
        return mean(after, rate=True) < min(before)
    return mean(after) > max(before)


def _with_outliers(
    contrasts: Sequence[Contrast], found: Ratios, drifts: Floats, criteria: Criteria
) -> list[Judgement]:
    """Outliers are left out to see a change, but never to call it `same`, nor where one side has too many."""
    judgements = _judgements(contrasts, found, drifts, criteria)
    left_out = (found.above + found.below).astype(int)
    trimmed = np.flatnonzero(left_out.any(axis=1))
    if not len(trimmed):
        return judgements
    rows = [contrasts[index] for index in trimmed.tolist()]
    lower = np.array([[c.better is Better.LOWER] for c in rows])
    slow = np.where(lower, found.above[trimmed], found.below[trimmed]).astype(int)
    excesses = _excesses(rows, slow, criteria.false_alarms)
    # The median that a curve shows would hide an excess.
    rows = [row._replace(shown=None) if excess else row for row, excess in zip(rows, excesses, strict=True)]
    wholes = _judgements(rows, _estimates(rows, trim=False), drifts[trimmed], criteria)
    for place, index in enumerate(trimmed.tolist()):
        outliers = _Outliers(left_out[index].tolist(), slow[place].tolist(), excesses[place])
        both = judgements[index], wholes[place]
        weighed = _weighed(rows[place], *both, outliers, criteria.threshold)
        judgements[index] = _widened(weighed, *(each.widest for each in both))
    return judgements


def _weighed(
    contrast: Contrast, trimmed: Judgement, whole: Judgement, outliers: _Outliers, threshold: float
) -> Judgement:
    """One judgement from those without the outliers and with them."""
    ours, theirs = outliers.slow
    if outliers.excess and _shows(whole, outliers.excess, threshold):
        note = f"{theirs} of {len(contrast.variant)} trials are far slower than the rest"
        note += f", against {ours} of {len(contrast.baseline)} in the baseline"
        return whole._replace(verdict=outliers.excess, reason=note, needed=None)
    # Logarithms make little of a rare trial that takes very long, so the plain totals have a say too.
    rate = contrast.better is Better.HIGHER
    before, after = mean(contrast.baseline, rate), mean(contrast.variant, rate)
    note = _left_out(contrast, *outliers.left_out)
    if trimmed.verdict is Verdict.SAME:
        if whole.verdict is Verdict.SAME and max(before, after) <= min(before, after) * (1 + threshold):
            return whole
    elif trimmed.verdict is not Verdict.FASTER or theirs < ours + 2 or (after > before) == rate:
        return noted(trimmed, note)
    note += f", and only the rest are {'the same' if trimmed.verdict is Verdict.SAME else 'faster'}"
    return trimmed._replace(
        verdict=Verdict.UNSURE, reason=f"{note}; more iterations would tell whether that is chance"
    )


def _excesses(contrasts: Sequence[Contrast], slow: Floats, false_alarms: float) -> list[Verdict | None]:
    """`slower` where the variant has clearly more slow outliers, and `faster` where the baseline has."""
    trials = np.array([(len(c.baseline), len(c.variant)) for c in contrasts], dtype=float)
    p, rates = statistics.excess_p_value(slow, trials), slow / trials
    # A row with too few outliers ever to show an excess needs no share of the false alarms.
    possible = 2 * (trials.min(axis=1) / trials.sum(axis=1)) ** slow.sum(axis=1) <= false_alarms
    # Slow trials show in every row at once, so the rows bear each other out.
    clear = p <= statistics.step_up_level(p[possible], false_alarms)
    verdicts = [Verdict.SLOWER if theirs > ours else Verdict.FASTER for ours, theirs in rates]
    return [verdict if sure else None for verdict, sure in zip(verdicts, clear, strict=True)]


def _shows(found: Judgement, change: Verdict, threshold: float) -> bool:
    if not (found.speedup and found.low and found.high):
        return False
    if change is Verdict.SLOWER:
        return found.high < 1 and found.speedup * (1 + threshold) < 1
    return found.low > 1 and found.speedup > 1 + threshold


def _left_out(contrast: Contrast, baseline: int, variant: int) -> str:
    count, noun = baseline + variant, "round" if contrast.paired else "trial"
    where = "" if baseline and variant else " of the baseline" if baseline else " of the variant"
    return f"{count} outlying {noun}{'s' if count > 1 else ''} left out{'' if contrast.paired else where}"


def noted(found: Judgement, note: str | None) -> Judgement:
    """Return the judgement with a note after its reason."""
    return found._replace(reason="; ".join(filter(None, [found.reason, note])))


def _estimates(contrasts: Sequence[Contrast], trim: bool = True) -> Ratios:
    """Rows of one shape are estimated together."""
    groups = _groups(contrasts, lambda c: (len(c.baseline), len(c.variant), c.paired))
    parts = []
    for group in groups:
        rows = [contrasts[index] for index in group]
        baseline, variant = (
            np.array([c.baseline for c in rows], float),
            np.array([c.variant for c in rows], float),
        )
        steps = np.array([c.steps for c in rows])
        parts.append(statistics.estimate_ratios(baseline, variant, steps, rows[0].paired, trim))
    order = np.argsort(np.concatenate(groups))
    found = Ratios(*(np.concatenate(field)[order] for field in zip(*parts, strict=True)))
    return found._replace(change=found.change * [1 if c.better is Better.HIGHER else -1 for c in contrasts])


def _testable(contrasts: Sequence[Contrast], found: Ratios) -> tuple[list[int], list[Contrast], Ratios]:
    """The rows with two trials a side: their places, their contrasts and their estimates."""
    places = np.flatnonzero(found.freedoms.min(axis=1) > 0)
    rows = [contrasts[index] for index in places.tolist()]
    return places.tolist(), rows, Ratios(*(field[places] for field in found))


def _drifts(contrasts: Sequence[Contrast], found: Ratios) -> Floats:
    """For each row, the larger of its known device noise and the drift that its suite shows."""
    places, rows, found = _testable(contrasts, found)
    errors, freedoms = statistics.standard_error(found.variances, found.weights, found.freedoms)
    margins, drifts = statistics.margin(errors, freedoms), np.zeros(len(contrasts))
    for group in _groups(rows, lambda c: c.runs):
        if runs := rows[group[0]].runs:
            drift = statistics.drift(
                found.change[group], errors[group], margins[group], math.log1p(runs.most_drift)
            )
            drifts[np.take(places, group)] = drift
    return np.maximum(drifts, np.log1p([c.device_noise for c in contrasts]))


def _judgements(
    contrasts: Sequence[Contrast], found: Ratios, drifts: Floats, criteria: Criteria
) -> list[Judgement]:
    places, rows, testable = _testable(contrasts, found)
    tests = dict(zip(places, _tests(rows, testable, drifts[places], criteria), strict=True))
    centres = zip(found.baseline.tolist(), found.variant.tolist(), strict=True)
    return [
        _judgement(contrast, contrast.shown or values, tests.get(index), criteria)
        for index, (contrast, values) in enumerate(zip(contrasts, centres, strict=True))
    ]


def _tests(
    contrasts: Sequence[Contrast], found: Ratios, drifts: Floats, criteria: Criteria
) -> Iterable[_Margins]:
    variances, freedoms = found.variances.copy(), found.freedoms.copy()
    for group in _groups(contrasts, lambda c: (c.metric, c.gates, c.paired)):
        variances[group], freedoms[group] = statistics.share_variances(variances[group], freedoms[group])
    error, freedom = statistics.standard_error(variances, found.weights, freedoms)
    # The least drift only widens the interval, and so costs a large suite no power.
    least = np.array([min(LEAST_DRIFT, c.runs.most_drift) if c.runs else 0.0 for c in contrasts])
    known = np.log1p([c.device_noise for c in contrasts])
    bias = found.rounding + np.maximum(drifts - least, known)
    p = statistics.p_value(abs(found.change) - bias, error, freedom)
    level: Floats = np.empty(len(p))
    too_few = np.zeros(len(p), dtype=bool)
    for group in _groups(contrasts, lambda c: c.gates):
        level[group] = statistics.holm_level(p[group], criteria.false_alarms)
        if criteria.stopping:
            rows = len(group) * criteria.stopping.variants
            too_few[group] = [too_few_for_a_change(_trials(contrasts[index]), rows) for index in group]
    # The margin rests on the row's own trials alone, so that it holds whatever the other rows are.
    own_error, own_freedom = statistics.standard_error(found.variances, found.weights, found.freedoms)
    margin = statistics.margin(own_error, own_freedom, criteria.miss)
    # Drift too small to be seen is one more source of noise, and adds as such: in squares.
    columns = (
        found.change,
        margin,
        np.where(too_few, np.inf, statistics.margin(error, freedom, level)),
        own_error,
        found.rounding,
        np.maximum(drifts, np.hypot(margin, least) - margin),
        bias,
    )
    return map(_Margins._make, np.column_stack(columns).tolist())


def _judgement(
    contrast: Contrast, values: tuple[float, float], test: _Margins | None, criteria: Criteria
) -> Judgement:
    over, under = values if contrast.better is Better.LOWER else values[::-1]
    speedup = over / under if under and 1e-100 < over / under < 1e100 else None
    if test is None:
        reason = "one trial cannot tell a change from noise; run 5 iterations or more, each a new process"
        return Judgement(*values, speedup, None, None, Verdict.UNSURE, reason, 5)
    limit, reach = math.log1p(criteria.threshold), test.margin + test.rounding + test.drift
    shown = test.change if speedup is None else math.log(speedup)
    low, high = min(test.change - reach, shown), max(test.change + reach, shown)
    clear = abs(test.change) - test.bias >= test.corrected_margin
    verdict, why, needed = Verdict.UNSURE, None, None
    if clear and min(abs(test.change), abs(shown)) > limit and (low > 0 or high < 0):
        verdict = Verdict.FASTER if low > 0 else Verdict.SLOWER
    elif -limit <= low and high <= limit and speedup is not None:
        verdict = Verdict.SAME
    stuck = criteria.stopping is not None and _is_stuck(contrast, test, limit)
    if speedup is None:
        return Judgement(
            *values, None, None, None, verdict, "a value that reads 0 gives no ratio", settled=stuck
        )
    ends = min(math.exp(max(low, -700)), speedup), max(math.exp(min(high, 700)), speedup)
    if criteria.stopping:
        why = _limit_of_trials(test) if stuck and verdict is Verdict.UNSURE else None
        return Judgement(*values, speedup, *ends, verdict, why, widest=ends, settled=stuck)
    if verdict is Verdict.UNSURE:
        why, needed = _advice(test, limit, _trials(contrast))
    return Judgement(*values, speedup, *ends, verdict, why, needed)


def _is_stuck(contrast: Contrast, test: _Margins, limit: float) -> bool:
    """A bias past the threshold rules `same` out, and one past any likely change rules out the rest.

    Rounding fades as readings spread over several digits or ticks, which a few trials may not yet show.
    """
    is_known = _trials(contrast) >= SURE_OF_ROUNDING or len({*contrast.baseline, *contrast.variant}) == 1
    return test.drift + (test.rounding if is_known else 0) > max(limit, abs(test.change) + 2 * test.error)


def _trials(contrast: Contrast) -> int:
    return min(len(contrast.baseline), len(contrast.variant))


def _limit_of_trials(test: _Margins) -> str:
    """Why no number of trials would settle a row that has a bias."""
    if test.drift > test.rounding:
        return "within what separate runs, nodes or GPUs differ by; pair the trials to settle it"
    return "the values have too few digits, or come from too coarse a clock, to tell"


def _advice(test: _Margins, limit: float, trials: int) -> tuple[str, int | None]:
    """What would probably settle an `unsure`, if the noise stays as it is."""
    size, bias = abs(test.change), test.rounding + test.drift
    likely = max(0.0, size - test.error)  # a noisy estimate overstates the change
    if size > limit:
        room, margin = max(likely, limit) - bias, max(test.corrected_margin, test.margin)
    else:
        room, margin = limit - bias - likely, test.margin
    if room <= 0 and bias:
        return _limit_of_trials(test), None
    # More trials also shrink the t factor towards the normal one; 1.28 errors more make success likely.
    spread = test.error * (min(margin / test.error, 1.96 * max(1.0, margin / test.margin)) + 1.28)
    needed = max(math.ceil(trials * min(spread / max(room, 1e-12), 1e3) ** 2) + 2, trials + 1)
    if needed > MOST_ITERATIONS:
        return f"too noisy to settle in {MOST_ITERATIONS} iterations", None
    return f"about {needed} iterations would settle it", needed


def _groups(contrasts: Sequence[Contrast], key: Callable[[Contrast], Hashable]) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for index, contrast in enumerate(contrasts):
        groups.setdefault(key(contrast), []).append(index)
    return list(groups.values())
