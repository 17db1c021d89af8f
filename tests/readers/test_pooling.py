"""Rows that differ are never pooled in silence, and a benchmark has the same name in every run."""

import csv
import io
import itertools
import json
import random

import pytest

from analysis.compare.comparison import compare
from analysis.model.measurements import Custom
from analysis.model.trials import MeasuredPoint, MeasuredTrial, Question
from tests.readers.samples import values, warned

HEADINGS = ["density", "seq_len", "threads", "iterations", "steps", "rank", "epochs", "id", "index", "count"]
LEVELS = [
    [0.01, 0.1, 0.5],
    [128, 1024, 8192],
    [1, 2, 3],
    [100, 200, 300, 400],
    [1009, 10007],
    [0.0137, 0.2213, 0.6701],
    ["btree", "hash"],
    ["q1", "q2", "q3"],
]
# What a program writes beside its times, and which differs from run to run.
INCIDENTALS = {
    "when": lambda rng: f"2026-03-{rng.randint(10, 28)}T10:{rng.randint(10, 59)}:{rng.randint(10, 59)}Z",
    "ts": lambda rng: f"{1.77e9 + rng.uniform(0, 1e5):.3f}",
    "log_file": lambda rng: f"/scratch/{rng.getrandbits(32):x}/out-{rng.getrandbits(16)}.log",
    "ran_on": lambda rng: f"nid00{rng.randint(1000, 1003)}",
    "hostname": lambda rng: rng.choice(["ada", "bob"]),
    "requests_completed": lambda rng: rng.randint(18000, 19000),
    "solutions": lambda rng: rng.randint(18000, 19000) * 2 + 1,
    "errors": lambda rng: rng.choice([0, 0, 0, 1]),
    "loss": lambda rng: round(rng.random(), 4),
    "vs_base": lambda rng: f"{rng.uniform(0.5, 2):.2f}x",
    "range": lambda rng: f"{rng.uniform(1, 2):.2f}-{rng.uniform(2, 3):.2f}",
    "workdir": lambda rng: "/tmp/tmp" + "".join(rng.choices("abcdefgh_", k=8)),
    "digest": lambda rng: f"{rng.getrandbits(64):016x}",
}


class Design:
    """A program's table: its parameters, repeats, further columns and their order, drawn from a seed."""

    def __init__(self, seed, headings=HEADINGS, levels=LEVELS):
        rng = self.rng = random.Random(seed)
        self.parameters = {name: rng.choice(levels) for name in rng.sample(headings, rng.choice([1, 1, 2]))}
        names = ["sort", "scan"][: rng.randint(1, 2)]
        self.groups = list(itertools.product(names, *self.parameters.values()))
        spread = rng.choice([0, 0.3, 3])
        self.times = {group: 10 * rng.lognormvariate(0, spread) for group in self.groups}
        self.repeats, self.counter = rng.choice([1, 2, 5]), rng.choice(["restarts", "runs on", None])
        self.incidentals = rng.sample(sorted(INCIDENTALS), rng.randint(0, 3))
        self.header = ["name", "time_ms", *self.parameters, *self.incidentals, *["run"] * bool(self.counter)]
        rng.shuffle(self.header)
        self.order = [(group, run) for group in self.groups for run in range(self.repeats)]
        if rng.random() < 0.5:
            self.order.sort(key=lambda row: row[1])

    def rows(self, slower=None):
        for number, (group, run) in enumerate(self.order):
            time = self.times[group] * self.rng.lognormvariate(0, 0.004) * (3 if group == slower else 1)
            row = dict(zip(["name", *self.parameters], group, strict=True))
            row |= {"time_ms": float(f"{time:.6g}"), "run": run if self.counter == "restarts" else number}
            row |= {name: INCIDENTALS[name](self.rng) for name in self.incidentals}
            yield {name: row[name] for name in self.header}

    def read(self, read, form, slower=None):
        if form == "json":
            return read(json.dumps(list(self.rows(slower))), "a.json", Custom("time", key="*.time_ms"))
        text = io.StringIO()
        csv.writer(text).writerows([self.header, *(row.values() for row in self.rows(slower))])
        return read(text.getvalue(), "a.csv")

    def compare(self, read, form, slower):
        points = [
            MeasuredPoint(
                {"side": side},
                [MeasuredTrial(i, self.read(read, form, group), round=str(i)) for i in range(4)],
            )
            for side, group in (("old", None), ("new", slower))
        ]
        return compare(points, Question("side", "old", fail_over=0.05))


@pytest.mark.parametrize("form", ["csv", "json"])
def test_one_row_group_made_three_times_slower_is_found_or_draws_a_warning(read, form):
    for seed in range(100):
        design = Design(seed)
        result = design.compare(read, form, design.rng.choice(design.groups))
        assert result.exit_status == 1 or result.warnings, (seed, design.header)
        assert not all(row.verdict == "same" for row in result.rows if row.metric == "time"), seed


