"""`launcher bisect`: finds the commits that made a sweep slower, wrong or broken."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.errors import InputError
from launcher.commands.arguments import sweep_request, verb_parser

if TYPE_CHECKING:
    from launcher.bisect.recipe import SweepFactory


def parser() -> argparse.ArgumentParser:
    """Return the parser for the arguments before `--`."""
    made = verb_parser("bisect", sweep=False)
    made.usage = "%(prog)s --good REV [--bad REV] [--explain] [--json] [--nightly NAME | -- sweep arguments]"
    made.epilog = (
        "Exit status, as for `compare`: 1 the bad commit is wrong or too slow, 0 it is not, 3 unmeasured."
    )
    add = made.add_argument
    add("--good", metavar="REV", required=True, help="a commit that runs, and is right and fast")
    add("--bad", metavar="REV", default="HEAD", help="a later one that is not (default: HEAD)")
    add("--nightly", metavar="NAME", help="run this nightly's frozen arguments and config")
    add("--explain", action="store_true", help="profile each slower commit, and name the functions")
    add("--json", action="store_true", help="print JSON")
    return made


def main(argv: list[str]) -> int:
    """Start or resume a bisection, and return its exit status."""
    split = argv.index("--") if "--" in argv else len(argv)
    args, unknown = parser().parse_known_args(argv[:split])
    if unknown:
        raise InputError(f"`bisect` does not take {unknown[0]}. Put the sweep's arguments after --.")
    from launcher.bisect import manual

    words = argv[split + 1 :]
    if args.nightly is not None and words:
        raise InputError("--nightly brings its own arguments. Leave it out, or those after --.")
    sweep = sweep_request("bisect --good REV --", words) if args.nightly is None else _frozen(args.nightly)
    return manual.run_bisection(manual.create(sweep, args.good, args.bad, args.explain), args.json)


def _frozen(name: str) -> "SweepFactory":
    from launcher.bisect.recipe import SweepFactory
    from launcher.nightly import folder

    home = folder.find(name)
    return SweepFactory(home.load().recipe, home.path, Path.cwd())
