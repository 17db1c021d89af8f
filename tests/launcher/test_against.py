"""`launcher --against REF`, the gate of a pull request."""

import json
import shlex
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from analysis.errors import InputError
from launcher.plan.against import request_against
from launcher.plan.planner import Planner
from launcher.sweep.plan import Request
from tests import noisy
from tests.noisy import gating

BUILT = """
build:
  shell: cp cost ${build.dir}/cost
job:
  env: {HOOK: "cp ${build.dir}/cost cost"}
  command: [bash, bench.sh, a, same]
"""


@pytest.fixture
def branch(project):
    """A branch that left main before main became 3 times as slow."""
    noisy.install(project, noisy.CONFIG.replace("auto", "2"))
    project.base = project.commit()
    project.write("cost", "3")
    project.commit()
    project.git("checkout", "-b", "feature", project.base)
    project.write("README", "A change that costs nothing.")
    project.commit()
    return project


def test_an_uncommitted_slowdown_fails_against_the_merge_base_with_both_builds(branch):
    branch.config(BUILT)
    branch.write("cost", "1.1")
    done = branch.run("--against", "main", "sweep.dir=out", "--json", status=1)
    result = json.loads(done.stdout)
    (row,) = gating(result).values()
    assert (result["baseline"], row["variant"], row["evidence"]) == ("main", "working tree", "paired")
    assert (row["verdict"], row["speedup"]) == ("slower", pytest.approx(1 / 1.1))
    assert len(branch.status()["builds"]) == 2
    assert "edits of conf/config.yaml are not measured" in done.stderr
    assert "working tree against main" in (branch.dir / "out/report/report.md").read_text()
    assert ElementTree.parse(branch.dir / "out/report/junit.xml").getroot().get("failures") == "1"


def test_a_row_stops_once_it_is_surely_not_that_much_slower_and_says_only_that(branch):
    hook = "+job.env.HOOK='[ -e README ] && side=b'"  # so that the sides' noise differs
    result = json.loads(branch.run("--against", "main", "case=noisy", hook, "--json").stdout)
    (row,) = gating(result).values()
    assert (row["verdict"], row["reason"]) == ("unsure", "not slower by more than 5%")
    assert row["low"] > 1 / 1.05 and result["confirm"] is None

    # The merge base stays as it was found, wherever the branches go.
    branch.git("merge", "main")
    more = json.loads(branch.run("resume", "case=noisy,same", "--json").stdout)
    assert gating(more)["same"]["baseline_value"] == pytest.approx(1, abs=0.01)


def test_neither_a_shared_cache_nor_a_spent_budget_lets_a_slowdown_pass(branch):
    branch.env["HOOK"] = "[ -e cache/cost ] || cp cost cache; cp cache/cost cost"
    branch.write("cost", "2")
    done = branch.run("--against", "main", "job.share=[cache/]", "sweep.max_iterations=2", status=3)
    assert "0.50x" in done.stdout and "not checked against 5%: it looks slower" in done.stderr

    # Only the working tree's trials are out of date, and their rounds run again whole.
    branch.write("cost", "3")
    branch.run("resume", "--current-code", status=3)
    assert "--rerun" in branch.run("confirm", status=2).stderr
    result = json.loads(branch.run("resume", "--rerun", "sweep.max_iterations=9", "--json", status=1).stdout)
    assert noisy.outcome(result) == {None: ("slower", 5, "paired")} and len(branch.attempts()) == 14
    assert gating(result)[None]["speedup"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("fifth", "regex", "why"),
    [
        ("cost 90", "cost", "cost: not checked against 5%: it looks slower"),
        ("cost inf", "cost", "cost: not checked in full: 1 of 5 trials"),
        ("cost 1.000", "kost", "job.extract names cost, which no trial has"),
    ],
)
def test_what_is_left_out_of_a_gating_metric_lets_nothing_pass(branch, fifth, regex, why):
    branch.config(f"""
        job:
          command: [sh, bench.sh]
          extract: {{cost: {{regex: '{regex} (.+)', unit: s}}, other: {{regex: 'other (.+)', unit: s}}}}
        sweep: {{report: false, max_iterations: 5}}
    """)
    line = f"[ -e edited ] && [ $LAUNCHER_ITERATION = 5 ] && echo {fifth} || echo cost 1.000"
    branch.write("bench.sh", f"echo other 1.000; {line}")
    branch.commit()
    branch.write("edited", "")
    assert why in branch.run("--against", "HEAD", status=3).stderr


