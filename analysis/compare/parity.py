"""Checks whether a variant's outputs agree with the baseline's, and whether each side repeats itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import stdtrit

from analysis.compare import noisy_series
from analysis.compare.outputs import (
    Difference,
    Output,
    UnreadableError,
    difference,
    earliest_first,
    flatten,
    identical,
)
from analysis.model.measurements import Status
from analysis.model.results import Parity
from analysis.model.trials import MeasuredTrial, Tolerance


@dataclass(frozen=True, slots=True)
class Repeats:
    """One output in each trial of a point. Trials with identical outputs share one `Output`."""

    name: str
    by_iteration: Mapping[int, Output]
    problem: str | None  # why some trial has none

    @property
    def distinct(self) -> list[Output]:
        """The different outputs among the trials."""
        return list({id(output): output for output in self.by_iteration.values()}.values())

    @property
    def replays(self) -> bool | None:
        """Whether every trial gave the same output; None with fewer than two."""
        return len(self.distinct) == 1 if len(self.by_iteration) > 1 else None


@dataclass(frozen=True, slots=True)
class BaselineOutput:
    """One output of the baseline, and how far its own repeats are apart."""

    repeats: Repeats
    tolerance: Tolerance
    spread: float
    unsteady: str | None  # how the repeats differ, if by more than the tolerance
    by_chance: bool = False  # they may be equal, as counts can be, but the runs' other outputs are not


@dataclass(frozen=True, slots=True)
class ParityCheck:
    """One output's result, with what the verdicts and warnings need to know of it."""

    parity: Parity
    incomplete: bool = False  # an output was absent, unreadable or empty
    strays: Sequence[str] = ()  # the trials that left the baseline's spread, but are not wrong
    by_spread: bool = False  # it is a series, and was judged against the baseline's own spread


def gather(name: str, trials: Sequence[MeasuredTrial]) -> Repeats:
    """Collect the named output from each trial."""
    outputs: dict[int, Output] = {}
    problem, first, written = None, None, None
    for trial in trials:
        reading = trial.reading
        if name not in reading.outputs:
            skipped = [f.benchmark for f in reading.findings if f.status is Status.SKIPPED]
            if "" not in skipped and (reading.series or not skipped):
                others = f" (it has {', '.join(sorted(reading.outputs)[:8])})" if reading.outputs else ""
                problem = problem or f"iteration {trial.iteration} has no output {name}{others}"
            continue
        try:
            value = reading.outputs[name]
            output = first if first and value == written else flatten(name, value)
        except UnreadableError as error:
            problem = problem or f"{name} of iteration {trial.iteration}: {error}"
            continue
        if first is None:
            first, written = output, value
        # Two runs may number their trials alike; a negative key keeps both.
        key = -len(outputs) if trial.iteration in outputs else trial.iteration
        outputs[key] = first if identical(first, output) else output
    return Repeats(name, outputs, problem or (None if outputs else f"no trial has the output {name}"))


def reference(repeats: Repeats, tolerance: Tolerance) -> BaselineOutput:
    """Measure how far a baseline's repeats of one output are apart."""
    distinct = repeats.distinct
    pairs = [*combinations(distinct[:5], 2), *((distinct[0], other) for other in distinct[5:])]
    found = earliest_first(difference(a, b, tolerance) for a, b in pairs)
    spread = max((each.max_error for each in found), default=0.0)
    place = next((each.place for each in found if each.place), None)
    amount = f" by up to {spread:.3g}" if spread else ""
    return BaselineOutput(
        repeats, tolerance, spread, place and f"its repeats differ{amount}, first at {place}"
    )


def references(
    trials: Sequence[MeasuredTrial], tolerances: Mapping[str, Tolerance]
) -> dict[str, BaselineOutput]:
    """Return the reference for each output of a baseline."""
    found = {name: reference(gather(name, trials), tolerance) for name, tolerance in tolerances.items()}
    by_chance = any(each.repeats.replays is False for each in found.values())
    return {name: replace(each, by_chance=by_chance) for name, each in found.items()}


def check(baseline: BaselineOutput, variant: Repeats, params: Mapping[str, Any], label: Any) -> ParityCheck:
    """Hold each trial's output against the baseline's of the same iteration, or else against its first."""
    ours = baseline.repeats.by_iteration
    found, problem = _differences(baseline, variant), _problem(baseline.repeats, variant)
    spread = None
    differs = baseline.unsteady or any(each.place for each in found)
    if differs and (baseline.repeats.replays is False or baseline.by_chance):
        spread = noisy_series.judge(ours, variant.by_iteration, baseline.tolerance, bool(baseline.unsteady))
    agrees, reason = _decide_by_spread(spread, problem) if spread else _decide(baseline, found, problem)
    count = sum(each.count for each in found)
    parity = Parity(
        params,
        label,
        variant.name,
        agrees,
        max_error=max(each.max_error for each in found) if count else None,
        within=sum(each.within for each in found) / count if count else None,
        exact=sum(each.exact for each in found) / count if count else None,
        first_difference=next((each.place for each in found if each.place), None),
        baseline_replays=baseline.repeats.replays,
        replays=variant.replays,
        reason=reason,
        tolerance=baseline.tolerance,
        could_hide=spread.could_hide if spread and agrees else None,
    )
    return ParityCheck(parity, bool(problem), spread.strays if spread and agrees else (), bool(spread))


