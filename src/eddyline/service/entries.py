"""The journal's entries, as the two tables that the loop takes."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.columns import as_array
from eddyline.loop.labels.matching import ID, LABEL, POSITION, TIME
from eddyline.loop.loop import SERVED_ID, SERVED_SCORES
from eddyline.models.pipeline import Pipeline
from eddyline.service.intake import table_of
from eddyline.service.journal import Entries, LoggedEvent

_SCORE_BYTES = 8


def event_table(events: list[LoggedEvent], time: str | None) -> pa.Table:
    if not events:
        return pa.table({})
    numbers, _, times, values, scores = zip(*events, strict=True)
    table = table_of(json.loads(f"[{','.join(values)}]"), times, time)
    ends = np.cumsum([0, *map(len, scores)]) // _SCORE_BYTES
    served = pa.LargeListArray.from_arrays(ends, np.frombuffer(b"".join(scores)))
    columns = dict(zip(table.schema.names, table.columns, strict=True))
    return pa.table(columns | {SERVED_ID: _ids(numbers), SERVED_SCORES: served})


def label_table(entries: Entries, silence: Any) -> pa.Table | None:
    """`silence` is the label of an event whose own never came. With None, it is let go."""
    if not entries.labels:
        return None
    dues, numbers, labels = zip(*entries.labels, strict=True)
    values = json.loads(f"[{','.join(label or json.dumps(silence) for label in labels)}]")
    served = np.array([event.served for event in entries.events], np.int64)
    return pa.table(
        {
            ID: _ids(numbers),
            TIME: pa.nulls(len(labels), pa.int64()),
            LABEL: as_array(values),
            POSITION: served.searchsorted(dues),
        }
    )


def negative_label(pipeline: Pipeline) -> Any:
    learner = pipeline.learner
    if learner.task == "regress":
        return 0.0
    return learner.classes.labels[1 - learner.classes.positive]


def _ids(numbers: tuple[int, ...]) -> np.ndarray:
    """From 1, since the loop takes 0 as no id."""
    return np.array(numbers, np.uint64) + np.uint64(1)
