"""A comparison's warnings: each said once, with whom it concerns, and counted when there are many."""

from collections.abc import Collection, Iterator, Sequence

from analysis.compare import conditions, unjudged
from analysis.compare.comparability import Ruling, Screened
from analysis.compare.conditions import listed
from analysis.compare.medians import mean
from analysis.compare.parity import ParityCheck
from analysis.compare.rows import Pairing, RowDraft, unmatched_metrics
from analysis.compare.samples import Side
from analysis.model.labels import point_label
from analysis.model.measurements import Better
from analysis.model.results import Row, Verdict
from analysis.model.trials import LOOKS, MeasuredPoint, Question

MOST_OF_A_KIND = 20


class Notes:
    """Warnings as they are found, grouped by kind and by text."""

    def __init__(self) -> None:
        self._kinds: dict[str, dict[str, dict[str, None]]] = {}

    def add(self, kind: str, text: str, subject: str = "") -> None:
        """Note a text about `subject`. `kind` is a plural that stands for texts past `MOST_OF_A_KIND`."""
        self._kinds.setdefault(kind, {}).setdefault(text, {})[subject] = None

    def warnings(self) -> list[str]:
        """Return each text once, after the subjects that it concerns."""
        lines = []
        for kind, texts in self._kinds.items():
            for text, subjects in list(texts.items())[:MOST_OF_A_KIND]:
                who = listed([subject for subject in subjects if subject])
                lines.append(f"{who}: {text}" if who else text)
            if len(texts) > MOST_OF_A_KIND:
                lines.append(f"{len(texts) - MOST_OF_A_KIND} more {kind}")
        return lines


def note_metrics(notes: Notes, sides: Sequence[Side], question: Question) -> bool:
    """Note the metrics that were to gate and that no trial has. Return whether that is incomplete.

    It is if nothing is left to gate, and in the gate of a pull request, whose warnings nobody reads.
    """
    unknown, known = unmatched_metrics(sides, question.metrics) if question.metrics else ([], [])
    texts = [_unknown_metric("compare.metrics", name, known) for name in unknown if known]
    lacking = unmeasured_metrics(sides, question) if question.is_gate else []
    for text in (*texts, *lacking):
        notes.add("metrics", text)
    is_partial = question.is_gate and not lacking and _note_unmatched(notes, sides, question)
    return bool(lacking or is_partial or (texts and len(texts) == len(question.metrics or ())))


def _note_unmatched(notes: Notes, sides: Sequence[Side], question: Question) -> bool:
    """Note each point that ran and lacks a gating metric of its own job.extract. Say if there is any."""
    found = False
    for side in (side for side in sides if side.metrics and not side.absent):
        names = [n for n in side.point.extracted if question.metrics is None or n in question.metrics]
        for name in unmatched_metrics([side], names)[0]:
            text = (
                f"not checked: job.extract.{name} matched nothing; if it is gone for good, remove that "
                f"entry; if only some points have it, set job.extract.{name}.better to null in sweep.rules"
            )
            notes.add("rows that are not checked", text, point_label(side.point.params))
            found = True
    return found


def unmeasured_metrics(sides: Sequence[Side], question: Question, excused: Collection[str] = ()) -> list[str]:
    """Say which metrics were to gate that no side has, unless what was skipped or failed may have them."""
    key, names = "compare.metrics", question.metrics
    if names is None:
        key, names = "job.extract", list({name: None for side in sides for name in side.point.extracted})
    if not names or any(side.absent or not side.metrics for side in sides):
        return []
    unknown, known = unmatched_metrics(sides, [name for name in names if name not in excused])
    return [_unknown_metric(key, name, known) for name in unknown]


def _unknown_metric(key: str, name: str, known: Sequence[str]) -> str:
    return f"{key} names {name}, which no trial has; there are {listed(known, 12)}"


def note_gating(notes: Notes, rows: Sequence[Row], question: Question) -> None:
    """Note a limit that no row is held to, since it would pass any slowdown."""
    judged = [row for row in rows if row.verdict]
    if question.fail_over is None or question.metrics or not judged or any(row.gates for row in judged):
        return
    names = listed(list({row.metric: None for row in judged}))
    notes.add("metrics", f"no slowdown can fail, since no metric gates; name one in compare.metrics: {names}")


