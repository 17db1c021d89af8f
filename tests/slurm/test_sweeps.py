"""Sweeps on a real cluster, when nothing goes wrong but the user's own program or request."""

import json
import shlex

import pytest

from launcher.snapshot.project_files import survey
from tests import main_sweep
from tests.test_docs import examples


@pytest.fixture
def project(project, cluster):
    project.env = cluster.env
    return project


def slurm_says(cluster, job, fields):
    return cluster.run("squeue", "--noheader", "--states=all", f"--jobs={job}", f"--format={fields}").strip()


def logs(project):
    return [log.read_text() for log in sorted(project.newest.glob("trials/p*/trial.log"))]


def test_the_main_sweep(project, cluster):
    done = main_sweep.check(project)
    assert "Runs on Slurm" in done.stderr
    jobs = [job for point in project.status()["points"] for job in point["jobs"]]
    assert [slurm_says(cluster, job, "%T") for job in set(jobs)] == ["COMPLETED"] * 4
    assert {record["job"] for record in project.attempts()} == set(jobs)


def test_the_readmes_own_program(project):
    timing = "f'time: {sys.argv[2]}00.{os.environ.get(\"LAUNCHER_ITERATION\")} ms'"
    project.write("train.py", f"import os, sys; print({timing})")
    project.commit()
    for line in examples("README.md", "sh")[1].splitlines():
        project.run(*shlex.split(line, comments=True)[1:])
        if "--detach" in line:
            project.wait_until(lambda: project.status()["state"] != "running")
            assert [point["done"] for point in project.status()["points"]] == [5, 5]
    assert "booked" in project.run("nightly", "list", "--json").stdout
    project.run("nightly", "remove", "perf")


def test_a_sandbox_inside_a_project_is_not_frozen(cluster):
    found = survey(cluster.dir.parent, in_git=False, link=())
    assert not [path for path in (*found.copied, *found.linked) if path.startswith(cluster.dir.name)]


def test_each_point_gets_its_own_resources(project, cluster):
    project.config("""
        v: 1
        iterations: 2
        job: {shell: 'echo $OMP_NUM_THREADS gpu$CUDA_VISIBLE_DEVICES $GREETING; test ${v} != 3'}
        resources:
          cpus: ${v}
          memory: 300M
          time: 5m
          setup: ['if true; then', 'export GREETING=${greeting}', fi]
        greeting: $(false) it's
        sweep: {rules: [{when: {v: 2}, set: {resources: {memory: 1G, gpus: 1, partition: urgent}}}]}
    """)
    project.sweep("v=1,2,3", "sweep.dir='odd %j $name'", status=3)
    jobs = [point["jobs"][0] for point in project.status()["points"]]
    assert [slurm_says(cluster, job, "%C %m %P %l %T") for job in jobs] == [
        "1 300M main 13:00 COMPLETED",
        "2 1G urgent 13:00 COMPLETED",
        "3 300M main 13:00 FAILED",
    ]
    assert logs(project)[:4:2] == ["1 gpu $(false) it's\n", "2 gpu0 $(false) it's\n"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("resources.memory=1G,900G", "memory=900G"),
        ("resources.partition=absent", "nvalid partition"),
        ("resources.gpus=9", "gpus=9"),
        ("resources.time=2d", "allows 24h"),
    ],
)
def test_an_impossible_shape_stops_the_launch(project, override, message):
    project.config("job: {command: ['true']}")
    assert message in project.sweep(override, status=2).stderr
    assert not list(project.dir.glob("sweeps/*/"))


def test_a_failing_set_up_line_fails_the_job(project):
    project.config("job: {command: ['true']}\nresources: {setup: ['module load absent', 'true']}")
    assert "module load absent" in project.sweep(status=3).stderr
    assert (project.status()["points"][0]["cause"], project.attempts()) == ("error", [])


def test_a_silent_controller_is_never_a_local_run(project, new_cluster):
    stopped = new_cluster("--no-accounting", "--nodes", "1", "--set", "MessageTimeout=2")
    stopped.stop()
    project.env = stopped.env
    project.config("iterations: 1\njob: {command: ['true']}")
    assert "does not answer" in project.sweep(status=2).stderr
    project.sweep("hydra.launcher=basic")


def test_sides_on_different_nodes_widen_the_interval_and_paired_ones_do_not(project):
    project.config("""
        t: 100
        job: {shell: 'echo took ${t}.0$LAUNCHER_ITERATION', extract: {time: 'took (.+)'}}
        nodes: {100: n1, 104: n2}
    """)
    project.sweep("t=100,104", "resources.sbatch.nodelist='${nodes.${t}}'")
    comparison = project.compare()
    (row,) = [row for row in comparison["rows"] if row["metric"] == "time"]
    assert (row["verdict"], row["high"] > 1) == ("unsure", True)
    said = "\n".join(comparison["warnings"])
    assert "ran on n2 and the baseline on n1" in said
    assert "sweep.placement=paired" not in said  # sides that are pinned to their nodes cannot be paired

    project.sweep("t=100,104", "sweep.placement=paired")
    assert [row["verdict"] for row in project.compare()["rows"] if row["metric"] == "time"] == ["slower"]
    assert len({record["job"] for record in project.attempts()}) == 1


def test_sides_that_slurm_put_on_different_nodes_get_the_command_that_pairs_them(project):
    project.config("""
        t: 100
        iterations: 1
        job: {shell: 'touch ${trial.project}/${t}; cd ${trial.project}; until ls 100 104; do sleep 0.1; done'}
        resources: {exclusive: true}
    """)
    project.sweep("t=100,104")
    assert any("sweep.placement=paired" in warning for warning in project.compare()["warnings"])


def test_one_bad_trial_in_a_pack_costs_only_itself(project):
    project.config("v: 0\niterations: 1\njob: {shell: 'test ${v} != 7'}")
    project.sweep("v=range(30)", "sweep.placement=packed", "sweep.pack=10", status=3)
    points = project.status()["points"]
    assert [point["params"]["v"] for point in points if point["state"] != "done"] == [7]
    assert len({job for point in points for job in point["jobs"]}) == 3


def test_a_failed_build_leaves_nothing_queued(project, cluster):
    project.config("""
        flag: good
        iterations: 1
        build: {shell: 'echo $SLURM_JOB_ID > ${build.dir}/job; test ${flag} = good'}
        job: {shell: 'test $(cat ${build.dir}/job) != $SLURM_JOB_ID'}
    """)
    project.sweep("flag=good,bad", status=3)
    assert [(point["state"], point["cause"]) for point in project.status()["points"]] == [
        ("done", None),
        ("failed", "build"),
    ]
    assert json.loads((project.newest / "sweep.json").read_text())["id"] not in cluster.run(
        "squeue", "--format=%j"
    )


def test_doctor(project, cluster):
    report = project.run("doctor").stdout
    for topic in ("Slurm", "Accounting", "Folder", "Python", "Device"):
        assert f"ok       {topic}" in report
    assert ("ok       MPI" if cluster.has_pmix() else "srun has no PMIx") in report
    assert "install a torch built for xpu" in project.run("doctor", "device=xpu", status=2).stdout
    assert "resources.setup" in project.run("doctor", "resources.setup=[false]", status=2).stdout
    assert "no sweep" in project.run("status", status=2).stderr
