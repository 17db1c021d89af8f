"""The page in a real browser. Every test also fails on a console message or a request."""

import os
import shutil
from dataclasses import replace

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from analysis.model.studies import Check
from analysis.model.trials import Question
from analysis.report import folder, page_data
from tests.report import scenes
from tests.report.test_bytes import memory_report

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("chromium is not on PATH; install it to test the page")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    problems, pages = [], []

    def visit(report, width=1280, scheme="light"):
        # Copied away from its folder, as when it is taken off the cluster.
        alone = shutil.copy(folder.write(report, tmp_path / "out"), tmp_path / "alone.html")
        page = browser.new_page(viewport={"width": width, "height": 720}, color_scheme=scheme)
        pages.append(page)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, problems.append)
        page.on("request", lambda request: request.url == alone.as_uri() or problems.append(request.url))
        page.goto(alone.as_uri())
        return page

    yield visit
    for page in pages:
        page.close()
    assert not problems


def column(page, name):
    return page.locator(f"#rows td.{name}").all_inner_texts()


def test_the_first_screen_answers_and_every_trial_is_a_dot(visit):
    page = visit(scenes.trainer())
    expect(page.locator(".answer strong")).to_have_text(["No", "No", "No", "Yes"])
    first = page.locator("#rows tbody tr").first
    expect(first).to_be_in_viewport()
    expect(first).to_contain_text("300 ms")
    expect(first.locator(".trials circle")).to_have_count(10)
    assert float(first.locator(".interval circle").get_attribute("cx")) > 75  # right of 1x
    expect(page.locator("#resources tbody tr").first).to_contain_text("98% of 1.25 GiB")
    expect(page.locator("#resources")).to_contain_text("node-hours")
    expect(page.locator("#provenance dt").first).to_have_text("commit")
    expect(page.locator(".differs dt")).to_have_count(1)


def test_sorting_and_filtering(visit):
    page = visit(scenes.messages())
    assert column(page, "verdict")[0].startswith("slower")
    for descending in (False, True):
        page.get_by_role("button", name="Speed-up").click()
        ratios = [float(text[:-1]) for text in column(page, "speedup")]
        assert ratios == sorted(ratios, reverse=descending) and min(ratios) < 0.6 < 1.9 < max(ratios)
    page.get_by_label("Filter").fill("GET dma")
    assert sorted(column(page, "subject")) == ["get_pe2w1z1"] * 5  # three summaries and two ranges
    page.get_by_label("Filter").fill("latency")
    page.get_by_label("Each size").check()
    assert len(column(page, "subject")) == 20
    page.get_by_role("button", name="Show more").click()
    assert len(column(page, "subject")) > 20
    page.get_by_label("Verdict").select_option("slower")
    assert column(page, "subject") == ["put_pe2w1z1"] * 7
    page.get_by_label("Filter").fill("latency 1 KiB")
    assert len(column(page, "subject")) == 1


def test_decimals_in_names_sort_by_their_value(visit):
    rates, whole = [0.05, 0.25, 0.5, 1.25, 1.5, 10], scenes.trainer()
    points = [replace(p, params={**p.params, "lr": lr}) for lr in rates[::-1] for p in whole.points[::2]]
    page = visit(scenes.report_of(points, whole.comparison.question))
    page.get_by_role("button", name="Benchmark").click()
    names = dict.fromkeys(column(page, "subject"))
    assert [name.rpartition("=")[2] for name in names] == list(map(str, rates))


def test_curves_open_on_the_regression_and_follow_the_heatmap(visit):
    page = visit(scenes.messages())
    expect(page.locator("#benchmark")).to_have_value("put_pe2w1z1")
    expect(page.locator("#charts .plot")).to_have_count(4)
    expect(page.locator("#charts .plot").first.locator("circle")).to_have_count(3 * len(scenes.SIZES))
    page.locator("#heatmap").get_by_text("amo_pe2w1z1").click()
    expect(page.locator("#benchmark")).to_have_value("amo_pe2w1z1")
    expect(page.locator("#charts .plot").first.locator("circle")).to_have_count(2 * len(scenes.SIZES))
    expect(page.locator("#curves")).to_be_in_viewport()


