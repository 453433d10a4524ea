"""Count-min sketch (Cormode and Muthukrishnan, 2005)."""

import math
from typing import Any, Self

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.columns import Values
from eddyline.base.hashing import MISSING, Hashes, hash_values, mix
from eddyline.base.jit import inline, jit
from eddyline.base.summary import Summary, require_sound
from eddyline.sketches.sizes import checked_size

#: Beyond these, the bound is as good as certain, and a row takes half a gigabyte.
_MOST_DEPTH = 32
_MOST_WIDTH = 1 << 26


class CountMin(Summary):
    """Frequencies of values in fixed memory.

    An estimate is never too low. With probability 1 - exp(-depth) it is too high by at most
    e / width of the total count. Missing values are not counted.

    Parameters
    ----------
    width
        The counters in each row. More of them make the error smaller.
    depth
        The rows. More of them make the bound surer.
    seed
        For the hash. Only sketches with the same seed merge.

    Examples
    --------
    >>> pages = CountMin(width=2048, depth=5)
    >>> pages.update(["home", "cart", "home"])
    >>> pages.estimate("home"), pages.estimate(["cart", "help"])
    (2, array([1, 0]))
    """

    kind = "count-min-sketch"
    seed: int
    _counts: Integers

    def __init__(self, width: int = 2048, depth: int = 5, seed: int = 0) -> None:
        depth = checked_size("depth", depth, 1, _MOST_DEPTH)
        width = checked_size("width", width, 1, _MOST_WIDTH)
        self.seed = seed
        self._counts = np.zeros((depth, width), np.int64)

    @property
    def depth(self) -> int:
        return self._counts.shape[0]

    @property
    def width(self) -> int:
        return self._counts.shape[1]

    @property
    def count(self) -> int:
        return int(self._counts[0].sum())

    @property
    def error(self) -> float:
        """The stated bound on an overestimate, in rows."""
        return math.e / self.width * self.count

    @property
    def nbytes(self) -> int:
        return self._counts.nbytes

    def update(self, values: Values) -> None:
        _count(self._counts, hash_values(values, self.seed))

    def estimate(self, values: Values) -> Any:
        """The count of one value, or an array with the count of each of several."""
        if values is None or np.isscalar(values):
            return int(self.estimate([values])[0])
        return _least_counts(self._counts, hash_values(values, self.seed))

    def merge(self, other: Self) -> None:
        self._require_same(other, "width", "depth", "seed")
        self._counts += other._counts

    def describe(self, top: int = 10) -> dict[str, Any]:
        shape = {"width": self.width, "depth": self.depth}
        return super().describe() | shape | {"count": self.count, "error": self.error}

    def _restore(self) -> None:
        require_sound(self._counts.ndim == 2 and self._counts.size)


@inline
def _cell(hashed: np.uint64, multiplier: np.uint64, width: int) -> np.uint64:
    """Multiply-shift hashing (Dietzfelbinger et al., 1997), scaled to any width."""
    return ((hashed * multiplier) >> np.uint64(32)) * np.uint64(width) >> np.uint64(32)


@inline
def _multiplier(row: int) -> np.uint64:
    return mix(np.uint64(row + 1)) | np.uint64(1)


@jit
def _count(counts: Integers, hashes: Hashes) -> None:
    for row in range(len(counts)):
        cells = counts[row]
        multiplier = _multiplier(row)
        for hashed in hashes:
            cells[_cell(hashed, multiplier, len(cells))] += hashed != MISSING


@jit
def _least_counts(counts: Integers, hashes: Hashes) -> Integers:
    depth, width = counts.shape
    least = np.empty(len(hashes), np.int64)
    for index, hashed in enumerate(hashes):
        least[index] = 0 if hashed == MISSING else counts[0, _cell(hashed, _multiplier(0), width)]
        for row in range(1, depth):
            least[index] = min(least[index], counts[row, _cell(hashed, _multiplier(row), width)])
    return least
