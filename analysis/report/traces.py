"""Outputs that are series, such as losses by step, as lines to draw side by side."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from analysis.model.labels import plain, point_label
from analysis.model.results import Parity
from analysis.model.trials import MeasuredPoint
from analysis.report import overview
from analysis.report.contents import Report

MAX_CHECKS = 12
MAX_PARTS = 4  # of one output, such as the three losses of a step
MAX_STEPS = 400
MAX_NUMBERS = 50_000  # read from one output

_Line = dict[int, float]


@dataclass(frozen=True, slots=True)
class Trace:
    """One series of an output, by step, for the baseline and one variant."""

    where: str
    name: str
    variant: str
    steps: Sequence[int]
    baseline: Sequence[float | None]
    values: Sequence[float | None]
    first_difference: int | None


def gather(report: Report) -> list[Trace]:
    """Collect the series to draw, from the outputs that differ first."""
    question = report.comparison.question
    if question.axis is None or not report.comparison.parity:
        return []
    points = {_key(point.params): point for point in report.points}
    found: list[Trace] = []
    for item in overview.parity_order(report.comparison.parity)[:MAX_CHECKS]:
        sides = [
            points.get(_key({**item.params, question.axis: v})) for v in (question.baseline, item.variant)
        ]
        baselines, variants = (_trials(point, item.output) for point in sides)
        if baselines and variants:
            # Trials are paired as the check paired them, and the pair that differs first is drawn.
            first = next(iter(baselines.values()))
            pairs = [(baselines.get(iteration, first), lines) for iteration, lines in variants.items()]
            baseline, variant = max(
                pairs, key=lambda pair: _distance(pair[0], pair[1], item.first_difference)
            )
            traces = sorted(
                _traces(item, baseline, variant), key=lambda trace: trace.first_difference is None
            )
            found += traces[:MAX_PARTS]
    return found


def _key(params: Mapping[str, Any]) -> str:
    return repr(sorted(params.items()))


def _trials(point: MeasuredPoint | None, output: str) -> dict[int, dict[str, _Line]]:
    found = {}
    for trial in point.trials if point else ():
        lines: dict[str, _Line] = defaultdict(dict)
        numbers = _numbers(trial.reading.outputs.get(output), output, None)
        for name, step, value in islice(numbers, MAX_NUMBERS):
            lines[name][step] = value
        if lines:
            found[trial.iteration] = dict(lines)
    return found


def _numbers(value: Any, name: str, step: int | None) -> Iterator[tuple[str, int, float]]:
    """The outermost list counts the steps; `name` has "[]" in its place."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _numbers(item, f"{name}.{key}", step)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            if step is None:
                yield from _numbers(item, f"{name}[]", index)
            else:
                yield from _numbers(item, f"{name}[{index}]", step)
    elif step is not None and isinstance(value, int | float):
        yield name, step, float(value) if abs(value) < 1e308 else math.nan


def _place(name: str, step: int) -> str:
    return name.replace("[]", f"[{step}]", 1)


def _distance(one: Mapping[str, _Line], other: Mapping[str, _Line], place: str | None) -> tuple[float, float]:
    """The difference at `place`, and then the largest."""
    errors = {}
    for name, line in one.items():
        for step, value in line.items():
            error = abs(value - other.get(name, {}).get(step, math.nan))
            errors[_place(name, step)] = math.inf if math.isnan(error) else error
    return errors.get(place or "", 0.0), max(errors.values())


def _traces(item: Parity, baseline: Mapping[str, _Line], variant: Mapping[str, _Line]) -> Iterator[Trace]:
    for name in {**baseline, **variant}:
        sides = baseline.get(name, {}), variant.get(name, {})
        steps = sorted({*sides[0], *sides[1]})
        mark = None
        if item.agrees is not True and item.first_difference:
            mark = next((s for s in steps if _place(name, s) == item.first_difference), None)
        if mark is None and (len(steps) < 2 or name.endswith(".step")):  # a step's own number is no curve
            continue
        steps = sorted(
            {*steps[:: math.ceil(len(steps) / MAX_STEPS)], steps[-1], steps[0] if mark is None else mark}
        )
        theirs, ours = (
            [v if math.isfinite(v := side.get(s, math.nan)) else None for s in steps] for side in sides
        )
        label = plain(name.replace("[]", "", 1))
        yield Trace(point_label(item.params), label, plain(item.variant), steps, theirs, ours, mark)
