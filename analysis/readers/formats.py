"""The known formats, and how a file's content picks among them.

To add a reader:

1. For a small table, or lines with one figure each, add a `ReportFormat` to `FORMATS` in standard.py, and go
   to step 3. Otherwise write a module that fits `LogFormat` or `JsonFormat`, with the standard library only.
   raptor.py and pyperf.py are short examples, and `tables.Table` reads a table of sizes.
2. Add the module to `LOGS` or `DOCUMENTS`. For JSON, `_KEYS` needs one of its keys.
3. Add a sample to `LOGS` or `ALL` in tests/readers/samples.py. It is then tested with each kind of mess, and
   cut at every position.

Name the main columns of a table of sizes `latency` and `bandwidth`, since only those curves get summaries.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Protocol

from analysis.model.measurements import GAP, Status
from analysis.readers import (
    csv_table,
    gbench,
    gbench_console,
    gobench,
    hf_trainer,
    hyperfine,
    imb,
    nccl,
    nccl_json,
    osu,
    pyperf,
    pytest_benchmark,
    raptor,
    result_json,
    returned,
    rocshmem,
    rocshmem_driver,
    standard,
    trainer,
    welvet,
)
from analysis.readers.documents import documents
from analysis.readers.sheet import Sheet
from analysis.readers.text import Line, PastLimit, Text


class LogFormat(Protocol):
    """A reader of lines. MARK matches, at a line's start, a line that only this format prints."""

    MARK: str

    def read(self, lines: Iterable[Line], sheet: Sheet, /) -> None:
        """Add what the lines hold to the sheet."""


class JsonFormat(Protocol):
    """A module that reads a JSON object. It may index freely: a wrong shape is reported for it."""

    def matches(self, document: dict[str, Any]) -> bool:
        """Return whether the document is in this format."""

    def read(self, document: dict[str, Any], sheet: Sheet, /) -> None:
        """Add what the document holds to the sheet."""


# A job may measure these programs with `job.extract`, or print a result beside their output. It then keeps
# its own metrics, and these formats only say whether the run is wrong.
_YIELDING: tuple[LogFormat, ...] = (*standard.FORMATS, hf_trainer)
LOGS: tuple[LogFormat, ...]  # the first mark that matches a line wins, and IMB's would match oneCCL's header
LOGS = (*_YIELDING, rocshmem_driver, rocshmem, osu, nccl, imb, gbench_console, gobench, raptor)
DOCUMENTS: tuple[JsonFormat, ...]
DOCUMENTS = (gbench, pytest_benchmark, pyperf, hyperfine, welvet, trainer, result_json, nccl_json, hf_trainer)
DOCUMENTS = (returned, *DOCUMENTS)

# A MARK may have groups of its own. Each group slows the search of every line, so _YIELDING share one.
_BY_GROUP = {f"format{number}": log for number, log in enumerate(LOGS) if log not in _YIELDING}
_GROUPS = {"yielding": "|".join(log.MARK for log in _YIELDING)} | {g: f.MARK for g, f in _BY_GROUP.items()}
_MARKS = re.compile(r"\n[ \t]*+(?:" + "|".join(f"(?P<{g}>{mark})" for g, mark in _GROUPS.items()) + ")")
# A long log is parsed as JSON only if it has a key by which one of DOCUMENTS is known.
_KEYS = re.compile(
    r'"(?:benchmarks|results|data|step_times|metrics|outputs|reason|train_runtime|eval_runtime|log_history)"'
)


def read(text: Text, sheet: Sheet, bare: bool = True) -> bool:
    """Read a file in each format that it shows, and return whether there was any.

    `bare` says that the job has no `job.extract`. A result.json may then have its metrics at the top.
    """
    if text.whole is not None and rocshmem.read_clean(text.whole, sheet, _MARKS):
        return True
    found, has_json = _survey(text)
    firm = [log for log in LOGS if log in found and log not in _YIELDING]
    for log in firm:
        log.read(_lines(text, log, found), sheet)
    known = has_json and _read_json(text, sheet, bare, quiet=bool(firm))
    for log in [log for log in _YIELDING if log in found]:
        log.read(_lines(text, log, found), target := sheet if bare and not known else Sheet(sheet.path))
        _keep_wrong(target, sheet)
    return bool(known or firm or sheet.series) or csv_table.read(text, sheet) or bool(found)


