"""Warns of a sweep that will run, but probably not as it was meant to."""

import difflib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from analysis.compare.conditions import differing
from analysis.errors import InputError
from analysis.model.labels import point_label
from analysis.model.trials import Question
from launcher.config.interpolation import Resolver
from launcher.config.layers import Rule, Stack
from launcher.config.tree import ABSENT, RESERVED, Tree, nearest
from launcher.scheduler.placement import group_of, pairing_of
from launcher.sweep.plan import Cluster, Point, identity
from launcher.sweep.shape import shape_of

_FOR_ALL = (
    *(f"compare.{key}" for key in ("metrics", "threshold", "device_noise", "fail_over")),
    *(f"compare.{key}" for key in ("scaling", "min_efficiency", "best", "where", "over")),
    *(f"sweep.{key}" for key in ("placement", "link", "each")),
)


def unmatched_rules(stacks: Sequence[Stack], matched: set[Rule]) -> Iterator[str]:
    """Warn of the user's rules that match no point."""
    used = {identity(rule.when) for rule in matched}
    unused = {
        point_label(r.when) for stack in stacks for r in stack.user.rules if identity(r.when) not in used
    }
    return (f"The rule for {when} matches no point." for when in sorted(unused))


def stray_keys(stack: Stack, tree: Tree) -> Iterator[str]:
    """Warn of an unused parameter that looks like a reserved key, misspelt or spelled with dots."""
    text = repr([tree, stack.user.rules])
    stray = [
        key
        for key in stack.user.tree
        if key not in (*RESERVED, *stack.job.tree) and not re.search(rf"\$\{{\s*{re.escape(key)}\b", text)
    ]
    for key in stray:
        section, dot, rest = key.partition(".")
        if dot and section in RESERVED:
            yield f"{key} has no effect, since a file nests its keys. Write {rest} under `{section}:`."
        elif close := difflib.get_close_matches(key, RESERVED, n=1, cutoff=0.85):
            yield f"{key} is a parameter that nothing uses. Did you mean {close[0]}?"


def trainer_by_default(
    stack: Stack, file: Path | None, folders: Sequence[Path], project: str
) -> Iterator[str]:
    """Warn that the built-in trainer runs, where a sweep names no job but seems meant for another.

    `folders` are the user's own config folders, and `file` is the config.
    """
    trainer = "so the built-in trainer runs. To run your own program, set job.command; or say job=train."
    others = [
        path
        for folder in folders
        if not (folder / "config.yaml").exists()  # a copy of the built-in one
        for path in sorted(folder.iterdir())
        if path.name not in ("site", "device") and not path.name.startswith(".")
    ]
    if not folders:
        places = (f"{folder}/config.y*ml" for folder in ("configs", "config", "cfg", "."))
        others = [path for place in places for path in Path(project).glob(place)]
    if file:
        parameters = stack.user.tree.keys() - set(RESERVED)
        if not parameters or not parameters <= stack.job.tree.keys():  # else it amends the trainer
            yield f"{file.name} has no `job:`, {trainer}"
    elif others:
        hint = f"-cd {os.path.relpath(others[0].parent, project)}"
        if folders:
            hint = "job=NAME" if others[0].name == "job" else "-cn NAME"
        yield f"There is no conf/config.yaml, and {others[0].name} is not read without {hint}, {trainer}"


def unzipped(lists: Sequence[Sequence[str]], point: Point, resolver: Resolver) -> Iterator[str]:
    """Warn of a key in `sweep.zip` that stays fixed while others move, and refuse one that does not exist."""
    for keys in lists:
        fixed = [key for key in keys if key not in point.params]
        for key in fixed:
            if key not in point.choices and resolver.get(key) is ABSENT:
                raise InputError(
                    f"sweep.zip names {key}, which is not a parameter.{nearest(key, point.params, 0)}"
                )
        if 0 < len(fixed) < len(keys):
            yield f"sweep.zip has no effect on {', '.join(fixed)}, which is not swept."


def overruled(resolvers: Sequence[Resolver]) -> Iterator[str]:
    """Warn of keys that hold for the whole sweep, and differ between these points."""
    for key in _FOR_ALL:
        if any(resolver.get(key) != resolvers[0].get(key) for resolver in resolvers):
            yield (
                f"{key} differs between points, and the first point's holds for the whole sweep. "
                "Give it on the command line, or launch them apart."
            )


def unpairable(points: Sequence[Point], question: Question, cluster: Cluster | None) -> Iterator[str]:
    """Say why points that are compared, and were to share an allocation, each get their own."""
    firsts: dict[str, Point] = {}
    names: dict[str, None] = {}
    for point in points:
        first = firsts.setdefault(group_of(point, question), point)
        if pairing_of(first, question) != pairing_of(point, question):
            differences = differing(shape_of(first, cluster), shape_of(point, cluster))
            names |= dict.fromkeys(differences or ["memory, account, QOS or sbatch options"])
    if names:
        yield (
            f"Points that differ in {', '.join(names)} cannot be paired on Slurm, since one allocation "
            "cannot give each its own. They get separate allocations."
        )


def exposed_secrets(resolver: Resolver) -> Iterator[str]:
    """Warn of a secret in arguments or sbatch scripts, which others can read, unlike variables."""
    for key in ("job.command", "build.command", "resources", "build.resources"):
        expressions = " ".join(resolver.environment_behind(f"${{{key}}}", key))
        if key.endswith("resources"):
            expressions = " ".join([expressions, *_assigned(str(resolver.get(f"{key}.sbatch.export")))])
        if secret := re.search(r"\w*(TOKEN|SECRET|PASSW|CREDENTIAL|_KEY\b)\w*", expressions, re.I):
            yield (
                f"{key} holds the value of {secret[0]}, which others can then read in the sweep's files and "
                "in the list of processes. Pass it in job.env, which is kept private."
            )


def unexported() -> Iterator[str]:
    """Warn of the variables in the shell's SBATCH_EXPORT, since we call sbatch without it."""
    if names := _assigned(os.environ.get("SBATCH_EXPORT", "")):
        yield f"SBATCH_EXPORT has no effect here. Export {', '.join(names)} in your shell, or use job.env."


def _assigned(export: str) -> list[str]:
    """The variables that get a value in the text of sbatch's --export."""
    return re.findall(r"(?:^|,)(\w+)=", export)
