"""Tab completion, in real interactive shells on a terminal."""

import contextlib
import os
import pty
import shutil
import subprocess
import sys

import pytest

from launcher.cli import VERBS
from launcher.completion.__main__ import replies
from tests.pasting import shell_env
from tests.test_interface import PINNED, unpack

SHELLS = {"bash": ["bash", "--norc", "--noprofile", "-i"], "zsh": ["zsh", "-f", "-i"]}
ODD = 'odd $(touch hit) `touch hit` "it\'s" a:b!c'
CONFIG = """
defaults: [{model: small}, _self_]
batch: {size: 1, shuffle: true}
job: {command: [echo], choices: {solver: [cg, gmres]}}
solver: cg
"""
# What is typed, and the words that the shell then has. A letter after the Tab shows whether a space came.
CASES = [
    ("stat\tZ", ["status", "Z"]),
    ("nightly rem\tpe\t", ["nightly", "remove", "perf"]),
    ("resume --cur\t", ["resume", "--current-code"]),
    ("export --format=j\t", ["export", "--format=json"]),
    ("-m resources.mem\t8G", ["-m", "resources.memory=8G"]),
    ("++bat\tsh\tf\t", ["++batch.shuffle=false"]),
    ("\\~solv\tZ", ["~solver", "Z"]),
    ("job=lay\tlearn\t", ["job=layers", "learning_rate="]),
    ("device=cpu,c\t", ["device=cpu,cuda"]),
    ("'site=lu\t", ["site=lumi"]),
    ("status od\t", ["status", ODD]),
    ("status 'od\t", ["status", ODD]),
    ('status "od\t', ["status", ODD]),
    ("status odd\\ \t", ["status", ODD]),
    ("status n:\t", ["status", "n:1"]),
    ("status ex --json" + "\x02" * 7 + "\t", ["status", "example", "--json"]),  # Ctrl-B moves back
    ("report --outdir not\t", ["report", "--outdir", "notes of mine.txt"]),
    ("+data=not\t", ["+data=notes of mine.txt"]),
    ("-cn absent resources.ti\t", ["-cn", "absent", "resources.time="]),
]


@pytest.fixture
def filled(project):
    unpack(project.dir)
    for name in (ODD, "n:1"):
        project.write(f"sweeps/{name}/sweep.json", "damaged")
    project.config(CONFIG)
    for name in ("conf/model/small.yaml", "conf/model/large.yaml", "notes of mine.txt"):
        project.write(name, "width: 1")
    return project


def files(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


@contextlib.contextmanager
def interactive(project, shell):
    """Yields a function that types keys, and returns all that is shown up to the next prompt."""
    screen, terminal = pty.openpty()
    env = shell_env(project) | {"TERM": "dumb", "PS1": "ready> ", "HISTFILE": "", "INPUTRC": os.devnull}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    process = subprocess.Popen(["setsid", "--ctty", *SHELLS[shell]], cwd=project.dir, env=env, **streams)
    project.started.append(process)
    os.close(terminal)
    os.set_blocking(screen, False)

    def press(keys):
        shown = bytearray()

        def has_prompt():
            with contextlib.suppress(BlockingIOError):
                shown.extend(os.read(screen, 2**16))
            return b"ready> " in (shown.partition(b"<end>")[2] if keys else shown)

        os.write(screen, keys.encode())
        project.wait_until(has_prompt, 60)
        return shown.decode()

    try:
        press("")
        yield press
    finally:
        os.close(screen)


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_real_shell(filled, shell):
    if not shutil.which(shell):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{shell} is not installed")
    before = files(filled.dir)
    with interactive(filled, shell) as press:
        show = "show() { shift; printf '<%s>' start \"$@\" end; echo; }"
        press(f'bindkey -e; eval "$(launcher completion {shell})"; {show}; show 1\n')
        for keys, words in CASES:
            shown = press(f"launcher {keys}\x01show \n")  # Ctrl-A goes to the start of the line
            assert "".join(f"<{word}>" for word in ("start", *words, "end")) in shown, keys
            assert "rror" not in shown and "warning" not in shown
    assert files(filled.dir) == before


@pytest.fixture
def complete(filled, monkeypatch):
    monkeypatch.chdir(filled.dir)
    return lambda line: replies("zsh", f"launcher {line}", line.rpartition(" ")[2])


def test_every_verb_and_released_flag(complete):
    assert complete("") == sorted(VERBS)
    for line in PINNED.read_text().splitlines():
        if line.startswith("flag launcher "):
            *verb, flag = line.split()[2:]
            assert flag in complete(" ".join([*verb, "-"])), line
    assert complete("--from") == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("res", "resources. resume"),
        ("job", "job. job="),
        ("model=", "model=large model=small"),
        ("model=large model.", "model.width="),
        ("solver=cg,", "solver=cg,gmres"),
        ("no=such[ batch.si", "batch.size="),
        ("hydra.launcher=b", "hydra.launcher=basic"),
        ("--cfg ", "all job"),
        ("-cn c", "config"),
        ("history ", "accept perf prune"),
        ("history prune --keep 3 ", "perf"),
        ("nightly add new --at 03:00 -- solv", "solver="),
        ("bisect --good a -- -m solv", "solver="),
        ("bisect --nightly ", "perf"),
        ("sandbox up --no", "--no-accounting --nodes"),
        ("compare example --against ex", "example"),
        ("compare example --axis si", "size"),
        ("explain --with ", "perf py-spy torch"),
        ("compare --var", "--variants"),
        ("logs example size=", "size=1 size=2"),
        ("resume example sweep.re", "sweep.report= sweep.retries="),
        ("resume example job.com", ""),
        ("status example ", ""),
        ("init -- ls --", ""),
    ],
)
def test_what_is_offered(complete, line, expected):
    assert complete(line) == expected.split()


def test_a_config_that_does_not_parse_leaves_the_reserved_keys(filled, complete):
    filled.config("a: [")
    assert complete("resources.mem") == ["resources.memory="]


def test_nothing_slow_is_imported(filled):
    lines = [f"launcher {verb} s" for verb in ("", *VERBS)]
    code = (
        "import sys; from launcher.completion.__main__ import replies\n"
        f"for line in {lines}: replies('bash', line, 's')\n"
        "print(*{'numpy', 'pandas', 'scipy', 'torch', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=filled.dir, text=True) == "\n"
