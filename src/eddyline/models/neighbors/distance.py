"""Distances in double precision, and the list of the nearest points that each query has met.

Every way of searching ends here, so they all agree. Inside a search, distances are *reduced*:
Euclidean distance is squared, and cosine distance is the squared distance between unit vectors.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.jit import inline, jit
from eddyline.models.neighbors.tile import LINE, prefetch

METRICS = ("euclidean", "manhattan", "cosine")

Matrix = NDArray[np.floating]
Indices = NDArray[np.int64]


class Points(NamedTuple):
    """Rows as a metric sees them: each is its `values` times its scale."""

    values: Matrix
    scales: NDArray[np.float64]
    #: What a search calls each point. Of two at the same distance, the lower number is the nearer.
    numbers: Indices
    manhattan: bool

    @classmethod
    def of(cls, values: Matrix, metric: str) -> Self:
        scales = np.ones(len(values))
        if metric == "cosine":  # to unit vectors; 0 marks a row that has no direction
            lengths = np.sqrt(np.einsum("ij,ij->i", values, values, dtype=np.float64))
            scales = np.divide(1.0, lengths, out=np.zeros_like(lengths), where=lengths > 0)
        return cls(values, scales, np.arange(len(values)), metric == "manhattan")

    def take(self, rows: Indices | slice) -> "Points":
        return Points(self.values[rows], self.scales[rows], self.numbers[rows], self.manhattan)

    def scaled(self, rows: Indices | slice) -> NDArray[np.float64]:
        return self.values[rows] * self.scales[rows, None]


class Nearest(NamedTuple):
    """For each query, the reduced distances and numbers of its nearest points, nearest first.

    Where too few points have been met, the distance is infinite and the number -1.
    """

    distances: NDArray[np.float64]
    numbers: Indices
    #: A query sees only the points numbered below its horizon.
    horizons: Indices

    @classmethod
    def empty(cls, horizons: Indices, k: int) -> Self:
        shape = (len(horizons), k)
        return cls(np.full(shape, np.inf), np.full(shape, -1), horizons)

    def part(self, queries: slice) -> "Nearest":
        return Nearest(self.distances[queries], self.numbers[queries], self.horizons[queries])

    def true_distances(self, metric: str) -> NDArray[np.float64]:
        if metric == "cosine":
            return self.distances / 2
        return np.sqrt(self.distances) if metric == "euclidean" else self.distances


@jit(_nrt=False)
def offer_pairs(
    points: Points, rows: Indices, queries: Points, askers: Indices, nearest: Nearest
) -> None:
    """Offer point `rows[i]` to query `askers[i]`, for every i."""
    for pair in range(len(rows)):
        coming = points.values[rows[min(pair + 2, len(rows) - 1)]]
        for column in range(0, len(coming), LINE):
            prefetch(coming, column)
        offer(points, rows[pair], queries, askers[pair], nearest)


@inline
def offer(points: Points, row: int, queries: Points, query: int, nearest: Nearest) -> None:
    """Measure a point, and put it in its place on a query's list, if it has one there."""
    number = points.numbers[row]
    if number >= nearest.horizons[query]:
        return
    point = points.values[row]
    asked = queries.values[query]
    if points.manhattan:
        distance: float = _manhattan(point, asked)
    elif points.scales[row] == 0 or queries.scales[query] == 0:
        distance = 2.0  # a zero vector is at right angles to everything
    else:
        distance = _squared(point, points.scales[row], asked, queries.scales[query])
    enlist(nearest, query, distance, number)


@inline
def enlist(nearest: Nearest, query: int, distance: float, number: int) -> None:
    distances = nearest.distances[query]
    numbers = nearest.numbers[query]
    place = len(numbers) - 1
    if (distance, number) > (distances[place], numbers[place]):
        return
    while place > 0 and (distance, number) < (distances[place - 1], numbers[place - 1]):
        distances[place] = distances[place - 1]
        numbers[place] = numbers[place - 1]
        place -= 1
    distances[place] = distance
    numbers[place] = number


@jit(fastmath={"reassoc"}, _nrt=False)
def _manhattan(point: Matrix, query: Matrix) -> float:
    total = 0.0
    for column in range(len(point)):
        total += abs(query[column] - point[column])
    return total


@jit(fastmath={"reassoc"}, _nrt=False)
def _squared(point: Matrix, point_scale: float, query: Matrix, query_scale: float) -> float:
    total = 0.0
    for column in range(len(point)):
        gap = query[column] * query_scale - point[column] * point_scale
        total += gap * gap
    return total
