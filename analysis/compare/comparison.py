"""Compares measured points, and gives the rows, checks of outputs, warnings and exit status."""

import gc
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from statistics import geometric_mean
from typing import Any

from analysis.compare import comparability, conditions, parity, usage
from analysis.compare.contrasts import Contrast, Judgement
from analysis.compare.looks import Criteria
from analysis.compare.rows import Pairing, RowDraft, RowHeading
from analysis.compare.samples import Side, collect
from analysis.compare.settling import judge_look
from analysis.compare.size_curves import size_ranges
from analysis.compare.verdicts import judge
from analysis.compare.warnings import (
    Notes,
    note_case,
    note_comparability,
    note_evidence,
    note_gating,
    note_metrics,
    note_side,
    note_unchecked,
)
from analysis.errors import InputError
from analysis.model.labels import point_label
from analysis.model.results import Comparison, Geomean, Row, Verdict, verdict_word
from analysis.model.trials import MeasuredPoint, Question


@dataclass(frozen=True, slots=True)
class _Group:
    """Points that differ only in the axis, and in what is zipped with it."""

    baseline: Side | None
    variants: Sequence[Side]


@dataclass(frozen=True, slots=True)
class _Case:
    """One variant of one group, before the verdicts."""

    params: Mapping[str, Any]
    variant: Any
    pairing: Pairing
    drafts: Sequence[RowDraft]
    checks: Sequence[parity.ParityCheck]
    wrong: Mapping[str, str]  # the reason, by benchmark
    ruling: comparability.Ruling

    @property
    def contrasts(self) -> list[Contrast]:
        """The rows to judge. A wrong answer is not judged, so it costs the other rows no power."""
        return [d.contrast for d in self.drafts if d.contrast and d.heading.benchmark not in self.wrong]


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause garbage collection: rows hold no cycles, and the search takes a quarter of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_collector_paused()
def compare(points: Sequence[MeasuredPoint], question: Question) -> Comparison:
    """Compare each point with the one that has the baseline's value on the axis and its other parameters."""
    screened = [comparability.screen(point) for point in points]
    by_point = {id(each.point): each for each in screened}
    groups = _groups([each.point for each in screened], question)
    cases = [case for group in groups for case in _cases(group, question, by_point)]
    rows_by_case = _judged_rows(cases, question)
    rows = list(chain(*rows_by_case))
    sides = [side for group in groups for side in (group.baseline, *group.variants) if side]

    notes = Notes()
    wrong = _note_wrong_answers(notes, sides, cases)
    _note_causes(notes, cases, rows_by_case)
    note_evidence(notes, rows, question)
    incomplete = _note_gaps(notes, sides, cases, question)
    note_comparability(notes, screened, [(case.pairing.variant.point, case.ruling) for case in cases])
    note_gating(notes, rows, question)
    incomplete |= note_unchecked(notes, rows, question) or question.carried_status == 3
    # Rows of the old code and rows of the new may all pass, though neither code would.
    if (is_mixed := comparability.ran_several_codes(points)) and question.fail_over is not None:
        notes.add("gaps", f"the sweep as a whole cannot pass, since {comparability.MIXED_CODE}")
        incomplete = True
    alike = (rows for case, rows in zip(cases, rows_by_case, strict=True) if not case.ruling.mixes_code)
    failed = wrong or question.carried_status == 1 or any(fails(row, question.fail_over) for row in rows)
    return Comparison(
        question,
        rows,
        parity=[check.parity for case in cases for check in case.checks],
        ranges=list(chain(*map(size_ranges, rows_by_case))),
        geomeans=[] if is_mixed else _geomeans(list(alike)),
        warnings=notes.warnings(),
        exit_status=1 if failed else 3 if incomplete else 0,
        usage=[use for side in sides if (use := usage.point_use(side.point))],
    )


