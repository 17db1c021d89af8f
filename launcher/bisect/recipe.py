"""A sweep's arguments and config, frozen so that the same sweep can be made at any commit."""

import contextlib
import os
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from analysis.errors import InputError
from analysis.model.trials import DEFAULT_FAIL_OVER
from launcher.bisect.digest import config_digest
from launcher.bisect.pair_result import FEWEST_ROUNDS
from launcher.bisect.records import Recipe
from launcher.bisect.series import point_key
from launcher.config.layers import SBATCH_DEFAULTS
from launcher.installation import BUILT_IN_CONF
from launcher.plan.freezer import Freezer
from launcher.plan.planner import DraftPlan, Planner
from launcher.plan.point import DraftPoint
from launcher.run import launch
from launcher.sweep.folder import SweepFolder
from launcher.sweep.plan import AUTO, Request, Strategy

REF = "job.ref"


def settle(request: Request) -> tuple[Recipe, DraftPlan]:
    """Check and plan a request, and return its recipe with the plan. Nothing is written."""
    request = replace(request, multirun=True)
    planner = Planner(request)
    for key in planner.keys_of(request.overrides):
        if key in (REF, "sweep.dir"):
            raise InputError(f"{key} is chosen for each commit's sweep, so it cannot be given. Leave it out.")
    planned = planner.plan()
    if REF in planned.drafts[0].point.params:
        raise InputError(f"The config sweeps {REF}, which is chosen for each commit. Take it out.")
    if planned.comparing.best:
        raise InputError(
            "compare.best stops points early and excuses those that outgrow the GPU, which would hide a "
            "regression. Add compare.best=null, or give only the winner's overrides."
        )
    own = planned.comparing.fail_over
    recipe = Recipe(
        request,
        digest=config_digest(planned.drafts, planned.comparing),
        local=planned.cluster is None,
        auto_device=planned.auto_device,
        fail_over=DEFAULT_FAIL_OVER if own is None else own,
        environment={name: os.environ[name] for name in SBATCH_DEFAULTS if name in os.environ},
    )
    return recipe, planned


def former_digest(planned: DraftPlan) -> str:
    """Return the digest that the first release gave a config. It did not tell `fail_over=off` from unset."""
    return config_digest(planned.drafts, replace(planned.comparing, never_fails=False))


def has_former_digest(saved: Recipe, home: Path, planned: DraftPlan) -> bool:
    """Return whether the recipe in `home` is this same config, with `fail_over=off` and the former digest."""
    if planned.comparing.never_fails and saved.digest == former_digest(planned):
        request = replace(saved.request, project=planned.request.project)
        folders = [*(home / folder for folder in saved.conf), BUILT_IN_CONF]
        with contextlib.suppress(InputError):
            return Planner(request, folders, "local", saved.auto_device).plan().comparing.never_fails
    return False


def freeze(recipe: Recipe, planned: DraftPlan, home: Path) -> Recipe:
    """Copy the user's config into `home`, and return the recipe that names the copy.

    The built-in presets are left out: they belong to the installed launcher's own programs.
    """
    own = replace(planned, search_path=planned.search_path[:-1])
    return replace(recipe, conf=Freezer(own, SweepFolder(home)).freeze_config())


@dataclass(frozen=True, slots=True)
class SweepFactory:
    """A maker of a recipe's sweeps. Asked again for the same folder, it returns the sweep that is there."""

    recipe: Recipe
    home: Path
    project: Path
    builds: str = ""  # a suffix for the build cache, so that pruning cannot touch other sweeps' builds

    def settle(self) -> tuple[Recipe, DraftPlan]:
        """Plan the recipe as it was frozen, and return it for this project, with the plan."""
        request = replace(self.recipe.request, project=str(self.project))
        return replace(self.recipe, request=request), self._plan([], [])

    def single(self, path: Path, commit: str | None) -> SweepFolder:
        """Make the whole sweep at one commit, or from the project's files as they are if that is None."""
        if SweepFolder(path).plan.exists():
            return SweepFolder(path)
        return _create(self._plan(["sweep.placement=paired"], _at(commit)), path)

    def again(self, path: Path, commit: str | None, points: Collection[str]) -> SweepFolder:
        """Make a sweep of some points by themselves, to be held against an earlier night's."""
        if SweepFolder(path).plan.exists():
            return SweepFolder(path)
        planned = self._plan(["sweep.placement=paired"], [*_at(commit), "sweep.report=false"], plain=True)
        comparing = replace(planned.comparing, axis=None, baseline=None)
        return _create(_only(replace(planned, comparing=comparing, strategy=None), points, 1), path)

    def pair(
        self, path: Path, good: str, bad: str, points: Collection[str] | None, effort: int
    ) -> SweepFolder:
        """Make the sweep that compares two commits at these points, or at all if None.

        `effort` multiplies the rounds.
        """
        if SweepFolder(path).plan.exists():
            return SweepFolder(path)
        compared = [f"{REF}='{good}','{bad}'", f"compare.axis={REF}", f"compare.baseline='{good}'"]
        planned = self._plan(
            [], [*compared, "sweep.placement=paired", "sweep.report=false"], AUTO, plain=True
        )
        return _create(_only(planned, points, effort), path)

    def _plan(
        self,
        before: Sequence[str],
        after: Sequence[str],
        strategy: Strategy | None = None,
        plain: bool = False,
    ) -> DraftPlan:
        recipe = self.recipe
        # An older recipe may name a cluster, though its nights have all run on this one.
        os.environ.update({k: v for k, v in recipe.environment.items() if k != "SBATCH_CLUSTERS"})
        overrides = (*before, *recipe.request.overrides, *after)
        planned = Planner(
            replace(recipe.request, overrides=overrides, project=str(self.project)),
            [*(self.home / folder for folder in recipe.conf), BUILT_IN_CONF],
            "local" if recipe.local else "slurm",
            recipe.auto_device,
        ).plan(strategy=strategy, plain=plain)
        return replace(planned, drafts=tuple(map(self._with_own_builds, planned.drafts)))

    def _with_own_builds(self, draft: DraftPoint) -> DraftPoint:
        if not draft.build or not self.builds:
            return draft
        return replace(draft, build=replace(draft.build, cache=draft.build.cache.rstrip("/") + self.builds))


def _at(commit: str | None) -> list[str]:
    return [f"{REF}='{commit}'"] if commit else []


def _only(planned: DraftPlan, points: Collection[str] | None, effort: int) -> DraftPlan:
    drafts = []
    for draft in planned.drafts:
        if points is None or point_key({k: v for k, v in draft.point.params.items() if k != REF}) in points:
            rounds = effort * max(draft.point.iterations, FEWEST_ROUNDS)
            drafts.append(replace(draft, point=replace(draft.point, iterations=rounds)))
    return replace(planned, drafts=tuple(drafts or planned.drafts))


def _create(planned: DraftPlan, path: Path) -> SweepFolder:
    shutil.rmtree(path, ignore_errors=True)  # left by a kill before the plan was saved, so nothing has run
    return launch.create(replace(planned, folder=str(path)))
