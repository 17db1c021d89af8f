"""Warns of commands and scripts that reach out of a trial's own copy of the code. None is rewritten."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from analysis.errors import InputError
from launcher import git
from launcher.plan.point import DraftPoint
from launcher.snapshot.project_files import CODE, shell_script
from launcher.sweep.plan import Program

MAX_COMMANDS = 200  # distinct ones that are read; the points of a larger sweep differ only in their values

_INSTALLS = re.compile(r"\b(pip[\d.]*|conda|mamba|poetry) install\b|\buv (sync|add|run(?!.*--no-sync))\b")
_WITHOUT_OUR_PATH = re.compile(r"\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)|\bpython[\d.]* (-\w+ )*-\w*[IES]\b")


def escapes(drafts: Sequence[DraftPoint], project: str, is_gate: bool = False) -> Iterator[str]:
    """Warn of each way in which these points reach live code, or change a shared environment.

    A gate whose sides would both run in the live project is refused, since it would pass any change.
    """
    trials = _distinct([draft.point.program for draft in drafts])
    builds = _distinct([draft.build.program for draft in drafts if draft.build])
    commands = [_spelled_out(program) for program in trials]
    scripts = _scripts(commands, project)
    shells = [_spelled_out(program) for program in trials if program.command[:2] == ("bash", "-e")]

    # The freezer redirects a program in job.command, but not a script's text or any other file.
    named = _live_code([*shells, *scripts, *map(_spelled_out, builds)], project)
    if is_gate and project in map(os.path.normpath, named):
        raise InputError(
            f"The job or its build enters {project}, so both sides of --against would run the working tree. "
            "Leave that out: each side starts in its own copy of that folder."
        )
    if any(draft.ref for draft in drafts):
        yield from _installed_copies(project)
        named |= _live_tracked_data([*commands, *scripts], project)
    if named:
        yield (
            f"{min(named)} is in the live project, so what runs from there is not frozen. "
            f"Write it as `{os.path.relpath(min(named), project)}`."
        )
    if install := _first(_INSTALLS, [*commands, *scripts]):
        yield (
            f"A trial runs `{install}`, which changes an environment that you and all trials share. "
            "Install before the launch, or into ${build.dir} in a build."
        )
    if (bypass := _first(_WITHOUT_OUR_PATH, [*commands, *scripts])) and _is_installed_editable(project):
        yield (
            f"With `{bypass}`, Python imports the project's editable install from the live code, not the "
            "frozen one. Add to PYTHONPATH instead of replacing it, and leave out -I, -E and -S."
        )
    yield from _unbuilt_edits(drafts, project)


def _live_paths(texts: Sequence[str], project: str) -> list[tuple[str, str]]:
    """Return each absolute path into the project, after the `cd`, `-C` or `-S` that enters it, if any."""
    live = re.compile(rf"(\bcd\s+|-[CS]\s*)?['\"]?({re.escape(project)}(?![\w.-])[\w./+-]*)")
    return [found for text in texts for found in live.findall(text)]


def _live_code(texts: Sequence[str], project: str) -> set[str]:
    """Return the project's code files that these texts name, and its folders that they enter."""
    return {path for enters, path in _live_paths(texts, project) if enters or CODE.search(path)}


def _live_tracked_data(texts: Sequence[str], project: str) -> set[str]:
    """Return the other files that these texts name and git tracks, of which a ref has its own version."""
    paths = {path for _, path in _live_paths(texts, project)}
    tracked = git.paths(Path(project)) if paths else set()
    return {path for path in paths if os.path.relpath(path, project) in tracked and not CODE.search(path)}


def _unbuilt_edits(drafts: Sequence[DraftPoint], project: str) -> Iterator[str]:
    """Warn of another repository that is built at its HEAD, though it has been edited since."""
    for repo in sorted({d.build.repo for d in drafts if d.build and d.build.repo and not d.build.ref}):
        top = git.top_level(Path(project, os.path.expanduser(repo)).resolve())
        if top and top != git.top_level(Path(project)) and git.git(top, "status", "--porcelain", "-uno"):
            yield f"build.repo {repo} is built at HEAD, without its uncommitted edits. Commit them."


def _distinct(programs: Sequence[Program]) -> list[Program]:
    return list({(p.command, *p.env.values()): p for p in programs}.values())[:MAX_COMMANDS]


def _spelled_out(program: Program) -> str:
    text = " ".join(program.command)
    return re.sub(r'\$\$\{(LAUNCHER_VALUE_\d+)\+"\$\$\1"\}', lambda value: program.env[value[1]], text)


def _scripts(commands: Sequence[str], project: str) -> list[str]:
    """The shell scripts that these commands name, without their comments."""
    words = {word for command in commands for word in re.findall(r"[^\s;&|()<>\"'=]+", command)}
    texts = filter(None, (shell_script(os.path.join(project, word)) for word in sorted(words)))
    return [re.sub(r"^\s*#.*", "", text, flags=re.M) for text in texts]


def _first(pattern: re.Pattern[str], texts: Sequence[str]) -> str | None:
    return next((found[0] for text in texts if (found := pattern.search(text))), None)


def _installed_copies(project: str) -> Iterator[str]:
    """Warn of the project's own packages that an environment has a copy of, which follows no ref."""
    root, folders = _environments(project)
    own = {path.parent.name for glob in ("*", "src/*") for path in root.glob(f"{glob}/__init__.py")} - {
        "tests"
    }
    installed = (
        folder / name for folder in folders if folder.name.endswith("-packages") for name in sorted(own)
    )
    if copy := next((path for path in installed if (path / "__init__.py").is_file()), None):
        yield (
            f"{copy} is an installed copy of the project's package. If the job imports it, every commit runs "
            "that same code. Install the project with `pip install -e`, or into ${build.dir} in a build."
        )


def _environments(project: str) -> tuple[Path, list[Path]]:
    """The top of the project, and the import folders of this environment and of those at that top."""
    root = git.top_level(Path(project)) or Path(project)
    return root, [*map(Path, sys.path), *root.glob("*/lib/python3*/site-packages")]


def _is_installed_editable(project: str) -> bool:
    """Whether this environment, or one at the top of the project, points into the project."""
    root, folders = _environments(project)
    pointers = (
        path for folder in folders for glob in ("*.pth", "*editable*.py") for path in folder.glob(glob)
    )
    inside = re.compile(rf"{re.escape(str(root))}(?![\w.-])")
    return any(inside.search(path.read_text(errors="replace")) for path in pointers if path.is_file())
