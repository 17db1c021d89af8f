"""`${trial.scratch}`: an empty folder of one attempt's own, on the local storage of each of its nodes.

When an allocation is killed, the site has to clear what is left.
"""

import contextlib
import errno
import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator

from launcher.sweep.plan import Program

VARIABLE = "LAUNCHER_SCRATCH_DIR"
ROOT = "/tmp"  # not TMPDIR, which people point at a shared file system
STEP_SECONDS = 300  # a step on thousands of nodes starts slowly


@contextlib.contextmanager
def scratch_folder(program: Program, nodes: int) -> Iterator[dict[str, str]]:
    """Make the folder, yield the variable that names it, and remove it afterwards.

    A program that does not mention it gets none.
    """
    if not any(f"${{{VARIABLE}}}" in text for text in program.templates):
        yield {}
        return
    path = f"{ROOT}/launcher-{os.getuid()}-{secrets.token_hex(8)}"
    os.mkdir(path, 0o700)
    try:
        if nodes > 1 and (fault := _on_each_node(nodes, 'mkdir -p -m 700 "$1" && test -O "$1"', path)):
            raise OSError(errno.EIO, f"it cannot be made on every node ({fault})", path)
        yield {VARIABLE: path}
        if nodes > 1:  # not reached when the allocation is being ended, and can start no step
            _on_each_node(nodes, 'rm -rf "$1"', path)
    finally:
        shutil.rmtree(path, ignore_errors=True)


def _on_each_node(nodes: int, script: str, path: str) -> str | None:
    """Runs the script once on each node of the allocation. Returns what went wrong, if anything."""
    step = ["srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", "--overlap", "--mpi=none"]
    try:
        done = subprocess.run(
            [*step, "/bin/sh", "-c", script, "scratch", path],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=STEP_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return "srun did not answer"
    return (done.stderr.strip().partition("\n")[0] or "srun failed") if done.returncode else None
