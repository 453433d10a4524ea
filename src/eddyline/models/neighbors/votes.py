"""How neighbours become a prediction."""

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.models.learner import Scores

WEIGHTINGS = ("uniform", "distance")


#: Tips a tied vote, and is too small to show in a probability.
_CASTING_VOTE = 1e-13


def shares(distances: Floats, weights: Floats, weighting: str) -> Floats:
    """Each neighbour's share of its query's vote. Points equal to the query take all of it."""
    if weighting == "distance":
        nearer = distances > distances[:, :1]
        weights = weights * np.divide(
            distances[:, :1], distances, np.ones_like(weights), where=nearer
        )
    totals = weights.sum(axis=1, keepdims=True)
    return np.divide(weights, totals, out=np.zeros_like(weights), where=totals > 0)


def mean_target(targets: Floats, shares: Floats) -> Scores:
    return (targets * shares).sum(axis=1, keepdims=True)


def class_shares(targets: Floats, shares: Floats, classes: int) -> Scores:
    """The vote for each class. Of classes that tie, the one with the nearest neighbour leads.

    >>> class_shares(np.array([[1.0, 0.0]]), np.array([[0.5, 0.5]]), 2).argmax()
    np.int64(1)
    """
    queries = np.arange(len(targets))
    cells = targets.astype(np.int64) + classes * queries[:, None]
    votes = np.bincount(cells.ravel(), shares.ravel(), len(targets) * classes).astype(np.float64)
    backing = votes[cells]
    leading = backing >= backing.max(axis=1, keepdims=True) - _CASTING_VOTE / 2
    winners = cells[queries, leading.argmax(axis=1)]
    tied = (leading & (cells != winners[:, None])).any(axis=1)
    votes[winners[tied]] += _CASTING_VOTE
    scores = votes.reshape(len(targets), classes)
    scores[shares.sum(axis=1) == 0] = np.where(np.arange(classes) < 2, 0.5, 0)
    return scores


def backed_off(votes: Scores, targets: Floats, horizons: Integers, k: int) -> Scores:
    """Give each class that got no vote its base rate, as its share of one more neighbour.

    A few votes can't show that a class is impossible. The winner stays the same. A query's base
    rates come from the `targets` before its horizon; horizons must not decrease.

    >>> backed_off(np.array([[1.0, 0.0]]), np.array([0.0, 1.0]), np.array([2]), k=4)
    array([[0.9, 0.1]])
    """
    classes = votes.shape[1]
    first = horizons[0]
    cells = targets[: horizons[-1]].astype(np.int64)
    cells[first:] += classes * horizons.searchsorted(np.arange(first, len(cells)), "right")
    counts = np.bincount(cells, minlength=votes.size).reshape(votes.shape).cumsum(axis=0)
    floors = np.where(votes > 0, 0, counts / np.maximum(horizons, 1)[:, None] / (k + 1))
    return floors + votes * (1 - floors.sum(axis=1, keepdims=True))
