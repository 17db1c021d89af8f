"""How the bad end of a bisection differs from the good one, and whether a measured commit does too."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from analysis.compare.comparison import fails
from analysis.model.results import Row, Verdict
from launcher.bisect.findings import Blame, Fault, log_slowdown
from launcher.bisect.pair_result import FEWEST_ROUNDS, Pair, reported_wrong
from launcher.bisect.series import SeriesKey, point_key, series_key

# Shares of the whole slowdown. A commit is bad from the first on, which is less than a half so that the
# commits between two equal steps do not lie on the line. A good one surely has less than the second.
BAD_SHARE, MOST_SHARE = 0.4, 0.75


class Mark(StrEnum):
    """The verdict of a bisection on one commit."""

    GOOD = "good"
    BAD = "bad"
    UNSURE = "unsure"
    BROKEN = "broken"  # it cannot be judged


class Symptom(ABC):
    """One kind of difference between two commits."""

    @property
    @abstractmethod
    def points(self) -> Collection[str]:
        """The points that show it."""

    @abstractmethod
    def mark(self, pair: Pair) -> Mark:
        """Return whether a commit, measured against the good end, has the symptom."""

    @abstractmethod
    def blame(self, candidates: Sequence[str], own: Pair, confirmed: bool) -> Blame:
        """Return the blame for these commits.

        `own` has measured the candidates against the commit before them.
        """

    @abstractmethod
    def after(self, own: Pair) -> "Symptom | None":
        """Return what to look for in the commits after a step, if anything."""

    @abstractmethod
    def rest(self, pair: Pair) -> "Symptom | None":
        """Return as much of the symptom as a part of the range shows, if any."""

    def before(self) -> "Symptom | None":
        """Return what may hide in the commits that were marked good, if anything."""
        return None

    def step_mark(self, pair: Pair) -> Mark:
        """Return whether a part of the range has enough of the symptom to be named."""
        return self.mark(pair)

    def explained_by(self, blames: Sequence[Blame]) -> bool:
        """Return whether these steps account for the symptom."""
        return bool(blames)


@dataclass(frozen=True, slots=True)
class Slower(Symptom):
    """Series that are slower. One search follows the first, and what it leaves is searched next."""

    sizes: Mapping[SeriesKey, float]  # the logarithm of each slowdown, the clearest first
    limit: float

    @property
    def points(self) -> set[str]:
        """The points of the slower series."""
        return {key.point for key in self.sizes}

    def least(self, key: SeriesKey) -> float:
        """Return the smallest step of a series that is worth naming."""
        return min(self.sizes[key] * (1 - MOST_SHARE), math.log1p(self.limit) or math.inf)

    def mark(self, pair: Pair) -> Mark:
        """Mark a commit as bad once it has `BAD_SHARE` of the first series' slowdown."""
        key, whole = next(iter(self.sizes.items()))
        row = pair.usable_row(key)
        if row is None:
            return Mark.BROKEN
        size = log_slowdown(row.speedup)
        if row.verdict is Verdict.SLOWER and size > whole * BAD_SHARE:
            return Mark.BAD
        if key.point in pair.doubts:
            return Mark.BROKEN
        if row.verdict in (Verdict.FASTER, Verdict.SAME) or row.value == row.baseline_value:
            return Mark.GOOD
        small = size <= whole * BAD_SHARE and log_slowdown(row.low) < whole * MOST_SHARE
        return Mark.GOOD if small else Mark.UNSURE

    def step_mark(self, pair: Pair) -> Mark:
        """Mark a part of the range as bad if any series has a step in it that is worth naming."""
        return Mark.BAD if self.rest(pair) else self.mark(pair)

    def blame(self, candidates: Sequence[str], own: Pair, confirmed: bool) -> Blame:
        """Return the blame for these commits, with their own slowdowns."""
        return Blame(candidates, confirmed=confirmed, found=Fault.SLOWER, slower=own.changes(Verdict.SLOWER))

    def after(self, own: Pair) -> Symptom:
        """Return the same symptom, since later commits may add to a slowdown."""
        return self

    def before(self) -> Symptom:
        """Return the same symptom, since a good commit may have a small share of it."""
        return self

    def rest(self, pair: Pair) -> Symptom | None:
        """Return the series that are slower in this pair by enough to be named, if any."""
        return _slower([row for row in self.large(pair) if row.verdict is Verdict.SLOWER], self.limit)

    def explained_by(self, blames: Sequence[Blame]) -> bool:
        """Return whether these steps add up to most of the first series' slowdown."""
        key, whole = next(iter(self.sizes.items()))
        steps = [step for blame in blames for step in blame.slower if step.series == key]
        return sum(log_slowdown(step.speedup) for step in steps) > whole * MOST_SHARE

    def large(self, pair: Pair) -> list[Row]:
        """Return the rows of its series that look slower by enough to be named."""
        rows = [row for row in pair.rows if series_key(row) in self.sizes]
        return [row for row in rows if log_slowdown(row.speedup) > self.least(series_key(row))]


