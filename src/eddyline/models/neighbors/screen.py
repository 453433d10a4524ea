"""A single-precision copy of the points, which rules out nearly all of them at SIMD speed.

The screen never decides who is a neighbour. It bounds each distance from below, allowing for the
worst that rounding can do to a sum. A point whose bound beats the query's k-th distance so far is
then measured in double precision.
"""

from typing import NamedTuple, Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from eddyline.base.jit import inline, jit
from eddyline.models.neighbors.distance import Indices, Nearest, Points, enlist, offer
from eddyline.models.neighbors.tile import PANEL, ROWS, minimum_tile, product_tile

Singles = NDArray[np.float32]

#: Clipping only shortens distances, so bounds still hold, and it keeps sums from overflowing.
_LARGEST = 1e15
#: The origin is the median of about so many points.
_SAMPLED = 64
#: So many panels are rounded at a time, and stay in the cache.
_PACKED = 16


class Visits(NamedTuple):
    """Who looks where: `panels[i]` is visited by `queries[starts[i]:stops[i]]`."""

    panels: Indices
    starts: Indices
    stops: Indices
    queries: Indices

    @classmethod
    def everyone(cls, panels: Indices, queries: int) -> Self:
        starts = np.zeros_like(panels)
        return cls(panels, starts, starts + queries, np.arange(queries))


class QueryBatch(NamedTuple):
    """Queries on their way through a search."""

    queries: Points
    rounded: Singles
    nearest: Nearest

    def limits(self) -> Singles:
        """The score that a point must beat to have a chance of a place on each query's list."""
        with np.errstate(over="ignore"):
            return _limit.py_func(self.rounded[:, -1], self.nearest.distances[:, -1])  # type: ignore[attr-defined]


class Screen:
    """Points less an origin, in panels of `PANEL`, with places for `room` more."""

    def __init__(self, points: Points, room: int = 0) -> None:
        count, width = points.values.shape
        # Rounding grows with the distance from the origin. A median is safe from outliers.
        self.origin = np.median(points.scaled(slice(None, None, count // _SAMPLED + 1)), axis=0)
        self.panels = _aligned((-(-(count + room) // PANEL), width + 1, PANEL))
        self._count = 0
        self.extend(points)

    def extend(self, points: Points) -> bool:
        """Take in the points at the end that are new, if there is room for them."""
        count = len(points.values)
        if count > len(self.panels) * PANEL:
            return False
        if count > self._count:
            for first in range(self._count // PANEL, -(-count // PANEL), _PACKED):
                part = points.take(slice(first * PANEL, (first + _PACKED) * PANEL))
                _pack(rounded(part, self.origin), self.panels[first : first + _PACKED])
        self.points = points
        self._count = count
        return True

    def batch(self, queries: Points, nearest: Nearest) -> QueryBatch:
        return QueryBatch(queries, rounded(queries, self.origin), nearest)


def rounded(points: Points, origin: NDArray[np.float64]) -> Singles:
    """Rows less `origin`, each followed by half of its own term (see `tile`) less a margin."""
    out = np.empty((len(points.values), len(origin) + 1), np.float32)
    _round(points, origin, out)
    return out


def scan(screen: Screen, batch: QueryBatch, visits: Visits, *, rough: bool = False) -> None:
    """Bring the batch's lists up to date with the points in the panels that each query visits.

    A `rough` scan lists the bounds themselves, which will do for choosing finalists.
    """
    tile = np.empty(ROWS, np.int64), np.empty((ROWS, PANEL), np.float32), np.empty(ROWS, np.uint64)
    _scan(screen.panels, screen.points, batch, batch.limits(), visits, tile, rough)


def _aligned(shape: tuple[int, int, int]) -> Singles:
    """An array that starts on a cache line, since a load that straddles two costs double."""
    size = shape[0] * shape[1] * shape[2]
    spare = np.empty(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)


@jit(_nrt=False)
def _scan(
    panels: Singles,
    points: Points,
    batch: QueryBatch,
    limits: Singles,
    visits: Visits,
    tile: tuple[Indices, Singles, NDArray[np.uint64]],
    rough: bool,
) -> None:
    queries, rounded, nearest = batch
    rows, scores, passed = tile
    for visit, panel in enumerate(visits.panels):
        stop = visits.stops[visit]
        for start in range(visits.starts[visit], stop, ROWS):
            for i in range(ROWS):  # a short tile repeats its last query
                rows[i] = visits.queries[min(start + i, stop - 1)]
            if points.manhattan:
                minimum_tile(panels[panel], rounded, rows, limits, scores, passed)
            else:
                product_tile(panels[panel], rounded, rows, limits, scores, passed)
            for i in range(min(ROWS, stop - start)):
                query = rows[i]
                bits = passed[i]
                while bits:
                    lane = np.int64(trailing_zeros(bits))
                    bits &= bits - np.uint64(1)
                    if scores[i, lane] <= limits[query]:
                        continue
                    row = panel * PANEL + lane
                    term = rounded[query, -1]
                    if rough:
                        bound = max(2.0 * (term - scores[i, lane]), 0.0)
                        enlist(nearest, query, bound, points.numbers[row])
                    else:
                        offer(points, row, queries, query, nearest)
                    limits[query] = _limit(term, nearest.distances[query, -1])


@inline
def _limit(term: np.float32, farthest: float) -> np.float32:
    # The margins cover this line's own rounding, and products that underflow.
    return np.float32(term - farthest * 0.500001 - 1e-30)


@jit(_nrt=False)
def _pack(rows: Singles, panels: Singles) -> None:
    for panel in range((len(rows) + PANEL - 1) // PANEL):
        filled = min(len(rows) - panel * PANEL, PANEL)
        for column in range(rows.shape[1]):
            for lane in range(filled):
                panels[panel, column, lane] = rows[panel * PANEL + lane, column]
            for lane in range(filled, PANEL):
                panels[panel, column, lane] = np.nan  # no score of an empty place passes


@jit(fastmath={"reassoc", "nnan", "nsz"}, _nrt=False)
def _round(points: Points, origin: NDArray[np.float64], rounded: Singles) -> None:
    width = len(origin)
    slack = 2 * (width + 8) * 2.0**-24
    for row in range(len(rounded)):
        values = points.values[row]
        scale = points.scales[row]
        out = rounded[row]
        for column in range(width):
            out[column] = min(max(values[column] * scale - origin[column], -_LARGEST), _LARGEST)
        term = size = 0.0
        for column in range(width):
            value = np.float64(out[column])
            part = value if points.manhattan else value * value
            term += part
            size += abs(part)
        out[width] = term / 2 - slack * size
