"""The tables of a ranking: its points, and what each parameter does."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from analysis.model.labels import plain, point_label
from analysis.model.measurements import Better
from analysis.model.studies import ParameterEffect, RankedPoint, Ranking
from analysis.report import formatting
from analysis.report.contents import KeyAnswer, Tone
from analysis.report.shortening import shortener
from analysis.report.studies.table import StudyTable, TableLine, between, percentage

MAX_NAMES = 36  # characters


def ranking_tables(ranking: Ranking, limit: int) -> list[StudyTable]:
    """Lay out the best points and some that cannot win, and what each parameter does."""
    feasible = [point for point in ranking.points if point.feasible]
    others = [point for point in ranking.points if not point.feasible]
    kept = others[: max(limit // 4, limit - len(feasible))]
    shown = [*feasible[: limit // 2 if len(ranking.points) > limit else limit], *kept]
    drawn_in = any(p.value and p.measured and abs(p.measured / p.value - 1) > 0.002 for p in shown)
    names = _columns(shown)
    unit = formatting.scale(ranking.unit, *(point.value for point in shown))[1]
    numbers = [unit or "value", "95% interval", *(["measured"] if drawn_in else []), "trials"]
    lines = [_line(place, point, ranking, shown, drawn_in) for place, point in enumerate(shown, 1)]
    effects = _effects(ranking, limit) if len(ranking.points[0].params) > 1 else []
    points = StudyTable(
        "best",
        _title(ranking),
        ["", *(map(plain, names) if names else [""]), *numbers],
        ">" + "<" * (len(names) or 1) + ">" * len(numbers),
        lines,
        len(ranking.points) - len(shown),
        list(_findings(ranking, drawn_in)),
        [ranking.overrides] if ranking.overrides else [],
        _answer(ranking),
    )
    tables = [points]
    if effects:
        title = f"What each parameter does to {plain(ranking.metric)}, beside the first point's value"
        left_out = len(ranking.effects) - len(effects)
        tables.append(
            StudyTable("effects", title, ["", "change", "95% interval", "pairs"], "<>>>", effects, left_out)
        )
    return tables


def _title(ranking: Ranking) -> str:
    best = "highest" if ranking.better is Better.HIGHER else "lowest"
    title = f"Points by {plain(ranking.metric)}, {best} first"
    where = f", where {plain(' and '.join(ranking.where))}" if ranking.where else ""
    return title + where + (f", pooled over {plain(', '.join(ranking.over))}" if ranking.over else "")


def _line(
    place: int, point: RankedPoint, ranking: Ranking, shown: Sequence[RankedPoint], drawn_in: bool
) -> TableLine:
    numbers = point.value, point.low, point.high, point.measured
    factor = formatting.scale(ranking.unit, *(p.value for p in shown))[0]  # that of the column's heading
    value, low, high, measured = formatting.quantities(
        "", *(number and number * factor for number in numbers)
    )
    names = [plain(point.params[name]) for name in _columns(shown)] or [point_label(point.params) or "all"]
    cells = [*names, value, between(low, high), *([measured] if drawn_in else []), str(point.n)]
    if not point.feasible:
        return TableLine(["", *cells], "infeasible", Tone.DOUBT, point.reason)
    mark = "best" if place == 1 else "tied" if point.tied else ""
    return TableLine([str(place), *cells], mark, Tone.GOOD if point.tied else Tone.QUIET, point.reason)


def _columns(points: Sequence[RankedPoint]) -> list[str]:
    """The parameters, if a column for each leaves room for the numbers in a terminal."""
    names = list(points[0].params)
    widths = (max(len(name), *(len(plain(point.params[name])) for point in points)) + 2 for name in names)
    return names if sum(widths) <= MAX_NAMES else []


def _effects(ranking: Ranking, limit: int) -> list[TableLine]:
    """A line for each value. Of a parameter with too many, those with the least and the largest effect."""
    parameters = [list(found) for _, found in groupby(ranking.effects, lambda effect: tuple(effect.params))]
    room, shown = max(2, limit // 2 // max(len(parameters), 1)), []
    for effects in parameters:
        ordered = sorted(effects, key=lambda effect: effect.change)
        ends = {id(effect) for effect in (*ordered[: room // 2], *ordered[-(room - room // 2) :])}
        shown += [effect for effect in effects if id(effect) in ends]
    return list(map(_effect_line, shown))


def _effect_line(effect: ParameterEffect) -> TableLine:
    change, low, high = (
        ("+" if share and share > 0 else "") + percentage(share)
        for share in (effect.change, effect.low, effect.high)
    )
    is_clear = effect.low is not None and effect.high is not None and not effect.low <= 0 <= effect.high
    return TableLine(
        [point_label(effect.params), change, between(low, high), str(effect.pairs)],
        "" if is_clear else "unclear",
    )


def _findings(ranking: Ranking, drawn_in: bool) -> Iterator[str]:
    if drawn_in:
        yield "The first of several equals is the luckiest, so tied values are drawn towards their mean."
    if not ranking.complete:
        yield "Not all could be measured or checked, so the best point is not certain."
    if not ranking.winner:
        yield "No point is feasible."
    elif ranking.overrides:
        yield f"The best point{_tied_text(ranking)}:"


def _tied_text(ranking: Ranking) -> str:
    tied = sum(point.tied for point in ranking.points) - 1
    return f", tied with {formatting.count(tied, 'other')}" if tied else ""


def _answer(ranking: Ranking) -> KeyAnswer:
    question = "Which point is best?"
    if not (winner := ranking.winner):
        return KeyAnswer(question, Tone.BAD, "None", "No point is feasible.", (), "best")
    value = formatting.quantities(ranking.unit, winner.value)[0]
    detail = f"{plain(ranking.metric)} {value}{_tied_text(ranking)}."
    detail += "" if ranking.complete else " Not all could be measured or checked."
    short = shortener((point_label(point.params) for point in ranking.points), 90)
    name = short(point_label(winner.params)) or "The only one"
    return KeyAnswer(question, Tone.GOOD if ranking.complete else Tone.DOUBT, name, detail, (), "best")
