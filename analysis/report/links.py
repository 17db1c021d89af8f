"""Addresses within report.html, as templates/address.js reads them."""

import hashlib
from urllib.parse import urlencode

from analysis.model.labels import plain
from analysis.model.results import Row, SizeRange
from analysis.report import formatting


def metric_key(item: Row | SizeRange) -> str:
    """Return a short key for one variant's metric of one benchmark. It is the same in every drawing."""
    names = formatting.subject(item), plain(item.variant), plain(item.metric)
    return hashlib.sha256("\n".join(names).encode()).hexdigest()[:10]


def to_row(item: Row | SizeRange) -> str:
    """Return the address that puts a row first in the table, with its curve if it has one."""
    size = f"from{item.first}" if isinstance(item, SizeRange) else "" if item.size is None else item.size
    return f"#results&row={metric_key(item)}-{size}".removesuffix("-")


def to_benchmark(subject: str, has_curves: bool) -> str:
    """Return the address of a benchmark's curves, or else of its rows."""
    if has_curves:
        return f"#curves&{urlencode({'benchmark': subject})}"
    return f"#results&{urlencode({'filter': subject})}"
