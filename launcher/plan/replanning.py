"""Turns the overrides of a `resume` into amendments of the plan."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from analysis.errors import InputError
from launcher.config.overrides import check_size
from launcher.config.spelling import matching
from launcher.config.sweep_config import SweepConfig
from launcher.config.tree import ABSENT, Tree
from launcher.plan import stopping
from launcher.plan.changeable import READING, can_change
from launcher.plan.freezer import Freezer
from launcher.plan.live_reading import with_live_reading
from launcher.plan.parameters import value_of
from launcher.plan.planner import DraftPlan, Planner
from launcher.scheduler.placement import group_of
from launcher.sweep.amendments import AddPoints, AddRounds, Amendment, RevisePoints, SetStrategy, amend
from launcher.sweep.folder import SweepFolder, needs_building
from launcher.sweep.plan import AUTO, NODELIST, Placement, Plan, Point, Strategy, identity


def replan(folder: SweepFolder, plan: Plan, overrides: Sequence[str], current_code: bool, epoch: int) -> Plan:
    """Return the plan with these overrides, for the epoch that a `resume` starts.

    The sweep's own points are composed again from its frozen config, so it need not be a whole grid.
    """
    request = replace(plan.request, amendments=(*plan.request.amendments, *overrides))
    if request.confirms:
        if current_code:
            raise InputError(
                "confirm runs the code as it was frozen. For the current code, launch a new sweep."
            )
        return replace(
            plan, request=request, scheduling=stopping.with_typed_limits(plan.scheduling, overrides)
        )
    frozen = [folder.path / path for path in plan.frozen_config]
    planner = Planner(request, frozen, "local" if plan.local else "slurm", plan.auto_device)
    settings = planner.config.parse(overrides)
    changed = [setting.key for setting in settings]
    _refuse_other_layout(plan, changed)
    for setting in settings:
        if setting.prefix == "~" and setting.key in plan.points[0].params:
            raise InputError(f"resume cannot delete {setting.key}, which is swept. Launch a new sweep.")
    configs = _configs(plan, planner.config, changed)
    kept = None if "iterations" in changed else plan.strategy
    is_plain = kept is not None and not plan.comparing.is_study and kept.name != AUTO.name
    planned = planner.plan(list(configs.values()), numbers=list(configs), strategy=kept, plain=is_plain)
    _refuse_other_keys(changed, planned.drafts[0].point.params)
    if planned.strategy:
        _refuse_new_variants(plan, planned)
    frozen_question = planned.comparing
    planned, reading_config = with_live_reading(folder, plan, planned, configs, current_code)
    if reading_config != plan.reading_config:
        changed += [
            *READING,
            *(["compare"] if planned.comparing != frozen_question or plan.reading_config else []),
        ]
    rereads = any(key.startswith(READING) for key in changed)
    known = [] if current_code else [*plan.points, *plan.builds]
    points, builds = Freezer(planned, folder, known).freeze(planned.drafts)
    amendments = _amendments(plan, points, builds, current_code, epoch, rereads)
    _refuse_other_study(plan, planned)
    if plan.strategy and planned.strategy:  # which alone adds rounds, within its limits
        amendments = [amendment for amendment in amendments if not isinstance(amendment, AddRounds)]
    if "iterations" in changed and not planned.drafts[0].automatic:
        _refuse_fewer_rounds(plan, points)
    amended = _with_settings(amend(plan, amendments), planned, changed)
    amended = amend(amended, [SetStrategy(_strategy(plan, planned))])
    return replace(
        amended, reading_config=reading_config, notes=(*planned.notes, *_idle(amended, changed, current_code))
    )


def _configs(plan: Plan, config: SweepConfig, changed: Collection[str]) -> dict[int, Tree]:
    """The parameters of the old points, and of those that new values add beside each, by their numbers."""
    points = [point for point in plan.points if point.role.counts]
    own = points[0].params
    settings = (s for s in config.settings if s.swept or (s.key in own and s.prefix != "~"))
    values = {setting.key: _settled(setting.key, setting.values, plan) for setting in settings}
    keys = list({**values, **own})
    configs = {point.number: {key: value_of(point, key) for key in keys} for point in points}
    varied = {}
    for key in (key for key in values if key in changed or key not in own):
        had = list({repr(params[key]): params[key] for params in configs.values()}.values())
        if key not in own:
            _refuse_replacing(key, had, values[key])
        varied[key] = [next(iter(matching(value, had)), value) for value in values[key]]
    places = {key: {repr(v): i for i, v in enumerate(given)} for key, given in (values | varied).items()}

    def as_typed(params: Tree) -> list[int]:
        return [places[key].get(repr(params[key]), -1) for key in places]

    configs |= enumerate(sorted(_added(list(configs.values()), varied), key=as_typed), plan.next_number)
    return dict(sorted(configs.items(), key=lambda item: as_typed(item[1])))


def _settled(key: str, values: Sequence[Any], plan: Plan) -> list[Any]:
    """Points hold the device that `auto` was, and not that word."""
    return [plan.auto_device or v if (key, v) == ("device", "auto") else v for v in values]


def _added(old: Sequence[Tree], varied: dict[str, list[Any]]) -> list[Tree]:
    """Each old point with every combination of the varied values, unless the sweep has that point."""
    rests = {identity({**params, **dict.fromkeys(varied)}): params for params in old}
    check_size(len(rests) * math.prod(map(len, varied.values())))
    known = set(map(identity, old))
    made = (
        params | dict(zip(varied, values, strict=True))
        for params in rests.values()
        for values in itertools.product(*varied.values())
    )
    return list({key: params for params in made if (key := identity(params)) not in known}.values())


def _refuse_other_keys(changed: Collection[str], swept: Collection[str]) -> None:
    for key in changed:
        if not (key in swept or can_change(key)):
            raise InputError(
                f"resume cannot change {key}: finished trials would no longer match the rest. It can change "
                "resources or how results are read, raise iterations, "
                f"or add values beside the old one ({key}=OLD,NEW). "
                "For anything else, launch a new sweep."
            )


def _refuse_other_layout(plan: Plan, changed: Collection[str]) -> None:
    """Refuse to change what the points were laid out by: zipped values, or the nodes of `sweep.each`."""
    zipped = [key for keys in plan.comparing.zipped for key in keys]
    of_nodes = [NODELIST, "resources.partition", "iterations"] if plan.scheduling.wait else []
    for key in (key for key in changed if key in ("sweep.zip", "sweep.each", *zipped, *of_nodes)):
        why = "it is zipped" if key in zipped else "the points of this sweep were laid out by it"
        raise InputError(f"resume cannot change {key}, since {why}. Launch a new sweep.")


def _refuse_other_study(plan: Plan, planned: DraftPlan) -> None:
    """Rounds that were added, or not, for one question would bias the answer to another."""
    before, after = plan.comparing, planned.comparing
    is_race = any(point.stopped for point in plan.points)
    is_other = (bool(before.best), before.scaling, before.each) != (
        bool(after.best),
        after.scaling,
        after.each,
    )
    if (plan.strategy and is_other) or (is_race and before.best != after.best):
        raise InputError(
            "resume cannot change the question that this sweep's rounds were chosen for. Launch a new sweep, "
            "or rank what there is with `launcher best --by METRIC`."
        )


def _refuse_replacing(key: str, had: Sequence[Any], values: list[Any]) -> None:
    for value in had:
        if not matching(value, values):
            advice = "Launch a new sweep." if value is ABSENT else f"Include {key}={value}."
            raise InputError(f"resume can only add values of {key} beside the one that has run. {advice}")


def _refuse_new_variants(plan: Plan, planned: DraftPlan) -> None:
    """A point that joins a group would have no partner in the rounds that have run."""
    question, known = planned.comparing, {point.id for point in plan.points}
    points, axis = [draft.point for draft in planned.drafts if not draft.point.skipped], question.axis
    groups = {group_of(point, question) for point in points if point.id in known}
    if late := [p for p in points if p.id not in known and group_of(p, question) in groups]:
        if question.best:
            raise InputError(
                f"resume cannot add {late[0].label} to a race that has begun. Launch a new one of the winner "
                "and the new values."
            )
        raise InputError(
            f"With iterations=auto, resume cannot add {late[0].label}: its baseline has run without "
            f"it. Launch a new sweep of the baseline and the new {axis}, which takes no more trials."
        )


def _refuse_fewer_rounds(plan: Plan, points: Sequence[Point]) -> None:
    asked = {point.id: point.iterations for point in points}
    for old in plan.points:
        if asked.get(old.id, old.iterations) < old.iterations:
            raise InputError(
                f"resume cannot lower iterations from {old.iterations}: finished trials are kept."
            )


def _amendments(
    plan: Plan,
    points: Sequence[Point],
    builds: Sequence[Point],
    current_code: bool,
    epoch: int,
    rereads: bool,
) -> list[Amendment]:
    """What makes the plan's points and builds into these, which are planned afresh under the same ids."""
    old = {point.id: point for point in (*plan.points, *plan.builds)}
    points, builds = _in_known_caches(points, plan), _in_known_caches(builds, plan)
    kept = [point for point in points if point.id in old]
    if not rereads:  # a later launcher might work another direction out for a metric
        kept = [replace(p, program=replace(p.program, **old[p.id].program.reading)) for p in kept]
    by_rounds: dict[int, list[str]] = defaultdict(list)
    for point in kept:
        by_rounds[point.iterations].append(point.id)
    other_resources = (b for b in builds if b.id in old and b.resources != old[b.id].resources)
    return [
        RevisePoints(
            [_revised(old[point.id], point, current_code, epoch) for point in kept],
            [replace(build, revised=epoch) for build in other_resources],
        ),
        *(AddRounds(ids, total) for total, ids in by_rounds.items()),
        AddPoints([point for point in points if point.id not in old], builds),
    ]


