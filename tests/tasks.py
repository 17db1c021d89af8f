"""Follows the manual's tasks: runs each command that a page shows, and holds its output against the page."""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TASKS = Path(__file__).parents[1] / "docs/tasks"
EXAMPLES = TASKS.with_name("examples")
# Besides numbers, these words depend on a run's timings and its CPU.
VARYING = {"ns", "us", "ms", "s", "same", "unsure", "best", "tied", "below", "AMD", "EPYC"}


def steps(task):
    """Each command in the page's console blocks, with the output that the page shows."""
    blocks = "".join(re.findall(r"```console\n(.*?)```", (TASKS / f"{task}.md").read_text(), re.S))
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", blocks, re.M)


def words(output):
    return [word for word in re.findall(r"\w+", output) if not re.search(r"\d", word) and word not in VARYING]


def copy_examples(project):
    shutil.copytree(EXAMPLES, project.dir, dirs_exist_ok=True, ignore=shutil.ignore_patterns("sweeps", ".*"))


def follow(project, steps):
    """Runs the steps in one shell, and returns their outputs.

    A command must print the page's words in their order, and succeed unless the page shows another status.
    """
    env = project.env | {"PATH": f"{Path(sys.executable).parent}:{project.env['PATH']}"}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.invalid"}
    with tempfile.TemporaryDirectory() as folder:
        script = "".join(
            f"{{ {command}\n}} >$out/{n} 2>&1; status=$?; echo $status >$out/{n}.status; (exit $status)\n"
            for n, (command, _) in enumerate(steps)
        )
        shell = ["bash", "-c", f"out={shlex.quote(folder)}\n{script}"]
        subprocess.run(shell, cwd=project.dir, env=env, stdin=subprocess.DEVNULL, timeout=1200)
        outputs = [Path(folder, str(n)).read_text() for n in range(len(steps))]
        statuses = [int(Path(folder, f"{n}.status").read_text()) for n in range(len(steps))]
    for (command, shown), after, output, status in zip(
        steps, [*steps[1:], ("", "")], outputs, statuses, strict=True
    ):
        print(f"$ {command}\n{output}", end="")
        assert status == (int(after[1]) if after[0] == "echo $?" else 0), command
        printed = iter(words(output))
        assert next((word for word in words(shown) if word not in printed), None) is None, command
    return outputs
