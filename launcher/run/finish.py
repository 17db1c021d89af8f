"""Ends a sweep: prints its failures and its comparison, and writes its report."""

import itertools

from analysis.errors import InputError
from analysis.report import advice
from launcher.messages import command, say, short
from launcher.results import comparing, explanations, loading
from launcher.results.advice import Advisor
from launcher.results.loading import measure
from launcher.results.report import show, write_report, wrong_points
from launcher.results.status import failure_lines, last_failure
from launcher.run.follow_ups import dismiss_follow_ups
from launcher.run.supervisor import Supervisor
from launcher.scheduler.reconcile import Situation
from launcher.sweep.folder import SweepFolder
from launcher.sweep.records import Cause

MAX_FAILURES = 10


def finish(supervisor: Supervisor, situation: Situation, as_json: bool) -> int:
    """Show the outcome of a sweep that has settled, and return the exit status."""
    folder = supervisor.folder
    if situation.plan.profiling:
        return _finish_profiles(supervisor, situation, as_json)
    results = measure(supervisor, situation)
    comparison = comparing.within(results, situation.plan.comparing.launch_limit)
    failed = (s for s in situation.points if not situation.excuses(s))
    failures = [(s.point, failure) for s in failed if (failure := last_failure(s))]
    if comparison.fleet:  # which lists them as untested
        failures = [(point, failure) for point, failure in failures if failure.cause is not Cause.BUSY]
    try:
        for point, failure in failures[:MAX_FAILURES]:
            say("\n".join(failure_lines(folder, point.label, failure)))
        if len(failures) > MAX_FAILURES:
            say(f"{len(failures) - MAX_FAILURES} more failed; see `{command('status', folder.path)}`.")
        show(comparison, as_json)
    finally:  # the report is owed even if the terminal is gone
        if situation.plan.report:
            say(f"Report: {short(write_report(results, comparison, folder.report))}")
            if situation.plan.request.against:
                say(f"For CI: {short(folder.report / 'report.md')}, {short(folder.report / 'junit.xml')}")
        dismiss_follow_ups(supervisor)
    advisor, wrong = Advisor(folder, situation), wrong_points(results, comparison)
    for_failures = (advisor.on(point, failure, point.id in wrong) for point, failure in failures)
    for_wrong = advisor.on_wrong_answers(wrong.values(), comparison)
    if text := advice.as_text(itertools.chain(for_wrong, *for_failures)):
        say(text)
    uncounted = situation.only([standing for standing in situation.points if not standing.point.role.counts])
    return comparison.exit_status or (0 if uncounted.complete else 3)


def add_to_report(profiled: SweepFolder) -> str:
    """Draw the report of the sweep that holds these profiled trials. Returns a line that says where it is."""
    try:
        explained = loading.load(SweepFolder(profiled.path.parents[1]))
        comparison = comparing.within(explained, explained.plan.comparing.launch_limit)
        return f"Report: {short(write_report(explained, comparison, explained.folder.report))}"
    except (InputError, OSError) as error:
        return f"There is no report: {error}"


def _finish_profiles(supervisor: Supervisor, situation: Situation, as_json: bool) -> int:
    """Show what a sweep of `explain` found, and add that to the report of the sweep that holds it."""
    failures = [(s.point.label, failure) for s in situation.points if (failure := last_failure(s))]
    found = explanations.read(supervisor, situation)
    try:
        for label, failure in failures[:1]:  # a profiler that fails does so for all
            say("\n".join(failure_lines(supervisor.folder, label, failure)))
        status = explanations.show(found, as_json)
    finally:
        dismiss_follow_ups(supervisor)
        say(add_to_report(supervisor.folder))
    if failures:
        say("To profile what failed again, repeat the command.")
    return status
