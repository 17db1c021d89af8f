"""What a card or a heatmap cell says is there to see where it leads."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from analysis.model.measurements import Finding, Reading, Status
from analysis.model.trials import Goal, MeasuredPoint, Question
from analysis.report.contents import Report
from analysis.studies.answer import answer
from tests.report import scenes
from tests.report.test_page import browser, column, visit  # noqa: F401

REASON = "job.forbid matches trial.log:1: validation FAILED"


def test_a_failed_point_leads_to_its_own_log(visit):  # noqa: F811
    report = scenes.crashed()
    failures = [
        replace(report.failures[0], params={"n": n}, tail="step\n" * 30 + f"end {n}") for n in range(3)
    ]
    page = visit(replace(report, failures=failures))
    page.locator(".answer a", has_text="n=2").click()
    expect(page.locator(".failure pre", has_text="end 2")).to_be_in_viewport()


def test_a_change_at_middle_sizes_leads_to_its_row_and_its_curve(visit):  # noqa: F811
    def slowdown(size):
        return 2 if 64 <= size <= 1024 else 0.5 if 8192 <= size <= 32768 else 1

    points = [scenes.swept({"v": "old"}, lambda size: 1), scenes.swept({"v": "new"}, slowdown)]
    page = visit(scenes.report_of(points, Question("v", "old")))
    slow, fast = "0.50x from 64 B to 1 KiB", "2.00x from 8 KiB to 32 KiB"
    expect(page.locator("#rows .range")).to_have_text([slow, fast])
    expect(page.locator(".example")).to_contain_text(["0.50x latency from 64 B", "2.00x latency from 8 KiB"])
    for link, text in {
        ".answer.bad": slow,
        ".example >> nth=1": fast,
        "#heatmap td:has-text('0.50x')": slow,
        "#heatmap td:has-text('1.00x')": "latency_us",
        "#ranges >> text=from 8 KiB": fast,
    }.items():
        page.get_by_label("Filter").fill("nothing")
        expect(page.locator("#rows tbody tr")).to_have_count(0)
        page.locator(link).click()
        expect(page.get_by_label("Filter")).to_have_value("")
        expect(page.locator("#rows .chosen")).to_contain_text(text)
        expect(page.locator("#rows .chosen")).to_be_in_viewport()
        expect(page.locator("#rows .curve .plot").first).to_be_in_viewport()
    page.reload()
    expect(page.locator("#rows .chosen")).to_contain_text(fast)
    page.goto(page.url.replace("row=", "row=0"))
    expect(page.locator("#absent")).to_be_visible()


@pytest.mark.parametrize(
    ("drift", "index", "question"),
    [(0, 2, None), (0.03, 2, None), (0, 0, None), (0, 2, Question()), (0, 2, Question(best=Goal()))],
    ids=["outputs agree", "others differ", "the baseline", "no axis", "a study"],
)
def test_a_program_that_reports_wrong_is_given_its_own_reason(visit, drift, index, question):  # noqa: F811
    whole = scenes.trainer(drift=drift)
    points = list(whole.points)
    points[index] = replace(points[index], wrong=[Finding("", Status.WRONG, REASON)])
    page = visit(Report("sweep", answer(points, question or whole.comparison.question), points))
    card = page.locator(".answer", has_text="Anything wrong?")
    own = f"pipeline={points[index].params['pipeline']} batchsize=1 {REASON}"
    expect(card.locator(".example")).to_contain_text([own, "step_losses[2].regist"] if drift else [own])
    card.locator(".question").click()
    expect(page.locator("#rows .chosen")).to_contain_text(REASON)
    expect(page.locator("#rows .chosen")).to_be_in_viewport()
    if not question:
        expect(page.locator("#outputs")).to_contain_text(REASON)


def test_a_card_says_no_plain_no_above_a_slower_row_that_does_not_gate(visit):  # noqa: F811
    def point(side, compiling):
        trials = zip(scenes.timed({}, 1).trials, scenes.timed({}, compiling, metric="c").trials, strict=True)
        both = [replace(a, reading=Reading([*a.reading.series, *b.reading.series])) for a, b in trials]
        return MeasuredPoint({"v": side}, both)

    page = visit(scenes.report_of([point("a", 1), point("b", 10)], Question("v", "a", metrics=["time"])))
    card = page.locator(".answer", has_text="Anything slower?")
    expect(card.locator("strong")).to_have_text("No gating row")
    card.locator(".example", has_text="0.10x c").click()
    assert column(page, "verdict")[0] == "slower"


def test_the_baseline_has_one_colour_in_the_whole_page(visit):  # noqa: F811
    points = [scenes.swept({"v": v, "n": n}, lambda size, n=n: n) for v in ("old", "new") for n in (1, 2)]
    page = visit(scenes.report_of(points, Question("v", "old")))
    for section in ("#parameters", "#curves"):
        first = page.locator(f"{section} figure").first.locator("[stroke^='var(--line-']").first
        expect(first).to_have_attribute("stroke", "var(--line-0)")


def test_heatmap_cells_that_read_alike_look_alike(visit):  # noqa: F811
    times = {"a": 1, "b": 1.997, "c": 2.003}
    page = visit(scenes.report_of([scenes.timed({"v": v}, t) for v, t in times.items()], Question("v", "a")))
    expect(page.locator("#heatmap td.slower-4")).to_have_text(["0.50x", "0.50x"])


def test_the_page_names_no_null_variant_and_no_parameter_threads(visit):  # noqa: F811
    done = scenes.timed({}, 1)
    trials = [replace(trial, provenance={"threads": "1"}) for trial in done.trials]
    wrong = replace(
        trials[0], reading=Reading(trials[0].reading.series, findings=[Finding("", Status.WRONG, "no")])
    )
    page = visit(scenes.report_of([replace(done, trials=[wrong, *trials[1:]])], Question()))
    expect(page.locator("#heatmap")).not_to_contain_text("null")
    expect(page.locator("#provenance")).to_contain_text("OMP_NUM_THREADS")
