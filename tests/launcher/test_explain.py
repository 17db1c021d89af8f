"""`launcher explain` on this machine, with the real profilers."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.profiled import C_PROGRAM, explain, named, need_perf, python_project


@pytest.fixture
def app(project):
    return python_project(project)


def replace_the_slowest(profiled, point):
    """Gives it another trial's profile, since one stall of a second among five rounds hides any change."""
    folders = profiled.glob(f"trials/{point}-*/trial.profile")
    *others, slowest = sorted(folders, key=lambda it: json.loads((it / "rank0.json").read_text())["seconds"])
    fullest = max(others, key=lambda it: (it / "rank0.speedscope.json").stat().st_size)
    shutil.copytree(fullest, slowest, dirs_exist_ok=True)


def test_it_names_the_function_and_changes_no_result(app):
    # A script that becomes Python late is one that py-spy by itself would miss.
    app.write("run.sh", f'sleep 0.3; exec "{sys.executable}" app.py "$@"')
    app.config("{extra: 0, n: 1, iterations: 3, job: {command: [sh, run.sh, '${extra}']}}")
    app.sweep("extra=0,0.1,1")
    sweep, before = app.newest, app.compare(status=1)
    answer = explain(app, "--rounds=5")
    (profiled,) = sweep.glob("profiles/*")
    assert explain(app, "--rounds=5") == answer == json.loads(app.run("wait", profiled, "--json").stdout)

    for point in ("p0001", "p0002"):
        replace_the_slowest(profiled, point)
    first = explain(app, "--rounds=5")["functions"][0]
    assert (first["function"], first["file"], first["variant"], first["changed"]) == (
        "solve",
        "app.py",
        1,
        True,
    )
    assert 0 < first["low"] < first["seconds"] - first["baseline_seconds"] < first["high"]
    assert app.newest == sweep and app.compare(status=1) == before
    assert "solve" in (sweep / "report/report.html").read_text()

    raw = next(profiled.glob("trials/*/*/*.speedscope.json")).read_text()
    assert re.search(r'"process \d+"', raw) and not re.search(r'"process \d+:', raw)  # no command line
    assert len(app.attempts(profiled)) == 10
    assert "count in no statistics" in app.run("compare", profiled, status=2).stderr
    assert "resume unchanged" in app.run("resume", profiled, "iterations=9", status=2).stderr

    # One trial that py-spy missed is borne, but not two of five.
    raw_files = sorted(profiled.glob("trials/p0001-*/*/rank0.speedscope.json"))
    whole = max((path.read_text() for path in raw_files), key=len)
    for missed, status, text in ((2, 3, "no profile of 2 trials"), (1, 0, "py-spy missed 1 trial")):
        for index, path in enumerate(raw_files):
            path.write_text('{"profiles": [], "shared": {}}' if index < missed else whole)
        assert any(text in warning for warning in explain(app, "--rounds=5", status=status)["warnings"])

    next(profiled.glob("trials/p0002-i1-*/*/rank0.speedscope.json")).write_text("{")
    assert "cannot be read" in explain(app, "--rounds=5", status=3)["warnings"][0]


def test_a_busy_thread_is_named_and_neither_a_heartbeat_nor_a_rank_that_waits(project):
    if not shutil.which("mpirun"):
        pytest.skip("there is no MPI")
    project.write(
        "app.py",
        """
        import sys, threading, time
        from mpi4py import MPI

        def heartbeat():
            while True:
                time.sleep(0.2)
                time.sleep(0.2)

        def spin(end):
            while time.monotonic() < end: sum(range(99999))

        threading.Thread(target=heartbeat, daemon=True).start()
        if MPI.COMM_WORLD.rank == 1:
            worker = threading.Thread(target=spin, args=[time.monotonic() + float(sys.argv[1])])
            worker.start()
            worker.join()
        MPI.COMM_WORLD.barrier()
    """,
    )
    project.config("{v: 0, job: {command: ['${trial.python}', app.py, '${v}']}, resources: {ranks: 2}}")
    project.sweep("v=0,1.5", "iterations=1")
    answer = explain(project, "v=1.5", "--rounds=5")
    kinds = {row["function"]: row["kind"] for row in answer["functions"]}
    assert (kinds["spin"], kinds["barrier"], kinds.get("heartbeat", "idle")) == ("project", "waiting", "idle")


def test_perf_names_an_inlined_function_of_two_builds(project):
    need_perf()
    project.write("main.c", C_PROGRAM)
    project.config("""
        extra: 0
        build: {command: [cc, -O2, -g, '-DEXTRA=${extra}', main.c, -o, '${build.dir}/app-${extra}']}
        job: {command: ['${build.dir}/app-${extra}']}
    """)
    project.sweep("extra=0,0.4", "iterations=1")
    project.write("main.c", "no longer C")
    answer = explain(project, "extra=0.4", "--rounds=5")
    assert answer["comparisons"][0]["profiler"] == "perf"
    assert named(answer)[0] == ("solve", "app-0 -> app-0.4")


