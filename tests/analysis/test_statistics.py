import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from analysis.compare.contrasts import Contrast
from analysis.compare.looks import Criteria
from analysis.compare.medians import filtered_median, printed_step, reduce_repeats
from analysis.compare.statistics import holm_level, share_variances
from analysis.compare.verdicts import judge
from analysis.model.measurements import Better
from analysis.model.results import Verdict


def one(a, b, **fields):
    return judge([Contrast(a, b, **fields)], Criteria(0.02))[0]


def suite(a, b, **fields):
    return judge(
        [Contrast(x, y, **fields) for x, y in zip(a.tolist(), b.tolist(), strict=True)], Criteria(0.02)
    )


@pytest.mark.parametrize(("n", "m"), [(2, 2), (5, 5), (4, 12), (30, 30)])
def test_the_interval_is_scipys_welch_interval(times, n, m):
    a, b = times(1.0, n, 0.05), times(0.8, m, 0.1)
    expected = stats.ttest_ind(np.log(a), np.log(b), equal_var=False).confidence_interval()
    found = one(a, b)
    assert (found.low, found.high) == pytest.approx(np.exp(expected), rel=1e-9)
    assert (found.baseline_value, found.value) == pytest.approx((stats.gmean(a), stats.gmean(b)))


def test_the_paired_interval_is_scipys(times):
    a, b = times(1.0, 8, 0.05), times(0.8, 8, 0.05)
    expected = stats.ttest_rel(np.log(b), np.log(a)).confidence_interval()
    found = one(a, b, paired=True, better=Better.HIGHER)
    assert (found.low, found.high) == pytest.approx(np.exp(expected), rel=1e-9)


def test_a_lone_row_changes_exactly_when_scipys_test_says_so(times):
    seen = set()
    for _ in range(150):
        a, b = times(1.0, 4, 0.1), times(1.15, 4, 0.1)
        significant = stats.ttest_ind(np.log(a), np.log(b), equal_var=False).pvalue < 0.05
        assert (one(a, b).verdict is Verdict.SLOWER) == significant
        seen.add(bool(significant))
    assert seen == {True, False}


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("n", [3, 5, 10, 30])
@pytest.mark.parametrize("freedom", [3, 1000])
def test_intervals_cover_the_true_ratio(rng, n, paired, freedom):
    a, b = np.exp(0.03 * rng.standard_t(freedom, (2, 3000, n)))
    covered = np.mean([row.low <= 1 / 1.2 <= row.high for row in suite(a, 1.2 * b, paired=paired)])
    assert 0.93 <= covered <= (0.97 if n > 3 else 0.98)


def test_unchanged_suites_rarely_alarm_and_slowdowns_are_found(rng):
    alarms, found = 0, []
    for _ in range(400):
        a, b = np.exp(rng.normal(size=(2, 60, 5)) * 0.01 * np.exp(rng.normal(0, 0.5, (60, 1))))
        b[:6] *= 1.05
        slower = [row.verdict is Verdict.SLOWER for row in suite(a, b)]
        alarms += any(slower[6:])
        found += slower[:6]
    assert alarms <= 16  # 2.5% of 400, and two standard deviations
    assert np.mean(found) > 0.8  # without shared variances it is below 0.7


def test_holm_steps_down_and_stops_at_the_first_miss():
    p = np.array([0.024, 0.012, 0.0165, 0.9])
    assert list(p <= holm_level(p)) == [True, True, True, False]
    p = np.array([0.001, 0.02, 0.021, 0.022])
    assert list(p <= holm_level(p)) == [True, False, False, False]


def test_a_noisy_row_among_quiet_ones_keeps_its_variance(rng):
    variances = rng.chisquare(4, (50, 2)) * 1e-6
    variances[0] = 1e-2
    shared, freedoms = share_variances(variances, np.full((50, 2), 4.0))
    assert shared[0] == pytest.approx(1e-2) and list(freedoms[0]) == [4, 4]
    assert shared[1:].std() < variances[1:].std() and (freedoms[1:] > 4).all()


