"""The indexes over a store's points. They are built when first needed, and never saved."""

import numpy as np

from eddyline.base.errors import log
from eddyline.models.neighbors.approximate import ApproximateIndex
from eddyline.models.neighbors.distance import Indices, Matrix, Nearest, Points
from eddyline.models.neighbors.gpu import card
from eddyline.models.neighbors.search import ExactIndex, processor
from eddyline.models.neighbors.store import PointStore


class Finder:
    """Follows a store as it grows. After any other change to the store, call `reset`."""

    def __init__(self, metric: str, device: str = "cpu") -> None:
        self._metric = metric
        self.device = device
        self.reset()

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return Finder, (self._metric, self.device)

    def reset(self) -> None:
        self._scales = np.empty(0)
        self._exact = ExactIndex(self._metric)
        self._approximate: ApproximateIndex | None = None

    def exact(self, store: PointStore, queries: Matrix, k: int, horizons: Indices) -> Nearest:
        nearest = Nearest.empty(horizons, k)
        if len(store):
            device = card() if self.device == "cuda" else processor()
            self._exact.search(self._points(store), queries, nearest, device)
        return nearest

    def approximate(
        self, store: PointStore, k: int, recall: float, pca: int | None
    ) -> ApproximateIndex:
        points = self._points(store)
        if self._approximate is None:
            index = ApproximateIndex(points, self._metric, pca)
            index.calibrate(
                k, recall, lambda q, k: self.exact(store, q, k, np.full(len(q), len(store)))
            )
            log.info(
                f"Approximate search probes {index.probes:,} of {index.cells:,} cells. "
                f"Its measured recall is {index.recall:.3f}."
            )
            self._approximate = index
        return self._approximate

    def _points(self, store: PointStore) -> Points:
        values = store.points.values
        if len(values) > len(self._scales):
            added = Points.of(values[len(self._scales) :], self._metric)
            self._scales = np.append(self._scales, added.scales)
            self._approximate = None
        return Points(values, self._scales, np.arange(len(values)), self._metric == "manhattan")