def check_alone(repeats: Repeats, params: Mapping[str, Any], label: Any) -> ParityCheck:
    """Check an output that has no baseline: it can still be NaN, absent, or unlike between trials."""
    found = earliest_first(difference(output, output, Tolerance()) for output in repeats.distinct)
    place = next((each.place for each in found if each.place), None)
    reason = f"{place} is nan" if place else repeats.problem or "there is no baseline to compare with"
    agrees = False if place else None
    parity = Parity(
        params, label, repeats.name, agrees, None, None, None, place, None, repeats.replays, reason
    )
    return ParityCheck(parity, incomplete=bool(repeats.problem))


def within_one_code(
    found: ParityCheck, baseline: Sequence[MeasuredTrial], variant: Sequence[MeasuredTrial]
) -> ParityCheck:
    """Make a check undecided unless trials of the same code differ. An edit may change either side."""
    name, tolerance = found.parity.output, found.parity.tolerance
    if found.parity.agrees:
        reason = f"{name} agrees, but the trials ran different code"
        return replace(found, parity=replace(found.parity, agrees=None, reason=reason))
    if found.parity.agrees is not False or tolerance is None:
        return found
    for code in {trial.old_code for trial in variant}:
        ours, theirs = ([trial for trial in side if trial.old_code == code] for side in (baseline, variant))
        repeats = gather(name, theirs)
        if ours:
            own = check(reference(gather(name, ours), tolerance), repeats, {}, None)
        else:
            own = check_alone(repeats, {}, None)
        if own.parity.agrees is False:
            return found
    reason = f"{found.parity.reason}, but only between trials of different code"
    return ParityCheck(replace(found.parity, agrees=None, reason=reason), incomplete=True)


def _differences(baseline: BaselineOutput, variant: Repeats) -> list[Difference]:
    """How each of the variant's trials differs from its counterpart, the earliest difference first."""
    ours = baseline.repeats.by_iteration
    first = next(iter(ours.values()), None)
    if first is None:
        return []
    pairs = [(ours.get(iteration, first), output) for iteration, output in variant.by_iteration.items()]
    distinct = {(id(a), id(b)): (a, b) for a, b in pairs}
    results = {key: difference(a, b, baseline.tolerance) for key, (a, b) in distinct.items()}
    return earliest_first(results[id(a), id(b)] for a, b in pairs)


def _problem(baseline: Repeats, variant: Repeats) -> str | None:
    """Why the outputs cannot be said to agree, whatever their numbers."""
    if variant.problem:
        return variant.problem
    if baseline.problem:
        return f"in the baseline, {baseline.problem}"
    return f"{variant.name} is empty" if _hollow(next(iter(baseline.by_iteration.values()), None)) else None


def _decide_by_spread(spread: noisy_series.Spread, problem: str | None) -> tuple[bool | None, str]:
    if spread.wrong:
        return False, spread.wrong
    if problem or spread.doubt:
        return None, problem or spread.doubt or ""
    share = f" ({100 * spread.could_hide / spread.size:.3g}% of the values)" if spread.size else ""
    text = f"it agrees within its own spread, where a difference of {spread.could_hide:.2g}{share} could hide"
    return True, "; ".join([text, *spread.strays[:3]])


def _decide(
    baseline: BaselineOutput, found: Sequence[Difference], problem: str | None
) -> tuple[bool | None, str | None]:
    if broken := next((each.broken for each in found if each.broken), None):
        return False, broken
    differs = next((f"{each.place} {each.detail}" for each in found if each.place), None)
    if not baseline.unsteady:
        return (False, differs) if differs else (None, problem) if problem else (True, None)
    largest = max((each.max_error for each in found), default=0.0)
    # Few repeats can lie close together by chance, so they must be exceeded by more.
    far = max(10.0, float(stdtrit(len(baseline.repeats.by_iteration) - 1, 0.9995)))
    if differs and largest > far * baseline.spread:
        return (
            False,
            f"{differs}; errors reach {largest:.3g}, far more than the baseline's own {baseline.spread:.3g}",
        )
    text = f"the baseline is not reproducible: {baseline.unsteady}"
    if differs:
        return None, f"{text}; the variant differs from it by up to {largest:.3g}"
    return None, problem or f"{text}, though trials of the same iteration agree; use one seed in every trial"


def _hollow(output: Output | None) -> bool:
    """Whether an output holds neither numbers nor text, so that agreeing would prove nothing."""
    if output is None or any(np.size(values) for _, values in output.parts):
        return False
    return all(
        kind.startswith(("length ", "keys ")) or kind.endswith(" numbers") for _, kind in output.outline
    )
