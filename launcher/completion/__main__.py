"""`python -m launcher.completion SHELL LINE TAIL`: prints the completions that a shell's script asks for.

LINE is the command up to the cursor, and TAIL the end of it that the shell replaces. That may be less than a
word, since shells also break words at signs such as `=` and `:`.
"""

import contextlib
import re
import shlex
import sys

from launcher.installation import prefer_own_modules

_CURSOR = "\0"
_SPECIAL = {"": r"[^\w@%+=:,./-]", '"': r'[$`"\\]'}  # by the quote that is open


def replies(shell: str, line: str, tail: str) -> list[str]:
    """Return each text that can take the place of `tail`. zsh adds its own quotes, and bash does not."""
    from launcher.completion.words import candidates

    (_, *before, word), quote = _split(line)
    kept = len(_split(line.removesuffix(tail))[0][-1])
    found = {text[kept:] for text in candidates(before, word) if text.startswith(word) and text.isprintable()}
    return sorted(_quoted(text, quote) if shell == "bash" else text for text in found)


def _split(line: str) -> tuple[list[str], str]:
    """The words of an unfinished line, of which the last may be empty, and the quote that is still open."""
    for quote in ("", "'", '"'):
        with contextlib.suppress(ValueError):
            *words, last = shlex.split(line + _CURSOR + quote)
            return [*words, last.removesuffix(_CURSOR)], quote
    raise ValueError(line)


def _quoted(text: str, quote: str) -> str:
    if quote == "'":
        return text.replace("'", "'\\''")
    escaped = re.sub(_SPECIAL[quote], r"\\\g<0>", text)
    return escaped.replace("!", '"\\!"') if quote else escaped  # double quotes do not stop history's !


if __name__ == "__main__":
    with contextlib.suppress(Exception):  # with no reply, the shell completes files
        prefer_own_modules()
        for reply in replies(*sys.argv[1:]):
            print(reply)
