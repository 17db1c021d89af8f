"""A Hydra program that knows nothing of the launcher. It sorts random numbers, and returns what it took."""

import random
import time

import hydra
from omegaconf import DictConfig


def selection_sort(numbers: list[float]) -> list[float]:
    """Return the numbers in order, taking the least of them each time."""
    return [numbers.pop(numbers.index(min(numbers))) for _ in range(len(numbers))]


@hydra.main(version_base=None, config_path=".", config_name="config")
def main(cfg: DictConfig) -> dict[str, float]:
    """Sort, and return the time and the median."""
    random.seed(0)
    numbers = [random.random() for _ in range(cfg.count)]
    began = time.process_time()
    ordered = selection_sort(numbers) if cfg.algorithm == "selection" else sorted(numbers)
    return {"sort_time_ms": (time.process_time() - began) * 1000, "median": ordered[cfg.count // 2]}


if __name__ == "__main__":
    main()
