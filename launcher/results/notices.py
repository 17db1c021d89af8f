"""The notice that a sweep keeps for the top of its report, so that every later drawing has it too."""

import os
from dataclasses import replace

import msgspec

from analysis.report.contents import Notice
from launcher.sweep.folder import SweepFolder, load, save


def read(folder: SweepFolder) -> Notice | None:
    """Return a sweep's notice, if it has one that can be read."""
    try:
        notice = load(folder.notice, Notice)
    except (OSError, msgspec.DecodeError):
        return None
    return replace(notice, page=os.path.normpath(folder.path / notice.page))


def write(folder: SweepFolder, notice: Notice) -> None:
    """Save a sweep's notice. Its path is saved as a relative one, so that the project can be moved."""
    save(folder.notice, replace(notice, page=os.path.relpath(notice.page, folder.path)), durable=False)
