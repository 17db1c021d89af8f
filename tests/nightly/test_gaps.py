"""Nights that could not look at everything, or that died, through the command line."""

import datetime
import json
import shutil

from tests.nightly.conftest import CONFIG, PROGRAM

SKIPS = """echo '{"status": "skipped", "reason": "no GPU found"}' > "$1/result.json"\n"""


def test_a_renamed_metric_or_output_is_incomplete_until_accepted(bench):
    bench.add()
    assert "there is no baseline yet" in bench.night()
    bench.commit("Rename", cost=3000, **{"bench.sh": PROGRAM.replace('"step"', '"lap"')})
    bench.night(status=3)
    summary = bench.night(status=3)
    assert "bench step: it has no value" in summary
    assert "launcher history accept perf" in summary
    bench.project.run("history", "accept", "perf")
    bench.commit("Harmless")
    bench.night()
    bench.commit(
        "Hide", answer=0, **{"bench.sh": PROGRAM.replace('"step"', '"lap"').replace('"answer"', '"sum"')}
    )
    assert "has no output answer (it has sum)" in bench.night(status=3)

    history = bench.history()
    states = {series["metric"]: series["states"] for series in history["series"]}
    assert states["lap"] == ["not-compared"] * 3 + ["fine", "not-compared"]
    assert history["outputs"][0]["states"] == ["not-compared", *["fine"] * 3, "not-compared"]
    assert bench.alarms() == 3


def test_skipped_trials_are_incomplete_even_after_an_acceptance(bench):
    bench.add()
    bench.night()
    bench.commit("Skip", **{"bench.sh": SKIPS})
    assert "no GPU found" in bench.night(status=3)
    bench.project.run("history", "accept", "perf")
    assert "no GPU found" in bench.night(status=3)
    assert "no GPU found" in bench.project.run("bisect", "--good", bench.first, status=3).stdout


def test_deleted_results_give_way_to_a_later_good_night_and_then_to_no_baseline(bench):
    def delete_results(night):
        for path in night.glob("sweep/trials/*/result.json"):
            path.unlink()

    bench.add()
    bench.night()
    bench.night()
    first, second = sorted(bench.home.glob("nights/*"))
    delete_results(first)
    bench.commit("Wrong", answer=41)
    assert "answer is 41 where the baseline has 42" in bench.night(status=1)
    delete_results(second)
    assert "no baseline" in bench.night(status=3)

    shutil.rmtree(bench.home / "nights")
    for _ in range(2):
        assert "no baseline" in bench.night(status=3)
    bench.project.run("history", "accept", "perf")
    bench.night()


def test_a_point_that_crashed_keeps_its_baseline_and_the_crash_is_bisected(bench):
    bench.project.config(CONFIG.replace("env: {", 'env: {N: "${resources.cpus}", '))
    bench.commit("Two points")
    bench.add("--bisect", sweep=["resources.cpus=1,2", "sweep.report=false"])
    bench.night()
    crash = bench.commit("Crash", **{"bench.sh": '[ "$N" = 1 ] || exit 9\n' + PROGRAM})
    bench.commit("Later")
    assert f"First bad commit: {crash[:12]} Crash" in bench.night(status=3)
    bench.commit("Fix", **{"bench.sh": PROGRAM.replace("$(cat cost)", "$N * $(cat cost)")})
    assert "resources.cpus=2 step: 2.0x slower" in bench.night(status=1)
    assert not any(night["changed"] for night in bench.history()["nights"])


def test_a_new_config_does_not_make_a_wrong_answer_the_reference(bench):
    bench.add()
    bench.night()
    bench.project.run("nightly", "remove", "perf")
    bench.commit("Break", answer=41)
    bench.add(sweep=["iterations=3", "sweep.report=false"])
    bench.night(status=1)
    bench.night(status=1)
    bench.commit("Mend", answer=42)
    bench.night()


def test_with_no_limit_only_answers_alarm(bench):
    off = ["compare.fail_over=off", "sweep.report=false"]
    assert "needs a limit" in bench.add("--alarm-on", "machine", sweep=off, status=2).stderr
    bench.add(sweep=off)
    bench.night()
    slow = bench.commit("Slow", cost=2000)
    assert "compare.fail_over is off" in bench.night()
    assert slow[:12] in bench.project.run("bisect", "--good", bench.first, "--", *off).stdout


def test_a_slower_machine_alarms_in_a_folder_that_is_no_repository(bench):
    shutil.rmtree(bench.project.dir / ".git")
    assert "--alarm-on machine" in bench.add(status=2).stderr
    bench.add("--alarm-on", "machine")
    bench.night()
    (bench.project.dir.parent / "machine").write_text("1000")
    summary = bench.night(status=1)
    assert "## Slower machine" in summary
    assert "bench step: 2.0x slower" in summary
    assert "Nodes: " in summary
    assert "bisect" not in summary
    assert "own files" not in summary
    assert "a regression is still open" in bench.night()
    bench.project.run("history", "accept", "perf")
    assert (bench.history()["series"][0]["open"], bench.alarms()) == (False, 1)


def test_a_night_that_dies_says_so(bench):
    def listed():
        return json.loads(bench.project.run("nightly", "list", "--json").stdout)["nightlies"][0]

    bench.add()
    (bench.home / ".lock").mkdir()  # so that it cannot be locked
    assert "The night died" in bench.night(status=3)
    assert (bench.alarms(), listed()["last"]["state"], len(listed()["died"])) == (1, "incomplete", 1)
    (bench.home / ".lock").rmdir()
    bench.night()

    record = max(bench.home.glob("nights/*/night.json"), key=lambda path: path.parent.name)
    night = json.loads(record.read_text())
    yesterday = str(datetime.date.fromisoformat(night["date"]) - datetime.timedelta(days=1))
    record.write_text(json.dumps(night | {"date": yesterday, "ended": None, "outcomes": []}))
    assert yesterday in listed()["died"]
    assert "Its process died" in bench.night(status=3)
    assert bench.alarms() == 2
    assert [night["state"] for night in bench.history()["nights"]] == ["incomplete", "incomplete", "fine"]


def test_a_changed_baseline_point_comes_first_and_each_baseline_is_named(bench):
    bench.project.config("v: a\n" + CONFIG.replace("env: {", 'env: {V: "${v}", '))
    program = PROGRAM.replace("$(cat answer)", "$(cat answer-$V)")
    good = bench.commit("Two points", **{"bench.sh": program, "answer-a": 42, "answer-b": 42})
    bench.add(sweep=["v=a,b", "compare.axis=v", "sweep.report=false"])
    bench.night()
    bench.commit("Wrong", **{"answer-a": 43})
    assert (
        f"    v=a: answer is 43 where the baseline has 42 (baseline: commit {good[:12]})\n"
        "    v=b: answer is 42 where the baseline has 43 (baseline: v=a, on the same night)\n"
    ) in bench.night(status=1)
