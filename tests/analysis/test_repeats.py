"""`same` means that nothing got slower: stalls, outliers, coarse clocks, rates and trends."""

import json
from dataclasses import replace

import numpy as np
import pytest

from analysis import logs
from analysis.cli import compare_logs
from analysis.compare.comparison import compare
from analysis.compare.ticks import clock_tick
from analysis.model.measurements import Better, Series
from analysis.model.trials import Question, Stopping

ASK = Question("side", "old", fail_over=0.05)
STEP = np.arange(100)
STEADY = np.ones(100)
FORMS = {
    "seconds": lambda seconds, **fields: Series("", "time", "s", Better.LOWER, list(seconds), **fields),
    "ms": lambda seconds, **fields: Series("", "time", "ms", Better.LOWER, list(seconds * 1e3), **fields),
    "rate": lambda seconds, **fields: Series("", "speed", "", Better.HIGHER, list(64 / seconds), **fields),
}


@pytest.fixture
def judged(point):
    """Compares two arrays of seconds, trial by repeat."""

    def run(old, new, form="seconds", paired=True, **fields):
        points = [
            point(
                name, [[FORMS[form](t, **fields)] for t in side], rounds=range(len(side)) if paired else None
            )
            for name, side in (("old", old), ("new", new))
        ]
        return compare(points, ASK)

    return run


@pytest.fixture
def noisy(rng):
    return lambda steps, trials=5: 0.0123 * steps * rng.lognormal(0, 0.004, (trials, len(steps)))


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_any_stalls_that_add_to_the_total_are_slower_by_that_much(judged, noisy, rng, form, paired):
    patterns = [np.where(STEP % 10 == 9, 10, 1), np.where(STEP >= 60, 3, 1), np.where(STEP == 37, 30, 1)]
    patterns += [np.where(rng.permutation(100) < rng.integers(8, 45), rng.uniform(2, 9), 1) for _ in range(8)]
    for pattern in patterns:
        result = judged(noisy(STEADY), noisy(pattern), form, paired)
        (row,) = result.rows
        assert (row.verdict, result.exit_status) == ("slower", 1) and "mean" in row.reason
        assert row.speedup == pytest.approx(1 / pattern.mean(), rel=0.01)
        assert min(row.samples) <= row.value <= max(row.samples)
        assert judged(noisy(pattern), noisy(STEADY), form, paired).rows[0].verdict == "faster"
        unchanged = judged(noisy(pattern), noisy(pattern), form, paired).rows[0]
        assert unchanged.verdict == ("same" if (pattern > 1).sum() <= 10 else "unsure")


def test_stalls_in_only_some_trials_are_not_the_same(judged, noisy):
    for count in (1, 2, 3):
        new = noisy(STEADY)
        new[:count, 50] *= 100
        (row,) = judged(noisy(STEADY), new).rows
        assert row.verdict == "unsure" and "total" in row.reason


def test_the_total_decides_against_the_typical_repeat_only_for_the_worse(judged, noisy):
    stalling = np.where(STEP % 10 == 9, 10, 0.8)
    assert judged(noisy(STEADY), noisy(stalling)).rows[0].verdict == "slower"
    (row,) = judged(noisy(stalling), noisy(STEADY)).rows
    assert row.verdict == "unsure" and "typical repeat is slower" in row.reason


@pytest.mark.parametrize("form", FORMS)
def test_a_median_that_jumps_between_two_levels_is_not_the_change(judged, noisy, form):
    old, new = (np.where(hits > STEP, 1, 10) for hits in (51, 49))
    result = judged(noisy(old), noisy(new), form)
    assert (result.rows[0].speedup, result.exit_status) == (pytest.approx(0.97, abs=0.01), 0)
    assert judged(noisy(new), noisy(old), form).rows[0].speedup == pytest.approx(1.03, abs=0.01)


@pytest.mark.parametrize("form", FORMS)
def test_a_long_first_step_does_not_thin_out_a_change_of_the_others(judged, noisy, form):
    old, new = (np.where(STEP == 0, 3000, time) for time in (1, 2))
    (row,) = judged(noisy(old), noisy(new), form).rows
    assert (row.verdict, row.speedup) == ("slower", pytest.approx(0.5, abs=0.01))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("stalling", [1, 2, 3])
