"""`launcher logs`: prints the logs of a sweep's trials."""

import argparse
from pathlib import Path

from analysis.errors import InputError
from launcher.commands.arguments import chosen_sweep, sweep_and_rest, verb_parser
from launcher.config.spelling import matching
from launcher.messages import plain, say, short
from launcher.plan.parameters import value_of
from launcher.results.status import attempt_log, log_of, point_status
from launcher.scheduler.states import PointTrials
from launcher.scheduler.view import inspect_sweep
from launcher.sweep.folder import SweepFolder, tail

MAX_BYTES = 2**24


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("logs")
    add = made.add_argument
    add("filters", nargs="*", metavar="KEY=VALUE", help="only the points with these parameters")
    add("--failed", action="store_true", help="only the points that failed")
    add("--all", action="store_true", help="every attempt, not only a point's failed or latest one")
    add("-n", "--lines", type=int, default=40, metavar="N", help="the last N lines of each (default: 40)")
    return made


def main(argv: list[str]) -> int:
    """Print the ends of the chosen logs, and return the exit status."""
    args = parser().parse_intermixed_args(argv)
    args.sweep, args.filters = sweep_and_rest(args.sweep, args.filters)
    folder = chosen_sweep(args.sweep)
    view, situation = inspect_sweep(folder)
    wanted = [text.partition("=")[::2] for text in args.filters]
    chosen = [
        standing
        for standing in (*situation.builds, *situation.points)
        if all(matching(value, [value_of(standing.point, key)]) for key, value in wanted)
    ]
    if not chosen:
        raise InputError(f"No point has {' '.join(args.filters)}. `launcher status` lists the points.")
    shown = set()
    for standing in chosen:
        status = point_status(view, standing)
        for log in _every_log(folder, standing) if args.all else [status.log]:
            if log and log not in shown and (status.state == "failed" or not args.failed):
                shown.add(log)
                print(plain(f"==> {standing.point.label} ({status.state}): {short(log)}"))
                print(plain(tail(Path(log), max(1, args.lines), MAX_BYTES)))
    if not shown:
        say("No such trial has a log yet.")
    return 0


def _every_log(folder: SweepFolder, standing: PointTrials) -> list[str | None]:
    logs = []
    for trial in standing.trials:
        logs += [log_of(folder, failure) for failure in trial.failures]
        logs += [attempt_log(folder, trial.attempt)] if trial.attempt else []
    return logs
