"""Places in Kafka topics."""

from eddyline.base.format.trees import Arrays, Tree, objects_with


def update(tree: Tree, arrays: Arrays) -> None:
    """Version 1 didn't say which topic its offsets were of, so they are taken as the next one's."""
    for position in objects_with(tree, "offsets", "sample"):
        position.update(cluster=None, landmarks=[], lost=0)
