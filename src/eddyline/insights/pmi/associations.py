"""What occurs together: pairs with the highest pointwise mutual information.

Real pairs are marked, and pairs of words drawn from a reservoir are not, so a pair's weight tends
to its PMI (Levy and Goldberg, 2014). It gets there slowly, so the weights only choose which pairs
to count, and the counts rank them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import InputError
from eddyline.insights.contrast import ItemCounts, Items, LogOddsSketch, paired, parts

NEGATIVES = 1
#: The reservoir gets one part in this many of the budget.
_RESERVOIR = 16
_RATE = 1.0
_PAIRS_AT_ONCE = 1 << 19
#: A pair must occur the usual number of times. In a small source it must occur once for each so
#: many words, but no less than the fewest.
_USUAL = 50
_WORDS_FOR_EACH = 10_000
_FEWEST = 3


class Groups(NamedTuple):
    """Lines of words, or baskets of distinct items: group `i` is from `offsets[i]` to the next."""

    offsets: Integers
    words: NDArray[np.uint32]
    #: The names of the words at some positions.
    name: Callable[[Integers], list[str]]


@dataclass(frozen=True)
class Pair:
    left: str
    right: str
    #: log(P(both) / (P(left) P(right))), from exact counts. In baskets, the log of the lift.
    pmi: float
    #: The sketch's estimate of the same, corrected for the negative sampling.
    weight: float
    count: int


class Associations:
    """`span` is how many words may follow the left one. With None, groups are unordered baskets."""

    def __init__(self, read: Callable[[str], Iterator[Groups]], span: int | None) -> None:
        self._read = read
        self._span = span
        self.groups = 0
        self.words = 0
        self.pairs = 0
        self.least = 0

    def strongest(self, budget: int, top: int, least: int | None, seed: int) -> list[Pair]:
        pairs, weights = self._nominate(budget, seed)
        if not self.pairs:
            group = "line has two words" if self._span else "basket has two items"
            raise InputError(f"No {group}, so there are no pairs. Check the columns chosen.")
        self.least = least or min(max(self.words // _WORDS_FOR_EACH, _FEWEST), _USUAL)
        together = ItemCounts(pairs)
        alone = ItemCounts(*parts(pairs))
        for groups in self._read("Counting"):
            alone.add(groups.words.astype(np.uint64), name=groups.name)
            for real in self._pairs(groups):
                together.add(real)

        common = together.counts(pairs)[0] >= self.least
        pairs = pairs[common]
        weights = weights[common]
        counts = together.counts(pairs)[0]
        left, right = (alone.counts(words)[0] for words in parts(pairs))
        # A pair of words drawn at random would come up left × right / `chance` times.
        chance = self.words**2 / self.pairs / (1 if self._span else 2)
        scale = chance if self._span else self.groups
        pmi = np.log(counts * (scale / left) / right)
        weights = weights + np.log(scale / chance)
        order = np.argsort(-pmi, kind="stable")[:top]
        names = map(alone.names, parts(pairs[order]))
        figures = (column[order].tolist() for column in (pmi, weights, counts))
        return [Pair(*row) for row in zip(*names, *figures, strict=True)]

    def _nominate(self, budget: int, seed: int) -> tuple[Items, Floats]:
        reservoir = np.zeros(budget // _RESERVOIR // 4, np.uint32)
        sketch = LogOddsSketch(budget - reservoir.nbytes, -np.log(NEGATIVES), _RATE)
        rng = np.random.default_rng(seed % 2**63)
        for groups in self._read("Learning"):
            _refresh(reservoir, groups.words, self.words, rng)
            self.groups += len(groups.offsets) - 1
            self.words += len(groups.words)
            for real in self._pairs(groups):
                draws = rng.integers(
                    min(self.words, len(reservoir)), size=(2, len(real), NEGATIVES)
                )
                items = np.column_stack([real, self._paired(*reservoir[draws])])
                marks = np.zeros(items.shape, bool)
                marks[:, 0] = True
                sketch.update(items.ravel(), marks.ravel())
                self.pairs += len(real)
        return sketch.nominees()

    def _pairs(self, groups: Groups) -> Iterator[Items]:
        """Each word with those that follow it, a bounded number of pairs at a time."""
        places = np.arange(len(groups.words))
        following = np.repeat(groups.offsets[1:], np.diff(groups.offsets)) - places - 1
        if self._span:
            np.minimum(following, self._span, out=following)
        ends = np.cumsum(following)
        cuts = np.searchsorted(ends, np.arange(0, following.sum(), _PAIRS_AT_ONCE), "right")
        for chunk in np.split(places, cuts)[1:]:
            counts = following[chunk]
            left = np.repeat(chunk, counts)
            gaps = np.arange(1, len(left) + 1) - np.repeat(np.cumsum(counts) - counts, counts)
            yield self._paired(groups.words[left], groups.words[left + gaps])

    def _paired(self, left: np.ndarray, right: np.ndarray) -> Items:
        if self._span:
            return paired(left, right)
        return paired(np.minimum(left, right), np.maximum(left, right))


def _refresh(
    reservoir: NDArray[np.uint32], words: NDArray[np.uint32], seen: int, rng: np.random.Generator
) -> None:
    """Keep the reservoir an even sample of all words so far (Vitter's algorithm R)."""
    numbers = seen + np.arange(len(words))
    places = np.where(numbers < len(reservoir), numbers, rng.random(len(words)) * (numbers + 1))
    kept = places < len(reservoir)
    reservoir[places[kept].astype(np.int64)] = words[kept]
