"""The bisection that `launcher bisect` starts: its folder, its two ends and its result."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from analysis.model.results import Verdict
from launcher import git
from launcher.bisect import commits, profiles, recipe
from launcher.bisect.bisection import Cancelled, bisect
from launcher.bisect.findings import Blame, Fault, Slowdown, blame_lines, few
from launcher.bisect.locate import BISECTION
from launcher.bisect.pairs import Pairs
from launcher.bisect.recipe import SweepFactory
from launcher.bisect.records import FORMAT, BisectRecord, read_record
from launcher.bisect.rounds import Purpose, RoundsRule
from launcher.bisect.search import SearchStep
from launcher.bisect.symptoms import symptoms
from launcher.bisect.waiting import InTerminal
from launcher.messages import command, plain, say, short
from launcher.sweep import locate, locks
from launcher.sweep.folder import SWEEPS, save
from launcher.sweep.plan import Request


@dataclass(slots=True)
class BisectResult:
    """The result of a bisection, as `--json` prints it."""

    good: str
    bad: str
    folder: str
    exit_status: int
    found: Fault | None = None
    commit: str | None = None
    subject: str = ""
    confirmed: bool = False
    candidates: Sequence[str] = ()
    skipped: dict[str, str] = field(default_factory=dict)
    slower: Sequence[Slowdown] = ()
    details: list[str] = field(default_factory=list)
    steps: Sequence[SearchStep] = ()
    culprits: Sequence[Blame] = ()  # the first is the one that `commit` and the fields beside it describe


def create(sweep: Request | SweepFactory, good: str, bad: str, explain: bool = False) -> Path:
    """Make a bisection's folder, or find the one that is there, and return its path.

    `sweep` is as typed, or as a nightly has frozen it.
    The same commits and config give the same folder, so that repeating the command carries on.
    """
    project = Path(sweep.project)
    repo = commits.repository(project)
    good, bad = commits.resolve(repo, good), commits.resolve(repo, bad)
    commits.between(repo, good, bad)
    settled, planned = recipe.settle(sweep) if isinstance(sweep, Request) else sweep.settle()
    if explain:
        profiles.check(planned)
    where = "-local" if settled.local else ""
    path, former = (
        locate.own_folder(project / SWEEPS) / f"bisect-{good[:8]}-{bad[:8]}-{digest}{where}"
        for digest in (settled.digest, recipe.former_digest(planned))
    )
    if (former / BISECTION).exists():
        saved = read_record(former / BISECTION, BisectRecord).recipe
        if recipe.has_former_digest(saved, former, planned):
            path = former
    path.mkdir(exist_ok=True)
    with locks.exclusive(path / ".lock"):
        if (path / BISECTION).exists():
            record = read_record(path / BISECTION, BisectRecord)
        else:
            record = BisectRecord(FORMAT, time.time(), good, bad, recipe.freeze(settled, planned, path))
        save(path / BISECTION, replace(record, explain=explain))
    return path


def run_bisection(path: Path, as_json: bool) -> int:
    """Run or resume the bisection in a folder, and print its result.

    Returns the exit status of the bad commit's comparison with the good one, or 3 if it was cut short.
    """
    path = Path(os.path.realpath(path))
    record = read_record(path / BISECTION, BisectRecord)
    again = f"To go on with the bisection: {command('resume', path)}"
    try:
        with locks.exclusive(path / ".lock"):
            result = _bisect(path, record)
    except Cancelled as error:
        result = BisectResult(record.good, record.bad, str(path), 3, details=[f"Stopped: {error}.", again])
    except SystemExit:
        say(again)
        raise
    if as_json:
        print(msgspec.json.encode(result).decode())
    else:
        print(plain("\n".join(_lines(result))))
    return result.exit_status


def _bisect(path: Path, record: BisectRecord) -> BisectResult:
    good, bad, fail_over = record.good, record.bad, record.recipe.fail_over
    project = Path(record.recipe.request.project)
    rule = RoundsRule(Purpose.ENDS, fail_over)
    pairs = Pairs(SweepFactory(record.recipe, path, project), path, InTerminal())
    folder = pairs.create(good, bad, None)
    ends = pairs.measure(folder, rule)
    if ends.cancelled:
        raise Cancelled("the measurement of the two ends was cancelled")
    result = BisectResult(good, bad, str(path), ends.exit_status, slower=ends.changes(Verdict.SLOWER))
    result.details += dict.fromkeys(ends.wrong.values())
    gaps = [*ends.unchecked.values(), *ends.unmeasured()]
    if missing := ends.failure or ends.skipped() or next(iter(gaps), None):
        result.details.append(f"Not all could be compared: {missing}")
        result.exit_status = result.exit_status or 3
    if pointers := git.lfs_pointers(folder.path / f"code-{bad[:12]}"):
        result.details.append(f"At {bad[:12]}, {git.describe_pointers(pointers)}")
    if not (found := symptoms(ends, fail_over)):
        for row in (row for row in ends.rows if row.gates and row.looks_slower(fail_over)):
            result.details.append(f"Not settled: {Slowdown.of(row)}; {row.reason}")
            result.exit_status = result.exit_status or 3
        noisy = (
            " The trials are too noisy to be sure: raise sweep.max_iterations."
            if rule.open_rows(ends)
            else ""
        )
        seen = (
            "could not be compared with"
            if result.exit_status
            else "is neither wrong nor measurably slower than"
        )
        result.details.append(f"{bad[:12]} {seen} {good[:12]}, so there is nothing to bisect.{noisy}")
        result.details.append(f"Look with: {command('compare', folder.path)}")
        return result
    searched = bisect(
        pairs, commits.repository(project), good, bad, ends, list(found.values()), record.explain
    )
    first = searched.blames[0]
    result.culprits, result.steps, result.found = searched.blames, searched.steps, first.found
    result.commit, result.subject, result.confirmed = first.commit, first.subject, first.confirmed
    result.candidates, result.skipped = first.candidates, dict(first.skipped)
    result.details += searched.notes
    return result


def _lines(result: BisectResult) -> list[str]:
    whole = f"In all, from {result.good[:12]} to {result.bad[:12]}:"
    return [
        *blame_lines(result.culprits),
        *([whole] if result.culprits and result.slower else []),
        *few([str(slowdown) for slowdown in result.slower]),
        *result.details,
        f"The sweeps are in {short(result.folder)}.",
    ]
