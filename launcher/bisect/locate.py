"""Finds a bisection's folder and its present step, for the verbs that take a bisection as well as a sweep."""

import os
from pathlib import Path

from launcher.sweep.folder import PLAN, SWEEPS, SweepFolder
from launcher.sweep.locate import find

BISECTION = "bisect.json"


def bisection(sweep: str | None) -> Path | None:
    """Return the folder of the bisection that `sweep` names, or None if it names none.

    With no name, that is the newest bisection, if no sweep was launched or changed after it began.
    """
    if sweep:
        paths = (Path(os.path.expanduser(sweep)), Path(SWEEPS, sweep))
        return next((path for path in paths if (path / BISECTION).is_file()), None)
    records = [*Path().glob(PLAN), *Path().glob(BISECTION)]
    records = records or [*Path(SWEEPS).glob(f"*/{PLAN}"), *Path(SWEEPS).glob(f"*/{BISECTION}")]
    newest = max(records, key=lambda path: path.stat().st_mtime, default=None)
    return newest.parent if newest and newest.name == BISECTION else None


def sweep_or_step(sweep: str | None) -> SweepFolder:
    """Return the sweep that `sweep` names, or the latest step of the bisection that it names.

    With no name, a bisection that began after the newest sweep is meant only while it has work under way.
    """
    # Without a name, `bisection` looks into every sweep, which is slow on a shared file system.
    may_be_one = sweep or Path(BISECTION).exists() or any(Path(SWEEPS).glob("bisect-*"))
    folder = bisection(sweep) if may_be_one else None
    steps = [SweepFolder(plan.parent) for plan in folder.glob(f"*/{PLAN}")] if folder else []
    live = [step for step in steps if step.load_ledger().live()]
    if candidates := live or (steps if sweep else []):
        return max(candidates, key=lambda step: step.plan.stat().st_mtime)
    return find(sweep)
