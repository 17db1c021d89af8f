"""A wrong answer is wrong however its attempt ends, until the code or resources that gave it are replaced."""

import contextlib
import json
import os
import signal

import pytest

from tests.readers.samples import STREAM
from tests.wrong_outputs import FAILED_CHECK, WRONG_RESULT

pytest_plugins = ["tests.faulty"]


def verdicts(faulty, status=1):
    return {(row["variant"], row["verdict"]) for row in faulty.project.compare(status=status)["rows"]}


def of(found, variant):
    return {verdict for name, verdict in found if name == variant}


def test_every_way_to_report_and_to_end(faulty):
    ways = {
        "stdout": f"{FAILED_CHECK}; exit 1",
        "stderr": f"{FAILED_CHECK} >&2; exit 1",
        "signal": f"{FAILED_CHECK}; kill -SEGV $$",
        "beside_a_result": f"{FAILED_CHECK} >&2",
        "result": f'{WRONG_RESULT} > "$LAUNCHER_TRIAL_DIR/result.json"; exit 2',
        "own_folder": f"{WRONG_RESULT} > result.json; exit 2",
        "printed": f"{WRONG_RESULT}; exit 2",
    }
    faulty.behave(
        "case $x in crash) exit 1;; " + " ".join(f"{x}) {how};;" for x, how in ways.items()) + " esac"
    )
    faulty.run("-m", f"x=a,crash,{','.join(ways)}", status=1)

    found, points = verdicts(faulty), faulty.points()
    assert all("wrong" in of(found, x) and of(found, x) <= {"wrong", "missing"} for x in ways)
    assert of(found, "crash") == {"missing"}
    assert {x for x, point in points.items() if point["wrong"]} == set(ways)
    assert faulty.outcomes()["stdout"] == ("failed", 0, "error")
    assert "wrong: osu_allreduce_latency: trial.log:4: validation failed" in faulty.run("status").stdout
    exported = faulty.run("export", status=3)
    assert "x=result: the trial is wrong: bad sum" in exported.stderr and "77" not in exported.stdout.split(
        ","
    )


@pytest.mark.parametrize("words", [["x=a"], ["x=a,b"]], ids=["one point", "every point"])
def test_a_sweep_with_no_numbers_at_all_says_wrong_on_its_page(faulty, words):
    faulty.behave(f"[ $x = b ] || {WRONG_RESULT}; exit 1")
    faulty.run("-m", *words, "sweep.report=true", status=1)
    assert {verdict for _, verdict in verdicts(faulty)} == {"wrong"}
    assert "A wrong answer gets no speed-up" in (faulty.folder / "report/report.html").read_text()


def test_a_retry_after_a_hang_does_not_undo_it(faulty):
    faulty.behave(f"if [ $trial = b1 ] && first; then {FAILED_CHECK}; hang; fi")
    faulty.run("-m", "x=a,b", "resources.time=3s", status=1)
    assert faulty.history("b")[0][0] == "timeout" and faulty.outcomes()["b"] == ("done", 1, None)
    assert verdicts(faulty) == {("b", "wrong")}


def test_the_output_of_a_killed_worker_is_read_but_not_the_projects_own_files(faulty):
    faulty.project.write("old/result.json", json.dumps({"status": "wrong", "reason": "long ago"}))
    faulty.behave(f"""
        if first; then [ $x = c ] || {WRONG_RESULT} > result.json; echo $$ > $CUES/$x; hang; fi
    """)
    for x, status in (("b", 1), ("c", 0)):
        launch = faulty.start("-m", f"x={x}", "job.read=['**/result.json']")
        (program,) = faulty.project.wait_until(lambda x=x: faulty.lines(x))
        os.kill(int(faulty.started(f"{x}1").worker), signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError):  # the launcher kills it too
            os.kill(int(program), signal.SIGKILL)
        faulty.join(launch, status)
        assert faulty.project.status()["points"][0]["state"] == "done"


