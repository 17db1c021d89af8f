"""Weighs a row's verdict by the trials' medians against that by their means.

The verdict by the medians stands, except in these cases:

- The means are `slower`, and clearly worse than the medians. The row is `slower`, and shows the means.
- The means are `faster` and clearly apart from medians that are `same` or `unsure`. The row is `faster`.
- The medians changed, and the means' interval is wholly on the other side of 1. The row is `unsure`.
- The medians changed, and the means surely moved by less than half as much time. The row shows the means, and
  is `unsure` unless they give the same verdict.
- The medians are `faster`, but the variant's mean is past the baseline's longest trial. The row is `unsure`.
- The medians are `same`, and the means are not. The row is `unsure`.
"""

import math

from analysis.compare.contrasts import Contrast, Judgement, noted
from analysis.compare.medians import mean
from analysis.model.labels import ratio
from analysis.model.measurements import Better
from analysis.model.results import Verdict

LEAST_GAP = 0.01  # between the speed-ups by median and by mean, for the mean to tell anything new


def with_means(contrast: Contrast, typical: Judgement, total: Judgement, drift: float) -> Judgement:
    """Return one judgement from those of the trials' medians and means. Stalls move only the mean."""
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
