"""Intervals and exit statuses for unchanged code whose sides ran separately.

    python -m benchmarks.separate [--machines CSV] [--rebuilt A.json B.json] [--calls FOLDER] [--suites 1000]

--machines is a table of test, vm, run and cost, in time order.
--rebuilt names two pyperf files of one commit.
--calls is a folder of JSON files from calls of hyperfine on one command.

Each side has 5 trials. Up to six benchmarks are then slowed by 20%, and the share of them found is counted.

The manual's machines are three long-lived Azure VMs with a run about every 90 minutes, from vm-noise-data in
github.com/Azure/AzurePublicDataset (CC-BY; Freischuetz, Kanellis, Kroth and Venkataraman). For --rebuilt,
github.com/vstinner/pyperformance_results (MIT) has CPython's commit of 2016-04-01 06:55, as measured in
January and in April 2017. The constants for drift in analysis/compare/statistics.py were chosen on both, and
the allowance for a lone trial on calls of hyperfine, so none of these is unseen data.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.compare.comparison import compare
from analysis.compare.medians import reduce_repeats
from analysis.compare.statistics import Floats
from analysis.model.results import Row, Verdict
from analysis.readers import read_files
from benchmarks.suites import QUESTION, compare_times, point, share

TRIALS = 5
APART = 56  # runs between the starts of the two sides on one machine
SLOWDOWN = 1.2
SLOWED = 6

Source = Callable[[np.random.Generator], tuple[Floats, Floats]]


def machine_costs(path: Path) -> Floats:
    """Read a table of costs into an array of machine by test by run."""
    table = pd.read_csv(path).pivot_table(index=["vm", "test"], columns="run", values="cost")
    return table.to_numpy().reshape(table.index.get_level_values("vm").nunique(), -1, table.shape[1])


def machines(path: Path) -> Iterator[tuple[str, Source]]:
    costs = machine_costs(path)

    def source(other: bool, later: int, tests: int | None = None) -> Source:
        def draw(rng: np.random.Generator) -> tuple[Floats, Floats]:
            first, second = rng.permutation(len(costs))[:2]
            start = rng.integers(costs.shape[2] - later - TRIALS)
            runs = costs[:, rng.permutation(costs.shape[1])[:tests], start : start + later + TRIALS]
            return runs[first, :, :TRIALS], runs[second if other else first, :, later:]

        return draw

    yield f"One machine, {APART} runs apart", source(False, APART)
    yield "Two machines", source(True, 0)
    yield "One machine, one benchmark", source(False, APART, tests=1)
    yield "Two machines, one benchmark", source(True, 0, tests=1)


def rebuilt(paths: list[Path]) -> Source:
    """Each side takes some of its file's processes as trials."""
    files: list[dict[str, list[float]]] = [{}, {}]
    for path, benchmarks in zip(paths, files, strict=True):
        for series in read_files([path]).series:
            benchmarks.setdefault(series.benchmark, []).append(reduce_repeats(series.values))
    names = [name for name in files[0] if name in files[1]]

    def draw(rng: np.random.Generator) -> tuple[Floats, Floats]:
        sides = [np.array([rng.permutation(file[name])[:TRIALS] for name in names]) for file in files]
        return (sides[0], sides[1]) if rng.random() < 0.5 else (sides[1], sides[0])

    return draw


def clean(rng: np.random.Generator) -> tuple[Floats, Floats]:
    return rng.lognormal(0, 0.003, (30, TRIALS)), rng.lognormal(0, 0.003, (30, TRIALS))


def measure(name: str, source: Source, suites: int) -> str:
    rng = np.random.default_rng(0)
    quiet: list[Row] = []
    slowed: list[Row] = []
    alarms = failures = 0
    for _ in range(suites):
        old, new = source(rng)
        result = compare_times(old, new)
        quiet += result.rows
        alarms += any(row.verdict is Verdict.SLOWER for row in result.rows)
        failures += result.exit_status == 1
        chosen = rng.permutation(len(new)) < SLOWED
        rows = compare_times(old, new * np.where(chosen, SLOWDOWN, 1)[:, None]).rows
        slowed += [row for row, changed in zip(rows, chosen, strict=True) if changed]
    coverage = np.mean([(row.low or 0) <= 1 <= (row.high or 0) for row in quiet])
    return (
        f"| {name} | {coverage:.1%} | {alarms / suites:.1%} | {failures / suites:.1%} "
        f"| {share(quiet, Verdict.SAME)} | {share(slowed, Verdict.SLOWER)} |"
    )


def calls(folder: Path, splits: int) -> Iterator[str]:
    files = [read_files([path]).series for path in sorted(folder.glob("*.json"))]
    rng = np.random.default_rng(0)
    for counts in ((TRIALS, TRIALS), (1, TRIALS), (1, 1)):
        rows: list[Row] = []
        for _ in range(splits):
            drawn = [files[index] for index in rng.permutation(len(files))[: sum(counts)]]
            result = compare([point("old", drawn[: counts[0]]), point("new", drawn[counts[0] :])], QUESTION)
            rows += [row for row in result.rows if row.gates]
        changed = share(rows, Verdict.FASTER, Verdict.SLOWER)
        yield f"hyperfine, {counts[0]} against {counts[1]} calls: {changed} are faster or slower"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--machines", type=Path)
    parser.add_argument("--rebuilt", type=Path, nargs=2)
    parser.add_argument("--calls", type=Path)
    parser.add_argument("--suites", type=int, default=1000)
    args = parser.parse_args()
    sources = list(machines(args.machines)) if args.machines else []
    if args.rebuilt:
        sources.append(("One commit, rebuilt", rebuilt(args.rebuilt)))
    print("| Unchanged code | Coverage | Alarms | Exit 1 | `same` | 20% found |\n|---|---|---|---|---|---|")
    for name, source in [*sources, ("Simulated, 0.3% noise", clean)]:
        print(measure(name, source, args.suites), flush=True)
    for line in calls(args.calls, args.suites) if args.calls else ():
        print(line, flush=True)


if __name__ == "__main__":
    main()
