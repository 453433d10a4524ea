"""The quartiles and histogram of a number, which sums can't give, from a quantile sketch."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from eddyline.base.columns import is_whole
from eddyline.sketches import KLL

#: The sketch's size. Up to this many values the figures are exact; beyond, ranks are within 0.1%.
SKETCH_SIZE = 4096
#: A histogram has at most this many bins.
BINS = 16


@dataclass(frozen=True)
class Spread:
    """How a number is distributed. Quartiles are interpolated, as NumPy and pandas do.

    >>> sketch = KLL(SKETCH_SIZE)
    >>> sketch.update([1, 2, 2, 4])
    >>> found = Spread.of(sketch)
    >>> found.q1, found.median, found.edges, found.counts
    (1.75, 2.0, [0.5, 1.5, 2.5, 3.5, 4.5], [1, 2, 0, 1])
    """

    min: float
    q1: float
    median: float
    q3: float
    max: float
    #: Bins of one width. Each holds its lower edge, and the last its upper one too.
    edges: list[float]
    counts: list[int]

    @classmethod
    def of(cls, sketch: KLL) -> Self:
        values, weights = sketch.items()
        shares = [0.25, 0.5, 0.75]
        exact = len(values) == sketch.count
        q1, median, q3 = np.quantile(values, shares) if exact else sketch.quantile(shares)
        if is_whole(values).all() and sketch.max - sketch.min < 2**53 / BINS:
            # Every bin spans as many whole numbers, or the bars would rise and fall for no reason.
            width = np.ceil((sketch.max - sketch.min + 1) / BINS)
            bins = np.ceil((sketch.max - sketch.min + 1) / width)
            edges = sketch.min - 0.5 + width * np.arange(bins + 1)
        else:
            edges = np.linspace(sketch.min, sketch.max, BINS + 1 if sketch.max > sketch.min else 2)
        totals = np.histogram(values, edges, weights=weights)[0].cumsum().round().astype(np.int64)
        counts = np.diff(totals, prepend=0).tolist()
        return cls(
            sketch.min, float(q1), float(median), float(q3), sketch.max, edges.tolist(), counts
        )
