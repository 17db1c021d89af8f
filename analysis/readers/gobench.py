"""The output of `go test -bench`, and of other programs that use Go's benchmark format.

The repeats of -count share one process, and so make one sample, although benchstat counts each. Each whole
run that is appended to a file is a process of its own.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from analysis.model.measurements import Better, Series, Status
from analysis.readers.direction import infer_better
from analysis.readers.sheet import Sheet
from analysis.readers.tables import NUMBER, excerpt
from analysis.readers.text import Line

# A function may be called Benchmark and no more, but that word alone is a name only before a result.
_NAME = r"Benchmark(?:(?:[^\Wa-z]|/|-\d)\S*(?<!:)|(?=[ \t]+\d+[ \t]+\d))"
MARK = rf"{_NAME}[ \t]+\d+[ \t]+[-+]?\d[\d.e+-]*[ \t]+\w+[/-]\w|goos: \w|goarch: \w"

_SETTING = re.compile(r"([a-z][^\sA-Z:]*):[ \t]+(.*)")
_OUTCOME = re.compile(rf"--- (FAIL|SKIP): ({_NAME})")
_OWN_SETTINGS = ("pkg", "note", "goos", "goarch", "cpu")
_MESSAGES = ("warning", "warn", "error", "info", "debug", "srun", "slurmstepd", "go")
_MAX_SETTINGS = 32
_MOST_CORES = 512
_STARTS = re.compile(rf"\s*{_NAME}(?!\S)")
_COST = re.compile(r"(.+)-([nuµm]s|sec|cycles|bytes|B|allocs)(?:/op)?")  # such as p99-ns or heap-B/op
_STANDARD = {
    "ns/op": "time",
    "sec/op": "time",
    "MB/s": "throughput",
    "B/op": "memory",
    "allocs/op": "allocations",
}

# A benchmark as the file knows it: its name with any -GOMAXPROCS suffix, and the settings above it.
_Key = tuple[str, tuple[tuple[str, str], ...]]
_Results = dict[_Key, dict[str, dict[int, list[float]]]]  # then by unit, and by run of the program


def read(lines: Iterable[Line], sheet: Sheet) -> None:
    """Read each benchmark's results, with a process for each run of the program."""
    log = _GoLog(sheet)
    for number, line in lines:
        log.read(number, line)
    log.close()


