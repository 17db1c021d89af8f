"""Adds to a study's result what only the launcher knows: overrides to paste, and commands that go on."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from analysis.errors import InputError
from analysis.model.results import Comparison
from analysis.model.studies import Fleet
from analysis.model.trials import Goal, Question, Scaling
from launcher.config.spelling import in_grammar
from launcher.messages import command, count
from launcher.plan.studies import check_goal, count_axis
from launcher.quantities import show_time
from launcher.results.loading import SweepResults
from launcher.sweep.plan import Plan

_ABOUT_THE_SWEEP = re.compile(r"(compare|sweep|hydra|iterations)\b(?![-_])")


def ranking_question(plan: Plan, by: str | None, where: tuple[str, ...], over: tuple[str, ...]) -> Question:
    """Return the question that ranks a sweep. What is not given is as its `compare.best` has it."""
    own = plan.comparing.best or Goal()
    goal = Goal(by or own.metric, where or own.where, over or own.over)
    check_goal(goal, list(plan.points[0].params))
    return replace(plan.comparing.plain(), best=goal)


def scaling_question(
    plan: Plan, kind: str | None, axis: str | None, min_efficiency: float | None
) -> Question:
    """Return the question of how a sweep scales. What is not given is as its own config has it."""
    own = plan.comparing
    if (kind := kind or own.scaling) not in tuple(Scaling):
        raise InputError('Say whether the work grows with the count: kind="strong" if not, or else "weak".')
    return replace(
        own.plain(),
        scaling=Scaling(str(kind)),
        count_axis=count_axis(own, plan.points, axis or own.count_axis),
        min_efficiency=own.min_efficiency if min_efficiency is None else min_efficiency,
    )


def with_advice(comparison: Comparison, measured: SweepResults) -> Comparison:
    """Return a study's result with the winner's overrides, and with warnings that say how to go on."""
    warnings = list(_race_limits(measured) if comparison.ranking else ())
    if comparison.fleet:
        warnings += _of_nodes(comparison.fleet, measured)
    if (ranking := comparison.ranking) and ranking.winner:
        ranking = replace(ranking, overrides=overrides_of(ranking.winner.params, measured.plan))
    return replace(comparison, ranking=ranking, warnings=[*warnings, *comparison.warnings])


def overrides_of(params: Mapping[str, Any], plan: Plan) -> str:
    """Return the words that run a point again: the launch's fixed overrides, then its own parameters."""
    request = plan.request
    typed = [(re.match(r"([+~]*)([^=]*)", text), text) for text in (*request.overrides, *request.amendments)]
    prefixes = {found[2]: found[1] for found, _ in typed if found and found[1].startswith("+")}
    swept = {key for point in plan.points[:1] for key in point.params}
    words = ["-cn", request.config_name] if request.config_name else []
    words += [word for folder in request.config_dirs for word in ("-cd", folder)]
    for found, text in typed:
        if found and found[2] not in {*swept, *params} and not _ABOUT_THE_SWEEP.match(found[2]):
            words.append(re.sub(r"^([+~]*)app\.", r"\1", text) if request.app else text)
    for key, value in params.items():
        name = key
        if plan.request.app:  # as the program's own command line has it
            is_ours = key.partition(".")[0] in ("resources", "job", "build", "device", "site", "iterations")
            name = f"hydra.sweeper.{key}" if is_ours else key.removeprefix("app.")
        prefix = "++" if name.startswith("hydra.sweeper.") else prefixes.get(key, "")
        words.append(f"{prefix}{name}={in_grammar(value, ours=not plan.request.app)}")
    return shlex.join(words)


def _race_limits(measured: SweepResults) -> Iterator[str]:
    limits = [point.look.limit for point in measured.plan.points if point.look and point.look.limit]
    if limits and measured.plan.comparing.best:
        key = limits[0].partition("=")[0]
        yield (
            f"The race was stopped by {limits[0]}, with {count(len(limits), 'point')} still in it. "
            f"To go on: {command('resume', measured.folder.path)} {key}=MORE"
        )


def _of_nodes(fleet: Fleet, measured: SweepResults) -> Iterator[str]:
    plan = measured.plan
    if any(s.never_started for s in measured.situation.points) and not measured.situation.ledger.cancelled:
        longer = show_time(max(3600, 4 * (plan.scheduling.wait or 0)))
        yield f"To wait longer for busy nodes: {command('resume', measured.folder.path)} sweep.wait={longer}"
    resources = plan.points[0].resources
    if (fleet.slow or fleet.links) and not (resources.exclusive or dict(resources.sbatch).get("exclusive")):
        yield "Another job on a node can slow it too. To rule that out, launch with resources.exclusive=true."
