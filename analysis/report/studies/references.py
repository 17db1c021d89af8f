"""The table of values that are held against references."""

from collections import Counter
from collections.abc import Sequence

from analysis.model.labels import plain
from analysis.model.measurements import Better
from analysis.model.studies import Check, ReferenceRow
from analysis.report import formatting
from analysis.report.contents import Example, KeyAnswer, Tone
from analysis.report.shortening import shortener
from analysis.report.studies.table import TONES, StudyTable, TableLine, bare, between, measured_name

_ORDER = (Check.WRONG, Check.FAIL, Check.MISSING, Check.UNSURE, Check.PASS, Check.SKIPPED)


def references_table(rows: Sequence[ReferenceRow], limit: int) -> StudyTable:
    """Lay out the references, bad news first."""
    ordered = sorted(rows, key=lambda row: _ORDER.index(row.verdict))
    counts = Counter(row.verdict for row in ordered)
    tally = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
    if counts[Check.FAIL]:
        tone, short = Tone.BAD, "No"
    elif counts[Check.PASS] and counts.keys() <= {Check.PASS, Check.SKIPPED}:
        tone, short = Tone.GOOD, "Yes"
    else:
        tone, short = Tone.DOUBT, "Cannot tell"
    shown, name = ordered[:limit], shortener(map(measured_name, rows), 90)
    scales = formatting.column_scales((r.metric, r.unit, v) for r in shown for v in (r.value, r.reference))
    examples = [
        Example(name(measured_name(row)), describe(row)) for row in ordered[:3] if row.verdict in TONES
    ]
    return StudyTable(
        "references",
        "References",
        ["", "value", "95% interval", "limit"],
        "<>>>",
        [_line(row, scales.get((row.metric, row.unit))) for row in shown],
        max(0, len(rows) - limit),
        [f"References: {tally}."],
        answer=KeyAnswer("Are the references met?", tone, short, f"{tally}.", examples, "references"),
    )


def describe(row: ReferenceRow) -> str:
    """Say how a value stands to its reference, as in `bandwidth is 150 GB/s, and must be >= 190 GB/s`."""
    value, _, limit = _line(row).cells[1:]
    return (
        f"{plain(row.metric)} is {value}, and must be {limit}"
        if row.value is not None
        else plain(row.reason or "")
    )


def _line(row: ReferenceRow, scaled: tuple[float, str] | None = None) -> TableLine:
    slack = abs(row.reference) * row.tolerance
    numbers = row.value, row.low, row.high, row.reference - slack, row.reference + slack
    value, low, high, least, most = formatting.quantities(row.unit, *numbers, scaled=scaled)
    limit = {Better.HIGHER: f">= {least}", Better.LOWER: f"<= {most}", None: f"{bare(least)} to {most}"}[
        row.better
    ]
    cells = [measured_name(row), value, between(low, high), limit if row.value is not None else "-"]
    return TableLine(
        cells,
        row.verdict,
        TONES.get(row.verdict, Tone.GOOD if row.value is not None else Tone.QUIET),
        row.reason,
    )