class _GoLog:
    """What the lines of one log have said so far."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.results: _Results = {}
        self.run = 0
        self.outcomes: dict[_Key, str] = {}
        self.settings: dict[str, str] = {}
        self.directions: dict[str, Better] = {}
        self.announced: set[str] = set()  # the names that stood alone on a line, as with -v
        self.started = ""  # a name whose result follows the benchmark's own output, on a later line

    def read(self, number: int, line: str) -> None:
        cells = line.split()
        if not cells:
            return
        if _STARTS.match(line):
            # With -v, a parent's name has no result.
            if self.started and not cells[0].startswith(self.started):
                self.outcomes.setdefault(self._key(self.started), "DAMAGED")
            self.started, cells = cells[0], cells[1:]
            if not cells:
                self.announced.add(self.started)
        if self.started and len(cells) > 1 and cells[0].isdecimal() and NUMBER.fullmatch(cells[1]):
            self._read_result(number, line, cells)
            self.started = ""
        elif outcome := _OUTCOME.search(line):
            self.outcomes[self._key(outcome[2])] = outcome[1]
            self.started = ""
        elif cells[:1] == ["Unit"] and (better := re.search(r"better=(lower|higher)", line)):
            self.directions[cells[1]] = Better(better[1])
        elif line.startswith(("panic:", "fatal error:")):
            self.sheet.warn(f"the run is cut short: {excerpt(line)}", number)
        elif setting := _SETTING.match(line):
            self._read_setting(setting[1], setting[2].strip())
        elif cells == ["PASS"]:
            self.started, self.run = "", self.run + 1

    def close(self) -> None:
        if self.started:
            self.sheet.warn(f"the file ends before the result of {self.started}")
            self.outcomes.setdefault(self._key(self.started), "DAMAGED")
        self.sheet.device_name = self.sheet.device_name or self.settings.get("cpu")
        procs = _procs({name for name, _ in self.results}, self.announced)
        _record(self.results, self.outcomes, self.directions, procs, self.sheet)

    def _key(self, name: str) -> _Key:
        return name, tuple(self.settings.items())

    def _read_result(self, number: int, line: str, cells: list[str]) -> None:
        key = self._key(self.started)
        pairs = list(zip(cells[1::2], cells[2::2], strict=False))
        whole = len(cells) % 2 and all(NUMBER.fullmatch(value) for value, _ in pairs)
        if not line[-1].isspace() and cells[-1] not in _STANDARD:
            whole = whole and any(cells[-1] in units for units in self.results.values())
        if not whole:
            self.sheet.cut = not line[-1].isspace()
            self.sheet.warn(f"a damaged result is left out: {excerpt(line)}", number)
            self.outcomes.setdefault(key, "DAMAGED")
            return
        for value, unit in pairs:
            self.sheet.count(1)
            runs = self.results.setdefault(key, {}).setdefault(unit, {})
            runs.setdefault(self.run, []).append(float(value))

    def _read_setting(self, name: str, value: str) -> None:
        # Among the results, a new `word: text` line is more likely a message than a setting.
        declared = not self.results and len(self.settings) < _MAX_SETTINGS and name not in _MESSAGES
        if declared or name in self.settings or name in _OWN_SETTINGS:
            self.settings[name] = value


def _record(
    results: _Results,
    outcomes: dict[_Key, str],
    directions: dict[str, Better],
    procs: str,
    sheet: Sheet,
) -> None:
    names = _names(list(results), procs)
    aliases: dict[_Key, list[_Key]] = {}
    for key in results:
        for alias in {key[0], _without_procs(key[0])}:
            aliases.setdefault((alias, key[1]), []).append(key)
    failed = set()
    for (name, settings), outcome in outcomes.items():
        short = _short(name.removesuffix(procs) if "/" in name else _without_procs(name))
        same = aliases.get((name, settings), [])
        if outcome == "FAIL":
            failed.update(same)
        if not same or outcome == "FAIL":
            status = Status.SKIPPED if outcome == "SKIP" else Status.MISSING
            cause = {"FAIL": "failed", "SKIP": "was skipped", "DAMAGED": "has no whole result"}[outcome]
            for benchmark in [names[key] for key in same] or [short]:
                sheet.add_finding(benchmark, status, f"{name} {cause}")
    for key, units in results.items():
        for unit, runs in () if key in failed else units.items():
            better = directions.get(unit) or _better(unit)
            # Beside a time, throughput is that again, turned over.
            gates = unit != "MB/s" or units.keys().isdisjoint(("ns/op", "sec/op"))
            for process, values in enumerate(runs.values()):
                metric = _STANDARD.get(unit, unit)
                sheet.add(Series(names[key], metric, unit, better, values, gates=gates, process=process))


def _better(unit: str) -> Better | None:
    """Time and memory are costs. Of other things counted for each operation, more may be better."""
    if cost := _COST.fullmatch(unit):
        return infer_better(cost[1], f"{cost[2]}/op")
    return infer_better("", unit)


def _without_procs(name: str) -> str:
    return re.sub(r"-\d+$", "", name)


def _procs(names: Collection[str], announced: Collection[str]) -> str:
    """Return the suffix that the names show to be GOMAXPROCS, such as `-8`, or else nothing.

    Go adds none on one core, and a sub-benchmark's own name may end in a number, as `keys-1000` does.
    """
    bare = {_without_procs(name) for name in names}
    suffixes = {name.removeprefix(_without_procs(name)) for name in names}
    if len(suffixes) != 1 or not (suffix := suffixes.pop()):
        return ""
    # A function's name has no dash, and -v announces a name without GOMAXPROCS.
    certain = any("/" not in name or name in announced for name in bare)
    unrelated = len({name.rpartition("/")[2] for name in bare}) > 1
    return suffix if certain or (unrelated and int(suffix[1:]) <= _MOST_CORES) else ""


def _short(name: str) -> str:
    return re.sub(r"^Benchmark(?=\w)", "", name)


def _names(keys: list[_Key], procs: str) -> dict[_Key, str]:
    """Names that match across machines: with -GOMAXPROCS and settings only where they tell results apart."""
    short = {key: _short(key[0].removesuffix(procs)) for key in keys}
    counts = Counter(short.values())
    twins: dict[str, list[dict[str, str]]] = {}
    for key in keys:
        if counts[short[key]] > 1:
            twins.setdefault(short[key], []).append(dict(key[1]))
    for key in keys:
        if others := twins.get(short[key]):
            told = [f"{k}={v}" for k, v in key[1] if any(other.get(k) != v for other in others)]
            short[key] = " ".join([short[key], *told])
    return short
