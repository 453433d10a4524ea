"""Linear learners, and the options that choose a learner."""

from eddyline.base.format.trees import Arrays, Tree, objects_with


def update(tree: Tree, arrays: Arrays) -> None:
    for learning in objects_with(tree, "model", "budget", "set", "seed", "device"):
        learning["history"] = ["auto"]
