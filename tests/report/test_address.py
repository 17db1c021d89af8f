"""The page's controls are in its address, and its filter is exact where it can be."""

from playwright.sync_api import expect

from analysis.model.trials import Question
from tests.report import scenes, test_explanations
from tests.report.test_page import browser, column, visit  # noqa: F401


def seen(page):
    """The controls, and what is drawn under them."""
    expect(page.locator("#charts .plot").first).to_be_visible()
    return {
        "controls": page.locator("input, select").evaluate_all("all => all.map(c => [c.value, c.checked])"),
        "open": page.locator("details").evaluate_all("all => all.map(details => details.open)"),
        "sorted": page.locator("th[aria-sort=descending]").all_inner_texts(),
        "rows": page.locator("#rows tbody tr").all_inner_texts(),
        "curve": page.locator("#charts .plot").first.locator("title").all_text_contents(),
    }


def test_back_a_reload_and_a_shared_link_show_what_was_chosen(visit):  # noqa: F811
    page = visit(scenes.messages())
    untouched = seen(page)
    page.locator("#warnings summary").click()
    page.get_by_label("Filter").fill("variant=dma latency")
    page.get_by_label("Each size").check()
    for name in ("Speed-up", "Speed-up", "Show more", "Next"):
        page.get_by_role("button", name=name).click()
    page.locator("nav").get_by_text("Curves").click()
    chosen, address = seen(page), page.url
    assert all(chosen[part] != untouched[part] for part in chosen) and len(chosen["rows"]) > 20

    page.goto("about:blank")
    page.go_back()
    assert seen(page) == chosen
    page.reload()
    assert seen(page) == chosen
    page.goto("about:blank")
    page.goto(address)
    assert seen(page) == chosen
    expect(page.locator("#curves h2")).to_be_in_viewport()
    page.goto(address.partition("#")[0] + "#results&benchmark=gone&verdict=x&sort=constructor&limit=-1")
    assert seen(page)["rows"] == untouched["rows"] and seen(page)["curve"] == untouched["curve"]


def test_a_shared_link_opens_at_the_control_that_was_used(visit):  # noqa: F811
    page = visit(scenes.messages())
    page.locator("nav").get_by_text("Results").click()
    page.get_by_role("button", name="Next").click()
    address = page.url
    page.goto("about:blank")
    page.goto(address)
    expect(page.locator("#curves h2")).to_be_in_viewport()


def test_back_undoes_a_link_within_the_page(visit):  # noqa: F811
    page = visit(scenes.messages())
    page.get_by_label("Filter").fill("get")
    before = seen(page)
    page.locator("#rows").get_by_text("get_pe2w1z1").first.click()
    expect(page.locator("#benchmark")).to_have_value("get_pe2w1z1")
    assert seen(page)["rows"] == before["rows"] and seen(page)["curve"] != before["curve"]
    page.go_back()
    expect(page.locator("#benchmark")).to_have_value("put_pe2w1z1")
    assert seen(page) == before
    expect(page.get_by_label("Filter")).to_be_in_viewport()


def test_a_flame_graph_is_as_it_was_left(visit):  # noqa: F811
    page = visit(test_explanations.report_of(test_explanations.explained()))
    page.get_by_label("Widths").select_option("variant")
    page.get_by_role("button", name="load", exact=True).click()
    page.get_by_label("Find a function").fill("cached")
    page.reload()
    expect(page.locator(".frames button")).to_contain_text(["main", "all", "load", "cached"])
    expect(page.locator(".frames button:not(.unmatched)")).to_contain_text(["cached"])
    expect(page.locator(".frames button")).to_have_count(4)


def test_the_filter_is_exact_where_it_can_be(visit):  # noqa: F811
    values = [1, 16, 1.5, 21, "1k", "opt", "opt2", "3fa19c", 48, "a(b"]
    points = [scenes.timed({"job.threads": value}, 1.0) for value in values]
    page = visit(scenes.report_of(points, Question()))
    for query, found in {
        "threads=1": ["1"],
        "JOB.threads=opt": ["opt"],
        "threads=op": ["opt", "opt2"],
        "opt": ["opt", "opt2"],
        "threads=3fa1": ["3fa19c"],
        "threads=4": [],
        "16 time": ["16"],
        "6": [],
        "a(": ["a(b"],
    }.items():
        page.get_by_label("Filter").fill(query)
        assert [name.partition("=")[2] for name in column(page, "subject")] == found, query
