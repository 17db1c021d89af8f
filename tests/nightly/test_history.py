"""Change points, suspicion and confirmation, on made-up histories."""

import datetime
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from analysis.history.change_points import changes, levels, noise
from analysis.model.measurements import Better, Reading, Series
from analysis.model.trials import FailedAttempt, MeasuredPoint, MeasuredTrial
from launcher.bisect import pair_result
from launcher.nightly.folder import NightlyFolder
from launcher.nightly.history import regressions, table
from launcher.nightly.outcomes import AlarmKind, OutcomeGroup, Reason, night_state
from launcher.nightly.records import ConfirmationResult, Night
from launcher.nightly.report import summary, terminal
from launcher.nightly.report.alarms import alarm_lines
from tests.nightly.world import Code, World

TIGERBEETLE = Path(__file__).parents[3] / "shared/data/changepoints/tigerbeetle.json"


def found_in(values):
    logs = np.log([values])
    return changes(levels(logs, np.zeros_like(logs))[0], math.log1p(0.02))


def noisy(values):
    return np.array(values, float) * np.random.default_rng(0).lognormal(0, 0.01, len(values))


def test_a_step_is_found_across_missing_nights():
    (step,) = found_in(noisy([10] * 15 + [np.nan] * 3 + [11] * 10))
    assert (step.shape, step.first, step.last) == ("step", 14, 18)
    assert step.size == pytest.approx(math.log(1.1), abs=0.01)


@pytest.mark.parametrize("night", [0, 1, 12, 28, 29])
def test_a_spike_or_a_missing_night_is_no_change(night):
    for odd in (20, 3, np.nan):
        assert found_in(noisy([odd if index == night else 10 for index in range(30)])) == []


def test_a_step_is_not_put_on_a_night_that_went_the_other_way():
    values = noisy([2, 2, 8, 8, 2, 8, 2.8, 2.8, 3.8, 3.8, 3.8])
    errors = np.full((1, len(values)), 0.01)
    steps = changes(levels(np.log([values]), errors)[0], 0.02)
    assert any(step.size < 0 for step in steps)
    assert all((values[step.last] - values[step.first]) * step.size > 0 for step in steps)


def test_a_step_beside_a_spike_spans_both_nights():
    (step,) = found_in(noisy([10] * 8 + [20] + [13] * 8))
    assert (step.first, step.last) == (7, 9)


def test_a_slope_is_one_drift_and_not_a_staircase():
    (drift,) = found_in(noisy([1.003**night for night in range(60)]))
    assert drift.shape == "drift"
    assert drift.size == pytest.approx(59 * math.log(1.003), abs=0.02)


@pytest.mark.skipif(not TIGERBEETLE.exists(), reason="needs TigerBeetle's series")
def test_a_real_series_has_its_steps_and_not_its_outlier():
    steps = {change.last for change in found_in(json.loads(TIGERBEETLE.read_text())["values"])}
    assert {15, 71, 95} <= steps
    assert not {10, 11} & steps


class Nights(World):
    """Each night has a new commit, which is a map from metric to cost."""

    def __init__(self, better=Better.LOWER, **options):
        super().__init__(**options)
        self.better = better

    def run(self, machine=1.0, cpu="old", seen=None, luck=1.0, **costs):
        """Returns tonight's findings."""
        self.speed, self.cpu = machine, cpu
        self.commit(Code(costs, better=self.better))
        return [check.finding for check in self.night(luck, seen and Code(seen)).checks]

    def alarmed(self):
        return [night.number for night in self.nights if night.state != "fine"]


def test_the_noise_of_a_series_is_measured_despite_a_step_and_a_spike():
    values = np.random.default_rng(0).normal(0, [[0.01], [0.05]], (2, 400))
    values[:, 200:] += 1
    values[:, 50] += 3
    np.testing.assert_allclose(noise(values), [0.01, 0.05], rtol=0.15)


def test_series_that_are_noisy_from_night_to_night_are_seldom_suspects():
    nights, rng = Nights(), np.random.default_rng(1)
    costs = dict.fromkeys("abcdefg", 1)
    for _ in range(30):
        nights.run(seen={name: rng.lognormal(0, 0.04) for name in costs}, **costs)
    assert nights.alarmed() == []
    assert sum(len(check.suspects) for night in nights.nights[8:] for check in night.checks) <= 14


