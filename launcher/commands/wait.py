"""`launcher wait`: follows a sweep to its end, and prints the comparison."""

import argparse
import shutil

from analysis.errors import InputError
from launcher.commands.arguments import chosen_sweep, verb_parser
from launcher.run import terminal
from launcher.run.supervisor import Supervisor


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("wait")
    made.epilog = "Ctrl-C stops waiting, and leaves the sweep running."
    made.add_argument("--json", action="store_true", help="print the comparison as JSON")
    return made


def main(argv: list[str]) -> int:
    """Follow a sweep to its end, and return the exit status."""
    args = parser().parse_args(argv)
    supervisor = Supervisor(chosen_sweep(args.sweep))
    if not supervisor.plan.local and not shutil.which("squeue") and not supervisor.assess().settled:
        raise InputError("This sweep runs on Slurm, whose commands are not here. Go to a login node.")
    return terminal.run_and_report(supervisor, as_json=args.json, ctrl_c_cancels=False)
