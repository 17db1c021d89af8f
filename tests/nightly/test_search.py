"""The decisions of a bisection, on made-up lines of commits."""

import math
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.model.measurements import Better
from launcher.bisect.findings import Fault, blame_lines
from launcher.bisect.search import Search, narrow, unexplained
from launcher.bisect.symptoms import Mark, symptoms
from tests.nightly.world import Code, World


def bisect(world, codes, measure=None):
    line = [world.commit(code) for code in codes]
    ends = world.measure(line[0], line[-1], None, 1, None)
    found = list(symptoms(ends, 0.05).values())
    search = Search(measure or world.measure)
    blames = search.explain(line, ends, found)
    return blames, search, unexplained(ends, found, blames)


def costs(count, steps):
    """`steps` has the factor of each commit that has one."""
    return [Code({"time": math.prod(f for at, f in steps.items() if at <= index)}) for index in range(count)]


@settings(derandomize=True, deadline=None)
@given(st.data(), st.integers(1, 40))
def test_the_search_keeps_the_first_bad_commit_and_only_broken_ones_beside_it(data, count):
    first = data.draw(st.integers(0, count - 1))
    broken = data.draw(st.sets(st.integers(0, count - 1))) - {count - 1}
    asked = []

    def mark(index):
        asked.append(index)
        return Mark.BROKEN if index in broken else Mark.BAD if index >= first else Mark.GOOD

    left = narrow(count, mark)
    assert first in left
    assert set(left[:-1]) <= broken
    assert len(asked) == len(set(asked))
    assert broken or len(asked) <= math.ceil(math.log2(count))


def test_every_step_is_found_with_its_own_size_and_no_other_commit_is_blamed():
    for seed in range(80):
        rng = random.Random(seed)
        steps = {
            at: rng.choice([1.08, 1.2, 1.2, 2, 50]) for at in rng.sample(range(1, 30), rng.randint(1, 4))
        }
        blames, _, left = bisect(World(noise=0.01, seed=seed), costs(30, steps))
        found = {int(blame.commit[1:]): 1 / blame.slower[0].speedup for blame in blames if blame.confirmed}
        assert found == pytest.approx(steps, rel=0.04), seed
        assert list(found.values()) == sorted(found.values(), reverse=True)
        assert (len(blames), left) == (len(steps), [])


def test_a_step_that_was_undone_gives_way_to_the_one_that_stands():
    for seed in range(30):
        first, undone, stands = sorted(random.Random(seed).sample(range(1, 30), 3))
        steps = {first: 3, undone: 1 / 3, stands: 1.1}
        blames, _, left = bisect(World(noise=0.005, seed=seed), costs(30, steps))
        assert ([blame.commit for blame in blames], left) == ([f"c{stands}"], []), seed


def test_a_rate_that_fell_to_0_and_came_back_gives_way_too():
    times = [1, 1, math.inf, math.inf, 1, 1, 2]
    blames, _, left = bisect(World(), [Code({"rate": time}, better=Better.HIGHER) for time in times])
    assert ([blame.commit for blame in blames], left) == (["c6"], [])


def test_a_step_that_was_partly_undone_says_so():
    (blame,), _, _ = bisect(World(), costs(20, {4: 3, 12: 0.4}))
    assert (blame.commit, blame.confirmed, blame.details) == ("c4", True, ["c12 takes a part of this back."])


def test_heavy_noise_does_not_move_the_blame_for_a_large_step():
    for seed in range(40):
        blames, _, _ = bisect(World(noise=0.15, seed=seed), costs(60, {41: 70}))
        assert (blames[0].commit, blames[0].confirmed) == ("c41", True), seed


def test_one_step_takes_one_search_and_two_more_measurements():
    _, search, _ = bisect(World(), costs(65, {20: 1.3}))
    assert len(search.steps) <= 6 + 2


def test_a_wrong_turn_is_searched_again_with_more_rounds():
    world = World()

    def disturbed(good, bad, points, effort, rule):
        misled = effort == 1 and (good, bad) == ("c0", "c8")
        return world.measure(good, "c12" if misled else bad, points, effort, rule)

    (blame,), search, _ = bisect(world, costs(16, {11: 1.5}), disturbed)
    assert (blame.commit, blame.confirmed) == ("c11", True)
    assert any(step.sweep.endswith("-x4") for step in search.steps)


def test_a_gradual_change_is_never_shown_as_one_commit():
    blames, _, left = bisect(World(), costs(30, dict.fromkeys(range(1, 30), 1.01)))
    named = [blame for blame in blames if blame.commit]
    assert named
    for blame in named:
        assert "not confirmed" in blame_lines([blame])[0]
        assert "not confirmed" in str(blame)
    assert "Beyond the confirmed steps" in left[0]


@pytest.mark.parametrize(
    ("mended", "stands"),
    [
        (Code(says_wrong=True), Code(answer=41)),
        (Code(fails="error: its log ends: KeyError: 1"), Code(fails="error: its log ends: ImportError: x")),
    ],
)
def test_a_fault_that_was_mended_is_not_blamed_for_another(mended, stands):
    (blame,), _, _ = bisect(World(), [Code(), *[mended] * 4, Code(), stands])
    assert (blame.commit, blame.confirmed) == ("c6", True)


def test_each_point_gets_its_own_commit_for_its_own_fault():
    def at(index):
        return {
            "a": Code({"time": 2 if index >= 3 else 1}),
            "b": Code(answer=1 if index >= 9 else 42),
            "c": Code(fails="signal: SIGSEGV" if index >= 6 else None),
            "d": Code({"time": 3 if index >= 11 else 1}),
            "e": Code(says_wrong=index >= 12),
        }

    blames, _, _ = bisect(World("abcde"), [at(index) for index in range(14)])
    assert [(blame.found, blame.commit, blame.confirmed) for blame in blames] == [
        (Fault.WRONG, "c9", True),
        (Fault.WRONG, "c12", True),
        (Fault.SLOWER, "c11", True),
        (Fault.SLOWER, "c3", True),
        (Fault.BROKEN, "c6", True),
    ]


@pytest.mark.parametrize("hidden", [{"output": "other"}, {"skips": True}, {"fails": "build: no"}])
def test_a_commit_whose_answer_cannot_be_checked_is_not_good(hidden):
    wrong = Code(answer=1)
    (blame,), _, _ = bisect(World(), [Code(), Code(), replace(wrong, **hidden), wrong, wrong])
    assert (blame.commit, list(blame.candidates), list(blame.skipped)) == (None, ["c2", "c3"], ["c2"])


def test_a_failure_in_one_trial_of_many_confirms_no_commit():
    world = World()
    honest = world.point

    def flaky(commit, *arguments, **params):
        point = honest(commit, *arguments, **params)
        return replace(point, trials=point.trials[1:], failure="error: status 1") if commit == "c1" else point

    world.point = flaky
    (blame,), _, _ = bisect(world, [Code(), Code()])
    assert (blame.found, blame.confirmed) == (Fault.BROKEN, False)


def test_an_earlier_failure_of_another_kind_is_not_blamed_for_a_crash():
    unbuilt, crashing = Code(fails="build: no"), Code(fails="signal: SIGSEGV")
    (blame,), _, _ = bisect(World(), [Code(), Code(), Code(), unbuilt, Code(), crashing, crashing])
    assert blame.commit == "c5"
