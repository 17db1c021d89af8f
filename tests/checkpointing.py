"""A program that needs several segments, each of which works until it gets its signal."""

import json

CONFIG = """
needs: 2
iterations: 1
job:
  shell: |
    ${trial.python} train.py ${trial.state} ${needs}
    echo the shell goes on too
  checkpoint: {grace: 60s}
  expect: [finished, stopping 1]
resources: {time: 62s}
sweep: {report: false, retries: 0}
"""
PROGRAM = """
import json, os, signal, sys, time
from pathlib import Path

state, rank = Path(sys.argv[1], os.environ.get("RANK", "0")), os.environ.get("RANK", "0")
segment = int(state.read_text()) + 1 if state.exists() else 1
told = []
if segment < int(sys.argv[2]):  # the last one is never told, however slowly it starts
    signal.signal(signal.SIGUSR1, lambda *_: told.append(True))
if "CUES" in os.environ:
    Path(os.environ["CUES"], f"{rank}-{segment}").write_text(os.environ["SLURMD_NODENAME"])
while segment < int(sys.argv[2]) and not told:
    time.sleep(0.05)
if told and "FORGETS" not in os.environ:
    time.sleep(float(os.environ.get("SAVING", 0)))
    state.write_text(str(segment))
assert len(told) < 2, "it got its signal twice"
print("stopping" if told else "finished", segment)
if rank == "0":
    metrics = {"step_time": {"values": [segment] * 2, "unit": "s"}}
    metrics["total_time"] = {"values": [0.5], "unit": "s"}
    Path(os.environ["LAUNCHER_TRIAL_DIR"], "result.json").write_text(json.dumps({"metrics": metrics}))
"""


def install(project):
    project.config(CONFIG)
    project.write("train.py", PROGRAM)
    return project


def values(project):
    """Each metric's first value, by `export`."""
    rows = json.loads(project.run("export", "--format", "json").stdout)
    return {row["metric"]: row["value"] for row in reversed(rows)}
