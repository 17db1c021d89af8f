"""Runs a night from the fetch to the notification. Run again after any interruption, it carries on."""

import contextlib
import datetime
import time
import traceback
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from analysis.errors import InputError
from launcher import git
from launcher.backends.client import SlurmError
from launcher.bisect import commits
from launcher.bisect.pairs import Pairs
from launcher.bisect.recipe import SweepFactory
from launcher.bisect.waiting import Wait
from launcher.messages import say, short
from launcher.nightly import booking, dead_nights, notification, pages, pruning, sweep_reports
from launcher.nightly.checks.context import AlarmRules
from launcher.nightly.checks.review import review_night
from launcher.nightly.folder import MACHINE, Nightly, NightlyFolder
from launcher.nightly.history import reader
from launcher.nightly.history.overview import build_overview
from launcher.nightly.measurer import NightMeasurer
from launcher.nightly.outcomes import AlarmKind
from launcher.nightly.records import Alarm, Night
from launcher.results import comparing, loading, notices, report
from launcher.sweep.folder import SweepFolder


def sweeps_of(home: NightlyFolder, nightly: Nightly, project: Path) -> SweepFactory:
    """Return the maker of a nightly's sweeps, which has a build cache of its own."""
    return SweepFactory(nightly.recipe, home.path, project, pruning.own_builds(nightly.name))


@dataclass(frozen=True, slots=True)
class NightRunner:
    """The process that runs a nightly's nights. It must hold the lock."""

    home: NightlyFolder
    nightly: Nightly
    project: Path
    wait: Wait

    def unfinished(self) -> list[Night]:
        """Read the nights that have begun and not ended, oldest first."""
        return [night for night in self.home.nights()[0] if night.ended is None]

    def report_deaths(self, today: datetime.date | None) -> None:
        """Alarm for each earlier night that died. One that was started by hand `today` is just resumed."""
        home, nightly, nights = self.home, self.nightly, self.home.nights()[0]
        queued: Collection[datetime.date] | None = None
        with contextlib.suppress(SlurmError):  # then nothing is known of any job
            queued = [found.date for found in booking.bookings(home)] if nightly.clock.at is not None else []
        for night in (night for night in self.unfinished() if not night.died):
            if queued is not None and dead_nights.has_lost_its_job(night, queued):
                details = ["Its job died before the end, and left the rest to a later run."]
                details += dead_nights.log_tail(home, night.date)
            elif not night.scheduled and night.date != today:
                details = ["Its process died before the end, and left the rest to a later run."]
            else:
                continue
            dead_nights.record(home, nightly, self.project, night, details, ended=False)
        dates = [] if queued is None else dead_nights.never_begun(home, nightly, nights, queued)
        for date in dates:
            details = ["Its job died before it had measured anything.", *dead_nights.log_tail(home, date)]
            dead_nights.record(
                home, nightly, self.project, home.new_night(nightly, date, True), details, ended=True
            )

    def begin(self, date: datetime.date, scheduled: bool, troubles: Sequence[str] = ()) -> Night:
        """Fetch the ref, and save a new night at its commit, so that carrying on later cannot mix two."""
        ref, commit, subject, troubles = self.nightly.ref, None, "", list(troubles)
        try:
            if ref:
                repo = commits.repository(self.project)
                if failure := commits.fetch(repo, ref):
                    troubles.append(f"{failure}, so this is {ref} as it was last fetched.")
                commit = commits.resolve(repo, ref)
                subject = commits.subject(repo, commit)
        except InputError as error:
            troubles.append(str(error))
        alarms = [Alarm(AlarmKind.INCOMPLETE, troubles)] if troubles else []
        night = self.home.new_night(self.nightly, date, scheduled)
        night = self.home.save_night(replace(night, commit=commit, subject=subject, alarms=alarms))
        notification.summarise_unfinished(self.home, self.nightly, night, self.project)
        return night

    def finish(self, night: Night) -> Night:
        """Measure and check a night that has begun, then report, notify and prune. Returns its record."""
        home, nightly = self.home, self.nightly
        say(f"Night {night.name} of {nightly.name}: {short(home.night(night.name))}")
        told = night.alarms if night.died and not night.undelivered else None
        nights = home.nights()[0]
        earlier = [other for other in nights if other.started < night.started]
        night = replace(night, outcomes=())
        if night.commit or not nightly.ref:
            night = self._reviewed(night, earlier)
        night = replace(night, ended=time.time())
        try:
            overview = build_overview(nightly.name, *reader.history(home, [*earlier, night]))
            pages.draw(home, overview, self.project)
            is_drawn = len(nights) == len(earlier) + 1  # else later nights are not on the pages
        except Exception as error:
            night, is_drawn = _failed(night, error), False
            overview = notification.overview_of(nightly, night)
        print(notification.summarise(home, overview, self.project), end="", flush=True)
        # Until this is saved, a second try does all of the above again.
        news = bool(night.worst) and list(night.alarms) != told
        night = home.save_night(replace(night, undelivered=news and bool(nightly.notify)))
        notification.deliver(home, nightly, self.project)
        pruned = nightly.keep is not None and pruning.prune(home, nightly.keep)[0]
        if pruned or not is_drawn:
            pages.refresh(home, self.project)
        return night

    def _reviewed(self, night: Night, earlier: Sequence[Night]) -> Night:
        home = self.home
        pairs = Pairs(sweeps_of(home, self.nightly, self.project), home.night(night.name), self._wait)
        measurer = NightMeasurer(home, pairs, night, self.nightly.explain)
        try:
            folder = pairs.sweeps.single(home.sweep(night.name).path, night.commit)
            self._wait(folder)
            sweep = loading.load(folder)
            night = _with_pointers(night, sweep, earlier, home.accepted())
            history, warnings = reader.history(home, [*earlier, night])
            asked = sweep.plan.comparing
            own = comparing.within(sweep, asked.limit if asked.each else None)
            rules = AlarmRules(asked.plain().limit, asked.metrics, MACHINE in self.nightly.alarm_on)
            reviewed = review_night(history, reader.points(sweep), own, rules, measurer)
            evidence = str(folder.path.relative_to(home.path))
            found = [replace(a, sweep=a.sweep or evidence) for a in reviewed.alarms[len(night.alarms) :]]
            night = replace(reviewed, alarms=[*night.alarms, *found], notes=[*warnings, *reviewed.notes])
            night = measurer.with_culprits(night, earlier[-1] if earlier else None, self.nightly.bisect)
            if sweep.plan.report:
                notices.write(folder, sweep_reports.notice(home, replace(night, ended=time.time()), folder))
                report.write_report(sweep, own, folder.report)
            return night
        except Exception as error:
            return _failed(night, error)

    def _wait(self, folder: SweepFolder) -> None:
        if self.home.load().removed:
            raise InputError(f"{self.nightly.name} was removed during this night.")
        self.wait(folder)


