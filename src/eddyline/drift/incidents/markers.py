"""The values and crosses that tell an incident's rows from its reference's.

An AWM-Sketch learns to tell two samples apart, and so puts forward what differs with the rest held
equal. Counting the samples then checks each of its heaviest features.
"""

from collections import Counter
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.hashing import MISSING
from eddyline.drift.incidents.sides import Side
from eddyline.drift.incidents.wording import Account
from eddyline.drift.phrases import figures, moved
from eddyline.drift.profiles.keys import LAST_KEY, Keys, numbers_of
from eddyline.drift.profiles.layout import Channel, Layout
from eddyline.drift.profiles.sample import Samples, of_sources, some_rows
from eddyline.drift.reference.targets import TestTargets
from eddyline.features.roles import Role

Mask = NDArray[np.bool_]

#: Each side is a sample of so many rows, from at most so many windows, and is no use with fewer.
_ROWS = 1000
_WINDOWS = 48
_FEWEST_ROWS = 30
#: So many columns are crossed, each by its commonest and its most surprising values.
_COLUMNS = 6
_LEVELS = 5
_FEWEST_ROWS_OF_A_LEVEL = 10
#: So many features are checked. Those that differ by so many standard errors are shown, up to four.
_CHECKED = 12
_SURE = 4
_SHOWN = 4


class Level(NamedTuple):
    """A value or a range of one column, as the keys from `low` to `high`."""

    name: str
    channel: Channel
    low: np.uint64
    high: np.uint64

    def holds(self, keys: Keys) -> Mask:
        return (keys >= self.low) & (keys <= self.high)

    def share_of(self, side: Side) -> float:
        return side.missing if self.high == MISSING else side.shares[self.holds(side.keys)].sum()


def markers(lead: Account, changed: list[int], targets: TestTargets) -> list[str]:
    """Values of the column of an incident's `lead` signal, and crosses with other columns.

    They are of that signal's two periods, and a value has the very shares of its sentence.
    """
    from eddyline.models.linear.awm import AWMSketch

    channels = _columns_to_cross(lead.target, changed, targets)
    if not channels or lead.period is None:
        return []
    before = _sample(lead.period.pools.samples, lead.period.matching(lead.windows)[0], channels)
    during = _sample(lead.windows.samples, np.flatnonzero(lead.windows.rows), channels)
    if min(before.shape[1], during.shape[1]) < _FEWEST_ROWS:
        return []
    order = np.random.default_rng(0).permutation(before.shape[1] + during.shape[1])
    sample = dict(zip(channels, np.hstack([before, during])[:, order], strict=True))
    is_during = order >= before.shape[1]

    levels = (_levels(keys, is_during, c, targets.layout) for c, keys in sample.items())
    if not (first := next(levels)):
        return []
    others = list(chain.from_iterable(levels))
    features: list[tuple[Level, ...]] = [(level,) for level in first]
    features += product(first, others)
    rows_of = {level: level.holds(sample[level.channel]) for level in first + others}
    masks = np.array([rows_of[parts[0]] & rows_of[parts[-1]] for parts in features])
    model = AWMSketch("8KB", learning_rate=0.3, adaptive=True)
    model.partial_fit(masks.T.copy(), is_during)

    found = []
    for index in (int(feature.name) for feature in model.heaviest_features(_CHECKED)):
        parts = features[index]
        if len(parts) > 1:  # a cross must differ even among the rows of either of its parts
            z = min(_z(masks[index][rows_of[p]], is_during[rows_of[p]]) for p in parts)
            shares = masks[index][~is_during].mean(), masks[index][is_during].mean()
        elif lead.sides and targets.channels[lead.target] == [parts[0].channel]:
            z = _z(masks[index], is_during)
            shares = parts[0].share_of(lead.sides.before), parts[0].share_of(lead.sides.during)
        else:
            continue
        if z > _SURE:
            found.append((-z, f"{' & '.join(part.name for part in parts)} {moved(*shares)}"))
    return [words for _, words in sorted(found)[:_SHOWN]]


def _columns_to_cross(lead: int, changed: list[int], targets: TestTargets) -> list[Channel]:
    """The lead signal's column, then those that the incident mentions most, if any."""
    mentions = Counter(
        source for t in changed for c in targets.channels[t] for source in (c.source, c.gate)
    )
    leading = {channel.source for channel in targets.channels[lead]}
    roles = targets.layout.roles
    plain = [c for c in targets.inputs.values() if roles[c.column] == c.role != Role.TEXT]
    plain.sort(key=lambda channel: (channel.source not in leading, -mentions[channel.source]))
    return plain[:_COLUMNS] if plain and mentions[plain[0].source] else []


def _sample(samples: Samples, chosen: Integers, channels: list[Channel]) -> Keys:
    rows = samples.drawn(chosen[:: 1 + len(chosen) // _WINDOWS]).keys
    return of_sources(some_rows(rows, _ROWS), np.array([channel.source for channel in channels]))


def _levels(keys: Keys, is_during: Mask, channel: Channel, layout: Layout) -> list[Level]:
    """A column's few telling values or ranges."""
    name = channel.column
    present = keys[keys != MISSING]
    levels = [Level(f"{name} missing", channel, MISSING, MISSING)] * (len(present) < len(keys))
    if not len(present):
        return levels
    if channel.role == Role.NUMBER:
        present.sort()
        quartiles = present[[len(present) // 4, len(present) * 3 // 4]]
        low, high = figures(*numbers_of(quartiles))
        return [
            *levels,
            Level(f"{name}≤{low}", channel, MISSING + np.uint64(1), quartiles[0]),
            Level(f"{name}>{high}", channel, quartiles[1] + np.uint64(1), LAST_KEY),
        ]
    values, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    surprise = np.abs(np.bincount(places, is_during) - is_during.mean() * counts) / np.sqrt(counts)
    for index in dict.fromkeys([*np.argsort(-counts)[:_LEVELS], *np.argsort(-surprise)[:_LEVELS]]):
        key = values[index]
        is_common = counts[index] >= _FEWEST_ROWS_OF_A_LEVEL and key != MISSING
        if is_common and (value := layout.name(channel.source, int(key))):
            levels.append(Level(f"{name}={value}", channel, key, key))
    return levels


def _z(marked: Mask, is_during: Mask) -> float:
    """Of the difference between the two sides in the share of marked rows."""
    if not len(marked):
        return 0.0
    share = marked.mean()
    side = is_during.mean()
    spread = np.sqrt(share * (1 - share) * side * (1 - side) / len(is_during))
    return float(abs((marked & is_during).mean() - share * side) / spread) if spread else 0.0
