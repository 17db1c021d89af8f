"""`launcher cancel`: stops all that a sweep or a bisection has queued or running."""

import argparse

from launcher.bisect.locate import sweep_or_step
from launcher.commands.arguments import verb_parser
from launcher.messages import say, short
from launcher.run.cancel import cancel_and_tell
from launcher.run.supervisor import Supervisor


def parser() -> argparse.ArgumentParser:
    """Return the parser of this command's arguments."""
    return verb_parser("cancel")


def main(argv: list[str]) -> int:
    """Cancel a sweep's jobs and those of its profiled trials, and return the exit status."""
    supervisor = Supervisor(sweep_or_step(parser().parse_args(argv).sweep))
    say(f"Sweep {short(supervisor.folder.path)}")
    supervisors = [supervisor, *map(Supervisor, supervisor.folder.profiled())]
    statuses = [cancel_and_tell(each) for each in supervisors if not _has_ended(each)]
    if not statuses:
        say("This sweep has already ended.")
    return max(statuses, default=0)


def _has_ended(supervisor: Supervisor) -> bool:
    situation = supervisor.assess()
    return not supervisor.ledger.live() and situation.settled and not situation.owes_next_step
