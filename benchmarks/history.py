"""False alarms and detection over simulated nights with real noise, beside a 5% rule and Apache Otava.

    python -m benchmarks.history alarms PYPERF_JSON [--histories 20] [--steps 60]
    python -m benchmarks.history steps SERIES_JSON
    python -m benchmarks.history speed [--nights 365] [--series 500]

`alarms` takes a pyperf result file, and the manual uses the one that benchmarks.noise names. A night draws 5
processes of each benchmark, and multiplies all by one shift with a standard deviation of 2%. The two sides
of a confirmation share their shift. The 5% rule compares each night with the one before, and Otava runs with
its defaults. Neither peer measures again.

`steps` takes a JSON object whose "values" are one series, such as TigerBeetle's in Otava's tests
(Apache-2.0).

Otava is measured if it can be imported. It pins numpy, so install it apart:
`pip install --no-deps --target DIR apache-otava==0.8.0`, and run with PYTHONPATH=DIR.
"""

import argparse
import datetime
import importlib
import importlib.util
import json
import math
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from analysis.compare.comparison import compare
from analysis.compare.looks import next_look
from analysis.compare.medians import reduce_repeats
from analysis.history.change_points import Floats, changes, levels
from analysis.model.measurements import Better, Reading, Series
from analysis.model.results import Comparison
from analysis.model.trials import MeasuredPoint, MeasuredTrial, Question, Stopping
from analysis.readers import read_files
from launcher.bisect import pair_result
from launcher.bisect.pair_result import Pair
from launcher.bisect.rounds import RoundsRule
from launcher.nightly.checks.context import AlarmRules, Rerun
from launcher.nightly.checks.review import review_night
from launcher.nightly.history import table
from launcher.nightly.records import Night
from launcher.sweep.plan import DEFAULT_MAX_ITERATIONS

NIGHTS = 60
ROUNDS = 5
SHIFT = 0.02  # the standard deviation of what all benchmarks share in one allocation
FAIL_OVER = 0.05
STEP_NIGHT = 30
FIRST = datetime.date(2026, 1, 1)


def real_noise(path: Path) -> list[Floats]:
    """Read each benchmark's values from a result file, one value a process."""
    found: dict[str, list[float]] = {}
    for series in read_files([path]).series:
        if series.better:
            found.setdefault(series.benchmark, []).append(reduce_repeats(series.values))
    return [np.array(values) for values in found.values()]


