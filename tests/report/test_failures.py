"""The page of a sweep that went badly, in a real browser."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from analysis.model.measurements import Reading
from analysis.report.markdown import to_markdown
from launcher.results import comparing, loading, report
from launcher.sweep.folder import SweepFolder
from tests.launcher.test_advice import CONFIG, WRONG, plant
from tests.pasting import move_to_an_odd_folder, offered, paste
from tests.report import scenes
from tests.report.test_page import browser, visit  # noqa: F401

LAST_LINE_SHOWS = """box => {
    const range = document.createRange(), text = box.firstChild;
    range.setStart(text, text.length - 1);
    range.setEnd(text, text.length);
    const last = range.getBoundingClientRect(), frame = box.getBoundingClientRect();
    return box.scrollHeight > box.clientHeight && last.bottom <= frame.bottom && last.right <= frame.right;
}"""


def drawn(project, fault, status):
    """The report of a real sweep with this fault, and what its terminal said."""
    move_to_an_odd_folder(project).config(CONFIG)
    plant(project, fault)
    said = project.run("-m", "x=a,b", status=status).stderr
    results = loading.load(SweepFolder(project.newest))
    return report.report_of(results, comparing.within(results, None)), said


def copied(page, section):
    """Each command as a click selects it."""
    found = []
    for code in page.locator(f"{section} .advice code").filter(has_text="launcher ").all():
        code.click()
        found.append(page.evaluate("getSelection().toString()").strip())
    return found


def test_a_crash_shows_its_last_line_and_commands_that_run_as_copied(project, visit):  # noqa: F811
    crash = "seq -f 'step %g of a long run, with its loss, its rate and its time' 30; echo 'OSError: no luck'"
    made, said = drawn(project, f"{crash}; exit 1", status=3)
    for width in (1280, 390):
        page = visit(made, width)
        expect(page.locator(".failure summary")).to_contain_text("OSError: no luck")
        assert page.locator(".failure pre").evaluate(LAST_LINE_SHOWS)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    commands = copied(page, "#failures")
    assert commands == list(offered(said).values()) == list(offered(to_markdown(made)).values())
    plant(project)
    paste(project, commands[0])


@pytest.mark.parametrize("fault", [WRONG, "loss=2"], ids=["reported", "differs"])
def test_a_wrong_answer_has_commands_and_is_no_failure(project, visit, fault):  # noqa: F811
    made, said = drawn(project, fault, status=1)
    page = visit(made)
    commands = copied(page, "#if-wrong")
    assert commands == list(offered(said).values()) == list(offered(to_markdown(made)).values())
    assert commands[0].endswith("--current-code --rerun")
    expect(page.locator("#failures")).to_have_count(0)


def test_the_mark_is_at_the_earliest_difference_of_any_trial(visit):  # noqa: F811
    whole = scenes.trainer()

    def drifting(point, starts):
        losses = ([1.0] * start + [1.0 + start] * (9 - start) for start in starts)
        readings = (Reading(point.trials[0].reading.series, {"step_losses": each}) for each in losses)
        return replace(
            point, trials=[replace(t, reading=r) for t, r in zip(point.trials, readings, strict=True)]
        )

    points = [drifting(whole.points[0], [9] * 5), drifting(whole.points[2], [7, 9, 2, 5, 9])]
    page = visit(scenes.report_of(points, whole.comparison.question))
    expect(page.locator("#outputs table")).to_contain_text("step_losses[2]")
    expect(page.locator("#traces figure")).to_contain_text("at step 2: 3 against 1")