def _with_pointers(
    night: Night, sweep: loading.SweepResults, earlier: Sequence[Night], accepted: Collection[str]
) -> Night:
    """Return the night with a note or, if they are new, an alarm for Git LFS pointers in its checkout.

    A program that reads a pointer for its data measures something else.
    """
    sources = {p.source.folder for p in (*sweep.plan.points, *sweep.plan.builds) if p.source}
    pointers = sorted({path for source in sources for path in git.lfs_pointers(sweep.folder.path / source)})
    if not pointers:
        return night
    text, night = f"In the checkout, {git.describe_pointers(pointers)}", replace(night, pointers=pointers)
    known = {path for other in earlier if other.name in accepted for path in other.pointers}
    if earlier and earlier[0].outcomes is None:  # those that were there before any night looked for them
        known |= set(next((other for other in earlier if other.outcomes), night).pointers)
    if known.issuperset(pointers):
        return replace(night, notes=[*night.notes, text])
    advice = "If the benchmark does not read them, `launcher history accept` ends this alarm."
    return replace(night, alarms=[*night.alarms, Alarm(AlarmKind.INCOMPLETE, [text, advice])])


def _failed(night: Night, error: Exception) -> Night:
    """Return the night with an alarm for an error.

    Whatever went wrong, even a fault of our own, the morning must not be silent about it.
    """
    if not isinstance(error, InputError | OSError):
        traceback.print_exception(error)
    alarm = Alarm(AlarmKind.INCOMPLETE, [str(error) or repr(error)])
    return night if alarm in night.alarms else replace(night, alarms=[*night.alarms, alarm])
