"""200 points that do nothing, from launch to results, beside Hydra's launchers, submitit and ReFrame.

    python -m venv PEERS && PEERS/bin/pip install 'hydra-core<1.4' hydra-submitit-launcher numpy reframe-hpc
    python -m benchmarks.launching PEERS

Every point runs the command `true` once, on one sandbox cluster. Only the packed run draws our report.
The peers submit one job a point. The manual's figures are with hydra-submitit-launcher 1.2.0, submitit 1.5.4
and ReFrame 4.10, on Slurm 22.05.
"""

import argparse
import os
import statistics
from collections.abc import Callable
from pathlib import Path

from benchmarks.scratch import LAUNCHER, sandbox_site, verdict
from launcher.sweep.folder import OWN_MARK

POINTS = 200
HYDRA_APP = """
import subprocess, hydra

@hydra.main(version_base=None)
def main(config):
    subprocess.run(["true"], check=True)

if __name__ == "__main__":
    main()
"""
BARE_SUBMITIT = f"""
import subprocess, submitit

executor = submitit.SlurmExecutor("peers/jobs")
executor.update_parameters(time=10, wckey=None)
for job in executor.map_array(subprocess.check_call, [["true"]] * {POINTS}):
    job.result()
"""
REFRAME_TEST = f"""
import reframe as rfm

@rfm.simple_test
class Nothing(rfm.RunOnlyRegressionTest):
    x = parameter(range({POINTS}))
    valid_systems = valid_prog_environs = ["*"]
    executable = "true"

    @sanity_function
    def ran(self):
        return True
"""
REFRAME_SITE = f"""
site_configuration = {{
    "systems": [{{"name": "sandbox", "hostnames": [".*"], "partitions": [
        {{"name": "main", "scheduler": "slurm", "launcher": "local",
         "environs": ["builtin"], "max_jobs": {POINTS}}}
    ]}}]
}}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peers", type=Path, help="a virtual environment with the peers")
    parser.add_argument("--repeats", type=int, default=1, help="rounds over all of them; medians are shown")
    args = parser.parse_args()
    python, reframe = (str(args.peers.absolute() / "bin" / name) for name in ("python", "reframe"))
    sweep = ("-m", f"+x=range({POINTS})")
    ours = (*LAUNCHER, *sweep, "sweep.report=false")
    commands = {
        "ours, packed": (*LAUNCHER, *sweep, "sweep.placement=packed"),
        "hydra-submitit-launcher": (python, "peers/app.py", *sweep, "hydra/launcher=submitit_slurm"),
        "ReFrame": (reframe, "-C", "peers/settings.py", "-c", "peers/nothing.py", "--prefix=peers", "--run"),
        "sbatch array": ("sbatch", "--wait", f"--array=1-{POINTS}", "--output=/dev/null", "--wrap=true"),
        "ours, a job a point": ours,
        "bare submitit": (python, "peers/bare.py"),
        "ours, local": (*ours, "hydra.launcher=basic"),
        "Hydra's basic launcher": (python, "peers/app.py", *sweep),
    }
    times: dict[str, list[float]] = {name: [] for name in commands}
    with sandbox_site() as site:
        site.write("conf/config.yaml", "iterations: 1\njob: {command: ['true']}\n")
        for theirs in ("peers", "multirun"):  # no part of the project that we freeze
            site.write(f"{theirs}/{OWN_MARK}", "")
        files = {"app": HYDRA_APP, "bare": BARE_SUBMITIT, "nothing": REFRAME_TEST, "settings": REFRAME_SITE}
        for name, text in files.items():
            site.write(f"peers/{name}.py", text)
        site.env["HOME"] = str(site.project / "peers")  # ReFrame keeps its reports there
        for _ in range(args.repeats):
            for name, command in commands.items():
                times[name].append(site.cost(*command).seconds)
                print(f"{name:26}{times[name][-1]:7.1f} s", flush=True)
                if name == "ours, packed":
                    folder = site.ask("status")["sweep"]
                    entries = sum(len(dirs) + len(names) for _, dirs, names in os.walk(folder)) / POINTS

    def ratio(first: str, second: str, target: str, met: Callable[[float], bool]) -> None:
        value = statistics.median(times[first]) / statistics.median(times[second])
        print(f"{first} / {second}: {value:.2f} (target {target}: {verdict(met(value))})")

    ratio("hydra-submitit-launcher", "ours, packed", "15 or more", lambda value: value >= 15)
    ratio("ReFrame", "ours, packed", "above 1", lambda value: value > 1)
    ratio("ours, a job a point", "bare submitit", "1.15 or less", lambda value: value <= 1.15)
    ratio("Hydra's basic launcher", "ours, local", "5 or more", lambda value: value >= 5)
    print(
        f"entries a trial, packed, with the whole sweep's: {entries:.2f} (target 4: {verdict(entries <= 4)})"
    )


if __name__ == "__main__":
    main()
