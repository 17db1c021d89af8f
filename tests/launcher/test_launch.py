"""A sweep on this machine, from the command line to the comparison."""

import csv
import io
import itertools
import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

PROGRAM = """
    import json, os, sys
    speed, answer = float(sys.argv[1]), sys.argv[2]
    iteration = int(os.environ["LAUNCHER_ITERATION"])
    result = {
        "metrics": {"step_time": {"values": [(1 + iteration / 1000) / speed], "unit": "s"}},
        "outputs": {"losses": [1.0, float(answer)]},
    }
    with open(os.path.join(os.environ["LAUNCHER_TRIAL_DIR"], "result.json"), "w") as file:
        json.dump(result, file)
"""
CONFIG = """
    speed: 1
    answer: 2
    iterations: 3
    job: {command: [python, bench.py, "${speed}", "${answer}"]}
    compare: {parity: {losses: {abs: 1e-4}}}
"""


@pytest.fixture
def bench(project):
    project.write("bench.py", PROGRAM)
    project.config(CONFIG)
    return project


def gating(comparison):
    return [row for row in comparison["rows"] if row["metric"] == "step_time"]


def shell(project, script, *words, status=0, more=""):
    project.write("conf/config.yaml", f"iterations: 1\njob:\n  shell: {json.dumps(script)}\n{more}")
    done = project.sweep(*words, status=status)
    return done, project.status()["points"][0]


def test_speed_up_exit_status_and_export(bench):
    done = bench.sweep("speed=1,2,0.5")
    assert "this machine" in done.stderr
    assert "2.00x" in done.stdout
    rows = gating(bench.compare(status=1))  # a launch does not fail on `slower`; `compare` does
    assert [(row["variant"], round(row["speedup"], 6), row["verdict"]) for row in rows] == [
        (2, 2, "faster"),
        (0.5, 0.5, "slower"),
    ]
    assert all(row["low"] <= row["speedup"] <= row["high"] for row in rows)
    assert [row["verdict"] for row in gating(bench.compare("--baseline", "0.50", status=0))] == ["faster"] * 2
    bench.compare("--fail-over", "off", status=0)
    assert "Choose one of 1, 2, 0.5" in bench.run("compare", "--baseline", "7", status=2).stderr

    table = list(csv.DictReader(io.StringIO(bench.run("export").stdout)))
    times = [
        (row["speed"], row["iteration"], float(row["value"])) for row in table if row["metric"] == "step_time"
    ]
    assert times[:3] == [("1", "1", 1.001), ("1", "2", 1.002), ("1", "3", 1.003)]
    assert len(times) == 9


def test_a_wrong_answer_gets_no_speed_up(bench):
    done = bench.sweep("answer=2,2.5", "speed=${answer}", status=1)
    assert "losses[1]" in done.stdout
    (row,) = gating(bench.compare(status=1))
    assert (row["verdict"], row["speedup"]) == ("wrong", None)


def test_parity_is_not_asked_along_another_axis(bench):
    bench.sweep("speed=1,2", "answer=2,3")
    found = bench.compare("--axis", "answer", status=0)
    assert "wrong" not in {row["verdict"] for row in found["rows"]}
    assert any("outputs are not checked along answer" in text for text in found["warnings"])
    bench.run("resume", "compare.axis=answer", status=1)


def test_outputs_that_are_meant_to_differ_are_let_go_by_the_command_that_is_offered(bench):
    *_, when, command = bench.sweep("answer=2,3", status=1).stderr.splitlines()
    assert when == "If answer is meant to change the outputs:"
    bench.run(*shlex.split(command)[1:])
    assert len(bench.attempts()) == 6


def test_a_tolerance_may_follow_a_parameter(bench):
    bench.sweep("answer=2,2.5", "speed=0.1,1", "compare.parity.losses.abs=${speed}", status=1)
    assert [row["verdict"] == "wrong" for row in gating(bench.compare())] == [True, False]


def test_unchecked_outputs_are_named(bench):
    assert "outputs are not checked" in bench.sweep("speed=1,2", "~compare.parity.losses").stderr


def test_a_failed_point_is_named_and_stops_no_other(bench):
    done = bench.sweep("speed=1,0,2", status=3)
    assert "ZeroDivisionError" in done.stderr
    points = bench.status()["points"]
    assert [(p["state"], p["done"], p["cause"]) for p in points] == [
        ("done", 3, None),
        ("failed", 0, "error"),
        ("done", 3, None),
    ]
    assert os.path.relpath(points[1]["log"], bench.dir) in done.stderr
    assert [row["verdict"] for row in gating(bench.compare(status=3))] == ["missing", "faster"]
    assert "ZeroDivisionError" in bench.run("logs", "--failed").stdout
    assert "speed=0" in bench.run("export", status=3).stderr


