import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from analysis.compare.comparison import compare
from analysis.errors import InputError
from analysis.model.measurements import Better, Finding, Reading, Series, Status
from analysis.model.trials import MeasuredPoint, Question

ASK = Question("side", "old", fail_over=0.05)


def series(value, metric="time", unit="s", better=Better.LOWER, benchmark="", **fields):
    return Series(benchmark, metric, unit, better, [value], **fields)


def said(comparison, *words):
    return any(all(word in warning for word in words) for warning in comparison.warnings)


def others(comparison):
    """The warnings but for the one that every comparison of separate runs has."""
    return [warning for warning in comparison.warnings if "ran separately" not in warning]


def test_each_group_has_its_own_baseline(point, times):
    values = [1, 1.0, True, [1], {"a": 1}, "1"]
    points = [
        point(name, times((index + 1) * factor), params={"x": x})
        for index, x in enumerate(values)
        for name, factor in (("new", 0.5), ("old", 1))
    ]
    result = compare(points, ASK)
    assert [repr(row.params["x"]) for row in result.rows] == list(map(repr, values))
    assert [round(row.baseline_value) for row in result.rows] == [1, 2, 3, 4, 5, 6]
    assert {row.verdict for row in result.rows} == {"faster"}
    (mean,) = result.geomeans
    assert mean.low < mean.speedup == pytest.approx(2, rel=0.01) and mean.speedup < mean.high
    assert (mean.benchmarks, others(result), result.exit_status) == (6, [], 0)


def test_the_baseline_is_exactly_one_value(point, times):
    points = [point(True, times(3)), point(1.0, times(2)), point(1, times(1))]
    assert [round(row.speedup, 1) for row in compare(points, Question("side", 1)).rows] == [0.3, 0.5]
    with pytest.raises(InputError, match=r"choose from true, 1\.0, 1"):
        compare(points, Question("side", "1"))
    with pytest.raises(InputError, match="was not swept"):
        compare(points, Question("sides", 1))
    with pytest.raises(InputError, match="two points"):
        compare([*points, points[0]], Question("side", 1))


def test_with_no_axis_values_are_listed(point):
    result = compare([point("a", [1, 2, 3]), point("b", [], failure="out of memory")], Question())
    assert [(row.value, row.n, row.verdict) for row in result.rows] == [(2, 3, None), (None, 0, "missing")]
    assert said(result, "side=b", "out of memory") and result.exit_status == 3


@pytest.mark.parametrize(("factor", "limit", "status"), [(1.1, 0.05, 1), (1.04, 0.05, 0), (2, None, 0)])
def test_only_a_slowdown_past_the_limit_fails(point, times, factor, limit, status):
    result = compare([point("old", times(1)), point("new", times(factor))], replace(ASK, fail_over=limit))
    assert (result.rows[0].verdict, result.exit_status) == ("slower", status)


def test_one_trial_gives_a_ratio_however_many_repeats_it_has(point, times):
    old, new = ([[Series("", "time", "s", Better.LOWER, times(centre, 1000))]] for centre in (1, 2))
    (row,) = compare([point("old", old), point("new", new)], ASK).rows
    assert (row.verdict, row.n, row.low) == ("unsure", 1, None)
    assert row.speedup == pytest.approx(0.5, rel=0.01)


def test_each_process_of_a_file_is_a_sample(point, times):
    old, new = ([[series(t, process=i) for i, t in enumerate(times(centre))]] for centre in (1, 2))
    (row,) = compare([point("old", old), point("new", new)], ASK).rows
    assert (row.verdict, row.n) == ("slower", 5)


def test_units_are_converted_between_and_within_sides(point, times):
    old = [[series(t)] for t in times(1)]
    new = [[series(t * 1e3, unit="ms")] for t in times(1, 3)] + [
        [series(t * 1e6, unit="µs")] for t in times(1, 2)
    ]
    (row,) = compare([point("old", old), point("new", new)], ASK).rows
    assert (row.verdict, row.unit, row.n) == ("same", "s", 5)


def test_a_coarse_unit_keeps_its_rounding(point, times):
    new = [[series(t, unit="ms")] for t in times(13)]
    assert compare([point("old", [0.01] * 5), point("new", new)], ASK).rows[0].verdict == "unsure"


@pytest.mark.parametrize("change", [{"unit": "GB/s"}, {"layout": "4 columns"}, {"better": Better.HIGHER}])
def test_different_things_are_not_compared(point, times, change):
    result = compare([point("old", times(1)), point("new", [[series(t, **change)] for t in times(2)])], ASK)
    assert (result.rows[0].verdict, result.rows[0].speedup, result.exit_status) == ("missing", None, 3)
    assert said(result, "not comparable")


