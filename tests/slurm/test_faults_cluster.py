"""The cluster itself fails, forgets, or sets limits."""

import getpass
import os
import shutil
import signal

import pytest

pytest_plugins = ["tests.faulty"]

BARE = ("--no-accounting", "--nodes", "2")


def limit_submissions(cluster, jobs):
    cluster.run("sacctmgr", "-i", "modify", "user", getpass.getuser(), "set", f"MaxSubmitJobs={jobs}")


def test_a_failed_node_is_left_out_of_the_retry(faulty, new_cluster):
    cluster = faulty.on(new_cluster(*BARE)).cluster
    faulty.behave("first && [ $trial = a2 ] && hang")
    launcher = faulty.start("x=a", "iterations=3")
    node = faulty.started("a2").node
    launcher.kill()
    launcher.wait()
    cluster.run("scontrol", "update", f"NodeName={node}", "State=down", "Reason=test")
    cluster.run("scontrol", "update", f"NodeName={node}", "State=resume")
    faulty.run("wait")

    assert faulty.history("a") == [("node", f"without node {node}"), (None, None)]
    assert faulty.started("a2", times=2).node != node
    faulty.finished_once("a1 a2 a3")


@pytest.mark.parametrize("fault", ["node", "preempted"])
def test_ranks_that_fail_because_their_job_is_ended_are_retried(faulty, new_cluster, fault):
    cluster = faulty.on(new_cluster(*BARE)).cluster
    faulty.behave("[ -e $CUES/go ] || { trap 'exit 1' TERM; touch $CUES/armed-$RANK; hang; }")
    launcher = faulty.start("x=a", "resources.ranks=2", "resources.nodes=2")
    faulty.project.wait_until(lambda: len(list(faulty.cues.glob("armed-*"))) == 2)
    faulty.cue()
    if fault == "node":
        cluster.run("scontrol", "update", "NodeName=n2", "State=down", "Reason=test")
        cluster.run("scontrol", "update", "NodeName=n2", "State=resume")
    else:
        faulty.preempt("n2")
    faulty.join(launcher)

    assert faulty.history("a") == [(fault, "again"), (None, None)]
    faulty.finished_once("a1")


def test_a_controller_outage_loses_and_repeats_nothing(faulty, new_cluster):
    cluster = faulty.on(new_cluster(*BARE)).cluster
    faulty.behave("cue")
    faulty.shim("squeue", '$real "$@" || { touch $CUES/refused; exit 1; }; exit')
    launcher = faulty.start("-m", "x=a,b,c", "sweep.parallel=1")
    faulty.started("a1")
    faulty.submitted()
    cluster.stop()
    faulty.cue()
    faulty.project.wait_until((faulty.cues / "refused").exists)
    status = faulty.project.status()
    assert status["state"] == "running" and "Slurm does not answer" in status["warnings"][0]
    cluster.start()
    faulty.join(launcher)

    assert len(faulty.submissions()) == 1 and len(faulty.starts()) == 3
    faulty.finished_once("a1 b1 c1")


def test_with_no_accounting_the_logs_tell_why_purged_jobs_ended(faulty, new_cluster):
    cluster = faulty.on(new_cluster(*BARE, "--set", "MinJobAge=2")).cluster
    faulty.behave("first && [ $x != c ] && hang")
    launcher = faulty.start("-m", "x=a,b,c")
    killed, cancelled = faulty.started("a1"), faulty.started("b1")
    faulty.submitted()
    launcher.kill()
    launcher.wait()
    os.kill(int(killed.worker), signal.SIGKILL)
    cluster.run("scancel", f"{faulty.submissions()[0]['job']}_1")
    faulty.project.wait_until(lambda: not cluster.run("squeue", "--noheader", "--states=all"))
    faulty.run("wait", status=3)

    assert faulty.history("a") == [("lost", "again"), (None, None)]
    assert faulty.outcomes()["b"] == ("failed", 0, "cancelled") and faulty.starts("b1") == [cancelled]
    faulty.finished_once("a1 c1")


def test_reused_ids_mislead_neither_wait_nor_cancel(faulty, new_cluster):
    cluster = faulty.on(new_cluster("--nodes", "1")).cluster

    def forget():
        cluster.stop()
        for saved in (cluster.dir / "run/state").iterdir():
            shutil.rmtree(saved) if saved.is_dir() else saved.unlink()
        cluster.start()
        cluster.sandbox("restart", "--daemon", "n1")  # so that it registers now
        faulty.project.wait_until(lambda: set(cluster.run("sinfo", "-h", "-o", "%T").split()) == {"idle"})

    # The launcher's `sbatch --test-only` uses up the first id.
    assert [faulty.other_job("--wrap=true") for _ in range(2)] == ["1", "2"]
    faulty.project.wait_until(lambda: "COMPLETED" in cluster.run("sacct", "--jobs=2"))
    forget()
    launcher = faulty.start("x=a", "+resources.sbatch.hold=true")
    faulty.submitted()
    point = faulty.points()["a"]
    assert (point["jobs"], point["state"]) == (["2"], "pending")

    launcher.kill()
    launcher.wait()
    forget()
    assert [faulty.other_job() for _ in range(2)] == ["1", "2"]
    faulty.run("cancel")
    assert sorted(faulty.queue("%i %j")) == ["1 other", "2 other"]
    faulty.run("resume", "resources.sbatch.hold=false")
    faulty.finished_once("a1")


