"""Dense matrices, for learners that measure distances or multiply matrices.

A number is one standardised column, 0 where it is missing. A category has an indicator for each
common value and a few that the other values are hashed to. Words and libsvm features are hashed to
a fixed number of columns. The columns never change, so a field that came late has none.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.columns import as_numbers, as_text, column_or_nulls
from eddyline.base.hashing import MISSING, hash_values
from eddyline.features.encoder import Encoder
from eddyline.features.fields import CLIP, COMMON, CalendarPart, Field, calendar_levels
from eddyline.features.hashed import hash_words
from eddyline.features.roles import Role
from eddyline.features.rows import SparseRows, libsvm_rows
from eddyline.features.tokens import tokenize

_HASHED = {Role.TEXT: 512, Role.SPARSE: 1024}
_CYCLES: dict[CalendarPart, int] = {"hour": 24, "weekday": 7}


def names(encoder: Encoder) -> list[str]:
    waves = [f"{wave}({encoder.time}.{part})" for part in _CYCLES for wave in ("sin", "cos")]
    columns = [name for field in _fields(encoder) for name in _names(field)]
    return columns + waves if encoder.time else columns


def matrix(encoder: Encoder, table: pa.Table) -> NDArray[np.float32]:
    out = np.zeros((len(names(encoder)), len(table)), np.float32)
    start = 0
    for field in _fields(encoder):
        stop = start + len(_names(field))
        _fill(out[start:stop], field, column_or_nulls(table, field.name), encoder.seed)
        start = stop
    if encoder.time:
        for part, length in _CYCLES.items():
            levels = calendar_levels(column_or_nulls(table, encoder.time), encoder.timezone, part)
            angles = 2 * np.pi * levels / length
            out[start : start + 2] = np.where(
                levels == MISSING, 0, [np.sin(angles), np.cos(angles)]
            )
            start += 2
    return np.ascontiguousarray(out.T)


def _fields(encoder: Encoder) -> list[Field]:
    return [field for field in encoder.used() if not field.since]


def _names(field: Field) -> list[str]:
    if field.role is Role.NUMBER:
        return [field.name]
    hashed = _HASHED.get(field.role, 16 if len(field.common) == COMMON else 1)
    named = [f"{field.name}={value}" for value in field.common]
    return named + [f"{field.name}#{index}" for index in range(hashed)]


def _fill(out: NDArray[np.float32], field: Field, values: pa.Array, seed: int) -> None:
    if field.scale:
        scaled = (as_numbers(values) - field.scale.center) / field.scale.spread
        out[0] = np.nan_to_num(np.clip(scaled, -CLIP, CLIP))
    elif field.role is Role.CATEGORY:
        known = pc.index_in(as_text(values), pa.array(field.common, pa.string())).fill_null(-1)
        places = known.to_numpy()
        others = hash_values(values, seed) % np.uint64(len(out) - len(field.common))
        columns = np.where(places >= 0, places, len(field.common) + others.astype(np.int64))
        out[columns, np.arange(len(values))] = 1
    elif field.role is Role.TEXT:
        _scatter(out, hash_words(tokenize(values, seed), np.uint64(0))[0])
    else:
        _scatter(out, libsvm_rows(values))


def _scatter(out: NDArray[np.float32], sparse: SparseRows) -> None:
    rows = np.repeat(np.arange(out.shape[1]), np.diff(sparse.offsets))
    laps, columns = np.divmod(sparse.keys - 1, len(out))
    np.add.at(out, (columns, rows), np.where(laps % 2, -sparse.values, sparse.values))
