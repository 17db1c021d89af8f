"""The manual's tasks that need no cluster. `pytest -s` prints what they print today."""

import json

import pytest

from tests import tasks

TESTED_APART = {"explain", "scaling", "slow-node"}
STANDING_ALONE = {"compare", "hydra"}


@pytest.mark.parametrize("task", sorted({page.stem for page in tasks.TASKS.glob("*.md")} - TESTED_APART))
def test_a_task_goes_as_its_page_shows(project, task):
    tasks.copy_examples(project)
    first = [] if task in STANDING_ALONE else tasks.steps("compare")[:2]
    assert tasks.steps(task)
    tasks.follow(project, first + tasks.steps(task))


def test_why_it_is_slower(project):
    """On a busy machine the function can be too noisy to name, but its change is still the largest."""
    tasks.copy_examples(project)
    *launch, (command, shown), _ = tasks.steps("explain")
    command += " --rounds 6"  # by itself, it takes 12 of such short trials
    heading = shown.partition("\n\n")[0]
    *_, output = tasks.follow(project, [*launch, (command, heading), (f"{command} --json 2>/dev/null", "")])
    functions = json.loads(output)["functions"]
    largest = max(functions, key=lambda function: function["seconds"] - function["baseline_seconds"])
    assert f"{largest['function']} ({largest['file']})" in shown


@pytest.mark.parametrize("step", [("echo slower", "faster\n"), ("echo b a", "a b\n"), ("false", "")])
def test_a_page_that_is_out_of_date_fails(project, step):
    with pytest.raises(AssertionError):
        tasks.follow(project, [step])
