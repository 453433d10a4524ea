"""Exact search, a batch of queries against a batch of points at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numba
import numpy as np

from eddyline.models.neighbors.distance import Matrix, Nearest, Points
from eddyline.models.neighbors.partition import Partition, pays_off
from eddyline.models.neighbors.screen import QueryBatch, Screen, Visits, scan
from eddyline.models.neighbors.tile import PANEL

#: Fewer queries than this aren't worth a thread.
_LEAST_BATCH = 48


class Device(NamedTuple):
    """Where distances are screened, and how much is handed over at a time."""

    scan: Callable[[Screen, QueryBatch, Visits], None]
    threads: int
    queries: int
    #: The most bytes of points and scores in one batch.
    memory: int


def processor() -> Device:
    # 240 queries of a thousand columns stay in the cache while the panels pass.
    return Device(scan, numba.config.NUMBA_NUM_THREADS, queries=240, memory=1 << 28)


def in_batches(
    search: Callable[[Points, Nearest], None],
    queries: Matrix,
    metric: str,
    nearest: Nearest,
    device: Device,
) -> None:
    """Have `search` fill in the lists of each batch of queries, on all of the device's threads."""
    size = min(device.queries, max(-(-len(queries) // device.threads), _LEAST_BATCH))

    def run(start: int) -> None:
        part = slice(start, start + size)
        batch = Points.of(np.array(queries[part], np.float64, order="C"), metric)
        search(batch, nearest.part(part))

    starts = range(0, len(queries), size)
    if min(device.threads, len(starts)) <= 1:
        list(map(run, starts))
    else:
        with ThreadPoolExecutor(device.threads) as pool:
            list(pool.map(run, starts))


class ExactIndex:
    """Finds the true neighbours in a growing list of points, by whichever way costs less.

    A scan needs next to no upkeep as points are added. A KD partition must be built anew, but then
    skips most of the points if they have few columns. Both give the same answer.
    """

    def __init__(self, metric: str) -> None:
        self._metric = metric
        self._screen: Screen | None = None
        self._partition: Partition | None = None
        self._count = self._queries = 0

    def search(self, points: Points, queries: Matrix, nearest: Nearest, device: Device) -> None:
        count, width = points.values.shape
        if count != self._count:
            self._partition = None
            self._count = count
            self._queries = 0
        self._queries += len(queries)
        if device.scan is scan and pays_off(count, width, self._queries):
            self._partition = self._partition or Partition.of(points)
            return in_batches(self._partition.prune, queries, self._metric, nearest, device)
        if not (self._screen and self._screen.extend(points)):
            self._screen = Screen(points, room=count)
        screen = self._screen

        def scan_all(queries: Points, nearest: Nearest) -> None:
            batch = screen.batch(queries, nearest)
            panels = -(-nearest.horizons.max() // PANEL)
            step = max(device.memory // (4 * PANEL * sum(batch.rounded.shape)), 1)
            for first in range(0, panels, step):
                run = np.arange(first, min(first + step, panels))
                device.scan(screen, batch, Visits.everyone(run, len(batch.rounded)))

        return in_batches(scan_all, queries, self._metric, nearest, device)
