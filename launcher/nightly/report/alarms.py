"""The wording of alarms, which the summary, the terminal and the pages share."""

import re
import shlex
from pathlib import Path

from analysis.report import formatting
from launcher.bisect.findings import MAX_LINES, blame_lines, few, worse_words
from launcher.nightly.history.overview import Overview
from launcher.nightly.outcomes import AlarmKind
from launcher.nightly.records import Alarm, Night

TITLES = {
    AlarmKind.SLOWER: "Confirmed regression",
    AlarmKind.WRONG: "Wrong answer",
    AlarmKind.INCOMPLETE: "Incomplete",
}
FIND = "To find the commit: "
REPORT_LINE = re.compile(r" *Report: .*report\.html")  # the last of a profile's notes


def title(alarm: Alarm) -> str:
    """Return an alarm's heading."""
    if alarm.machine and alarm.kind is AlarmKind.WRONG:
        return "Another answer from the same code"
    if alarm.machine:
        words = worse_words(alarm.slower) or "slower"
        return "Slower machine" if "slower" in words else f"{words.capitalize()} with the same code"
    return "Past its limit" if alarm.kind is AlarmKind.SLOWER and not alarm.slower else TITLES[alarm.kind]


def caption(night: Night) -> str:
    """Return what stands beside a night's commit.

    Beside an alarm, a subject reads as the blame, so it is given only where no other commit can be the cause.
    """
    worst = [alarm for alarm in night.alarms if alarm.kind is night.worst]
    alarms = [alarm for alarm in worst if alarm.good]
    if not alarms and night.worst is not AlarmKind.INCOMPLETE:
        alarms = worst
    causes = list(dict.fromkeys(_cause(alarm) for alarm in alarms if not _is_own(night, alarm)))
    return f"({'; '.join(causes)})" if causes and night.commit else night.subject


def _is_own(night: Night, alarm: Alarm) -> bool:
    if alarm.blames:
        return all(blame.confirmed and blame.commit == night.commit for blame in alarm.blames)
    return alarm.commit_count == 1


def _cause(alarm: Alarm) -> str:
    if alarm.blames:
        return "from " + "; ".join(formatting.join(str(blame), blame.subject) for blame in alarm.blames)
    if not alarm.good:
        return "no commit is blamed"
    number = formatting.count(alarm.commit_count, "commit") if alarm.commit_count else "the commits"
    return f"{number} since {alarm.good[:12]}"


def commit_line(night: Night) -> str:
    """Return a night's commit with its caption."""
    return formatting.join(night.commit[:12], caption(night)) if night.commit else "no commit"


def commit_lines(night: Night, alarm: Alarm, most: int = MAX_LINES) -> list[str]:
    """Return lines that list the commits since the good one, unless some of them have been blamed."""
    if alarm.blames or alarm.rewritten or not (alarm.good and night.commit):
        return []
    if not alarm.commit_count:  # an older night did not keep them
        return [
            f"To list the commits: git log --oneline --first-parent {alarm.good[:12]}..{night.commit[:12]}"
        ]
    listed = [f"  {each.commit[:12]} {each.subject}" for each in alarm.commits[:most]]
    rest = alarm.commit_count - len(listed)
    order = ", oldest first" if alarm.commit_count > 1 else ""
    heading = f"{formatting.count(alarm.commit_count, 'commit')} since the last good one{order}:"
    return [heading, *listed, *([f"  and {rest:,} more"] if rest else [])]


def alarm_lines(night: Night, alarm: Alarm) -> list[str]:
    """Return the lines that describe an alarm: the slowdowns, the details and the commits."""
    lines, between = blame_lines(alarm.blames), commit_lines(night, alarm)
    if alarm.good and night.commit:
        whole = " In all:" if alarm.blames and alarm.slower else ""
        ends = f"Good at {alarm.good[:12]}, bad at {night.commit[:12]}.{whole}"
        if alarm.kind is AlarmKind.INCOMPLETE:  # the cause comes first, and need not be the code
            return [*few(alarm.details), *lines, f"What failed last ran at {alarm.good[:12]}.", *between]
        lines.append(ends)
    slower, profiled = few(list(map(str, alarm.slower))), alarm.profile.lines if alarm.profile else []
    return [*lines, *slower, *profiled, *few(alarm.details), *between]


def advice(overview: Overview, night: Night, alarm: Alarm, project: Path | None = None) -> list[str]:
    """Return lines that say how to find the commit behind an alarm. The command follows `FIND`.

    With `project`, it can be pasted in any folder.
    """
    if alarm.rewritten:
        return ["The branch was rewritten, and no longer leads from that commit to this one."]
    if not (alarm.good and night.commit) or alarm.blames:
        return []
    ends = ["--good", alarm.good[:12], "--bad", night.commit[:12]]
    command = shlex.join(["launcher", "bisect", "--nightly", overview.name, *ends])
    lines = [FIND + (f"cd {shlex.quote(str(project))} && {command}" if project else command)]
    if first := _first_alarmed(overview, night, alarm):
        lines.insert(0, f"Night {first.name} had this alarm already, at commit {(first.commit or '')[:12]}.")
    if night.config != overview.history.nights[-1].config:
        lines.append("That runs the nightly's present config, which has changed since this night.")
    return lines


def _first_alarmed(overview: Overview, night: Night, alarm: Alarm) -> Night | None:
    """The first night with the same alarm for the same points, unless it had this night's commit."""
    if not alarm.points:
        return None
    same = (
        other
        for other in overview.history.nights
        for each in other.alarms
        if (each.kind, each.good, each.points) == (alarm.kind, alarm.good, alarm.points)
    )
    first = next(same, night)
    return None if first.commit == night.commit else first


def open_line(night: Night, alarm: Alarm) -> str:
    """Return one line for a regression that alarmed on `night` and is still open."""
    worst = alarm.slower[0]
    more = f" and {len(alarm.slower) - 1:,} more" if len(alarm.slower) > 1 else ""
    causes = ["the machine"] if alarm.machine else []
    for blame in (blame for blame in alarm.blames if blame.concerns(worst.series)):
        own = [step.amount for step in blame.slower if step.series == worst.series and step.speedup]
        causes.append(f"{blame}, {own[0]}" if own and own[0] != worst.amount else str(blame))
    return f"Since {night.name}: {worst}{more}" + (f", from {'; '.join(causes)}" if causes else "")