def test_times_of_0_hide_no_slowdown(branch):
    branch.config("""
        job: {command: [sh, bench.sh], extract: {cost: {regex: 'cost (.+)', unit: s}}}
        sweep: {report: false}
    """)
    branch.write("bench.sh", "echo cost 100.000$LAUNCHER_ITERATION")
    branch.commit()
    branch.write("bench.sh", "echo cost $((LAUNCHER_ITERATION % 2 * 300)).0000")
    assert "though some trials gave 0" in branch.run("--against", "HEAD", status=3).stderr


def test_a_gating_metric_that_one_point_lacks_on_both_sides_lets_nothing_pass(branch):
    branch.config("""
        unit: ms
        job:
          shell: echo other 1.000; echo cost 1.000 ${unit}
          extract: {cost: {regex: 'cost (.+) ms', unit: ms}, other: {regex: 'other (.+)', unit: s}}
        sweep: {report: false}
    """)
    branch.commit()
    branch.write("edited", "")
    said = branch.run("--against", "HEAD", "-m", "unit=ms,s", status=3).stderr
    assert "not checked: job.extract.cost matched nothing" in said
    branch.run("resume", "compare.metrics=[other]")


def test_a_lost_build_is_not_made_again_with_other_flags(branch):
    branch.config(BUILT + "sweep: {report: false}")
    branch.write("cost", "2")
    branch.run("--against", "main", status=1)
    shutil.rmtree(branch.dir / "sweeps/.builds")
    flagged = replace(branch, env=branch.env | {"CFLAGS": "-O0"})
    for verb in ("confirm", "resume"):
        assert "CFLAGS differs" in flagged.run(verb, status=2).stderr
    branch.run("confirm", status=1)


def test_an_installed_copy_of_the_project_is_named(branch):
    for folder in ("src", "env/lib/python3.11/site-packages"):
        branch.write(f"{folder}/ours/__init__.py", "")
    planned = Planner(request_against(Request((), str(branch.dir)), "main"), backend="local").plan()
    assert any("site-packages/ours is an installed copy" in note for note in planned.notes)


@pytest.mark.parametrize(
    ("ref", "fetched"),
    [("main", False), ("main", True), ("main~1", False), ("FETCH_HEAD", True), (None, False)],
)
def test_a_shallow_clone_is_told_what_to_fetch(branch, ref, fetched):
    ref = ref or branch.git("rev-parse", "--short", "main")
    branch.git("clone", "--depth=1", "--branch=feature", f"file://{branch.dir}", "../clone")
    clone = replace(branch, dir=branch.dir.parent / "clone")
    if fetched:
        clone.git("fetch", "--depth=1", "origin", "main:refs/remotes/origin/main")
    request = Request((), str(clone.dir))
    with pytest.raises(InputError, match="Fetch it with: git ") as refusal:
        request_against(request, ref)
    clone.git(*shlex.split(str(refusal.value).partition("with: git ")[2]))
    assert request_against(request, ref).merge_base == branch.base


@pytest.mark.parametrize("name", ["1.10", "null", "fix/a,b"])
def test_a_branchs_name_stays_text(branch, name):
    branch.git("branch", name, "main")
    planned = Planner(request_against(Request((), str(branch.dir)), name), backend="local").plan()
    assert [draft.ref for draft in planned.drafts] == [name, "working tree"]
    assert planned.comparing.baseline == name


def test_what_would_make_the_sides_alike_is_refused(branch):
    assert "chooses job.ref itself" in branch.run("--against", "main", "job.ref=HEAD", status=2).stderr
    branch.config("job: {shell: 'cd ${trial.project} && bash bench.sh'}")
    assert "would run the working tree" in branch.run("--against", "main", status=2).stderr
    branch.config(BUILT)
    assert "one build" in branch.run("--against", "main", "build.ref=HEAD", status=2).stderr
