"""Profiles, references and the drift monitor."""

from eddyline.base.format.trees import Arrays, Tree, summaries


def update(tree: Tree, arrays: Arrays) -> None:
    for monitor in summaries(tree, "watch"):
        monitor["episodes"]["held"] = []
