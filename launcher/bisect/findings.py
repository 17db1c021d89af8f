"""What pairs and bisections find, and its wording. Nights save these, so fields may only be added."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

from analysis.model.labels import plain
from analysis.model.measurements import Better
from analysis.model.results import Row, Verdict, verdict_word
from analysis.model.units import is_bytes
from analysis.report import formatting
from launcher.bisect.series import SeriesKey, series_key

MAX_LINES = 12  # of one list
MAX_STEP_LINES = 3  # of one commit's own step
MAX_TEXT = 500
LARGE = 2  # from this ratio on, a change is written as a factor
FROM_ZERO = 100.0  # stands for the logarithm of a ratio with 0 in it


def factor(ratio: float) -> str:
    """Spell a ratio as a factor, such as `2.5x` or `54x`."""
    return f"{ratio:,.0f}x" if ratio >= 9.95 else f"{ratio:.1f}x"


def log_slowdown(speedup: float | None) -> float:
    """Return the logarithm of the slowdown that a speed-up stands for.

    With no speed-up, it is `FROM_ZERO`.
    """
    return -math.log(speedup) if speedup else FROM_ZERO


@dataclass(frozen=True, slots=True)
class Slowdown:
    """The change of one series between two measurements. A speed-up below 1 is a slowdown."""

    series: SeriesKey
    speedup: float | None
    low: float | None
    high: float | None
    unit: str = ""  # this and the rest are unknown in older nights
    better: Better | None = None
    baseline_value: float | None = None
    value: float | None = None

    @classmethod
    def of(cls, row: Row) -> Self:
        """Return the change that a comparison's row shows."""
        values = row.baseline_value, row.value
        return cls(series_key(row), row.speedup, row.low, row.high, row.unit, row.better, *values)

    @property
    def worse(self) -> str:
        """The word for a change of this series for the worse, such as `slower` or `larger`."""
        return verdict_word(Verdict.SLOWER, self.unit, self.better)

    def worse_by(self, ratio: float) -> str:
        """Spell a ratio by which the series is worse, such as `8.0% worse`, `54x slower` or `3.0x larger`."""
        if round(ratio, 2) < LARGE:
            return f"{ratio - 1:.1%} {'larger' if self.worse == 'larger' else 'worse'}"
        return f"{factor(ratio)} {self.worse}"

    @property
    def amount(self) -> str:
        """The change in words."""
        if self.speedup:
            return self.worse_by(1 / self.speedup)
        if self.baseline_value is None or self.value is None:
            return "worse, from or to 0"
        before, after = formatting.quantities(self.unit, self.baseline_value, self.value)
        return plain(f"worse, from {before} to {after}")

    @property
    def estimate(self) -> str:
        """The speed-up with its interval, or for bytes the ratio of the sizes. Empty if there is none."""
        if not self.speedup:
            return ""
        ratio, low, high = self.speedup, self.low, self.high
        if not is_bytes(self.unit):
            return f"speed-up {formatting.speedup(ratio)}, {formatting.interval(low, high)}"
        if self.better is not Better.HIGHER:
            ratio, low, high = 1 / ratio, 1 / high if high else None, 1 / low if low else None
        return f"{formatting.speedup(ratio)} the size, {formatting.interval(low, high)}"

    @property
    def size(self) -> str:
        """The change in words, with its interval."""
        return f"{self.amount} ({self.estimate})" if self.speedup else self.amount

    def __str__(self) -> str:
        return f"{self.series}: {self.size}"


def worse_words(slowdowns: Iterable[Slowdown], conjunction: str = "and") -> str:
    """Return the words for these changes, such as `slower` or `slower and larger`."""
    words = sorted({slowdown.worse for slowdown in slowdowns}, key=lambda word: (word != "slower", word))
    return f" {conjunction} ".join(words)


@dataclass(frozen=True, slots=True)
class SlowerFunction:
    """A function whose time changed with a slowdown: its seconds, and the interval of their difference."""

    function: str
    file: str
    baseline_seconds: float
    seconds: float
    low: float
    high: float

    def __str__(self) -> str:
        change = f"{self.seconds - self.baseline_seconds:+.3g} s ({self.low:+.3g} to {self.high:+.3g})"
        name = formatting.join(formatting.shorten(self.function, 200), self.file and f"({self.file})")
        return plain(f"{change} in {name}, from {self.baseline_seconds:.3g} s")


