"""The settings that `resume` can change, beside adding values of a swept parameter."""

READING = ("job.read", "job.extract", "job.expect", "job.forbid")
_CHANGEABLE = (
    "resources",
    "iterations",
    "sweep",
    "compare",
    "build.resources",
    "site.follow_up",
    "job.share",
    *READING,
)
_FIXED = ("sweep.dir", "sweep.name", "sweep.rules")


def can_change(key: str) -> bool:
    """Return whether finished trials still match the rest after this key has changed."""
    return key not in _FIXED and any(f"{key}.".startswith(f"{section}.") for section in _CHANGEABLE)
