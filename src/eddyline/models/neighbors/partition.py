"""A KD partition: cells of points, split on the columns of highest variance.

Friedman, Bentley and Finkel, "An algorithm for finding best matches in logarithmic expected time"
(1977).
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.jit import inline, jit
from eddyline.models.neighbors.distance import Indices, Nearest, Points, offer

#: Points in a cell. A whole number of panels on any processor.
CELL = 64
#: Where a partition starts to pay, as measured.
_LEAST_POINTS = 2_000
_LEAST_QUERIES = 6_000
#: A cut is chosen from about so many of its points.
_SAMPLED = 128
#: A box is skipped only if it is further by more than rounding could make it.
_ROUNDING = 1e-12


def pays_off(points: int, width: int, queries: int) -> bool:
    """Whether building a partition and pruning by it is quicker than scanning.

    Pruning needs about twice the points for each added column, and building costs as much as
    some thousands of scans.
    """
    return points >= _LEAST_POINTS << width and queries >= _LEAST_QUERIES


def cell_order(points: Points, *, oblique: bool = False) -> Indices:
    """The rows, ordered so that each run of `CELL` is a cell. Runs of cells are halved in turn.

    An `oblique` cut turns from the column towards those that vary with it. That makes rounder
    cells, whose centres speak better for their points, but whose boxes overlap.
    """
    order = np.arange(len(points.values))
    nodes = [(0, -(-len(order) // CELL))]
    for first, stop in nodes:
        if stop - first > 1:
            rows = order[first * CELL : stop * CELL]
            middle = (first + stop) // 2
            sample = points.scaled(rows[:: len(rows) // _SAMPLED + 1])
            sample -= sample.mean(axis=0)
            column = np.einsum("ij,ij->j", sample, sample).argmax()
            if oblique:
                sample /= np.abs(sample).max() or 1
                direction = sample[:, column] @ sample @ sample.T @ sample  # two power iterations
                keys = points.values[rows] @ direction.astype(points.values.dtype)
            else:
                keys = points.values[rows, column]
            rows[:] = rows[np.argpartition(keys * points.scales[rows], (middle - first) * CELL)]
            nodes += [(first, middle), (middle, stop)]
    return order


class Partition(NamedTuple):
    """A binary tree of cells. Node `i` has children `2i + 1` and `2i + 2`, and a bounding box."""

    #: In the order of their cells.
    points: Points
    lows: NDArray[np.float64]
    highs: NDArray[np.float64]

    @classmethod
    def of(cls, points: Points) -> Self:
        points = points.take(cell_order(points))
        values = points.scaled(slice(None))
        starts = np.arange(0, len(points.values), CELL)
        lows = np.minimum.reduceat(values, starts)
        highs = np.maximum.reduceat(values, starts)
        boxes = np.empty((2, 4 * len(starts), values.shape[1]))
        nodes = [(0, 0, len(starts))]
        for node, first, stop in nodes:
            boxes[:, node] = lows[first:stop].min(axis=0), highs[first:stop].max(axis=0)
            if stop - first > 1:
                middle = (first + stop) // 2
                nodes += [(2 * node + 1, first, middle), (2 * node + 2, middle, stop)]
        return cls(points, *boxes)

    def prune(self, queries: Points, nearest: Nearest) -> None:
        """Find the true neighbours, skipping each box that lies beyond the k-th so far."""
        _prune(self, queries, nearest)


@jit
def _prune(partition: Partition, queries: Points, nearest: Nearest) -> None:
    count = len(partition.points.values)
    waiting = [(0.0, 0, 0, 0)]
    for query in range(len(queries.values)):
        waiting.clear()
        waiting.append((0.0, 0, 0, (count + CELL - 1) // CELL))
        while waiting:
            gap, node, first, stop = waiting.pop()
            if gap > nearest.distances[query, -1] * (1 + _ROUNDING):
                continue
            if stop - first == 1:
                for row in range(first * CELL, min(stop * CELL, count)):
                    offer(partition.points, row, queries, query, nearest)
                continue
            left = 2 * node + 1
            right = 2 * node + 2
            middle = (first + stop) // 2
            near = (_gap(partition, left, queries, query), left, first, middle)
            far = (_gap(partition, right, queries, query), right, middle, stop)
            if far[0] < near[0]:
                near, far = far, near
            waiting.append(far)
            waiting.append(near)


@inline
def _gap(partition: Partition, node: int, queries: Points, query: int) -> float:
    """The reduced distance from a query to a node's box."""
    total = 0.0
    for column in range(partition.lows.shape[1]):
        value = queries.values[query, column] * queries.scales[query]
        gap = max(partition.lows[node, column] - value, value - partition.highs[node, column], 0.0)
        total += gap if queries.manhattan else gap * gap
    return total
