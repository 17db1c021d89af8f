"""A sweep whose trials misbehave on cue, and keep their own account of what started and finished."""

import collections
import json
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

CONFIG = """
x: a
iterations: 1
job:
  command: [bash, trial.sh, "${x}"]
  read: result.json
sweep: {report: false}
"""
# The account is kept in $CUES, outside the project and the sweep.
PROGRAM = """
x=$1
trial=$x$LAUNCHER_ITERATION
first() {{ [ "$(grep -c "^$trial " "$CUES/started")" = 1 ]; }}
cue() {{ until [ -e "$CUES/${{1:-go}}" ]; do sleep 0.2; done; }}
hang() {{ cue end-of-test; exit 1; }}
[ "${{RANK:-0}}" = 0 ] && echo "$trial ${{SLURMD_NODENAME:--}} ${{SLURM_JOB_ID:--}} $PPID" >> "$CUES/started"
{behaviour}
[ "${{RANK:-0}}" = 0 ] || exit 0
echo '{{"metrics": {{"t": {{"values": [1.0], "unit": "s", "better": "lower"}}}}}}' \\
    > "$LAUNCHER_TRIAL_DIR/result.json"
echo "$trial" >> "$CUES/finished"
"""
Start = collections.namedtuple("Start", "trial node job worker")


class Faulty:
    def __init__(self, project, cues):
        self.project, self.cues = project, cues
        self.cluster = None
        (cues / "bin").mkdir(parents=True)
        for name in ("started", "finished"):
            (cues / name).touch()
        self._use(project.env)
        project.config(CONFIG)
        self.behave("")

    def on(self, cluster):
        self.cluster = cluster
        self._use(cluster.env)
        return self

    def _use(self, env):
        self.project.env = env | {"CUES": str(self.cues), "PATH": f"{self.cues / 'bin'}:{env['PATH']}"}

    def behave(self, behaviour):
        """Bash that each trial runs first. It has $x, $trial (as in `a2`), `first`, `cue` and `hang`."""
        self.project.write("trial.sh", PROGRAM.format(behaviour=textwrap.dedent(behaviour)))

    def cue(self, name="go"):
        (self.cues / name).touch()

    def shim(self, program, script):
        """Bash that runs before the real program, which it knows as $real."""
        path = self.cues / "bin" / program
        lines = ["#!/bin/bash", f"real={shutil.which(program)}", textwrap.dedent(script), 'exec $real "$@"']
        path.write_text("\n".join(lines) + "\n")
        path.chmod(0o755)

    def run(self, *words, status=0):
        return self.project.run(*words, status=status)

    def start(self, *words):
        return self.project.start(*words)

    def join(self, process, status=0):
        """A background launcher's standard error, once it has ended."""
        output, said = process.communicate(timeout=600)
        assert process.returncode == status, f"exit {process.returncode}\n{output}\n{said}"
        return said

    def lines(self, name):
        path = self.cues / name
        return path.read_text().splitlines() if path.exists() else []

    def starts(self, trial=None):
        found = [Start(*line.split()) for line in self.lines("started")]
        return [start for start in found if trial in (None, start.trial)]

    def started(self, trial, times=1):
        """Waits for that start of the trial."""
        return self.project.wait_until(lambda: self.starts(trial)[times - 1 : times])[0]

    @property
    def folder(self):
        """Of the test's only sweep."""

        def plans():
            refused = [process for process in self.project.started if process.poll() == 2]
            assert not refused, refused[0].stderr.read()
            return list(self.project.dir.glob("sweeps/*/sweep.json"))

        (plan,) = self.project.wait_until(plans)
        return plan.parent

    def submissions(self):
        return json.loads((self.folder / "ledger.json").read_text())["submissions"]

    def submitted(self, count=1):
        """Waits until that many submissions have a job."""
        self.project.wait_until(lambda: sum(bool(s["job"]) for s in self.submissions()) >= count)

    def points(self):
        return {point["params"].get("x", "a"): point for point in self.project.status()["points"]}

    def outcomes(self):
        return {x: (point["state"], point["done"], point["cause"]) for x, point in self.points().items()}

    def history(self, x):
        """The cause and remedy of each attempt that `status` shows."""
        return [(attempt["cause"], attempt["remedy"]) for attempt in self.points()[x]["attempts"]]

    def finished_once(self, trials):
        """Checks that just these trials finished, once each, by their own account and by the records."""
        assert sorted(self.lines("finished")) == sorted(trials.split())
        records = [json.loads(path.read_text()) for path in self.folder.glob("trials/p*/trial.json")]
        done = [(r["point"], r["iteration"]) for r in records if r["ended"] and not r["cause"]]
        assert len(done) == len(set(done)) == len(trials.split())

    @staticmethod
    def is_gone(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
        except OSError:
            return True

    def queue(self, fields="%j"):
        return self.cluster.run("squeue", "--noheader", "--array", f"--format={fields}").splitlines()

    def drained(self):
        self.project.wait_until(lambda: not any(name.startswith("launcher-") for name in self.queue()), 400)

    def empty_queue(self):
        while jobs := self.queue("%F"):
            subprocess.run(["scancel", *set(jobs)], env=self.cluster.env, capture_output=True)
            self.project.wait_until(lambda: not set(jobs) & set(self.queue("%F")))

    def other_job(self, *options):
        """One of the user's jobs that is not the sweep's."""
        options = options or ("--hold", "--wrap=true")
        return self.cluster.run("sbatch", "--parsable", "--job-name=other", *options).strip()

    def preempt(self, node):
        self.other_job("--partition=urgent", f"--nodelist={node}", "--exclusive", "--wrap=true")

    def release(self):
        """Lets the sweep's held jobs run."""
        jobs = {row.split()[0] for row in self.queue("%F %j %r") if "launcher-" in row and "JobHeld" in row}
        self.cluster.run("scontrol", "release", ",".join(jobs))


@pytest.fixture
def faulty(project, tmp_path):
    made = Faulty(project, tmp_path / "cues")
    yield made
    for cue in ("go", "end-of-test"):
        made.cue(cue)
    for process in project.started:
        process.kill()


@pytest.fixture
def shared(faulty, cluster):
    """On the shared cluster, whose queue is emptied before and after."""
    faulty.on(cluster).empty_queue()
    yield faulty
    for process in faulty.project.started:
        process.kill()
    faulty.empty_queue()
