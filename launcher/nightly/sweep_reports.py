"""Keeps the reports of a night's sweeps in step with what the night found."""

from dataclasses import replace
from pathlib import Path

from analysis.errors import InputError
from analysis.report.contents import Notice, Tone
from launcher.messages import say, short
from launcher.nightly.folder import NightlyFolder
from launcher.nightly.records import Night
from launcher.nightly.report.night_page import tone
from launcher.results import notices
from launcher.sweep.folder import SweepFolder


def notice(home: NightlyFolder, night: Night, sweep: SweepFolder) -> Notice:
    """Return the notice for one of a night's sweeps. It stays true whatever later nights do."""
    state = night.word
    if night.state == "fine" and night.had_open_regression:
        state = "as bad as an earlier one that alarmed"
    scope = "This report is of one of the sweeps with which that night checked its findings."
    if sweep.path == home.sweep(night.name).path:
        scope = (
            "This report compares that night's points only with each other, "
            "so it cannot show a change from earlier nights."
        )
    heading = f"Night {night.name} of {home.path.name} was {state}"
    return Notice(
        tone(night), heading, f"{scope} The night's page has the findings.", str(home.night_page(night.name))
    )


def update(home: NightlyFolder, night: Night) -> dict[Path, Path | None]:
    """Give each of a night's sweeps its notice, and return the path of each with its report's page, if any.

    An alarm's evidence gets a page if the night has one: not after a prune, or with sweep.report=false.
    A page that lacks its notice, and cannot be drawn again, counts as none.
    """
    has_report = _page(home.sweep(night.name)).exists()
    evidence = {home.path / alarm.sweep for alarm in night.alarms if alarm.sweep and has_report}
    pages: dict[Path, Path | None] = {}
    for sweep in home.sweeps(night.name):
        pages[sweep.path] = None
        try:
            if night.ended and _update(sweep, notice(home, night, sweep), sweep.path in evidence):
                pages[sweep.path] = _page(sweep)
        except (InputError, OSError) as error:
            say(f"warning: The report of {short(sweep.path)} is not drawn again: {error}")
    return pages


def _update(sweep: SweepFolder, wanted: Notice, is_evidence: bool) -> bool:
    """Return whether the sweep has a page. The notice is saved last, so an interruption is made up for."""
    saved, has_page = notices.read(sweep), _page(sweep).exists()
    if (
        saved is None and wanted.tone is Tone.GOOD
    ):  # a year of older reports would take long, and mislead nobody
        return has_page
    if (has_page and saved != wanted) or (is_evidence and not has_page):
        _draw(sweep, wanted)
    if saved != wanted:
        notices.write(sweep, wanted)
    return has_page or is_evidence


def _page(sweep: SweepFolder) -> Path:
    return sweep.report / "report.html"


def _draw(sweep: SweepFolder, wanted: Notice) -> None:
    """Draw the page alone, since a large suite's pictures take minutes."""
    from analysis.report import folder
    from launcher.results import comparing, loading, report  # slow to import, and seldom needed

    measured = loading.load(sweep)
    comparison = comparing.within(measured, measured.plan.comparing.launch_limit)
    folder.write_page(replace(report.report_of(measured, comparison), notice=wanted), sweep.report)
