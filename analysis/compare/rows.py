"""Drafts the rows of one variant against its baseline: one for each benchmark, metric and size of either."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from analysis.compare import conditions, mixtures
from analysis.compare.contrasts import Contrast, Means, Runs
from analysis.compare.resolution import COARSE_CLOCK, lone_run_noise, resolve
from analysis.compare.samples import Key, Metric, Sample, Side, kind
from analysis.compare.size_curves import SUMMARISED, summaries
from analysis.model.measurements import Better, Status
from analysis.model.results import Verdict
from analysis.model.trials import Origin, Question
from analysis.readers.direction import is_score, is_timing


class RowHeading(NamedTuple):
    """What one row measures."""

    benchmark: str
    size: int | None
    metric: str
    unit: str
    better: Better | None
    gates: bool


class RowDraft(NamedTuple):
    """A row that awaits the verdict on its `contrast`, or that has none and is already settled."""

    heading: RowHeading
    baseline: Sample | None = None
    variant: Sample | None = None
    contrast: Contrast | None = None
    verdict: Verdict | None = None
    reason: str | None = None
    label: str | None = None  # what the values stand for, whatever the verdict


@dataclass(slots=True)
class Pairing:
    """One variant beside its baseline. With no `baseline`, the variant's values are only listed."""

    baseline: Side | None
    variant: Side
    question: Question
    name: str  # equal for the pairings of one variant, whatever their other parameters
    matches: dict[tuple[Sequence[Origin], Sequence[Origin]], conditions.Match] = field(default_factory=dict)

    def drafts(self) -> list[RowDraft]:
        """Return a draft for each benchmark, metric and size that either side has or lacks."""
        sides = [side for side in (self.baseline, self.variant) if side]
        keys = {key: None for side in sides for key in side.metrics}
        drafts = [draft for key in keys for draft in self._metric(key)]
        measured = {benchmark for benchmark, _ in keys}
        unmeasured = {name: None for side in sides for name in side.absent if name and name not in measured}
        for name in unmeasured or ([] if drafts else [self.variant.benchmark]):
            side = self.variant if name in self.variant.absent or not drafts else sides[0]
            verdict, reason = self._absence(side, name, "no measurements")
            drafts.append(
                RowDraft(RowHeading(name, None, "", "", None, True), verdict=verdict, reason=reason)
            )
        return drafts

    def _metric(self, key: Key) -> Iterator[RowDraft]:
        ours = self.baseline.metrics.get(key) if self.baseline else None
        theirs = self.variant.metrics.get(key)
        clash = None
        if ours and theirs:
            converted = theirs.converted(ours.unit) if ours.layout == theirs.layout else None
            if converted is None:
                clash = f"not comparable: it has {kind(theirs)}, and the baseline {kind(ours)}"
            elif None not in (ours.better, theirs.better) and ours.better is not theirs.better:
                clash = f"not comparable: {theirs.better} is better here, and {ours.better} in the baseline"
            ours, theirs = (None, theirs) if clash else (ours, converted)
        model = ours or theirs
        assert model is not None
        benchmark, name = key
        sides = [metric.samples if metric else {} for metric in (ours, theirs)]
        summed_up = list(_summaries(name, ours, theirs))
        for summary, unit, a, b in summed_up:
            heading = RowHeading(
                benchmark, None, summary, unit, model.better, self._gates(model, summary, name)
            )
            yield self._draft(heading, a, b, clash, curve=True)
        gates, label = self._gates(model, name), _label(ours, theirs)
        sizes = sorted({*sides[0], *sides[1]}, key=lambda size: -1 if size is None else size)
        if theirs is None:  # a curve that is absent is said to be so once, not at every size
            sizes = [] if summed_up else [None]
        for size in sizes:
            heading = RowHeading(benchmark, size, name, model.unit, model.better, gates)
            draft = self._draft(
                heading, sides[0].get(size), sides[1].get(size), clash, curve=size is not None
            )
            yield draft._replace(label=label) if label and size is None else draft

    def _gates(self, metric: Metric, *names: str) -> bool:
        chosen = self.question.metrics
        return metric.gates if chosen is None else any(name in chosen for name in names)

    def _draft(
        self, heading: RowHeading, ours: Sample | None, theirs: Sample | None, clash: str | None, curve: bool
    ) -> RowDraft:
        verdict, reason = None, None
        if clash:
            verdict, reason = Verdict.MISSING, clash
        elif self.baseline and not (ours and theirs):
            what = f"only the {'variant' if theirs else 'baseline'} has it"
            lacking = self.baseline if theirs else self.variant
            verdict, reason = self._absence(lacking, heading.benchmark, what)
        elif ours and theirs and heading.better:
            if min(*ours.values, *theirs.values) >= 0:
                return self._contrasted(heading, heading.better, ours, theirs, curve)
            verdict, reason = Verdict.UNSURE, "a negative value gives no ratio"
        return RowDraft(heading, ours, theirs, None, verdict, reason)

    def _contrasted(
        self, heading: RowHeading, better: Better, ours: Sample, theirs: Sample, curve: bool
    ) -> RowDraft:
        match, noise = self._match(ours, theirs), self.question.device_noise
        steps, mean_steps, coarse = resolve(ours, theirs, heading.metric, heading.unit, better)
        label = None
        if coarse and (ours.means or theirs.means):
            ours, theirs, steps = ours.by_means(), theirs.by_means(), mean_steps
            label = COARSE_CLOCK
        a, b = ours, theirs
        if match.pairs:
            first, second = zip(*match.pairs, strict=True)
            a, b = ours.taken(first), theirs.taken(second)
        means = None
        if (a.means or b.means) and min((*a.means, *b.means)) > 0:
            means = Means(a.means or a.values, b.means or b.values, mean_steps)
        # Counts and bytes hardly drift, and would hide the drift of the timings.
        suite = self.name, heading.gates, is_timing(heading.metric, heading.unit)
        contrast = Contrast(
            a.values,
            b.values,
            better,
            heading.metric,
            heading.gates,
            paired=bool(match.pairs),
            steps=steps,
            device_noise=max(match.apart * noise, lone_run_noise(a, b)),
            shown=(ours.median, theirs.median) if curve else None,
            runs=None if match.pairs else Runs(suite, noise),
            means=means,
            mixture=None if is_score(heading.metric, heading.unit) else _mixture(ours, theirs, coarse),
            hides_memory=heading.metric == "peak_memory" and self._memory_is_hidden(),
        )
        return RowDraft(heading, ours, theirs, contrast, label=label)

    def _memory_is_hidden(self) -> bool:
        sides = filter(None, (self.baseline, self.variant))
        return any(trial.memory_is_hidden for side in sides for trial in side.point.trials)

    def _match(self, ours: Sample, theirs: Sample) -> conditions.Match:
        assert self.baseline is not None
        origins = ours.origins, theirs.origins
        match = self.matches.get(origins)
        if match is None:
            match = conditions.match(self.baseline.point.trials, self.variant.point.trials, *origins)
            if ours.of_one_trial or theirs.of_one_trial:  # their processes did not take turns
                match = replace(match, pairs=(), stranded=0)
            self.matches[origins] = match
        return match

    def in_rounds(self) -> bool:
        """Return whether the points' trials are paired. This speaks for rows with no contrast."""
        if self.baseline is None:
            return False
        return bool(conditions.match_all(self.baseline.point.trials, self.variant.point.trials).pairs)

    def _absence(self, side: Side, benchmark: str, what: str) -> tuple[Verdict, str]:
        if benchmark in side.absent:
            status, reason = side.absent[benchmark]
        elif side.metrics:
            status, reason = Status.MISSING, ""
        elif side.problems:
            status, reason = Status.MISSING, side.problems[0]
        else:  # a point that was skipped as a whole, under whatever name
            status, reason = next(iter(side.absent.values()), (Status.MISSING, ""))
        if reason and side is self.baseline:
            reason = f"baseline: {reason}"
        return Verdict(status.value), reason or what


