"""How often `launcher explain` puts a planted slowdown first, and names a function in identical code.

Each subject is copied twice, and one copy gets an empty loop at the start of one function. That function is
drawn from those that `explain` lists for the unchanged copies, and the loop is sized to the slowdown.
"""

import argparse
import ast
import importlib.util
import os
import random
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.scratch import LAUNCHER, Site, verdict

SLOWDOWN = 0.2
FEWEST_TURNS = 5  # the cost of fewer is mostly that of starting the loop
FIRST, FALSE_ALARMS = 0.9, 0.05

_TEXT = "import argparse, inspect; text = inspect.getsource(argparse)\n"
WORKLOADS = {
    "pygments": _TEXT + "from pygments import highlight, lexers, formatters\n"
    "for _ in range(8): highlight(text, lexers.PythonLexer(), formatters.HtmlFormatter())",
    "yaml": "import yaml\ndata = [{'name': f'n{i}', 'values': [i, i / 3, None]} for i in range(3500)]\n"
    "yaml.safe_load(yaml.safe_dump(data))",
    "jinja2": "import jinja2\n"
    "line = '{% for x in xs if x > 1 %}<b>{{ x|round(2) ~ y.z }}</b>{% endfor %}\\n'\n"
    "for _ in range(40): jinja2.Template(line * 50).render(xs=range(30), y={'z': 1})",
    "markdown_it": "import markdown_it\n"
    "text = '# A\\n\\n- *b* and [c](d), `e`\\n- **f**\\n\\n> g\\n\\n' * 400\n"
    "for _ in range(10): markdown_it.MarkdownIt().render(text)",
    "networkx": "import networkx as nx\ngraph = nx.gnm_random_graph(450, 4000, seed=1)\n"
    "nx.betweenness_centrality(graph); nx.clustering(graph); dict(nx.all_pairs_dijkstra_path_length(graph))",
}


@dataclass(frozen=True)
class Subject:
    """A program in two copies, `a` and `b`. `run` starts the one that is named by $1."""

    name: str
    site: Site
    copies: Path
    run: str
    build: str = ""

    def explain(self) -> list[dict[str, Any]]:
        command = ["sh", "-c", f"exec {self.run}", "-", "${side}"]
        self.site.write("conf/config.yaml", f"side: a\njob: {{command: {command}}}\n")
        self.site.cost(
            *LAUNCHER, "-m", "side=a,b", "iterations=1", "hydra.launcher=basic", "sweep.report=false"
        )
        functions: list[dict[str, Any]] = self.site.ask("explain", "side=b")["functions"]
        return functions

    def edit(self, file: Path, source: str) -> None:
        """Replace one file of copy `b`, and build that copy again."""
        (self.copies / "b" / file).write_text(source)
        if self.build:
            subprocess.run(self.build, shell=True, cwd=self.copies / "b", check=True, capture_output=True)

    def cpu_seconds(self, side: str) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        self.site.cost("sh", "-c", self.run, "-", side)
        return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def with_python_loop(source: str, name: str, turns: int) -> str | None:
    node: Any = ast.parse(source)
    for part in name.replace(".<locals>", "").split("."):
        node = next(
            (
                n
                for n in reversed(list(ast.walk(node)))
                if getattr(n, "name", None) == part and hasattr(n, "body")
            ),
            None,
        )
        if node is None:
            return None
    if not isinstance(node, ast.FunctionDef) or node.body[0].lineno == node.lineno:
        return None
    lines, first = source.splitlines(keepends=True), node.body[0]
    start = min(n.lineno for n in (first, *getattr(first, "decorator_list", ())))
    lines.insert(start - 1, f"{' ' * first.col_offset}for _turn in range({turns}): pass\n")
    return "".join(lines)


def with_c_loop(source: str, name: str, turns: int) -> str | None:
    loop = f"for (volatile long turn = 0; turn < {turns}; turn++) {{}}"
    changed, count = re.subn(rf"(?m)^\w[^;(){{}}=]*\b{name} ?\([^;{{}}]*\)\s*{{", rf"\g<0> {loop}", source)
    return changed if count == 1 else None


