"""Writes a night's summary, and hands an alarm to the notify command."""

import subprocess
from dataclasses import replace
from pathlib import Path

from analysis.files import write_atomically
from launcher.messages import say
from launcher.nightly.folder import Nightly, NightlyFolder
from launcher.nightly.history import table
from launcher.nightly.history.overview import Overview, build_overview
from launcher.nightly.outcomes import AlarmKind
from launcher.nightly.records import Alarm, Night
from launcher.nightly.report import summary

NOTIFY_SECONDS = 120


def overview_of(nightly: Nightly, night: Night) -> Overview:
    """Return an overview of this night only, which needs no file to be read."""
    return build_overview(nightly.name, table.join([night], [table.NightValues()]))


def summarise(home: NightlyFolder, overview: Overview, project: Path) -> str:
    """Write the newest night's summary.md and junit.xml, and return the Markdown.

    They go in the night's folder, and again beside nightly.json, where a CI job finds them.
    """
    text = summary.to_markdown(overview, home, project)
    for folder in (home.night(overview.history.nights[-1].name), home.path):
        write_atomically(folder / "summary.md", text)
        write_atomically(folder / "junit.xml", summary.to_junit(overview))
    return text


def summarise_unfinished(home: NightlyFolder, nightly: Nightly, night: Night, project: Path) -> None:
    """Write the summary of a night that has begun, so that a killed one does not show the night before."""
    text = f"It has not finished. If it is no longer running, finish it: launcher nightly run {nightly.name}"
    night = replace(night, alarms=[*night.alarms, Alarm(AlarmKind.INCOMPLETE, [text])])
    summarise(home, overview_of(nightly, night), project)


def deliver(home: NightlyFolder, nightly: Nightly, project: Path) -> None:
    """Hand each undelivered summary to the notify command.

    A regression alarms only once, so a summary that the command did not take is offered again.
    """
    for night in home.nights()[0]:
        if not (nightly.notify and night.undelivered):
            continue
        try:
            text = (home.night(night.name) / "summary.md").read_bytes()
        except OSError:
            text = summary.to_markdown(overview_of(nightly, night), home, project).encode()
        if failure := send(nightly.notify, text, project):
            say(f"warning: The alarm of {night.name} is not sent; the next night tries again: {failure}")
        else:
            home.save_night(replace(night, undelivered=False))


def send(command: str, text: bytes, project: Path) -> str | None:
    """Run the notify command with `text` as its input. Returns what went wrong, if anything did."""
    folder = project if project.is_dir() else None
    try:
        subprocess.run(
            command, shell=True, input=text, stdout=2, cwd=folder, timeout=NOTIFY_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError) as error:
        return str(error)
    return None
