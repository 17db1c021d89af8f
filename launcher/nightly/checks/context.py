"""What the checks of a night share: its data, the means to measure again, and their findings."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from analysis.model.trials import MeasuredPoint
from launcher.bisect.pair_result import Pair
from launcher.bisect.rounds import RoundsRule
from launcher.nightly.checks.baselines import EarlierNights
from launcher.nightly.history.table import History
from launcher.nightly.outcomes import Reason, Statement, Subject
from launcher.nightly.records import Alarm, Confirmation, Night


@dataclass(frozen=True, slots=True)
class Rerun:
    """Some points, measured once more at one commit."""

    points: Mapping[str, MeasuredPoint]
    failure: str | None = None
    sweep: str | None = None


class Measurer(Protocol):
    """The source of all the trials that the checks of a night ask for. Asked twice, it measures once."""

    def points(self, night: Night) -> Mapping[str, MeasuredPoint]:
        """Return what is left of an earlier night's trials, by point."""

    def pair(self, good: str | None, points: Collection[str], rule: RoundsRule | None) -> Pair:
        """Measure tonight's commit beside an older one."""

    def rerun(self, commit: str | None, points: Collection[str]) -> Rerun:
        """Measure one commit again. None stands for the files of a folder that is no repository."""


@dataclass(frozen=True, slots=True)
class AlarmRules:
    """The settings that say which changes a nightly alarms on."""

    limit: float | None  # the slowdown; None: no slowdown does
    metrics: Sequence[str] | None = None  # the metrics that gate; None: each series says
    machine: bool = False  # a change that the code did not make


@dataclass(slots=True)
class NightReview:
    """The night that is being checked, which is the newest of `history`, and all that is found about it."""

    history: History
    points: Mapping[str, MeasuredPoint]
    rules: AlarmRules
    measurer: Measurer
    statuses: dict[Subject, Statement] = field(default_factory=dict)
    alarms: list[Alarm] = field(default_factory=list)
    checks: list[Confirmation] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unsettled_by: str | None = None  # the first sweep that neither confirmed nor cleared a suspect

    @property
    def night(self) -> Night:
        """The record of the night that is being checked."""
        return self.history.nights[-1]

    @property
    def past(self) -> EarlierNights:
        """The nights before it."""
        return EarlierNights(self.history)

    def mark(self, subjects: Iterable[Subject], reason: Reason, why: str = "") -> None:
        """Give these subjects a reason, in place of any that they had."""
        self.statuses |= dict.fromkeys(subjects, Statement(reason, why))

    def reason(self, subject: Subject) -> Reason | None:
        """Return the reason that a subject has been given so far, if any."""
        return self.statuses[subject].reason if subject in self.statuses else None