def test_the_first_disagreement_is_marked_on_its_loss_curve(visit):
    page = visit(scenes.trainer(drift=0.03))
    expect(page.locator("#traces .plot")).to_have_count(4)
    expect(page.locator("#traces path.mark")).to_have_count(1)
    first = page.locator("#traces figure").first
    expect(first).to_contain_text("step_losses.regist")
    expect(first).to_contain_text("at step 2: 0.73 against 0.7")


def test_a_failure_in_the_dark_on_a_phone(visit):
    page = visit(scenes.crashed(), width=360, scheme="dark")
    expect(page.locator("#failures pre")).to_have_text("step 1\nRuntimeError: out of memory")
    expect(page.locator("#failures")).to_contain_text("launcher resume")
    expect(page.locator("#traces .plot")).to_have_count(2)
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 21, 26)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_scaling_and_parameter_charts_in_the_dark_on_a_phone(visit):
    name = scenes.HOSTILE[0]
    points = [scenes.timed({name: rate}, 2.0) for rate in ("1e-1", "1e-4", "1e-3", "1e-2", "1")]
    points[3] = replace(points[3], trials=[], failure="crashed")
    report = scenes.report_of(points, Question())
    rows = scenes.scaling_line({"code": name}, 8, [1, 0.9, Check.WRONG, 0.6])
    page = visit(replace(report, comparison=replace(report.comparison, scaling=rows)), 390, "dark")
    expect(page.locator("#scaling .plot")).to_have_count(2)
    expect(page.locator("#scaling .plot circle")).to_have_count(6)
    expect(page.locator("#scaling .plot .ideal")).to_have_count(2)
    expect(page.locator("#scaling")).to_contain_text("least efficiency (70%)")
    expect(page.locator("#parameters circle")).to_have_count(4)
    expect(page.locator("#parameters")).to_contain_text(f"Not drawn: {name}=1e-2 (missing)")
    places = [float(dot.get_attribute("cx")) for dot in page.locator("#parameters circle").all()]
    assert places[1] - places[0] == pytest.approx(places[3] - places[2], abs=0.2)
    assert [line.get_attribute("d").count("M") for line in page.locator(".plot .line").all()] == [2, 2, 2]
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_with_no_axis_the_table_lists_values(visit):
    page = visit(scenes.report_of(scenes.trainer().points, Question()))
    assert len(column(page, "value")) == 12 and not column(page, "speedup")


def test_hostile_text_is_inert(visit):
    page = visit(scenes.hostile(), width=600)
    expect(page.locator("#charts .plot").first).to_be_visible()
    assert page.locator("img").count() == 0 and page.locator("script").count() == 2
    assert page.title().startswith(scenes.HOSTILE[0])
    for part in ("h1", "#rows tbody", "#failures", "#outputs", "#heatmap", "#curves", "#provenance"):
        expect(page.locator(part)).to_contain_text(scenes.HOSTILE[0][:14])
    assert page.evaluate("document.documentElement.scrollWidth") <= 600


def test_ten_thousand_variants_stay_usable(visit, tmp_path):
    page = visit(scenes.grid(10_000, 1))
    assert (tmp_path / "alone.html").stat().st_size < 10e6
    assert max(Image.open(tmp_path / "out/heatmap_summary.png").size) < 8000
    assert column(page, "variant")[0] == "9999"
    expect(page.locator("#heatmap tbody tr").first).to_contain_text("v=9999")
    expect(page.locator("#heatmap")).to_contain_text("300 of 9,999 rows")
    page.get_by_label("Filter").fill("v=4321")
    assert column(page, "variant") == ["4321"]
    assert page.locator("*").count() < 5000


def test_a_page_past_its_size_keeps_the_bad_news_and_says_what_it_lacks(visit, monkeypatch):
    monkeypatch.setattr(page_data, "MAX_BYTES", 1000)
    page = visit(scenes.grid(2, 50))
    assert column(page, "subject")[0] == "job n=49" and len(column(page, "subject")) < 20
    expect(page.locator("#results")).to_contain_text("only in comparison.csv")


def test_memory_is_larger_or_smaller_and_what_trials_used_is_shown(visit):
    page = visit(memory_report())
    expect(page.locator("#rows .badge")).to_have_text(["larger", "smaller"])
    page.select_option("#verdict", "smaller")
    expect(page.locator("#rows .badge.faster")).to_have_text(["smaller"])
    used = page.locator("#usage tbody tr").first.locator("td")
    expect(used).to_have_text(["v=old", "1.50 s", "75%", *"------", "3.00 GiB"])
