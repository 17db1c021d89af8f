"""`launcher resume`: runs what is missing or failed in a sweep or a bisection."""

import argparse

from analysis.errors import InputError
from launcher.bisect.locate import bisection
from launcher.commands.arguments import sweep_and_rest, verb_parser
from launcher.messages import say, short
from launcher.run import loop, resume, terminal
from launcher.run.supervisor import Supervisor
from launcher.sweep import locate


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("resume")
    add = made.add_argument
    add(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="other resources, more iterations or values, or how results are read",
    )
    add(
        "--current-code",
        action="store_true",
        help="run what is left with the code as it is now; of the config, only how results are judged",
    )
    add(
        "--rerun",
        action="store_true",
        help="also run again the finished trials that had other resources or code; the old ones are kept",
    )
    add("--detach", action="store_true", help="return once the work is submitted")
    add("--json", action="store_true", help="print the comparison as JSON")
    add("-m", "--multirun", action="store_true", help="accepted, and never needed")
    return made


def main(argv: list[str]) -> int:
    """Run what a sweep or a bisection lacks, and return the exit status."""
    args = parser().parse_intermixed_args(argv)
    args.sweep, args.overrides = sweep_and_rest(args.sweep, args.overrides)
    if folder := bisection(args.sweep):
        if args.overrides or args.current_code or args.rerun or args.detach:
            raise InputError(f"{short(folder)} is a bisection, which resumes unchanged. Give only --json.")
        from launcher.bisect.manual import run_bisection

        say(f"Resuming {short(folder)}.")
        return run_bisection(folder, args.json)
    supervisor = Supervisor(locate.find(args.sweep))
    with loop.present(supervisor.folder):
        for damage in supervisor.assess().damaged:
            say(f"warning: {damage}")
        resume.resume(supervisor, args.overrides, args.current_code, args.rerun)
        say(f"Resuming {short(supervisor.folder.path)}.")
        return terminal.run_and_report(supervisor, args.detach, args.json)
