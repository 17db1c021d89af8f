"""The regressions that have alarmed, and have been neither mended nor accepted."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from analysis.history.change_points import Floats, levels
from analysis.history.suspects import usual_noise
from analysis.model.trials import DEFAULT_FAIL_OVER
from launcher.bisect.findings import Slowdown, log_slowdown
from launcher.bisect.series import SeriesKey
from launcher.nightly.history.table import History
from launcher.nightly.outcomes import AlarmKind
from launcher.nightly.records import Alarm, ConfirmationResult, Night


def still_open(history: History) -> list[tuple[Night, Alarm]]:
    """Return each open regression, as the night on which it alarmed and the series that are still slower."""
    nights = history.nights
    fresh = max((i + 1 for i, night in enumerate(nights) if night.name in history.accepted), default=0)
    alarms = [(index, alarm) for index in range(fresh, len(nights)) for alarm in _slower(nights[index])]
    if not alarms:
        return []
    rows, views = history.rows, (history.checked(), history.by_means().checked())
    alarm_nights, found = _alarm_nights(nights), []
    for index, alarm in alarms:
        left, limit = [], nights[index].limit
        for slowdown in alarm.slower:
            if (row := rows.get(slowdown.series)) is None:
                continue
            medians, means = (view[row] for view in views)
            values = means if _rise(means, index) > 2 * max(_rise(medians, index), 0) else medians  # a stall
            values = values if alarm.machine else _of_the_code(history, row, values, index)
            # One that was mended and has alarmed anew is another regression, with another cause.
            alarmed = alarm_nights.get(slowdown.series, set())
            ends = [*(night for night in alarmed if night > index), len(nights)]
            errors, normal = history.errors[row], _normal(values, index, alarmed)
            if not any(_mended(values[:end], errors[:end], index, slowdown, normal, limit) for end in ends):
                left.append(slowdown)
        if left:
            found.append((nights[index], _narrowed(alarm, left)))
    return found


def _narrowed(alarm: Alarm, left: Sequence[Slowdown]) -> Alarm:
    """The alarm without what it says of series that have been mended. A profile is of the worst series."""
    keys, blames = {slowdown.series for slowdown in left}, []
    for blame in alarm.blames:
        own = [step for step in blame.slower if step.series in keys]
        if own or not blame.slower:
            profile = blame.profile if own[:1] == list(blame.slower[:1]) else None
            blames.append(replace(blame, slower=own, profile=profile))
    profile = alarm.profile if left[0] == alarm.slower[0] else None
    return replace(alarm, slower=left, blame=next(iter(blames), None), culprits=blames, profile=profile)


def _alarm_nights(nights: Sequence[Night]) -> dict[SeriesKey, set[int]]:
    """The nights on which each series alarmed."""
    found: dict[SeriesKey, set[int]] = {}
    for index, night in enumerate(nights):
        for slowdown in (slowdown for alarm in night.alarms for slowdown in alarm.slower):
            found.setdefault(slowdown.series, set()).add(index)
    return found


def _normal(values: Floats, night: int, alarmed: set[int]) -> float:
    """The level before a night: that of five nights, or of the last if the series alarmed on one of them."""
    recent = np.flatnonzero(np.isfinite(values[:night]))[-5:]
    if alarmed.intersection(recent.tolist()):
        recent = recent[-1:]
    return float(np.median(values[recent])) if len(recent) else np.nan


def _rise(values: Floats, night: int) -> float:
    """How much worse a night is than the five before it."""
    before = values[:night][np.isfinite(values[:night])]
    return float(values[night] - np.median(before[-5:])) if len(before) else 0.0


def _slower(night: Night) -> Iterator[Alarm]:
    yield from (alarm for alarm in night.alarms if alarm.kind is AlarmKind.SLOWER)
    for check in night.checks if night.outcomes else ():
        if check.finding is ConfirmationResult.KNOWN:
            yield Alarm(AlarmKind.SLOWER, slower=check.slower)


def _of_the_code(history: History, row: int, values: Floats, alarmed: int) -> Floats:
    """A series without what new hardware or config did to it, since only a new commit mends the code."""
    key, nights, values = history.headings[row].key, history.nights, values.copy()
    known = np.flatnonzero(np.isfinite(values)).tolist()
    for before, night in pairwise(known):
        if history.unlike[row, night] and nights[night].outcomes is not None:
            measured = (c for check in nights[night].checks for c in (*check.slower, *check.faster))
            step = next((log_slowdown(c.speedup) for c in measured if c.series == key and c.speedup), 0.0)
            values[night:] -= values[night] - values[before] - step
    for night in range(alarmed + 1, len(nights)):
        if nights[night].commit == nights[alarmed].commit:
            values[night] = np.nan
    return values


def _mended(
    values: Floats, errors: Floats, night: int, slowdown: Slowdown, normal: float, limit: float | None
) -> bool:
    """Whether a slowdown that alarmed on `night` has gone: last night, or at some level since.

    Three quarters must have, and what is left must be less than that night's `limit` or the nights' noise.
    """
    before, after = (side[np.isfinite(side)] for side in (values[:night], values[night + 1 :]))
    if not len(after):
        return False
    size = log_slowdown(slowdown.speedup) if slowdown.speedup else 1.0
    noise = usual_noise(before) if len(before) > 1 else 0
    negligible = max(math.log1p(DEFAULT_FAIL_OVER if limit is None else limit), 2 * noise)
    back = np.fmin(normal + min(size / 4, negligible), values[night] - size / 2)
    (series,) = levels(values[None], errors[None])
    later = zip(series.cuts, series.medians(), strict=False)
    return bool(min([after[-1], *(level for cut, level in later if series.nights[cut] > night)]) < back)
