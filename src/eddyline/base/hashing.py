"""The portable hash, which is part of the file format.

A value's hash is 64-bit FNV-1a of its canonical UTF-8 text (see `as_text`), started from a state
that depends on the seed and finished with the SplitMix64 mixer. So `7`, `7.0` and `"7"` agree.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.byte_words import WORD_BYTES, Bytes, Offsets, first_words
from eddyline.base.columns import Values, as_array, as_numbers, as_text, is_whole, text_buffers
from eddyline.base.jit import Index, inline, jit

Hashes = NDArray[np.uint64]

#: The hash of a missing value, and of nothing else.
MISSING = np.uint64(0)

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
#: Whole numbers are hashed four digits at a time.
_GROUP = np.uint64(10_000)
_POINT = np.uint64(ord("."))


def hash_values(values: Values, seed: int = 0) -> Hashes:
    """One hash for each value.

    >>> len({hash_values(seven)[0] for seven in ([7], [7.0], ["7"], ["7.0"])})
    1
    """
    coded = isinstance(values, pa.DictionaryArray) and not values.null_count
    if coded and len(values.dictionary) <= len(values):
        return hash_values(values.dictionary, seed).take(values.indices.to_numpy())
    array = as_array(values)
    state = seed_state(seed)
    hashes = np.empty(len(array), np.uint64)
    if pa.types.is_floating(array.type):
        numbers = as_numbers(array)
        absent = np.isnan(numbers)
        if (is_whole(numbers) | absent).all():
            array = pa.array(np.where(absent, 0, numbers).astype(np.int64), mask=absent)
    if pa.types.is_integer(array.type) and array.type != pa.uint64():
        integers = (array.fill_null(0) if array.null_count else array).to_numpy()
        naturals = integers.astype(np.int64, copy=False).view(np.uint64)
        naturals.flags.writeable = False  # so that the kernel has one signature
        if (largest := naturals.max(initial=0)) < _GROUP**4:
            heads = np.empty(min(largest + np.uint64(1), _GROUP), np.uint64)
            _hash_naturals(naturals, largest, state, heads, hashes)
            if array.null_count:
                hashes[array.is_null().to_numpy(zero_copy_only=False)] = MISSING
            return hashes
        array = array.cast(pa.string())
    text = array if pa.types.is_string(array.type) else as_text(array)
    _hash_strings(*text_buffers(text), state, hashes)
    return hashes


def seed_state(seed: int) -> np.uint64:
    """The state that `absorb` starts from."""
    return np.uint64((0xCBF29CE484222325 + seed * int(_GOLDEN)) % 2**64)


@inline
def absorb(state: np.uint64, byte: int) -> np.uint64:
    return (state ^ np.uint64(byte)) * np.uint64(0x100000001B3)


@inline
def finish(state: np.uint64) -> np.uint64:
    return max(mix(state), np.uint64(1))


@inline
def mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def combine(first: np.uint64, second: np.uint64) -> np.uint64:
    """The hash of an ordered pair. With a seed and a counter, it is a random number."""
    return mix(np.uint64(first) * _GOLDEN + np.uint64(second))


@inline
def cell_of(hashed: np.uint64, row: int, width: int) -> Index:
    """The cell of a value in one row of a sketch. Rows are independent; any width will do."""
    high = combine(hashed, np.uint64(row)) >> np.uint64(32)
    return np.int64((high * np.uint64(width)) >> np.uint64(32))


@jit(_nrt=False)
def _hash_strings(offsets: Offsets, data: Bytes, start: np.uint64, hashes: Hashes) -> None:
    """Short strings are hashed side by side, in vectors, and then the others one at a time."""
    first_words(offsets, data, hashes)
    left = 0
    for row in range(len(hashes)):
        length = offsets[row + 1] - offsets[row]
        state = start
        whole = length <= WORD_BYTES
        for place in range(WORD_BYTES):
            byte = hashes[row] >> np.uint64(8 * place) & np.uint64(0xFF)
            state = absorb(state, byte) if place < length else state
            whole &= (byte != _POINT) | (place >= length)
        hashes[row] = finish(state) if whole & (length > 0) else MISSING
        left += not whole
    for row in range(len(hashes) if left else 0):
        first = offsets[row]
        end = offsets[row + 1]
        if hashes[row] == MISSING and end > first:
            state = start
            for at in range(np.uint64(first), np.uint64(canonical_end(data, first, end))):
                state = absorb(state, data[at])
            hashes[row] = finish(state)


@inline
def canonical_end(data: Bytes, first: int, end: int) -> int:
    """Where a value ends once the `.0` is dropped from a whole number."""
    point = end - 1
    while point > first and data[point] == ord("0"):
        point -= 1
    if point <= first or point == end - 1 or data[point] != _POINT:
        return end
    digits = first + 1 if data[first] == ord("-") else first
    for position in range(digits, point):
        if not ord("0") <= data[position] <= ord("9"):
            return end
    return point if point > digits else end


@jit(_nrt=False)
def _hash_naturals(
    naturals: Hashes, largest: np.uint64, start: np.uint64, heads: Hashes, hashes: Hashes
) -> None:
    """The same as hashing their digits. `heads` is room for the state after each first group."""
    ten = np.uint64(10)
    for head in range(np.uint64(len(heads))):
        heads[head] = absorb(heads[head // ten] if head >= ten else start, _digit(head % ten))
    for row in range(len(naturals)):
        number = naturals[row]
        state = start
        if largest >= _GROUP * _GROUP:
            state = heads[number // (_GROUP * _GROUP * _GROUP)]
            state = _absorb_group(state, number // (_GROUP * _GROUP), heads)
            state = _absorb_group(state, number // _GROUP, heads)
        elif largest >= _GROUP:
            state = heads[number // _GROUP]
        state = _absorb_group(state, number, heads) if largest >= _GROUP else heads[number]
        hashes[row] = state
    for row in range(len(hashes)):  # apart, so that it is vectorised
        hashes[row] = finish(hashes[row])


@inline
def _absorb_group(state: np.uint64, digits: np.uint64, heads: Hashes) -> np.uint64:
    """Absorb the last four of these digits, or start afresh if there are no others."""
    group = digits % _GROUP
    ten = np.uint64(10)
    high, low = divmod(group, ten * ten)
    state = absorb(absorb(state, _digit(high // ten)), _digit(high % ten))
    state = absorb(absorb(state, _digit(low // ten)), _digit(low % ten))
    # By a mask, since a branch on the number's length would be mispredicted.
    return state ^ ((state ^ heads[group]) & np.uint64(-np.int64(digits < _GROUP)))


@inline
def _digit(value: Index) -> Index:
    return np.uint64(ord("0")) + value