def note_unchecked(notes: Notes, rows: Sequence[Row], question: Question) -> bool:
    """Note the rows that were to be held to a limit, and could not be. Say if there is any.

    Noise alone leaves a row `unsure` without that. A slowdown must not pass for having used the budget up.
    """
    stopping, limit = question.stopping, question.fail_over
    if limit is None:
        return False
    until_settled = stopping is not None and stopping.fail_over is not None
    gating, found = [row for row in rows if row.gates and row.verdict], False
    none_ran = all(row.verdict is Verdict.SKIPPED for row in gating)
    for row in gating:
        is_lost = row.verdict is Verdict.SKIPPED and (none_ran or row.baseline_value is not None)
        why = None
        if row.is_negative:
            why = "a negative value gives no ratio; report a positive quantity, or choose compare.metrics"
        elif until_settled:
            why = "it was skipped" if is_lost and question.is_gate else _why_unchecked(row, limit)
        if why:
            who = " ".join(filter(None, [row.benchmark, point_label(row.params), row.metric]))
            notes.add("rows that are not checked", f"not checked against {100 * limit:g}%: {why}", who)
            found = True
    return found


def _why_unchecked(row: Row, limit: float) -> str | None:
    if row.verdict is not Verdict.UNSURE:
        return None
    if row.cleared:  # by ratios, in which a few times of 0 outweigh any slowdown
        has_zero = row.better is Better.LOWER and 0 in row.samples
        is_hidden = has_zero and mean(row.samples) > (1 + limit) * mean(row.baseline_samples)
        return "its mean is slower than that, though some trials gave 0" if is_hidden else None
    if row.looks_slower(limit) or _is_slower_in_all(row, 2 * limit):
        return "it looks slower than that, but is unsure"
    return f"it stopped before {LOOKS[0]} rounds" if row.n < LOOKS[0] and not row.settled else None


def _is_slower_in_all(row: Row, limit: float) -> bool:
    """Whether the plain means are past the limit. They count the outliers that the speed-up leaves out."""
    sides, is_rate = (row.baseline_samples, row.samples), row.better is Better.HIGHER
    if not all(side and min(side) > 0 for side in sides):
        return False
    before, after = (mean(side, is_rate) for side in sides)
    return (before / after if is_rate else after / before) > 1 + limit


def note_evidence(notes: Notes, rows: Sequence[Row], question: Question) -> None:
    """Note, once, what rows with separate evidence cannot show."""
    judged = [row for row in rows if row.low is not None]
    separate = sum(not row.paired for row in judged)
    if not separate:
        return
    which = "the sides" if separate == len(judged) else f"the sides of {separate} of {len(judged)} rows"
    text = (
        f"{which} ran separately, not in paired rounds, so a machine that was slower or faster throughout "
        "one run cannot be told from a change in the code"
    )
    if question.fail_over is not None:
        text += f"; a slowdown fails only if its whole interval is past {100 * question.fail_over:g}%"
    notes.add("limits of the evidence", text)


def note_side(notes: Notes, side: Side) -> bool:
    """Note one point's gaps and warnings, and return whether it is incomplete."""
    who = point_label(side.point.params)
    for text in side.problems:
        notes.add("gaps", text, who)
    for text in side.warnings:
        notes.add("warnings about the data", text, who)
    for text in conditions.mixed_versions(side.point.trials):
        notes.add("differences in versions", text, who)
    return bool(side.problems)


def note_comparability(
    notes: Notes, screened: Sequence[Screened], rulings: Sequence[tuple[MeasuredPoint, Ruling]]
) -> None:
    """Note retries, trials that were left out, and how each variant's conditions differ."""
    for each in screened:
        for text in filter(None, [each.obstacle, *each.notes]):
            notes.add("trials that cannot be compared", text, point_label(each.point.params))
        if each.retries:
            notes.add("points with retries", f"retries in {each.retries}", point_label(each.point.params))
    for variant, ruling in rulings:
        for text in ruling.notes:
            notes.add("differences in conditions", text, point_label(variant.params))


