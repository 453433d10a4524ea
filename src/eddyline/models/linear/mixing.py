"""Blending a committee's margins, with shares that follow their recent joint loss.

The shares descend the blend's loss by exponentiated gradient (Kivinen and Warmuth, 1997). Members
are judged by the margins that they gave when a row was predicted. By the time its label comes they
have learned the rows around it, which would flatter the fastest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import inline
from eddyline.base.lanes import Lanes, greater, lesser, load, store, total, with_lane

#: The step starts at 1/√rows and falls to this, which follows changes over some thousands of rows.
_SLOWEST = 0.01
#: No share falls below this, so that a member can come back; or changes by more than this at once.
_LEAST = 1e-3
_LARGEST_CHANGE = 0.5
#: Past the first rows, the shares move slowly enough to be judged on one row in a few.
_EVERY_ROW = 10_000
_STRIDE = 4

#: The places in `Mixture.history`.
_ROWS, _MEAN_SQUARE = range(2)


class Mixture(NamedTuple):
    #: Which racer runs in each lane, which is also its place in a row's `prediction_state`.
    members: Integers
    shares: Floats
    #: The number of rows learned, and the recent mean square of the shares' gradients.
    history: Floats


@inline
def blend_of(mixture: Mixture, margins: Lanes) -> np.float32:
    return np.float32(total(load(mixture.shares, 0, margins) * margins))


@inline
def remember(mixture: Mixture, state: NDArray[np.float32], row: int, margins: Lanes) -> None:
    if row < len(state):
        for lane in range(len(margins)):
            state[np.uint64(row), np.uint64(mixture.members[lane])] = margins[lane]


@inline
def as_predicted(mixture: Mixture, state: NDArray[np.float32], row: int, margins: Lanes) -> Lanes:
    """The margins that a row was predicted with or, if it never was, its present ones."""
    told = margins
    for lane in range(len(margins)):
        told = with_lane(told, lane, state[np.uint64(row), np.uint64(mixture.members[lane])])
    return margins if np.isnan(total(told)) else told


@inline
def is_judged(mixture: Mixture) -> bool:
    """Count a learned row, and say whether the shares are to move on it."""
    mixture.history[_ROWS] += 1
    rows = np.int64(mixture.history[_ROWS])
    return (rows <= _EVERY_ROW) | (rows % _STRIDE == 0)


@inline
def reweigh(mixture: Mixture, pulls: Lanes) -> None:
    """`pulls` are the derivatives of the blend's loss in each lane's share, in double precision."""
    history = mixture.history
    shares = load(mixture.shares, 0, pulls)
    surplus = pulls - total(shares * pulls)
    recency = 1 / history[_ROWS] if history[_ROWS] < _SLOWEST**-2 else _SLOWEST**2
    mean_square = total(surplus * surplus) * (1 / len(pulls))
    history[_MEAN_SQUARE] += (mean_square - history[_MEAN_SQUARE]) * recency
    changes = surplus * np.sqrt(recency / (history[_MEAN_SQUARE] + 1e-12))
    changes = lesser(greater(changes, -_LARGEST_CHANGE), _LARGEST_CHANGE)
    shares = greater(shares * (1 - changes), _LEAST)
    store(mixture.shares, 0, shares / total(shares))
