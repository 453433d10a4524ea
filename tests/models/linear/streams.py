"""Simulated rows for the tests of linear models."""

import numpy as np
from scipy import sparse

from eddyline.features.rows import ArrayRows
from eddyline.models.learner import Schedule

#: The columns that decide the label, and their weights. All others are noise.
TRUTH = {0: 4.0, 1: -4.0, 2: 3.0, 3: -3.0}


def words(rng, rows, vocabulary=5000, length=6):
    """Rows of some deciding columns and a few of very many others, and their labels."""
    telling = rng.random((rows, len(TRUTH))) < 0.4
    noise = rng.integers(vocabulary, size=(rows, length))
    values = rng.uniform(0.2, 0.6, noise.size)
    X = sparse.csr_array(
        (values, (np.repeat(np.arange(rows), length), noise.ravel())), shape=(rows, vocabulary)
    )
    margins = telling @ list(TRUTH.values()) + rng.logistic(size=rows)
    return sparse.hstack([telling * 1.0, X], format="csr"), (margins > 0).astype(int)


def topics(rng, rows, classes):
    """Column `c` marks class `c`, among noise."""
    y = rng.integers(classes, size=rows)
    own = sparse.csr_array((np.ones(rows), (np.arange(rows), y)), shape=(rows, classes))
    return sparse.hstack([own, words(rng, rows, 300, 2)[0] / 3], format="csr"), y


def progressive(model, X, y, delay=0, cuts=()):
    """Each row's scores, its label being learned `delay` rows later, in several calls."""
    rows, supervision, count = ArrayRows(X), model.supervision(y), len(y)
    rest = Schedule(0, np.arange(count), np.maximum(np.arange(count) - delay, 0))
    scores = []
    for learns in np.diff([0, *cuts]):
        part, rest = rest.split(learns)
        scores.append(model.step(rows, supervision, part))
    scores.append(model.step(rows, supervision, rest))
    model.finish(rows)
    return np.concatenate(scores)
