"""Series that are negative or 0, which give no ratio."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from launcher.nightly.folder import NightlyFolder
from launcher.nightly.history.overview import to_json
from launcher.nightly.report import summary
from tests.nightly.world import Code, World


def states(world, *scores, **options):
    for score in scores:
        world.commit(Code({"time": 1.0, "score": score}, **options))
        world.night()
    return [night.state for night in world.nights[-len(scores) :]]


def told(world):
    return summary.to_markdown(world.overview(), NightlyFolder(Path("perf")), Path())


def test_a_negative_series_is_incomplete_until_accepted_and_is_then_still_named():
    world = World()
    assert states(world, -5, -5, -10) == ["incomplete"] * 3
    assert "score: a negative value gives no ratio" in told(world)
    assert "To accept what could not be compared as normal" in told(world)
    world.accept()
    assert states(world, -10, -10) == ["fine"] * 2
    assert "Not compared: b p=a score: a negative value" in told(world)
    assert states(world, 1, 1, 2, -1) == ["fine", "fine", "slower", "incomplete"]


def test_a_negative_series_that_stops_gating_is_fine():
    world = World()
    for gates, state in ((True, "incomplete"), (False, "fine"), (False, "fine")):
        world.commit(Code({"score": -5}, gates=gates))
        assert world.night().state == state


def test_a_change_of_sign_loses_no_baseline_and_makes_none():
    assert states(World(), 1, 1, -1, 2) == ["fine", "fine", "incomplete", "slower"]
    assert states(World(), -1, 1, 1) == ["incomplete"] * 3


@pytest.mark.parametrize("score", [-10, 10])
def test_negative_values_that_older_nights_passed_over_are_no_baseline(score):
    world = World()
    states(world, -5, -5)
    world.nights = [replace(night, outcomes=None, alarms=()) for night in world.nights]
    assert states(world, score) == ["incomplete"]
    world.accept()
    assert states(world, score) == ["fine"]


def test_a_chosen_metric_that_no_night_has_had_is_incomplete():
    world = World()
    world.rules = replace(world.rules, metrics=["time", "scroe"])
    assert states(world, 1, 1) == ["incomplete"] * 2
    assert "compare.metrics names scroe, which no trial has; there are score, time" in told(world)


@pytest.mark.parametrize(("good", "bad"), [(0, 50), (100, 150)])
def test_a_regression_that_was_mended_is_not_opened_again_by_the_next(good, bad):
    world = World()
    assert states(world, good, good, bad, bad, good, good, bad)[-3:] == ["fine", "fine", "slower"]
    assert [night.name for night, _ in world.overview().open] == [world.nights[-1].name]


@pytest.mark.parametrize(("left", "is_open"), [(170, True), (110, True), (103, False)])
def test_a_regression_stays_open_while_what_is_left_of_it_would_alarm(left, is_open):
    world = World()
    states(world, 100, 100, 100, 1000, left, left, left)
    assert bool(world.overview().open) == is_open


def test_a_commit_that_was_slow_for_one_night_does_not_delay_the_next_alarm():
    assert states(World(), 100, 200, 100, 100, 100, 110)[-4:] == ["fine", "fine", "fine", "slower"]


def test_a_step_from_or_to_0_has_its_values_and_no_ratio():
    world = World(noise=0)
    assert states(world, 0, 0, 0, 30, 30) == ["fine"] * 3 + ["slower", "fine"]
    assert "score: worse, from 0 s to 30.0 s\n" in told(world)
    states(world, 30, 30, 60, 60, 60, 60, 0, 0, 0)
    overview = world.overview()
    (series,) = overview.matching("score").series
    assert [change.describe(world.nights, "s").partition(" on ")[0] for change in series.changes] == [
        "step from 0 s to 30.0 s (worse)",
        "step of 2.0x slower",
        "step from 60.0 s to 0 s (better)",
    ]
    changes = json.loads(to_json(overview.matching("score")))["series"][0]["changes"]
    assert [change["ratio"] for change in changes] == [None, pytest.approx(2), None]
