"""A history with its changes found and explained: all that is shown of it, and its JSON."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import msgspec
import numpy as np

from analysis.history.change_points import Change, ChangeShape, Floats, Levels, changes, levels
from analysis.model.measurements import Better
from analysis.model.units import is_bytes
from analysis.report import formatting
from launcher.bisect.findings import LARGE, Slowdown, factor
from launcher.bisect.series import SeriesKey
from launcher.nightly.history import regressions
from launcher.nightly.history.table import History, SeriesInfo
from launcher.nightly.outcomes import AlarmKind, OutputKey, SubjectState
from launcher.nightly.records import STILL_OPEN, Alarm, Night

LEAST_CHANGE = 0.02


class ChangeCause(StrEnum):
    """The explanation for a step or drift in a series."""

    CONFIRMED = "confirmed"  # the code, by a paired measurement
    CONDITIONS = "conditions"  # hardware, library versions or config changed at the same time
    NOT_THE_CODE = "not-the-code"  # the commit is the same on both sides
    UNCONFIRMED = "unconfirmed"


@dataclass(frozen=True, slots=True)
class ExplainedChange:
    """A step or drift in one series, with its size and its cause."""

    shape: ChangeShape
    first: int  # positions among the nights
    last: int
    ratio: float | None  # of the value after to the value before; None where either level has a 0
    worse: bool | None
    cause: ChangeCause
    detail: str  # the commits, or the conditions
    before: float | None = None  # the values on its first and last night
    after: float | None = None

    def describe(self, nights: Sequence[Night], unit: str) -> str:
        """Return the change as one line, with the names of its nights."""
        first, last = nights[self.first].name, nights[self.last].name
        when = f"on {last}" if self.shape is ChangeShape.STEP else f"from {first} to {last}"
        size = f"of {self._size(self.ratio, unit)}" if self.ratio else self._ends(unit)
        return f"{self.shape} {size} {when}: {self.detail}"

    def _ends(self, unit: str) -> str:
        before, after = formatting.quantities(unit, self.before, self.after)
        return f"from {before} to {after}" + {True: " (worse)", False: " (better)", None: ""}[self.worse]

    def _size(self, ratio: float, unit: str) -> str:
        times, percent = max(ratio, 1 / ratio), f"{ratio - 1:+.1%}"
        large = round(times, 2) >= LARGE
        if self.worse is None:
            return f"{factor(times)} {'up' if ratio > 1 else 'down'}" if large else percent
        if large and is_bytes(unit):
            return f"{factor(times)} {'larger' if ratio > 1 else 'smaller'}"
        if self.worse:
            return f"{factor(times)} slower" if large else f"{percent} (worse)"
        return f"{factor(times)} faster" if large else f"{percent} (better)"


@dataclass(frozen=True, slots=True)
class SeriesOverview:
    """One series' values over the nights, and its changes."""

    heading: SeriesInfo
    values: Floats
    changes: Sequence[ExplainedChange]
    open: bool  # in a regression that has neither been mended nor accepted


@dataclass(frozen=True, slots=True)
class Overview:
    """All that is shown of a nightly: its history, each series' changes, and the open regressions."""

    name: str
    history: History
    series: Sequence[SeriesOverview]  # bad news first
    open: Sequence[tuple[Night, Alarm]]
    warnings: Sequence[str]

    @property
    def label(self) -> str:
        """The newest night in a few words, as things stand now."""
        night = self.history.nights[-1]
        if night.name in self.history.accepted:
            return night.accepted_label
        return STILL_OPEN if night.state == "fine" and self.open else night.word

    def matching(self, text: str) -> "Overview":
        """Return the overview with only the series whose name holds every word of `text`."""
        names = [str(item.heading.key).lower() for item in self.series]
        patterns = [_pattern(word, names) for word in text.lower().split()]
        named = zip(self.series, names, strict=True)
        return replace(self, series=[item for item, name in named if all(p.search(name) for p in patterns)])


def _pattern(word: str, names: Sequence[str]) -> re.Pattern[str]:
    """`name=value` is matched whole where some series has it so, and a number never as part of another.

    The pages have the same rule in filter.js.
    """
    whole = re.compile(rf"(?<![^\s./]){re.escape(word)}(?!\S)")
    if "=" in word and any(map(whole.search, names)):
        return whole
    before = r"(?<!\d)(?<!\d\.)" if re.fullmatch(r"[\d.]+", word) else ""
    after = r"(?!\.?\d)" if re.search(r"(^|[=:/])-?[\d.]*\d$", word) else ""
    return re.compile(before + re.escape(word) + after)


def build_overview(name: str, history: History, warnings: Sequence[str] = ()) -> Overview:
    """Find and explain the changes in every series of a history."""
    history = _with_units(history)
    badness = history.badness()
    cut = levels(badness, history.errors) if history.headings else []
    alarms: dict[SeriesKey, list[tuple[int, Alarm]]] = {}
    for index, night in enumerate(history.nights):
        for alarm in (
            alarm for alarm in night.alarms if alarm.kind is AlarmKind.SLOWER and not alarm.machine
        ):
            for slowdown in alarm.slower:
                alarms.setdefault(slowdown.series, []).append((index, alarm))
    still = regressions.still_open(history)
    unmended = {slowdown.series for _, alarm in still for slowdown in alarm.slower}
    items = []
    for row, series in enumerate(cut):
        heading = history.headings[row]
        found = changes(series, math.log1p(LEAST_CHANGE))
        explained = [_explained(history, row, change, alarms.get(heading.key, ())) for change in found]
        zeros = badness[row, history.values[row] == 0]
        explained = [
            replace(each, ratio=None) if _has_zero(series, each, zeros) else each for each in explained
        ]
        items.append(SeriesOverview(heading, history.values[row], explained, heading.key in unmended))
    items.sort(key=_urgency)
    return Overview(name, history, items, still, warnings)


