"""The command that launched a sweep, and the one that launches it afresh."""

import contextlib
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from analysis.errors import InputError
from launcher.config.spelling import in_grammar
from launcher.plan.changeable import can_change
from launcher.plan.parameters import axis_values
from launcher.sweep import locate
from launcher.sweep.folder import SweepFolder
from launcher.sweep.plan import Plan

_KEY = re.compile(r"[+~]*(\w[\w./@-]*)=|~(\w[\w.@-]*)$")


def launch_command(plan: Plan) -> list[str]:
    """Return the words that launched a sweep."""
    request = plan.request
    if request.confirms:
        return ["launcher", "confirm", *request.confirms]
    if request.app:
        return list(request.app.typed)
    words = ["launcher", *(["-m"] if request.multirun else [])]
    words += ["--against", request.against] if request.against else []
    words += ["-cn", request.config_name] if request.config_name else []
    words += [word for folder in request.config_dirs for word in ("-cd", folder)]
    return [*words, *request.overrides]


def measured_first_by(folder: SweepFolder, plan: Plan) -> tuple[SweepFolder, Plan] | None:
    """Return the sweep itself, or the one that it confirms. None if that cannot be read any more."""
    with contextlib.suppress(InputError, OSError):
        seen = {folder.path}
        while plan.request.confirms:
            folder = SweepFolder(Path(plan.request.project, plan.request.confirms[0]))
            if folder.path in seen:
                return None
            seen.add(folder.path)
            plan = folder.load_plan()
        return folder, plan
    return None


def relaunch_command(folder: SweepFolder, plan: Plan, changes: Sequence[str] = ()) -> str:
    """Return a shell line that launches the sweep anew from any directory, with these overrides.

    It keeps the settings and points that `resume` has added, and unsets a `sweep.dir`, which is now taken.
    """
    request, swept = plan.request, plan.points[0].params
    typed = (re.sub(r"^\+*(~?)hydra\.sweeper\.", r"\1", text) for text in request.amendments)
    keyed = [(key, text) for text in typed if (key := _key(text))]
    amended = dict(keyed)
    settings = [text.lstrip("+") for key, text in keyed if key not in swept and can_change(key)]
    is_usual = locate.has_default_place(folder, Path(request.project))
    axis = plan.comparing.axis
    if axis and not request.against and any(key in swept and key != axis for key in amended):
        settings.insert(0, f"compare.axis={axis}")  # or the first swept parameter would now be it
    texts = [*settings, *changes, *([] if is_usual else ["sweep.dir=."])]
    words = [_with_every_value(word, plan) for word in launch_command(plan)]
    new_keys = (key for key in amended if key in swept and key not in map(_key, words))
    added = [_with_every_value(amended[key], plan) for key in new_keys]
    added += map(_for_the_sweeper, texts) if request.app else texts
    # Hydra takes its overrides only side by side.
    end = max((place + 1 for place, word in enumerate(words) if _key(word)), default=len(words))
    first, rest = words[:end], words[end:]
    for text in added:
        builds_on_others = text.startswith("~") or "={" in text  # a deletion, or a mapping that is merged
        first = [*(word for word in first if builds_on_others or _key(word) != _key(text)), text]
    return f"cd {shlex.quote(request.project)} && {shlex.join([*first, *rest])}"


def _for_the_sweeper(text: str) -> str:
    """One of our settings as a Hydra program takes it. Only an entry of a mapping can be deleted there."""
    if not text.startswith("~"):
        return f"++hydra.sweeper.{text}"
    return f"~hydra.sweeper.{text[1:]}" if text.count(".") > 1 else f"++hydra.sweeper.{_key(text)}=null"


def _with_every_value(word: str, plan: Plan) -> str:
    """An override with all the values that its parameter now has, if `resume` has named that parameter."""
    key = _key(word)
    if not key or key not in plan.points[0].params or key not in map(_key, plan.request.amendments):
        return word
    values = (in_grammar(value, ours=not plan.request.app) for value in axis_values(plan.points, key))
    return f"{word.partition('=')[0]}={','.join(values)}"


def _key(word: str) -> str | None:
    return found[1] or found[2] if (found := _KEY.match(word)) else None
