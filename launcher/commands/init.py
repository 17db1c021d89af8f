"""`launcher init`: writes a config for a command, with its flags turned into parameters."""

import argparse
import itertools
import os
import re
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.errors import InputError
from launcher.commands.arguments import verb_parser
from launcher.config.spelling import yaml_text
from launcher.config.tree import RESERVED
from launcher.messages import say
from launcher.plan.point import STARTERS
from launcher.sweep.plan import ACCELERATORS, Request

if TYPE_CHECKING:
    from launcher.run.first_run import Lesson

_FLAG = re.compile(r"--?[A-Za-z][\w.-]*", re.ASCII)
_ASSIGNMENT = re.compile(r"((?:-{0,2}|\+{1,2})[A-Za-z_][\w.-]*(?:[/@][\w.]+)*)=(.*)", re.ASCII | re.S)
_DOTTED = re.compile(r"[A-Za-z_]\w*(\.\w+)+", re.ASCII)
_BOOLEANS = {word: pair for pair in ("True,False", "TRUE,FALSE") for word in pair.split(",")}
_READ = (
    "  # read: results*.json  # files that the program writes; default: result.json, else standard output\n"
)
_RESULTS_FOLDER = re.compile(r"(.*\.)?(out|output|results?|save|log)_?(dir|folder)")
_TEMPLATE = """\
# Every key above `iterations` is a parameter, which the command line can change or sweep.
{parameters}iterations: auto  # adds rounds until the comparison is clear; or a number
job:
  command: [{command}]
{env}{groups}{reading}resources:
  cpus: 1
{ranks}  # memory: 8G
  # time: 10m  # for one trial
"""


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("init", sweep=False)
    made.usage = "launcher init [-cn NAME] [--run [KEY=VALUE...]] -- COMMAND..."
    made.add_argument("-cn", "--config-name", default="config", metavar="NAME", help="write conf/NAME.yaml")
    made.add_argument(
        "--run",
        action="store_true",
        help="run it once, with any overrides, and write job.extract for the numbers that it prints; "
        "with no command, show those entries for the config that is there",
    )
    made.add_argument("command", nargs="...", help="such as: python train.py --batchsize 1")
    return made


def main(argv: list[str]) -> int:
    """Write conf/NAME.yaml for a command, and say how to run it."""
    args, overrides = _parse(argv)
    words = args.command[1:] if args.command[:1] == ["--"] else args.command
    if len(words) == 1 and not os.path.exists(words[0]):
        words = _split(words[0])
    if not re.fullmatch(r"\w[\w.-]*", args.config_name):
        raise InputError(f"{args.config_name!r} cannot name a file in conf/. Use letters, digits, - and _.")
    path = Path("conf", f"{args.config_name.removesuffix('.yaml')}.yaml")
    if not words and args.run and path.is_file():
        return _advise(path, overrides)
    if not words:
        raise InputError("Give your command after --, as in: launcher init -- python train.py --batchsize 1")
    groups = [folder.name for folder in Path("conf").glob("*") if folder.is_dir()]
    text, parameters = config_for(words, groups)
    _create(path, text, may_exist=args.run)
    if args.run:
        say(f"Wrote {path}. Running it once, to see what it prints.")
        if (lesson := _learn(path, overrides)) is None:
            return 3
        learnt = config_for(words, groups, lesson.job)[0] + lesson.compare
        if not _replace(path, text, learnt):
            print(f"{path} was edited during the run, and is left as it is. {lesson.advice(path)}")
            return 0
        print(f"Wrote {path}:\n\n{learnt}\n{lesson.summary}")
    else:
        print(f"Wrote {path}:\n\n{text}\nRun it once: {_command(path)} iterations=1")
    if sweepable := [name for name, value in parameters.items() if re.fullmatch(r"[\w.-]+", value)]:
        value = parameters[sweepable[0]]
        other = _BOOLEANS[value].replace(value, "").strip(",") if value in _BOOLEANS else "OTHER"
        print(f"Sweep it:    {_command(path)} -m {sweepable[0]}={value},{other}")
    return 0


