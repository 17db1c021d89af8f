"""The newest night for people and for CI: Markdown that also reads well as mail, and JUnit XML."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from analysis.model.labels import plain
from analysis.report import formatting
from launcher.bisect.findings import few
from launcher.nightly.folder import NightlyFolder
from launcher.nightly.history.overview import Overview
from launcher.nightly.outcomes import AlarmKind, Reason
from launcher.nightly.records import Night, spans
from launcher.nightly.report.alarms import TITLES, advice, alarm_lines, commit_line, open_line, title

_ACCEPTABLE = (Reason.ABSENT, Reason.NO_BASELINE, Reason.UNCONFIRMED, Reason.UNSTEADY)


def acceptable(night: Night) -> bool:
    """Return whether `history accept` would end one of a night's alarms."""
    reasons = {outcome.reason for outcome in night.outcomes or ()}
    skipped = Reason.SKIPPED in reasons and Reason.COMPARED in reasons
    gone = any(alarm.rewritten for alarm in night.alarms)
    changed = any(alarm.differing for alarm in night.alarms)  # what a program calls wrong must be mended
    return changed or skipped or gone or not reasons.isdisjoint(_ACCEPTABLE)


def to_markdown(overview: Overview, home: NightlyFolder, project: Path) -> str:
    """Return the newest night's summary as Markdown.

    What came from users and programs is in code blocks, where it cannot be markup or a mention.
    """
    night = overview.history.nights[-1]
    blocks = [f"# {overview.name}, night {night.name}: {night.label}", _block([commit_line(night)])]
    for alarm in night.alarms:
        lines = alarm_lines(night, alarm)
        if alarm.sweep:
            lines.append(f"Evidence: launcher compare {shlex.quote(str(home.path / alarm.sweep))}")
        blocks += [f"## {title(alarm)}", _block([*lines, *advice(overview, night, alarm, project)])]
    if older := [(since, alarm) for since, alarm in overview.open if since.name != night.name]:
        blocks += ["## Still open", _block(few([open_line(since, alarm) for since, alarm in older]))]
    if noted := notes(overview):
        blocks += ["## Notes", _block(noted)]
    accept = overview.open or acceptable(night)
    closing = [f"If this is intended: launcher history accept {overview.name}"] if accept else []
    pages = [f"This night: {home.night_page(night.name)}", f"History: {home.page}"]
    blocks += ["## More", _block([*closing, *pages])]
    return "\n\n".join(blocks) + "\n"


def to_junit(overview: Overview) -> str:
    """Return the newest night as JUnit XML: three cases, red exactly when its exit status is not 0."""
    night = overview.history.nights[-1]
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=f"{overview.name} {night.name}")
    kinds = {alarm.kind for alarm in night.alarms}
    for kind, name in (
        (AlarmKind.INCOMPLETE, "complete"),
        (AlarmKind.WRONG, "right"),
        (AlarmKind.SLOWER, "no new regression"),
    ):
        case = ElementTree.SubElement(suite, "testcase", classname=overview.name, name=name)
        lines = [plain(line) for a in night.alarms if a.kind is kind for line in alarm_lines(night, a)]
        if kind in kinds:
            tag = "error" if kind is AlarmKind.INCOMPLETE else "failure"
            ElementTree.SubElement(case, tag, message=lines[0] if lines else TITLES[kind]).text = "\n".join(
                lines
            )
    ElementTree.SubElement(suite, "system-out").text = "\n".join(map(plain, notes(overview)))
    for element in (root, suite):
        element.set("tests", "3")
        element.set("failures", str(len(kinds - {AlarmKind.INCOMPLETE})))
        element.set("errors", "1" if AlarmKind.INCOMPLETE in kinds else "0")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def notes(overview: Overview, index: int = -1) -> list[str]:
    """Return a night's notes, after the nights that were missed and the conditions that changed."""
    night = overview.history.nights[index]
    missed = (
        [f"Missed {formatting.count(len(night.missed), 'night')}: {spans(night.missed)}."]
        if night.missed
        else []
    )
    changed = [f"Changed since the night before: {text}." for text in overview.history.changed(index)]
    return [*missed, *few(changed), *few(night.notes)]


def _block(lines: Sequence[str]) -> str:
    return "\n".join(f"    {plain(line)}" for line in lines)
