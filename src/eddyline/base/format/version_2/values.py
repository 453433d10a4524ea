"""Models, their encoders and their labels."""

from eddyline.base.format.trees import Arrays, Tree, rename, summaries


def update(tree: Tree, arrays: Arrays) -> None:
    for model in summaries(tree, "model"):
        rename(model, fit="pipeline")
