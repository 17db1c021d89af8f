"""Nights on this machine, through the command line."""

import datetime
import json
import shutil
from xml.etree import ElementTree

import pytest

from tests.conftest import launcher_after
from tests.nightly.conftest import CONFIG, PROGRAM
from tests.wrong_outputs import FAILED_CHECK


def test_a_regression_alarms_once_and_stays_open_until_accepted(bench):
    project = bench.project
    bench.add()
    assert ": fine" in bench.night()
    bench.commit("Harmless")
    slow = bench.commit("<b>Slow</b> @everyone", cost=1200)
    # Neither the working tree nor its config has any say in a night.
    project.write("cost", "5")
    project.config("job: {command: [false]}")

    summary = bench.night(status=1)
    assert "step: 20.0% worse" in summary
    assert f"launcher bisect --nightly perf --good {bench.first[:12]} --bad {slow[:12]}" in summary
    assert bench.inbox.read_text() == summary == (bench.home / "summary.md").read_text()
    assert ElementTree.parse(bench.home / "junit.xml").getroot().get("failures") == "1"
    assert (project.dir / "cost").read_text() == "5"

    assert "Still open" in bench.night()
    assert bench.alarms() == 1
    assert ElementTree.parse(bench.home / "junit.xml").getroot().get("failures") == "0"
    step = bench.history()["series"][0]
    assert (step["metric"], step["open"], step["values"]) == ("step", True, [1001.5, 1201.5, 1201.5])
    assert "<b>Slow" not in (bench.home / "history.html").read_text()

    project.run("history", "accept", "perf")
    assert ": fine, and accepted (" in project.run("nightly", "list").stdout
    project.run("history", "prune", "perf", "--keep", "1")
    first, *_, last = sorted(bench.home.glob("nights/*"))
    assert not [*first.glob("sweep/code-*/"), *first.glob("sweep/trials/*/trial.log")]
    assert list(last.glob("sweep/code-*/cost"))
    assert [bool(list(night.glob("sweep/trials/*/trial.work"))) for night in (first, last)] == [False, True]
    for cache in bench.home.glob("nights/*/.values"):
        cache.write_bytes(b"\xff damaged")
    assert bench.history()["series"][0] == step | {"open": False}


def test_a_slower_machine_and_a_missed_night_do_not_alarm_but_a_damaged_record_does(bench):
    bench.add()
    bench.night()
    (record,) = bench.home.glob("nights/*/night.json")
    night = json.loads(record.read_text())
    today = datetime.date.fromisoformat(night["date"])
    days = [str(today - datetime.timedelta(days=n)) for n in (3, 2, 1)]
    record.write_text(json.dumps(night | {"date": days[0]}))
    (bench.project.dir.parent / "machine").write_text("300")
    bench.commit("Innocent")

    summary = bench.night()
    assert "not confirmed: bench step" in summary
    assert f"Missed 2 nights: {days[1]} to {days[2]}" in summary
    assert bench.alarms() == 0

    (bench.home / "accepted.json").write_text("{")
    assert "accepted.json is damaged" in bench.night(status=3)
    assert bench.alarms() == 1


def test_changed_outputs_alarm_until_they_are_mended_or_accepted(bench):
    bench.add("--bisect")
    bench.night()
    wrong = bench.commit("Break the answer", answer=41, cost=500)
    bench.commit("Later")
    assert f"First bad commit: {wrong[:12]} Break the answer" in bench.night(status=1)
    assert f"First bad commit: {wrong[:12]}" in bench.night(status=1)
    bench.commit("Mend it", answer=42, cost=1000)
    bench.night()
    history = bench.history()
    assert [night["state"] for night in history["nights"]] == ["fine", "wrong", "wrong", "fine"]
    assert history["series"][0]["values"] == [1001.5, None, None, 1001.5]

    intended = bench.commit("Intended", answer=50)
    bench.night(status=1)
    bench.project.run("history", "accept", "perf")
    bench.commit("Back to the old answer", answer=42)
    summary = bench.night(status=1)
    assert "answer is 42 where the baseline has 50" in summary
    assert f"Good at {intended[:12]}" in summary


