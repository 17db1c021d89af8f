"""The keys that an override can name, with the values that are known for each."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from analysis.errors import InputError
from analysis.model.trials import Each, Scaling
from launcher.config.groups import groups_in
from launcher.config.hydra_keys import LAUNCHERS
from launcher.config.tree import Tree, keys, lookup
from launcher.config.yaml_file import read_yaml
from launcher.installation import BUILT_IN_CONF
from launcher.plan.changeable import can_change
from launcher.sweep import locate
from launcher.sweep.plan import Placement, Request, as_text

Known = Mapping[str, Sequence[str]]

_WORDS: Known = {
    "iterations": ["auto"],
    "sweep.placement": list(Placement),
    "sweep.each": list(Each),
    "compare.scaling": list(Scaling),
}


def overrides(known: Known, word: str) -> Iterator[str]:
    """Yield the words that complete a key up to its next dot, or else the value after the last comma."""
    name = word.lstrip("+~")
    prefix = word.removesuffix(name)
    key, equals, typed = name.partition("=")
    if equals:
        *given, last = typed.split(",")
        yield from (word.removesuffix(last) + value for value in known.get(key, ()) if value not in given)
        return
    for key in (key for key in known if key.startswith(name)):
        part, dot, _ = key.removeprefix(name).partition(".")
        yield f"{prefix}{name}{part}{dot or ('' if prefix == '~' else '=')}"


def of_config(typed: Sequence[str], config_name: str | None, config_dirs: Sequence[str]) -> Known:
    """Return the keys of this project's config, as the config groups among the `typed` words choose it."""
    from launcher.config.sweep_config import SweepConfig, search_path  # Hydra is slow to import

    def request(*words: str) -> Request:
        return Request(words, os.getcwd(), True, config_name, tuple(map(os.path.expanduser, config_dirs)))

    groups = groups_in([BUILT_IN_CONF])
    tree = _defaults()
    with contextlib.suppress(InputError):  # a config with a mistake still has the reserved keys
        groups = groups_in(search_path(request()))
        choices = [word for word in typed if re.split("[=@]", word.lstrip("+~"))[0] in groups]
        config = SweepConfig(request(*choices), None, lambda _: "cpu")
        tree = config.compose(next(config.grid()), 0).tree
    known = _leaves({key: value for key, value in tree.items() if key != "hydra"})
    choices_of = tree["job"]["choices"]
    known |= {key: list(map(as_text, values)) for key, values in choices_of.items()}
    known = {key: values for key, values in known.items() if not key.startswith("job.choices.")}
    launchers = {"hydra.launcher": list(LAUNCHERS), "hydra/launcher": list(LAUNCHERS)}
    return {**known, **launchers, **groups, "device": [*groups["device"], "auto"]}


def of_sweep(name: str | None, with_settings: bool) -> Known:
    """Return a sweep's swept parameters, and if asked the settings that `resume` can change."""
    known: dict[str, Sequence[str]] = {}
    if with_settings:
        known = {key: values for key, values in _leaves(_defaults()).items() if can_change(key)}
    with contextlib.suppress(InputError):
        points = locate.find(name).load_plan().points
        known |= {key: [as_text(point.params.get(key)) for point in points] for key in points[0].params}
    return known


def _defaults() -> Tree:
    tree: Tree = read_yaml(BUILT_IN_CONF / "config.yaml")[1]
    return tree


def _leaves(tree: Tree) -> dict[str, Sequence[str]]:
    values = {key: lookup(tree, key) for key in keys(tree)}
    return {
        key: ["true", "false"] if isinstance(value, bool) else _WORDS.get(key, [])
        for key, value in values.items()
        if not (isinstance(value, dict) and value)
    }
