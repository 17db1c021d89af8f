"""Numbers read the same in the page, the terminal and Markdown: their order, unit and rounding."""

import io
import random
import re
from dataclasses import replace

import pytest

from analysis.model.trials import Question
from analysis.report import formatting, overview, terminal
from analysis.report.contents import Usage
from analysis.report.variant_order import in_numeric_order
from tests.report import scenes
from tests.report.test_page import browser, column, visit  # noqa: F401


def printed(comparison):
    screen = io.StringIO()
    terminal.show(comparison, screen)
    return screen.getvalue()


def test_numeric_variants_are_in_numeric_order(visit, tmp_path):  # noqa: F811
    points = [scenes.timed({"v": v}, 1.0) for v in (1, 16, "1e-3", 0.5, -2, 0.25, 4)]
    usage = [Usage(point.params, 2**29, None, 0.5, None) for point in points]
    report = scenes.report_of(points, Question("v", 1), usage=usage)
    page, ascending = visit(report), ["-2", "1e-3", "0.25", "0.5", "4", "16"]
    assert re.findall(r"v=(\S+)", page.inner_text("#resources")) == ["1", *ascending]
    assert column(page, "variant") == page.locator("#heatmap .group").all_inner_texts() == ascending
    for _ in range(2):
        page.locator("#rows th.variant").click()
    assert column(page, "variant") == ascending[::-1]
    assert re.findall(r"v=(\S+)", printed(report.comparison))[:6] == ascending
    assert re.findall(r"\| job \| `?([^ `]+)", (tmp_path / "out/report.md").read_text()) == ascending


@pytest.mark.parametrize("names", [["3.9", "3.10", "3.11"], ["16", "auto", "4"]])
def test_versions_and_words_keep_their_order(names):
    report = scenes.report_of([scenes.timed({"v": v}, 1.0) for v in ("old", *names)], Question("v", "old"))
    assert overview.variants(in_numeric_order(report.comparison)) == names


def test_a_metric_has_one_unit(visit, tmp_path):  # noqa: F811
    times = {1: (0.02, "s"), 2: (3, "s"), 3: (400, "us")}
    points = [scenes.timed({"v": v, "n": n}, t, unit=unit) for n, (t, unit) in times.items() for v in "ab"]
    usage = [Usage({"n": 1}, 2**29, 2**29, 0.5, 600), Usage({"n": 2}, 2**31, 2**40, 200, 9000)]
    report = scenes.report_of(points, Question("v", "a"), usage=usage)
    page, expected = visit(report), ["20.1 ms", "3009 ms", "0.401 ms"]
    assert column(page, "baseline") == column(page, "value") == expected
    for text in (printed(report.comparison), (tmp_path / "out/report.md").read_text()):
        assert re.findall(r"[\d.]+ [mu]?s\b", text)[::2] == expected
    units = [re.findall(r"\d (\w+)", row) for row in page.locator("#resources tbody tr").all_inner_texts()]
    assert units == [["GiB", "GiB", "s", "min"]] * 2


def test_two_values_side_by_side_have_one_notation():
    assert formatting.quantities("1/s", 14e6, 7004297) == ["1.40e+07 1/s", "7.00e+06 1/s"]


def test_values_too_far_apart_for_one_unit_keep_their_own():
    assert formatting.column("s", [5e-9, None, 2]) == ["5.00 ns", "-", "2.00 s"]


def test_the_page_rounds_as_the_terminal_does(visit):  # noqa: F811
    rng = random.Random(4)
    ends = [(1 - 1e-9, 1 + 1e-9), (0.125, 0.375), (1.005, 1.015), (2e-4, 3e7), (0.0999, 0.1), (99.996, 100)]
    ends += [(low := 10 ** rng.uniform(-1, 1), low * (1 + 10 ** rng.uniform(-9, 0))) for _ in range(14)]
    report = scenes.grid(2, len(ends))
    rows = [
        replace(row, speedup=low, low=low, high=high, value=rng.choice([1.125, 0.9995, 12.25]))
        for row, (low, high) in zip(report.comparison.rows, ends, strict=True)
    ]
    report = replace(report, comparison=replace(report.comparison, rows=rows))
    page, screen = visit(report), " ".join(printed(report.comparison).split())
    cells = [column(page, name) for name in ("subject", "metric", "baseline", "value", "speedup", "bounds")]
    assert len(cells[0]) == len(ends) and "0.99 to 1.01" in cells[-1]
    for line in zip(*cells, strict=True):
        assert " ".join(line).removeprefix("job ") in screen