def fails(row: Row, fail_over: float | None) -> bool:
    """Return whether this row alone makes the exit status 1."""
    if row.verdict is not Verdict.SLOWER or not row.gates or fail_over is None:
        return row.verdict is Verdict.WRONG
    # Between separate runs a part of the estimate may be the machine's, so the interval's near end counts.
    speedup = row.speedup if row.paired else row.high or row.speedup
    return speedup is None or speedup * (1 + fail_over) < 1  # no ratio: from or to 0


def identity(value: Any) -> str:
    """Return a key for a JSON value. Unlike ==, it tells 1, 1.0 and True apart."""
    return json.dumps(value, sort_keys=True, default=str)


def _groups(points: Sequence[MeasuredPoint], question: Question) -> list[_Group]:
    axis = question.axis
    if axis is None:
        return [_Group(None, [collect(p, p.benchmark)]) for p in points]
    if points:
        _check_baseline(points, axis, question.baseline)
    members: dict[str, dict[str, MeasuredPoint]] = {}
    for point in points:
        group = members.setdefault(identity(question.shared(point.params)), {})
        value = identity([point.params.get(key) for key in question.moving_with(axis)])
        if value in group:
            raise InputError(f"two points have {point_label(point.params)}; give each its own parameters")
        group[value] = point
    groups, wanted = [], identity(question.baseline)
    for group in members.values():
        place = next((key for key, point in group.items() if identity(point.params.get(axis)) == wanted), "")
        first = group.get(place) or next(iter(group.values()))
        baseline = group.pop(place, None) or MeasuredPoint(
            {**first.params, axis: question.baseline}, (), failure="never run"
        )
        # Unnamed series take the baseline's name, so that they meet when the axis is the job itself.
        sides = [collect(point, first.benchmark) for point in (baseline, *group.values())]
        groups.append(_Group(sides[0] if group else None, sides[1:] or sides))
    return groups


def _check_baseline(points: Sequence[MeasuredPoint], axis: str, baseline: Any) -> None:
    """Raise InputError unless the axis was swept and some point has the baseline's value on it."""
    if not any(axis in point.params for point in points):
        swept = ", ".join({name: None for point in points for name in point.params}) or "nothing"
        raise InputError(f"the axis {axis} was not swept; choose from what was: {swept}")
    values, wanted = {identity(point.params.get(axis)): None for point in points}, identity(baseline)
    if wanted not in values:
        choices = conditions.listed(list(values), 12)
        raise InputError(f"no point has the baseline {axis}={wanted}; choose from {choices}")


def _cases(
    group: _Group, question: Question, screened: Mapping[int, comparability.Screened]
) -> Iterator[_Case]:
    """Lay each variant of a group against its baseline. `screened` is by the id of each point."""
    baseline = group.baseline
    references = {}
    if baseline and _ran(baseline):
        tolerances = {name: baseline.point.parity.get(name, own) for name, own in question.parity.items()}
        references = parity.references(baseline.point.trials, tolerances)
    for side in group.variants:
        variant = side.point.params.get(question.axis) if question.axis else None
        params = {name: value for name, value in side.point.params.items() if name != question.axis}
        ruling = comparability.Ruling()
        if baseline and baseline.point.trials and side.point.trials:
            ruling = comparability.rule(
                screened[id(baseline.point)], screened[id(side.point)], question.axis or ""
            )
        checks = [
            parity.check(references[name], repeats, params, variant)
            if references and not ruling.obstacle
            else parity.check_alone(repeats, params, variant)
            for name in (question.parity if _ran(side) else ())
            for repeats in [parity.gather(name, side.point.trials)]
        ]
        if baseline and ruling.mixes_code and question.axis not in comparability.CHOOSES_CODE:
            checks = [parity.within_one_code(c, baseline.point.trials, side.point.trials) for c in checks]
        pairing = Pairing(baseline, side, question, identity(variant))
        drafts = _refused(pairing.drafts(), ruling.obstacle) if ruling.obstacle else pairing.drafts()
        names = {draft.heading.benchmark for draft in drafts}
        wrong = {name: reason for name in names if (reason := _why_wrong(pairing, checks, name))}
        yield _Case(params, variant, pairing, drafts, checks, wrong, ruling)


