"""The decisions of a bisection: which commits to measure next, and which of them explain a change."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from analysis.model.results import Verdict
from launcher.bisect.findings import Blame, Fault, Slowdown, log_slowdown
from launcher.bisect.pair_result import Pair
from launcher.bisect.rounds import Purpose, RoundsRule, search_rule
from launcher.bisect.series import SeriesKey
from launcher.bisect.symptoms import Mark, Slower, Symptom

MORE_ROUNDS = 4  # times as many, in the search that follows a failed check
MOST_SEARCHES = 12  # for one symptom; a change that is spread over many commits has no end of steps

# Measures these points at an older and a newer commit, with this many times the usual rounds.
Measure = Callable[[str, str, Collection[str], int, RoundsRule | None], Pair]


@dataclass(frozen=True, slots=True)
class SearchStep:
    """One measurement of a bisection."""

    commit: str
    against: str
    mark: Mark
    sweep: str | None


@dataclass(slots=True)
class Search:
    """A bisection's search, which goes on until the steps that it has found explain the whole change."""

    measure: Measure
    told: Callable[[SearchStep], None] = lambda step: None
    steps: list[SearchStep] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # the commits that were stepped over, and why
    _searches: int = 0

    def explain(self, line: Sequence[str], ends: Pair, symptoms: Sequence[Symptom]) -> list[Blame]:
        """Return the steps behind each symptom, the largest first.

        `line` runs from the good commit to the bad one, and `ends` has compared those two.
        """
        blames: list[Blame] = []
        for symptom in symptoms:
            self._searches = 0
            found = self._explain(line, ends, symptom)
            blames += sorted(found, key=lambda blame: -_size(blame))
        return [replace(blames[0], skipped=dict(self.skipped)), *blames[1:]] if blames else []

    def _explain(self, line: Sequence[str], ends: Pair, symptom: Symptom) -> list[Blame]:
        self._searches += 1
        for effort in (1, MORE_ROUNDS):
            left = narrow(len(line) - 1, self._marker(line, symptom, effort))
            before, after = line[: left.start + 1], line[left.stop :]
            if len(before) == len(after) == 1 and effort == 1:
                own = ends
            else:  # one wrong turn would blame an innocent commit, so the answer is measured by itself
                own = self._judge(before[-1], after[0], symptom, effort, Purpose.STEP)
            if confirmed := symptom.step_mark(own) is Mark.BAD:
                break
        blame = symptom.blame(line[left.start + 1 : left.stop + 1], own, confirmed)

        # Past a commit that takes the step back, the two ends would hide a later one.
        undone = self._undoing(after, symptom, own) if confirmed and isinstance(symptom, Slower) else None
        later = [after[:undone], after[undone:]] if undone else [after]
        rest: list[Blame] = []
        for part, others in (*((part, symptom.after(own)) for part in later), (before, symptom.before())):
            if others and len(part) > 1 and self._searches < MOST_SEARCHES:
                rest += self._explain_rest(part, others)
        if undone:
            since = self._judge(before[-1], after[undone], symptom, 1, Purpose.STEP)
            if rest and symptom.step_mark(since) is Mark.GOOD:
                self.skipped[after[0]] = f"it is worse, but {after[undone][:12]} undoes that"
                return rest
            blame = replace(blame, details=[f"{after[undone][:12]} takes a part of this back."])
        if confirmed:
            return [blame, *rest]
        sure = [other for other in rest if other.confirmed]
        return rest if symptom.explained_by(sure) else [blame, *sure]

    def _undoing(self, after: Sequence[str], symptom: Slower, own: Pair) -> int | None:
        """The place of the commit that takes back a step which is surely larger than the whole change."""
        key, whole = next(iter(symptom.sizes.items()))
        step = own.by_key().get(key)
        has_size = step and (step.high or step.verdict is Verdict.SLOWER)  # one from or to 0 has no interval
        gain = log_slowdown(step.high) - whole if step and has_size else 0.0
        if len(after) < 2 or gain < max(whole / 2, symptom.least(key)):
            return None

        def mark(index: int) -> Mark:
            row = self._judge(after[0], after[index + 1], symptom, 1, Purpose.COMMIT).usable_row(key)
            if row is None:
                return Mark.BROKEN
            if not row.speedup:
                return Mark.BAD if row.verdict is Verdict.FASTER else Mark.GOOD
            return Mark.BAD if math.log(row.speedup) > gain / 2 else Mark.GOOD

        return narrow(len(after) - 1, mark).stop

    def _explain_rest(self, part: Sequence[str], symptom: Symptom) -> list[Blame]:
        """Search a part of the range for further steps.

        Every part gets a look, so what one shows must show again in new rounds before it is searched.
        """
        for effort in (1, MORE_ROUNDS):
            pair = self._judge(part[0], part[-1], symptom, effort, Purpose.REST)
            if not (remaining := symptom.rest(pair)):
                return []
        assert remaining
        return self._explain(part, pair, remaining)

    def _marker(self, line: Sequence[str], symptom: Symptom, effort: int) -> Callable[[int], Mark]:
        """Return the function that measures and marks a commit by its position.

        Every commit is measured against the first, so that small slowdowns add up.
        """

        def mark(index: int) -> Mark:
            commit = line[index + 1]
            pair = self._judge(line[0], commit, symptom, effort, Purpose.COMMIT)
            found = symptom.mark(pair)
            if found is Mark.UNSURE:
                self.skipped[commit] = "too noisy to judge; raise sweep.max_iterations"
            elif found is Mark.BROKEN:
                unchecked = next(iter(pair.unchecked.values()), "it has no usable result")
                self.skipped[commit] = pair.failure or unchecked
            else:
                self.skipped.pop(commit, None)
            return found

        return mark

    def _judge(self, older: str, newer: str, symptom: Symptom, effort: int, purpose: Purpose) -> Pair:
        pair = self.measure(older, newer, symptom.points, effort, search_rule(purpose, symptom))
        if not any(
            (step.against, step.commit, step.sweep) == (older, newer, pair.sweep) for step in self.steps
        ):
            mark = symptom.mark(pair) if purpose is Purpose.COMMIT else symptom.step_mark(pair)
            self.steps.append(SearchStep(newer, older, mark, pair.sweep))
            self.told(self.steps[-1])
        return pair