def test_a_skipped_point_is_shown_and_complete(bench):
    bench.sweep("speed=1,2", "sweep.rules=[{when:{speed:2},skip:too fast}]")
    assert [point["state"] for point in bench.status()["points"]] == ["done", "skipped"]
    (row,) = gating(bench.compare(status=0))
    assert (row["verdict"], "too fast" in row["reason"]) == ("skipped", True)


def test_with_no_axis_values_are_listed(bench):
    bench.run("sweep.report=false")
    (row,) = gating(bench.compare(status=0))
    assert (row["value"], row["verdict"], row["speedup"]) == (pytest.approx(1.002), None, None)


def test_against_another_sweep(bench):
    bench.sweep("answer=2,3", "compare.axis=speed", "sweep.name=old")
    bench.sweep("answer=3,4", "compare.axis=speed", "speed=0.5", "sweep.dir=elsewhere")
    comparison = bench.compare("--against", "old", status=1)
    assert {row["params"]["answer"]: row["verdict"] for row in gating(comparison)} == {
        2: "missing",
        3: "slower",
        4: "missing",
    }
    assert any("speed from 1 to 0.5" in warning for warning in comparison["warnings"])


@pytest.mark.parametrize(
    ("script", "more", "cause"),
    [
        ("exit 1", "", "error"),
        ("true", "  read: out.json", "no-result"),
        ('echo \'{"metrics": {"t": 1}}\' > ${trial.dir}/a.json', "  read: [a.json, b.json]", "no-result"),
        ("touch ${trial.dir}/out.json", "  read: out.json", "no-result"),
        ('echo \'{"metrics": {"t": 1\' > ${trial.dir}/result.json', "", "no-result"),
        ("echo nothing", "  extract: {time: 'took (.+)'}", "no-result"),
        ('echo \'{"metrics": {"t": 1}}\' > ${trial.dir}/result.json; exit 1', "", "error"),
        ('echo \'{"metrics": {"t": 1}}\' > ${trial.dir}/result.json; exit 1', "  ok_exit: [0, 1]", None),
        ("exit 1", "  ok_exit: [0, 1]", "error"),
        (
            'echo \'{"device": "cpu", "metrics": {"t": 1}}\' > ${trial.dir}/result.json',
            "device: xpu",
            "device",
        ),
        (
            'echo \'{"device": "cuda:0", "metrics": {"t": 1}}\' > ${trial.dir}/result.json',
            "device: rocm",
            None,
        ),
        ('echo \'{"metrics": {"t": 1}}\'; echo warning >&2', "", None),
    ],
)
def test_no_false_success(project, script, more, cause):
    _, point = shell(project, script, more=more, status=3 if cause else 0)
    assert (point["cause"], point["done"]) == (cause, 0 if cause else 1)
    if not cause:
        assert "t" in {row["metric"] for row in project.compare()["rows"]}


def test_a_device_that_is_not_reported_is_unverified(project):
    assert "device=cuda is unverified" in shell(project, "true", "device=cuda")[0].stderr


def test_the_trainer_never_falls_back_to_the_cpu(project):
    project.sweep("device=xpu", "iterations=1", status=3)
    assert project.status()["points"][0]["cause"] == "device"


def test_what_a_trial_records(project):
    project.env["SECRET_TOKEN"] = "hunter2"
    commit = project.commit()
    script = "echo $OMP_NUM_THREADS $LAUNCHER_ITERATION; head -c 90M /dev/zero | tail -c 80M | wc -c"
    shell(project, f"{script}; python -c pass")
    (record,) = project.attempts()
    assert record["provenance"]["commit"] == f"{commit}-dirty"
    assert {"python", "torch", "numpy", "device_name", "kernel"} <= set(record["provenance"])
    assert record["node"] == os.uname().nodename
    assert record["affinity"][0].isdigit()
    assert record["started"] < record["ended"]
    assert 80 * 2**20 < record["peak_memory"] < 200 * 2**20
    assert project.run("logs").stdout.splitlines()[1] == "1 1"
    assert not any(b"hunter2" in path.read_bytes() for path in project.newest.rglob("*") if path.is_file())
    assert sorted(path.name for path in project.newest.glob("trials/*/*")) == ["trial.json", "trial.log"]


def test_sweeps_in_the_same_second_get_their_own_folders(project):
    from launcher.sweep.locate import create

    paths = set()
    for _ in range(20):
        with create(project.dir, "same", None) as folder:
            paths.add(folder.path)
    assert len(paths) == 20


