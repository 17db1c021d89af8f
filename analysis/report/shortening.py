"""Short spellings of long names, which keep the part that tells them apart."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from itertools import count
from os.path import commonprefix

from analysis.model.labels import plain, point_label
from analysis.model.results import Comparison
from analysis.report import formatting

MAX_DIFFERENCES = 4  # places that one name keeps, beside its ends

Shortener = Callable[[str], str]


def shortener(names: Iterable[str], width: int) -> Shortener:
    """Return a function that fits a name in `width`, and gives each of `names` a text of its own.

    A name keeps its ends, and the places where it differs from those that would else read the same.
    If there is no room for them, it gets a number.
    """
    places: dict[str, set[int]] = {name: set() for name in names}
    if all(len(name) <= width for name in places):
        return partial(formatting.shorten, width=width)
    # Names are told apart in less room than they get, so that what differs has some text around it.
    narrow = {name: _around(name, (), 2 * width // 3) for name in places}
    for _ in range(MAX_DIFFERENCES):
        for alike in _alike(narrow):
            place = len(commonprefix(alike))  # noqa: RUF071 (by character, as is meant)
            for name in alike:
                places[name].add(place)
                narrow[name] = _around(name, places[name], 2 * width // 3)
    short = {name: _around(name, places[name], width) for name in places}
    taken = set(short.values())
    for alike in _alike(short):
        numbers = (f" #{number}" for number in count(1))
        for name in (name for name in alike if len(name) > width):
            while short[name] in taken:
                number = next(numbers)
                short[name] = formatting.shorten(name, width - len(number)) + number
            taken.add(short[name])
    return lambda name: short.get(name) or formatting.shorten(name, width)


def names_in(comparison: Comparison) -> list[str]:
    """Return the names of a comparison's benchmarks, points, variants and metrics, as reports spell them."""
    names = [plain(comparison.question.baseline)]
    for row in comparison.rows:
        names += formatting.subject(row), formatting.where(comparison, row), plain(row.variant)
        names += plain(row.metric), formatting.metric(row)
    for item in comparison.parity:
        names += formatting.where(comparison, item), plain(item.output)
    names += (point_label(use.params) for use in comparison.usage)
    return list(dict.fromkeys(names))


def _alike(short: Mapping[str, str]) -> list[list[str]]:
    """The groups of names that have the same short spelling."""
    groups = defaultdict(list)
    for name, text in short.items():
        groups[text].append(name)
    return [names for names in groups.values() if len(names) > 1]


def _around(name: str, places: Collection[int], width: int) -> str:
    """As much of a name as fits: its ends, and what is around `places`."""

    def excerpt(reach: int) -> str:
        text, end = name[:reach], reach
        for place in (*sorted(places), len(name)):
            start = place - reach
            text += f"...{name[start : place + reach]}" if start > end + 3 else name[end : place + reach]
            end = place + reach
        return text

    if len(name) <= width or not places:
        return formatting.shorten(name, width)
    reach = bisect_right(range(1, width), width, key=lambda reach: len(excerpt(reach)))
    return excerpt(reach) if reach else formatting.shorten(name, width)
