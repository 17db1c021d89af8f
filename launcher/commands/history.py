"""`launcher history`: shows a nightly's history, accepts a night, or prunes old ones."""

import argparse
from pathlib import Path

from analysis.errors import InputError
from launcher.commands.arguments import verb_parser
from launcher.messages import count, say, short

DEFAULT_KEEP = 14


def parser(verb: str | None) -> argparse.ArgumentParser:
    """Return the parser for `accept`, for `prune`, or with no verb for showing the history."""
    made = verb_parser("history", sweep=False)
    add = made.add_argument
    add("name", metavar="NAME", help="a nightly")
    if verb == "accept":
        made.description = "Take the newest night's speed and outputs as the new normal."
    elif verb == "prune":
        made.description = "Remove old nights' logs, frozen code and builds. Their measurements stay."
        add("--keep", metavar="NIGHTS", type=int, default=DEFAULT_KEEP, help="(default: %(default)s)")
    else:
        made.epilog = "Also: launcher history accept NAME, and launcher history prune NAME."
        add("--match", metavar="TEXT", help="only the series whose name holds these words")
        add("--json", action="store_true", help="print JSON")
    made.prog += f" {verb}" if verb else ""
    return made


def main(argv: list[str]) -> int:
    """Run the command, and return its exit status."""
    from launcher.nightly import folder

    verb = argv[0] if argv and argv[0] in folder.HISTORY_VERBS else None
    args = parser(verb).parse_args(argv[1:] if verb else argv)
    if verb == "accept":
        _accept(args.name)
    elif verb == "prune":
        _prune(args.name, args.keep)
    else:
        _show(args.name, args.match, args.json)
    return 0


def _show(name: str, match: str | None, as_json: bool) -> None:
    from launcher.nightly import folder, pages
    from launcher.nightly.history import overview
    from launcher.nightly.report import terminal

    found = folder.find(name)
    whole = pages.read_overview(found)
    shown = whole.matching(match) if match else whole
    if match and not shown.series:
        raise InputError(
            f"No series of {name} has {match!r} in its name. `launcher history {name}` lists them."
        )
    for warning in whole.warnings:
        say(f"warning: {warning}")
    if as_json:
        print(overview.to_json(shown))
        return
    terminal.show(shown)
    try:
        pages.draw(found, whole, Path.cwd())
        say(f"Report: {short(found.page)}")
    except OSError as error:
        say(f"warning: {short(found.page)} is not drawn again: {error.strerror}.")


def _accept(name: str) -> None:
    from launcher.nightly import folder, pages
    from launcher.nightly.history import reader

    found = folder.find(name)
    nights = found.nights()[0]
    night = next((each for each in reversed(nights) if each.ended and reader.has_values(found, each)), None)
    if night is None:
        raise InputError(
            f"No night of {name} has measurements to accept. Run one: launcher nightly run {name}"
        )
    found.accept(night)
    where = f", at {night.commit[:12]}," if night.commit else ""
    print(f"Night {night.name}{where} is the new normal of {name}.")
    if night is not nights[-1]:
        why = "measured nothing" if nights[-1].ended else "has not finished"
        say(f"The newest night, {nights[-1].name}, {why}, so it cannot be accepted.")
    for sentence in night.lasting.values():
        say(sentence)
    pages.refresh(found, Path.cwd(), with_summary=True)


def _prune(name: str, keep: int) -> None:
    from analysis.report.formatting import size
    from launcher.nightly import folder, pages, pruning
    from launcher.sweep import locks

    found = folder.find(name)
    pruning.check(keep)
    try:
        with locks.exclusive(found.lock, wait=False):
            pruned, freed = pruning.prune(found, keep)
    except locks.Busy:
        raise InputError(f"A night of {name} is running, and may need old builds. Try again later.") from None
    print(f"Pruned {count(pruned, 'night')}, which freed {size(freed)}. Their measurements stay.")
    pages.refresh(found, Path.cwd())
