"""Puts variants that are numbers in numeric order, for the reports that people read."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from analysis.model.labels import plain
from analysis.model.results import Comparison, Parity, Row, SizeRange
from analysis.model.trials import MeasuredPoint, Question
from analysis.model.usage import PointUse
from analysis.report import overview
from analysis.report.contents import Report, Usage

_VERSION = re.compile(r"[1-9]\d*\.\d+", re.ASCII)

_Item = TypeVar("_Item", Row, Parity, SizeRange)
_Point = TypeVar("_Point", MeasuredPoint, PointUse, Usage)
_WithParams = TypeVar("_WithParams", bound=Row | Parity | SizeRange | MeasuredPoint | PointUse | Usage)


def in_numeric_order(comparison: Comparison) -> Comparison:
    """Return the comparison with each group's variants ascending, if all of them are numbers."""
    numbers = _numbers(overview.variants(comparison))
    if list(numbers.values()) == sorted(numbers.values()):
        return comparison

    def ordered(items: Sequence[_Item]) -> list[_Item]:
        return _sorted_in_groups(items, comparison.question, lambda item: numbers[plain(item.variant)])

    return replace(
        comparison,
        rows=ordered(comparison.rows),
        parity=ordered(comparison.parity),
        ranges=ordered(comparison.ranges),
        geomeans=sorted(comparison.geomeans, key=lambda mean: numbers[plain(mean.variant)]),
    )


def with_points_in_order(report: Report) -> Report:
    """Return the report with its rows and its points in numeric order, each baseline before its variants."""
    comparison = in_numeric_order(report.comparison)
    question, places = comparison.question, ranks(comparison)
    if len(places) < 2:
        return replace(report, comparison=comparison)

    def ordered(items: Sequence[_Point]) -> list[_Point]:
        axis = question.axis or ""
        return _sorted_in_groups(items, question, lambda item: places.get(plain(item.params.get(axis)), -1))

    comparison = replace(comparison, usage=ordered(comparison.usage))
    return replace(report, comparison=comparison, points=ordered(report.points), usage=ordered(report.usage))


def ranks(comparison: Comparison) -> dict[str, int]:
    """Return each variant's place in numeric order. It is empty unless all of them are numbers."""
    numbers = _numbers(overview.variants(comparison))
    return {name: place for place, name in enumerate(sorted(numbers, key=numbers.__getitem__))}


def _sorted_in_groups(
    items: Sequence[_WithParams], question: Question, place: Callable[[_WithParams], float]
) -> list[_WithParams]:
    """Sort the items that are compared with each other by `place`. The groups keep their order."""
    groups: dict[str, int] = {}

    def key(item: _WithParams) -> tuple[int, float]:
        return groups.setdefault(repr(question.shared(item.params)), len(groups)), place(item)

    return sorted(items, key=key)


def _numbers(names: Sequence[str]) -> dict[str, float]:
    """Each name's number, or nothing if any has none. 3.9, 3.10 and 3.11, in that order, are versions."""
    if all(map(_VERSION.fullmatch, names)):
        versions = [tuple(map(int, name.split("."))) for name in names]
        if versions == sorted(versions):
            return {name: place for place, name in enumerate(names)}
    try:
        numbers = {name: float(name) for name in names}
    except ValueError:
        return {}
    return {} if any(map(math.isnan, numbers.values())) else numbers
