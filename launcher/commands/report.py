"""`launcher report`: draws a sweep's HTML report again."""

import argparse
import os
from pathlib import Path

from launcher.commands.arguments import chosen_sweep, verb_parser
from launcher.messages import short


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("report")
    made.add_argument("--outdir", metavar="DIR", help="default: report/ in the sweep's folder")
    return made


def main(argv: list[str]) -> int:
    """Draw a sweep's report, and return the exit status."""
    args = parser().parse_args(argv)
    from launcher.results import comparing, loading, report

    sweep = loading.load(chosen_sweep(args.sweep))
    outdir = Path(os.path.expanduser(args.outdir)) if args.outdir else sweep.folder.report
    print(
        short(report.write_report(sweep, comparing.within(sweep, sweep.plan.comparing.launch_limit), outdir))
    )
    return 0
