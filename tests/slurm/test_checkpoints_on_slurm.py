"""Programs that checkpoint, under Slurm's own preemption and past its time limits."""

import pytest

from tests import checkpointing


@pytest.mark.parametrize("grace_time", [0, 60])
def test_every_rank_saves_on_preemption_and_goes_on_detached(project, new_cluster, tmp_path, grace_time):
    cluster = new_cluster("--nodes=2", "--no-accounting", "--set=KillWait=60")  # for a rank that is slow
    cluster.run("scontrol", "update", "PartitionName=main", f"GraceTime={grace_time}")
    project.env = cluster.env | {"CUES": str(tmp_path), "SAVING": "1"}
    checkpointing.install(project).run("resources.nodes=2", "resources.time=10m", "--detach")
    project.wait_until(lambda: (tmp_path / "0-1").exists() and (tmp_path / "1-1").exists())
    cluster.run("sbatch", "--partition=urgent", "--nodelist=n2", "--exclusive", "--wrap=true")
    project.wait_until(lambda: project.status()["state"] != "running", 600)
    assert project.status()["state"] == "done"
    assert sorted(path.name for path in tmp_path.glob("?-?")) == ["0-1", "0-2", "1-1", "1-2"]
    assert "total_time" not in checkpointing.values(project)


def test_a_signal_from_scancel_ends_a_segment(project, cluster, tmp_path):
    project.env = cluster.env | {"CUES": str(tmp_path), "SAVING": "1"}
    command = "job.command=[${trial.python},train.py,${trial.state},2]"
    checkpointing.install(project).run("job.shell=null", command, "resources.time=10m", "--detach")
    project.wait_until((tmp_path / "0-1").exists)
    cluster.run("scancel", "--signal=USR1", project.attempts()[0]["job"])
    project.run("wait")
    assert [attempt["cause"] for attempt in project.attempts()] == ["checkpoint", None]


def test_a_trial_longer_than_any_allocation_goes_on_in_segments(project, cluster):
    project.env = cluster.env
    limits = ["site.max_time=1m", "resources.time=2h", "job.checkpoint.grace=42s"]
    checkpointing.install(project).run(*limits, "resources.ranks=2")
    assert [attempt["cause"] for attempt in project.attempts()] == ["checkpoint", None]
    assert all(attempt["usage"]["cpu_time"] for attempt in project.attempts())
    assert len(list(project.newest.glob("state/*/?"))) == 2
