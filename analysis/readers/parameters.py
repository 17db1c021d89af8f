"""Finds the fields that tell one benchmark's rows from another's, in a table or a list of JSON items.

A benchmark must get the same name in every run, so the table's structure decides wherever it can.
The measurements, which are noisy, decide only the rest.

A field is a parameter if its name or its words say so, if a counter starts again at each of its values, or
if it has round values that are each in as many rows. Failing that, it is guessed to be one if the first
metric differs with it by half or more, and far more than between repeats. A time stamp, a host or a job id
never is.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from enum import IntEnum
from itertools import groupby, pairwise
from statistics import median, median_low, quantiles
from typing import NamedTuple

from analysis.readers.fields import Field, FieldKind

ROWS_SEEN = 50_000  # callers pass no more than these first rows, which bounds time and memory

_LEAST_SPAN = math.log(1.5)  # between the measurements at a field's values, for them to differ
_LEAST_GAP = math.log(1.1)  # between neighbours among them
_LEAST_GAP_OF_STEPS = math.log(2.5)  # the same for numbered single rows, which noise and warm-up spread
_LEAST_SPREAD = math.log(3)  # between the quartiles of the measurements at many ids


class Parameters(NamedTuple):
    """The fields that join the benchmark's name, by index, and those that the user should know of."""

    joined: Sequence[int]
    guessed: Sequence[int]  # those of `joined` that might also be no parameters
    doubted: Sequence[int]  # their rows are pooled, though they might be parameters

    def warnings(self, headings: Sequence[str]) -> list[str]:
        """Return a warning for each guess. `headings` names the fields as the file does."""
        apart = "are kept apart, since it seems to be a parameter"
        pooled = "are read as repeats of one benchmark"
        return [
            f"rows that differ in {headings[i]} {what}; if it is one, name it `param_{headings[i]}`"
            for what, indices in (
                (apart, self.guessed),
                (f"{pooled}, but it may be a parameter", self.doubted),
            )
            for i in indices
        ]


class _Support(IntEnum):
    """How well the table shows that a field is a parameter."""

    NONE = 0
    GUESS = 1
    SURE = 2


def find_parameters(
    fields: Sequence[Field], benchmarks: Sequence[Hashable], values: Sequence[float | None]
) -> Parameters:
    """Find the fewest fields that keep different benchmarks apart.

    For each row, `benchmarks` has what is known to name it, and `values` its main measurement.
    """
    rows = _Rows(benchmarks, values)
    left = {i: field for i, field in enumerate(fields) if len(set(field.cells)) > 1}
    joined: dict[int, _Support] = {}
    while splits := rows.splits(left):
        # A field that the others already explain, such as a count that follows from them, never joins.
        index = max(splits, key=lambda i: splits[i].rank())
        if not (support := splits[index].support):
            break
        joined[index] = support
        rows.divide(left.pop(index))
    for index in [i for i, support in joined.items() if support is _Support.GUESS or fields[i].is_flag]:
        if is_explained(fields[index], benchmarks, [fields[i] for i in joined if i != index]):
            del joined[index]  # by those that joined after it
    guessed = [i for i, support in joined.items() if support is _Support.GUESS]
    return Parameters(sorted(joined), sorted(guessed), [i for i in splits if splits[i].leaves_doubt()])


def is_explained(field: Field, benchmarks: Sequence[Hashable], others: Sequence[Field]) -> bool:
    """Whether rows that are alike in all else are also alike in this field."""
    names = list(zip(benchmarks, *(each.cells for each in others), strict=True))
    return len(set(names)) == len(set(zip(names, field.cells, strict=True)))


class _Rows:
    """The rows that would be pooled, in groups, as the parameters found so far divide them."""

    def __init__(self, benchmarks: Sequence[Hashable], values: Sequence[float | None]) -> None:
        self.logarithms = [math.log(v) if v and 0 < v < math.inf else None for v in values]
        self.groups = [group for group in _grouped(range(len(benchmarks)), benchmarks) if len(group) > 1]

    def divide(self, field: Field) -> None:
        parts = (part for group in self.groups for part in _grouped(group, field.cells))
        self.groups = [part for part in parts if len(part) > 1]

    def splits(self, fields: dict[int, Field]) -> dict[int, "_Split"]:
        """What each field would make of the groups, for those that would divide any."""
        counters = [field.cells for field in fields.values() if field.numbers_repeats]
        numbering = list(zip(*counters, strict=True))
        numbered = bool(numbering) and not any(_shared(group, numbering) for group in self.groups)
        found = {}
        for index, field in fields.items():
            divided = (_grouped(group, field.cells) for group in self.groups)
            if levels := [parts for parts in divided if len(parts) > 1]:
                found[index] = _Split(field, levels, self.logarithms, numbering, numbered)
        return found


