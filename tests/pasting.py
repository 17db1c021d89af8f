"""Runs the commands that the launcher offers, as a user who pastes them into a shell elsewhere."""

import itertools
import shlex
import subprocess
import sys

ODD_NAME = "my  pro'ject $(touch hit)"


def move_to_an_odd_folder(project):
    project.dir = project.dir.rename(project.dir.with_name(ODD_NAME))
    return project


def shell_env(project):
    """The project's variables, with `launcher` and `python` on PATH."""
    folder = project.dir.with_name("bin")
    folder.mkdir(exist_ok=True)
    for name, words in (("launcher", "-m launcher"), ("python", "")):
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {words} "$@"\n')
        (folder / name).chmod(0o755)
    return project.env | {"PATH": f"{folder}:{project.env['PATH']}"}


def offered(said):
    """The commands in a terminal's text, by the line above each."""
    pairs = itertools.pairwise(said.replace(",\nor ", ", or ").splitlines())
    return {when: line.strip() for when, line in pairs if line.startswith(("  launcher ", "  cd "))}


def paste(project, command, status=0):
    env, elsewhere = shell_env(project), project.dir.parent
    done = subprocess.run(["bash", "-c", command], cwd=elsewhere, env=env, capture_output=True, text=True)
    assert done.returncode == status, f"{command}\nexit {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert not (elsewhere / "hit").exists()
    return done


def follow(project, said, when, status=0):
    """Pastes the one command whose occasion has these words."""
    commands = [command for text, command in offered(said).items() if when in text]
    assert len(commands) == 1, said
    return paste(project, commands[0], status)
