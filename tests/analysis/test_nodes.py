"""Studies of every node, on fleets whose slow nodes are known."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from analysis.model.hostlist import hostlist
from analysis.model.trials import Each, Question, Tolerance
from analysis.report import answers
from analysis.report.contents import Report
from analysis.studies.answer import answer
from analysis.studies.nodes import node_rows
from analysis.studies.retests import next_pass
from benchmarks import fleet
from tests.studies import around, measured

QUESTION = Question("nodes", each=Each.NODE, fail_over=0.02)


def node(name, *passes, **fields):
    """A node with five trials around the time of each pass."""
    trials = [
        replace(trial, retest=number)
        for number, time in enumerate(passes)
        for trial in measured({}, around(time), outputs=fields.get("outputs")).trials
    ]
    fields.pop("outputs", None)
    return replace(measured({"nodes": name}, [], **fields), trials=trials)


def healthy(count=4, *passes):
    return [node(f"h{number}", *(passes or [1])) for number in range(count)]


def test_a_node_is_named_only_once_it_is_slow_again():
    outcomes = [
        answer([*healthy(), node("x", *passes)], QUESTION) for passes in ([1.07], [1.07, 1.07], [1.07, 1])
    ]
    assert [(found.fleet.slow, found.exit_status) for found in outcomes] == [([], 3), (["x"], 1), ([], 0)]
    assert "7% slower at first" in next(row.reason for row in outcomes[2].fleet.rows if row.nodes == ["x"])


def test_a_retest_under_another_load_is_judged_beside_its_controls():
    quieter = answer([*healthy(3, 1, 0.8), node("x", 1.1, 0.88)], QUESTION)
    busier = answer([*healthy(3, 1, 1.3), node("x", 1.1, 1.3)], QUESTION)
    assert (quieter.fleet.slow, busier.fleet.slow) == (["x"], [])


@pytest.mark.parametrize("load", [0.7, 1.3])
@pytest.mark.parametrize("count", [2, 4])
def test_other_load_names_no_node_where_noise_made_all_of_them_suspects(count, load):
    def noisy(name, *passes):
        first = measured({}, [passes[0] * factor for factor in (0.85, 0.93, 1, 1.07, 1.18)]).trials
        point = node(name, *passes)
        return replace(point, trials=[*first, *(trial for trial in point.trials if trial.retest)])

    alike = [noisy(f"n{number}", 1, load, load) for number in range(count)]
    assert {row.verdict for row in node_rows(alike, QUESTION)} <= {"same", "unsure"}
    assert answer([*alike, noisy("x", 2, 2 * load, 2 * load)], QUESTION).fleet.slow == ["x"]


def test_half_of_a_few_may_be_slow():
    found = answer([*healthy(2), node("x", 2, 2), node("y", 2, 2)], QUESTION)
    assert found.fleet.slow == ["x", "y"]


def test_each_is_held_against_its_own_kind():
    older = [node(f"o{number}", 2, node_kind="old") for number in range(3)]
    assert answer([*healthy(), *older], QUESTION).exit_status == 0
    alone = answer([*healthy(), older[0]], QUESTION)
    assert (alone.fleet.unsure, alone.exit_status) == (["o0"], 3)


def test_nodes_that_did_not_run_are_listed():
    points = [*healthy(), node("down", untested="it is down"), node("broken", failure="error")]
    found = answer(points, QUESTION)
    assert (found.fleet.untested, found.fleet.failed, found.exit_status) == (
        {"down": "it is down"},
        ["broken"],
        3,
    )


def test_the_report_of_a_slow_node_does_not_say_that_an_untested_one_finished():
    points = [*healthy(), node("x", 2, 2), node("down", untested="it is down", skipped="it is down")]
    failed = answers.answer(Report("fleet", answer(points, QUESTION), points))[-1]
    assert (failed.short, failed.examples[0].what) == ("Incomplete", "it is down")


def test_the_node_with_another_answer_is_wrong_even_if_it_is_the_first():
    points = [node(f"n{number}", 1, outputs={"sum": 6 if number else 7}) for number in range(4)]
    found = answer(points, replace(QUESTION, parity={"sum": Tolerance()}))
    assert (found.fleet.wrong, found.exit_status) == (["n0"], 1)


def test_a_pair_whose_ends_are_fine_with_others_has_a_bad_link():
    pairs = [node("a,b", 2, 2), node("c,d", 1), node("e,f", 1), node("a,c", 1), node("b,e", 1)]
    found = answer(pairs, QUESTION)
    assert (found.fleet.slow, found.fleet.links, found.exit_status) == ([], [("a", "b")], 1)
    undecided = answer(pairs[:3], QUESTION)
    assert (undecided.fleet.slow, undecided.fleet.unsure, undecided.exit_status) == ([], ["a", "b"], 1)


@pytest.mark.parametrize("in_pairs", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_exactly_the_slow_nodes_are_named(seed, in_pairs):
    rng = np.random.default_rng(seed)
    names = [f"n{number}" for number in range(2 * rng.integers(6, 20))]
    slow = set(rng.choice(names, seed % 4, replace=False).tolist()) | ({"n0", "n1"} if seed == 4 else set())
    times = {name: rng.lognormal(0, 0.005) * (1.1 if name in slow else 1) for name in names}
    units = list(zip(names[::2], names[1::2], strict=True)) if in_pairs else [(name,) for name in names]
    found, _ = fleet.study(times, units, next(fleet.normal(0.01, rng)))
    assert (set(found.slow), found.links) == (slow, [])


@pytest.mark.parametrize(
    ("names", "spelled"),
    [
        ("n203 n017", "n[017,203]"),
        ("n1 n2 n3 n9 n10", "n[1-3,9-10]"),
        ("n09 n10 n9 login r1n1", "login,n[9,09-10],r1n1"),
    ],
)
def test_hostlist(names, spelled):
    assert hostlist(names.split()) == spelled


def with_sums(name, *sums):
    point = node(name, 1)
    trials = zip(point.trials, itertools.cycle(sums))
    return replace(
        point, trials=[replace(t, reading=replace(t.reading, outputs={"sum": s})) for t, s in trials]
    )


@pytest.mark.parametrize("faulty", list(itertools.combinations(range(5), 2))[::3])
def test_nodes_that_are_wrong_at_times_are_named_wherever_they_stand(faulty):
    sums = {faulty[0]: (6, 7, 6), faulty[1]: (8,)}
    points = [with_sums(f"n{number}", *sums.get(number, [6])) for number in range(5)]
    found = answer(points, replace(QUESTION, parity={"sum": Tolerance()}))
    assert (found.fleet.wrong, found.exit_status) == ([f"n{number}" for number in faulty], 1)


@pytest.mark.parametrize(
    ("each", "sums"), [(Each.NODE, {"a": 7, "b": 6}), (Each.PAIR, {"a,b": 7, "c,d": 7, "e,f": 6})]
)
def test_without_a_clear_majority_no_node_is_called_wrong(each, sums):
    points = [with_sums(name, total) for name, total in sums.items()]
    found = answer(points, replace(QUESTION, each=each, parity={"sum": Tolerance()}))
    assert (found.fleet.wrong, "a" in found.fleet.unsure, found.exit_status) == ([], True, 1)


def test_most_pairs_may_be_slow():
    times = {name: 3 if name in "ac" else 1 for name in "abcdef"}
    noise = next(fleet.normal(0.005, np.random.default_rng(0)))
    assert fleet.study(times, [("a", "b"), ("c", "d"), ("e", "f")], noise)[0].slow == ["a", "c"]


def test_the_idle_end_of_a_busy_pair_gets_another_partner():
    rows = node_rows([node("a,b", untested="busy"), node("c,d", 1), node("e,f", 1)], QUESTION)
    assert [pair[0] for _, pair in next_pass(rows, [("a", "b")], [("a", "b")]).new_pairs] == ["a", "b"]
