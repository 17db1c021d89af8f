"""The sandbox itself: it runs real jobs, and ends all that it started and nothing else."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.conftest import wait_until
from tests.faulty import Faulty

SANDBOX = Path(__file__).parents[2] / "slurm" / "sandbox"


def sandbox(*arguments):
    return subprocess.run([sys.executable, SANDBOX, *arguments], capture_output=True, text=True, timeout=300)


def processes_in(folder):
    """The name of each process, by its id. Daemons and job steps work in the cluster's folder, and jobs
    where they were submitted. Any may end while it is looked at, so each is read only once."""
    found = (process.info for process in psutil.process_iter(["pid", "name", "cwd"]))
    return {info["pid"]: info["name"] for info in found if Path(info["cwd"] or "/").is_relative_to(folder)}


def test_a_job_runs_and_reaches_accounting(cluster, tmp_path):
    log = tmp_path / "log"
    job = cluster.run(
        "sbatch", "--parsable", "-o", log, "--wrap", "echo $SLURM_JOB_PARTITION; exit 7"
    ).strip()
    wait_until(lambda: cluster.run("sacct", "-nXP", "-j", job, "-o", "state,exitcode") == "FAILED|7:0\n")
    assert log.read_text() == "main\n"


def test_a_job_sees_its_gpus(cluster):
    assert cluster.run("srun", "--gpus-per-node=2", "printenv", "CUDA_VISIBLE_DEVICES") == "0,1\n"


def test_mpi_ranks_on_two_nodes_talk(cluster, unavailable, pmix):
    if not shutil.which("mpirun"):
        unavailable("Open MPI not found. Run: sudo apt-get install openmpi-bin libopenmpi-dev")
    program = (
        "import os; from mpi4py import MPI;"
        "nodes = MPI.COMM_WORLD.gather(os.environ['SLURMD_NODENAME']); nodes and print(*nodes)"
    )
    nodes = cluster.run("srun", "--nodes=2", "--mpi=pmix", sys.executable, "-c", program).split()
    assert len(set(nodes)) == 2


def test_daemons_listen_on_one_address(cluster):
    names = processes_in(cluster.dir / "log")
    listening = [c for c in psutil.net_connections() if c.status == psutil.CONN_LISTEN]
    sockets = {c.laddr for c in listening if names.get(c.pid) in ("slurmctld", "slurmdbd", "slurmd")}
    assert len(sockets) == 6
    assert {s.ip for s in sockets} == {socket.gethostbyname(socket.gethostname())}


def test_down_ends_even_a_detached_job_and_spares_other_clusters(cluster, new_cluster):
    own = new_cluster("--no-accounting", "--nodes=1")
    own.run("sbatch", "--wrap", "(setsid sh -c 'trap \"\" TERM; touch started; sleep 600' &); sleep 600")
    wait_until((own.dir.parent / "started").exists)
    assert {"slurmd", "slurmstepd", "sh"} <= set(processes_in(own.dir.parent).values())
    own.sandbox("down")
    assert processes_in(own.dir.parent) == {}
    assert cluster.run("srun", "echo", "alive") == "alive\n"


def test_down_spares_a_process_that_took_over_a_pid(new_cluster):
    own = new_cluster("--no-accounting", "--nodes=1")
    record = own.dir / "run" / "n1.keeper"
    _, rest = record.read_text().split(" ", 1)
    own.sandbox("down")
    script = "echo started; cat; echo $?"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        record.write_text(f"{other.pid} {rest}")
        own.sandbox("down")
        assert other.communicate(b"")[0] == b"0\n"


def test_options_apply_and_the_queue_outlives_a_second_up_and_a_restart(new_cluster):
    options = ["--no-accounting", "--nodes=1", "--set=MaxArraySize=5", "--set=preemptmode=CANCEL"]
    own = new_cluster(*options)
    config = " ".join(own.run("scontrol", "show", "config").split())
    for line in (
        "MaxArraySize = 5",
        "PreemptMode = CANCEL",
        "AccountingStorageEnforce = none",
    ):
        assert line in config
    job = own.run("sbatch", "--parsable", "--hold", "--wrap", "true")
    assert own.sandbox("up", *options) == own.sandbox("env") == f"export SLURM_CONF={own.dir}/slurm.conf\n"
    assert "other options" in sandbox("up", own.dir).stderr
    own.stop()
    assert "slurmctld" not in processes_in(own.dir).values()
    own.start()
    assert own.run("squeue", "-ho", "%i") == job


def test_a_deep_folder_with_odd_characters_works_and_deleting_its_files_ends_the_cluster(tmp_path):
    folder = tmp_path / ("deep" * 30) / "it's 100% #1"
    up = sandbox("up", folder, "--no-accounting", "--nodes=1")
    try:
        assert up.returncode == 0, up.stderr
        script = f"{up.stdout}srun printenv SLURMD_NODENAME"
        assert (
            subprocess.check_output(script, shell=True, env={"PATH": os.environ["PATH"]}, text=True) == "n1\n"
        )
        daemons = processes_in(folder)
        assert daemons
        shutil.rmtree(folder / "log")
        wait_until(lambda: all(map(Faulty.is_gone, daemons)))
    finally:
        sandbox("down", folder)


def test_a_failed_up_shows_the_log_and_leaves_nothing_running(tmp_path):
    up = sandbox("up", tmp_path, "--no-accounting", "--set", "NoSuchKey=1")
    assert up.returncode == 2
    assert "slurmctld did not start" in up.stderr
    assert "NoSuchKey" in up.stderr
    assert processes_in(tmp_path) == {}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (".", [], "holds other files"),
        ("two\nlines", [], "cannot take the path"),
        ("new", ["--nodes=0"], "--nodes takes"),
        ("new", ["--set=MaxArraySize"], "--set takes"),
    ],
)
def test_bad_input_is_refused_and_touches_nothing(tmp_path, name, options, message):
    (tmp_path / "run").mkdir()
    up = sandbox("up", tmp_path / name, *options)
    assert (up.returncode, up.stdout) == (2, "")
    assert message in up.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
