"""Linear learners, and the options that choose a learner."""

import numpy as np
import pyarrow as pa

from eddyline.base.format.trees import (
    Arrays,
    Tree,
    add_array,
    add_table,
    objects_with,
    summaries,
)

_TOTALS = np.dtype([(name, np.float64) for name in ("labels", "loss", "error", "chances")])


def update(tree: Tree, arrays: Arrays) -> None:
    for learning in objects_with(tree, "model", "budget", "set", "seed", "device"):
        learning["history"] = ["auto"]
    for model in summaries(tree, "model"):
        # A model that hasn't settled answers by learning its rows again, which must go as it did.
        if model["pipeline"] is None and model["learning"]["model"] == "auto":
            model["learning"]["set"].append("lasting=false")
    for learner in objects_with(tree, "budget", "class_weights", "weights"):
        learner.update(floor=None, errors=None)
        _pack_names(learner["weights"], arrays)
        learner["weights"]["progress"]["dead_zone"] = add_array(np.zeros(1), arrays)
    for metrics in objects_with(tree, "task", "sums", "histogram", "pairs"):
        metrics["chances"] = add_array(np.ones(2), arrays)
    for committee in summaries(tree, "auto"):
        _go_on_as_a_blend(committee, arrays)


def _pack_names(weights: Tree, arrays: Arrays) -> None:
    names = np.array(weights["names"], object)
    slots = np.flatnonzero(names != "")
    filled = pa.table({"slot": slots, "name": pa.array(names[slots], pa.large_string())})
    weights["names"] = {"size": len(names), "filled": add_table(filled, arrays)}


def _go_on_as_a_blend(committee: Tree, arrays: Arrays) -> None:
    """Version 1's committee is one with no lasting member."""
    lanes = committee["weights"]["table"]["lanes"]
    committee["race"] = {
        "lasting": False,
        "mixture": committee.pop("mixture"),
        "labels": committee.pop("raced"),
        "team_losses": committee.pop("team_losses"),
        "followed": add_array(np.zeros(lanes), arrays),
        "transitions": add_array(np.zeros((2, 2), np.int64), arrays),
        "last": -1,
    }
    committee.update(
        loss="squared" if committee["task"] == "regress" else "logistic",
        history=["auto"],
        live=None,
        crosses=[],
        search=None,
        tally={"totals": add_array(np.array([(0, 0, 0, 1)], _TOTALS), arrays)},
        growth=1,
    )
    if committee["standardiser"]:
        committee["standardiser"].update(counts=False, held=None)
