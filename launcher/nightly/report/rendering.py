"""What the history's page and the nights' pages share: their templates, and links between files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from analysis.report import page
from launcher.nightly.report import alarms

TEMPLATES = Path(__file__).absolute().with_name("templates")


def render(template: str, scripts: Sequence[str] = (), **context: Any) -> str:
    """Render one of the nightly's templates, which finds the others of its folder under `here`."""
    scripts = ["narrow_tables.js", *scripts]
    return page.render(str(TEMPLATES / template), scripts, here=str(TEMPLATES), alarms=alarms, **context)


def link(target: Path, folder: Path) -> str:
    """Return the address of a file, for a page in `folder`."""
    return quote(os.fsencode(os.path.relpath(target, folder)))
