"""Puts a question to one sweep's measurements, or to two sweeps'."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from analysis.compare.comparison import compare
from analysis.compare.conditions import listed
from analysis.errors import InputError
from analysis.model import trials
from analysis.model.results import Comparison, Row, Verdict
from analysis.studies.answer import answer as answer_question
from analysis.studies.limits import worst_status
from launcher.config.tree import keys, nearest
from launcher.messages import command, short
from launcher.plan.parameters import axis_values, find_baseline, value_of
from launcher.results.limits import with_limits
from launcher.results.loading import SweepResults
from launcher.results.repeatable import can_repeat
from launcher.results.studies import ranking_question, with_advice
from launcher.scheduler.placement import group_of, pairing_of
from launcher.snapshot.copies import load_manifest
from launcher.sweep.plan import VERSION_AXES, Plan, Point, as_text, identity
from launcher.sweep.private import HIDDEN, is_private

SWEEP_AXIS = "sweep"


def answer(
    sweeps: Sequence[SweepResults], fail_over: float | None, axis: str | None, baseline: Any
) -> tuple[Comparison, list[trials.MeasuredPoint]]:
    """Compare within one sweep, or the first against the second. Also returns the points that it compared."""
    if len(sweeps) == 1:
        return within(sweeps[0], fail_over, axis, baseline), sweeps[0].points
    if axis or baseline is not None:
        raise InputError("--against makes the other sweep the baseline. Leave out --axis and --baseline.")
    return against(sweeps[0], sweeps[1], fail_over)


def within(
    measured: SweepResults, fail_over: float | None, axis: str | None = None, baseline: Any = None
) -> Comparison:
    """Compare a sweep's points along its own axis, or along the one given, which sets any study aside."""
    plan = measured.plan
    if plan.comparing.is_study and not axis and baseline is None:
        return study(measured, replace(plan.comparing, fail_over=fail_over))
    swept = list(plan.points[0].params)
    if axis and axis not in swept:
        known = f"It sweeps {', '.join(swept)}." if swept else "It has one point."
        raise InputError(f"This sweep does not sweep {axis}.{nearest(axis, swept)} {known}")
    axis = axis or plan.comparing.axis
    if baseline is not None and axis is None:
        raise InputError("This sweep compares nothing, so it has no baseline. Name an axis with --axis.")
    if axis and baseline is not None:
        baseline = find_baseline(baseline, axis, axis_values(plan.points, axis))
    elif axis:
        baseline = (
            plan.comparing.baseline if axis == plan.comparing.axis else axis_values(plan.points, axis)[0]
        )
    checked = axis is not None and axis in (plan.comparing.parity_axis or axis, *VERSION_AXES)
    question = _question(plan, axis, baseline, fail_over, checked)
    points = measured.points
    if plan.request.against:  # a change must be able to mend a reference that its base misses
        points = [
            replace(p, references={}) if p.params["job.ref"] == plan.request.against else p for p in points
        ]
    comparison = answer_question(points, replace(question, can_pair=_can_pair(plan, question)))
    warnings = [*measured.warnings, *(_unchecked(measured, question) if checked else [])]
    if plan.comparing.parity and not checked and axis != plan.comparing.axis:  # a launch has its own warning
        resume = f"{command('resume', measured.folder.path)} {shlex.quote(f'compare.axis={axis}')}"
        warnings.append(
            f"The outputs are not checked along {axis}, only along {plan.comparing.parity_axis}. "
            f"Unless the config names that axis, `{resume}` checks them."
        )
    flags = []
    is_own = (axis, repr(baseline)) == (plan.comparing.axis, repr(plan.comparing.baseline))
    if axis and (plan.comparing.is_study or not is_own):
        flags = [f"--axis={axis}", f"--baseline={as_text(baseline)}"]
    else:
        comparison = with_limits(comparison, measured)
    return _completed(comparison, warnings, [measured], flags)


def study(measured: SweepResults, question: trials.Question) -> Comparison:
    """Put the question of a study to a sweep, which need not have been launched for it."""
    comparison = with_advice(answer_question(measured.points, question), measured)
    # A study accounts for failed points itself, so only trials that are still to come are lacking.
    status = worst_status([comparison.exit_status, 0 if measured.has_ended else 3])
    return replace(comparison, warnings=[*measured.warnings, *comparison.warnings], exit_status=status)


def best(measured: SweepResults, by: str | None, where: Sequence[str], over: Sequence[str]) -> Comparison:
    """Rank any sweep's points. Its status is 0 or 3: a wrong point only loses its place."""
    question = ranking_question(measured.plan, by, tuple(where), tuple(over))
    is_raced = question.best == measured.plan.comparing.best  # else the points that it dropped may yet win
    points = [replace(point, references={}, stopped=point.stopped and is_raced) for point in measured.points]
    found = study(replace(measured, points=points), question)
    if found.ranking is None:
        raise InputError(found.warnings[-1])
    is_whole = found.ranking.complete and found.ranking.winner and measured.has_ended
    return replace(found, exit_status=0 if is_whole else 3)


