"""Says what two sides' profiles show, how much of the change that is, and what they cannot show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from analysis.compare.conditions import listed
from analysis.model.labels import plain, ratio
from analysis.model.profiles import (
    ExplainedRow,
    Explanation,
    FunctionChange,
    FunctionKind,
    Profile,
    ProfiledTrial,
)
from analysis.model.results import Row, Verdict
from analysis.profiles.functions import charged_to, function_changes, rank_changes, waits_for
from analysis.profiles.perf import UNKNOWN
from analysis.profiles.sides import FEWEST_TRIALS, SideDifference, Sides, mean_stacks
from analysis.profiles.stacks import is_wait

SIDE_BY_SIDE = 1.2  # profiles with this many seconds for each on the clock have threads that ran at once
WORTH_NAMING = 0.1  # the share of a trial from which a change that noise could hide is said
CHANGED = (Verdict.FASTER, Verdict.SLOWER)

_DIRECTIONS: dict[Verdict | None, int] = {Verdict.SLOWER: 1, Verdict.FASTER: -1}
_UNSEEN = {
    "perf": "asleep, waiting for a CPU or for storage, or on another node",
    "py-spy": "outside Python; try --with perf",
}


def explain(
    begun: Explanation,
    row: ExplainedRow,
    again: Row | None,
    baseline: Sequence[ProfiledTrial],
    variant: Sequence[ProfiledTrial],
) -> Explanation:
    """Fill in an explanation of `row`, which the profiled trials measured `again`."""
    findings = [*begun.findings, *_about_the_row(row, again, begun.profiler)]
    if min(len(baseline), len(variant)) < FEWEST_TRIALS:
        findings.append(
            f"No function is compared: that takes {FEWEST_TRIALS} profiled trials a side, and there are "
            f"{len(baseline)} and {len(variant)}."
        )
        return replace(begun, findings=findings, complete=False)
    sides = Sides.of(baseline, variant)
    if ranks := rank_changes(sides):
        sides = sides.renamed({f: f._replace(kind=FunctionKind.WAITING) for f in waits_for(sides, ranks[0])})
    functions, of_idle_threads = _without_idle_threads(function_changes(sides))
    changed = [change for change in functions if change.changed]
    explained, sentences = _about_the_whole(sides, functions, row, begun.profiler)
    return replace(
        begun,
        functions=functions,
        ranks=ranks,
        explained=explained,
        findings=[
            *findings,
            *sentences,
            *of_idle_threads,
            *_about_the_direction(changed, row),
            *_about_the_ranks(sides, ranks),
        ],
        warnings=[*begun.warnings, *_limits(sides, changed, begun.profiler)],
        baseline_stacks=mean_stacks(sides.baseline),
        stacks=mean_stacks(sides.variant),
    )


def _without_idle_threads(changes: list[FunctionChange]) -> tuple[list[FunctionChange], list[str]]:
    """An idle thread often just lives as long as its process, so it gets a row only if a wait changed too.

    A loop that polls is not known as a wait, so a sentence still names the idle threads that changed.
    """
    if any(c.changed and c.function.kind is FunctionKind.WAITING for c in changes):
        return changes, []
    rest = [change for change in changes if change.function.kind is not FunctionKind.IDLE]
    idle = [c for c in changes if c.changed and c.function.kind is FunctionKind.IDLE]
    names = listed([f"{plain(c.function.name)} ({_seconds(c.difference, '+')})" for c in idle])
    sentence = (
        f"Threads that use no CPU changed too: {names}. If the program polls for one of them, that thread is "
        "the cause; otherwise it only lasts as long as the program."
    )
    return rest, [sentence] if idle else []


def _about_the_row(row: ExplainedRow, again: Row | None, profiler: str) -> Iterator[str]:
    name = " ".join(
        filter(None, [plain(row.benchmark), plain(row.metric), f"at {row.size} B" if row.size else ""])
    )
    verdict = "unchanged" if row.verdict is Verdict.SAME else row.verdict
    under = f", and {_speedup(again)} under {profiler}" if again and again.speedup else ""
    yield f"{name} is {verdict} in the sweep: its speed-up is {_speedup(row)}{under}."
    if row.verdict not in CHANGED or (again and again.verdict is Verdict.WRONG):
        return
    if not (again and again.low and again.high and row.low and row.high):
        yield "The profiled trials give no interval for it, so they may not have the difference."
    elif again.low <= 1 <= again.high or (again.low > 1) != (row.verdict is Verdict.FASTER):
        if again.low > row.high or again.high < row.low:
            yield "Profiling removed the difference, or it does not repeat, so this does not explain it."
        else:
            yield "The profiled trials are too noisy to show the difference. More --rounds may help."
    elif (again.high < row.low) if again.low > 1 else (again.low > row.high):
        yield "Profiling removed a part of the difference."
    elif (again.low > 1.5 * row.high) if again.low > 1 else (1.5 * again.high < row.low):
        yield "The difference is far larger in the profiled trials, so they may show something else too."


def _speedup(row: ExplainedRow | Row) -> str:
    interval = f" ({ratio(row.low)} to {ratio(row.high)})" if row.low and row.high else ""
    return f"{ratio(row.speedup)}x{interval}" if row.speedup else "unknown"


def _about_the_whole(
    sides: Sides, functions: Sequence[FunctionChange], row: ExplainedRow, profiler: str
) -> tuple[float | None, list[str]]:
    """The share of the whole change that the changed functions make up, and sentences on it."""
    changed = [change for change in functions if change.changed]
    clock = sides.difference(lambda profile: [profile.seconds], sampled=False)
    sampled = sides.difference(lambda profile: [sum(profile.stacks.values())], sampled=False)
    working = sides.difference(lambda profile: [_working(profile)], sampled=False)
    named = {change.function for change in changed}
    if _is_side_by_side(sampled, clock):  # a wait then repeats the work that it waits for
        waits = {function for function in named if function.kind is FunctionKind.WAITING}
        named = {function for function in named if function.kind.works} or waits
    part = sides.difference(lambda p: [sum(s for stack, s in p.stacks.items() if charged_to(stack) & named)])
    what = "The timed blocks take" if profiler == "torch" else "The whole process takes"
    per_rank = ", in the mean of the ranks," if max(sides.rank_counts) > 1 else ""
    sentences, whole = [f"{what}{per_rank} {_both(clock)}."], clock
    if _is_side_by_side(working, clock):
        whole = working
        sentences.append(
            f"Summed over threads, processes and GPUs that ran at once, that is {_both(working)}."
        )
        if profiler == "py-spy" and len(named) > 1:
            sentences.append(
                "A function that polls, reads a pipe or loops in the background grows with what it "
                "waits for, so not each of these need be a cause."
            )
    is_contrary = whole.change[0] * _DIRECTIONS.get(row.verdict, 0) < 0
    share = float(part.change[0] / whole.change[0]) if whole.exceeds()[0] and not is_contrary else None
    sentences.append(
        _about_the_share(part.change[0], share) if changed else _about_nothing(functions, whole.baseline[0])
    )
    if share is None:
        has_same_ranks = len(set(sides.rank_counts)) == 1
        if changed and has_same_ranks and row.verdict in CHANGED and row.metric != "wall_time":
            sentences.append(
                f"That total does not follow {plain(row.metric)}. It covers more, such as "
                "set-up; and if the program runs for a fixed time, one function's gain is another's loss."
            )
    elif whole is clock and sampled.change[0] / clock.change[0] < 0.5:
        unseen = _UNSEEN.get(profiler, "elsewhere")
        sentences.append(
            f"Most of the change is time that {profiler} does not see, as when it is spent {unseen}."
        )
    elif share < 0.5:
        sentences.append(
            "Most of the change is in functions whose own changes are too small or too noisy to name. "
            "More --rounds may help."
        )
    return share if changed else None, sentences


def _about_nothing(functions: Sequence[FunctionChange], seconds: float) -> str:
    """Naming no function clears none, where noise could hide much of a trial's `seconds` in one."""
    sentence = "No function stands out: none changed by more than its noise and 1% of the time."
    widest = max(functions, key=lambda change: max(change.high, -change.low), default=None)
    if widest and (hidden := max(widest.high, -widest.low)) > WORTH_NAMING * seconds:
        sentence += (
            f" But that noise could hide up to {_seconds(hidden)} in {plain(widest.function.name)}. "
            "More --rounds may help."
        )
    return sentence


