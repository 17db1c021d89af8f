"""Judges a series that does not replay, such as losses on a GPU, against the baseline's own spread.

Runs that sum in another order start alike and drift apart. So each window of steps is judged by itself:
the early ones show a small change of the code, and the late ones a change that builds up.

The distance between two trials is their RMS difference in a window, and the widest distance is the largest
between two trials of the baseline. A variant is wrong if one of these holds in any window, by more than the
tolerance:

1. Every distance between the sides is more than `APART` times the widest.
2. The trials' means on the two sides do not overlap, and differ by Welch's test at `CHANCE`.
3. One trial is more than `FAR` times the widest from all of the baseline's, and off by half the values' size.
4. Two trials are plainly off at step 0, or all of four or more are in any window. A trial is plainly off at
   `PLAIN` of the values' size and `FAR` times the widest distance.
5. At one step, every trial is further from the baseline's than `FAR` times their largest range at any step.

If most trials are plainly off in a later window, parity is not established. With three trials a side, each
side's runs can all part one way by chance. These rules have not been tried on a GPU.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from analysis.compare import statistics
from analysis.compare.outputs import Output
from analysis.compare.statistics import Floats
from analysis.model.trials import Tolerance

FEWEST_TRIALS = 3  # of the baseline; two give one distance, which is no spread
FEWEST_STEPS = 4
MOST_COLUMNS = 16  # numbers in one step; more make a tensor
MOST_NUMBERS = 1_000_000
APART = 3.0  # times the baseline's widest distance, for all of the variant's trials
FAR = 10.0  # the same, for one trial alone
STRAY = 2.0  # the same, for a trial to be named
CHANCE = 0.001  # that equal means are called different in any window
PLAIN = 0.05  # of the values' size: an error that rounding needs many steps to grow to
_BY_STEP = re.compile(
    r"(?<![a-z])(loss(es)?|norms?|acc|accuracy|accuracies|rewards?|perplexity|history|curves?)(?![a-z])"
    r"|^(steps?|epochs?)(?![a-z])"
)
_INDEX = re.compile(r"\[\d+\]")


@dataclass(frozen=True, slots=True)
class Spread:
    """How a variant's series lies against the baseline's own trials."""

    wrong: str | None  # the first window in which it is outside their spread
    could_hide: float  # the largest difference (RMS over a window) that might have gone unnoticed
    size: float  # of the values in that window
    strays: Sequence[str]  # the trials that left the others, but by too little to be wrong
    doubt: str | None  # why it cannot be said to agree either


@dataclass(frozen=True, slots=True)
class _Window:
    """Some steps of one series. Each array has a row for each trial."""

    place: str
    baseline: Floats
    variant: Floats
    own: Floats  # RMS distances from the baseline's trials to each other
    across: Floats  # and from the variant's trials to them
    size: float
    allowed: float
    is_first: bool


def judge(
    baseline: Mapping[int, Output], variant: Mapping[int, Output], tolerance: Tolerance, unsteady: bool
) -> Spread | None:
    """Hold a variant's series against the spread of the baseline's. Both are given by iteration.

    Returns None if they are no series, or too few to have a spread. `unsteady` says that the baseline's own
    trials differ by more than the tolerance.
    """
    if len(baseline) < FEWEST_TRIALS or not variant:
        return None
    tables = _tables([*baseline.values(), *variant.values()])
    if not any(_is_series(name, table[0], unsteady) for name, table in tables.items()):
        return None
    windows = [
        _window(name, table, steps, len(baseline), tolerance)
        for name, table in tables.items()
        for steps in _steps(table.shape[1])
    ]
    faults = (_fault(window, list(variant), CHANCE / len(windows)) for window in windows)
    widest = max(windows, key=_could_hide)
    strays: dict[str, str] = {}
    for window in windows:
        for trial in _strays(window, list(baseline), list(variant)):
            strays.setdefault(trial, f"{trial} strays past the tolerance, first in {window.place}")
    wrong, doubt = (next(filter(None, found), None) for found in (faults, map(_doubt, windows)))
    return Spread(wrong, _could_hide(widest), widest.size, list(strays.values()), doubt)


def _tables(outputs: Sequence[Output]) -> dict[str, Floats]:
    """Each series as an array of trial by step. Empty unless all outputs are finite and of one shape."""
    first = outputs[0]
    if any(output.outline != first.outline for output in outputs):
        return {}
    if sum(np.size(values) for _, values in first.parts) > MOST_NUMBERS:
        return {}
    columns = [_columns(output) for output in outputs]
    if not all(columns):
        return {}
    tables = {name: np.array([each[name] for each in columns]) for name in columns[0]}
    return tables if all((abs(table) < 1e100).all() for table in tables.values()) else {}


def _columns(output: Output) -> dict[str, Floats]:
    """An output's series by name, in which `[]` stands for the outermost list. A lone number is one step."""
    steps: dict[str, list[float]] = {}
    for paths, values in output.parts:
        if isinstance(paths, list):
            for path, value in zip(paths, values, strict=True):
                steps.setdefault(_INDEX.sub("[]", path, 1), []).append(value)
            continue
        if not values.size:
            continue
        in_a_step = bool(_INDEX.search(paths))
        table = values.reshape(1 if in_a_step else len(values), -1)
        if table.shape[1] > MOST_COLUMNS or table.dtype.kind == "c":
            return {}
        name = _INDEX.sub("[]", paths, 1) if in_a_step else f"{paths}[]"
        for index, column in enumerate(table.T.tolist()):
            steps.setdefault(f"{name}[{index}]" if table.shape[1] > 1 else name, []).extend(column)
    return {name: np.array(values, dtype=float) for name, values in steps.items()}


