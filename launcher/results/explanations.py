"""Turns the finished trials of a sweep of `launcher explain` into explanations."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from analysis.compare.comparison import compare
from analysis.errors import InputError
from analysis.model.labels import point_label
from analysis.model.profiles import ExplainedRow, Explanation, ProfiledTrial, RawFile
from analysis.model.results import Verdict
from analysis.model.trials import MeasuredPoint, MeasuredTrial
from analysis.profiles.explanation import explain
from launcher.messages import count, short
from launcher.results import profile_files
from launcher.results.explained_rows import is_of
from launcher.results.loading import SweepResults, measure
from launcher.scheduler.reconcile import Situation
from launcher.scheduler.states import PointTrials, TrialState
from launcher.scheduler.view import SweepView, inspect_sweep
from launcher.sweep.plan import Point, identity
from launcher.sweep.profiling import ProfilerKind


@dataclass(slots=True)
class _ProfiledPoint:
    """One point's trials with their profiles, and what is amiss with the others."""

    measured: MeasuredPoint
    trials: list[ProfiledTrial] = field(default_factory=list)
    files: list[RawFile] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read(view: SweepView, situation: Situation) -> list[Explanation]:
    """Return the explanation of each row that a sweep of profiled trials was made for."""
    results = measure(view, situation, profiled=True)
    question, profiling = results.plan.comparing, results.plan.profiling
    assert profiling
    points = [_profiled(results, *each) for each in zip(situation.points, results.points, strict=True)]
    explanations = []
    for row in profiling.rows:
        variant = next(point for point in points if is_of(row, point.measured, question))
        baseline = next(
            p for p in points if is_of(replace(row, variant=question.baseline), p.measured, question)
        )
        explanations.append(_explanation(results, row, baseline, variant))
    return explanations


def show(explanations: Sequence[Explanation], as_json: bool) -> int:
    """Print explanations, and return their exit status."""
    from analysis.report.explanations import document, terminal

    status = 0 if all(explanation.complete for explanation in explanations) else 3
    if as_json:
        print(document.to_json(explanations, status).rstrip(), flush=True)
    else:
        terminal.show(explanations)
    return status


def show_nothing(why: str, status: int, as_json: bool) -> int:
    """Print why nothing was profiled, and return `status`."""
    from analysis.report.explanations import document

    print(document.to_json([], status, [why]).rstrip() if as_json else why)
    return status


def for_report(explained: SweepResults) -> list[Explanation]:
    """Return a sweep's newest explanation of each row by each profiler, unless its code has changed."""
    versions = set(map(_version, explained.plan.points))
    newest: dict[object, Explanation] = {}
    for folder in explained.folder.profiled():
        try:
            view, situation = inspect_sweep(folder)
            variants = [s.point for s in situation.points if not _is_baseline(situation, s.point)]
            if situation.settled and versions.issuperset(map(_version, variants)):
                for found in read(view, situation):
                    sides = identity(found.params), found.axis, repr(found.baseline), repr(found.variant)
                    if found.complete or (sides, found.profiler) not in newest:
                        newest[sides, found.profiler] = found
        except (InputError, OSError):
            continue  # `launcher explain` names the damage, and the sweep's own results are whole
    return list(newest.values())


def _version(point: Point) -> tuple[str | None, str | None]:
    return point.source.digest if point.source else None, point.build


def _is_baseline(situation: Situation, point: Point) -> bool:
    question = situation.plan.comparing
    return repr(point.params[question.axis or ""]) == repr(question.baseline)


