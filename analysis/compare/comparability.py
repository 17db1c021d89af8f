"""Decides, from the recorded conditions, whether two sets of trials may be compared.

`screen` looks at one point's trials, and `rule` at two screened points. A condition that was not recorded
is unknown, and changes no verdict.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from analysis.compare import conditions
from analysis.model.measurements import Status
from analysis.model.results import Verdict
from analysis.model.trials import MeasuredPoint, MeasuredTrial

SHORT_SHARE = 0.9  # of the time that the work is known to take; a retry below it is implausibly short
SHORT_SECONDS = 0.1  # a smaller shortfall is the noise of starting a process
LONG_SECONDS = 2  # an attempt that failed sooner has hardly begun its work
MIXED_CODE = "some trials ran the code as it was before --current-code; `resume --rerun` repeats them"
_HARDWARE = ("cpu", "device_name")
_CHOOSES_HARDWARE = ("cluster", "device", "partition", "constraint", "sbatch.")
CHOOSES_CODE = ("job.ref", "build.ref", "sweep")
_EVERY_VERDICT = (Verdict.SAME, Verdict.FASTER, Verdict.SLOWER, Verdict.UNSURE)


@dataclass(frozen=True, slots=True)
class Screened:
    """A point with only those of its trials that may be pooled."""

    point: MeasuredPoint
    asked: Mapping[str, str] = field(default_factory=dict)  # the resources that these trials asked for
    had: Mapping[str, str] = field(default_factory=dict)  # and those that they got
    obstacle: str | None = None  # why its values may be compared with nothing
    unreliable: str | None = None  # how it fails at times, by a fault of its own
    retries: str | None = None
    notes: Sequence[str] = ()
    ran_current_code: bool = False  # some trial did, whether or not it was left out


@dataclass(frozen=True, slots=True)
class Ruling:
    """The limits that the trials' conditions put on the verdicts of a variant against its baseline."""

    obstacle: str | None = None  # why there is no speed-up at all
    withheld: Mapping[Verdict, str] = field(default_factory=dict)  # verdicts that become `unsure`, and why
    retries: str | None = None  # of both sides; it belongs beside every verdict
    notes: Sequence[str] = ()
    mixes_code: bool = False  # so that nothing can be held to a limit
    new_fault: str | None = None  # how the variant fails at times, where the baseline never does


def screen(point: MeasuredPoint) -> Screened:
    """Leave out the trials that are unlike the rest of their point, and say what is amiss with the others."""
    if not any(trial.asked for trial in point.trials):
        return Screened(point, retries=_retries(point.trials))
    alike = _largest_alike(point)
    model = next((trial for trial in alike if trial.asked == point.asked), alike[0])
    notes = []
    if others := _without(point.trials, alike):
        notes.append(f"left out: {_trials(others)} with {conditions.contrast(others[0].had, model.had)}")

    obstacle = None
    short = _implausibly_short(alike)
    if short:
        why = (
            f"a retry took only {short[0].seconds:.3g} s, less than the work is known to take, "
            "so it may have gone on from a checkpoint outside its trial"
        )
        if len(short) < len(alike):
            notes.append(f"left out: {_trials(short)}, since {why}")
        elif len(alike) == 1:  # which gives no verdict in any case
            short, notes = [], [*notes, why]
        else:
            short, obstacle = [], f"{why}; launch again with a larger resources.time"
    if changed := sorted({path for trial in alike for path in trial.changed_files}):
        obstacle = f"the linked {conditions.listed(changed)} changed while the sweep ran; launch it again"

    # A wrong answer stays wrong, however its trial ran.
    left_out = [trial for trial in (*others, *short) if not _is_wrong(trial)]
    expected = point.expected and point.expected - len(left_out)
    kept = replace(point, trials=_without(point.trials, left_out), expected=expected) if left_out else point
    unreliable, retries = _unreliable(alike) or _cut_off(point), _retries(point.trials)
    ran_current_code = not all(trial.old_code for trial in point.trials)
    return Screened(kept, model.asked, model.had, obstacle, unreliable, retries, notes, ran_current_code)