def test_torch_names_the_operator_inside_the_timed_blocks(project):
    project.write(
        "model.py",
        """
        import sys, time, torch
        from launcher.timing import Trial

        @torch.library.custom_op("test::pause", mutates_args=())
        def pause(x: torch.Tensor, seconds: float) -> None:
            time.sleep(seconds)

        with Trial("cpu") as trial:
            with trial.setup():
                torch.ones(9).sort()
            trial.repeat("step", lambda: pause(torch.ones(9), float(sys.argv[1])), 2)
    """,
    )
    project.config("{extra: 0, job: {command: ['${trial.python}', model.py, '${extra}']}}")
    project.sweep("extra=0,1", "iterations=1")
    answer = explain(project, "extra=1", "--with=torch", "--rounds=3")
    first = max(answer["functions"], key=lambda row: row["seconds"] - row["baseline_seconds"])
    assert first["function"] == "test::pause" and first["seconds"] >= 2
    assert not any("sort" in row["function"] for row in answer["functions"])


def test_any_command_wraps_the_trial_and_its_files_are_kept(app):
    app.sweep("extra=0,0.2")
    tool = """sh -c 'echo $1 > "$0/tool.out"; touch here.out; exec "$@"' ${trial.dir}"""
    answer = explain(app, "--with", tool)
    files = [Path(file) for file in answer["comparisons"][0]["files"]]
    assert sorted(file.name for file in files) == ["here.out"] * 2 + ["tool.out"] * 2
    assert answer["functions"] == [] and not (app.dir / "here.out").exists()
    assert "did not give t" in explain(app, "--with=true", status=3)["warnings"][0]
    assert "ran no block" in explain(app, "--with=torch", "--rounds=3", status=3)["warnings"][0]


def test_a_trial_that_fails_under_the_profiler_keeps_its_status_and_is_run_again(app):
    app.write("run.sh", f'test ! -e {app.dir.parent}/broken || exit 7; exec "{sys.executable}" app.py 0')
    app.config("{v: 0, iterations: 1, job: {command: [sh, run.sh]}}")
    app.sweep("v=0,1")
    (app.dir.parent / "broken").touch()
    words = "v=1", "--rounds=4"  # the fewest of which py-spy may miss one
    assert "exited with status 7" in app.run("explain", *words, status=3).stderr
    app.run("wait")
    (app.dir.parent / "broken").unlink()
    assert explain(app, *words)["functions"]


def test_cancelling_a_sweep_stops_its_profiled_trials(app):
    app.sweep("extra=0,0.2", "iterations=1")
    app.run("explain", "extra=0.2", "--with=sh -c 'sleep 600'", "--detach")
    (profiled,) = app.newest.glob("profiles/*")
    app.wait_until(lambda: app.attempts(profiled))
    assert "Cancelled" in app.run("cancel").stderr
    assert (app.status(profiled)["state"], app.status()["state"]) == ("incomplete", "done")


def test_what_cannot_be_profiled_is_refused_before_anything_runs(app):
    app.sweep("extra=0,0.00001")
    answer = explain(app)
    assert answer["functions"] == [] and "nothing is profiled" in answer["warnings"][0]
    forbidden = app.write("../bin/perf", "#!/bin/sh\necho Access is limited >&2; exit 255", executable=True)
    pick = "extra=1e-05"
    for words, said in [
        (["extra=0"], "only the baseline"),
        (["extra=5"], "Choose from 0, 1e-05"),
        (["exra=0"], "extra"),
        ([pick, "--rounds=2"], "from 3 to 100"),
        ([pick, "--with=no-such-profiler -o x"], "no-such-profiler is not installed"),
        ([pick, "--with='"], "Mend its quotes"),
        ([pick, f"--with={forbidden}"], '"Access is limited". It needs kernel.perf_event_paranoid'),
    ]:
        assert said in app.run("explain", *words, status=2).stderr
    assert not list(app.newest.glob("profiles/*"))


def test_a_wrong_answer_is_not_explained(app):
    app.sweep(
        "extra=0,0.2",
        "iterations=1",
        "job.command=[sh,-c,'echo v$0','${extra}']",
        "job.forbid=[v0.2]",
        status=1,
    )
    assert "wrong answer" in app.run("explain", "extra=0.2", status=2).stderr
    assert explain(app, status=3)["functions"] == []


def test_two_sweeps_are_profiled_from_their_own_code(app):
    app.sweep()
    old = app.newest
    app.write("app.py", (app.dir / "app.py").read_text().replace("load", "fetch").replace("400", "1400"))
    app.sweep()
    app.write("app.py", "raise SystemExit(1)")
    rows = explain(app, "--against", old, "--rounds=5")["functions"]
    seen = {(row["function"], row["file"]): (row["baseline_seconds"] > 0, row["seconds"] > 0) for row in rows}
    assert (seen["load", "app.py"], seen["fetch", "app.py"]) == ((True, False), (False, True))
