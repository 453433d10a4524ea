"""How a fold's predictions are judged."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.models.learner import Learner, Scores, Task
from eddyline.models.metrics import losses


class Scoring(NamedTuple):
    name: str
    task: Task
    higher_is_better: bool
    measure: Callable[[Scores, Floats], float]


def _auc(scores: Scores, targets: Floats) -> float:
    """The chance that a row of class 1 outscores a row of class 0, with ties as half."""
    _, levels = np.unique(scores[:, 1], return_inverse=True)
    ones = np.bincount(levels, targets)
    zeros = np.bincount(levels, 1 - targets)
    if not ones.any() or not zeros.any():
        raise InputError(
            "A fold has only one class, so it has no AUC. Use fewer --folds, or --scoring log-loss."
        )
    return ones @ (zeros.cumsum() - zeros / 2) / (ones.sum() * zeros.sum())


SCORINGS = {
    scoring.name: scoring
    for scoring in (
        Scoring("accuracy", "classify", True, lambda s, t: (s.argmax(axis=1) == t).mean()),
        Scoring("auc", "classify", True, _auc),
        Scoring("log-loss", "classify", False, lambda s, t: losses(s, t).mean()),
        Scoring("rmse", "regress", False, lambda s, t: losses(s, t).mean() ** 0.5),
        Scoring("mae", "regress", False, lambda s, t: np.abs(s[:, 0] - t).mean()),
    )
}


def choose_scoring(name: str, learner: Learner, targets: Floats) -> Scoring:
    if name == "auto":
        name = _default(learner, targets)
    if SCORINGS[name].task != learner.task:
        fitting = [other.name for other in SCORINGS.values() if other.task == learner.task]
        raise InputError(f"--scoring {name} doesn't fit this label. Use {' or '.join(fitting)}.")
    if name == "auc" and learner.outputs > 2:
        raise InputError(f"--scoring auc needs two classes, not {learner.outputs}.")
    return SCORINGS[name]


def base_rate(targets: Floats, learner: Learner) -> Scores:
    """One row of scores that knows nothing but the labels."""
    if learner.task == "regress":
        return targets.mean(keepdims=True)[None]
    return np.bincount(targets.astype(np.int64), minlength=learner.outputs)[None] / len(targets)


def _default(learner: Learner, targets: Floats) -> str:
    if learner.task == "regress":
        return "rmse"
    if not learner.abilities.votes:
        return "log-loss"
    # A few votes make coarse probabilities. And if a class is rare, accuracy rewards ignoring it.
    return "auc" if learner.outputs == 2 and not 0.3 < targets.mean() < 0.7 else "accuracy"
