"""The history and its nights in a real browser. Every test also fails on a console message."""

import json
import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from playwright.sync_api import expect

from launcher.bisect.findings import Blame, SlowerFunction, TopFunctions
from launcher.nightly import pages
from launcher.nightly.folder import NightlyFolder
from launcher.nightly.records import Alarm, NewCommit
from launcher.nightly.report import alarms, summary, terminal
from tests.nightly.conftest import CONFIG
from tests.nightly.world import Code, World
from tests.report.test_page import browser  # noqa: F401
from tests.test_interface import unpack


@pytest.fixture
def tab(browser):  # noqa: F811
    problems, page = [], browser.new_page(viewport={"width": 390, "height": 720}, has_touch=True)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, problems.append)
    yield page
    page.close()
    assert not problems


@pytest.fixture
def show(tab, tmp_path):
    def show(world):
        home = NightlyFolder(tmp_path / "perf")
        for night in world.nights:
            home.night(night.name).mkdir(parents=True, exist_ok=True)
        pages.draw(home, world.overview(), tmp_path)
        tab.goto(home.page.as_uri())

    return show


def lived(*codes, **options):
    world = World(**options)
    for code in codes:
        world.commit(code)
        world.night()
    return world


def go_back(tab):
    """A page rewrites its address as it ends loading, which would pass for the step back or break it off."""
    tab.wait_for_load_state()
    tab.evaluate("0")  # it answers only after the handlers that follow the load
    tab.go_back()


def open_night(tab, home, state):
    tab.goto((home / "history.html").as_uri())
    tab.locator("#nights tr", has=tab.locator(f".badge.{state}")).locator("a").click()
    expect(tab.locator("h1")).to_contain_text("night")


def assert_whole(tab):
    """No link is dead, and nothing is cut off."""
    tab.wait_for_load_state()  # the script that makes tables fit comes last
    links = tab.eval_on_selector_all("a", "all => all.map(a => a.href)")
    assert links and not [link for link in links if not Path(unquote(urlparse(link).path)).exists()]
    cut = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).length"
    assert tab.eval_on_selector_all("html, .scroll", cut) == 0


def test_a_bad_night_is_never_shown_as_fine_and_its_pages_follow_accept_and_prune(bench, tab):
    project, home = bench.project, bench.home
    project.config(f"v: a\n{CONFIG}")
    bench.add(sweep=["v=a,b", "compare.axis=v"])
    bench.night()
    slow = bench.commit("Slow", cost=1200)
    last = bench.commit("Innocent")
    told = bench.night(status=1)
    assert f"{slow[:12]} Slow\n" in told and told.count("Innocent") == 1

    open_night(tab, home, "slower")
    night = tab.url
    expect(tab.locator(".lead")).to_have_text(
        f"slower at commit {last[:12]} (2 commits since {bench.first[:12]})"
    )
    expect(tab.locator(".notice")).to_contain_text(re.compile(r"2 series are slower.*still open", re.S))
    row = tab.locator("tbody tr").first
    expect(row).to_be_in_viewport()
    expect(row.locator("td")).to_contain_text(
        ["bench v=a step", "1.00 s", "1.20 s", "20.0% worse", "0.83 to 0.84"]
    )
    assert_whole(tab)
    command = tab.locator(".command").inner_text()
    assert f"To find the commit: {command}\n" in told
    tab.click(".evidence a")
    expect(tab.locator(".answer strong").first).to_have_text("Yes")
    tab.click(".notice a")

    project.run("report", sorted(home.glob("nights/*"))[-1] / "sweep")
    tab.get_by_role("link", name="The night's own sweep").click()
    expect(tab.locator(".notice.bad")).to_contain_text("was slower")
    expect(tab.locator(".notice.bad")).to_be_in_viewport()
    tab.click(".notice a")
    expect(tab).to_have_url(night)
    tab.get_by_role("link", name="History of perf").click()
    expect(tab.locator(".notice")).to_contain_text("Open regression")

    # As pasted: in another folder, and whatever has become of the project's config.
    project.config("job: {command: [false]}")
    shell = f'launcher() {{ {shlex.join(project.launcher)} "$@"; }}; {command}'
    found = subprocess.run(["sh", "-c", shell], cwd="/", env=project.env, capture_output=True, text=True)
    assert f"First bad commit: {slow[:12]} Slow" in found.stdout, found.stderr

    project.run("history", "accept", "perf")
    written = (home / "summary.md").read_text()
    assert "slower, and accepted" in written and "history accept" not in written
    tab.reload()
    expect(tab.locator(".lead")).to_contain_text("slower, and accepted")
    expect(tab.locator(".notice")).to_have_count(0)
    project.run("history", "prune", "perf", "--keep", "0")
    open_night(tab, home, "slower")
    expect(tab.locator(".notice")).to_contain_text("no longer open")
    expect(tab.locator("tbody tr")).to_have_count(2)
    assert_whole(tab)
    project.run(*shlex.split(tab.locator(".evidence .command").inner_text())[1:])


