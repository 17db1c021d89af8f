"""Picks the verb, and turns a user's mistake into one message and exit status 2."""

# Until `prefer_own_modules` has run, any other import could find a file of the user's.
import importlib
import os
import sys

from launcher.installation import prefer_own_modules

VERBS = {
    "status": "each point's state, cause of failure and log",
    "logs": "the logs of a sweep's trials",
    "wait": "follow a sweep to its end, and print the comparison",
    "cancel": "stop all that a sweep has queued or running",
    "resume": "run what is missing or failed",
    "compare": "the comparison of a sweep, of two sweeps, or of logs made elsewhere",
    "confirm": "measure the changed and unsure rows again, side by side, until they are settled",
    "explain": "profile both sides of a changed row, and name the functions whose time changed",
    "best": "rank the points of a sweep, and give the winner's overrides",
    "export": "the measurements as one table",
    "report": "draw the HTML report again",
    "nightly": "schedule a sweep for every night",
    "history": "a nightly sweep's metrics over the nights",
    "bisect": "find the commit that made it slower or wrong",
    "init": "write conf/config.yaml for your own command",
    "doctor": "check this site, and say how to mend what is amiss",
    "sandbox": "start or stop a real Slurm cluster on this machine",
    "completion": "print the script that makes Tab complete verbs, keys and sweeps",
}


def main(argv: list[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    prefer_own_modules()
    _collect_less_garbage()
    from analysis.crashes import guarded

    return guarded(lambda: _run(sys.argv[1:] if argv is None else argv))


def _collect_less_garbage() -> None:
    """Searching Hydra's and scipy's objects for cycles, at import and at exit, is a fifth of a short run."""
    import atexit
    import gc

    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _run(words: list[str]) -> int:
    from analysis.errors import InputError
    from launcher import debug

    debug.enable_if_asked()
    while words[:1] == ["--verbose"]:  # each verb takes it after its name too
        debug.enable()
        words = words[1:]
    verb, rest = (words[0], words[1:]) if words and words[0] in VERBS else ("launch", words)
    try:
        status: int = importlib.import_module(f"launcher.commands.{verb}").main(rest)
        sys.stdout.flush()
        return status
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        place = f" {error.filename}" if error.filename else ""
        advice = "Mend that, then run this again, or `launcher resume` if a sweep had begun."
        print(f"error: Cannot use{place or ' a file'}: {error.strerror or error}. {advice}", file=sys.stderr)
        return 3 if verb in ("launch", "wait", "resume", "confirm", "explain") else 2
