"""Says of each row at a look whether it is settled, and what is known of one that is still `unsure`."""

import math
from collections.abc import Sequence

from analysis.compare.contrasts import Contrast, Judgement, Means, noted
from analysis.compare.looks import criteria_at
from analysis.compare.verdicts import judge
from analysis.model.measurements import Better
from analysis.model.results import Verdict
from analysis.model.trials import LOOKS, Stopping


def judge_look(contrasts: Sequence[Contrast], threshold: float, stopping: Stopping) -> list[Judgement]:
    """Judge one variant's rows, at the levels that their number of rounds allows."""
    rounds = max((min(len(c.baseline), len(c.variant)) for c in contrasts), default=0)
    criteria = criteria_at(rounds, threshold, stopping)

    def judged(rows: Sequence[Contrast]) -> list[Judgement]:
        return [
            _at_look(found, row, stopping) for found, row in zip(judge(rows, criteria), rows, strict=True)
        ]

    found = judged(contrasts)
    cold = [i for i, row in enumerate(contrasts) if found[i].verdict is Verdict.UNSURE and _starts_cold(row)]
    for index, warm in zip(cold, judged([_without_first(contrasts[i]) for i in cold]), strict=True):
        if warm.verdict is Verdict.SAME or (warm.cleared and not found[index].cleared):
            found[index] = noted(warm, "the first round is left out, as a cold start")
    return found


def _starts_cold(contrast: Contrast) -> bool:
    """Whether a trial of the first round is far slower than all later ones, as when it fills a cache.

    With it counted, equal sides would need a hundred rounds or more to be `same`.
    """
    sides = contrast.means[:2] if contrast.means else contrast[:2]
    if not contrast.paired or len(sides[0]) <= LOOKS[0] or min(map(min, sides)) <= 0:
        return False
    sign = 1 if contrast.better is Better.LOWER else -1
    costs = [[sign * math.log(value) for value in side] for side in sides]
    return any(first - max(later) > 2 * (max(later) - min(later)) for first, *later in costs)


def _without_first(contrast: Contrast) -> Contrast:
    means = contrast.means and Means(
        contrast.means.baseline[1:], contrast.means.variant[1:], contrast.means.steps
    )
    return contrast._replace(baseline=contrast.baseline[1:], variant=contrast.variant[1:], means=means)


def _at_look(found: Judgement, contrast: Contrast, stopping: Stopping) -> Judgement:
    """The judgement with `settled` decided, and with its bound in the reason if it is `unsure`."""
    if found.verdict is Verdict.SLOWER:
        return found._replace(settled=not _may_be_either_side(found, stopping.fail_over))
    too_few = contrast.trials < LOOKS[0]  # to have met a slower speed
    if found.verdict is Verdict.SAME and too_few:
        return noted(
            found._replace(verdict=Verdict.UNSURE), f"it looks the same, but that takes {LOOKS[0]} rounds"
        )
    if found.verdict is not Verdict.UNSURE:
        return found._replace(settled=True)
    if found.widest is None:
        return found._replace(needed=None)
    (low, high), limit = found.widest, stopping.fail_over
    cleared = stopping.gate_only and limit is not None and low * (1 + limit) >= 1 and not too_few
    found = found._replace(needed=None, settled=found.settled or cleared)
    if contrast.blind_spot:  # no interval bounds a change that hides there
        return found
    if cleared and limit is not None:
        return found._replace(reason=f"not slower by more than {100 * limit:g}%", cleared=True)
    return noted(found, _within(max(1 / low, high)))


def _may_be_either_side(found: Judgement, fail_over: float | None) -> bool:
    """Whether the interval holds the very slowdown that fails, so that more rounds may change the exit."""
    if fail_over is None or not (found.low and found.high):
        return False
    return found.low < 1 / (1 + fail_over) < found.high


def _within(ratio: float) -> str:
    bound = f"{100 * (ratio - 1):.1f}%" if ratio < 2 else f"a factor of {ratio:.2g}"
    return f"any change is within {bound}"
