"""Hydra's merge and override rules on plain dicts, which is what makes a point cheap to plan.

Nothing is changed in place, so points share the parts that they do not override.
"""

import difflib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from analysis.errors import InputError

Tree = dict[str, Any]
ABSENT: Any = object()
REQUIRED = "???"
RESERVED = ("job", "build", "resources", "sweep", "compare", "site", "device", "iterations", "trial", "hydra")


def steps(key: str) -> list[str]:
    """Split a key such as `a.b[0]` into its parts."""
    return re.split(r"\.|\[", key.replace("]", "")) if "[" in key else key.split(".")


def child(node: Any, step: str) -> Any:
    """Return an entry of a mapping or a list, or ABSENT."""
    if isinstance(node, dict):
        return node.get(step, node.get(int(step), ABSENT) if step.isdecimal() else ABSENT)
    if isinstance(node, list) and step.isdecimal() and int(step) < len(node):
        return node[int(step)]
    return ABSENT


def lookup(tree: Any, key: str) -> Any:
    """Return the value at a dotted key, or ABSENT."""
    return tree[key] if is_flat(tree, key) else _nested(tree, key)


def _nested(tree: Any, key: str) -> Any:
    for step in steps(key):
        tree = child(tree, step)
    return tree


def is_flat(tree: Any, key: str) -> bool:
    """Return whether a dotted parameter is one key of the tree, as `db.port` must be beside `db: mysql`."""
    if "." not in key or not isinstance(tree, dict) or key not in tree:
        return False
    return key.partition(".")[0] not in RESERVED and _nested(tree, key) is ABSENT


def merge(old: Any, new: Any) -> Any:
    """Lay `new` over `old`. Mappings merge key by key, and `???` keeps the old value."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merge(old.get(key, ABSENT), value) for key, value in new.items()}
    return old if new == REQUIRED and old is not ABSENT else new


def assign(tree: Any, key: str, value: Any) -> Any:
    """Merge `value` in at `key`, making what is missing on the way. ABSENT deletes."""
    step, _, rest = key.partition(".")
    old = child(tree, step)
    new = assign(old, rest, value) if rest else merge(old, value) if isinstance(value, dict) else value
    if isinstance(tree, list):
        if old is ABSENT:
            raise InputError(f"There is no item {step} in the list {tree}. Give the whole list instead.")
        return [*tree[: int(step)], *([] if new is ABSENT else [new]), *tree[int(step) + 1 :]]
    changed = {**(tree if isinstance(tree, dict) else {}), step: new}
    if new is ABSENT:
        del changed[step]
    return changed


def override(tree: Tree, prefix: str, key: str, value: Any) -> Tree:
    """Apply one command-line override. Reserved keys need no `+`: the schema checks their names."""
    old = lookup(tree, key)
    reserved = key.partition(".")[0] in RESERVED
    if prefix == "~":
        if key in ("build", "resources", "sweep", "compare"):
            raise InputError(f"Cannot delete all of {key}. Delete its keys one by one, with ~{key}.KEY.")
        if old is ABSENT or old is None or (value is not None and value != old):
            raise InputError(f"Cannot delete {key}: it is not set{'' if value is None else f' to {value}'}.")
        value = None if reserved and key.count(".") < 2 else ABSENT
    elif prefix == "+" and not reserved:
        if old not in (ABSENT, None, REQUIRED) and not isinstance(value, dict | list):
            raise InputError(f"{key} is already in the config. Drop the +, or write ++{key}.")
    elif prefix == "" and not reserved:
        _refuse_unknown(tree, key, value)
    if is_flat(tree, key):
        return {name: kept for name, kept in (tree | {key: value}).items() if kept is not ABSENT}
    changed: Tree = assign(tree, key, value)
    return changed


def _refuse_unknown(tree: Tree, key: str, value: Any) -> None:
    old = lookup(tree, key)
    if old is ABSENT:
        raise InputError(f"Unknown key {key}.{nearest(key, keys(tree))} To add a new one, write +{key}=...")
    if isinstance(old, dict) and isinstance(value, dict):
        for inner in keys(value):
            if lookup(old, inner) is ABSENT:
                raise InputError(f"Unknown key {key}.{inner}. To add it, write +{key}=...")


def keys(tree: Mapping[str, Any], prefix: str = "") -> list[str]:
    """List the dotted keys of a tree, at every depth."""
    found = []
    for name, value in tree.items():
        found.append(f"{prefix}{name}")
        if isinstance(value, dict):
            found += keys(value, f"{prefix}{name}.")
    return found


def nearest(word: object, names: Iterable[object], cutoff: float = 0.6) -> str:
    """Return " Did you mean ...?" with the name closest to `word`, or nothing if none is close."""
    close = difflib.get_close_matches(str(word), [str(name) for name in names], n=1, cutoff=cutoff)
    return f" Did you mean {close[0]}?" if close else ""
