"""What a night says of each point, series and output. These are saved, so fields may only be added."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from analysis.model.labels import plain
from analysis.report import formatting
from launcher.bisect.series import SeriesKey


@dataclass(frozen=True, slots=True)
class OutputKey:
    """The name of one output of `compare.parity` at one point."""

    point: str
    name: str

    def __str__(self) -> str:
        return plain(formatting.join(self.point, "output", self.name))


Subject = SeriesKey | OutputKey | str  # a string is a point: whether it ran, and passed its own checks


class AlarmKind(StrEnum):
    """The kinds of alarm, the worst first."""

    WRONG = "wrong"
    SLOWER = "slower"
    INCOMPLETE = "incomplete"


class SubjectState(StrEnum):
    """The state of a point, series or output on one night."""

    FINE = "fine"
    CHANGED = "changed"
    NOT_COMPARED = "not-compared"


class Reason(StrEnum):
    """The reason why a subject is in its state. Those from FAILED on make a night incomplete."""

    COMPARED = "compared"  # held to its baseline, and unchanged; a point ran and passed its own checks
    WRONG = "wrong"
    SLOWER = "slower"
    OPEN = "open"  # as slow as when it alarmed
    NOT_THE_CODE = "not-the-code"  # it differs, but the old commit now does the same
    FIRST = "first"  # there is nothing earlier to compare it with
    EXEMPT = "exempt"  # the config, or the kind of value, asks for no verdict
    WAIVED = "waived"  # absent, skipped or negative, and accepted as such
    SPOILED = "spoiled"  # by what is said of its point or of an output
    STAND_IN = "stand-in"  # new, while a series of its point is absent
    FAILED = "failed"  # its trials failed or hung, or may not be compared
    SKIPPED = "skipped"  # the program skipped a whole point, or a benchmark that it used to run
    ABSENT = "absent"  # it is gone or renamed, or no longer gates
    NO_BASELINE = "no-baseline"  # the earlier values are gone, or in another unit or direction
    UNCONFIRMED = "unconfirmed"  # it looks changed, and measuring it again settled nothing
    UNSTEADY = "unsteady"  # an output that differs between trials by more than its tolerance
    NEGATIVE = "negative"  # a series whose value is below 0, which gives no ratio

    @property
    def state(self) -> SubjectState:
        """The state that follows from this reason."""
        if self is Reason.COMPARED:
            return SubjectState.FINE
        return SubjectState.CHANGED if self in _CHANGED else SubjectState.NOT_COMPARED

    @property
    def is_baseline(self) -> bool:
        """Whether later nights may be held to a value with this reason.

        Nothing unchecked ever becomes the normal.
        """
        return self is Reason.SLOWER or self in _CHECKED

    @property
    def alarm(self) -> AlarmKind | None:
        """The kind of alarm that this reason raises, or None if it is known to be harmless."""
        if self in _QUIET:
            return None
        return {Reason.WRONG: AlarmKind.WRONG, Reason.SLOWER: AlarmKind.SLOWER}.get(
            self, AlarmKind.INCOMPLETE
        )


_CHANGED = {Reason.WRONG, Reason.SLOWER, Reason.OPEN, Reason.NOT_THE_CODE}
_CHECKED = {Reason.COMPARED, Reason.OPEN, Reason.NOT_THE_CODE, Reason.FIRST, Reason.EXEMPT}
_QUIET = {*_CHECKED, Reason.WAIVED, Reason.SPOILED, Reason.STAND_IN}


@dataclass(frozen=True, slots=True)
class Statement:
    """One subject's reason on one night, with its explanation in words."""

    reason: Reason
    why: str = ""


@dataclass(frozen=True, slots=True)
class OutcomeGroup:
    """The subjects of which a night says the same."""

    reason: Reason
    why: str = ""
    points: Sequence[str] = ()
    series: Sequence[SeriesKey] = ()
    outputs: Sequence[OutputKey] = ()

    @property
    def subjects(self) -> list[Subject]:
        """The group's points, series and outputs in one list."""
        return [*self.points, *self.series, *self.outputs]

    def __str__(self) -> str:
        names = [str(subject) for subject in self.subjects if subject]
        more = f" and {len(names) - 2:,} more" if len(names) > 2 else ""
        return f"{', '.join(names[:2])}{more}: {self.why}" if names else self.why


def grouped(statuses: Mapping[Subject, Statement]) -> list[OutcomeGroup]:
    """Group the subjects that have the same statement."""
    groups: dict[Statement, list[Subject]] = {}
    for subject, status in statuses.items():
        groups.setdefault(status, []).append(subject)
    return [
        OutcomeGroup(
            status.reason,
            status.why,
            [subject for subject in subjects if isinstance(subject, str)],
            [subject for subject in subjects if isinstance(subject, SeriesKey)],
            [subject for subject in subjects if isinstance(subject, OutputKey)],
        )
        for status, subjects in groups.items()
    ]


def night_state(
    outcomes: Sequence[OutcomeGroup] | None, troubles: Iterable[AlarmKind] = ()
) -> AlarmKind | None:
    """Return the state of a night that has ended, or None if it is fine.

    `troubles` concern no subject, as a failed fetch does. `outcomes` is None where they were not yet kept.
    """
    kinds = {*troubles, *(outcome.reason.alarm for outcome in outcomes or ())}
    if outcomes is not None and not any(o.points and o.reason is Reason.COMPARED for o in outcomes):
        kinds.add(AlarmKind.INCOMPLETE)
    return next((kind for kind in AlarmKind if kind in kinds), None)
