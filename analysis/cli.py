"""The command that compares logs made elsewhere."""

import argparse
import math
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from analysis import logs
from analysis.compare.conditions import listed
from analysis.errors import InputError
from analysis.model.results import Comparison
from analysis.model.trials import DEFAULT_FAIL_OVER, MeasuredPoint, Question, Tolerance
from analysis.model.units import percent

_DEFAULT_PARITY = {"step_losses": Tolerance(abs=1e-4)}  # what the trainer's compare_*.json files must meet
_ONE_TRIAL = (
    "one trial gives no verdict, and repeats inside a process (go test -count, --benchmark_repetitions) "
    "count once. Run each side 5 times or more, each into its own file, and match them all: 'old-*.txt'"
)


def main(
    argv: Sequence[str] | None = None,
    *,
    default_outdir: Path | None = Path("plots"),
    prog: str = "python -m analysis",
) -> int:
    """Compare the logs that the arguments name, and return the exit status.

    `default_outdir` is written to when there is neither --outdir nor --json.
    """
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        args = parser(prog, default_outdir).parse_args(words)
    except SystemExit as stop:
        return int(stop.code or 0)
    outdir = args.outdir or (None if args.json else default_outdir)
    try:
        return _run(args, outdir, f"{prog} {shlex.join(words)}")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"error: Cannot use {error.filename or 'a file'}: {error.strerror or error}.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def compare_logs(
    points: Sequence[MeasuredPoint],
    *,
    parity: Mapping[str, Tolerance] | None = None,
    metrics: Sequence[str] | None = None,
    threshold: float = 0.02,
    fail_over: float | None = DEFAULT_FAIL_OVER,
) -> Comparison:
    """Compare the points that `logs.load` gave.

    The trainer's losses are always checked. Other outputs that `parity` leaves out get a warning.
    """
    from analysis.compare.comparison import compare  # late, so that --help and a mistake answer at once

    outputs = sorted({name for point in points for trial in point.trials for name in trial.reading.outputs})
    checked = {
        **{name: limits for name, limits in _DEFAULT_PARITY.items() if name in outputs},
        **(parity or {}),
    }
    question = Question(logs.AXIS, logs.BASELINE, checked, metrics, threshold, fail_over=fail_over)
    comparison = compare(points, question)
    warnings = [text.replace("compare.metrics", "--metrics") for text in comparison.warnings]
    if unchecked := [name for name in outputs if name not in checked]:
        warnings.append(
            f"outputs are not checked: {listed(unchecked)}; add, say, --parity {unchecked[0]}:abs=1e-4"
        )
    one_file = any(len(point.trials) == 1 for point in points)
    if one_file and any(row.needed and min(row.n, row.n_baseline) == 1 for row in comparison.rows):
        warnings.append(_ONE_TRIAL)
    return replace(comparison, warnings=warnings)


def tolerance(spec: str) -> tuple[str, Tolerance]:
    """Parse a --parity option: NAME for exact agreement, or NAME:abs=1e-4,rel=1e-3."""
    name, _, limits = spec.rpartition(":") if ":" in spec else (spec, "", "")
    try:
        values = {key.strip(): float(text) for key, text in (p.split("=") for p in limits.split(",") if p)}
    except ValueError:
        values = {"": math.nan}
    valid = all(key in ("abs", "rel") and 0 <= value < math.inf for key, value in values.items())
    if not name or "=" in name or not valid:
        raise InputError(f"write --parity {spec} as OUTPUT:abs=1e-4,rel=1e-3; either limit may be left out")
    return name, Tolerance(**values)


def parser(prog: str, default_outdir: Path | None) -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = argparse.ArgumentParser(
        prog=prog,
        description="Compare benchmark logs. Each file or folder that a pattern matches is one trial.",
        epilog="Exit status: 0 fine, 1 wrong or slower past --fail-over, 2 bad input, 3 incomplete.",
    )
    add = made.add_argument
    add("--baseline", required=True, nargs="+", metavar="GLOB", help="the baseline's logs; ** is any depth")
    add(
        "--variants",
        required=True,
        nargs="+",
        action="extend",
        metavar="NAME:GLOB",
        help="each variant's logs",
    )
    written = f"default: {default_outdir}/, or none with --json" if default_outdir else "default: none"
    add(
        "--outdir",
        type=lambda text: Path(os.path.expanduser(text)),
        metavar="DIR",
        help=f"folder for the report ({written})",
    )
    add(
        "--fail-over",
        default=f"{DEFAULT_FAIL_OVER:.0%}",
        metavar="PERCENT",
        help="exit 1 if slower by more, or off (default: %(default)s)",
    )
    add("--threshold", default="2%", metavar="PERCENT", help="the smallest change that counts (default: 2%%)")
    add(
        "--parity",
        action="append",
        default=[],
        metavar="OUTPUT:abs=X,rel=Y",
        help="an output that must agree; repeatable (default: step_losses:abs=1e-4, where logs have it)",
    )
    add("--metrics", nargs="+", action="extend", metavar="NAME", help="only these metrics can fail the run")
    add("--json", action="store_true", help="print JSON instead of a table")
    return made


def _run(args: argparse.Namespace, outdir: Path | None, command: str) -> int:
    parity, threshold = dict(map(tolerance, args.parity)), percent(args.threshold)
    fail_over = None if args.fail_over == "off" else percent(args.fail_over)
    points = logs.load(args.baseline, args.variants)
    if outdir:
        _prepare(outdir)
    comparison = compare_logs(
        points, parity=parity, metrics=args.metrics, threshold=threshold, fail_over=fail_over
    )
    from analysis.report import machine_readable, terminal

    try:
        if args.json:
            print(machine_readable.to_json(comparison).rstrip(), flush=True)
        else:
            terminal.show(comparison)
    except BrokenPipeError:  # as under `| head`; the files and the exit status are still owed
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if outdir:
        from analysis.report import folder
        from analysis.report.contents import Report

        names = ", ".join(str(point.params[logs.AXIS]) for point in points[1:])
        report = Report(f"{names} against the baseline", comparison, points, facts={"command": command})
        print(f"Report: {folder.write(report, outdir, progress=True)}", file=sys.stderr)
    return comparison.exit_status


def _prepare(outdir: Path) -> None:
    try:
        outdir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make {outdir}: {error.strerror}; choose another --outdir") from None
    if not os.access(outdir, os.W_OK | os.X_OK):
        raise InputError(f"cannot write to {outdir}; choose another --outdir")
