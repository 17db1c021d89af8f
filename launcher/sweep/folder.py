"""Every file name in a sweep's folder, and the only way that its records are read and written."""

import contextlib
import errno
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from analysis.errors import InputError
from analysis.files import write_atomically
from launcher.sweep import private
from launcher.sweep.plan import FORMAT, Plan, Point
from launcher.sweep.records import Ledger, Task, Work

T = TypeVar("T")

SWEEPS = "sweeps"
PLAN = "sweep.json"
RECORD = "trial.json"
LOG = "trial.log"
STDOUT = "trial.out"  # exists only where it differs from the log
WRITTEN = "trial.work"  # what the attempt wrote in its working directory, if anything
SETUP = "trial.setup"  # holds the log of job.setup
SIGNALLED = "trial.signalled"  # the program was told to save its state
RETURNED = "trial.returned.json"  # what a Hydra program's task function returned, if anything
PROFILE = "trial.profile"  # holds what a profiler wrote, by rank
PRIVATE = 0o600
OWN_MARK = ".launcher"  # in folders that the launcher writes, so that they are never frozen as code


@dataclass(frozen=True, slots=True)
class Header:
    """The first fields of a record, which every format has."""

    format: int
    name: str = ""
    created: float = 0.0


def save(path: Path, record: object, durable: bool = True, mode: int = 0o666) -> None:
    """Write a record as JSON, whole or not at all."""
    write_atomically(path, [msgspec.json.format(msgspec.json.encode(record), indent=1), b"\n"], durable, mode)


def save_on_full_disk(path: Path, record: object) -> None:
    """Write a record like `save`. With no room for a second file, reuse the block that the old one holds."""
    try:
        save(path, record)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        with path.open("r+b") as file:
            file.write(msgspec.json.encode(record).ljust(path.stat().st_size))


def load(path: Path, kind: type[T]) -> T:
    """Read a JSON record as the type `kind`. Raises msgspec.DecodeError."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except UnicodeDecodeError:
        raise msgspec.DecodeError("it is not UTF-8") from None


def standard_output(attempt: Path) -> Path:
    """Return the file in an attempt's folder that has its standard output alone."""
    return attempt / (STDOUT if (attempt / STDOUT).exists() else LOG)


