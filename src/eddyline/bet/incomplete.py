"""The sums of the rows that lack some value, so that a fit can leave those rows out exactly."""

from collections.abc import Collection, Iterator

import numpy as np
from numpy.typing import NDArray

from eddyline.bet.double_double import Slots
from eddyline.bet.kernels import ONE
from eddyline.bet.sums import Sums
from eddyline.bet.terms import TableTerm, TermIndex

#: The names of the columns that a row lacks, sorted.
Pattern = tuple[str, ...]

#: Stands for every pattern that came when there was no room for another.
MIXED: Pattern = ()

#: Enough for every way in which four columns can be missing.
MAX_PATTERNS = 15


class IncompleteRows:
    """A second copy of the sums of each row with a gap, by the columns that it lacks.

    Taking these from the table's total leaves the sums of the complete cases. Once there are mixed
    rows no pattern is added, so that a row is forgotten from where it was learned.
    """

    sums: dict[Pattern, Sums]

    def __init__(self) -> None:
        self.sums = {}

    def deal(
        self, columns: list[str], gaps: NDArray[np.bool_], width: int, most: int
    ) -> Iterator[tuple[Sums, Slots]]:
        """Each pattern's sums with its rows, given a line of `gaps` for each of the `columns`."""
        rows = np.flatnonzero(gaps.any(axis=0))
        if not len(rows):
            return
        packed = np.ascontiguousarray(np.packbits(gaps[:, rows], axis=0).T)
        _, firsts, groups, sizes = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(),
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        if len(self.sums) + len(firsts) > most:  # the commonest patterns get the room
            firsts = firsts[np.argsort(-sizes, kind="stable")]
        lacked = np.array(columns, object)
        unseated = np.zeros(len(sizes), np.bool_)
        for first in firsts:
            pattern = tuple(sorted(lacked[gaps[:, rows[first]]]))
            if MIXED not in self.sums and len(self.sums) < most:
                self._sums_of(pattern, width)
            if pattern in self.sums:
                yield self.sums[pattern], rows[groups == groups[first]]
            else:
                unseated[groups[first]] = True
        if (mixed := unseated[groups]).any():
            yield self._sums_of(MIXED, width), rows[mixed]

    def lacking(self, columns: Collection[str], terms: TermIndex) -> list[Pattern]:
        """The patterns in which some row lacks one of the columns."""
        missing = terms.slots(TableTerm("missing", column) for column in columns)
        return [
            pattern
            for pattern, sums in self.sums.items()
            if (sums.matrix.high[ONE, missing] > sums.least_count).any()
        ]

    def add_columns(self, columns: list[str], total: Sums) -> None:
        """Every row so far, whose sums are `total`, lacks the new columns."""
        complete = total.without(self.sums.values())
        self.sums = {
            pattern and tuple(sorted([*pattern, *columns])): sums
            for pattern, sums in self.sums.items()
        }
        if complete.count > total.least_count:
            self.sums[tuple(sorted(columns))] = complete

    def drop_columns(self, columns: Collection[str]) -> None:
        """For columns that no mixed row lacks."""
        before = self.sums
        self.sums = {}
        for pattern, sums in before.items():
            rest = tuple(column for column in pattern if column not in columns)
            if rest or pattern == MIXED:
                self._sums_of(rest, sums.width).add(sums)

    def absorb(self, theirs: dict[Pattern, Sums], most: int) -> None:
        """A pattern stays apart only if neither side may have put rows of it among the mixed."""
        sides = (self.sums, theirs)
        patterns = [
            pattern
            for pattern in self.sums | theirs
            if pattern != MIXED and all(pattern in side or MIXED not in side for side in sides)
        ]
        self.sums = {}
        for side in sides:
            for pattern, sums in side.items():
                home = pattern if pattern in patterns[:most] else MIXED
                self._sums_of(home, sums.width).add(sums)

    def _sums_of(self, pattern: Pattern, width: int) -> Sums:
        if pattern not in self.sums:
            self.sums[pattern] = Sums(width)
        return self.sums[pattern]
