"""Slurm's commands misbehave in ways that a real cluster cannot be made to, so a wrapper does it."""

import collections

import pytest

pytest_plugins = ["tests.faulty"]

SUBMITTING = '[ "$1" = --test-only ] && exec $real "$@"; echo >> $CUES/sbatches'
TIMED_OUT = "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1"


def looks(sweep, more):
    """Waits until squeue has been called that many more times."""
    target = len(sweep.lines("squeues")) + more
    sweep.project.wait_until(lambda: len(sweep.lines("squeues")) >= target)


@pytest.mark.parametrize("detach", [[], ["--detach"]])
def test_a_job_that_sbatch_accepted_and_timed_out_on_is_found_by_name(shared, detach):
    shared.shim("sbatch", f'{SUBMITTING}; $real "$@" > /dev/null; {TIMED_OUT}')
    shared.run("-m", "x=a,b", *detach)
    shared.drained()

    assert shared.project.status()["state"] == "done"
    assert len(shared.starts()) == 2 and len(shared.points()["a"]["jobs"]) == 1
    shared.finished_once("a1 b1")


def test_a_job_that_never_arrived_is_submitted_again(shared):
    shared.shim("sbatch", f"{SUBMITTING}; [ $(wc -l < $CUES/sbatches) = 1 ] && {{ {TIMED_OUT}; }}")
    shared.run("-m", "x=a,b", "sweep.retries=0")
    assert len(shared.lines("sbatches")) == 2
    shared.finished_once("a1 b1")


def test_a_launcher_killed_before_it_learnt_the_id_leaves_a_job_that_runs_once(shared):
    shared.shim("sbatch", f'{SUBMITTING}; $real "$@"; kill -9 $PPID; exit')
    shared.run("-m", "x=a,b", status=-9)
    assert shared.submissions()[0]["job"] is None
    shared.run("wait")
    assert len(shared.lines("sbatches")) == 1
    shared.finished_once("a1 b1")


def test_unknown_states_and_failed_queries_do_not_end_a_job(shared):
    shared.behave("cue")
    shared.shim(
        "squeue",
        """
        echo >> $CUES/squeues
        [ -e $CUES/go ] && exec $real "$@"
        (( $(wc -l < $CUES/squeues) % 2 )) && { echo 'squeue: error: Socket timed out' >&2; exit 1; }
        $real "$@" | sed 's/|RUNNING/|POWER_UP_NODE/'; exit
        """,
    )
    launcher = shared.start("x=a")
    shared.started("a1")
    looks(shared, 3)
    shared.cue()
    shared.join(launcher)

    assert len(shared.submissions()) == 1 and shared.history("a") == []
    shared.finished_once("a1")


def test_a_stale_state_in_accounting_is_not_waited_on(shared):
    shared.behave("first && kill -9 $PPID && hang")
    shared.shim("squeue", '$real "$@" | grep -v FAILED; exit 0')
    shared.shim(
        "sacct", """touch $CUES/asked; $real "$@" | sed -E 's/[|](FAILED|RUNNING)/|REQUEUED/'; exit"""
    )
    shared.run("x=a")

    assert (shared.cues / "asked").exists()
    assert shared.history("a") == [("lost", "again"), (None, None)]


@pytest.mark.parametrize("name", ["trial.json", "result.json"])
def test_a_file_that_shows_up_late_is_waited_for(shared, name):
    shared.behave("cue")
    launcher = shared.start("x=a")
    shared.started("a1")
    launcher.kill()
    launcher.wait()
    shared.cue()
    shared.drained()
    late = shared.folder / "trials/p0001-i1-a1" / name
    hidden = late.rename(shared.cues / name)
    waiter = shared.start("wait")
    shared.project.wait_until(lambda: shared.submissions()[0]["allocations"][0]["end"])
    assert shared.outcomes() == {"a": ("running", 0, None)}
    hidden.rename(late)
    shared.join(waiter)

    assert len(shared.submissions()) == 1
    shared.finished_once("a1")


def test_fifty_jobs_take_one_call_a_look_and_one_to_cancel(shared):
    for program in ("sbatch", "squeue", "sacct", "scontrol", "scancel"):
        shared.shim(program, f'echo "{program} $(date +%s.%N)" | tee -a $CUES/{program}s >> $CUES/calls')
    launcher = shared.start("-m", "x=range(50)", "+resources.sbatch.hold=true")
    shared.submitted()
    before = len(shared.lines("calls"))
    shared.project.wait_until(lambda: len(shared.lines("calls")) >= before + 3)
    launcher.kill()
    launcher.wait()

    programs, times = zip(*(line.split() for line in shared.lines("calls")[before:]), strict=True)
    assert set(programs) == {"squeue"}
    assert float(times[2]) - float(times[0]) > 2
    assert len(shared.lines("sbatchs")) == 2  # one of them only tests
    before = len(shared.lines("calls"))
    shared.run("cancel")
    calls = collections.Counter(line.split()[0] for line in shared.lines("calls")[before:])
    assert calls["scancel"] == 1 and calls.total() <= 5
