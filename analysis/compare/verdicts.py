"""Turns pairs of samples into speed-ups, intervals and verdicts, with false alarms controlled over all.

A row is `faster` or `slower` if it passes the test in `margins`, its interval leaves out 1, and its
estimate is past the threshold. The whole interval need not be. It is `same` if the whole interval is within
the threshold. The trials' means are judged in the same way, and `means` says when they overrule the medians.

A row with outliers is `same` only if it is so with every trial counted, and its plain means agree too. If one
side has clearly more slow outliers, by a binomial test, every trial counts and that side is the slower one.
A variant with two more slow outliers than the baseline is not `faster` unless it is so in total.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analysis.compare import statistics
from analysis.compare.contrasts import Contrast, Judgement, noted
from analysis.compare.looks import Criteria
from analysis.compare.margins import Margins, drifts_of, estimates, margins_of
from analysis.compare.means import with_means
from analysis.compare.medians import mean
from analysis.compare.statistics import Floats, Ratios
from analysis.model.measurements import Better
from analysis.model.results import Verdict

MOST_ITERATIONS = 1000  # no advice is given past this
SURE_OF_ROUNDING = 20  # trials


class _Outliers(NamedTuple):
    """The trials that one row left out. Each count is for the baseline, then the variant."""

    left_out: Sequence[int]
    slow: Sequence[int]
    excess: Verdict | None  # what the slow ones show, where one side has clearly more


def judge(contrasts: Sequence[Contrast], criteria: Criteria) -> list[Judgement]:
    """Judge all contrasts together, in their order."""
    if not contrasts:
        return []
    found = estimates(contrasts)
    drifts = drifts_of(contrasts, found)
    judgements = _with_outliers(contrasts, found, drifts, criteria)
    # The means are corrected as a family of their own, so that they cost the medians no power.
    by_mean = {
        index: c._replace(baseline=c.means.baseline, variant=c.means.variant, steps=c.means.steps, shown=None)
        for index, c in enumerate(contrasts)
        if c.means
    }
    if by_mean:
        rows = list(by_mean.values())
        totals = _with_outliers(rows, estimates(rows), drifts[list(by_mean)], criteria)
        for index, total in zip(by_mean, totals, strict=True):
            typical = judgements[index]
            judgements[index] = _widened(
                with_means(contrasts[index], typical, total, drifts[index]), typical.widest, total.widest
            )
    return [_with_blind_spot(found, c.blind_spot) for found, c in zip(judgements, contrasts, strict=True)]


def _with_blind_spot(found: Judgement, blind_spot: str | None) -> Judgement:
    """Where a change would move neither median nor mean, no number of trials shows that there is none."""
    if blind_spot and found.verdict is Verdict.SAME:
        unsure = found._replace(verdict=Verdict.UNSURE, settled=True)
        return noted(unsure, f"{blind_spot}, so a change could hide among them")
    return found


def _widened(found: Judgement, *intervals: tuple[float, float] | None) -> Judgement:
    """The judgement, with `widest` reaching over these intervals, which only a look has."""
    ends = [end for interval in intervals for end in interval or ()]
    return found._replace(widest=(min(ends), max(ends))) if ends else found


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
    wholes = _judgements(rows, estimates(rows, trim=False), drifts[trimmed], criteria)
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


def _judgements(
    contrasts: Sequence[Contrast], found: Ratios, drifts: Floats, criteria: Criteria
) -> list[Judgement]:
    tests = margins_of(contrasts, found, drifts, criteria)
    centres = zip(found.baseline.tolist(), found.variant.tolist(), strict=True)
    return [
        _judgement(contrast, contrast.shown or values, tests.get(index), criteria)
        for index, (contrast, values) in enumerate(zip(contrasts, centres, strict=True))
    ]


def _judgement(
    contrast: Contrast, values: tuple[float, float], test: Margins | None, criteria: Criteria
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
        why, needed = _advice(test, limit, contrast.trials)
    return Judgement(*values, speedup, *ends, verdict, why, needed)


def _is_stuck(contrast: Contrast, test: Margins, limit: float) -> bool:
    """A bias past the threshold rules `same` out, and one past any likely change rules out the rest.

    Rounding fades as readings spread over several digits or ticks, which a few trials may not yet show.
    """
    is_known = contrast.trials >= SURE_OF_ROUNDING or len({*contrast.baseline, *contrast.variant}) == 1
    return test.drift + (test.rounding if is_known else 0) > max(limit, abs(test.change) + 2 * test.error)


def _limit_of_trials(test: Margins) -> str:
    """Why no number of trials would settle a row that has a bias."""
    if test.drift > test.rounding:
        return "within what separate runs, nodes or GPUs differ by; pair the trials to settle it"
    return "the values have too few digits, or come from too coarse a clock, to tell"


def _advice(test: Margins, limit: float, trials: int) -> tuple[str, int | None]:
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