def rule(baseline: Screened, variant: Screened, axis: str = "") -> Ruling:
    """Decide whether `variant` may be compared with `baseline`, and which verdicts must be withheld."""
    retries = None
    if baseline.retries or variant.retries:
        retries = f"retries: {variant.retries or 'none'}; in the baseline, {baseline.retries or 'none'}"
    obstacle = (
        _unintended(baseline, variant)
        or variant.obstacle
        or (baseline.obstacle and f"in the baseline, {baseline.obstacle}")
    )
    withheld = _unchecked_retries(variant, baseline, Verdict.FASTER)
    withheld |= _unchecked_retries(baseline, variant, Verdict.SLOWER)
    if baseline.unreliable:
        withheld |= dict.fromkeys((Verdict.SAME, Verdict.UNSURE), f"the baseline {baseline.unreliable}")
    if variant.unreliable:
        withheld |= dict.fromkeys((Verdict.SAME, Verdict.FASTER, Verdict.UNSURE), f"it {variant.unreliable}")
    if doubt := _at_other_times(baseline.point, variant.point):
        withheld |= dict.fromkeys(_EVERY_VERDICT, doubt)
    notes = list(conditions.version_changes(baseline.point.trials, variant.point.trials, axis == "job.ref"))
    if baseline.asked and variant.asked and not obstacle:
        if doubt := _not_as_asked(baseline, variant, axis) or _other_hardware(baseline, variant):
            withheld |= dict.fromkeys(_EVERY_VERDICT, doubt)
            notes.append(f"no verdict: {doubt}")
        else:
            notes += _shortfalls(baseline, variant)
            had = conditions.contrast(variant.had, baseline.had)
            if had and not axis.startswith(("resources.", "device")):
                notes.append(f"it had {had} as the baseline did; the speed-up includes that change")
    if mixes_code := not obstacle and _mixes_code(baseline, variant, axis):
        withheld |= dict.fromkeys(_EVERY_VERDICT, MIXED_CODE)
        notes.append(f"no verdict: {MIXED_CODE}")
    new_fault = None if baseline.unreliable else variant.unreliable
    obstacle = obstacle and f"not comparable: {obstacle}"
    return Ruling(obstacle, withheld, retries, notes, mixes_code, new_fault)


def ran_several_codes(points: Sequence[MeasuredPoint]) -> bool:
    """Return whether one sweep or ref has trials from both before and after a `resume --current-code`."""
    codes: dict[str, set[str | None]] = {}
    for point in points:
        version = repr([point.params.get(key) for key in CHOOSES_CODE])
        codes.setdefault(version, set()).update(trial.old_code for trial in point.trials)
    return any(len(ran) > 1 for ran in codes.values())


def _mixes_code(baseline: Screened, variant: Screened, axis: str) -> bool:
    """Whether the trials that count ran different code, beyond what the axis compares.

    A trial of the current code that does not count is enough, or the old code's verdict would pass for its.
    """
    first, second = baseline.point.trials, variant.point.trials
    if not any(trial.old_code for trial in (*first, *second)):
        return False
    if pairs := conditions.match_all(first, second).pairs:
        first, second = [first[i] for i, _ in pairs], [second[j] for _, j in pairs]
    ours, theirs = (
        {trial.old_code for trial in counted} | ({None} if side.ran_current_code else set())
        for side, counted in ((baseline, first), (variant, second))
    )
    return max(len(ours), len(theirs)) > 1 or (ours != theirs and axis not in CHOOSES_CODE)


def _largest_alike(point: MeasuredPoint) -> list[MeasuredTrial]:
    """The trials with equal resources: those that the point asks for now, or else the most trials."""
    groups: list[list[MeasuredTrial]] = []
    for trial in point.trials:
        alike = next((g for g in groups if g[0].had == trial.had), None)
        if alike is None:
            groups.append([trial])
        else:
            alike.append(trial)
    return max(groups, key=lambda group: (any(t.asked == point.asked for t in group), len(group)))


def _implausibly_short(trials: Sequence[MeasuredTrial]) -> list[MeasuredTrial]:
    """The retries that took clearly less than every first attempt of their code, or one that timed out."""
    retried = [trial for trial in trials if trial.earlier]
    first_attempts = _without(trials, retried) if retried else []

    def known_to_take(trial: MeasuredTrial) -> float:
        times = (first.seconds or 0.0 for first in first_attempts if first.old_code == trial.old_code)
        return min(times, default=_timed_out_after(trial))

    return [trial for trial in retried if _clearly_less(trial.seconds, known_to_take(trial))]


def _timed_out_after(trial: MeasuredTrial) -> float:
    """The longest time that the trial's work was given and did not finish in."""
    return max((a.seconds for a in trial.earlier if a.cause == "timeout" and a.same_work), default=0.0)


def _unchecked_retries(side: Screened, other: Screened, gain: Verdict) -> dict[Verdict, str]:
    """The verdicts that a side could owe to checkpoints, where it has no first attempt to hold retries to."""
    trials = side.point.trials
    if not all(trial.asked and trial.earlier for trial in trials):
        return {}
    own, theirs = (median(trial.seconds or 0.0 for trial in each.point.trials) for each in (side, other))
    lost, lost_by_other = (
        median(sum(attempt.seconds for attempt in trial.earlier) for trial in each.point.trials)
        for each in (side, other)
    )
    verdicts = []
    if _clearly_less(own, theirs) and lost - lost_by_other > (theirs - own) / 2:
        verdicts.append(gain)
    # A limit that was too low, and then raised, is no reason to doubt a time that matches the other side's.
    limits = all(
        attempt.cause == "memory" or (attempt.cause == "timeout" and attempt.seconds < own)
        for trial in trials
        for attempt in trial.earlier
    )
    if lost > max(LONG_SECONDS, own / 4) and not limits:
        verdicts.append(Verdict.SAME)
    whose = "its" if gain is Verdict.FASTER else "the baseline's"
    reason = (
        f"all {whose} trials are retries, which may have gone on from checkpoints outside them; "
        "one more iteration would show that"
    )
    return dict.fromkeys(verdicts, reason)


