"""Hands a sweep's finished trials to `analysis`, with the warnings that only the launcher can give."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from analysis.compare.conditions import listed
from analysis.errors import InputError
from analysis.model import trials
from analysis.model.measurements import Better, Finding, Reading, Series, Status
from analysis.readers.direction import is_setup
from launcher.messages import command, count, short
from launcher.results import segments
from launcher.results.conditions import SweepConditions
from launcher.results.printed import wall_time_hint
from launcher.results.status import last_failure, log_of, sweep_state, undecided, with_log
from launcher.results.wrong_answers import WrongAnswer, wrong_answers
from launcher.scheduler.reconcile import Situation
from launcher.scheduler.states import PointTrials, TrialState, TrialStatus
from launcher.scheduler.view import SweepView, inspect_sweep
from launcher.snapshot.copies import changed_outside
from launcher.sweep import private
from launcher.sweep.folder import SweepFolder, standard_output
from launcher.sweep.plan import Plan, Point
from launcher.sweep.records import Attempt
from launcher.sweep.shape import shape_of
from launcher.worker.judge import verified
from launcher.worker.result_files import RESULT, find_results, read_results
from launcher.worker.segments import chain_of

LARGEST_WRAPPER = 256 << 20  # bytes; a greater peak is the program's own, and not a container runtime's


@dataclass(frozen=True, slots=True)
class SweepResults:
    """The finished trials of a sweep's measured points, as `analysis` takes them."""

    folder: SweepFolder
    situation: Situation
    points: list[trials.MeasuredPoint]  # in the order of the plan's
    warnings: list[str]
    running: bool

    @property
    def plan(self) -> Plan:
        """The plan, with only the points that count in the statistics."""
        return self.situation.plan

    @property
    def complete(self) -> bool:
        """Whether every trial is done, and no more may follow."""
        return self.situation.complete and not self.situation.owes_next_step

    @property
    def has_ended(self) -> bool:
        """Whether every trial is done or given up, and no more may follow."""
        return self.situation.settled and not self.situation.owes_next_step

    def groups(self) -> list["SweepResults"]:
        """Return the results of each group of points that are compared with each other."""
        by_id = {point.id: found for point, found in zip(self.plan.points, self.points, strict=True)}
        return [
            replace(self, situation=group, points=[by_id[point.id] for point in group.plan.points])
            for group in self.situation.groups()
        ]


def load(folder: SweepFolder) -> SweepResults:
    """Read the results of the sweep in this folder, as it is now."""
    return measure(*inspect_sweep(folder))


def measure(view: SweepView, situation: Situation, profiled: bool = False) -> SweepResults:
    """Read the results of a sweep whose situation is known. One of `explain` is read only as `profiled`."""
    folder, plan = view.folder, situation.plan
    if plan.profiling and not profiled:
        raise InputError(
            f"{short(folder.path)} has only profiled trials, which count in no statistics. "
            f"To see what they show: {command('wait', folder.path)}"
        )
    under_way = not situation.settled or situation.owes_next_step
    running = under_way and sweep_state(view, situation) == "running"
    left_out = [s.point.label for s in situation.points if not (s.point.role.counts or profiled)]
    situation = situation if profiled else situation.counted()
    conditions = SweepConditions(folder, situation)
    points = []
    warnings = [*plan.notes, *plan.code_notes, *plan.rerun_notes, *situation.damaged, *conditions.warnings()]
    for standing in situation.points:
        point = _point(folder, plan, standing, conditions, running)
        wrong = list(wrong_answers(folder, standing, conditions))
        points.append(replace(point, wrong=_beyond_trials(folder, point, wrong)) if wrong else point)
        warnings += [
            f"{standing.point.label}: a wrong answer no longer counts, since it came from a run with "
            f"{answer.replaced}: {with_log(folder, answer)}"
            for answer in [answer for answer in wrong if answer.replaced][:1]
        ]
    warnings += [*_unverified(situation, points), *_changed(folder, plan), *_stopped(situation)]
    warnings += wall_time_hint(folder, situation, points)
    if left_out:
        warnings.append(f"The trials of {listed(left_out)} do not count in the statistics.")
    if situation.settled and under_way and not running:
        warnings.append(undecided(view))
    if running:
        warnings.append(
            f"The sweep is still running. `{command('wait', folder.path)}` follows it to its end."
        )
    return SweepResults(folder, situation, points, warnings, running)


