"""The kernels that make hashed sparse rows."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.hashing import Hashes, combine
from eddyline.base.jit import Index, inline, jit
from eddyline.features.rows import SparseRows
from eddyline.features.tokens import Tokens

Origins = NDArray[np.int32]
#: How much a word counts, by the low bits of its hash. The length is a power of two.
Rarity = NDArray[np.uint8]

#: Rows are hashed in blocks of about this many features, which stay in the nearest cache; and of
#: enough rows to fill the processor's vectors.
_BLOCK_FEATURES = 2048
_FEWEST_ROWS = 32
_RARITY_CELLS = 1 << 15
#: Rarities are kept in bytes, in steps of one over this.
_RARITY_STEPS = 16
_U = np.uint64

#: Every word counts the same.
EVEN = np.ones(1, np.uint8)


class Facets(NamedTuple):
    """A level and a value for each facet and row."""

    levels: Hashes
    values: NDArray[np.float32]


class HashedTerms(NamedTuple):
    #: The two facets of each term. The second is -1 unless the term is a cross.
    facets: Integers
    salts: Hashes


class _Room(NamedTuple):
    """For one term's features in a block of rows."""

    keys: NDArray[np.uint32]
    values: NDArray[np.float32]


def hash_terms(facets: Facets, terms: HashedTerms) -> SparseRows:
    """A feature for each term of each row, unless its value is 0."""
    rows = facets.levels.shape[1]
    width = len(terms.facets)
    out = _blank(rows, rows * width)
    block = max(_BLOCK_FEATURES // max(width, 1), _FEWEST_ROWS)
    _hash_terms(facets, terms, _Room(np.empty(block, np.uint32), np.empty(block, np.float32)), out)
    return _trimmed(out)


def terms_present(facets: Facets, terms: HashedTerms, rows: Integers) -> NDArray[np.bool_]:
    """For each of these rows and each term, whether `hash_terms` gives it a feature."""
    values = facets.values[:, rows].T
    first, second = terms.facets.T
    return values[:, first] * np.where(second < 0, np.float32(1), values[:, second]) != 0


def hash_words(
    tokens: Tokens, salt: np.uint64, rarity: Rarity = EVEN
) -> tuple[SparseRows, Origins]:
    """Each row's distinct words, as a vector of length 1; and each feature's place in `tokens`."""
    out = _blank(len(tokens.offsets) - 1, len(tokens.hashes))
    origins = np.empty(len(out.keys), np.int32)
    longest = int(np.diff(tokens.offsets).max(initial=0))
    seen = np.full(4 << longest.bit_length(), -1, np.int64)  # at most a quarter full
    _hash_words(tokens.offsets, tokens.hashes, salt, rarity, seen, out, origins)
    return _trimmed(out), origins[: out.offsets[-1]]


def hash_vectors(scaled: NDArray[np.float32], salt: np.uint64) -> tuple[SparseRows, Origins]:
    """A feature for each number that isn't 0; and each feature's place in its vector."""
    out = _blank(len(scaled), scaled.size)
    origins = np.empty(len(out.keys), np.int32)
    _hash_vectors(scaled, salt, out, origins)
    return _trimmed(out), origins[: out.offsets[-1]]


def word_rarity(tokens: Tokens) -> Rarity:
    """Inverse document frequencies in a sample of rows."""
    firsts = hash_words(tokens, np.uint64(0))[1]
    cells = (tokens.hashes[firsts] % _RARITY_CELLS).astype(np.int64)
    rows = np.minimum(np.bincount(cells, minlength=_RARITY_CELLS) + 1, len(tokens.offsets))
    return np.rint(_RARITY_STEPS * (1 + np.log(len(tokens.offsets) / rows))).astype(np.uint8)


def splice(parts: list[SparseRows]) -> SparseRows:
    """Rows that hold the features of all the parts, in the parts' order."""
    if len(parts) == 1:
        return parts[0]
    offsets = reduce(np.add, (part.offsets for part in parts))
    out = SparseRows(offsets, np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.float32))
    cursors = offsets[:-1].copy()
    for part in parts:
        _append(part, out, cursors)
    return out


def _blank(rows: int, features: int) -> SparseRows:
    offsets = np.zeros(rows + 1, np.int64)
    return SparseRows(offsets, np.empty(features, np.uint32), np.empty(features, np.float32))


