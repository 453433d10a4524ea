"""The sums of products of every pair of terms, over some rows."""

from collections.abc import Iterable

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.summary import require_sound
from eddyline.bet.double_double import DoubleDouble, Slots
from eddyline.bet.kernels import ONE

#: A bound on the rounding error of a sum, relative to the largest that it has been.
PRECISION = 2.0**-96
#: A count below this share of the whole is what rounding left of weights that were taken away.
LEAST_SHARE = 1e-14
#: A group with a smaller count than this has no rows.
LEAST_COUNT = 1e-12


class Sums:
    """A symmetric matrix, indexed by the terms' slots. Every basic element is read from it."""

    matrix: DoubleDouble
    #: The largest diagonal from which rows were taken away. Rounding error doesn't leave with them.
    peaks: Floats
    #: How many rows there are, whatever their weights.
    rows: int

    def __init__(self, width: int) -> None:
        self.matrix = DoubleDouble.of(np.zeros((width, width)))
        self.peaks = np.zeros(width)
        self.rows = 0

    @property
    def width(self) -> int:
        return len(self.peaks)

    @property
    def count(self) -> float:
        return float(self.matrix.high[ONE, ONE])

    @property
    def least_count(self) -> float:
        """The smallest count that isn't rounding error."""
        return LEAST_SHARE * max(float(self.peaks[ONE]), self.count)

    @property
    def is_empty(self) -> bool:
        return self.count <= self.least_count

    @property
    def sizes(self) -> Floats:
        """For each term, the size that its rounding error is in proportion to."""
        return np.maximum(self.peaks, self.matrix.high.diagonal())

    def widen(self, width: int) -> None:
        """Add terms that were 0 in every row so far."""
        if extra := width - self.width:
            high, low = (np.pad(half, (0, extra)) for half in (self.matrix.high, self.matrix.low))
            self.matrix = DoubleDouble(high, low)
            self.peaks = np.pad(self.peaks, (0, extra))

    def keep(self, slots: Slots) -> None:
        self.matrix = self.matrix[np.ix_(slots, slots)]
        self.peaks = self.peaks[slots]

    def spread(self, slots: Slots, width: int) -> None:
        """Move the terms to these slots of a wider matrix. The inverse of `keep`."""
        wider = Sums(width)
        wider.matrix[np.ix_(slots, slots)] = self.matrix
        wider.peaks[slots] = self.peaks
        self.matrix = wider.matrix
        self.peaks = wider.peaks

    def mark_peaks(self) -> None:
        """Rounded to a power of two, or else a peak less its sum would give away what has left."""
        self.peaks = np.where(self.sizes > 0, np.ldexp(0.5, np.frexp(self.sizes)[1]), 0.0)

    def add(self, other: "Sums") -> None:
        self.matrix = self.matrix + other.matrix
        self.peaks = np.maximum(self.peaks, other.peaks)
        self.rows += other.rows

    def without(self, others: Iterable["Sums"]) -> "Sums":
        """The sums of the rows that remain when those of `others` are taken away."""
        rest = Sums(self.width)
        rest.add(self)
        rest.mark_peaks()
        for other in others:
            rest.matrix = rest.matrix - other.matrix
            rest.rows -= other.rows
        return rest

    def scale(self, factor: float) -> None:
        self.matrix = self.matrix * factor
        self.peaks = self.peaks * factor

    def copy_term(self, source: int, target: int) -> None:
        for matrix in self.sides():
            matrix[target] = matrix[source]

    def add_terms(self, sources: Slots, target: int) -> None:
        for matrix in self.sides():
            matrix[target] += matrix[sources].sum()

    def shift(self, values: Slots, squares: Slots, missing: Slots, steps: Floats) -> None:
        """Add a step d to some numbers where they are present: (x + d)² = x² + d(2x + d)."""
        step = steps[:, None]
        squared = squares > 0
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
