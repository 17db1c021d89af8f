"""Sweeps to draw, made of seeded timings and put through the real comparison."""

import random
from dataclasses import replace

from analysis.compare.comparison import compare
from analysis.model.measurements import Better, Finding, Reading, Series, Status
from analysis.model.studies import Check, ScalingRow
from analysis.model.trials import MeasuredPoint, MeasuredTrial, Question, Tolerance
from analysis.report.advice import Advice
from analysis.report.contents import FailedPoint, Report, Usage

SIZES = [2**power for power in range(3, 21)]
HOSTILE = [
    "</script><img src=x onerror=\"document.title='hit'\">",
    "[bold red]x[/] \x1b[31m\x07\r\n$\\frac{1$",
    '=HYPERLINK("a") | `b` @c **d** <b>&amp;',
    "../../escape/\u202e\u6f22\udcff",
]


def report_of(points, question, **more):
    return Report("sweep", compare(points, question), points, **more)


def trainer(opt=0.55, drift=0.0, trials=5, **question):
    """Two pipelines at two batch sizes. `drift` moves one loss of opt from step 2 on, at batch size 3."""
    rng, points = random.Random(1), []
    for pipeline, cost in (("orig", 1.0), ("opt", opt)):
        for batchsize in (1, 3):
            error = drift if (pipeline, batchsize) == ("opt", 3) else 2e-7 * (pipeline == "opt")
            losses = [
                {"diff": 1.3 / (1 + step), "regist": 0.8 - 0.05 * step + error * (step >= 2)}
                for step in range(6)
            ]
            done = []
            for iteration in range(1, trials + 1):
                step = 0.3 * batchsize * cost * rng.gauss(1, 0.015)
                series = [
                    Series("", "step_time", "s", Better.LOWER, [step]),
                    Series("", "wall_time", "s", Better.LOWER, [4 * step + rng.gauss(3, 0.2)], gates=False),
                    Series("", "peak_memory", "B", Better.LOWER, [4e8 * rng.gauss(1, 0.002)], gates=False),
                ]
                reading = Reading(series, {"step_losses": losses}, device="cpu", versions={"torch": "2.13.0"})
                done.append(
                    MeasuredTrial(iteration, reading, node="n1", provenance={"commit": f"c0ffee-{pipeline}"})
                )
            points.append(
                MeasuredPoint({"pipeline": pipeline, "batchsize": batchsize}, done, "train", trials)
            )
    asked = Question("pipeline", "orig", {"step_losses": Tolerance(1e-4)}, **question)
    usage = [
        Usage(point.params, 420 * 2**20 * point.params["batchsize"], 2**30 + 2**28, 5.2, 600)
        for point in points
    ]
    return report_of(
        points, asked, usage=usage, node_hours=0.031, facts={"command": "launcher -m pipeline=orig,opt"}
    )


def crashed(**question):
    """The trainer, with opt out of memory at batch size 3."""
    whole = trainer(**question)
    points = [*whole.points[:3], replace(whole.points[3], trials=[], failure="out of memory")]
    tail = "step 1\n\x1b[31mRuntimeError: out of memory\x1b[0m"
    failure = FailedPoint(
        points[3].params,
        "memory",
        "used more than 1.25 GiB",
        "a/trial.log",
        tail,
        [Advice("To try again", "launcher resume")],
    )
    return report_of(points, whole.comparison.question, failures=[failure], usage=whole.usage)


def curve(name, rng, slowdown, sizes=SIZES):
    latency = [(2 + size / 4e4) * slowdown(size) * rng.gauss(1, 0.01) for size in sizes]
    bandwidth = [size / time / 1e3 for size, time in zip(sizes, latency, strict=True)]
    return [
        Series(name, "latency", "us", Better.LOWER, latency, sizes),
        Series(name, "bandwidth", "GB/s", Better.HIGHER, bandwidth, sizes),
    ]


