"""`launcher confirm`: what it runs again, from which code, and what it must not clear."""

import json
import shutil

import pytest

from tests import noisy
from tests.noisy import gating, outcome


@pytest.fixture
def bench(project):
    return noisy.install(project, noisy.CONFIG.replace("auto", "3"))


def launch(bench, name, *overrides, status=0):
    bench.run("-m", *overrides, f"sweep.dir=sweeps/{name}", status=status)
    return f"sweeps/{name}"


def test_only_doubtful_points_run_again_and_from_their_frozen_code(bench):
    first = launch(bench, "first", "side=a,b", "case=same,double,noisy")
    bench.write("bench.sh", "exit 1")
    result = json.loads(bench.run("confirm", "--json", status=1).stdout)
    assert {case: row["verdict"] for case, row in gating(result).items()} == {
        "double": "slower",
        "noisy": "same",
    }
    assert any("Not measured again" in warning and "2 points" in warning for warning in result["warnings"])
    shutil.rmtree(bench.dir / first)
    assert bench.compare(status=1)["rows"] == result["rows"]
    assert "takes only sweep.max_iterations" in bench.run("resume", "resources.cpus=2", status=2).stderr
    bench.run("resume", "sweep.max_iterations=100", status=1)


def test_the_machines_difference_is_cleared_and_the_codes_is_not(bench):
    old = launch(bench, "old")
    bench.env["MACHINE"] = "1.5"
    slow_day = launch(bench, "slow-day")
    separate = bench.compare(slow_day, "--against", old, status=1)
    assert outcome(separate) == {None: ("slower", 3, "separate")}
    assert separate["confirm"] == f"launcher confirm {slow_day} --against {old}"
    result = json.loads(bench.run(*separate["confirm"].split()[1:], "--json").stdout)
    assert outcome(result) == {None: ("same", 5, "paired")} and result["baseline"] == "old"

    bench.write("cost", "1.2")
    result = json.loads(
        bench.run("confirm", launch(bench, "new"), "--against", old, "--json", status=1).stdout
    )
    assert gating(result)[None]["speedup"] == pytest.approx(1 / 1.2)


@pytest.mark.parametrize(
    ("hook", "status"),
    [
        ("exit 1", 3),
        ("""echo '{"status": "wrong"}' > $LAUNCHER_TRIAL_DIR/result.json; exit""", 1),
    ],
)
def test_a_fault_of_the_other_points_still_counts(bench, hook, status):
    bench.env["HOOK"] = f"if [ $side$case = bsame ]; then {hook}; fi"
    launch(bench, "first", "side=a,b", "case=same,noisy", status=status)
    done = bench.run("confirm", "--json", status=status)
    assert list(outcome(json.loads(done.stdout))) == ["noisy"] and "still counts here" in done.stderr


def test_it_is_offered_only_where_it_would_measure_something(bench):
    old = launch(bench, "old")
    assert bench.compare(launch(bench, "same"), "--against", old)["confirm"] is None
    bench.write("cost", "2")
    words = launch(bench, "new"), "--against", old
    assert bench.compare(*words)["confirm"]
    plan = bench.dir / "sweeps/old/sweep.json"
    plan.write_text(json.dumps(json.loads(plan.read_text()) | {"cluster": {"name": "elsewhere"}}))
    assert bench.compare(*words)["confirm"] is None


def test_with_nothing_in_doubt_nothing_runs(bench):
    first = launch(bench, "first", "side=a,b")
    assert "nothing is measured again" in bench.run("confirm").stderr
    assert bench.newest == bench.dir / first


def test_a_program_that_was_not_frozen_and_has_changed_is_refused(bench, tmp_path):
    outside = tmp_path / "bench.sh"
    shutil.move(bench.dir / "bench.sh", outside)
    launch(bench, "first", "side=a,b", "case=double", f"job.command=[bash,{outside},'${{side}}','${{case}}']")
    outside.write_text(outside.read_text().replace("*= 2", "*= 1.0"))
    assert f"{outside} was not frozen" in bench.run("confirm", status=2).stderr
    assert [path.name for path in (bench.dir / "sweeps").glob("[!.]*")] == ["first"]
