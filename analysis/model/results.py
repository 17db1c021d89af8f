"""The types of a comparison's result. Rendering reads these and decides nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from analysis.model.measurements import Better, Status
from analysis.model.studies import Fleet, Ranking, ReferenceRow, ScalingRow
from analysis.model.trials import MeasuredTrial, Question, Tolerance
from analysis.model.units import is_bytes
from analysis.model.usage import PointUse


class Verdict(StrEnum):
    """What a row says of a variant against its baseline."""

    FASTER = "faster"
    SLOWER = "slower"
    SAME = "same"
    UNSURE = "unsure"
    WRONG = "wrong"
    SKIPPED = "skipped"
    MISSING = "missing"


def verdict_word(verdict: str | None, unit: str, better: Better | None) -> str:
    """Return a verdict as people read it: an amount of bytes is `smaller` or `larger`, and not `faster`."""
    if verdict not in (Verdict.FASTER, Verdict.SLOWER) or not is_bytes(unit):
        return str(verdict or "")
    return "larger" if (verdict == Verdict.FASTER) == (better is Better.HIGHER) else "smaller"


class Evidence(StrEnum):
    """The way that two sides were measured: paired in rounds, or in separate runs."""

    PAIRED = "paired"  # the sides ran in rounds
    SEPARATE = "separate"


@dataclass(frozen=True, slots=True)
class Row:
    """One variant against its baseline, in one metric of one benchmark at one size."""

    benchmark: str
    params: Mapping[str, Any]  # the swept parameters other than the axis
    size: int | None
    metric: str
    unit: str
    better: Better | None
    variant: Any  # the axis value; None with no axis
    baseline_value: float | None
    value: float | None
    speedup: float | None  # the ratio of the two values; above 1 is better
    low: float | None
    high: float | None
    n_baseline: int
    n: int
    verdict: Verdict | None  # None with no axis, or for a metric with no better direction
    reason: str | None = None
    gates: bool = True
    paired: bool = False
    baseline_samples: Sequence[float] = ()  # one value a trial, in `unit`
    samples: Sequence[float] = ()
    needed: int | None = None  # about how many trials a side would settle an `unsure`
    settled: bool | None = None  # more rounds are of no use; None where their number was fixed
    cleared: bool = False  # it is `unsure`, and surely not slower by the limit that a gate fails at

    @property
    def evidence(self) -> Evidence:
        """The kind of evidence behind the verdict."""
        return Evidence.PAIRED if self.paired else Evidence.SEPARATE

    @property
    def is_negative(self) -> bool:
        """Whether it is `unsure` for having a value below 0, which no number of trials would settle."""
        return self.verdict is Verdict.UNSURE and min((*self.baseline_samples, *self.samples), default=0) < 0

    def looks_slower(self, limit: float) -> bool:
        """Return whether it is `unsure`, but seems past the limit by more than noise alone makes likely."""
        if self.verdict is not Verdict.UNSURE or self.value is None or self.baseline_value is None:
            return False
        if not self.speedup:  # from or to 0
            change = self.value - self.baseline_value
            return change < 0 if self.better is Better.HIGHER else change > 0
        return self.speedup * (1 + limit) < 1 and ((self.high or 0) < 1 or self.speedup * (1 + 2 * limit) < 1)


@dataclass(frozen=True, slots=True)
class Estimate:
    """One point's value of one metric, with its 95% interval, apart from any baseline."""

    params: Mapping[str, Any]  # all of the point's swept parameters
    benchmark: str
    size: int | None
    metric: str  # "" for a benchmark or a point that has no numbers at all
    unit: str
    better: Better | None
    gates: bool
    layout: str = ""  # values of different layouts measure different things
    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0  # the trials behind the value, outliers included
    samples: Sequence[float] = ()  # one value a trial, in `unit`; a lone trial has one for each process
    trials: Sequence[MeasuredTrial] = ()  # the one behind each of `samples`
    stalls: bool = False  # the mean of its repeats is clearly worse than their median
    exact: bool = False  # it comes from no clock, and is the same in every trial
    status: Status | None = None  # set exactly when there is no value
    reason: str | None = None  # why there is no value or no interval, and what was left out of them


@dataclass(frozen=True, slots=True)
class Parity:
    """One output of one variant against the baseline's."""

    params: Mapping[str, Any]
    variant: Any
    output: str
    agrees: bool | None  # None: cannot be told, see `reason`
    max_error: float | None
    within: float | None  # share of numbers within tolerance
    exact: float | None  # share of numbers with the same bits
    first_difference: str | None  # such as "step_losses[2].regist"
    baseline_replays: bool | None  # repeats are bit-exact; None with one trial
    replays: bool | None
    reason: str | None = None
    tolerance: Tolerance | None = None  # None: the question's
    could_hide: float | None = None  # the difference that might go unseen, where it agrees within a spread


@dataclass(frozen=True, slots=True)
class SizeRange:
    """Neighbouring message sizes that changed in the same direction."""

    benchmark: str
    params: Mapping[str, Any]
    metric: str
    variant: Any
    verdict: Verdict
    first: int
    last: int
    speedup: float
    unit: str = ""
    better: Better | None = None


@dataclass(frozen=True, slots=True)
class Geomean:
    """A variant's speed-up in one metric over all benchmarks that have one."""

    variant: Any
    metric: str
    speedup: float
    low: float | None
    high: float | None
    benchmarks: int


@dataclass(frozen=True, slots=True)
class Comparison:
    """The whole answer to a question: rows, checks of outputs, warnings and an exit status."""

    question: Question
    rows: Sequence[Row]
    parity: Sequence[Parity] = ()
    ranges: Sequence[SizeRange] = ()
    geomeans: Sequence[Geomean] = ()
    warnings: Sequence[str] = ()
    exit_status: int = 0  # 1: wrong, or slower past `fail_over`; 3: incomplete
    confirm: str | None = None  # the command that measures its doubtful rows again, in rounds
    scaling: Sequence[ScalingRow] = ()  # line by line, each by ascending count
    fleet: Fleet | None = None
    ranking: Ranking | None = None
    references: Sequence[ReferenceRow] = ()
    usage: Sequence[PointUse] = ()  # of the points whose trials were measured
