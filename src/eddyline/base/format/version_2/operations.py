"""What a folder keeps for those who operate it."""

from eddyline.base.format.trees import Arrays, Tree, summaries


def update(tree: Tree, arrays: Arrays) -> None:
    for loop in summaries(tree, "loop"):
        loop["versions"] = {"kept": []}
    for checkpoint in summaries(tree, "checkpoint"):
        checkpoint["decisions"] = {"outcomes": [], "deferred": []}