def _point(
    folder: SweepFolder, plan: Plan, standing: PointTrials, conditions: SweepConditions, running: bool
) -> trials.MeasuredPoint:
    point, program = standing.point, standing.point.program
    done = [trial for trial in standing.trials if trial.state is TrialState.DONE]
    why = None
    untested = point.away
    if (failure := last_failure(standing)) and plan.scheduling.wait and standing.never_started:
        # If only a retest did not start, the node is judged on the trials that it has.
        untested, standing = None if done else failure.detail, replace(standing, trials=done)
    elif failure:
        log = log_of(folder, failure)
        why = f"{failure.cause}: {failure.detail}" + (f" (see {short(log)})" if log else "")
    elif len(done) < len(standing.trials):
        why = "still running" if running else "not run"
    return trials.MeasuredPoint(
        params=point.params,
        trials=[_trial(folder, plan, point, trial, conditions) for trial in done],
        benchmark=plan.points[0].program.name if plan.comparing.axis == "job" else program.name,
        expected=len(standing.trials),
        failure=why,
        given_up=[trial.failures[-1].cause for trial in standing.trials if trial.state is TrialState.FAILED],
        extracted=[
            e.name for e in program.extract if e.better and not (e.output or is_setup(e.name, e.unit))
        ],
        skipped=point.skipped or untested,
        untested=untested,
        away=bool(point.away),
        infeasible="it ran out of GPU memory" if standing.outgrows_gpu else None,
        node_kind=point.node_kind,
        references=point.references,
        stopped=bool(point.stopped),
        parity=point.parity,
        asked=shape_of(point, plan.cluster),
        program=repr(
            (
                program.templates,
                list(program.env),
                program.setup,
                program.container,
                point.source,
                point.build,
                point.device,
            )
        ),
    )


def _beyond_trials(
    folder: SweepFolder, point: trials.MeasuredPoint, wrong: Sequence[WrongAnswer]
) -> list[Finding]:
    """Return the wrong answers that count, and that the finished trials' results do not show."""
    readings = [trial.reading for trial in point.trials]
    known = {series.benchmark for reading in readings for series in reading.series}
    known |= {finding.benchmark for reading in readings for finding in reading.findings}
    shown = {finding.benchmark for finding in point.wrong_answers}
    found: dict[str, Finding] = {}
    for answer in wrong:
        # A log may call a benchmark otherwise than the results do, and then any of them may be meant.
        name = answer.finding.benchmark if answer.finding.benchmark in known or not readings else ""
        if not answer.replaced and name not in shown:
            found.setdefault(name, Finding(name, Status.WRONG, with_log(folder, answer)))
    return list(found.values())


def _trial(
    folder: SweepFolder, plan: Plan, point: Point, trial: TrialStatus, conditions: SweepConditions
) -> trials.MeasuredTrial:
    attempt = trial.attempt
    assert attempt
    reading = _reading(folder, point, attempt) if attempt.files else _printed(folder, point, attempt)
    named = {"device_name": reading.device_name} if reading.device_name else {}
    place: str | None = (
        f"{plan.id}.{attempt.submission}.{attempt.index}.{attempt.restart}.{attempt.iteration}"
    )
    chain = chain_of(trial.attempts, attempt)
    if attempt.resumed:  # it ran in no one round
        earlier = [_of_segment(folder, point, each) for each in chain[:-1]]
        reading, place = segments.joined(earlier, reading, point.program.extract), None
        attempt = replace(
            attempt,
            wall_time=segments.total_seconds(chain),
            peak_memory=max(each.peak_memory or 0 for each in chain),
            usage=segments.total_use(chain),
            nodes=tuple(sorted({node for each in chain for node in each.nodes})),
        )
    of_process = _of_the_process(attempt, reading)
    is_small = any(s.metric == "peak_memory" and s.values[0] < LARGEST_WRAPPER for s in of_process)
    return trials.MeasuredTrial(
        iteration=attempt.iteration,
        reading=replace(reading, series=[*reading.series, *of_process]),
        memory_is_hidden=is_small and not attempt.peak_memory_exact,
        round=place,
        retest=max((n for first, n in point.retests.items() if first <= attempt.iteration), default=0),
        provenance={**attempt.provenance, **reading.versions, **named},
        **conditions.of(point, trial, attempt, first=chain[0].number),
    )