class _Split:
    """The evidence on one field. `levels` has, for each group that it divides, the rows at each value."""

    def __init__(
        self,
        field: Field,
        levels: list[list[list[int]]],
        logarithms: Sequence[float | None],
        numbering: Sequence[Hashable],
        numbered: bool,
    ) -> None:
        self.field, self.levels, self.logarithms, self.numbering = field, levels, logarithms, numbering
        self.numbered = numbered  # counters already tell all the pooled rows apart
        counts = [[len(rows) for rows in parts] for parts in levels]
        self.recurs = 2 * sum(map(len, counts)) <= sum(map(sum, counts))
        self.balanced = all(len(set(each)) == 1 for each in counts)
        value_sets = {frozenset(field.cells[rows[0]] for rows in parts) for parts in levels}
        self.chosen = field.looks_chosen or (len(levels) > 1 == len(value_sets) and self.balanced)
        self.support = self._support()

    def rank(self) -> tuple[object, ...]:
        """Of fields that could each explain the same rows, the highest is the parameter."""
        kind = self.field.kind
        by_kind = kind is FieldKind.PARAMETER, kind is FieldKind.UNKNOWN
        return bool(self.support), by_kind, self.balanced, self.chosen, self.support, self.field.leading

    def leaves_doubt(self) -> bool:
        field = self.field
        if field.kind is FieldKind.REMARK:
            return self.recurs and self._differs()
        if field.is_flag:
            return self.balanced or self._differs()
        plausible = field.leading or field.is_whole or field.is_path
        return field.kind is FieldKind.UNKNOWN and plausible and not self.numbered

    def _support(self) -> _Support:
        field = self.field
        if field.is_flag and not field.is_declared:
            return self._support_of_flag()
        if field.kind is FieldKind.PARAMETER:
            return _Support.SURE
        if field.kind is FieldKind.UNKNOWN:
            return self._support_of_unknown()
        if field.kind is FieldKind.RESULT:
            return self._support_of_result()
        possible = field.kind is FieldKind.COUNTER and not field.only_means_repeat
        return _Support.GUESS if possible and self._differs() else _Support.NONE

    def _support_of_flag(self) -> _Support:
        """A setting is on and off in a pattern. What happened to a row, such as a collection, is not."""
        if self._restarts_counters() or (self.balanced and all(map(_in_a_pattern, self.levels))):
            return _Support.SURE
        return _Support.GUESS if self.balanced and self._differs() else _Support.NONE

    def _support_of_unknown(self) -> _Support:
        if self._restarts_counters() or (self._is_grid() and self._stands_as_parameter()):
            return _Support.SURE
        if self._is_grid():
            return _Support.GUESS
        if self._stands_as_parameter() and not (self.numbered or self.field.is_text or self._jitters()):
            return _Support.GUESS
        possible = self.chosen or self.recurs or not self.numbered
        return _Support.GUESS if possible and self._differs() else _Support.NONE

    def _support_of_result(self) -> _Support:
        """A name such as `count` or `total_size` may also be a parameter's, but that takes more to show."""
        if self._is_grid() and self._restarts_counters():
            return _Support.SURE
        if self._is_grid() and self._stands_as_parameter() and min(self.field.numbers, default=0) > 0:
            return _Support.GUESS
        possible = self.recurs or (self.chosen and not self.numbered)
        return _Support.GUESS if possible and self._differs() else _Support.NONE

    def _is_grid(self) -> bool:
        """Whether someone seems to have picked its values, and run each as often as the others."""
        return self.chosen and self.balanced and (self.recurs or not self.numbered)

    def _stands_as_parameter(self) -> bool:
        """Whether it is a file's name, or whole numbers before the metrics, as most parameters are."""
        field = self.field
        return field.is_path or (field.leading and field.is_whole and not field.has_counter_name)

    def _restarts_counters(self) -> bool:
        """Whether the counters start again at each of its values, as in a loop inside a loop."""
        if not (self.numbering and self.recurs):
            return False
        for parts in self.levels:
            seen = [{self.numbering[row] for row in rows} for rows in parts]
            if min(map(len, seen)) > 1 and set.intersection(*seen):
                return True
        return False

    def _jitters(self) -> bool:
        """Whether its numbers are large and nearly equal in each group, as counts of work done are."""
        for parts in self.levels:
            numbers = [int(cell) for rows in parts if (cell := self.field.cells[rows[0]][:18]).isdecimal()]
            if numbers and (min(numbers) < 100 or max(numbers) > 1.25 * min(numbers)):
                return False
        return True

    def _differs(self) -> bool:
        """Whether the measurements differ with the field far more than they do at one of its values."""
        return any(self._differs_in(parts) for parts in self.levels)

    def _differs_in(self, parts: list[list[int]]) -> bool:
        found = ([value for row in rows if (value := self.logarithms[row]) is not None] for rows in parts)
        levels = [values for values in found if values]
        repeated = [values for values in levels if len(values) > 1]
        if len(repeated) > 1:
            levels = repeated  # a lone row may be a stall
        centres = sorted(map(median, levels))
        gaps = [above - below for below, above in pairwise(centres)]
        if sum(gaps) < _LEAST_SPAN:
            return False
        if self.field.name == "id" and _spreads_widely(centres):
            return True
        noise = 3 * median(max(values) - min(values) for values in repeated) if repeated else 0.0
        if self.field.kind is not FieldKind.COUNTER and len(repeated) > 1:
            return max(gaps) > max(_LEAST_GAP, noise)
        # A warm-up or one slow rank makes one wide gap, so most of them must be wide.
        steps = self.field.kind is FieldKind.COUNTER and not repeated and not self.field.may_be_amount
        return median_low(gaps) > max(_LEAST_GAP_OF_STEPS if steps else _LEAST_GAP, noise)


def _in_a_pattern(parts: Sequence[Sequence[int]]) -> bool:
    """Whether the rows of the parts take turns, in stretches of one length."""
    in_order = sorted((row, part) for part, rows in enumerate(parts) for row in rows)
    return len({len(list(stretch)) for _, stretch in groupby(part for _, part in in_order)}) == 1


def _spreads_widely(logarithms: Sequence[float]) -> bool:
    """Whether these are too far apart for repeats, though so many that no gap between them is wide."""
    if len(logarithms) < 8:
        return False
    low, _, high = quantiles(logarithms)
    return high - low > _LEAST_SPREAD


def _grouped(rows: Iterable[int], keys: Sequence[Hashable]) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for row in rows:
        groups.setdefault(keys[row], []).append(row)
    return list(groups.values())


def _shared(rows: Sequence[int], keys: Sequence[Hashable]) -> bool:
    """Whether any two of the rows have the same key."""
    return len({keys[row] for row in rows}) < len(rows)
