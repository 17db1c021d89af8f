"""Only like is compared with like, by the conditions that the trials record."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.compare import conditions
from analysis.compare.comparison import compare
from analysis.model.measurements import Better, Finding, Reading, Series, Status
from analysis.model.trials import (
    FailedAttempt,
    Goal,
    MeasuredPoint,
    MeasuredTrial,
    Question,
    Stopping,
    Tolerance,
)
from analysis.studies.answer import answer

ONE, TWO = {"cpus": "1", "ranks": "1"}, {"cpus": "1", "ranks": "2"}
CONFIDENT = {"same", "faster", "slower"}


def trials(seconds, count=5, first=1, asked=ONE, **fields):
    def trial(iteration):
        took = seconds * (1 + 0.00037 * (iteration * 7 % 5))
        reading = Reading([Series("", "time", "s", Better.LOWER, [took])])
        return MeasuredTrial(iteration, reading, **{"node": "n1", "asked": asked, "seconds": took, **fields})

    return [trial(iteration) for iteration in range(first, first + count)]


def compared(old, new, asks=(ONE, ONE), programs=("a", "b")):
    points = [
        MeasuredPoint({"side": name}, done, "job", len(done), asked=asked, program=program)
        for name, done, asked, program in zip(("old", "new"), (old, new), asks, programs, strict=True)
    ]
    result = compare(points, Question("side", "old", fail_over=0.05))
    return result.rows[0], result


def said(result, *parts):
    return any(all(part in warning for part in parts) for warning in result.warnings)


def test_a_side_that_ran_with_other_resources_gets_no_speed_up():
    row, result = compared(trials(4), trials(2, asked=TWO), asks=(TWO, TWO))
    assert (row.verdict, row.speedup, result.exit_status) == ("missing", None, 3)
    assert "ranks=2 and the baseline with ranks=1" in row.reason


def test_resources_that_the_sweep_asks_to_differ_are_compared_and_named():
    row, result = compared(trials(4), trials(2, asked=TWO), asks=(ONE, TWO))
    assert (row.verdict, row.speedup) == ("faster", pytest.approx(2))
    assert said(result, "ranks=2, not ranks=1", "includes that change")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 5), st.integers(0, 5), st.sampled_from([ONE, TWO]))
def test_equal_code_never_changes_whichever_trials_had_more_ranks(old_count, new_count, now):
    old, new = (
        [*trials(4, count), *trials(2, 5 - count, count + 1, asked=TWO)] for count in (old_count, new_count)
    )
    row, result = compared(old, new, asks=(now, now))
    assert row.speedup in (None, pytest.approx(1, abs=0.01))
    others = [text for text in result.warnings if "ran separately" not in text]
    assert bool(others) == ({old_count, new_count} not in ({0}, {5}))


def test_a_wrong_answer_is_not_left_out_with_its_trial():
    (odd,) = trials(2, 1, asked=TWO)
    odd = replace(odd, reading=replace(odd.reading, findings=[Finding("", Status.WRONG, "bad sum")]))
    row, result = compared(trials(4), [odd, *trials(4, 4, 2)])
    assert (row.verdict, result.exit_status) == ("wrong", 1)


def test_a_resource_that_was_not_granted_is_no_evidence_of_no_difference():
    one, two = {"gpus": "1"}, {"gpus": "2"}
    sides = trials(4, asked=one), trials(4, asked=two, granted=one)
    row, _ = compared(*sides, asks=(one, two), programs=("a", "a"))
    assert row.verdict == "unsure" and "asked for gpus=2, and had gpus=1" in row.reason
    row, result = compared(*sides, asks=(one, two))
    assert row.verdict == "same" and said(result, "asked for gpus=2, and had gpus=1")


def test_equal_requests_that_were_granted_differently():
    row, _ = compared(trials(4), trials(2, granted={"cpus": "2"}))
    assert row.verdict == "unsure" and "cpus=2, not cpus=1" in row.reason


def test_every_node_counts():
    row, result = compared(trials(1, node="n1+n2"), trials(1.06, node="n1+n3"))
    assert (row.verdict, result.exit_status) == ("unsure", 0) and said(result, "n1+n3", "widened")


def test_another_model_of_hardware_gives_no_verdict_unless_it_was_asked_for():
    old = trials(4, provenance={"cpu": "Xeon"})
    row, _ = compared(old, trials(2, node="n2", provenance={"cpu": "EPYC"}))
    assert row.verdict == "unsure" and "EPYC" in row.reason
    other = ONE | {"partition": "amd"}
    row, _ = compared(old, trials(2, node="n2", provenance={"cpu": "EPYC"}, asked=other), asks=(ONE, other))
    assert row.verdict == "faster"


def test_a_retry_that_went_on_from_a_checkpoint():
    row, result = compared(trials(2.5), trials(1, earlier=[FailedAttempt("timeout", 4)]))
    assert (row.speedup, result.exit_status) == (None, 3) and "checkpoint" in row.reason


def test_a_short_retry_is_left_out_beside_whole_trials():
    new = [*trials(5, 3), *trials(2, 2, 4, earlier=[FailedAttempt("preempted", 3)])]
    row, result = compared(trials(2.5), new)
    assert (row.verdict, row.speedup, row.n) == ("slower", pytest.approx(0.5, abs=0.01), 3)
    assert said(result, "left out: 2 trials", "checkpoint") and result.exit_status == 1


@pytest.mark.parametrize(
    ("cause", "side", "speed", "verdict"),
    [
        ("timeout", "new", 1, "unsure"),
        ("timeout", "old", 1, "unsure"),
        ("memory", "new", 1, "unsure"),
        ("timeout", "new", 2, "unsure"),
        ("timeout", "new", 0.5, "slower"),
        ("timeout", "old", 0.5, "slower"),
        ("preempted", "new", 1, "same"),
    ],
)
def test_a_side_that_fails_at_times(cause, side, speed, verdict):
    sides = {"old": trials(1), "new": trials(1 / speed)}
    sides[side][:2] = [replace(trial, earlier=[FailedAttempt(cause, 9)]) for trial in sides[side][:2]]
    row, result = compared(**sides)
    assert row.verdict == verdict and f"2 of 5 trials (2 {cause})" in row.reason
    assert said(result, f"side={side}: retries in 2 of 5")


@pytest.mark.parametrize("cause", ["timeout", "memory"])
def test_a_limit_that_was_too_low_costs_no_verdict(cause):
    assert compared(trials(5), trials(5, earlier=[FailedAttempt(cause, 4)]))[0].verdict == "same"


@pytest.mark.parametrize(
    ("cause", "lost", "took", "verdict"),
    [
        ("preempted", 6, 4, "unsure"),
        ("error", 8, 2, "unsure"),
        ("timeout", 4, 6, "unsure"),
        ("timeout", 10.3, 10, "unsure"),
        ("error", 10, 10, "unsure"),
        ("error", 0.5, 10, "same"),
        ("error", 0.5, 5, "faster"),
        ("preempted", 6, 20, "slower"),
    ],
)
def test_retries_that_no_first_attempt_vouches_for(cause, lost, took, verdict):
    retried = trials(took, earlier=[FailedAttempt(cause, lost)])
    assert compared(trials(10), retried)[0].verdict == verdict
    mirrored = {"faster": "slower", "slower": "faster"}.get(verdict, verdict)
    assert compared(retried, trials(10))[0].verdict == mirrored
    assert compared(trials(10), [*retried, *trials(took, 1, 6)])[0].verdict in CONFIDENT


@pytest.mark.parametrize(
    ("cause", "seconds", "verdict"),
    [("timeout", 1, "unsure"), ("memory", 0.5, "unsure"), ("timeout", 2, "slower"), ("cancelled", 1, "same")],
)
def test_the_trials_that_a_limit_spared_do_not_speak_for_their_point(cause, seconds, verdict):
    old = MeasuredPoint({"side": "old"}, trials(1), asked=ONE)
    new = MeasuredPoint({"side": "new"}, trials(seconds, 4), expected=5, asked=ONE, given_up=[cause])
    (row,) = compare([old, new], Question("side", "old")).rows
    assert row.verdict == verdict and (verdict != "unsure" or "in 1 of 5 trials" in row.reason)


@pytest.mark.parametrize("earlier", [FailedAttempt("error", 2, False), FailedAttempt("timeout", 9)])
@pytest.mark.parametrize("paired", [False, True])
def test_the_old_code_gets_no_verdict_once_the_current_code_has_run(earlier, paired):
    """Whether or not its trials are then left out, as too short or for lack of a partner."""
    old, new = (
        [replace(t, round=str(t.iteration) if paired else None) for t in trials(2, count, old_code="v1")]
        for count in (5, 4)
    )
    row, result = compared(old, [*new, *trials(1, 1, 5, earlier=[earlier])])
    assert (row.verdict, result.exit_status) == ("unsure", 3) and "--current-code" in row.reason
    assert compared(old, new)[0].verdict == "same"


def test_one_hiccup_does_not_leave_a_nights_suspect_looking_slower():
    row, _ = compared(trials(1), [*trials(1, 4), *trials(3, 1, 5)])
    assert row.verdict == "unsure" and not row.looks_slower(0.05)


def with_output(done, value):
    return [replace(trial, reading=replace(trial.reading, outputs={"sum": value})) for trial in done]


@pytest.mark.parametrize(("of_old_code", "status"), [(None, 3), (6, 3), (5, 1)])
def test_outputs_are_wrong_only_if_trials_of_the_same_code_differ(of_old_code, status):
    old = with_output(trials(1, old_code="v1"), 6)
    new = with_output(trials(1, 4), 7)
    new += with_output(trials(1, 1, 5, old_code="v1"), of_old_code) if of_old_code else []
    points = [MeasuredPoint({"side": name}, done) for name, done in (("old", old), ("new", new))]
    assert compare(points, Question("side", "old", parity={"sum": Tolerance()})).exit_status == status


@pytest.mark.parametrize("axis", ["side", "job.ref", "sweep"])
@pytest.mark.parametrize("old_sizes", [(), (1,), (1, 2)])
def test_rows_of_different_code_neither_pass_together_nor_are_averaged(axis, old_sizes):
    def point(side, size):
        is_old = size in old_sizes and (side == "new" or axis == "side")  # a ref's code does not change
        return MeasuredPoint({axis: side, "n": size}, trials(1, old_code="v1" if is_old else None))

    points = [point(side, size) for side in ("old", "new") for size in (1, 2)]
    result = compare(points, Question(axis, "old", fail_over=0.05))
    assert [row.verdict for row in result.rows] == ["same", "same"]
    assert (result.exit_status, len(result.geomeans)) == ((3, 0) if len(old_sizes) == 1 else (0, 1))


def test_outputs_of_different_code_are_not_said_to_agree():
    sides = {"old": trials(1, old_code="v1"), "new": trials(1)}
    points = [MeasuredPoint({"side": name}, with_output(done, 6)) for name, done in sides.items()]
    (check,) = compare(points, Question("side", "old", parity={"sum": Tolerance()})).parity
    assert check.agrees is None and "different code" in check.reason


@pytest.mark.parametrize(("hung", "status"), [((), 0), (("new",), 3), (("old", "new"), 0)])
def test_a_change_that_hangs_at_times_does_not_pass_by_its_retries(hung, status):
    def point(side):
        last = trials(1, 1, 5, earlier=[FailedAttempt("timeout", 9)] * (side in hung))
        done = [replace(trial, round=str(trial.iteration)) for trial in (*trials(1, 4), *last)]
        return MeasuredPoint({"side": side}, done, asked=ONE)

    gate = Question("side", "old", fail_over=0.05, stopping=Stopping(80, 1, fail_over=0.05, gate_only=True))
    assert compare([point("old"), point("new")], gate).exit_status == status


def test_a_ranking_of_old_and_current_code_credits_no_parameter():
    def ranked(**fields):
        points = [MeasuredPoint({"n": 1}, trials(2, **fields)), MeasuredPoint({"n": 2}, trials(1))]
        return answer(points, Question(best=Goal()))

    alike, mixed = ranked(), ranked(old_code="v1")
    assert (alike.exit_status, len(alike.ranking.effects)) == (0, 1)
    assert (mixed.exit_status, mixed.ranking.effects, mixed.ranking.complete) == (3, [], False)


def test_a_changed_input():
    row, result = compared(trials(1), [*trials(1, 4), *trials(1, 1, 5, changed_files=["data.bin"])])
    assert row.verdict not in CONFIDENT and "data.bin" in row.reason and result.exit_status == 3


def test_unknown_conditions_keep_their_verdicts():
    old = trials(2.5, asked={}, provenance={"cpu": "Xeon"})
    new = trials(1, asked={}, node="n2", provenance={"cpu": "EPYC"}, earlier=[FailedAttempt("timeout", 4)])
    assert compared(old, new)[0].verdict == "faster"
    assert compared(old, trials(1), asks=({}, ONE))[0].verdict == "faster"


def test_summaries_change_only_in_what_both_know():
    before = conditions.summary(trials(1, asked={}, provenance={"torch": "2.4", "commit": "a"}))
    after = conditions.summary(trials(1, provenance={"torch": "2.5", "commit": "b", "kernel": "6.1"}))
    assert conditions.changes(before, after) == ["torch from 2.4 to 2.5"]
    assert conditions.changes(conditions.summary(trials(1, asked=TWO)), after)


@pytest.mark.parametrize("stopped", ["old", "new"])
@pytest.mark.parametrize("paired", [False, True])
def test_drift_after_one_side_was_stopped_reverses_no_verdict(stopped, paired):
    """The new side is 1.3 times as fast. After round 3, the machine changes so that it seems slower."""
    points = []
    for name, seconds, later in (("old", 1.3, 0.5), ("new", 1.0, 1.6)):
        done = trials(seconds, 3) + ([] if name == stopped else trials(seconds * later, 17, first=4))
        done = [replace(trial, round=str(trial.iteration) if paired else None) for trial in done]
        points.append(
            MeasuredPoint({"side": name}, done, "job", len(done), asked=ONE, stopped=name == stopped)
        )
    (row,) = compare(points, Question("side", "old")).rows
    assert row.verdict == ("faster" if paired else "unsure")
    assert paired or "stopped early" in row.reason
