"""Screening on an NVIDIA card, through CuPy. The finalists are measured on the processor."""

from functools import partial
from typing import Any

import numpy as np

from eddyline.base.errors import InputError, import_extra
from eddyline.models.neighbors.distance import offer_pairs
from eddyline.models.neighbors.screen import QueryBatch, Screen, Visits
from eddyline.models.neighbors.search import Device
from eddyline.models.neighbors.tile import PANEL


def card() -> Device:
    cupy = import_extra("cupy", "gpu")
    try:
        free, _ = cupy.cuda.runtime.memGetInfo()
    except RuntimeError as error:
        raise InputError(
            f"--device cuda needs an NVIDIA GPU and its driver, and none answered ({error}). "
            "Use --device cpu."
        ) from error
    # Choosing the best scores takes several times the room of the scores themselves.
    return Device(partial(_scan, cupy), threads=1, queries=4096, memory=free // 16)


def _scan(xp: Any, screen: Screen, batch: QueryBatch, visits: Visits) -> None:
    """`screen.scan` in the array module `xp`, for a run of panels that every query visits."""
    first, stop = visits.panels[0], visits.panels[-1] + 1
    panels = xp.asarray(screen.panels[first:stop])
    columns = panels.transpose(1, 0, 2).reshape(panels.shape[1], -1)
    columns = columns[:, : len(screen.points.values) - first * PANEL]
    scores = _overlaps(xp, xp.asarray(batch.rounded)[:, :-1], columns[:-1], batch.queries.manhattan)
    scores -= columns[-1]

    def offer_scores_above(floors: Any) -> None:
        askers, places = xp.nonzero(scores > floors[:, None])
        scores[askers, places] = -np.inf
        rows, askers = xp.asnumpy(places) + first * PANEL, xp.asnumpy(askers).copy()
        offer_pairs(screen.points, rows, batch.queries, askers, batch.nearest)

    # The k most promising go first, which lifts the limit that the others must pass.
    if (rank := scores.shape[1] - 1 - batch.nearest.numbers.shape[1]) >= 0:
        runner_up = xp.partition(scores, rank, axis=1)[:, rank]
        offer_scores_above(xp.maximum(runner_up, xp.asarray(batch.limits())))
    offer_scores_above(xp.asarray(batch.limits()))


def _overlaps(xp: Any, queries: Any, columns: Any, manhattan: bool) -> Any:
    if not manhattan:
        return queries @ columns
    overlaps = xp.zeros((len(queries), columns.shape[1]), np.float32)
    for column in range(len(columns)):
        overlaps += xp.minimum(queries[:, column, None], columns[column])
    return overlaps
