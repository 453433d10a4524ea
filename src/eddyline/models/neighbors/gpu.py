"""Screening on an NVIDIA card, through CuPy. The finalists are measured on the processor."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.errors import InputError, import_extra
from eddyline.models.neighbors.distance import offer_pairs
from eddyline.models.neighbors.screen import QueryBatch, Screen, Visits
from eddyline.models.neighbors.search import Device
from eddyline.models.neighbors.tile import PANEL

#: The most finalists that are copied back from the card at once.
_MOST_PAIRS = 1 << 22
_LOST_IN_TF32 = np.float32(1 + 2**-20)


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
    first = visits.panels[0]
    stop = visits.panels[-1] + 1
    panels = xp.asarray(screen.panels[first:stop])
    columns = panels.transpose(1, 0, 2).reshape(panels.shape[1], -1)
    columns = columns[:, : len(screen.points.values) - first * PANEL]
    scores = _overlaps(xp, xp.asarray(batch.rounded)[:, :-1], columns[:-1], batch.queries.manhattan)
    scores -= columns[-1]

    def offer_scores_above(floors: Any) -> None:
        passing = scores > floors[:, None]
        scores[passing] = -np.inf
        for askers, places in _pairs(xp, passing):
            offer_pairs(screen.points, places + first * PANEL, batch.queries, askers, batch.nearest)

    # The k most promising go first, which lifts the limit that the others must pass. CuPy selects
    # the smallest few of a row quickly, but sorts all of it to find the largest.
    k = batch.nearest.numbers.shape[1]
    if k < scores.shape[1]:
        runner_up = -xp.partition(-scores, k, axis=1)[:, k]
        offer_scores_above(xp.maximum(runner_up, xp.asarray(batch.limits())))
    offer_scores_above(xp.asarray(batch.limits()))


def _pairs(xp: Any, passing: Any) -> Iterator[tuple[Integers, Integers]]:
    """The rows and columns that pass, in parts. Among points that tie, all of them may."""
    flat = passing.ravel()
    step = len(flat) if int(xp.count_nonzero(flat)) <= _MOST_PAIRS else _MOST_PAIRS
    for start in range(0, len(flat), step):
        places = xp.asnumpy(xp.flatnonzero(flat[start : start + step])) + start
        yield np.divmod(places, passing.shape[1])


def _product(xp: Any, queries: Any, columns: Any) -> Any:
    """In full single precision, which the screen's bounds rest on.

    A card may be set to multiply in TF32, which has 10 bits. An extra row and column show that.
    """
    probe = xp.zeros((1, len(columns)), np.float32)
    probe[0, 0] = 1
    product = xp.vstack([queries, probe * _LOST_IN_TF32]) @ xp.hstack([columns, probe.T])
    if product[-1, -1] == _LOST_IN_TF32:
        return product[:-1, :-1]
    return (queries.astype(np.float64) @ columns.astype(np.float64)).astype(np.float32)


def _overlaps(xp: Any, queries: Any, columns: Any, manhattan: bool) -> Any:
    if not manhattan:
        return _product(xp, queries, columns)
    overlaps = xp.zeros((len(queries), columns.shape[1]), np.float32)
    for column in range(len(columns)):
        overlaps += xp.minimum(queries[:, column, None], columns[column])
    return overlaps
