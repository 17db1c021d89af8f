"""The manual's tasks that need no cluster. `pytest -s` prints what they print today."""

import pytest

from tests import tasks

ON_SLURM = {"scaling", "slow-node"}
STANDING_ALONE = {"compare", "explain", "hydra"}


@pytest.mark.parametrize("task", sorted({page.stem for page in tasks.TASKS.glob("*.md")} - ON_SLURM))
def test_a_task_goes_as_its_page_shows(project, task):
    tasks.copy_examples(project)
    first = [] if task in STANDING_ALONE else tasks.steps("compare")[:2]
    assert tasks.steps(task)
    tasks.follow(project, first + tasks.steps(task))


@pytest.mark.parametrize("step", [("echo slower", "faster\n"), ("echo b a", "a b\n"), ("false", "")])
def test_a_page_that_is_out_of_date_fails(project, step):
    with pytest.raises(AssertionError):
        tasks.follow(project, [step])
