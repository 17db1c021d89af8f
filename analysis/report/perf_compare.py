"""The text and CSV files in the layout of rocSHMEM's perf_compare.py, for those who parse them."""

import csv
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence

from analysis.compare.medians import fences
from analysis.model import units
from analysis.model.labels import number, plain
from analysis.model.results import Comparison, Row, Verdict
from analysis.report import formatting, heatmap
from analysis.report.curves import Curves, SizeValue
from analysis.report.tidy_tables import spreadsheet_text

Metrics = dict[str, dict[str, Row]]  # by metric, then variant


def by_test(comparison: Comparison) -> dict[str, Metrics]:
    """Group the heatmap's rows by test, metric and variant."""
    tests: dict[str, Metrics] = defaultdict(lambda: defaultdict(dict))
    for row in heatmap.source_rows(comparison):
        tests[heatmap.row_name(row)][plain(row.metric)][plain(row.variant)] = row
    return dict(sorted(tests.items()))


def change(row: Row | None) -> float | None:
    """Return a row's change in percent, where a longer time is positive. A wrong answer has none."""
    if row is None or row.value is None or row.baseline_value is None or row.verdict is Verdict.WRONG:
        return None
    if row.baseline_value == 0:
        return 0.0 if row.value == 0 else None
    return float((row.value - row.baseline_value) / abs(row.baseline_value) * 100)


def heatmap_csv(tests: Mapping[str, Metrics]) -> str:
    """Return heatmap_data.csv: the change in percent for each test, variant and metric."""
    columns = sorted({(v, m) for test in tests.values() for m, rows in test.items() if m for v in rows})
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["variant", *(spreadsheet_text(variant) for variant, _ in columns)])
    writer.writerow(["metric", *(spreadsheet_text(metric) for _, metric in columns)])
    writer.writerow(["test", *[""] * len(columns)])
    for name, test in tests.items():
        changes = {(v, m): change(row) for m, rows in test.items() for v, row in rows.items()}
        writer.writerow([spreadsheet_text(name), *map(changes.get, columns)])
    return text.getvalue()


def summary_text(tests: Mapping[str, Metrics]) -> str:
    """Return heatmap_summary.txt: a line for each test and metric."""
    variants = list(dict.fromkeys(v for test in tests.values() for rows in test.values() for v in rows))
    header = f"{'Test':<30} {'Metric':<12} {'baseline':>8}" + "".join(f"  {name:>16}" for name in variants)
    lines = ["", "=" * 80, "SUMMARY: metrics for all tests", "=" * 80, header, "-" * len(header)]
    for name, test in tests.items():
        for metric, rows in _named(test):
            line = f"{name:<30} {metric:<12} {_summary_value(metric, _baseline(rows)):>8}"
            for variant in variants:
                row = rows.get(variant)
                if row is None or (percent := change(row)) is None:
                    line += f"  {_absence(test, variant, row):>16}"
                else:
                    line += f"  {_summary_value(metric, row.value):>8} {percent:+6.1f}%"
            lines.append(line)
    return "\n".join(lines) + "\n"


def test_text(name: str, test: Metrics, curves: Sequence[Curves], variants: Sequence[str]) -> str:
    """Return one test's text in per_test/: its metrics, then each side's outlier bounds by size."""
    header = f"{'Metric':<14} {'baseline':>12}" + "".join(f"  {variant:>21}" for variant in variants)
    lines = [f"Test: {name}", "=" * 72, "", "Salient Metrics", "-" * 40, header]
    for metric, rows in _named(test):
        line = f"{metric:<14} {_fixed(_baseline(rows), 12)}"
        for variant in variants:
            row = rows.get(variant)
            if row is None or (percent := change(row)) is None:
                line += f"  {_absence(test, variant, row):>21}"
            else:
                line += f"  {_fixed(row.value, 12)} {percent:>+8.1f}%"
        lines.append(line)
    latency = next((each for each in curves if each.is_time), None)
    bandwidth = next((each for each in curves if units.factor(each.unit, "GB/s")), None)
    if latency:
        to_us = units.factor(latency.unit, "us") or 1.0
        to_gbs = units.factor(bandwidth.unit, "GB/s") or 1.0 if bandwidth else 1.0
        sides = [("baseline", latency.baseline, bandwidth.baseline if bandwidth else ())]
        sides += [(v, latency.of_variant(v), bandwidth.of_variant(v) if bandwidth else ()) for v in variants]
        for label, curve, rates in sides:
            lines += _fence_table(label, curve, to_us, {item.size: item.value * to_gbs for item in rates})
    return "\n".join(lines) + "\n"


def _fence_table(
    label: str, curve: Sequence[SizeValue], to_us: float, rates: Mapping[int, float]
) -> list[str]:
    trials = max((len(item.samples) for item in curve), default=0)
    if trials < 2:
        return []
    names = "".join(f"  {name:>10}" for name in ("lat_lo_us", "lat_hi_us", "lat_med_us", "bw_med_gbs"))
    title = f"IQR Filtering \N{EM DASH} {label} ({trials} samples per size)"
    lines = ["", title, "-" * 72, f"  {'size':>8}  n_total  n_kept{names}"]
    for item in curve:
        samples = sorted(item.samples) or [item.value]
        low, high = fences(samples)
        kept = sum(low <= sample <= high for sample in samples) if len(samples) >= 4 else len(samples)
        numbers = low * to_us, high * to_us, item.value * to_us, rates.get(item.size)
        cells = "  ".join(_fixed(number, 10) for number in numbers)
        lines.append(f"  {formatting.size(item.size):>8}  {len(samples):>7}  {kept:>6}  {cells}")
    return lines


def _named(test: Metrics) -> list[tuple[str, dict[str, Row]]]:
    """A row with no metric stands for the whole test, and needs a line only where there is no other."""
    return [(metric, rows) for metric, rows in test.items() if metric] or list(test.items())


def _baseline(rows: Mapping[str, Row]) -> float | None:
    return next((row.baseline_value for row in rows.values() if row.baseline_value is not None), None)


def _absence(test: Metrics, variant: str, row: Row | None) -> str:
    row = row or test.get("", {}).get(variant)
    if row is None:
        return str(Verdict.MISSING)
    return str(row.verdict) if row.verdict in (Verdict.WRONG, Verdict.MISSING, Verdict.SKIPPED) else "N/A"


def _summary_value(metric: str, value: float | None) -> str:
    if value is None or metric == "bw_auc":
        return ""
    decimals = {"latency_us": 3, "peak_bw_gbs": 2}.get(metric)
    return number(value) if decimals is None else f"{value:.{decimals}f}"


def _fixed(value: float | None, width: int) -> str:
    return f"{'N/A':>{width}}" if value is None else f"{value:>{width}.3f}"
