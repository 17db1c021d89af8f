"""Trials, workers and files fail on this machine."""

import json
import os
import shutil
import signal

import pytest

from launcher.backends.base import JobState
from launcher.backends.local import LocalBackend
from launcher.scheduler.view import inspect_sweep
from launcher.sweep.folder import SweepFolder
from launcher.sweep.records import Cause, End
from tests.conftest import FILL_DISK, launcher_after

pytest_plugins = ["tests.faulty"]

# As where /proc is mounted with hidepid=1: another user's process is listed, and cannot be read.
HIDES_A_PROCESS = """
import psutil
def uids(process, real=psutil.Process.uids):
    if process.pid == 1:
        raise psutil.AccessDenied(1)
    return real(process)
uids.cache_activate = uids.cache_deactivate = lambda process: None
psutil.Process.uids = uids
"""
CHILDREN = """
sleep 600 & echo $! >> $CUES/children
(trap '' TERM; setsid sleep 600 & echo $! >> $CUES/children)
echo $$ >> $CUES/children
"""


def test_a_hung_trial_is_stopped_with_all_its_children_and_the_rest_goes_on(faulty):
    faulty.behave(f"if first && [ $trial = a1 ]; then {CHILDREN} hang; fi")
    faulty.run("-m", "x=a,b", "resources.time=4s")

    assert faulty.history("a") == [("timeout", "with time 8s"), (None, None)]
    assert [faulty.is_gone(pid) for pid in faulty.lines("children")] == [True] * 3
    assert faulty.started("b1").worker == faulty.started("a1").worker
    faulty.finished_once("a1 b1")


@pytest.mark.parametrize("retries", [0, 1])
def test_the_trial_of_a_killed_worker_is_ended_too(faulty, retries):
    faulty.behave(f"if first && [ $trial = a2 ]; then {CHILDREN} kill -9 $PPID; hang; fi")
    faulty.run("iterations=3", f"sweep.retries={retries}", status=0 if retries else 3)

    assert faulty.history("a")[0] == ("lost", "again" if retries else None)
    assert [faulty.is_gone(pid) for pid in faulty.lines("children")] == [True] * 3
    faulty.finished_once("a1 a2 a3" if retries else "a1 a3")


def test_ctrl_c_stops_the_trial_and_resume_goes_on(faulty):
    faulty.behave(f"if first && [ $trial = a2 ]; then {CHILDREN} hang; fi")
    launcher = faulty.start("iterations=3")
    faulty.project.wait_until(lambda: len(faulty.lines("children")) == 3)
    launcher.send_signal(signal.SIGINT)
    assert "launcher resume" in faulty.join(launcher, status=130)

    assert all(faulty.is_gone(pid) for pid in faulty.lines("children"))
    assert faulty.outcomes() == {"a": ("failed", 1, "cancelled")}
    faulty.run("resume")
    faulty.finished_once("a1 a2 a3")


def test_a_trial_that_exits_well_just_before_its_worker_is_stopped_does_not_count(faulty, tmp_path):
    """As when Slurm's signal reaches the trial first. The worker's wait for its own is drawn out here."""
    hook = "import launcher.worker.process as process\n"
    hook += "process.SIGNAL_LAG_SECONDS = process.SIGNAL_LAG_SHARE = 1e5"
    faulty.project.env["PYTHONPATH"] = str(faulty.project.write(tmp_path / "sitecustomize.py", hook).parent)
    faulty.behave("echo $$ > $CUES/pid")
    launcher = faulty.start("sweep.retries=0")
    faulty.project.wait_until(lambda: faulty.lines("finished") and faulty.is_gone(faulty.lines("pid")[0]))
    os.kill(int(faulty.started("a1").worker), signal.SIGTERM)
    faulty.join(launcher, status=3)
    assert faulty.points()["a"]["done"] == 0


def test_status_sees_a_retry_that_is_submitted_while_it_asks(faulty, monkeypatch):
    faulty.behave("first && { cue; kill -9 $PPID; }; hang")
    faulty.run("x=a", "--detach")
    faulty.started("a1")

    def query(backend, submissions):
        """All the jobs that were known at first have ended, as after a follow-up job's turn."""
        monkeypatch.undo()
        faulty.cue()
        faulty.started("a1", times=2)
        return {(each.number, 0): JobState(each.job, End(0, Cause.LOST)) for each in submissions}

    monkeypatch.setattr(LocalBackend, "query", query)
    view, _ = inspect_sweep(SweepFolder(faulty.folder))
    assert view.live_work()


