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


class HyperLogLog(Summary):
    """The number of distinct values, in 2^precision bytes.

    The relative standard error is 1.04 / sqrt(2^precision), or 1.6% by default, and less for small
    counts. Missing values are not counted.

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
        self._registers = np.zeros(1 << checked_size("precision", precision, 4, 20), np.uint8)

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
        size, ranks = len(self._registers), np.bincount(self._registers)
        if ranks[0] == size:
            return 0.0
        # Ertl's σ stands in for the empty registers, so no range needs a correction of its own.
        empty, doublings = ranks[0] / size, 2.0 ** np.arange(32)
        sigma = empty + (empty ** (2 * doublings)) @ doublings
        harmonic = size * sigma + ranks[1:] @ 0.5 ** np.arange(1, len(ranks))
        return float(size**2 / (2 * math.log(2)) / harmonic)

    def merge(self, other: Self) -> None:
        self._require_same(other, "precision", "seed")
        np.maximum(self._registers, other._registers, out=self._registers)

    def describe(self, top: int = 10) -> dict[str, Any]:
        return super().describe() | {"distinct": round(self.estimate()), "error": self.error}

    def _restore(self) -> None:
        require_sound(self.precision >= 4 and self._registers.shape == (1 << self.precision,))


@jit
def _raise_registers(registers: NDArray[np.uint8], hashes: Hashes) -> None:
    """The low bits of a hash choose a register; the leading zeros of the top 44 give its rank."""
    mask = np.uint64(len(registers) - 1)
    for hashed in hashes:
        rest = hashed >> np.uint64(20)
        # Most hashes raise nothing, which one comparison shows.
        while rest < (np.uint64(1 << 44) >> registers[hashed & mask]) and hashed != MISSING:
            registers[hashed & mask] += 1