def test_arrays_are_split_and_a_sites_requeue_repeats_no_failure(faulty, new_cluster):
    faulty.on(new_cluster(*BARE, "--set", "MaxArraySize=3", "--set", "RequeueExit=1-9"))
    faulty.behave("[ $x = 7 ] && exit 3")
    faulty.run("-m", "x=range(1,8)", status=3)

    assert [len(submission["allocations"]) for submission in faulty.submissions()] == [3, 3, 1]
    faulty.drained()
    assert faulty.outcomes()[7] == ("failed", 0, "error") and len(faulty.starts()) == 7
    faulty.finished_once("11 21 31 41 51 61")


def test_the_queue_is_fed_under_a_submit_limit(faulty, new_cluster):
    limit_submissions(faulty.on(new_cluster("--nodes", "1")).cluster, 3)
    others = [faulty.other_job() for _ in range(3)]
    launcher = faulty.start("-m", "x=a,b,c,d")
    assert any("waiting for room" in line for line in launcher.stderr)
    faulty.cluster.run("scancel", others.pop())
    faulty.join(launcher)

    faulty.finished_once("a1 b1 c1 d1")
    faulty.drained()
    assert sorted(faulty.queue("%i")) == others


@pytest.mark.parametrize("long_trials", [False, True])
def test_a_detached_sweep_is_fed_under_a_submit_limit(faulty, new_cluster, long_trials):
    limit_submissions(faulty.on(new_cluster("--nodes", "1")).cluster, 4)
    other = faulty.other_job()
    faulty.behave("cue")  # so that no trial makes room while the launcher still submits
    said = faulty.run("-m", "x=a,b,c,d,e", "--detach", *["+site.follow_up.time=10s"] * long_trials).stderr
    assert "The follow-up job submits the rest" in said
    if long_trials:  # it gives its node back, with no second place in the queue to do that in
        faulty.project.wait_until(lambda: any(r.endswith("follow Dependency") for r in faulty.queue("%j %r")))
    faulty.cue()
    faulty.drained()

    assert faulty.project.status()["state"] == "done"
    faulty.finished_once("a1 b1 c1 d1 e1")
    assert faulty.queue("%i") == [other]


def test_wait_gives_the_only_place_in_the_queue_to_the_trials(faulty, new_cluster):
    limit_submissions(faulty.on(new_cluster("--nodes", "1")).cluster, 1)
    assert "only free place" in faulty.run("-m", "x=a,b", "--detach").stderr
    faulty.run("wait")
    faulty.finished_once("a1 b1")


def test_a_retry_that_slurm_refuses_is_not_blamed_on_the_node(faulty, new_cluster):
    cluster = faulty.on(new_cluster("--nodes", "1")).cluster
    cluster.run("sacctmgr", "-i", "modify", "qos", "normal", "set", "MaxTRES=mem=3000", "Flags=DenyOnLimit")
    faulty.behave("[ $x = a ] && { echo 'Detected 1 oom_kill event'; exit 1; }")
    faulty.run("-m", "x=a,b", "resources.memory=2G", "--detach")
    faulty.drained()

    assert faulty.history("a") == [("memory", "with memory 4G"), ("rejected", None)]
    assert "QOSMaxMemoryPerJob" in faulty.points()["a"]["detail"]
    assert faulty.project.status()["warnings"] == []


@pytest.mark.parametrize("detach", [[], ["--detach"]])
def test_a_job_that_can_never_start_is_reported_with_slurms_reason(faulty, new_cluster, detach):
    cluster = faulty.on(new_cluster("--nodes", "1")).cluster
    # With no DenyOnLimit, Slurm queues what is past the limit.
    cluster.run("sacctmgr", "-i", "modify", "qos", "normal", "set", "MaxWall=30")
    faulty.run("x=a", "resources.time=2h", *detach, status=0 if detach else 3)
    faulty.drained()

    point = faulty.points()["a"]
    assert (point["cause"], faulty.starts()) == ("rejected", [])
    assert point["detail"] == "Slurm would never start it: QOSMaxWallDurationPerJobLimit"


def test_a_job_that_is_moved_suspended_or_kept_waiting_is_not_given_up(faulty, new_cluster):
    # With accounting: when a job that has no association changes partition, Slurm answers with a stale errno.
    cluster = faulty.on(new_cluster("--nodes", "2")).cluster
    cluster.run("scontrol", "update", "NodeName=n1", "State=drain", "Reason=test")
    for impossible in ("resources.nodes=3", "resources.memory=900G"):
        assert "Nothing was submitted" in faulty.run(impossible, status=2).stderr
    assert faulty.queue() == []
    faulty.behave("cue")
    launcher = faulty.start("x=a", "+resources.sbatch.nodelist=n1", "resources.time=5m")
    faulty.submitted()
    faulty.project.wait_until(lambda: "ReqNodeNotAvail" in str(faulty.points()["a"]["detail"]))
    (job,) = faulty.queue("%i")
    cluster.run("scontrol", "update", f"JobId={job}", "Partition=urgent")
    cluster.run("scontrol", "update", "NodeName=n1", "State=resume")
    faulty.started("a1")
    cluster.run("scontrol", "suspend", job)
    assert faulty.outcomes() == {"a": ("running", 0, None)}
    cluster.run("scontrol", "resume", job)
    faulty.cue()
    faulty.join(launcher)

    assert len(faulty.submissions()) == 1
    faulty.finished_once("a1")