def test_the_worker_outlives_a_killed_launcher(faulty):
    faulty.behave("cue")
    launcher = faulty.start("iterations=2")
    faulty.started("a1")
    launcher.kill()
    launcher.wait()
    assert faulty.project.status()["state"] == "running"
    faulty.cue()
    faulty.run("wait")
    assert len(faulty.starts()) == 2
    faulty.finished_once("a1 a2")


def test_a_detached_sweep_is_retried_and_can_be_cancelled(faulty):
    faulty.behave("first && kill -9 $PPID; hang")
    faulty.run("x=a", "--detach")
    retry = faulty.started("a1", times=2)
    faulty.project.launcher = launcher_after(HIDES_A_PROCESS)
    faulty.run("cancel")

    pids = [submission["job"].rpartition(":")[2] for submission in faulty.submissions()]
    assert retry.worker in pids and len(pids) == 3
    faulty.project.wait_until(lambda: all(map(faulty.is_gone, pids)))
    assert faulty.outcomes() == {"a": ("failed", 0, "cancelled")}


@pytest.mark.skipif(not shutil.which("mpirun"), reason="MPI is not installed")
def test_a_rank_that_aborts_with_the_code_0_fails_its_trial(project):
    """The notice is printed here, since Open MPI 4.1 at times loses its own."""
    notice = "MPI_ABORT was invoked on rank 1 in communicator MPI_COMM_WORLD"
    project.config(f"iterations: 1\njob: {{command: [echo, {notice}]}}")
    assert "rank 1 called MPI_Abort" in project.sweep("resources.ranks=2", status=3).stderr


def test_a_gpu_out_of_memory_error_is_named_and_not_retried(faulty):
    faulty.behave("echo 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB' >&2; exit 1")
    assert "the GPU ran out of memory" in faulty.run("x=a", status=3).stderr
    assert faulty.outcomes() == {"a": ("failed", 0, "memory")} and len(faulty.starts()) == 1


def test_a_worker_that_was_written_off_gives_way_to_its_successor(faulty):
    """As on a node that the controller has lost, but which can still write to the sweep's folder."""
    faulty.behave("first && [ $trial = a1 ] && cue")
    launcher = faulty.start("iterations=2")
    cut_off = faulty.started("a1").worker
    faulty.submitted()
    launcher.kill()
    launcher.wait()
    ledger = json.loads((faulty.folder / "ledger.json").read_text())
    ledger["submissions"][0]["allocations"][0]["end"] = {"at": 0, "cause": "node"}
    (faulty.folder / "ledger.json").write_text(json.dumps(ledger))
    faulty.run("wait")
    faulty.cue()
    faulty.project.wait_until(lambda: faulty.is_gone(cut_off))

    done = [record for record in faulty.project.attempts() if record["ended"]]
    assert [(record["iteration"], record["submission"]) for record in done] == [(1, 2), (2, 2)]


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_full_disk_loses_no_finished_trial(faulty, disk, moment):
    action = {"before": FILL_DISK, "after": f"trap '{FILL_DISK}; exit 0' EXIT"}[moment]
    faulty.behave(f"if first && [ $trial = a2 ]; then {action}; fi")
    assert "No space left on device" in faulty.run("iterations=3", status=3).stderr
    faulty.project.wait_until(lambda: faulty.is_gone(faulty.started("a1").worker))
    assert faulty.points()["a"]["done"] == (2 if moment == "after" else 1)

    (disk / "filler").unlink()
    faulty.run("resume")
    assert faulty.outcomes() == {"a": ("done", 3, None)}
    assert [len(faulty.starts(trial)) for trial in ("a1", "a2", "a3")] == [1, 1 + (moment == "before"), 1]


def test_cancel_works_on_a_full_disk(faulty, disk):
    faulty.behave(f"{FILL_DISK}; touch $CUES/full; hang")
    launcher = faulty.start("x=a")
    faulty.project.wait_until((faulty.cues / "full").exists)
    launcher.kill()
    launcher.wait()
    assert "No space left on device" in faulty.run("cancel", status=2).stderr
    faulty.project.wait_until(lambda: faulty.is_gone(faulty.started("a1").worker))


