"""Conditions that pass by themselves are waited out, and those that cannot pass are reported."""

import pytest

pytest_plugins = ["tests.faulty"]

BARE = ("--no-accounting", "--nodes", "2")
OUT_OF_MEMORY = "echo 'Detected 1 oom_kill event'; exit 1"


def hear(process, words):
    """Reads a launcher's standard error up to the line that has these words."""
    assert any(words in line for line in process.stderr), f"it ended without saying {words!r}"


@pytest.mark.parametrize(
    ("change", "undo"),
    [("Nodes=n1", "Nodes=n[1-2]"), ("MaxNodes=1", "MaxNodes=2"), ("MaxTime=1", "MaxTime=1-0")],
)
def test_a_queued_job_outlasts_a_partition_that_shrinks_for_a_while(faulty, new_cluster, change, undo):
    cluster = faulty.on(new_cluster(*BARE)).cluster
    launcher = faulty.start("x=a", "resources.nodes=2", "resources.time=5m", "+resources.sbatch.hold=true")
    faulty.submitted()
    cluster.run("scontrol", "update", "PartitionName=main", change)
    faulty.release()
    hear(launcher, "cannot start as the cluster is now (Partition")
    assert "cannot start as the cluster is now" in faulty.project.status()["warnings"][0]
    cluster.run("scontrol", "update", "PartitionName=main", undo)
    faulty.join(launcher)

    assert len(faulty.submissions()) == 1
    faulty.finished_once("a1")


@pytest.mark.parametrize(("change", "undo"), [("State=DRAIN", "State=UP"), ("Nodes=", "Nodes=n[1-2]")])
def test_a_retry_waits_for_its_partition_and_holds_up_no_other(faulty, new_cluster, change, undo):
    cluster = faulty.on(new_cluster(*BARE)).cluster
    faulty.behave(f"first && {{ cue; {OUT_OF_MEMORY}; }}")
    launcher = faulty.start("-m", "x=main,urgent", "resources.partition=${x}", "resources.memory=1G")
    faulty.submitted(2)
    launcher.kill()
    launcher.wait()
    faulty.cue()
    faulty.drained()
    cluster.run("scontrol", "update", "PartitionName=main", change)
    waiter = faulty.start("wait")
    faulty.started("urgent1", times=2)
    assert len(faulty.starts("main1")) == 1
    cluster.run("scontrol", "update", "PartitionName=main", undo)
    faulty.join(waiter)

    assert faulty.history("main") == [("memory", "with memory 2G"), (None, None)]
    faulty.finished_once("main1 urgent1")


def test_a_detached_retry_waits_for_a_drained_partition(faulty, new_cluster):
    cluster = faulty.on(new_cluster(*BARE)).cluster
    faulty.behave(f"first && {{ cue; {OUT_OF_MEMORY}; }}")
    faulty.shim("sbatch", '$real "$@" || { touch $CUES/refused; exit 1; }; exit')
    faulty.run("x=a", "resources.memory=1G", "--detach")
    cluster.run("scontrol", "update", "PartitionName=main", "State=DRAIN")
    faulty.cue()
    faulty.project.wait_until((faulty.cues / "refused").exists)
    cluster.run("scontrol", "update", "PartitionName=main", "State=UP")
    faulty.drained()

    assert faulty.history("a") == [("memory", "with memory 2G"), (None, None)]
    faulty.finished_once("a1")


def test_a_controller_that_turns_jobs_away_for_a_while_is_asked_again(shared):
    (shared.cues / "refusals").write_text(
        "Slurm backup controller in standby mode\n"
        "System submissions disabled\n"
        "Rate limit exceeded, please retry momentarily\n"
    )
    shared.shim(
        "sbatch",
        """
        [ "$1" = --test-only ] || [ ! -s $CUES/refusals ] && exec $real "$@"
        echo "sbatch: error: Batch job submission failed: $(head -1 $CUES/refusals)" >&2
        sed -i 1d $CUES/refusals; exit 1
        """,
    )
    shared.run("x=a", "sweep.retries=0")
    assert shared.lines("refusals") == [] and len(shared.submissions()) == 1
    shared.finished_once("a1")


def test_a_job_that_a_node_failed_to_launch_is_replaced(shared):
    shared.shim(
        "sbatch", '[ "$1" = --test-only ] || ! mkdir $CUES/held 2>/dev/null || exec $real --hold "$@"'
    )
    shared.shim("squeue", """$real "$@" | sed 's/JobHeldUser/launch failed requeued held/'; exit""")
    shared.run("x=a")
    shared.drained()
    assert shared.history("a") == [("lost", "again"), (None, None)]


def test_a_job_that_never_fitted_its_partition_is_not_waited_for(faulty, new_cluster):
    small = "PartitionName=main Nodes=ALL Default=YES MaxNodes=1"
    faulty.on(new_cluster(*BARE, "--set", small))
    assert "Nothing was submitted" in faulty.run("resources.nodes=2", status=2).stderr
    said = faulty.run("x=a", "+site.follow_up.nodes=2", "--detach").stderr
    assert "There is no follow-up job (Requested node configuration is not available)" in said
    faulty.drained()


def test_a_launch_that_slurm_could_not_judge_still_ends(faulty, new_cluster):
    faulty.on(new_cluster(*BARE, "--set", "PartitionName=main Nodes=ALL Default=YES MaxNodes=1"))
    faulty.shim("sbatch", """[ "$1" = --test-only ] && { echo 'error: Rate limit exceeded' >&2; exit 1; }""")
    faulty.run("resources.nodes=2", status=3)
    assert faulty.points()["a"]["detail"].startswith("Slurm would never start it: Partition")
    faulty.drained()