@dataclass
class Simulation:
    """Nights, each with a new commit, put through the product's own comparison and review."""

    pools: Sequence[Floats]
    rng: np.random.Generator
    slowdown: Callable[[int], Floats]  # each benchmark's, at a night's commit
    machine: bool = False  # the commit never changes, and the nightly alarms on the machine
    nights: list[Night] = field(default_factory=list)
    columns: list[table.NightValues] = field(default_factory=list)
    trials: int = 0  # spent on confirmation

    def night(self) -> set[int]:
        """Run one more night, and return the benchmarks that its alarms name."""
        index = len(self.nights)
        date = FIRST + datetime.timedelta(days=index)
        night = Night(
            1, str(date), date, index, commit="0" if self.machine else str(index), outcomes=(), number=index
        )
        point = MeasuredPoint({}, self._trials(index, "night", self.rng.normal(0, SHIFT), ROUNDS))
        self.columns.append(table.column([point]))
        history = table.join([*self.nights, night], self.columns)
        night = review_night(
            history, {"": point}, Comparison(Question(), ()), AlarmRules(FAIL_OVER, None, self.machine), self
        )
        self.nights.append(replace(night, ended=index))
        return {int(slowdown.series.benchmark) for alarm in night.alarms for slowdown in alarm.slower}

    def false_alarms(self) -> int:
        """Run quiet nights, and return how many are not `fine`, for whatever reason."""
        for _ in range(NIGHTS):
            self.night()
        return sum(night.state != "fine" for night in self.nights)

    def values(self) -> Floats:
        """Return the values so far, with a row for each benchmark and a column for each night."""
        return np.array([column.values for column in self.columns]).T

    def points(self, night: Night) -> Mapping[str, MeasuredPoint]:
        """Return no trials, since the simulation keeps none from earlier nights."""
        return {}

    def pair(self, good: str | None, points: Collection[str], rule: RoundsRule | None) -> Pair:
        """Simulate tonight's commit beside an older one, and add rounds as the product does."""
        assert good
        sides: dict[int, list[MeasuredTrial]] = {int(good): [], len(self.nights): []}
        question, done = Question("ref", good, stopping=Stopping(DEFAULT_MAX_ITERATIONS)), 0
        while True:
            shift, rounds = self.rng.normal(0, SHIFT), next_look(done, DEFAULT_MAX_ITERATIONS)
            for commit, trials in sides.items():
                trials += self._trials(commit, f"look {rounds}", shift, rounds - done)
            self.trials, done = self.trials + 2 * (rounds - done), rounds
            both = [MeasuredPoint({"ref": str(commit)}, trials) for commit, trials in sides.items()]
            pair = pair_result.read(both, compare(both, question))
            if done == DEFAULT_MAX_ITERATIONS or not (rule and rule.open_rows(pair)):
                return pair

    def rerun(self, commit: str | None, points: Collection[str]) -> Rerun:
        """Simulate one more run. Tonight's slowdown applies, since with `machine` it is the machine's."""
        self.trials += ROUNDS
        return Rerun(
            {
                "": MeasuredPoint(
                    {}, self._trials(len(self.nights), "again", self.rng.normal(0, SHIFT), ROUNDS)
                )
            }
        )

    def _trials(self, commit: int, allocation: str, shift: float, rounds: int) -> list[MeasuredTrial]:
        drawn = np.array([self.rng.choice(pool, rounds) for pool in self.pools]).T
        return [
            MeasuredTrial(
                number,
                Reading(
                    [Series(str(b), "time", "s", Better.LOWER, [value]) for b, value in enumerate(values)]
                ),
                round=f"{allocation} {number}",
            )
            for number, values in enumerate((drawn * self.slowdown(commit) * math.exp(shift)).tolist())
        ]


def plain_rule(values: Floats) -> set[int]:
    """Return the rows that are more than 5% slower than the night before."""
    return set(np.flatnonzero(values[:, -1] > values[:, max(values.shape[1] - 2, 0)] * 1.05).tolist())


def otava_points(values: Sequence[float]) -> list[tuple[int, bool]]:
    """Return each change point that Otava finds with its defaults, and whether the value rose."""
    options = importlib.import_module("otava.series").AnalysisOptions()
    found = importlib.import_module("otava.analysis").compute_change_points(
        list(values), options.window_len, options.max_pvalue, options.min_magnitude
    )[0]
    return [(int(point.index), point.stats.mean_2 > point.stats.mean_1) for point in found]


def has_otava() -> bool:
    """Return whether Otava can be imported."""
    return importlib.util.find_spec("otava") is not None


def otava_rises(values: Floats, rows: Collection[int]) -> set[tuple[int, int]]:
    """Return the row and night of each rise that Otava finds in these rows."""
    return {(row, night) for row in rows for night, rose in otava_points(values[row].tolist()) if rose}


def quiet(pools: Sequence[Floats], histories: int) -> Iterator[str]:
    """Yield the figures for false alarms on nights when nothing changes."""
    ours, plain, otava, cost = [], [], [], []
    for seed in range(histories):
        run = Simulation(pools, np.random.default_rng([0, seed]), lambda _: np.ones(len(pools)))
        ours.append(run.false_alarms())
        values = run.values()
        plain.append(sum(bool(plain_rule(values[:, : night + 1])) for night in range(NIGHTS)))
        cost.append(run.trials / (NIGHTS * ROUNDS))
        if has_otava():  # once, on the whole history, which spares it the alarms that it would take back
            otava.append(len({night for _, night in otava_rises(values, range(len(pools)))}))
    yield f"Nights with a false alarm, in {NIGHTS} quiet nights ({histories} histories)"
    for name, counts in (("launcher", ours), ("5% rule", plain), ("Otava", otava)):
        if counts:
            yield f"  {name:<10}mean {np.mean(counts):.2f}, most {max(counts)}"
    yield f"  confirmation adds {np.mean(cost):.0%} to the trials"


