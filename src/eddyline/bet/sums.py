"""The sums of products of every pair of terms, over some rows."""

from typing import Self

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.summary import require_sound
from eddyline.bet.double_double import DoubleDouble, Slots
from eddyline.bet.kernels import ONE

#: A bound on the rounding error of a sum, relative to the largest that it has been.
PRECISION = 2.0**-96


class Sums:
    """A symmetric matrix, indexed by the slots of `Terms`. Every basic element is read from it."""

    matrix: DoubleDouble
    #: The largest diagonal from which rows were taken away. Rounding error doesn't leave with them.
    peaks: Floats

    def __init__(self, width: int) -> None:
        self.matrix, self.peaks = DoubleDouble.of(np.zeros((width, width))), np.zeros(width)

    @property
    def count(self) -> float:
        return float(self.matrix.high[ONE, ONE])

    @property
    def sizes(self) -> Floats:
        """For each term, the size that its rounding error is in proportion to."""
        return np.maximum(self.peaks, self.matrix.high.diagonal())

    def widen(self, width: int) -> None:
        """Add terms that were 0 in every row so far."""
        if extra := width - len(self.peaks):
            high, low = (np.pad(half, (0, extra)) for half in (self.matrix.high, self.matrix.low))
            self.matrix, self.peaks = DoubleDouble(high, low), np.pad(self.peaks, (0, extra))

    def keep(self, slots: Slots) -> None:
        self.matrix, self.peaks = self.matrix[np.ix_(slots, slots)], self.peaks[slots]

    def mark_peaks(self) -> None:
        self.peaks = self.sizes

    def add(self, other: Self) -> None:
        self.matrix, self.peaks = self.matrix + other.matrix, np.maximum(self.peaks, other.peaks)

    def scale(self, factor: float) -> None:
        self.matrix, self.peaks = self.matrix * factor, self.peaks * factor

    def copy_term(self, source: int, target: int) -> None:
        for matrix in self.sides():
            matrix[target] = matrix[source]

    def rearranged(self, sources: Slots, targets: Slots, width: int) -> "Sums":
        """The sums of new terms, each of which is the total of the `sources` that point at it."""
        result, matrix = Sums(width), self.matrix
        _, firsts = np.unique(targets, return_index=True)
        for _ in range(2):
            lines = DoubleDouble.of(np.zeros((width, matrix.high.shape[1])))
            lines[targets[firsts]] = matrix[sources[firsts]]
            for pair in np.setdiff1d(np.arange(len(targets)), firsts):
                lines[targets[pair]] += matrix[sources[pair]]
            matrix = lines.transposed()
        result.matrix = matrix.copy()
        np.maximum.at(result.peaks, targets, self.peaks[sources])
        return result

    def shift(self, values: Slots, squares: Slots, missing: Slots, steps: Floats) -> None:
        """Add a step d to some numbers where they are present: (x + d)² = x² + d(2x + d)."""
        step, squared = steps[:, None], squares > 0
        for matrix in self.sides():
            before = matrix[values]
            after = before + (matrix[ONE] - matrix[missing]) * step
            matrix[squares[squared]] += ((before + after) * step)[squared]
            matrix[values] = after

    def sides(self) -> tuple[DoubleDouble, DoubleDouble]:
        """A change of terms applies to the rows, and then through this view to the columns."""
        return self.matrix, self.matrix.transposed()

    def _restore(self) -> None:
        require_sound(self.matrix.high.shape == self.matrix.low.shape == self.peaks.shape * 2)