def _reading(folder: SweepFolder, point: Point, attempt: Attempt) -> Reading:
    from analysis.readers import read_files

    path = folder.attempt(attempt.task, attempt.number)
    reading = read_files([path / name for name in attempt.files], point.program.extract)
    if reading.refusals and not (reading.series or reading.outputs):
        raise InputError(reading.refusals[0])  # its wall time must not be judged in their place
    edited = [name for name, size in attempt.files.items() if os.path.getsize(path / name) != size]
    notes = [f"{short(path / name)} was changed after its trial ended" for name in edited]
    return replace(
        reading,
        warnings=[*(private.masked(warning, point) for warning in reading.warnings), *notes],
        findings=[replace(found, reason=private.masked(found.reason, point)) for found in reading.findings],
    )


def _of_segment(folder: SweepFolder, point: Point, attempt: Attempt) -> Reading:
    """What an earlier segment of a trial has left, if anything."""
    try:
        return read_results(find_results(point, folder.attempt(attempt.task, attempt.number))[0], point)
    except OSError:  # it was killed before it had a log
        return Reading()


def _printed(folder: SweepFolder, point: Point, attempt: Attempt) -> Reading:
    """The standard output in which an older worker, with fewer readers, saw no results."""
    if attempt.wrong is not None or point.program.read or point.program.extract:
        return Reading()
    from analysis.readers import read_files

    reading = read_files([standard_output(folder.attempt(attempt.task, attempt.number))])
    return Reading(reading.series, outputs=reading.outputs)


def _of_the_process(attempt: Attempt, reading: Reading) -> list[Series]:
    """Wall time and peak memory, unless the program reports its own. They gate only if nothing else does."""
    if attempt.skipped:
        return []
    gates = not any(series.better and series.gates for series in reading.series)
    memory_gates = gates and attempt.peak_memory_exact
    own = [
        Series("", "wall_time", "s", Better.LOWER, [attempt.wall_time or 0.0], gates=gates),
        Series("", "peak_memory", "B", Better.LOWER, [attempt.peak_memory or 0], gates=memory_gates),
    ]
    taken = {series.metric for series in reading.series if not series.benchmark}
    return [series for series in own if series.metric not in taken and series.values[0]]


def _stopped(situation: Situation) -> list[str]:
    labels: dict[str, list[str]] = defaultdict(list)
    for standing in situation.points:
        if (reason := standing.point.stopped) and not situation.plan.comparing.best:  # a ranking shows it
            labels[reason].append(standing.point.label)
    return [f"Stopped early, since {reason}: {listed(names)}." for reason, names in labels.items()]


def _unverified(situation: Situation, points: Sequence[trials.MeasuredPoint]) -> Iterator[str]:
    unverified: dict[str, list[Point]] = defaultdict(list)
    for standing, measured in zip(situation.points, points, strict=True):
        device = standing.point.device
        ran = {a.iteration for t in standing.trials if (a := t.attempt) and not a.skipped}
        if device and any(
            t.iteration in ran and not verified(device, t.reading.device) for t in measured.trials
        ):
            unverified[device].append(standing.point)
    for device, found in sorted(unverified.items()):
        # Where only a benchmark's own logs are read, its user has nowhere to report a device.
        reads_json = any(glob.endswith((".json", "*")) for p in found for glob in p.program.read or [RESULT])
        advice = ' Have it write "device" in result.json.' if reads_json else ""
        yield (
            f"device={device} is unverified for {count(len(found), 'point')}: the program did not "
            f"report its device.{advice}"
        )


def _changed(folder: SweepFolder, plan: Plan) -> list[str]:
    sources = {point.source for point in plan.points if point.source}
    changed = sorted({path for source in sources for path in changed_outside(folder, source)})
    if not changed:
        return []
    names = ", ".join(map(short, changed[:5])) + (f" and {len(changed) - 5} more" if len(changed) > 5 else "")
    return [f"Changed after launch, and linked, not frozen, so trials may have read either version: {names}."]
