"""Writes a nightly's pages: history.html, and night.html for each night."""

import contextlib
import os
import traceback
from pathlib import Path

from analysis.errors import InputError
from analysis.files import write_atomically
from launcher.messages import say, short
from launcher.nightly import notification, sweep_reports
from launcher.nightly.folder import NightlyFolder
from launcher.nightly.history import reader
from launcher.nightly.history.overview import Overview, build_overview
from launcher.nightly.report import night_page, page


def read_overview(home: NightlyFolder) -> Overview:
    """Read all of a nightly's nights, and return their overview."""
    nights, damaged = home.nights()
    history, warnings = reader.history(home, nights)
    return build_overview(home.path.name, history, [*damaged, *warnings])


def draw(home: NightlyFolder, overview: Overview, project: Path) -> None:
    """Write each page whose content has changed. The history comes last, so that its links all work."""
    for index, night in enumerate(overview.history.nights):
        if not os.access(home.night(night.name), os.W_OK):  # as when it is another user's
            continue
        sweeps = sweep_reports.update(home, night)
        _write(home.night_page(night.name), night_page.to_html(overview, index, home, project, sweeps))
    _write(home.page, page.to_html(overview, home, project))


def refresh(home: NightlyFolder, project: Path, with_summary: bool = False) -> None:
    """Draw the pages after a change of the records. That change stands, so any failure is only a warning."""
    try:
        overview = read_overview(home)
        draw(home, overview, project)
        if with_summary and overview.history.nights[-1].ended:  # one that is running will write its own
            notification.summarise(home, overview, project)
    except Exception as error:
        if not isinstance(error, InputError | OSError):
            traceback.print_exception(error)
        say(f"warning: {short(home.page)} is not drawn again: {error}")


def _write(path: Path, text: str) -> None:
    content = text.encode(errors="backslashreplace")
    with contextlib.suppress(FileNotFoundError):
        if path.read_bytes() == content:
            return
    write_atomically(path, content)
