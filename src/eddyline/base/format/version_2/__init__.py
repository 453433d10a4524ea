"""From format version 1 to 2, in a step for each part of the package.

Each step changes a private copy of the tree in place. It may add arrays, but alters none.
"""

import copy

from eddyline.base.format.trees import Arrays, Tree
from eddyline.base.format.version_2 import (
    answers,
    learners,
    loop,
    operations,
    signals,
    topics,
    values,
    verdicts,
)

#: From the innermost parts to those that hold them.
_STEPS = (values, learners, answers, signals, verdicts, topics, loop, operations)


def migrate(tree: Tree, arrays: Arrays) -> tuple[Tree, Arrays]:
    tree = copy.deepcopy(tree)
    arrays = dict(arrays)
    for step in _STEPS:
        step.update(tree, arrays)
    return tree, arrays
