"""Parses overrides with Hydra's grammar, and counts the points before any is made."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from analysis.errors import InputError
from launcher.config import hydra_keys
from launcher.config.hydra_adapter import HydraError, HydraLoader
from launcher.config.spelling import AMBIGUOUS, matching
from launcher.config.tree import RESERVED

MAX_POINTS = 100_000
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\$\{[^}]*\}|[^,\[\]{}()'"]+""")


@dataclass(frozen=True, slots=True)
class Setting:
    """One override of the command line: a key, and the value or values that it takes."""

    prefix: str  # "", "+", "++" or "~"
    key: str
    values: tuple[Any, ...]
    swept: bool
    repeat: str | None = None  # the error for a value that it has twice, which only a zipped key may


def parse(texts: Sequence[str], loader: HydraLoader) -> list[Setting]:
    """Parse overrides into settings. As in Hydra, a key's last value wins and keeps the first one's place."""
    settings: list[Setting] = []
    for setting in filter(None, (_parse(text, loader) for text in texts)):
        place = _replaced_by(setting, settings)
        settings[place : place + 1] = [setting]
    return settings


def amend(settings: Sequence[Setting], extra: Sequence[Setting]) -> list[Setting]:
    """Apply the overrides of `resume`: values for a swept key are added, and any other key is replaced."""
    amended = list(settings)
    for setting in extra:
        place = _replaced_by(setting, amended)
        if place == len(amended):
            amended.append(setting)
        elif (old := amended[place]).swept:
            known = list(old.values)
            added = [value for value in setting.values if not matching(value, known)]
            amended[place] = replace(old, values=(*old.values, *added))
        else:
            amended[place] = replace(setting, prefix=old.prefix)
    return amended


def _replaced_by(setting: Setting, settings: Sequence[Setting]) -> int:
    """The place of the earlier setting that this one replaces, or the end if there is none.

    The launcher's own keys apply in order: a mapping merges into what is there, and an entry that is set
    after its section has changed, as by `~compare.parity`, comes after that change.
    """
    for place, old in enumerate(settings):
        if (old.key, old.prefix == "~") != (setting.key, setting.prefix == "~"):
            continue
        if old.swept or setting.swept or setting.key.partition(".")[0] not in RESERVED:
            return place
        is_last = not any(_overlap(later.key, setting.key) for later in settings[place + 1 :])
        if is_last and not isinstance(setting.values[0], dict):
            return place
    return len(settings)


def _overlap(first: str, second: str) -> bool:
    """Whether two keys are the same, or one lies within the other."""
    return f"{first}.".startswith(f"{second}.") or second.startswith(f"{first}.")


def check_size(count: float) -> None:
    """Refuse a sweep of too many points."""
    if count > MAX_POINTS:
        raise InputError(
            f"This sweep has {count:,.0f} points, and the limit is {MAX_POINTS:,}. Split it into several."
        )


def _parse(text: str, loader: HydraLoader) -> Setting | None:
    try:
        text.encode()
        text = _quoted_nodelist(text)
        plain = loader.parse(text, check_size)
        values = plain.values
        if (quoted := _keep_spelling(text)) != text:
            values = loader.parse(quoted, check_size).values
    except (HydraError, UnicodeError) as error:
        raise InputError(
            f"Cannot read the override {text!r}: {str(error).splitlines()[0]}. Write KEY=VALUE, and put "
            "a value with special characters in quotes that the shell leaves alone: \"key='a (b)'\"."
        ) from None
    if not values:
        raise InputError(f"{text} gives no values, so the sweep would be empty. Check its bounds or pattern.")
    translated = [hydra_keys.translate(plain.key, value) for value in values]
    if translated[0] is None:
        return None
    values = [pair[1] for pair in translated if pair]
    return Setting(
        plain.prefix, translated[0][0], tuple(values), plain.swept, _repeat(plain.name, plain.values)
    )


def _quoted_nodelist(text: str) -> str:
    """Quote Slurm's `n[1-4]`, which Hydra's grammar does not take. Commas outside brackets still sweep."""
    key, _, value = text.partition("=")
    if not key.endswith(("nodelist", "sbatch.exclude")) or not re.fullmatch(r"\w[][\w.,-]*", value):
        return text
    parts = re.findall(r"(?:[^,[]|\[[^]]*\]?)+", value)
    return f"{key}=" + ",".join(f"'{part}'" if "[" in part else part for part in parts)


def _repeat(key: str, values: list[Any]) -> str | None:
    seen = set()
    for value in values:
        mark = value if type(value) in (int, float) else (repr(value),)
        if mark in seen:
            return (
                f"{key} has the value {value} twice, which would make duplicate points. Remove one, or, "
                f"where two spellings are different text, quote them: \"{key}='3.1','3.10'\"."
            )
        seen.add(mark)
    return None


def _keep_spelling(text: str) -> str:
    """Quote the values of an override that Hydra would respell, such as 3.10 and 007."""
    key, equals, value = text.partition("=")
    if re.search(r"\b(range|interval|int|float|bool|sort|glob)\(", value):
        return text

    def quote(token: re.Match[str]) -> str:
        alone = (
            value[token.start() - 1 : token.start()] != "}" and value[token.end() : token.end() + 1] != "{"
        )
        return f"'{token[0].strip()}'" if alone and AMBIGUOUS.fullmatch(token[0].strip()) else token[0]

    return key + equals + _TOKEN.sub(quote, value)
