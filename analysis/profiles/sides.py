"""The profiled trials of two sides, and the interval of any difference between them."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from analysis.compare.conditions import match_all
from analysis.compare.statistics import Floats, margin, standard_error
from analysis.model.profiles import Function, FunctionKind, Profile, ProfiledTrial, Stack
from analysis.profiles.stacks import as_idle, is_wait, seconds_by_function

FEWEST_TRIALS = 3  # a side
NEGLIGIBLE = 0.005  # a function with less of the time may be on one side only by chance
FALSE_ALARMS = 0.025  # the chance that any of a table's intervals misses; functions and ranks have one each

Measure = Callable[[Profile], Sequence[float]]


@dataclass(frozen=True, slots=True)
class SideDifference:
    """Both sides' means of some numbers of seconds, and half the width of each difference's interval."""

    baseline: Floats
    variant: Floats
    reach: Floats

    @property
    def change(self) -> Floats:
        """The variant's seconds less the baseline's."""
        return self.variant - self.baseline

    def exceeds(self, least: float = 0.0) -> np.ndarray:
        """Return which changes are beyond their noise, and at least this many seconds."""
        return np.asarray((abs(self.change) > self.reach) & (abs(self.change) >= least))


@dataclass(frozen=True, slots=True)
class Sides:
    """The trials of the baseline and of the variant. If `paired`, those at one place shared a round."""

    baseline: Sequence[ProfiledTrial]
    variant: Sequence[ProfiledTrial]
    paired: bool

    @classmethod
    def of(cls, baseline: Sequence[ProfiledTrial], variant: Sequence[ProfiledTrial]) -> "Sides":
        """Pair the trials by round where enough ran in rounds, and spell their functions alike."""
        pairs = match_all([t.measured for t in baseline], [t.measured for t in variant]).pairs
        if paired := len(pairs) >= FEWEST_TRIALS:
            baseline, variant = [baseline[i] for i, _ in pairs], [variant[j] for _, j in pairs]
        sides = cls(baseline, variant, paired)
        if alike := _idle_alike(mean_stacks([*baseline, *variant])):
            sides = sides._respelled(lambda stack: alike.get(stack, stack))
        if len({_names_classes(trial) for trial in (*baseline, *variant)} - {None}) > 1:
            functions = seconds_by_function(mean_stacks([*baseline, *variant]))
            sides = sides.renamed({f: f._replace(name=f.name.rpartition(".")[2]) for f in functions})
        return sides.renamed(_moved(mean_stacks(sides.baseline), mean_stacks(sides.variant)))

    def renamed(self, names: Mapping[Function, Function]) -> "Sides":
        """Return the sides with other names for some functions."""
        return self._respelled(lambda stack: tuple(names.get(f, f) for f in stack)) if names else self

    def _respelled(self, spell: Callable[[Stack], Stack]) -> "Sides":
        def profile(old: Profile) -> Profile:
            stacks: dict[Stack, float] = defaultdict(float)
            for stack, seconds in old.stacks.items():
                stacks[spell(stack)] += seconds
            return replace(old, stacks=stacks)

        def side(trials: Sequence[ProfiledTrial]) -> list[ProfiledTrial]:
            return [replace(t, ranks={rank: profile(p) for rank, p in t.ranks.items()}) for t in trials]

        return replace(self, baseline=side(self.baseline), variant=side(self.variant))

    def by_rank(self, measure: Measure) -> tuple[Floats, Floats]:
        """Return each side's numbers, by trial, rank and place in what `measure` gives."""
        first, second = (
            np.array([[measure(trial.ranks[rank]) for rank in sorted(trial.ranks)] for trial in side], float)
            for side in (self.baseline, self.variant)
        )
        return first, second

    def difference(self, measure: Measure, sampled: bool = True) -> SideDifference:
        """Compare the ranks' mean of each number that `measure` gives. Unless `sampled`, it is exact."""
        first, second = self.by_rank(measure)
        ranks = max(first.shape[1], second.shape[1])
        return self.between(first.mean(axis=1), second.mean(axis=1), self.grain / ranks if sampled else 0.0)

    @property
    def rank_counts(self) -> tuple[int, int]:
        """The number of profiled ranks in the baseline and in the variant."""
        return len(self.baseline[0].ranks), len(self.variant[0].ranks)

    @property
    def grain(self) -> float:
        """The seconds that one sample stands for."""
        trials = (*self.baseline, *self.variant)
        return float(np.mean([profile.sample_seconds for t in trials for profile in t.ranks.values()]))

    def between(self, first: Floats, second: Floats, grain: float) -> SideDifference:
        """Compare numbers by trial and column, with intervals that all hold together, by Bonferroni's rule.

        A few trials can agree by chance, so none is narrower than counting samples of `grain` seconds allows.
        """
        level = FALSE_ALARMS / max(first.shape[1], 1)
        counts = np.array([len(first), len(second)], float)
        means = np.column_stack([first.mean(axis=0), second.mean(axis=0)])
        if self.paired:
            error, freedom = (second - first).std(axis=0, ddof=1) / np.sqrt(counts[0]), counts[:1] - 1
        else:
            variances = np.column_stack([first.var(axis=0, ddof=1), second.var(axis=0, ddof=1)])
            error, freedom = standard_error(variances + 1e-30, 1 / counts, counts - 1)
        counting = -ndtri(level / 2) * np.sqrt(grain * (abs(means) / counts).sum(axis=1))
        return SideDifference(means[:, 0], means[:, 1], np.maximum(margin(error, freedom, level), counting))


