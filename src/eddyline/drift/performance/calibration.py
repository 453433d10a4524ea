"""From scores that may only rank, to probabilities: isotonic regression on a histogram."""

import operator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.drift.performance.ledger import Plane, bin_log_odds, bin_probabilities


class _Block(NamedTuple):
    """Neighbouring bins that share one probability."""

    rows: float
    positives: float
    #: The sum of the rows' scores, as log odds.
    log_odds: float

    @property
    def rate(self) -> float:
        """Half a row of each class keeps it away from 0 and 1."""
        return (self.positives + 0.5) / (self.rows + 1)


def calibrated(counts: NDArray[np.int32]) -> Floats:
    """For each bin of a tally's histograms, the chance that a row in it is positive.

    Adjacent violators are pooled (Ayer and others, 1955), and the steps are then joined by straight
    lines in log odds, so that a score keeps its rank.

    >>> counts = np.zeros((len(Plane), 256), np.int32)
    >>> counts[:2, [10, 200]] = [[899, 500], [100, 499]]
    >>> calibrated(counts)[[10, 200]].round(2).tolist()
    [0.1, 0.5]
    """
    positives = counts[Plane.POSITIVE].astype(np.float64)
    rows = positives + counts[Plane.NEGATIVE]
    bins = bin_log_odds()
    blocks: list[_Block] = []
    for each in np.column_stack([rows, positives, rows * bins])[rows > 0].tolist():
        block = _Block(*each)
        while blocks and _is_out_of_order(blocks[-1], block):
            block = _Block(*map(operator.add, blocks.pop(), block))
        blocks.append(block)
    if not blocks:
        return bin_probabilities()
    centres = [block.log_odds / block.rows for block in blocks]
    rates = np.array([block.rate for block in blocks])
    return 1 / (1 + np.exp(-np.interp(bins, centres, np.log(rates / (1 - rates)))))


def _is_out_of_order(lower: _Block, upper: _Block) -> bool:
    counted = lower.positives * upper.rows >= upper.positives * lower.rows
    return counted or lower.rate >= upper.rate
