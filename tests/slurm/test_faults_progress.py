"""Live progress, on a terminal and in a pipe."""

import fcntl
import itertools
import os
import pty
import re
import struct
import subprocess
import termios

from tests.conftest import LAUNCHER

pytest_plugins = ["tests.faulty"]

# While a2 waits, b1 has failed, Slurm holds c back, and a1 has given an estimate.
SWEEP = ["-m", "x=b,a,c", "iterations=3", "sweep.parallel=1"]
BEHAVIOUR = r"""
case $trial in
    a1) sleep 1 ;;
    a2) cue ;;
    b1) printf '\033[31mno luck\n'; exit 1 ;;
esac
"""
COUNTS = "3/9 trials done, 1 running, 1 failed, 4 pending (JobArrayTaskLimit), about"


def test_a_pipe_gets_plain_lines_and_failures_as_they_happen(shared):
    shared.behave(BEHAVIOUR)
    launcher = shared.start(*SWEEP)
    lines = []
    while not lines or not lines[-1].startswith(COUNTS):
        lines.append(launcher.stderr.readline())
        assert lines[-1], lines
    shared.cue()
    shared.join(launcher, status=3)

    said = "".join(lines)
    assert "x=b failed (error): exited with status 1; its log ends: no luck\n  log: sweeps/" in said
    assert re.search(r"about \w+ left\n$", said) and "\x1b" not in said
    assert all(line != following for line, following in itertools.pairwise(lines))


def test_a_terminal_gets_one_line_that_fits_and_no_colour_when_told(shared):
    shared.behave(BEHAVIOUR)
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
    env = shared.project.env | {"TERM": "xterm-256color", "NO_COLOR": "1"}
    launcher = subprocess.Popen(
        [*LAUNCHER, *SWEEP], cwd=shared.project.dir, env=env, stdout=terminal, stderr=terminal
    )
    shared.project.started.append(launcher)
    os.close(terminal)
    shown = ""
    with open(screen, "rb", buffering=0) as reader:
        while "launcher resume" not in shown:
            shown += reader.read(4096).decode(errors="replace")
            if COUNTS[:59] in shown:
                shared.cue()
        assert launcher.wait() == 3

    drawn = re.findall(r"\r(\d/9 trials done[^\r\n]*)(.)", shown, re.S)
    assert {after for _, after in drawn} == {"\r"} and max(len(line) for line, _ in drawn) == 59
    assert shown.index("x=b failed (error)") < shown.index(COUNTS[:59])
    assert not re.search(r"\x1b\[[\d;]*[349]\d[\d;]*m", shown)
