"""Chooses the series to measure again, given what earlier nights have confirmed and cleared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from analysis.history.suspects import RECENT, Normal, find_suspects
from launcher.bisect.series import SeriesKey
from launcher.nightly.history.table import History
from launcher.nightly.records import ConfirmationResult


@dataclass(frozen=True, slots=True)
class Suspect:
    """A series that looks worse tonight, and the position of the night to measure it against."""

    key: SeriesKey
    good: int  # the night to measure against
    earliest: int  # any night from this one to `good` would serve
    final: bool  # no earlier night would be better


def normals(history: History) -> dict[SeriesKey, Normal]:
    """Return, for each series, the nights that stand for its normal level before the newest night.

    Only a usable value can start a normal afresh.
    """
    places = {night.name: index for index, night in enumerate(history.nights)}
    accepted = np.array([night.name in history.accepted for night in history.nights])
    # What was accepted stays so when its files are gone.
    emptied = accepted & ~np.isfinite(history.values).any(axis=0)
    fresh = ((history.usable & (history.unlike | accepted)) | emptied)[:, :-1]
    starts = np.where(fresh, np.arange(fresh.shape[1]), 0).max(axis=1, initial=0).tolist()
    rows = history.rows
    found = {key: Normal(starts[row]) for key, row in rows.items()}

    def counts(key: SeriesKey, night: int) -> bool:
        return key in rows and night > starts[rows[key]] and bool(history.usable[rows[key], night])

    for index, night in enumerate(history.nights[:-1]):
        for check in night.checks:
            if check.finding is ConfirmationResult.FAILED:
                continue
            final = set(check.final)
            for key in (key for key in check.suspects if counts(key, index)):
                normal = found[key]
                if key in final and normal.cleared is not None and index - normal.cleared <= RECENT:
                    # It stays up and the code is not to blame, or not enough: stop measuring it every night.
                    found[key] = Normal(normal.cleared, places.get(check.good))
                else:
                    normal.cleared = index
                    normal.tried |= {places.get(check.good, -1)}
            if check.finding is not ConfirmationResult.CLEARED:
                slower = (each.series for each in check.slower if counts(each.series, index))
                found |= {key: Normal(index, starts_slower=True) for key in slower}
    return found


def suspects(history: History, known: Mapping[SeriesKey, Normal], fail_over: float) -> list[Suspect]:
    """Return those series of `known` that look worse tonight.

    Each must have a value tonight and a usable one before. A stall leaves a series' median alone, so those
    with repeats are looked at by their means too.
    """
    listed = _suspects(history, known, fail_over)
    rows, told = history.rows, {suspect.key for suspect in listed}
    differs = (history.means != history.values) & np.isfinite(history.values)
    repeated = {key: normal for key, normal in known.items() if differs[rows[key]].any()}
    stalled = _suspects(history.by_means(), repeated, fail_over) if repeated else []
    return listed + [suspect for suspect in stalled if suspect.key not in told]


def by_baseline(found: Sequence[Suspect]) -> dict[int, list[Suspect]]:
    """Group the suspects under the fewest nights that serve them all."""
    groups: dict[int, list[Suspect]] = {}
    for suspect in sorted(found, key=lambda suspect: suspect.good):
        good = next((night for night in groups if night >= suspect.earliest), suspect.good)
        groups.setdefault(good, []).append(suspect)
    return groups


def _suspects(history: History, known: Mapping[SeriesKey, Normal], fail_over: float) -> list[Suspect]:
    rows = [row for row, heading in enumerate(history.headings) if heading.key in known]
    if not rows:
        return []
    keys = [history.headings[row].key for row in rows]
    found = find_suspects(
        history.checked()[rows],
        history.errors[rows],
        [known[key] for key in keys],
        [night.commit for night in history.nights],
        history.unlike[rows, -1],
        fail_over,
    )
    return [Suspect(keys[row], each.good, each.earliest, each.final) for row, each in found.items()]
