"""Finds what can stand at the cursor, by following the words before it through the verbs' own parsers."""

import argparse
import importlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from launcher.cli import VERBS
from launcher.commands.arguments import add_sweep_arguments


@dataclass(slots=True)
class TypedLine:
    """The finished words of a command line, as its parser would take them."""

    parser: argparse.ArgumentParser
    options: dict[str, list[str]] = field(default_factory=dict)  # the values of its flags, by their `dest`
    plain: list[str] = field(default_factory=list)  # the other words
    awaiting: argparse.Action | None = None  # the last flag, if it has yet to get its value

    def take(self, word: str) -> None:
        """Add the next word."""
        flag, equals, value = word.partition("=")
        if self.awaiting:
            self.options.setdefault(self.awaiting.dest, []).append(word)
            self.awaiting = None
        elif word == "--" and self.parser.prog in ("launcher bisect", "launcher nightly add"):
            self.parser, self.plain = argparse.ArgumentParser(), []
            add_sweep_arguments(self.parser)
        elif action := self.parser._option_string_actions.get(flag):
            self.awaiting = None if action.nargs == 0 else action
            if equals and self.awaiting:
                self.take(value)
        elif isinstance(verbs := next((a.choices for a in self.slots()), None), dict) and word in verbs:
            self.parser = verbs[word]
        else:
            self.plain.append(word)

    def slots(self) -> list[argparse.Action]:
        """Return the positional arguments that the next word could be. SWEEP can be left out."""
        slots = [action for action in self.parser._actions if not action.option_strings]
        if not self.plain:
            return slots
        return [action for action in slots if action.nargs == "*"]


def candidates(before: Sequence[str], word: str) -> list[str]:
    """Return whole words that could follow those `before`. They need not all start with `word`."""
    before = [each for each in before if each != "--verbose"]
    verb, rest = (before[0], before[1:]) if before and before[0] in VERBS else ("launch", before)
    line, verbs = _start(verb, rest)
    if not before and not word:
        return list(VERBS)
    found = [] if before else list(VERBS)
    flag, equals, value = word.partition("=")
    if line.awaiting:
        return list(_values(line.awaiting, line, word))
    if any(action.nargs == argparse.REMAINDER for action in line.parser._actions) and line.plain:
        return []  # a command of the user's
    if word.startswith("-") and equals:
        action = line.parser._option_string_actions.get(flag)
        return [f"{flag}={text}" for text in _values(action, line, value)] if action else []
    if word.startswith("-"):
        parsers = [line.parser, *([_logs_parser()] if verb == "compare" and not line.plain else [])]
        shown = (action for p in parsers for action in p._actions if action.help != argparse.SUPPRESS)
        return [flag for action in shown for flag in action.option_strings]
    slots = line.slots() if word else line.slots()[:1]
    return [*found, *verbs, *(text for action in slots for text in _values(action, line, word))]


def _start(verb: str, words: Sequence[str]) -> tuple[TypedLine, Sequence[str]]:
    """A verb's line with these words, and the sub-verbs that may follow though its parser has none."""
    parser = importlib.import_module(f"launcher.commands.{verb}").parser
    verbs: Sequence[str] = ()
    if verb == "history":
        from launcher.nightly.folder import HISTORY_VERBS

        chosen = words[0] if words and words[0] in HISTORY_VERBS else None
        line, verbs, words = TypedLine(parser(chosen)), () if words else HISTORY_VERBS, words[bool(chosen) :]
    else:
        line = TypedLine(_logs_parser() if verb == "compare" and "--variants" in words else parser())
    for word in words:
        line.take(word)
    return line, verbs


def _logs_parser() -> argparse.ArgumentParser:
    from analysis import cli

    return cli.parser("launcher compare", None)


def _values(action: argparse.Action, line: TypedLine, word: str) -> Iterable[str]:
    """What a flag or a positional argument takes. For a file, or what cannot be listed, nothing."""
    from launcher.completion import keys

    takes_sweep = any(each.dest == "sweep" for each in line.parser._actions)
    if action.choices:
        return action.choices
    if str(action.metavar).startswith("SWEEP"):
        return _sweeps(with_bisections=line.parser.prog.split()[-1] in ("resume", "status", "cancel"))
    if action.dest in ("name", "nightly"):
        from launcher.nightly.folder import every

        return [nightly.path.name for nightly in every()]
    if action.metavar in ("REF", "REV"):
        from launcher.git import git

        return (git(Path(), "for-each-ref", "--format=%(refname:short)") or "").split()
    if action.metavar == "PROFILER":
        from launcher.sweep.profiling import ProfilerKind

        return [kind for kind in ProfilerKind if kind is not ProfilerKind.COMMAND]
    if action.dest == "config_name":
        folders = (*line.options.get("config_dir", ()), "conf")
        return [path.stem for folder in folders for path in Path(folder).glob("*.yaml")]
    if action.metavar not in ("KEY=VALUE", "KEY", "PARAM"):
        return ()
    if takes_sweep:
        sweep = next((each for each in line.plain[:1] if "=" not in each or Path(each).exists()), None)
        known = keys.of_sweep(sweep, with_settings=action.dest == "overrides")
    else:
        name = line.options.get("config_name", [None])[-1]
        known = keys.of_config(line.plain, name, line.options.get("config_dir", ()))
    return keys.overrides(known, word) if action.metavar == "KEY=VALUE" else known


def _sweeps(with_bisections: bool) -> list[str]:
    from launcher.bisect.locate import BISECTION
    from launcher.sweep import locate
    from launcher.sweep.folder import PLAN, SWEEPS

    records = [PLAN, BISECTION] if with_bisections else [PLAN]
    folders = [path.parent for record in records for path in Path(SWEEPS).glob(f"*/{record}")]
    return [*(folder.name for folder in folders), *locate.recent_names()]
