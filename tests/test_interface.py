"""What a release has promised: every name in interface.txt stays, and its folders still open.

To record additions, run `python -m tests.test_interface`. It never removes a line.
"""

import csv
import inspect
import io
import json
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

from analysis.model.profiles import Explanation, Function, FunctionChange
from analysis.model.results import Verdict
from analysis.report.explanations import document
from analysis.report.machine_readable import ranking_json, to_json
from analysis.studies.answer import answer
from launcher import api, timing
from launcher.bisect.findings import Blame, Slowdown
from launcher.bisect.manual import BisectResult
from launcher.cli import VERBS
from launcher.config.tree import RESERVED, keys
from launcher.config.yaml_file import read_yaml
from launcher.installation import BUILT_IN_CONF
from launcher.sweep.records import Cause
from tests.report.test_studies import STUDIES

FIXTURES = Path(__file__).parent / "fixtures"
PINNED = FIXTURES / "interface.txt"
SUBVERBS = [
    *(f"nightly {verb}" for verb in ("add", "list", "run", "remove")),
    "history accept",
    "history prune",
]


def unpack(folder):
    with tarfile.open(FIXTURES / "format-1.tar.gz") as archive:
        archive.extractall(folder, filter="data")


def printed(folder, *words):
    return subprocess.run([sys.executable, "-m", *words], cwd=folder, capture_output=True, text=True).stdout


def flags(folder):
    for command in ["analysis", "launcher", *(f"launcher {verb}" for verb in (*VERBS, *SUBVERBS))]:
        text = printed(folder, *command.split(), "--help")
        options = " ".join(re.findall(r"^  (-.*?)(?:  |$)", text, re.M))
        yield from (f"flag {command} {flag}" for flag in re.findall(r"(?<![\w-])--?[a-z][\w-]*", options))


def config_keys():
    yield from (f"key {key}" for key in keys(read_yaml(BUILT_IN_CONF / "config.yaml")[1]))
    for path in BUILT_IN_CONF.glob("*/*.yaml"):
        preset = f"preset {path.parent.name}={path.stem}"
        yield preset
        yield from (f"{preset} {key}" for key in read_yaml(path)[1] if key not in RESERVED)


def fields(value, path):
    for item in value if isinstance(value, list) else [value]:
        for key, inner in item.items() if isinstance(item, dict) else ():
            yield f"{path} {key}"
            if key != "params":
                yield from fields(inner, f"{path} {key}")


def outputs(folder):
    for command in ("status example", "compare example", "history perf", "nightly list"):
        result = json.loads(printed(folder, "launcher", *command.split(), "--json"))
        yield from fields(result, f"json {command.split()[0]}")
    change = FunctionChange(Function("f", "a.py"), 1.0, 2.0, 0.9, 1.1, True, rank=0)
    explanation = Explanation({}, "side", "a", "b", "perf", [change], [change])
    yield from fields(json.loads(document.to_json([explanation], 0)), "json explain")
    for points, question, *_ in STUDIES.values():
        comparison = answer(points, question)
        yield from fields(json.loads(to_json(comparison)), "json compare")
        if comparison.ranking:
            yield from fields(json.loads(ranking_json(comparison)), "json best")
    for path, record in {"": BisectResult, " culprits": Blame, " slower": Slowdown}.items():
        yield from (f"json bisect{path} {name}" for name in record.__annotations__)
    header = printed(folder, "launcher", "export", "example", "--outputs", "--conditions").splitlines()[0]
    yield from (f"column {name}" for name in header.split(",")[2:] if ".provenance." not in name)
    yield from (f"cause {cause}" for cause in Cause)
    yield from (f"verdict {verdict}" for verdict in Verdict)


def python():
    members = {f"api.{name}": getattr(api, name) for name in api.__all__}
    members |= {f"timing.{name}": getattr(timing, name) for name in timing.__all__}
    members |= {f"timing.Trial.{name}": it for name, it in vars(timing.Trial).items() if name[0] != "_"}
    for name, member in members.items():
        yield f"python {name}"
        if inspect.isfunction(member) or member is timing.Trial:
            for place, argument in enumerate(inspect.signature(member).parameters.values()):
                where = "keyword" if argument.kind is argument.KEYWORD_ONLY else place
                default = "" if argument.default is argument.empty else f"={argument.default!r}"
                yield f"python {name} {where} {argument.name}{default}"


def interface(folder):
    unpack(folder)
    return {*flags(folder), *config_keys(), *outputs(folder), *python()}


def test_the_interface_is_as_pinned(tmp_path):
    pinned, found = set(PINNED.read_text().splitlines()), interface(tmp_path)
    assert not pinned - found, "these were released, and must keep working"
    assert not found - pinned, "these are new: record them with `python -m tests.test_interface`"


def test_a_format_1_sweep_opens(project):
    unpack(project.dir)
    status = project.status("example")
    assert [(point["state"], point["done"], point["cause"]) for point in status["points"]] == [
        *[("done", 3, None)] * 4,
        ("failed", 0, "error"),
        ("skipped", 0, None),
    ]
    rows = [row for row in project.compare("example", status=3)["rows"] if row["metric"] == "step_time"]
    found = {(row["variant"], row["params"]["size"]): (row["verdict"], row["speedup"]) for row in rows}
    assert found == {
        ("new", 1): ("faster", pytest.approx(1.996, abs=0.001)),
        ("new", 2): ("faster", pytest.approx(1.998, abs=0.001)),
        ("broken", 1): ("missing", None),
        ("broken", 2): ("skipped", None),
    }
    table = csv.DictReader(io.StringIO(project.run("export", "example", status=3).stdout))
    assert [row["value"] for row in table if row["metric"] == "step_time"][:3] == [
        "100.11",
        "100.21",
        "100.31",
    ]
    assert "no such method" in project.run("logs", "example", "--failed").stdout
    assert "no such method" in (project.dir / project.run("report", "example").stdout.strip()).read_text()


def test_a_format_1_history_opens(project):
    unpack(project.dir)
    history = json.loads(project.run("history", "perf", "--json").stdout)
    assert [night["state"] for night in history["nights"]] == ["fine", "fine", "fine", "slower", "fine"]
    (series,) = [series for series in history["series"] if series["metric"] == "step_time"]
    assert series["values"] == pytest.approx([100.21] * 3 + [120.21] * 2, abs=0.01)
    assert [change["cause"] for change in series["changes"]] == ["confirmed"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lines = interface(Path(scratch)) | set(PINNED.read_text().splitlines())
    PINNED.write_text("".join(f"{line}\n" for line in sorted(lines)))
