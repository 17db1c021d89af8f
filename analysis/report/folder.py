"""Writes every file of a report into a folder."""

import contextlib
import hashlib
import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import track

from analysis.errors import InputError
from analysis.files import write_atomically
from analysis.model.results import Comparison
from analysis.report import (
    curves,
    formatting,
    heatmap,
    machine_readable,
    overview,
    page,
    perf_compare,
    scaling_charts,
)
from analysis.report.contents import Report
from analysis.report.explanations import trace_events
from analysis.report.shortening import shortener
from analysis.report.variant_order import with_points_in_order

MAX_TESTS = 500  # that get files in per_test/
FEW_FILES = 16  # are drawn in a moment, and need no word on progress
RECORD = ".report-files.json"  # what was drawn here, so that a later drawing deletes nothing else
_OURS = re.compile(
    r"heatmap_(summary\.(png|txt)|data\.csv)|scaling\.(pdf|png)|per_test/[\w+=.-]+\.(png|txt)"
    r"|(scaling|nodes|best|effects|references)\.csv|profiles/\d+-[\w+=.-]+\.json"
)

_Files = dict[str, Callable[[], str | bytes]]


def write(report: Report, outdir: Path, progress: bool = False) -> Path:
    """Write the report's files, each whole, and return the path of report.html.

    The files of an earlier drawing that this one lacks are removed.
    """
    comparison, shown = report.comparison, with_points_in_order(report)
    ordered = shown.comparison
    grid = _grid(ordered)
    drawn = machine_readable.study_csvs(comparison) | _scaling_pictures(comparison) | _pictures(ordered, grid)
    drawn |= _profiles(report)
    files: _Files = {
        "comparison.json": partial(machine_readable.to_json, comparison),
        "comparison.csv": partial(machine_readable.to_csv, comparison),
        "junit.xml": partial(machine_readable.to_junit, report),
        "report.md": partial(machine_readable.to_markdown, report),
        "report.html": partial(page.to_html, shown, grid, outdir),
        **drawn,
    }
    try:
        earlier = _recorded(outdir)
        # Recorded first, so that an interrupted drawing leaves no file unaccounted for.
        _replace(outdir / RECORD, json.dumps(sorted(earlier | set(drawn))))
        for name in earlier - set(drawn):
            (outdir / name).unlink(missing_ok=True)
        for name in _with_progress(list(files)) if progress and len(files) > FEW_FILES else files:
            _replace(outdir / name, files[name]())
        _replace(outdir / RECORD, json.dumps(sorted(drawn)))
        for subfolder in {Path(name).parent for name in earlier if "/" in name}:
            with contextlib.suppress(OSError):
                (outdir / subfolder).rmdir()
    except OSError as error:
        raise InputError(
            f"cannot write the report to {outdir}: {error.strerror or error}; choose another folder"
        ) from error
    return outdir / "report.html"


def write_page(report: Report, outdir: Path) -> None:
    """Write report.html alone."""
    shown = with_points_in_order(report)
    _replace(outdir / "report.html", page.to_html(shown, _grid(shown.comparison), outdir))


def file_names(names: Iterable[str]) -> dict[str, str]:
    """Return a safe file name for each name, distinct even where case is ignored. Plain ones stay."""
    found, taken = {}, set()
    for name in sorted(names):
        safe = re.sub(r"^[.=+-]|[^A-Za-z0-9_+=.-]", "_", name)[:120] or "_"
        if safe != name or safe.lower() in taken:
            safe += "-" + hashlib.sha256(name.encode()).hexdigest()[:8]
        while safe.lower() in taken:
            safe += "_"
        taken.add(safe.lower())
        found[name] = safe
    return found


def _grid(comparison: Comparison) -> heatmap.Heatmap | None:
    return None if comparison.question.is_study else heatmap.build(comparison)


def _profiles(report: Report) -> _Files:
    return {
        profile.name: partial(trace_events.to_trace, profile)
        for number, explanation in enumerate(report.explanations, 1)
        for profile in trace_events.mean_profiles(explanation, number)
    }


def _scaling_pictures(comparison: Comparison) -> _Files:
    if not comparison.scaling:
        return {}
    from analysis.report import scaling_pictures

    figures, total = scaling_charts.gather(comparison)
    return {
        "scaling.pdf": partial(scaling_pictures.pdf, figures, total),
        "scaling.png": partial(scaling_pictures.png, figures, total),
    }


def _pictures(comparison: Comparison, grid: heatmap.Heatmap | None) -> _Files:
    gathered = curves.gather(comparison)
    if not grid and not gathered:
        return {}
    from analysis.report import pictures

    files: _Files = {}
    tests = perf_compare.by_test(comparison)
    if grid:
        files["heatmap_data.csv"] = partial(perf_compare.heatmap_csv, tests)
        files["heatmap_summary.txt"] = partial(perf_compare.summary_text, tests)
        files["heatmap_summary.png"] = partial(pictures.heatmap_png, comparison, grid)
    subjects = list(gathered)
    if len(subjects) > MAX_TESTS:
        subjects = sorted(subjects, key=lambda subject: curves.urgency(gathered[subject]))[:MAX_TESTS]
        print(
            f"warning: per_test/ holds {MAX_TESTS} of {len(gathered):,} benchmarks, bad news first; "
            "comparison.csv has all",
            file=sys.stderr,
        )
    order = {name: index for index, name in enumerate(overview.variants(comparison))}
    title = shortener(gathered, pictures.MAX_TITLE)
    for subject, key in file_names(subjects).items():
        first = gathered[subject][0]
        variants = list(order) if 0 < len(order) <= heatmap.MAX_COLUMNS else list(first.variants)
        kind = "latency" if first.is_time else "curve"
        files[f"per_test/{key}_{kind}.png"] = partial(
            pictures.curves_png, comparison, first, order, title(subject)
        )
        if subject in tests or first.is_time:
            files[f"per_test/{key}.txt"] = partial(
                perf_compare.test_text, subject, tests.get(subject, {}), gathered[subject], variants
            )
    return files


def _with_progress(names: Sequence[str]) -> Iterable[str]:
    if sys.stderr.isatty():
        return track(names, "Drawing the report", console=Console(stderr=True), transient=True)
    print(f"Drawing the report: {formatting.count(len(names), 'file')}", file=sys.stderr, flush=True)
    return names


def _recorded(outdir: Path) -> set[str]:
    try:
        names = json.loads((outdir / RECORD).read_bytes())
        return {name for name in names if _OURS.fullmatch(name)}
    except (FileNotFoundError, ValueError, TypeError):
        return set()


def _replace(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