def test_rows_that_do_not_gate_cost_the_others_nothing(times):
    row = Contrast([1.0, 1.02, 0.98, 1.01, 0.99], [1.04, 1.06, 1.02, 1.05, 1.03])
    others = [Contrast(times(1, 5, 0.05), times(1, 5, 0.05), metric="other") for _ in range(200)]
    assert judge([row, *others], Criteria(0.02))[0].verdict is Verdict.UNSURE
    assert (
        judge([row, *(c._replace(gates=False) for c in others)], Criteria(0.02))[0].verdict is Verdict.SLOWER
    )


@pytest.mark.parametrize(
    ("centre", "noise", "verdict"),
    [
        (1.0, 0.002, "same"),
        (1.01, 0.001, "same"),
        (1.03, 0.002, "slower"),
        (0.9, 0.01, "faster"),
        (1.0, 0.1, "unsure"),
    ],
)
def test_verdicts(times, centre, noise, verdict):
    assert one(times(1.0, 5, noise), times(centre, 5, noise)).verdict == verdict


@pytest.mark.parametrize("centre", [1.0, 1.04])
def test_the_advised_iterations_usually_settle_it(times, centre):
    settled = []
    while len(settled) < 100:
        first = one(times(1.0, 5, 0.04), times(centre, 5, 0.04))
        if first.verdict is Verdict.UNSURE:
            assert str(first.needed) in first.reason
            again = one(times(1.0, first.needed, 0.04), times(centre, first.needed, 0.04))
            settled.append(again.verdict is not Verdict.UNSURE)
    assert np.mean(settled) > 0.55


@pytest.mark.parametrize("paired", [False, True])
def test_one_stalled_trial_does_not_hide_a_slowdown(times, paired):
    found = one([*times(1.0, 4), 4.0], times(1.2), paired=paired)
    assert found.verdict is Verdict.SLOWER and "1 outlying" in found.reason
    assert found.speedup == pytest.approx(1 / 1.2, rel=0.01)


@pytest.mark.parametrize("paired", [False, True])
def test_two_modes_on_both_sides_are_not_a_slowdown(times, paired):
    a, b = [*times(1.0, 4, 1e-3), 1.5], [*times(1.5, 4, 1e-3), 1.0]
    assert one(a, b, paired=paired).verdict is Verdict.UNSURE


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        (0.01, 0.02, "unsure"),
        (0.1, 0.11, "unsure"),
        (0.05, 0.05, "unsure"),
        (0, 0, "unsure"),
        (0, 0.01, "unsure"),
        (0, 5, "slower"),
        (0.1, 0.2, "slower"),
        (7.25, 7.25, "same"),
    ],
)
def test_rounded_values_give_no_false_certainty(a, b, verdict):
    found = one([a] * 10, [b] * 10, steps=(0.01, 0.01))
    assert found.verdict == verdict
    assert (found.baseline_value, found.value) == (a, b)
    assert found.low < found.speedup < found.high if a else found.speedup is None


def test_repeats_in_a_cycle_count_each_phase():
    assert reduce_repeats([2, 1, 2, 1, 90, 1, 2], period=2) == 1.5
    assert reduce_repeats([2.0, 1.0, 2.1, 1.1, 1.9]) == pytest.approx(1.525)
    assert reduce_repeats([90, 1.0, 1.1, 1.2, 1.3]) == 1.2
    assert reduce_repeats([3, 1], period=5) == 2


@pytest.mark.parametrize(
    ("values", "step"),
    [([2.0, 3.0], 0.01), ([0.07, 1.1], 0.01), ([1.5, 0.1234], 1e-4), ([3e-9], 1e-9), ([math.pi], 0)],
)
def test_printed_step(values, step):
    assert printed_step(values) == pytest.approx(step, rel=1e-9, abs=0)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.integers(0, 30).map(lambda n: n / 100), min_size=4, max_size=14))
def test_the_filtered_median_is_numpys(values):
    array = np.array(values)
    low, high = np.percentile(array, [25, 75])
    kept = array[(array >= low - 1.5 * (high - low)) & (array <= high + 1.5 * (high - low))]
    assert filtered_median(values) == np.median(kept)
