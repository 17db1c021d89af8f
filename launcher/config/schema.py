"""Checks the reserved keys, and turns their values into the plan's types."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from analysis.errors import InputError
from analysis.model.measurements import Better, Custom
from analysis.model.trials import Reference, Tolerance
from analysis.model.units import percent, quantity
from analysis.readers import check_custom, infer_better
from analysis.readers.extract import REDUCERS
from launcher.config.placeholders import shown
from launcher.config.spelling import meaning
from launcher.config.tree import Tree, nearest
from launcher.quantities import mebibytes, seconds
from launcher.sweep.plan import Resources, as_text

T = TypeVar("T")

# sbatch options that are resources, with the unit that a bare number has there.
AS_RESOURCES = {
    **{name: (name, "") for name in ("partition", "account", "qos", "constraint", "nodes")},
    "time": ("time", "m"),
    "mem": ("memory", "M"),
    "ntasks": ("ranks", ""),
    "cpus-per-task": ("cpus", ""),
    "ntasks-per-node": ("ranks_per_node", ""),
}
_OWN_OPTIONS = ("job-name", "array", "output", "error", "chdir", "wrap", "wait", "parsable", "test-only")


def check_keys(tree: Tree, defaults: Tree, origin: str) -> Tree:
    """Refuse unknown names under the reserved keys. A section that was left empty becomes `{}`."""
    if "trial" in tree:
        raise InputError(f"`trial` is reserved for what the launcher fills in. Rename it in {origin}.")
    checked = dict(tree)
    for section, value in tree.items():
        if isinstance(known := defaults.get(section), dict):
            checked[section] = known_keys(value, known, section, origin)
    if short := checked.get("compare", {}).get("reference"):  # so that a later layer can add a tolerance
        whole = {name: it if isinstance(it, dict | None) else {"value": it} for name, it in short.items()}
        checked["compare"] = {**checked["compare"], "reference": whole}
    for name in ("build.resources", "site.follow_up"):
        section, key = name.split(".")
        known_keys(checked.get(section, {}).get(key), defaults["resources"], name, origin)
    for device, resources in checked.get("site", {}).get("devices", {}).items():
        known_keys(resources, defaults["resources"], f"site.devices.{device}", origin)
    return checked


def known_keys(value: Any, known: Mapping[str, Any], name: str, origin: str) -> Tree:
    """Return the mapping `name`, which `origin` gave, and refuse any key that `known` lacks."""
    if not isinstance(value, dict | None):
        raise InputError(
            f"{name} in {origin} must be a mapping, with keys such as {', '.join([*known][:3])}."
        )
    checked = {}
    for key, inner in (value or {}).items():
        if key not in known:
            advice = nearest(f"{name}.{key}", [f"{name}.{other}" for other in known], 0)
            advice += f" The keys of {name} are {', '.join(known)}."
            raise InputError(f"Unknown key {name}.{key} in {origin}.{advice}")
        if isinstance(known[key], dict):
            if known[key]:
                inner = known_keys(inner, known[key], f"{name}.{key}", origin)
            elif not isinstance(inner := inner or {}, dict):
                raise InputError(f"{name}.{key} in {origin} must be a mapping: {{NAME: VALUE}}.")
        checked[key] = inner
    return checked


class Section:
    """One resolved mapping, read a key at a time so that an error can name the key."""

    def __init__(self, name: str, values: Mapping[str, Any]) -> None:
        self.name = name
        self.values = values

    def required(self, key: str, parse: Callable[[Any], T]) -> T:
        """Return the key's parsed value. `parse` raises ValueError with what the value must be."""
        value = self.values.get(key)
        try:
            return parse(value)
        except ValueError as error:
            place = f"{self.name}.{key}" if self.name else key
            raise InputError(f"{place} is {as_text(shown(value))!r}, but must be {error}.") from None

    def optional(self, key: str, parse: Callable[[Any], T]) -> T | None:
        """Return the key's parsed value, or None if it is not set."""
        return None if self.values.get(key) is None else self.required(key, parse)


def at_least(minimum: float) -> Callable[[Any], Any]:
    """Return a parser of numbers from `minimum` up. If that is an int, they must be whole."""

    def parse(value: Any) -> Any:
        number = meaning(value)
        whole = isinstance(minimum, int)
        if type(number) not in (int, float) or not minimum <= number < math.inf or (whole and number % 1):
            raise ValueError(f"a {'whole ' if whole else ''}number, {minimum:g} or more")
        return int(number) if whole else number

    return parse


def flag(value: Any) -> bool:
    """Parse true or false, in any spelling. Null is false."""
    if meaning(value) not in (True, False, None):
        raise ValueError("true or false")
    return bool(meaning(value))


def line(value: Any) -> str:
    """Parse one line of printable text."""
    if isinstance(value, dict | list | None) or not as_text(value).isprintable() or value == "":
        raise ValueError("one line of text")
    return as_text(value)


def pattern(value: Any) -> str:
    """Parse a regular expression that does not match every line."""
    text = as_text(value)
    try:
        if isinstance(value, dict | list) or re.search(text, ""):
            raise ValueError("a regular expression that an empty line does not match")
    except re.error as error:
        raise ValueError(f"a regular expression ({error})") from None
    return text