def _about_the_share(seconds: float, share: float | None) -> str:
    total = f"The changed functions add up to {_seconds(seconds, '+')}"
    if share is None or share <= 0:
        return f"{total}."
    beyond = (
        ": others moved the other way or ran beside them, or the total is noisy"
        if share > SIDE_BY_SIDE
        else ""
    )
    return f"{total}, which is {share:.0%} of that change{beyond}."


def _about_the_direction(changed: Sequence[FunctionChange], row: ExplainedRow) -> Iterator[str]:
    direction = _DIRECTIONS.get(row.verdict, 0)
    if changed and changed[0].difference * direction < 0:
        along = next((change for change in changed if change.difference * direction > 0), None)
        largest = (
            f"The largest that did is {plain(along.function.name)}." if along else "None that is named did."
        )
        yield f"The first function did not get {row.verdict}, as the row did. {largest}"


def _working(profile: Profile) -> float:
    return sum(seconds for stack, seconds in profile.stacks.items() if not is_wait(stack))


def _is_side_by_side(sampled: SideDifference, clock: SideDifference) -> bool:
    return bool(max(sampled.baseline / clock.baseline, sampled.variant / clock.variant) > SIDE_BY_SIDE)


def _both(found: SideDifference) -> str:
    change, reach = found.change[0], found.reach[0]
    return (
        f"{_seconds(found.variant[0])} against the baseline's {_seconds(found.baseline[0])}: "
        f"{_seconds(change, '+')} ({change - reach:+.3g} to {change + reach:+.3g})"
    )


