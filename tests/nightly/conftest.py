"""A project whose program reports what its files say, so that a busy machine changes no result."""

import json
import time

import pytest

CONFIG = """
iterations: 2
job:
  command: [sh, bench.sh, "${trial.dir}", "${trial.iteration}"]
  env: {MACHINE: "${trial.project}/../machine"}
compare: {parity: {answer: {abs: 0.5}}}
"""
PROGRAM = """
slow=$(cat "$MACHINE" 2>/dev/null || echo 0)
time=$(( $(cat cost) + slow + $2 % 3 ))
echo measuring | tee scratch
cat > "$1/result.json" <<END
{"metrics": {"step": {"values": [$time], "unit": "ms", "better": "lower"}},
 "outputs": {"answer": $(cat answer)}}
END
"""


class Bench:
    def __init__(self, project):
        self.project = project
        self.home = project.dir / "sweeps/nightly/perf"
        self.inbox = project.dir.parent / "inbox"
        project.config(CONFIG)
        project.write("bench.sh", PROGRAM)
        self.first = self.commit("Start", cost=1000, answer=42)

    def commit(self, message="Change", **files):
        for name, value in files.items():
            self.project.write(name, str(value))
        return self.project.commit(message)

    def add(self, *options, sweep=("sweep.report=false",), status=0):
        notify = ["--notify", "cat >> ../inbox"]
        return self.project.run("nightly", "add", "perf", *notify, *options, "--", *sweep, status=status)

    def night(self, status=0):
        return self.project.run("nightly", "run", "perf", status=status).stdout

    def history(self):
        return json.loads(self.project.run("history", "perf", "--json").stdout)

    def alarms(self):
        return self.inbox.read_text().count("# perf, night") if self.inbox.exists() else 0


@pytest.fixture
def bench(project):
    """In a zone where it is about noon, so that all of a test's nights have one date."""
    project.env["TZ"] = f"Etc/GMT{time.gmtime().tm_hour - 12:+d}"
    return Bench(project)
