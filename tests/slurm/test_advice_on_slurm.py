"""The commands that are offered after faults that only a cluster has."""

from tests.pasting import follow, offered
from tests.slurm.test_faults_trials import GREEDY

pytest_plugins = ["tests.faulty"]


def test_more_memory_is_a_number(shared):
    shared.behave(GREEDY)
    said = shared.run("resources.memory=200M", "sweep.retries=0", status=3).stderr
    assert offered(said)["If it only needs more memory:"].endswith(" resources.memory=400M")
    follow(shared.project, said, "more memory")


def test_a_cancelled_job_runs_again_as_it_is(shared):
    shared.behave("first && hang")
    launcher = shared.start("x=a")
    shared.cluster.run("scancel", shared.started("a1").job)
    follow(shared.project, shared.join(launcher, status=3), "cancelled")