def _seconds(value: float, sign: str = "") -> str:
    return f"{value:{sign},.0f} s" if abs(value) >= 100 else f"{value:{sign}.3g} s"


def _about_the_ranks(sides: Sides, ranks: Sequence[FunctionChange]) -> Iterator[str]:
    numbers = sorted({change.rank or 0 for change in ranks})
    before, after = sides.rank_counts
    if before != after:
        yield (
            f"The baseline has {before} and the variant {after} ranks, so only their means are compared. "
            f"What one rank does alone is up to {max(before, after)} times as long as it shows here."
        )
    elif len(numbers) > 1:
        yield (
            f"Ranks {listed(list(map(str, numbers)))} changed in ways of their own. One that only waits "
            "for another may show that in the function that communicates."
        )
    elif ranks:
        change = f"{plain(ranks[0].function.name)} changed by {_seconds(ranks[0].difference, '+')}"
        yield f"Rank {numbers[0]} stands out: {change} there."


def _limits(sides: Sides, changed: Sequence[FunctionChange], profiler: str) -> Iterator[str]:
    if not sides.paired:
        yield "The two sides were not profiled in rounds, so a difference between their nodes counts too."
    if any(profile.lagged for t in (*sides.baseline, *sides.variant) for profile in t.ranks.values()):
        yield f"{profiler} fell behind, so some time may be in the wrong function. Ask for one CPU more."
    if files := [
        c.function.file
        for c in changed
        if c.function.name == UNKNOWN and c.function.kind is FunctionKind.PROJECT
    ]:
        yield f"{listed(files)} lacks some functions' names. Build it with -g, and do not strip it."
    if profiler == "py-spy" and changed and all(c.function.kind is FunctionKind.WAITING for c in changed):
        yield "Only waits changed. If they are for compiled code, try --with perf; for a GPU, --with torch."