def _refused(drafts: Sequence[RowDraft], obstacle: str) -> list[RowDraft]:
    """The drafts, with each one that awaits a verdict made `missing`."""
    return [
        draft._replace(contrast=None, verdict=Verdict.MISSING, reason=obstacle) if draft.contrast else draft
        for draft in drafts
    ]


def _why_wrong(pairing: Pairing, checks: Sequence[parity.ParityCheck], benchmark: str) -> str | None:
    """Why a benchmark's answer is wrong, if it is. Outputs that disagree spoil every benchmark."""
    if own := pairing.variant.wrong_in(benchmark):
        return own
    baseline = pairing.baseline
    # Where neither side has numbers, no other row would show the baseline's wrong answer.
    if (
        baseline
        and (reason := baseline.wrong_in(benchmark))
        and (_ran(pairing.variant) or not _ran(baseline))
    ):
        return f"the baseline is wrong: {reason}"
    return next((check.parity.reason for check in checks if check.parity.agrees is False), None)


def _ran(side: Side) -> bool:
    return bool(side.metrics) or any(trial.reading.outputs for trial in side.point.trials)


def _judged_rows(cases: Sequence[_Case], question: Question) -> list[list[Row]]:
    """Each case's rows, with false alarms controlled over all of them.

    Where cases stop one by one, each is judged alone on its share, so that no later trial of another can
    change the verdicts that it stopped on.
    """
    if question.stopping:
        alone = (judge_look(case.contrasts, question.threshold, question.stopping) for case in cases)
        judgements: Iterator[Judgement] = chain(*alone)
    else:
        judgements = iter(judge([c for case in cases for c in case.contrasts], Criteria(question.threshold)))
    return [list(_rows(case, judgements)) for case in cases]


def _rows(case: _Case, judgements: Iterator[Judgement]) -> Iterator[Row]:
    doubt, unsteady = _parity_doubts(case.checks)
    in_rounds = case.pairing.in_rounds()
    for heading, ours, theirs, contrast, verdict, reason, remark in case.drafts:
        speedup = low = high = needed = None
        settled, cleared = True, False
        values = ours.median if ours else None, theirs.median if theirs else None
        if heading.benchmark in case.wrong:
            verdict, reason = Verdict.WRONG, case.wrong[heading.benchmark]
        elif contrast:
            found = _qualified(next(judgements), doubt, unsteady, case.ruling)
            values = found.baseline_value, found.value
            speedup, low, high, verdict, reason, needed = found[2:8]
            reason = reason and _in_own_words(reason, heading)
            settled, cleared = found.settled, found.cleared
            if found.by_means and ours and theirs:
                ours, theirs = ours.by_means(), theirs.by_means()
        retries = case.ruling.retries if verdict else None
        if remark or retries:
            reason = "; ".join(filter(None, [reason, remark, retries]))
        a, b = ours.values if ours else (), theirs.values if theirs else ()
        counts = (len(contrast.baseline), len(contrast.variant)) if contrast else (len(a), len(b))
        yield Row(
            heading.benchmark,
            case.params,
            heading.size,
            heading.metric,
            heading.unit,
            heading.better,
            case.variant,
            *values,
            speedup,
            low,
            high,
            *counts,
            verdict,
            reason,
            heading.gates,
            paired=contrast.paired if contrast else in_rounds,
            baseline_samples=a,
            samples=b,
            needed=needed,
            settled=settled if case.pairing.question.stopping else None,
            cleared=cleared,
        )


def _in_own_words(reason: str, heading: RowHeading) -> str:
    """The reason for a verdict, with `larger` for `slower` and so on where the row is in bytes."""
    for verdict in (Verdict.FASTER, Verdict.SLOWER):
        reason = reason.replace(f" {verdict}", f" {verdict_word(verdict, heading.unit, heading.better)}")
    return reason


