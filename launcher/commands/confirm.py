"""`launcher confirm`: measures a comparison's changed and unsure rows again, side by side, as a new sweep."""

import argparse
from dataclasses import replace

from analysis.errors import InputError
from launcher.commands.arguments import (
    add_question_arguments,
    chosen_sweep,
    fail_over_of,
    sweep_and_rest,
    verb_parser,
)
from launcher.messages import say, short


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("confirm")
    add = made.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE", help="sweep.max_iterations or sweep.budget")
    add_question_arguments(made)
    add("--detach", action="store_true", help="return once the work is submitted")
    add("--json", action="store_true", help="print the comparison as JSON")
    return made


def main(argv: list[str]) -> int:
    """Run the confirming sweep, and return the exit status that `compare` gives it."""
    args = parser().parse_intermixed_args(argv)
    args.sweep, args.overrides = sweep_and_rest(args.sweep, args.overrides)

    from launcher.results import comparing, loading, report
    from launcher.run import launch, terminal
    from launcher.run.confirm import ConfirmPlanner
    from launcher.run.supervisor import Supervisor

    sweeps = [loading.load(chosen_sweep(name)) for name in [args.sweep, *filter(None, [args.against])]]
    comparison, points = comparing.answer(
        sweeps, fail_over_of(args, sweeps[0].plan), args.axis, args.baseline
    )
    if comparison.question.is_study:
        raise InputError(
            "A study has no changed rows to confirm. Name a comparison with --axis or --against."
        )
    if comparison.question.axis is None:
        raise InputError("This sweep compares nothing. Name another to hold it against: --against SWEEP.")
    planner = ConfirmPlanner(sweeps, comparison, points)
    if not planner.is_needed:
        say("No gating row is changed or unsure, so nothing is measured again.")
        report.show(replace(comparison, confirm=None), args.json)
        return comparison.exit_status
    arguments = [short(sweeps[0].folder.path), *(word for word in argv if word != args.sweep)]
    supervisor = Supervisor(planner.create(arguments, args.overrides))
    launch.announce(supervisor.folder, supervisor.plan)
    launch.warn(supervisor.folder, supervisor.plan)
    return terminal.run_and_report(supervisor, args.detach, args.json)
