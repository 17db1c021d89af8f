"""Draws night.html: what one night found, and the evidence."""

import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from analysis.report.contents import Tone
from launcher.bisect.findings import blame_lines, worse_words
from launcher.bisect.series import SeriesKey
from launcher.nightly.folder import NightlyFolder
from launcher.nightly.history.overview import Overview
from launcher.nightly.outcomes import AlarmKind, Reason
from launcher.nightly.records import Alarm, Night
from launcher.nightly.report import summary
from launcher.nightly.report.rendering import link, render
from launcher.sweep.folder import SweepFolder

MAX_ROWS = 200


@dataclass(frozen=True, slots=True)
class _SweepLink:
    """One of a night's sweeps: the address of its report, or else the command that draws one."""

    name: str
    address: str | None
    command: str
    has_profiles: bool


@dataclass(frozen=True, slots=True)
class _AlarmSection:
    """One alarm on the page."""

    alarm: Alarm
    finding: str
    standing: str
    mended: Collection[SeriesKey]  # where others are still open
    evidence: _SweepLink | None


def tone(night: Night) -> Tone:
    """Return whether a night is good news, bad news or in doubt."""
    if night.state == "fine":
        return Tone.DOUBT if night.had_open_regression else Tone.GOOD
    return Tone.BAD if night.state in (AlarmKind.WRONG, AlarmKind.SLOWER) else Tone.DOUBT


def to_html(
    overview: Overview, index: int, home: NightlyFolder, project: Path, reports: Mapping[Path, Path | None]
) -> str:
    """Return the page of the night at `index`. `reports` has each of its sweeps, with its page if any."""
    nights = overview.history.nights
    night = nights[index]
    folder, own = home.night(night.name), home.sweep(night.name).path
    sweeps = {
        path: _SweepLink(
            "The night's own sweep" if path == own else path.name,
            link(page, folder) if page else None,
            shlex.join(["launcher", "report", str(path)]),
            SweepFolder(path).profiles.exists(),
        )
        for path, page in sorted(reports.items(), key=lambda item: item[0] != own)
    }
    left = {
        each.series for since, alarm in overview.open if since.name == night.name for each in alarm.slower
    }
    sections = [
        _AlarmSection(
            alarm,
            _finding(night, alarm),
            _standing(overview, index, alarm, left),
            {each.series for each in alarm.slower} - left if left else (),
            sweeps.get(home.path / alarm.sweep) if alarm.sweep else None,
        )
        for alarm in sorted(night.alarms, key=lambda alarm: list(AlarmKind).index(alarm.kind))
    ]
    return render(
        "night.html",
        title=f"{overview.name}: night {night.name}",
        overview=overview,
        project=project,
        night=night,
        previous=nights[index - 1] if index else None,
        following=next(iter(nights[index + 1 : index + 2]), None),
        history_link=link(home.page, folder),
        night_link=lambda other: link(home.night_page(other.name), folder),
        sections=sections,
        older=[(since, alarm) for since, alarm in overview.open if since.started < night.started],
        notes=summary.notes(overview, index),
        sweeps=list(sweeps.values()),
        blame_lines=blame_lines,
        max_rows=MAX_ROWS,
    )


def _finding(night: Night, alarm: Alarm) -> str:
    """The sentence that an alarm opens with. It is empty where the alarm's details say it all."""
    good, bad = (alarm.good or "")[:12], (night.commit or "")[:12]
    if alarm.slower:
        number = len(alarm.slower)
        worse = f"{number:,} series {'is' if number == 1 else 'are'} {worse_words(alarm.slower, 'or')}"
        if alarm.machine:
            return f"An earlier night's sweep ran again, and {worse} than on that night."
        return f"{worse} at commit {bad} than at {good}. The two were measured side by side."
    if not (good and bad):
        return ""
    if alarm.kind is AlarmKind.INCOMPLETE:
        return f"What failed at commit {bad} last ran at {good}. The cause need not be the code."
    return f"Commit {bad} gives a wrong answer, and {good} did not."


def _standing(overview: Overview, index: int, alarm: Alarm, left: Collection[SeriesKey]) -> str:
    """What has become of a regression since it alarmed. `left` has the night's series that are open."""
    if not alarm.slower:
        return ""
    if still := sum(slowdown.series in left for slowdown in alarm.slower):
        part = "" if still == len(alarm.slower) else f" in {still:,} of {len(alarm.slower):,} series"
        return f"The regression is still open{part}."
    history, keys = overview.history, {slowdown.series for slowdown in alarm.slower}
    accepted = next((night for night in history.nights[index:] if night.name in history.accepted), None)
    if accepted and any(
        outcome.reason in (Reason.SLOWER, Reason.OPEN) and keys.intersection(outcome.series)
        for outcome in accepted.outcomes or ()
    ):
        return f"The regression is no longer open: night {accepted.name} was accepted as the new normal."
    return "The regression is no longer open."