def test_erratic_stalls_that_outweigh_a_gain_are_not_faster(judged, noisy, form, stalling):
    new = noisy(0.8 * STEADY)
    new[:stalling, 9::10] *= 30
    (row,) = judged(noisy(STEADY), new, form).rows
    assert row.verdict == "unsure" and "total" in row.reason


@pytest.mark.parametrize("sizes", [None, [8]])
def test_slow_trials_are_found_however_many_benchmarks_show_them(point, rng, sizes):
    def side(name, slow):
        seconds = rng.lognormal(0, 0.004, (50, 30)) * np.where(np.arange(50) < slow, 10, 1)[:, None]
        return point(
            name,
            [
                [Series(str(i), "t", "s", Better.LOWER, [t], sizes) for i, t in enumerate(row)]
                for row in seconds
            ],
        )

    assert {row.verdict for row in compare([side("old", 0), side("new", 10)], ASK).rows} == {"slower"}


def test_a_small_slowdown_does_not_hide_stalls_from_the_gate(judged, noisy):
    assert judged(noisy(STEADY), noisy(np.where(STEP % 10 == 9, 5, 1.03))).exit_status == 1


def test_stalls_at_one_size_reach_the_curves_summary(point, noisy):
    def side(name, steps):
        tables = [Series("", "latency", "us", Better.LOWER, list(t), [8] * 100) for t in noisy(steps)]
        return point(name, [[table] for table in tables])

    rows = compare([side("old", STEADY), side("new", np.where(STEP < 10, 9, 1))], ASK).rows
    assert [(row.metric, row.verdict) for row in rows] == [("latency_us", "slower"), ("latency", "slower")]


SUMMARIES = {
    "pytest-benchmark": lambda stats: {"benchmarks": [{"name": "a", "stats": stats}]},
    "hyperfine": lambda stats: {"results": [{"command": "a", **stats}]},
    "Google Benchmark": lambda stats: {
        "context": {},
        "benchmarks": [{"name": f"a_{name}", "real_time": value} for name, value in stats.items()],
    },
}


@pytest.mark.parametrize("program", SUMMARIES)
def test_a_file_with_only_a_median_and_a_mean_shows_its_stalls(tmp_path, times, program):
    for name, total in (("old", 1), ("new", 1.9)):
        for index, time in enumerate(times(1)):
            document = SUMMARIES[program]({"median": time, "mean": time * total})
            (tmp_path / f"{name}{index}.json").write_text(json.dumps(document))
    (row,) = compare_logs(logs.load(f"{tmp_path}/old*", [f"new:{tmp_path}/new*"])).rows
    assert (row.verdict, row.speedup) == ("slower", pytest.approx(1 / 1.9, rel=0.01))


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("form", ["seconds", "rate"])
@pytest.mark.parametrize(
    ("slow", "trials"), [(1, 5), (2, 10), (3, 50), (7, 40), (10, 50), (12, 50), (20, 50)]
)
def test_slow_trials_on_one_side_are_never_the_same(judged, noisy, slow, trials, form, paired):
    steady, stalling = noisy(STEADY[:1], trials), noisy(STEADY[:1], trials)
    stalling[:slow] *= 10
    worse, better = judged(steady, stalling, form, paired), judged(stalling, steady, form, paired)
    expected = ("slower", 1, "faster") if slow > 5 else ("unsure", 0, "unsure")
    assert (worse.rows[0].verdict, worse.exit_status, better.rows[0].verdict) == expected


@pytest.mark.parametrize("form", ["seconds", "rate"])
@pytest.mark.parametrize(("slow", "verdict"), [(1, "faster"), (3, "unsure"), (8, "slower")])
def test_a_gain_that_slow_trials_take_back_is_not_faster(judged, noisy, slow, verdict, form):
    new = noisy(STEADY[:1] * 0.9, 40)
    new[:slow] *= 10
    assert judged(noisy(STEADY[:1], 40), new, form).rows[0].verdict == verdict


def test_an_excess_of_slow_trials_is_found_in_a_large_suite(point, rng):
    def side(name, table):
        return point(
            name, [[Series(str(i), "time", "s", Better.LOWER, [v]) for i, v in enumerate(t)] for t in table]
        )

    old, new = rng.lognormal(0, 0.004, (2, 50, 100))
    new[:10, 0] *= 10
    new[0, 1:50] *= 10
    verdicts = [row.verdict for row in compare([side("old", old), side("new", new)], ASK).rows]
    assert verdicts == ["slower", *["unsure"] * 49, *["same"] * 50]


