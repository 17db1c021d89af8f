import csv
import io
import json
import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from analysis.model.trials import Question
from analysis.report import answers, machine_readable
from tests.report import scenes

FIELDS = "benchmark params size metric unit better variant baseline_value value speedup low high n_baseline n"


def test_json_has_the_promised_fields_and_no_nan():
    comparison = scenes.trainer().comparison
    odd = replace(comparison.rows[0], high=math.inf, params={"rate": math.nan}, samples=(math.nan, 1.0))
    text = machine_readable.to_json(replace(comparison, rows=[odd, *comparison.rows[1:]]))
    data = json.loads(text, parse_constant=pytest.fail)
    row = data["rows"][0]
    assert list(row)[:16] == [*FIELDS.split(), "verdict", "reason"]
    assert (row["high"], row["verdict"], row["variant"], row["samples"]) == (None, "faster", "opt", [None, 1])
    assert row["speedup"] == pytest.approx(row["baseline_value"] / row["value"])
    assert [item["agrees"] for item in data["parity"]] == [True, True]
    assert data["warnings"] == list(comparison.warnings)


def test_csv_keeps_numbers_exact_and_renames_a_clashing_parameter():
    points = [scenes.timed({"v": v, "size": -3, "param.size": True}, s) for v, s in (("a", 1), ("b", 3))]
    comparison = scenes.report_of(points, Question("v", "a")).comparison
    (row,) = csv.DictReader(io.StringIO(machine_readable.to_csv(comparison)))
    assert (row["param.param.size"], row["param.size"], row["size"]) == ("-3", "true", "")
    assert (float(row["speedup"]), row["verdict"]) == (comparison.rows[0].speedup, "slower")


def test_no_csv_cell_is_a_formula():
    comparison = scenes.hostile().comparison
    table = list(csv.reader(io.StringIO(machine_readable.to_csv(comparison), newline="")))
    assert len(table) == len(comparison.rows) + 1
    cells = {cell for row in table for cell in row}
    assert f"'{scenes.HOSTILE[2]}" in cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)


def one_trial_short():
    whole = scenes.trainer()
    points = [replace(point, expected=6) for point in whole.points]
    return scenes.report_of(points, whole.comparison.question)


@pytest.mark.parametrize(
    ("scene", "status"),
    [
        (scenes.trainer, 0),
        (lambda: scenes.trainer(opt=2), 0),
        (lambda: scenes.trainer(opt=1.2, fail_over=0.5), 0),
        (lambda: scenes.trainer(opt=2, fail_over=0.05), 1),
        (lambda: scenes.trainer(drift=1), 1),
        (lambda: scenes.messages(fail_over=0.05), 1),
        (scenes.hostile, 1),
        (scenes.messages, 3),
        (scenes.crashed, 3),
        (one_trial_short, 3),
    ],
)
def test_junit_is_red_exactly_when_the_exit_status_is(scene, status):
    report = scene()
    assert report.comparison.exit_status == status
    suite = ElementTree.fromstring(machine_readable.to_junit(report).encode()).find("testsuite")
    failures, errors = len(suite.findall("*/failure")), len(suite.findall("*/error"))
    assert (1 if failures else 3 if errors else 0) == status
    counts = [int(suite.get(name)) for name in ("tests", "failures", "errors")]
    assert counts == [len(suite.findall("testcase")), failures, errors]


def test_junit_fails_the_slow_sizes_and_no_others():
    root = ElementTree.fromstring(machine_readable.to_junit(scenes.messages(fail_over=0.05)))
    failed = {(case.get("classname"), case.get("name")) for case in root.findall(".//testcase[failure]")}
    assert ("put_pe2w1z1", "variant=dma latency at 16 B") in failed
    assert len(failed) == 14


def rendered(report):
    return (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .render(machine_readable.to_markdown(report))
    )


def test_markdown_opens_with_the_answers_and_the_worst_row():
    page = rendered(scenes.trainer(drift=0.03))
    assert "Anything wrong? <strong>Yes.</strong>" in page
    assert page.index("<strong>wrong</strong>") < page.index("<strong>faster</strong>")
    assert "step_losses[2].regist" in page


def test_markdown_gives_a_failure_with_its_log_and_command():
    text = machine_readable.to_markdown(scenes.crashed())
    assert "RuntimeError: out of memory\n\nlog: a/trial.log\n" in text
    assert "To try again:\n  launcher resume\n" in text


def test_hostile_markdown_fits_a_comment_and_holds_no_markup():
    report = scenes.hostile()
    assert len(machine_readable.to_markdown(report).encode()) < 65_536
    assert not re.search(r"<(img|b|a|em|script)\b", rendered(report))


PIECES = [*"`*_~|\\<>[]()!#@:$&\n ", "a", "1", "www.a.org", "http://a", "&lt;"]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=10).map("".join))
def test_any_name_stays_text_in_its_markdown_cell(name):
    points = [scenes.timed({"v": v}, 1.0, f"x{name}") for v in "ab"]
    page = rendered(scenes.report_of(points, Question("v", "a")))
    cells = re.findall(r"<td[^>]*>(.*)</td>", page)
    assert cells[1:3] == ["b", "time"]
    outside_code = re.sub(r"<code>.*?</code>", "", cells[0])
    assert not re.search(r"[<@#$*`]|www\.|://", outside_code)


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        (scenes.trainer, ["No", "No", "No", "Yes"]),
        (lambda: scenes.trainer(opt=2), ["Yes", "No", "No", "No"]),
        (lambda: scenes.trainer(drift=1), ["None found", "Yes", "No", "Yes"]),
        (lambda: scenes.trainer(trials=1), ["Cannot tell", "No", "No", "Cannot tell"]),
        (lambda: replace(scenes.trainer(), running=True), ["No", "No", "Not so far", "Yes"]),
        (scenes.crashed, ["None found", "None found", "Yes", "Yes"]),
        (scenes.messages, ["Yes", "Not checked", "Incomplete", "Yes"]),
        (one_trial_short, ["No", "No", "Incomplete", "Yes"]),
    ],
)
def test_no_is_said_only_of_what_was_checked(scene, expected):
    assert [answer.short for answer in answers.answer(scene())] == expected