def _step_to(after: Floats) -> Callable[[int], Floats]:
    return lambda night: after if night >= STEP_NIGHT else np.ones(len(after))


def stepped(pools: Sequence[Floats], runs: int, count: int, size: float) -> Iterator[str]:
    """Yield how often a step of `size` in `count` series is found within two nights."""
    found: dict[str, int] = {"launcher": 0, "5% rule": 0} | ({"Otava": 0} if has_otava() else {})
    repeated = 0
    for seed in range(runs):
        rng = np.random.default_rng([1, seed])
        slowed = set(rng.choice(len(pools), count, replace=False).tolist())
        after = np.array([1 + size if row in slowed else 1.0 for row in range(len(pools))])
        run = Simulation(pools, rng, _step_to(after))
        named = [run.night() for _ in range(STEP_NIGHT + 5)][STEP_NIGHT:]
        found["launcher"] += len(slowed & (named[0] | named[1]))
        if len([rows for rows in named if slowed & rows]) > 1:
            repeated += 1
        by_then = [run.values()[:, : STEP_NIGHT + nights] for nights in (1, 2)]
        found["5% rule"] += len(slowed & (plain_rule(by_then[0]) | plain_rule(by_then[1])))
        if has_otava():
            rises = otava_rises(by_then[0], slowed) | otava_rises(by_then[1], slowed)
            found["Otava"] += len({row for row, night in rises if night >= STEP_NIGHT - 2})
    yield f"Found within two nights, when {count} series step by {size:.0%} ({runs} histories)"
    yield from (f"  {name:<10}{number / (runs * count):.1%}" for name, number in found.items())
    yield f"  histories in which the launcher alarmed twice: {repeated}"


def drifting(pools: Sequence[Floats], runs: int) -> Iterator[str]:
    """Yield how far one series drifts before it alarms."""
    sizes = []
    for seed in range(runs):
        rng = np.random.default_rng([2, seed])
        row = int(rng.integers(len(pools)))
        rate = np.array([1.0025 if other == row else 1.0 for other in range(len(pools))])
        run = Simulation(pools, rng, lambda night, rate=rate: rate**night)  # type: ignore[misc]
        sizes.append(next((1.0025**night - 1 for night in range(NIGHTS) if row in run.night()), math.inf))
    yield f"One series drifts by 0.25% a night, 16% in all ({runs} histories)"
    yield f"  launcher  alarms in {np.isfinite(sizes).sum()}, at a median of {np.median(sizes):.1%}"


def watched(pools: Sequence[Floats], runs: int) -> Iterator[str]:
    """Yield the false alarms and detections of `--alarm-on machine`."""
    false, found = [], 0
    for seed in range(runs):
        rng = np.random.default_rng([3, seed])
        false.append(Simulation(pools, rng, lambda _: np.ones(len(pools)), machine=True).false_alarms())
        row = int(rng.integers(len(pools)))
        after = np.array([1.2 if other == row else 1.0 for other in range(len(pools))])
        run = Simulation(pools, rng, _step_to(after), machine=True)
        if any(row in named for named in [run.night() for _ in range(STEP_NIGHT + 2)][STEP_NIGHT:]):
            found += 1
    yield f"With --alarm-on machine, at one commit ({runs} histories)"
    yield f"  false alarms in {NIGHTS} quiet nights: mean {np.mean(false):.2f}, most {max(false)}"
    yield f"  one series steps by 20%: found within two nights in {found}"


def steps(path: Path) -> Iterator[str]:
    """Yield the changes that are found in one recorded series."""
    values = json.loads(path.read_text())["values"]
    logs = np.log([values])
    for change in changes(levels(logs, np.zeros_like(logs))[0], math.log1p(0.02)):
        yield f"launcher: {change.shape} of {math.expm1(change.size):+.1%}, {change.first} to {change.last}"
    if has_otava():
        yield f"Otava: change points at {[index for index, _ in otava_points(values)]}"


