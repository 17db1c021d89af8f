"""Finds the nights whose process died, and raises the alarm for them."""

import contextlib
import datetime
import time
import traceback
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from analysis.errors import InputError
from launcher.messages import say
from launcher.nightly.folder import Nightly, NightlyFolder
from launcher.nightly.outcomes import AlarmKind
from launcher.nightly.records import Alarm, Night
from launcher.sweep.folder import tail

LOG_LINES = 5


def never_begun(
    home: NightlyFolder, nightly: Nightly, nights: Sequence[Night], queued: Collection[datetime.date]
) -> list[datetime.date]:
    """Return the dates whose job has left a log, and no night.

    `queued` are those whose job is still there.
    """
    covered = max([nightly.clock.due(nightly.created), *(night.date for night in nights if night.scheduled)])
    dates = []
    for log in home.logs.glob("*.log"):
        with contextlib.suppress(ValueError):
            dates.append(datetime.date.fromisoformat(log.stem))
    return sorted(date for date in dates if date > covered and date not in queued)


def has_lost_its_job(night: Night, queued: Collection[datetime.date]) -> bool:
    """Return whether a scheduled night is unfinished and has no job left.

    A job that started late has an earlier date than its night.
    """
    return night.scheduled and night.ended is None and not any(date <= night.date for date in queued)


def log_tail(home: NightlyFolder, date: datetime.date) -> list[str]:
    """Return the last lines of a night's log under a heading, or nothing if it is empty."""
    log = home.log(date)
    return [f"The end of {log}:", *lines] if (lines := tail(log, LOG_LINES).splitlines()) else []


def record_error(
    home: NightlyFolder, nightly: Nightly, date: datetime.date, scheduled: bool, error: Exception
) -> None:
    """Record and report a night that an error has ended. It takes no lock, since that may be what failed."""
    if not isinstance(error, InputError | OSError):
        traceback.print_exception(error)
    why = f"The night died of an error: {str(error) or repr(error)}"
    say(why)
    project = Path(nightly.recipe.request.project) if scheduled else Path.cwd()
    try:
        record(home, nightly, project, home.new_night(nightly, date, scheduled), [why], ended=True)
    except (InputError, OSError):  # nothing can be saved, and the command may still be able to tell someone
        from launcher.nightly.notification import send

        if nightly.notify:
            text = f"# {nightly.name}, night {date}: incomplete\n\n    {why}\n"
            send(nightly.notify, text.encode(errors="backslashreplace"), project)


def record(
    home: NightlyFolder, nightly: Nightly, project: Path, night: Night, details: Sequence[str], ended: bool
) -> None:
    """Save a night as dead, and notify at once: what killed one job may kill the next before its end."""
    from launcher.nightly import notification, pages

    night = replace(
        night,
        died=True,
        ended=time.time() if ended else None,
        alarms=[*night.alarms, Alarm(AlarmKind.INCOMPLETE, details)],
        undelivered=bool(nightly.notify),
    )
    text = notification.summarise(home, notification.overview_of(nightly, night), project)
    home.save_night(night)
    print(text, end="", flush=True)
    notification.deliver(home, nightly, project)
    pages.refresh(home, project)
