"""Nodes that are not like the login node: they have no flock, or another time of day."""

import pytest

from tests.conftest import launcher_after

pytest_plugins = ["tests.faulty"]


def on_nodes(variables):
    return [f"resources.setup=['export {name}={value}']" for name, value in variables.items()]


def test_builds_and_follow_up_jobs_need_no_flock(shared, without_flock):
    shared.shim("sbatch", "\n".join(f"export {name}={value}" for name, value in without_flock.items()))
    shared.behave('test -n "$LD_PRELOAD" || exit 1')
    shared.run("-m", "x=a,b", "build.shell='echo >> $CUES/builds'", "sweep.report=true", "--detach")
    shared.drained()
    assert shared.project.status()["state"] == "done"
    assert (shared.folder / "report/report.html").exists() and len(shared.lines("builds")) == 1
    shared.finished_once("a1 b1")


def test_doctor_tries_the_locks_on_a_node(shared, without_flock):
    assert "ok       Locks" in shared.run("doctor", *on_nodes(without_flock)).stdout


def test_doctor_finds_a_lock_that_keeps_nobody_out(shared):
    shared.project.launcher = launcher_after("""
        from launcher.doctor import lock_probe
        lock_probe.HELD = ".seen-only-here"
    """)
    assert "problem  Locks" in shared.run("doctor", status=2).stdout


@pytest.mark.parametrize("seconds", [180, -86400])
def test_late_files_are_waited_for_whatever_the_login_nodes_clock_says(shared, seconds):
    shared.project.launcher = launcher_after(
        f"import time; now = time.time; time.time = lambda: now() + {seconds}"
    )
    shared.behave("cue")
    launcher = shared.start("x=a")
    shared.started("a1")
    launcher.kill()
    launcher.wait()
    shared.cue()
    shared.drained()
    late = shared.folder / "trials/p0001-i1-a1"
    hidden = late.rename(shared.cues / "late")
    assert shared.outcomes() == {"a": ("running", 0, None)}
    waiter = shared.start("wait")
    end = shared.project.wait_until(lambda: shared.submissions()[0]["allocations"][0]["end"])
    assert shared.outcomes() == {"a": ("running", 0, None)}
    hidden.rename(late)
    shared.join(waiter)

    assert 0 <= end["seconds"] < 180 and len(shared.submissions()) == 1
    shared.finished_once("a1")


def test_a_file_that_never_shows_is_given_up(shared):
    shared.behave("first && cue")
    launcher = shared.start("x=a")
    shared.started("a1")
    launcher.kill()
    launcher.wait()
    shared.cue()
    shared.drained()
    (shared.folder / "trials/p0001-i1-a1/result.json").unlink()
    assert "do not show yet" in shared.run("status").stderr
    shared.project.launcher = launcher_after(
        "import launcher.scheduler.deadlines as p; p.LATE_FILE_SECONDS = 1"
    )
    shared.run("wait")
    shared.project.launcher = launcher_after("")
    assert shared.history("a") == [("lost", "again"), (None, None)]
