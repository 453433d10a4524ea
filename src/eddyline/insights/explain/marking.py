"""Which rows `explain` is asked about."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.columns import as_numbers, column_or_nulls
from eddyline.base.errors import InputError
from eddyline.insights.passes import Passes
from eddyline.models.classes import Classes
from eddyline.models.target import FEW_CLASSES, Target
from eddyline.sketches import KLL

#: Percentiles are exact up to this many values, and beyond within about 0.01 of a point.
_SKETCH_SIZE = 32_768
_PERCENTILE = re.compile(r"(.*[<>]=?\s*)[pP](\d+(?:\.\d+)?)\s*")


@dataclass(frozen=True)
class Marking:
    """Which rows a label marks, and how many of those that have a label."""

    label: str
    #: For each row of a table: 1 if it is marked, 0 if not, NaN if it has no label.
    marks: Callable[[pa.Table], Floats]
    rows: int
    marked: int

    @classmethod
    def of(cls, label: str, columns: list[str], passes: Passes) -> "Marking":
        label = _with_percentile_resolved(label, columns, passes)
        target = Target.parse(label, columns)
        classes = Classes()
        counts = np.zeros(2, np.int64)
        if target.operator:
            classes.adopt([False, True])
        for table in passes("Counting", [target.column]):
            labels = target.values(table)
            classes.encode(labels.unique()[:FEW_CLASSES])
            if len(classes) > 2:
                equal = shlex.quote(f"{label} == {classes.labels[0]}")
                raise InputError(
                    f'"{label}" has more than two values. Say which rows to explain, as in '
                    f"--label {equal} or --label {shlex.quote(f'{label} > p99')}."
                )
            indexes = classes.encode(labels)
            counts += np.bincount(indexes[~np.isnan(indexes)].astype(np.int64), minlength=2)
        if not counts.all():
            raise InputError(
                f'--label "{label}" is the same for all {counts.sum():,} rows that have it, so '
                "there is nothing to tell apart."
            )
        if not target.operator:
            label = f"{target.column} == {classes.labels[classes.positive]}"

        def marks(table: pa.Table) -> Floats:
            return np.abs(classes.encode(target.values(table)) - (1 - classes.positive))

        return cls(label, marks, int(counts.sum()), int(counts[classes.positive]))


def column_of(label: str, columns: list[str], where: str = "the data") -> str:
    found = _PERCENTILE.fullmatch(label)
    return Target.parse(f"{found[1]}0" if found else label, columns, where).column


def _with_percentile_resolved(label: str, columns: list[str], passes: Passes) -> str:
    """`delay > p99`, with the percentile replaced by its value."""
    found = _PERCENTILE.fullmatch(label)
    if not found:
        return label
    column = column_of(label, columns)
    if float(found[2]) > 100:
        raise InputError(f"A percentile is from p0 to p100, not p{found[2]}. Try p99.9.")
    sketch = KLL(_SKETCH_SIZE)
    for table in passes("Finding the percentile", [column]):
        sketch.update(as_numbers(column_or_nulls(table, column)))
    if not sketch.count:
        raise InputError(f'A percentile needs numbers, and "{column}" has none.')
    return found[1] + repr(float(sketch.quantile(float(found[2]) / 100))).removesuffix(".0")
