"""`job.setup`: runs its lines in a shell of their own, and hands on the environment that they leave.

So they take none of the trial's measured time, and the `mpirun` or `srun` that starts it is theirs too.
They run on the first node only, and any process that they leave behind is ended.
"""

import os
import re
import resource
import shlex
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from launcher.backends.script import shell_commands
from launcher.sweep.folder import LOG, SETUP, tail
from launcher.worker.invocation import Surroundings
from launcher.worker.process import Launch, Runner

# These are shell functions, which a shell that is not a login shell lacks.
_FUNCTIONS = {
    "module|ml": (
        'type module &>/dev/null || for file in "$MODULESHOME/init/bash" /etc/profile.d/{lmod,modules}.sh; '
        'do [ ! -r "$file" ] || { . "$file"; break; }; done'
    ),
    "conda": 'eval "$("${CONDA_EXE:-conda}" shell.bash hook 2>/dev/null)"',
    "spack": 'declare -F spack >/dev/null || . "$SPACK_ROOT/share/spack/setup-env.sh" 2>/dev/null',
}
_OF_THE_SHELL = ("_", "SHLVL", "OLDPWD")


@dataclass(frozen=True, slots=True)
class SetupFailure:
    """Why the lines did not all succeed, and the end of what they printed."""

    reason: str
    output: str


def after_setup(
    runner: Runner, lines: str, before: Surroundings, folder: Path, limit: float
) -> Surroundings | SetupFailure:
    """Return the variables, working directory and limits that the lines leave. Their log goes in `folder`."""
    (folder / SETUP).mkdir()
    with tempfile.NamedTemporaryFile(dir="/tmp") as saved:  # private, since the environment holds secrets
        script = _script(lines, saved.name)
        outcome = runner.run(Launch(["bash", "-c", script], before), folder / SETUP, limit)
        limits, _, variables = os.fsdecode(Path(saved.name).read_bytes()).partition("\0")
    if outcome.status or not variables:
        output = tail(folder / SETUP / LOG, 50)
        why = "ran out of time" if outcome.timed_out else f"ended with status {outcome.status}"
        failed = re.search(r"^launcher: (job\.setup failed .*)", output, re.M)
        return SetupFailure(failed[1] if failed else f"job.setup {why}, before its last line", output)
    env = dict(entry.partition("=")[::2] for entry in variables.split("\0") if entry)
    env = {name: value for name, value in env.items() if name not in _OF_THE_SHELL}
    return replace(
        before,
        env=env,
        cwd=Path(env.get("PWD", before.cwd)),
        limits=_changed_limits(limits),
        umask=int(limits.split()[0], 8),
    )


def _script(lines: str, saved: str) -> str:
    """`set -e` would also stop inside `module` and `conda`, so only a whole command's failure counts."""
    script = [text for names, text in _FUNCTIONS.items() if re.search(rf"\b({names})\s", lines)]
    script.append("set -o pipefail")
    script.append('setup_failed() { echo "launcher: job.setup failed with status $?: $1"; exit 1; }')
    for command in shell_commands((lines,)):
        shown = re.sub(
            r'\$\{(LAUNCHER_SETUP_\d+)\+"\$\1"\}', "...", command.splitlines()[0]
        )  # may be private
        script.append(f"{{ :\n{command}\n}} || setup_failed {shlex.quote(shown)}")
    script.append(
        f"{{ umask; /bin/cat /proc/self/limits; printf '\\0'; /usr/bin/env -0; }} > {shlex.quote(saved)}"
    )
    return "\n".join(script)


def _changed_limits(table: str) -> dict[int, tuple[int, int]]:
    """The limits that differ from ours. The kernel lists them in the order of their numbers."""
    rows = re.findall(r"^Max .*?  +(\d+|unlimited) +(\d+|unlimited)", table, re.M)

    def number(text: str) -> int:
        return resource.RLIM_INFINITY if text == "unlimited" else int(text)

    limits = {kind: (number(soft), number(hard)) for kind, (soft, hard) in enumerate(rows)}
    return {kind: pair for kind, pair in limits.items() if pair != resource.getrlimit(kind)}