def messages(names=("get_pe2w1z1", "put_pe2w1z1", "amo_pe2w1z1"), trials=6, **question):
    """`dma` halves the first test's latency, doubles the second's from 16 B to 1 KiB, and lacks the third."""
    rng, points = random.Random(2), []
    effects = {
        ("dma", names[0]): lambda size: 0.5,
        ("dma", names[1]): lambda size: 2 if 16 <= size <= 1024 else 1,
    }
    for variant in ("develop", "plain", "dma"):
        done = []
        for iteration in range(1, trials + 1):
            ran = [name for name in names if (variant, name) != ("dma", names[2])]
            series = [
                s for name in ran for s in curve(name, rng, effects.get((variant, name), lambda size: 1))
            ]
            findings = [Finding(name, Status.MISSING, "it crashed") for name in names if name not in ran]
            done.append(MeasuredTrial(iteration, Reading(series, findings=findings)))
        points.append(MeasuredPoint({"variant": variant}, done))
    return report_of(points, Question("variant", "develop", **question))


def timed(params, seconds, name="job", metric="time", unit="s", trials=3):
    values = [seconds * (1 + 0.003 * index) for index in range(trials)]
    readings = [Reading([Series("", metric, unit, Better.LOWER, [value])]) for value in values]
    return MeasuredPoint(
        params, [MeasuredTrial(index + 1, reading) for index, reading in enumerate(readings)], name
    )


def swept(params, slowdown, trials=5):
    """A point with one steady curve of latencies."""
    done = []
    for index in range(trials):
        latency = [(2 + size / 4e4) * slowdown(size) * (1 + 0.001 * index) for size in SIZES]
        done.append(
            MeasuredTrial(index + 1, Reading([Series("put", "latency", "us", Better.LOWER, latency, SIZES)]))
        )
    return MeasuredPoint(params, done)


def grid(variants, others):
    """Only the last point is slower."""
    points = [
        timed({"v": v, "n": n}, 2.0 if (v, n) == (variants - 1, others - 1) else 1.0)
        for v in range(variants)
        for n in range(others)
    ]
    return report_of(points, Question("v", 0))


def scaling_line(params, base, efficiencies, better=Better.LOWER, weak=False, benchmark="train"):
    """Rows at 1, 2, 4 and so on. A `Check` in place of an efficiency is a count with no value."""
    metric, unit = ("step_time", "s") if better is Better.LOWER else ("throughput", "samples/s")
    rows = []
    for power, share in enumerate(efficiencies):
        row = ScalingRow(
            benchmark, params, None, metric, unit, "nodes", 2**power, 1, Check.PASS, better=better
        )
        if isinstance(share, Check):
            rows.append(replace(row, verdict=share))
            continue
        ideal = 1 if weak else 2**power
        value = base / (share * ideal) if better is Better.LOWER else base * share * ideal
        row = replace(row, value=value, speedup=share * ideal, ideal=ideal, efficiency=share)
        rows.append(replace(row, low=share * 0.95, high=share * 1.05) if power else row)
    return rows


def hostile():
    """Hostile text in every place where a user's text can be."""
    rng, points = random.Random(3), []
    axis, output = HOSTILE[0], HOSTILE[1]
    for index, value in enumerate(HOSTILE):
        done = []
        for iteration in range(1, 4):
            series = [s for name in HOSTILE for s in curve(name, rng, lambda size, k=index: 1 + k, SIZES[:3])]
            series += [Series("", name, name, Better.LOWER, [rng.gauss(1, 0.01)]) for name in HOSTILE]
            losses = [dict.fromkeys(HOSTILE, 1.0 + step * (index == 1)) for step in range(3)]
            reading = Reading(series, {output: losses}, warnings=HOSTILE, device=value)
            done.append(
                MeasuredTrial(iteration, reading, node="n1", provenance=dict.fromkeys(HOSTILE, value))
            )
        points.append(MeasuredPoint({axis: value, HOSTILE[2]: HOSTILE[3]}, done, HOSTILE[2]))
    text = " ".join(HOSTILE)
    more = {
        "failures": [FailedPoint(points[0].params, text, text, text, f"```\n{text}", [Advice(text, text)])],
        "usage": [Usage(points[0].params, 1, None, None, 60)],
        "facts": dict.fromkeys(HOSTILE, text),
    }
    return replace(report_of(points, Question(axis, HOSTILE[0], {output: Tolerance()}), **more), title=text)
