"""The profiles of many windows, in a few arrays."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from eddyline.base.arrays import Floats, Integers, Records
from eddyline.base.summary import require_sound
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.items import Items, fair_shares, offsets_of, ranges
from eddyline.drift.profiles.sample import SAMPLE_ROWS, Samples
from eddyline.drift.profiles.totals import TOTALS, chosen_totals, pooled_totals

#: A window's rows, and its place in the calendar.
PLACE = np.dtype(
    [
        ("rows", np.int64),
        ("window", np.int64),
        ("phase", np.int64),
        # Its length over the usual one; 0 if its count of events says nothing.
        ("exposure", np.float64),
    ]
)

#: k evenly spaced quantiles pin a distribution down as well as k² over this many random values.
_QUANTILE_WORTH = 10


@dataclass(frozen=True)
class ProfileStack:
    """What a `Profile` holds, for each of several windows. A slice of it copies nothing."""

    #: By window. See `PLACE`.
    places: Records
    #: By window and channel, as are the distributions of `items`. See `TOTALS`.
    totals: Records
    items: Items
    samples: Samples

    @classmethod
    def of(cls, rows: Integers, totals: Records, items: Items, samples: Samples) -> Self:
        """Windows that have no numbers or dates yet."""
        places = np.zeros(len(rows), PLACE)
        places["rows"] = rows
        return cls(places, totals, items, samples)

    @classmethod
    def joined(cls, parts: "list[ProfileStack]") -> Self:
        """The windows of all parts, and no others. A channel that some lack was missing there."""
        width = max(part.width for part in parts)
        parts = [part.widened(width) for part in parts]
        return cls(
            _joined_records([part.places for part in parts]),
            _joined_records([part.totals for part in parts]),
            Items.joined([part.items for part in parts]),
            Samples.joined([part.samples for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, windows: slice) -> "ProfileStack":
        start, stop, _ = windows.indices(len(self))
        width = self.width
        items = self.items
        return ProfileStack(
            self.places[start:stop],
            self.totals[start:stop],
            Items(items.offsets[start * width : stop * width + 1], items.keys, items.weights),
            Samples(self.samples.offsets[start : stop + 1], self.samples.keys),
        )

    @property
    def width(self) -> int:
        """How many channels a window has."""
        return self.totals.shape[1]

    @property
    def windows(self) -> Integers:
        return self.places["window"]

    @property
    def first(self) -> int:
        """The number of the first window."""
        return int(self.windows[0])

    @property
    def rows(self) -> Integers:
        return self.places["rows"]

    @property
    def lengths(self) -> Integers:
        """How many items there are, by window and channel."""
        return self.items.lengths.reshape(self.totals.shape)

    @property
    def nbytes(self) -> int:
        return self.totals.nbytes + self.items.nbytes + self.samples.rows.nbytes

    def since(self, window: int) -> "ProfileStack":
        return self[self.windows.searchsorted(window) :]

    def runs(self) -> "list[ProfileStack]":
        """The slices of consecutive windows."""
        if self.windows[-1] - self.windows[0] < len(self):
            return [self]
        gaps = np.flatnonzero(np.diff(self.windows) > 1) + 1
        return [self[start:stop] for start, stop in pairwise([0, *gaps.tolist(), len(self)])]

    def numbered(self, windows: Integers) -> Self:
        """Give the windows their numbers."""
        self.windows[:] = windows
        return self

    def date(self, calendar: Calendar) -> Self:
        """Give the windows, which have their numbers, their phases and exposures."""
        starts = calendar.starts(self.windows)
        self.places["phase"] = calendar.phases_of(starts)
        self.places["exposure"] = calendar.exposures(starts, calendar.starts(self.windows + 1))
        return self

    def take(self, chosen: Integers) -> "ProfileStack":
        """A copy of the windows at these indexes."""
        items = self.items.take((chosen[:, None] * self.width + np.arange(self.width)).ravel())
        totals = self.totals.take(chosen, axis=0)
        return ProfileStack(self.places.take(chosen), totals, items, self.samples.drawn(chosen))

    def only(self, channels: Integers) -> "ProfileStack":
        """These channels, and no samples. One that isn't there, or is -1, was missing."""
        is_held = (channels >= 0) & (channels < self.width)
        parts = np.where(is_held, np.arange(len(self))[:, None] * self.width + channels, -1)
        totals = chosen_totals(self.totals, channels, self.rows)
        samples = Samples(np.zeros(len(self) + 1, np.int64), np.empty((0, 0), np.uint64))
        return ProfileStack(self.places, totals, self.items.take(parts.ravel()), samples)

    def widened(self, width: int) -> "ProfileStack":
        if width == self.width:
            return self
        return replace(self.only(np.arange(width)), samples=self.samples)

    def scaled(self, scales: Floats) -> "ProfileStack":
        """As if each window had so many times its values."""
        totals = self.totals.copy()
        for count in ("rows", "present", "squares", "least_rows", "most_rows"):
            totals[count] *= scales[:, None]
        offsets, keys, weights = Items.joined([self.items])
        weights *= scales.astype(np.float32).repeat(self.lengths.sum(axis=1))
        return replace(self, totals=totals, items=Items(offsets, keys, weights))

    def pooled(
        self,
        members: Integers | None = None,
        pools: Integers | None = None,
        sampled: int = SAMPLE_ROWS,
    ) -> Self:
        """A profile for each pool of windows or, by default, one of them all.

        `members` are the indexes of each pool's windows, end to end, and `pools` their offsets.
        Each keeps so many `sampled` rows at most.
        """
        if members is None or pools is None:
            members = np.arange(len(self))
            pools = np.array([0, len(self)])
        sizes = np.diff(pools).repeat(self.width)  # by pool and channel
        offsets = offsets_of(sizes)
        windows = members[ranges(pools[:-1].repeat(self.width), offsets)]
        channels = (np.arange(len(sizes)) % max(self.width, 1)).repeat(sizes)
        items = self.items.pooled(windows * self.width + channels, offsets)
        totals = pooled_totals(self.totals, members, pools)
        totals["distinct"] = items.lengths.reshape(totals.shape) * (totals["distinct"] > 0)
        rows = np.add.reduceat(self.rows[members], pools[:-1])
        if not len(self.samples.keys):
            return self.of(rows, totals, items, self.samples._replace(offsets=pools * 0))
        return self.of(rows, totals, items, self.samples.pooled(self.rows, members, pools, sampled))

    def thinned(self, items: int, rows: int) -> "ProfileStack":
        """Each window with about so many items in all, and so many sampled rows, at most."""
        windows = replace(self, samples=self.samples.limited(rows))
        if self.lengths.sum(axis=1).max(initial=0) <= items:
            return windows
        return windows.limited(fair_shares(self.lengths, items))

    def limited(self, limits: Integers) -> "ProfileStack":
        """Each window with at most its limit of items in a channel."""
        limits = limits.repeat(self.width)
        is_cut = self.items.lengths > limits
        if not is_cut.any():
            return self
        totals = self.totals.copy()
        flat = totals.ravel()
        worth = np.where(flat["distinct"] == 0, limits**2 / _QUANTILE_WORTH, limits)
        flat["worth"][is_cut] = 1 / (1 / flat["worth"][is_cut] + 1 / worth[is_cut])
        items = self.items.thinned(limits, seeds=self.rows.repeat(self.width))
        return replace(self, totals=totals, items=items)

    def _restore(self) -> None:
        require_sound(self.places.dtype == PLACE and self.places.ndim == 1)
        require_sound(self.totals.dtype == TOTALS and self.totals.shape[:-1] == self.places.shape)
        self.items.require_sound(self.totals.size)
        offsets, keys = self.samples
        require_sound(keys.ndim == 2 and offsets.shape == (len(self) + 1,))
        require_sound(offsets[0] >= 0 and offsets[-1] <= keys.shape[1])
        require_sound((self.samples.lengths >= 0).all())


def _joined_records(parts: list[Records]) -> Records:
    """As bytes, since NumPy would match the fields of each part, and copy them one by one."""
    opaque = np.dtype((np.void, parts[0].itemsize))
    return np.concatenate([part.view(opaque) for part in parts]).view(parts[0].dtype)
