"""False alarms, detection and interval coverage of the verdicts, beside other tools' methods.

    python -m benchmarks.noise FOLDER_OF_PYPERF_JSON [--splits 2000] [--simulated 2000] [--evidence KIND...]

Each benchmark's processes are split at random into two sides. An alarm is any `slower` verdict in a suite
that is unchanged. Six benchmarks are then slowed by 5%, and the share of them found is counted.

The other tools' rules are written out with scipy; the tools themselves are not run. The `unpaired` rows allow
for no drift, since both sides come from one run. The `separate` rows treat them as logs are treated.

The manual gives the `unpaired` rows of Victor Stinner's pyperformance run of CPython 3.8 of 2019-12-16, from
github.com/vstinner/pyperformance_results (MIT), and the simulated rows with --simulated 1000. The outlier
level and `LEAN` in analysis/compare/statistics.py were chosen with that run, the one of 2019-10-10 and
simulated noise in view.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from analysis.compare.contrasts import Contrast, Judgement, Means, Runs
from analysis.compare.looks import Criteria
from analysis.compare.medians import reduce_repeats
from analysis.compare.statistics import Flags, Floats
from analysis.compare.verdicts import judge
from analysis.model.results import Verdict
from analysis.model.trials import Question
from analysis.readers import read_files

SLOWDOWN = 1.05
SLOWED = 6
THRESHOLD = 0.02
EVIDENCE = ("unpaired", "separate", "paired")  # the first allows for no drift, as device_noise=0 does
BATCH = 250  # splits held in memory at a time


@dataclass(frozen=True)
class Side:
    """Arrays of split by benchmark by process."""

    medians: Floats
    counts: Floats
    sums: Floats
    squares: Floats

    def take(self, processes: slice) -> "Side":
        return Side(*(array[..., processes] for array in vars(self).values()))

    def scaled(self, factors: Floats) -> "Side":
        return Side(self.medians * factors, self.counts, self.sums * factors, self.squares * factors**2)

    def pooled(self) -> tuple[Floats, Floats, NDArray[np.int64]]:
        """Mean, standard deviation and count of all values, whichever process they came from."""
        n, total = self.counts.sum(-1), self.sums.sum(-1)
        return total / n, np.sqrt((self.squares.sum(-1) - total**2 / n) / (n - 1)), n.astype(np.int64)


Source = Callable[[np.random.Generator, int], Side]


def ratio(a: Side, b: Side) -> Floats:
    return np.asarray(np.median(b.medians, axis=-1) / np.median(a.medians, axis=-1))


def u_test(a: Side, b: Side) -> Floats:
    return np.asarray(stats.mannwhitneyu(a.medians, b.medians, axis=-1, method="exact").pvalue)


def pyperf(a: Side, b: Side) -> Flags:
    t, p = stats.ttest_ind_from_stats(*b.pooled(), *a.pooled())
    return np.asarray((p < 0.05) & (t > 0))


def benchstat(a: Side, b: Side) -> Flags:
    return (u_test(a, b) < 0.05) & (ratio(a, b) > 1)


def asv(a: Side, b: Side) -> Flags:
    # With too few samples to reach p = 0.002, asv asks for intervals that do not overlap.
    apart = u_test(a, b) < 0.002 if a.medians.shape[-1] > 6 else b.medians.min(-1) > a.medians.max(-1)
    return np.asarray(apart & (ratio(a, b) > 1.1))


def welch_holm(a: Side, b: Side) -> Flags:
    x, y = np.log(a.medians), np.log(b.medians)
    p = np.asarray(stats.ttest_ind(y, x, axis=-1, equal_var=False).pvalue)
    passed = np.logical_and.accumulate(np.sort(p) <= 0.05 / np.arange(p.shape[-1], 0, -1), axis=-1)
    significant = np.take_along_axis(passed, p.argsort().argsort(), axis=-1)
    return np.asarray(significant & (y.mean(-1) - x.mean(-1) > np.log1p(THRESHOLD)))


PEERS = {
    "t-test on all values (pyperf)": pyperf,
    "U-test for each row (benchstat)": benchstat,
    "U-test and 1.1x (asv)": asv,
    "Welch on log medians, Holm, 2% floor": welch_holm,
}


def ours(a: Side, b: Side, evidence: str) -> list[list[Judgement]]:
    paired = evidence == "paired"
    runs = Runs("suite", Question().device_noise) if evidence == "separate" else None
    arrays = a.medians, b.medians, a.sums / a.counts, b.sums / b.counts
    repeated = a.counts.max() > 1
    return [
        judge(
            [
                Contrast(x, y, paired=paired, runs=runs, means=Means(*means) if repeated else None)
                for x, y, *means in zip(*suite, strict=True)
            ],
            Criteria(THRESHOLD),
        )
        for suite in zip(*(array.tolist() for array in arrays), strict=True)
    ]


def slower(suites: Sequence[Sequence[Judgement]]) -> Flags:
    return np.array([[row.verdict is Verdict.SLOWER for row in suite] for suite in suites])


def measure(source: Source, n: int, splits: int, peers: Sequence[str], kinds: Sequence[str]) -> Iterator[str]:
    rng = np.random.default_rng(0)
    alarms: dict[str, list[bool]] = {}
    found: dict[str, list[bool]] = {}
    covered: dict[str, list[bool]] = {}
    for start in range(0, splits, BATCH):
        both = source(rng, min(BATCH, splits - start))
        a, b = both.take(slice(n)), both.take(slice(n, 2 * n))
        slowed = rng.random(a.medians.shape[:2]).argsort(axis=1) < SLOWED
        changed = b.scaled(np.where(slowed, SLOWDOWN, 1.0)[..., None])
        results = {name: (PEERS[name](a, b), PEERS[name](a, changed)) for name in peers}
        for evidence in kinds:
            name, quiet = f"this project, {evidence}", ours(a, b, evidence)
            holds = [(row.low or 0) <= 1 <= (row.high or 0) for suite in quiet for row in suite]
            covered.setdefault(name, []).extend(holds)
            results[name] = slower(quiet), slower(ours(a, changed, evidence))
        for name, (unchanged, regressed) in results.items():
            alarms.setdefault(name, []).extend(map(any, unchanged.tolist()))
            found.setdefault(name, []).extend(regressed[slowed])
    for name in alarms:
        coverage = "" if name in peers else f"{np.mean(covered[name]):.1%}"
        yield f"| {n} | {name} | {np.mean(alarms[name]):.1%} | {np.mean(found[name]):.1%} | {coverage} |"


def recorded(path: Path) -> tuple[Source, int, int] | None:
    """Random splits of a file's processes, and how many benchmarks and processes it has."""
    benchmarks: dict[str, list[Sequence[float]]] = {}
    for series in read_files([path]).series:
        if series.gates:
            benchmarks.setdefault(series.benchmark, []).append(series.values)
    if not benchmarks:
        return None
    count = min(map(len, benchmarks.values()))
    table = np.array(
        [
            [(reduce_repeats(v), len(v), np.sum(v), np.square(v).sum()) for v in processes[:count]]
            for processes in benchmarks.values()
        ]
    ).transpose(2, 0, 1)

    def source(rng: np.random.Generator, splits: int) -> Side:
        order = rng.random((splits, len(benchmarks), count)).argsort(axis=-1)
        return Side(*(np.take_along_axis(array[None], order, axis=-1) for array in table))

    return source, len(benchmarks), count


