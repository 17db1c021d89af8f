"""A job's software stack: the lines of `job.setup`, and `job.container`. Its build runs in the same."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis.errors import InputError
from launcher.config.interpolation import Resolver, constants
from launcher.config.schema import Section, known_keys, line, listed, one_of
from launcher.plan.command import as_template, trial_setup
from launcher.snapshot.images import image_identity
from launcher.sweep.plan import Container, Program, Runtime


def in_stack(program: Program, resolver: Resolver, project: str) -> Program:
    """Return the program with the job's set-up lines and container."""
    script, values, private = trial_setup(resolver)
    return replace(
        program,
        env={**program.env, **{name: as_template(value) for name, value in values.items()}},
        private=(*program.private, *private),
        setup=script,
        container=_container(resolver.get("job.container"), project),
    )


def check_runtimes(programs: Sequence[Program], on_slurm: bool) -> None:
    """Refuse Pyxis where no srun of ours starts the program, or where our Python must run beside it."""
    for program in programs:
        if (
            program.container
            and program.container.runtime is Runtime.PYXIS
            and (program.driver or program.checkpoint or not on_slurm)
        ):
            raise InputError(
                "Pyxis is a part of srun, so it needs Slurm, and a job with no driver and no checkpoints. "
                "Use job.container.runtime=apptainer."
            )


def _container(value: Any, project: str) -> Container | None:
    if value is None:
        return None
    given = value if isinstance(value, dict) else {"image": value}
    known = dict.fromkeys(("image", "runtime", "args"))
    section = Section("job.container", known_keys(given, known, "job.container", "the config"))
    if "image" in given and given["image"] is None:  # so that a sweep over images can include none
        return None
    image = section.required("image", line)
    runtime = Runtime(section.optional("runtime", one_of(*Runtime)) or Runtime.APPTAINER)
    path = Path(project, os.path.expanduser(image))
    in_registry = "://" in image or (
        runtime is Runtime.PYXIS and not image.startswith(("/", ".", "~")) and not image.endswith(".sqsh")
    )
    if path.exists():
        image = str(path)
    elif not in_registry:
        raise InputError(f"job.container names {path}, which does not exist. Pull or build the image first.")
    if (key := f"image:{image}") not in constants:  # so that points which `resume` adds expect the same one
        constants[key] = image_identity(image)
    return Container(image, constants[key], runtime, section.required("args", listed(line)))
