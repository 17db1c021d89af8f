"""How a value, a number and a point's parameters are spelled in every message and report."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

# Control codes, marks that reorder text, and what neither UTF-8 nor XML can hold.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def plain(value: Any) -> str:
    """Return a value as one printable line. Control codes are spelled out, so that names stay distinct."""
    text = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def point_label(params: Mapping[str, Any]) -> str:
    """Return a point's parameters as one printable line, such as `pipeline=opt batchsize=3`."""
    return " ".join(f"{plain(name)}={plain(value)}" for name, value in params.items())


def number(value: float) -> str:
    """Spell a number with three significant digits or more, and an exponent only at the extremes."""
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    if not 1e-3 <= abs(value) < 1e7:
        return f"{value:.2e}"
    return f"{value:.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def ratio(value: float) -> str:
    """Spell a ratio, with two decimals unless it is extreme."""
    return f"{value:.2f}" if 0.1 <= value < 100 else number(value)
