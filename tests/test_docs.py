"""The manual's examples work, and its links lead somewhere. tests/tasks.py follows its tasks."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from launcher.plan.planner import Planner
from launcher.sweep.plan import Request
from tests import tasks
from tests.test_interface import unpack

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def planned(project, *overrides):
    return Planner(Request(overrides, str(project.dir)), backend="local").plan().drafts


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_first_config(project):
    project.config(examples("docs/configuration.md", "yaml")[0])
    assert [draft.point.resources.memory for draft in planned(project, "batchsize=1,3")] == [8192, 24576]


def test_the_site_and_the_build(project):
    project.write("conf/site/ours.yaml", examples("docs/sites.md", "yaml")[0])
    project.config(examples("docs/code.md", "yaml")[0])
    drafts = planned(project, "site=ours", "device=cuda,xpu")
    assert [(d.point.resources.partition, d.build.resources.partition) for d in drafts] == [
        ("a100", "a100"),
        ("pvc", "pvc"),
    ]


def test_the_build_is_the_one_among_the_examples():
    assert (tasks.EXAMPLES / "conf/pingpong.yaml").read_text() in examples("docs/code.md", "yaml")


def test_every_key_is_explained():
    page = (ROOT / "docs/configuration.md").read_text() + (ROOT / "docs/code.md").read_text()
    for section, keys in yaml.safe_load((ROOT / "conf/config.yaml").read_text()).items():
        for key in keys if isinstance(keys, dict) and section != "site" else ():
            assert re.search(rf"`{section}\.{key}\b|`{section}\.[^|\n]*`\.{key}`", page), f"{section}.{key}"


def test_the_python_example(project):
    unpack(project.dir)
    code = examples("docs/interface.md", "python")[0]
    done = subprocess.run([sys.executable, "-c", code], cwd=project.dir, env=project.env, capture_output=True)
    assert b"faster" in done.stdout, done.stderr