def test_a_kill_in_mid_write_leaves_the_old_record(faulty):
    # What a kill leaves of a result and of the worker's temporary file.
    faulty.behave("""
        if first && [ $trial = a2 ]; then
            echo '{"metrics": {"t": {"val' > $LAUNCHER_TRIAL_DIR/result.json
            echo '{"format": 1, "poi' > $LAUNCHER_TRIAL_DIR/.trial.json.$PPID
            kill -9 $PPID; hang
        fi
    """)
    faulty.run("iterations=2")
    assert faulty.history("a") == [("lost", "again"), (None, None)]
    assert faulty.project.status()["warnings"] == []
    faulty.finished_once("a1 a2")


def test_damaged_records_are_named_and_run_again(faulty):
    faulty.run("iterations=5", "sweep.retries=0")
    trials = faulty.folder / "trials"
    damage = {
        "p0001-i1-a1/trial.json": b'{"format": 1, "po',
        "p0001-i2-a1/trial.json": b'{"point": "\xff"}',
        "p0001-i3-a1/result.json": b'{"metrics": {"t',
        "p0001-i4-a1/result.json": b"",
    }
    for name, data in damage.items():
        (trials / name).write_bytes(data)
    shutil.copytree(trials / "p0001-i1-a1", trials / "kept for later")

    status = faulty.project.status()
    assert (status["state"], status["points"][0]["done"]) == ("incomplete", 1)
    for warnings in (status["warnings"], faulty.project.compare(status=3)["warnings"]):
        assert all(f"{name} is damaged" in str(warnings) for name in damage)
    faulty.run("resume")
    assert [len(faulty.starts(f"a{i}")) for i in range(1, 6)] == [2, 2, 2, 2, 1]


def test_a_table_that_is_cut_between_lines_is_damaged(faulty):
    rows = ["BenchmarkOne 100 5 ns/op\n", "BenchmarkTwo 100 7 ns/op\n"]
    faulty.behave(f"printf '%s' '{''.join(rows)}'; exit")
    faulty.run("job.read=null")
    (faulty.folder / "trials/p0001-i1-a1/trial.log").write_text(rows[0])
    assert "trial.log is damaged" in faulty.run("wait").stderr
    assert len(faulty.starts()) == 2


@pytest.mark.parametrize("content", [b'{"format": 1, "submi', b'{"format": 1, "damage": "\xff"}', None])
def test_a_damaged_ledger_is_named_and_rebuilt(faulty, content):
    faulty.behave("first && [ $x = b ] && exit 1")
    faulty.run("-m", "x=a,b", status=3)
    ledger = faulty.folder / "ledger.json"
    ledger.write_bytes(content) if content else ledger.unlink()

    assert "ledger.json was" in faulty.project.status()["warnings"][0]
    assert faulty.outcomes() == {"a": ("done", 1, None), "b": ("failed", 0, "error")}
    faulty.run("resume")
    faulty.finished_once("a1 b1")


def test_a_newer_format_or_a_damaged_plan_is_refused_and_left_alone(faulty):
    faulty.run("x=a")
    plan = faulty.folder / "sweep.json"
    newer = json.dumps({"format": 99, "points": "in another shape"})
    for text, message in ((newer, "Upgrade the launcher"), (newer[:9], "sweep.json is damaged")):
        plan.write_text(text)
        for verb in ("status", "resume", "cancel"):
            assert message in faulty.run(verb, status=2).stderr
        assert plan.read_text() == text


def test_a_copied_or_moved_folder_reports_and_resumes(faulty, tmp_path):
    faulty.behave("first && [ $trial = b2 ] && echo 'no luck' && exit 1")
    faulty.run("-m", "x=a,b", "iterations=2", status=3)
    table = faulty.run("export", status=3).stdout
    copy = shutil.copytree(faulty.folder, tmp_path / "a copy", symlinks=True)
    moved = faulty.folder.rename(tmp_path / "moved")

    for folder in (copy, moved):
        assert faulty.run("export", folder, status=3).stdout == table
        assert faulty.project.status(folder)["points"][1]["log"].startswith(str(folder))
    assert "no luck" in faulty.run("logs", copy, "--failed").stdout
    faulty.run("resume", moved)
    assert [faulty.project.status(folder)["state"] for folder in (copy, moved)] == ["incomplete", "done"]
