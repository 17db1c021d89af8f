"""Every series' value on every night."""

import math
import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.compare import comparability, conditions
from analysis.compare.comparison import compare
from analysis.compare.samples import collect
from analysis.history.change_points import Flags, Floats
from analysis.model.measurements import Better
from analysis.model.results import Row, Verdict
from analysis.model.trials import MeasuredPoint, Question
from analysis.model.units import factor
from launcher.bisect.series import SeriesKey, point_key, series_key
from launcher.nightly.records import Night


@dataclass(frozen=True, slots=True)
class SeriesInfo:
    """One series' key and parameters, its unit and direction, and whether it gates."""

    key: SeriesKey
    params: Mapping[str, Any]
    unit: str
    better: Better | None
    gates: bool


@dataclass(frozen=True, slots=True)
class NightValues:
    """One night's measurements. Nights that share their `headings` object are joined quickly."""

    headings: Sequence[SeriesInfo] = ()
    values: Sequence[float] = ()
    errors: Sequence[float] = ()  # the standard error of each value's logarithm; 0 if unknown
    conditions: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by point
    means: Sequence[float] = ()  # each value by the mean of its trials' repeats; empty if none has any


@dataclass(frozen=True, slots=True)
class History:
    """A nightly's nights, oldest first. Each array has a row for each series and a column for each night."""

    nights: Sequence[Night]
    headings: Sequence[SeriesInfo]
    values: Floats  # NaN where a night has no value
    errors: Floats
    means: Floats  # the values by the mean of each trial's repeats, which a stall moves
    gated: Flags  # it had a value, and could raise an alarm
    usable: Flags  # later nights may be held to this value
    unlike: Flags  # its conditions differ from those of its last usable value
    changes: Sequence[Mapping[str, Sequence[str]]]  # those differences in words, for each night and point
    accepted: Collection[str] = ()  # names of nights

    @property
    def rows(self) -> dict[SeriesKey, int]:
        """Each series' row in the arrays."""
        return {heading.key: row for row, heading in enumerate(self.headings)}

    def changed(self, night: int) -> list[str]:
        """Return, in words, how a night's conditions changed at any point."""
        return list(dict.fromkeys(text for texts in self.changes[night].values() for text in texts))

    def by_means(self) -> "History":
        """Return the history with the means of each trial's repeats as its values."""
        return replace(self, values=self.means)

    def badness(self) -> Floats:
        """Return the values' logarithms, signed so that higher is worse.

        A 0 counts as a hundredth of the least value.
        """
        least = np.where(self.values > 0, self.values, np.inf).min(axis=1, keepdims=True, initial=np.inf)
        values = np.where(self.values == 0, np.where(np.isfinite(least), least / 100, 1.0), self.values)
        signs = np.array([-1.0 if heading.better is Better.HIGHER else 1.0 for heading in self.headings])
        return np.asarray(np.log(np.where(values > 0, values, np.nan)) * signs.reshape(-1, 1))

    def checked(self) -> Floats:
        """Return the badness of the usable values and of the newest night's, with NaN for the rest."""
        badness = self.badness()
        badness[:, :-1][~self.usable[:, :-1]] = np.nan
        return badness


def column(points: Sequence[MeasuredPoint], metrics: Sequence[str] | None = None) -> NightValues:
    """Reduce one night's points to a value for each series.

    The speed of a wrong answer is left out, and so are trials that may be compared with nothing.
    """
    screened = [each.point for each in map(comparability.screen, points) if not each.obstacle]
    rows = compare(screened, Question(metrics=metrics)).rows
    kept = [(row, row.value) for row in rows if row.value is not None and row.verdict is not Verdict.WRONG]
    means = _means(screened)
    return NightValues(
        [SeriesInfo(series_key(row), row.params, row.unit, row.better, row.gates) for row, _ in kept],
        [value for _, value in kept],
        [_error(row) for row, _ in kept],
        {point_key(point.params): conditions.summary(point.trials) for point in screened},
        [means.get(series_key(row), value) for row, value in kept] if means else (),
    )


def _means(points: Sequence[MeasuredPoint]) -> dict[SeriesKey, float]:
    """For each series whose trials have repeats, the median over the trials of their means."""
    return {
        SeriesKey(benchmark, point_key(point.params), size, name): sample.by_means().median
        for point in points
        for (benchmark, name), metric in collect(point, point.benchmark).metrics.items()
        for size, sample in metric.samples.items()
        if sample.means
    }