def _in_known_caches(points: Sequence[Point], plan: Plan) -> list[Point]:
    """A build that the plan has stays where it is. That of a night is not in the config's build.cache."""
    caches = {build.id: build.cache for build in plan.builds}
    return [replace(point, cache=caches.get(point.build or point.id, point.cache)) for point in points]


def _revised(old: Point, new: Point, current_code: bool, epoch: int) -> Point:
    """A point as it is planned now, with the code that it has run so far."""
    if not old.away:  # a node that was drained for its results keeps them
        new = replace(new, away=None)
    if current_code:
        return replace(new, revised=epoch)
    build = new if needs_building(old) else old  # one that has yet to succeed takes the new resources too
    point = replace(new, revised=epoch, source=old.source, build=build.build, cache=build.cache)
    if (new.resources, new.starts) != (old.resources, old.starts):
        return point
    program = replace(old.program, share=new.program.share, **new.program.reading)
    return replace(point, program=program, revised=old.revised)


def _strategy(plan: Plan, planned: DraftPlan) -> Strategy | None:
    """Trials that ran apart count as paired only once there are as many in rounds, so auto adds those."""
    if not planned.strategy or plan.strategy:
        return planned.strategy and plan.strategy
    if plan.local or plan.scheduling.placement is not Placement.POINT or planned.comparing.is_study:
        return planned.strategy
    return replace(planned.strategy, settings={"fewest": 2 * max(point.iterations for point in plan.points)})


def _with_settings(plan: Plan, planned: DraftPlan, changed: Collection[str]) -> Plan:
    """The seed and the question stay as they were, unless the overrides name them."""
    seed = planned.scheduling.seed if "sweep.seed" in changed else plan.scheduling.seed
    same_question = plan.comparing.axis and not any(key.startswith("compare") for key in changed)
    comparing = replace(planned.comparing, stopping=plan.comparing.stopping)
    return replace(
        plan,
        request=planned.request,
        scheduling=replace(planned.scheduling, seed=seed),
        comparing=plan.comparing if same_question else comparing,
        report=planned.report,
    )


def _idle(plan: Plan, changed: Collection[str], current_code: bool) -> list[str]:
    notes = []
    if "sweep.link" in changed and not current_code:
        notes.append("sweep.link has no effect without --current-code: the code is frozen already.")
    all_built = plan.builds and not any(map(needs_building, plan.points))
    if all_built and any(key.startswith("build.resources") for key in changed):
        notes.append("build.resources has no effect: every build is done.")
    return notes
