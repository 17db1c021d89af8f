"""pytest-benchmark's JSON, from --benchmark-json or --benchmark-save.

A test's rounds share one process. The file does not say that a test failed; only pytest's exit status does.
"""

from typing import Any

from analysis.model.measurements import Better, Series
from analysis.readers.sheet import Sheet, as_number


def matches(document: dict[str, Any]) -> bool:
    """Return whether the document is pytest-benchmark's."""
    benchmarks = document.get("benchmarks")
    if not isinstance(benchmarks, list):
        return False
    return "machine_info" in document or any(isinstance(b, dict) and "stats" in b for b in benchmarks[:1])


def read(document: dict[str, Any], sheet: Sheet) -> None:
    """Read each test's rounds, or their median where they were not all saved."""
    machine = document.get("machine_info") or {}
    if version := machine.get("python_version"):
        sheet.versions["python"] = str(version)
    if isinstance(cpu := machine.get("cpu"), dict):
        sheet.device_name = str(cpu.get("brand_raw") or cpu.get("brand") or "") or None
    for entry in document["benchmarks"]:
        name, stats = str(entry.get("fullname") or entry["name"]), entry.get("stats") or {}
        name, process = sheet.next_run(name, None)
        rounds, mean = stats.get("data"), None
        # Rounds are saved only on request, and people shorten them by hand.
        if not rounds or len(rounds) != stats.get("rounds", len(rounds)):
            rounds = [stats[key] for key in ("median", "mean") if key in stats][:1]
            mean = as_number(stats.get("mean"))
        sheet.add_json(Series(name, "time", "s", Better.LOWER, (), process=process, mean=mean), rounds)
