"""`launcher doctor`: checks that a sweep could run here, and says what to mend."""

import argparse
import itertools
from dataclasses import replace

from analysis.errors import InputError
from launcher.commands.arguments import add_sweep_arguments, request_from, verb_parser
from launcher.messages import plain
from launcher.quantities import seconds


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("doctor", sweep=False)
    made.epilog = "Give it the arguments of the sweep that you mean to run. It exits 2 if it finds a problem."
    add_sweep_arguments(made)
    made.add_argument(
        "--wait", default="2m", metavar="TIME", help="how long the probe job may take (default: 2m)"
    )
    made.add_argument("--no-probe", action="store_true", help="submit no job")
    return made


def main(argv: list[str]) -> int:
    """Print each check's result, and return 2 if any found a problem."""
    args = parser().parse_intermixed_args(argv)
    try:
        patience = seconds(args.wait)
    except ValueError as error:
        raise InputError(f"--wait must be {error}.") from None
    from launcher.doctor.checks import Level, check_setup, probe
    from launcher.plan.planner import Planner

    planned = Planner(replace(request_from(args), multirun=True)).plan()
    status = 0
    for finding in itertools.chain(check_setup(planned), [] if args.no_probe else probe(planned, patience)):
        remedy = f"\n{'':20}{finding.remedy}" if finding.remedy else ""
        print(plain(f"{finding.level:<9}{finding.topic:<11}{finding.text}{remedy}"), flush=True)
        status = 2 if finding.level is Level.PROBLEM else status
    return status
