"""The values of a reference's windows: the "before" of effect sizes, sentences and evidence."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.summary import require_sound
from eddyline.drift.profiles.profile import ClosedWindow, Profile, pooled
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
    """One profile for each pool of peers. Only the channels that were fitted have their values."""

    #: Its first and last window; None if they aren't on this stream's clock.
    windows: tuple[int, int] | None
    profiles: list[Profile]
    #: By phase: the index of its profile, or -1.
    of_phase: Integers

    @classmethod
    def of(
        cls, windows: list[ClosedWindow], peers: Peers, channels: list[int], *, dated: bool
    ) -> Self:
        profiles = []
        for pool in peers.pools:
            parts = [windows[place].profile for place in pool.tolist()]
            profile = pooled(parts, channels)
            items = _ITEMS * len(channels) // max(len(profile.totals), 1) // len(peers.pools)
            longest = max(part.items.lengths.max(initial=_POOLED_ITEMS) for part in parts)
            limit = min(int(longest), profile.items.fair_share(items))
            rows = min(_SAMPLED_KEYS // len(profile.sample) // len(peers.pools), _POOLED_ROWS)
            profiles.append(profile.limited(limit, rows))
        ends = (windows[0].window, windows[-1].window) if dated else None
        return cls(ends, profiles, peers.of_columns)

    @property
    def nbytes(self) -> int:
        return sum(profile.nbytes for profile in self.profiles)

    def at(self, phase: int) -> Profile | None:
        index = self.of_phase.item(phase)
        return self.profiles[index] if index >= 0 else None

    def matching(self, windows: list[ClosedWindow]) -> list[tuple[Profile, int]]:
        """The peers of these windows, each with the rows that it is the reference of.

        If they have none, that is all of the period.
        """
        rows: Counter[int] = Counter()
        for window in windows:
            rows[self.of_phase.item(window.phase)] += window.profile.rows
        found = [(self.profiles[index], count) for index, count in rows.items() if index >= 0]
        found = [(profile, count) for profile, count in found if profile.rows and count]
        return found or [(profile, profile.rows) for profile in self.profiles if profile.rows]

    def _restore(self) -> None:
        require_sound(np.all(self.of_phase < len(self.profiles)))
