"""The faults that a model meets, for the drills' simulated streams and for a user's own history."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.columns import as_text
from eddyline.insights.rehearsal import controls
from eddyline.insights.rehearsal.controls import Random


class ExposedRows(NamedTuple):
    """Some rows, and the parts of them that faults strike."""

    table: pa.Table
    label: str
    #: A number that the label doesn't depend on.
    bystander: str | None
    #: A column, and the value of it that marks one segment.
    segment: tuple[str, str] | None


Strike = Callable[[ExposedRows, Random], pa.Table]


class FaultSpell(NamedTuple):
    """A fault from one step of a stream until another."""

    first: int
    stop: int
    #: What is true of the model meanwhile. A `dent` is harm to a few of its rows.
    truth: Literal["sound", "harmed", "dented", "unknowable"]
    strike: Strike


def shift_bystander(rows: ExposedRows, rng: Random) -> pa.Table:
    assert rows.bystander is not None
    return controls.shift(rows.table, 0, rows.bystander, 0.7)


def shuffle_labels(rows: ExposedRows, rng: Random) -> pa.Table:
    """The model turns random, while every column stays as it was."""
    return _shuffled(rows, np.arange(len(rows.table)), rng)


def shuffle_segment(rows: ExposedRows, rng: Random) -> pa.Table:
    assert rows.segment is not None
    column, value = rows.segment
    inside = pc.equal(as_text(rows.table[column]), value).fill_null(False)
    return _shuffled(rows, np.flatnonzero(inside), rng)


def shuffle_some_labels(rows: ExposedRows, rng: Random) -> pa.Table:
    return _shuffled(rows, np.flatnonzero(rng.random(len(rows.table)) < 0.5), rng)


def drop_labels(rows: ExposedRows, rng: Random) -> pa.Table:
    return controls.lose(rows.table, 0, rows.label, rng, share=1.0)


#: For a stream of so many steps, each fault's episodes.
FAULTS: dict[str, Callable[[int], list[FaultSpell]]] = {
    "none": lambda steps: [],
    "harmless shift": lambda steps: [FaultSpell(steps // 2, steps, "sound", shift_bystander)],
    "lasting harm": lambda steps: [FaultSpell(steps // 2, steps, "harmed", shuffle_labels)],
    "passing harm": lambda steps: [
        FaultSpell(steps // 2, steps // 2 + steps // 9, "harmed", shuffle_labels)
    ],
    "harm in one segment": lambda steps: [FaultSpell(steps // 2, steps, "dented", shuffle_segment)],
    "dead labels": lambda steps: [FaultSpell(steps // 2, steps, "unknowable", drop_labels)],
    "two in a row": lambda steps: [
        FaultSpell(steps // 2, steps // 2 + steps // 9, "harmed", shuffle_some_labels),
        FaultSpell(steps // 2 + steps // 4, steps, "harmed", shuffle_labels),
    ],
}


def _shuffled(rows: ExposedRows, chosen: np.ndarray, rng: Random) -> pa.Table:
    order = np.arange(len(rows.table))
    order[chosen] = rng.permutation(chosen)
    labels = rows.table[rows.label].take(order)
    return rows.table.set_column(rows.table.column_names.index(rows.label), rows.label, labels)
