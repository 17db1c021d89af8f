"""The output of rocSHMEM's driver.sh, and what it means for the logs of the same trial.

Early drivers print no `Test:` lines. A validation error in their output makes every test wrong. Their
`Failed` names no test, and can be taken for that of the next one.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from analysis.model.measurements import Finding, Status
from analysis.readers.rocshmem import INVALID, key_of
from analysis.readers.sheet import Sheet
from analysis.readers.tables import failed_check
from analysis.readers.text import Line, Text, Unreadable

_NAME = r"\w+_n\d+_w\d+_z\d+\w*"
MARK = rf"(?:Test|Skip|Retry|FAILED):[ \t]+{_NAME}|{_NAME}\n"  # early drivers print only the name

_EVENT = re.compile(rf"\s*(Test|Skip|Retry|FAILED|PASSED):\s+({_NAME})(?:\s+\((.*)\))?")
_VERDICT = re.compile(r"\s*TESTS (PASSED|FAILED)")
_RANKS = re.compile(r"(\d+) greater than (\d+)")
_LOG = re.compile(rf"({_NAME})(\.retry)?\.log")
_BUFFER_TYPE = re.compile(r" -localbuftype (\w+)")


def read(lines: Iterable[Line], sheet: Sheet) -> None:
    """Read which tests passed, failed, were skipped or gave a wrong answer.

    Tables are not read here: the driver repeats only those of failed tests.
    """
    output = _DriverOutput(sheet)
    for number, line in lines:
        output.read(number, line)
    output.close()


class _DriverOutput:
    """What the lines of the driver's output have said so far."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.running: str | None = None
        self.finished = False
        self.latest = ""  # the test whose log the driver repeats, if it fails
        self.announced = ""  # by an early driver, which has no retries and no verdict
        self.runs: Counter[str] = Counter()  # by log name, without retries
        self.invalid: dict[str, str] = {}

    def read(self, number: int, line: str) -> None:
        if INVALID.search(line):
            self.invalid.setdefault(key_of(self.latest) or "", failed_check(self.sheet, number, line))
        if event := _EVENT.match(line):
            self._read_event(*event.groups(""))
        elif verdict := _VERDICT.match(line):
            self.running, self.finished = None, True
            # FAILED lines go to standard error, which may not be in this file.
            for name in re.findall(_NAME, line) if verdict[1] == "FAILED" else ():
                if self.sheet.tests.get(name) is None:
                    self._record(name, Status.MISSING, f"{name} failed")
        elif re.fullmatch(_NAME, line.strip()) and not self.runs:
            self.announced = line.strip()
            self.sheet.tests.setdefault(self.announced, None)
        elif line.strip() == "Failed" and self.announced:
            self._record(self.announced, Status.MISSING, f"{self.announced} failed")
        elif re.match(r"Test \S+ does not exist", line):
            self.sheet.warn(line.strip(), number)

    def close(self) -> None:
        tests = self.sheet.tests
        for name, runs in self.runs.items():
            shared = f"ran {runs} times under one log name, as for each buffer type or stream"
            if runs > 1 and f"{name}.retry" in tests:
                self._record(name, Status.MISSING, f"{name} {shared}, and no retry stands for a failed run")
            elif runs > 1 and tests[name] is None:
                self.sheet.warn(f"{key_of(name)} {shared}; only the last run's numbers are left")
        if self.running:
            self._record(self.running, Status.MISSING, f"driver.sh stopped during {self.running}")
        if self.runs and not self.finished:
            self.sheet.warn("driver.sh was cut short before its verdict, so later tests did not run")
        for key, reason in self.invalid.items():
            self.sheet.add_finding(key, Status.WRONG, reason)

    def _read_event(self, word: str, name: str, note: str) -> None:
        tests, starts = self.sheet.tests, word in ("Test", "Retry")
        self.running, self.finished = name if starts else None, False
        if starts or not self.runs:  # a FAILED line is on the other stream, and can come late
            self.latest = name
        if word == "Skip":
            ranks = _RANKS.fullmatch(note)
            cause = f"it needs {ranks[1]} GPUs and had {ranks[2]}" if ranks else note or "no reason given"
            self._record(name, Status.SKIPPED, f"driver.sh skipped it: {cause}")
        elif word == "FAILED":
            again = ", and again on retry" if f"{name}.retry" in tests else ""
            self._record(name, Status.MISSING, f"{name} failed{again}")
        elif word == "Test":
            self.runs[name] += 1
            tests.setdefault(name, None)  # a failure of an earlier run under this name stands
        else:
            tests[name] = tests[f"{name}.retry"] = None

    def _record(self, name: str, status: Status, reason: str) -> None:
        self.sheet.tests[name] = Finding(key_of(name) or name, status, reason)


def settle(sheets: Sequence[Sheet]) -> None:
    """Apply the driver's verdicts to the logs, and keep the numbers of only one log for each test.

    That is the retry that passed, or else the longest. A wrong answer stands, whatever passed later.
    """
    folders: dict[str, dict[str, Sheet]] = {}
    for sheet in sheets:
        folder, name = os.path.split(sheet.path)
        if match := _LOG.fullmatch(name):
            folders.setdefault(folder, {})[match[1] + (match[2] or "")] = sheet
    driver = _joined_driver(sheets)
    if driver and any(log.series for logs in folders.values() for log in logs.values()):
        driver.device = "rocm"  # the tester times kernels, and stops where HIP finds no GPU
    if driver and len(folders) > 1:  # its word cannot be tied to one log
        driver.findings += [finding for finding in driver.tests.values() if finding]
        driver = None
    for logs in folders.values() or [{}]:
        for name in [name for name in logs if name.endswith(".retry")]:
            _settle_retry(name.removesuffix(".retry"), logs, driver)
        if driver:
            _apply(driver, logs)
        else:
            _warn_of_buffer_types(logs)
        _keep_longest(logs)


