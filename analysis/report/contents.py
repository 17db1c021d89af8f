"""Everything that a report shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from analysis.model.profiles import Explanation
from analysis.model.results import Comparison
from analysis.model.trials import MeasuredPoint
from analysis.report.advice import Advice


class Tone(StrEnum):
    """Whether an answer is good news, bad news, in doubt or of no concern. It sets the colour."""

    GOOD = "good"
    BAD = "bad"
    DOUBT = "doubt"
    QUIET = "quiet"


class Example(NamedTuple):
    """One case behind an answer, with its address in the page if it has one."""

    where: str
    what: str
    link: str = ""


@dataclass(frozen=True, slots=True)
class KeyAnswer:
    """One of the questions at the top of a report, with its answer and the section that says more."""

    question: str
    tone: Tone
    short: str
    detail: str
    examples: Sequence[Example] = ()
    section: str = "results"

    @property
    def link(self) -> str:
        """The address in the page of its first example, or else of its section."""
        return (self.examples and self.examples[0].link) or f"#{self.section}"


@dataclass(frozen=True, slots=True)
class FailedPoint:
    """A point whose trials failed: why, the end of its log, and the commands that help."""

    params: Mapping[str, Any]
    cause: str
    detail: str
    log: str
    tail: str
    advice: Sequence[Advice]


@dataclass(frozen=True, slots=True)
class Usage:
    """The most that any trial of a point used, against what it asked for. Bytes and seconds."""

    params: Mapping[str, Any]
    memory: int | None
    memory_requested: int | None
    time: float | None
    time_requested: float | None


@dataclass(frozen=True, slots=True)
class Notice:
    """A finding that a sweep cannot show by itself, and that stands above its report."""

    tone: Tone
    heading: str
    text: str
    page: str  # the path of the page that says more


@dataclass(frozen=True, slots=True)
class Report:
    """A comparison, with the points and the facts about the run that are shown beside it."""

    title: str
    comparison: Comparison
    points: Sequence[MeasuredPoint]
    running: bool = False  # drawn before every trial had ended
    failures: Sequence[FailedPoint] = ()
    if_wrong: Sequence[Advice] = ()  # the commands that help after its wrong answers
    usage: Sequence[Usage] = ()
    node_hours: float | None = None
    facts: Mapping[str, str] = field(default_factory=dict)  # command, start time, where it ran
    explanations: Sequence[Explanation] = ()
    notice: Notice | None = None
