"""Profiles are read alike on both sides, and only functions that changed are named."""

import gzip
import json
from dataclasses import replace

import numpy as np
import pytest

from analysis.model.measurements import Reading
from analysis.model.profiles import ExplainedRow, Explanation, Function, FunctionKind, Profile, ProfiledTrial
from analysis.model.results import Comparison, Row, Verdict
from analysis.model.trials import MeasuredTrial, Question
from analysis.profiles import perf, py_spy, torch_trace
from analysis.profiles.explanation import explain
from analysis.profiles.stacks import ProjectFolders
from launcher.results.explained_rows import worst_row
from launcher.worker.profiled import mpi_call, with_files

FOLDERS = ProjectFolders({"/project/code": "", "/env/lib/python3.11/site-packages/jobs": "jobs"})
GRAIN = 1 / 300
ROW = ExplainedRow({}, "b", "", None, "time", Verdict.SLOWER, 0.8, 0.78, 0.82)


def own(name, file="app.py"):
    return Function(name, file, FunctionKind.PROJECT)


def library(name):
    return Function(name, "lib.py")


MAIN = own("main")
USUAL = {(MAIN, own(f"f{i}")): 0.3 / (i + 1) for i in range(20)}


def side(rng, *ranks, rounds=10, paired=True, hidden=0.0):
    """Trials that are sampled, and whose machine varies by 3%. `hidden` seconds are in no sample."""
    trials = []
    for index in range(rounds):
        pace = rng.lognormal(0, 0.03)
        profiles = [
            Profile(
                {stack: GRAIN * rng.poisson(pace * seconds / GRAIN) for stack, seconds in stacks.items()},
                pace * sum(stacks.values()) + hidden,
                GRAIN,
            )
            for stacks in ranks
        ]
        measured = MeasuredTrial(index, Reading(), round=str(index) if paired else None)
        trials.append(ProfiledTrial(measured, dict(enumerate(profiles))))
    return trials


def explained(before, after, again=(0.8, 0.78, 0.82)):
    row = Row("", {}, None, "time", "s", None, "b", 1, 1, *again, 10, 10, Verdict.UNSURE)
    return explain(Explanation({}, "side", "a", "b", "perf"), ROW, row, before, after)


def named(explanation):
    return [change.function.name for change in explanation.functions if change.changed]


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("rounds", [3, 6, 12])
def test_identical_code_seldom_names_a_function(paired, rounds):
    rng = np.random.default_rng(rounds)
    sides = ([side(rng, USUAL, rounds=rounds, paired=paired) for _ in "ab"] for _ in range(100))
    found = [explained(*pair) for pair in sides]
    assert sum(bool(named(each)) for each in found) <= 5
    assert all(any("not profiled in rounds" in text for text in each.warnings) != paired for each in found)


def test_a_planted_slowdown_is_first_and_inside_its_interval():
    rng, covered = np.random.default_rng(1), 0
    for stack in USUAL:
        found = explained(side(rng, USUAL), side(rng, USUAL | {stack: USUAL[stack] + 0.2}))
        assert named(found)[0] == stack[-1].name
        assert 0.7 < found.explained < 1.4
        covered += found.functions[0].low < 0.2 < found.functions[0].high
    assert covered >= 19


def test_library_time_is_charged_to_its_caller_and_explained_once():
    rng, caller = np.random.default_rng(2), own("save")
    before = {(MAIN, caller, library(name)): 0.1 for name in "xyz"}
    spread = explained(side(rng, USUAL | before), side(rng, USUAL | dict.fromkeys(before, 0.3)))
    assert named(spread)[0] == "save" and set(named(spread)) == {"save", *"xyz"}
    assert {change.caller for change in spread.functions[1:4]} == {caller}
    assert spread.explained == pytest.approx(1, abs=0.15)
    one = explained(
        side(rng, USUAL | before), side(rng, USUAL | before | {(MAIN, caller, library("y")): 0.6})
    )
    assert named(one) == ["y", "save"]


def test_a_function_in_another_file_on_each_side_is_one_function():
    rng = np.random.default_rng(3)
    before, after = (
        {(own("same", file),): 1.0, (own("step", file),): step} for file, step in (("a", 0.2), ("b", 0.6))
    )
    found = explained(side(rng, before), side(rng, after))
    assert [change.function for change in found.functions if change.changed] == [own("step", "a -> b")]


