"""A user's project in a temporary folder, driven through the real command line."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from analysis.crashes import CRASHED
from launcher.sweep import locate

LAUNCHER = [sys.executable, "-m", "launcher"]
# For a trial on `disk`. Under the sweep's lock there is no lease or temporary file, which would leave room.
FILL_DISK = "flock $LAUNCHER_TRIAL_DIR/../../.lock cat /dev/zero > $DISK/filler"


def pytest_configure():
    """Makes the tests independent of how pytest was started, and of one another."""
    # Hypothesis also draws the constants of whichever modules are loaded, which depends on the tests' order.
    none = providers._local_constants
    pytest.MonkeyPatch().setattr(providers, "_get_local_constants", lambda: none)
    settings.register_profile("seeded", derandomize=True, deadline=None)
    settings.load_profile("seeded")
    # An mpirun removes this folder at its end, and one that starts at that moment fails.
    os.environ["OMPI_MCA_orte_top_session_dir"] = f"{tempfile.gettempdir()}/ompi.tests.{os.getpid()}"  # noqa: SIM112
    # Under nohup or `&` these are ignored, and so they would be by the launchers that tests send them to.
    for number in (signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # unlike SIG_IGN, a handler is not inherited


def wait_until(condition, seconds=180):
    """The condition's first true value. The limit only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        assert began < deadline, "the condition never came true"
        # A condition that starts a launcher would else take a whole core from what it waits for.
        time.sleep(min(2, max(0.1, 3 * (time.monotonic() - began))))


@dataclass
class Project:
    dir: Path
    env: dict
    launcher: list = field(default_factory=lambda: LAUNCHER)
    started: list = field(default_factory=list)

    def write(self, name, text, executable=False):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        if executable:
            path.chmod(0o755)
        return path

    def config(self, text):
        """Writes conf/config.yaml."""
        return self.write("conf/config.yaml", text)

    def run(self, *words, status=0):
        """Runs the launcher, and checks its exit status unless that is None."""
        done = subprocess.run(
            [*self.launcher, *map(str, words)],
            cwd=self.dir,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        is_incomplete = done.returncode == 3 and status in (0, 1) and words[0] != "resume"
        if is_incomplete and "Segmentation fault" in done.stderr and self.mpi_crashed():
            return self.run("resume", *{"--json"}.intersection(words), status=status)
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert status == CRASHED or done.returncode != CRASHED, done.stderr
        return done

    def mpi_crashed(self):
        """Open MPI 4.1 crashes by itself in rare runs, which is no fault of the launcher."""
        logs = self.dir.glob("sweeps/*/trials/*/trial.log")
        return any("*** Process received signal ***" in log.read_text(errors="replace") for log in logs)

    def sweep(self, *words, status=0):
        """A launch without the report, which takes longer to draw than most tests take."""
        return self.run("-m", *words, "sweep.report=false", status=status)

    def start(self, *words):
        """Starts the launcher in the background. It is killed at the end of the test."""
        process = subprocess.Popen(
            [*self.launcher, *map(str, words)],
            cwd=self.dir,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.started.append(process)
        return process

    def status(self, *words):
        return json.loads(self.run("status", *words, "--json").stdout)

    def compare(self, *words, status=None):
        return json.loads(self.run("compare", *words, "--json", status=status).stdout)

    @property
    def newest(self):
        with contextlib.chdir(self.dir):
            return locate.find(None).path

    def attempts(self, sweep=None):
        """Every trial.json of a sweep, in the order that they started."""
        records = (sweep or self.newest).glob("trials/*/trial.json")
        return sorted(
            (json.loads(path.read_text()) for path in records), key=lambda record: record["started"]
        )

    def git(self, *words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(["git", *identity, *words], cwd=self.dir, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, message="Change"):
        if not (self.dir / ".git").exists():
            self.git("init", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    wait_until = staticmethod(wait_until)


@pytest.fixture(scope="session", params=["refused", "local"])
def without_flock(request, tmp_path_factory):
    """Variables under which flock fails as on Cray's DVS, or excludes nobody, as between Lustre's clients."""
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    library = tmp_path_factory.mktemp("flock") / "flock.so"
    body = "errno = 524; return -1;" if request.param == "refused" else "return 0;"
    source = f"#include <errno.h>\nint flock(int file, int operation) {{ {body} }}"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    return {"LD_PRELOAD": str(library)}


def launcher_after(code):
    """The launcher's command, in a Python that first runs `code`."""
    start = "import sys; from launcher.cli import main; sys.exit(main())"
    return [sys.executable, "-P", "-c", f"{textwrap.dedent(code)}\n{start}"]


@pytest.fixture
def project(tmp_path):
    """Sees no cluster, even on a login node. For Slurm, set `project.env = cluster.env`."""
    hidden = tmp_path / "no-slurm"
    hidden.mkdir()
    (hidden / "scontrol").write_text(
        "#!/bin/sh\necho 'Could not establish a configuration source' >&2\nexit 1\n"
    )
    (hidden / "scontrol").chmod(0o755)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SLURM", "SBATCH"))}
    made = Project(tmp_path / "project", env | {"PATH": f"{hidden}:{env['PATH']}"})
    made.dir.mkdir()
    yield made
    for process in made.started:
        process.kill()
        process.communicate()


@pytest.fixture
def disk(project):
    """A small disk for the project's sweeps. Trials know it as $DISK."""
    folder = project.dir / "sweeps"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if os.geteuid() or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    project.env |= {"DISK": str(folder)}
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)
