"""Lists the config groups in some folders, without Hydra."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path


def groups_in(folders: Iterable[Path]) -> dict[str, list[str]]:
    """Return the options of each config group, such as `job` or `model/encoder`. Both are sorted."""
    groups: dict[str, set[str]] = defaultdict(set)
    for folder in folders:
        for path in (*folder.glob("*/*.yaml"), *folder.glob("*/*/*.yaml")):
            groups[str(path.parent.relative_to(folder))].add(path.stem)
    return {name: sorted(groups[name]) for name in sorted(groups)}