def tail(path: Path, lines: int = 10, limit: int = 16384) -> str:
    """Return the last lines of a file, within its last `limit` bytes, or nothing if it cannot be read."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - limit))
            return "\n".join(file.read(limit).decode(errors="replace").splitlines()[-lines:])
    except OSError:
        return ""


class SweepFolder:
    """A sweep's folder, with the path of everything in it."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self.plan = self.path / PLAN
        self.ledger = self.path / "ledger.json"
        self.lock = self.path / ".lock"
        self.watch = self.path / ".watch"
        self.conf = self.path / "conf"
        self.trials = self.path / "trials"
        self.allocations = self.path / "allocations"
        self.working_copies = self.path / "work"
        self.states = self.path / "state"
        self.report = self.path / "report"
        self.notice = self.path / "notice.json"  # what its night found, for the top of its report
        self.profiles = self.path / "profiles"  # the sweeps of `explain`
        self.tools = self.path / "tools"  # in one of those, what runs its profiler
        self.private = self.path / "private.json"
        self.index = self.path / ".index"

    @property
    def mode(self) -> int:
        """The permissions of the records that hold the config's values."""
        return self.plan.stat().st_mode & 0o777

    def profiled(self) -> list["SweepFolder"]:
        """Return the sweeps that `explain` has made of this one, oldest first."""
        plans = sorted(self.profiles.glob(f"*/{PLAN}"), key=lambda path: path.stat().st_mtime)
        return [SweepFolder(plan.parent) for plan in plans]

    def attempt(self, task: Task, number: int) -> Path:
        """Return the folder of a trial's attempt."""
        return self.trials / f"{task.name}-a{number}"

    def python_report(self, attempt: str) -> Path:
        """Return the file in which each Python of a running attempt says what it has installed."""
        return self.working_copies / f"{attempt}.python"

    def rank_reports(self, attempt: str) -> Path:
        """Return the folder in which each rank of a running attempt says what it has used."""
        return self.working_copies / f"{attempt}.ranks"

    def work(self, submission: int) -> Path:
        """Return the record of a submission."""
        return self.allocations / f"{submission:04}.json"

    def trial_list(self, submission: int) -> Path:
        """Return the file that lists a submission's trials with their points."""
        return self.allocations / f"{submission:04}.trials"

    def written_off(self, submission: int, index: int) -> Path:
        """Return the mark that an allocation has failed, so that its trials may run elsewhere."""
        return self.allocations / f"{submission:04}_{index}.over"

    def script(self, submission: int) -> Path:
        """Return a submission's sbatch script."""
        return self.allocations / f"{submission:04}.sh"

    def allocation_log(self, submission: int, index: int | str) -> Path:
        """Return the log of one allocation."""
        return self.allocations / f"{submission:04}_{index}.log"

    def manifest(self, source_folder: str) -> Path:
        """Return the record of what a frozen copy of the code links to."""
        return self.path / f"{source_folder}.json"

    def shared(self, source_folder: str) -> Path:
        """Return the home of `job.share` for one frozen copy. Other code's cache could hide a change."""
        return self.path / source_folder.replace("code", "shared", 1)

    def load_plan(self) -> Plan:
        """Read the plan, with its private values if this user may read them."""
        try:
            found = load(self.plan, Header).format
            if found > FORMAT:
                raise InputError(
                    f"{self.path} has sweep format {found}, and this launcher reads up to {FORMAT}. "
                    "Upgrade the launcher to open it."
                )
            plan = load(self.plan, Plan)
        except msgspec.DecodeError as error:
            raise InputError(
                f"{self.plan} is damaged ({error}). Restore it from a copy; "
                f"the results themselves are still in {self.trials}."
            ) from None
        return private.reveal(plan, self._private_values()) if private.has_any(plan) else plan

    def save_plan(self, plan: Plan, mode: int | None = None) -> None:
        """Write the plan, with its private values apart. With no `mode`, the file keeps its own."""
        if private.has_any(plan):
            values = load(self.private, list[Any]) if self.private.exists() else []
            plan = private.conceal(plan, values)
            save(self.private, values, mode=PRIVATE)
        save(self.plan, plan, mode=mode or self.mode)

    def lacks_private_values(self) -> InputError:
        """Return the error for a user who cannot read the values that trials need."""
        return InputError(
            f"This sweep's trials need values from its owner's environment, and {self.private} cannot be "
            "read. Have its owner go on with it, or launch it again."
        )

    def _private_values(self) -> list[Any]:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            return load(self.private, list[Any])
        return []

    def load_ledger(self) -> Ledger:
        """Read the ledger, or make it again from the other records if it is missing or damaged."""
        try:
            return load(self.ledger, Ledger)
        except FileNotFoundError:
            return self._ledger_from_work("missing")
        except msgspec.DecodeError:
            return self._ledger_from_work("damaged")

    def _ledger_from_work(self, fault: str) -> Ledger:
        """The work files hold all but job ids and ends, which the next look at the back end restores."""
        ledger = Ledger(FORMAT, damage=f"{self.ledger} was {fault}, and is rebuilt from the other records")
        for path in sorted(self.allocations.glob("[0-9]*.json"), key=lambda path: int(path.stem)):
            ledger.last_number = int(path.stem)
            try:
                submission = load(path, Work).submission
            except msgspec.DecodeError:
                continue
            ledger.submissions.append(submission)
            ledger.epoch = max(ledger.epoch, submission.epoch)
        return ledger


class BuildCache:
    """One build's folder, which sweeps share."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self.source = self.path / "source"
        self.output = self.path / "output"
        self.lock = self.path / ".lock"
        self.done = self.path / "done"


def needs_building(point: Point) -> bool:
    """Return whether this build, or the one that this point needs, is missing from the cache."""
    return point.cache is not None and not BuildCache(point.cache).done.exists()
