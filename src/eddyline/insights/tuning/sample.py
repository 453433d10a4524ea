"""The rows that a search works on: a uniform sample of those with a label, in their order."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from eddyline.base.errors import InputError, log
from eddyline.base.hashing import hash_values
from eddyline.base.options import Labels
from eddyline.insights.tuning.folds import Fold, forward, stratified
from eddyline.loop.clock import Clock
from eddyline.loop.events import Events
from eddyline.models.pipeline import Pipeline


class Sample(NamedTuple):
    events: Events
    #: Whether labelled rows were left out.
    partial: bool
    #: Whether the order of the rows is their order in time.
    timed: bool

    @classmethod
    def draw(
        cls, tables: Iterable[pa.Table], pipeline: Pipeline, labels: Labels, size: int, seed: int
    ) -> Self:
        clock = Clock(pipeline.encoder.time, labels)
        labelled = 0
        parts: list[Events] = []
        for table in filter(len, tables):
            events = clock.stamp(table, pipeline)
            parts.append(events.take(np.flatnonzero(~np.isnan(events.targets))))
            labelled += parts[-1].size
            if sum(part.size for part in parts) > 2 * size:
                parts = [_thinned(parts, size, seed)]
        if not labelled:
            raise InputError(f'No row has a label. Check --label "{labels.label}".')
        if labelled > size:
            log.info(
                f"Searching on {size:,} of {labelled:,} labelled rows. --sample sets how many."
            )
        return cls(_thinned(parts, size, seed), labelled > size, bool(clock.time or clock.delay))

    def folds(self, count: int, *, classes: bool) -> list[Fold]:
        events = self.events
        if events.size <= count:
            raise InputError(f"{events.size} labelled rows are too few for --folds {count}.")
        if self.timed:
            return forward(events.times, events.dues, count)
        return stratified(events.targets, count, classes=classes)


def _thinned(parts: list[Events], size: int, seed: int) -> Events:
    events = Events.join(parts)
    if events.size <= size:
        return events
    return events.take(np.sort(np.argsort(hash_values(events.numbers, seed))[:size]))
