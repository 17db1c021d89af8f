"""What well-known programs mean by the columns and rows of their tables, where the headings do not say."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from analysis.readers import gbench
from analysis.readers.cells import quantity
from analysis.readers.csv_columns import key
from analysis.readers.sheet import Sheet

# The columns by which a program's table is known, and plainer headings for some of them.
_HEADINGS = (
    # hyperfine --export-csv, which does not say that a run failed under -i
    ({"command", "mean", "stddev", "user", "system"}, {"mean": "mean (s)", "median": "median (s)"}),
    # Criterion's raw samples, whose value is the benchmark's input and no measurement
    ({"function", "value", "sample_measured_value", "iteration_count"}, {"value": "param_value"}),
    # JMH, whose 99.9% is no unit
    ({"benchmark", "mode", "score"}, {"score error (99.9%)": "Score Error"}),
    # llama-bench, whose size is the model's and no message's
    ({"model", "size", "params", "test", "t_s"}, {"size": "param_size", "params": "param_weights"}),
)
_SPREAD = re.compile(r"(?:^|/)(?:stat(?:istic)?|agg(?:regate)?)=(?:std\w*|var\w*|sem|cv|count)(?:/|$)", re.I)
_GOOGLE_BENCHMARK = {"name", "iterations", "real_time", "cpu_time", "time_unit", "error_occurred"}


def plain_header(header: Sequence[str]) -> list[str]:
    """Return the header, with a known program's headings replaced by ones that say what they hold."""
    keys = [key(heading) for heading in header]
    renamed = next((renamed for known, renamed in _HEADINGS if known <= set(keys)), {})
    if keys.count("busbw") == 2:  # NCCL's tests give each measurement twice
        return [f"{name}_in_place" if name in keys[:i] else header[i] for i, name in enumerate(keys)]
    return [renamed.get(heading.lower(), heading) for heading in header]


def is_secondary(header: Sequence[str], benchmark: str) -> bool:
    """Return whether a row's unit does not say what is better: a spread, or a secondary result of JMH."""
    if _SPREAD.search(benchmark):
        return True
    return ":" in benchmark.partition("/")[0] and list(map(key, header[:2])) == ["benchmark", "mode"]


def is_google_benchmark(header: Sequence[str]) -> bool:
    """Return whether the table is Google Benchmark's."""
    return _GOOGLE_BENCHMARK - {"error_occurred"} <= set(map(key, header))


def read_google_benchmark(
    header: Sequence[str], rows: Iterable[Sequence[str]], mark: str | None, sheet: Sheet
) -> None:
    """Read the rows as the entries of its JSON, so that aggregates and names mean the same in both."""
    entries, names = [], [key(name) if key(name) in _GOOGLE_BENCHMARK else name for name in header]
    for row in rows:
        entry: dict[str, Any] = {name: cell for name, cell in zip(names, row, strict=True) if cell}
        for name in entry.keys() - {"name", "label", "error_message"}:
            if given := quantity(entry[name], mark):
                entry[name] = given[0]
        entry["error_occurred"] = str(entry.get("error_occurred")).lower() == "true"
        if "error_message" in entry and not entry["error_occurred"]:
            entry |= {"skipped": True, "skip_message": entry["error_message"]}
        entries.append({"name": "", **entry})
    gbench.read({"context": {}, "benchmarks": entries}, sheet)