def _mixture(ours: Sample, theirs: Sample, coarse: bool) -> str | None:
    """What shows that the repeats are not all of one thing, if anything. A coarse clock's ticks do not."""
    if not coarse and (levels := theirs.levels or ours.levels):
        return (
            f"the repeats spread widely or fall in separate groups, {levels[-1] / levels[0]:.3g} times apart"
        )
    if ratio := mixtures.lone_change(ours.repeats, theirs.repeats):
        return f"some repeats are {ratio:.3g} times the baseline's in every trial, unlike the others"
    return None


def _label(ours: Metric | None, theirs: Metric | None) -> str | None:
    before, after = (metric.label if metric else None for metric in (ours, theirs))
    if before in (None, after):
        return after
    return "; ".join(filter(None, [after, f"the baseline's is {before}"]))


def unmatched_metrics(sides: Sequence[Side], chosen: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the chosen names that no side has, and the names that there are."""
    known = {name for side in sides for _, name in side.metrics}
    curves = {n for side in sides for (_, n), metric in side.metrics.items() if None not in metric.samples}
    known |= {summary for summary, source in SUMMARISED.items() if source in curves}
    return [name for name in chosen if name not in known], sorted(known)


def _summaries(
    name: str, ours: Metric | None, theirs: Metric | None
) -> Iterator[tuple[str, str, Sample | None, Sample | None]]:
    """Both sides' summaries, over the sizes that they have in common."""
    present = [metric.samples for metric in (ours, theirs) if metric]
    sizes = [size for size in present[0] if size is not None and size in present[-1]]
    first, second = (
        {(s.metric, s.unit): s.sample for s in summaries(name, metric, sizes)} if metric else {}
        for metric in (ours, theirs)
    )
    for key in first | second:
        yield *key, first.get(key), second.get(key)