def against(
    new: SweepResults, old: SweepResults, fail_over: float | None
) -> tuple[Comparison, list[trials.MeasuredPoint]]:
    """Compare `new` with the baseline `old`, matching points by what either sweep varied."""
    if new.folder.path == old.folder.path:
        raise InputError(
            "Both sweeps are the same one. Name the newer first: launcher compare NEW --against OLD."
        )
    names = [side.folder.path.name for side in (old, new)]
    if names[0] == names[1]:
        names = [str(side.folder.path) for side in (old, new)]
    swept = list({**old.plan.points[0].params, **new.plan.points[0].params})
    points = [
        replace(found, params={**{key: _shown(point, key) for key in swept}, SWEEP_AXIS: name})
        for name, side in zip(names, (old, new), strict=True)
        for point, found in zip(side.plan.points, side.points, strict=True)
    ]
    present = {identity(point.params): point for point in points}
    for index, point in enumerate(list(points)):
        is_old = point.params[SWEEP_AXIS] == names[0]
        twin = {**point.params, SWEEP_AXIS: names[1] if is_old else names[0]}
        if identity(twin) not in present:
            points.append(
                trials.MeasuredPoint(twin, [], point.benchmark, failure="this sweep has no such point")
            )
        elif is_old:  # the newer sweep puts the question, tolerances included
            points[index] = replace(point, parity=present[identity(twin)].parity)
    question = _question(new.plan, SWEEP_AXIS, names[0], fail_over, checked=True)
    comparison = compare(points, replace(question, stopping=None, carried_status=0))
    warnings = [
        f"{name}: {text}" for name, side in zip(names, (old, new), strict=True) for text in side.warnings
    ]
    changes = _changes(old.plan.points[0], new.plan.points[0], swept)
    if any(point.references for point in new.points):
        changes.append("compare.reference is checked only where a sweep is compared by itself.")
    flags = ["--against", short(old.folder.path)]
    return _completed(comparison, [*changes, *_other_data(old, new), *warnings], [new, old], flags), points


def _shown(point: Point, key: str) -> Any:
    return HIDDEN if key not in point.params and is_private(point, key) else value_of(point, key, None)


def _other_data(old: SweepResults, new: SweepResults) -> list[str]:
    """Linked files are no part of a sweep's code, so no version shows that they differ."""
    before, after = (
        {
            path: stamp
            for source in {point.source for point in sweep.plan.points if point.source}
            if sweep.folder.manifest(source.folder).exists()
            for path, stamp in load_manifest(sweep.folder, source).links.items()
            if not (sweep.folder.path / source.folder / path).resolve().is_relative_to(sweep.folder.path)
        }
        for sweep in (old, new)
    )
    changed = sorted(path for path in before.keys() & after.keys() if before[path] != after[path])
    return [f"Also changed between the sweeps: the linked {listed(changed)}."] if changed else []


def _unchecked(measured: SweepResults, question: trials.Question) -> list[str]:
    reported = {
        name for point in measured.points for trial in point.trials[:1] for name in trial.reading.outputs
    }
    names = sorted(reported - set(question.parity))
    if not names or question.parity:
        return []
    key = f"{'hydra.sweeper.' if measured.plan.request.app else ''}compare.parity.{names[0]}.abs"
    return [f"The outputs are not checked. To check them, launch with {key}=1e-4, and so on."]


def _completed(
    comparison: Comparison, warnings: list[str], sweeps: Sequence[SweepResults], flags: Sequence[str]
) -> Comparison:
    """The comparison with what its sweeps add. `flags` make `confirm` put the same question to the first."""
    statuses = {comparison.exit_status, *(0 if sweep.complete else 3 for sweep in sweeps)}
    confirm = None
    # Starting afresh until a verdict comes would add false alarms, so a confirmation is resumed instead.
    is_final = sweeps[0].plan.request.confirms and not flags
    if any(map(_in_doubt, comparison.rows)) and not is_final and can_repeat(sweeps):
        confirm = " ".join([command("confirm", sweeps[0].folder.path), *map(shlex.quote, flags)])
    status = worst_status(statuses)
    return replace(
        comparison, warnings=[*warnings, *comparison.warnings], exit_status=status, confirm=confirm
    )


def _can_pair(plan: Plan, question: trials.Question) -> bool:
    """Whether the sides of each comparison ask for the same kind of allocation."""
    return len({pairing_of(p, question) for p in plan.points}) == len(
        {group_of(p, question) for p in plan.points}
    )


def _in_doubt(row: Row) -> bool:
    separate = row.verdict in (Verdict.FASTER, Verdict.SLOWER) and not row.paired
    return row.gates and (
        separate or (row.verdict is Verdict.UNSURE and not (row.cleared or row.is_negative))
    )


def _question(
    plan: Plan, axis: str | None, baseline: Any, fail_over: float | None, checked: bool
) -> trials.Question:
    """The sweep's own question, along this axis. Unless `checked`, outputs need not agree along it."""
    parity = plan.comparing.parity if checked else {}
    stopping = plan.comparing.stopping if axis == plan.comparing.axis else None  # nothing else stopped it
    return replace(
        plan.comparing.plain(),
        axis=axis,
        baseline=baseline,
        parity=parity,
        fail_over=fail_over,
        stopping=stopping,
    )


def _changes(old: Point, new: Point, swept: list[str]) -> list[str]:
    """What differs between two sweeps' first points, other than what was swept."""
    names = [key for p in (old, new) for key in (*p.choices, "device", *keys(p.config))]
    values = {key: [value_of(p, key, None) for p in (old, new)] for key in names}
    values = {
        key: pair for key, pair in values.items() if not any(f"{key}.".startswith(f"{o}.") for o in swept)
    }
    changes = [
        key
        if is_private(old, key) or is_private(new, key)
        else f"{key} from {as_text(before)} to {as_text(after)}"
        for key, (before, after) in values.items()
        if before != after and not isinstance(before, dict) and not isinstance(after, dict)
    ]
    if not changes and all(value_of(old, key) == value_of(new, key) for key in swept):
        changes = [
            f"job.{key}"
            for key in ("command", "env")
            if getattr(old.program, key) != getattr(new.program, key)
        ]
    return [f"Also changed between the sweeps: {'; '.join(changes)}."] if changes else []