@pytest.mark.parametrize("form", ["csv", "json"])
def test_round_parameters_are_found_in_every_run_whatever_stands_beside_them(read, form):
    for seed in range(200):
        design = Design(seed, ["density", "seq_len", "threads"], [*LEVELS[:4], *LEVELS[6:]])
        if design.counter == "runs on" and design.repeats == 1:
            continue  # each row is said to be a run, so only the times could tell
        first, second = (values(design.read(read, form), "time") for _ in range(2))
        assert first.keys() == second.keys(), (seed, design.header)
        assert [len(times) for times in first.values()] == [design.repeats] * len(design.groups), seed


@pytest.mark.parametrize("form", ["csv", "json"])
def test_repeats_stay_one_benchmark_whatever_stands_beside_them(read, form):
    for seed in range(200):
        design = Design(seed, levels=[[7]])
        assert set(values(design.read(read, form), "time")) == {name for name, *_ in design.groups}, seed


def table(heading, levels, times, runs=(1,)):
    rows = [f"{run},{level},{time}" for level, time in zip(levels, times, strict=True) for run in runs]
    return "\n".join([f"run,{heading},time_ms", *rows, ""])


@pytest.mark.parametrize("runs", [(1,), (1, 2)])
@pytest.mark.parametrize(
    ("heading", "levels", "times"),
    [
        ("iterations", [10, 100, 1000], [1, 10, 100]),
        ("iterations", [100, 200, 300], [1, 2, 3]),
        ("epochs", [1, 2, 3, 4], [10, 20, 30, 40]),
        ("rank", [8, 64, 512], [1, 1.01, 1.02]),
        ("repeat", [1, 10, 100], [1, 10, 100]),
        ("id", [1, 2, 3], [80, 1, 9]),
        ("step", ["load", "solve", "store"], [1, 1, 1]),
        ("process", ["encode", "decode"], [1, 1]),
        ("row_count", [100, 1000], [1, 1]),
        ("nnz", [18343, 977123], [1.5, 80]),
    ],
)
def test_a_parameter_is_told_by_its_values_whatever_its_name(read, heading, levels, times, runs):
    found = values(read(table(heading, levels, times, runs), "a.csv"), "time")
    assert found == {f"{heading}={x}": [time] * len(runs) for x, time in zip(levels, times, strict=True)}


@pytest.mark.parametrize("runs", [(1,), (1, 2)])
@pytest.mark.parametrize(
    ("heading", "levels", "times"),
    [
        ("iteration", [0, 1, 2, 3], [90, 10, 11, 10]),
        ("iterations", [1, 2, 3], [10, 11, 10]),
        ("step", [49, 99, 149, 156], [10, 11, 10, 3]),
        ("epoch", [0.33, 0.67, 1.0], [12, 10, 10]),
        ("repetition", [1, 2, 5], [10, 11, 10]),
        ("seed", [0, 42, 1000], [10, 12, 11]),
        ("rep", [1, 2, 3], [10, 14, 19]),
        ("rank", [0, 1, 2, 3], [10, 10, 14, 10]),
        ("run_id", ["bold-sun-3", "calm-fog-4"], [10, 11]),
        ("sample", ["s1", "s2", "s3"], [10, 11, 10]),
    ],
)
def test_a_counter_pools_its_rows_despite_warm_up_and_noise(read, heading, levels, times, runs):
    reading = read(table(heading, levels, times, runs), "a.csv")
    assert list(values(reading, "time")) == [""] and not reading.warnings


@pytest.mark.parametrize(
    "text", ["time_ms,length\n1.5,128\n9.5,1024\n", "length,time_ms\n0.1,1.5\n0.5,1.5\n"]
)
def test_a_column_in_doubt_keeps_rows_apart_and_says_so_until_it_is_declared(read, text):
    guessed, declared = read(text, "a.csv"), read(text.replace("length", "param_length"), "a.csv")
    assert len(guessed.series) == 2 and warned(guessed, "differ in length", "kept apart", "param_length")
    assert declared.series == guessed.series and not declared.warnings


@pytest.mark.parametrize("heading", ["valid", "verified", "ok", "status", "mismatches", "check"])
@pytest.mark.parametrize("cells", [("true", "false"), ("1", "0"), ("pass", "fail")])
def test_a_declared_parameter_is_never_a_check(read, heading, cells):
    reading = read(f"param_{heading},time_ms\n{cells[0]},1.5\n{cells[1]},9.5\n", "a.csv")
    assert [series.values for series in reading.series] == [[1.5], [9.5]]
    assert not reading.findings


