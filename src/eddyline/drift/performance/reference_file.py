"""Rows from outside the stream, such as a model's test set, as the periods of a reference."""

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.drift.performance.ledger import Matured

#: The rows are dealt into as many periods as get `_ROWS` each, within these bounds.
_FEWEST_PERIODS = 5
_MOST_PERIODS = 28
_ROWS = 200


def dealt(scores: Floats, targets: Floats, before: int) -> Matured:
    """The rows in windows that end just `before` one.

    They are dealt at random, since a file may be sorted.
    """
    labels = targets[~np.isnan(targets)]
    count = min(max((len(labels) or len(targets)) // _ROWS, _FEWEST_PERIODS), _MOST_PERIODS)
    rows = np.random.default_rng(0).permutation(len(targets))
    windows = np.empty_like(rows)
    windows[rows] = before - count + np.arange(len(rows)) * count // len(rows)
    baseline = np.tile(_base_rate(labels, scores.shape[1]), (len(rows), 1))
    scores, targets = map(np.ascontiguousarray, (scores, targets))
    return Matured(rows, windows, scores, baseline, targets, np.ones(len(rows)))


def _base_rate(labels: Floats, outputs: int) -> Floats:
    if outputs == 1:
        return np.array([labels.sum() / max(len(labels), 1)])
    counts = np.bincount(labels.astype(np.int64), minlength=outputs) + 0.5
    return counts / counts.sum()
