"""Each point's state, cause of failure and log."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from analysis.report.advice import Advice
from launcher.messages import command, count, short
from launcher.results.advice import Advisor
from launcher.results.conditions import SweepConditions
from launcher.results.wrong_answers import WrongAnswer, wrong_answers
from launcher.scheduler.reconcile import Situation
from launcher.scheduler.states import Failure, PointTrials, TrialState, TrialStatus
from launcher.scheduler.view import SweepView
from launcher.sweep import locks
from launcher.sweep.folder import LOG, SweepFolder, tail
from launcher.sweep.plan import Point, Role
from launcher.sweep.records import LOG_ENDS, Attempt, Cause

Exists = Callable[[Path], bool]  # a test for an allocation's log; one listing can answer it for many points


@dataclass(frozen=True, slots=True)
class AttemptStatus:
    """An attempt, or an allocation that ended before it could make one."""

    iteration: int
    attempt: int
    job: str | None
    node: str | None
    cause: Cause | None
    detail: str
    remedy: str | None  # how the next attempt differed
    log: str | None


@dataclass(frozen=True, slots=True)
class PointStatus:
    """One point or build, as `status --json` lists it."""

    id: str
    params: dict[str, Any]
    state: str
    done: int
    iterations: int
    cause: Cause | None
    detail: str | None
    jobs: list[str]
    log: str | None
    attempts: list[AttemptStatus]  # of the trials that have failed at least once
    role: Role
    wrong: str | None = None  # a wrong answer that an attempt reported, and that still counts
    advice: list[Advice] = field(default_factory=list)  # the commands that help, the likeliest first


@dataclass(frozen=True, slots=True)
class SweepStatus:
    """A sweep, as `status --json` prints it."""

    state: str
    sweep: str
    points: list[PointStatus]
    builds: list[PointStatus]
    warnings: list[str]


def sweep_state(view: SweepView, situation: Situation) -> str:
    """Return `running`, `done` or `incomplete`."""
    if situation.settled and not situation.owes_next_step:
        running = bool(view.other_follow_ups()) and not view.trouble
    else:
        late = any(standing.count(TrialState.RUNNING) for standing in situation.points)
        running = late or bool(view.ledger.live()) or locks.in_use(view.folder.watch)
    if running:
        return "running"
    return "done" if situation.complete and not situation.owes_next_step else "incomplete"


def undecided(view: SweepView) -> str:
    """Return the warning for a sweep that was cut off between its trials and its next step."""
    go_on = command("resume" if view.ledger.cancelled else "wait", view.folder.path)
    return f"The sweep was cut off before it had decided whether it needs more trials. Run `{go_on}`."


def status_of(view: SweepView, situation: Situation) -> SweepStatus:
    """Return the status of a sweep, with warnings about whatever keeps it from going on."""
    state = sweep_state(view, situation)
    warnings = [*filter(None, [view.trouble, view.blockage()]), *situation.damaged]
    warnings += _next_commands(view, situation, state)
    folder = view.folder
    logs = set(folder.allocations.glob("*.log"))
    points, builds = (
        [point_status(view, s, logs.__contains__) for s in group]
        for group in (situation.points, situation.builds)
    )
    conditions, advisor = SweepConditions(folder, situation), Advisor(folder, situation)
    for index, standing in enumerate(situation.points):
        counting = (w for w in wrong_answers(folder, standing, conditions) if not w.replaced)
        wrong = next((with_log(folder, answer) for answer in counting), None)
        failure = last_failure(standing) if points[index].state == "failed" else None
        if wrong or failure:
            advice = advisor.on(standing.point, failure, bool(wrong))
            points[index] = replace(points[index], wrong=wrong, advice=advice)
    return SweepStatus(state, str(folder.path), points, builds, warnings)


def _next_commands(view: SweepView, situation: Situation, state: str) -> Iterator[str]:
    """Why the sweep will not go on by itself, with the command that helps."""
    folder = view.folder
    wait = command("wait", folder.path)
    ends = [s.allocations[0].end for s in view.ledger.submissions if s.is_follow_up]
    owed = (
        not situation.settled
        or situation.owes_next_step
        or (situation.plan.report and not folder.report.exists())
    )
    if (
        state != "running"
        and owed
        and ends
        and (end := ends[-1])
        and end.cause not in (None, Cause.CANCELLED)
    ):
        yield f"The follow-up job stopped: {end.detail}. `{wait}` carries on."
    elif state == "incomplete" and not situation.settled:
        yield f"Trials are left to run, and nothing is submitting them. Run `{wait}`."
    elif state == "incomplete" and situation.owes_next_step:
        yield undecided(view)
    if situation.awaited():
        yield f"A job has ended, and some of its results do not show yet. `{wait}` waits for them."
    if any(seen.hopeless for seen in view.job_states.values()):
        yield f"Jobs that can never start are still queued. `{wait}` removes them and carries on."


def point_state(standing: PointTrials) -> str:
    """Return `pending`, `running`, `done`, `failed` or `skipped`."""
    states = {trial.state for trial in standing.trials}
    if states <= {TrialState.DONE}:
        return (
            "skipped" if all(trial.attempt and trial.attempt.skipped for trial in standing.trials) else "done"
        )
    if states <= {TrialState.DONE, TrialState.FAILED}:
        return "failed"
    return "running" if TrialState.RUNNING in states else "pending"


def last_failure(standing: PointTrials) -> Failure | None:
    """Return what a point's failure is put down to: a real fault, before a cancel that came after it."""
    failures = [trial.failures[-1] for trial in standing.trials if trial.state is TrialState.FAILED]
    return min(failures, key=lambda failure: failure.cause is Cause.CANCELLED, default=None)