def _trimmed(rows: SparseRows) -> SparseRows:
    used = slice(rows.offsets[-1])
    return SparseRows(rows.offsets, rows.keys[used], rows.values[used])


@inline
def key_of(hashed: np.uint64) -> np.uint32:
    return max(np.uint32(hashed >> np.uint64(32)), np.uint32(1))


@jit(_nrt=False)
def _hash_terms(facets: Facets, terms: HashedTerms, room: _Room, out: SparseRows) -> None:
    """A block of rows is hashed a term at a time, which vectorises, and laid out by row."""
    count = _U(0)
    rows = _U(facets.levels.shape[1])
    width = _U(len(terms.facets))
    for start in range(_U(0), rows, _U(len(room.keys))):
        size = min(_U(len(room.keys)), rows - start)
        for at in range(size * width):
            out.values[count + at] = 1
        has_zeros = False
        for term in range(width):
            _hash_term(facets, terms, term, start, size, room)
            all_ones = True
            for row in range(size):
                all_ones &= room.values[row] == 1
                has_zeros |= room.values[row] == 0
            for row in range(size):
                out.keys[count + row * width + term] = room.keys[row]
            for row in range(_U(0) if all_ones else size):
                out.values[count + row * width + term] = room.values[row]
        laid_out = count
        for row in range(size):
            first = laid_out + row * width
            count = _pack(out, first, first + width, count) if has_zeros else count + width
            out.offsets[start + row + _U(1)] = count


@inline
def _hash_term(
    facets: Facets, terms: HashedTerms, term: Index, start: Index, size: Index, room: _Room
) -> None:
    levels, values = facets
    first = terms.facets[term, 0]
    second = terms.facets[term, 1]
    salt = _U(terms.salts[term])
    if second < 0:
        for row in range(size):
            room.keys[row] = key_of(combine(salt, levels[first, start + row]))
            room.values[row] = values[first, start + row]
    else:
        for row in range(size):
            hashed = combine(salt, levels[first, start + row])
            room.keys[row] = key_of(combine(hashed, levels[second, start + row]))
            room.values[row] = values[first, start + row] * values[second, start + row]


@inline
def _pack(out: SparseRows, start: Index, stop: Index, count: Index) -> Index:
    """Move those of some features that aren't 0 down to `count`. Returns where they end."""
    for at in range(start, stop):
        value = out.values[at]
        out.keys[count] = out.keys[at]
        out.values[count] = value
        count += _U(value != 0)
    return count


@jit(_nrt=False)
def _hash_vectors(
    scaled: NDArray[np.float32], salt: np.uint64, out: SparseRows, origins: Origins
) -> None:
    count = 0
    for row in range(len(scaled)):
        for place in range(scaled.shape[1]):
            out.keys[count] = key_of(combine(salt, np.uint64(place)))
            out.values[count] = scaled[row, place]
            origins[count] = place
            count += scaled[row, place] != 0
        out.offsets[row + 1] = count


@jit(_nrt=False)
def _hash_words(
    offsets: Integers,
    hashes: Hashes,
    salt: np.uint64,
    rarity: Rarity,
    seen: Integers,
    out: SparseRows,
    origins: Origins,
) -> None:
    """`seen` is a hash table of positions in `out`. Those of earlier rows count as empty."""
    count = 0
    mask = len(seen) - 1
    for row in range(len(offsets) - 1):
        start = count
        squares = 0.0
        for word in range(offsets[row], offsets[row + 1]):
            key = key_of(combine(salt, hashes[word]))
            slot = np.int64(key) & mask
            while seen[slot] >= start and out.keys[seen[slot]] != key:
                slot = (slot + 1) & mask
            if seen[slot] < start:
                seen[slot] = count
                out.keys[count] = key
                origins[count] = word
                out.values[count] = rarity[hashes[word] & np.uint64(len(rarity) - 1)]
                squares += out.values[count] ** 2
                count += 1
        for feature in range(start, count):
            out.values[feature] *= 1 / np.sqrt(squares)
        out.offsets[row + 1] = count


@jit(_nrt=False)
def _append(part: SparseRows, out: SparseRows, cursors: Integers) -> None:
    for row in range(len(cursors)):
        for feature in range(part.offsets[row], part.offsets[row + 1]):
            out.keys[cursors[row]] = part.keys[feature]
            out.values[cursors[row]] = part.values[feature]
            cursors[row] += 1
