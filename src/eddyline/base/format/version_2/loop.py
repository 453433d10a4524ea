"""The loop, and the checkpoints of runs and services."""

from eddyline.base.format.trees import Arrays, Tree


def update(tree: Tree, arrays: Arrays) -> None:
    pass
