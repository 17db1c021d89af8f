"""The table of a study of every node."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from analysis.model.hostlist import hostlist
from analysis.model.labels import plain
from analysis.model.studies import Fleet, NodeRow, NodeVerdict
from analysis.report import formatting
from analysis.report.contents import Example, KeyAnswer, Tone
from analysis.report.studies.table import StudyTable, TableLine, measured_name, percentage

HEALTHY_SHOWN = 8  # of the slowest that are `same`, where not all rows fit
_TONES = {
    NodeVerdict.WRONG: Tone.BAD,
    NodeVerdict.SLOWER: Tone.BAD,
    NodeVerdict.MISSING: Tone.DOUBT,
    NodeVerdict.UNSURE: Tone.DOUBT,
}


def nodes_table(fleet: Fleet, limit: int) -> StudyTable:
    """Lay out the nodes that stand out and the slowest of the rest, with lists that scontrol takes."""
    rows = [row for row in fleet.rows if row.verdict is not NodeVerdict.UNTESTED]
    news = sum(row.verdict is not NodeVerdict.SAME for row in rows)
    shown = rows if len(rows) <= limit else rows[: min(limit, news + HEALTHY_SHOWN)]
    groups: dict[tuple[str, str], list[NodeRow]] = defaultdict(list)
    for row in shown:
        groups[measured_name(row), row.kind].append(row)
    lines = [line for found in groups.values() for line in _lines(found)]
    return StudyTable(
        "nodes",
        f"{formatting.count(len(fleet.tested), 'node')}, each against the median of its kind",
        ["", "value", "speed-up", "95% interval", "trials"],
        "<>>>>",
        lines,
        len(rows) - len(shown),
        list(_findings(fleet, rows)),
        list(node_lists(fleet)),
        _answer(fleet),
    )


def node_lists(fleet: Fleet) -> Iterator[str]:
    """Yield a line for each list of nodes that is not empty, such as `slow: n[017,203]`."""
    lists: dict[str, Collection[str]] = {
        "untested": fleet.untested,
        "unsure": fleet.unsure,
        "failed": fleet.failed,
        "wrong": fleet.wrong,
    }
    lists["worse than the reference"] = fleet.past_reference
    yield from (f"{name}: {plain(hostlist(nodes))}" for name, nodes in lists.items() if nodes)
    yield from (f"bad link: {plain(','.join(pair))}" for pair in fleet.links)
    if fleet.slow:
        yield f"slow: {plain(hostlist(fleet.slow))}"


def _lines(rows: Sequence[NodeRow]) -> Iterator[TableLine]:
    """The heading and the lines of one metric on one kind of node."""
    first, typical = rows[0], next((row.median for row in rows if row.median), None)
    median, *values = formatting.quantities(first.unit, typical, *(row.value for row in rows))
    on_kind = f" on {plain(first.kind) or 'all nodes'}: median {median}" if typical else ""
    yield TableLine([measured_name(first) + on_kind])
    for row, value in zip(rows, values, strict=True):
        ratios = formatting.speedup(row.speedup), formatting.interval(row.low, row.high)
        cells = [plain(",".join(row.nodes)), value, *ratios, str(row.n or "-")]
        yield TableLine(cells, row.verdict, _TONES.get(row.verdict, Tone.QUIET), row.reason)


def _findings(fleet: Fleet, rows: Sequence[NodeRow]) -> Iterator[str]:
    if limits := [row.limit for row in rows if row.verdict is NodeVerdict.SAME and row.limit]:
        yield f"Nodes that count as the same are less than {percentage(max(limits))} slower than the median."
    if faster := {node for row in rows if row.verdict is NodeVerdict.FASTER for node in row.nodes}:
        names = plain(hostlist(faster))
        yield f"Clearly faster than the median: {names}. If that speed is normal, most nodes are slow."
    reasons: dict[str, list[str]] = defaultdict(list)
    for node, reason in fleet.untested.items():
        reasons[reason].append(node)
    for reason, nodes in list(reasons.items())[:10]:
        yield f"Not tested: {plain(hostlist(nodes))}, since {plain(reason)}."


def _answer(fleet: Fleet) -> KeyAnswer:
    verdicts = {row.verdict for row in fleet.rows}
    if NodeVerdict.SLOWER in verdicts:
        tone, short = Tone.BAD, "Yes"
    elif fleet.past_reference:
        tone, short = Tone.BAD, "By the reference"
    elif verdicts <= {NodeVerdict.SAME}:
        tone, short = Tone.GOOD, "No"
    else:
        tone, short = Tone.DOUBT, "None found" if NodeVerdict.SAME in verdicts else "Cannot tell"
    lists = [line.partition(": ") for line in node_lists(fleet)][::-1]
    examples = [Example(name, nodes) for name, _, nodes in lists[:4]]
    return KeyAnswer(
        "Is any node slow?",
        tone,
        short,
        f"{formatting.count(len(fleet.tested), 'node')} tested.",
        examples,
        "nodes",
    )