def _size(blame: Blame) -> float:
    return log_slowdown(blame.slower[0].speedup) if blame.slower else 0.0


def unexplained(ends: Pair, symptoms: Sequence[Symptom], blames: Sequence[Blame]) -> list[str]:
    """Return, in words, what the confirmed steps surely leave of the slowdown."""
    left: dict[Slowdown, float] = {}
    for symptom in (symptom for symptom in symptoms if isinstance(symptom, Slower)):
        for whole in ends.changes(Verdict.SLOWER):
            if whole.series in symptom.sizes and whole.high:
                share = log_slowdown(whole.high) - _most(blames, whole.series)
                if share > symptom.least(whole.series):
                    left[whole] = share
    if not left:
        return []
    worst = max(left, key=lambda key: left[key])
    return [
        f"Beyond the confirmed steps, {worst.series} is at least {worst.worse_by(math.exp(left[worst]))}."
    ]


def _most(blames: Sequence[Blame], series: SeriesKey) -> float:
    """The most that the confirmed steps can add up to."""
    steps = (step for b in blames if b.confirmed and b.found is Fault.SLOWER for step in b.slower)
    return sum(log_slowdown(step.low) for step in steps if step.series == series)


def narrow(count: int, mark: Callable[[int], Mark]) -> range:
    """Bisect `count` positions, of which the last is bad, and return those that may be the first bad one."""
    good, bad = -1, count - 1
    skipped: set[int] = set()
    while left := [index for index in range(good + 1, bad) if index not in skipped]:
        index = _widest(left)
        found = mark(index)
        if found is Mark.GOOD:
            good = index
        elif found is Mark.BAD:
            bad = index
        else:
            skipped.add(index)
    return range(good + 1, bad + 1)


def _widest(left: Sequence[int]) -> int:
    """The middle of the longest run of commits that have not been tried: broken ones come in runs."""
    runs: list[list[int]] = []
    for index in left:
        if not runs or runs[-1][-1] != index - 1:
            runs.append([])
        runs[-1].append(index)
    longest = max(runs, key=len)
    return longest[len(longest) // 2]
