"""What an encoder has met, so that predictions can say when they are of something else."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.hashing import MISSING, Hashes
from eddyline.base.jit import jit
from eddyline.base.summary import require_sound
from eddyline.base.units import counted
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

    def update(self, column: Field, view: ColumnView, seed: int) -> None:
        if column.role is Role.CATEGORY:
            _set_bits(view.hashes(column.name, column.rule, seed), self._bits_of(column.name))
        elif column.scale and (odd := int(view.odd_cells(column.name, column.rule).sum())):
            counts = Counter(self.odd_cells) + Counter({column.name: odd})
            self.odd_cells = dict(sorted(counts.items()))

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
    values: int = 0
    strange: float = 0.0
    odd: int = 0
    example: str = ""
    odd_example: str = ""


@dataclass
class Surprises:
    """Counts, over rows to predict, the values that are unlike those that were learned."""

    seen: SeenValues
    seed: int
    _tallies: dict[Field, _Tally] = field(default_factory=dict)

    def update(self, columns: list[Field], view: ColumnView) -> None:
        for column in columns:
            self._update(column, view)

    def _update(self, column: Field, view: ColumnView) -> None:
        tally = self._tallies.setdefault(column, _Tally())
        values = view.column(column.name)
        if column.role is Role.CATEGORY:
            hashes = view.hashes(column.name, column.rule, self.seed)
            strange, told = self.seen.unseen(column.name, hashes)
            tally.values += int(np.count_nonzero(hashes))
        elif column.scale:
            numbers = view.numbers(column.name, column.rule)
            strange, told = are_far(column, numbers), 1.0
            tally.values += int(np.count_nonzero(~np.isnan(numbers)))
            if (odd := view.odd_cells(column.name, column.rule)).any():
                tally.odd += int(odd.sum())
                tally.odd_example = tally.odd_example or str(values[odd.argmax()])
        else:
            return
        if strange.any():
            tally.strange += strange.sum() / told
            tally.example = tally.example or str(values[strange.argmax()])

    def findings(self) -> Iterator[tuple[Finding, str]]:
        """For each thing worth saying: its column and kind, and a sentence."""
        for column, tally in self._tallies.items():
            name = column.name
            share = min(tally.strange / max(tally.values, 1), 1.0)
            many = tally.values >= _FEWEST_VALUES
            start = f'{share:.0%} of the values of "{name}"'
            if tally.odd:
                yield (
                    (name, "odd"),
                    (
                        f'Taken as missing: {counted(tally.odd, "cell")} of "{name}" that '
                        f"can't be read as a number, such as {excerpt(tally.odd_example)}."
                    ),
                )
            if column.scale and share >= _OFTEN_FAR:
                usual = column.scales[0].scale
                yield (
                    (name, "far"),
                    (
                        f"{start} are far out of the range that the model learned, such as "
                        f"{tally.example} against {usual.center:.4g} ± {usual.spread:.2g}. "
                        "Check their unit, or learn from such rows."
                    ),
                )
            elif not column.scale and share > _MOSTLY_UNSEEN and (column.closed or many):
                yield (
                    (name, "unseen"),
                    (
                        f"{start} are unseen: the model never met them, such as "
                        f"{excerpt(tally.example)}. Check their spelling, or learn from such rows."
                    ),
                )


def are_far(column: Field, numbers: Floats) -> NDArray[np.bool_]:
    """Which numbers are outside all of a column's scales, and so far that they are cut off."""
    far = ~np.isnan(numbers)
    for renewal in column.scales:
        scale = renewal.scale
        clipped = np.abs(numbers - scale.center) > CLIP * scale.spread
        far &= clipped & ~scale.holds(numbers) & (scale.count >= _FEWEST_VALUES)
    return far


@jit(_nrt=False)
def _set_bits(hashes: Hashes, bits: NDArray[np.uint8]) -> None:
    for hashed in hashes:
        place = hashed % np.uint64(_BITS)
        bits[place >> np.uint64(3)] |= np.uint8(1) << np.uint8(place & np.uint64(7))
