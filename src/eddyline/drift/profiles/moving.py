"""A profile under another layout, which has other columns or reads some of them otherwise."""

import numpy as np
import pyarrow as pa

from eddyline.base.hashing import MISSING, hash_values
from eddyline.drift.profiles.items import Items, offsets_of
from eddyline.drift.profiles.keys import Keys
from eddyline.drift.profiles.layout import KeySource, Layout
from eddyline.drift.profiles.profile import Profile


class Mover:
    """Copies profiles from one layout to another."""

    def __init__(self, old: Layout, new: Layout) -> None:
        channels = {old.identity(channel): index for index, channel in enumerate(old.channels)}
        sources = {source: index for index, source in enumerate(old.sources)}
        self._channels = np.array([channels.get(new.identity(c), -1) for c in new.channels], int)
        self._sources = np.array([sources.get(source, -1) for source in new.sources])
        self._gated = np.array([channel.gate >= 0 for channel in new.channels], bool)
        self._source_of_channel = new.plan["source"]
        self._respellings = {
            new.sources.index(KeySource("column", name)): _respellings(name, old, new)
            for name in old.value_names.keys() & new.value_names.keys()
            if new.watched[name].reading.flag and not old.watched[name].reading.flag
        }

    def __call__(self, profile: Profile) -> Profile:
        """Early profiles lack the channels that were added later."""
        channels = np.where(self._channels < len(profile.totals), self._channels, -1)
        moved = profile.taken(channels, self._sources, self._gated)
        for source, respellings in self._respellings.items():
            self._respell(moved, source, respellings)
        return moved

    def _respell(self, profile: Profile, source: int, respellings: dict[int, int]) -> None:
        """Give `yes` and `Y` the key of `true`."""
        items = profile.items
        own = (self._source_of_channel == source).repeat(items.lengths)
        keys = np.where(own, _mapped(items.keys, respellings), items.keys)
        # Each key alone is in order. Each channel's make a pool, with a -1 in case it has none.
        singles = Items(np.arange(len(keys) + 1), keys, items.weights)
        members = np.insert(np.arange(len(keys)), items.offsets[:-1], -1)
        profile.items = singles.pooled(members, offsets_of(items.lengths + 1))
        profile.sample[source] = _mapped(profile.sample[source], respellings)


def _respellings(name: str, old: Layout, new: Layout) -> dict[int, int]:
    """The key under `new` of each of a column's common values."""
    names = old.value_names[name].common
    keys = hash_values(new.watched[name].reading.text(pa.array(names.values(), pa.string())))
    pairs = zip(names, keys.tolist(), strict=True)
    return {was: key for was, key in pairs if key not in (was, MISSING)}


def _mapped(keys: Keys, mapping: dict[int, int]) -> Keys:
    mapped = keys.copy()
    for old, new in mapping.items():
        mapped[keys == old] = new
    return mapped
