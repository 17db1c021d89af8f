"""Estimates each row's change, and the margins that its interval and its test have.

A row's interval is its own t interval, with two biases added at each end, since no repeat removes them.

- Rounding is up to half of the last printed digit, or of the clock's tick, on each side.
- Drift, for sides that did not run in rounds, is the largest of three allowances: that which the suite's rows
  show, the device noise times the share of trials that ran in other places, and the scatter of a lone trial's
  processes. If the suite shows none, `LEAST_DRIFT` is added to the margin in squares.

The test is against no change, once the biases are taken off, except for the first `LEAST_DRIFT` of the
suite's drift. It uses shared variances, which never narrow an interval. Holm's method corrects it, separately
for the rows that gate and those that do not.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from analysis.compare import statistics
from analysis.compare.contrasts import Contrast
from analysis.compare.looks import Criteria, too_few_for_a_change
from analysis.compare.statistics import LEAST_DRIFT, Floats, Ratios
from analysis.model.measurements import Better


class Margins(NamedTuple):
    """One row's change and the margins around it, as logarithms in which positive is better."""

    change: float
    margin: float  # half of the row's own interval
    corrected_margin: float  # what `change` must exceed, after the correction for all rows
    error: float
    rounding: float
    drift: float  # what the sides may differ by for having run apart; it widens the interval
    bias: float  # the part of `rounding` and `drift` that is taken off the change before it is tested


def estimates(contrasts: Sequence[Contrast], trim: bool = True) -> Ratios:
    """Return each row's change and variances, with outliers left out if `trim`."""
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


def drifts_of(contrasts: Sequence[Contrast], found: Ratios) -> Floats:
    """Return, for each row, the larger of its known device noise and the drift that its suite shows."""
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


def margins_of(
    contrasts: Sequence[Contrast], found: Ratios, drifts: Floats, criteria: Criteria
) -> dict[int, Margins]:
    """Return the margins of each row that has two trials a side, by its place."""
    places, rows, testable = _testable(contrasts, found)
    return dict(zip(places, _tests(rows, testable, drifts[places], criteria), strict=True))


def _tests(
    contrasts: Sequence[Contrast], found: Ratios, drifts: Floats, criteria: Criteria
) -> Iterable[Margins]:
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
            too_few[group] = [too_few_for_a_change(contrasts[index].trials, rows) for index in group]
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
    return map(Margins._make, np.column_stack(columns).tolist())


def _groups(contrasts: Sequence[Contrast], key: Callable[[Contrast], Hashable]) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for index, contrast in enumerate(contrasts):
        groups.setdefault(key(contrast), []).append(index)
    return list(groups.values())