def test_a_sweep_is_never_launched_into(bench):
    bench.sweep("sweep.dir=out", "iterations=1")
    assert "already holds a sweep" in bench.sweep("hydra.sweep.dir=out", status=2).stderr
    assert "not empty" in bench.sweep("sweep.dir=conf", status=2).stderr
    assert "Cannot write" in bench.sweep("sweep.dir=bench.py/below", status=2).stderr
    assert bench.newest == bench.dir / "out"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["speed=1,2"], "Add -m"),
        (["stauts"], "launcher status"),
        (["-cn", "confg"], "Did you mean config"),
        (["-cd", "absent"], "does not exist"),
        (["job.ref=main"], "not in a git repository"),
        (["hydra/launcher=submitit_slurm"], "no cluster is configured"),
        (["status"], "no sweep"),
        (["export", "bench.py"], "No measurements"),
    ],
)
def test_bad_commands(bench, words, message):
    done = bench.run(*words, status=2)
    assert (message in done.stderr, done.stdout) == (True, "")
    assert not list(bench.dir.glob("sweeps/*/"))


def test_hydras_flags(bench):
    bench.write("other/fast.yaml", CONFIG.replace("speed: 1", "speed: 9"))
    assert "- ${speed}" in bench.run("--cfg", "job").stdout
    assert "- 9\n" in bench.run("-cd", "other", "-cn", "fast", "--cfg", "job", "--resolve").stdout
    assert "site: dawn" in bench.run("--help").stdout
    assert not (bench.dir / "sweeps").exists()


def test_a_dry_run_ignores_slurm_keys_and_set_up(bench):
    words = ["site=dawn", "hydra.launcher.partition=x", "hydra.launcher.mem_gb=9999", "hydra.launcher=basic"]
    assert "set-up are ignored" in bench.sweep(*words, "iterations=1").stderr


def test_the_users_own_packages_do_not_shadow_ours(bench):
    for package in ("analysis", "jobs", "slurm"):
        bench.write(f"{package}/__init__.py", "raise SystemExit('shadowed')")
    bench.env["PYTHONPATH"] = str(bench.dir)
    bench.sweep("speed=1,2")


def test_parallel_workers_each_have_a_gpu(project):
    project.env["CUDA_VISIBLE_DEVICES"] = "4,5"
    meet = f"cd {project.dir}; touch $CUDA_VISIBLE_DEVICES; until ls 4 5; do sleep 0.1; done"
    shell(project, meet, "+v=1,2", "device=cuda", "sweep.parallel=2", "resources.time=2m")
    assert sorted(record["gpu"] for record in project.attempts()) == ["4", "5"]


def test_local_trials_run_one_at_a_time_in_shuffled_rounds(bench):
    bench.sweep("speed=1,2,3", "iterations=4", "sweep.seed=1")
    records = bench.attempts()
    assert all(first["ended"] <= second["started"] for first, second in itertools.pairwise(records))
    assert [record["iteration"] for record in records] == sorted([1, 2, 3, 4] * 3)
    assert len({tuple(record["point"] for record in records[i : i + 3]) for i in range(0, 12, 3)}) > 1


def test_status_and_the_worker_load_no_heavy_library(bench):
    bench.sweep("iterations=1")
    code = (
        "import sys, launcher.cli, launcher.worker.allocation, analysis.readers;"
        "launcher.cli.main(['status']);"
        "sys.exit(bool({'pandas', 'torch', 'numpy', 'hydra', 'mpi4py', 'submitit'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=bench.dir, env=bench.env).returncode == 0


def test_the_python_api(bench, tmp_path):
    from launcher import api

    bench.sweep("speed=1,2")
    moved = shutil.move(bench.newest, tmp_path / "moved")
    assert api.status(moved)["state"] == "done"
    table = api.measurements(moved)
    assert table.query("metric == 'step_time' and speed == 2")["value"].tolist() == [0.5005, 0.501, 0.5015]
    rows = api.compare(moved, baseline=2)
    assert (rows.query("metric == 'step_time'")["verdict"].tolist(), rows.attrs["exit_status"]) == (
        ["slower"],
        1,
    )
    logs = api.compare_logs(
        f"{moved}/trials/p0001-*/result.json", {"new": f"{moved}/trials/p0002-*/result.json"}
    )
    assert logs["verdict"].tolist() == ["faster"]
    with pytest.raises(api.InputError, match="No sweep"):
        api.compare(tmp_path / "absent")


@pytest.mark.parametrize("errors", ["", "echo 'took 9 s' >&2; "])
def test_trial_out_is_standard_output_whether_or_not_errors_are_printed(project, errors):
    job = {
        "shell": f"{errors}echo 'took 2 s'",
        "read": "trial.out",
        "extract": {"time": {"regex": r"(\d) s"}},
    }
    project.config(json.dumps({"iterations": 1, "job": job}))
    project.sweep()
    assert [row["value"] for row in project.compare()["rows"] if row["metric"] == "time"] == [2]
