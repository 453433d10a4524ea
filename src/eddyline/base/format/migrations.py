"""Bringing what an earlier release saved up to the current format.

A migration is a pure function from one version's `(tree, arrays)` to the next one's. It imports no
product class, since those go on changing and the old format doesn't.
"""

from collections.abc import Callable

from eddyline.base.format import version_2
from eddyline.base.format.trees import Arrays, Tree

Migration = Callable[[Tree, Arrays], tuple[Tree, Arrays]]

#: For each version after the first, the migration from the one before.
MIGRATIONS: dict[int, Migration] = {2: version_2.migrate}

FORMAT_VERSION = max(MIGRATIONS)


def migrated(tree: Tree, arrays: Arrays, version: int) -> tuple[Tree, Arrays]:
    """What was saved in `version`, as the current format would have it."""
    for later in range(version + 1, FORMAT_VERSION + 1):
        tree, arrays = MIGRATIONS[later](tree, arrays)
    return tree, arrays