def listed(parse: Callable[[Any], T]) -> Callable[[Any], tuple[T, ...]]:
    """Return a parser of lists, which takes a single value for a list of one, and null for none."""
    return lambda value: tuple(
        map(parse, value if isinstance(value, list) else [] if value is None else [value])
    )


def one_of(*choices: str) -> Callable[[Any], str]:
    """Return a parser that takes only these words."""

    def parse(value: Any) -> str:
        if value not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return str(value)

    return parse


def share(value: Any) -> float:
    """Parse a percentage, such as 5%, into a fraction."""
    try:
        return percent(as_text(value))
    except (InputError, ValueError):
        raise ValueError("a share, such as 5%") from None


def resources(name: str, values: Tree, setup: list[str]) -> Resources:
    """Parse the resources section `name`. An sbatch option that is a resource replaces our key for it."""
    values = dict(values)
    options: dict[str, str | bool] = {}
    sbatch = Section(f"{name}.sbatch", values["sbatch"] or {})
    for key, value in sbatch.values.items():
        option = str(key).lstrip("-").replace("_", "-")
        option = "clusters" if option == "M" else option
        # sbatch takes any abbreviation that is not ambiguous.
        if not re.fullmatch(r"[a-z][a-z-]+", option) or any(own.startswith(option) for own in _OWN_OPTIONS):
            raise InputError(
                f"{name}.sbatch cannot hold {key!r}. Use sbatch's long option names, "
                f"other than {', '.join(_OWN_OPTIONS)}."
            )
        if option in AS_RESOURCES and value is not None:
            resource, unit = AS_RESOURCES[option]
            values[resource] = f"{value}{unit}" if str(value).isdecimal() else value
        elif value is not None:
            options[option] = value if isinstance(value, bool) else sbatch.required(key, line)
    section = Section(name, values)
    if nodelist := ",".join(section.required("nodelist", listed(line))):
        options["nodelist"] = nodelist
    nodes = section.required("nodes", at_least(1))
    ranks = section.optional("ranks", at_least(1)) or nodes * (
        section.optional("ranks_per_node", at_least(1)) or 1
    )
    if ranks < nodes:
        raise InputError(
            f"{name}.ranks is {ranks}, fewer than its {nodes} nodes. Raise one or lower the other."
        )
    return Resources(
        cpus=section.optional("cpus", at_least(1)) or 1,
        memory=section.optional("memory", mebibytes),
        time=section.optional("time", seconds),
        gpus=section.optional("gpus", at_least(0)) or 0,
        nodes=nodes,
        ranks=ranks,
        partition=section.optional("partition", line),
        account=section.optional("account", line),
        qos=section.optional("qos", line),
        constraint=section.optional("constraint", line),
        exclusive=section.required("exclusive", flag),
        setup=tuple(setup),
        sbatch=tuple(sorted(options.items())),
        mpi=section.optional("mpi", line),
        srun=section.required("srun", listed(line)),
    )


def extractors(values: Tree) -> tuple[Custom, ...]:
    """Parse `job.extract`, the metrics that a job reads from its own format."""
    found = []
    for name, raw in values.items():
        place = f"job.extract.{name}"
        known = dict.fromkeys(("regex", "key", "unit", "better", "output", "reduce"))
        section = Section(
            place, known_keys({"regex": raw} if isinstance(raw, str) else raw, known, place, "the job")
        )
        unit = section.optional("unit", line) or ""
        stated = section.optional("better", one_of(*Better))
        better = Better(stated) if stated else infer_better(str(name), unit)
        regex, key = section.optional("regex", as_text), section.optional("key", line)
        output = section.required("output", flag)
        is_fact = "better" in section.values and not stated and not output
        direction, reduce = (
            None if is_fact else better or Better.LOWER,
            section.optional("reduce", one_of(*REDUCERS)),
        )
        found.append(Custom(str(name), regex, key, unit, direction, output, reduce))
        check_custom(found[-1])
        if not (better or output or is_fact):
            raise InputError(
                f"Neither the name nor the unit of {place} says which way is better. "
                "Write it as {regex: ..., better: lower}, or higher, or null for no verdict."
            )
    return tuple(found)


def references(values: Tree) -> dict[str, Reference]:
    """Parse `compare.reference` into the fixed value of each metric. Null takes one away."""
    found = {}
    for name, raw in values.items():
        if raw is None:
            continue
        place, known = f"compare.reference.{name}", dict.fromkeys(("value", "tolerance", "better", "size"))
        given = raw if isinstance(raw, dict) else {"value": raw}  # as after an interpolation
        section = Section(place, known_keys(given, known, place, "the config"))
        better = section.optional("better", one_of(*Better))
        found[str(name)] = Reference(
            *section.required("value", lambda value: quantity(as_text(value))),
            tolerance=section.optional("tolerance", share) or 0.0,
            better=Better(better) if better else None,
            size=section.optional("size", at_least(0)),
        )
    return found


def tolerances(values: Tree) -> dict[str, Tolerance]:
    """Parse `compare.parity` into the tolerance of each output."""
    found = {}
    for name, raw in values.items():
        place = f"compare.parity.{name}"
        section = Section(place, known_keys(raw, {"abs": None, "rel": None}, place, "the config"))
        found[str(name)] = Tolerance(*(section.optional(key, at_least(0.0)) or 0.0 for key in ("abs", "rel")))
    return found
