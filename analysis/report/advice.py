"""A command that helps after a failure or a wrong answer, and its spelling as text."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from analysis.model.labels import plain


@dataclass(frozen=True, slots=True)
class Advice:
    """A command to paste into a shell, and a few words on when to use it."""

    when: str
    command: str


def as_text(advice: Iterable[Advice]) -> str:
    """Return each command once, on a line of its own, below all its occasions."""
    occasions: dict[str, dict[str, None]] = defaultdict(dict)
    for each in advice:
        occasions[each.command][each.when] = None
    lines = []
    for command, (first, *others) in occasions.items():
        whens = [first, *(f"or {when[:1].lower()}{when[1:]}" for when in others)]
        lines += [",\n".join(map(plain, whens)) + ":", f"  {plain(command)}"]
    return "\n".join(lines)
