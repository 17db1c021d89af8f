"""Tells whether the points of earlier sweeps can run again as they did, for `confirm` and `explain`."""

from collections.abc import Sequence

from analysis.errors import InputError
from launcher.messages import command, short
from launcher.results.conditions import SweepConditions
from launcher.results.loading import SweepResults
from launcher.snapshot.images import image_identity
from launcher.sweep import private


def can_repeat(sweeps: Sequence[SweepResults]) -> bool:
    """Return whether `check_repeatable` lets these sweeps through."""
    try:
        check_repeatable(sweeps)
    except InputError:
        return False
    return True


def check_repeatable(sweeps: Sequence[SweepResults]) -> None:
    """Raise InputError unless the points of these sweeps can run again, side by side, as they did."""
    for sweep in sweeps:
        _check(sweep)
    if len({sweep.plan.local for sweep in sweeps}) > 1:
        raise InputError(
            "One sweep ran on Slurm and the other did not, so they cannot be paired. Launch one again."
        )


def _check(sweep: SweepResults) -> None:
    if sweep.running:
        wait = command("wait", sweep.folder.path)
        raise InputError(f"{short(sweep.folder.path)} is still running. Try again after: {wait}")
    if any(map(private.lacks_values, (*sweep.plan.builds, *sweep.plan.points))):
        raise sweep.folder.lacks_private_values()
    recorded = SweepConditions(sweep.folder, sweep.situation)
    for container in filter(None, {point.program.container for point in sweep.plan.points}):
        if image_identity(container.image) != container.identity:
            raise InputError(
                f"{container.image} has changed since the launch, so its points cannot run as they did. "
                "Launch a new sweep instead."
            )
    for standing in sweep.situation.points:
        if standing.point.revised and (outdated := recorded.outdated(standing)):
            raise InputError(
                f"{standing.point.label} has trials that ran with {outdated[0][1]}, so it would not be "
                f"measured as it was. First run: {command('resume', sweep.folder.path)} --rerun"
            )
