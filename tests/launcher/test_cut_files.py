"""Results that a full disk cut, from programs that ignore write errors; and logs that pass their limit."""

import io
import json

import numpy as np
import pytest

from analysis.model.measurements import GAP
from analysis.readers import read_files
from launcher.worker import log
from launcher.worker.truncation import cut_file
from tests.conftest import FILL_DISK
from tests.readers.samples import ALL

CSV = "name,size,time (ms)\n" + "".join(f"copy,{1000 + i},1.{100 + i % 800}\n" for i in range(1500))
FILES = {
    "out.csv": CSV,
    "rows.csv": "size,time (ms) \n" + "".join(f"{10**8 + i},1.125\n" for i in range(1500)),
    "osu.log": "# OSU MPI Latency Test v7.0\n# Size          Latency (us)\n"
    + "".join(f"{i:<10}{1.25:>12.2f}\n" for i in range(1, 1500)),
    "own.log": "the solver took 1.25 seconds\n" * 1500,
    "lines.jsonl": '{"step": {"seconds": 1.25}}\n' * 1500,
    "result.json": json.dumps({"metrics": {"time_s": [1.25] * 5000}}),
}
EXTRACT = {"own.log": "{time: 'took (.+) seconds'}", "lines.jsonl": "{time: {key: step.seconds}}"}
# The first attempt leaves 8 KiB of room, writes, and exits 0 whatever became of that.
PROGRAM = f"""
if mkdir $CUES/once; then
    case $HOW in
        limit) trap '' XFSZ; ulimit -f 8 ;;
        *) head -c 8192 /dev/zero > $DISK/room; {FILL_DISK}; rm $DISK/room ;;
    esac
fi 2> /dev/null
cat $CUES/whole 2> /dev/null > $1
if [ $HOW = freed ]; then rm -f $DISK/filler; fi
"""


def cut_then_resumed(project, tmp_path, how, name, content, job):
    (tmp_path / "whole").write_bytes(content)
    project.env |= {"CUES": str(tmp_path), "HOW": how}
    project.write("run.sh", PROGRAM)
    project.config(f"iterations: 1\njob: {job}")
    project.sweep(status=3)
    (project.dir / "sweeps/filler").unlink(missing_ok=True)
    (first,) = project.attempts()
    assert first["cause"] == "no-result" and f"{name} is cut short" in first["detail"]
    project.run("resume")
    assert [attempt["cause"] for attempt in project.attempts()] == ["no-result", None]
    (again,) = project.newest.glob(f"trials/*-a2/**/{name}")
    assert again.read_bytes() == content


@pytest.mark.parametrize(
    ("name", "how"),
    [
        *((name, "limit") for name in FILES if name != "rows.csv"),
        *((name, "full") for name in ("out.csv", "rows.csv", "own.log")),  # rows.csv is cut between two rows
        ("out.csv", "freed"),
    ],
)
def test_a_cut_result_is_run_again(request, project, tmp_path, name, how):
    if how != "limit":
        request.getfixturevalue("disk")
    read = "null" if name == "result.json" else name
    job = f"{{command: [bash, run.sh, {name}], read: {read}, extract: {EXTRACT.get(name, '{}')}}}"
    cut_then_resumed(project, tmp_path, how, name, FILES[name].encode(), job)


def array_bytes():
    np.save(file := io.BytesIO(), np.ones((50, 40), dtype=np.float64))
    return file.getvalue()


def test_a_cut_array_is_run_again(project, tmp_path):
    project.write("answer.txt", '{"outputs": {"layers": [{"weights": "w.npy"}]}}')
    job = "{shell: cp answer.txt result.json; bash run.sh w.npy}"
    cut_then_resumed(project, tmp_path, "limit", "w.npy", array_bytes(), job)


def is_cut(path, content):
    path.write_bytes(content)
    return cut_file([path], read_files([path]), path.parent) is not None


def test_an_array_is_cut_at_any_length_but_its_own(tmp_path):
    result, whole = b'{"outputs": {"w": "w.npy"}}', array_bytes()
    for size in (*range(140), len(whole) - 1, len(whole)):
        (tmp_path / "w.npy").write_bytes(whole[:size])
        assert is_cut(tmp_path / "result.json", result) == (size < len(whole)), size


