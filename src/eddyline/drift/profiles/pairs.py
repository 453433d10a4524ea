"""Which pairs of columns are watched for a change in their dependence."""

from itertools import combinations

import numpy as np

from eddyline.drift.profiles.profile import SAMPLE_ROWS, Profile, some_rows
from eddyline.drift.reference.binning import Binning
from eddyline.drift.reference.histogram import GROUPS, SOURCE, group_rows

MOST_PAIRS, _MOST_COLUMNS = 45, 128


def choose_pairs(
    columns: list[int], grid: Binning, profiles: list[Profile]
) -> list[tuple[int, int]]:
    """All pairs of up to ten columns. Of more, each with its closest partner, then the next."""
    pairs = list(combinations(columns[:11], 2))
    if len(pairs) <= MOST_PAIRS:
        return pairs
    columns = columns[:: -(-len(columns) // _MOST_COLUMNS)]
    closeness = _mean_square_contingency(columns, grid, profiles)
    np.fill_diagonal(closeness, -1)
    ranks = np.argsort(np.argsort(-closeness, axis=1, kind="stable"), axis=1)
    ranks = np.minimum(ranks, ranks.T)
    pairs = sorted(combinations(range(len(columns)), 2), key=lambda p: (ranks[p], -closeness[p]))
    return [(columns[first], columns[second]) for first, second in pairs[:MOST_PAIRS]]


def _mean_square_contingency(
    columns: list[int], grid: Binning, profiles: list[Profile]
) -> np.ndarray:
    """Pearson's φ² for every pair at once: a product of standardised indicators of the groups."""
    sources, each = grid.subjects[columns, SOURCE], max(1, 2 * SAMPLE_ROWS // len(profiles))
    sample = np.hstack([some_rows(profile.sampled(sources), each) for profile in profiles])
    codes = np.empty(sample.shape, np.uint8)
    for column, keys, out in zip(columns, sample, codes, strict=True):
        group_rows(keys, grid.subjects[column], grid.groups[column], out)
    hot = (codes[:, None] == np.arange(GROUPS)[:, None]).astype(np.float32)
    counts = hot.sum(axis=2, keepdims=True)
    hot = (hot - counts / max(sample.shape[1], 1)) / np.sqrt(counts + 5)
    hot = hot.reshape(len(columns) * GROUPS, sample.shape[1])
    return ((hot @ hot.T) ** 2).reshape(len(columns), GROUPS, -1, GROUPS).sum(axis=(1, 3))
