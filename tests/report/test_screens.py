"""The page on a phone, and in the dark."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from analysis.model.trials import Question
from analysis.report.contents import Report
from analysis.studies.answer import answer
from tests.report import scenes, test_explanations
from tests.report.test_bytes import memory_report
from tests.report.test_page import browser, visit  # noqa: F401
from tests.report.test_studies import STUDIES

# The texts that reach past the screen's edge.
CUT_OFF = """() => [...document.querySelectorAll("main :is(td, th, p, dd, figure, .controls > *)")]
    .filter(each => each.getBoundingClientRect().right > innerWidth).map(each => each.textContent)"""


def study(name):
    points, question, *_ = STUDIES[name]
    return Report("study", answer(points, question), points)


SCENES = {
    "outputs and resources": lambda: scenes.trainer(drift=0.03),
    "heatmap and ranges": lambda: scenes.messages([f"{name}_{'nonblocking' * 3}" for name in "abc"]),
    "usage and explanations": lambda: replace(memory_report(), explanations=[test_explanations.explained()]),
    **{name: lambda name=name: study(name) for name in STUDIES},
}


@pytest.mark.parametrize("name", SCENES)
def test_nothing_is_cut_off_on_a_phone(visit, name):  # noqa: F811
    assert visit(SCENES[name](), width=390).evaluate(CUT_OFF) == []


@pytest.mark.parametrize("width", [920, 1100, 1280])
def test_the_results_are_not_cut_off_on_a_wider_screen(visit, width):  # noqa: F811
    points = [scenes.timed({"v": side * 40}, 14e6, "tokenizer", "throughput", "tokens/s") for side in "ab"]
    page = visit(scenes.report_of(points, Question("v", "a" * 40)), width=width)
    assert page.locator(".scroll:has(#rows)").evaluate("box => box.scrollWidth <= box.clientWidth + 1")
    expect(page.locator("#rows .trials circle").last).to_be_visible()


def test_a_stacked_cell_keeps_its_headings_and_its_link(visit):  # noqa: F811
    page = visit(scenes.messages())
    expect(page.locator(".stacked")).to_have_count(0)
    page.set_viewport_size({"width": 390, "height": 720})
    cell = page.locator("#heatmap .stacked td[data-label$='slow sizes']", has_text="0.5")
    expect(cell).to_have_attribute("data-label", "dma\nslow sizes")
    cell.click(position={"x": 5, "y": 5})
    expect(page.locator("#rows .curve .plot").first).to_be_in_viewport()
    assert page.evaluate(CUT_OFF) == []


def luminance(colour):
    red, green, blue = ((int(part) / 255) ** 2.2 for part in re.findall(r"\d+", colour))
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(*colours):
    dark, bright = sorted(map(luminance, colours))
    return (bright + 0.05) / (dark + 0.05)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_largest_changes_stand_out_most(visit, scheme):  # noqa: F811
    ratios = [1.04, 1.1, 1.3, 1.7, 3, 9]
    times = [1, *ratios, *(1 / ratio for ratio in ratios)]
    points = [scenes.timed({"v": v}, time, trials=9) for v, time in enumerate(times)]
    page = visit(scenes.report_of(points, Question("v", 0)), scheme=scheme)
    colours = "all => all.map(each => getComputedStyle(each)).map(own => [own.backgroundColor, own.color])"
    ((paper, _),) = page.locator("body").evaluate_all(colours)
    for kind in ("slower", "faster"):
        cells = page.locator(f"#heatmap td[class^={kind}]").evaluate_all(colours)
        strengths = [contrast(paper, shade) for shade, _ in cells]
        assert len(set(strengths)) == len(ratios) and strengths == sorted(strengths)
        assert all(contrast(*cell) > 4.5 for cell in cells)
