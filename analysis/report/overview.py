"""What a reader should see first: the order of rows, and the counts that sum them up."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from analysis.compare.comparison import fails
from analysis.model.labels import plain
from analysis.model.results import Comparison, Geomean, Parity, Row, SizeRange, Verdict
from analysis.model.studies import Check, NodeVerdict, ReferenceRow, ScalingRow
from analysis.report import formatting

ORDER = (
    Verdict.WRONG,
    Verdict.SLOWER,
    Verdict.MISSING,
    Verdict.FASTER,
    Verdict.UNSURE,
    Verdict.SAME,
    Verdict.SKIPPED,
    None,
)
CONFIRM = "To measure what is changed or unsure again, side by side:"
RANK = {verdict: rank for rank, verdict in enumerate(ORDER)}
BAD = frozenset({Verdict.WRONG, Verdict.SLOWER, Verdict.MISSING})


def urgency(item: Row | SizeRange) -> tuple[int, float]:
    """Return a sort key for bad news first, the worst slowdown on top. Other rows keep their order."""
    worst = item.speedup if item.verdict is Verdict.SLOWER and item.speedup else 0.0
    return RANK[item.verdict], worst


def fault(row: Row) -> tuple[str, str, str | None] | None:
    """Return the point and the reason, for a row that could not be judged."""
    lost = row.verdict in (Verdict.WRONG, Verdict.MISSING, Verdict.SKIPPED)
    return (repr(row.params), repr(row.variant), row.reason) if lost else None


def split(rows: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """Return the gating rows, and the others that do not just repeat a point's fault. Bad news is first."""
    gating = sorted((row for row in rows if row.gates), key=urgency)
    told = set(map(fault, gating)) - {None}
    others = [row for row in rows if not row.gates and fault(row) not in told]
    return gating, sorted(others, key=lambda row: row.verdict not in BAD)


def pick(rows: Sequence[Row], limit: int) -> list[Row]:
    """Return the rows most worth showing, in their order. Among faster ones, the largest gains stay."""
    if len(rows) <= limit:
        return list(rows)

    def worth(index: int) -> tuple[int, float]:
        row = rows[index]
        return RANK[row.verdict], -abs(math.log(row.speedup)) if row.speedup and row.speedup > 0 else 0.0

    return [rows[index] for index in sorted(sorted(range(len(rows)), key=worth)[:limit])]


def outside(rows: Sequence[Row], ranges: Sequence[SizeRange]) -> list[Row]:
    """Return the rows that are not already summed up by a range of faster or slower sizes."""
    spans: dict[tuple[str, str, str, Verdict | None], list[SizeRange]] = defaultdict(list)
    for item in ranges:
        spans[formatting.subject(item), item.metric, repr(item.variant), item.verdict].append(item)

    def covered(row: Row) -> bool:
        if row.size is None or row.verdict not in (Verdict.FASTER, Verdict.SLOWER):
            return False
        near = spans.get((formatting.subject(row), row.metric, repr(row.variant), row.verdict), ())
        return any(item.first <= row.size <= item.last for item in near)

    return [row for row in rows if not covered(row)]


def largest_in_ranges(comparison: Comparison) -> list[tuple[SizeRange, Row]]:
    """Return each range of gating sizes with its row that changed most."""
    curves = defaultdict(list)
    for row in comparison.rows if comparison.ranges else ():
        if row.size is not None and row.gates and row.speedup:
            curves[formatting.subject(row), row.metric, repr(row.variant)].append(row)
    found = []
    for item in comparison.ranges:
        curve = curves[formatting.subject(item), item.metric, repr(item.variant)]
        if rows := [row for row in curve if item.first <= (row.size or 0) <= item.last]:
            found.append((item, max(rows, key=lambda row: abs(math.log(row.speedup or 1)))))
    return found


