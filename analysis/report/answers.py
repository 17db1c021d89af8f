"""The questions that a report opens with. "No" is said only of what was checked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from analysis.model.labels import plain, point_label
from analysis.model.results import Comparison, Row, SizeRange, Verdict
from analysis.report import formatting, links, overview, wrong_answers
from analysis.report.contents import Example, KeyAnswer, Report, Tone
from analysis.report.shortening import names_in, shortener
from analysis.report.studies.tables import study_tables

MAX_EXAMPLES = 3
MAX_WHERE, MAX_WHAT = 90, 200  # characters


def answer(report: Report) -> list[KeyAnswer]:
    """Answer whether anything is slower, is wrong, failed or is faster, after a study's own question."""
    answers = _answers(report)
    names = [example.where for each in answers for example in each.examples]
    names += (point_label(point.params) for point in report.points)
    short = shortener([*names_in(report.comparison), *names], MAX_WHERE)

    def brief(example: Example) -> Example:
        return Example(short(example.where), formatting.shorten(example.what, MAX_WHAT), example.link)

    return [replace(each, examples=list(map(brief, each.examples))) for each in answers]


def _answers(report: Report) -> list[KeyAnswer]:
    comparison = report.comparison
    rows = [row for row in comparison.rows if row.gates]
    own = [table.answer for table in study_tables(comparison, 4) if table.answer]
    if comparison.question.is_study or (own and comparison.question.axis is None):
        return [*reversed(own), _wrong(report), _failed(report, rows)]
    return [
        *own,
        _change(comparison, rows, Verdict.SLOWER),
        _wrong(report),
        _failed(report, rows),
        _change(comparison, rows, Verdict.FASTER),
    ]


def _change(comparison: Comparison, rows: Sequence[Row], verdict: Verdict) -> KeyAnswer:
    question, counts = f"Anything {verdict}?", overview.tally(rows)
    judged = sum(counts[each] for each in (Verdict.FASTER, Verdict.SLOWER, Verdict.SAME, Verdict.UNSURE))
    bad_news = verdict is Verdict.SLOWER
    if not judged:
        no_axis = comparison.question.axis is None
        why = "There is no axis to compare along." if no_axis else "No row has a speed-up."
        return KeyAnswer(question, Tone.QUIET, "Not compared", why)
    if not counts[verdict]:
        return _with_other_rows(_no_change(comparison, rows, verdict, judged), comparison, verdict)

    changed = [row for row in rows if row.verdict is verdict]
    detail = f"{len(changed):,} of {formatting.count(judged, 'row')}"
    if len({row.benchmark for row in rows}) > 1:
        detail += f", in {formatting.count(len({row.benchmark for row in changed}), 'benchmark')}"
    examples = _largest_changes(comparison, changed, verdict)
    question = f"Anything {overview.verdict_words(changed)}?"
    return KeyAnswer(question, Tone.BAD if bad_news else Tone.GOOD, "Yes", f"{detail}.", examples)


def _no_change(comparison: Comparison, rows: Sequence[Row], verdict: Verdict, judged: int) -> KeyAnswer:
    question, counts, bad_news = f"Anything {verdict}?", overview.tally(rows), verdict is Verdict.SLOWER
    undecided = [f"{counts[v]:,} {v}" for v in (Verdict.UNSURE, Verdict.MISSING, Verdict.WRONG) if counts[v]]
    total = formatting.count(counts.total() - counts[Verdict.SKIPPED], "row")
    if not undecided:
        return KeyAnswer(question, Tone.GOOD if bad_news else Tone.QUIET, "No", f"None of {total}.")
    stopping, cleared = comparison.question.stopping, sum(row.cleared for row in rows)
    if bad_news and stopping and len(undecided) == 1 and 0 < cleared == counts[Verdict.UNSURE]:
        short = f"Not by more than {100 * (stopping.fail_over or 0):g}%"
        return KeyAnswer(question, Tone.GOOD, short, "Smaller changes were not looked for.")
    short = "None found" if judged > counts[Verdict.UNSURE] else "Cannot tell"
    return KeyAnswer(
        question, Tone.DOUBT if bad_news else Tone.QUIET, short, f"Of {total}: {', '.join(undecided)}."
    )


def _with_other_rows(answer: KeyAnswer, comparison: Comparison, verdict: Verdict) -> KeyAnswer:
    """No gating row has changed in this way, but the table below may show others that have."""
    others = [row for row in comparison.rows if row.verdict is verdict]
    if not others:
        return answer
    found = f"{len(others):,} {overview.verdict_words(others)}"
    return replace(
        answer,
        tone=Tone.DOUBT if verdict is Verdict.SLOWER else answer.tone,
        short="No gating row" if answer.short == "No" else answer.short,
        detail=f"{answer.detail} Among those that cannot fail a command: {found}.",
        examples=_largest_changes(comparison, others, verdict),
    )


