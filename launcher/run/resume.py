"""Starts a new epoch of a sweep, in which what failed is tried afresh, with any changes asked for."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from analysis.compare.conditions import listed
from analysis.errors import InputError
from launcher.backends.base import Unreachable
from launcher.backends.cluster import find_cluster
from launcher.messages import say
from launcher.plan import toolchain
from launcher.plan.planner import saved_constants
from launcher.plan.replanning import replan
from launcher.results.conditions import SweepConditions
from launcher.run import launch, rereading
from launcher.run.rerun import rerun_outdated
from launcher.run.supervisor import Supervisor
from launcher.scheduler.reconcile import Situation
from launcher.scheduler.states import TrialState
from launcher.sweep import private
from launcher.sweep.amendments import ForgetLooks, amend
from launcher.sweep.folder import SweepFolder
from launcher.sweep.plan import Plan, Point

_FOR_RESULTS = (
    "compare",
    "sweep.report",
    "sweep.wait",
    "job.share",
    "job.read",
    "job.extract",
    "job.expect",
    "job.forbid",
)


def resume(
    supervisor: Supervisor, overrides: Sequence[str], current_code: bool = False, rerun: bool = False
) -> None:
    """Start a sweep's next epoch, with these overrides. The loop then submits what it needs.

    With `rerun`, finished trials that had other resources or code than their point has now run again.
    """
    with supervisor.locked():
        old, folder = supervisor.plan, supervisor.folder
        plan = old if old.local else replace(old, cluster=find_cluster())
        if plan.local and not old.local:
            raise InputError(
                "This sweep runs on Slurm, and no cluster is configured here. Go to a login node."
            )
        if old.profiling and (overrides or current_code or rerun):
            raise InputError(
                "Profiled trials resume unchanged. Change the sweep itself, and explain it again."
            )
        if any(map(private.lacks_values, (*old.builds, *old.points))):
            raise folder.lacks_private_values()
        if rerun and (stopped := [point.label for point in old.points if point.stopped]):
            raise InputError(
                f"--rerun would replace the trials on which {listed(stopped)} stopped early. "
                "Launch a new sweep."
            )
        try:
            supervisor.sync_ledger()
            if not current_code:
                toolchain.check_rebuilding(_builds_in_use(supervisor.assess()))
            # One that has never run may be mended with other variables, and then belongs under another key.
            has_returned = any(point.away for point in plan.points)  # perhaps, so Slurm is asked again
            if overrides or current_code or has_returned or toolchain.changed(plan.builds):
                plan = replan(folder, plan, overrides, current_code, supervisor.ledger.epoch + 1)
                launch.check(folder, plan)
                launch.make_build_folders(plan)
            records = rereading.read_again(folder, supervisor.assess(), plan, rerun)
            launch.restore_sources(folder, plan)
            rereading.save_records(folder, records)  # first, or a crash could have their trials run again
            supervisor.start_epoch(amend(plan, [ForgetLooks()]))
        except Unreachable as trouble:
            raise InputError(
                f"Slurm does not answer: {trouble}. Nothing was changed; try again later."
            ) from None
        if rerun:
            supervisor.amend([rerun_outdated(supervisor)])
        _warn(supervisor, old, overrides, current_code, rerun)


def _builds_in_use(situation: Situation) -> list[Point]:
    """The builds that finished trials have run. All of a confirmation's have, in the sweep before it."""
    plan = situation.plan
    used = {s.point.build for s in situation.points if s.count(TrialState.DONE) or plan.request.confirms}
    return [build for build in plan.builds if build.id in used]


def _warn(
    supervisor: Supervisor, old: Plan, overrides: Sequence[str], current_code: bool, rerun: bool
) -> None:
    """Say what the changes mean for the trials that have finished, before any more run."""
    situation = supervisor.assess()
    said = [note for note in situation.plan.notes if note not in old.notes]
    offers = list(SweepConditions(supervisor.folder, situation, resuming=True).offers())
    uncounted = [point.label for point in old.points if not point.role.counts]
    if uncounted and (overrides or current_code or rerun):
        said.append(f"resume changes only the points that count, so not {listed(uncounted)}.")
    if current_code and (refs := _only_refs(situation.plan)):
        said.append(
            f"This sweep runs {listed(refs)} as git has it, so --current-code takes no edit of your files. "
            "For those, launch a new sweep."
        )
    keys = {text: text.lstrip("+~").removeprefix("hydra.sweeper.") for text in overrides}
    for_trials = [text for text, key in keys.items() if not key.startswith(_FOR_RESULTS)]
    if situation.complete and not situation.owes_next_step and not offers and (for_trials or rerun):
        how = "" if for_trials else " with the present code and resources"
        said.append(f"Every trial is done{how}, so {' '.join(for_trials) or '--rerun'} has no effect.")
    if not situation.complete and (names := _changed_variables(supervisor.folder, old)):
        said.append(
            f"{', '.join(names)} changed since the launch, and ${{oc.env:...}} still gives the old value. "
            "For the new one, launch a new sweep. A token that expires is best left out of the config: "
            "trials inherit your variables."
        )
    for text in (*said, *offers):
        say(f"warning: {text}")


def _only_refs(plan: Plan) -> list[str]:
    """The git refs that the points run, unless some point runs the working tree."""
    refs = {point.source.ref: None for point in plan.points if point.source}
    return [] if None in refs else [ref for ref in refs if ref]


def _changed_variables(folder: SweepFolder, plan: Plan) -> list[str]:
    """The variables that the config read at the launch, and that have another value in this shell."""
    try:
        constants = saved_constants([folder.path / path for path in plan.frozen_config])
    except PermissionError:  # only the sweep's owner may read them
        return []
    then = {
        name[1]: value for text, value in constants.items() if (name := re.match(r"oc\.env:\s*(\w+)", text))
    }
    return sorted(name for name, value in then.items() if os.environ.get(name) not in (None, value))
