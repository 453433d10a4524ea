"""HyperLogLog (Flajolet, Fusy, Gandouet and Meunier, 2007), read as in Ertl (2017)."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.columns import Values
from eddyline.base.hashing import MISSING, Hashes, hash_values
from eddyline.base.jit import jit
from eddyline.base.summary import Summary, require_sound
from eddyline.sketches.sizes import checked_size

#: The low bits of a hash choose a register, and the leading zeros of the rest give its rank.
_MOST_PRECISION = 20
_RANK_BITS = 64 - _MOST_PRECISION
_LEAST_PRECISION = 4
#: Ertl's series for σ has converged after so many terms.
_TERMS = 32


class HyperLogLog(Summary):
    """The number of distinct values, in 2^precision bytes.

    The relative standard error is 1.04 / sqrt(2^precision), or 1.6% by default, and less for small
    counts. Missing values are not counted.

    Parameters
    ----------
    precision
        The base-2 logarithm of the number of registers, from 4 to 20.
    seed
        For the hash. Only sketches with the same seed merge.

    Examples
    --------
    >>> users = HyperLogLog()
    >>> users.update(["ann", "bo", "ann", None])
    >>> round(users.estimate())
    2
    """

    kind = "hyperloglog"
    seed: int
    _registers: NDArray[np.uint8]

    def __init__(self, precision: int = 12, seed: int = 0) -> None:
        self.seed = seed
        precision = checked_size("precision", precision, _LEAST_PRECISION, _MOST_PRECISION)
        self._registers = np.zeros(1 << precision, np.uint8)

    @property
    def precision(self) -> int:
        return len(self._registers).bit_length() - 1

    @property
    def error(self) -> float:
        """The relative standard error."""
        return 1.04 / math.sqrt(len(self._registers))

    @property
    def nbytes(self) -> int:
        return self._registers.nbytes

    def update(self, values: Values) -> None:
        self.update_hashes(hash_values(values, self.seed))

    def update_hashes(self, hashes: Hashes) -> None:
        """For callers that already hold `hash_values(values, seed)`."""
        _raise_registers(self._registers, hashes)

    def estimate(self) -> float:
        size = len(self._registers)
        ranks = np.bincount(self._registers)
        if ranks[0] == size:
            return 0.0
        # Ertl's σ stands in for the empty registers, so no range needs a correction of its own.
        empty = ranks[0] / size
        doublings = 2.0 ** np.arange(_TERMS)
        sigma = empty + (empty ** (2 * doublings)) @ doublings
        harmonic = size * sigma + ranks[1:] @ 0.5 ** np.arange(1, len(ranks))
        return float(size**2 / (2 * math.log(2)) / harmonic)

    def merge(self, other: Self) -> None:
        self._require_same(other, "precision", "seed")
        np.maximum(self._registers, other._registers, out=self._registers)

    def describe(self, top: int = 10) -> dict[str, Any]:
        return super().describe() | {"distinct": round(self.estimate()), "error": self.error}

    def _restore(self) -> None:
        require_sound(self.precision >= _LEAST_PRECISION)
        require_sound(self._registers.shape == (1 << self.precision,))


@jit
def _raise_registers(registers: NDArray[np.uint8], hashes: Hashes) -> None:
    mask = np.uint64(len(registers) - 1)
    for hashed in hashes:
        rest = hashed >> np.uint64(_MOST_PRECISION)
        # Most hashes raise nothing, which one comparison shows.
        while rest < (np.uint64(1 << _RANK_BITS) >> registers[hashed & mask]) and hashed != MISSING:
            registers[hashed & mask] += 1