def _error(row: Row) -> float:
    """Return a value's standard error.

    It is from the better half of the trials alone, so that one wild trial cannot hide a regression.
    """
    if len(row.samples) < 2 or min(row.samples) <= 0:
        return 0.0
    logs = sorted(map(math.log, row.samples), reverse=row.better is Better.HIGHER)
    centre, half = statistics.median(logs), logs[: len(logs) // 2]
    spread = math.sqrt(sum((x - centre) ** 2 for x in half) / len(half))
    return 1.25 * spread / math.sqrt(len(logs))  # a median errs that much more than a mean


def join(nights: Sequence[Night], columns: Sequence[NightValues], accepted: Collection[str] = ()) -> History:
    """Join the nights' values into a history.

    Each series is in its newest unit and direction. Values that do not convert to those are left out, and so
    are those of points whose outputs were found to differ.
    """
    headings: list[SeriesInfo] = []
    rows: dict[SeriesKey, int] = {}
    layouts: dict[int, tuple[NDArray[np.intp], Floats, Flags]] = {}
    for night in reversed(columns):
        if id(night.headings) not in layouts:
            for heading in night.headings:
                if rows.setdefault(heading.key, len(rows)) == len(headings):
                    headings.append(heading)
            places = [rows[heading.key] for heading in night.headings]
            scales = [_scale(h, headings[row]) for h, row in zip(night.headings, places, strict=True)]
            gates = [bool(heading.gates and heading.better) for heading in night.headings]
            layouts[id(night.headings)] = (
                np.array(places, np.intp),
                np.array(scales, float),
                np.array(gates, bool),
            )
    values = np.full((len(headings), len(nights)), np.nan)
    errors, gated = np.zeros_like(values), np.zeros(values.shape, bool)
    means, usable = values.copy(), np.ones(values.shape, bool)
    for index, (record, night) in enumerate(zip(nights, columns, strict=True)):
        where, scale, gating = layouts[id(night.headings)]
        values[where, index], errors[where, index] = np.array(night.values, float) * scale, night.errors
        means[where, index] = np.array(night.means or night.values, float) * scale
        gated[where, index] = gating & (np.array(night.values, float) >= 0)
        if record.name not in accepted:
            if wrong := {point for alarm in record.alarms for point in alarm.differing}:
                values[[heading.key.point in wrong for heading in headings], index] = np.nan
            usable[_unchecked(record, rows), index] = False
    usable &= np.isfinite(values)
    means = np.where(np.isnan(values) | (means < 0), values, means)  # a negative mean gives no ratio
    unlike, changes = _changes(nights, columns, headings, np.isfinite(values), usable)
    return History(nights, headings, values, errors, means, gated, usable, unlike, changes, accepted)


def _scale(old: SeriesInfo, new: SeriesInfo) -> float | None:
    turned = old.better and new.better and old.better is not new.better
    return None if turned else factor(old.unit, new.unit)


def _unchecked(night: Night, rows: Mapping[SeriesKey, int]) -> list[int]:
    """The rows whose values on this night are no baseline: all of them, if it never looked at any."""
    if night.outcomes is None:
        return []
    if not night.outcomes:
        return list(rows.values())
    keys = (key for outcome in night.outcomes if not outcome.reason.is_baseline for key in outcome.series)
    return [rows[key] for key in keys if key in rows]


def _changes(
    nights: Sequence[Night],
    columns: Sequence[NightValues],
    headings: Sequence[SeriesInfo],
    present: Flags,
    usable: Flags,
) -> tuple[Flags, list[dict[str, Sequence[str]]]]:
    """Return where each series' conditions changed, and those changes in words.

    Series of one point and the same nights are followed together.
    """
    alike: dict[tuple[str, bytes, bytes], list[int]] = {}
    for row, heading in enumerate(headings):
        alike.setdefault((heading.key.point, present[row].tobytes(), usable[row].tobytes()), []).append(row)

    def follow(point: str, row: int) -> Iterator[tuple[int, list[str]]]:
        known: dict[str, str] = {}
        for index in np.flatnonzero(present[row]).tolist():
            now = {**columns[index].conditions.get(point, {}), "config": nights[index].config}
            if texts := conditions.changes(known, now):
                yield index, texts
            if usable[row, index]:
                known |= now

    unlike = np.zeros(present.shape, bool)
    changes: list[dict[str, Sequence[str]]] = [{} for _ in nights]
    for (point, _, _), rows in alike.items():
        for index, texts in follow(point, rows[0]):
            unlike[rows, index] = True
            changes[index][point] = list(dict.fromkeys([*changes[index].get(point, ()), *texts]))
    return unlike, changes