def _is_series(name: str, values: Floats, unsteady: bool) -> bool:
    """Whether a list of numbers runs over steps, as logits and fields do not.

    Without a series' name, it must be smooth and fail to replay.
    """
    if len(values) < FEWEST_STEPS:
        return False
    centred = values - values.mean()
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return bool(_BY_STEP.search(words) or (unsteady and centred[1:] @ centred[:-1] > centred @ centred / 2))


def _steps(count: int) -> list[range]:
    """Windows that double from step 0, then the eighths, the last quarter and the last half."""
    doubling = [0, *(2**power for power in range(count.bit_length())), count]
    eighths = [count * part // 8 for part in range(9)]
    bounds = [*pairwise(doubling), *pairwise(eighths), (eighths[6], count), (eighths[4], count)]
    return [range(start, stop) for start, stop in dict.fromkeys(bounds) if start < stop]


def _window(name: str, table: Floats, steps: range, count: int, tolerance: Tolerance) -> _Window:
    values = table[:, steps.start : steps.stop]
    distances = np.array([_rms(values[:count] - trial) for trial in values])
    size = float(np.median(_rms(values[:count])))
    place = name.replace("[]", f"[{steps[0]} to {steps[-1]}]" if len(steps) > 1 else f"[{steps[0]}]", 1)
    allowed = tolerance.abs + tolerance.rel * size
    return _Window(
        place,
        values[:count],
        values[count:],
        distances[:count],
        distances[count:],
        size,
        allowed,
        steps.start == 0,
    )


def _fault(window: _Window, iterations: Sequence[int], chance: float) -> str | None:
    widest, nearest = window.own.max(), window.across.min(axis=1)
    own = f"where the baseline's own trials are within {widest:.3g}"
    if nearest.min() > max(window.allowed, APART * widest):
        return f"{window.place} is off by {nearest.min():.3g} or more in every trial, {own}"
    if shift := _shift(window, chance):
        return f"{window.place} is {'higher' if shift > 0 else 'lower'} in every trial, by {abs(shift):.3g}"
    if nearest.max() > max(window.allowed, FAR * widest, window.size / 2):
        trial = _trial(iterations[nearest.argmax()])
        return f"{window.place} is off by {nearest.max():.3g} in {trial}, {own}"
    off = _plainly_off(window)
    if off >= 2 and (window.is_first or off == len(nearest) > FEWEST_TRIALS):
        return f"{window.place} is off by up to {nearest.max():.3g} in {off} of {len(nearest)} trials"
    # An RMS thins out an error in a single step, which is plain where the baseline keeps the tolerance.
    low, high = window.baseline.min(axis=0), window.baseline.max(axis=0)
    beyond = np.maximum(window.variant.min(axis=0) - high, low - window.variant.max(axis=0)).max()
    if beyond > max(window.allowed, FAR * (high - low).max()):
        return f"one step of {window.place} is off by {beyond:.3g} or more in every trial, {own}"
    return None


def _plainly_off(window: _Window) -> int:
    """How many of the variant's trials are far from the baseline's, one stray of which widens nothing."""
    own, count = window.own, len(window.own)
    without = (np.delete(np.delete(own, trial, 0), trial, 1).max() for trial in range(count))
    usual = min(without) if count > FEWEST_TRIALS else own.max()
    return int((window.across.min(axis=1) > max(window.allowed, FAR * usual, PLAIN * window.size)).sum())


def _doubt(window: _Window) -> str | None:
    """Why the window cannot be said to agree: most trials are far off, though runs may part at any step."""
    off, trials = _plainly_off(window), len(window.variant)
    if 2 * off > trials:
        return f"{window.place} is far outside the baseline's spread in {off} of {trials} trials"
    return None


def _shift(window: _Window, chance: float) -> float:
    """The difference of the sides' means, if they do not overlap and surely differ past the tolerance."""
    sides = window.baseline.mean(axis=1), window.variant.mean(axis=1)
    if len(sides[1]) < 2 or max(map(min, sides)) <= min(map(max, sides)):
        return 0.0
    counts = np.array([list(map(len, sides))], dtype=float)
    variances = np.array([[side.var(ddof=1) for side in sides]]) / (window.size or 1) ** 2 + 1e-40
    error, freedom = statistics.standard_error(variances, 1 / counts, counts - 1)
    shift = float(sides[1].mean() - sides[0].mean())
    margin = statistics.margin(error, freedom, chance)[0] * (window.size or 1)
    return shift if abs(shift) - margin > window.allowed else 0.0


def _could_hide(window: _Window) -> float:
    return float(max(window.allowed, APART * window.own.max(), window.across.min(axis=1).max()))


def _strays(window: _Window, baseline: Sequence[int], variant: Sequence[int]) -> Iterator[str]:
    """The trials that are past the tolerance at some step, and far from all of the baseline's others."""
    for index, iteration in enumerate(baseline):
        others = np.arange(len(baseline)) != index
        outside = window.own[index, others].min() > FAR * window.own[others][:, others].max()
        if outside and _past(window.baseline[index], window.baseline[others], window.allowed):
            yield f"the baseline's {_trial(iteration)}"
    for index, iteration in enumerate(variant):
        outside = window.across[index].min() > STRAY * window.own.max()
        if outside and _past(window.variant[index], window.baseline, window.allowed):
            yield _trial(iteration)


def _past(trial: Floats, others: Floats, allowed: float) -> bool:
    return bool(abs(others - trial).max(axis=1).min() > allowed)


def _trial(iteration: int) -> str:
    return f"iteration {iteration}" if iteration >= 0 else "one trial"


def _rms(rows: Floats) -> Floats:
    return np.asarray(np.sqrt((rows**2).mean(axis=1)))
