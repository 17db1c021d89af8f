import math
from dataclasses import replace

import numpy as np
import pytest

from analysis.compare.comparison import compare
from analysis.model.trials import Question, Tolerance

LOSSES = [{"diff": 1.25, "regist": 0.5}, {"diff": 1.19, "regist": 0.4}]


@pytest.fixture
def check(point, times):
    """Compares a variant that is twice as fast, given each trial's output."""

    def run(old, new, tolerance=None, speed=0.5):
        points = [
            point("old", times(1, len(old or "12345")), outputs=old),
            point("new", times(speed, len(new or "12345")), outputs=new),
        ]
        return compare(
            points, Question("side", "old", {"loss": tolerance or Tolerance(abs=1e-4)}, fail_over=0.05)
        )

    return run


def outcome(result):
    return result.parity[0].agrees, result.rows[0].verdict, result.exit_status


def test_agreement_within_tolerance(check):
    close = [LOSSES[0], {"regist": 0.40005, "diff": 1.19}]
    result = check([LOSSES] * 3, [close] * 3)
    (parity,) = result.parity
    assert outcome(result) == (True, "faster", 0)
    assert (parity.within, parity.exact, parity.baseline_replays, parity.replays) == (1, 0.75, True, True)
    assert parity.max_error == pytest.approx(5e-5)


def test_one_trial_that_disagrees_is_wrong_at_its_first_difference(check):
    result = check([LOSSES] * 3, [LOSSES, LOSSES, [LOSSES[0], {"diff": 1.19, "regist": 0.41}]])
    assert outcome(result) == (False, "wrong", 1)
    assert (result.parity[0].first_difference, result.parity[0].replays) == ("loss[1].regist", False)
    assert result.rows[0].speedup is None and "0.41" in result.rows[0].reason


@pytest.mark.parametrize(
    ("shape", "place"),
    [
        (lambda first, second: second, "loss[2]"),
        (lambda first, second: {"a": first, "b": second, "Final": second[-1]}, "loss.b[2]"),
        (lambda *both: {k: [{"x": x} for x in v] for k, v in zip("ab", both, strict=True)}, "loss.b[2].x"),
    ],
)
def test_the_first_difference_is_the_earliest_of_all_trials_and_series(check, shape, place):
    def off_from(step):
        return [1.0] * step + [2.0] * (12 - step)

    result = check(
        [shape(off_from(12), off_from(12))] * 3, [shape(off_from(5), off_from(s)) for s in (10, 2, 3)]
    )
    assert result.parity[0].first_difference == place and result.parity[0].reason.startswith(place)


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ([1.0, 2.0], [1.0, math.nan], "loss[1]"),
        ([1.0, math.nan], [1.0, math.nan], "loss[1]"),
        ([1.0, 2.0], [1.0, None], "loss[1]"),
        (1.0, math.inf, "loss"),
        ([1.0, 2.0], [1.0], "loss"),
        ([1.0], [], "loss"),
        ([[1, 2], [3, 4]], [[1, 2, 3, 4]], "loss"),
        ({"a": 1}, {"a": 1, "b": 2}, "loss"),
        ({"hash": "ab"}, {"hash": "ac"}, "loss.hash"),
        (2**70, 2**70 + 1, "loss"),
        ([True], [False], "loss[0]"),
    ],
)
def test_what_no_tolerance_excuses(check, old, new, place):
    result = check([old] * 2, [new] * 2, Tolerance(abs=1e9, rel=1))
    assert outcome(result) == (False, "wrong", 1)
    assert result.parity[0].first_difference == place


@pytest.mark.parametrize(("new", "agrees"), [(1000.9, True), (1001.1, False)])
def test_relative_tolerance(check, new, agrees):
    assert check([1000] * 2, [new] * 2, Tolerance(rel=1e-3)).parity[0].agrees is agrees


@pytest.mark.parametrize(
    ("old", "new"), [([1.0] * 3, None), (None, [1.0] * 3), (None, None), ([[]] * 3, [[]] * 3)]
)
def test_an_absent_or_empty_output_never_passes(check, old, new):
    result = check(old, new)
    assert outcome(result) == (None, "unsure", 3)
    assert any("loss" in warning for warning in result.warnings)
    assert outcome(check(old, new, speed=2)) == (None, "slower", 1)