def log_of(folder: SweepFolder, failure: Failure, exists: Exists = Path.exists) -> str | None:
    """Return the path of the log that tells of a failure, if there is one."""
    if failure.attempt:
        return attempt_log(folder, failure.attempt)
    log = folder.allocation_log(failure.submission.number, failure.index) if failure.submission else None
    return str(log) if log and exists(log) else None


def attempt_log(folder: SweepFolder, attempt: Attempt) -> str:
    """Return the path of an attempt's log."""
    return f"{folder.trials}/{attempt.task.name}-a{attempt.number}/{LOG}"


def with_log(folder: SweepFolder, wrong: WrongAnswer) -> str:
    """Describe a wrong answer, with the log of the attempt that gave it."""
    text = ": ".join(filter(None, [wrong.finding.benchmark, wrong.finding.reason]))
    return f"{text} (see {short(attempt_log(folder, wrong.attempt))})"


def point_status(view: SweepView, standing: PointTrials, exists: Exists = Path.exists) -> PointStatus:
    """Return what `status` says of one point or build."""
    folder, point = view.folder, standing.point
    places = {(s.number, index): s.job_id(index) for trial in standing.trials for s, index in trial.places}
    waiting = [seen.waiting for place in places if (seen := view.job_states.get(place)) and not seen.end]
    state = point_state(standing)
    if state == "running" and waiting and all(waiting):
        state = "pending"  # Slurm requeued it, and left an attempt open
    failure = last_failure(standing) if state == "failed" else None
    if failure and view.plan.comparing.best and standing.outgrows_gpu:
        state = "infeasible"
    elif point.away or (failure and view.plan.comparing.each and standing.never_started):
        state = "untested"
    return PointStatus(
        id=point.id,
        params=dict(point.params),
        state=state,
        done=standing.count(TrialState.DONE),
        iterations=len(standing.trials),
        cause=failure.cause if failure else None,
        detail=failure.detail if failure else _detail(point, state, waiting),
        jobs=[] if view.plan.local else [job for job in places.values() if job],
        log=log_of(folder, failure, exists) if failure else _latest_log(folder, standing),
        attempts=[
            entry for trial in standing.trials if trial.failures for entry in _tries(folder, trial, exists)
        ],
        role=point.role,
    )


def _detail(point: Point, state: str, waiting: list[str | None]) -> str | None:
    if state == "pending":
        return next((f"waiting: {reason}" for reason in waiting if reason and reason != "None"), None)
    if (look := point.look) and look.rows:
        limit = f"; stopped by {look.limit}" if look.limit else ""
        return (
            f"{look.settled} of {count(look.rows, 'row')} settled after {count(look.rounds, 'round')}{limit}"
        )
    return point.not_run or (point.stopped and f"stopped early, since {point.stopped}")


def _latest_log(folder: SweepFolder, standing: PointTrials) -> str | None:
    latest = next((trial.attempt for trial in reversed(standing.trials) if trial.attempt), None)
    return attempt_log(folder, latest) if latest else None


def _tries(folder: SweepFolder, trial: TrialStatus, exists: Exists) -> Iterator[AttemptStatus]:
    iteration = trial.task.iteration
    failures = [f for f in trial.failures if f.attempt or f.cause is not Cause.CANCELLED]
    for number, failure in enumerate(failures, 1):
        remedy = _remedy(trial, failure)
        job = failure.submission.job_id(failure.index) if failure.submission else None
        node = failure.attempt.node if failure.attempt else failure.node or None
        yield AttemptStatus(
            iteration,
            number,
            job,
            node,
            failure.cause,
            failure.detail,
            remedy,
            log_of(folder, failure, exists),
        )
    if failures and (attempt := trial.attempt) and attempt.done:
        log = attempt_log(folder, attempt)
        yield AttemptStatus(
            iteration, len(failures) + 1, attempt.job or None, attempt.node, None, "done", None, log
        )


def _remedy(trial: TrialStatus, failure: Failure) -> str | None:
    if failure.submission is None:
        return None
    number = failure.submission.number
    attempts = filter(None, [trial.attempt, *(other.attempt for other in trial.failures)])
    if failure.attempt and any(
        a.submission == number and a.number > failure.attempt.number for a in attempts
    ):
        return "by Slurm"
    return next(
        (s.remedies.get(trial.task.name, "resumed") for s, _ in trial.places if s.number > number), None
    )


def failure_lines(folder: SweepFolder, label: str, failure: Failure, lines: int = 5) -> list[str]:
    """Describe a failure, with the last `lines` of its log and that log's path."""
    text = [f"{label} failed ({failure.cause}): {failure.detail}"]
    if log := log_of(folder, failure):
        if lines > 1 or LOG_ENDS not in failure.detail:
            text += [f"  | {line[:300]}" for line in tail(Path(log), lines).splitlines()]
        text.append(f"  log: {short(log)}")
    return text
