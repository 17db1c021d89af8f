"""Keeps a value as the user typed it where reading it as a number or a boolean would change it."""

import contextlib
import json
import re
from typing import Any

import yaml

from launcher.config.limits import BoundedLoader
from launcher.sweep.plan import as_text

# 3.10, 007, 1234e56, 0x1f, 10:00, nan and inf: versions, commits and times more often than numbers.
AMBIGUOUS = re.compile(
    r"[-+]?(\d+\.\d+0|0\d+|(\d{2,}|0)e\d+|\de\d{3,}|0[xob][\da-f_]+|\d+(:\d+)+(\.\d*)?|\.?nan|\.?inf)", re.I
)
_SCIENTIFIC = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$")
_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TAG = "tag:yaml.org,2002:"


class _Loader(BoundedLoader):
    def resolve(self, kind: type, value: str | None, implicit: Any) -> str:
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        if kind is not yaml.ScalarNode or not implicit[0] or value is None:
            return tag
        worded = tag == _TAG + "bool" and value.lower() not in ("true", "false")
        if worded or tag in (_TAG + "timestamp", _TAG + "value") or AMBIGUOUS.fullmatch(value):
            return _TAG + "str"
        return _TAG + "float" if _SCIENTIFIC.match(value) else tag

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _TAG + "merge":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def load_yaml(text: str) -> Any:
    """Parse YAML within the limits, refusing duplicate keys and keeping values such as 3.10 as text."""
    return yaml.load(text, _Loader)


def yaml_text(text: str) -> str:
    """Spell text in YAML so that the program gets exactly that."""
    if re.fullmatch(r"[\w./=+-]+", text, re.ASCII) and text not in ("true", "false", "null", "-"):
        with contextlib.suppress(yaml.YAMLError, ValueError):
            if as_text(load_yaml(f"[{text}]")[0]) == text:
                return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**31).strip()


def meaning(value: Any) -> Any:
    """Return what a value is under any spelling: `off` and false, or 0.10 and 0.1, have one meaning."""
    if isinstance(value, str):
        if value.lower() in _WORDS:
            return _WORDS[value.lower()]
        try:
            return float(value)
        except ValueError:
            return value
    return value


def matching(wanted: Any, values: list[Any]) -> list[Any]:
    """Return the values that `wanted` stands for: those spelled like it, else those that mean the same."""
    return [value for value in values if str(value) == str(wanted)] or [
        value for value in values if _alike(wanted, value)
    ]


def _alike(first: Any, second: Any) -> bool:
    a, b = meaning(first), meaning(second)
    return bool(a == b) and isinstance(a, bool) == isinstance(b, bool)


def in_grammar(value: Any, ours: bool) -> str:
    """Spell a value so that Hydra's override grammar reads it back. Our own keeps 3.10 as text unquoted."""
    if isinstance(value, list):
        return f"[{','.join(in_grammar(item, ours) for item in value)}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{in_grammar(item, ours)}" for key, item in value.items()) + "}"
    if not isinstance(value, str):
        return json.dumps(value).replace("Infinity", "inf").replace("NaN", "nan")
    is_word = meaning(value) == value or value.lower() in ("yes", "no", "on", "off")
    is_bare = re.fullmatch(r"[\w/.+@:-]+", value, re.ASCII) and value.lower() != "null"
    if is_bare and (is_word or (ours and AMBIGUOUS.fullmatch(value))):
        return value
    return '"' + re.sub(r'(\\*)("|$)', lambda found: found[1] * 2 + (found[2] and '\\"'), value) + '"'
