"""A trial's output as numbers in a fixed order, and how two of them differ."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.model.trials import Tolerance

_CHUNK = 1 << 18  # numbers compared at a time, which bounds memory for large .npy files
_EXACT_INTEGERS = 2**53
_STEP = re.compile(r"\[(\d+)\]")


class UnreadableError(Exception):
    """An output that is there but cannot be compared. The message says why."""


@dataclass(slots=True)
class Output:
    """One output's structure and numbers. Each part is an array with its path, or scalars with theirs."""

    outline: list[tuple[str, str]] = field(default_factory=list)  # the path and kind of everything in it
    parts: list[tuple[str | list[str], Any]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Difference:
    """How far one output is from another: counts of numbers, and the first that is out of tolerance."""

    count: int = 0
    within: int = 0
    exact: int = 0
    max_error: float = 0.0  # among finite numbers
    place: str | None = None  # the first that is out of tolerance
    detail: str | None = None
    broken: str | None = None  # NaN, another length or other text: no noise explains these
    order: tuple[float, int] = (math.inf, 0)  # of `place`: its step, and then its rank among the numbers


def flatten(name: str, value: Any) -> Output:
    """Turn a JSON value, or the .npy files that it names, into an `Output`. Raises UnreadableError."""
    output = Output()
    try:
        _add(output, name, value)
    except RecursionError:
        raise UnreadableError("it is nested too deeply") from None
    return output


def difference(baseline: Output, variant: Output, tolerance: Tolerance) -> Difference:
    """Compare two outputs number by number."""
    if baseline.outline != variant.outline:
        path, text = _first_mismatch(baseline, variant)
        return Difference(place=path, detail=text, broken=f"{path} {text}", order=(-1, 0))
    count = within = exact = 0
    largest, broken = 0.0, None
    firsts: list[tuple[tuple[float, int], str, str]] = []  # each chunk's order, place and detail
    for (paths, ours), (_, theirs) in zip(baseline.parts, variant.parts, strict=True):
        for start, a, b in _chunks(ours, theirs):
            with np.errstate(invalid="ignore", over="ignore"):
                error = _distance(a, b)
                finite = np.isfinite(error)
                allowed = tolerance.abs + tolerance.rel * np.maximum(abs(a * 1.0), abs(b * 1.0))
                agree = (a == b) | (finite & (error <= allowed))
            if not agree.all():
                index = _earliest(paths, start, agree)
                place = _place(paths, ours, start + index)
                firsts.append(((_step(place), count + index), place, _contrast(a[index], b[index])))
            count, within = count + len(a), within + int(agree.sum())
            exact += int(((a == b) & (np.signbit(a.real) == np.signbit(b.real))).sum())
            largest = max(largest, float(error.max(where=finite, initial=0.0)))
            if broken is None and not (agree | finite).all():
                index = int((agree | finite).argmin())
                broken = f"{_place(paths, ours, start + index)} {_contrast(a[index], b[index])}"
    if not firsts:
        return Difference(count, within, exact, largest)
    order, place, detail = min(firsts)
    return Difference(count, within, exact, largest, place, detail, broken, order)


def earliest_first(found: Iterable[Difference]) -> list[Difference]:
    """Sort differences by where each begins."""
    return sorted(found, key=lambda each: each.order)


def identical(first: Output, second: Output) -> bool:
    """Return whether two outputs have the same structure and numbers, NaN included."""
    return first is second or (
        first.outline == second.outline
        and all(
            np.array_equal(a, b, equal_nan=True)
            for (_, ours), (_, theirs) in zip(first.parts, second.parts, strict=True)
            for _, a, b in _chunks(ours, theirs)
        )
    )


def _add(output: Output, path: str, value: Any) -> None:
    if isinstance(value, Path) and not (value := _load(value)).ndim:
        value = value.item() if value.dtype.kind != "c" else value.reshape(1)
    if isinstance(value, np.ndarray) or (isinstance(value, list | tuple) and _numbers(value)):
        array = value if isinstance(value, np.ndarray) else np.array(value, dtype=float)  # None becomes NaN
        output.outline.append((path, f"{' x '.join(map(str, array.shape))} numbers"))
        output.parts.append((path, array))
    elif isinstance(value, Mapping):
        output.outline.append((path, f"keys {sorted(map(str, value))}"))
        for key in sorted(value, key=str):
            _add(output, f"{path}.{key}", value[key])
    elif isinstance(value, list | tuple):
        output.outline.append((path, f"length {len(value)}"))
        for index, item in enumerate(value):
            _add(output, f"{path}[{index}]", item)
    elif _number(value):
        output.outline.append((path, "a number"))
        if not output.parts or isinstance(output.parts[-1][0], str):
            output.parts.append(([], []))
        paths, values = output.parts[-1]
        assert isinstance(paths, list)
        paths.append(path)
        values.append(math.nan if value is None else float(value))  # strict JSON writes NaN as null
    else:
        output.outline.append((path, json.dumps(value, default=str)))


def _number(value: Any) -> bool:
    """Larger integers, such as checksums, would lose digits as floats, and are compared like text."""
    return value is None or isinstance(value, float) or (type(value) is int and abs(value) <= _EXACT_INTEGERS)


def _numbers(value: Any) -> bool:
    """Whether this is a list of numbers, or of equally long such lists."""
    level = [value]
    for _ in range(32):
        if not all(isinstance(item, list | tuple) for item in level) or len(set(map(len, level))) != 1:
            return False
        level = [inner for item in level for inner in item]
        if all(map(_number, level)):
            return True
    return False


def _load(path: Path) -> NDArray[Any]:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise UnreadableError(f"cannot read {path}: {error}") from None
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biufc":
        raise UnreadableError(f"{path} is not an array of numbers")
    return array


def _chunks(ours: Any, theirs: Any) -> Iterator[tuple[int, NDArray[Any], NDArray[Any]]]:
    a, b = np.asarray(ours), np.asarray(theirs)
    kind = np.result_type(a.dtype, b.dtype, np.int8)
    if kind.kind in "fc":
        kind = np.result_type(kind, np.float64)
    if a.dtype.kind == b.dtype.kind == "u":
        kind = np.dtype(np.uint64)
    flat = [array.reshape(-1) if array.flags.c_contiguous else array.flat for array in (a, b)]
    for start in range(0, a.size, _CHUNK):
        first, second = (np.asarray(array[start : start + _CHUNK], dtype=kind) for array in flat)
        yield start, first, second


def _distance(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
    if a.dtype.kind in "iu":  # exact and without overflow, which floats and signed integers are not
        return np.asarray(
            np.maximum(a, b).astype(np.uint64) - np.minimum(a, b).astype(np.uint64), dtype=float
        )
    return np.asarray(abs(a - b), dtype=float)


def _earliest(paths: str | list[str], start: int, agree: NDArray[np.bool_]) -> int:
    """The index of a chunk's earliest disagreement. Scalars may belong to several series."""
    if isinstance(paths, str):
        return int(agree.argmin())
    return min(map(int, np.flatnonzero(~agree)), key=lambda index: _step(paths[start + index]))


def _step(place: str) -> float:
    """The outermost list counts the steps. A number outside any list, such as a final score, comes last."""
    return int(found[1]) if (found := _STEP.search(place)) else math.inf


def _place(paths: str | list[str], array: Any, index: int) -> str:
    if isinstance(paths, list):
        return paths[index]
    return paths + "".join(f"[{position}]" for position in np.unravel_index(index, array.shape))


def _contrast(baseline: Any, variant: Any) -> str:
    if np.isnan(baseline):
        return "is nan on both sides" if np.isnan(variant) else "is nan in the baseline"
    digits = next((n for n in (7, 12) if f"{variant:.{n}g}" != f"{baseline:.{n}g}"), 17)
    return f"is {variant:.{digits}g} where the baseline has {baseline:.{digits}g}"


def _first_mismatch(baseline: Output, variant: Output) -> tuple[str, str]:
    # Outlines give every length and key, so they part at the same path before either ends.
    pairs = zip(baseline.outline, variant.outline, strict=False)
    (path, ours), (_, theirs) = next(pair for pair in pairs if pair[0] != pair[1])
    return path, f"has {theirs[:80]} where the baseline has {ours[:80]}"
