"""Data parallelism: the ranks that train together, and each one's share of a batch.

Any number of ranks computes the same step as one. Gradients are summed in one exchange after each backward
pass, which does not overlap with computing. Every rank draws the whole batch's random numbers, so that part
of a step does not shrink with more ranks. nccl and xccl have never been run, and gloo only within a machine.
"""

import os
import socket
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from numpy.typing import NDArray
from torch import Tensor

BACKENDS = {"cpu": "gloo", "cuda": "nccl", "xpu": "xccl"}  # ROCm's torch answers to cuda and nccl
# For a rank that falls silent. It must outlast a slow start of torch, and the wait for a larger share.
TIMEOUT = timedelta(minutes=5)


@dataclass(frozen=True)
class Ranks:
    """The processes that train together, as one of them sees it. All must make each exchange, in order."""

    device: torch.device
    rank: int = 0
    count: int = 1

    def divide(self, samples: int) -> tuple[int, "Share"]:
        """Return how many of the samples this rank works on, and which. The first ranks take any extra."""
        each, extra = divmod(samples, self.count)
        own = each + (self.rank < extra)
        if not own:
            # It repeats the first sample at no weight, and so makes the same exchanges as the others.
            return 1, Share(self, before=0, after=samples - 1, weight=0.0)
        before = each * self.rank + min(self.rank, extra)
        return own, Share(self, before, after=samples - before - own, weight=own / samples)

    def add_up(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor with its sum over the ranks, in one exchange."""
        if self.count == 1:
            return
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        dist.all_reduce(flat)
        for tensor, total in zip(tensors, torch.split(flat, [t.numel() for t in tensors]), strict=True):
            tensor.copy_(total.view_as(tensor))

    def largest(self, value: float) -> float:
        """Return the largest of the ranks' values."""
        if self.count == 1:
            return value
        tensor = torch.tensor(value, device=self.device)
        dist.all_reduce(tensor, dist.ReduceOp.MAX)
        return tensor.item()

    def wait(self) -> None:
        """Return once every rank is here."""
        self.largest(0.0)  # unlike dist.barrier, this need not guess the rank's GPU

    def leave(self) -> None:
        """Close the connections. A rank that fails must just exit, since this may wait for the others."""
        if self.count > 1:
            dist.destroy_process_group()


@dataclass(frozen=True)
class Share:
    """One rank's samples of a batch. The defaults are a whole batch."""

    ranks: Ranks
    before: int = 0  # how many of the batch's samples come before its own
    after: int = 0
    weight: float = 1.0  # of a mean over its own samples, in the mean over the batch

    def draw(self, sample: Callable[[tuple[int, ...]], NDArray[Any]], shape: Sequence[int]) -> NDArray[Any]:
        """Draw for the whole batch, as a single rank would, and return our own rows, which have `shape`."""
        own, others = shape[0], self.before + self.after
        whole = sample((own + others, *shape[1:]))
        return whole[self.before : self.before + own].copy() if others else whole

    def batch_mean(self, mean: Tensor) -> Tensor:
        """Turn a mean over our own samples into the mean over the batch, which has no gradient."""
        weighted = self.weight * mean.detach()
        self.ranks.add_up([weighted])
        return weighted


ALONE = Ranks(torch.device("cpu"))
WHOLE = Share(ALONE)


def join(kind: str) -> Ranks:
    """Meet the other ranks, if WORLD_SIZE says that there are any. `kind` is a torch device type."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        return Ranks(torch.device(kind))
    backend = BACKENDS[kind]
    if not (dist.is_available() and getattr(dist, f"is_{backend}_available", lambda: False)()):
        raise SystemExit(
            f"Several ranks on {kind} need {backend}, which torch {torch.__version__} was built without. "
            "Use a torch that has it, or one rank."
        )
    store, rank, count = next(dist.rendezvous("env://", timeout=TIMEOUT))  # type: ignore[attr-defined]
    store.set_timeout(TIMEOUT)
    device = torch.device(kind) if kind == "cpu" else take_gpu(kind, store, rank, count)
    dist.init_process_group(backend, store=store, rank=rank, world_size=count, timeout=TIMEOUT)
    ranks = Ranks(device, rank, count)
    ranks.wait()  # the first exchange makes the connections, which no clock should see
    return ranks


def take_gpu(kind: str, store: Any, rank: int, count: int) -> torch.device:
    """Make this rank's GPU the current one and return it, or exit if two ranks have the same one.

    A rank may see all of the node's GPUs, or only its own, which is then number 0.
    """
    api = getattr(torch, kind)
    index = int(os.environ["LOCAL_RANK"]) % api.device_count()
    api.set_device(index)
    # Only the UUID tells a GPU for each rank from one GPU for all.
    uuid = getattr(api.get_device_properties(index), "uuid", None)
    if uuid is None:
        print(f"warning: torch cannot tell whether rank {rank} has its GPU to itself.", file=sys.stderr)
    store.set(f"gpu/{rank}", f"GPU {uuid or rank} of {socket.gethostname()}")
    gpus = [store.get(f"gpu/{other}").decode() for other in range(count)]
    if (sharing := gpus.count(gpus[rank])) > 1:
        raise SystemExit(
            f"{sharing} ranks would share {gpus[rank]}. Set resources.gpus to the number of ranks on a node."
        )
    return torch.device(kind, index)
