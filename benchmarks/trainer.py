"""The trainer's `opt` against `orig`: CPU time a step on one thread, and the largest gap between losses."""

import argparse
import time

import torch
from numpy.random import default_rng

from jobs.train import data, run

TARGET_SPEEDUP = 1.5
TOLERANCE = 1e-4


def compare(batchsize: int, img_size: int, steps: int) -> tuple[float, float, float]:
    """Each pipeline's seconds a step, and the gap. They take turns, so that drift hits both."""
    trainers = [pipeline(torch.device("cpu")) for pipeline in run.PIPELINES.values()]
    rng = default_rng(run.DATA_SEED)
    batches = [data.random_batch(rng, batchsize, img_size) for _ in range(steps)]
    for trainer in trainers:
        trainer.step(0, batches[0], default_rng(run.WARMUP_SEED))
    seconds, gap = [0.0, 0.0], 0.0
    for index, batch in enumerate(batches):
        losses = []
        for side, trainer in enumerate(trainers):
            start = time.process_time()
            losses.append(trainer.step(index, batch, default_rng(run.STEP_SEED + index)))
            seconds[side] += time.process_time() - start
        gap = max(gap, *(abs(losses[0][mode] - losses[1][mode]).item() for mode in losses[0]))
    return seconds[0] / steps, seconds[1] / steps, gap


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batchsize", type=int, nargs="+", default=[1, 2, 3], help="volumes in a step")
    parser.add_argument("--img-size", type=int, nargs="+", default=[16], help="voxels along each side")
    parser.add_argument("--steps", type=int, default=10, help="timed steps, after one to warm up")
    args = parser.parse_args()
    torch.set_num_threads(1)
    print(f"Target: {TARGET_SPEEDUP}x, with losses within {TOLERANCE:.0e}.")
    for img_size in args.img_size:
        for batchsize in args.batchsize:
            orig, opt, gap = compare(batchsize, img_size, args.steps)
            met = orig / opt >= TARGET_SPEEDUP and gap <= TOLERANCE
            print(
                f"img_size={img_size} batchsize={batchsize}: orig {orig:.3f} s, opt {opt:.3f} s, "
                f"{orig / opt:.2f}x, losses within {gap:.0e}: {'met' if met else 'MISSED'}",
                flush=True,
            )


if __name__ == "__main__":
    main()
