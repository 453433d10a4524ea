"""Profiles, references and the drift monitor."""

from eddyline.base.format.trees import Arrays, Tree


def update(tree: Tree, arrays: Arrays) -> None:
    pass
