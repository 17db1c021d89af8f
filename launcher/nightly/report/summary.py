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
from launcher.nightly.records import spans
from launcher.nightly.report.alarms import TITLES, advice, alarm_lines, commit_line, open_line, title

_ACCEPTABLE = (Reason.ABSENT, Reason.NO_BASELINE, Reason.UNCONFIRMED, Reason.UNSTEADY, Reason.NEGATIVE)


def _accepting(overview: Overview) -> list[str]:
    """Return lines that say what `history accept` would end, and what it would not."""
    night = overview.history.nights[-1]
    if night.name in overview.history.accepted:
        return ["This night was accepted as the new normal.", *night.lasting.values()]
    reasons = {outcome.reason for outcome in night.outcomes or ()}
    skipped = Reason.SKIPPED in reasons and Reason.COMPARED in reasons
    changed = any(alarm.differing and not alarm.lasts for alarm in night.alarms)
    ends = {
        "the open regression": bool(overview.open),
        "the changed output": changed,
        "the rewritten branch": any(alarm.rewritten for alarm in night.alarms),
        "what could not be compared": skipped or not reasons.isdisjoint(_ACCEPTABLE),
    }
    if not (named := [name for name, is_there in ends.items() if is_there]):
        return []
    lines = [f"To accept {' and '.join(named)} as normal: launcher history accept {overview.name}"]
    if changed:
        lines.append("That also accepts tonight's speed, which is not compared where an output has changed.")
    if Reason.NEGATIVE in reasons:
        lines.append("A negative series then goes unchecked for as long as it stays negative.")
    return [*lines, *night.lasting.values()]


def to_markdown(overview: Overview, home: NightlyFolder, project: Path) -> str:
    """Return the newest night's summary as Markdown.

    What came from users and programs is in code blocks, where it cannot be markup or a mention.
    """
    night = overview.history.nights[-1]
    label = overview.label if night.name in overview.history.accepted else night.label
    blocks = [f"# {overview.name}, night {night.name}: {label}", _block([commit_line(night)])]
    for alarm in night.alarms:
        lines = alarm_lines(night, alarm)
        if alarm.sweep:
            lines.append(f"Evidence: launcher compare {shlex.quote(str(home.path / alarm.sweep))}")
        blocks += [f"## {title(alarm)}", _block([*lines, *advice(overview, night, alarm, project)])]
    if older := [(since, alarm) for since, alarm in overview.open if since.name != night.name]:
        blocks += ["## Still open", _block(few([open_line(since, alarm) for since, alarm in older]))]
    if noted := notes(overview):
        blocks += ["## Notes", _block(noted)]
    pages = [f"This night: {home.night_page(night.name)}", f"History: {home.page}"]
    blocks += ["## More", _block([*_accepting(overview), *pages])]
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