@pytest.mark.parametrize("new", [[1.0, 1.01, 1.02], [1.03, 0.99, 1.005]])
def test_a_baseline_that_is_not_reproducible_gives_unsure(check, new):
    result = check([1.0, 1.01, 1.02], new)
    assert outcome(result) == (None, "unsure", 0)
    assert "not reproducible" in result.rows[0].reason and result.parity[0].baseline_replays is False
    assert result.rows[0].speedup == pytest.approx(2, rel=0.02)


def test_noise_does_not_excuse_a_far_larger_difference(check):
    assert outcome(check([1.0, 1.001, 1.002], [5.0] * 3)) == (False, "wrong", 1)
    assert outcome(check([1.0, 1.001, 1.002], [1.0, math.nan, 1.0])) == (False, "wrong", 1)


def test_arrays(check, tmp_path):
    values = np.arange(600_000, dtype=np.float32).reshape(1000, 600)
    changed = values.copy()
    changed[900, 7] += 1
    for name, array in {"a": values, "b": np.asfortranarray(values, dtype=float), "c": changed}.items():
        np.save(tmp_path / name, array)
    assert check([tmp_path / "a.npy"] * 2, [tmp_path / "b.npy"]).parity[0].exact == 1
    (parity,) = check([tmp_path / "a.npy"], [tmp_path / "c.npy"]).parity
    assert (parity.agrees, parity.first_difference, parity.max_error) == (False, "loss[900][7]", 1)
    assert parity.within == pytest.approx(1 - 1 / 600_000, abs=1e-12)


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (np.uint8([3]), np.uint8([5]), 2),
        (np.int8([-100]), np.int8([100]), 200),
        (np.int64([2**62]), np.int64([2**62 + 1]), 1),
        (np.array([1j]), np.array([2j]), 1),
        (np.array([True]), np.array([False]), 1),
        (np.float16(1), np.float16(2), 1),
    ],
)
def test_arrays_of_other_types(check, tmp_path, old, new, error):
    np.save(tmp_path / "a", old)
    np.save(tmp_path / "b", new)
    (parity,) = check([tmp_path / "a.npy"], [tmp_path / "b.npy"]).parity
    assert (parity.agrees, parity.max_error) == (False, error)


def test_a_list_or_number_agrees_with_the_same_array(check, tmp_path):
    for value in ([[1.0, 2.0], [3.0, 4.0]], 2.5):
        np.save(tmp_path / "a", value)
        assert check([tmp_path / "a.npy"], [value]).parity[0].agrees


@pytest.mark.parametrize("fault", ["absent", "cut", "pickled"])
def test_an_unreadable_array_is_named(check, tmp_path, fault):
    path = tmp_path / "out.npy"
    if fault != "absent":
        np.save(path, np.array([{}]) if fault == "pickled" else np.ones(100))
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:300])
    result = check([[1.0]] * 2, [path] * 2)
    assert outcome(result) == (None, "unsure", 3) and "out.npy" in result.parity[0].reason


def test_with_no_axis_replays_are_reported_and_nan_is_wrong(point):
    points = [point("a", [1, 1], outputs=[1.0, 1.0]), point("b", [1, 1], outputs=[1.0, 1.5])]
    question = Question(parity={"loss": Tolerance()})
    result = compare(points, question)
    assert ([parity.replays for parity in result.parity], result.exit_status) == ([True, False], 0)
    assert compare([point("a", [1], outputs=[math.nan])], question).exit_status == 1


def test_a_skipped_variant_needs_no_outputs(point, times):
    old = point("old", times(1, 2), outputs=[1.0, 1.0])
    new = replace(point("new", []), skipped="by rule")
    result = compare([old, new], Question("side", "old", {"loss": Tolerance()}))
    assert (result.rows[0].verdict, result.exit_status) == ("skipped", 0)


def test_a_slowdown_against_a_baseline_that_is_not_reproducible_is_named(check):
    result = check([1.0, 1.01, 1.02], [1.03, 0.99, 1.005], speed=2)
    assert outcome(result) == (None, "unsure", 0)
    assert result.rows[0].reason.startswith("it looks slower")
    assert any("not reproducible" in warning for warning in result.warnings)
