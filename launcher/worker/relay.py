"""`python relay.py SIGNAL SECONDS MARK COMMAND...`: runs one rank of a program that checkpoints.

The program gets its signal once: after SECONDS, when Slurm tells of a preemption with SIGTERM, or when that
signal comes from outside. The file MARK records whether it was a preemption. Each rank keeps its own time,
since a signal that srun passes on would hit every process. This needs the standard library alone.
"""

import contextlib
import os
import signal
import sys
import time

RETRY_SECONDS = 0.5  # between looks for a program that has no handler yet
_FORWARDERS = ("srun", "mpirun", "mpiexec", "orterun", "prterun", "mpiexec.hydra")
_RUNTIMES = ("starter", "apptainer")  # they would pass it on to a process that may have no handler


def handlers(root: int, number: int) -> list[int]:
    """Return the processes from `root` down that have a handler for this signal.

    It would kill any other, such as the shell around the program. Ranks get it from their own starter.
    """
    children: dict[int, list[int]] = {}
    facts = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/status", errors="replace") as file:
            facts[int(name)] = fields = dict(line.rstrip("\n").partition(":\t")[::2] for line in file)
            children.setdefault(int(fields["PPid"]), []).append(int(name))
    found, waiting = [], [root] if root in facts else []
    while waiting:
        pid = waiting.pop()
        forwards = facts[pid]["Name"] in _FORWARDERS
        handles = int(facts[pid]["SigCgt"], 16) >> number - 1 & 1
        if forwards or (handles and not facts[pid]["Name"].startswith(_RUNTIMES)):
            found.append(pid)
        waiting += [] if forwards else children.get(pid, [])
    return found


def main(name: str, seconds: str, mark: str, *command: str) -> int:
    """Run the command, and return its exit status as a shell would, or 0 once it has had its signal."""
    number, due = signal.Signals[f"SIG{name}"], time.monotonic() + float(seconds)
    awaited = {signal.SIGTERM, signal.SIGCHLD, number}
    if number is not signal.SIGTERM:  # the program inherits this, so that Slurm's leaves it time to save
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    try:
        usual = (signal.SIGPIPE, signal.SIGXFSZ)
        child = os.posix_spawnp(command[0], command, os.environ, setsigmask=(), setsigdef=usual)
    except OSError as error:
        print(f"launcher: cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    preempted = False
    while True:
        ended, status = os.waitpid(child, os.WNOHANG)
        pause = 0.0 if ended else RETRY_SECONDS if preempted else max(RETRY_SECONDS, due - time.monotonic())
        notice = signal.sigtimedwait(awaited, pause)
        preempted |= bool(notice and notice.si_signo == signal.SIGTERM)
        sender = notice.si_pid if notice and notice.si_signo == number else None
        is_due = preempted or sender is not None or time.monotonic() >= due
        receivers = handlers(child, number) if is_due and not ended else []
        if receivers or sender is not None:
            # The rank's meter passes on only what the program lacks. Any other sender has reached it too.
            lacking = receivers if sender in (None, os.getppid()) else []
            _tell(lacking, number, mark, "preempted" if preempted else "time")
            if not ended:
                os.waitpid(child, 0)
            while any(map(_is_running, receivers)):  # they may outlive a shell around them
                time.sleep(RETRY_SECONDS)
            return 0  # or srun would end the other ranks while they save
        if ended:
            return 128 - code if (code := os.waitstatus_to_exitcode(status)) < 0 else code


def _tell(receivers: list[int], number: int, mark: str, why: str) -> None:
    with open(mark, "a") as file:  # first, or half of a result could pass for all of it
        file.write(f"{why}\n")
    for pid in receivers:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def _is_running(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b") ")[2][:1] != b"Z"
    except OSError:
        return False


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
