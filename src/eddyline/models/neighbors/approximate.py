"""Approximate search: probe only the cells whose centres lie nearest to the query."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from eddyline.base.arrays import Floats
from eddyline.models.neighbors.distance import Matrix, Nearest, Points, offer_pairs
from eddyline.models.neighbors.partition import CELL, cell_order
from eddyline.models.neighbors.screen import Screen, Visits, rounded, scan
from eddyline.models.neighbors.search import in_batches, processor
from eddyline.models.neighbors.tile import PANEL

_TRIAL_QUERIES = 1_000
_PCA_ROWS = 4_096
#: The most distances from queries to cells in one batch.
_REMOTENESSES = 1 << 22
#: A guess at the cosine between the leftovers of neighbours. It affects speed, not recall.
_ALIGNMENT = 0.4
#: So many rows stay in the cache while they are projected.
_PROJECTED_AT_ONCE = 128
_MOST_QUERIES = 4_096
#: Efforts are tried on a geometric ladder of so many rungs, up to so many finalists a neighbour.
_RUNGS = 128
_MOST_SPARE = 50
_95_PERCENT_ONE_SIDED = 1.65


class Projection:
    """Leading principal components, and one more column for the length of what they leave out.

    Two rows' leftovers are far from parallel, so a point with a long one is rarely a neighbour.
    """

    def __init__(self, points: Points, components: int) -> None:
        sample = points.scaled(slice(None, None, len(points.values) // _PCA_ROWS + 1))
        self._origin = sample.mean(axis=0)
        sample -= self._origin
        sample /= np.abs(sample).max() or 1
        _, vectors = np.linalg.eigh(sample.T @ sample)
        self._axes = np.array(vectors[:, ::-1][:, :components], np.float32)

    def __call__(self, points: Points, leftover_share: float = 1.0) -> Points:
        values = np.empty((len(points.values), self._axes.shape[1] + 1), np.float32)
        for start in range(0, len(values), _PROJECTED_AT_ONCE):
            part = slice(start, start + _PROJECTED_AT_ONCE)
            centred = rounded(points.take(part)._replace(manhattan=False), self._origin)
            values[part, :-1] = kept = centred[:, :-1] @ self._axes
            leftover = 2 * centred[:, -1] - np.einsum("ij,ij->i", kept, kept)
            values[part, -1] = leftover_share * np.sqrt(leftover.clip(0))
        return Points.of(values, "euclidean")


class ApproximateIndex:
    """Probes as few KD cells as will find a given share of the true neighbours.

    With `components`, the cells live in a projection, and a short list of finalists is measured in
    full. The effort is set by trials on stored points, each searching for the others; `recall` is
    then measured on different ones.
    """

    def __init__(self, points: Points, metric: str, components: int | None) -> None:
        self._points = points
        self._metric = metric
        # Many small products gain nothing from BLAS's threads, and the batches have the cores.
        self._alone = partial(ThreadpoolController().limit, limits=1, user_api="blas")
        with self._alone():
            self._project = Projection(points, components) if components else None
            searched = self._project(points) if self._project else points
            searched = searched.take(cell_order(searched, oblique=True))
        self._screen = Screen(searched)
        starts = range(0, len(searched.values), CELL)
        centres = np.array([searched.scaled(slice(at, at + CELL)).mean(axis=0) for at in starts])
        self._centres = rounded(Points.of(centres, "euclidean"), self._screen.origin)
        self.cells = self.probes = len(centres)
        #: How many more finalists than neighbours there are.
        self.spare = 0
        self.recall = 1.0

    def calibrate(self, k: int, wanted: float, exact: Callable[[Matrix, int], Nearest]) -> None:
        """Set the least effort whose recall of `k` neighbours is `wanted`, with 95% confidence."""
        count = len(self._points.values)
        k = min(k + 1, count)  # a stored point also finds itself, which doesn't count
        queries = self._points.values[
            np.random.default_rng(0).permutation(count)[: 2 * _TRIAL_QUERIES]
        ]
        radii = exact(queries, k).distances[:, -1:]

        def recalls(half: int) -> Floats:
            found = self.nearest(queries[half::2], k).distances <= radii[half::2]
            return np.maximum(found.sum(axis=1) - 1, 0) / (k - 1)

        def set_least(effort: str, most: int, goal: float) -> None:
            def suffices(choice: int) -> bool:
                setattr(self, effort, choice)
                shares = recalls(0)
                return bool(
                    shares.mean() - _95_PERCENT_ONE_SIDED * shares.std() / len(shares) ** 0.5
                    >= goal
                )

            ladder = np.unique(np.geomspace(1, most, _RUNGS).round().astype(int)).tolist()
            setattr(
                self, effort, ladder[bisect_left(ladder, True, hi=len(ladder) - 1, key=suffices)]
            )

        self.probes = self.cells
        if self._project:  # the short list may use up two thirds of the misses
            set_least("spare", min(_MOST_SPARE * k, count), (1 + 2 * wanted) / 3)
        set_least("probes", self.cells, wanted)
        self.recall = float(recalls(1).mean())

    def nearest(self, queries: Matrix, k: int) -> Nearest:
        nearest = Nearest.empty(np.full(len(queries), len(self._points.values)), k)
        # Large batches, so that each cell has enough visitors to fill its tiles.
        device = processor()._replace(queries=min(_MOST_QUERIES, _REMOTENESSES // self.cells + 1))
        with self._alone():
            in_batches(self._search, queries, self._metric, nearest, device)
        return nearest

    def _search(self, queries: Points, nearest: Nearest) -> None:
        if not self._project:
            self._probe(queries, nearest)
            return
        listed = min(nearest.numbers.shape[1] + self.spare, len(self._points.values))
        finalists = Nearest.empty(nearest.horizons, listed)
        projected = self._project(queries, _ALIGNMENT).values.astype(np.float64)
        homes = self._probe(Points.of(projected, "euclidean"), finalists)
        askers = np.argsort(homes)  # queries of one cell find their finalists in the cache
        rows = finalists.numbers[askers].ravel()
        offer_pairs(self._points, rows, queries, askers.repeat(listed), nearest)

    def _probe(self, queries: Points, nearest: Nearest) -> NDArray[np.intp]:
        """Scan the cells near each query, and return the nearest cell of each."""
        batch = self._screen.batch(queries, nearest)
        remoteness = self._centres[:, -1:] - self._centres[:, :-1] @ batch.rounded[:, :-1].T
        probes = min(max(self.probes, nearest.numbers.shape[1] // CELL + 2), self.cells)
        # The nearest cell goes first, so that few points of the others pass the screen.
        bands = np.sort(remoteness.T.copy())[:, sorted({0, probes - 1})].T
        panels = np.arange(len(self._screen.panels))
        for inner, outer in pairwise([-np.inf, *bands]):
            probed = np.flatnonzero((inner < remoteness) & (remoteness <= outer))
            cells, visitors = np.divmod(probed, len(queries.values))
            starts, stops = np.searchsorted(cells, panels * PANEL // CELL + [[0], [1]])
            visits = Visits(panels, starts, stops, visitors)
            scan(self._screen, batch, visits, rough=bool(self._project))
        return remoteness.argmin(axis=0)
