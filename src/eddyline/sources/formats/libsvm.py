"""The libsvm format: a label, then `index:value` pairs, and perhaps a `qid:` and a `# comment`."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.columns import SPARSE, is_whole
from eddyline.base.jit import inline, jit
from eddyline.sources.inputs import Skips, Wanted
from eddyline.sources.parsing.digits import ID, INTEGER, OTHER, byte_at, read_number
from eddyline.sources.parsing.eight_digits import leading_digits
from eddyline.sources.streams import Block, LineInput, Lines, count_lines

_SPACE, _LINE_FEED, _HASH, _COLON, _POINT, _Q, _I, _D = b" \n#:.qid"
_TENS = 10 ** np.arange(9)
_LONGEST_PAIR = len(" 12345678:12345678.12345678\n")
_LARGEST_VALUE = float(np.finfo(np.float32).max)


class _Rows(NamedTuple):
    labels: NDArray[np.float64]
    offsets: NDArray[np.int32]
    indices: NDArray[np.uint32]
    values: NDArray[np.float32]
    bad_lines: NDArray[np.bool_]


class Libsvm(LineInput):
    def __init__(self, lines: Lines) -> None:
        super().__init__(lines)
        self.columns = ["label", "features"]

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        return (self._table(block, skips) for block in self.blocks())

    def _table(self, block: Block, skips: Skips) -> pa.Table:
        data = np.frombuffer(block.data, np.uint8)
        lines, pairs = count_lines(block.data), len(data) // len(b"1:1 ") + 1  # at most
        rows = _Rows(
            labels=np.empty(lines),
            offsets=np.zeros(lines + 1, np.int32),
            indices=np.empty(pairs, np.uint32),
            values=np.empty(pairs, np.float32),
            bad_lines=np.zeros(lines, bool),
        )
        count: int = _parse(data, rows)
        for line in np.flatnonzero(rows.bad_lines) + block.first_line:
            skips.add(f"line {line:,} of {self.name} isn't a label and index:value pairs")
        labels, offsets = rows.labels[:count], rows.offsets[: count + 1]
        label = pa.array(labels, mask=np.isnan(labels))
        if (np.isnan(labels) | (is_whole(labels) & (np.abs(labels) < 2**53))).all():
            label = label.cast(pa.int64())
        entries = pa.StructArray.from_arrays(
            [rows.indices[: offsets[-1]], rows.values[: offsets[-1]]], ["index", "value"]
        )
        features = pa.ListArray.from_arrays(offsets, entries, SPARSE)
        return pa.table({"label": label, "features": features})


@jit(_nrt=False)  # counting references to `data` would cost more than reading it
def _parse(data: NDArray[np.uint8], rows: _Rows) -> int:
    """Fill `rows` and return their number. `data` ends in a line feed, which stops every loop."""
    labels, offsets, indices, values, bad_lines = rows
    at = count = 0
    for line in range(len(bad_lines)):
        label, filled, first, good = np.nan, np.int64(offsets[count]), True, True
        while good:
            end, number, value = _plain_pair(data, at)
            if end > at:
                indices[filled], values[filled] = number, value
                at, filled, first = end, filled + 1, False
                continue
            while byte_at(data, at) <= _SPACE and byte_at(data, at) != _LINE_FEED:
                at += 1
            if byte_at(data, at) == _LINE_FEED or byte_at(data, at) == _HASH:
                break
            if _is_query_id(data, at):
                while byte_at(data, at) > _SPACE and byte_at(data, at) != _HASH:
                    at += 1
                continue
            at, kind, number = read_number(data, at, len(data), _POINT)
            if byte_at(data, at) == _COLON:
                good = (kind == INTEGER or kind == ID) and 0 <= number < 2.0**32  # noqa: SIM109
                at, kind, value = read_number(data, at + 1, len(data), _POINT)
                good &= abs(value) <= _LARGEST_VALUE
                if good:
                    indices[filled], values[filled] = number, value
                    filled += 1
            else:
                label, good = number, first
            good &= kind != OTHER and (byte_at(data, at) <= _SPACE or byte_at(data, at) == _HASH)
            first = False
        bad_lines[line] = not good
        if good and not first:
            labels[count], offsets[count + 1] = label, filled
            count += 1
        while byte_at(data, at) != _LINE_FEED:
            at += 1
        at += 1
    return count


@inline
def _plain_pair(data: NDArray[np.uint8], at: int) -> tuple[int, float, float]:
    """Read a pair in the usual form, ` 17:0.25`, and say where it ends: at `at` if it isn't one."""
    if byte_at(data, at) != _SPACE or at + _LONGEST_PAIR > len(data):
        return at, 0.0, 0.0
    places, index = leading_digits(data, at + 1, 8)
    colon = at + 1 + places
    units, mantissa = leading_digits(data, colon + 1, 8)
    end, decimals = colon + 1 + units, 0
    if byte_at(data, end) == _POINT:
        decimals, fraction = leading_digits(data, end + 1, 8)
        end, mantissa = end + 1 + decimals, mantissa * _TENS[decimals] + fraction
    if byte_at(data, colon) != _COLON or byte_at(data, end) > _SPACE or not (places and units):
        return at, 0.0, 0.0
    return end, float(index), mantissa / _TENS[decimals]


@inline
def _is_query_id(data: NDArray[np.uint8], at: int) -> bool:
    return (
        byte_at(data, at) == _Q
        and byte_at(data, at + 1) == _I
        and byte_at(data, at + 2) == _D
        and byte_at(data, at + 3) == _COLON
    )