def test_files_that_cannot_be_told_apart_after_a_rename_are_one_row():
    rng = np.random.default_rng(9)
    before = {(own("run", "enc.py"),): 0.4, (own("run", "dec.py"),): 0.1}
    after = {(own("run", "encoder.py"),): 0.4, (own("run", "decoder.py"),): 0.45}
    (change,) = explained(side(rng, before), side(rng, after)).functions
    assert (
        change.function.file == "dec.py, enc.py -> decoder.py, encoder.py" and change.low < 0.35 < change.high
    )


def test_a_newer_pythons_names_for_methods_are_no_change():
    rng = np.random.default_rng(10)

    def under(version, name):
        measured = {"python": version}
        return [
            replace(t, measured=replace(t.measured, provenance=measured))
            for t in side(rng, {(own(name),): 1})
        ]

    assert named(explained(under("3.10.13", "step"), under("3.12.1", "Model.step"))) == []


def test_an_idle_thread_is_listed_only_if_the_program_waits_longer():
    rng = np.random.default_rng(11)
    idle, wait = (
        (Function("read", "app.py", FunctionKind.IDLE),),
        (Function("join", "", FunctionKind.WAITING),),
    )
    before = {(MAIN,): 0.3, idle: 0.4, wait: 0.1}
    polling = explained(side(rng, before), side(rng, before | {(MAIN,): 0.8, idle: 1.4}))
    assert named(polling) == ["main"]
    assert any(text.startswith("Threads that use no CPU changed too: read (+") for text in polling.findings)
    assert named(explained(side(rng, before), side(rng, before | {wait: 0.7, idle: 0.9}))) == ["read", "join"]
    too_short_to_tell = {(MAIN,): 0.3, (own("read"),): 0.15}
    assert named(explained(side(rng, too_short_to_tell), side(rng, {(MAIN,): 0.8, idle: 0.8}))) == ["main"]


def test_a_faster_set_up_is_not_sold_as_the_cause_of_a_slowdown():
    rng, warm, step = np.random.default_rng(12), (own("warm"),), (own("step"),)
    found = explained(side(rng, {warm: 0.9, step: 0.2}), side(rng, {warm: 0.2, step: 0.4}))
    assert found.explained is None and "does not follow time" in found.findings[-2]
    assert found.findings[-1].endswith("did not get slower, as the row did. The largest that did is step.")


def test_the_rank_that_stands_out_is_named_and_the_others_wait():
    rng, work, exchange = np.random.default_rng(4), (MAIN, own("work")), (MAIN, own("exchange"))
    usual = {work: 0.5, exchange: 0.1}
    after = [usual | {work: 0.9} if rank == 2 else usual | {exchange: 0.5} for rank in range(4)]
    found = explained(side(rng, *[usual] * 4), side(rng, *after))
    assert [(change.rank, change.function.name) for change in found.ranks] == [(2, "work")]
    assert named(found) == ["work", "exchange"]
    assert found.functions[1].function.kind is FunctionKind.WAITING
    assert not explained(side(rng, *[usual] * 4), side(rng, *[usual | {work: 0.9}] * 4)).ranks


@pytest.mark.parametrize(
    ("again", "said"),
    [
        ((1.0, 0.98, 1.02), "Profiling removed the difference"),
        ((1.2, 1.1, 1.3), "Profiling removed the difference"),
        ((0.93, 0.9, 0.96), "removed a part"),
        ((0.9, 0.7, 1.1), "too noisy"),
        ((None, None, None), "no interval for it"),
        ((0.1, 0.09, 0.11), "far larger"),
    ],
)
def test_it_says_when_the_profiled_trials_lack_the_difference(again, said):
    rng = np.random.default_rng(5)
    sides = side(rng, USUAL), side(rng, USUAL)
    assert said in " ".join(explained(*sides, again).findings)
    assert said not in " ".join(explained(*sides).findings)


def test_it_says_when_the_change_is_not_in_the_samples():
    rng = np.random.default_rng(6)
    found = explained(side(rng, USUAL), side(rng, USUAL, hidden=0.5))
    assert "No function stands out" in found.findings[-2] and "does not see" in found.findings[-1]


@pytest.mark.parametrize(("rounds", "is_vague"), [(3, True), (30, False)])
def test_it_says_when_noise_could_hide_a_large_change(rounds, is_vague):
    rng = np.random.default_rng(6)
    found = explained(*(side(rng, USUAL, rounds=rounds) for _ in "ab"))
    assert not named(found) and ("could hide up to" in found.findings[-1]) == is_vague