def test_json_is_cut_at_any_length_but_its_own(tmp_path):
    whole = b'{"device": "a \\"b\\"", "metrics": {"t": {"values": [-1.5e-3, 2], "gate": true}}}'
    for size in range(1, len(whole) + 1):
        assert is_cut(tmp_path / "result.json", whole[:size]) == (size < len(whole)), whole[:size]


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("name", ALL)
def test_a_whole_file_needs_no_last_newline(tmp_path, name, padded):
    content = ALL[name].rstrip("\n").encode()
    padding = b"\n".rjust(-len(content) % 4096) * padded  # by chance it ends with a block
    assert not is_cut(tmp_path / "out.txt", padding + content)


def test_a_whole_file_counts_though_the_disk_is_full(project, disk):
    project.write("whole.txt", CSV.rstrip("\n"))
    script = f"cp whole.txt out.csv; {FILL_DISK} 2> /dev/null || true"
    project.config(f"iterations: 1\njob: {{shell: '{script}', read: out.csv}}")
    project.sweep(status=None)
    (disk / "filler").unlink()
    project.run("resume")
    assert [attempt["cause"] for attempt in project.attempts()] == [None]


def test_each_log_keeps_its_own_head_and_tail(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "MAX_LOG_BYTES", 10)
    monkeypatch.setattr(log, "TAIL_BYTES", 5)
    kept = log.AttemptLog(tmp_path)
    for data, is_error in [(b"one ", False), (b"a flood of", True), (b" errors", True), (b"two", False)]:
        kept.write(data, is_error)
    assert GAP in (tmp_path / "trial.log").read_text()  # before it is closed, as after a kill
    kept.close()
    lines = (tmp_path / "trial.log").read_text().splitlines()
    assert (lines[0], *lines[-2:]) == ("one a floo", f"{GAP}: 9 bytes are left out.", "rstwo")
    assert (tmp_path / "trial.out").read_text() == "one two" and list(kept.errors) == ["trial.log"]


@pytest.fixture
def flood(project, tmp_path):
    """Runs a trial that prints a result and then three times its log's limit, which is lowered to 1 MiB."""
    hook = "import launcher.worker.log as log\nlog.MAX_LOG_BYTES = 2**20"
    project.env |= {"PYTHONPATH": str(project.write(tmp_path / "hook/sitecustomize.py", hook).parent)}

    def run(then, stream=1, job="", status=3):
        project.write("run.sh", f"echo took 1.5; yes step | head -c 3M >&{stream}; {then}")
        project.config(f"iterations: 1\njob: {{command: [bash, run.sh], {job}}}")
        project.sweep(status=status)
        return project.status()["points"][0]

    return run


def test_the_error_at_the_end_of_a_long_log_is_found_and_shown(project, flood):
    assert flood("echo CUDA out of memory >&2; exit 1")["cause"] == "memory"
    assert project.run("logs", "--failed").stdout.endswith("CUDA out of memory\n")


def test_a_crash_says_why_its_log_has_a_gap(flood):
    assert flood("exit 1")["detail"].startswith("exited with status 1, and its output passed the limit")


RESULT = """echo '{"metrics": {"time_s": 1}}' > result.json"""
TOOK = "extract: {time: 'took (.+)'}"


@pytest.mark.parametrize(("then", "job"), [("", TOOK), (RESULT, TOOK), ("", f"{TOOK}, read: trial.log")])
def test_no_result_is_read_from_a_log_with_a_gap(project, flood, then, job):
    point = flood(then, job=job)
    assert point["cause"] == "error" and "its output passed the limit" in point["detail"]
    assert "has a gap" in project.run("export", point["log"], status=2).stderr


@pytest.mark.parametrize(("then", "stream", "job"), [(RESULT, 1, ""), ("", 2, TOOK)])
def test_results_beside_a_log_with_a_gap_count(flood, then, stream, job):
    assert flood(then, stream, job, status=0)["state"] == "done"


def test_no_cut_of_a_last_row_turns_a_wrong_answer_into_a_good_one(tmp_path):
    head, row = "name,time_ms,correct\nx,1.5,true\n", "y,2.5,false\n"
    for end in range(1, len(row) + 1):
        (tmp_path / "out.csv").write_text(head + row[:end])
        reading = read_files([tmp_path / "out.csv"])
        assert reading.findings or [series.benchmark for series in reading.series] == ["x"], row[:end]
        assert reading.cut or row[:end] != "y,2.5,"