def test_an_outlier_that_changes_nothing_is_counted_and_leaves_the_same(judged, noisy):
    new = noisy(STEADY[:1], 60)
    new[0] *= 1.1
    (row,) = judged(noisy(STEADY[:1], 60), new).rows
    assert (row.verdict, row.reason) == ("same", None)
    assert row.value == pytest.approx(np.exp(np.log(new).mean()))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("repeats", [1, 60])
@pytest.mark.parametrize("clock", ["running", "running since 1970", "restarted"])
@pytest.mark.parametrize("tick", [0.01, 0.004, 1 / 60])
def test_a_coarse_clock_gives_no_wrong_verdict(judged, rng, tick, clock, repeats, form):
    def readings(ticks):
        steps = ticks * tick * rng.lognormal(0, 0.005, (8, repeats))
        start = rng.uniform(0, 1e3, steps.shape) + (1.7e9 if "1970" in clock else 0)
        if clock == "restarted":  # every step starts on a tick
            start = (start // tick + 0.5) * tick
        return (start + steps) // tick * tick - start // tick * tick

    for old, new in [(2.6, 3.3), (2.48, 2.52), (2.52, 2.48), (3.3, 2.6), (2.6, 7.8)]:
        result = judged(readings(old), readings(new), form)
        (row,) = result.rows
        assert row.verdict in ("unsure", "slower" if new > old else "faster")
        assert new > 3 or result.exit_status == 0
        if new > 7 or (new == 3.3 and repeats > 1 and clock != "restarted"):
            assert row.verdict == "slower" and row.low < old / new * 1.03 and old / new < row.high * 1.03


@pytest.mark.parametrize(("old", "new"), [(0.03, 0.03), (0.02, 0.03), (0.03125, 0.03125)])
@pytest.mark.parametrize("form", ["seconds", "ms"])
def test_whole_ticks_of_a_common_clock_are_unsure_in_any_unit(judged, old, new, form):
    assert judged(np.full((5, 9), old), np.full((5, 9), new), form).rows[0].verdict == "unsure"


def test_fine_timings_have_no_tick(rng):
    for count in (5, 50):
        for noise in (1e-4, 1e-3, 1e-2, 0.3):
            for _ in range(50):
                old, new = rng.lognormal(0, noise, (2, count))
                assert not clock_tick(list(0.1 * old), list(0.2 * new), 1.0)
    slept = 8e-5 + rng.normal(0, 5e-6, (2, 20))
    assert not clock_tick(list(0.01 + slept[0]), list(0.02 + slept[1]), 1.0)


@pytest.mark.parametrize("period", [1, 2])
def test_rates_get_the_verdict_of_their_times(judged, noisy, rng, period):
    for new in [np.tile([0.6, 2.3], 50), *(np.tile(rng.uniform(0.3, 3, 2), 50) for _ in range(8))]:
        sides = noisy(STEADY), noisy(new)
        time, rate = (judged(*sides, form, period=period).rows[0] for form in ("seconds", "rate"))
        assert rate.verdict == time.verdict and rate.speedup == pytest.approx(time.speedup)
        assert rate.speedup == pytest.approx(1 / new.mean(), rel=0.01)


@pytest.mark.parametrize("form", ["seconds", "rate"])
@pytest.mark.parametrize(
    ("steps", "warned"),
    [
        (1 + np.exp(-STEP / 40), True),
        ((1 + np.exp(-STEP / 40)) * np.tile([1, 2], 50), True),
        (np.linspace(1, 1.3, 12), True),
        (1 + 9 * np.exp(-STEP / 2), False),
        (np.tile([1, 2], 50), False),
        (STEADY, False),
    ],
)
def test_repeats_that_still_trend_are_named(judged, noisy, steps, warned, form):
    warnings = judged(noisy(STEADY), noisy(steps), form).warnings
    assert [text.startswith("side=new: ") for text in warnings if "trend" in text] == [True] * warned


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("steps", [[1, 9, 80], [1, 1, 1, 50, 50], [1, 2] * 20, [5] * 8 + [1] * 2])
def test_repeats_in_separate_groups_are_never_the_same(judged, noisy, steps, form):
    result = judged(noisy(np.array(steps)), noisy(np.array(steps)), form)
    (row,) = result.rows
    assert (row.verdict, row.needed, result.exit_status) == ("unsure", None, 0)
    assert "separate groups" in row.reason and any("separate groups" in text for text in result.warnings)
    assert judged(noisy(np.array(steps)), noisy(2 * np.array(steps)), form).rows[0].verdict == "slower"


@pytest.mark.parametrize(("old", "new"), [(-3, 50), (5, -3), (-3, -3)])
@pytest.mark.parametrize(("limit", "status"), [(0.05, 3), (None, 0)])
def test_a_negative_value_passes_no_limit(point, old, new, limit, status):
    sides = [point(name, [[FORMS["seconds"]([value])]] * 5) for name, value in (("old", old), ("new", new))]
    assert compare(sides, Question("side", "old", fail_over=limit)).exit_status == status


@pytest.mark.parametrize(
    ("old", "new", "metrics", "status"),
    [
        ([1.01, 1.02, 1, 0.99, 1.01], [1.01, 1, 1.02, 2.01, 2.03], None, 3),
        ([1.01, 1.02, 1, 0.99, 1.01], [0.8, 1.21, 1.02, 0.91, 1.13], None, 0),
        ([0] * 5, [0, 0, 0.05, 0.05, 0.05], None, 3),
        ([0] * 5, [0] * 5, None, 0),
        ([1.001, 1.002, 1, 0.999, 1.001], [1.001, 1, 1.002, 1.001, 0.999], ["time", "latency"], 3),
    ],
)
def test_a_gate_does_not_pass_what_looks_slower_or_was_never_measured(point, old, new, metrics, status):
    sides = [
        point(name, [[FORMS["seconds"]([value])] for value in values], rounds=range(5))
        for name, values in (("old", old), ("new", new))
    ]
    stopping = Stopping(5, 1, fail_over=0.05, gate_only=True)
    assert compare(sides, replace(ASK, metrics=metrics, stopping=stopping)).exit_status == status


def test_a_programs_own_peak_memory_is_warned_of_like_any_metric(point, noisy):
    trials = [[Series("", "peak_memory", "B", Better.LOWER, list(t))] for t in noisy(np.array([1, 9, 80]))]
    result = compare([point(side, trials) for side in ("old", "new")], ASK)
    assert any("peak_memory: the repeats spread widely" in text for text in result.warnings)


@pytest.mark.parametrize(
    ("steps", "period"), [([30, 1, 1], 1), ([30] + [1] * 20, 1), ([1] * 19 + [0.2], 1), ([1, 4] * 10, 2)]
)
def test_a_warm_up_a_few_strays_and_a_declared_cycle_are_no_groups(judged, noisy, steps, period):
    result = judged(noisy(np.array(steps)), noisy(np.array(steps)), period=period)
    assert result.rows[0].verdict == "same" and not result.warnings


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("trials", [2, 5])
def test_a_change_in_a_few_small_repeats_is_named(judged, noisy, rng, shuffled, trials):
    old, new = (noisy(np.array([small] * 2 + [1000] * 50), trials) for small in (1, 3))
    result = judged(*(rng.permuted(side, axis=1) if shuffled else side for side in (old, new)))
    assert result.rows[0].verdict == "unsure"
    assert any("some repeats are" in text for text in result.warnings)


@pytest.mark.parametrize("trials", [2, 3, 5])
def test_stalls_that_come_and_go_are_no_change_of_some_repeats(judged, noisy, rng, trials):
    def side():
        return noisy(np.ones(500), trials) * np.where(rng.random((trials, 500)) < 0.03, 4, 1)

    assert sum(bool(judged(side(), side()).warnings) for _ in range(40)) <= 4


def test_noise_alone_is_no_trend(judged, rng):
    assert not any(judged(*rng.lognormal(0, 0.3, (2, 5, 12))).warnings for _ in range(50))


@pytest.mark.parametrize("better", [None, Better.HIGHER])
def test_a_reduced_learning_curve_says_so(point, better):
    def side(name, last):
        curves = [Series("", "val/acc", "", better, [0.289, last]), Series("", "cores", "", None, [4, 4])]
        return point(name, [curves] * 3)

    curve, constant = compare([side("old", 0.691), side("new", 0.702)], ASK).rows
    assert curve.baseline_value == pytest.approx(0.49) and constant.reason is None
    assert all(words in curve.reason for words in ("median", "0.289 to 0.691", "0.289 to 0.702"))