@dataclass(frozen=True, slots=True)
class Wrong(Symptom):
    """Answers that are wrong, by the program's own word or against the good commit's."""

    parts: Collection[tuple[str, str]]  # each a point and a benchmark
    silent: Collection[str] = ()  # points that only differ; the program's own word is another fault there

    @property
    def points(self) -> set[str]:
        """The points with a wrong answer."""
        return {point for point, _ in self.parts}

    def mark(self, pair: Pair) -> Mark:
        """Mark a commit as bad if any of the answers is wrong, and as good only if all could be checked."""
        if self.rest(pair):
            return Mark.BAD
        rows = [row for row in pair.rows if _part(row) in self.parts]
        unmeasured = {_part(row) for row in rows} - {_part(row) for row in rows if row.value is not None}
        unknown = {*pair.doubts, *pair.unchecked, *self._otherwise_wrong(pair)}
        if not rows or unmeasured or self.points & unknown:
            return Mark.BROKEN
        return Mark.GOOD

    def blame(self, candidates: Sequence[str], own: Pair, confirmed: bool) -> Blame:
        """Return the blame for these commits, with what they get wrong."""
        return Blame(candidates, confirmed=confirmed, found=Fault.WRONG, details=reasons(own.wrong))

    def after(self, own: Pair) -> Symptom | None:
        """Return the answers that a step left right, if it made others wrong."""
        others = set(self.parts) - _wrong_parts(own)
        return replace(self, parts=others) if others and others != set(self.parts) else None

    def rest(self, pair: Pair) -> Symptom | None:
        """Return those of the answers that are wrong in this pair, if any."""
        other = self._otherwise_wrong(pair)
        parts = {part for part in _wrong_parts(pair) & set(self.parts) if part[0] not in other}
        return replace(self, parts=parts) if parts else None

    def _otherwise_wrong(self, pair: Pair) -> set[str]:
        return set(self.silent).intersection(reported_wrong(pair.newer.values()))


@dataclass(frozen=True, slots=True)
class Broken(Symptom):
    """Points that no longer build or run. A commit that fails in another way cannot be judged."""

    causes: Mapping[str, str]  # by point

    @property
    def points(self) -> set[str]:
        """The points that fail."""
        return set(self.causes)

    def mark(self, pair: Pair) -> Mark:
        """Mark a commit as bad if a point fails with the same cause, and as good only if all ran."""
        if self.rest(pair):
            return Mark.BAD
        ran = all(
            point in pair.newer and not pair.newer[point].failure and point not in pair.doubts
            for point in self.causes
        )
        return Mark.GOOD if ran else Mark.BROKEN

    def step_mark(self, pair: Pair) -> Mark:
        """Mark as `mark` does, but as unsure if only a few trials failed.

        A program that fails now and then may do so on one side by chance.
        """
        mark = self.mark(pair)
        failed = [pair.newer[point] for point in self.causes if point in pair.broken]
        if mark is Mark.BAD and all((p.expected or 0) - len(p.trials) < FEWEST_ROUNDS for p in failed):
            return Mark.UNSURE
        return mark

    def blame(self, candidates: Sequence[str], own: Pair, confirmed: bool) -> Blame:
        """Return the blame for these commits, with what they break."""
        return Blame(candidates, confirmed=confirmed, found=Fault.BROKEN, details=reasons(own.broken))

    def after(self, own: Pair) -> Symptom | None:
        """Return the points that a step left running, if it broke others."""
        others = {point: cause for point, cause in self.causes.items() if point not in own.broken}
        return Broken(others) if others and others != self.causes else None

    def rest(self, pair: Pair) -> Symptom | None:
        """Return those of the points that fail in this pair with the same cause, if any."""
        causes = {point: cause for point, cause in _causes(pair).items() if self.causes.get(point) == cause}
        return Broken(causes) if causes else None


def symptoms(ends: Pair, limit: float) -> dict[Fault, Symptom]:
    """Return how the newer commit of a pair is wrong, slower or broken.

    Slowdowns under `limit` count only where nothing else is amiss.
    """
    found: dict[Fault, Symptom] = {}
    if parts := _wrong_parts(ends):
        found[Fault.WRONG] = Wrong(parts, ends.newer.keys() - reported_wrong(ends.newer.values()).keys())
    rows = [row for row in ends.rows if row.verdict is Verdict.SLOWER and row.gates]
    large = [row for row in rows if fails(row, limit)]
    if slower := _slower(large if large or parts or ends.broken else rows, limit):
        found[Fault.SLOWER] = slower
    if ends.broken:
        found[Fault.BROKEN] = Broken(_causes(ends))
    return found


def within(pair: Pair, points: Collection[str], series: Collection[SeriesKey] = ()) -> Pair:
    """Return the part of a pair that concerns these points or series."""
    rows = [row for row in pair.rows if point_key(row.params) in points or series_key(row) in series]
    return replace(pair, rows=rows, broken={p: why for p, why in pair.broken.items() if p in points})


def reasons(by_point: Mapping[str, str]) -> list[str]:
    """Return a line for each point and its reason."""
    return [f"{point}: {reason}" if point else reason for point, reason in by_point.items()]


def exception_in(failure: str) -> str:
    """Return the last exception that a failure's text names, such as `KeyError`, or an empty text."""
    return "".join(re.findall(r"\b[A-Z]\w*(?:Error|Exception)(?=:)", failure)[-1:])


def _slower(rows: Sequence[Row], limit: float) -> Slower | None:
    clearest = sorted(rows, key=lambda row: row.high or 0)
    return Slower({series_key(row): log_slowdown(row.speedup) for row in clearest}, limit) if rows else None


def _part(row: Row) -> tuple[str, str]:
    return point_key(row.params), row.benchmark


def _wrong_parts(pair: Pair) -> set[tuple[str, str]]:
    return {_part(row) for row in pair.rows if row.verdict is Verdict.WRONG}


def _causes(pair: Pair) -> dict[str, str]:
    """Return each broken point's cause, such as `build` or `signal`, and any exception that it ended with."""
    return {point: f"{why.partition(':')[0]} {exception_in(why)}" for point, why in pair.broken.items()}