def _has_zero(series: Levels, change: ExplainedChange, zeros: Floats) -> bool:
    """Whether the levels around a change hold one of `zeros`, the made-up numbers that stand for a 0."""
    start = max(cut for cut in series.cuts if cut <= series.nights.index(change.first))
    stop = min(cut for cut in series.cuts if cut > series.nights.index(change.last))
    return bool(len(zeros) and np.isin(series.values[start:stop], zeros).any())


def _with_units(history: History) -> History:
    """Give older nights' slowdowns the units that they were saved without, since their words need them."""
    headings = {heading.key: heading for heading in history.headings}

    def whole(slowdown: Slowdown) -> Slowdown:
        heading = None if slowdown.better else headings.get(slowdown.series)
        return replace(slowdown, unit=heading.unit, better=heading.better) if heading else slowdown

    nights = [
        replace(
            night,
            alarms=[replace(alarm, slower=list(map(whole, alarm.slower))) for alarm in night.alarms],
            checks=[replace(check, slower=list(map(whole, check.slower))) for check in night.checks],
        )
        for night in history.nights
    ]
    return replace(history, nights=nights)


def _urgency(item: SeriesOverview) -> tuple[bool, ...]:
    worse = any(change.worse for change in item.changes)
    return (
        not item.open,
        not item.heading.gates,
        not worse,
        not item.changes,
        item.heading.key.size is not None,
    )


def _explained(
    history: History, row: int, change: Change, alarms: Sequence[tuple[int, Alarm]]
) -> ExplainedChange:
    heading, ends = history.headings[row], history.values[row, [change.first, change.last]].tolist()
    before, after = ((history.nights[index].commit or "")[:12] for index in (change.first, change.last))
    between = history.changes[change.first + 1 : change.last + 1]
    conditions = [text for changed in between for text in changed.get(heading.key.point, ())]
    # A regression can take until the second night to be confirmed.
    alarm = next((alarm for index, alarm in alarms if change.first < index <= change.last + 1), None)
    if alarm and change.size > 0:
        blamed = ", ".join(str(blame) for blame in alarm.blames if blame.concerns(heading.key))
        cause, detail = ChangeCause.CONFIRMED, f"confirmed, {blamed or f'{before}..{after}'}"
    elif conditions:
        cause, detail = ChangeCause.CONDITIONS, "with a change of " + "; ".join(conditions[:3])
    elif before == after:
        cause, detail = ChangeCause.NOT_THE_CODE, "at the same commit"
    else:
        cause, detail = ChangeCause.UNCONFIRMED, f"{before}..{after}, not confirmed"
    ratio = math.exp(-change.size if heading.better is Better.HIGHER else change.size)
    worse = change.size > 0 if heading.better else None
    return ExplainedChange(change.shape, change.first, change.last, ratio, worse, cause, detail, *ends)


def _states(history: History) -> dict[SeriesKey | OutputKey, list[SubjectState | None]]:
    """Each series' and output's state on each night, or None where the night kept none."""
    unsaid = [None if night.outcomes is None else SubjectState.NOT_COMPARED for night in history.nights]
    states: dict[SeriesKey | OutputKey, list[SubjectState | None]] = {
        h.key: list(unsaid) for h in history.headings
    }
    for index, night in enumerate(history.nights):
        for outcome in night.outcomes or ():
            subjects: list[SeriesKey | OutputKey] = [*outcome.series, *outcome.outputs]
            for subject in subjects:
                if subject not in states:
                    states[subject] = list(unsaid)
                states[subject][index] = outcome.reason.state
    return states


def to_json(overview: Overview) -> str:
    """Return the strict JSON that `history --json` prints. A night without a value has null."""
    history = overview.history
    states = _states(history)
    nights = [
        {
            **{
                name: getattr(night, name)
                for name in ("name", "date", "commit", "subject", "state", "missed", "died")
            },
            "accepted": night.name in history.accepted,
            "changed": history.changed(index),
            "alarms": night.alarms,
            "notes": night.notes,
            "outcomes": [
                {"state": outcome.reason.state} | msgspec.to_builtins(outcome)
                for outcome in night.outcomes or ()
                if outcome.reason.state is not SubjectState.FINE
            ],
        }
        for index, night in enumerate(history.nights)
    ]
    series = [
        {
            **{name: getattr(item.heading.key, name) for name in ("benchmark", "point", "size", "metric")},
            **{name: getattr(item.heading, name) for name in ("params", "unit", "better", "gates")},
            "open": item.open,
            "values": item.values.tolist(),
            "states": states[item.heading.key],
            "changes": [
                msgspec.to_builtins(change)
                | {"first": nights[change.first]["name"], "last": nights[change.last]["name"]}
                for change in item.changes
            ],
        }
        for item in overview.series
    ]
    outputs = [
        {"point": key.point, "name": key.name, "states": each}
        for key, each in states.items()
        if isinstance(key, OutputKey)
    ]
    whole = {"name": overview.name, "nights": nights, "series": series, "outputs": outputs}
    return msgspec.json.encode(whole | {"warnings": overview.warnings}).decode()