def _parse(argv: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """The arguments, and apart from them the overrides for `--run`."""
    own = list(itertools.takewhile(lambda word: word != "--", argv))
    overrides = [word for word in own if re.match(r"~|\+*\w[\w./@]*=", word)]
    flags = [word for word in own if word not in overrides]
    if "--run" in flags and not parser().parse_args(flags).command:
        return parser().parse_args([*flags, *argv[len(own) :]]), overrides
    return parser().parse_args(argv), []


def _command(path: Path, verb: str = "") -> str:
    return f"launcher {verb}".strip() + ("" if path.stem == "config" else f" -cn {path.stem}")


def _create(path: Path, text: str, may_exist: bool) -> None:
    """With `may_exist`, a file that has just this text is fine, so that a failed run can be tried again."""
    path.parent.mkdir(exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        if not (may_exist and _holds(path, text)):
            raise InputError(
                f"{path} exists, and is left as it is. Choose another name with -cn NAME."
            ) from None


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def _replace(path: Path, old: str, new: str) -> bool:
    """Replace the config in one step, unless it is no longer the one that was written."""
    if not _holds(path, old):
        return False
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.touch(path.stat().st_mode)
    draft.write_text(new, encoding="utf-8")
    draft.replace(path)
    return True


def _learn(path: Path, overrides: list[str]) -> "Lesson | None":
    from launcher.run.first_run import learn

    lesson = learn(Request(tuple(overrides), os.getcwd(), config_name=path.stem))
    if lesson is None:
        say(
            f"Nothing is learnt from a failed run, and {path} stays as it is. Mend the program and repeat "
            f"this command, or edit that file and run: {_command(path, 'init --run')}"
        )
    return lesson


def _advise(path: Path, overrides: list[str]) -> int:
    """Run a config that is the user's own, and so only show what to add to it."""
    if (lesson := _learn(path, overrides)) is None:
        return 3
    print(lesson.advice(path))
    return 0


def _split(line: str) -> list[str]:
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise InputError(f"Cannot read the command: {str(error).lower()}. Check its quotes.") from None
    if operator := next((word for word in words if re.match(r"\d?[<>]|[|&;]+$", word)), None):
        raise InputError(
            f"No shell sees job.command, so {operator} would be an argument. Leave it out (output goes to "
            "each trial's log), or write the line into job.shell afterwards."
        )
    return words


def config_for(
    words: list[str], groups: Collection[str] = (), reading: str = ""
) -> tuple[str, dict[str, str]]:
    """Return the text of a config that runs these words, and its parameters.

    `groups` are the folders in conf/, and `reading` holds the job's lines that say where its results are.
    """
    rest, env = list(words), {}
    while len(rest) > 1 and (variable := re.fullmatch(r"([A-Za-z_]\w*)=(.*)", rest[0], re.S)):
        env[variable[1]] = _literal(variable[2])
        rest.pop(0)
    command = [_literal(rest.pop(0)) for _ in range(_program_length(rest))]
    parameters: dict[str, str] = {}

    def parameter(flag: str, value: str) -> str:
        is_device = value in ("cpu", *ACCELERATORS) and "device" not in groups
        name = _name(flag, parameters, is_device)
        parameters[name] = "${trial.dir}" if _RESULTS_FOLDER.fullmatch(name) else _literal(value)
        return f"${{spell:{name},{_BOOLEANS[value]}}}" if value in _BOOLEANS else f"${{{name}}}"

    while rest:
        word = rest.pop(0)
        if assignment := _ASSIGNMENT.fullmatch(word):
            command.append(f"{assignment[1]}={parameter(assignment[1], assignment[2])}")
        elif rest and _takes(word, rest[0]):
            command += [word, parameter(word, rest.pop(0))]
        else:
            command.append(_literal(word))
    counts = [after for flag, after in itertools.pairwise(command) if flag in ("-n", "-np", "--ntasks")]
    starts_ranks = counts and os.path.basename(command[0]) in STARTERS
    own = [name for name in parameters if name in groups]
    text = _TEMPLATE.format(
        groups=f"  groups: [{', '.join(own)}]  # the program's own: it gets an option's name\n"
        if own
        else "",
        reading=reading or _READ,
        ranks=f"  ranks: {yaml_text(counts[0])}\n" if starts_ranks else "",
        parameters="".join(
            f"{name}: {value if value in _BOOLEANS else yaml_text(value)}\n"
            for name, value in parameters.items()
        ),
        command=", ".join(map(yaml_text, command)),
        env=f"  env: {{{', '.join(f'{name}: {yaml_text(value)}' for name, value in env.items())}}}\n"
        if env
        else "",
    )
    return text, parameters


def _name(flag: str, taken: Collection[str], may_be_device: bool) -> str:
    """Name a flag's parameter. A dotted key keeps its dots, unless it would lie in a section of ours."""
    name = flag.lstrip("-+").replace("-", "_")
    ours = {*RESERVED, "defaults"}
    if not _DOTTED.fullmatch(name) or name.partition(".")[0] in ours:
        name = re.sub(r"\W", "_", name)
    if may_be_device:
        ours.remove("device")
    while name in taken or name in ours or yaml_text(name) != name:
        name += "_arg"
    return name


def _takes(word: str, following: str) -> bool:
    """Whether a word is a flag, and the next one its value."""
    is_hydras_switch = word in ("-m", "--multirun") and _ASSIGNMENT.fullmatch(following)
    return bool(_FLAG.fullmatch(word)) and not is_hydras_switch and not re.match(r"--|-[A-Za-z]", following)


def _program_length(words: list[str]) -> int:
    """Count the words that name the program, with an interpreter's flags, as in `python -u -m train`."""
    if not re.fullmatch(r"python[\d.]*|bash|sh|perl|julia|Rscript", os.path.basename(words[0])):
        return 1
    plain = (
        i
        for i, word in enumerate(words)
        if i and not word.startswith("-") and words[i - 1] not in ("-X", "-W")
    )
    return next(plain, len(words) - 1) + 1


def _literal(text: str) -> str:
    """Escape text so that it is not read as an interpolation."""
    return re.sub(r"(\\*)\$\{", lambda opening: opening[1] * 2 + "\\${", text)
