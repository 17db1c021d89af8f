"""How often parity is right about training runs that do not replay.

    python -m benchmarks.parity [--problems 6] [--splits 200] [--cache FOLDER]

A GPU sums in no fixed order. Here a small network is trained on the CPU with its batch rows and hidden
units permuted, which changes the order of summation and nothing else.

Each problem has 20 such runs, and 10 with a learning rate that is 1% higher. The sides are drawn from these,
and compared at a tolerance of 1e-4. The manual's figures are from --splits 50.
"""

import argparse
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

from analysis.compare.comparison import compare
from analysis.compare.statistics import Floats
from analysis.model.measurements import Better, Reading, Series
from analysis.model.results import Comparison
from analysis.model.trials import MeasuredPoint, MeasuredTrial, Question, Tolerance

STEPS = 600
WIDTHS = (16, 64, 64, 8)
BATCH = 64
RATE = 0.01
RUNS = 20  # of the unchanged code; half as many have the other learning rate
QUESTION = Question("side", "old", {"loss": Tolerance(abs=1e-4)}, fail_over=0.05)


def train(problem: int, order: int, bfloat16: bool, rate: float = RATE) -> list[float]:
    """The loss at each step. `problem` seeds the data and weights, and `order` only the order of sums."""
    data, shuffle = torch.Generator().manual_seed(problem), torch.Generator().manual_seed(order)
    teacher = torch.randn(WIDTHS[0], 32, generator=data), torch.randn(32, WIDTHS[-1], generator=data)
    units = [torch.randperm(width, generator=shuffle) for width in WIDTHS]
    units[0], units[-1] = torch.arange(WIDTHS[0]), torch.arange(WIDTHS[-1])
    weights = [
        (torch.randn(len(rows), len(columns), generator=data) / len(rows) ** 0.5)[rows][:, columns]
        for rows, columns in pairwise(units)
    ]
    optimizer = torch.optim.Adam([weight.requires_grad_() for weight in weights], rate)
    losses = []
    for _ in range(STEPS):
        x = torch.randn(BATCH, WIDTHS[0], generator=data)[torch.randperm(BATCH, generator=shuffle)]
        labels = (torch.tanh(x @ teacher[0]) @ teacher[1]).argmax(dim=1)
        for weight in weights[:-1]:
            x = torch.relu(x @ weight)
            if bfloat16:
                x = x.bfloat16().float()
        loss = torch.nn.functional.cross_entropy(x @ weights[-1], labels)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
    return losses


def runs(problem: int, bfloat16: bool, cache: Path | None) -> tuple[Floats, Floats]:
    """Losses by run and step: of the unchanged code, and with a learning rate that is 1% higher."""
    path = cache / f"{problem}-{'bfloat16' if bfloat16 else 'float32'}.npy" if cache else None
    if path and path.exists():
        table = np.load(path)
    else:
        rates = [RATE] * RUNS + [RATE * 1.01] * (RUNS // 2)
        table = np.array([train(problem, order, bfloat16, rate) for order, rate in enumerate(rates)])
        if path:
            np.save(path, table)
    return table[:RUNS], table[RUNS:]


def compared(old: Floats, new: Floats, slowdown: float, rng: np.random.Generator) -> Comparison:
    def point(name: str, losses: Floats, seconds: float) -> MeasuredPoint:
        times = [[Series("", "time", "s", Better.LOWER, [seconds * rng.lognormal(0, 0.01)])] for _ in losses]
        readings = [Reading(time, {"loss": run.tolist()}) for time, run in zip(times, losses, strict=True)]
        return MeasuredPoint(
            {"side": name}, [MeasuredTrial(index + 1, reading) for index, reading in enumerate(readings)]
        )

    return compare([point("old", old, 1), point("new", new, slowdown)], QUESTION)


def measure(problems: Sequence[tuple[Floats, Floats]], n: int, splits: int) -> list[float]:
    """The shares of false `wrong`, of changed learning rates caught, and of 2x slowdowns that fail."""
    rng = np.random.default_rng(0)
    outcomes = []
    for same, changed in problems:
        for _ in range(splits):
            drawn = rng.permutation(same)
            slowed = compared(drawn[:n], drawn[n : 2 * n], 2, rng)
            other = compared(drawn[:n], rng.permutation(changed)[:n], 1, rng)
            wrong = [each.parity[0].agrees is False for each in (slowed, other)]
            outcomes.append([*wrong, slowed.exit_status == 1])
    return list(np.mean(outcomes, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--problems", type=int, default=6, help="seeds of the data and the weights")
    parser.add_argument("--splits", type=int, default=200, help="comparisons for each problem")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the losses for the next time")
    args = parser.parse_args()
    torch.set_num_threads(1)
    print("| Activations | A side | False `wrong` | 1% learning rate caught | 2x slowdown exits 1 |")
    print("|---|---|---|---|---|")
    for name in ("float32", "bfloat16"):
        problems = [runs(problem, name == "bfloat16", args.cache) for problem in range(args.problems)]
        for n in (3, 5, 10):
            shares = " | ".join(f"{share:.1%}" for share in measure(problems, n, args.splits))
            print(f"| {name} | {n} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
