"""The history in a terminal: the latest nights, and a line of bars for each series."""

import math
import shutil
import sys
from collections.abc import Iterator, Sequence

from analysis.model.labels import plain
from analysis.report import formatting
from analysis.report.shortening import shortener
from launcher.nightly.history.overview import Overview, SeriesOverview
from launcher.nightly.records import spans
from launcher.nightly.report.alarms import advice, alarm_lines, caption, commit_lines, open_line

MAX_NIGHTS = 14
MAX_SERIES = 30
MAX_CHANGES = 3  # of one series, the latest
MAX_COLUMNS = 3  # with so few series, each night's values are listed too
LEAST_SPAN = 0.1  # of the bars' range, so that noise does not look like a change
BARS, PLAIN_BARS = "▁▂▃▄▅▆▇█", "_.-=+*#@"


def show(overview: Overview) -> None:
    """Print the history, in the terminal's width and encoding."""
    encoding = sys.stdout.encoding or "ascii"
    bars = BARS if BARS.encode(encoding, "ignore") else PLAIN_BARS
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 80
    text = "\n".join(line.rstrip() for line in lines(overview, max(width, 40), bars))
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def lines(overview: Overview, width: int, bars: str) -> Iterator[str]:
    """Yield the lines that show the history, for this width and with these characters as bars."""
    nights = overview.history.nights
    yield f"{overview.name}: {formatting.count(len(nights), 'night')}, {len(overview.series):,} series"
    if not nights:
        yield f"No night has run yet. To run one now: launcher nightly run {overview.name}"
        return
    yield ""
    yield from _nights(overview, width)
    if gaps := [alarm for alarm in nights[-1].alarms if not alarm.slower]:
        yield ""
        yield f"Night {nights[-1].name}"
        for alarm in gaps:
            told = [*alarm_lines(nights[-1], alarm), *advice(overview, nights[-1], alarm)]
            yield from (f"  {plain(line)}" for line in told)
    if overview.open:
        yield ""
        yield "Open regressions"
        for night, alarm in overview.open:
            yield f"  {open_line(night, alarm)}"
            yield from (
                f"    {plain(line)}"
                for line in [*commit_lines(night, alarm), *advice(overview, night, alarm)]
            )
    shown = nights[-(width - 26) :]
    if overview.series:
        yield ""
        yield f"One bar a night, from {shown[0].name} to {shown[-1].name}; a gap is a night with no value."
    for item in overview.series[:MAX_SERIES]:
        known = [value for value in item.values.tolist() if not math.isnan(value)]
        latest = formatting.quantities(item.heading.unit, known[-1])[0] if known else "-"
        yield f"{item.heading.key}{'' if item.heading.gates else ' (not gating)'}"
        yield f"  {sparkline(item.values[-len(shown) :].tolist(), bars)}  {latest}"
        yield from (
            f"  {plain(change.describe(nights, item.heading.unit))}" for change in item.changes[-MAX_CHANGES:]
        )
    if len(overview.series) > MAX_SERIES:
        yield f"{len(overview.series) - MAX_SERIES:,} more series: see --match, --json or history.html."


def sparkline(values: Sequence[float], bars: str = BARS) -> str:
    """Return one bar for each value, and a space for each NaN."""
    known = [value for value in values if not math.isnan(value)] or [0.0]
    low = min(known)
    span = max(max(known) - low, abs(low) * LEAST_SPAN) or 1.0
    return "".join(" " if math.isnan(v) else bars[round((v - low) / span * (len(bars) - 1))] for v in values)


def _nights(overview: Overview, width: int) -> Iterator[str]:
    history = overview.history
    first = max(0, len(history.nights) - MAX_NIGHTS)
    gating = [item for item in overview.series if item.heading.gates]
    listed = next((some for some in (overview.series, gating) if 0 < len(some) <= MAX_COLUMNS), [])
    nights = history.nights[first:]
    columns = [
        ["night", *(night.name for night in nights)],
        ["commit", *((night.commit or "-")[:12] for night in nights)],
        ["state", *(night.word for night in nights)],
        *([title, *_values(item, first)] for title, item in zip(_titles(listed), listed, strict=True)),
    ]
    widths = [max(map(len, column)) for column in columns]
    rows = ["  ".join(map(str.ljust, cells, widths)) for cells in zip(*columns, strict=True)]
    yield rows[0]
    for index, (night, row) in enumerate(zip(nights, rows[1:], strict=True), first):
        if night.missed:
            yield f"  missed: {spans(night.missed)}"
        yield f"{row}  {plain(caption(night))[: max(0, width - len(row) - 2)]}"
        yield from (f"  changed: {plain(text)}" for text in history.changed(index))
        if night.died:
            yield "  its job died"
        if night.name in history.accepted:
            yield "  accepted as the new normal"
            yield from (f"  {sentence}" for sentence in night.lasting.values())


def _titles(series: Sequence[SeriesOverview]) -> list[str]:
    keys = [item.heading.key for item in series]
    titles = [plain(formatting.join(key.point, key.metric)) for key in keys]
    if len(set(titles)) < len(titles):
        titles = [plain(str(key)) for key in keys]
    return list(map(shortener(titles, 26), titles))


def _values(item: SeriesOverview, first: int) -> list[str]:
    values = [None if math.isnan(value) else value for value in item.values[first:].tolist()]
    return formatting.quantities(item.heading.unit, *values)
