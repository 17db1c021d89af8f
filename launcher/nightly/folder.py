"""A nightly's folder: every name in it, and its records."""

import contextlib
import datetime
import itertools
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from analysis.errors import InputError
from launcher.bisect.records import FORMAT, Recipe, read_record
from launcher.nightly.clock import DAY, Clock, days
from launcher.nightly.records import Night
from launcher.sweep.folder import SWEEPS, SweepFolder, save
from launcher.sweep.plan import Resources

MACHINE = "machine"
ROOT = Path(SWEEPS, "nightly")
HISTORY_VERBS = ("accept", "prune")  # `launcher history` could not tell them from a name


@dataclass(frozen=True, slots=True)
class Nightly:
    """A nightly's settings, as `nightly add` and `nightly remove` save them in nightly.json."""

    format: int
    name: str
    created: float
    folder: str  # where it was added
    ref: str  # empty in a folder that is no repository
    clock: Clock
    recipe: Recipe
    resources: Resources  # of the job that runs a night
    notify: str | None = None
    bisect: bool = False
    keep: int | None = None
    removed: bool = False
    alarm_on: Sequence[str] = ()  # beyond changes of the code
    explain: bool = False

    def missed(self, nights: Sequence[Night], stop: datetime.date) -> list[datetime.date]:
        """Return the days before `stop` that have had no night since the last one.

        None were due before the nightly was added.
        """
        dates = [night.date for night in nights if night.started >= self.created]
        if self.clock.at is not None:
            dates.append(self.clock.due(self.created))
        return days(max(dates) + DAY, stop) if dates else []


@dataclass(frozen=True, slots=True)
class AcceptedNights:
    """The names of the nights that `history accept` has accepted, as saved in accepted.json."""

    format: int
    nights: Sequence[str]


@dataclass(frozen=True, slots=True)
class NightCount:
    """The number of nights that have begun, as saved in count.json. It shows when some were deleted."""

    format: int
    nights: int


class NightlyFolder:
    """One nightly's folder: the paths in it, and the reading and writing of its records."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self.record = self.path / "nightly.json"
        self.acceptances = self.path / "accepted.json"
        self.count = self.path / "count.json"
        self.lock = self.path / ".lock"
        self.logs = self.path / "logs"
        self.page = self.path / "history.html"

    def night(self, name: str) -> Path:
        """Return the folder of the night with this name."""
        return self.path / "nights" / name

    def night_page(self, name: str) -> Path:
        """Return the path of a night's page."""
        return self.night(name) / "night.html"

    def log(self, date: datetime.date) -> Path:
        """Return the path of the log of a date's Slurm job."""
        return self.logs / f"{date}.log"

    def sweep(self, night: str) -> SweepFolder:
        """Return a night's own sweep."""
        return SweepFolder(self.night(night) / "sweep")

    def sweeps(self, night: str) -> list[SweepFolder]:
        """Return all of a night's sweeps: its own, and those that confirm and bisect."""
        return [
            SweepFolder(plan.parent)
            for plan in sorted(self.night(night).glob(f"*/{self.sweep(night).plan.name}"))
        ]

    def load(self) -> Nightly:
        """Read the nightly's settings."""
        return read_record(self.record, Nightly)

    def nights(self) -> tuple[list[Night], list[str]]:
        """Read the nights, oldest first, and say what is wrong with those that cannot be read."""
        nights, damaged = [], []
        for path in self.path.glob("nights/*/night.json"):
            try:
                night = read_record(path, Night)
            except InputError as error:
                damaged.append(str(error))
                continue
            nights.append(replace(night, name=path.parent.name))
        return sorted(nights, key=lambda night: night.started), damaged

    def new_night(self, nightly: Nightly, date: datetime.date, scheduled: bool) -> Night:
        """Make a night's folder, and return its record, not yet saved.

        A second night on one day is DATE.2.
        """
        earlier, damaged = self.nights()
        names = (f"{date}.{count}" if count > 1 else str(date) for count in itertools.count(1))
        name = next(name for name in names if not self.night(name).exists())
        self.night(name).mkdir(parents=True)
        return Night(
            FORMAT,
            name,
            date,
            # The last one may have begun on a machine whose clock is ahead, and nights are ordered by this.
            max([time.time(), *(night.started + 0.001 for night in earlier[-1:])]),
            scheduled,
            config=nightly.recipe.digest,
            missed=nightly.missed(earlier, date),
            notes=damaged,
            outcomes=(),
            number=max(len(earlier) + len(damaged), self._begun()),
        )

    def _begun(self) -> int:
        with contextlib.suppress(InputError, OSError):
            return read_record(self.count, NightCount).nights
        return 1 if (self.path / "summary.md").exists() else 0

    def save_night(self, night: Night) -> Night:
        """Save a night's record, count it as begun, and return it."""
        save(self.night(night.name) / "night.json", night)
        if night.number >= self._begun():
            save(self.count, NightCount(FORMAT, night.number + 1))
        return night

    def accept(self, night: Night) -> None:
        """Record a night as the new normal."""
        save(self.acceptances, AcceptedNights(FORMAT, list(dict.fromkeys([*self.accepted(), night.name]))))

    def accepted(self) -> Sequence[str]:
        """Read the names of the accepted nights."""
        return read_record(self.acceptances, AcceptedNights).nights if self.acceptances.exists() else ()


def named(name: str) -> NightlyFolder:
    """Return the folder for a nightly of this name, which need not exist.

    Raises InputError for a bad name.
    """
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,59}", name) or name in HISTORY_VERBS:
        raise InputError(
            f"{name!r} cannot name a nightly. Use up to 60 letters, digits, dots, dashes and underscores, "
            f"start with a letter or digit, and avoid {' and '.join(HISTORY_VERBS)}."
        )
    return NightlyFolder(ROOT / name)


def every() -> list[NightlyFolder]:
    """Return the folder of each nightly of the current project, by name."""
    return [home for path in sorted(ROOT.glob("*")) if (home := NightlyFolder(path)).record.exists()]


def find(name: str) -> NightlyFolder:
    """Return the folder of an existing nightly. Raises InputError if there is none of this name."""
    home = named(name)
    if not home.record.exists():
        known = ", ".join(other.path.name for other in every())
        advice = f"There is {known}." if known else "Go to its project, or see `launcher nightly add --help`."
        raise InputError(f"There is no nightly called {name} under ./{ROOT}. {advice}")
    return home
