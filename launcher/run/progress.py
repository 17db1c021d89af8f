"""Live progress on standard error: one line that is redrawn on a terminal, plain lines when piped."""

import collections
import contextlib
import os
import statistics
import sys
import time
from typing import Self

from launcher.messages import count, plain, say
from launcher.quantities import show_time
from launcher.results.status import failure_lines
from launcher.scheduler.reconcile import Situation
from launcher.scheduler.states import PointTrials, TrialState, TrialStatus
from launcher.scheduler.view import SweepView
from launcher.sweep.records import Cause

PIPED_SECONDS = 5  # the least time between two lines in a log file
MAX_FAILURES = 20


class ProgressLine:
    """The progress of one sweep, shown until the `with` block ends."""

    def __init__(self, view: SweepView, quiet: bool = False) -> None:
        self._quiet = quiet
        self._view = view
        self._redraws = not quiet and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._shown, self._shown_at = "", -float("inf")
        self._told: set[tuple[str, str]] = set()
        self._blockage: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clear()

    def update(self, situation: Situation) -> None:
        """Show the counts of trials, after any new failure or warning."""
        if self._quiet:
            return
        self._failures(situation)
        if (blockage := self._view.blockage()) and blockage != self._blockage:
            self.say(f"warning: {blockage}")
        self._blockage = blockage
        counts, has_ended = self._counts(situation), situation.settled and not situation.owes_next_step
        if self._redraws:
            self._draw(plain(counts + _time_left(situation))[: _columns() - 1])
        elif counts != self._shown and (has_ended or time.monotonic() - self._shown_at > PIPED_SECONDS):
            say(counts + _time_left(situation))
            self._shown, self._shown_at = counts, time.monotonic()

    def say(self, text: str) -> None:
        """Print a message that stays, in place of the line that is redrawn."""
        self._clear()
        say(text)

    def _clear(self) -> None:
        if self._redraws:
            self._draw("")

    def _draw(self, line: str) -> None:
        with contextlib.suppress(OSError):
            print("\r" + line.ljust(len(self._shown)), end="" if line else "\r", file=sys.stderr, flush=True)
        self._shown = line

    def _failures(self, situation: Situation) -> None:
        """Each point's first failure of each cause, as it happens."""
        for standing in (*situation.builds, *situation.points):
            for trial in standing.trials:
                if not trial.failures or trial.state is TrialState.DONE:
                    continue
                for failure in situation.policy.current(trial):
                    key = standing.point.id, failure.cause
                    if (
                        key in self._told
                        or len(self._told) >= MAX_FAILURES
                        or failure.cause in (Cause.CANCELLED, Cause.CHECKPOINT, Cause.BUSY)
                    ):
                        continue
                    self._told.add(key)
                    lines = failure_lines(self._view.folder, standing.point.label, failure, 1)
                    if situation.excuses(standing):
                        lines = [f"{standing.point.label} is infeasible: it ran out of GPU memory"]
                    elif trial.state is not TrialState.FAILED and _has_remedy(situation, standing, trial):
                        lines[0] += "; it may be tried again"
                    self.say("\n".join(lines))

    def _counts(self, situation: Situation) -> str:
        states = collections.Counter(
            trial.state for standing in situation.points for trial in standing.trials
        )
        parts = [f"{states[TrialState.DONE]}/{states.total()} trials done"]
        amounts = {
            "building": sum(build.count(TrialState.RUNNING) for build in situation.builds),
            "running": states[TrialState.RUNNING],
            "failed": states[TrialState.FAILED],
            "pending": states[TrialState.QUEUED] + states[TrialState.NEEDED],
        }
        parts += [f"{amount} {name}" for name, amount in amounts.items() if amount]
        looks = [point.look for point in situation.plan.points if point.look]
        if rows := sum(look.rows for look in looks):
            parts.append(f"{sum(look.settled for look in looks)} of {count(rows, 'row')} settled")
        work = {submission.number for submission in self._view.live_work()}
        seen = self._view.job_states.items()
        reasons = {s.waiting for (number, _), s in seen if number in work and s.waiting not in (None, "None")}
        note = self._view.trouble or ", ".join(sorted(map(str, reasons)))
        return ", ".join(parts) + (f" ({note})" if note and not situation.settled else "")


def _columns() -> int:
    with contextlib.suppress(OSError):
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    return 80


def _time_left(situation: Situation) -> str:
    """If as many trials go on running at once as now, each as long as its point's have so far."""
    means, left, running = {}, {}, 0
    for standing in situation.points:
        times = [a.wall_time for t in standing.trials if (a := t.attempt) and a.wall_time is not None]
        if times:
            means[standing.point.id] = statistics.fmean(times)
        running += standing.count(TrialState.RUNNING)
        left[standing.point.id] = sum(
            trial.state not in (TrialState.DONE, TrialState.FAILED) for trial in standing.trials
        )
    if not means or not running:
        return ""
    usual = statistics.fmean(means.values())
    seconds = (
        sum(trials * means.get(point, usual) for point, trials in left.items()) - running * usual / 2
    ) / running
    until = "to the next look" if situation.owes_next_step else "left"
    shown = show_time(round(seconds / 60) * 60 if seconds > 180 else seconds)
    return f", about {shown} {until}" if seconds >= 1 else ""


def _has_remedy(situation: Situation, standing: PointTrials, trial: TrialStatus) -> bool:
    """A trial is given up only once its job has ended, so its state does not tell."""
    policy = situation.policy
    return policy.remedy(trial, policy.resources(standing, ()), standing.point.program.checkpoint) is not None