def test_a_suite_that_moves_as_one_does_not_hide_one_series_that_is_slower():
    nights, costs = Nights(), {f"m{number}": 1 for number in range(10)}
    for luck in np.random.default_rng(2).lognormal(0, 0.04, 20):
        nights.run(luck=luck, **costs)
    nights.run(luck=0.93, **costs | {"m3": 1.08})
    assert nights.alarmed() == [20]
    assert [item.series.metric for item in nights.nights[-1].alarms[0].slower] == ["m3"]


def test_earlier_jumps_do_not_pass_for_noise_and_hide_the_next():
    nights = Nights()
    for luck in (1, 2, 1, 2, 1, 2, 1, 2, 1):
        nights.run(luck=luck, time=1)
    nights.run(time=1.25)
    assert nights.alarmed() == [9]


@pytest.mark.parametrize("better", Better)
@pytest.mark.parametrize(
    ("costs", "alarms"),
    [
        ([1, 1, 1.2, 1.2, 1.2, 1.2], [2]),
        ([1, 1, 1.2, 1.2, 1.5, 1.5], [2, 4]),
        ([1, 1, 1.2, 1.2, 1.2, 1, 1.2, 1.2], [2, 6]),
        ([1, 1, 1, 0.8, 0.8, 0.8, 0.9, 0.9], [6]),
        ([1, 1.03, 1.03, 1.03, 1.03, 1.03], []),
    ],
)
def test_each_regression_alarms_once(costs, alarms, better):
    nights = Nights(better)
    for cost in costs:
        nights.run(time=cost)
    assert nights.alarmed() == alarms


@pytest.mark.parametrize("better", Better)
def test_a_stall_that_leaves_the_median_alone_alarms_and_stays_open_until_it_is_mended(better):
    nights, still_open = Nights(), []
    for stall in (1, 1, 10, 10, 1, 1):
        nights.commit(Code(better=better, stall=stall))
        nights.night()
        still_open.append(bool(regressions.still_open(nights.history())))
    assert (nights.alarmed(), still_open) == ([2], [False, False, True, True, False, False])


@pytest.mark.parametrize(
    ("machine", "cost", "alarm"),
    [
        ([1, 1, 1, 1.5, 1.5, 1.5, 1, 1], [1] * 6 + [1.4] * 2, 6),  # as the machine recovers
        ([1, 0.8, 1, 1, 1], [1] + [1.25] * 4, 3),  # on a night when the machine is fast
    ],
)
def test_the_machine_does_not_mask_a_regression_for_good(machine, cost, alarm):
    nights = Nights()
    for speed, time in zip(machine, cost, strict=True):
        nights.run(machine=speed, time=time)
    assert nights.alarmed() == [alarm]


def test_a_noisy_second_night_does_not_make_a_regression_the_normal():
    nights = Nights()
    nights.run(time=1)
    nights.noise = 0.5
    nights.run(time=1.12)
    nights.noise = 0.001
    for _ in range(3):
        nights.run(time=1.12)
    assert [night.state for night in nights.nights].count("slower") == 1


def test_drift_adds_up_to_an_alarm():
    nights = Nights()
    for night in range(22):
        nights.run(time=1.005**night)
    assert len(nights.alarmed()) == 1


def test_a_regression_that_one_lucky_night_hid_is_found_further_back():
    nights = Nights()
    for cost, luck in [(1, 1)] * 6 + [(1.1, 1 / 1.1), (1.1, 1), (1.1, 1)]:
        nights.run(luck=luck, time=cost)
    assert nights.alarmed() == [8]


def test_a_series_that_shows_late_belongs_to_the_alarm_that_was_raised():
    nights = Nights()
    for _ in range(6):
        nights.run(a=1, b=1)
    nights.run(a=1.2, b=1.2, seen={"a": 1.2, "b": 1})
    check = nights.nights[-1].checks[0]  # as if b had been unsure that night
    named = [slowdown for slowdown in check.slower if slowdown.series.metric == "a"]
    alarms = [replace(nights.nights[-1].alarms[0], slower=named)]
    nights.nights[-1] = replace(nights.nights[-1], checks=[replace(check, slower=named)], alarms=alarms)
    findings = [finding for _ in range(4) for finding in nights.run(a=1.2, b=1.2)]
    assert findings == [ConfirmationResult.CLEARED, ConfirmationResult.KNOWN]
    assert nights.alarmed() == [6]
    assert [trend.open for trend in nights.overview().series] == [True, True]


def test_a_machine_that_stays_slower_is_not_measured_again_for_ever():
    nights = Nights()
    for machine in [1] * 4 + [1.2] * 8:
        nights.run(machine, time=1)
    assert (nights.alarmed(), len(nights.baselines)) == ([], 2)


