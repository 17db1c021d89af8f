"""`launcher export`: prints the measurements of a sweep or a file as one table."""

import argparse
import os
import sys

from analysis.report import tidy_tables
from launcher.commands.arguments import chosen_sweep, verb_parser
from launcher.messages import say
from launcher.results.export import table_of


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("export", sweep=False)
    made.add_argument("source", nargs="?", metavar="SWEEP_OR_FILE", help="default: the newest sweep")
    made.add_argument("--format", choices=["csv", "json"], default="csv", help="default: csv")
    made.add_argument("--outputs", action="store_true", help="add rows for outputs, such as each step's loss")
    made.add_argument(
        "--conditions",
        action="store_true",
        help="add columns for each trial's nodes, resources, usage and software",
    )
    return made


def main(argv: list[str]) -> int:
    """Print the measurements, and return the exit status."""
    args = parser().parse_args(argv)
    is_file = args.source and os.path.exists(args.source) and not os.path.isdir(args.source)
    source = args.source if is_file else chosen_sweep(args.source).path
    table, warnings, complete = table_of(source, args.outputs, args.conditions)
    (tidy_tables.write_csv if args.format == "csv" else tidy_tables.write_json)(table, sys.stdout)
    for warning in (*warnings, *table.warnings):
        say(f"warning: {warning}")
    return 0 if complete else 3
