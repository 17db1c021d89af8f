"""A local trial gets its point's resources, its record says what it had, and only like is compared."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from launcher import api
from launcher.worker import gpus

TIME = "extract: {time: {regex: 'took (\\S+)', unit: s}}"
# Takes 8 s, divided by whatever the shell's arithmetic in its argument gives.
SCALING = 'echo took $((8000 / ($1))).$LAUNCHER_ITERATION; test -z "$FAIL" || test "$2" != b'


@pytest.fixture
def scaling(project):
    def configure(over):
        project.write("run.sh", SCALING)
        project.config(f"v: a\niterations: 3\njob: {{shell: 'bash run.sh \"{over}\" ${{v}}', {TIME}}}")
        return project

    return configure


def row(project, *words, status=None):
    (found,) = [row for row in project.compare(*words, status=status)["rows"] if row["metric"] == "time"]
    return found


def printed(project):
    return [log.read_text().strip() for log in sorted(project.newest.glob("trials/p*/trial.log"))]


def test_a_number_of_gpus_is_enforced_or_gives_no_verdict(scaling):
    project = scaling("$(echo $CUDA_VISIBLE_DEVICES | tr , \\\\n | wc -l)")
    project.env["CUDA_VISIBLE_DEVICES"] = "4,5,6"
    project.sweep("resources.gpus=1,2", "sweep.placement=paired")
    assert row(project)["speedup"] == pytest.approx(2, abs=0.001)
    project.env["CUDA_VISIBLE_DEVICES"] = "4"
    project.sweep("resources.gpus=1,2")
    assert row(project)["verdict"] == "unsure" and "had gpus=1" in row(project)["reason"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one CPU")
def test_a_number_of_cpus_is_enforced_where_it_is_swept(project):
    project.config(
        "iterations: 1\njob: {command: [python, -c, 'import os; print(len(os.sched_getaffinity(0)))']}"
    )
    project.sweep("resources.cpus=1,2")
    assert printed(project) == ["1", "2"]
    project.sweep()
    assert printed(project) == [str(len(os.sched_getaffinity(0)))]


def test_arguments_for_srun_that_cannot_apply_give_no_verdict(scaling):
    project = scaling("1")
    project.sweep("+image=a,b", "resources.srun=['--container-image=${image}']")
    assert row(project)["verdict"] == "unsure" and "had srun=none" in row(project)["reason"]


@pytest.mark.parametrize(
    ("device", "env", "shares"),
    [
        ("cuda", {"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b,-1,3"}, [{"CUDA_VISIBLE_DEVICES": "GPU-b"}]),
        ("rocm", {"ROCR_VISIBLE_DEVICES": "4,5"}, [{"ROCR_VISIBLE_DEVICES": "5"}]),
        (
            "rocm",
            {"HIP_VISIBLE_DEVICES": "2,3", "ROCR_VISIBLE_DEVICES": "4,5,6,7"},
            [{"HIP_VISIBLE_DEVICES": "3"}],
        ),
        ("rocm", {"CUDA_VISIBLE_DEVICES": "2,3"}, [{"CUDA_VISIBLE_DEVICES": "3"}]),
        (None, {"HIP_VISIBLE_DEVICES": "2,3"}, [{"HIP_VISIBLE_DEVICES": "3"}]),
        ("xpu", {"ONEAPI_DEVICE_SELECTOR": "level_zero:2,3"}, [{"ONEAPI_DEVICE_SELECTOR": "level_zero:3"}]),
        ("xpu", {"ONEAPI_DEVICE_SELECTOR": "*:gpu", "ZE_AFFINITY_MASK": "4,5"}, [{"ZE_AFFINITY_MASK": "5"}]),
        (
            "xpu",
            {"ONEAPI_DEVICE_SELECTOR": "level_zero:*;!level_zero:1", "ZE_AFFINITY_MASK": "4,5,6"},
            [{"ONEAPI_DEVICE_SELECTOR": "level_zero:2"}],
        ),
    ],
)
def test_the_second_worker_gets_the_second_allowed_gpu(device, env, shares):
    allowed = gpus.allowed(device, env)
    assert len(allowed.entries) == 2
    assert [allowed.share(1, first=1).as_environment(env)] == shares


def test_parallel_workers_keep_to_the_allowed_gpus(project):
    project.env["HIP_VISIBLE_DEVICES"] = "2,3"
    project.config(
        "v: 1\niterations: 1\njob: {shell: 'echo $HIP_VISIBLE_DEVICES$ROCR_VISIBLE_DEVICES # ${v}'}"
    )
    project.sweep("v=1,2", "device=rocm", "sweep.parallel=2")
    assert sorted(printed(project)) == ["2", "3"]


@pytest.mark.parametrize("placement", ["point", "paired"])
def test_a_side_that_is_resumed_with_other_resources(scaling, placement):
    project = scaling("$(echo $CUDA_VISIBLE_DEVICES | tr , \\\\n | wc -l)")
    project.env |= {"CUDA_VISIBLE_DEVICES": "0,1", "FAIL": "1"}
    project.sweep("v=a,b", "resources.gpus=1", "sweep.parallel=2", f"sweep.placement={placement}", status=3)
    del project.env["FAIL"]
    said = project.run("resume", "resources.gpus=2", status=3 if placement == "point" else 0).stderr
    assert "gpus=1, not gpus=2" in said
    assert ("--rerun" in said) == (placement == "point")  # paired placement adds whole rounds by itself
    if placement == "point":
        assert (row(project)["verdict"], row(project)["speedup"]) == ("missing", None)
        first = {path: path.read_bytes() for path in project.newest.glob("trials/p0001*/*")}
        project.run("resume", "--rerun")
        assert first == {path: path.read_bytes() for path in first}
        assert "--rerun has no effect" in project.run("resume", "--rerun").stderr
    assert (row(project)["verdict"], row(project)["baseline_value"]) == ("same", pytest.approx(4000, abs=1))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is only one CPU")
def test_a_side_that_had_fewer_cores(scaling):
    project = scaling("$(OMP_NUM_THREADS= nproc)")
    project.sweep()
    project.launcher = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *project.launcher]
    project.run("resume", "v=a,b")
    assert row(project)["verdict"] == "unsure" and "cores=1" in row(project)["reason"]


def test_rerun_after_the_code_was_mended(scaling):
    project = scaling("1")
    project.env["FAIL"] = "1"
    project.sweep("v=a,b", status=3)
    project.write("run.sh", "echo took 4000.$LAUNCHER_ITERATION")
    mixed = project.run("resume", "--current-code")
    assert "--rerun" in mixed.stderr and "launcher confirm" not in mixed.stdout
    assert row(project)["verdict"] == "unsure" and "before --current-code" in row(project)["reason"]
    project.run("compare", "--fail-over", "5%", status=3)
    assert "versions differ" not in project.run("resume", "--rerun").stderr
    assert row(project)["verdict"] == "same"


def test_a_sweep_of_old_and_current_code_passes_beside_no_other(scaling):
    project = scaling("1")
    project.sweep("v=a,b", "sweep.dir=sweeps/old")
    project.env["FAIL"] = "1"
    project.sweep("v=a,b", "sweep.dir=sweeps/new", status=3)
    project.write("run.sh", "echo took 2000.$LAUNCHER_ITERATION")
    project.run("resume", "--current-code")
    project.run("compare", "new", "--against", "old", status=3)


def test_memory_and_time_stay_free_to_change(scaling):
    project = scaling("1")
    project.env["FAIL"] = "1"
    project.sweep("v=a,b", status=3)
    del project.env["FAIL"]
    assert "--rerun" not in project.run("resume", "resources.memory=1G", "resources.time=5m").stderr
    assert row(project)["verdict"] == "same"


@pytest.mark.skipif(not shutil.which("mpirun"), reason="MPI is not installed")
def test_an_older_folder_that_is_resumed_with_other_resources(scaling):
    project = scaling("1")
    project.env["FAIL"] = "1"
    project.sweep("v=a,b", status=3)
    for path in project.newest.glob("trials/*/trial.json"):
        record = json.loads(path.read_text())
        path.write_text(
            json.dumps({key: record[key] for key in record.keys() - {"asked", "granted", "nodes"}})
        )
    work = project.newest / "allocations/0001.json"  # which held the points too
    points = {
        point["id"]: point for point in json.loads((project.newest / "sweep.json").read_text())["points"]
    }
    work.write_text(json.dumps(json.loads(work.read_text()) | {"points": points}))
    del project.env["FAIL"]
    assert "--rerun" in project.run("resume", "resources.ranks=2", status=3).stderr
    assert "not comparable" in row(project)["reason"]


def test_every_format_shows_retries_and_a_side_that_hangs_is_not_the_same(project, tmp_path):
    mark = f"{tmp_path}/hung-$LAUNCHER_ITERATION"
    hang = f"if [ $1 = b ] && [ $LAUNCHER_ITERATION = 2 ] && mkdir {mark}; then sleep 600; fi"
    project.write("run.sh", f"{hang}; echo took 1.00$LAUNCHER_ITERATION")
    project.config(f"v: a\niterations: 4\njob: {{command: [bash, run.sh, '${{v}}'], {TIME}}}")
    terminal = project.run("-m", "v=a,b", "resources.time=5s").stdout
    assert row(project)["verdict"] == "unsure" and "hung in 1 of 4" in row(project)["reason"]
    reports = [path for path in (project.newest / "report").iterdir() if path.stem in ("report", "junit")]
    texts = [" ".join(terminal.split()), api.compare(project.newest).to_csv()]
    assert len(reports) >= 3
    for text in (*texts, *(path.read_text() for path in reports)):
        assert "retries: 1 of 4 trials" in text


@pytest.fixture
def other_python(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "other"], check=True)
    (packages,) = tmp_path.glob("other/lib/*/site-packages")
    (packages / "torch-0.1.dist-info").mkdir()
    return tmp_path / "other/bin/python"


@pytest.mark.parametrize(
    ("script", "torch"),
    [
        ("nice {other} -c pass", "0.1"),
        ("python conda {other}", "0.1"),
        ("python -c pass; {other} -c pass", None),
        ("{other} -I -c pass", None),
        ("true", None),
        ("python own_path.py", "0.2"),
    ],
)
def test_versions_are_the_real_ones_or_unknown(project, other_python, script, torch):
    project.write("lib/torch/__init__.py", "__version__ = '0.2'")
    project.write("own_path.py", "import sys; sys.path.insert(0, 'lib'); import torch")
    project.write("conda", "import subprocess, sys; subprocess.run([sys.argv[1], '-c', 'pass'])")
    project.config(f"iterations: 1\njob: {{shell: '{script.format(other=other_python)}'}}")
    project.sweep()
    assert project.attempts()[0]["provenance"].get("torch") == torch


@pytest.mark.skipif(not shutil.which("mpicc"), reason="MPI is not installed")
@pytest.mark.parametrize(
    ("job", "known"),
    [
        ("command: [nice, ./app]", True),
        ("command: [bash, run.sh]", True),
        ("shell: 'LD_LIBRARY_PATH=/other ./app'", False),
    ],
)
def test_a_compiled_program_records_what_it_links(project, job, known):
    project.write("app.c", "#include <mpi.h>\nint main(void) { int v, s; return MPI_Get_version(&v, &s); }")
    project.write("run.sh", "exec ./app")
    subprocess.run(["mpicc", "app.c", "-o", "app"], cwd=project.dir, check=True)
    project.config(f"iterations: 1\njob: {{{job}}}")
    project.sweep()
    facts = project.attempts()[0]["provenance"]
    assert ("libmpi.so." in facts.get("libmpi", ""), facts["kernel"]) == (known, os.uname().release)
    assert not {"python", "torch", "onnx"} & facts.keys()
