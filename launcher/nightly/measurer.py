"""Runs the sweeps that the checks of a night ask for, and finds the commits behind its alarms."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from analysis.errors import InputError
from analysis.model.trials import MeasuredPoint
from launcher import git
from launcher.backends.cluster import ControllerDown
from launcher.bisect import bisection, commits, profiles
from launcher.bisect.findings import Fault
from launcher.bisect.pair_result import Pair
from launcher.bisect.pairs import Pairs, folder_suffix
from launcher.bisect.rounds import Purpose, RoundsRule
from launcher.bisect.symptoms import exception_in, symptoms, within
from launcher.nightly.checks.context import Rerun
from launcher.nightly.folder import NightlyFolder
from launcher.nightly.history import reader
from launcher.nightly.outcomes import AlarmKind
from launcher.nightly.records import Alarm, NewCommit, Night
from launcher.results import loading
from launcher.sweep.records import LOG_ENDS

MAX_COMMITS = 50  # that an alarm lists
_FAULTS = {AlarmKind.WRONG: Fault.WRONG, AlarmKind.SLOWER: Fault.SLOWER, AlarmKind.INCOMPLETE: Fault.BROKEN}


class NightMeasurer:
    """The `Measurer` of a real night.

    Each sweep has a fixed name, so a night that is run again repeats no work.
    """

    def __init__(self, home: NightlyFolder, pairs: Pairs, night: Night, explain: bool = False) -> None:
        self._home, self._pairs, self._night, self._explain = home, pairs, night, explain
        self._earlier: dict[str, Mapping[str, MeasuredPoint]] = {}
        self._measured: dict[str | None, Pair] = {}  # by sweep

    @property
    def _repo(self) -> Path:
        return commits.repository(self._pairs.sweeps.project)

    def points(self, night: Night) -> Mapping[str, MeasuredPoint]:
        """Read what is left of an earlier night's trials, by point."""
        if night.name not in self._earlier:
            try:
                self._earlier[night.name] = reader.points(loading.load(self._home.sweep(night.name)))
            except (InputError, OSError):
                self._earlier[night.name] = {}
        return self._earlier[night.name]

    def pair(self, good: str | None, points: Collection[str], rule: RoundsRule | None) -> Pair:
        """Measure tonight's commit beside an older one. If either is missing, the pair has only a failure."""
        if not good or not self._night.commit:
            return Pair(failure="one of the two nights has no commit")
        if why := self._gone(good):
            return Pair(failure=why)
        try:
            pair = self._pairs.attempt(good, self._night.commit, points, 1, rule)
        except ControllerDown as error:
            return Pair(failure=str(error))
        pair = replace(pair, sweep=pair.sweep and self._inside(Path(pair.sweep)))
        self._measured[pair.sweep] = pair
        return pair

    def rerun(self, commit: str | None, points: Collection[str]) -> Rerun:
        """Measure some points again at one commit, in a sweep of their own."""
        path = self._pairs.parent / f"again-{(commit or 'files')[:12]}{folder_suffix(points)}"
        if commit and (why := self._gone(commit)):
            return Rerun({}, why)
        try:
            folder = self._pairs.sweeps.again(path, commit, points)
        except InputError as error:
            return Rerun({}, str(error))
        self._pairs.wait(folder)
        found = reader.points(loading.load(folder))
        failure = next((point.failure for point in found.values() if point.failure), None)
        return Rerun(found, failure, self._inside(folder.path))

    def with_culprits(self, night: Night, before: Night | None, bisect: bool) -> Night:
        """Return the night with the commits behind its alarms.

        An alarm stands even if they cannot be found.
        """
        alarms, notes = [], list(night.notes)
        for alarm in night.alarms:
            try:
                if alarm.good and night.commit:
                    alarm = self._with_commits(alarm, alarm.good, night.commit)
                    alarm = _as_before(alarm, night, before) or self._bisected(alarm, bisect, notes)
            except (InputError, OSError, bisection.Cancelled) as error:
                notes.append(f"Not bisected: {error}")
            alarms.append(self._profiled(alarm) if self._explain else alarm)
        return replace(night, alarms=alarms, notes=notes)

    def _with_commits(self, alarm: Alarm, good: str, bad: str) -> Alarm:
        """Return the alarm with the commits from `good` to `bad`, unless the branch was rewritten."""
        repo = self._repo
        if not commits.leads_to(repo, good, bad):
            return replace(alarm, rewritten=True)
        line = commits.between(repo, good, bad)
        listed = [NewCommit(commit, commits.subject(repo, commit)) for commit in line[:MAX_COMMITS]]
        return replace(alarm, commits=listed, commit_count=len(line))

    def _bisected(self, alarm: Alarm, bisect: bool, notes: list[str]) -> Alarm:
        """Return the alarm with its culprits, if a search is wanted or costs nothing.

        With one new commit, the confirmation has already measured the only step.
        """
        good, bad, ends = alarm.good, self._night.commit, self._measured.get(alarm.sweep)
        assert good and bad
        if alarm.rewritten:
            good, ends = commits.fork(self._repo, good, bad), None
        if not good or not (bisect or (ends and len(commits.between(self._repo, good, bad)) == 1)):
            return alarm
        series = [slowdown.series for slowdown in alarm.slower]
        points = {*alarm.points, *(key.point for key in series)}
        # The confirmation leaves out a point that is wrong by itself.
        if ends and bisect and not points <= ends.newer.keys():
            ends = None
        ends = ends or self._pairs.attempt(good, bad, points, 1, RoundsRule(Purpose.ENDS, self._pairs.limit))
        symptom = symptoms(within(ends, alarm.points, series), self._pairs.limit).get(_FAULTS[alarm.kind])
        if not symptom:
            notes.append(f"Not bisected: {ends.failure or f'beside {good[:12]}, it did not happen again'}")
            return alarm
        result = bisection.bisect(self._pairs, self._repo, good, bad, ends, [symptom], self._explain)
        notes += result.notes
        return replace(alarm, blame=result.blames[0], culprits=result.blames)

    def _profiled(self, alarm: Alarm) -> Alarm:
        """Return a slowdown's alarm with the functions that changed, unless a culprit has them."""
        if not (alarm.slower and alarm.sweep in self._measured) or any(
            blame.profile for blame in alarm.blames
        ):
            return alarm
        sweep = self._home.path / (alarm.sweep or "")
        return replace(alarm, profile=profiles.top_functions(sweep, alarm.slower[0].series, self._pairs.wait))

    def _gone(self, commit: str) -> str | None:
        if git.commit_of(self._repo, commit):
            return None
        return f"commit {commit[:12]} is gone from the repository, as after a force-push"

    def _inside(self, path: Path) -> str:
        return str(path.relative_to(self._home.path))


def _as_before(alarm: Alarm, night: Night, before: Night | None) -> Alarm | None:
    """Return the alarm with last night's culprits, if the fault is just what it was then."""
    if before is None or before.config != night.config or alarm.kind is AlarmKind.SLOWER or alarm.rewritten:
        return None
    for old in before.alarms:
        same = (old.kind, old.good, _gist(old.details)) == (alarm.kind, alarm.good, _gist(alarm.details))
        if same and old.blame:
            return replace(alarm, blame=old.blame, culprits=old.culprits)
    return None


def _gist(details: Sequence[str]) -> list[str]:
    """Return an alarm's details with only each log's exception, since its other words can vary."""
    return [re.sub(rf"({LOG_ENDS}| \(see ).*", "", text) + exception_in(text) for text in details]
