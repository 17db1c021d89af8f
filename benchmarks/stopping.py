"""False alarms, detection and cost of `iterations=auto` on real noise, beside fixed numbers of rounds.

    python -m benchmarks.stopping [--pyperf JSON] [--machines CSV] [--suites 1000] [--fixed 5 80] [--together]

--pyperf is a result file, whose processes are drawn at random, with replacement.
--machines is a table of test, vm, run and cost, whose runs are taken in their order, two to a round.
Each benchmark is a group that stops by itself, unless --together makes them the rows of one program.

Each suite runs unchanged, and then with six benchmarks slowed by 5% and by 3%. The manual uses the runs of
CPython 3.8 that benchmarks.noise names, and the machines that benchmarks.separate names. The looks were
chosen with those machines and the run of 2019-12-16 in view, but not that of 2019-10-10.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from analysis.compare.contrasts import Contrast, Judgement
from analysis.compare.looks import Criteria, next_look
from analysis.compare.settling import judge_look
from analysis.compare.statistics import Floats
from analysis.compare.verdicts import judge
from analysis.model.results import Verdict
from analysis.model.trials import LOOKS, Stopping
from benchmarks.history import real_noise
from benchmarks.separate import machine_costs

MOST = 80
SLOWED = 6
THRESHOLD = 0.02

Source = Callable[[np.random.Generator], Floats]  # gives an array of benchmark by round by side
Method = Callable[[Floats, Sequence[int]], list[tuple[Judgement, int]]]  # these benchmarks', with rounds


def processes(path: Path) -> Source:
    pools = real_noise(path)
    return lambda rng: np.array([rng.choice(pool, (MOST, 2)) for pool in pools])


def in_time_order(path: Path) -> Source:
    costs = machine_costs(path)

    def draw(rng: np.random.Generator) -> Floats:
        start = rng.integers(costs.shape[2] - 2 * MOST)
        rounds = costs[rng.integers(len(costs)), :, start : start + 2 * MOST].reshape(-1, MOST, 2)
        swapped = np.repeat(rng.random(MOST // 2) < 0.5, 2) ^ (
            np.arange(MOST) % 2 == 1
        )  # as rounds are ordered
        return np.where(swapped[:, None], rounds[..., ::-1], rounds)

    return draw


def contrasts(times: Floats, rounds: int) -> list[Contrast]:
    return [Contrast(old, new, paired=True) for old, new in times[:, :rounds].swapaxes(1, 2).tolist()]


def until_settled(times: Floats, groups: int) -> list[tuple[Judgement, int]]:
    """Judge the rows of one group at each look, as the launcher does, until all are settled."""
    rounds = LOOKS[0]
    while True:
        judged = judge_look(contrasts(times, rounds), THRESHOLD, Stopping(MOST, groups))
        if rounds == MOST or all(row.settled for row in judged):
            return [(row, rounds) for row in judged]
        rounds = next_look(rounds, MOST)


def apart(times: Floats, wanted: Sequence[int]) -> list[tuple[Judgement, int]]:
    return [until_settled(times[[row]], len(times))[0] for row in wanted]


def together(times: Floats, wanted: Sequence[int]) -> list[tuple[Judgement, int]]:
    judged = until_settled(times, 1)
    return [judged[row] for row in wanted]


def fixed(rounds: int) -> Method:
    def method(times: Floats, wanted: Sequence[int]) -> list[tuple[Judgement, int]]:
        judged = judge(contrasts(times, rounds), Criteria(THRESHOLD))
        return [(judged[row], rounds) for row in wanted]

    return method


@dataclass
class Tally:
    alarms: list[bool] = field(default_factory=list)
    quiet: list[tuple[Judgement, int]] = field(default_factory=list)
    slowed: dict[float, list[Verdict]] = field(default_factory=lambda: {1.05: [], 1.03: []})


def measure(source: Source, method: Method, suites: int) -> str:
    rng, tally = np.random.default_rng(0), Tally()
    for _ in range(suites):
        times = source(rng)
        quiet = method(times, range(len(times)))
        tally.quiet += quiet
        tally.alarms.append(any(row.verdict is Verdict.SLOWER for row, _ in quiet))
        chosen = rng.permutation(len(times))[:SLOWED].tolist()
        for slowdown, verdicts in tally.slowed.items():
            slowed = times.copy()
            slowed[chosen, :, 1] *= slowdown
            verdicts += [row.verdict for row, _ in method(slowed, chosen)]
    shares = [
        np.mean(tally.alarms),
        *(verdicts.count(Verdict.SLOWER) / len(verdicts) for verdicts in tally.slowed.values()),
        np.mean([row.verdict is Verdict.UNSURE for row, _ in tally.quiet]),
    ]
    missed = tally.slowed[1.03].count(Verdict.SAME) / len(tally.slowed[1.03])
    coverage = np.mean([(row.low or 0) <= 1 <= (row.high or 0) for row, _ in tally.quiet])
    rounds = np.mean([rounds for _, rounds in tally.quiet])
    return " | ".join(
        [*(f"{share:.1%}" for share in shares), f"{rounds:.1f}", f"{missed:.2%}", f"{coverage:.1%}"]
    )


def lines(args: argparse.Namespace) -> Iterator[str]:
    yield "| Noise | Rounds | Alarms | 5% found | 3% found | Unsure | Mean rounds | 3% is `same` | Coverage |"
    yield "|---" * 9 + "|"
    methods = {"auto": together if args.together else apart, **{str(n): fixed(n) for n in args.fixed}}
    for path, read in ((args.pyperf, processes), (args.machines, in_time_order)):
        for name, method in methods.items() if path else ():
            yield f"| {path.name} | {name} | {measure(read(path), method, args.suites)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pyperf", type=Path)
    parser.add_argument("--machines", type=Path)
    parser.add_argument("--suites", type=int, default=1000)
    parser.add_argument(
        "--fixed", type=int, nargs="*", default=[5, MOST], choices=range(2, MOST + 1), metavar="N"
    )
    parser.add_argument("--together", action="store_true")
    for line in lines(parser.parse_args()):
        print(line, flush=True)


if __name__ == "__main__":
    main()
