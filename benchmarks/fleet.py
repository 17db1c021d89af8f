"""How many slow nodes a study of every node finds, and how often it names a healthy one.

    python -m benchmarks.fleet [--pyperf JSON] [--fleets 200] [--nodes 500] [--slow 5] [--by 0.06]

Healthy nodes spread by 1%. Each trial has normal noise, or that of one benchmark in --pyperf, which is a
pyperf result file. In each fleet, --slow nodes are slower by the share --by. The manual's figures are from
--fleets 300.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from analysis.model.measurements import Better, Reading, Series
from analysis.model.studies import Fleet
from analysis.model.trials import Each, MeasuredPoint, MeasuredTrial, Question
from analysis.studies.fleet import fleet_of
from analysis.studies.nodes import node_rows
from analysis.studies.retests import MOST_RETESTS, Nodes, next_pass, retest_rounds
from benchmarks.race import Noise, processes

ROUNDS = 5
QUESTION = Question("nodes", each=Each.NODE, fail_over=0.02)


def study(times: Mapping[str, float], units: Sequence[Nodes], noise: Noise) -> tuple[Fleet, int]:
    """Run a study as the launcher's strategy does, and count its trials.

    A pair has its slower end's time.
    """
    points = {nodes: MeasuredPoint({"nodes": ",".join(nodes)}, []) for nodes in units}
    chosen, rounds, number = list(units), ROUNDS, 0
    while chosen:
        for nodes in chosen:
            point = points.setdefault(nodes, MeasuredPoint({"nodes": ",".join(nodes)}, []))
            values = (max(times[node] for node in nodes) * noise() for _ in range(rounds))
            readings = (Reading([Series("", "time", "s", Better.LOWER, [value])]) for value in values)
            more = [MeasuredTrial(len(point.trials) + i, r, retest=number) for i, r in enumerate(readings, 1)]
            points[nodes] = replace(point, trials=[*point.trials, *more])
        rows = node_rows(list(points.values()), QUESTION)
        spent = [
            n for n, point in points.items() if len({t.retest for t in point.trials} - {0}) >= MOST_RETESTS
        ]
        again, new_pairs = next_pass(rows, spent, ())
        chosen, number = [*again, *(pair for _, pair in new_pairs)], number + 1
        rounds = retest_rounds(ROUNDS, number)
    return fleet_of(rows), sum(len(point.trials) for point in points.values())


def normal(share: float, rng: np.random.Generator) -> Iterator[Noise]:
    while True:
        yield lambda: float(np.exp(rng.normal(0, share)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pyperf", type=Path)
    for name, default in {"fleets": 200, "nodes": 500, "slow": 5, "by": 0.06}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    parser.add_argument("--pairs", action="store_true", help="test two nodes at a time")
    args, rng = parser.parse_args(), np.random.default_rng(1)
    sources = {f"normal, {share:.0%}": normal(share, rng) for share in (0.01, 0.03)}
    sources |= {"pyperformance": processes(args.pyperf, rng)} if args.pyperf else {}
    names = [f"n{number:03}" for number in range(args.nodes)]
    units = list(zip(names[::2], names[1::2], strict=False)) if args.pairs else [(name,) for name in names]
    print("noise | slow nodes found | or listed as unsure | fleets that name a healthy one | trials a node")
    for name, source in sources.items():
        outcomes = []
        for _, noise in zip(range(args.fleets), source, strict=False):
            slow = set(rng.choice(names, args.slow, replace=False).tolist())
            times = {n: float(np.exp(rng.normal(0, 0.01))) * (1 + args.by * (n in slow)) for n in names}
            fleet, trials = study(times, units, noise)
            found, doubted = (len(slow.intersection(each)) / len(slow) for each in (fleet.slow, fleet.unsure))
            outcomes.append((found, doubted, bool(set(fleet.slow) - slow), trials / len(names)))
        found, doubted, named, cost = np.mean(outcomes, axis=0)
        print(f"{name} | {found:.1%} | {doubted:.1%} | {named:.1%} | {cost:.1f}")


if __name__ == "__main__":
    main()