def _joined_driver(sheets: Sequence[Sheet]) -> Sheet | None:
    """The driver's output. Its two streams may be two files, and a failure in either stands."""
    outputs = [sheet for sheet in sheets if sheet.tests]
    driver = max(outputs, key=lambda sheet: len(sheet.tests), default=None)
    for other in outputs:
        if driver and other is not driver:
            # Standard error alone does not tell of retries.
            unseen = driver.tests.keys() - other.tests.keys()
            unaware = {name for name in other.tests if f"{name}.retry" in unseen}
            failed = {name: found for name, found in other.tests.items() if found and name not in unaware}
            driver.tests = {**other.tests, **driver.tests} | failed
            driver.findings += _wrong_answers(other).values()
    return driver


def _settle_retry(name: str, logs: dict[str, Sheet], driver: Sheet | None) -> None:
    retry, first = logs.pop(f"{name}.retry"), logs.get(name)
    unannounced = driver and name in driver.tests and f"{name}.retry" not in driver.tests
    if driver and unannounced and not (driver.tests[name] and _wrong_answers(retry)):
        _discard(retry)
        retry.warn("is left from an earlier run of driver.sh, and is not read")
        return
    logs[name] = retry
    if driver and name in driver.tests:
        passed = driver.tests[name] is None
    else:
        passed = bool(retry.series) and not retry.cut_short and not retry.findings
    key = key_of(name) or name
    wrong = _wrong_answers(retry, driver, first).get(key)
    before, after = _buffer_type(first or retry), _buffer_type(retry)
    if first:
        _discard(first)
    if wrong:
        _fail(retry, wrong)
    elif passed and before != after:
        reason = f"{name} failed, and was retried with {after} buffers in place of {before} ones"
        _fail(retry, Finding(key, Status.MISSING, reason))
    elif passed:
        retry.warn(f"{key} failed and passed on retry; only the retry's numbers are used")
    elif not driver:
        _fail(retry, Finding(key, Status.MISSING, f"{name} failed, and again on retry"))


def _buffer_type(log: Sheet) -> str:
    """Return the kind of local buffer in the command that heads a log."""
    try:
        match = _BUFFER_TYPE.search(next(Text(log.path).lines(), (0, ""))[1])
    except Unreadable:
        match = None
    return match[1] if match else "heap"


def _warn_of_buffer_types(logs: dict[str, Sheet]) -> None:
    """Without the driver's output, only a log's own command shows that it is the last of five."""
    for name, log in logs.items():
        if log.series and name.startswith(("putnbi_", "getnbi_")) and _buffer_type(log) == "managed":
            log.warn(
                "has managed buffers, and driver.sh writes them over its other buffer types. "
                "Only the driver's own output tells whether those were right"
            )


def _apply(driver: Sheet, logs: dict[str, Sheet]) -> None:
    for name, finding in driver.tests.items():
        log = logs.get(name)
        wrong = _wrong_answers(driver, log).get(key_of(name) or name)
        if finding and finding.status is Status.SKIPPED:
            if log:
                _discard(log)
                log.warn("is left from an earlier run, since driver.sh skipped the test; it is not read")
            driver.findings.append(finding)
        elif finding and log:
            _fail(log, wrong or finding)
        elif finding:
            driver.findings.append(wrong or finding)
        elif log is None and not name.endswith(".retry"):
            driver.add_finding(key_of(name) or name, Status.MISSING, f"{name} ran, but its log was not found")
        elif log and log.no_table and not log.series and not wrong:
            _discard(log)
            log.add_finding(key_of(name) or name, Status.SKIPPED, "this test passed, but prints no timings")


def _keep_longest(logs: dict[str, Sheet]) -> None:
    """Keep one of the logs of a test that differ only in their largest size, as perf_compare.py does."""
    best: dict[str, Sheet] = {}
    for _, sheet in sorted(logs.items()):
        if not sheet.series:
            continue
        key = sheet.series[0].benchmark
        other = best.setdefault(key, sheet)
        if other is not sheet:
            longer = len(sheet.series[0].values) > len(other.series[0].values)
            best[key], other = (sheet, other) if longer else (other, sheet)
            other.series = [series for series in other.series if series.benchmark != key]
            other.warn(f"is not used, because {best[key].path.name} has at least as many rows of {key}")


def _wrong_answers(*sheets: Sheet | None) -> dict[str, Finding]:
    findings = (finding for sheet in sheets if sheet for finding in sheet.findings)
    return {finding.benchmark: finding for finding in findings if finding.status is Status.WRONG}


def _fail(sheet: Sheet, finding: Finding) -> None:
    sheet.series, sheet.cut = [], False  # a test that dies stops anywhere
    sheet.findings = list(_wrong_answers(sheet).values()) or [finding]
    sheet.warn(f"{finding.benchmark}: {finding.reason}; it gives no numbers")


def _discard(sheet: Sheet) -> None:
    sheet.series, sheet.findings, sheet.warnings, sheet.cut = [], [], [], False
