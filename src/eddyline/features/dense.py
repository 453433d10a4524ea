"""Dense matrices, for learners that measure distances or multiply matrices.

A number is one standardised column, 0 where it is missing. A category has an indicator for each
common value and a few that the other values are hashed to. A vector keeps its shape. Words and
libsvm features are hashed to a fixed number of columns.

What the encoder takes up later adds columns at the end, which are 0 for earlier rows. A number's
further scale has two: one that says that a value is on that scale, and the value.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.hashing import MISSING
from eddyline.features.clock_parts import CalendarPart, calendar_levels, microseconds_of
from eddyline.features.encoder import Encoder
from eddyline.features.fields import Field
from eddyline.features.hashed import hash_words
from eddyline.features.roles import Role
from eddyline.features.rows import SparseRows, libsvm_rows
from eddyline.features.scales import CLIP, Scale
from eddyline.features.view import ColumnView

Matrix = NDArray[np.float32]

_HASHED = {Role.TEXT: 512, Role.SPARSE: 1024}
_CYCLES: dict[CalendarPart, int] = {"hour": 24, "weekday": 7}
#: How far apart values on different scales are, in standard deviations.
_OTHER_SCALE = CLIP / 2


class _ColumnRun(NamedTuple):
    """Some adjacent columns: a field's own, those of one of its further scales, or the clock's."""

    since: int
    names: list[str]
    field: Field | None = None
    scale: Scale | None = None


def names(encoder: Encoder) -> list[str]:
    return [name for block in _blocks(encoder) for name in block.names]


def width(encoder: Encoder) -> int:
    return sum(len(block.names) for block in _blocks(encoder))


def matrix(encoder: Encoder, batch: pa.Table | ColumnView, rows: Integers | None = None) -> Matrix:
    """`rows` are the rows' places in the stream. Without them, all that was taken up applies."""
    view = ColumnView.of(batch)
    blocks = _blocks(encoder)
    out = np.zeros((sum(len(block.names) for block in blocks), len(view)), np.float32)
    start = 0
    for block in blocks:
        columns = out[start : start + len(block.names)]
        start += len(block.names)
        if block.field is None:
            _fill_clock(columns, encoder, view)
            continue
        until = encoder.until(block.field)
        if rows is None and until is not None:
            continue
        if block.field.scale:
            _fill_number(columns, block.field, block.scale, view, rows)
        else:
            _fill(columns, block.field, view, encoder.seed)
        if rows is not None and (block.since or until):
            columns[:, (rows < block.since) | (rows >= (until or np.inf))] = 0
    return np.ascontiguousarray(out.T)


def _blocks(encoder: Encoder) -> list[_ColumnRun]:
    fields = [field for field in encoder.fields if field.role.used]
    blocks = [_ColumnRun(field.since, _names(field), field) for field in fields]
    if encoder.time:
        waves = [f"{wave}({encoder.time}.{part})" for part in _CYCLES for wave in ("sin", "cos")]
        blocks.append(_ColumnRun(0, waves))
    for field in fields:
        firsts = {renewal.scale: renewal.since for renewal in reversed(field.renewals)}
        for scale, since in reversed(firsts.items()):
            if scale != field.scale:
                name = field.level_name(scale.tag, binned=False)
                blocks.append(_ColumnRun(since, [f"{name}?", name], field, scale))
    return sorted(blocks, key=lambda block: (block.since, block.names[0] if block.since else ""))


def _names(field: Field) -> list[str]:
    if field.role is Role.NUMBER:
        return [field.name]
    if field.vector:
        return field.vector.names(field.name)
    named = [f"{field.name}={value}" for value in field.common_names()]
    hashed = _HASHED.get(field.role, field.shared_columns)
    return named + [f"{field.name}#{index}" for index in range(hashed)]


def _fill_clock(out: Matrix, encoder: Encoder, view: ColumnView) -> None:
    times = microseconds_of(view.column(str(encoder.time)))
    for waves, (part, length) in zip(np.split(out, len(_CYCLES)), _CYCLES.items(), strict=True):
        levels = calendar_levels(times, encoder.timezone, part)
        angles = 2 * np.pi * levels / length
        waves[:] = np.where(levels == MISSING, 0, [np.sin(angles), np.cos(angles)])


def _fill_number(
    out: Matrix, field: Field, scale: Scale | None, view: ColumnView, rows: Integers | None
) -> None:
    assert field.scale is not None
    numbers = view.numbers(field.name, field.rule)
    if scale is None:
        out[0] = _standardised(numbers, field.scale)
    for renewed, chosen in field.renewed_rows(numbers, rows):
        if scale is None:
            out[0, chosen] = 0
        elif renewed == scale:
            out[0, chosen] = _OTHER_SCALE
            out[1, chosen] = _standardised(numbers[chosen], scale)


def _standardised(numbers: Floats, scale: Scale) -> Floats:
    return np.nan_to_num(np.clip((numbers - scale.center) / scale.spread, -CLIP, CLIP))


def _fill(out: Matrix, field: Field, view: ColumnView, seed: int) -> None:
    if field.vector:
        out[:] = field.vector.shaped(view.vectors(field.name, field.vector.width)).T
    elif field.role is Role.CATEGORY:
        hashes = view.hashes(field.name, field.rule, seed)
        columns = len(field.common) + (hashes % np.uint64(field.shared_columns)).astype(np.int64)
        if field.common:
            common = field.common_hashes(seed)
            order = common.argsort()
            nearest = order[common.searchsorted(hashes, sorter=order).clip(max=len(common) - 1)]
            columns = np.where(common[nearest] == hashes, nearest, columns)
        out[columns, np.arange(len(view))] = 1
    elif field.role is Role.TEXT:
        _scatter(out, hash_words(view.tokens(field.name, seed), np.uint64(0))[0])
    else:
        _scatter(out, libsvm_rows(view.column(field.name)))


def _scatter(out: Matrix, sparse: SparseRows) -> None:
    rows = np.repeat(np.arange(out.shape[1]), np.diff(sparse.offsets))
    laps, columns = np.divmod(sparse.keys - 1, len(out))
    np.add.at(out, (columns, rows), np.where(laps % 2, -sparse.values, sparse.values))
