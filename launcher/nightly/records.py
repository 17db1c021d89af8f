"""What is recorded about a night. Standard library only. These are saved, so fields may only be added."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

from launcher.bisect.findings import Blame, Slowdown, TopFunctions, worse_words
from launcher.bisect.series import SeriesKey
from launcher.nightly.outcomes import AlarmKind, OutcomeGroup, OutputKey, Reason, night_state

STILL_OPEN = "fine, but a regression is still open"


class ConfirmationResult(StrEnum):
    """The result of measuring suspected series again."""

    CONFIRMED = "confirmed"
    KNOWN = "known"  # confirmed, but part of a regression that has alarmed
    CLEARED = "cleared"  # not slower by more than `fail_over`
    FAILED = "failed"  # could not be measured


@dataclass(frozen=True, slots=True)
class Confirmation:
    """Suspected series that were measured again, and what that showed."""

    good: str  # the night whose commit was the baseline
    finding: ConfirmationResult
    suspects: Sequence[SeriesKey]
    final: Sequence[SeriesKey] = ()  # the suspects for which no earlier night would be a better baseline
    slower: Sequence[Slowdown] = ()
    faster: Sequence[Slowdown] = ()


@dataclass(frozen=True, slots=True)
class NewCommit:
    """A commit that came after the last good one."""

    commit: str
    subject: str


@dataclass(frozen=True, slots=True)
class Alarm:
    """One reason why a night is not fine, with its evidence."""

    kind: AlarmKind
    details: Sequence[str] = ()
    points: Sequence[str] = ()  # that are wrong, perhaps in one benchmark only, or that failed
    differing: Sequence[str] = ()  # those whose outputs differ, which spoils all their measurements
    slower: Sequence[Slowdown] = ()
    good: str | None = None  # the last good commit
    blame: Blame | None = None  # the first of `culprits`
    sweep: str | None = None  # the evidence, inside the nightly's folder
    culprits: Sequence[Blame] = ()  # the largest first
    machine: bool = False  # the code is the same on both sides
    rewritten: bool = False  # `good` is no longer among the ancestors, so no bisection can start there
    profile: TopFunctions | None = None  # of the two ends, with --explain, where no culprit has its own
    commits: Sequence[NewCommit] = ()  # the first of those after `good`, oldest first
    commit_count: int | None = None  # of all those; unknown in older nights, and if `rewritten`
    lasts: bool | None = None  # it has a cause that accepting the night does not end; None if unknown

    @property
    def blames(self) -> Sequence[Blame]:
        """The commits that are blamed, the largest step first. Older records have only `blame`."""
        return self.culprits or ([self.blame] if self.blame else [])


@dataclass(frozen=True, slots=True)
class Night:
    """One night's commit and findings, as saved in night.json."""

    format: int
    name: str
    date: datetime.date
    started: float
    scheduled: bool = False  # started by its Slurm job, not by `nightly run`
    ended: float | None = None
    commit: str | None = None
    subject: str = ""
    config: str = ""  # a digest of the sweep's arguments and config
    missed: Sequence[datetime.date] = ()  # since the night before
    checks: Sequence[Confirmation] = ()
    alarms: Sequence[Alarm] = ()
    notes: Sequence[str] = ()
    new_outputs: bool = False  # outputs changed, and not with the code: later nights are held to these
    undelivered: bool = False  # the notify command has yet to take the summary
    outcomes: Sequence[OutcomeGroup] | None = None  # None: recorded before these were kept
    number: int = 0  # how many nights ran before it, whether or not they still exist
    died: bool = False  # its process ended before it did
    pointers: Sequence[str] = ()  # the Git LFS pointers that stood where files should be
    limit: float | None = None  # the slowdown past which it would alarm; unknown in older nights

    @property
    def worst(self) -> AlarmKind | None:
        """The worst kind of alarm that the night has, or None if it is fine."""
        return night_state(self.outcomes, (alarm.kind for alarm in self.alarms))

    @property
    def exit_status(self) -> int:
        """The night's exit status: 1 if it is wrong or slower, 3 if incomplete, else 0."""
        return {None: 0, AlarmKind.INCOMPLETE: 3, AlarmKind.SLOWER: 1, AlarmKind.WRONG: 1}[self.worst]

    @property
    def state(self) -> str:
        """The night's state in one word: `unfinished`, `fine`, or its worst kind of alarm."""
        return "unfinished" if self.ended is None else str(self.worst or "fine")

    @property
    def word(self) -> str:
        """The state for people, to whom a regression in bytes is `larger`."""
        if self.state != AlarmKind.SLOWER:
            return self.state
        slowdowns = [slowdown for alarm in self.alarms for slowdown in alarm.slower]
        is_limit = not any(alarm.machine for alarm in self.alarms)
        return worse_words(slowdowns) or ("past a limit" if is_limit else self.state)

    @property
    def had_open_regression(self) -> bool:
        """Whether an earlier night's regression still stood on this night."""
        return any(outcome.reason is Reason.OPEN for outcome in self.outcomes or ())

    @property
    def label(self) -> str:
        """The night in a few words. A regression alarms only once, so later nights say that it stands."""
        return STILL_OPEN if self.state == "fine" and self.had_open_regression else self.word

    @property
    def lasting(self) -> dict[AlarmKind, str]:
        """The kinds of alarm that accepting the night does not end, the worst first, each with a sentence."""
        reasons, subjects = {outcome.reason for outcome in self.outcomes or ()}, {}
        if any(alarm.kind is AlarmKind.WRONG and alarm.lasts is not False for alarm in self.alarms):
            subjects[AlarmKind.WRONG] = "a wrong answer, or for points that disagree"
        if any(alarm.kind is AlarmKind.SLOWER and not alarm.slower for alarm in self.alarms):
            subjects[AlarmKind.SLOWER] = "what is past its limit"
        if Reason.FAILED in reasons or (Reason.SKIPPED in reasons and Reason.COMPARED not in reasons):
            subjects[AlarmKind.INCOMPLETE] = "what did not run"
        elif any(alarm.kind is AlarmKind.INCOMPLETE and alarm.lasts for alarm in self.alarms):
            subjects[AlarmKind.INCOMPLETE] = "what could not be checked"
        return {kind: f"That does not end the alarm for {subject}." for kind, subject in subjects.items()}

    @property
    def accepted_label(self) -> str:
        """The night in a few words, once it has been accepted."""
        worst = next(iter(self.lasting), None)
        if worst is None:
            return f"{self.word}, and accepted"
        return f"{'past a limit' if worst is AlarmKind.SLOWER else worst}, which accepting does not end"

    def reason_of(self, subject: str | OutputKey) -> Reason | None:
        """Return the reason that the night gave a point or an output, if any."""
        outcomes = self.outcomes or ()
        return next((o.reason for o in outcomes if subject in o.points or subject in o.outputs), None)


def spans(dates: Sequence[datetime.date]) -> str:
    """Spell dates as runs of days, such as `2026-03-01 to 2026-03-04, 2026-03-09`."""
    breaks = [i for i, (a, b) in enumerate(pairwise(dates), 1) if (b - a).days > 1]
    runs = [dates[start:stop] for start, stop in pairwise([0, *breaks, len(dates)])]
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs if run)