def test_it_says_when_the_named_functions_are_not_the_change():
    rng, many = np.random.default_rng(8), {(own(f"g{i}"),): 0.002 for i in range(300)}
    found = explained(side(rng, USUAL | many), side(rng, USUAL | dict.fromkeys(many, 0.004) | {(MAIN,): 0.1}))
    assert named(found) == ["main"] and found.explained < 0.3
    assert "too small or too noisy to name" in found.findings[-1]


@pytest.mark.parametrize(("unit", "chosen"), [("ns/op", 1), ("MB/s", 1), ("MiB", 0), ("B/op", 0)])
def test_a_row_in_bytes_is_no_time_to_explain(unit, chosen):
    row = Row("", {}, None, "m", unit, None, "b", 1, 2, 0.5, 0.4, 0.6, 5, 5, Verdict.SLOWER)
    assert len(worst_row(Comparison(Question("side", "a"), [row]))) == chosen


@pytest.mark.parametrize("at_once", [True, False])
def test_functions_that_grew_at_the_same_time_are_not_all_called_causes(at_once):
    rng = np.random.default_rng(7)
    before, after = (
        side(rng, {(own("read_reply"),): seconds, (own("backoff"),): seconds}, hidden=-seconds * at_once)
        for seconds in (0.2, 0.9)
    )
    found = explain(Explanation({}, "side", "a", "b", "py-spy"), ROW, None, before, after)
    assert any("not each of these need be a cause" in text for text in found.findings) == at_once


def test_a_huge_slowdown_keeps_its_digits():
    rng, row = np.random.default_rng(7), replace(ROW, speedup=0.00282, low=0.00215, high=0.00369)
    found = explain(Explanation({}, "side", "a", "b", "perf"), row, None, side(rng, USUAL), side(rng, USUAL))
    assert "0.00282x (0.00215 to 0.00369)" in found.findings[0]


def test_it_says_that_sides_with_other_numbers_of_ranks_show_only_means():
    rng, work = np.random.default_rng(0), {(own("solve"),): 1.0}
    shared = {(own("solve"),): 0.25}
    found = explained(side(rng, work), side(rng, shared | {(own("gather"),): 1.5}, shared, shared, shared))
    assert "up to 4 times as long" in found.findings[-1]
    assert not any("set-up" in text for text in found.findings)


def test_two_trials_give_no_table():
    rng = np.random.default_rng(7)
    found = explained(side(rng, USUAL, rounds=2), side(rng, {(MAIN,): 9.0}))
    assert not found.complete and not found.functions


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/project/code/src/a.py", own("f", "src/a.py")),
        ("/project/code-2/a.py", Function("f", "/project/code-2/a.py")),
        ("/project/code/.venv/lib/python3.12/site-packages/x/y.py", Function("f", "x/y.py")),
        ("/usr/lib64/python3.9/json/encoder.py", Function("f", "json/encoder.py")),
        ("/env/lib/python3.11/site-packages/jobs/train.py", own("f", "jobs/train.py")),
        ("/opt/mpi/lib/libmpi.so.40", Function("f", "libmpi.so.40")),
    ],
)
def test_files_are_spelled_without_where_they_lay(path, expected):
    assert FOLDERS.function("f", path) == expected


def by_name(profile):
    return {
        " ".join(f.name for f in stack): round(seconds, 6)
        for stack, seconds in profile.stacks.items()
        if seconds
    }


@pytest.mark.parametrize("main", ["2", "0x7F01"], ids=["python-3.11", "older"])
def test_py_spy_keeps_work_and_the_main_threads_waits(tmp_path, main):
    frames, profiles = [], []

    def thread(labels, *samples):
        stacks = []
        for count, *calls in samples:
            wanted = [{"name": label, "file": ""} for label in labels]
            wanted += [dict(zip(("name", "file"), call.split(), strict=True)) for call in calls]
            frames.extend(frame for frame in wanted if frame not in frames)
            stacks += [list(map(frames.index, wanted))] * count
        profiles.append({"samples": stacks, "weights": [0.01] * len(stacks)})

    app, wait = "/project/code/a.py", "wait /usr/lib/python3.11/threading.py"
    top = ["process 1", "process 2"]
    thread(
        ["process 1", "thread (1)"],
        (100, "wait_for_program /sweep/profiled.py"),
        (15, "run /sweep/profiled.py"),
    )
    thread(
        [*top, f"thread ({main}): MainThread"],
        (60, f"main {app}", f"main.<locals>.<genexpr> {app}"),
        (40, f"main {app}", wait),
    )
    thread([*top, "thread (3): beat"], (99, f"beat {app}"))
    thread([*top, "thread (4): pool"], (30, f"task {app}"), (60, wait))
    thread([*top, "process 5", "thread (5)"], (10, f"load {app}", f"<listcomp> {app}"), (50, wait))
    thread([*top, "thread (6): zip"], (50, f"compress {app}"))
    cpu = {"3": 0.0, "4": 0.3, "6": 0.5}
    path = tmp_path / "profile.json"
    path.write_text(json.dumps({"profiles": profiles, "shared": {"frames": frames}, "cpu_seconds": cpu}))
    profile = py_spy.read(path, FOLDERS, 1.0)
    assert (
        by_name(profile)
        == {"main": 0.6, "main wait": 0.4, "task": 0.3, "load": 0.1, "beat": 0.99, "compress": 0.5}
        and not profile.lagged
    )
    assert [stack[-1].name for stack in profile.stacks if stack[-1].kind is FunctionKind.IDLE] == ["beat"]
    assert py_spy.read(path, FOLDERS, 3.0).lagged


