"""Answers a question of any kind: a comparison or a study, with the references that its points have."""

from collections.abc import Sequence
from dataclasses import replace

from analysis.compare.comparability import MIXED_CODE, ran_several_codes
from analysis.compare.comparison import compare
from analysis.errors import InputError
from analysis.model.results import Comparison
from analysis.model.studies import Check
from analysis.model.trials import Goal, MeasuredPoint, Question
from analysis.studies.fleet import fleet_of, fleet_status
from analysis.studies.limits import worst_status
from analysis.studies.nodes import node_rows, nodes_of
from analysis.studies.outputs import CheckedOutputs, check_outputs, unchecked_differences
from analysis.studies.ranking import rank
from analysis.studies.references import check_references
from analysis.studies.scaling import scaling_rows

MAX_PROBLEMS = 20


def answer(points: Sequence[MeasuredPoint], question: Question) -> Comparison:
    """Return the comparison, or for a study its result beside a plain list of the values."""
    if question.is_study:
        outputs = check_outputs(points, question)
        points, found = outputs.points, _study(outputs, question)
    else:
        found = compare(points, question)
    if not any(point.references for point in points):
        return found
    rows, status = check_references([_excused(point, question) for point in points])
    if found.fleet:
        failed = {n for row in rows if row.verdict is Check.FAIL for n in nodes_of(row.params, question)}
        found = replace(found, fleet=replace(found.fleet, past_reference=sorted(failed)))
    return _with(replace(found, references=rows), status)


def _with(found: Comparison, status: int, *warnings: str) -> Comparison:
    status = worst_status([found.exit_status, status])
    return replace(found, exit_status=status, warnings=[*found.warnings, *warnings])


def _excused(point: MeasuredPoint, question: Question) -> MeasuredPoint:
    """A point that the study itself accounts for, marked as skipped so that it is no gap."""
    why = point.untested or (question.best and point.infeasible)
    return replace(point, skipped=why, failure=None, trials=()) if why and not point.wrong_answers else point


def _study(outputs: CheckedOutputs, question: Question) -> Comparison:
    points = outputs.points
    found = compare([_excused(point, question) for point in points], Question(metrics=question.metrics))
    found = replace(found, question=replace(question, axis=None, baseline=None), parity=outputs.checks)
    found = _with(found, 3 if outputs.problems else 0, *outputs.problems[:MAX_PROBLEMS])
    if ran_several_codes(points):
        found = _with(found, 3, f"The points are not alike: {MIXED_CODE}.")
    found = _with(found, 0, *unchecked_differences(points, question))
    if question.best:
        return _with_ranking(found, outputs, question, question.best)
    if question.each:
        return _with_fleet(found, outputs, question)
    rows, status = scaling_rows(points, question)
    if not rows:
        return _with(found, 3, "There is no efficiency: no metric of speed gates. See compare.metrics.")
    return _with(replace(found, scaling=rows), status)


def _with_ranking(found: Comparison, outputs: CheckedOutputs, question: Question, goal: Goal) -> Comparison:
    try:
        ranking = rank(outputs.points, question, goal)
    except InputError as error:
        return _with(found, 3, f"The points are not ranked. {error}")
    if ran_several_codes(outputs.points):  # the change of code would pass for a parameter's effect
        ranking = replace(ranking, effects=[], complete=False)
    winner, warnings = ranking.winner, list(ranking.warnings)
    if winner and any(winner.params.items() <= point.params.items() for point in outputs.unchecked):
        warnings.append("The best point's outputs are not checked, since no point that they are held to ran.")
        ranking = replace(ranking, complete=False)
    return _with(replace(found, ranking=ranking), 0 if ranking.complete and winner else 3, *warnings)


def _with_fleet(found: Comparison, outputs: CheckedOutputs, question: Question) -> Comparison:
    fleet = fleet_of(node_rows(outputs.points, question))
    away = {node for point in outputs.points if point.away for node in nodes_of(point.params, question)}
    fleet = replace(fleet, away=sorted(away & fleet.untested.keys()))
    if outputs.disputed:
        ran = {node for point in outputs.points if point.trials for node in nodes_of(point.params, question)}
        fleet = replace(fleet, unsure=sorted(ran.difference(fleet.wrong)))
        advice = "Test more nodes, or hold the output against a compare.reference."
        found = _with(found, 1, f"The nodes' outputs disagree, and no answer has a clear majority. {advice}")
    return _with(replace(found, fleet=fleet), fleet_status(fleet, question.fail_over is not None))
