"""The differential flame graph, as the data that templates/flame_graph.js draws."""

import math
from typing import Any

from analysis.model.labels import plain
from analysis.model.profiles import Explanation, Function
from analysis.report import formatting
from analysis.report.explanations.call_tree import CallFrame, call_tree
from analysis.report.explanations.names import short_name
from analysis.report.shortening import shortener

LEAST_SHARE = 5e-4  # about half a pixel, before zooming
MAX_NAME = 200  # characters
MAX_FILE = 100


def flame_graph(explanation: Explanation, max_frames: int) -> dict[str, Any] | None:
    """Return the graph's functions and frames, or None if neither side has any time."""
    root = call_tree(
        explanation.baseline_stacks, explanation.stacks, least_share=LEAST_SHARE, max_frames=max_frames
    )
    if not any(root.seconds):
        return None
    changes = {change.function: change.difference for change in explanation.functions if change.changed}
    frames = list(root.walk())
    backed = [_backed(frame, changes.get(frame.function, 0.0)) for frame in frames]
    largest = max(map(abs, backed))
    numbers = {function: n for n, function in enumerate(dict.fromkeys(frame.function for frame in frames))}
    sides = plain(explanation.baseline), plain(explanation.variant)
    return {
        "sides": list(map(shortener(sides, 40), sides)),
        "functions": list(map(_function, numbers)),
        "frames": [
            [
                frame.depth,
                numbers[frame.function],
                *(float(f"{seconds:.6g}") for seconds in frame.seconds),
                _shade(change, largest),
            ]
            for frame, change in zip(frames, backed, strict=True)
        ],
    }


def _backed(frame: CallFrame, difference: float) -> float:
    """The part of a frame's change that its function's `difference` accounts for. The rest may be noise."""
    here = frame.seconds[1] - frame.seconds[0]
    return min(here, difference, key=abs) if here * difference > 0 else 0.0


def _shade(change: float, largest: float) -> int:
    """From -3 for the largest savings to 3 for the largest costs, and 0 for no colour."""
    if not change:
        return 0
    return int(math.copysign(1 + (abs(change) > largest / 8) + (abs(change) > largest / 2), change))


def _function(function: Function) -> tuple[str, str, bool]:
    file = formatting.shorten(plain(function.file), MAX_FILE)
    return short_name(function.name, MAX_NAME), file, not function.kind.works
