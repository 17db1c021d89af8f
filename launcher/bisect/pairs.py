"""Runs two commits side by side on one device: the step of a confirmation and of a bisection."""

import hashlib
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from analysis.errors import InputError
from launcher.backends.cluster import ControllerDown
from launcher.bisect import strategy
from launcher.bisect.pair_result import Pair
from launcher.bisect.recipe import SweepFactory
from launcher.bisect.rounds import RoundsRule
from launcher.bisect.waiting import Wait
from launcher.messages import say, short
from launcher.results import loading
from launcher.run.supervisor import Supervisor
from launcher.sweep.amendments import SetStrategy
from launcher.sweep.folder import SweepFolder

OUTAGE_SECONDS = 600  # enough for a controller to restart, or for its backup to take over
PAUSE_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Pairs:
    """A runner of pairs of commits.

    Each is an ordinary sweep in `parent`, so asking for one again repeats no work.
    """

    sweeps: SweepFactory
    parent: Path
    wait: Wait

    @property
    def limit(self) -> float:
        """The slowdown that is worth a search, whether or not it fails."""
        return self.sweeps.recipe.fail_over

    def create(self, good: str, bad: str, points: Collection[str] | None, effort: int = 1) -> SweepFolder:
        """Make the sweep of two commits at these points, or at all if None.

        `effort` multiplies the rounds.
        """
        name = f"{good[:12]}-{bad[:12]}{folder_suffix(points)}" + (f"-x{effort}" if effort > 1 else "")
        folder = self.sweeps.pair(self.parent / name, good, bad, points, effort)
        say(f"{bad[:12]} against {good[:12]}: {short(folder.path)}")
        return folder

    def measure(self, folder: SweepFolder, rule: RoundsRule | None) -> Pair:
        """Run a pair's sweep, with more rounds while `rule` asks for them, and return its result."""
        supervisor = Supervisor(folder)
        with supervisor.locked():
            supervisor.amend([SetStrategy(strategy.strategy_for(rule))])
        self.wait(folder)
        return strategy.read_pair(loading.load(folder))

    def attempt(
        self, good: str, bad: str, points: Collection[str], effort: int, rule: RoundsRule | None
    ) -> Pair:
        """Create and measure a pair. One that cannot even be set up is returned as one that failed.

        An outage says nothing of these commits, so it is waited for. Raises ControllerDown if it lasts.
        """
        deadline = time.monotonic() + OUTAGE_SECONDS
        while True:
            try:
                folder = self.create(good, bad, points, effort)
            except ControllerDown:
                if time.monotonic() > deadline:
                    raise
                say("Waiting for Slurm's controller to answer.")
                time.sleep(PAUSE_SECONDS)
            except InputError as error:
                return Pair(failure=str(error))
            else:
                return self.measure(folder, rule)


def folder_suffix(points: Collection[str] | None) -> str:
    """Return the end of a folder's name that stands for these points. Saved folders fix its spelling."""
    return "" if points is None else "-" + hashlib.sha256(repr(sorted(points)).encode()).hexdigest()[:6]