def test_it_lasts_through_resume_until_no_trial_of_its_code_counts(faulty):
    faulty.behave(f"if [ $trial = b1 ] && first; then {WRONG_RESULT} > result.json; exit 1; fi")
    faulty.run("-m", "x=a,b", "iterations=2", status=1)
    for words in ([], ["resources.time=2h"], ["--current-code", "--rerun"]):
        faulty.run("resume", *words, status=1)
    rows = faulty.project.compare(status=1)["rows"]
    assert [(row["verdict"], row["value"]) for row in rows if row["metric"] == "t"] == [("wrong", 1.0)]

    faulty.behave("")
    assert "--rerun" in faulty.run("resume", "--current-code", status=1).stderr
    faulty.run("resume", "--rerun")
    assert not faulty.points()["b"]["wrong"]
    assert any(
        "no longer counts" in text and "bad sum" in text for text in faulty.project.compare()["warnings"]
    )


@pytest.mark.parametrize("change", ["--current-code", "resources.cpus=2"])
def test_outputs_that_differed_only_once_are_still_named_after_a_rerun(faulty, change):
    faulty.behave("""
        [ $trial = b1 ] && first && sum=7 || sum=6
        echo '{"metrics": {"t_s": 1}, "outputs": {"sum": '$sum'}}' > result.json; exit
    """)
    faulty.run("-m", "x=a,b", "compare.parity.sum.abs=0", status=1)
    faulty.project.write("unrelated.py", "edited = True")
    faulty.run("resume", change, "--rerun")
    result = json.loads(faulty.run("resume", "iterations=2", "--json").stdout)
    assert [check["agrees"] for check in result["parity"]] == [True]
    (note,) = (text for text in result["warnings"] if "before --rerun" in text)
    assert note.startswith("x=b: sum was wrong") and "7" in note


def test_mended_code_or_other_resources_replace_a_point_that_never_finished(faulty):
    faulty.behave(f"[ -e $CUES/go ] || {{ {FAILED_CHECK}; exit 1; }}")
    faulty.run("-m", "x=a", status=1)
    faulty.behave(f"[ -e $CUES/go ] || {{ {WRONG_RESULT}; exit 1; }}")
    faulty.run("resume", "--current-code", status=1)
    assert "bad sum" in faulty.points()["a"]["wrong"]
    faulty.cue()
    faulty.run("resume", "resources.cpus=2")
    faulty.run("resume", "resources.cpus=1", "--rerun", status=1)


def test_a_build_from_another_repository_is_part_of_the_code(faulty, tmp_path):
    project = faulty.project
    own, library = project.dir, tmp_path / "library"

    def commit_library(text):
        project.dir = library
        project.write("check.sh", text)
        project.commit()
        project.dir = own

    commit_library(f"[ $LAUNCHER_ITERATION = 2 ] || {{ {FAILED_CHECK}; exit 1; }}")
    faulty.behave('. "$LAUNCHER_BUILD_DIR/check.sh"')
    build = [f"build.repo={library}", "build.shell='cp check.sh ${build.dir}'"]
    faulty.run("-m", "x=a", "iterations=2", *build, status=1)
    commit_library("")
    faulty.run("resume", "--current-code", status=1)
    faulty.run("resume", "--rerun")


def test_records_that_predate_a_format_have_their_output_read(faulty):
    faulty.project.write("stream.txt", STREAM)
    faulty.run("-m", "x=a", "job.command=[cat,stream.txt]", "job.read=[]")
    path = next(faulty.folder.glob("trials/*/trial.json"))
    record = json.loads(path.read_text())
    path.write_text(json.dumps({k: v for k, v in record.items() if k not in ("wrong", "files")}))
    assert "stream/Triad,,bandwidth,MB/s,12000" in faulty.run("export").stdout


def test_records_that_predate_wrong_answers_have_their_logs_read(faulty):
    faulty.behave(f"[ $x = a ] || {{ {FAILED_CHECK}; exit 1; }}")
    faulty.run("-m", "x=a,b", status=1)
    for path in faulty.folder.glob("trials/*/trial.json"):
        record = json.loads(path.read_text())
        path.write_text(json.dumps({k: v for k, v in record.items() if k not in ("wrong", "build")}))
    assert "wrong" in of(verdicts(faulty), "b") and faulty.points()["b"]["wrong"]
