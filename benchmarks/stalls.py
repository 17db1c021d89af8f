"""Verdicts on real repeats into which stalls are put, and on readings of a coarse clock.

    python -m benchmarks.stalls FOLDER [--splits 10]

Each JSON file in FOLDER is one benchmark: a list of ten processes, each a list of its repeats' times.
The last 200 repeats are used. They are split at random, five processes against five, as one suite.

Such files are in github.com/SEALABQualityGroup/icpe-data-challenge-jmh, of which every third one, from the
first, makes a suite of 196 Java benchmarks. No constant was fitted to them. The clock is simulated.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import chain, compress
from pathlib import Path

import numpy as np

from analysis.compare.statistics import Floats
from analysis.model.results import Row, Verdict
from benchmarks.suites import compare_times, share

REPEATS = 200
TRIALS = 5
ONE_IN = 5  # of the benchmarks, one in so many stalls
TICK = 0.01
STEP = np.arange(REPEATS)
FACTORS = {
    "Unchanged": np.ones(REPEATS),
    "Every tenth repeat takes 10 times as long": np.where(STEP % 10 == 9, 10.0, 1.0),
    "Every tenth repeat takes twice as long": np.where(STEP % 10 == 9, 2.0, 1.0),
    "The last 40% take 3 times as long": np.where(STEP >= 0.6 * REPEATS, 3.0, 1.0),
}
VERDICTS = Verdict.SLOWER, Verdict.UNSURE, Verdict.SAME, Verdict.FASTER


def line(name: str, rows: list[Row]) -> str:
    return f"| {name} | {' | '.join(share(rows, verdict) for verdict in VERDICTS)} |"


def stalled(benchmarks: list[Floats], splits: int) -> Iterator[str]:
    for name, factors in FACTORS.items():
        rng = np.random.default_rng(0)
        rows: list[Row] = []
        for _ in range(splits):
            drawn = np.array([rng.permutation(times) for times in benchmarks])
            chosen = (rng.permutation(len(drawn)) % ONE_IN == 0) | (factors.max() == 1)
            changed = drawn[:, TRIALS : 2 * TRIALS] * np.where(chosen[:, None, None], factors, 1)
            rows += compress(compare_times(drawn[:, :TRIALS], changed).rows, chosen)
        yield line(name, rows)


def ticking(count: int) -> Iterator[str]:
    rng = np.random.default_rng(0)
    for old, new in ((0.026, 0.033), (0.0245, 0.0255), (0.025, 0.025)):
        rows = [compare_times(_readings(old, rng), _readings(new, rng)).rows[0] for _ in range(count)]
        yield line(f"A 10 ms clock, {old * 1e3:g} to {new * 1e3:g} ms", rows)


def _readings(seconds: float, rng: np.random.Generator) -> Floats:
    """Steps that follow each other, timed as differences of a clock that ticks."""
    steps = seconds * rng.lognormal(0, 0.01, (1, TRIALS, REPEATS + 1))
    clock: Floats = rng.uniform(0, 1e4, (1, TRIALS, 1)) + steps.cumsum(axis=2)
    return np.diff(clock // TICK * TICK)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=10)
    args = parser.parse_args()
    paths = sorted(args.folder.glob("*.json"))
    if not paths:
        parser.error(f"{args.folder} holds no .json file")
    benchmarks = [np.array([times[-REPEATS:] for times in json.loads(path.read_text())]) for path in paths]
    print(f"{len(benchmarks)} benchmarks\n\n| Case | {' | '.join(VERDICTS)} |\n|---|---|---|---|---|")
    for text in chain(stalled(benchmarks, args.splits), ticking(200)):
        print(text, flush=True)


if __name__ == "__main__":
    main()
