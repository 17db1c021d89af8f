"""`launcher compare`: prints the comparison of a sweep, of two sweeps, or of logs made elsewhere."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from launcher.commands.arguments import add_question_arguments, chosen_sweep, fail_over_of, verb_parser
from launcher.messages import say, short


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("compare")
    made.epilog = (
        "For logs made elsewhere: launcher compare --baseline GLOB --variants NAME:GLOB... (add --help)."
    )
    add = made.add_argument
    add_question_arguments(made)
    add("--outdir", metavar="DIR", help="write a report of this comparison there")
    add("--json", action="store_true", help="print JSON")
    return made


def main(argv: list[str]) -> int:
    """Print a comparison, and return the exit status."""
    if any(word.partition("=")[0] == "--variants" for word in argv):
        from analysis import cli

        return cli.main(
            [word for word in argv if word != "--verbose"], default_outdir=None, prog="launcher compare"
        )
    args = parser().parse_args(argv)
    from launcher.results import comparing, loading, report

    sweeps = [loading.load(chosen_sweep(name)) for name in [args.sweep, *filter(None, [args.against])]]
    fail_over = fail_over_of(args, sweeps[0].plan)
    comparison, points = comparing.answer(sweeps, fail_over, args.axis, args.baseline)
    report.show(comparison, args.json)
    if args.outdir:
        page = report.write_report(
            replace(sweeps[0], points=points), comparison, Path(os.path.expanduser(args.outdir))
        )
        say(f"Report: {short(page)}")
    return comparison.exit_status
