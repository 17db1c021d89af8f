"""The command with no verb: a Hydra application that plans a sweep and runs it."""

import argparse
import difflib
from pathlib import Path

from analysis.errors import InputError
from launcher.cli import VERBS
from launcher.commands.arguments import add_sweep_arguments, add_verbose, request_from
from launcher.config.groups import groups_in
from launcher.installation import BUILT_IN_CONF
from launcher.messages import say


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = argparse.ArgumentParser(
        "launcher",
        description="Runs a benchmark sweep on Slurm or this machine, and compares its points.\n\n"
        "  launcher -m pipeline=orig,opt batchsize=1,3\n"
        "  launcher -m pipeline=orig,opt hydra.launcher=basic\n"
        "  launcher --against main",
        epilog=_epilog(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add_sweep_arguments(made)
    add = made.add_argument
    add(
        "--against",
        metavar="REF",
        help="compare the working tree with its merge base; exit 1 if it is slower",
    )
    add("--plan", action="store_true", help="show the points, resources and sbatch scripts; submit nothing")
    add("--detach", action="store_true", help="return once the work is submitted")
    add("--json", action="store_true", help="print the comparison as JSON")
    add("-c", "--cfg", choices=["job", "all"], help="show the first point's config instead of running")
    add("-p", "--package", metavar="KEY", help="with --cfg: show only this part")
    add("--resolve", action="store_true", help="with --cfg: resolve interpolations")
    add_verbose(made)
    add("--version", action="store_true", help="show the version")
    add("--from-hydra", type=int, help=argparse.SUPPRESS)
    return made


def main(argv: list[str]) -> int:
    """Plan a sweep and run it, and return the exit status."""
    args = parser().parse_intermixed_args(argv)
    if args.version:
        from importlib.metadata import version

        print(version("benchmark-launcher"))
        return 0
    if args.from_hydra is not None:
        from launcher.commands import from_hydra

        return from_hydra.main(args.from_hydra)
    for word in args.overrides:
        if "=" not in word and not word.startswith("~"):
            close = difflib.get_close_matches(word, VERBS, n=1)
            advice = (
                f"Did you mean `launcher {close[0]}`, with the verb first?"
                if close
                else "See `launcher --help`."
            )
            raise InputError(f"{word!r} is neither a verb nor a KEY=VALUE override. {advice}")

    from launcher.plan.against import request_against
    from launcher.plan.planner import Planner
    from launcher.run.start import start

    other = next((name for name in ("configs", "config", ".") if Path(name, "config.yaml").is_file()), None)
    if other and not args.config_dir and not Path("conf").exists():
        say(f"warning: Configs are read from ./conf. To use {other}/config.yaml, add -cd {other}")
    request = request_from(args)
    planner = Planner(request if args.against is None else request_against(request, args.against))
    if args.cfg:
        import yaml

        config = planner.first_config(args.resolve, args.package)
        print(yaml.safe_dump(config, sort_keys=False, allow_unicode=True).removesuffix("...\n"), end="")
        return 0
    return start(planner, args.plan, args.detach, args.json).exit_status


def _epilog() -> str:
    lines = [
        "verbs (each has its own --help):",
        *(f"  {verb:<12}{summary}" for verb, summary in VERBS.items()),
    ]
    groups = groups_in([BUILT_IN_CONF, Path("conf")])
    lines += [
        "",
        "config groups:",
        *(f"  {name}: {', '.join(options)}" for name, options in groups.items()),
    ]
    lines += ["", "`launcher --cfg job` shows every key that can be overridden."]
    return "\n".join([*lines, "Exit status: 0 fine, 1 wrong or too slow, 2 bad input, 3 incomplete."])
