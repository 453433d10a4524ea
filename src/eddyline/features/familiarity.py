"""What an encoder has met, so that predictions can say when they are of something else."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.hashing import MISSING, Hashes
from eddyline.base.jit import jit
from eddyline.base.summary import require_sound
from eddyline.features.fields import Field
from eddyline.features.roles import Role
from eddyline.features.scales import CLIP
from eddyline.features.view import ColumnView
from eddyline.sources.inputs import excerpt

#: A category's values each set one of this many bits. With few bits left, nothing can be told.
_BITS = 1 << 13
_FULL = 0.8
#: Predictions say so if these shares of a column's values are new, or far out of range.
_MOSTLY_UNSEEN = 0.5
_OFTEN_FAR = 0.25
#: Fewer values say nothing of a column's range, or of how many of its values are new.
_FEWEST_VALUES = 10

#: A column, and what is unfamiliar about its values: "unseen", "far" or "odd".
Finding = tuple[str, str]


class SeenValues:
    """A Bloom filter of each category's values, and a count of each number's odd cells."""

    _bits: dict[str, NDArray[np.uint8]]
    #: By column, how many cells weren't numbers, and so were taken as missing.
    odd_cells: dict[str, int]

    def __init__(self) -> None:
        self._bits = {}
        self.odd_cells = {}

    @property
    def nbytes(self) -> int:
        return sum(bits.nbytes for bits in self._bits.values())

    def update(self, field: Field, view: ColumnView, seed: int) -> None:
        if field.role is Role.CATEGORY:
            self.add(field.name, view.hashes(field.name, field.rule, seed))
        elif field.scale and (odd := int(np.count_nonzero(view.odd_cells(field.name, field.rule)))):
            counts = Counter(self.odd_cells) + Counter({field.name: odd})
            self.odd_cells = dict(sorted(counts.items()))

    def add(self, name: str, hashes: Hashes) -> None:
        """Meet a category's values."""
        if name in self._bits or hashes.any():
            _set_bits(hashes, self._bits_of(name))

    def merge(self, other: "SeenValues") -> None:
        for name, bits in other._bits.items():
            self._bits_of(name)[:] |= bits
        self.odd_cells = dict(sorted((Counter(self.odd_cells) | Counter(other.odd_cells)).items()))

    def unseen(self, name: str, hashes: Hashes) -> tuple[NDArray[np.bool_], float]:
        """Which values are surely new, and the share of all new values that this can tell."""
        if name not in self._bits:
            return np.zeros(len(hashes), bool), 1.0
        bits = np.unpackbits(self._bits[name], bitorder="little")
        new = (bits[hashes % np.uint64(_BITS)] == 0) & (hashes != MISSING)
        return new & (bits.mean() < _FULL), max(1 - float(bits.mean()), 1 - _FULL)

    def is_unseen(self, name: str, hashed: int) -> bool:
        """What `unseen` says of one value."""
        byte, bit = divmod(hashed % _BITS, 8)
        if name not in self._bits or self._bits[name][byte] >> bit & 1:
            return False
        return bool(np.bitwise_count(self._bits[name]).sum() < _FULL * _BITS)

    def _bits_of(self, name: str) -> NDArray[np.uint8]:
        if name not in self._bits:
            self._bits = dict(sorted({**self._bits, name: np.zeros(_BITS // 8, np.uint8)}.items()))
        return self._bits[name]

    def _restore(self) -> None:
        require_sound(all(bits.shape == (_BITS // 8,) for bits in self._bits.values()))


@dataclass
class _Tally:
    """Of one column: its values, those that are unseen or far out, and its odd cells."""

    values: float = 0.0
    strange: float = 0.0
    odd: float = 0.0
    example: str = ""
    odd_example: str = ""


class Surprises:
    """Counts, over rows to predict, the values that are unlike those that were learned."""

    def __init__(self, seen: SeenValues, seed: int) -> None:
        self._seen = seen
        self._seed = seed
        self._tallies: defaultdict[Field, _Tally] = defaultdict(_Tally)

    def update(self, fields: list[Field], view: ColumnView, rows: int) -> None:
        """Count the view's rows, which stand for `rows` of them."""
        for field in fields:
            if field.scale or field.role is Role.CATEGORY:
                self._count(field, view, rows / max(len(view), 1))

    def findings(self) -> Iterator[tuple[Finding, str]]:
        """Each thing that is worth saying, with a sentence."""
        for field, tally in self._tallies.items():
            share = min(tally.strange / max(tally.values, 1), 1.0)
            start = f'{share:.0%} of the values of "{field.name}"'
            telling = field.closed or tally.values >= _FEWEST_VALUES
            if tally.odd:
                odd = tally.odd / (tally.odd + tally.values)
                sentence = (
                    f'{100 * odd:.3g}% of the values of "{field.name}" can\'t be read as a number, '
                    f"such as {excerpt(tally.odd_example)}, and are taken as missing."
                )
                yield (field.name, "odd"), sentence
            if field.scale and share >= _OFTEN_FAR:
                usual = field.scales[0].scale
                sentence = (
                    f"{start} are far out of the range that the model learned, such as "
                    f"{tally.example} against {usual.center:.4g} ± {usual.spread:.2g}. "
                    "Check their unit, or learn from such rows."
                )
                yield (field.name, "far"), sentence
            if not field.scale and share > _MOSTLY_UNSEEN and telling:
                sentence = (
                    f"{start} are unseen: the model never met them, such as "
                    f"{excerpt(tally.example)}. Check their spelling, or learn from such rows."
                )
                yield (field.name, "unseen"), sentence

    def _count(self, field: Field, view: ColumnView, weight: float) -> None:
        tally = self._tallies[field]
        values = view.column(field.name)
        if field.scale:
            numbers = view.numbers(field.name, field.rule)
            strange = are_far(field, numbers)
            tally.values += weight * np.count_nonzero(~np.isnan(numbers))
            tally.strange += weight * strange.sum()
            if (odd := view.odd_cells(field.name, field.rule)).any():
                tally.odd += weight * odd.sum()
                tally.odd_example = tally.odd_example or str(values[odd.argmax()])
        else:
            hashes = view.hashes(field.name, field.rule, self._seed)
            strange, told = self._seen.unseen(field.name, hashes)
            tally.values += weight * np.count_nonzero(hashes)
            tally.strange += weight * strange.sum() / told
        if strange.any() and not tally.example:
            example = values[strange.argmax()]
            tally.example = f"{numbers[strange.argmax()]:.6g}" if field.scale else str(example)


def are_far(field: Field, numbers: Floats) -> NDArray[np.bool_]:
    """Which numbers are outside all of a column's scales, and so far that they are cut off."""
    far = ~np.isnan(numbers)
    for renewal in field.scales:
        scale = renewal.scale
        clipped = np.abs(numbers - scale.center) > CLIP * scale.spread
        far &= clipped & ~scale.holds(numbers) & (scale.count >= _FEWEST_VALUES)
    return far


@jit(_nrt=False)
def _set_bits(hashes: Hashes, bits: NDArray[np.uint8]) -> None:
    for row in range(len(hashes)):
        place = hashes[row] % np.uint64(_BITS)
        byte = place >> np.uint64(3)
        bit = np.uint8(hashes[row] != MISSING) << np.uint8(place & np.uint64(7))
        if bit & ~bits[byte]:  # seldom, and a store would hold up the next row
            bits[byte] |= bit
