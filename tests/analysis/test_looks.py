"""Verdicts that hold however often they are looked at, and rows that say when more rounds are of no use."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from analysis.compare.comparison import compare
from analysis.compare.contrasts import Contrast, Means
from analysis.compare.looks import MISS, criteria_at, next_look
from analysis.compare.settling import judge_look
from analysis.compare.statistics import FALSE_ALARMS
from analysis.model.measurements import Better, Reading, Series
from analysis.model.trials import LOOKS, MeasuredPoint, MeasuredTrial, Question, Stopping

AUTO = Stopping(80)
GATE = Stopping(80, fail_over=0.05, gate_only=True)


def row(ratio, spread, rounds, stopping=AUTO, **fields):
    """A row whose rounds differ by `ratio`, give or take `spread`."""
    noise = stats.norm.ppf((np.arange(rounds) + 0.5) / rounds)
    contrast = Contrast([1.0] * rounds, (ratio * np.exp(spread * noise)).tolist(), paired=True, **fields)
    return judge_look([contrast], 0.02, stopping)[0]


@pytest.mark.parametrize("first", [3, 20, 30, 80, 1000])
def test_all_looks_together_spend_no_more_than_one_test_however_far_they_are_resumed(first):
    stopping, rounds, spent = Stopping(first, variants=7), 0, 0.0
    for most in (first, LOOKS[-1]):
        while rounds < most:
            rounds = next_look(rounds, most)
            spent += 7 * criteria_at(rounds, 0.02, stopping).false_alarms
    assert 0.9 * FALSE_ALARMS < spent <= FALSE_ALARMS * (1 + 1e-9)


def test_an_end_of_the_interval_misses_at_some_look_in_one_case_of_twenty():
    x = np.random.default_rng(0).normal(size=(20_000, 80))
    p = [stats.ttest_1samp(x[:, :n], 0, axis=1, alternative="less").pvalue for n in LOOKS if n <= 80]
    assert 0.04 < np.mean(np.min(p, axis=0) < MISS / 2) < 0.055


def test_asking_after_every_round_seldom_finds_a_change_that_is_not_there():
    rng, alarms = np.random.default_rng(1), 0
    for _ in range(100):  # at a fixed count's level, about a quarter of these would alarm
        old, new = rng.lognormal(0, 0.2, (2, 30)).tolist()
        looks = (judge_look([Contrast(old[:n], new[:n], paired=True)], 0.02, AUTO) for n in range(2, 31))
        alarms += any(found.verdict in ("faster", "slower") for (found,) in looks)
    assert alarms <= 5


def test_a_large_change_needs_only_the_rounds_that_rule_out_two_speeds():
    assert row(2, 0.02, 5).verdict == "slower"
    many = replace(AUTO, variants=60)
    assert (row(2, 1e-6, 5, many).verdict, row(2, 1e-6, 5, many).settled) == ("unsure", False)
    assert row(2, 0.02, 6, many).verdict == "slower"


def test_a_slowdown_near_the_limit_that_fails_is_not_settled():
    assert [row(ratio, 0.012, 10, GATE).settled for ratio in (1.03, 1.045, 1.055, 1.08)] == [
        True,
        False,
        False,
        True,
    ]
    assert row(1.045, 0.012, 10).settled


def test_a_gate_clears_a_row_only_if_its_total_is_cleared_too():
    assert row(1, 0.03, 10, GATE).reason == "not slower by more than 5%"
    stalls = row(1, 0.03, 10, GATE, means=Means([1.0] * 10, [1.0, 1.0, 1.0, 1.0, 1.6] * 2))
    assert (stalls.verdict, stalls.settled, stalls.cleared) == ("unsure", False, False)
    assert not row(1, 0.03, 10, GATE, mixture="two groups").cleared


def test_what_no_rounds_can_settle_asks_for_none():
    coarse = row(1, 0, 5, steps=(0.1, 0.1))
    assert (coarse.verdict, coarse.settled) == ("unsure", True) and "too few digits" in coarse.reason
    ticks = Contrast([0.01] * 5, [0.01, 0.02, 0.01, 0.01, 0.02], paired=True, steps=(0.01, 0.01))
    assert not judge_look([ticks], 0.02, AUTO)[0].settled
    mixed = row(1, 0.001, 5, mixture="two groups")
    assert (mixed.verdict, mixed.settled) == ("unsure", True)


def test_same_takes_five_rounds_and_only_the_first_may_be_cold():
    assert [row(1, 0.001, rounds).verdict for rounds in (4, 5)] == ["unsure", "same"]
    assert not row(1, 0.001, 4, GATE).cleared
    steady = [1.001, 0.999, 1.0, 1.002, 0.998]
    cold, stalled = (Contrast(old, [1.0] * 6, paired=True) for old in ([3, *steady], [*steady, 3]))
    assert [judge_look([each], 0.02, AUTO)[0].verdict for each in (cold, stalled)] == ["same", "unsure"]


def test_a_gate_is_incomplete_where_the_change_skips_what_the_baseline_runs():
    ran = [MeasuredTrial(i, Reading([Series("", "t", "s", Better.LOWER, [1.0])])) for i in range(5)]
    points = [MeasuredPoint({"side": "a"}, ran), MeasuredPoint({"side": "b"}, [], skipped="no GPU")]
    statuses = [
        compare(points, Question("side", "a", fail_over=0.05, stopping=s)).exit_status for s in (AUTO, GATE)
    ]
    assert statuses == [0, 3]


def test_no_other_groups_trials_change_a_verdict():
    rng = np.random.default_rng(2)

    def point(group, side, rounds):
        values = rng.lognormal(0.03 * (side == "b"), 0.004 * (1 + group), (rounds, 9)).tolist()
        readings = (
            [Series(str(b), "t", "s", Better.LOWER, [v]) for b, v in enumerate(trial)] for trial in values
        )
        trials = [MeasuredTrial(i, Reading(series), round=str(i)) for i, series in enumerate(readings)]
        return MeasuredPoint({"group": group, "side": side}, trials)

    groups = [[point(group, side, LOOKS[group]) for side in "ab"] for group in range(8)]
    question = Question("side", "a", stopping=Stopping(80, variants=8))
    together = compare([point for group in groups for point in group], question).rows
    assert together == [found for group in groups for found in compare(group, question).rows]
    assert {found.verdict for found in together} == {"slower", "unsure"}
