"""What programs reported as wrong themselves, whatever their outputs."""

from analysis.model.labels import plain, point_label
from analysis.model.results import Verdict
from analysis.report import formatting, links
from analysis.report.contents import Example, Report


def reported(report: Report, limit: int) -> list[Example]:
    """Return the first `limit` points that a program called wrong, each with its reason and its row."""
    comparison, axis = report.comparison, report.comparison.question.axis
    examples: list[Example] = []
    wrong = sorted(
        (row for row in comparison.rows if row.verdict is Verdict.WRONG), key=lambda r: not r.gates
    )
    for point in report.points:
        if len(examples) < limit and not point.skipped and (findings := point.wrong_answers):
            reason = findings[0].reason or "the program reported wrong"
            # A wrong baseline has no row of its own, and is named in those of its variants.
            rows = [row for row in wrong if reason in (row.reason or "")]
            own = [r for r in rows if {**r.params, **({axis: r.variant} if axis else {})} == point.params]
            row = next(iter(own or rows), None)
            link = links.to_row(row) if row else "#warnings"
            where = formatting.join(plain(findings[0].benchmark), point_label(point.params))
            examples.append(Example(where, plain(reason), link))
    return examples