@dataclass(frozen=True, slots=True)
class TopFunctions:
    """What profiles of two commits show: the functions that changed most, and sentences that qualify them."""

    functions: Sequence[SlowerFunction] = ()
    notes: Sequence[str] = ()

    @property
    def lines(self) -> list[str]:
        """The functions and then the notes, a line each."""
        return few([*map(str, self.functions), *self.notes], 2 * MAX_LINES)


class Fault(StrEnum):
    """The kinds of fault that a bisection looks for, in the order that its answers are listed."""

    WRONG = "wrong"
    SLOWER = "slower"
    BROKEN = "broken"


@dataclass(frozen=True, slots=True)
class Blame:
    """One step that a bisection found. The commit behind it is one of `candidates`, oldest first."""

    candidates: Sequence[str]
    subject: str = ""  # of the only candidate
    confirmed: bool = False  # the candidates, against the commit before them, are bad by themselves
    skipped: Mapping[str, str] = field(default_factory=dict)  # commits that were stepped over, and why
    found: Fault | None = None
    slower: Sequence[Slowdown] = ()  # its own step, against the commit before it
    details: Sequence[str] = ()  # what it gets wrong or breaks
    profile: TopFunctions | None = None  # of its own step, with --explain

    @property
    def commit(self) -> str | None:
        """The blamed commit, or None if there are several candidates."""
        return self.candidates[0] if len(self.candidates) == 1 else None

    def concerns(self, series: SeriesKey) -> bool:
        """Return whether its step is in this series, or is not known."""
        return not self.slower or any(step.series == series for step in self.slower)

    def __str__(self) -> str:
        first, last = self.candidates[0][:12], self.candidates[-1][:12]
        name = (
            f"commit {first}" if self.commit else f"one of {len(self.candidates)} commits, {first} to {last}"
        )
        return name if self.confirmed else f"{name} (not confirmed)"


def blame_lines(blames: Sequence[Blame]) -> list[str]:
    """Return lines that name each blamed commit, and under it what that commit does by itself."""
    lines = [f"{len(blames)} steps were found, the largest first."] if len(blames) > 1 else []
    for blame in blames:
        first, last = blame.candidates[0][:12], blame.candidates[-1][:12]
        doubt = "" if blame.confirmed else " (not confirmed)"
        if not blame.commit:
            which = "A bad commit" if len(blames) > 1 else "The first bad commit"
            lines.append(f"{which} is one of the {len(blame.candidates)} from {first} to {last}{doubt}.")
        elif blame.confirmed:
            which = "Bad commit" if len(blames) > 1 else "First bad commit"
            lines.append(f"{which}: {first} {plain(blame.subject)}")
        else:
            lines.append(f"The search ends at {first}{doubt} {plain(blame.subject)}")
            gradual = "gradual, or noisy" if blame.found is not Fault.BROKEN else "not there in every run"
            lines.append(f"  Beside its parent, that commit is not shown to be bad: the change is {gradual}.")
        lines += [f"  {line}" for line in few([*map(str, blame.slower), *blame.details], MAX_STEP_LINES)]
        lines += [f"  {line}" for line in blame.profile.lines] if blame.profile else []
    skipped = [(commit, why) for blame in blames for commit, why in blame.skipped.items()]
    return lines + few([f"Stepped over {commit[:12]}: {plain(why)}" for commit, why in skipped])


def with_baseline(reason: str | None, baseline: str) -> str:
    """Return the reason why an output differs, with the name of what it was held to."""
    return f"{reason or 'it differs'} (baseline: {baseline})"


def few(lines: Sequence[str], most: int = MAX_LINES) -> list[str]:
    """Return the first `most` lines, each shortened, and then a count of the rest."""
    more = [f"and {len(lines) - most:,} more"] if len(lines) > most else []
    return [*(formatting.shorten(line, MAX_TEXT) for line in lines[:most]), *more]
