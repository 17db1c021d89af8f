"""What a comparison takes: points, their trials, and the question to answer."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self

from analysis.model.measurements import Better, Finding, Reading, Status
from analysis.model.usage import ResourceUse

DEFAULT_FAIL_OVER = 0.05  # the slowdown that fails `compare` and nights, unless another is set
DEFAULT_MIN_EFFICIENCY = 0.7  # what a scaling study is read against, unless another is set to gate
# The numbers of rounds at which a comparison that adds rounds is looked at.
LOOKS = (5, 6, 7, 8, 10, 12, 14, 17, 20, 24, 28, 34, 40, 48, 56, 68, 80, 113, 160, 226, 320, 453, 640, 1000)
RACE_LOOKS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 48)  # likewise, for a race for the best point

Origin = tuple[int, int]  # the index of a trial in its point, and the process in that trial's files


@dataclass(frozen=True, slots=True)
class FailedAttempt:
    """An earlier attempt at a trial: why it ended, and how long it had run."""

    cause: str
    seconds: float = 0.0
    same_work: bool = True  # it had the code and resources of the attempt that finished


@dataclass(frozen=True, slots=True)
class MeasuredTrial:
    """One finished process, and the conditions that it ran under. Whatever is unknown is None or empty."""

    iteration: int
    reading: Reading
    node: str | None = None  # all its nodes, such as n1+n2
    gpu: str | None = None  # which GPUs of the first node
    round: str | None = None  # trials with the same key ran back to back in one allocation, and are paired
    provenance: Mapping[str, str] = field(default_factory=dict)  # commit, device name, library versions
    asked: Mapping[str, str] = field(default_factory=dict)  # the resources that bear on its speed
    granted: Mapping[str, str] = field(
        default_factory=dict
    )  # those of which it got another amount, or "none"
    seconds: float | None = None
    earlier: Sequence[FailedAttempt] = ()
    changed_files: Sequence[str] = ()  # inputs that were not frozen, and had changed by the time it ended
    retest: int = 0  # the pass that measured its nodes again; 0 for the first
    usage: ResourceUse | None = None
    old_code: str | None = None  # the code that it ran, if its point has had other code since
    memory_is_hidden: bool = False  # its `peak_memory` may be that of the process that started it

    @property
    def had(self) -> Mapping[str, str]:
        """The resources that it really had."""
        return {name: value for name, value in {**self.asked, **self.granted}.items() if value != "none"}


@dataclass(frozen=True, slots=True)
class MeasuredPoint:
    """One combination of the swept parameters, with its finished trials."""

    params: Mapping[str, Any]  # the swept parameters, as JSON values
    trials: Sequence[MeasuredTrial]
    benchmark: str = ""  # the name for series that have none
    expected: int | None = None  # trials that were planned; fewer make the comparison incomplete
    failure: str | None = None  # why trials are missing
    skipped: str | None = None  # why the point was never meant to run
    parity: Mapping[str, "Tolerance"] = field(default_factory=dict)  # as a baseline, over the question's
    asked: Mapping[str, str] = field(default_factory=dict)  # the resources that it asks for now
    program: str = ""  # equal for points that run the same command from the same code
    stopped: bool = False  # it was ended early, while other points may have gone on
    wrong: Sequence[Finding] = ()  # wrong answers beyond those in `trials`, as of attempts that failed
    infeasible: str | None = None  # why it cannot run as it is configured; a ranking takes that for an answer
    untested: str | None = None  # why its nodes could not be had
    away: bool = False  # that was since they took no jobs at all
    node_kind: str = ""  # equal for nodes that Slurm describes alike
    references: Mapping[str, "Reference"] = field(default_factory=dict)  # by metric
    given_up: Sequence[str] = ()  # the last cause of each trial that failed for good, such as "timeout"
    extracted: Sequence[str] = ()  # the metrics of its job.extract that gate by default

    @property
    def wrong_answers(self) -> list[Finding]:
        """All that its program has reported as wrong, in finished trials or not."""
        findings = (finding for trial in self.trials for finding in trial.reading.findings)
        return [*(finding for finding in findings if finding.status is Status.WRONG), *self.wrong]


@dataclass(frozen=True, slots=True)
class Tolerance:
    """The limits within which two numbers agree: |a - b| <= abs + rel * max(|a|, |b|)."""

    abs: float = 0.0
    rel: float = 0.0


@dataclass(frozen=True, slots=True)
class Reference:
    """A fixed value that a metric may be worse than by no more than the share `tolerance`."""

    value: float
    unit: str = ""  # empty: the metric's own
    tolerance: float = 0.0
    better: Better | None = None  # None: the metric's own direction
    size: int | None = None  # None: the best of a curve's sizes


class Scaling(StrEnum):
    """Whether the work stays the same as the count grows, or grows with it."""

    STRONG = "strong"
    WEAK = "weak"


class Each(StrEnum):
    """What a study of every node runs its point on."""

    NODE = "node"
    PAIR = "pair"


@dataclass(frozen=True, slots=True)
class Goal:
    """What points are ranked by."""

    metric: str | None = None  # None: the first that gates
    where: tuple[str, ...] = ()  # conditions, such as val_acc>0.85
    over: tuple[str, ...] = ()  # parameters whose values are pooled as repeats


@dataclass(frozen=True, slots=True)
class Stopping:
    """The terms on which rounds are added until a comparison is settled. Its verdicts must allow for them."""

    last_look: int  # the most rounds, as first planned
    variants: int = 1  # all points of the sweep that are held against a baseline
    fail_over: float | None = None  # a slowdown is settled only once it is known on which side of this it is
    gate_only: bool = False  # a row is also settled once it is surely not slower by `fail_over`


@dataclass(frozen=True, slots=True)
class Question:
    """What to compare with what, and by which limits."""

    axis: str | None = None  # None: list the values without verdicts
    baseline: Any = None  # exactly one of the axis's values
    parity: Mapping[str, Tolerance] = field(default_factory=dict)  # by output name; empty: not checked
    metrics: Sequence[str] | None = None  # the metrics that gate; None: each series says
    threshold: float = 0.02
    device_noise: float = 0.08
    fail_over: float | None = None
    can_pair: bool = True  # whether the sides could run in one allocation
    stopping: Stopping | None = None  # None: the number of trials was fixed beforehand
    carried_status: int = 0  # of a comparison that this one repeats in part: 1 if wrong, 3 if incomplete
    parity_axis: str | None = None  # the axis along which the outputs must agree
    zipped: tuple[tuple[str, ...], ...] = ()  # each holds parameters that move together
    # At most one of these three is set. It makes the question a study, in which rows get no verdicts.
    scaling: Scaling | None = None
    each: Each | None = None
    best: Goal | None = None
    count_axis: str | None = None  # the parameter that a scaling study is along
    min_efficiency: float | None = None  # the efficiency below which a scaling study fails

    @property
    def is_study(self) -> bool:
        """Whether it asks how the points scale, which node is slow, or which point is best."""
        return bool(self.scaling or self.each or self.best)

    @property
    def is_gate(self) -> bool:
        """Whether it only asks if a change may be merged, as `--against` does."""
        return bool(self.stopping and self.stopping.gate_only)

    def plain(self) -> Self:
        """Return the question without its study."""
        return replace(self, scaling=None, count_axis=None, min_efficiency=None, each=None, best=None)

    def moving_with(self, key: str | None) -> tuple[str, ...]:
        """Return a parameter and those that are zipped with it."""
        return next((keys for keys in self.zipped if key in keys), (key,) if key else ())

    @property
    def meant_to_differ(self) -> list[str]:
        """The parameters that change a study's outputs by design: pooled ones, and a weak study's count."""
        weak = [self.count_axis] if self.scaling is Scaling.WEAK and self.count_axis else []
        return [*(self.best.over if self.best else ()), *weak]

    def checked_axis(self, swept: Collection[str]) -> str | None:
        """Return the parameter along which a study's outputs must agree, if there is one."""
        axis = self.axis if self.each else self.parity_axis
        differs = any(axis in self.moving_with(key) for key in self.meant_to_differ)
        return axis if axis in swept and not differs else None

    def shared(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Return the parameters that a point has in common with all that it is held against."""
        moving = params if self.best else self.moving_with(self.axis)
        return {name: value for name, value in params.items() if name not in moving}
