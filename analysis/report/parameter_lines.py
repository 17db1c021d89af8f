"""Finds a sweep's numeric parameters, and chooses the points that are drawn against each."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

from analysis.model.labels import point_label
from analysis.model.trials import MeasuredPoint, Question
from analysis.report import charts
from analysis.report.shortening import shortener

MAX_VALUES = 40  # of one line
_COMMITS = ("job.ref", "build.ref")
_SHORT_COMMIT = 7  # characters
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)

_T = TypeVar("_T")
_Placed = Sequence[tuple[float, int]]  # each point's value of the parameter, and its index in the sweep


@dataclass(frozen=True, slots=True)
class ParameterLines:
    """The points to draw against one parameter."""

    parameter: str
    lines: Sequence[tuple[str, _Placed]]  # each with its name, and in numeric order
    joined: bool
    notes: Sequence[str]  # what is left out


def numeric(points: Sequence[MeasuredPoint]) -> dict[str, dict[str, float]]:
    """Return the parameters that take two numbers or more, each with its numbers by their `repr`."""
    found = {}
    for name in dict.fromkeys(name for point in points for name in point.params):
        if name.lstrip("+") in _COMMITS:
            continue
        examples = {repr(point.params.get(name)): point for point in points}
        numbers = {key: n for key, point in examples.items() if (n := _number(point, name)) is not None}
        # Texts such as 3.1 and 3.10 are equal as numbers, so they must be versions.
        if 1 < len(numbers) == len(set(numbers.values())):
            found[name] = numbers
    return found


def choose(
    points: Sequence[MeasuredPoint],
    question: Question,
    parameter: str,
    numbers: Mapping[str, float],
    bad: Collection[int],
) -> ParameterLines:
    """Return as many of a parameter's lines as one chart holds. `bad` points are kept first."""
    keys = [repr(point.params.get(parameter)) for point in points]
    placed = [(numbers[key], index) for index, key in enumerate(keys) if key in numbers]
    others = _telling(points, placed, parameter, question.moving_with(parameter))
    every = _grouped(points, placed, others)
    joined = len(every) < len(placed)
    notes = []
    if not joined:  # as in a random search: a line for each point would show only the first few
        others = [name for name in others if name == question.axis]
        every = _grouped(points, placed, others)
        notes.append("No line joins the points, since they differ in other parameters too.")
    lines = _chosen(points, every, others, question, bad)
    if len(lines) < len(every):
        notes.append(f"{len(lines)} of {len(every):,} lines are drawn: bad news, then an even spread.")
    limit = MAX_VALUES if joined else MAX_VALUES * charts.MAX_LINES // len(lines)
    if (longest := max(map(len, lines))) > limit:
        notes.append(f"{limit} of up to {longest:,} points a line are drawn: bad news, then an even spread.")
    if rest := len(points) - len(placed):
        notes.append(f"{charts.name(parameter)} is no number in {rest:,} of {len(points):,} points.")

    named = []
    for line in lines:
        params = points[line[0][1]].params
        label = point_label({name: params[name] for name in others if name in params})
        ordered = sorted(line)
        named.append((label, _spread(ordered, [i in bad for _, i in ordered], limit)))
    short = shortener((label for label, _ in named), charts.MAX_NAME)
    return ParameterLines(parameter, [(short(label), line) for label, line in named], joined, notes)


def _number(point: MeasuredPoint, name: str) -> float | None:
    text = str(point.params.get(name))
    if not _NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        return None
    # Any parameter may name a commit, through an interpolation.
    if len(text) >= _SHORT_COMMIT:
        facts = (fact for trial in point.trials[:1] for fact in trial.provenance.items())
        if any("commit" in key and value.startswith(text) for key, value in facts):
            return None
    return float(text)


def _telling(
    points: Sequence[MeasuredPoint], placed: _Placed, parameter: str, partners: Collection[str]
) -> list[str]:
    """The parameters that tell lines apart. A partner does so only where the parameter's values recur."""
    names = dict.fromkeys(name for _, index in placed for name in points[index].params if name != parameter)
    counts = {name: len({repr(points[index].params.get(name)) for _, index in placed}) for name in names}
    others = [name for name in names if counts[name] > 1]
    for partner in sorted((name for name in others if name in partners), key=lambda name: -counts[name]):
        fewer = [name for name in others if name != partner]
        if len(_grouped(points, placed, [parameter, *fewer])) == len(placed):
            others = fewer
    return others


def _grouped(points: Sequence[MeasuredPoint], placed: _Placed, names: Sequence[str]) -> list[_Placed]:
    groups: dict[str, list[tuple[float, int]]] = {}
    for item in placed:
        groups.setdefault(_key(points[item[1]].params, names), []).append(item)
    return list(groups.values())


def _key(params: Mapping[str, Any], names: Iterable[str]) -> str:
    return repr([params.get(name) for name in names])


def _chosen(
    points: Sequence[MeasuredPoint],
    lines: Sequence[_Placed],
    others: Sequence[str],
    question: Question,
    bad: Collection[int],
) -> list[_Placed]:
    """The lines that fit one chart. Those that differ only in the axis stay together, baseline first."""
    apart = [name for name in others if name not in question.moving_with(question.axis)]
    families: dict[str, list[_Placed]] = {}
    for line in lines:
        families.setdefault(_key(points[line[0][1]].params, apart), []).append(line)

    def is_bad(line: _Placed) -> bool:
        return any(index in bad for _, index in line)

    def is_variant(line: _Placed) -> bool:
        axis = question.axis or ""
        return axis in others and points[line[0][1]].params.get(axis) != question.baseline

    groups = [sorted(family, key=is_variant) for family in families.values()]
    if len(lines) > charts.MAX_LINES:
        room = max(1, charts.MAX_LINES // max(map(len, groups)))
        groups = _spread(groups, [any(map(is_bad, group)) for group in groups], room)
        groups = [_spread(group, list(map(is_bad, group)), charts.MAX_LINES) for group in groups]
    return list(chain(*groups))


def _spread(items: Sequence[_T], bad: Sequence[bool], limit: int) -> list[_T]:
    """At most `limit` items, in order: up to half are bad ones, and the rest an even spread with the ends."""
    kept = [index for index, flag in enumerate(bad) if flag]
    if len(kept) > (half := max(1, limit // 2)):  # not their ends, which may be those of the rest too
        kept = _evenly(kept, half + 2)[1 : half + 1]
    rest = [index for index in range(len(items)) if index not in kept]
    return [items[index] for index in sorted(kept + _evenly(rest, limit - len(kept)))]


def _evenly(indices: list[int], limit: int) -> list[int]:
    if len(indices) <= limit:
        return indices
    return [indices[n * (len(indices) - 1) // max(1, limit - 1)] for n in range(limit)]
