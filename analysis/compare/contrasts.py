"""The two samples behind a row, and what is concluded from them."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from analysis.model.measurements import Better
from analysis.model.results import Verdict


class Runs(NamedTuple):
    """Two runs made apart. The rows that share this show together how far such runs differ."""

    suite: Hashable
    most_drift: float


class Means(NamedTuple):
    """Each trial's mean, beside the median that a `Contrast` holds."""

    baseline: Sequence[float]
    variant: Sequence[float]
    steps: tuple[float, float] = (0.0, 0.0)


class Contrast(NamedTuple):
    """The two samples behind one row, and how to test them.

    Values are finite and not negative. It is a tuple, since there can be hundreds of thousands.
    """

    baseline: Sequence[float]
    variant: Sequence[float]
    better: Better = Better.LOWER
    metric: str = ""  # rows of one metric share what they know about variance
    gates: bool = True
    paired: bool = False
    steps: tuple[float, float] = (0.0, 0.0)  # the last digit or tick on each side; positive if a value is 0
    device_noise: float = 0.0  # what the sides' nodes or GPUs, or their lone runs, may differ by
    shown: tuple[float, float] | None = None  # the two values to show, where they are not geometric means
    runs: Runs | None = None  # None where the sides met the same conditions, as in rounds
    means: Means | None = None
    mixture: str | None = None  # what shows that the repeats are of several things
    hides_memory: bool = False  # the values may be the peaks of the processes that started the trials

    @property
    def trials(self) -> int:
        """The number of trials on the side that has fewer."""
        return min(len(self.baseline), len(self.variant))

    @property
    def blind_spot(self) -> str | None:
        """Why equal values would not show that nothing has changed, if they would not."""
        if self.hides_memory:
            return "the peaks are those of the launcher's own processes, which are larger"
        return self.mixture


class Judgement(NamedTuple):
    """One row's values, speed-up, interval and verdict."""

    baseline_value: float
    value: float
    speedup: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    reason: str | None = None
    needed: int | None = None
    by_means: bool = False  # the values and the verdict come from the contrast's `means`
    widest: tuple[float, float] | None = None  # the ends of its intervals by median, mean and every trial
    settled: bool = False  # more trials are of no use
    cleared: bool = False  # as in a `Row`


def noted(found: Judgement, note: str | None) -> Judgement:
    """Return the judgement with a note after its reason."""
    return found._replace(reason="; ".join(filter(None, [found.reason, note])))
