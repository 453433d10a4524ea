"""What one window held."""

import functools
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers, Records
from eddyline.base.errors import InputError
from eddyline.base.summary import Summary, require_sound
from eddyline.drift.profiles.items import Items, pooled_items, thin
from eddyline.drift.profiles.keys import Keys
from eddyline.drift.profiles.totals import TOTALS, padded_totals, pooled_totals
from eddyline.sketches.hyperloglog import HyperLogLog

#: The most rows kept whole, for the dependence between columns.
SAMPLE_ROWS = 2048
#: Of a distinct count: a kilobyte, for an error of 3%.
PRECISION = 10

#: k evenly spaced quantiles pin a distribution down as well as k² over this many random values.
_QUANTILE_WORTH = 10


class Contents(NamedTuple):
    """A profile, as kernels take it."""

    rows: int
    totals: Records
    offsets: Integers
    keys: Keys
    weights: NDArray[np.float32]
    sample: Keys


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

    @property
    def nbytes(self) -> int:
        parts: tuple[Any, ...] = (self.totals, self.items, self.sample, *self.distinct.values())
        return sum(part.nbytes for part in parts)

    @property
    def contents(self) -> Contents:
        return Contents(self.rows, self.totals, *self.items, self.sample)

    def sampled(self, sources: Integers) -> Keys:
        """The sample's keys of these sources. One that appeared later was missing."""
        known = (sources >= 0) & (sources < len(self.sample))
        return self.sample[sources * known] * known[:, None]

    def thinned(self, items: int, rows: int, *, mergeable: bool = False) -> "Profile":
        """A profile with about so many items in all and so many sampled rows, at most."""
        if len(self.items.keys) <= items and self.sample.shape[1] <= rows and not self.distinct:
            return self
        return self.limited(self.items.fair_share(items), rows, mergeable=mergeable)

    def limited(self, limit: int, rows: int, *, mergeable: bool = False) -> "Profile":
        """A profile with at most `limit` items for each channel, and so many sampled rows."""
        totals = self.totals.copy()
        is_cut = self.items.lengths > limit
        is_number = totals["distinct"] == 0
        worth = np.where(is_number, limit**2 / _QUANTILE_WORTH, limit)
        totals["worth"][is_cut] = 1 / (1 / totals["worth"][is_cut] + 1 / worth[is_cut])
        distinct = {}
        if mergeable:
            cut_categories = np.flatnonzero(is_cut & ~is_number).tolist()
            distinct = self.distinct | {c: self._distinct_values(c) for c in cut_categories}
        items = thin(self.items, limit, self.rows)
        return Profile(self.rows, totals, items, some_rows(self.sample, rows), distinct)

    def taken(self, channels: Integers, sources: Integers, gated: NDArray[np.bool_]) -> "Profile":
        """This profile under another layout. What it lacks, marked -1, was missing throughout."""
        totals = padded_totals(self.totals, len(self.totals) + 1, self.rows)[channels]
        totals["rows"][(channels < 0) & gated] = 0
        items = Items.stacked(map(self.items.of, channels.tolist()))
        moves = enumerate(channels.tolist())
        distinct = {new: self.distinct[old] for new, old in moves if old in self.distinct}
        return Profile(self.rows, totals, items, self.sampled(sources), distinct)

    def only(self, channel: int, scale: float = 1.0) -> "Profile":
        """One channel and no sample, as if it had `scale` times as many rows."""
        totals = padded_totals(self.totals[channel : channel + 1], 1, self.rows).copy()
        for count in ("rows", "present", "squares", "least_rows", "most_rows"):
            totals[count] *= scale
        values = self.items.of(channel)
        items = Items.stacked([values._replace(weights=values.weights * scale)])
        return Profile(self.rows, totals, items, np.empty((1, 0), np.uint64))

    def with_channels(self, chosen: NDArray[np.bool_], other: "Profile") -> "Profile":
        """This profile, with the chosen channels of another of the same rows and layout."""
        owners = (other if is_chosen else self for is_chosen in chosen.tolist())
        items = Items.stacked(owner.items.of(channel) for channel, owner in enumerate(owners))
        totals = self.totals.copy()
        totals[chosen] = other.totals[chosen]
        return Profile(self.rows, totals, items, self.sample, self.distinct)

    def merge(self, other: Self) -> None:
        self._require_same(other)
        if len(self.totals) != len(other.totals) or len(self.sample) != len(other.sample):
            raise InputError("Can't merge: they differ in columns. Make both with the same ones.")
        both = pooled([self, other])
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


class ClosedWindow(NamedTuple):
    """A window's profile, and its place in the calendar."""

    window: int
    phase: int
    #: Its length over the usual one; 0 if its count of events says nothing.
    exposure: float
    profile: Profile


def pooled(profiles: list[Profile], channels: list[int] | None = None) -> Profile:
    """One profile of the rows of several. Given `channels`, the others keep only their totals."""
    count = max(len(profile.totals) for profile in profiles)
    wanted = np.full(count, channels is None)
    wanted[[channel for channel in channels or () if channel < count]] = True
    items = pooled_items([profile.items for profile in profiles], wanted)
    totals = pooled_totals([padded_totals(p.totals, count, p.rows) for p in profiles])
    is_counted = wanted & (totals["distinct"] > 0)
    totals["distinct"][is_counted] = items.lengths[is_counted]
    sample = pooled_sample([(profile.sample, profile.rows) for profile in profiles])
    return Profile(sum(profile.rows for profile in profiles), totals, items, sample)


def pooled_sample(parts: list[tuple[Keys, int]]) -> Keys:
    """From several samples, each with the rows that it stands for, one drawn at a single rate."""
    sources = max(len(sample) for sample, _ in parts)
    parts = [(sample, rows) for sample, rows in parts if rows]
    rates = [sample.shape[1] / rows for sample, rows in parts]
    rate = min([SAMPLE_ROWS / max(sum(rows for _, rows in parts), 1), *rates])
    drawn = [some_rows(sample, round(rate * rows)) for sample, rows in parts]
    joined = np.zeros((sources, sum(part.shape[1] for part in drawn)), np.uint64)
    start = 0
    for part in drawn:
        joined[: len(part), start : start + part.shape[1]] = part
        start += part.shape[1]
    return np.ascontiguousarray(joined[:, :SAMPLE_ROWS])


def some_rows(sample: Keys, count: int) -> Keys:
    if count >= sample.shape[1]:
        return sample
    return sample.take(_drawn(sample.shape[1], count), axis=1)


@functools.lru_cache(256)
def _drawn(rows: int, count: int) -> Integers:
    return np.sort(np.random.default_rng(rows).choice(rows, count, replace=False))
