"""The columns of a table, and keys of a JSON item, that say that a row failed or gave a wrong answer."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from analysis.model.measurements import Status
from analysis.readers.cells import EMPTY, number, quantity

_FLAG = re.compile(r"(?:is_?)?(?:correct|valid|validated|verified|passed)")
# These count only with yes or no for values. Names such as `validation` and `two_pass` may be settings.
_OTHER_FLAG = re.compile(
    r"(?!(?:n|num|total|count)_)(?:\w+_)?(?:correct|valid|verified|passed|allclose|ok|success(?:ful)?|succeeded)"
    r"|correct(?:ness|_result|_output|_answer)?(?:_check)?"
)
_WORDED_FLAG = re.compile(r"(?:(?:is|test|results?|outputs?)_?)?(?:pass|match(?:es|ed)?|equal|identical)")
_FAILURE_FLAG = re.compile(r"(?:is_?|has_?)?(?:timed_?out|oom|failed|crashed|error(?:_occurred)?)")
_MESSAGE = re.compile(r"(?:err|error|exception)(?:_?(?:message|msg))?")
_EXIT = re.compile(r"status|exit_?(?:code|status)|return_?code")
_CHECK = re.compile(r"correct|valid|verif|pass|check|accura|compar|match|allclose|equal|identical")
_WRONG_COUNT = re.compile(
    r"(?:(?:n|num)_?)?(?:wrong|mismatch(?:es)?|defects|incorrect|(?:validation|verification|data)_errors)"
    r"(?:_count|_in_place)?"
)
_GOOD = re.compile(
    r"ok|pass(?:ed)?|succe(?:ss(?:ful)?|eded)|done|completed?|finished|correct|valid|converged|optimal|solved"
)
_WRONG = ("wrong", "mismatch", "incorrect", "invalid")
_FAILED = ("fail", "failed", "failure", "unsuccessful")
_SKIPPED = ("skip", "skipped")
_OUTCOMES = frozenset(
    {"ok", "pass", "passed", "success", "successful", "error", *_WRONG, *_FAILED, *_SKIPPED}
)
_OUTCOME_HEADING = re.compile(rf"{_CHECK.pattern}|result|outcome|verdict|status|disposition")
_UNCHECKED = re.compile(r"(?:not[ _]|un)(?:verified|checked)")
_TROUBLE = re.compile(
    r"time(?:d )?out|error\b|exception|\bfail|mismatch|out of memory|\boom\b|crash|segfault", re.I
)
_TRUTH = dict.fromkeys(["true", "yes", "y", *"✓✔✅"], True)
_TRUTH |= dict.fromkeys(["false", "no", "n", *"✗✘❌"], False)


def truth(cell: str) -> bool | None:
    """Return what a cell such as `True`, `no` or `✓` says, or None for any other."""
    return _TRUTH.get(_word(cell))


def trouble(cells: Iterable[str]) -> str | None:
    """Return the first cell that reads like a failure, in a column that is not known to be a status."""
    return next(filter(_TROUBLE.search, cells), None)


def is_status(name: str, cells: Collection[str]) -> bool:
    """Return whether the column with this name and these distinct cells tells how each row ended."""
    if name.startswith("param_"):
        return False
    words = set(map(_word, cells)) - EMPTY
    if _EXIT.fullmatch(name) or _WRONG_COUNT.fullmatch(name) or _is_flag(name, words):
        return True
    if _MESSAGE.fullmatch(name):  # `error` may also be a measurement's
        return all(re.search("[a-z]{2}", word) and not quantity(word, ".") for word in words)
    if words and words <= {"pass", "passed", "fail", "failed", "mismatch", *_SKIPPED}:
        return True
    return bool(_OUTCOME_HEADING.search(name)) and not _OUTCOMES.isdisjoint(words)


@lru_cache(maxsize=4096)
def status(name: str, cell: str) -> Status | None:
    """Return what a status cell says against its row. As in result.json, an unknown word is no success."""
    word = _word(cell)
    if word in EMPTY or _UNCHECKED.fullmatch(word):
        return None
    if _WRONG_COUNT.fullmatch(name):
        # NCCL's tests count -1 where they did not check.
        return None if number(word, ",") in (0, -1) or truth(word) is False else Status.WRONG
    if _GOOD.fullmatch(word):
        return None
    if word in _SKIPPED:  # under `validation`, only the check was
        return None if _CHECK.search(name) and not _FLAG.fullmatch(name) else Status.SKIPPED
    if _FAILURE_FLAG.fullmatch(name) or _MESSAGE.fullmatch(name):
        return None if word == "0" or truth(word) is False else Status.MISSING
    return _status_of_outcome(name, word)


def _status_of_outcome(name: str, word: str) -> Status | None:
    """The same where yes is good. A flag says that with 1, and an exit status with 0."""
    if truth(word) or word == ("1" if _FLAG.fullmatch(name) or _OTHER_FLAG.fullmatch(name) else "0"):
        return None
    denied = _CHECK.search(name) and (truth(word) is False or word in ("0", *_FAILED))
    return Status.WRONG if denied or word in _WRONG else Status.MISSING


@lru_cache(maxsize=4096)
def plain_failure(name: str, cell: str) -> Status | None:
    """Return what a lone value says against its row, where any unknown word or code may mean success."""
    word = _word(cell)
    if word in (*_FAILED, *_SKIPPED, "mismatch") and not _OUTCOME_HEADING.search(name):
        return None  # it may be a setting, as in `on_error: skip`
    is_known = word in _OUTCOMES or word in _TRUTH or _MESSAGE.fullmatch(name)
    is_count = word.isdecimal() and name != "status"
    return status(name, cell) if (is_known or is_count) and is_status(name, [cell]) else None


def _is_flag(name: str, words: set[str]) -> bool:
    if _FLAG.fullmatch(name):  # `correct` may also count right answers
        return all(number(word, ".") is None or word in ("0", "1") for word in words)
    if _OTHER_FLAG.fullmatch(name) or name == "error_occurred":
        return words <= {*_TRUTH, "0", "1"}
    return bool(_WORDED_FLAG.fullmatch(name) or _FAILURE_FLAG.fullmatch(name)) and words <= _TRUTH.keys()


def _word(cell: str) -> str:
    """A cell in lower case, without a mark before its word, or the `.0` that pandas gives a whole number."""
    return re.sub(r"^[✓✔✅✗✘❌]\W*(?=\w)|\ufe0f|(?<=^\d)\.0$", "", cell.lower())