def plant(subject: Subject, function: dict[str, Any]) -> bool:
    """Slow copy `b` down in this function, and return whether some loop has the wanted size.

    Noise would hide that size, so a far longer loop is measured and then scaled down.
    """
    add = with_c_loop if subject.build else with_python_loop
    root, name = subject.copies / "a", function["function"]
    files = root.rglob("*.c") if subject.build else (root / "site-packages").glob(function["file"])
    path = next((path for path in files if add(path.read_text(), name, 1)), None)
    if path is None:
        return False

    def set_loop(turns: int) -> None:
        subject.edit(path.relative_to(root), add(path.read_text(), name, turns) or "")

    plain, turns = subject.cpu_seconds("a"), 6 * FEWEST_TURNS
    set_loop(turns)
    while (slowed := subject.cpu_seconds("b")) < 1.8 * plain:
        if (turns := turns * (15 if slowed < 1.15 * plain else 3)) > 10**10:
            return False
        set_loop(turns)
    if turns * SLOWDOWN / (slowed / plain - 1) < FEWEST_TURNS:
        return False
    for _ in range(2):  # a busy machine only adds time, so the least counts
        plain, slowed = min(plain, subject.cpu_seconds("a")), min(slowed, subject.cpu_seconds("b"))
    if slowed < 1.6 * plain:
        return False
    set_loop(round(turns * SLOWDOWN / (slowed / plain - 1)))
    return True


def restore(subject: Subject) -> None:
    shutil.rmtree(subject.copies / "b", ignore_errors=True)
    shutil.copytree(subject.copies / "a", subject.copies / "b")


def subjects(args: argparse.Namespace, scratch: Path) -> Iterator[Subject]:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    for name in args.libraries:
        site, copies = Site(scratch / name, env), scratch / f"{name}-copies"
        spec = importlib.util.find_spec(name)
        assert spec and spec.origin, f"{name} is not installed"
        shutil.copytree(Path(spec.origin).parent, copies / "a/site-packages" / name)
        path = f"import sys; sys.path.insert(0, f'{copies}/{{sys.argv[1]}}/site-packages')\n"
        site.write("main.py", path + WORKLOADS[name])
        yield Subject(name, site, copies, f"{shlex.quote(sys.executable)} main.py $1")
    if args.c_program:
        source, build, run = args.c_program
        site = Site(scratch / "c", env)
        shutil.copytree(source, site.project / "a")
        subprocess.run(build, shell=True, cwd=site.project / "a", check=True, capture_output=True)
        yield Subject(Path(source).name, site, site.project, f"$1/{run}", build)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--libraries", nargs="*", default=list(WORKLOADS), choices=list(WORKLOADS), help="must be installed"
    )
    parser.add_argument(
        "--c-program",
        nargs=3,
        metavar=("FOLDER", "BUILD", "RUN"),
        help="a C program's source, the shell command that builds it, and its command inside FOLDER",
    )
    parser.add_argument("--cases", type=int, default=3, help="of each kind, for each subject")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    firsts: list[bool] = []
    alarms: list[bool] = []
    with tempfile.TemporaryDirectory() as scratch:
        for subject in subjects(args, Path(scratch)):
            restore(subject)
            for _ in range(args.cases):
                listed = subject.explain()
                assert listed, "explain listed no function"
                alarms.append(any(function["changed"] for function in listed))
                print(
                    f"{subject.name}, identical: {[f['function'] for f in listed if f['changed']]}",
                    flush=True,
                )
            listed.sort(key=lambda function: function["function"])
            random.Random(args.seed).shuffle(listed)
            wanted = len(firsts) + args.cases
            while listed and len(firsts) < wanted:
                function = listed.pop()
                restore(subject)
                if plant(subject, function):
                    named = [found["function"] for found in subject.explain() if found["changed"]]
                    firsts.append(named[:1] == [function["function"]])
                    print(f"{subject.name}, planted in {function['function']}: {named}", flush=True)
    print(f"First: {sum(firsts)} of {len(firsts)}, {verdict(sum(firsts) >= FIRST * len(firsts))}.")
    print(
        f"False alarms: {sum(alarms)} of {len(alarms)}, {verdict(sum(alarms) <= FALSE_ALARMS * len(alarms))}."
    )


if __name__ == "__main__":
    main()