def mean_stacks(trials: Sequence[ProfiledTrial]) -> dict[Stack, float]:
    """Return each stack's mean seconds in a trial and rank."""
    means: dict[Stack, float] = defaultdict(float)
    for trial in trials:
        for profile in trial.ranks.values():
            for stack, seconds in profile.stacks.items():
                means[stack] += seconds / len(trial.ranks) / len(trials)
    return dict(means)


def _idle_alike(stacks: Mapping[Stack, float]) -> dict[Stack, Stack]:
    """One kind for a thread that was idle in only some trials, lest that pass for a change of time."""
    working: dict[Stack, list[Stack]] = defaultdict(list)
    for stack in stacks:
        if not is_wait(stack) and (idle := as_idle(stack)) in stacks:
            working[idle].append(stack)
    alike: dict[Stack, Stack] = {}
    for idle, twins in working.items():
        is_idle = stacks[idle] > sum(stacks[twin] for twin in twins)
        alike |= dict.fromkeys(twins, idle) if is_idle else {idle: twins[0][: len(idle)]}
    return alike


def _names_classes(trial: ProfiledTrial) -> bool | None:
    """Whether its Python tells a profiler a method's class, as 3.11 and later do. None if that is unknown."""
    version = re.match(r"(\d+)\.(\d+)", trial.measured.provenance.get("python", ""))
    return (int(version[1]), int(version[2])) >= (3, 11) if version else None


def _moved(before: Mapping[Stack, float], after: Mapping[Stack, float]) -> dict[Function, Function]:
    """One name for a function that each side has in another file, as two builds or orig.py and opt.py do.

    Where several files came and went, nothing tells which became which, so they all make one function.
    """
    old, new = seconds_by_function(before), seconds_by_function(after)
    alone: dict[tuple[str, FunctionKind], tuple[list[Function], list[Function]]] = defaultdict(
        lambda: ([], [])
    )
    for side, (ours, theirs, stacks) in enumerate(((old, new, before), (new, old, after))):
        least = NEGLIGIBLE * sum(stacks.values())
        for function in sorted(ours.keys() - theirs.keys()):
            is_movable = function.kind is not FunctionKind.LIBRARY or not function.file.endswith(".py")
            if is_movable and ours[function] >= least:
                alone[function.name, function.kind][side].append(function)
    names: dict[Function, Function] = {}
    for gone, come in filter(all, alone.values()):
        files = " -> ".join(", ".join(function.file for function in side) for side in (gone, come))
        names |= dict.fromkeys([*gone, *come], gone[0]._replace(file=files))
    return names