def headline_rows(comparison: Comparison, rows: Sequence[Row], limit: int) -> list[Row]:
    """Return all these rows if they fit in `limit`, else the changed and failed ones with a few others."""
    if len(rows) <= limit:
        return list(rows)
    summed_up = {row.benchmark for row in comparison.rows if row.size is None and row.gates}
    rows = _without_plain_sizes(outside(rows, comparison.ranges), summed_up)
    # One crash takes all of a benchmark's metrics with it, and a dead variant all benchmarks.
    absent: dict[tuple[str, str], Row] = {}
    for row in rows:
        if row.verdict in (Verdict.WRONG, Verdict.MISSING) and (row.gates or not summed_up):
            absent.setdefault((formatting.subject(row), repr(row.variant)), row)
    kept = set(map(id, pick(list(absent.values()), limit // 3)))
    rows = [row for row in rows if row.verdict not in (Verdict.WRONG, Verdict.MISSING) or id(row) in kept]
    news = sum(row.verdict not in (Verdict.UNSURE, Verdict.SAME, Verdict.SKIPPED) for row in rows)
    return pick(rows, min(limit, news + limit // 4))


def _without_plain_sizes(rows: Sequence[Row], summed_up: set[str]) -> list[Row]:
    """Leave out the single sizes of benchmarks that have a summary, unless they add bad news to it."""
    told = {(row.benchmark, row.verdict) for row in rows if row.size is None}
    return [
        row
        for row in rows
        if row.size is None
        or row.benchmark not in summed_up
        or (row.gates and row.verdict is Verdict.SLOWER)
        or (row.gates and row.verdict in BAD and (row.benchmark, row.verdict) not in told)
    ]


def parity_order(items: Iterable[Parity]) -> list[Parity]:
    """Sort checks of outputs: those that differ, those in doubt, then those that agree."""
    return sorted(items, key=lambda item: {False: 0, None: 1, True: 2}[item.agrees])


def tally(rows: Iterable[Row]) -> Counter[Verdict]:
    """Count the verdicts of the gating rows."""
    return Counter(row.verdict for row in rows if row.verdict and row.gates)


def tally_text(rows: Iterable[Row]) -> str:
    """Spell the tally, as in `1 slower, 5 same`."""
    judged = sorted((row for row in rows if row.verdict and row.gates), key=lambda row: RANK[row.verdict])
    return ", ".join(f"{count:,} {word}" for word, count in Counter(map(formatting.verdict, judged)).items())


def verdict_words(rows: Iterable[Row]) -> str:
    """Spell the verdicts that occur in these rows, as in `slower or larger`."""
    return " or ".join(
        sorted(dict.fromkeys(map(formatting.verdict, rows)), key=lambda word: word not in ORDER)
    )


def variants(comparison: Comparison) -> list[str]:
    """Return the variants' names, in the order of the rows."""
    if comparison.question.axis is None:
        return []
    return list(dict.fromkeys(plain(row.variant) for row in comparison.rows))


def question_text(comparison: Comparison, short: Callable[[str], str] = str) -> str:
    """Say what was compared, as in "pipeline: opt against orig, 5 trials a side". `short` cuts names."""
    question, names = comparison.question, list(map(short, variants(comparison)))
    counts = {row.n for row in comparison.rows}
    if question.axis is not None:
        counts |= {row.n_baseline for row in comparison.rows}
    counts.discard(0)
    trials = formatting.count(max(counts), "trial") if counts else ""
    if len(counts) > 1:
        trials = f"{min(counts)} to {trials}"
    if question.is_study:
        study = "ranking" if question.best else "study of every node" if question.each else "scaling study"
        return f"A {study}, with {trials} a point" if trials else f"A {study}, with no values"
    if question.axis is None:
        return f"Values over {trials}, with no axis to compare along" if trials else "No values"
    sides = (
        ", ".join(names)
        if 0 < len(", ".join(names)) <= 32 or len(names) == 1
        else formatting.count(len(names), "variant")
    )
    text = f"{plain(question.axis)}: {sides} against {short(plain(question.baseline))}"
    return f"{text}, {trials} a side" if trials else text


def is_wrong(comparison: Comparison) -> bool:
    """Return whether any output differs or any row is wrong."""
    differs = any(item.agrees is False for item in comparison.parity)
    return differs or any(row.verdict is Verdict.WRONG for row in comparison.rows)


def geomeans(comparison: Comparison) -> list[Geomean]:
    """Return the geometric means worth showing: those of a gating metric over more than two benchmarks."""
    gating = {row.metric for row in comparison.rows if row.gates}
    return [mean for mean in comparison.geomeans if mean.benchmarks > 2 and mean.metric in gating]


def outcome(comparison: Comparison) -> str:
    """Say why the exit status is not 0. The text is empty when it is."""
    if comparison.exit_status == 0:
        return ""
    if (
        comparison.exit_status != 1
        and (ranking := comparison.ranking)
        and ranking.complete
        and not ranking.winner
    ):
        return "Incomplete: there is no winner"
    if comparison.exit_status != 1:
        held: list[ReferenceRow | ScalingRow] = [*comparison.references, *comparison.scaling]
        is_unsure = any(row.unchecked and row.verdict is Check.UNSURE for row in held)
        unchecked = ", or could not be held to their limit" if is_unsure else ""
        return f"Incomplete: some results are missing{unchecked}"
    causes = ["wrong outputs"] if is_wrong(comparison) or comparison.question.carried_status == 1 else []
    limit = comparison.question.fail_over
    if failing := [row for row in comparison.rows if row.verdict is Verdict.SLOWER and fails(row, limit)]:
        causes.append(f"{verdict_words(failing)} by more than {100 * (limit or 0):g}%")
    causes += study_failures(comparison)
    return f"Failed: {' and '.join(causes)}" if causes else "Failed"


def study_failures(comparison: Comparison) -> list[str]:
    """Say which limits of a study, or which references, make the exit status 1."""
    question, nodes = comparison.question, comparison.fleet.rows if comparison.fleet else ()
    causes = []
    if question.min_efficiency and any(row.verdict is Check.FAIL for row in comparison.scaling):
        causes.append(f"efficiency below {100 * question.min_efficiency:g}%")
    if question.fail_over is not None and any(row.verdict is NodeVerdict.SLOWER for row in nodes):
        causes.append("slow nodes")
    if any(row.verdict is Check.FAIL for row in comparison.references):
        causes.append("worse than a reference")
    return causes
