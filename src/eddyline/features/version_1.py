"""Settling as format version 1 did, for a model that was saved there before it had settled.

Such a file holds rows and no encoder, so a migration alone can't keep its answers.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.columns import as_numbers, as_text, column_or_nulls
from eddyline.features.encoder import Encoder
from eddyline.features.fields import COMMON, SHARED_COLUMNS, Field
from eddyline.features.roles import Role
from eddyline.features.rules import AS_SPELLED
from eddyline.features.scales import BINS, HUGE, Scale, _inner_edges
from eddyline.sources.parsing.spellings import CellRule


def settle_as_version_1(encoder: Encoder, sample: pa.Table) -> None:
    """Have a new encoder read values as they are spelled, and put bins at exact quantiles."""
    encoder.fields = [_field(each, column_or_nulls(sample, each.name)) for each in encoder.fields]
    encoder.adopt({})


def _field(field: Field, sample: pa.Array) -> Field:
    field = replace(field, rule=AS_SPELLED, cells=CellRule(True if field.scale else None))
    if field.scale:
        return replace(field, scale=_scale(as_numbers(sample)))
    if field.role is not Role.CATEGORY:
        return field
    values, counts = as_text(sample).drop_null().value_counts().flatten()
    order = np.argsort(-counts.to_numpy(), kind="stable")[:COMMON]
    return replace(
        field,
        common=tuple(values.take(order).to_pylist()),
        common_counts=tuple(counts.take(order).to_pylist()),
        shared_columns=SHARED_COLUMNS if len(order) == COMMON else 1,
    )


def _scale(sample: Floats) -> Scale:
    scale = Scale.of(sample)
    numbers = np.sort(np.clip(sample[~np.isnan(sample)], -HUGE, HUGE)) + 0.0
    if not len(numbers):
        return scale
    quantiles = numbers[np.arange(1, BINS) * len(numbers) // BINS].tolist()
    outer = set(scale.edges).difference(_inner_edges(numbers))
    return replace(scale, edges=tuple(sorted({*outer, *quantiles})))
