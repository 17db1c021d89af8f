"""Logs of rocSHMEM's functional tests, in the layouts with 4, 5 and 6 columns.

Latency means something else in each layout, so they are never compared with each other. The unit that is
printed as GB/s is 2^30 bytes a second.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from analysis.model.measurements import Better, Series, Status
from analysis.readers.sheet import Sheet
from analysis.readers.tables import CRASH, MetricColumn, Table, excerpt, failed_check
from analysis.readers.text import Line

_HEADER = r"#[ \t]*(?:Volume|(?:Msg )?Size) \(B\).*Latency"
_COMMAND = r"# .* -a \d+ -w \d+ -z \d+"
MARK = rf"### Creating Test|{_HEADER}|{_COMMAND}|[Dd]ata validation error(?: at idx \d| *\n)"

_LOG_NAME = re.compile(r"(.+?)_n(\d+)_w(\d+)_z(\d+)")
_BANNER = re.compile(r"### Creating Test:?\s*(.*?)(?:\s+B=\S+)?(?:\s+PE=(\d+)\s+W=(\d+)\s+Z=(\d+))?[\s#]*$")
_RMA_TITLE = re.compile(r"(non-)?blocking (?:(wg|wave) level )?(put|get)s")
_HEADING = re.compile(r"# of timed Msgs|([^\s#()]+(?: [^\s#()]+)*) ?\(([^()]*)\)|[^\s#]+")
_LIMIT = re.compile(r" -z \d+ (?:.*? )?-([sv]) (\d+)(?= |$)")
_MESSAGES = r"((?:(?:[A-Za-z\[].*+)?\n)*+)"
_CLEAN_HEAD = re.compile(
    rf"(?:({_COMMAND}.*)\n)?{_MESSAGES}(?:(### Creating Test.*)\n)?{_MESSAGES}({_HEADER}.*)\n"
)
INVALID = re.compile(r"validation error|Got Data Validation|Value \d+, Expected \d")
# These tests have one byte, whatever size is asked for. The names are those of logs and of banners.
_ONE_BYTE = re.compile(r"(?:[pg](?:_test)?|\w*infra\w*|host_?team_?sync_?barrier\w*)(?:_pe\d\w*)?")
_NO_TABLE = re.compile(r"(?:\w*init|\w*infra|library_info)_pe\d")
_METRICS = (
    ("latency", "latency", Better.LOWER, True),
    ("bandwidth", "bandwidth", Better.HIGHER, True),
    ("rate", "message_rate", Better.HIGHER, False),
)


@dataclass(frozen=True, slots=True)
class _Layout:
    name: str
    width: int
    size: int | None
    volume: int | None
    columns: Sequence[MetricColumn]
    clean_rows: re.Pattern[str]


def key_of(log_name: str) -> str | None:
    """Return the test's name in perf_compare.py: `put_pe2w1z1` for `put_n2_w1_z1_1048576B.log`."""
    match = _LOG_NAME.match(log_name)
    return "{}_pe{}w{}z{}".format(*match.groups()) if match else None


def read_clean(text: str, sheet: Sheet, marks: re.Pattern[str]) -> bool:
    """Read a log that is one flawless table, a column at a time, or else return False.

    Messages may stand around the table, unless they tell of a fault or match the `marks` of any format.
    """
    head = _CLEAN_HEAD.match(text)
    if not head:
        return False
    command, first, banner, second, header = head.groups("")
    layout = _layout(header)
    body = layout.clean_rows.fullmatch(text, head.end())
    if not body or layout.size is None:
        return False
    messages = f"\n{first}{second}{body[2]}"
    if not messages.isspace() and (
        INVALID.search(messages) or CRASH.search(messages) or marks.search(messages)
    ):
        return False
    cells, width = body[1].split(), layout.width
    key = _named_key(sheet, command) or _banner_key(banner)
    sizes = list(map(int, cells[layout.size :: width]))
    if not _has_one_size(key, sizes) and _unreached_limit(command, layout, cells[-width:]):
        return False
    for c in layout.columns:
        values = list(map(float, cells[c.index :: width]))
        sheet.series.append(
            Series(key, c.metric, c.unit, c.better, values, sizes, c.gates, 1, 0, layout.name)
        )
    return True


def read(lines: Iterable[Line], sheet: Sheet) -> None:
    """Read each test's tables line by line, whatever is amiss with the log."""
    # One test can print a table for each data type. They make one series, in which sizes repeat.
    tests: dict[str, _FunctionalTest] = {}
    names: dict[tuple[str, str], str] = {}
    test: _FunctionalTest | None = None
    command = ""
    invalid: dict[str | None, str] = {}  # by test; None: another rank spoke before any banner
    for number, line in lines:
        text = line.strip()
        if INVALID.search(text):  # it can land on any line of another rank's
            key = test.key if test else _named_key(sheet, command)
            invalid.setdefault(key, failed_check(sheet, number, line))
        if text.startswith("#"):
            is_banner, is_header = text.startswith("### Creating Test"), re.match(_HEADER, text)
            if re.match(_COMMAND, text):
                command, test = text, None
            elif is_banner or (is_header and test is None):
                name = _test_name(names, sheet, command, _banner_key(text if is_banner else ""))
                test = tests.setdefault(name, _FunctionalTest(sheet, name, command, number))
            if is_header and test:
                test.start(number, text)
        elif test and text:
            test.read(number, line)
    for test in tests.values():
        test.close()
    for key, reason in invalid.items():
        sheet.add_finding(key or "", Status.WRONG, reason)
    if not tests and not invalid:
        sheet.lose(_named_key(sheet, command) or "", "the test did not start; see the log")


