"""`launcher best`: ranks the points of a sweep."""

import argparse

from launcher.commands.arguments import chosen_sweep, verb_parser


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("best")
    made.epilog = "Exit status: 0 ranked, 2 bad input, 3 a point is missing or none is feasible."
    add = made.add_argument
    add("--by", metavar="METRIC", help="a metric or an output; min:NAME or max:NAME says which way is better")
    add(
        "--where", action="append", default=[], metavar="CONDITION", help="such as 'val_acc>0.85'; repeatable"
    )
    add("--over", action="append", default=[], metavar="PARAM", help="pool its values as repeats; repeatable")
    add("--json", action="store_true", help="print JSON")
    return made


def main(argv: list[str]) -> int:
    """Print the ranking, and return the exit status."""
    args = parser().parse_args(argv)
    from analysis.report import machine_readable, terminal
    from launcher.results import comparing, loading

    comparison = comparing.best(loading.load(chosen_sweep(args.sweep)), args.by, args.where, args.over)
    if args.json:
        print(machine_readable.ranking_json(comparison), end="", flush=True)
    else:
        terminal.show(comparison)
    return comparison.exit_status
