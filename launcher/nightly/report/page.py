"""Draws history.html: one file that needs no server and no network."""

import math
from dataclasses import dataclass
from pathlib import Path

import msgspec

from analysis.model.labels import plain
from analysis.report import formatting
from analysis.report.shortening import shortener
from launcher.nightly.folder import NightlyFolder
from launcher.nightly.history.overview import Overview, SeriesOverview
from launcher.nightly.records import spans
from launcher.nightly.report import alarms
from launcher.nightly.report.rendering import TEMPLATES, link, render

MAX_SERIES = 1000
MAX_VALUES = 400_000


@dataclass(frozen=True, slots=True)
class _Chart:
    """What history.js draws."""

    title: str
    note: str
    unit: str
    values: list[float | None]
    shifts: list[tuple[str, int, int, bool | None, str]]
    open: bool


def to_html(overview: Overview, home: NightlyFolder, project: Path) -> str:
    """Return the history's page, which links to each night's."""
    history = overview.history
    room = min(MAX_SERIES, MAX_VALUES // max(1, len(history.nights)))
    links = {night.name: link(home.night_page(night.name), home.path) for night in history.nights}
    short = shortener((str(item.heading.key) for item in overview.series), 200)
    data = {
        "nights": [
            {
                "name": night.name,
                "day": night.date.toordinal(),
                "state": night.word,
                "commit": plain(alarms.commit_line(night)),
                "changed": bool(changed),
                "link": links[night.name],
            }
            for night, changed in zip(history.nights, history.changes, strict=True)
        ],
        "series": [_chart(overview, item, short(str(item.heading.key))) for item in overview.series[:room]],
    }
    return render(
        "history.html",
        ["charts.js", "address.js", "filter.js", str(TEMPLATES / "history.js")],
        title=f"{overview.name}: history",
        overview=overview,
        project=project,
        links=links,
        left_out=max(0, len(overview.series) - room),
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
        spans=spans,
    )


def _chart(overview: Overview, item: SeriesOverview, title: str) -> _Chart:
    heading, nights = item.heading, overview.history.nights
    values = [None if math.isnan(value) else value for value in item.values.tolist()]
    factor, unit = formatting.scale(heading.unit, *values)
    notes = [
        unit,
        f"{heading.better} is better" if heading.better else "",
        "" if heading.gates else "not gating",
    ]
    return _Chart(
        title,
        ", ".join(filter(None, notes)),
        unit,
        [None if value is None else float(f"{value * factor:.5g}") for value in values],
        [(s.shape, s.first, s.last, s.worse, plain(s.describe(nights, heading.unit))) for s in item.changes],
        item.open,
    )
