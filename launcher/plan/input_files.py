"""`job.templates`: reads the templates of a trial's input files, and fills the config's values in."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from analysis.errors import InputError
from launcher import git
from launcher.config.interpolation import Resolver, constants, split
from launcher.plan.command import as_template
from launcher.sweep.plan import WORKING_TREE, as_text

MAX_BYTES = 2**18  # each point saves its own copy
COMMIT = "commit:"  # among the constants, it starts the key of a ref that stands for another commit


def filled_in(
    resolver: Resolver, templates: Mapping[str, str], ref: str | None, project: str
) -> tuple[dict[str, str], dict[str, str]]:
    """Return each input file's text as a `string.Template`, and the private variables that those name.

    A value from the environment travels as a variable, so that it is saved only where those are.
    """
    files: dict[str, str] = {}
    private: dict[str, str] = {}
    for target, path in templates.items():
        text, key, parts = _read(path, ref, project), f"the template {path}", []
        for index, piece in enumerate(resolver.pieces(text, re.sub(r"[.\[]", "_", key))):
            value = as_template(as_text(piece))
            if index % 2 and resolver.environment_behind(f"${{{split(text)[index]}}}", "template"):
                name = f"LAUNCHER_INPUT_{len(private) + 1}"
                private[name], value = value, f"${{{name}}}"
            parts.append(value)
        files[target] = "".join(parts)
    return files, private


def _read(path: str, ref: str | None, project: str) -> str:
    """A ref has its own version of a template that git tracks. It is read once a sweep."""
    key = f"template:{ref or WORKING_TREE}:{path}"
    if key not in constants:
        file = Path(project, os.path.expanduser(path))
        data = _at_commit(file, ref, Path(project)) if ref not in (None, WORKING_TREE) else None
        if data is None and file.is_file() and file.stat().st_size <= MAX_BYTES:
            data = file.read_bytes()
        if data is None or len(data) > MAX_BYTES:
            raise InputError(
                f"job.templates names {file}, which is no file of up to {MAX_BYTES >> 10} KiB. "
                "Write each entry as {INPUT_FILE: ITS_TEMPLATE}."
            )
        try:
            text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"The template {file} is not UTF-8 text. Save it as that.") from None
        constants[key] = text.replace("\r\n", "\n")
    return str(constants[key])


def _at_commit(file: Path, ref: str | None, project: Path) -> bytes | None:
    repo, real = git.top_level(project.resolve()), file.resolve()
    if not (repo and ref and real.is_relative_to(repo)):
        return None
    commit = constants.get(COMMIT + ref) or git.commit_of(repo, ref)
    return git.file_at(repo, commit, str(real.relative_to(repo))) if commit else None
