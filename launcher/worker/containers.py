"""The arguments and variables that run a trial in its container, with its own folders bound.

Apptainer must be version 1.1 or later. The arguments for Pyxis follow its manual, and have never been run.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from launcher.sweep.plan import Container

_GPU_FLAGS = {"cuda": ["--nv"], "rocm": ["--rocm"]}
_INTEL_GPUS = "/dev/dri"


def bound(paths: Iterable[str | Path]) -> list[str]:
    """Return those of the absolute paths that exist, without any that lies inside another."""
    kept: list[Path] = []
    for path in sorted({Path(path) for path in paths if os.path.isabs(path) and os.path.exists(path)}):
        if not (kept and path.is_relative_to(kept[-1])):
            kept.append(path)
    return list(map(str, kept))


def apptainer_command(
    container: Container, device: str | None, binds: Collection[str], cwd: Path
) -> list[str]:
    """Return the words that go before a command. Without --no-eval, a shell would expand every value."""
    gpus = [_INTEL_GPUS] if device == "xpu" and os.path.exists(_INTEL_GPUS) else []
    quoted = (path.replace('"', '""') for path in (*binds, *gpus))  # each mount is a line of CSV
    mounts = [f'--mount=type=bind,"src={path}","dst={path}"' for path in quoted]
    flags = ["--no-eval", *_GPU_FLAGS.get(device or "", []), *mounts, f"--pwd={cwd}"]
    return ["apptainer", "exec", *flags, *container.args, container.image]


def apptainer_env(env: Mapping[str, str], ours: Collection[str]) -> dict[str, str]:
    """Return the variables through which `ours` win over those that the image sets."""
    return {f"APPTAINERENV_{name}": env[name] for name in ours}


def pyxis_arguments(
    container: Container, binds: Collection[str], cwd: Path, ours: Collection[str]
) -> list[str]:
    """Return srun's arguments. The site's own hooks pass the GPUs. Raises OSError for an unfit path."""
    if unfit := next((path for path in binds if {",", ":"} & set(path)), None):
        raise OSError(0, "Pyxis cannot mount a path with a comma or a colon", unfit)
    return [
        f"--container-image={container.image}",
        f"--container-mounts={','.join(f'{path}:{path}' for path in binds)}",
        f"--container-workdir={cwd}",
        f"--container-env={','.join(sorted(ours))}",
        *container.args,
    ]