def _largest_changes(comparison: Comparison, changed: Sequence[Row], verdict: Verdict) -> list[Example]:
    ranges = [item for item, _ in overview.largest_in_ranges(comparison) if item.verdict is verdict]
    found: list[Row | SizeRange] = [*ranges, *overview.outside(changed, ranges)]
    found.sort(key=lambda item: item.speedup or 1, reverse=verdict is Verdict.FASTER)

    def example(item: Row | SizeRange) -> Example:
        what = formatting.metric(item) if isinstance(item, Row) else formatting.span(item)
        return Example(
            formatting.where(comparison, item),
            f"{formatting.speedup(item.speedup)} {what}",
            links.to_row(item),
        )

    return _few(map(example, found))


def _with_reasons(comparison: Comparison, rows: Sequence[Row], verdict: Verdict) -> list[Example]:
    """The first rows that have this verdict, each with its reason."""
    return _few(
        Example(formatting.where(comparison, row), plain(row.reason or ""), links.to_row(row))
        for row in rows
        if row.verdict is verdict
    )


def _wrong(report: Report) -> KeyAnswer:
    question, comparison, parity = "Anything wrong?", report.comparison, report.comparison.parity
    section = "outputs" if parity else "results"

    def outputs(agrees: bool | None) -> list[Example]:
        return _few(
            Example(
                formatting.where(comparison, item), formatting.parity_detail(comparison, item), "#outputs"
            )
            for item in parity
            if item.agrees is agrees
        )

    if comparison.question.carried_status == 1:
        return KeyAnswer(
            question, Tone.BAD, "Yes", "In the comparison that this one confirms.", (), "warnings"
        )
    differing = outputs(False)
    reported = wrong_answers.reported(report, MAX_EXAMPLES - bool(differing))
    if reported or overview.is_wrong(comparison):
        examples = [*reported, *differing][:MAX_EXAMPLES] or _with_reasons(
            comparison, comparison.rows, Verdict.WRONG
        )
        return KeyAnswer(question, Tone.BAD, "Yes", "A wrong answer gets no speed-up.", examples, section)
    if doubts := outputs(None):
        return KeyAnswer(question, Tone.DOUBT, "Cannot tell", "", doubts, section)
    if parity:
        names = formatting.shorten(", ".join(dict.fromkeys(plain(item.output) for item in parity)), 80)
        detail = f"The outputs agree in {formatting.count(len(parity), 'check')}: {names}."
        if any(item.could_hide for item in parity):
            hiding = (
                Example(formatting.where(comparison, item), plain(item.reason or ""))
                for item in parity
                if item.could_hide
            )
            detail = f"{detail} The baseline does not replay."
            return KeyAnswer(question, Tone.DOUBT, "None found", detail, _few(hiding), section)
        if any(row.verdict is Verdict.MISSING for row in comparison.rows):
            return KeyAnswer(
                question, Tone.DOUBT, "None found", f"{detail} Some results are missing.", (), section
            )
        return KeyAnswer(question, Tone.GOOD, "No", detail, (), section)
    return KeyAnswer(question, Tone.QUIET, "Not checked", "No outputs were compared.")


def _failed(report: Report, rows: Sequence[Row]) -> KeyAnswer:
    question, comparison = "Anything failed?", report.comparison
    if report.failures:
        failed = len({point_label(each.params) for each in report.failures})
        detail = f"{failed:,} of {formatting.count(max(len(report.points), failed), 'point')}."
        examples = _few(
            Example(point_label(each.params), plain(each.cause), f"#failure-{number}")
            for number, each in enumerate(report.failures, 1)
        )
        return KeyAnswer(question, Tone.BAD, "Yes", detail, examples, "failures")
    trials = formatting.count(sum(len(point.trials) for point in report.points), "trial")
    if report.running:
        return KeyAnswer(question, Tone.DOUBT, "Not so far", f"Still running; {trials} done.")
    points = [point for point in report.points if not (comparison.ranking and point.infeasible)]
    examples = _few(Example(point_label(p.params), plain(p.failure)) for p in points if p.failure)
    missing = _with_reasons(comparison, rows, Verdict.MISSING)
    examples = examples or _few(
        Example(point_label(p.params), plain(p.untested)) for p in points if p.untested
    )
    short = any(len(p.trials) < (p.expected or 0) and not p.skipped for p in points)
    if examples or missing or short or comparison.exit_status == 3:
        section = "warnings" if comparison.warnings else "results"
        return KeyAnswer(
            question, Tone.BAD, "Incomplete", "Results are missing.", examples or missing, section
        )
    return KeyAnswer(
        question, Tone.GOOD, "No", f"{trials} of {formatting.count(len(points), 'point')} finished."
    )


def _few(examples: Iterable[Example]) -> list[Example]:
    """The first examples, with one for each place."""
    chosen: dict[str, Example] = {}
    for example in examples:
        chosen.setdefault(example.where, example)
        if len(chosen) == MAX_EXAMPLES:
            break
    return list(chosen.values())