def _test_name(names: dict[tuple[str, str], str], sheet: Sheet, command: str, title: str) -> str:
    """Name a command's first test after the log or the command, and any other after its banner."""
    if (command, title) not in names:
        first = all(command != earlier for earlier, _ in names)
        named = _named_key(None if names else sheet, command) if first else None
        names[command, title] = named or title
    return names[command, title]


class _FunctionalTest:
    def __init__(self, sheet: Sheet, key: str, command: str, line: int) -> None:
        self.sheet, self.key, self.command, self.line = sheet, key, command, line
        self.table: Table | None = None
        self.layout: _Layout | None = None
        self.open = False
        self.last_row: list[str] = []
        self.message = ""

    def start(self, number: int, header: str) -> None:
        layout = _layout(header)
        if self.layout is None and layout.size is not None:
            self.layout = layout
            self.table = Table(self.sheet, self.key, header, layout.width, layout.size, layout.columns)
            self.table.may_narrow = True
        self.open = layout == self.layout
        if not self.open:
            self.sheet.lose(self.key, "a table with other columns is left out", number)

    def read(self, number: int, line: str) -> None:
        if self.table and self.open:
            self.last_row = self.table.read(number, line) or self.last_row
        else:
            self.message = self.message or excerpt(line)

    def close(self) -> None:
        if self.table and self.layout:
            limit = self.last_row and _unreached_limit(self.command, self.layout, self.last_row)
            if limit and not self.table.crash and not _has_one_size(self.key, self.table.sizes):
                self.table.warn_cut_short(f"the command asks for {limit} B", self.line)
            self.table.close(layout=self.layout.name, line=self.line)
        elif _NO_TABLE.match(self.key) and not self.message:
            self.sheet.add_finding(self.key, Status.SKIPPED, "this test prints no timings")
        else:
            self.sheet.no_table = True
            cause = f" ({self.message})" if self.message else ""
            self.sheet.lose(self.key, f"the test printed no table{cause}", self.line)


@lru_cache(maxsize=64)
def _layout(header: str) -> _Layout:
    headings = list(_HEADING.finditer(header.partition("Type:")[0]))
    names = [(heading[1] or heading[0]).lower() for heading in headings]

    def index(word: str) -> int | None:
        return next((i for i, name in enumerate(names) if word in name), None)

    columns = [
        MetricColumn(i, metric, headings[i][2] or "", better, gates)
        for word, metric, better, gates in _METRICS
        if (i := index(word)) is not None
    ]
    size, volume = index("size"), index("volume")
    # Counted by the tester's own columns, since wrapper scripts append theirs.
    count = 4 + sum(column is not None for column in (volume, index("timed")))
    measured = {column.index for column in columns}
    row = " ++".join(r"\d{1,18}+\.\d++" if i in measured else r"\d{1,18}+" for i in range(len(names)))
    clean_rows = re.compile(rf"((?:{row}\n)++){_MESSAGES}", re.A)
    return _Layout(f"rocSHMEM's {count} columns", len(names), size, volume, tuple(columns), clean_rows)


def _named_key(sheet: Sheet | None, command: str) -> str | None:
    """From the file's name, or from the name that the driver gave it."""
    return (sheet and key_of(sheet.path.name)) or key_of(command.rpartition(" >> ")[2].rpartition("/")[2])


def _banner_key(banner: str) -> str:
    match = _BANNER.match(banner)
    if not match:
        return ""
    title, *shape = match.groups("")
    if rma := _RMA_TITLE.fullmatch(title.lower()):
        name = f"{rma[2] or ''}{rma[3]}{'nbi' if rma[1] else ''}"
    else:
        name = "_".join(re.findall(r"\w+", title.lower()))
    return "{}_pe{}w{}z{}".format(name, *shape) if shape[0] else name


def _has_one_size(key: str, sizes: Sequence[int]) -> bool:
    """Whether a table is whole with its one size. Atomics, barriers, pings and floods have 4 or 8 bytes."""
    return len(set(sizes)) == 1 and (sizes[0] in (4, 8) or _ONE_BYTE.fullmatch(key) is not None)


def _unreached_limit(command: str, layout: _Layout, row: list[str]) -> int | None:
    """The command's largest size or volume, if the table should have gone on after `row`."""
    match = _LIMIT.search(command)
    if not match or layout.size is None:
        return None
    index = layout.size if match[1] == "s" else layout.volume
    if index is None or not row[index].isdecimal():
        return None
    return int(match[2]) if 0 < 2 * int(row[index]) <= int(match[2]) else None
