"""Trials and their jobs fail on a real cluster."""

import json
import shlex
import sys

import pytest

from tests.conftest import LAUNCHER

pytest_plugins = ["tests.faulty"]

PYTHON = shlex.quote(sys.executable)
# It waits to be killed where the job has too little, since the sandbox only polls memory.
GREEDY = f"""
[ "$SLURM_MEM_PER_NODE" -ge 400 ] || {PYTHON} -c 'import time; a = b"x" * (300 << 20); time.sleep(600)'
"""


def test_each_error_is_reported_and_none_is_retried_or_stops_the_rest(shared):
    shared.behave(f"""
        case $trial in
            a1) exec {PYTHON} -c 'raise ValueError("first fault")' ;;
            b2) exec {PYTHON} -c 'import ctypes; ctypes.string_at(0)' ;;
            c1) exit 0 ;;
        esac
    """)
    said = shared.run("-m", "x=a,b,c,d", "iterations=2", status=3).stderr

    assert shared.outcomes() == {
        "a": ("failed", 1, "error"),
        "b": ("failed", 1, "signal"),
        "c": ("failed", 1, "no-result"),
        "d": ("done", 2, None),
    }
    assert "ValueError: first fault" in said and "SIGSEGV" in said
    assert "ValueError: first fault" in shared.run("logs", "x=a").stdout
    assert len(shared.starts()) == 8
    shared.finished_once("a2 b1 c2 d1 d2")
    shared.drained()
    job = shared.submissions()[0]["job"]
    states = shared.cluster.run("squeue", "-h", "-r", "-t", "all", "-j", job, "-S", "i", "-o", "%T")
    assert states.split() == ["FAILED", "FAILED", "FAILED", "COMPLETED"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_memory_kill_is_retried_with_more(shared, ranks):
    shared.behave(f'if [ "$trial ${{RANK:-0}}" = "a2 0" ]; then {GREEDY} fi')
    shared.run("-m", "x=a,b", "iterations=3", "resources.memory=200M", f"resources.ranks={ranks}")

    assert shared.history("a") == [("memory", "with memory 400M"), (None, None)]
    assert "trial 2, attempt 1 on n" in (shown := shared.run("status").stdout)
    assert "memory; retried with memory 400M" in shown
    shared.finished_once("a1 a2 a3 b1 b2 b3")


def test_resume_gives_the_memory_that_retries_did_not(shared):
    shared.behave(f"if [ $x = a ]; then {GREEDY} fi; echo $SLURM_MEM_PER_NODE > $CUES/memory-$x")
    shared.run("-m", "x=a,b", "resources.memory=200M", "sweep.retries=0", status=3)
    assert shared.outcomes() == {"a": ("failed", 0, "memory"), "b": ("done", 1, None)}

    shared.run("resume", "resources.memory=1G")
    assert shared.lines("memory-a") == ["1024"]
    shared.finished_once("a1 b1")


def test_a_hung_trial_gets_twice_the_time_once_and_the_allocation_goes_on(shared):
    shared.behave("[ $trial = a1 ] && { setsid sleep 600 & echo $! >> $CUES/children; hang; }")
    shared.run("x=a", "iterations=2", "resources.time=5s", status=3)

    assert shared.outcomes() == {"a": ("failed", 1, "timeout")}
    assert shared.history("a") == [("timeout", "with time 10s"), ("timeout", None)]
    assert shared.started("a1").job == shared.started("a2").job
    assert [shared.is_gone(pid) for pid in shared.lines("children")] == [True, True]
    shared.finished_once("a2")


def test_a_job_that_reaches_slurms_time_limit_is_retried(shared):
    shared.behave("first && [ $trial = a1 ] && hang")
    launcher = shared.start("x=a", "iterations=2", "resources.time=10m")
    shared.cluster.run("scontrol", "update", f"JobId={shared.started('a1').job}", "TimeLimit=0")  # it is up
    shared.join(launcher)

    assert shared.history("a") == [("timeout", "with time 20m"), (None, None)]
    shared.finished_once("a1 a2")


def test_a_short_job_gets_no_warning_signal_and_a_child_left_behind_holds_no_node(shared):
    shared.behave("(trap '' TERM; exec setsid sleep 600) & echo $! > $CUES/child")
    shared.run("x=a", "resources.time=1m")

    shared.drained()
    assert shared.is_gone(shared.lines("child")[0])
    script = (shared.folder / "allocations/0001.sh").read_text()
    assert "--signal" not in script and "--wckey" not in script
    assert "--signal=USR1@30" in shared.run("+resources.sbatch.signal=USR1@30", "--plan").stdout


def test_an_interpreter_that_the_nodes_lack_is_named(shared):
    shared.shim("sbatch", '[ -f "$1" ] && sed -i "s|^exec [^ ]*|exec /login/only/python|" "$1"')
    shared.run("x=a", status=3)
    point = shared.points()["a"]
    assert point["cause"] == "error" and "/login/only/python: No such file" in point["detail"]


@pytest.mark.parametrize("requeue", [False, True])
def test_preemption_goes_on_from_the_first_unfinished_trial(shared, requeue):
    # Exiting 0 on SIGTERM with half a result must not pass for done. The worker's own signal ends the sleep.
    shared.behave("""
        if first && [ $trial = a2 ]; then
            trap 'sleep 600; echo 1.0 > $LAUNCHER_TRIAL_DIR/result.json; exit 0' TERM
            touch $CUES/armed; hang
        fi
    """)
    launcher = shared.start("x=a", "iterations=3", *["+resources.sbatch.requeue=true"] * requeue)
    shared.project.wait_until((shared.cues / "armed").exists)
    shared.preempt(shared.started("a2").node)
    shared.join(launcher)

    assert [start.trial for start in shared.starts()] == ["a1", "a2", "a2", "a3"]
    assert len({start.job for start in shared.starts()}) == len(shared.submissions()) == (1 if requeue else 2)
    assert shared.history("a") == [("preempted", "by Slurm" if requeue else "again"), (None, None)]
    shared.finished_once("a1 a2 a3")


HALF_A_RESULT = """
    if [ $trial = a1 ] && [ ! -e $CUES/armed$SLURM_PROCID ]; then
        trap 'echo "{\\"metrics\\": {\\"time_s\\": 0.5}}" > $LAUNCHER_TRIAL_DIR/result.json; exit 0' TERM USR2
        touch $CUES/armed$SLURM_PROCID; hang
    fi
"""


@pytest.mark.parametrize("starts", ["resources.ranks=2", "job.command=[srun,bash,trial.sh,a]"])
def test_a_step_that_exits_0_in_a_preemptions_grace_time_runs_again(faulty, new_cluster, starts):
    """Then Slurm signals the steps, and not the worker."""
    cluster = new_cluster("--nodes=2", "--no-accounting")
    cluster.run("scontrol", "update", "PartitionName=main", "GraceTime=600")
    faulty.on(cluster).behave(HALF_A_RESULT)
    launcher = faulty.start(starts)
    faulty.project.wait_until(lambda: len(list(faulty.cues.glob("armed*"))) == 1 + ("ranks" in starts))
    faulty.preempt(faulty.started("a1").node)
    faulty.join(launcher)

    assert faulty.history("a") == [("preempted", "again"), (None, None)]
    faulty.finished_once("a1")


@pytest.mark.parametrize("name", ["TERM", "USR2"])
def test_a_step_that_exits_0_on_a_signal_from_scancel_is_not_done(shared, name):
    shared.behave(HALF_A_RESULT)
    launcher = shared.start("resources.ranks=2")
    shared.project.wait_until(lambda: len(list(shared.cues.glob("armed*"))) == 2)
    shared.cluster.run("scancel", f"--signal={name}", shared.started("a1").job)
    assert "Slurm stopped or signalled its step" in shared.join(launcher, status=3)


def test_a_script_may_end_a_step_of_its_own(shared):
    shared.behave("""
        srun bash -c 'touch $CUES/serving; sleep 600' &
        cue serving; scancel --signal=TERM $SLURM_JOB_ID.0; wait
    """)
    shared.run("x=a")
    assert "CANCELLED" in shared.run("logs").stdout


def test_a_requeued_job_that_is_then_cancelled_stays_cancelled(shared):
    shared.behave("hang")
    launcher = shared.start("x=a", "+resources.sbatch.requeue=true")
    start = shared.started("a1")
    shared.cluster.run("scontrol", "requeuehold", start.job)
    shared.project.wait_until(lambda: shared.queue("%T") == ["PENDING"])
    assert shared.outcomes() == {"a": ("pending", 0, None)}
    shared.cluster.run("scancel", start.job)
    shared.join(launcher, status=3)

    assert shared.outcomes() == {"a": ("failed", 0, "cancelled")}
    assert len(shared.submissions()) == 1


def test_preemption_strands_half_a_pair_and_a_round_is_added(shared):
    shared.behave("[ $(wc -l < $CUES/started) = 4 ] && hang")
    launcher = shared.start("-m", "x=a,b", "iterations=3", "sweep.placement=paired")
    shared.preempt(shared.project.wait_until(lambda: shared.starts()[3:])[0].node)
    shared.join(launcher)

    shared.finished_once("a1 a2 a3 a4 b1 b2 b3 b4")
    jobs = {start.trial: start.job for start in shared.starts()}
    assert [jobs[f"a{i}"] == jobs[f"b{i}"] for i in (1, 2, 3, 4)] == [True, False, True, True]
    comparison = shared.project.compare()
    assert "left out of the pairing" in str(comparison["warnings"])
    (row,) = [row for row in comparison["rows"] if row["metric"] == "t"]
    assert (row["n_baseline"], row["n"]) == (3, 3)
    assert shared.run("export").stdout.count(",t,") == 8


def test_tasks_that_the_user_cancels_are_not_retried(shared):
    shared.behave("[ $x = a ] && hang")
    launcher = shared.start("-m", "x=a,b,c,d", "sweep.parallel=1")
    shared.started("a1")
    shared.submitted()
    job = shared.submissions()[0]["job"]
    for waiting_then_running in (2, 0):
        shared.cluster.run("scancel", f"{job}_{waiting_then_running}")
    shared.join(launcher, status=3)

    cancelled, done = ("failed", 0, "cancelled"), ("done", 1, None)
    assert shared.outcomes() == {"a": cancelled, "b": done, "c": cancelled, "d": done}
    assert len(shared.submissions()) == 1
    shared.finished_once("b1 d1")


def test_a_failing_rank_fails_the_trial_and_ends_the_others(shared):
    shared.behave("""
        [ $RANK$x = 1c ] && kill -SEGV $$
        [ $RANK = 1 ] && { echo "rank 1 gave up" >&2; exit 1; }
        [ $x = a ] || hang
    """)
    shared.run("-m", "x=a,b,c", "resources.ranks=2", "resources.nodes=2", status=3)

    a, b, c = ((point["cause"], point["detail"]) for point in shared.points().values())
    assert a == b == ("error", "rank 1 exited with status 1; its log ends: rank 1 gave up")
    assert c[0] == "signal" and c[1].startswith("rank 1 ended: Segmentation fault")
    assert shared.run("logs").stdout.count("rank 1 gave up") == 2
    assert len(shared.submissions()) == 1


def test_a_rank_that_never_ends_is_stopped_at_the_trials_limit(shared):
    shared.behave("[ $RANK = 1 ] && { echo $$ > $CUES/rank; hang; }")
    shared.run("resources.ranks=2", "resources.time=5s", "sweep.retries=0", status=3)
    assert shared.outcomes() == {"a": ("failed", 0, "timeout")}
    shared.drained()
    assert all(map(shared.is_gone, shared.lines("rank")))


def test_edits_while_queued_change_nothing(shared):
    shared.behave('echo "old $FROM_CONFIG" >> $CUES/versions')
    config = shared.project.dir / "conf/config.yaml"
    config.write_text(config.read_text().replace("  read:", "  env: {FROM_CONFIG: old}\n  read:"))
    launcher = shared.start("-m", "x=a,b", "+resources.sbatch.hold=true")
    shared.submitted()
    shared.behave('echo "new $FROM_CONFIG" >> $CUES/versions')
    config.write_text(config.read_text().replace("old", "new"))
    shared.release()
    shared.join(launcher)

    assert shared.lines("versions") == ["old old"] * 2


def test_a_launch_inside_a_job_leaks_nothing_of_it(shared):
    shared.behave("env > $CUES/env-$RANK")
    launch = shlex.join([*LAUNCHER, "x=a", "resources.memory=300M", "resources.ranks=2", "resources.cpus=2"])
    parent = ["--array=7", "--mem-per-cpu=1G", "--gres=gpu:1", f"--chdir={shared.project.dir}"]
    step = f"CUES={shared.cues} srun --cpu-bind=cores {launch}"
    job = shared.other_job(*parent, "--wait", f"--output={shared.cues}/parent", f"--wrap={step}")

    env = dict(line.split("=", 1) for line in shared.lines("env-1") if "=" in line)
    assert (env["SLURM_MEM_PER_NODE"], env["SLURM_CPUS_PER_TASK"], env["WORLD_SIZE"]) == ("300", "2", "2")
    assert env["SLURM_JOB_ID"] != job and "cores" not in env.get("SLURM_CPU_BIND_TYPE", "")
    leaks = {"SLURM_MEM_PER_CPU", "SLURM_ARRAY_JOB_ID", "CUDA_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"}
    assert not leaks & set(env)
    shared.finished_once("a1")


def test_sweeps_launched_at_once_share_nothing(shared):
    launchers = [shared.start("-m", f"x={values}") for values in ("a,b", "c,d")]
    for launcher in launchers:
        shared.join(launcher)

    folders = [plan.parent for plan in shared.project.dir.glob("sweeps/*/sweep.json")]
    statuses = [json.loads(shared.run("status", folder, "--json").stdout) for folder in folders]
    done = sorted([p["params"]["x"] for p in status["points"] if p["done"] == 1] for status in statuses)
    assert done == [["a", "b"], ["c", "d"]]
    assert sorted(shared.lines("finished")) == ["a1", "b1", "c1", "d1"]


def test_each_point_gets_its_own_resources(shared):
    shared.behave("echo $SLURM_CPUS_PER_TASK $SLURM_JOB_NUM_NODES >> $CUES/shapes")
    shared.run("-m", "resources.cpus=1,2", "resources.nodes=1,2", "job.driver=true")
    assert sorted(shared.lines("shapes")) == ["1 1", "1 2", "2 1", "2 2"]


def test_an_impossible_point_is_refused_before_anything_is_submitted(shared):
    said = shared.run("-m", "resources.memory=1G,2G,900G", status=2).stderr
    assert "memory=900G" in said and "Nothing was submitted" in said
    assert shared.queue() == shared.starts() == []


def test_a_failed_set_up_line_is_named_and_not_retried(shared):
    shared.run("x=a", "resources.setup=['module load absent']", status=3)
    point = shared.points()["a"]
    assert point["cause"] == "error" and "module load absent" in point["detail"]
    assert len(shared.submissions()) == 1 and shared.starts() == []
