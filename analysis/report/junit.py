"""The comparison as JUnit XML, which is red exactly when the exit status is not 0."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from xml.etree import ElementTree

from analysis.compare.comparison import fails
from analysis.model.labels import plain, point_label
from analysis.model.results import Comparison, Row, Verdict
from analysis.report import advice, formatting, overview
from analysis.report.contents import Report, Tone
from analysis.report.studies.tables import study_tables

MAX_TAIL = 4000  # characters
MAX_TAILS = 100  # later failures only name their log


class _Result(StrEnum):
    PASSED = "passed"
    FAILURE = "failure"  # goes with exit status 1
    ERROR = "error"  # goes with 3, or with 1 where both apply
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class _TestCase:
    group: str
    name: str
    result: _Result
    message: str
    body: str = ""


def to_junit(report: Report) -> str:
    """Return the report as JUnit XML, with a test case for each row, output and failed point."""
    comparison = report.comparison
    allowed = {0: (), 1: (_Result.FAILURE, _Result.ERROR)}.get(comparison.exit_status, (_Result.ERROR,))
    cases = list(_cases(report))
    if allowed and not any(case.result is allowed[0] for case in cases):
        warnings = "\n".join(map(plain, comparison.warnings[:20]))
        cases.append(
            _TestCase("comparison", "exit status", allowed[0], overview.outcome(comparison), warnings)
        )

    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=plain(report.title))
    counts: Counter[_Result] = Counter()
    for case in cases:
        result = case.result if case.result in (_Result.PASSED, *allowed) else _Result.SKIPPED
        counts[result] += 1
        element = ElementTree.SubElement(suite, "testcase", classname=case.group, name=case.name)
        if result is _Result.PASSED:
            ElementTree.SubElement(element, "system-out").text = case.message
        else:
            ElementTree.SubElement(element, result.value, message=case.message).text = (
                case.body or case.message
            )
    if comparison.warnings:
        ElementTree.SubElement(suite, "system-err").text = "\n".join(map(plain, comparison.warnings))
    for element in (root, suite):
        element.set("tests", str(len(cases)))
        element.set("failures", str(counts[_Result.FAILURE]))
        element.set("errors", str(counts[_Result.ERROR]))
    suite.set("skipped", str(counts[_Result.SKIPPED]))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _cases(report: Report) -> Iterator[_TestCase]:
    comparison = report.comparison
    for table in study_tables(comparison, 20):
        if answer := table.answer:
            result = {Tone.GOOD: _Result.PASSED, Tone.BAD: _Result.FAILURE}.get(answer.tone, _Result.SKIPPED)
            body = "\n".join([*table.findings, *table.paste, *map(": ".join, answer.examples)])
            yield _TestCase(
                table.name, answer.question, result, formatting.join(f"{answer.short}.", answer.detail), body
            )
    summed_up = {row.benchmark for row in comparison.rows if row.size is None and row.gates}
    for row in comparison.rows:
        result = _result(comparison, row)
        # Thousands of passing sizes would bury the rest.
        if row.size is None or row.benchmark not in summed_up or result in (_Result.FAILURE, _Result.ERROR):
            name = formatting.join(
                point_label(row.params),
                formatting.variant(comparison, row.variant),
                formatting.metric(row),
            )
            yield _TestCase(plain(row.benchmark) or "benchmark", name or "result", result, _message(row))
    for item in comparison.parity:
        name = formatting.join(
            point_label(item.params),
            formatting.variant(comparison, item.variant),
            plain(item.output),
        )
        result = {True: _Result.PASSED, False: _Result.FAILURE, None: _Result.SKIPPED}[item.agrees]
        yield _TestCase(
            "outputs",
            name,
            result,
            f"{formatting.agreement(item)}: {formatting.parity_detail(comparison, item)}",
        )
    for index, failure in enumerate(report.failures):
        tail = formatting.plain_lines(failure.tail)[-MAX_TAIL:] if index < MAX_TAILS else ""
        body = f"{tail}\n\nlog: {plain(failure.log)}\n{advice.as_text(failure.advice)}"
        message = plain(f"{failure.cause}: {failure.detail}")
        yield _TestCase("points", point_label(failure.params) or "point", _Result.ERROR, message, body)


def _result(comparison: Comparison, row: Row) -> _Result:
    if fails(row, comparison.question.fail_over):
        return _Result.FAILURE
    if row.verdict is Verdict.MISSING:
        return _Result.ERROR if row.gates else _Result.SKIPPED
    return _Result.SKIPPED if row.verdict is Verdict.SKIPPED else _Result.PASSED


def _message(row: Row) -> str:
    baseline, value = formatting.quantities(row.unit, row.baseline_value, row.value)
    parts = [formatting.verdict(row)] if row.verdict else []
    if row.speedup is not None:
        bounds = "" if row.low is None else f" ({formatting.interval(row.low, row.high)})"
        parts.append(formatting.speedup(row.speedup) + bounds)
    if row.value is not None:
        parts.append(value if row.baseline_value is None else f"{value} against {baseline}")
    if row.reason:
        parts.append(plain(row.reason))
    return "; ".join(parts)
