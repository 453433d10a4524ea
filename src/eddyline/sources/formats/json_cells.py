"""A fast path for JSON lines that differ only in their values, as one program's output does.

The first line is the template: its keys, brackets and spaces must recur in every other. This gives
what Arrow's parser would, and leaves to it any block with a list, an escape or another shape.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.byte_words import (
    COPY_BYTES,
    WORD_BYTES,
    Bytes,
    Offsets,
    copy_bytes,
    lowest_bit,
    word_at,
)
from eddyline.base.jit import Index, inline, jit

#: In valid JSON with no list, a key and its value, unless that is an object.
_MEMBER = re.compile(rb'"(?:[^"\\]|\\.)*+"\s*:\s*("(?:[^"\\]|\\.)*+"|[^{\s,}]+)?')
_TEXT, _NUMBER, _TRUTH, _NOTHING = range(4)
_HOLDS = {
    pa.string(): _TEXT,
    pa.int64(): _NUMBER,
    pa.float64(): _NUMBER,
    pa.bool_(): _TRUTH,
    pa.null(): _NOTHING,
}
_QUOTE, _BACKSLASH, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _NINE = b'"\\ +-.09'
_NULL, _TRUE, _FALSE = (int.from_bytes(word) for word in (b"null", b"true", b"false"))
_LOWER_CASE = 0x20
#: In place of a value's start if it is null, and of its end if it isn't what its slot holds.
_ABSENT = _MISFIT = -1
_U = np.uint64


class _Template(NamedTuple):
    """A line is a stretch of fixed text before each slot, and one after the last."""

    fixed: Bytes
    #: Where each stretch starts in `fixed`, and where the last ends.
    offsets: Offsets
    #: What each slot may hold beside null.
    holds: Bytes


def read_alike(data: bytes, lines: int, schema: pa.Schema) -> pa.Table | None:
    """So many whole lines of UTF-8, or None unless all are like the first.

    `schema` has dotted names in place of structs.

    >>> schema = pa.schema({"a.b": pa.float64(), "c": pa.string()})
    >>> read_alike(b'{"a": {"b": 1}}\\n{"a": {"b": null}}\\n', 2, schema).to_pydict()
    {'a.b': [1.0, None], 'c': [None, None]}
    """
    first = data[: data.index(b"\n") + 1]
    try:
        names = list(_leaves(json.loads(first)))
        template = _template_of(first, [_HOLDS[schema.field(name).type] for name in names])
    except (ValueError, KeyError, RecursionError):
        return None
    text = np.frombuffer(data, np.uint8)
    starts = np.empty((len(names), lines), np.int32)
    offsets = np.zeros((len(names), lines + 1), np.int32)
    if not _find_values(text, template, starts, offsets):
        return None
    found = dict(zip(names, _cells(text, starts, offsets), strict=True))
    absent = pa.nulls(lines)
    try:
        columns = [
            absent if field.type == pa.null() else found.get(field.name, absent).cast(field.type)
            for field in schema
        ]
    except pa.ArrowException:  # a fraction among integers
        return None
    return pa.table(columns, schema.names)


def _leaves(record: dict[str, Any]) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, list) or value == {}:
            raise ValueError("No slot holds it.")
        if isinstance(value, dict):
            yield from (f"{key}.{name}" for name in _leaves(value))
        else:
            yield key


def _template_of(line: bytes, holds: list[int]) -> _Template:
    bounds = [bound for member in _MEMBER.finditer(line) if member[1] for bound in member.span(1)]
    if len(bounds) != 2 * len(holds):
        raise ValueError("A key is repeated.")
    cuts = iter([0, *bounds, len(line)])
    stretches = [line[start:stop] for start, stop in zip(cuts, cuts, strict=True)]
    return _Template(
        np.frombuffer(b"".join([*stretches, bytes(WORD_BYTES)]), np.uint8),
        np.cumsum([0, *map(len, stretches)], dtype=np.int32),
        np.array(holds, np.uint8),
    )


def _cells(text: Bytes, starts: Offsets, offsets: Offsets) -> Iterator[pa.StringArray]:
    """Each slot's values, as text."""
    bounds = np.cumsum([0, *(offsets[:, -1] + COPY_BYTES)])
    copies = np.empty(bounds[-1], np.uint8)
    _copy_values(text, starts, offsets, copies, bounds)
    present = np.packbits(starts != _ABSENT, axis=1, bitorder="little")
    for slot in range(len(starts)):
        parts = offsets[slot], copies[bounds[slot] : bounds[slot + 1]], present[slot]
        yield pa.StringArray.from_buffers(starts.shape[1], *map(pa.py_buffer, parts))


