"""`iterations=auto` and `confirm` on Slurm, where the allocation itself decides whether to go on."""

import json

import pytest

from tests import noisy
from tests.noisy import outcome


@pytest.fixture
def bench(project, cluster, tmp_path):
    project.env = cluster.env | {"CUES": str(tmp_path)}
    yield noisy.install(project)
    (tmp_path / "go").touch()


def jobs(bench, point):
    return {attempt["iteration"]: attempt["job"] for attempt in bench.attempts() if attempt["point"] == point}


def ended(bench):
    return bench.wait_until(lambda: (state := bench.status()["state"]) != "running" and state, 600)


def test_rounds_go_on_in_the_same_allocation_after_the_launcher_is_killed(bench, tmp_path):
    bench.env["HOOK"] = "touch $CUES/started; until [ -e $CUES/go ]; do sleep 0.2; done"
    launcher = bench.start("-m", "side=a,b", "case=double,wild", "sweep.max_iterations=7")
    bench.wait_until((tmp_path / "started").exists)
    launcher.kill()
    launcher.wait()
    (tmp_path / "go").touch()
    ended(bench)
    assert [point["done"] for point in bench.status()["points"]] == [5, 7, 5, 7]
    result = json.loads(bench.run("wait", "--json").stdout)
    assert outcome(result) == {"double": ("slower", 5, "paired"), "wild": ("unsure", 7, "paired")}
    assert len({attempt["job"] for attempt in bench.attempts()}) == 2

    (bench.newest / "ledger.json").unlink()
    assert bench.compare()["rows"] == result["rows"]


def test_detached_rounds_that_do_not_fit_get_another_allocation_and_keep_their_build(bench):
    limits = ["resources.time=60s", "site.max_time=270s", "sweep.max_iterations=6"]  # one round to a job
    bench.config(noisy.CONFIG + "build: {shell: 'true'}\n")
    bench.run("-m", "side=a,b", "case=wild", *limits, "--detach")
    assert ended(bench) == "done"
    assert outcome(bench.compare()) == {None: ("unsure", 6, "paired")}
    assert jobs(bench, "p0001") == jobs(bench, "p0002") and len(set(jobs(bench, "p0001").values())) == 6


def test_a_preempted_added_round_is_replaced(bench, cluster, tmp_path):
    bench.env["HOOK"] = """
        if [ $iteration = 6 ] && ! mkdir $CUES/half 2>/dev/null && [ ! -e $CUES/node ]; then
            echo $SLURMD_NODENAME > $CUES/node; until [ -e $CUES/go ]; do sleep 0.2; done
        fi"""
    launcher = bench.start("-m", "side=a,b", "case=wild", "sweep.max_iterations=7", "--json")
    node = bench.wait_until(lambda: (tmp_path / "node").exists() and (tmp_path / "node").read_text().strip())
    cluster.run("sbatch", "--partition=urgent", f"--nodelist={node}", "--exclusive", "--wrap=true")
    output, said = launcher.communicate(timeout=600)
    assert outcome(json.loads(output)) == {None: ("unsure", 7, "paired")}, said
    assert [point["done"] for point in bench.status()["points"]] == [8, 8]


def test_a_slow_node_is_cleared_by_confirm_and_by_resuming_with_auto(bench):
    """Side b's own job lands on a machine that is 30% slower."""
    bench.env["HOOK"] = "if [ $SLURM_ARRAY_TASK_ID$SLURM_ARRAY_TASK_COUNT = 12 ]; then MACHINE=1.3; fi"
    bench.run("-m", "side=a,b", "iterations=5")
    first = bench.newest
    assert outcome(bench.compare(status=1)) == {None: ("slower", 5, "separate")}
    assert outcome(json.loads(bench.run("confirm", "--json").stdout)) == {None: ("same", 5, "paired")}
    resumed = json.loads(bench.run("resume", first, "iterations=auto", "--json").stdout)
    assert outcome(resumed) == {None: ("same", 5, "paired")}
