"""`launcher status`: prints each point's state, cause of failure and log."""

import argparse
import collections
import sys

import msgspec

from analysis.model.labels import point_label
from analysis.report import advice
from launcher.bisect.locate import sweep_or_step
from launcher.commands.arguments import verb_parser
from launcher.messages import plain, say, short
from launcher.results.status import AttemptStatus, PointStatus, status_of
from launcher.scheduler.view import inspect_sweep

MAX_LISTED = 40
_FIRST = ("failed", "running", "pending", "untested", "infeasible", "skipped", "done")


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    made = verb_parser("status")
    made.add_argument("--json", action="store_true", help="print JSON")
    made.add_argument("--all", action="store_true", help=f"list every point, not only the first {MAX_LISTED}")
    return made


def main(argv: list[str]) -> int:
    """Print a sweep's status, and return the exit status."""
    args = parser().parse_args(argv)
    folder = sweep_or_step(args.sweep)
    status = status_of(*inspect_sweep(folder, quick=True))
    if args.json:
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(status), indent=1) + b"\n")
        return 0

    states = collections.Counter(point.state for point in status.points)
    lines = [
        f"{short(folder.path)}: {status.state} ({', '.join(f'{states[s]} {s}' for s in _FIRST if states[s])})"
    ]
    points = status.points
    if len(points) > MAX_LISTED and not args.all:
        points = sorted(points, key=lambda p: (not p.wrong, _FIRST.index(p.state), not p.attempts))
        points = points[:MAX_LISTED]
    for point in (*status.builds, *points):
        lines += _describe(point)
    if len(points) < len(status.points):
        lines.append(f"{len(status.points) - len(points):,} more points: --all lists them.")
    print(plain("\n".join(lines)))
    for warning in status.warnings:
        say(f"warning: {warning}")
    if status.state != "running" and (text := advice.as_text(a for point in points for a in point.advice)):
        say(text)
    return 0


def _describe(point: PointStatus) -> list[str]:
    jobs = f"  job {', '.join(point.jobs[-3:])}" if point.jobs else ""
    name = " ".join(filter(None, [point_label(point.params), "" if point.role.counts else point.role]))
    lines = [f"{point.id}  {point.state:<7} {point.done}/{point.iterations}  {name}{jobs}".rstrip()]
    if point.detail:
        lines.append(f"    {point.cause}: {point.detail}" if point.cause else f"    {point.detail}")
    if point.wrong:
        lines.append(f"    wrong: {point.wrong}")
    retried = {attempt.iteration for attempt in point.attempts if attempt.remedy}
    lines += [_attempt(a) for a in point.attempts if a.iteration in retried or a.cause != point.cause]
    if point.log and point.state in ("failed", "running"):
        lines.append(f"    log: {short(point.log)}")
    return lines


def _attempt(attempt: AttemptStatus) -> str:
    where = f" on {attempt.node}" if attempt.node else ""
    remedy = (
        f"; {'' if attempt.remedy == 'resumed' else 'retried '}{attempt.remedy}" if attempt.remedy else ""
    )
    return (
        f"    trial {attempt.iteration}, attempt {attempt.attempt}{where}: {attempt.cause or 'done'}{remedy}"
    )
