"""The values of a reference's windows: the "before" of effect sizes, sentences and evidence."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.summary import require_sound
from eddyline.drift.profiles.items import fair_shares
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.peers import Peers

#: The items that a period of all channels may hold, and its sampled keys: 12 MB and 2 MB.
_ITEMS = 1_000_000
_SAMPLED_KEYS = 250_000
#: Pooling keeps so many items of a channel, or as many as one window has. That fixes a share to
#: within a thousandth.
_POOLED_ITEMS = 1024
_POOLED_ROWS = 1000


@dataclass
class ReferencePeriod:
    """One profile for each pool of peers, of the channels that were fitted."""

    #: Its first and last window; None if they aren't on this stream's clock.
    windows: tuple[int, int] | None
    #: In order. They are the channels of `pools`.
    channels: Integers
    pools: ProfileStack
    #: By phase: the index of its pool, or -1.
    of_phase: Integers

    @classmethod
    def of(cls, windows: ProfileStack, peers: Peers, channels: Integers, *, dated: bool) -> Self:
        rows = _SAMPLED_KEYS // len(windows.samples.keys) // (len(peers.pools) - 1)
        pools = replace(windows.only(channels), samples=windows.samples)
        pools = pools.pooled(peers.members, peers.pools, sampled=min(rows, _POOLED_ROWS))
        items = _ITEMS * len(channels) // max(windows.width, 1) // len(pools)
        longest = windows.lengths.max(axis=1, initial=_POOLED_ITEMS)
        longest = np.maximum.reduceat(longest[peers.members], peers.pools[:-1])
        limits = np.minimum(longest, fair_shares(pools.lengths, items))
        ends = (windows.first, int(windows.windows[-1])) if dated else None
        return cls(ends, channels, pools.limited(limits), peers.of_columns)

    @property
    def nbytes(self) -> int:
        return self.pools.nbytes

    def places_of(self, channels: Integers) -> Integers:
        """Which of `pools`' channels these are; -1 for one that it lacks."""
        places = self.channels.searchsorted(channels)
        return np.where(np.append(self.channels, -1)[places] == channels, places, -1)

    def matching(self, windows: ProfileStack) -> tuple[Integers, Integers]:
        """The pools of these windows' peers, and the rows that each is the reference of.

        If they have none, that is all of the period.
        """
        pools = self.of_phase[windows.places["phase"]] + 1
        rows = np.bincount(pools, windows.rows).astype(np.int64)
        sizes = self.pools.rows
        met = (pool - 1 for pool in dict.fromkeys(pools.tolist()) if pool and rows[pool])
        found = np.array([pool for pool in met if sizes[pool]], np.int64)
        if len(found):
            return found, rows[found + 1]
        return np.flatnonzero(sizes), sizes[sizes > 0]

    def _restore(self) -> None:
        require_sound(np.all(self.of_phase < len(self.pools)))
        require_sound(self.channels.shape == (self.pools.width,))
