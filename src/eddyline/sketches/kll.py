"""KLL quantile sketch (Karnin, Lang and Liberty, 2016)."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import Values, as_numbers
from eddyline.base.errors import InputError
from eddyline.base.hashing import combine, seed_state
from eddyline.base.jit import jit
from eddyline.base.summary import Summary, require_sound
from eddyline.sketches.sizes import checked_size

#: How many levels sort and compact. Below them, as in the paper, one value of each block is drawn.
_COMPACTORS = 10
#: Each level holds this share of what the one above it does, but no fewer values than this.
_SHRINKAGE = 2 / 3
_LEAST_CAPACITY = 16
_LEAST_K = 8
_MOST_K = 1 << 20


class KLL(Summary):
    """Quantiles and ranks of numbers, from about 2k of them.

    Up to k values it is exact. Beyond, with probability 0.99 every rank is within 4 / k of the
    truth, or 1% by default. The minimum and maximum are exact.

    Parameters
    ----------
    k
        The size: twice as much halves the error.
    seed
        For the coins that choose which values to keep. Only sketches with the same seed merge.

    Examples
    --------
    >>> latency = KLL()
    >>> latency.update(np.arange(100_000))
    >>> abs(latency.quantile(0.9) - 90_000) < 1_000, round(latency.rank(30_000), 1)
    (True, 0.3)
    """

    kind = "kll"
    k: int
    seed: int
    count: int
    missing: int
    min: float
    max: float
    #: A value on level h stands for 2^h of those seen.
    _levels: list[Floats]
    #: How many coins each level has tossed. Tosses follow from this count, not from the batches.
    _tosses: list[int]

    def __init__(self, k: int = 400, seed: int = 0) -> None:
        self.k = checked_size("k", k, _LEAST_K, _MOST_K)
        self.seed = seed
        self.count = self.missing = 0
        self.min = self.max = math.nan
        self._levels = [np.empty(0)]
        self._tosses = [0]

    @property
    def error(self) -> float:
        """The stated bound on the error of a rank."""
        return 4 / self.k if self.count > self.k else 0.0

    @property
    def nbytes(self) -> int:
        """The room that the levels may fill."""
        return self._levels[0].itemsize * sum(self._capacity(depth) for depth in range(_COMPACTORS))

    def update(self, values: Values) -> None:
        numbers = as_numbers(values)
        absent = np.isnan(numbers)
        if absent.any():
            self.missing += int(absent.sum())
            numbers = numbers[~absent]
        if len(numbers):
            self._widen(numbers.min(), numbers.max())
        while len(numbers):
            # Capacities change whenever the count doubles, so a batch is cut there.
            self._grow_to(self.count + 1)
            room = (self.k << (len(self._levels) - 1)) - self.count
            part, numbers = np.split(numbers, [room])
            self._settle(self._drawn(part))
            self.count += len(part)

    def quantile(self, share: ArrayLike) -> Any:
        """The least value with at least this share at or below it; NaN if there are none."""
        shares = np.asarray(share, float)
        if not ((shares >= 0) & (shares <= 1)).all():
            raise InputError(f"A quantile is a share from 0 to 1, such as 0.5, not {shares}.")
        values, weights = self.items()
        places = np.searchsorted(weights.cumsum(), shares * self.count)
        found = np.append(values, self.max)[places]
        return _plain(np.where(shares == 0, self.min, np.where(shares == 1, self.max, found)))

    def rank(self, value: ArrayLike) -> Any:
        """The share of values at or below this one; NaN if there are none."""
        values, weights = self.items()
        shares = np.append(0, weights.cumsum()) / (weights.sum() or math.nan)
        return _plain(shares[np.searchsorted(values, value, side="right")])

    def items(self) -> tuple[Floats, Floats]:
        """The values kept, in order, and how many of those seen each stands for."""
        values = np.concatenate(self._levels)
        weights = np.repeat(2.0 ** np.arange(len(self._levels)), list(map(len, self._levels)))
        order = np.argsort(values, kind="stable")
        return values[order], weights[order] * (self.count / (weights.sum() or 1))

    def merge(self, other: Self) -> None:
        self._require_same(other, "k", "seed")
        self.missing += other.missing
        if not other.count:
            return
        self._widen(other.min, other.max)
        self.count += other.count
        self._grow_to(self.count)
        for height, level in enumerate(other._levels):
            self._levels[height] = np.concatenate([self._levels[height], level])
            self._tosses[height] += other._tosses[height]
        self._settle(np.empty(0))

    def describe(self, top: int = 10) -> dict[str, Any]:
        shares = (0, 0.01, 0.25, 0.5, 0.75, 0.99, 1) if self.count else ()
        return super().describe() | {
            "count": self.count,
            "missing": self.missing,
            "quantiles": {f"{share:.0%}": self.quantile(share) for share in shares},
            "error": self.error,
        }

    @property
    def _floor(self) -> int:
        """The lowest level that compacts."""
        return max(0, len(self._levels) - _COMPACTORS)

    def _capacity(self, depth: int) -> int:
        """The even size at which the level this far below the top is halved."""
        return max(_LEAST_CAPACITY, 2 * math.ceil(self.k / 2 * _SHRINKAGE ** (depth - 1)))

    def _widen(self, least: float, most: float) -> None:
        self.min = float(np.fmin(self.min, least))
        self.max = float(np.fmax(self.max, most))

    def _grow_to(self, count: int) -> None:
        while self.k << (len(self._levels) - 1) < count:
            self._levels.append(np.empty(0))
            self._tosses.append(0)

    def _drawn(self, numbers: Floats) -> Floats:
        """One value from each block of 2^floor, at a place that the block's number decides."""
        block = 1 << self._floor
        if block == 1:
            return numbers
        first = self.count // block
        last = (self.count + len(numbers) - 1) // block
        draws = _random(seed_state(self.seed), -self._floor, first, last - first + 1)
        places = np.arange(first, last + 1) * block + draws % block - self.count
        return numbers[places[(places >= 0) & (places < len(numbers))]]

    def _settle(self, arriving: Floats) -> None:
        """Add values at the floor. Each full run of a level is sorted, and half of it moves up."""
        top = len(self._levels) - 1
        rising = np.empty(0)
        for height, level in enumerate(self._levels):
            waiting = (level, rising, arriving) if height == self._floor else (level, rising)
            level = np.concatenate(waiting)
            size = self._capacity(top - height) if height >= self._floor else max(len(level), 1)
            runs = len(level) // size if height < top else 0
            rising = self._halved(level[: runs * size].reshape(runs, size), height)
            self._levels[height] = level[runs * size :].copy()

    def _halved(self, runs: Floats, height: int) -> Floats:
        if not len(runs):
            return runs.ravel()
        runs.sort()
        coins = _random(seed_state(self.seed), height, self._tosses[height], len(runs))
        self._tosses[height] += len(runs)
        return _every_other(runs, coins)

    def _restore(self) -> None:
        require_sound(self.k >= _LEAST_K and 0 < len(self._levels) == len(self._tosses))
        require_sound(all(level.ndim == 1 for level in self._levels))


def _plain(answer: Floats) -> Any:
    return answer if answer.ndim else float(answer)


@jit
def _random(state: np.uint64, stream: int, first: int, count: int) -> Integers:
    """Part of one of many streams of random non-negative integers."""
    draws = np.empty(count, np.int64)
    start = combine(state, np.uint64(stream))
    for index in range(count):
        draws[index] = combine(start, np.uint64(first + index)) >> np.uint64(1)
    return draws


@jit
def _every_other(runs: Floats, coins: Integers) -> Floats:
    kept = np.empty(runs.size // 2 + len(runs))
    count = 0
    for run in range(len(runs)):
        for place in range(coins[run] & 1, runs.shape[1], 2):
            kept[count] = runs[run, place]
            count += 1
    return kept[:count]
