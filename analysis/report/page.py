"""The HTML report: one file that needs no server and no network."""

import base64
import hashlib
import os
from collections.abc import Sequence
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from analysis.model.labels import plain, point_label
from analysis.report import (
    answers,
    charts,
    formatting,
    heatmap,
    links,
    overview,
    page_data,
    parameter_charts,
    provenance,
    scaling_charts,
    wrong_answers,
)
from analysis.report.contents import Report, Usage
from analysis.report.explanations import sections
from analysis.report.shortening import names_in, shortener
from analysis.report.studies.table import percentage
from analysis.report.studies.tables import study_tables

MAX_ITEMS = 200  # of warnings, outputs, ranges, means or resource rows
MAX_FAILURES = 100
MAX_TAIL = 4000  # characters


def render(template: str, scripts: Sequence[str] = (), **context: Any) -> str:
    """Render a template that extends base.html. The page lets only `scripts` run, and nothing load.

    Each is a name in templates/, or the absolute path of a file that another package has.
    """
    script = '"use strict";\n' + "\n".join(map(_asset, scripts))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _environment().get_template(template).render(script=script, script_digest=digest, **context)


def to_html(report: Report, grid: heatmap.Heatmap | None, outdir: Path = Path()) -> str:
    """Return the whole of report.html. Its links to files are relative to `outdir`."""
    comparison = report.comparison
    names = [*names_in(comparison), *(point_label(point.params) for point in report.points)]
    short = shortener(names, page_data.MAX_TEXT)
    data, left_out = page_data.encode(report, short)
    scaling, scaling_total = scaling_charts.gather(comparison)
    parameters = parameter_charts.gather(report)
    scripts = ["address.js", "filter.js", "data.js", "charts.js", "narrow_tables.js", "table.js", "curves.js"]
    if scaling or parameters.charts:
        scripts.append("line_charts.js")
    if report.explanations:
        scripts.append("flame_graph.js")
    return render(
        "report.html",
        scripts,
        title=report.title,
        report=report,
        notice_link=report.notice
        and quote(os.fsencode(os.path.relpath(report.notice.page, outdir.resolve()))),
        comparison=comparison,
        question=overview.question_text(comparison, short),
        short=short,
        reported_wrong=wrong_answers.reported(report, answers.MAX_EXAMPLES),
        outcome=overview.outcome(comparison),
        confirm_label=overview.CONFIRM,
        answers=answers.answer(report),
        data=data,
        left_out=left_out,
        studies=[table.shortened(page_data.MAX_TEXT) for table in study_tables(comparison, MAX_ITEMS)],
        explanations=sections.gather(report.explanations, outdir),
        scaling=scaling,
        scaling_total=scaling_total,
        parameters=parameters,
        heatmap=grid,
        shades=heatmap,
        with_curves={formatting.subject(row) for row in comparison.rows if row.size is not None},
        parity=overview.parity_order(comparison.parity),
        ranges=sorted(comparison.ranges, key=overview.urgency),
        geomeans=overview.geomeans(comparison),
        usage=sorted(report.usage, key=_tightness, reverse=True),
        provenance=provenance.gather(report),
        max_items=MAX_ITEMS,
        max_failures=MAX_FAILURES,
    )


def _tightness(usage: Usage) -> float:
    pairs = (usage.memory, usage.memory_requested), (usage.time, usage.time_requested)
    return max((used / asked for used, asked in pairs if used and asked), default=0.0)


def _line(value: Any, width: int = page_data.MAX_TEXT) -> str:
    return formatting.shorten(plain(value), width)


def _durations(values: Sequence[float | None]) -> list[str]:
    """A column of seconds, in the largest unit that the least of them has two of."""
    least = min(filter(None, values), default=0)
    if least < 120:
        return formatting.column("s", values)
    name, step = ("h", 3600) if least >= 7200 else ("min", 60)
    return ["-" if value is None else f"{value / step:.4g} {name}" for value in values]


def _asset(name: str) -> str:
    return (resources.files("analysis.report") / "templates" / name).read_text(encoding="utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"charts": charts, "formatting": formatting, "point_label": point_label}
    environment.globals |= {"links": links, "plain": plain, "shortener": shortener}
    environment.filters |= {
        "line": _line,
        "tail": lambda text: formatting.plain_lines(text)[-MAX_TAIL:],
        "percentage": percentage,
        "durations": _durations,
    }
    return environment