def test_unnamed_series_meet_when_the_jobs_differ(point, times):
    (row,) = compare([point("old", times(1)), point("new", times(2), benchmark="other")], ASK).rows
    assert row.verdict == "slower"


def test_gating(point, times):
    def side(name, wall):
        facts = series(3, "cores", "", None)
        pairs = zip(times(1), times(wall), strict=True)
        return point(name, [[series(t), series(w, "wall_time", gates=False), facts] for t, w in pairs])

    points = [side("old", 1), side("new", 2)]
    result = compare(points, ASK)
    assert ([row.verdict for row in result.rows], result.exit_status) == (["same", "slower", None], 0)
    result = compare(points, replace(ASK, metrics=["wall_time", "tiem"]))
    assert result.exit_status == 1 and said(result, "tiem", "time")
    assert compare(points, replace(ASK, metrics=["tiem"])).exit_status == 3


@pytest.mark.parametrize("broken", ["old", "new"])
def test_a_failed_point_is_missing(point, times, broken):
    points = [point(n, [], failure="timeout") if n == broken else point(n, times(1)) for n in ("old", "new")]
    result = compare(points, ASK)
    assert (result.rows[0].verdict, result.exit_status) == ("missing", 3)
    assert "timeout" in result.rows[0].reason and said(result, f"side={broken}", "timeout")


def test_a_group_without_the_baseline_or_any_variant_is_named(point, times):
    result = compare([point("old", times(1), params={"x": 1}), point("new", times(1), params={"x": 2})], ASK)
    assert ([row.verdict for row in result.rows], result.exit_status) == ([None, "missing"], 3)
    assert said(result, "side=old x=1", "no other value") and said(result, "side=old x=2", "never run")


def test_too_few_trials_are_judged_but_incomplete_and_a_regression_wins(point, times):
    result = compare([point("old", times(1)), point("new", times(0.5, 3), expected=5)], ASK)
    assert (result.rows[0].verdict, result.rows[0].n, result.exit_status) == ("faster", 3, 3)
    assert said(result, "3 of 5")
    assert compare([point("old", times(1)), point("new", times(2, 3), expected=5)], ASK).exit_status == 1
    assert compare([], ASK).exit_status == 3


@pytest.mark.parametrize("by_program", [None, "", "named"])
@pytest.mark.parametrize("skipped", ["old", "new"])
def test_skipped_is_neither_failed_nor_hidden(point, times, skipped, by_program):
    reading = Reading(findings=[Finding(by_program, Status.SKIPPED, "no bfloat16")])
    absent = (
        point(skipped, [reading] * 2)
        if by_program is not None
        else point(skipped, [], skipped="no bfloat16", expected=5)
    )
    result = compare([absent, point("new" if skipped == "old" else "old", times(1))], ASK)
    assert ({row.verdict for row in result.rows}, result.exit_status) == ({"skipped"}, 0)
    assert "no bfloat16" in result.rows[0].reason


def test_benchmarks_on_one_side_or_none_are_named(point, times):
    crash = [Finding("c", Status.MISSING, "it crashed")]
    old = [Reading([series(t, benchmark="a"), series(t, benchmark="b")], findings=crash) for t in times(1)]
    new = [Reading([series(t, benchmark="a")], findings=crash) for t in times(1)]
    result = compare([point("old", old), point("new", new)], ASK)
    assert [(row.benchmark, row.verdict) for row in result.rows] == [
        ("a", "same"),
        ("b", "missing"),
        ("c", "missing"),
    ]
    assert said(result, "b is not compared") and said(result, "it crashed") and result.exit_status == 3


@pytest.mark.parametrize("question", [ASK, Question()])
@pytest.mark.parametrize("culprit", ["old", "new"])
def test_a_wrong_answer_gets_no_speedup(point, times, culprit, question):
    bad = Reading([series(1.0)], findings=[Finding("", Status.WRONG, "3 values are wrong")])
    result = compare(
        [point(n, [*times(1), *([bad] if n == culprit else [])]) for n in ("old", "new")], question
    )
    (row,) = [row for row in result.rows if row.verdict == "wrong"]
    assert (row.speedup, row.low, result.exit_status) == (None, None, 1)
    assert "3 values are wrong" in row.reason and not result.geomeans


def test_values_that_are_not_finite_never_become_numbers(point, times):
    result = compare([point("old", times(1)), point("new", [*times(1, 4), math.nan])], ASK)
    assert result.rows[0].n == 4 and said(result, "not finite")
    result = compare([point("old", times(1)), point("new", [math.inf] * 3)], ASK)
    assert (result.rows[0].verdict, result.exit_status) == ("missing", 3)


def test_many_warnings_are_merged_and_counted(point):
    readings = [Reading([series(1)], warnings=["odd banner", f"log {i}: bad line"]) for i in range(100)]
    warnings = others(compare([point("old", readings), point("new", readings)], ASK))
    assert warnings[0] == "side=old, side=new: odd banner"
    assert len(warnings) == 21 and warnings[-1].startswith("81 more")


