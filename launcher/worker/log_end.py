"""Picks the words that tell of a crash from the end of its log."""

import re

MAX_LINE = 150  # characters
NEARBY = 20  # lines before the last, in which an error's own line is looked for

# What starters and runtimes print after a program has died.
_AFTERWORDS = re.compile(
    "|".join(
        [
            r"^(srun|slurmstepd)(?!.*(execve|Unable to))\S*: .*",  # unless they could not start it
            r"^(\[\S+\] )?error: \*\*\* (STEP|JOB) .*",
            r"^g?make(\[\d+\])?: (\*\*\* \[|\*\*\* Waiting|Leaving).*|^ninja: build stopped.*",
            # Open MPI's boxes, which can start within a rank's line, its backtrace and its notes
            r"-{74}\n(Primary job|MPI_ABORT|\w+ (detected|noticed|has exited))(.*\n){1,30}?-{74}$",
            r"^\[\S+\] (\*\*\* (Process rec|End of)|Signal( code)?:|Failing at|\[ ?\d+\] \S*\[0x).*",
            r"^\[\S+\] (\d+ more process|Set MCA parameter).*",
            r"^=   BAD TERMINATION(?s:.*)",  # MPICH
            r"^.*(torch.distributed.elastic.*Sending process|failed \(exitcode: )(?s:.*)",  # torchrun
            r"^Set the environment variable HYDRA_FULL_ERROR.*",
            r"^Extension modules: .*",  # Python's faulthandler
            r"^.*: line \d+: +\d+ (Segmentation fault|Aborted|Killed|Bus error|Illegal instr|Floating).*",
            r"^Terminated( {2,}.*)?$",  # a shell, of a child that Slurm has ended
        ]
    ),
    re.M,
)
_ERROR = re.compile(
    r"(Error|Exception|\berror|\bERROR|\bfatal|\bFATAL|\bpanic|\bwhat\(\)) ?:|Assertion.*failed"
)
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def last_words(log_tail: str) -> str:
    """Return the program's own last line, or "" if it printed none.

    If that names no error and a line shortly before it does, both are given. An exception's text can have
    several lines, and buffered output can arrive after it.
    """
    own = _AFTERWORDS.sub("", _ESCAPES.sub("", log_tail))
    lines = [" ".join(line.split()) for line in own.splitlines() if re.search(r"\w", line)][-NEARBY:]
    errors = [line for line in lines if _ERROR.search(line)]
    chosen = dict.fromkeys([*errors[-1:], *lines[-1:]])
    return " ... ".join(line if len(line) <= MAX_LINE else f"{line[: MAX_LINE - 3]}..." for line in chosen)
