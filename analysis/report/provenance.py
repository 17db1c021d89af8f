"""Where and with what the trials ran, and which of that differs between the sides."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from analysis.model.labels import plain, point_label
from analysis.model.trials import MeasuredTrial
from analysis.report.contents import Report
from analysis.report.shortening import Shortener, shortener

MAX_FACTS = 100
MAX_LISTED = 8
MAX_TEXT = 120
UNKNOWN = "not recorded"
_LABELS = {"threads": "OMP_NUM_THREADS"}  # which is no parameter of that name


@dataclass(frozen=True, slots=True)
class Fact:
    """One recorded condition, such as a node or a version, with what each side had."""

    name: str
    differs: bool
    values: Sequence[tuple[str, str]]  # the sides, and what they had


def gather(report: Report) -> list[Fact]:
    """Collect the trials' conditions, with those that differ between the sides first."""
    axis = report.comparison.question.axis
    seen: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    sides: dict[str, None] = {}
    for point in report.points:
        side = plain(point.params.get(axis)) if axis else point_label(point.params)
        for trial in point.trials:
            sides[side] = None
            for name, value in _facts(trial).items():
                seen[name][side].add(value)
    facts, side_name = [], shortener(sides, MAX_TEXT)
    for name, by_side in list(seen.items())[: 10 * MAX_FACTS]:
        groups = defaultdict(list)
        for side in sides:
            groups[frozenset(by_side.get(side, {UNKNOWN}))].append(side)
        short = shortener((plain(value) for what in groups for value in what), MAX_TEXT)
        values = [
            (_some(who, side_name), _some(sorted(what), short))
            for what, who in list(groups.items())[:MAX_LISTED]
        ]
        if len(groups) > MAX_LISTED:
            values.append(("", f"and {len(groups) - MAX_LISTED:,} more"))
        facts.append(Fact(plain(name), len(groups) > 1, values))
    return sorted(facts, key=lambda fact: not fact.differs)[:MAX_FACTS]


def _facts(trial: MeasuredTrial) -> dict[str, str]:
    reading = trial.reading
    where = {
        "node": trial.node,
        "gpu": trial.gpu,
        "device": reading.device,
        "device name": reading.device_name,
    }
    if reading.device_name in trial.provenance.values():
        del where["device name"]
    return {
        _LABELS.get(name, name): str(value)
        for name, value in {**where, **trial.had, **reading.versions, **trial.provenance}.items()
        if value
    }


def _some(texts: Sequence[str], short: Shortener) -> str:
    listed = ", ".join(short(plain(text)) for text in texts[:MAX_LISTED])
    return f"{listed} and {len(texts) - MAX_LISTED:,} more" if len(texts) > MAX_LISTED else listed