def _survey(text: Text) -> tuple[set[LogFormat], bool]:
    """Return the formats whose marks are in a file, and whether it may hold JSON."""
    found: set[LogFormat] = set()
    has_json = ".json" in text.path.suffixes
    for _, chunk in text.chunks():
        if GAP in chunk:
            raise PastLimit("has a gap where output was left out; print less, or write results to a file")
        found.update(_format(match) for match in _MARKS.finditer("\n" + chunk))
        has_json = has_json or ("{" in chunk and (text.whole is not None or bool(_KEYS.search(chunk))))
    if rocshmem_driver in found:
        found.discard(rocshmem)
    return found, has_json


def _keep_wrong(source: Sheet, sheet: Sheet) -> None:
    """From a spare sheet, whose numbers are not used, keep only the word that the run is wrong."""
    if source is not sheet:
        sheet.findings += [replace(f, benchmark="") for f in source.findings if f.status is Status.WRONG]


def _format(match: re.Match[str]) -> LogFormat:
    if match.lastgroup == "yielding":
        start = match.start("yielding")
        return next(log for log in _YIELDING if re.compile(log.MARK).match(match.string, start))
    return _BY_GROUP[match.lastgroup or ""]


def _lines(text: Text, wanted: LogFormat, found: set[LogFormat]) -> Iterator[Line]:
    return text.lines() if len(found) == 1 else _sections(text, wanted, found)


def _sections(text: Text, wanted: LogFormat, found: set[LogFormat]) -> Iterator[Line]:
    """The lines of one format. Where a script ran several programs, their tables must not run together."""
    current, heeded = wanted, found
    for number, line in text.lines():
        if (match := _MARKS.match("\n" + line)) and _format(match) in heeded:
            current = _format(match)
            # hpcc quotes HPL's banner, and prints STREAM's tables, whose figures are in its summary.
            inside = current is standard.HPCC and not line.startswith(("Begin of HPL", "End of HPC"))
            heeded = found - {standard.STREAM, standard.HPL} if inside else found
        if current is wanted:
            yield number, line


def _read_json(text: Text, sheet: Sheet, bare: bool, quiet: bool) -> bool:
    named = re.fullmatch(r"results?\.json", sheet.path.name) is not None
    results: list[tuple[int, dict[str, Any]]] = []
    known = False
    for line, document in documents(text, Sheet(sheet.path) if quiet else sheet):
        if not isinstance(document, dict):
            continue
        reader = next((each for each in DOCUMENTS if each.matches(document)), result_json if named else None)
        reader = result_json if named and reader is hf_trainer else reader  # there every number is a metric
        if reader in (result_json, trainer):
            results = [*results[:1], (line, document)]
        elif reader:
            known = True
            target = sheet if bare or reader not in (nccl_json, hf_trainer) else Sheet(sheet.path)
            _read_document(reader, document, line, target)
            _keep_wrong(target, sheet)
    if len(results) > 1:
        sheet.warn("holds several results, as a progress log does; none is read", results[1][0])
    elif results:
        line, document = results[0]
        reader = trainer if trainer.matches(document) else result_json
        _read_document(reader, document if bare else {"metrics": {}, **document}, line, sheet)
    return known or bool(results)


def _read_document(reader: JsonFormat, document: dict[str, Any], line: int, sheet: Sheet) -> None:
    before = len(sheet.series)
    try:
        reader.read(document, sheet)
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        del sheet.series[before:]
        fault = f"it lacks the key {error}" if isinstance(error, KeyError) else "a value has the wrong type"
        sheet.warn(f"the JSON is not read: {fault}", line)
