"""Adding a block of rows to the sums of products, without rounding error that matters.

Adding a large `pivot` to a product and taking it away again leaves the product's leading bits, on a
grid so coarse that their sum is exact in any order; a fused multiply-add gives the rest (Rump,
Ogita and Oishi, 2008). That is five SIMD operations a product, for about 30 digits.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.jit import inline, jit
from eddyline.bet.double_double import Slots, add, fma, fusable, multiply, tally

#: Rows at a time. Fifty columns and their squares then stay in the second-level cache.
BLOCK_ROWS = 768

#: A value of this size or more counts as missing, since sums of its fourth power would overflow.
HUGE = 1e60

#: The slots of the terms that are 0 and 1 in every row.
ZERO = 0
ONE = 1


class RowBlock(NamedTuple):
    """Rows made ready to multiply, a line for each number. All are scaled by √weight."""

    roots: Floats
    values: Floats
    squares: Floats
    #: What rounding took from each square.
    slivers: Floats
    #: The Euclidean length of each line of `values`, and of `squares`.
    lengths: Floats
    #: Whether a number is missing in any row.
    gaps: NDArray[np.bool_]

    @classmethod
    def empty(cls, numbers: int, rows: int) -> Self:
        # Loads that straddle cache lines would make the kernels half as slow again.
        spare = np.empty(3 * numbers * rows + 8)
        aligned = spare[-spare.ctypes.data % 64 // 8 :][: len(spare) - 8]
        values, squares, slivers = aligned.reshape(3, numbers, rows)
        lengths = np.empty((2, numbers))
        gaps = np.empty(numbers, np.bool_)
        return cls(np.ones(rows), values, squares, slivers, lengths, gaps)


@jit
def stage(block: RowBlock, origins: Floats, strays: NDArray[np.bool_]) -> None:
    """Turn the raw numbers in `block.values` into a block.

    A number takes its first value as its origin. It is marked in `strays` if a value is more than
    a factor of two from the origin, where the subtraction stops being exact (Sterbenz's lemma).
    """
    inverses = np.empty(len(block.roots))
    for row in range(len(inverses)):
        inverses[row] = 1 / block.roots[row]
    for number in range(len(origins)):
        values = block.values[number]
        squares = block.squares[number]
        slivers = block.slivers[number]
        if np.isnan(origins[number]):
            for value in values:
                if abs(value) < HUGE:
                    origins[number] = value
                    break
        origin = origins[number]
        least = min(origin / 2, origin * 2)
        most = max(origin / 2, origin * 2)
        gaps = 0
        outside = 0
        second = 0.0
        fourth = 0.0
        for row in range(len(values)):
            raw = values[row]
            root = block.roots[row]
            present = abs(raw) < HUGE
            gaps += not present
            outside += present & ((raw < least) | (raw > most))
            shifted = raw - origin if present else 0.0
            value = shifted * root
            square = value * shifted
            product = value * value
            lost = fma(-square, root, product) + fma(value, value, -product)
            values[row] = value
            squares[row] = square
            slivers[row] = lost * inverses[row]
            second = tally(second, product)
            fourth = tally(fourth, square * square)
        block.lengths[0, number] = np.sqrt(second)
        block.lengths[1, number] = np.sqrt(fourth)
        block.gaps[number] = gaps > 0
        strays[number] = outside > 0 and origin != 0


@jit(_nrt=False)
def add_numbers(
    high: Floats, low: Floats, block: RowBlock, values: Slots, squares: Slots, sign: float
) -> None:
    """Add the products among numbers, given the slots of their `values` and `squares`."""
    roots = block.roots
    lengths = block.lengths
    root_length = np.sqrt(_dot(roots, roots))
    _add(high, low, ONE, ONE, sign, _exact_dot(roots, roots, root_length**2))
    for i in range(len(values)):
        x = block.values[i]
        xx = block.squares[i]
        length = lengths[0, i]
        _add(high, low, values[i], ONE, sign, _exact_dot(x, roots, length * root_length))
        second = _exact_dot(x, x, length**2)
        _add(high, low, values[i], values[i], sign, second)
        if squares[i] == ZERO:
            for j in range(i):
                xy = _exact_dot(x, block.values[j], length * lengths[0, j])
                _add(high, low, values[i], values[j], sign, xy)
            continue
        _add(high, low, squares[i], ONE, sign, second)
        leading, rest = _exact_dot(xx, x, lengths[1, i] * length)
        _add(high, low, squares[i], values[i], sign, (leading, rest + _dot(block.slivers[i], x)))
        leading, rest = _exact_dot(xx, xx, lengths[1, i] ** 2)
        rest += 2 * _dot(block.slivers[i], xx)
        _add(high, low, squares[i], squares[i], sign, (leading, rest))
        for j in range(i):
            bound = length * lengths[0, j]
            leading, rest, xxy, xyy, xxyy = _pair(x, xx, block.values[j], block.squares[j], bound)
            _add(high, low, values[i], values[j], sign, (leading, rest))
            _add(high, low, squares[i], values[j], sign, (xxy, 0.0))
            _add(high, low, values[i], squares[j], sign, (xyy, 0.0))
            _add(high, low, squares[i], squares[j], sign, (xxyy, 0.0))


@jit
def add_indicators(
    high: Floats,
    low: Floats,
    block: RowBlock,
    values: Slots,
    squares: Slots,
    lit: Slots,
    sign: float,
) -> None:
    """Add the products of indicators with every term. `lit[row]` holds the slots that are 1."""
    touched = np.zeros(len(high), np.bool_)
    for row in range(len(lit)):
        root = sign * block.roots[row]
        weight = multiply(root, 0.0, block.roots[row], 0.0)
        for slot in lit[row]:
            if slot == ZERO:
                continue
            touched[slot] = True
            highs = high[slot]
            lows = low[slot]
            _add_at(highs, lows, ONE, weight)
            for other in lit[row]:
                _add_at(highs, lows, other, weight)
            for i in range(len(values)):
                _add_at(highs, lows, values[i], multiply(block.values[i, row], 0.0, root, 0.0))
                square = multiply(block.squares[i, row], block.slivers[i, row], root, 0.0)
                _add_at(highs, lows, squares[i], square)
    for slot in range(len(high)):
        if touched[slot]:
            for other in range(len(high)):
                high[other, slot] = high[slot, other]
                low[other, slot] = low[slot, other]


@inline
def _dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for row in range(len(x)):
        total = tally(total, fusable(x[row], y[row]))
    return total


@inline
def _exact_dot(x: Floats, y: Floats, bound: float) -> tuple[float, float]:
    """Σxy in two parts, given a `bound` on Σ|xy|."""
    pivot = 4 * bound
    leading = 0.0
    rest = 0.0
    for row in range(len(x)):
        top = fma(x[row], y[row], pivot) - pivot
        leading = tally(leading, top)
        rest = tally(rest, fma(x[row], y[row], -top))
    return leading, rest


@inline
def _pair(
    x: Floats, xx: Floats, y: Floats, yy: Floats, bound: float
) -> tuple[float, float, float, float, float]:
    """`_exact_dot`, and on the same trip through memory Σx²y, Σxy² and Σ(xy)² in one double."""
    pivot = 4 * bound
    leading = 0.0
    rest = 0.0
    xxy = 0.0
    xyy = 0.0
    xxyy = 0.0
    for row in range(len(x)):
        top = fma(x[row], y[row], pivot) - pivot
        leading = tally(leading, top)
        rest = tally(rest, fma(x[row], y[row], -top))
        xxy = tally(xxy, fusable(xx[row], y[row]))
        xyy = tally(xyy, fusable(x[row], yy[row]))
        xxyy = tally(xxyy, fusable(xx[row], yy[row]))
    return leading, rest, xxy, xyy, xxyy


@inline
def _add(high: Floats, low: Floats, i: int, j: int, sign: float, term: tuple[float, float]) -> None:
    total = add(high[i, j], low[i, j], sign * term[0], sign * term[1])
    high[i, j], low[i, j] = total
    high[j, i], low[j, i] = total


@inline
def _add_at(highs: Floats, lows: Floats, slot: int, term: tuple[float, float]) -> None:
    if slot != ZERO:
        highs[slot], lows[slot] = add(highs[slot], lows[slot], term[0], term[1])