def test_a_wrong_night_leads_with_its_reason_and_keep_leaves_no_dead_link(bench, tab):
    bench.add("--keep", "1", sweep=[])
    bench.night()
    wrong = bench.commit("Round", answer=41)
    bench.night(status=1)
    open_night(tab, bench.home, "wrong")
    expect(tab.locator(".lead")).to_have_text(f"wrong at commit {wrong[:12]} Round")
    expect(tab.locator(".notice.bad")).to_contain_text("answer is 41 where the baseline has 42")
    tab.click(".evidence a")
    expect(tab.locator(".answer", has_text="Anything wrong?").locator("strong")).to_have_text("Yes")
    open_night(tab, bench.home, "fine")
    expect(tab.locator("#sweeps")).to_contain_text("had no report when this page was drawn")
    assert_whole(tab)


def test_a_history_of_the_first_release_gets_pages_and_its_old_reports_a_notice(project, tab):
    unpack(project.dir)
    home = project.dir / "sweeps/nightly/perf"
    night = home / "nights/2026-12-25.4"
    project.run("report", night / "sweep")
    record = json.loads((night / "night.json").read_text())
    record["alarms"][0]["blame"] = None  # as with several commits
    (night / "night.json").write_text(json.dumps(record))
    assert "Make it s" not in project.run("history", "perf").stdout.split("2026-12-25.5")[0]
    open_night(tab, home, "slower")
    expect(tab.locator("tbody tr")).to_contain_text("19.9% worse")
    expect(tab.locator(".alarm")).to_contain_text(
        "git log --oneline --first-parent 3bc233d5239c..5642ccdd3053"
    )
    for link in (".evidence a", "#sweeps a >> nth=0"):
        tab.click(link)
        expect(tab.locator(".notice.bad")).to_contain_text("was slower")
        go_back(tab)
    tab.get_by_role("link", name="Night after").click()
    expect(tab.locator("#open")).to_contain_text("Since 2026-12-25.4")

    # An old report that cannot be drawn again is not offered.
    (night / "sweep/notice.json").unlink()
    (night / "sweep/sweep.json").write_text("{")
    shutil.rmtree(next(night.glob("3bc*")))
    project.run("history", "perf")
    open_night(tab, home, "slower")
    expect(tab.locator("#sweeps a, .evidence a")).to_have_count(0)


def test_a_night_that_died_is_on_the_page_at_once(bench, tab):
    bench.add()
    (bench.home / ".lock").mkdir()
    bench.night(status=3)
    open_night(tab, bench.home, "incomplete")
    expect(tab.locator(".notice.doubt")).to_contain_text("The night died of an error")


def test_a_machine_is_not_named_beside_a_subject(show, tab):
    world = lived(Code(), Code(), watch_machine=True)
    world.speed = 2
    world.night()
    world.nights[-1] = replace(world.nights[-1], subject="Innocent")
    show(world)
    expect(tab.locator("body")).not_to_contain_text("Innocent", use_inner_text=True)
    tab.click(".notice a")
    expect(tab.locator(".notice")).to_contain_text("Slower machine")
    expect(tab.locator("tbody tr")).to_contain_text("2.0x slower")
    expect(tab.locator("body")).not_to_contain_text("side by side")


@pytest.mark.parametrize(
    "code",
    [
        Code(answer=41),
        Code(answer=float("nan")),
        Code(says_wrong=True),
        Code(fails="x"),
        Code(skips=True),
        Code({"renamed": 1}),
    ],
    ids=["changed", "nan", "says wrong", "fails", "skips", "absent"],
)
def test_a_night_looks_settled_only_if_accepting_it_ends_its_alarm(show, tab, code):
    world = lived(Code(), code)
    world.accept()
    show(world)
    ended = world.night().state == "fine"
    assert ("and accepted" in tab.inner_text(".lead")) == ended
    assert (tab.locator(".notice.bad, .notice.doubt").count() == 0) == ended
    assert ("does not end the alarm" in tab.inner_text("#nights")) != ended


