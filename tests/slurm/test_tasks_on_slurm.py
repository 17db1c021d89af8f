"""The manual's tasks that need a cluster. `pytest -s` prints what they print today."""

import shutil

import pytest

from tests import tasks


@pytest.fixture(autouse=True)
def examples(project, cluster):
    project.env = cluster.env
    tasks.copy_examples(project)


def test_a_scaling_study(project, pmix):
    try:
        tasks.follow(project, tasks.steps("scaling"))
    except AssertionError:
        if not project.mpi_crashed():
            raise
        tasks.follow(project, tasks.steps("scaling"))
    assert [row["count"] for row in project.compare()["scaling"]] == [1, 2, 4]


def test_a_slow_node(project):
    tasks.follow(project, tasks.steps("slow-node"))
    assert "n3" in project.compare()["fleet"]["slow"]


def test_a_c_benchmark_built_in_two_ways(project, unavailable, pmix):
    if not (shutil.which("cmake") and shutil.which("mpicc")):
        unavailable("cmake and MPI are not installed")
    project.run("-cn", "pingpong", "-m", "send=MPI_Send,MPI_Ssend")
    rows = [
        row for row in project.compare("--fail-over", "off", status=0)["rows"] if row["metric"] == "latency"
    ]
    assert [(row["size"], row["variant"], row["n"]) for row in rows] == [
        (size, "MPI_Ssend", 3) for size in (64, 512, 4096)
    ]
    assert [build["state"] for build in project.status()["builds"]] == ["done", "done"]
