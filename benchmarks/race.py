"""How often a race picks a good point, what it costs, and how far the winner's value flatters it.

    python -m benchmarks.race [--pyperf JSON] [--machines CSV] [--sweeps 300] [--spread 0.1]

A sweep has 50 to 200 points, whose true times are log-normal with the given spread. Its noise is one
benchmark's: processes drawn at random from --pyperf, or runs in their order from --machines.
The peers are fixed grids on the same sweeps.

--pyperf is a pyperf result file, and --machines a table of test, vm, run and cost. The manual uses those that
benchmarks.noise and benchmarks.separate name, with --sweeps 200 --spread 0.05.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from analysis.compare.statistics import Floats
from analysis.model.measurements import Better, Reading, Series
from analysis.model.studies import Ranking
from analysis.model.trials import RACE_LOOKS, Goal, MeasuredPoint, MeasuredTrial, Question
from analysis.studies.race import next_heat
from analysis.studies.ranking import rank
from benchmarks.history import real_noise
from benchmarks.separate import machine_costs

GOAL = Goal("time")
QUESTION = Question(best=GOAL)
Noise = Callable[[], float]  # gives the factor of the next trial


def with_rounds(points: list[MeasuredPoint], truth: Floats, total: int, noise: Noise) -> list[MeasuredPoint]:
    """Give each point trials up to `total`, a round at a time."""
    trials = [list(point.trials) for point in points]
    for iteration in range(len(trials[0]) + 1, total + 1):
        for point, own in list(zip(points, trials, strict=True))[:: 1 if iteration % 2 else -1]:
            time = float(truth[point.params["x"]]) * noise()
            reading = Reading([Series("", "time", "s", Better.LOWER, [time])])
            own.append(MeasuredTrial(iteration, reading, round=str(iteration)))
    return [replace(point, trials=own) for point, own in zip(points, trials, strict=True)]


def grid(truth: Floats, rounds: int, noise: Noise) -> list[MeasuredPoint]:
    return with_rounds([MeasuredPoint({"x": x}, []) for x in range(len(truth))], truth, rounds, noise)


def race(truth: Floats, noise: Noise) -> list[MeasuredPoint]:
    """Run a race as the launcher's strategy does."""
    points = grid(truth, RACE_LOOKS[0], noise)
    for total in RACE_LOOKS[1:]:
        going_on, dropped = next_heat(points, QUESTION, GOAL, can_meet=True)
        for point in dropped:
            points[point.params["x"]] = replace(point, stopped=True)
        if not going_on:
            break
        for point in with_rounds(going_on, truth, total, noise):
            points[point.params["x"]] = point
    return points


def processes(path: Path, rng: np.random.Generator) -> Iterator[Noise]:
    pools = [pool / np.exp(np.log(pool).mean()) for pool in real_noise(path)]
    while True:
        yield iter(rng.choice(pools[rng.integers(len(pools))], 20_000).tolist()).__next__


def in_time_order(path: Path, rng: np.random.Generator) -> Iterator[Noise]:
    costs = machine_costs(path)
    while True:
        runs = costs[rng.integers(costs.shape[0]), rng.integers(costs.shape[1])]
        runs = np.roll(runs / np.exp(np.log(runs).mean()), -rng.integers(len(runs)))
        yield iter(np.resize(runs, 20_000).tolist()).__next__


def normal(rng: np.random.Generator) -> Iterator[Noise]:
    while True:
        yield lambda: float(np.exp(rng.normal(0, 0.03)))


def outcome(truth: Floats, points: list[MeasuredPoint]) -> tuple[float, ...]:
    ranking: Ranking = rank(points, QUESTION, GOAL)
    first = ranking.points[0]
    assert first.value and first.measured and first.low and first.high
    own = truth[first.params["x"]]
    tied = {point.params["x"] for point in ranking.points if point.tied}
    trials = sum(len(point.trials) for point in points) / len(points)
    flattery = own / first.measured - 1, own / first.value - 1
    return (
        own <= 1.02 * truth.min(),
        trials,
        truth.argmin() in tied,
        *flattery,
        first.low <= own <= first.high,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pyperf", type=Path)
    parser.add_argument("--machines", type=Path)
    parser.add_argument("--sweeps", type=int, default=300)
    parser.add_argument("--spread", type=float, default=0.1)
    parser.add_argument("--grids", type=int, nargs="*", default=[3, 16], help="trials a point")
    args, rng = parser.parse_args(), np.random.default_rng(1)
    sources = {"normal, 3%": normal(rng)}
    sources |= {"pyperformance": processes(args.pyperf, rng)} if args.pyperf else {}
    sources |= {"virtual machines": in_time_order(args.machines, rng)} if args.machines else {}
    print(
        "noise | method | within 2% | trials a point | best is tied | flattery, as measured | shown | covered"
    )
    for name, source in sources.items():
        found: dict[str, list[tuple[float, ...]]] = {}
        for _, noise in zip(range(args.sweeps), source, strict=False):
            truth = np.exp(rng.normal(0, args.spread, rng.integers(50, 201)))
            found.setdefault("race", []).append(outcome(truth, race(truth, noise)))
            for rounds in args.grids:
                found.setdefault(f"grid of {rounds}", []).append(outcome(truth, grid(truth, rounds, noise)))
        for method, outcomes in found.items():
            good, trials, tied, raw, shown, covered = np.mean(outcomes, axis=0)
            shares = f"{tied:.1%} | {raw:+.2%} | {shown:+.2%} | {covered:.1%}"
            print(f"{name} | {method} | {good:.1%} | {trials:.2f} | {shares}")


if __name__ == "__main__":
    main()
