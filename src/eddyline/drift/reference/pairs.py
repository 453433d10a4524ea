"""Which pairs of columns are watched for a change in their dependence."""

import math
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Records
from eddyline.drift.profiles.sample import SAMPLE_ROWS, of_sources
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.histogram import GROUPS, group_rows

#: All the pairs of ten columns. Of a wider table, they are chosen among so many columns.
MOST_PAIRS = 45
_MOST_COLUMNS = 128
#: Added to a group's rows, so that a rare group can't make two columns look close.
_SMOOTHING = 5


def choose_pairs(
    columns: list[int], targets: Records, windows: ProfileStack
) -> list[tuple[int, int]]:
    """All pairs of up to ten columns. Of more, each with its closest partner, then the next."""
    if math.comb(len(columns), 2) <= MOST_PAIRS:
        return list(combinations(columns, 2))
    columns = columns[:: math.ceil(len(columns) / _MOST_COLUMNS)]
    closeness = _mean_square_contingency(targets[columns], windows)
    np.fill_diagonal(closeness, -1)
    ranks = np.argsort(np.argsort(-closeness, axis=1, kind="stable"), axis=1)
    ranks = np.minimum(ranks, ranks.T)
    pairs = sorted(combinations(range(len(columns)), 2), key=lambda p: (ranks[p], -closeness[p]))
    return [(columns[first], columns[second]) for first, second in pairs[:MOST_PAIRS]]


def _mean_square_contingency(targets: Records, windows: ProfileStack) -> NDArray[np.float32]:
    """Pearson's φ² for every pair at once: a product of standardised indicators of the groups."""
    each = max(1, 2 * SAMPLE_ROWS // len(windows))
    sample = of_sources(windows.samples.limited(each).rows, targets["source"])
    columns, rows = sample.shape
    codes = np.empty(sample.shape, np.uint8)
    for keys, target, own_codes in zip(sample, targets, codes, strict=True):
        group_rows(np.ascontiguousarray(keys), target, own_codes)
    indicators = (codes[:, None] == np.arange(GROUPS)[:, None]).astype(np.float32)
    counts = indicators.sum(axis=2, keepdims=True)
    indicators = (indicators - counts / max(rows, 1)) / np.sqrt(counts + _SMOOTHING)
    indicators = indicators.reshape(columns * GROUPS, rows)
    return ((indicators @ indicators.T) ** 2).reshape(columns, GROUPS, -1, GROUPS).sum(axis=(1, 3))
