"""The product as a user gets it: a wheel, installed away from the checkout."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests import hydra_app, main_sweep

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A new environment that has the wheel, and borrows only the dependencies from ours."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT], check=True
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    python = folder / "venv/bin/python"
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--quiet",
        "--no-deps",
        "--no-index",
    ]
    subprocess.run([*install, *folder.glob("*.whl")], check=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "venv/bin"


def test_the_main_sweep_without_slurm(project, installed):
    for package in ("analysis", "jobs", "slurm"):
        project.write(f"{package}/__init__.py", "raise SystemExit('shadowed')")
    project.launcher = [installed / "python", "-m", "launcher"]
    assert (
        "this machine" in main_sweep.check(project, "hydra.launcher=basic", "iterations=2", trials=2).stderr
    )
    assert str(ROOT) not in (project.newest / "sweep.json").read_text()


def test_hydra_finds_the_sweeper(project, installed):
    hydra_app.write(project)
    project.launcher = [installed / "python", "train.py"]
    assert "BenchmarkSweeper" in project.run("hydra/sweeper=benchmark", "--cfg", "hydra").stdout


def test_the_script_and_the_sandbox_are_installed(project, installed):
    project.launcher = [installed / "launcher"]
    assert "launcher sandbox" in project.run("sandbox", "--help").stdout
    assert "#SBATCH --partition=pvc9" in project.run("site=dawn", "--plan").stdout
