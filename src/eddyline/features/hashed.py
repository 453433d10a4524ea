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

#: Rows that are hashed together. Their keys stay in the processor's nearest cache.
_BLOCK = 240
_RARITY_CELLS = 1 << 15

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


def hash_terms(facets: Facets, terms: HashedTerms) -> tuple[SparseRows, Origins]:
    """A feature for each term of each row, unless its value is 0; and each feature's term."""
    rows = facets.levels.shape[1]
    out, origins = _blank(rows, rows * len(terms.facets))
    block = (len(terms.facets), min(rows, _BLOCK))
    _hash_terms(
        facets, terms, np.empty(block, np.uint32), np.empty(block, np.float32), out, origins
    )
    return _trimmed(out, origins)


def hash_words(
    tokens: Tokens, salt: np.uint64, rarity: Rarity = EVEN
) -> tuple[SparseRows, Origins]:
    """Each row's distinct words, as a vector of length 1; and each feature's place in `tokens`."""
    out, origins = _blank(len(tokens.offsets) - 1, len(tokens.hashes))
    longest = int(np.diff(tokens.offsets).max(initial=0))
    seen = np.full(4 << longest.bit_length(), -1, np.int64)
    _hash_words(tokens.offsets, tokens.hashes, salt, rarity, seen, out, origins)
    return _trimmed(out, origins)


def hash_vectors(scaled: NDArray[np.float32], salt: np.uint64) -> tuple[SparseRows, Origins]:
    """A feature for each number that isn't 0; and each feature's place in its vector."""
    out, origins = _blank(len(scaled), scaled.size)
    _hash_vectors(scaled, salt, out, origins)
    return _trimmed(out, origins)


def hash_one(facets: Facets, terms: HashedTerms) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    """The keys and values that `hash_terms` gives a single row, in a fraction of its time."""
    keys = np.empty(len(terms.salts), np.uint32)
    products = np.empty(len(terms.salts), np.float32)
    count: int = _hash_one(facets.levels, facets.values, terms.facets, terms.salts, keys, products)
    return keys[:count], products[:count]


def word_rarity(tokens: Tokens) -> Rarity:
    """Inverse document frequencies in a sample of rows, in sixteenths."""
    firsts = hash_words(tokens, np.uint64(0))[1]
    cells = (tokens.hashes[firsts] % _RARITY_CELLS).astype(np.int64)
    rows = np.minimum(np.bincount(cells, minlength=_RARITY_CELLS) + 1, len(tokens.offsets))
    return np.rint(16 * (1 + np.log(len(tokens.offsets) / rows))).astype(np.uint8)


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


def _blank(rows: int, features: int) -> tuple[SparseRows, Origins]:
    offsets = np.zeros(rows + 1, np.int64)
    out = SparseRows(offsets, np.empty(features, np.uint32), np.empty(features, np.float32))
    return out, np.empty(features, np.int32)


def _trimmed(rows: SparseRows, origins: Origins) -> tuple[SparseRows, Origins]:
    used = slice(rows.offsets[-1])
    return SparseRows(rows.offsets, rows.keys[used], rows.values[used]), origins[used]


@inline
def key_of(hashed: np.uint64) -> np.uint32:
    return max(np.uint32(hashed >> np.uint64(32)), np.uint32(1))


@jit(_nrt=False)
def _hash_terms(
    facets: Facets,
    terms: HashedTerms,
    keys: NDArray[np.uint32],
    values: NDArray[np.float32],
    out: SparseRows,
    origins: Origins,
) -> None:
    """A block of rows is hashed a term at a time, which vectorises, and then packed by row."""
    count = np.uint64(0)
    rows = facets.levels.shape[1]
    width = np.uint64(len(terms.facets))
    for start in range(0, rows, _BLOCK):
        stop = min(start + _BLOCK, rows)
        for term in range(width):
            _hash_term(facets, terms, term, start, stop, keys[term], values[term])
        for row in range(np.uint64(stop - start)):
            for term in range(width):
                out.keys[count] = keys[term, row]
                out.values[count] = values[term, row]
                origins[count] = term
                count += np.uint64(values[term, row] != 0)
            out.offsets[start + np.int64(row) + 1] = count


@inline
def _hash_term(
    facets: Facets,
    terms: HashedTerms,
    term: Index,
    start: int,
    stop: int,
    keys: NDArray[np.uint32],
    values: NDArray[np.float32],
) -> None:
    first, second = terms.facets[term, 0], terms.facets[term, 1]
    salt = np.uint64(terms.salts[term])
    levels, scaled = facets.levels[first, start:stop], facets.values[first, start:stop]
    if second < 0:
        for row in range(len(levels)):
            keys[row] = key_of(combine(salt, levels[row]))
            values[row] = scaled[row]
    else:
        others, factors = facets.levels[second, start:stop], facets.values[second, start:stop]
        for row in range(len(levels)):
            keys[row] = key_of(combine(combine(salt, levels[row]), others[row]))
            values[row] = scaled[row] * factors[row]


@jit(_nrt=False)
def _hash_one(
    levels: Hashes,
    values: NDArray[np.float32],
    pairs: Integers,
    salts: Hashes,
    keys: NDArray[np.uint32],
    products: NDArray[np.float32],
) -> int:
    count = 0
    for term in range(len(salts)):
        first, second = pairs[term, 0], pairs[term, 1]
        hashed = combine(salts[term], levels[first, 0])
        keys[count] = key_of(hashed if second < 0 else combine(hashed, levels[second, 0]))
        products[count] = values[first, 0] if second < 0 else values[first, 0] * values[second, 0]
        count += products[count] != 0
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
