"""Whole rows that windows keep, for the dependence between columns."""

import functools
from typing import NamedTuple, Self

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.drift.profiles.items import offsets_of, ranges
from eddyline.drift.profiles.keys import Keys

#: The most rows that a window keeps.
SAMPLE_ROWS = 2048


class Samples(NamedTuple):
    """Several windows' rows, end to end."""

    offsets: Integers
    #: By source and row.
    keys: Keys

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """With no rows but their own. A source that a part lacks was missing there."""
        if len(parts) == 1 and parts[0].rows.shape == parts[0].keys.shape:
            return parts[0]
        offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        return cls(offsets, side_by_side([part.rows for part in parts]))

    @property
    def lengths(self) -> Integers:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def rows(self) -> Keys:
        """The part of `keys` that is these windows'."""
        return self.keys[:, self.offsets[0] : self.offsets[-1]]

    def drawn(self, chosen: Integers, most: Integers | int = SAMPLE_ROWS) -> "Samples":
        """The samples of some windows, each with at most so many rows."""
        offsets, rows = _draw(self.offsets[chosen], self.lengths[chosen], most)
        return Samples(offsets, self.keys.take(rows, axis=1))

    def limited(self, most: int) -> "Samples":
        lengths = self.lengths
        return self.drawn(np.arange(len(lengths)), most) if lengths.max(initial=0) > most else self

    def pooled(
        self, rows: Integers, members: Integers, pools: Integers, most: int = SAMPLE_ROWS
    ) -> "Samples":
        """For each pool, a sample of at most so many rows, drawn from its windows at one rate.

        `rows` are those that each window has. `pools` are offsets into `members`.
        """
        rows = rows[members]
        rates = np.where(rows > 0, self.lengths[members] / np.maximum(rows, 1), np.inf)
        rate = SAMPLE_ROWS / np.maximum(np.add.reduceat(rows, pools[:-1]), 1)
        rate = np.minimum(rate, np.minimum.reduceat(rates, pools[:-1]))
        counts = np.rint(rate.repeat(np.diff(pools)) * rows).astype(np.int64)
        offsets, drawn = _draw(self.offsets[members], self.lengths[members], counts)
        sizes = np.minimum(np.diff(offsets[pools]), SAMPLE_ROWS)  # rounding may have added a few
        offsets, kept = _draw(offsets[pools[:-1]], sizes, most)
        return Samples(offsets, self.keys.take(drawn[kept], axis=1))


def side_by_side(blocks: list[Keys]) -> Keys:
    """The rows of several blocks of keys. A source that one lacks was missing there."""
    sources = max(map(len, blocks))
    return np.concatenate([with_sources(block, sources) for block in blocks], axis=1)


def with_sources(keys: Keys, sources: int) -> Keys:
    return keys if len(keys) >= sources else np.pad(keys, ((0, sources - len(keys)), (0, 0)))


def of_sources(keys: Keys, sources: Integers) -> Keys:
    """The keys of these sources. One that isn't there, or is -1, was missing."""
    known = (sources >= 0) & (sources < len(keys))
    return keys[sources * known] * known[:, None]


def some_rows(keys: Keys, count: int) -> Keys:
    return keys if count >= keys.shape[1] else keys.take(_drawn(keys.shape[1], count), axis=1)


def _draw(starts: Integers, sizes: Integers, most: Integers | int) -> tuple[Integers, Integers]:
    """At most so many rows from each run: their offsets, and the rows."""
    counts = np.minimum(sizes, most)
    offsets = offsets_of(counts)
    rows = ranges(starts, offsets)
    for run in (counts < sizes).nonzero()[0].tolist():
        drawn = _drawn(sizes.item(run), counts.item(run))
        rows[offsets[run] : offsets[run + 1]] = starts[run] + drawn
    return offsets, rows


@functools.lru_cache(256)
def _drawn(rows: int, count: int) -> Integers:
    return np.sort(np.random.default_rng(rows).choice(rows, count, replace=False))
