"""Gives a new sweep the points of earlier ones, with their frozen code and builds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from analysis.compare import conditions
from analysis.errors import InputError
from analysis.model.trials import MeasuredPoint, Question
from launcher.backends.cluster import find_cluster
from launcher.messages import short
from launcher.plan import toolchain, warnings
from launcher.results.loading import SweepResults
from launcher.results.repeatable import check_repeatable
from launcher.run import launch
from launcher.snapshot import copies
from launcher.sweep.folder import SweepFolder
from launcher.sweep.plan import Cluster, Plan, Point, Source, identity, point_id


@dataclass(frozen=True, slots=True)
class EarlierPoint:
    """A point that has run: its sweep, its plan there, and its trials under the comparison's parameters."""

    sweep: SweepResults
    point: Point
    measured: MeasuredPoint


def with_baselines(
    variants: Sequence[MeasuredPoint], points: Sequence[MeasuredPoint], question: Question
) -> set[str]:
    """Return the identities of these variants, and of those of the points that are their baselines."""
    groups = {identity(question.shared(variant.params)) for variant in variants}
    baselines = (p for p in points if repr(p.params[question.axis or ""]) == repr(question.baseline))
    wanted = (point for point in baselines if identity(question.shared(point.params)) in groups)
    return {identity(point.params) for point in (*variants, *wanted)}


def earlier_points(
    sweeps: Sequence[SweepResults], points: Sequence[MeasuredPoint], wanted: set[str]
) -> list[EarlierPoint]:
    """Return the `wanted` among the points of `comparing.answer`, with their resources after retries."""
    planned = (
        (sweep, replace(standing.point, resources=sweep.situation.policy.resources(standing, ())))
        for sweep in reversed(sweeps)
        for standing in sweep.situation.points
    )
    return [
        EarlierPoint(sweep, point, measured)
        for (sweep, point), measured in zip(planned, points, strict=False)
        if identity(measured.params) in wanted
    ]


def cluster_for(sweeps: Sequence[SweepResults]) -> Cluster | None:
    """Check that these sweeps' points can run again as they did, and return the cluster that they need."""
    newest = sweeps[0].plan
    check_repeatable(sweeps)
    cluster = None if newest.local else find_cluster()
    if cluster is None and not newest.local:
        raise InputError("This sweep ran on Slurm, and no cluster is configured here. Go to a login node.")
    return cluster


def with_points(empty: Plan, folder: SweepFolder, chosen: Sequence[EarlierPoint], rounds: int) -> Plan:
    """Copy the points' code into a new sweep's folder, and return its plan with them and their builds."""
    sources = _Sources(folder)
    points, builds = [], {}
    for number, each in enumerate(chosen, 1):
        afresh = replace(each.point, revised=0, replaced={}, stopped=None, look=None, retests={})
        points.append(
            replace(
                afresh,
                id=point_id(number),
                params=each.measured.params,
                parity=each.measured.parity,
                iterations=rounds,
                source=sources.copy(each.sweep.folder, each.point.source),
            )
        )
        for build in (build for build in each.sweep.plan.builds if build.id == each.point.build):
            source = sources.copy(each.sweep.folder, build.source, may_be_absent=True)
            builds[build.id] = replace(build, source=source, revised=0, replaced={})
    notes = (*empty.notes, *sources.notes, *warnings.unpairable(points, empty.comparing, empty.cluster))
    plan = replace(empty, points=tuple(points), builds=tuple(builds.values()), notes=notes)
    toolchain.check_rebuilding(plan.builds)
    launch.restore_sources(folder, plan)
    return plan


class _Sources:
    """The new sweep's copies of earlier sweeps' frozen code, which it must outlive."""

    def __init__(self, folder: SweepFolder) -> None:
        self._folder = folder
        self._names: dict[Path, str] = {}
        self.notes: list[str] = []

    def copy(self, origin: SweepFolder, source: Source | None, may_be_absent: bool = False) -> Source | None:
        """Return the source under its new name. The ref of a build that was cached `may_be_absent`."""
        if source is None:
            return None
        old = origin.path / source.folder
        copy = replace(source, folder=self._names.setdefault(old, f"code-{len(self._names) + 1}"))
        if self._folder.manifest(copy.folder).exists():
            return copy
        if old.is_dir() and origin.manifest(source.folder).exists():
            self._note_changes(origin, copies.duplicate(origin, source, self._folder, copy))
        elif not (may_be_absent and source.ref):
            raise InputError(f"The frozen code of {short(origin.path)} is gone. Launch a new sweep instead.")
        return copy

    def _note_changes(self, origin: SweepFolder, changed: Sequence[Path]) -> None:
        names = conditions.listed(list(map(short, changed)))
        if programs := [short(path) for path in changed if copies.is_program(path)]:
            raise InputError(
                f"{conditions.listed(programs)} was not frozen, and has changed since {short(origin.path)} "
                "was launched, so its points cannot run as they did. Launch a new sweep instead."
            )
        if changed:
            self.notes.append(
                f"Not frozen, and changed since {short(origin.path)} was launched: {names}. "
                "Both sides now read it as it is, so a difference that came from it does not show here."
            )
