"""The arguments that several verbs share."""

import argparse
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from launcher import debug
from launcher.cli import VERBS

if TYPE_CHECKING:
    from launcher.sweep.folder import SweepFolder
    from launcher.sweep.plan import Plan, Request


class _Verbose(argparse.Action):
    def __call__(self, *_: object, **__: object) -> None:
        debug.enable()


def add_verbose(parser: argparse.ArgumentParser) -> None:
    """Add --verbose, which takes effect as it is parsed."""
    summary = f"log each Slurm call and each decision ({debug.VARIABLE}=1 does so in the jobs too)"
    parser.add_argument("--verbose", action=_Verbose, nargs=0, help=summary)


def verb_parser(verb: str, sweep: bool = True) -> argparse.ArgumentParser:
    """Return the parser of a verb, with its summary and, unless `sweep` is false, its SWEEP."""
    summary = VERBS[verb]
    parser = argparse.ArgumentParser(
        f"launcher {verb}", description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
    )
    add_verbose(parser)
    if sweep:
        parser.add_argument(
            "sweep", nargs="?", metavar="SWEEP", help="a folder or a sweep's name (default: the newest)"
        )
    return parser


def chosen_sweep(name: str | None) -> "SweepFolder":
    """Find the sweep that SWEEP means, and say which that is."""
    from launcher.messages import say, short
    from launcher.sweep import locate

    folder = locate.find(name)
    say(f"Sweep {short(folder.path)}")
    return folder


def sweep_and_rest(sweep: str | None, rest: list[str]) -> tuple[str | None, list[str]]:
    """Tell SWEEP from the KEY=VALUE words, the first of which argparse takes for it if it is left out."""
    if sweep and ("=" in sweep or re.fullmatch(r"~[^/]+", sweep)) and not os.path.exists(sweep):
        return None, [sweep, *rest]
    return sweep, rest


def add_side_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say what is compared with what."""
    add = parser.add_argument
    add("--axis", metavar="KEY", help="the swept parameter to compare along")
    add("--baseline", metavar="VALUE", help="its reference value")
    add("--against", metavar="SWEEP", help="another sweep, as the baseline")


def add_question_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say what is compared with what, and which slowdown fails."""
    from analysis.model.trials import DEFAULT_FAIL_OVER

    add_side_arguments(parser)
    parser.add_argument(
        "--fail-over",
        metavar="PERCENT",
        help=f"exit 1 if slower by more; or off (default: the sweep's, else {DEFAULT_FAIL_OVER:.0%}%)",
    )


def fail_over_of(args: argparse.Namespace, plan: "Plan") -> float | None:
    """Return the slowdown that fails: that of --fail-over, or else the sweep's own."""
    from analysis.model.units import percent

    if args.fail_over is None:
        return plan.comparing.limit
    return None if args.fail_over == "off" else percent(args.fail_over)


def add_sweep_arguments(parser: argparse.ArgumentParser) -> None:
    """Add Hydra's own flags, and the overrides."""
    add = parser.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE", help="overrides, in Hydra's grammar")
    add("-m", "--multirun", action="store_true", help="sweep over every combination of the values")
    add("-cn", "--config-name", metavar="NAME", help="use conf/NAME.yaml (default: config)")
    add(
        "-cd",
        "--config-dir",
        "-cp",
        "--config-path",
        action="append",
        default=[],
        metavar="DIR",
        help="look for configs here first",
    )


def request_from(args: argparse.Namespace, extra: Sequence[str] = ()) -> "Request":
    """Return the launch that parsed arguments ask for, with any `extra` overrides."""
    from launcher.sweep.plan import Request

    return Request(
        (*args.overrides, *extra), os.getcwd(), args.multirun, args.config_name, tuple(args.config_dir)
    )


def sweep_request(before: str, words: Sequence[str]) -> "Request":
    """Parse the sweep arguments that follow another verb's own."""
    parser = argparse.ArgumentParser(f"launcher {before}", allow_abbrev=False)
    add_sweep_arguments(parser)
    return request_from(parser.parse_intermixed_args(words))