@jit(_nrt=False)
def _find_values(text: Bytes, template: _Template, starts: Offsets, offsets: Offsets) -> bool:
    """Whether every line fits. By slot and line, note each value's start and add up their sizes.

    No value can hold the line feed that ends the text, so no scan passes it.
    """
    slots, lines = starts.shape
    at = 0
    for line in range(lines):
        for slot in range(slots + 1):
            at = _after_fixed(text, at, template, slot)
            if at == _MISFIT:
                return False
            if slot < slots:
                start, stop, at = _value(text, at, template.holds[slot])
                if at == _MISFIT:
                    return False
                starts[slot, line] = start
                offsets[slot, line + 1] = offsets[slot, line] + stop - start
    return True


@jit(_nrt=False)
def _copy_values(
    text: Bytes, starts: Offsets, offsets: Offsets, copies: Bytes, bounds: Integers
) -> None:
    slots, lines = starts.shape
    for line in range(lines):
        for slot in range(slots):
            shift = starts[slot, line] - offsets[slot, line]
            done = np.int64(offsets[slot, line])
            while done < offsets[slot, line + 1]:
                copy_bytes(text, shift + done, copies, bounds[slot] + done)
                done += COPY_BYTES


@inline
def _after_fixed(text: Bytes, at: Index, template: _Template, slot: Index) -> Index:
    start = template.offsets[slot]
    length = template.offsets[slot + 1] - start
    for done in range(0, length, WORD_BYTES):
        differences = word_at(text, at + done) ^ word_at(template.fixed, start + done)
        if lowest_bit(differences) // 8 < min(length - done, WORD_BYTES):
            return _MISFIT
    return at + length


@inline
def _value(text: Bytes, at: Index, holds: Index) -> tuple[Index, Index, Index]:
    """The start and the end of what a value says, and the end of the value."""
    if holds == _TEXT and text[_U(at)] == _QUOTE:
        stop = at + 1
        while _stands_for_itself(text[_U(stop)]):
            stop += 1
        return at + 1, stop, stop + 1 if text[_U(stop)] == _QUOTE else _MISFIT
    if holds == _NUMBER and text[_U(at)] <= _NINE:
        stop = _after_number(text, at)
        return at, stop, stop
    stop = at
    word = 0
    while ord("a") <= text[_U(stop)] <= ord("z") and stop - at < len("false"):
        word = word << 8 | text[_U(stop)]
        stop += 1
    if word == _NULL:
        return _ABSENT, _ABSENT, stop
    return at, stop, stop if holds == _TRUTH and word in (_TRUE, _FALSE) else _MISFIT


@inline
def _stands_for_itself(byte: Index) -> bool:
    return (byte != _QUOTE) & (byte != _BACKSLASH) & (byte >= _SPACE)


@inline
def _after_number(text: Bytes, at: Index) -> Index:
    """JSON's grammar, which is stricter than Arrow's cast: no `+1`, `01`, `.5` or `5.`."""
    at += text[_U(at)] == _MINUS
    at = at + 1 if text[_U(at)] == _ZERO else _after_digits(text, at)
    if at != _MISFIT and text[_U(at)] == _POINT:
        at = _after_digits(text, at + 1)
    if at != _MISFIT and text[_U(at)] | _LOWER_CASE == ord("e"):
        sign = text[_U(at + 1)]
        at = _after_digits(text, at + 1 + ((sign == _PLUS) | (sign == _MINUS)))
    return at


@inline
def _after_digits(text: Bytes, start: Index) -> Index:
    at = start
    while _ZERO <= text[_U(at)] <= _NINE:
        at += 1
    return at if at > start else _MISFIT