def test_failures_alarm_as_incomplete_and_an_unsent_alarm_is_sent_later(bench):
    project, upstream = bench.project, bench.project.dir.parent / "upstream"
    project.git("clone", "--bare", ".", str(upstream))
    project.git("remote", "add", "origin", str(upstream))
    broken = bench.commit("Crash", **{"bench.sh": "exit 7"})
    project.git("push", "--set-upstream", "origin", "main")
    project.git("update-ref", "refs/remotes/origin/main", bench.first)
    assert "at origin/main, fetched each night" in bench.add().stdout

    bench.inbox.mkdir()  # so that the notify command fails
    summary = bench.night(status=3)
    assert broken[:12] in summary
    assert "status 7" in summary
    assert "has not taken the alarm" in project.run("nightly", "list").stderr

    bench.inbox.rmdir()
    shutil.rmtree(upstream)
    project.git("update-ref", "refs/remotes/origin/main", bench.first)
    assert "git fetch origin failed" in bench.night(status=3)
    assert bench.alarms() == 2
    assert bench.history()["series"][0]["values"] == [None, 1001.5]


def test_a_nights_sweep_that_is_resumed_finds_the_nights_own_build(bench):
    project = bench.project
    project.config(f"{CONFIG}build: {{shell: 'touch ${{build.dir}}/made'}}\n")
    needs = 'ls "$LAUNCHER_BUILD_DIR/made" "$MACHINE" || exit 1\n'
    bench.commit("Build", **{"bench.sh": needs + PROGRAM})
    bench.add()
    bench.night(status=3)
    project.write("../machine", "0")
    (plan,) = bench.home.glob("nights/*/sweep/sweep.json")
    assert "takes no edit of your files" in project.run("resume", plan.parent, "--current-code").stderr
    assert len(list(project.dir.glob("**/made"))) == 1


def test_a_cancelled_night_suspects_no_commit(bench):
    project, program = bench.project, 'touch "$MACHINE.started"; sleep 600'
    bench.add()
    bench.night()
    bench.commit("Innocent", **{"bench.sh": program})
    night = project.start("nightly", "run", "perf")
    project.wait_until((project.dir.parent / "machine.started").exists)
    assert "has not finished, so it cannot be accepted" in project.run("history", "accept", "perf").stderr
    project.run("cancel", max(bench.home.glob("nights/*"), key=str) / "sweep")
    summary = night.communicate()[0]
    assert night.returncode == 3 and "cancelled" in summary and "launcher bisect" not in summary


def test_a_killed_night_is_finished_at_its_own_commit_and_nights_do_not_overlap(bench):
    project, gate = bench.project, bench.project.dir.parent / "machine.gate"
    program = (project.dir / "bench.sh").read_text()
    waits = 'touch "$MACHINE.started"; until [ -e "$MACHINE.gate" ]; do sleep 0.1; done\n'
    commit = bench.commit("Wait", **{"bench.sh": waits + program})
    bench.add()
    first = project.start("nightly", "run", "perf")
    try:
        project.wait_until(gate.with_suffix(".started").exists)
        assert "never overlap" in project.run("nightly", "run", "perf", status=2).stderr
        first.kill()
        first.wait()
        assert "It has not finished" in (bench.home / "summary.md").read_text()
        assert ElementTree.parse(bench.home / "junit.xml").getroot().get("errors") == "1"
        bench.commit("Meanwhile", cost=2000)
    finally:
        gate.touch()
    bench.night()
    assert [(night["commit"], night["state"]) for night in bench.history()["nights"]] == [(commit, "fine")]
    assert ElementTree.parse(bench.home / "junit.xml").getroot().get("errors") == "0"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["../up"], "cannot name a nightly"),
        (["accept"], "cannot name a nightly"),
        (["perf", "--at", "25:00"], "24-hour clock"),
        (["perf", "--at", "02:00"], "runs on this machine"),
        (["perf", "--ref=--upload-pack=touch x"], "has no commit called"),
        (["perf", "iterations=3"], "after --"),
        (["perf", "--", "job.ref=main"], "cannot be given"),
    ],
)
def test_bad_input_adds_nothing(bench, words, message):
    assert message in bench.project.run("nightly", "add", *words, status=2).stderr
    assert not list(bench.project.dir.glob("sweeps/nightly/*"))


def test_a_bisection_takes_a_nightly_or_arguments_but_not_both(project):
    words = ["bisect", "--nightly", "perf", "--good", "HEAD~"]
    assert "brings its own arguments" in project.run(*words, "--", "iterations=3", status=2).stderr
    assert "no nightly called perf" in project.run(*words, status=2).stderr