@pytest.mark.parametrize("costs", [{"time": 1, "other": 1}, {"time": 1}], ids=["alone", "beside a gap"])
def test_a_metric_that_no_night_has_had_is_not_settled_by_accepting(costs):
    world = lived(Code({"time": 1, "other": 1}))
    world.rules = replace(world.rules, metrics=("time", "other", "absent"))
    world.commit(Code(costs))
    world.night()
    world.accept()
    assert world.overview().label == "incomplete, which accepting does not end"
    assert world.night().state == "incomplete"


@pytest.mark.parametrize("mended", [False, True])
def test_a_regression_that_was_mended_is_not_said_to_be_accepted(show, tab, mended):
    world = lived(Code(), Code({"time": 2}), Code({"time": 1 if mended else 2}))
    world.accept()
    show(world)
    tab.get_by_role("link", name="n1", exact=True).click()
    expect(tab.locator(".notice")).to_contain_text("no longer open")
    assert ("accepted" in tab.inner_text(".notice")) != mended


def test_a_regression_that_is_mended_in_part_shows_only_the_rest_as_open(show, tab):
    world = lived(Code({"solve": 1, "halo": 1}), Code({"solve": 3, "halo": 2}))
    (alarm,) = world.nights[1].alarms
    profile = TopFunctions([SlowerFunction("solve", "app.py", 1, 3, 1.9, 2.1)], ["Report: gone/report.html"])
    blame = Blame(["abc"], "Both", confirmed=True, slower=alarm.slower, profile=profile)
    world.nights[1] = replace(world.nights[1], alarms=[replace(alarm, blame=blame)])
    world.commit(Code({"solve": 1, "halo": 2}))
    world.night()
    show(world)
    expect(tab.locator(".notice.bad")).to_contain_text(re.compile("abc Both.*halo", re.S))
    expect(tab.locator(".notice.bad")).not_to_contain_text("solve")
    assert "gone/report.html" not in tab.content()
    tab.click(".notice a")
    expect(tab.locator("tbody tr", has_text="since mended")).to_contain_text("solve")


def test_a_limit_beside_a_blamed_commit_does_not_deny_the_blame():
    night = lived(Code(), Code({"time": 2})).nights[1]
    blamed = replace(night.alarms[0], blame=Blame([night.commit], confirmed=True))
    night = replace(night, subject="Guilty", alarms=[blamed, Alarm(blamed.kind, ["past its reference"])])
    assert alarms.caption(night) == "Guilty"


def test_a_repeated_alarm_names_the_night_that_had_it_first(show, tab):
    show(lived(Code(), Code(says_wrong=True), Code(says_wrong=True)))
    expect(tab.locator(".notice")).to_contain_text("Night n1 had this alarm already, at commit c1.")
    expect(tab.locator("#nights tbody tr").nth(1)).not_to_contain_text("already")


def test_the_blamed_commit_and_its_profile_stand_in_place_of_the_newest(show, tab):
    world = lived(Code(), Code({"time": 2}))
    profile = TopFunctions([SlowerFunction("<b>solve", "app.py", 1, 2, 0.9, 1.1)])
    blame = Blame(["abc"], "<i>Guilty", confirmed=True, profile=profile)
    alarm = replace(
        world.nights[1].alarms[0], blame=blame, commits=[NewCommit("c1", "Innocent")], commit_count=2
    )
    world.nights[1] = replace(world.nights[1], subject="Innocent", alarms=[alarm])
    show(world)
    expect(tab.locator("#nights tbody tr").first).to_contain_text("c1 (from commit abc <i>Guilty)")
    assert "Innocent" not in tab.content()
    tab.click(".notice a")
    expect(tab.locator(".alarm")).to_contain_text("+1 s (+0.9 to +1.1) in <b>solve (app.py)")


@pytest.mark.parametrize("saved", [{}, {"unit": "", "better": None}], ids=["now", "first release"])
def test_a_regression_in_bytes_is_larger_for_people(show, tab, tmp_path, saved):
    world = lived(*(Code({"heap": size}, unit="MiB") for size in (100, 120)))
    (alarm,) = world.nights[1].alarms
    alarm = replace(
        alarm, slower=[replace(alarm.slower[0], speedup=1 / 1.2, low=1 / 1.21, high=1 / 1.19, **saved)]
    )
    world.nights[1] = replace(world.nights[1], alarms=[alarm])
    show(world)
    texts = [tab.inner_text("body"), "\n".join(terminal.lines(world.overview(), 80, terminal.BARS))]
    texts.append(summary.to_markdown(world.overview(), NightlyFolder(Path("/perf")), Path("/")))
    assert all("20.0% larger (1.20x the size, 1.19 to 1.21)" in text for text in texts)
    tab.click(".notice a")
    tab.wait_for_load_state()
    for text in (*texts, tab.inner_text("body")):
        assert "larger" in text and "slower" not in text and "speed-up" not in text
    assert world.nights[1].state == "slower"


