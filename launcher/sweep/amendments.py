"""The changes that a sweep's plan can take after its launch.

Each is a pure function from a plan to a plan. None takes a finished trial away, and applying one twice is
the same as applying it once, so a process that dies may simply decide again.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from analysis.model.trials import Stopping
from launcher.sweep.plan import Look, Plan, Point, Strategy, identity, point_id


class Amendment(Protocol):
    """One change of a plan."""

    def apply(self, plan: Plan) -> Plan:
        """Return the plan with this change."""


@dataclass(frozen=True, slots=True)
class AddPoints:
    """More points, with their code already frozen, and the builds that they need."""

    points: Sequence[Point]
    builds: Sequence[Point] = ()

    def apply(self, plan: Plan) -> Plan:
        """Number the points on from the last, but for those that the plan already has."""
        known = set(map(_purpose, plan.points))
        given = {_purpose(point): point for point in self.points}
        new = [point for key, point in given.items() if key not in known]
        added = (replace(point, id=point_id(number)) for number, point in enumerate(new, plan.next_number))
        have = {build.id for build in plan.builds}
        builds = (build for build in self.builds if build.id not in have)
        return replace(plan, points=(*plan.points, *added), builds=(*plan.builds, *builds))


@dataclass(frozen=True, slots=True)
class AddRounds:
    """More trials for a group of points, so that each has `total`. A stopped point gets none."""

    points: Collection[str]  # their ids
    total: int

    def apply(self, plan: Plan) -> Plan:
        """Raise the points' iterations. Those that have more keep them."""
        short = [p for p in _chosen(plan, self.points) if p.iterations < self.total and not p.stopped]
        return _with_points(plan, (replace(point, iterations=self.total) for point in short))


@dataclass(frozen=True, slots=True)
class Retest:
    """A further pass over some nodes, whose trials are told from the earlier ones by its `number`."""

    points: Mapping[str, int]  # by id, the trials that each has had so far
    rounds: int
    number: int

    def apply(self, plan: Plan) -> Plan:
        """Give each point the rounds, and note where the pass begins."""
        return _with_points(
            plan,
            (
                replace(p, iterations=had + self.rounds, retests={**p.retests, had + 1: self.number})
                for p, had in zip(_chosen(plan, self.points), self.points.values(), strict=True)
            ),
        )


@dataclass(frozen=True, slots=True)
class StopPoint:
    """The end of a point after `rounds` trials, and at least one. Trials that were submitted go on."""

    point: str  # its id
    rounds: int
    reason: str  # for the result, such as "it cannot win"

    def apply(self, plan: Plan) -> Plan:
        """Lower the point's iterations, and keep any later amendment from raising them."""
        (point,) = _chosen(plan, [self.point])
        if point.stopped:
            return plan
        rounds = max(1, min(point.iterations, self.rounds))  # with none, a failed build would go unnamed
        return _with_points(plan, [replace(point, iterations=rounds, stopped=self.reason)])


@dataclass(frozen=True, slots=True)
class RevisePoints:
    """Other resources or code for points and builds, found by their ids. Their rounds stay as they are."""

    points: Sequence[Point]
    builds: Sequence[Point] = ()  # with any that the points newly need

    def apply(self, plan: Plan) -> Plan:
        """Put each in the place of the one with its id."""
        given = {point.id: point for point in self.points}
        kept = ("iterations", "stopped", "replaced", "retests")
        revised = (
            replace(given[old.id], **{name: getattr(old, name) for name in kept})
            for old in _chosen(plan, given)
        )
        builds = {build.id: build for build in (*plan.builds, *self.builds)}
        return replace(_with_points(plan, revised), builds=tuple(builds.values()))


@dataclass(frozen=True, slots=True)
class RerunTrials:
    """New attempts for finished trials. The old attempts stay on the disk, and no longer count."""

    submissions: Mapping[
        str, Mapping[int, int]
    ]  # by point and iteration: up to which one attempts are set aside
    notes: Sequence[str] = ()  # what those attempts showed, which the result must go on naming

    def apply(self, plan: Plan) -> Plan:
        """Note in each point which of its attempts are set aside. Its last look no longer holds."""
        points = _chosen(plan, self.submissions)
        plan = replace(plan, rerun_notes=tuple(dict.fromkeys([*plan.rerun_notes, *self.notes])))
        return _with_points(
            plan, (replace(p, replaced={**p.replaced, **self.submissions[p.id]}, look=None) for p in points)
        )


@dataclass(frozen=True, slots=True)
class SetStrategy:
    """A new strategy for adding work once the sweep's trials are done. With None, the sweep then ends."""

    strategy: Strategy | None

    def apply(self, plan: Plan) -> Plan:
        """Replace the plan's strategy. Unless that is the same one, every group is looked at again."""
        before, after = (each and replace(each, ended_in=None) for each in (plan.strategy, self.strategy))
        return replace(plan if before == after else ForgetLooks().apply(plan), strategy=self.strategy)


@dataclass(frozen=True, slots=True)
class RecordLooks:
    """What a look has found of some points, for progress and for the result."""

    looks: Mapping[str, Look]  # by point

    def apply(self, plan: Plan) -> Plan:
        """Give each point its look."""
        return _with_points(plan, (replace(p, look=self.looks[p.id]) for p in _chosen(plan, self.looks)))


@dataclass(frozen=True, slots=True)
class ForgetLooks:
    """A fresh look at every group, as when limits, trials or the question may have changed."""

    def apply(self, plan: Plan) -> Plan:
        """Take each point's look away."""
        return _with_points(plan, (replace(point, look=None) for point in plan.points if point.look))


def amend(plan: Plan, amendments: Iterable[Amendment]) -> Plan:
    """Return the plan with these changes, and without the builds that no point needs any more."""
    for amendment in amendments:
        plan = amendment.apply(plan)
    needed = {point.build for point in plan.points}
    return with_stopping(replace(plan, builds=tuple(build for build in plan.builds if build.id in needed)))


def with_stopping(plan: Plan) -> Plan:
    """Return the plan with verdicts that allow for added rounds, if it has or has ever had a strategy.

    A last look that was once planned is never moved, or each new limit would spend its share again.
    """
    question = plan.comparing
    if not (question.stopping or (plan.strategy and not question.is_study)):
        return plan
    sides = (p.params.get(question.axis or "") for p in plan.points if p.role.counts and not p.skipped)
    stopping = Stopping(
        last_look=question.stopping.last_look if question.stopping else plan.scheduling.max_iterations,
        variants=sum(repr(side) != repr(question.baseline) for side in sides) or 1,
        fail_over=question.fail_over,
        gate_only=plan.request.against is not None,
    )
    return replace(plan, comparing=replace(question, stopping=stopping))


def _purpose(point: Point) -> tuple[object, ...]:
    return point.role, identity(point.params), point.program.wrappers


def _chosen(plan: Plan, ids: Iterable[str]) -> list[Point]:
    """Raises KeyError for an id that the plan lacks."""
    by_id = {point.id: point for point in plan.points}
    return [by_id[name] for name in ids]


def _with_points(plan: Plan, changed: Iterable[Point]) -> Plan:
    by_id = {point.id: point for point in changed}
    return replace(plan, points=tuple(by_id.get(point.id, point) for point in plan.points))