def test_one_wrong_benchmark_does_not_hide_that_another_is_slower(bench):
    metrics = [
        {"benchmark": "sums", "values": [1], "unit": "s", "status": "wrong", "reason": "bad sum"},
        {"benchmark": "copies", "values": ["COST"], "unit": "s"},
    ]
    result = json.dumps({"metrics": {"time": metrics}}).replace('"COST"', "$(cat cost)")
    bench.project.config('iterations: 2\njob: {command: [sh, bench.sh, "${trial.dir}"]}')
    bench.commit("Two benchmarks", **{"bench.sh": f'cat > "$1/result.json" <<END\n{result}\nEND\n'})
    bench.add()
    assert "sums: bad sum" in bench.night(status=1)
    bench.commit("Slow", cost=1500)
    summary = bench.night(status=1)
    assert "copies time: 50.0% worse" in summary
    assert summary.count("## Wrong answer") == 1


def test_listing_needs_no_numpy(bench):
    bench.add()
    bench.night()
    bench.project.launcher = launcher_after("import sys; sys.modules['numpy'] = None")
    assert ": fine (1 night in all)" in bench.project.run("nightly", "list").stdout


def test_a_failed_check_that_exits_1_alarms_as_wrong_and_is_bisected_once(bench):
    bench.project.config('iterations: 2\njob: {command: [sh, bench.sh, "${trial.dir}", "1"]}')
    bench.commit("No outputs are checked")
    bench.add("--bisect")
    bench.night()
    bench.commit("Harmless", note=1)
    wrong = bench.commit("Break the sum", **{"bench.sh": f"{FAILED_CHECK}; exit 1"})
    bench.commit("Later")
    summary = bench.night(status=1)
    assert f"First bad commit: {wrong[:12]} Break the sum" in summary and "history accept" not in summary
    night = bench.history()["nights"][-1]
    assert night["state"] == "wrong" and [alarm["kind"] for alarm in night["alarms"]] == ["wrong"]

    said = bench.project.run("bisect", "--good", bench.first, "--bad", "HEAD", status=None).stdout
    assert said.count("First bad commit") == 1 and wrong[:12] in said and "validation failed" in said


# How Go's output was once read: without the end of a name, and with every count as a cost.
OLDER_READER = """
    from analysis.readers import gobench
    from launcher.nightly.history import reader
    gobench._procs = lambda *_: "-1000"
    gobench._better = lambda _: gobench.Better.LOWER
    reader.CACHE_FORMAT -= 1
"""


def test_a_reader_that_is_corrected_causes_no_alarm_and_keeps_the_baseline(bench):
    project = bench.project
    project.config("iterations: 2\njob: {command: [sh, bench.sh]}")
    bench.commit("Go", **{"bench.sh": 'echo "BenchmarkPut/keys-1000 10 $(cat cost) ns/op 0.9 hits/op"'})
    bench.add()
    current, project.launcher = project.launcher, launcher_after(OLDER_READER)
    bench.night()
    assert "Put/keys" in {series["benchmark"] for series in bench.history()["series"]}
    project.launcher = current
    bench.night()
    bench.commit("Slow", cost=1500)
    assert "Put/keys-1000 time: 50.0% worse" in bench.night(status=1)
    assert [s["values"] for s in bench.history()["series"] if s["metric"] == "time"] == [[1000, 1000, 1500]]


def test_accepting_points_that_disagree_does_not_make_their_mend_a_fault(bench):
    bench.project.config(f"v: a\n{CONFIG}".replace("env: {", 'env: {V: "${v}", '))
    bench.commit(**{"bench.sh": PROGRAM.replace("cat answer", "cat answer$V"), "answera": 42, "answerb": 42})
    bench.add(sweep=["v=a,b", "compare.axis=v", "sweep.report=false"])
    bench.night()
    bench.commit(answerb=41)
    assert "history accept" not in bench.night(status=1)
    bench.project.run("history", "accept", "perf")
    bench.commit(answerb=42)
    bench.night()


def test_a_point_that_says_it_is_wrong_is_bisected_beside_one_whose_output_changed(bench):
    bench.project.config(f"v: a\n{CONFIG}".replace("env: {", 'forbid: FAILED\n  env: {V: "${v}", '))
    bench.commit(**{"bench.sh": PROGRAM + "cat check$V", "checka": "", "checkb": ""})
    bench.add("--bisect", sweep=["v=a,b", "compare.axis=v", "sweep.report=false"])
    bench.night()
    first, second = bench.commit("Check", checkb="FAILED"), bench.commit("Round", answer=41)
    told = bench.night(status=1)
    assert f"commit: {first[:12]} Check" in told and f"commit: {second[:12]} Round" in told