def simulated(kind: str) -> Source:
    """59 benchmarks whose noise is about 1.2%, and differs between them by a factor of about 2."""

    def source(rng: np.random.Generator, splits: int) -> Side:
        shape = (splits, 59, 20)
        noise = rng.standard_t(3, shape) if kind == "heavy tails" else rng.normal(size=shape)
        noise *= 0.012 * np.exp(rng.normal(0, 0.7, (splits, 59, 1)))
        if kind == "stalls":  # one process in 20 takes half as long again, on average
            noise += np.log1p((rng.random(shape) < 0.05) * rng.exponential(0.5, shape))
        if kind == "two modes":  # three processes in ten are 8% slower
            noise += (rng.random(shape) < 0.3) * np.log(1.08)
        values = np.exp(noise)
        return Side(values, np.ones(shape), values, values**2)

    return source


def show(title: str, lines: Iterator[str]) -> None:
    print(f"\n{title}\n\n| A side | Method | Alarms | Found | Coverage |\n|---|---|---|---|---|")
    for line in lines:
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="pyperf JSON files, such as pyperformance writes")
    parser.add_argument("--splits", type=int, default=2000)
    parser.add_argument("--simulated", type=int, default=2000, help="suites for each kind of simulated noise")
    parser.add_argument("--evidence", nargs="+", choices=EVIDENCE, default=EVIDENCE)
    args = parser.parse_args()
    kinds = args.evidence
    paths = sorted(args.folder.glob("*.json"))
    if not paths:
        parser.error(f"{args.folder} holds no .json file")
    for path in paths if args.splits else ():
        if suite := recorded(path):
            source, benchmarks, processes = suite
            sizes = [n for n in (10, 5) if 2 * n <= processes]
            lines = (line for n in sizes for line in measure(source, n, args.splits, list(PEERS), kinds))
            show(f"{path.name}: {benchmarks} benchmarks, {processes} processes each", lines)
    reference = list(PEERS)[-1:]
    for kind in ("normal", "heavy tails", "stalls", "two modes") if args.simulated else ():
        source = simulated(kind)
        lines = (line for n in (10, 5) for line in measure(source, n, args.simulated, reference, kinds))
        show(f"Simulated: {kind}", lines)


if __name__ == "__main__":
    main()
