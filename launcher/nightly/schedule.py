"""Adds a nightly, keeps it booked, and removes it."""

import contextlib
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from analysis.errors import InputError
from launcher import git
from launcher.backends.client import SlurmError
from launcher.bisect import commits, profiles, recipe
from launcher.bisect.records import FORMAT
from launcher.messages import count, say, short
from launcher.nightly import booking, pages, pruning
from launcher.nightly.clock import DAY, Clock, local_zone, time_of_day
from launcher.nightly.folder import MACHINE, Nightly, NightlyFolder, named
from launcher.nightly.outcomes import AlarmKind
from launcher.nightly.records import Alarm
from launcher.nightly.runner import sweeps_of
from launcher.plan.planner import DraftPlan
from launcher.run.cancel import cancel_and_tell
from launcher.run.supervisor import FOLLOW_UP_SECONDS, Supervisor
from launcher.sweep import locate, locks
from launcher.sweep.folder import SWEEPS, save
from launcher.sweep.plan import Request, Resources


def add(
    name: str,
    request: Request,
    at: str | None,
    ref: str | None,
    notify: str | None,
    bisect: bool,
    keep: int | None,
    alarm_on: Sequence[str],
    explain: bool = False,
) -> None:
    """Check and freeze a nightly's arguments and config, save it, and book its first night."""
    home, project = named(name), Path(request.project)
    clock = Clock(None if at is None else time_of_day(at), local_zone())
    pruning.check(keep or 0)
    if home.record.exists() and not home.load().removed:
        raise InputError(
            f"There is already a nightly called {name}. To change it, run `launcher nightly remove {name}` "
            "and add it again; its history carries on."
        )
    ref, commit, code = _code(project, ref, bisect, MACHINE in alarm_on)
    settled, planned = recipe.settle(request)
    if MACHINE in alarm_on and planned.comparing.limit is None:
        raise InputError(
            "--alarm-on machine needs a limit, and compare.fail_over is off. Set one, such as 10%."
        )
    if clock.at is not None and settled.local:
        raise InputError(
            "--at books nights through Slurm, and this sweep runs on this machine. "
            f"Leave --at out, and have cron or CI start `launcher nightly run {name}`."
        )
    if explain:
        profiles.check(planned)
    locate.own_folder(project / SWEEPS)
    before = home.load() if home.record.exists() else None
    if before and recipe.has_former_digest(before.recipe, home.path, planned):
        settled = replace(settled, digest=before.recipe.digest)
    new = not home.path.exists()
    home.path.mkdir(parents=True, exist_ok=True)
    try:
        frozen = recipe.freeze(settled, planned, home.path)
        resources = _resources(planned)
        nightly = Nightly(
            FORMAT, name, time.time(), str(home.path), ref, clock, frozen, resources, notify, bisect, keep
        )
        nightly = replace(nightly, alarm_on=sorted(set(alarm_on)), explain=explain)
        # What would stop the first night is better heard now.
        shutil.rmtree(
            sweeps_of(home, nightly, project).single(home.path / f".try-{time.time_ns()}", commit).path
        )
        save(home.record, nightly)
        first = _book(home, nightly)
    except BaseException:
        if new:
            shutil.rmtree(home.path, ignore_errors=True)
        elif before:
            save(home.record, before)
        raise
    print(f"Added {name}: {count(len(planned.drafts), 'point')} {code}.")
    print(first)
    say(f"Its arguments and config are frozen in {short(home.path)}.")


def _code(project: Path, ref: str | None, bisect: bool, machine: bool) -> tuple[str, str | None, str]:
    """The ref that the nights follow, its commit now, and both in words."""
    if ref is None and not bisect and git.top_level(project.resolve()) is None:
        if machine:
            return "", None, "from this folder's files as they are each night, since it is no git repository"
        raise InputError(
            f"{project} is not in a git repository, so it has no commits. "
            "Go to a checkout, or watch the machine alone with --alarm-on machine."
        )
    repo = commits.repository(project)
    ref = commits.default_ref(repo) if ref is None else ref
    commit = commits.resolve(repo, ref)
    if commits.remote_of(repo, ref):
        return ref, commit, f"at {ref}, fetched each night"
    return ref, commit, f"at {ref}, which is not fetched: it is no remote's branch"


def _resources(planned: DraftPlan) -> Resources:
    resources, cluster = planned.scheduling.follow_up, planned.cluster
    longest = cluster.partition(resources.partition).max_time if cluster else None
    return replace(resources, time=resources.time or min(FOLLOW_UP_SECONDS, longest or FOLLOW_UP_SECONDS))


def _book(home: NightlyFolder, nightly: Nightly) -> str:
    if nightly.clock.at is None:
        return f"Nothing is booked without --at. Start each night with: launcher nightly run {nightly.name}"
    try:
        booked = _next(home, nightly)
    except SlurmError as error:
        raise InputError(
            f"Slurm does not take the night's job ({nightly.resources}): {error}. Nothing was added. "
            "Its resources are site.follow_up, such as +site.follow_up.partition=NAME."
        ) from None
    return f"First night: {nightly.clock.show(booked.date)}, as job {booked.job}."


def _next(home: NightlyFolder, nightly: Nightly) -> booking.Booking:
    dates = [night.date for night in home.nights()[0] if night.scheduled]
    return booking.book(home, nightly, max([*dates, nightly.clock.due(time.time())]) + DAY)


def book_again(home: NightlyFolder, nightly: Nightly) -> list[str]:
    """Book the next night if none is booked, as after a cancelled job. Returns what went wrong."""
    try:
        if nightly.clock.at is not None:
            _next(home, nightly)
    except SlurmError as error:
        return [f"The next night is not booked ({error})."]
    return []


def remove(home: NightlyFolder) -> int:
    """Mark a nightly as removed, cancel its jobs and end its unfinished nights. Returns the exit status."""
    nightly = home.load()
    save(home.record, replace(nightly, removed=True))
    try:
        if nightly.clock.at is not None:
            booking.cancel(home)
    except SlurmError as error:
        say(f"No more nights will run, but jobs may be left in the queue ({error}). Run this again later.")
        return 3
    unfinished = [night for night in home.nights()[0] if night.ended is None]
    sweeps = [folder for night in unfinished for folder in home.sweeps(night.name)]
    supervisors = [Supervisor(each) for folder in sweeps for each in (folder, *folder.profiled())]
    statuses = [cancel_and_tell(supervisor) for supervisor in supervisors if supervisor.ledger.live()]
    if any(statuses):
        return 3
    # A night that is still running is ended by its own process.
    with contextlib.suppress(locks.Busy), locks.exclusive(home.lock, wait=False):
        for night in home.nights()[0]:
            if night.ended is None:
                alarm = Alarm(AlarmKind.INCOMPLETE, [f"{nightly.name} was removed during this night."])
                home.save_night(replace(night, ended=time.time(), alarms=[*night.alarms, alarm]))
        if unfinished:
            pages.refresh(home, Path.cwd())
    print(f"Removed {nightly.name}. Its history stays in {short(home.path)}.")
    return 0