def _parity_doubts(checks: Sequence[parity.ParityCheck]) -> tuple[str | None, str | None]:
    """Why the outputs are not known to agree, and why the trials may even have done different work."""
    undecided = [check for check in checks if check.parity.agrees is None]
    doubt = next((check.parity.reason for check in undecided), None)
    if any(check.by_spread for check in checks):
        return doubt, None  # a series shows that the runs drift apart, and yet do the same work
    return doubt, next((check.parity.reason for check in undecided if not check.incomplete), None)


def _qualified(
    found: Judgement, doubt: str | None, unsteady: str | None, ruling: comparability.Ruling
) -> Judgement:
    """The judgement, made `unsure` where the outputs or the conditions cannot bear its verdict."""
    # Trials that give different answers may have done different work, so their times prove nothing.
    if found.verdict is Verdict.SLOWER and unsteady:
        found = found._replace(verdict=Verdict.UNSURE, reason=f"it looks slower, but {unsteady}")
    elif found.verdict is not Verdict.SLOWER and doubt:
        found = found._replace(verdict=Verdict.UNSURE, reason=doubt, needed=None, cleared=False)
    if withheld := ruling.withheld.get(found.verdict):
        return found._replace(verdict=Verdict.UNSURE, reason=withheld, cleared=False)
    return found


def _note_wrong_answers(notes: Notes, sides: Sequence[Side], cases: Sequence[_Case]) -> bool:
    """Note each wrong answer, and return whether there is any."""
    wrong = [(side, reason) for side in sides for reason in side.wrong.values()]
    wrong += [
        (case.pairing.variant, c.parity.reason or "")
        for case in cases
        for c in case.checks
        if c.parity.agrees is False
    ]
    for side, reason in wrong:
        notes.add("wrong answers", f"wrong: {reason}", point_label(side.point.params))
    return bool(wrong)


def _note_causes(notes: Notes, cases: Sequence[_Case], rows_by_case: Sequence[Sequence[Row]]) -> None:
    """Note each change that goes with waiting, or with lost CPUs."""
    for case, rows in zip(cases, rows_by_case, strict=True):
        baseline, variant = case.pairing.baseline, case.pairing.variant.point
        if baseline and (text := usage.explanation(baseline.point, variant, rows)):
            notes.add("changes that are not from computing", text, point_label(variant.params))


def _note_gaps(notes: Notes, sides: Sequence[Side], cases: Sequence[_Case], question: Question) -> bool:
    """Note what is amiss with each point and each case, and return whether the comparison is incomplete."""
    if not sides:
        notes.add("gaps", "there are no points to compare")
        return True
    faulty = [case for case in cases if case.ruling.new_fault and question.is_gate]
    for case in faulty:
        text = f"not checked in full: it {case.ruling.new_fault}"
        notes.add("rows that are not checked", text, point_label(case.pairing.variant.point.params))
    incomplete = [
        bool(faulty),
        note_metrics(notes, sides, question),
        question.fail_over is not None and any(case.ruling.mixes_code for case in cases),
        *(note_side(notes, side) for side in sides),
        *(note_case(notes, case.pairing, case.drafts, case.checks) for case in cases),
    ]
    return any(incomplete)


def _geomeans(cases: Sequence[Sequence[Row]]) -> list[Geomean]:
    """Each variant's mean speed-up by metric.

    Benchmarks may share processes, so the ends of their intervals are averaged, which holds regardless.
    """
    members: dict[tuple[str, str], list[Row]] = {}
    for rows in cases:
        variant = identity(rows[0].variant)
        for row in rows:
            if row.size is None and row.speedup:
                members.setdefault((variant, row.metric), []).append(row)
    found = []
    for rows in members.values():
        if len(rows) > 1:
            speedup = geometric_mean(row.speedup for row in rows if row.speedup)
            ends = [(row.low, row.high) for row in rows if row.low and row.high]
            low, high = (
                map(geometric_mean, zip(*ends, strict=True)) if len(ends) == len(rows) else (None, None)
            )
            found.append(Geomean(rows[0].variant, rows[0].metric, speedup, low, high, len(rows)))
    return found
