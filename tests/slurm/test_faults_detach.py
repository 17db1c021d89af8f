"""The terminal goes away, on purpose or not."""

import signal

import pytest

pytest_plugins = ["tests.faulty"]

BUILD = "build.shell='touch $CUES/building; until [ -e $CUES/go ]; do sleep 0.2; done'"


def kinds(sweep):
    return [submission["name"].rpartition("-")[2] for submission in sweep.submissions()]


def test_a_detached_sweep_is_built_retried_and_reported_by_follow_up_jobs(shared):
    shared.behave("first && [ $x = a ] && kill -9 $PPID && hang")
    said = shared.run("-m", "x=a,b", BUILD, "resources.gpus=1", "sweep.report=true", "--detach").stderr
    assert "launcher wait" in said and shared.project.status()["state"] == "running"
    (waiting,) = [row for row in shared.queue("%j %T %b") if "-follow " in row]
    assert waiting.endswith("PENDING N/A")
    shared.cue()
    shared.drained()

    assert shared.project.status()["state"] == "done"
    assert shared.history("a") == [("lost", "again"), (None, None)]
    assert [kind for kind in kinds(shared) if kind != "follow"] == ["build", "run", "run"]
    assert (shared.folder / "report/report.html").stat().st_size
    shared.finished_once("a1 b1")


def test_a_failed_build_fails_its_points_in_a_detached_sweep(shared):
    shared.run("-m", "x=a,b", "build.shell='echo no compiler; exit 1'", "--detach")
    shared.drained()
    assert shared.outcomes() == dict.fromkeys("ab", ("failed", 0, "build"))
    assert "no compiler" in shared.run("wait", status=3).stderr


def test_the_follow_up_job_takes_a_gpu_where_the_site_insists(faulty, new_cluster):
    cluster = faulty.on(new_cluster("--nodes", "1")).cluster
    cluster.run("sacctmgr", "-i", "modify", "qos", "normal", "set", "MinTRES=gres/gpu=1", "Flags=DenyOnLimit")
    faulty.run("x=a", "resources.gpus=1", "--detach")
    faulty.drained()

    (follow_up,) = [
        submission for submission in faulty.submissions() if submission["name"].endswith("follow")
    ]
    assert follow_up["resources"]["gpus"] == 1 and follow_up["allocations"][0]["end"]["cause"] is None
    faulty.finished_once("a1")


def test_where_nodes_cannot_submit_wait_carries_on(shared):
    shared.shim(
        "sbatch", '[ -e $CUES/go ] && { echo "sbatch: error: Access/permission denied" >&2; exit 1; }'
    )
    shared.run("-m", "x=a,b", BUILD, "--detach")
    shared.cue()
    shared.drained()

    status = shared.project.status()
    assert (status["state"], {point["state"] for point in status["points"]}) == ("incomplete", {"pending"})
    (warning,) = status["warnings"]
    assert "cannot be submitted from a node" in warning and "launcher wait" in warning
    (shared.cues / "bin/sbatch").unlink()
    shared.run("wait")
    shared.finished_once("a1 b1")


def test_wait_picks_up_after_a_kill_and_its_ctrl_c_only_detaches(shared):
    shared.behave("cue")
    launcher = shared.start("-m", "x=a,b", "iterations=2")
    shared.started("a1")
    launcher.kill()
    launcher.wait()
    waiter = shared.start("wait")
    assert any("trials done" in line for line in waiter.stderr)
    waiter.send_signal(signal.SIGINT)
    assert "goes on without this terminal" in shared.join(waiter, status=130)
    shared.cue()
    shared.run("wait")

    assert len(shared.starts()) == 4
    shared.finished_once("a1 a2 b1 b2")
    shared.drained()


def test_a_lost_terminal_leaves_the_sweep_to_a_follow_up_job(shared):
    shared.behave("cue; first && [ $x = a ] && kill -9 $PPID && hang")
    launcher = shared.start("-m", "x=a,b")
    shared.started("a1")
    launcher.stderr.close()
    launcher.send_signal(signal.SIGHUP)
    launcher.wait(timeout=180)
    shared.cue()
    shared.drained()

    assert shared.project.status()["state"] == "done"
    shared.finished_once("a1 b1")


def test_ctrl_c_cancels_and_resume_goes_on(shared):
    shared.behave("[ $trial = a1 ] || cue")
    other = shared.other_job()
    launcher = shared.start("-m", "x=a,b", "iterations=2", "sweep.parallel=1")
    shared.started("a2")
    launcher.send_signal(signal.SIGINT)
    assert "launcher resume" in shared.join(launcher, status=130)

    assert shared.queue("%i") == [other]
    assert shared.outcomes() == {"a": ("failed", 1, "cancelled"), "b": ("failed", 0, "cancelled")}
    shared.cue()
    shared.run("resume")
    shared.finished_once("a1 a2 b1 b2")


@pytest.mark.parametrize("detach", [[], ["--detach"]])
def test_ctrl_c_during_sbatch_leaves_no_job_even_if_scancel_fails_at_first(shared, detach):
    slow = '$real "$@"; touch $CUES/accepted; until [ -e $CUES/go ]; do sleep 0.1; done; exit'
    shared.shim("sbatch", f'[ "$1" = --test-only ] || {{ {slow}; }}')
    shared.shim("scancel", "echo >> $CUES/scancels; [ $(wc -l < $CUES/scancels) = 1 ] && exit 1")
    launcher = shared.start("-m", "x=range(20)", "+resources.sbatch.hold=true", *detach)
    shared.project.wait_until((shared.cues / "accepted").exists)
    launcher.send_signal(signal.SIGINT)
    shared.cue()
    shared.join(launcher, status=130)

    assert shared.queue() == [] and 1 < len(shared.lines("scancels")) < 20


def test_cancel_ends_builds_and_the_follow_up_job_and_nothing_else(shared):
    shared.run("x=a", "+resources.sbatch.hold=true", "--detach", "sweep.name=neighbour")
    shared.other_job()
    before = sorted(shared.queue("%i"))
    shared.run("-m", "x=a,b", BUILD, "--detach")
    shared.project.wait_until((shared.cues / "building").exists)
    shared.run("cancel")

    assert sorted(shared.queue("%i")) == before
    assert shared.project.status()["state"] == "incomplete"
    assert shared.outcomes() == dict.fromkeys("ab", ("failed", 0, "cancelled"))
    assert "already ended" in shared.run("cancel").stderr


def test_cancel_from_another_terminal_ends_the_launcher(shared):
    shared.behave("hang")
    launcher = shared.start("-m", "x=a,b")
    shared.started("a1")
    shared.run("cancel")
    shared.join(launcher, status=3)
    assert shared.queue() == [] and len(shared.submissions()) == 1
