"""Locks where flock fails, or holds on one machine only."""

import json
import os
import signal
import subprocess
import sys
import textwrap

import pytest

from launcher.sweep import locks
from tests.conftest import launcher_after, wait_until

pytest_plugins = ["tests.faulty"]

HOLD = """
    with locks.exclusive(lock) as still_held:
        print("held", flush=True)
        input()
        print(still_held(), flush=True)
"""


@pytest.fixture
def start(tmp_path, without_flock):
    """Runs code in a process that has `locks` and `lock`, with a short lease and a host name of its own."""
    started = []

    def run(code, host="here", lease=60):
        head = f"""
            import pathlib, socket
            socket.gethostname = lambda: {host!r}
            from launcher.sweep import locks
            locks.LEASE_SECONDS = {lease}
            lock = pathlib.Path(".lock")
        """
        command = [sys.executable, "-c", textwrap.dedent(head) + textwrap.dedent(code)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=os.environ | without_flock, **pipes))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.communicate()


def test_machines_take_turns(start, tmp_path):
    (tmp_path / "count").write_text("0")
    count = """
        import time
        for _ in range(20):
            with locks.exclusive(lock):
                seen = int(pathlib.Path("count").read_text())
                time.sleep(0.005)
                pathlib.Path("count").write_text(str(seen + 1))
    """
    assert [process.wait() for process in [start(count, f"n{i}") for i in range(3)]] == [0] * 3
    assert (tmp_path / "count").read_text() == "60"


def test_a_living_holder_on_another_machine_is_busy(start, tmp_path):
    assert start(HOLD, "n1").stdout.readline() == "held\n"
    assert locks.is_held(tmp_path / ".lock")
    with pytest.raises(locks.Busy), locks.exclusive(tmp_path / ".lock", wait=False):
        pass


@pytest.mark.parametrize(("host", "lease"), [("here", 10**6), ("n1", 2)])
def test_a_killed_holder_blocks_nobody(start, host, lease):
    holder = start(HOLD, host, lease)
    assert holder.stdout.readline() == "held\n"
    holder.kill()
    holder.wait()
    taker = start("with locks.exclusive(lock): print('taken')", lease=lease)
    assert taker.communicate(timeout=180)[0] == "taken\n"


@pytest.mark.parametrize("wait", [True, False])
def test_a_holder_killed_before_it_wrote_its_lease_blocks_nobody(start, tmp_path, wait):
    (tmp_path / ".lock.lease").touch()
    taker = start(f"with locks.exclusive(lock, wait={wait}): print('taken')", lease=2)
    assert taker.communicate(timeout=180)[0] == "taken\n"


def test_a_holder_that_was_suspended_past_its_lease_knows(start):
    holder = start(HOLD, "n1", lease=2)
    assert holder.stdout.readline() == "held\n"
    holder.send_signal(signal.SIGSTOP)
    assert start(HOLD, lease=2).stdout.readline() == "held\n"
    holder.send_signal(signal.SIGCONT)
    assert holder.communicate("\n")[0] == "False\n"


def test_a_detached_local_sweep_with_a_build_needs_no_flock(faulty, without_flock):
    faulty.project.env |= without_flock
    faulty.behave("cue")
    faulty.run("x=a", "build.command=[true]", "--detach")
    faulty.started("a1")
    faulty.submitted(len(faulty.submissions()))  # without flock, only its recorded id shows a worker
    assert faulty.outcomes() == {"a": ("running", 0, None)}
    faulty.cue()
    faulty.run("wait")
    assert faulty.history("a") == []
    faulty.finished_once("a1")


@pytest.mark.parametrize("without_flock", ["refused"], indirect=True)
def test_a_local_worker_that_another_machine_cannot_see_is_not_called_lost(faulty, without_flock):
    faulty.project.env |= without_flock
    faulty.behave("cue")
    launcher = faulty.start("x=a", "iterations=2")
    worker = faulty.started("a1").worker
    faulty.submitted()
    with locks.exclusive(faulty.folder / ".lock"):  # or `cancel` may have to wait out the launcher's lease
        launcher.kill()
        launcher.wait()
    faulty.project.launcher = launcher_after("import socket; socket.gethostname = lambda: 'login'")
    (point,) = json.loads(faulty.run("status", "--json").stdout)["points"]
    assert (point["cause"], point["attempts"]) == (None, [])
    assert "cannot be seen from here" in point["detail"]

    faulty.run("cancel")
    faulty.cue()
    wait_until(lambda: faulty.is_gone(worker))
    faulty.finished_once("a1")
