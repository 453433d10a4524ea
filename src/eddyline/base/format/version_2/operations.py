"""What a folder keeps for those who operate it."""

from eddyline.base.format.trees import Arrays, Tree


def update(tree: Tree, arrays: Arrays) -> None:
    pass