def test_new_hardware_is_shown_as_such_and_hides_no_regression():
    nights = Nights()
    for cost, machine, cpu in [(1, 1, "old")] * 4 + [(1, 1.3, "slow")] * 4 + [(1.1, 0.5, "fast")] * 2:
        nights.run(machine, cpu, time=cost)
    assert nights.alarmed() == [8]
    first = nights.overview().series[0].changes[0]
    assert (first.last, first.cause, first.detail) == (
        4,
        "conditions",
        "with a change of cpu from old to slow",
    )


def test_a_mended_regression_is_no_longer_open():
    nights = Nights()
    for cost, still_open in ((1, False), (1.2, True), (1.2, True), (1, False), (1, False)):
        nights.run(time=cost)
        assert bool(nights.overview().open) is still_open


@pytest.mark.parametrize(
    ("limit", "cost", "is_open"), [(0.01, 1.04, True), (0.2, 1.1, False), (0.05, 1.1, True)]
)
def test_a_regression_is_mended_once_it_is_within_the_nights_own_limit(limit, cost, is_open):
    nights = Nights(limit=limit)
    for each in (1, 1, 1, 2, cost, cost):
        nights.run(time=each)
    assert bool(nights.overview().open) is is_open


def test_earlier_steps_are_no_noise_that_hides_a_jump_far_past_a_wide_limit():
    nights = Nights(limit=0.2)
    earlier = [1, 1, 1.5, 3, 1.5, 1.25, 1.15, 1.35, 1.35, 1.15, 1.15, 1.09, 1.06, 1.04, 1, 1.5, 3, 2, 1]
    for cost in (*earlier, 2, 3):
        nights.run(time=cost)
    assert nights.alarmed()[-2:] == [19, 20]


def test_small_steps_alarm_on_the_night_that_they_pass_a_wide_limit():
    nights = Nights(limit=1.0)
    for cost in (1, 1, 1.5, 1.5, 1.8, 2.6, 2.6):
        nights.run(time=cost)
    assert nights.alarmed() == [5]


def test_the_newer_of_two_regressions_is_mended_alone():
    nights = Nights()
    for cost in (1, 1, 2, 3, 2):
        nights.run(time=cost)
    assert (nights.alarmed(), [night.number for night, _ in nights.overview().open]) == ([2, 3], [2])


def test_a_value_that_leaves_zero_alarms():
    nights = Nights()
    for count in (0, 0, 0, 3, 3):
        nights.run(allocs=count)
    assert nights.alarmed() == [3]


def test_a_new_unit_is_converted_and_is_no_step():
    def column(unit, value):
        trial = MeasuredTrial(1, Reading([Series("b", "time", unit, Better.LOWER, [value])]))
        return table.column([MeasuredPoint({}, [trial])])

    nights = [Night(1, str(day), datetime.date(2026, 1, day), day) for day in (1, 2, 3)]
    history = table.join(nights, [column("ms", 1500), column("B", 7), column("s", 1.5)])
    np.testing.assert_allclose(history.values, [[1.5, np.nan, 1.5]])
    assert terminal.sparkline(history.values[0].tolist()) == "▁ ▁"


def test_faster_hardware_does_not_mend_a_regression_but_a_commit_on_that_night_does():
    nights = Nights()
    for cost, machine, cpu, label in [
        (1, 1, "old", "fine"),
        (1.5, 1, "old", "slower"),
        (1.5, 0.5, "fast", "fine, but a regression is still open"),
        (1, 2, "slow", "fine"),
    ]:
        nights.run(machine, cpu, time=cost)
        assert nights.nights[-1].label == label


def test_a_suspect_that_cannot_be_measured_again_stays_one_until_it_can():
    nights = Nights()
    nights.run(time=1)
    good = nights.commits["c0"]
    nights.commits["c0"] = replace(good, fails="build: no such compiler")
    for _ in range(3):
        nights.run(0.5, "fast", time=1.5)
    nights.commits["c0"] = good
    nights.run(0.5, "fast", time=1.5)
    assert [night.state for night in nights.nights] == ["fine", *["incomplete"] * 3, "slower"]


def test_a_second_measurement_with_no_interval_clears_nothing(monkeypatch):
    nights = Nights()
    nights.run(time=1)
    monkeypatch.setattr(pair_result, "FEWEST_ROUNDS", 1)
    nights.run(time=3)
    assert nights.nights[-1].state == "incomplete"