def test_ticks_fit_and_differ_and_say_their_values(show, tab):
    firsts = [14e6, 2.5e-7, 0.0012, -14e6, -3e-5, 999.0, 1e4, 4e21, 1e-20, 0.0]
    world = lived(
        *(Code({f"m{i}": v * f for i, v in enumerate(firsts)}, unit="x", gates=False) for f in (1, 0.83))
    )
    show(world)
    expect(tab.locator("figure svg")).to_have_count(len(firsts))
    powers = {"": 1, "k": 1e3, "M": 1e6, "\u00b5": 1e-6, "n": 1e-9}
    for i, first in enumerate(firsts):
        ticks = tab.locator("figure", has_text=f"p=a m{i}").locator(".tick")
        texts = ticks.all_text_contents()
        assert len(set(texts)) == len(texts) >= 2
        assert ticks.evaluate_all("all => all.every(t => t.getBBox().x >= 0)"), texts
        values = [float(m[1]) * powers[m[2]] for text in texts if (m := re.fullmatch(r"(.*\d)(\D?)", text))]
        assert all(abs(value - first * 0.915) <= (abs(first) * 0.11 or 1) for value in values), texts
    assert "14.0M" in tab.locator("figure", has_text="p=a m0").locator(".tick").all_text_contents()


def test_a_chart_answers_taps_and_keys_on_a_narrow_screen(show, tab):
    show(lived(*(Code({"time" * 30: cost}) for cost in (1, 1, 2, 2)), noise=1e-7))
    assert_whole(tab)
    chart, readout = tab.get_by_role("slider"), tab.locator(".readout")
    expect(chart.locator("svg")).to_be_visible()
    expect(readout).to_contain_text("n3: 2")
    chart.tap(position={"x": 50, "y": 80})
    expect(readout).to_contain_text("n0: 1")
    for key, night in (
        ("End", "n3"),
        ("ArrowLeft", "n2"),
        ("Home", "n0"),
        ("ArrowLeft", "n0"),
        ("ArrowRight", "n1"),
    ):
        chart.press(key)
        expect(readout.locator("a")).to_have_text(night)
    chart.press("Enter")
    expect(tab.locator("h1")).to_have_text("perf: night n1")
    tab.get_by_role("link", name="Night after").click()
    expect(tab.locator(".notice.bad")).to_be_visible()
    assert_whole(tab)


def test_the_filter_is_exact_and_in_the_address(show, tab):
    world = lived(*(Code({"</script><b>time": cost}) for cost in (1, 1, 2, 2)), points=["1", "16", "1.5"])
    show(world)
    titles = tab.locator("figcaption b")
    expect(tab.locator("figure").first).to_contain_text("slower on n2")
    tab.fill("#filter", "p=1")
    expect(titles).to_have_text(["b p=1 </script><b>time"])
    assert [item.heading.key.point for item in world.overview().matching("P=1 time").series] == ["p=1"]
    shared = tab.url
    tab.click(".notice a")
    tab.get_by_role("link", name="p=16").click()
    expect(titles).to_have_text(["b p=16 </script><b>time"])
    go_back(tab)
    go_back(tab)
    expect(titles).to_have_text(["b p=1 </script><b>time"])
    tab.goto("about:blank")
    tab.goto(shared)
    expect(tab.locator("#filter")).to_have_value("p=1")
    expect(titles).to_have_count(1)


@pytest.mark.parametrize("width", [390, 1280])
def test_a_step_is_noted_nearer_its_own_chart_than_the_next(tab, show, width):
    tab.set_viewport_size({"width": width, "height": 900})
    show(lived(*(Code(dict.fromkeys("abc", cost)) for cost in (1, 1, 1, 2, 2))))
    first, below = tab.locator("figure").first, tab.locator("figure").nth(1 if width == 390 else 2)
    chart, note, title = (
        each.bounding_box() for each in (first.locator(".holder"), first.locator("p.worse"), below)
    )
    assert note["y"] - chart["y"] - chart["height"] < 8
    assert title["y"] - note["y"] - note["height"] > 30