def test_pairing_finds_3_percent_under_drift(point, times):
    drift = np.linspace(1, 1.3, 6)
    old, new = drift * times(1, 6), drift * times(1.03, 6)
    assert compare([point("old", old), point("new", new)], ASK).rows[0].verdict == "unsure"
    nodes = ["n1", "n2"]
    points = [
        point("old", old, rounds=range(6), nodes=nodes),
        point("new", new[::-1], rounds=range(6)[::-1], nodes=nodes),
    ]
    result = compare(points, ASK)
    assert (result.rows[0].verdict, result.rows[0].paired, result.warnings) == ("slower", True, [])


def test_a_stranded_trial_is_left_out_of_the_pairing(point, times):
    points = [point("old", [9, *times(1)], rounds=range(6)), point("new", times(1), rounds=range(1, 6))]
    result = compare(points, ASK)
    assert (result.rows[0].verdict, result.rows[0].n_baseline) == ("same", 5)
    assert said(result, "1 trial with no partner")


def test_rounds_that_do_not_meet_are_compared_unpaired(point, times):
    (row,) = compare(
        [point("old", times(1), rounds=range(5)), point("new", times(2), rounds=range(4, 9))], ASK
    ).rows
    assert (row.verdict, row.paired, row.n) == ("slower", False, 5)


@pytest.mark.parametrize(
    ("old", "new", "widening"),
    [
        ({"nodes": ["a"]}, {"nodes": ["b"]}, 1.08),
        ({"nodes": ["a"], "gpu": "0"}, {"nodes": ["a"], "gpu": "1"}, 1.08),
        ({"nodes": ["a", "b"]}, {"nodes": ["b", "c"]}, 1.04),
        ({"nodes": ["a", "b"]}, {"nodes": ["b", "a"]}, 1),
        ({"nodes": ["a"], "gpu": "0"}, {"nodes": ["a"]}, 1),
        ({"nodes": ["a"]}, {}, 1),
    ],
)
def test_different_nodes_or_gpus_widen_the_interval(point, times, old, new, widening):
    a, b = times(1, 6), times(1.06, 6)
    plain = compare([point("old", a), point("new", b)], replace(ASK, device_noise=0)).rows[0]
    result = compare([point("old", a, **old), point("new", b, **new)], ASK)
    (row,) = result.rows
    if widening > 1:
        assert (row.low, row.high) == pytest.approx((plain.low / widening, plain.high * widening))
    else:
        assert plain.low / 1.01 < row.low < plain.low and plain.high < row.high < plain.high * 1.01
    assert row.verdict == ("unsure" if widening == 1.08 else "slower")
    assert said(result, "pair the trials") == (widening > 1)


def test_versions_that_differ_are_named(point, times):
    old = point("old", times(1), facts={"torch": "2.4", "python": "3.11"})
    new = point("new", times(1), facts={"torch": "2.5", "python": "3.11", "code": "abc"})
    new = replace(new, trials=[*new.trials[1:], replace(new.trials[0], provenance={"code": "def"})])
    result = compare([old, new], ASK)
    assert said(result, "torch is 2.5", "2.4") and said(result, "trials differ in code")
    assert not said(result, "python")


def test_thousands_of_variants(point, times):
    points = [point("old", times(1)), *(point(index, times(2 if index == 9 else 1)) for index in range(3000))]
    assert [row.variant for row in compare(points, ASK).rows if row.verdict == "slower"] == [9]


NUMBERS = st.sampled_from([0.0, 0.01, 1.0, 1.01, -1.0, 1e-300, 1e300, math.nan]) | st.floats(1e-9, 1e9)
TRIAL = st.builds(
    lambda metric, better, cells, sized: [
        Series(
            "",
            metric,
            "us" if metric == "latency" else "GB/s",
            better,
            [v for _, v in cells],
            [s for s, _ in cells] if sized else None,
        )
    ],
    st.sampled_from(["latency", "bandwidth"]),
    st.just(Better.LOWER),
    st.lists(st.tuples(st.sampled_from([0, 1, 8]), NUMBERS), min_size=1, max_size=3),
    st.booleans(),
)


