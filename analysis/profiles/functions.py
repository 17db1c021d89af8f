"""Finds the functions whose time changed, in all ranks together and in any rank that stands out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from analysis.model.profiles import Function, FunctionChange, FunctionKind, Profile, Stack
from analysis.profiles.sides import Measure, SideDifference, Sides, mean_stacks
from analysis.profiles.stacks import is_wait, project_caller, seconds_by_function

SMALLEST = 0.01  # the share of a trial's seconds below which no change is named
_LATER = {FunctionKind.IDLE: 1, FunctionKind.WAITING: 2}


def charged_to(stack: Stack) -> set[Function]:
    """Return the functions that a stack's time counts for: its last, and for a library's, its caller too."""
    caller = None if is_wait(stack) else project_caller(stack)
    return {stack[-1], caller or stack[-1]}


def function_changes(sides: Sides) -> list[FunctionChange]:
    """Return every function that is large enough to matter, the changed ones first and by size.

    Waits and idle threads come after the other changes, which may be their cause.
    """
    before, after = mean_stacks(sides.baseline), mean_stacks(sides.variant)
    least = _least_seconds(sides)
    functions = _large_enough([before, after], least)
    found = sides.difference(_seconds_of(functions))
    callers = _callers(before, after)
    changes = [
        replace(_change(function, found, index, changed), caller=callers.get(function))
        for index, (function, changed) in enumerate(zip(functions, found.exceeds(least), strict=True))
    ]
    changes.sort(key=lambda c: (not c.changed, _LATER.get(c.function.kind, 0), -abs(c.difference)))
    for library in [c for c in changes if c.changed and c.function.kind is FunctionKind.LIBRARY]:
        ahead = [change.function for change in changes[: changes.index(library)]]
        if library.caller in ahead and _accounts_for_caller(sides, library):
            changes.remove(library)
            changes.insert(ahead.index(library.caller), library)
    return changes


def rank_changes(sides: Sides) -> list[FunctionChange]:
    """Return each function that changed in one rank by twice as much as in the others' median, or more."""
    ranks = sorted(sides.baseline[0].ranks)
    if len(ranks) < 2 or ranks != sorted(sides.variant[0].ranks):
        return []
    least = _least_seconds(sides)
    own = [
        mean_stacks([replace(trial, ranks={rank: trial.ranks[rank]}) for trial in side])
        for side in (sides.baseline, sides.variant)
        for rank in ranks
    ]
    functions = [f for f in _large_enough(own, least) if f.kind.works]
    seconds = sides.by_rank(_seconds_of(functions))
    excess = [(len(ranks) * side - side.sum(axis=1, keepdims=True)) / (len(ranks) - 1) for side in seconds]
    found, unlike = (
        sides.between(first.reshape(len(first), -1), second.reshape(len(second), -1), sides.grain)
        for first, second in (seconds, excess)
    )
    table = found.change.reshape(len(ranks), len(functions))
    changes = []
    for index in map(int, np.flatnonzero(found.exceeds(least) & unlike.exceeds(least))):
        row, column = divmod(index, len(functions))
        if abs(table[row, column]) >= 2 * abs(np.median(np.delete(table[:, column], row))):
            changes.append(replace(_change(functions[column], found, index, True), rank=ranks[row]))
    return sorted(changes, key=lambda change: -abs(change.difference))


def waits_for(sides: Sides, slowest: FunctionChange) -> list[Function]:
    """Return the functions in which the other ranks lost the time that one rank lost elsewhere.

    This finds the waits that a reader cannot know by their names or lines.
    """
    ranks = sorted(sides.baseline[0].ranks)
    means = [mean_stacks(sides.baseline), mean_stacks(sides.variant)]
    functions = _large_enough(means, _least_seconds(sides))
    first, second = sides.by_rank(_seconds_of(functions))
    table = (second.mean(axis=0) - first.mean(axis=0)) / slowest.difference
    own, others = table[ranks.index(slowest.rank or 0)], np.median(table, axis=0)
    waiting = (others > 0.5) & (own < others / 2) & (len(ranks) > 2)
    return [function for function, waits in zip(functions, waiting, strict=True) if waits]


def _least_seconds(sides: Sides) -> float:
    trials = (*sides.baseline, *sides.variant)
    return SMALLEST * float(
        np.mean([profile.seconds for trial in trials for profile in trial.ranks.values()])
    )


def _large_enough(profiles: Sequence[Mapping[Stack, float]], least: float) -> list[Function]:
    """No other function can have changed by `least` seconds, so none other is tested or corrected for."""
    return sorted(
        {
            f
            for stacks in profiles
            for f, seconds in seconds_by_function(stacks, charged_to).items()
            if seconds >= least
        }
    )


def _seconds_of(functions: Sequence[Function]) -> Measure:
    def measure(profile: Profile) -> list[float]:
        totals = seconds_by_function(profile.stacks, charged_to)
        return [totals[function] for function in functions]

    return measure


def _change(function: Function, found: SideDifference, index: int, changed: bool) -> FunctionChange:
    change, reach = float(found.change[index]), float(found.reach[index])
    before, after = float(found.baseline[index]), float(found.variant[index])
    return FunctionChange(function, before, after, change - reach, change + reach, bool(changed))


def _callers(before: Mapping[Stack, float], after: Mapping[Stack, float]) -> dict[Function, Function]:
    """For each function outside the project, the caller under which it moved furthest its own way."""
    changes: dict[Function, dict[Function, float]] = defaultdict(lambda: defaultdict(float))
    for sign, stacks in ((-1, before), (1, after)):
        for stack, seconds in stacks.items():
            if (caller := project_caller(stack)) and caller != stack[-1]:
                changes[stack[-1]][caller] += sign * seconds
    return {
        function: (max if sum(under.values()) > 0 else min)(under, key=under.__getitem__)
        for function, under in changes.items()
    }


def _accounts_for_caller(sides: Sides, library: FunctionChange) -> bool:
    """Whether its caller changed mostly through it, and little or unsurely otherwise. Then it says more."""

    def parts(profile: Profile) -> list[float]:
        under = [(s, seconds) for s, seconds in profile.stacks.items() if library.caller in charged_to(s)]
        own = sum(seconds for stack, seconds in under if stack[-1] == library.function)
        return [own, sum(seconds for _, seconds in under) - own]

    found = sides.difference(parts)
    return bool(abs(found.change[0]) >= abs(found.change[1]) * (4 if found.exceeds()[1] else 1))