def test_a_large_slowdown_that_noise_leaves_unsure_is_not_fine():
    nights = Nights(noise=0.0)
    nights.run(time=1)
    measure = nights.measure

    def noisily(*arguments):
        nights.noise = 1.5
        return measure(*arguments)

    nights.measure = noisily
    nights.run(time=1.6)
    (gap,) = [outcome for outcome in nights.nights[-1].outcomes if outcome.reason.alarm]
    assert (gap.reason, nights.nights[-1].state) == (Reason.UNCONFIRMED, "incomplete")


@pytest.mark.parametrize(
    "conditions",
    [{"changed_files": ["data.bin"]}, {"seconds": 1, "earlier": [FailedAttempt("timeout", 60)]}],
)
def test_trials_that_may_not_be_compared_leave_no_night_fine_and_clear_no_suspect(conditions):
    def spoiled(world, sides):
        honest = world.point

        def point(commit, *arguments, **params):
            found = honest(commit, *arguments, **params)
            extra = conditions if commit in sides else {}
            return replace(found, trials=[replace(t, asked={"cpus": "1"}, **extra) for t in found.trials])

        return point

    for sides in (["seen"], ["c1"]):  # the night's own sweep, then the new side of the confirmation
        nights = Nights()
        nights.point = spoiled(nights, [])
        nights.run(time=1)
        nights.point = spoiled(nights, sides)
        nights.run(luck=1.5, time=1)
        assert nights.nights[-1].state == "incomplete"


@pytest.mark.parametrize("change", [{"costs": {"time": 2}}, {"answer": 1}, {"costs": {"other": 1}}])
def test_points_that_a_new_config_brings_are_held_to_the_last_good_commit(change):
    world = World()
    world.commit(Code())
    world.night()
    world.points, world.config = ["b"], "second"
    world.commit(Code(**change))
    assert world.night().state != "fine"
    assert world.night().label != "fine"


def test_outputs_that_change_with_the_machine_alarm_only_where_it_is_watched():
    for watched, states in ((False, ["fine", "fine"]), (True, ["wrong", "wrong"])):
        world = World(watch_machine=watched)
        world.commit(Code())
        world.night()
        world.bias = 3
        assert [world.night().state for _ in states] == states


def test_a_wrong_answer_that_does_not_recur_is_neither_fine_nor_the_new_reference():
    world = World()
    world.commit(Code())
    world.night()
    world.commit(Code())
    assert world.night(seen=Code(answer=0)).state == "incomplete"
    assert world.night().reason_of("p=a") is Reason.COMPARED
    assert world.nights[-1].state == "fine"


@pytest.mark.parametrize("new_commits", [False, True])
def test_a_watched_machine_alarms_once_if_its_change_stands(new_commits):
    world = World(watch_machine=True)
    world.commit(Code())
    for speed, luck, cpu in [(1, 1, "old")] * 2 + [(1, 2, "old"), (1, 1, "old")] + [(2, 1, "new")] * 3:
        world.speed, world.cpu = speed, cpu
        if new_commits:
            world.commit(Code())
        world.night(luck)
    assert [night.state for night in world.nights] == ["fine"] * 4 + ["slower", "fine", "fine"]
    (alarm,) = world.nights[4].alarms
    assert (alarm.machine, alarm.good, world.reruns) == (True, None, 2)
    assert "Changed: cpu from old to new." in alarm_lines(world.nights[4], alarm)
    assert world.overview().open
    world.speed = 1
    assert world.night().label == "fine"


def test_a_watched_machine_is_not_blamed_for_the_code():
    world = World(watch_machine=True)
    for cost in (1, 1, 2):
        world.commit(Code({"time": cost}))
        world.night()
    assert [alarm.machine for alarm in world.nights[-1].alarms] == [False]


def test_a_night_that_looked_at_nothing_is_not_fine():
    ran = OutcomeGroup(Reason.COMPARED, points=["a"])
    assert night_state([]) is night_state([OutcomeGroup(Reason.WAIVED, points=["a"])]) is AlarmKind.INCOMPLETE
    assert night_state([ran]) is None
    assert night_state([ran, OutcomeGroup(Reason.ABSENT), OutcomeGroup(Reason.SLOWER)]) is AlarmKind.SLOWER


def test_a_crashed_night_says_what_accepting_would_end():
    world = World()
    for code in (Code(), Code(), Code({"time": 2.0}), Code(fails="boom")):
        world.commit(code)
        world.night()
    text = summary.to_markdown(world.overview(), NightlyFolder(Path("perf")), Path())
    assert "To accept the open regression as normal: launcher history accept perf" in text
    assert "That does not end the alarm for what did not run" in text