PROGRAM = """
import json, os, random, sys
values = [random.lognormvariate(0, 0.02) for _ in range(%d)]
metrics = {f"m{i}": {"values": [value], "unit": "s", "better": "lower"} for i, value in enumerate(values)}
json.dump({"metrics": metrics}, open(os.environ["LAUNCHER_TRIAL_DIR"] + "/result.json", "w"))
"""


def speed(nights: int, series: int) -> Iterator[str]:
    """Yield the CPU seconds of `history` and `compare`, each in a fresh process.

    Eight real nights are copied to fill the year.
    """
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch)

        def run(*words: str) -> float:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            done = subprocess.run(words, cwd=project, capture_output=True, text=True)
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            if done.returncode:
                sys.exit(f"{' '.join(words)} exited {done.returncode}:\n{done.stderr[-2000:]}")
            return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

        launcher = (sys.executable, "-m", "launcher")
        (project / "conf").mkdir()
        (project / "conf/config.yaml").write_text('job: {command: ["${trial.python}", bench.py]}\n')
        (project / "bench.py").write_text(PROGRAM % series)
        run("git", "init")
        run("git", "add", ".")
        run("git", "-c", "user.name=Benchmark", "-c", "user.email=", "commit", "-m", "Start")
        run(*launcher, "nightly", "add", "year", "--", "hydra.launcher=basic", "sweep.report=false")
        for _ in range(8):
            run(*launcher, "nightly", "run", "year")
        folder = project / "sweeps/nightly/year/nights"
        real = sorted(folder.iterdir())
        for index in range(nights - len(real)):
            date = FIRST - datetime.timedelta(days=nights - index)
            copy = Path(shutil.copytree(real[index % len(real)], folder / str(date)))
            record = json.loads((copy / "night.json").read_text())
            (copy / "night.json").write_text(json.dumps(record | {"date": str(date), "started": index}))
        for cache in folder.glob("*/.values"):
            cache.unlink()
        cold = run(*launcher, "history", "year")
        one = min(run(*launcher, "compare", str(real[0] / "sweep")) for _ in range(3))
        warm = min(run(*launcher, "history", "year") for _ in range(3))
    yield f"compare, one night of {series} series: {one:.2f} s"
    yield f"history, {nights} nights: {warm:.2f} s, {warm / one:.1f}x (target: under 10x)"
    yield f"history, after its caches were deleted: {cold:.2f} s, {cold / one:.1f}x"


def alarms(path: Path, histories: int, runs: int) -> Iterator[str]:
    """Yield the figures of every simulation, with the noise of one result file."""
    pools = real_noise(path)
    yield f"{len(pools)} benchmarks, {ROUNDS} trials a night"
    yield from quiet(pools, histories)
    for count, size, share in ((6, 0.05, 1), (1, 0.05, 2), (1, 0.1, 2)):
        yield from stepped(pools, max(1, runs // share), count, size)
    yield from drifting(pools, histories)
    yield from watched(pools, histories)


def main() -> None:
    """Run the benchmark that the command line names, and print its figures."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    verbs = parser.add_subparsers(dest="verb", required=True)
    simulated, known, timed = map(verbs.add_parser, ("alarms", "steps", "speed"))
    for verb in (simulated, known):
        verb.add_argument("path", type=Path)
    simulated.add_argument("--histories", type=int, default=20)
    simulated.add_argument("--steps", type=int, default=60)
    timed.add_argument("--nights", type=int, default=365)
    timed.add_argument("--series", type=int, default=500)
    args = parser.parse_args()
    if args.verb == "alarms":
        lines = alarms(args.path, args.histories, args.steps)
    else:
        lines = steps(args.path) if args.verb == "steps" else speed(args.nights, args.series)
    for line in lines:
        print(line, flush=True)


if __name__ == "__main__":
    main()
