"""The values and crosses that tell an incident's rows from earlier ones.

An AWM-Sketch learns to tell two samples apart, and so puts forward what differs with the rest held
equal. Counting the samples then checks each of its heaviest features.
"""

from collections import Counter
from itertools import chain, product

import numpy as np
from numpy.typing import NDArray

from eddyline.base.hashing import MISSING
from eddyline.drift.incidents.wording import figures, moved
from eddyline.drift.profiles.keys import Keys, numbers_of
from eddyline.drift.profiles.layout import Channel, Layout
from eddyline.drift.profiles.profile import Past, some_rows
from eddyline.drift.reference.targets import TestTargets
from eddyline.features.roles import Role

Mask = NDArray[np.bool_]

_ROWS, _COLUMNS, _LEVELS, _SHOWN = 1000, 6, 5, 4


def markers(
    before: list[Past], after: list[Past], changed: list[int], subjects: TestTargets
) -> list[str]:
    """Values of the `changed` subjects' columns, and the main one's crosses with other columns."""
    from eddyline.models.linear.awm import AWMSketch

    layout = subjects.layout
    mentions = Counter(
        source for s in changed for c in subjects.channels[s] for source in (c.source, c.gate)
    )
    plain = (c for c in subjects.inputs.values() if layout.roles[c.column] == c.role != Role.TEXT)
    channels = sorted(plain, key=lambda channel: -mentions[channel.source])[:_COLUMNS]
    if not channels or not mentions[channels[0].source]:
        return []
    sides = [_sample(windows, channels) for windows in (before, after)]
    if min(side.shape[1] for side in sides) < 30:
        return []
    order = np.random.default_rng(0).permutation(sides[0].shape[1] + sides[1].shape[1])
    sample, later = np.hstack(sides)[:, order], order >= sides[0].shape[1]
    levels = [_levels(keys, later, c, layout) for keys, c in zip(sample, channels, strict=True)]
    values = {name: mask for column in levels for name, mask in column.items()}
    own = (column for column, c in zip(levels, channels, strict=True) if mentions[c.source])
    features: list[tuple[str, ...]] = [(name,) for column in own for name in column]
    features += product(levels[0], chain(*levels[1:]))
    if not features:
        return []
    masks = np.array([values[parts[0]] & values[parts[-1]] for parts in features])
    model = AWMSketch("8KB", learning_rate=0.3, adaptive=True).partial_fit(masks.T.copy(), later)
    found = []
    for index in (int(feature.name) for feature in model.heaviest_features(12)):
        parts = features[index]
        # A cross must differ even among the rows of either of its parts.
        within = [values[part] for part in parts] if len(parts) > 1 else [np.ones_like(later)]
        if (z := min(_z(masks[index][rows], later[rows]) for rows in within)) > 4:
            shares = (masks[index][side].mean() for side in (~later, later))
            found.append((-z, f"{' & '.join(parts)} {moved(*shares)}"))
    return [words for _, words in sorted(found)[:_SHOWN]]


def _sample(windows: list[Past], channels: list[Channel]) -> Keys:
    sources = np.array([channel.source for channel in channels])
    windows = [window for window in windows if window.profile.rows]
    windows = windows[:: 1 + len(windows) // 48]
    rows = [np.empty((len(sources), 0), np.uint64), *(w.profile.sampled(sources) for w in windows)]
    return some_rows(np.hstack(rows), _ROWS)


def _levels(keys: Keys, later: Mask, channel: Channel, layout: Layout) -> dict[str, Mask]:
    """A column's few telling values or ranges, by name."""
    name, present = channel.column, keys != MISSING
    levels = {} if present.all() else {f"{name} missing": ~present}
    if not present.any():
        return levels
    if channel.role == Role.NUMBER:
        low, high = np.sort(keys[present])[[present.sum() // 4, present.sum() * 3 // 4]]
        texts = figures(*numbers_of(np.array([low, high])))
        return levels | {
            f"{name}≤{texts[0]}": present & (keys <= low),
            f"{name}>{texts[1]}": keys > high,
        }
    values, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    surprise = np.abs(np.bincount(places, later) - later.mean() * counts) / np.sqrt(counts)
    for index in (*np.argsort(-counts)[:_LEVELS], *np.argsort(-surprise)[:_LEVELS]):
        if (
            counts[index] >= 10
            and values[index] != MISSING
            and (value := layout.name(channel.source, int(values[index])))
        ):
            levels[f"{name}={value}"] = places == index
    return levels


def _z(marked: Mask, later: Mask) -> float:
    """Of the difference between the two sides in the share of marked rows."""
    share, side = marked.mean(), later.mean()
    spread = np.sqrt(share * (1 - share) * side * (1 - side) / len(later))
    return float(abs((marked & later).mean() - share * side) / spread) if spread else 0.0
