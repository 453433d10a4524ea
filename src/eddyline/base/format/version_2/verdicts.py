"""Incidents, and the model's performance."""

from eddyline.base.format.trees import Arrays, Tree


def update(tree: Tree, arrays: Arrays) -> None:
    pass
