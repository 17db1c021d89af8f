"""Pass lines, input files, and output that is read again without running anything again."""

import json

import pytest

from analysis.errors import InputError
from analysis.model.measurements import Custom
from analysis.readers import read_files

CONFIG = r"""
size: 1
note: "$(touch x) \\${size}"
iterations: 3
job:
  command: [sh, solve.sh]
  templates: {input/case.dat: case.in}
  extract: {solve: {regex: 'solved  in (\S+) s', unit: s}}
sweep: {report: false}
"""
PROGRAM = """
cat input/case.dat
size=$(head -1 input/case.dat)
echo "solved in $size.00$LAUNCHER_ITERATION s" | tee out.txt
[ $size = 1 ] && echo "residual PASSED" || echo "residual FAILED" >&2
"""


@pytest.fixture
def solver(project):
    project.config(CONFIG)
    project.write("solve.sh", PROGRAM)
    (project.dir / "case.in").write_bytes(b"\xef\xbb\xbf${size}\r\n${note} $5 round ${trial.iteration}\r\n")
    return project


def verdicts(result):
    return {row["metric"]: row["verdict"] for row in result["rows"] if row["gates"]}


def test_a_template_is_written_as_utf8_in_any_locale(solver):
    (solver.dir / "case.in").write_bytes("1\ncafé\n".encode())
    solver.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    solver.run("-m", "iterations=1", "job.extract=null")
    (written,) = solver.newest.glob("trials/*/trial.work/input/case.dat")
    assert written.read_bytes() == "1\ncafé\n".encode()


def test_a_stray_space_is_mended_without_running_anything_again(solver):
    said = solver.run("-m", "size=1,2", status=3).stderr
    assert "the nearest line is 'solved in " in said and "which needs no new trial" in said
    assert "\n$(touch x) ${size} $5 round 1\n" in solver.run("logs", "size=2").stdout

    still_wrong = solver.run("resume", r"job.extract.solve.regex='solved in (\S+) ms'", status=2)
    assert "Nothing was changed" in still_wrong.stderr
    solver.config(CONFIG.replace("solved  in", "solved in").replace("iterations: 3", "iterations: 9"))
    assert verdicts(json.loads(solver.run("resume", "--current-code", "--json").stdout)) == {
        "solve": "slower"
    }
    assert len(solver.attempts()) == 6

    # Later resumes keep the mended expression and the template as it was, for new points too.
    solver.config(CONFIG)
    solver.write("case.in", "7")
    result = json.loads(solver.run("resume", "size=3", "job.read=out.txt", "--json").stdout)
    assert [round(row["value"]) for row in result["rows"] if row["gates"]] == [2, 3]
    assert "no result" in solver.run("resume", "job.read=absent.txt", status=2).stderr
    assert len(solver.attempts()) == 9


def test_the_last_word_on_a_check_counts_however_often_it_was_changed(solver):
    solver.config(
        CONFIG.replace("solved  in", "solved in").replace("s}}", "s}, n: {regex: 'in (.+) s', output: true}}")
    )
    check, no_check = "compare.parity.n.abs=0", "~compare.parity"
    solver.run("-m", "size=1,2", "iterations=1", check, status=1)
    for _ in range(2):
        solver.run("resume", no_check)
        solver.run("resume", check, status=1)


def test_a_mapping_merges_into_the_checks_before_it(solver):
    solver.config(CONFIG.replace("solved  in", "solved in"))
    solver.run("-m", "size=1,2")
    solver.run("resume", "compare={fail_over:10%}", status=1)
    missed, met = (
        "compare.reference={solve:{value:1s,tolerance:1%}}",
        "compare.reference={wall_time:{value:1h}}",
    )
    solver.run("resume", "compare.fail_over=null", missed, status=1)
    solver.run("resume", met, status=1)
    solver.run("-m", "size=1,2", missed, met, status=1)
    for deletion in ("~size", "~compare", "~resources"):
        assert "annot delete" in solver.run("resume", deletion, status=2).stderr


def test_a_limit_comes_back_with_the_config_whatever_else_was_edited(solver):
    config = CONFIG.replace("solved  in", "solved in") + "compare: {fail_over: 10%}"
    solver.config(config)
    solver.run("-m", "size=1,2", status=1)
    solver.config(config.replace("10%", "300%"))
    solver.run("resume", "--current-code")
    solver.config(config.replace("solved in", "solved +in"))
    solver.run("resume", "--current-code", status=1)


def test_wall_time_does_not_gate_in_the_place_of_a_metric_that_matches_nothing(solver):
    solver.config(CONFIG.replace("unit: s}", "unit: s}, round: {regex: 'round (\\d+)', output: true}"))
    assert "job.extract.solve matches nothing" in solver.run("iterations=1", status=3).stderr
    assert solver.status()["points"][0]["cause"] == "no-result"


def test_pass_lines_make_a_trial_wrong_and_can_be_changed_afterwards(solver):
    solver.config(CONFIG.replace("solved  in", "solved in"))
    solver.run("-m", "size=1,2", "job.expect=PASSED", status=1)
    assert [bool(point["wrong"]) for point in solver.status()["points"]] == [False, True]
    solver.run("resume", "job.expect=residual")
    assert "job.forbid matches trial.log:" in solver.run("resume", "job.forbid=FAILED", status=1).stdout
    assert len(solver.attempts()) == 6


def test_a_trial_that_fails_is_not_wrong_for_lacking_its_pass_line(solver):
    solver.run("iterations=1", "job.command=[false]", "job.expect=PASSED", status=3)


def test_each_commit_has_its_own_template(solver, points):
    solver.write("case.in", "old ${size}\n")
    solver.commit()
    solver.write("case.in", "new ${size}\n")
    assert [p.program.inputs["input/case.dat"] for p in points("job.ref=main,null")] == ["old 1\n", "new 1\n"]


def test_a_secret_in_an_input_file_stays_out_of_the_plan(solver):
    solver.env["TOKEN"] = "not-for-others"
    solver.write("case.in", "1\n${oc.env:TOKEN}")
    solver.run("iterations=1", "~job.extract")
    (written,) = solver.newest.glob("trials/*/trial.work/input/case.dat")
    assert written.read_text() == "1\nnot-for-others" and written.stat().st_mode & 0o077 == 0
    assert "not-for-others" not in (solver.newest / "sweep.json").read_text()


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("job.expect='('", "a regular expression"),
        ("job.forbid='a|'", "an empty line"),
        ("job.templates={other:absent.in}", "no file"),
        ("job.share=[input]", "common to all"),
        ("job.extract.solve.reduce=total", "one of median"),
    ],
)
def test_what_cannot_be_meant_is_refused(solver, plan, override, said):
    with pytest.raises(InputError, match=said):
        plan(override)


@pytest.mark.parametrize(
    ("how", "value"),
    [("mean", 4), ("sum", 12), ("min", 1), ("max", 9), ("first", 2), ("last", 1), ("median", 2)],
)
def test_matches_are_reduced(tmp_path, how, value):
    (log := tmp_path / "log").write_text("took 2\ntook 9\ntook 1\n")
    entries = [Custom(name, r"took (\d)", output=name == "out", reduce=how) for name in ("time", "out")]
    reading = read_files([log], entries)
    assert reading.outputs == {"out": value}
    assert list(reading.series[0].values) == ([2, 9, 1] if how == "median" else [value])