def test_rows_that_are_pooled_in_doubt_are_named(read):
    assert warned(read("time_ms,length\n1.5,1009\n1.6,2003\n", "a.csv"), "differ in length", "as repeats")
    assert warned(read("host,time_ms\nn1,1\nn1,1\nn2,3\nn2,3\n", "a.csv"), "differ in host", "as repeats")
    assert not read("step,loss,time_ms\n1,0.5,1.5\n2,0.4,1.6\n", "a.csv").warnings


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("/run/{}/in/small.txt", "/run/{}/in/large.txt", ["input=small.txt", "input=large.txt"]),
        ("/run/{}/a/m.bin", "/run/{}/b/m.bin", ["input=a/m.bin", "input=b/m.bin"]),
        ("/run/{}/n100.txt", "/run/{}/n2000.txt", ["input=n100.txt", "input=n2000.txt"]),
    ],
)
def test_an_input_file_names_its_row_without_the_runs_folder(read, first, second, names):
    for folder in ("2026-03-01", "tmp8x2k"):
        text = f"input,time_ms\n{first.format(folder)},1\n{second.format(folder)},1.1\n"
        assert list(values(read(text, "a.csv"), "time")) == names


def test_a_second_dimension_stays_in_the_name_and_a_count_does_not(read):
    reading = read("batch,seq_len,tokens,time_ms\n1,128,117,1\n2,256,498,3\n", "a.csv")
    assert list(values(reading, "time")) == ["batch=1/seq_len=128", "batch=2/seq_len=256"]


@pytest.mark.parametrize(
    ("heading", "label"),
    [("id", "{}"), ("id", "q{}"), ("seed", "{}"), ("trial", "{}"), ("file", "data/2020-01-{:02}.csv")],
)
def test_one_of_many_single_rows_in_any_order_is_found_or_draws_a_warning(read, heading, label):
    rng = random.Random(1)

    def trial(slower):
        rows = [
            f"{label.format(n)},{1.15**n * rng.uniform(1, 1.005) * (3 if n == slower else 1):.5f}\n"
            for n in rng.sample(range(1, 31), 30)
        ]
        return read(f"{heading},time_ms\n" + "".join(rows), "a.csv")

    points = [
        MeasuredPoint({"side": side}, [MeasuredTrial(i, trial(slower), round=str(i)) for i in range(4)])
        for side, slower in (("old", None), ("new", 3))
    ]
    result = compare(points, Question("side", "old", fail_over=0.05))
    if heading in ("seed", "trial"):
        assert result.rows[0].verdict == "unsure" and "spread widely" in result.warnings[0]
    else:
        assert [row.verdict for row in result.rows].count("slower") == 1 and result.exit_status == 1


@pytest.mark.parametrize(
    ("heading", "cells"), [("rating", ["good", "poor"]), ("fastest", [True, False]), ("bytes", [5017, 4019])]
)
def test_what_follows_the_metrics_and_is_not_needed_stays_out_of_the_name(read, heading, cells):
    reading = read(f"name,time_ms,{heading}\na,1.5,{cells[0]}\nb,2.5,{cells[1]}\n", "a.csv")
    assert [(s.benchmark, s.sizes) for s in reading.series if s.better] == [("a", None), ("b", None)]


def test_a_size_below_one_is_a_parameter(read):
    reading = read("size,time_ms\n0.01,1.5\n0.1,2.5\n", "a.csv")
    assert values(reading, "time") == {"size=0.01": [1.5], "size=0.1": [2.5]}


@pytest.mark.parametrize("form", ["csv", "json"])
@pytest.mark.parametrize(
    ("flags", "apart"),
    [("TTTFFF", True), ("TFTFTF", True), ("TF", True), ("FFTFFF", False), ("TFFTTF", False)],
)
def test_a_flag_is_a_parameter_only_where_it_is_set_in_a_pattern(read, form, flags, apart):
    items = [{"time_ms": 1.5, "gc": flag == "T"} for flag in flags]
    if form == "json":
        reading = read(json.dumps(items), "a.json", Custom("time", key="*.time_ms"))
    else:
        reading = read("time_ms,gc\n" + "".join(f"1.5,{item['gc']}\n" for item in items), "a.csv")
    assert len(values(reading, "time")) == (2 if apart else 1)


def test_a_guess_that_later_columns_explain_leaves_the_name(read):
    table = "model,side,at_once,time_ms\na,106,1024.0,1\na,331,512.0,9\nb,203,1024.0,2\nb,417,1024.0,8\n"
    names = ["model=a/side=106", "model=a/side=331", "model=b/side=203", "model=b/side=417"]
    assert list(values(read(table, "a.csv"), "time")) == names


def test_a_flag_that_differs_between_two_settings_by_chance_leaves_the_name(read):
    table = "n,density,time_ms,feasible\n1,0.1,1,True\n1,0.5,1,False\n2,0.1,1,True\n2,0.5,1,True\n"
    assert values(read(table, "a.csv"), "time") == values(
        read(table.replace("False", "True"), "a.csv"), "time"
    )
