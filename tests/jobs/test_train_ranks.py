"""The trainer on several ranks, which fork from one process that has loaded torch."""

import json
import multiprocessing
import os
import socket
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from jobs.train import data, orig, ranks
from jobs.train.__main__ import main
from launcher.timing import Trial

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["jobs.train.run", "pytest"])


def one_rank(env, options, plant):
    os.environ.update(env)
    sys.argv[1:] = options
    torch.set_num_threads(1)
    orig.REGISTRATION_STEPS = 2  # the other 14 cost most of the time, and exchange nothing
    if plant:
        plant(int(env["RANK"]))
    main()


def train(folder, count, *options, plant=None):
    """Each rank's exit status, and the result. Each has its own folder, to show that only one writes."""
    # While it stays bound, no other process is given this port, and rank 0 can still listen on it.
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    env = {"WORLD_SIZE": str(count), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    env |= {"GLOO_SOCKET_IFNAME": "lo"}
    processes = []
    for rank in range(count):
        own = {"RANK": str(rank), "LAUNCHER_TRIAL_DIR": str(folder / str(rank))}
        processes.append(FORKS.Process(target=one_rank, args=(env | own, ["--img-size=8", *options], plant)))
        processes[-1].start()
    try:
        for process in processes:
            process.join(120)  # only ends a test that has failed
        statuses = [process.exitcode for process in processes]
    finally:
        holder.close()
        for process in processes:
            process.kill()
    assert not list(folder.glob("[1-9]/*"))
    result = folder / "0" / "result.json"
    return statuses, json.loads(result.read_text()) if result.exists() else None


def plant_unlike_samples(rank):
    """Noise gives all pairs nearly the same mask, and the first steps' seeds never add noise to an image."""
    orig.DIFFUSION_CONDITIONS = ("adding",)
    augment = data.augment_pair

    def darkened(*args):
        moving, fixed = augment(*args)
        return moving, fixed * (fixed > fixed[..., :1, :1, :1])

    data.augment_pair = darkened


# 7 volumes and 3 pairs divide unevenly. With 2 volumes, one of three ranks has none, and two have no pair.
@pytest.mark.parametrize(
    ("pipeline", "batchsize", "counts", "plant"),
    [("orig", 7, [2], plant_unlike_samples), ("opt", 7, [2, 3], None), ("orig", 2, [3], None)],
)
def test_any_number_of_ranks_gives_the_losses_of_one(tmp_path, pipeline, batchsize, counts, plant):
    def losses(count):
        options = [f"--pipeline={pipeline}", f"--batchsize={batchsize}", "--steps=2"]
        statuses, result = train(tmp_path / str(count), count, *options, plant=plant)
        assert statuses == [0] * count
        return [list(step.values()) for step in result["outputs"]["step_losses"]]

    alone = losses(1)
    for count in counts:
        np.testing.assert_allclose(losses(count), alone, atol=1e-4, rtol=0)


def plant_slow_clock(rank):
    readings = iter(range(100))
    Trial.clock = lambda self: next(readings) * (rank + 1.0)


def test_a_step_takes_as_long_as_its_slowest_rank(tmp_path):
    _, result = train(tmp_path, 2, "--steps=1", plant=plant_slow_clock)
    assert result["metrics"]["step_time"]["values"] == [2]


def plant_death(rank):
    if rank == 1:
        orig.Trainer.registration_loss = lambda *_: os._exit(9)


def test_a_rank_that_dies_ends_the_others(tmp_path):
    assert train(tmp_path, 2, plant=plant_death) == ([1, 9], None)


def plant_nan(rank):
    if rank == 1:
        loss = orig.Trainer.registration_loss
        orig.Trainer.registration_loss = lambda *args: loss(*args) + torch.nan


def test_a_nan_on_one_rank_is_a_wrong_answer_and_no_crash(tmp_path):
    statuses, result = train(tmp_path, 2, "--batchsize=4", plant=plant_nan)
    assert (statuses, result["status"]) == ([0, 0], "wrong")


@pytest.mark.parametrize(("seen", "index"), [("AB", 1), ("ABCD", 1), ("B", 0), ("A", None)])
def test_the_second_rank_of_a_node_takes_a_gpu_of_its_own(monkeypatch, seen, index):
    """It sees the GPUs with these UUIDs, and the first rank has taken A."""
    store, current = torch.distributed.HashStore(), []
    store.set("gpu/0", f"GPU A of {socket.gethostname()}")
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setattr(torch.xpu, "device_count", lambda: len(seen))
    monkeypatch.setattr(torch.xpu, "set_device", current.append)
    monkeypatch.setattr(torch.xpu, "get_device_properties", lambda i: SimpleNamespace(uuid=seen[i]))
    if index is None:
        with pytest.raises(SystemExit, match=r"2 ranks would share GPU A .* resources\.gpus"):
            ranks.take_gpu("xpu", store, 1, 2)
    else:
        assert (ranks.take_gpu("xpu", store, 1, 2), current) == (torch.device("xpu", index), [index])


def test_a_torch_without_the_back_end_is_refused(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.delattr(torch.distributed, "is_xccl_available", raising=False)
    with pytest.raises(SystemExit, match="need xccl"):
        ranks.join("xpu")