def test_a_wait_in_mpi4py_is_known_by_its_line(tmp_path):
    lines = ["self.comm.reduce(x)", "c.Allreduce(a, b)", "np.add.reduce(x)", "torch.gather(x, 0, i)"]
    (path := tmp_path / "a.py").write_text("\n".join(lines))
    assert [mpi_call(str(path), line) for line in range(6)] == [None, "reduce", "Allreduce", None, None, None]
    assert mpi_call("torn\0frame", 1) is None


def test_perf_names_functions_alike_in_every_build(tmp_path):
    def sample(pid, *frames):
        return f"my prog {pid}/{pid}  5.1:  2000000 cpu-clock:u: \n" + "".join(
            f"\t {frame}\n" for frame in frames
        )

    main = "10 main (/project/code/my (2) app)"
    plain = [
        sample(
            7,
            "ffffffff81000001 do_read ([kernel.kallsyms])",
            "ffffffff81000002 entry ([kernel.kallsyms])",
            main,
        ),
        sample(7, "20 solve.constprop.0.isra.1 (/project/code/my (2) app)", main),
        sample(7, "30 poll@@GLIBC_2.2 (/lib/libc.so.6)", "40 PMPI_Barrier (/lib/libmpi.so.40)", main),
        sample(6, "50 start (/usr/bin/python3)"),
        sample(7, main),
    ]
    inlined = [*plain[:-1], sample(7, "10 dot (inlined)", main)]
    path = tmp_path / "perf.txt"
    path.write_text(with_files("\n".join(inlined), "\n".join(plain)))
    profile = perf.read(path, FOLDERS, 1.0, starter=6)
    assert by_name(profile) == dict.fromkeys(
        ["main [kernel]", "main solve", "main PMPI_Barrier", "main dot"], 0.002
    )
    assert [stack[-1].kind for stack in profile.stacks] == ["library", "project", "waiting", "project"]
    assert {stack[0].file for stack in profile.stacks} == {"my (2) app"}


def test_torch_counts_each_moment_once_and_kernels_under_their_operator(tmp_path):
    def span(cat, name, start, length, tid=1, **args):
        return {
            "ph": "X",
            "cat": cat,
            "name": name,
            "tid": tid,
            "ts": start * 1e6,
            "dur": length * 1e6,
            "args": args,
        }

    events = [
        span("cpu_op", "warm-up", 0, 5),
        span("user_annotation", "timed: step", 10, 10),
        span("gpu_user_annotation", "timed: step", 12, 6, tid=7),
        span("cpu_op", "linear", 10, 3),
        span("cuda_runtime", "cudaLaunchKernel", 11, 1, correlation=4),
        span("kernel", "gemm", 12, 6, tid=7, correlation=4),
        span("kernel", "of the warm-up", 10, 1, tid=7, correlation=3),
        span("cpu_op", "backward", 13, 2, tid=2),
        span("cuda_runtime", "cudaDeviceSynchronize", 15, 4),
    ]
    path = tmp_path / "trace.json.gz"
    path.write_bytes(gzip.compress(json.dumps({"traceEvents": events}).encode()))
    profile = torch_trace.read(path)
    seconds = {stack[-1].name: seconds for stack, seconds in profile.stacks.items()}
    assert seconds == {
        "step, outside operators": 1,
        "linear": 2,
        "cudaLaunchKernel": 1,
        "gemm": 6,
        "backward": 2,
        "cudaDeviceSynchronize": 4,
    }
    assert profile.seconds == 10 and "step, outside operators linear gemm" in by_name(profile)
