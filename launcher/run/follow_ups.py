"""Books and dismisses the small job that runs a sweep's loop while no terminal does."""

import contextlib
import time

from launcher.backends.base import Refused, Unreachable
from launcher.run.supervisor import Supervisor
from launcher.sweep.records import Cause, End, Submission

VERDICT_SECONDS = 4  # Slurm may take 3 s to give a new job's reason for waiting


def hand_over(supervisor: Supervisor) -> None:
    """Submit what fits, and leave the rest to a follow-up job. Raises if that cannot be booked."""
    with supervisor.locked():
        supervisor.sync_ledger()
        # The follow-up job goes first, or the work could take the last place in the queue.
        follow_up = _standing_by(supervisor) or supervisor.book_follow_up()
        supervisor.reconcile()
        # It would wait for ever behind a job that can never start. If Slurm finds that out only later,
        # `status` says so, and `wait` carries on.
        deadline = time.monotonic() + VERDICT_SECONDS
        while not supervisor.trouble and _awaits_verdict(supervisor) and time.monotonic() < deadline:
            time.sleep(0.5)
            supervisor.reconcile()
        if (end := follow_up.allocations[0].end) and end.cause is Cause.REJECTED:
            raise Refused(end.detail)
        live, build_ids = supervisor.live_work(), {build.id for build in supervisor.plan.builds}
        builds = [s for s in live if all(task.point in build_ids for a in s.allocations for task in a.tasks)]
        supervisor.start_after(follow_up, [] if supervisor.trouble else builds or live)


def dismiss_follow_ups(supervisor: Supervisor, even_if_needed: bool = False) -> None:
    """Cancel the follow-up jobs of a sweep that has ended. That is checked, since somebody may resume it."""
    with supervisor.locked(), contextlib.suppress(Unreachable):
        if (follow_ups := supervisor.other_follow_ups()) and (even_if_needed or _has_ended(supervisor)):
            supervisor.cancel_jobs(follow_ups)
            supervisor.end_follow_ups(follow_ups, End(time.time(), Cause.CANCELLED, "no longer needed"))


def _has_ended(supervisor: Supervisor) -> bool:
    situation = supervisor.assess()
    return situation.settled and not situation.owes_next_step


def _standing_by(supervisor: Supervisor) -> Submission | None:
    for follow_up in supervisor.other_follow_ups()[-1:]:
        if (seen := supervisor.job_states.get((follow_up.number, 0))) and not seen.ending:
            return follow_up
    return None


def _awaits_verdict(supervisor: Supervisor) -> bool:
    seen = (
        supervisor.job_states.get((s.number, 0)) for s in supervisor.live_work() if not s.allocations[0].end
    )
    return not supervisor.plan.local and any(
        not job_state or job_state.waiting == "None" for job_state in seen
    )
