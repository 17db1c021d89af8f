"""Names that differ stay distinct, and show the part that differs, in every kind of report."""

import io
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from analysis.model.trials import Goal, Question, Scaling
from analysis.report import canvas, folder, scaling_charts, scaling_pictures, terminal
from analysis.report.contents import Report
from analysis.report.shortening import shortener
from analysis.studies.answer import answer
from launcher.nightly.report import terminal as history_terminal
from tests.nightly.world import Code, World
from tests.report import scenes
from tests.report.test_page import browser, column, visit  # noqa: F401

SIZES = ["7b", "13b", "70b"]
PIECES = st.sampled_from(["a", "b", "/", "...", " #1", "x" * 7, "/checkpoints/llama-2-" * 2])


def model(size, folders):
    return f"{'/scratch' * folders}/llama-{size}{'/weights' * folders}"


@given(st.lists(st.lists(PIECES, max_size=12).map("".join), max_size=40), st.integers(12, 90))
@example(["a" * length for length in range(80)], 12)
def test_distinct_names_stay_distinct_and_fit(names, width):
    short = shortener(names, width)
    assert len(set(map(short, names))) == len(set(names))
    assert all(len(short(name)) <= width for name in names)
    assert all(short(name) == name for name in names if len(name) <= width)


@given(st.integers(0, 200), st.integers(0, 200), st.integers(0, 200), st.integers(44, 90))
def test_each_place_that_differs_is_shown(before, between, after, width):
    parts = {f"{'-' * before}{a}{'=' * between}{b}{'+' * after}": (a, b) for a in "ABC" for b in "XY"}
    short = shortener(parts, width)
    assert all(a in short(name) and b in short(name) for name, (a, b) in parts.items())


def shown(text):
    """The models that a text names. A name whose middle is cut out counts as `None`."""
    names = re.findall(r"/scr\S*", text)
    return {next((size for size in SIZES if f"-{size}/" in name), None) for name in names}


@pytest.mark.parametrize("folders", [5, 60])
@pytest.mark.parametrize("axis", ["model", "v"])
def test_every_report_tells_long_names_apart(visit, tmp_path, monkeypatch, axis, folders):  # noqa: F811
    drawn = []
    monkeypatch.setattr(canvas.Canvas, "text", lambda _, x, y, text, *more, **keys: drawn.append(text))
    params = [{"model": model(size, folders), "v": v} for size in SIZES for v in (1, 2)]
    points = [scenes.swept(each, lambda size, k=k: 1 + k) for k, each in enumerate(params)]
    report = scenes.report_of(points, Question(axis, params[0][axis]))
    page, screen = visit(report), io.StringIO()
    terminal.show(report.comparison, screen)
    texts = {part: page.locator(part).inner_text() for part in (".answers", "#rows", "#heatmap", "#curves")}
    texts |= {"Markdown": (tmp_path / "out/report.md").read_text(), "pictures": " ".join(drawn)}
    texts["terminal"] = screen.getvalue().replace("\n    ", "")
    for part, text in texts.items():
        assert {"70b"} <= shown(text) <= set(SIZES), part
    assert page.locator("#rows td").evaluate_all("all => all.every(td => td.scrollWidth <= td.clientWidth)")


@pytest.mark.parametrize(
    "question", [Question(best=Goal()), Question(scaling=Scaling.STRONG, count_axis="n")]
)
def test_studies_tell_long_names_apart(tmp_path, question):
    points = [
        scenes.timed({"model": model(size, 60), "n": n}, len(size) / n) for size in SIZES for n in (1, 2)
    ]
    comparison, screen = answer(points, question), io.StringIO()
    terminal.show(comparison, screen)
    page = folder.write(Report("study", comparison, points), tmp_path).read_text()
    keys = [label for f in scaling_charts.gather(comparison)[0] for _, label in scaling_pictures._keys(f)]
    assert not keys or shown(" ".join(keys)) == set(SIZES)
    tables = re.findall(r"^\|.*", (tmp_path / "report.md").read_text(), re.M)
    assert shown(" ".join(tables)) == shown(re.search("<table.*?</table>", page, re.S)[0]) == set(SIZES)
    assert shown(re.search('<div class="answers">.*?<section', page, re.S)[0]) <= set(SIZES)
    assert shown(screen.getvalue().replace("\n    ", "")) == set(SIZES)


def test_a_history_tells_long_names_apart():
    names = [model(size, 20) for size in SIZES[:2]]
    world = World(names)
    world.commit(Code())
    world.night()
    header = next(
        line for line in history_terminal.lines(world.overview(), 80, "#") if line.startswith("night")
    )
    assert "-7b/" in header and "-13b/" in header