def _profiled(results: SweepResults, standing: PointTrials, measured: MeasuredPoint) -> _ProfiledPoint:
    profiling, point = results.plan.profiling, standing.point
    assert profiling
    found, reasons = _ProfiledPoint(measured), Counter[str]()
    empty = ""
    attempts = [
        trial.attempt for trial in standing.trials if trial.state is TrialState.DONE and trial.attempt
    ]
    for attempt, trial in zip(attempts, measured.trials, strict=True):
        paths = profile_files.raw_files(
            profiling.kind, results.folder.attempt(attempt.task, attempt.number), attempt
        )
        found.files += [RawFile(p, _is_baseline(results.situation, point), attempt.iteration) for p in paths]
        if profiling.kind is ProfilerKind.COMMAND:
            continue
        try:
            ranks = profile_files.read_ranks(results.folder, results.plan, point, attempt)
            if found.trials and ranks.keys() != found.trials[0].ranks.keys():
                raise profile_files.NoProfile("it has the profiles of other ranks than the first trial")
        except profile_files.NoProfile as reason:
            reasons[str(reason)] += 1
            empty = str(reason) if isinstance(reason, profile_files.EmptyProfile) else empty
            continue
        if profiling.kind is not ProfilerKind.TORCH:
            trial = _with_wall_time(trial, max(profile.seconds for profile in ranks.values()))
        found.trials.append(ProfiledTrial(trial, ranks))
    label = point_label(point.params)
    if profiling.kind is ProfilerKind.PY_SPY and 0 < reasons[empty] <= len(attempts) / 4:
        missed = count(reasons.pop(empty), "trial")
        found.notes = [f"{label}: py-spy missed {missed}, as it can on a busy node. The others are used."]
    if found.trials and (seen := len(found.trials[0].ranks)) < point.resources.ranks:
        found.notes.append(
            f"{label}: only {seen} of its {point.resources.ranks} ranks left a profile, "
            "so a change in another is not seen."
        )
    found.faults = [f"{label} has no profile of {count(n, 'trial')}: {why}." for why, n in reasons.items()]
    if measured.failure:
        found.faults.append(
            f"{label} lacks {count(len(standing.trials) - len(attempts), 'trial')}: {measured.failure}"
        )
    if found.trials:
        found.measured = replace(measured, trials=[trial.measured for trial in found.trials])
    return found


def _with_wall_time(trial: MeasuredTrial, seconds: float) -> MeasuredTrial:
    """The worker's own wall time includes the profiler's start, and its writing."""
    series = [
        replace(each, values=[seconds])
        if each.metric == "wall_time" and each.values == [trial.seconds]
        else each
        for each in trial.reading.series
    ]
    return replace(trial, reading=replace(trial.reading, series=series))


def _explanation(
    results: SweepResults, row: ExplainedRow, baseline: _ProfiledPoint, variant: _ProfiledPoint
) -> Explanation:
    question, profiling = results.plan.comparing, results.plan.profiling
    assert profiling
    assert question.axis
    comparison = compare([baseline.measured, variant.measured], question)
    wrong = next((each for each in comparison.rows if each.verdict is Verdict.WRONG), None)
    faults = [*baseline.faults, *variant.faults]
    files = [*baseline.files, *variant.files]
    notes = [*baseline.notes, *variant.notes, *results.warnings]
    if any(".cut." in file.path.name for file in files) and profiling.kind is ProfilerKind.TORCH:
        notes.append("Only the first 1,000 timed blocks of each trial were profiled.")
    begun = Explanation(
        row.params,
        question.axis,
        question.baseline,
        row.variant,
        profiling.name,
        warnings=[*faults, *notes],
        files=files,
        complete=not (faults or wrong),
    )
    if wrong:
        finding = f"A profiled trial gave a wrong answer, so no time is compared: {wrong.reason}"
        return replace(begun, findings=[finding])
    wanted = row.benchmark, row.size, row.metric
    again = next(
        (each for each in comparison.rows if (each.benchmark, each.size, each.metric) == wanted), None
    )
    if not faults and not (again and again.value is not None and again.baseline_value is not None):
        lacking = (
            f"Under {profiling.name} the program did not give {row.metric}, so it may not have run as it did."
        )
        begun = replace(begun, warnings=[lacking, *begun.warnings], complete=False)
    if profiling.kind is ProfilerKind.COMMAND:
        place = short(results.folder.trials)
        finding = f"{profiling.name} left {count(len(files), 'file')} beside the logs in {place}."
        return replace(begun, findings=[finding, *(short(file.path) for file in files[:10])])
    if again and again.reason and (again.verdict is not Verdict.UNSURE or again.low is None):
        begun = replace(begun, warnings=[*begun.warnings, f"Under {profiling.name}: {again.reason}"])
    return explain(begun, row, again, baseline.trials, variant.trials)