def _clearly_less(seconds: float | None, than: float) -> bool:
    return seconds is not None and seconds < min(SHORT_SHARE * than, than - SHORT_SECONDS)


def _unreliable(trials: Sequence[MeasuredTrial]) -> str | None:
    """A limit that is merely too low stops every trial, and their retries then need more than it gave."""
    hung = [trial for trial in trials if _clearly_less(trial.seconds, _timed_out_after(trial))]
    if hung:
        return f"hung in {len(hung)} of {len(trials)} trials, and only their retries were timed"
    killed = [trial for trial in trials if any(attempt.cause == "memory" for attempt in trial.earlier)]
    if 0 < len(killed) < len(trials):
        return (
            f"ran out of memory in {len(killed)} of {len(trials)} trials, and only their retries were timed"
        )
    return None


def _cut_off(point: MeasuredPoint) -> str | None:
    """A limit stops the slowest or largest trials, so those that finished are better than the point is."""
    for cause, what in (("timeout", "time"), ("memory", "memory")):
        if count := point.given_up.count(cause):
            planned = point.expected or len(point.trials) + len(point.given_up)
            return f"ran out of {what} in {count} of {planned} trials, and only the others were timed"
    return None


def _retries(trials: Sequence[MeasuredTrial]) -> str | None:
    retried = [trial for trial in trials if trial.earlier]
    if not retried:
        return None
    causes = Counter(attempt.cause for trial in retried for attempt in trial.earlier)
    named = ", ".join(f"{count} {cause}" for cause, count in causes.most_common())
    return f"{len(retried)} of {len(trials)} trials ({named})"


def _unintended(baseline: Screened, variant: Screened) -> str | None:
    """A difference in resources that the sweep does not ask for, as after a `resume` with other ones."""
    if not (baseline.asked and variant.asked):
        return None
    sides = baseline, variant
    names = [
        name
        for name in conditions.differing(baseline.had, variant.had)
        if any(side.asked.get(name) != side.point.asked.get(name) for side in sides)
    ]
    if not names:
        return None
    ours, theirs = (conditions.spelled(side.had, names) for side in sides)
    return f"it ran with {theirs} and the baseline with {ours}, which is not what the sweep asks for"


def _not_as_asked(baseline: Screened, variant: Screened, axis: str) -> str | None:
    """Equal requests were granted differently, or the very resource that is compared was not granted."""
    asked = conditions.differing(baseline.asked, variant.asked)
    if not asked and (had := conditions.contrast(variant.had, baseline.had)):
        return f"it had {had} as the baseline did, though both asked for the same"
    if axis.startswith("resources.") or baseline.point.program == variant.point.program:
        return next(_shortfalls(baseline, variant), None)
    return None


def _shortfalls(baseline: Screened, variant: Screened) -> Iterator[str]:
    """Where the sides are meant to differ, and one did not get what it asked for."""
    asked = conditions.differing(baseline.asked, variant.asked)
    for who, side in (("it", variant), ("the baseline", baseline)):
        if names := [name for name in asked if side.had.get(name, "none") != side.asked.get(name, "none")]:
            wanted, got = (conditions.spelled(resources, names) for resources in (side.asked, side.had))
            yield f"{who} asked for {wanted}, and had {got}"


def _at_other_times(baseline: MeasuredPoint, variant: MeasuredPoint) -> str | None:
    """One side went on after the other was stopped, so a machine's drift would pass for a difference."""
    fewer, more = sorted((baseline, variant), key=lambda point: len(point.trials))
    if not fewer.stopped or len(fewer.trials) == len(more.trials):
        return None
    if conditions.match_all(baseline.trials, variant.trials).pairs:  # only their common rounds count
        return None
    return "one side was stopped early, and the sides did not run in rounds, so they ran at other times"


def _other_hardware(baseline: Screened, variant: Screened) -> str | None:
    """Another model of CPU or GPU that nobody asked for. No allowance for noise covers that."""
    ours, theirs = baseline.point.trials, variant.point.trials
    asked = conditions.differing(baseline.asked, variant.asked)
    if (
        any(name.startswith(_CHOOSES_HARDWARE) for name in asked)
        or not conditions.match_all(ours, theirs).apart
    ):
        return None
    before, after = conditions.summary(ours), conditions.summary(theirs)
    for name in _HARDWARE:
        if name in before and name in after and before[name] != after[name]:
            return (
                f"it ran on {after[name]} and the baseline on {before[name]}; "
                "pair the trials, or choose one kind of node with resources.constraint"
            )
    return None


def _is_wrong(trial: MeasuredTrial) -> bool:
    return any(finding.status is Status.WRONG for finding in trial.reading.findings)


def _without(trials: Sequence[MeasuredTrial], others: Sequence[MeasuredTrial]) -> list[MeasuredTrial]:
    unwanted = set(map(id, others))
    return [trial for trial in trials if id(trial) not in unwanted]


def _trials(trials: Sequence[MeasuredTrial]) -> str:
    return "1 trial" if len(trials) == 1 else f"{len(trials)} trials"
