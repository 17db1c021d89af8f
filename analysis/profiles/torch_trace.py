"""Reads the trace of torch.profiler: the operators and GPU kernels inside a program's timed blocks.

It has read published traces from NVIDIA and AMD GPUs, and none from an XPU. A trace has no Python stacks, so
operators are not charged to the project's functions.
"""

import bisect
import gzip
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from analysis.model.profiles import Function, Profile, Stack
from analysis.profiles.stacks import as_wait, without_recursion

MAX_BYTES = 2 * 2**30  # of a trace, unpacked
BLOCK = "timed: "  # starts the name that launcher.timing gives a block

_ON_HOST = ("cpu_op", "user_annotation", "cuda_runtime", "cuda_driver", "xpu_runtime", "xpu_driver")
_ON_GPU = ("kernel", "gpu_memcpy", "gpu_memset")
_WAITS = re.compile(
    r"(cu|cuda|hip|ze|ur)\w+(Synchronize|Wait)\w*|(gloo|[nx]ccl):.*|ncclDevKernel.*|ncclKernel.*"
)


class _EventArguments(msgspec.Struct, frozen=True, gc=False):
    correlation: int | None = None  # links a kernel to the call that launched it


class _Event(msgspec.Struct, gc=False):
    """A span in microseconds. A trace has millions."""

    ph: str = ""
    cat: str = ""
    name: str = ""
    tid: int | str = 0
    ts: float = 0.0
    dur: float = 0.0
    args: _EventArguments = _EventArguments()


class _TraceFile(msgspec.Struct):
    traceEvents: list[_Event]


def read(path: Path) -> Profile:
    """Read a gzipped trace. Its seconds are the timed blocks'. Raises OSError, EOFError and ValueError."""
    with gzip.open(path) as file:
        text = file.read(MAX_BYTES + 1)
    if len(text) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES // 2**30} GiB; time fewer steps")
    events = msgspec.json.decode(text.decode(errors="replace"), type=_TraceFile).traceEvents
    spans = sorted((event for event in events if event.ph == "X"), key=lambda event: (event.ts, -event.dur))
    blocks = _outermost([span for span in spans if _is_block(span)])
    stacks: dict[Stack, float] = defaultdict(float)
    launched_by: dict[int | None, Stack] = {}
    for event, stack in _nested([span for span in spans if span.cat in _ON_HOST], blocks):
        launched_by[event.args.correlation] = stack
        stacks[stack] += event.dur / 1e6
        if len(stack) > 1:  # a block's own thread waits while autograd's works
            stacks[stack[:-1]] -= event.dur / 1e6
    launched_by.pop(None, None)
    for event in spans:
        if event.cat in _ON_GPU and (caller := launched_by.get(event.args.correlation)):
            stacks[(*caller[:-1], Function(event.name, "GPU"))] += event.dur / 1e6
    found: dict[Stack, float] = defaultdict(float)
    for stack, seconds in stacks.items():
        found[_marked(without_recursion(stack))] += max(seconds, 0.0)
    return Profile(found, sum(block.dur for block in blocks) / 1e6)


def _is_block(event: _Event) -> bool:
    return event.cat == "user_annotation" and event.name.startswith(BLOCK)


def _outermost(blocks: list[_Event]) -> list[_Event]:
    kept: list[_Event] = []
    for block in blocks:
        if not kept or block.ts >= kept[-1].ts + kept[-1].dur:
            kept.append(block)
    return kept


def _around(event: _Event, blocks: list[_Event]) -> _Event:
    """The last block that began no later than the event, or else the first."""
    return blocks[max(bisect.bisect_right(blocks, event.ts, key=lambda block: block.ts) - 1, 0)]


def _nested(events: list[_Event], blocks: list[_Event]) -> Iterator[tuple[_Event, Stack]]:
    """Each event inside a block, with its stack. Any thread's starts at the block, as autograd's does."""
    open_events: dict[int | str, list[tuple[float, Stack]]] = defaultdict(list)
    for event in events if blocks else ():
        block, thread = _around(event, blocks), open_events[event.tid]
        if not block.ts <= event.ts < block.ts + block.dur:
            continue
        while thread and thread[-1][0] <= event.ts + min(event.dur, 1.0) / 2:  # times are rounded
            thread.pop()
        outer = thread[-1][1] if thread else () if event is block else (_function(block),)
        thread.append((event.ts + event.dur, (*outer, _function(event))))
        yield event, thread[-1][1]


def _function(event: _Event) -> Function:
    if _is_block(event):
        return Function(f"{event.name.removeprefix(BLOCK)}, outside operators", "timed block")
    return Function(event.name, "torch")


def _marked(stack: Stack) -> Stack:
    return as_wait(stack, len(stack) - 1) if _WAITS.fullmatch(stack[-1].name) else stack