def note_case(
    notes: Notes, pairing: Pairing, drafts: Sequence[RowDraft], checks: Sequence[ParityCheck]
) -> bool:
    """Note what is amiss between a variant and its baseline, and return whether that is incomplete."""
    question = pairing.question
    who = point_label(pairing.variant.point.params)
    for check in checks:
        if check.parity.agrees is None and (check.incomplete or pairing.baseline):
            notes.add("unchecked outputs", f"parity is not established: {check.parity.reason}", who)
        for text in check.strays:
            notes.add("stray trials", text, who)
    _note_mixtures(notes, drafts, who)
    for text in unjudged.changes(drafts):
        notes.add("changes with no verdict", text, who)
    gaps = [draft for draft in drafts if draft.verdict is Verdict.MISSING]
    if pairing.baseline is None:
        if question.axis:
            notes.add("gaps", f"there is no other value of {question.axis} to compare with", who)
    else:
        for text in _gap_texts(pairing.baseline, pairing.variant, gaps):
            notes.add("gaps", text, who)
        _note_conditions(notes, pairing, pairing.baseline, who)
    is_partial = question.is_gate and _note_partial(notes, pairing.variant, drafts)
    return is_partial or any(check.incomplete for check in checks) or any(gap.heading.gates for gap in gaps)


def _note_partial(notes: Notes, variant: Side, drafts: Sequence[RowDraft]) -> bool:
    """Note each gating row that lacks some finished trials, which may be the slow ones. Say if any does."""
    done, found = len(variant.point.trials), False
    for draft in (d for d in drafts if d.contrast and d.heading.gates and d.heading.size is None):
        if draft.variant and (lacking := done - len({trial for trial, _ in draft.variant.origins})):
            who = [draft.heading.benchmark, point_label(variant.point.params), draft.heading.metric]
            text = f"not checked in full: {lacking} of {done} trials gave no usable value"
            notes.add("rows that are not checked", text, " ".join(filter(None, who)))
            found = True
    return found


def _note_mixtures(notes: Notes, drafts: Sequence[RowDraft], who: str) -> None:
    """Note each benchmark's first metric whose repeats are not all of one thing."""
    texts: dict[str, str] = {}
    for draft in drafts:
        if draft.contrast and draft.contrast.mixture:
            texts.setdefault(draft.heading.benchmark, f"{draft.heading.metric}: {draft.contrast.mixture}")
    for benchmark, text in texts.items():
        remedy = "if they measure different things, give each its own name"
        notes.add("benchmarks with unlike repeats", f"{benchmark} {text}; {remedy}".strip(), who)


def _gap_texts(baseline: Side, variant: Side, gaps: Sequence[RowDraft]) -> Iterator[str]:
    """What only one side has. A side with nothing at all has its own warning."""
    ours, theirs = ({name for name, _ in side.metrics} for side in (baseline, variant))
    if not (ours and theirs):
        return
    if ours.isdisjoint(theirs):
        yield "no benchmark is on both sides; they are matched by name, so name them alike"
    benchmarks: dict[str, list[RowDraft]] = {}
    for gap in gaps:
        benchmarks.setdefault(gap.heading.benchmark, []).append(gap)
    for benchmark, drafts in benchmarks.items():
        metrics = listed(list({d.heading.metric: None for d in drafts if d.heading.metric}))
        sizes = [d.heading.size for d in drafts if d.heading.size is not None]
        if len(sizes) == len(drafts):
            span = f"{min(sizes)} B" + (f" to {max(sizes)} B" if max(sizes) > min(sizes) else "")
            text = f"{benchmark} is compared on common sizes: only one side has {metrics} at {span}"
            yield text.strip()
        elif metrics:
            yield f"{benchmark or 'the job'} is not compared ({metrics}): {drafts[0].reason}"


def _note_conditions(notes: Notes, pairing: Pairing, baseline: Side, who: str) -> None:
    ours, theirs, question = baseline.point.trials, pairing.variant.point.trials, pairing.question
    matches = pairing.matches.values()
    if stranded := max((match.stranded for match in matches), default=0):
        count = "1 trial" if stranded == 1 else f"{stranded} trials"
        notes.add("stranded trials", f"left out of the pairing: {count} with no partner in the round", who)
    if noise := max((match.apart for match in matches), default=0.0) * question.device_noise:
        places = f"ran on {conditions.places(theirs)} and the baseline on {conditions.places(ours)}"
        notes.add(
            "sides on different nodes or GPUs",
            f"{places}, so intervals are widened by {noise * 100:.2g}%",
            who,
        )
        if question.can_pair:
            remedy = "pair the trials, as sweep.placement=paired does"
            notes.add("remedies", f"to compare without the noise of different nodes or GPUs, {remedy}")
