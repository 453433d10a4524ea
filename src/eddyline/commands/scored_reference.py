"""The scores and labels of a data file given as `--reference`, which set the model's level."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.columns import concat, match_column
from eddyline.models.model import Model
from eddyline.models.target import Target
from eddyline.sources import Source, open_source

#: Of a longer file, a random sample of at least half as many rows or bytes is used.
_MOST_ROWS = 500_000
_MOST_BYTES = 128 << 20
#: Fewer rows can't show a level.
_FEWEST_ROWS = 100


@dataclass(frozen=True)
class ScoredReference:
    source: Source
    has_labels: bool

    @classmethod
    def of(cls, given: Any, model: Model, scores: tuple[str, ...]) -> Self | None:
        """None unless the data source `given` holds the scores."""
        if not scores or given is None:
            return None
        reading = replace(model.reading, time=None, format="auto", redact=())
        columns = open_source(given, reading).columns
        if not all(match_column(name, columns) for name in scores):
            return None
        redact = tuple(name for name in model.redaction.columns if match_column(name, columns))
        label = model.labels.label
        has_labels = bool(label and Target.fits(label, columns))
        return cls(open_source(given, replace(reading, redact=redact)), has_labels)

    @cached_property
    def rows(self) -> pa.Table | None:
        """In random order. None if they are too few."""
        rng = np.random.default_rng(0)
        kept: list[pa.Table] = []
        share = 1.0
        for table in self.source.batches(None):
            kept.append(table.filter(rng.random(len(table)) < share))
            if sum(map(len, kept)) > _MOST_ROWS or sum(t.nbytes for t in kept) > _MOST_BYTES:
                kept = [part.filter(rng.random(len(part)) < 0.5) for part in kept]
                share /= 2
        count = sum(map(len, kept))
        return concat(kept).take(rng.permutation(count)) if count >= _FEWEST_ROWS else None
