"""One event's label and weight, read as `Pipeline.supervision` reads a column of them."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from eddyline.features.single_values import Unusual
from eddyline.models.classes import Classes
from eddyline.models.learner import HEAVIEST, LARGEST_TARGET
from eddyline.models.pipeline import Pipeline
from eddyline.models.target import Target

PLAIN = frozenset({str, int, float, bool, type(None)})
#: This many spellings of labels are remembered.
_REMEMBERED = 10_000


def target_reader(pipeline: Pipeline, *, counts: bool) -> Callable[[Any], float]:
    """What gives the target of a `PLAIN` label, or raises `Unusual`. `counts` are never below 0."""
    target = pipeline.target
    learner = pipeline.learner
    if target and learner.task == "classify":
        return lru_cache(_REMEMBERED, typed=True)(partial(_class_index, target, learner.classes))
    if target is None or target.operator:
        return _decline
    most = min(target.absurd, LARGEST_TARGET)
    return partial(_quantity, 0 if counts else -most, most)


def weight_of(own: Any, beside: Any) -> float:
    """The product of the event's own weight and its `sample_weight`, which may be None."""
    own = plain(own)
    beside = 1 if beside is None else plain(beside)
    if not {type(own), type(beside)} <= {int, float}:
        raise Unusual
    if own < 0 or not 0 <= own * beside <= HEAVIEST:
        raise Unusual
    return float(own * beside)


def plain(value: Any) -> Any:
    """A label or a weight as one of Python's own types."""
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) not in PLAIN:
        raise Unusual
    return value


def _class_index(target: Target, classes: Classes, label: Any) -> float:
    index = classes.index_of(target.outcome(label) if target.operator else label)
    if index is None:
        raise Unusual
    return float(index)


def _quantity(least: float, most: float, label: Any) -> float:
    if type(label) not in (int, float) or not least <= label <= most:
        raise Unusual
    return float(label)


def _decline(label: Any) -> float:
    raise Unusual
