"""Works out from the earlier nights what tonight must measure, and which of them can be its baseline."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from launcher.bisect.series import SeriesKey
from launcher.nightly.history.table import History
from launcher.nightly.outcomes import AlarmKind, OutputKey, Reason
from launcher.nightly.records import Night

_ENDED = (Reason.ABSENT, Reason.SKIPPED, Reason.NEGATIVE)  # to accept these is to expect the series no more


@dataclass(frozen=True, slots=True)
class EarlierNights:
    """The nights before the newest.

    One whose `outcomes` is None predates that field, and has only a state.
    """

    history: History

    @property
    def nights(self) -> Sequence[Night]:
        """The records of those nights, oldest first."""
        return self.history.nights[:-1]

    def accepted(self, night: Night) -> bool:
        """Return whether `history accept` made this night the new normal."""
        return night.name in self.history.accepted

    def sound(self, night: Night) -> bool:
        """Return whether a night checked everything and left nothing to mend, or was accepted."""
        if self.accepted(night):
            return True
        if night.outcomes is None:
            return night.ended is not None and night.worst in (None, AlarmKind.SLOWER)
        return bool(night.outcomes) and all(
            o.reason.alarm in (None, AlarmKind.SLOWER) for o in night.outcomes
        )

    def expected(self) -> list[SeriesKey]:
        """Return the gating series that tonight must have. Each night hands on those that it lacked."""
        keys: list[SeriesKey] = []
        for index, night in reversed(list(enumerate(self.nights))):
            if night.outcomes:
                gone = (
                    Reason.EXEMPT,
                    Reason.WAIVED,
                    *(_ENDED if self.accepted(night) else [Reason.STAND_IN]),
                )
                return [*keys, *(key for o in night.outcomes if o.reason not in gone for key in o.series)]
            if night.outcomes is None or self.accepted(night):
                rows = np.flatnonzero(self.history.gated[:, index]).tolist()
                keys += [self.history.headings[row].key for row in rows]
                if rows and self.sound(night):
                    break
        return keys

    def misread(self, absent: Collection[SeriesKey]) -> set[SeriesKey]:
        """Return those of these series that only an older reader saw, under that name or with that direction.

        The files of the last night that had one now give other series, and tonight has all of those.
        """
        history, pending, found = self.history, set(absent), set()
        for index, night in reversed(list(enumerate(self.nights))):
            if not pending:
                break
            had = {key for o in night.outcomes or () if o.reason.is_baseline for key in o.series} & pending
            pending -= had
            rows = np.flatnonzero(history.gated[:, index]).tolist() if had else []
            gating = {history.headings[row].key: history.gated[row, -1] for row in rows}
            intact = {key.point for key in gating} - {key.point for key, still in gating.items() if not still}
            found |= {key for key in had if key not in gating and key.point in intact}
        return found

    def last_reasons(self, keys: Collection[SeriesKey]) -> dict[SeriesKey, Reason]:
        """Return the last reason that each of these series was given for itself, if any.

        One that was accepted as negative counts as waived.
        """
        pending = set(keys)
        found: dict[SeriesKey, Reason] = {}
        for night in reversed(self.nights):
            for outcome in night.outcomes or ():
                if pending and outcome.reason is not Reason.SPOILED:
                    is_waived = outcome.reason is Reason.NEGATIVE and self.accepted(night)
                    said = pending.intersection(outcome.series)
                    found |= dict.fromkeys(said, Reason.WAIVED if is_waived else outcome.reason)
                    pending -= said
        return found

    def forgotten(self) -> bool:
        """Return whether nights or their files are gone, and the rest cannot say that a subject is new."""
        for index, night in reversed(list(enumerate(self.nights))):
            if night.outcomes is None and self.sound(night):
                return not np.isfinite(self.history.values[:, : index + 1]).any()
            if night.outcomes:
                return not self.sound(night) and self._has_gaps()
        return self._has_gaps()

    def _has_gaps(self) -> bool:
        return self.history.nights[-1].number > len(self.nights)

    def other_config(self) -> int | None:
        """Return the position of the night to measure against after a change of config, if there is one.

        What the new config has brought in is measured beside that night's commit.
        """
        tonight = self.history.nights[-1]
        ran = [i for i, night in enumerate(self.nights) if night.outcomes or self.history.gated[:, i].any()]
        sound = [index for index in ran if self.sound(self.nights[index])]
        index = next(iter([*sound[-1:], *ran]), None)
        if index is None or self.nights[index].config == tonight.config:
            return None
        return None if self.nights[index].commit == tonight.commit else index

    def waived(self, subject: str | OutputKey, reason: Reason) -> bool:
        """Return whether a subject was accepted as absent or skipped, and has not been seen since."""
        for index, night in reversed(list(enumerate(self.nights))):
            if night.outcomes is None and self.sound(night) and self.history.gated[:, index].any():
                return isinstance(subject, str) and not self._had(subject, index)
            said = night.reason_of(subject)
            if said is Reason.WAIVED or (said is reason and self.accepted(night)):
                return True
            if said not in (None, reason, Reason.FAILED, Reason.SPOILED):
                return False
        return False

    def _had(self, point: str, night: int) -> bool:
        rows = np.flatnonzero(self.history.gated[:, night]).tolist()
        return any(self.history.headings[row].key.point == point for row in rows)

    def last_good(self, points: Collection[str], broken: bool = False) -> Night | None:
        """Return the last night on which these points ran and, unless they are only `broken`, were right."""
        for night in reversed(self.nights):
            said = [
                outcome.reason
                for outcome in night.outcomes or ()
                if any(point in points for point in outcome.points)
                or any(output.point in points for output in outcome.outputs)
            ]
            if Reason.FAILED in said or Reason.SKIPPED in said:
                continue
            if self.sound(night) or (said and (broken or not any(reason.alarm for reason in said))):
                return night
        return None

    def references(self, output: OutputKey) -> list[Night]:
        """Return the nights that an output may be held to: the last that set it anew, then later good ones.

        The first that can still be read counts, so that an answer cannot creep from night to night.
        """
        found: list[Night] = []
        for night in self.nights:
            if night.outcomes is None:
                other = bool(found) and found[-1].config != night.config
                good = self.sound(night) or night.state == "incomplete"
                anew = self.sound(night) and (self.accepted(night) or night.new_outputs or other)
            else:
                said = night.reason_of(output)
                there = not night.outcomes or said not in (None, Reason.ABSENT, Reason.WAIVED, Reason.SPOILED)
                good = said is Reason.COMPARED
                taken = there and self.accepted(night) and night.reason_of(output.point) is not Reason.WRONG
                anew = said in (Reason.FIRST, Reason.NOT_THE_CODE) or taken
            if anew:
                found = [night]
            elif good:
                found.append(night)
        # An old night that was incomplete may not have looked at its outputs.
        sure = [night for night in found if night.outcomes is not None or self.sound(night)]
        return sure or found

    def last_said(self, output: OutputKey) -> Reason | None:
        """Return the reason that an output was given when it was last there."""
        said = (night.reason_of(output) for night in reversed(self.nights))
        return next((r for r in said if r not in (None, Reason.ABSENT, Reason.SPOILED)), None)
