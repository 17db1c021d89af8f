"""`launcher sandbox`: slurm/sandbox, from wherever the launcher is installed."""

import argparse
import os
import runpy
import sys

from launcher.installation import SANDBOX


def parser() -> argparse.ArgumentParser:
    """Return the sandbox script's own parser."""
    made: argparse.ArgumentParser = runpy.run_path(str(SANDBOX))["parser"]()
    return made


def main(argv: list[str]) -> int:
    """Replace this process with the sandbox script."""
    os.execv(sys.executable, [sys.executable, "-P", str(SANDBOX), *argv])
