"""`launcher explain`: profiles both sides of a changed row, and names the functions whose time changed."""

import argparse

from analysis.errors import InputError
from launcher.commands.arguments import add_side_arguments, chosen_sweep, sweep_and_rest, verb_parser
from launcher.messages import say, short


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("explain")
    made.epilog = (
        "Exit status: 0 profiled, or nothing changed; 2 bad input; 3 trials or profiles are lacking."
    )
    add = made.add_argument
    add(
        "picks",
        nargs="*",
        metavar="KEY=VALUE",
        help="the points to profile (default: the worst changed row's)",
    )
    add(
        "--with",
        dest="tool",
        metavar="PROFILER",
        help="py-spy (the default for Python), perf (for the rest), torch, or any command to run trials in",
    )
    add("--rounds", type=int, metavar="N", help="default: 6, or up to 12 of short trials; 1 with a command")
    add_side_arguments(made)
    add("--detach", action="store_true", help="return once the work is submitted")
    add("--json", action="store_true", help="print JSON")
    return made


def main(argv: list[str]) -> int:
    """Run or finish the profiled trials, print what they show, and return the exit status."""
    args = parser().parse_intermixed_args(argv)
    args.sweep, args.picks = sweep_and_rest(args.sweep, args.picks)

    from launcher.results import comparing, explained_rows, explanations, loading
    from launcher.run import launch, resume, terminal
    from launcher.run.explain import ExplainPlanner
    from launcher.run.supervisor import Supervisor

    sweeps = [loading.load(chosen_sweep(name)) for name in [args.sweep, *filter(None, [args.against])]]
    comparison, points = comparing.answer(sweeps, None, args.axis, args.baseline)
    if comparison.question.is_study or comparison.question.axis is None:
        raise InputError("This sweep has no two sides to profile. Name them with --axis or --against.")
    if args.picks:
        rows = explained_rows.picked_rows(comparison, points, args.picks)
    elif not (rows := explained_rows.worst_row(comparison)):
        doubt = (
            " The comparison has wrong or missing results: see `launcher compare`."
            if comparison.exit_status
            else ""
        )
        note = (
            f"No gating time is faster or slower, so nothing is profiled.{doubt} To profile a variant "
            f"anyway, pick it with {comparison.question.axis}=VALUE."
        )
        return explanations.show_nothing(note, 3 if doubt else 0, args.json)
    supervisor = Supervisor(ExplainPlanner(sweeps, comparison, points, rows).folder(args.tool, args.rounds))
    situation = supervisor.assess()
    if not supervisor.ledger.submissions:
        launch.announce(supervisor.folder, supervisor.plan)
    elif situation.complete:
        say(f"These trials have run before. To profile afresh, delete {short(supervisor.folder.path)}.")
    elif situation.settled or supervisor.ledger.cancelled:
        resume.resume(supervisor, ())
    return terminal.run_and_report(supervisor, args.detach, args.json)