def repeats(*trials):
    return [[Series("", "latency", "us", Better.LOWER, values)] for values in trials]


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck))
@given(old=st.lists(TRIAL, max_size=12), new=st.lists(TRIAL, max_size=12), paired=st.booleans())
@example(old=repeats([1e-9, 1e-9, 1e-300], [0.0]), new=repeats([0.0, 0.01, 1e300]), paired=True)
@example(old=repeats([0.0, 0.0, 1e-300]), new=repeats([1e9, 1e300]), paired=False)
def test_any_numbers_give_consistent_rows(point, old, new, paired):
    rounds = range(12) if paired else None
    for row in compare([point("old", old, rounds=rounds), point("new", new, rounds=rounds)], ASK).rows:
        numbers = (row.baseline_value, row.value, row.speedup, row.low, row.high)
        assert all(number is None or math.isfinite(number) for number in numbers)
        if row.speedup is not None:
            assert row.speedup == row.baseline_value / row.value
        if row.low is not None:
            assert row.low <= row.speedup <= row.high
            assert row.verdict != "slower" or row.high < 1
            assert row.verdict != "faster" or row.low > 1


def test_a_point_with_no_measurements_is_incomplete():
    assert compare([MeasuredPoint({}, [], "job")], Question()).exit_status == 3


def test_a_wrong_baseline_fails_even_if_its_variant_was_skipped(point):
    bad = Reading([series(1.0)], findings=[Finding("", Status.WRONG, "bad sum")])
    result = compare([point("old", [bad]), point("new", [], skipped="by rule")], ASK)
    assert (result.rows[0].verdict, result.exit_status) == ("skipped", 1)
    assert said(result, "side=old", "bad sum")


@pytest.mark.parametrize("culprit", ["old", "new"])
def test_a_wrong_benchmark_spoils_itself_and_the_whole_process_but_no_other(point, times, culprit):
    def side(name, centre):
        found = [Finding(each, Status.WRONG, "bad sum") for each in ("a", "dead") if name == culprit]
        trials = [[series(t, benchmark=each) for each in ("a", "b", "")] for t in times(centre)]
        return point(name, [Reading(trial, findings=found) for trial in trials])

    result = compare([side("old", 2), side("new", 1)], ASK)
    verdicts = {row.benchmark: row.verdict for row in result.rows}
    assert verdicts == {"a": "wrong", "b": "faster", "job": "wrong", "dead": "wrong"}
    assert result.exit_status == 1 and said(result, "a: bad sum") and said(result, "dead: bad sum")


def test_a_benchmark_that_only_the_variant_has_is_incomplete(point, times):
    old = [[series(t, benchmark="a")] for t in times(1)]
    new = [[series(t, benchmark=name) for name in "ab"] for t in times(1)]
    result = compare([point("old", old), point("new", new)], ASK)
    assert (result.rows[1].reason, result.exit_status) == ("only the variant has it", 3)
    assert not said(result, "matched by name")
    assert said(compare([point("old", old), point("new", times(1))], ASK), "matched by name")


def test_a_limit_that_nothing_is_held_to_is_named(point, times):
    old, new = ([[series(t, "compile_time", gates=False)] for t in times(centre)] for centre in (1, 2))
    points = [point("old", old), point("new", new)]
    assert said(compare(points, ASK), "no metric gates", "compile_time")
    chosen = compare(points, replace(ASK, metrics=["compile_time"]))
    assert (others(chosen), chosen.exit_status) == ([], 1)


def test_a_warning_about_every_trials_file_is_said_once(point):
    texts = [[f"my runs/{i}/o.json: a/b is named twice", f"my runs/{i}/o.json:{i}: cut"] for i in range(3)]
    readings = [Reading([series(1)], warnings=each) for each in texts]
    said = [text for text in compare([point("old", readings)], ASK).warnings if "o.json" in text]
    assert said == [
        "side=old: my runs/0/o.json: a/b is named twice (and 2 more like it)",
        *(f"side=old: my runs/{i}/o.json:{i}: cut" for i in range(3)),
    ]


@pytest.mark.parametrize(
    ("old", "new", "said"), [(1, [1, 0, 1], True), (0, [17] * 3, True), (4, [8] * 3, False)]
)
def test_a_flag_that_changes_is_named_though_it_gets_no_verdict(point, old, new, said):
    def side(name, flags):
        return point(name, [[series(1), Series("", "sorted", "", None, [flag])] for flag in flags])

    warnings = compare([side("old", [old] * 3), side("new", new)], ASK).warnings
    assert any(f"sorted is always {old} in the baseline" in text for text in warnings) == said


@pytest.mark.parametrize(("time", "p95", "said"), [(1, 30, True), (1, 11, False), (3, 30, False)])
def test_a_large_change_that_no_verdict_shows_is_named(point, time, p95, said):
    def side(name, time, p95):
        return point(name, [[series(time), Series("", "p95", "", None, [p95])]] * 3)

    warnings = compare([side("old", 1, 10), side("new", time, p95)], ASK).warnings
    assert any("with no verdict: " in text and "p95" in text for text in warnings) == said


def test_a_time_that_vanishes_is_named(point, times):
    warnings = compare([point("old", times(1)), point("new", [0.0] * 5)], ASK).warnings
    assert any("is 0; check that the work was done" in text for text in warnings)
