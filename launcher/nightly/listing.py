"""What `nightly list` shows."""

import contextlib
import datetime
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import msgspec

from analysis.errors import InputError
from launcher.backends.client import SlurmError
from launcher.messages import count, plain, say
from launcher.nightly import booking, dead_nights
from launcher.nightly.clock import DAY
from launcher.nightly.folder import Nightly, NightlyFolder
from launcher.nightly.records import STILL_OPEN, Night, spans
from launcher.sweep import locks


class BookingState(StrEnum):
    """The state of a nightly's schedule: whether its next night will start by itself."""

    BOOKED = "booked"
    STOPPED = "stopped"  # it has a time, and no job in the queue
    MANUAL = "manual"
    REMOVED = "removed"
    UNKNOWN = "unknown"  # Slurm does not answer


@dataclass(frozen=True, slots=True)
class LastNight:
    """A nightly's newest night, as it is listed."""

    name: str
    commit: str | None
    state: str
    open: bool  # a regression that has alarmed still stands
    label: str  # the state for people


@dataclass(frozen=True, slots=True)
class ListedNightly:
    """One nightly, as `nightly list --json` prints it."""

    name: str
    state: BookingState
    ref: str
    at: str | None
    zone: str | None
    arguments: Sequence[str]
    next: datetime.datetime | None
    job: str | None
    nights: int
    last: LastNight | None
    missed: Sequence[datetime.date]  # since the last night
    warnings: Sequence[str]
    died: Sequence[datetime.date]  # since the last night but one that ran to its end
    alarm_on: Sequence[str]


def entry(home: NightlyFolder) -> ListedNightly:
    """Read a nightly's records and its Slurm jobs, and return what is listed of it."""
    nightly, (nights, warnings) = home.load(), home.nights()
    clock, queue = nightly.clock, _read_queue(home, nightly, nights)
    booked = queue.booked
    if queue.warning:
        warnings.append(queue.warning)
    if undelivered := [night.name for night in nights if night.undelivered]:
        warnings.append(f"The notify command has not taken the alarm of {', '.join(undelivered)}.")
    died = _died(home, nightly, nights, queue.dates)
    missed = [] if nightly.removed else [day for day in nightly.missed(nights, queue.stop) if day not in died]
    return ListedNightly(
        nightly.name,
        queue.state,
        nightly.ref,
        None if clock.at is None else f"{clock.at:%H:%M}",
        clock.zone,
        nightly.recipe.arguments,
        clock.moment(booked.date) if booked else None,
        booked.job if booked else None,
        len(nights),
        _last(home, nights[-1]) if nights else None,
        missed,
        warnings,
        died,
        nightly.alarm_on,
    )


def _last(home: NightlyFolder, night: Night) -> LastNight:
    label = night.label
    with contextlib.suppress(InputError):  # a damaged record accepts nothing
        if night.name in home.accepted():
            label = night.accepted_label
    return LastNight(night.name, night.commit, night.state, label == STILL_OPEN, label)


@dataclass(frozen=True, slots=True)
class _NightlyQueue:
    """What Slurm's queue says of a nightly."""

    state: BookingState
    stop: datetime.date  # the first day that cannot have been missed yet
    booked: booking.Booking | None = None
    dates: Sequence[datetime.date] | None = None  # of its jobs; None if nothing is known of any
    warning: str | None = None


def _read_queue(home: NightlyFolder, nightly: Nightly, nights: Sequence[Night]) -> _NightlyQueue:
    clock, now = nightly.clock, time.time()
    if nightly.removed or clock.at is None:
        return _NightlyQueue(
            BookingState.REMOVED if nightly.removed else BookingState.MANUAL, clock.today(now)
        )
    try:
        jobs = booking.bookings(home)
    except SlurmError as error:
        return _NightlyQueue(
            BookingState.UNKNOWN, clock.today(now), warning=f"Slurm does not answer: {error}"
        )
    begun = {night.date for night in nights if night.scheduled}
    booked = next((job for job in jobs if job.date not in begun), None)
    due, dates = clock.due(now), [job.date for job in jobs]
    if booked:
        return _NightlyQueue(BookingState.BOOKED, due if booked.date <= due else due + DAY, booked, dates)
    warning = f"No night is booked. `launcher nightly run {nightly.name}` runs one and books the next."
    return _NightlyQueue(BookingState.STOPPED, due + DAY, dates=dates, warning=warning)


def _died(
    home: NightlyFolder, nightly: Nightly, nights: Sequence[Night], queued: Sequence[datetime.date] | None
) -> list[datetime.date]:
    """Return the dates of the recent nights that died. `queued` is None where nothing is known of any job."""
    whole = [index for index, night in enumerate(nights) if night.ended and not night.died]
    dates = {night.date for night in nights[whole[-2] if len(whole) > 1 else 0 :] if night.died}
    by_hand = [night.date for night in nights if night.ended is None and not night.scheduled]
    if by_hand and not locks.is_held(home.lock):
        dates.update(by_hand)
    if queued is not None:
        dates.update(dead_nights.never_begun(home, nightly, nights, queued))
        dates.update(night.date for night in nights if dead_nights.has_lost_its_job(night, queued))
    return sorted(dates)


def show(entries: Sequence[ListedNightly], as_json: bool) -> None:
    """Print the nightlies as text or JSON."""
    if as_json:
        print(msgspec.json.encode({"nightlies": entries}).decode())
        return
    if not entries:
        say("There is no nightly here. See `launcher nightly add --help`.")
    for item in entries:
        code = f"at {item.ref}" if item.ref else "from the folder's files"
        lines = [
            f"{item.name}: {item.state}",
            f"  runs    {shlex.join(item.arguments) or 'the config'} {code}",
        ]
        if item.next:
            lines.append(f"  next    {item.next:%Y-%m-%d %H:%M} {item.zone or 'local time'}, job {item.job}")
        if last := item.last:
            where = f" at {last.commit[:12]}" if last.commit else ""
            lines.append(f"  last    {last.name}{where}: {last.label} ({count(item.nights, 'night')} in all)")
        if item.died:
            lines.append(f"  died    {spans(item.died)}")
        if item.missed:
            lines.append(f"  missed  {spans(item.missed)}")
        print(plain("\n".join(lines)), flush=True)
        for warning in item.warnings:
            say(f"warning: {item.name}: {warning}")
