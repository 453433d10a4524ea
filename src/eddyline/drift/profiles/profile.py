"""What one window held."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers, Records
from eddyline.base.errors import InputError
from eddyline.base.summary import Summary, require_sound
from eddyline.drift.profiles.items import Items
from eddyline.drift.profiles.keys import Keys
from eddyline.drift.profiles.sample import SAMPLE_ROWS, Samples, of_sources
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.profiles.totals import TOTALS
from eddyline.sketches.hyperloglog import HyperLogLog

#: Of a distinct count: a kilobyte, for an error of 3%.
PRECISION = 10


class Profile(Summary):
    """All channels of one window: totals, weighted values, and a sample of whole rows.

    A small window's values are exact. A large one's come from KLL and Space-Saving sketches. Both
    are sorted keys with weights, and everything that reads a profile treats them alike.
    """

    kind = "profile"
    rows: int
    #: By channel. See `TOTALS`.
    totals: Records
    items: Items
    #: Keys by source and row.
    sample: Keys
    #: For each category whose items aren't all of its values, what lets distinct counts merge.
    distinct: dict[int, HyperLogLog]

    def __init__(
        self,
        rows: int,
        totals: Records,
        items: Items,
        sample: Keys,
        distinct: dict[int, HyperLogLog] | None = None,
    ) -> None:
        self.rows = rows
        self.totals = totals
        self.items = items
        self.sample = sample
        self.distinct = distinct or {}

    @classmethod
    def of(cls, window: ProfileStack, distinct: dict[int, HyperLogLog] | None = None) -> Self:
        """A copy of the one window of a stack."""
        offsets, keys, weights = window.items
        held = slice(offsets[0], offsets[-1])
        items = Items(offsets - offsets[0], keys[held].copy(), weights[held].copy())
        totals = window.totals[0].copy()
        return cls(int(window.rows[0]), totals, items, window.samples.rows.copy(), distinct)

    @property
    def nbytes(self) -> int:
        parts: tuple[Any, ...] = (self.totals, self.items, self.sample, *self.distinct.values())
        return sum(part.nbytes for part in parts)

    @property
    def stack(self) -> ProfileStack:
        """A stack of this window alone."""
        samples = Samples(np.array([0, self.sample.shape[1]]), self.sample)
        return ProfileStack.of(np.array([self.rows]), self.totals[None], self.items, samples)

    def thinned(self, items: int, rows: int) -> "Profile":
        """A profile with about so many items in all and so many sampled rows, at most."""
        if len(self.items.keys) <= items and self.sample.shape[1] <= rows:
            return self
        thinned = self.stack.thinned(items, rows)
        is_cut = thinned.lengths[0] < self.items.lengths
        cut_categories = np.flatnonzero(is_cut & (self.totals["distinct"] > 0)).tolist()
        distinct = {channel: self._distinct_values(channel) for channel in cut_categories}
        return Profile.of(thinned, self.distinct | distinct)

    def taken(self, channels: Integers, sources: Integers, gated: NDArray[np.bool_]) -> "Profile":
        """This profile under another layout. What it lacks, marked -1, was missing throughout."""
        moved = self.stack.only(channels)
        totals = moved.totals[0]
        totals["rows"][(channels < 0) & gated] = 0
        moves = enumerate(channels.tolist())
        distinct = {new: self.distinct[old] for new, old in moves if old in self.distinct}
        return Profile(self.rows, totals, moved.items, of_sources(self.sample, sources), distinct)

    def merge(self, other: Self) -> None:
        self._require_same(other)
        if len(self.totals) != len(other.totals) or len(self.sample) != len(other.sample):
            raise InputError("Can't merge: they differ in columns. Make both with the same ones.")
        both = Profile.of(ProfileStack.joined([self.stack, other.stack]).pooled())
        for channel in sorted(self.distinct.keys() | other.distinct.keys()):
            both.distinct[channel] = self._distinct_values(channel).copy()
            both.distinct[channel].merge(other._distinct_values(channel))
            both.totals["distinct"][channel] = both.distinct[channel].estimate()
        vars(self).update(vars(both))

    def describe(self, top: int = 10) -> dict[str, Any]:
        return super().describe() | {"rows": self.rows, "channels": len(self.totals)}

    def _distinct_values(self, channel: int) -> HyperLogLog:
        if channel in self.distinct:
            return self.distinct[channel]
        sketch = HyperLogLog(PRECISION)
        sketch.update_hashes(self.items.of(channel).keys)
        return sketch

    def _restore(self) -> None:
        require_sound(self.totals.dtype == TOTALS and self.totals.ndim == 1)
        require_sound(self.sample.ndim == 2 and self.sample.shape[1] <= SAMPLE_ROWS)
        self.items.require_sound(len(self.totals))
