"""Prints a sweep's comparison, and gathers what its report shows."""

import shlex
import time
from pathlib import Path

from analysis.model.results import Comparison
from analysis.report import contents
from launcher.messages import short
from launcher.results import explanations, notices
from launcher.results.advice import Advisor
from launcher.results.comparing import SWEEP_AXIS
from launcher.results.loading import SweepResults
from launcher.results.relaunch import launch_command
from launcher.results.status import last_failure, log_of
from launcher.scheduler.reconcile import Situation
from launcher.scheduler.states import PointTrials
from launcher.sweep import private
from launcher.sweep.folder import tail
from launcher.sweep.plan import Point
from launcher.sweep.records import Attempt


def show(comparison: Comparison, as_json: bool) -> None:
    """Print a comparison, as a table or as JSON."""
    if as_json:
        from analysis.report.machine_readable import to_json

        print(to_json(comparison), flush=True)
    else:
        from analysis.report import terminal

        terminal.show(comparison)


def report_of(measured: SweepResults, comparison: Comparison) -> contents.Report:
    """Return all that the report of a sweep shows."""
    plan, situation = measured.plan, measured.situation
    ends = [(s.resources.nodes, a.end) for s in situation.ledger.submissions for a in s.allocations]
    advisor, wrong = Advisor(measured.folder, situation), wrong_points(measured, comparison)
    failures = (_failure(measured, s, advisor, s.point.id in wrong) for s in situation.points)
    return contents.Report(
        title=plan.name,
        comparison=comparison,
        points=measured.points,
        running=measured.running,
        failures=list(filter(None, failures)),
        if_wrong=advisor.on_wrong_answers(wrong.values(), comparison),
        usage=[_usage(situation, standing) for standing in situation.points if standing.trials],
        node_hours=None if plan.local else sum(nodes * end.seconds for nodes, end in ends if end) / 3600,
        facts={
            "command": shlex.join(launch_command(plan)),
            "started": time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(plan.created)),
            "ran on": f"Slurm cluster {plan.cluster.name}, {plan.scheduling.placement} placement"
            if plan.cluster
            else "one machine",
            "folder": short(measured.folder.path),
        },
        explanations=explanations.for_report(measured),
        notice=None if comparison.question.axis == SWEEP_AXIS else notices.read(measured.folder),
    )


def write_report(measured: SweepResults, comparison: Comparison, outdir: Path) -> Path:
    """Write a sweep's report into `outdir`, and return the path of its page."""
    from analysis.report import folder

    return folder.write(report_of(measured, comparison), outdir, progress=True)


def wrong_points(measured: SweepResults, comparison: Comparison) -> dict[str, Point]:
    """Return the points, by id, that reported a wrong answer or whose outputs differ."""
    question, points = comparison.question, measured.plan.points
    axis = question.axis or ""
    wrong = [point.params for point in measured.points if point.wrong_answers]
    wrong += [{axis: each.variant, **each.params} for each in comparison.parity if each.agrees is False]
    if axis == SWEEP_AXIS:  # the baseline is another sweep
        wrong = [params for params in wrong if params[axis] != question.baseline]
    keys = [key for key in points[0].params if all(key in params for params in wrong)]  # less the zipped ones
    chosen = {repr([params[key] for key in keys]) for params in wrong}
    return {point.id: point for point in points if repr([point.params[key] for key in keys]) in chosen}


def _failure(
    measured: SweepResults, standing: PointTrials, advisor: Advisor, wrong: bool
) -> contents.FailedPoint | None:
    failure = last_failure(standing)
    is_untested = measured.plan.comparing.each and standing.never_started
    if not failure or is_untested or measured.situation.excuses(standing):
        return None
    log = log_of(measured.folder, failure)
    return contents.FailedPoint(
        params=standing.point.params,
        cause=failure.cause,
        detail=failure.detail,
        log=short(log) if log else "",
        tail=private.masked(tail(Path(log), 20), standing.point) if log else "",
        advice=advisor.on(standing.point, failure, wrong),
    )


def _usage(situation: Situation, standing: PointTrials) -> contents.Usage:
    attempts = [trial.attempt for trial in standing.trials if trial.attempt and trial.attempt.done]
    resources = situation.policy.resources(standing, ())
    memory = None if situation.plan.local else situation.policy.memory(resources)
    return contents.Usage(
        params=standing.point.params,
        memory=max(filter(None, map(_memory_of_a_node, attempts)), default=None),
        memory_requested=memory and memory * 2**20,
        time=max((attempt.wall_time or 0.0 for attempt in attempts), default=None),
        time_requested=resources.time,
    )


def _memory_of_a_node(attempt: Attempt) -> int | None:
    """Under srun only the sum of the ranks is known, which is taken to lie evenly on the nodes."""
    summed = attempt.usage and attempt.usage.summed_memory
    return attempt.peak_memory or (int(summed) // max(len(attempt.nodes), 1) if summed else None)
