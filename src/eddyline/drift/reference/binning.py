"""The cells that a reference lays over each column."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.summary import require_sound
from eddyline.drift.profiles.keys import Keys, numbers_of
from eddyline.drift.profiles.profile import (
    SAMPLE_ROWS,
    Past,
    Profile,
    Total,
    Weights,
    pooled,
    stacked,
)
from eddyline.drift.reference.histogram import (
    CELLS,
    CHANNEL,
    EDGES,
    FEW_VALUES,
    FIRST,
    GROUPED,
    GROUPS,
    KIND,
    SOURCE,
    WIDTH,
    Kind,
    Tallies,
    count_window,
)

_LAST_KEY = np.uint64(2**64 - 1)


class Known(NamedTuple):
    """The sorted values of each subject's reference, end to end."""

    offsets: Integers
    keys: Keys
    weights: Weights

    def of(self, subject: int) -> tuple[Keys, Weights]:
        start, stop = self.offsets[subject], self.offsets[subject + 1]
        return self.keys[start:stop], self.weights[start:stop]


class Binning:
    """A row for each subject: the event rate, each channel, and some pairs of columns."""

    subjects: Integers
    #: A number's cells end at these quantiles. A category's popular values get a cell each, and the
    #: rest are hashed to the cells left over, as in one row of a count-min sketch.
    edges: Keys
    #: The same, coarser, for tables of pairs.
    groups: Keys
    #: A number's origin and scale; the slope of a category's log distinct count on log rows.
    frames: Floats
    known: Known

    def __init__(self) -> None:
        self.subjects, self.frames = np.zeros((0, 7), np.int64), np.zeros((0, 2))
        self.edges, self.groups = (np.zeros((0, n), np.uint64) for n in (CELLS, GROUPS))
        self.known = Known(*stacked([]))

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def nbytes(self) -> int:
        arrays = (self.subjects, self.edges, self.groups, self.frames, *self.known)
        return sum(array.nbytes for array in arrays)

    def extend(self, subjects: list[tuple[int, int, int, int, int]]) -> None:
        """Each is given as its kind, its channel and source, and the two subjects of a pair."""
        more = ((0, len(subjects)), (0, 0))
        rows = np.array([(*subject, 0, 0) for subject in subjects], np.int64).reshape(-1, 7)
        self.subjects, self.frames = np.vstack([self.subjects, rows]), np.pad(self.frames, more)
        self.edges, self.groups = np.pad(self.edges, more), np.pad(self.groups, more)
        self.known = self.known._replace(offsets=np.pad(self.known.offsets, more[0], "edge"))
        self._restore()

    def lay(self, subjects: list[int], profiles: list[Profile]) -> Known:
        """Fit the cells of these subjects to their reference windows.

        Returns the values that no window has to itself: to each, those are the known ones.
        """
        values = [self.known.of(subject) for subject in range(len(self))]
        shared, pool = list(values), lru_cache(1)(partial(pooled, profiles))
        for subject in subjects:
            kind, channel = self.subjects[subject, [KIND, CHANNEL]]
            if channel < 0:
                continue
            keys, weights, windows = pool(channel)
            edges = groups = keys[:0]
            if kind == Kind.BAND:
                band = np.count_nonzero(self.subjects[:subject, CHANNEL] == channel) - 1
                ranked = np.argsort(-weights, kind="stable")[band * (CELLS - 1) :][: CELLS - 1]
                # A word that only a few windows hold owes its rank to chance.
                edges = np.sort(keys[ranked[2 * windows[ranked] >= windows.max(initial=0)]])
            elif kind != Kind.NUMBER:
                edges, groups = _popular(keys, weights)
                self.frames[subject, 0] = _slope_of_variety(profiles, channel)
                recurs = (
                    windows > 1 if len(profiles) > 1 else weights > _grain(profiles[0], channel)
                )
                values[subject], shared[subject] = (keys, weights), (keys[recurs], weights[recurs])
            elif len(keys):
                edges, groups, self.frames[subject] = _quantiles(keys, weights)
            else:
                self.frames[subject] = 0, 1
            for table, used, marks in ((self.edges, EDGES, edges), (self.groups, GROUPED, groups)):
                table[subject] = _LAST_KEY
                table[subject, : len(marks)], self.subjects[subject, used] = marks, len(marks)
        self.known = Known(*stacked(values))
        return Known(*stacked(shared))

    def tally(self, windows: list[Past], chosen: Integers, known: Known | None = None) -> Tallies:
        """By window and chosen subject."""
        tallies = np.empty((len(windows), len(chosen), WIDTH), np.float32)
        offsets, keys, _ = known or self.known
        cells = self.subjects, self.edges, self.groups, self.frames, offsets, keys
        for index, (_, _, exposure, p) in enumerate(windows):
            items = p.totals, p.offsets, p.keys, p.weights, p.sample
            count_window(p.rows, exposure, *items, *cells, chosen, self._codes, tallies[index])
        return tallies

    def _restore(self) -> None:
        count, arrays = len(self), (self.subjects, self.edges, self.groups, self.frames)
        require_sound([a.shape for a in arrays] == [(count, n) for n in (7, CELLS, GROUPS, 2)])
        require_sound(len(self.known.offsets) == count + 1 and self.subjects.min() >= -1)
        require_sound((self.subjects[:, FIRST:].max(axis=0) < (count, count, CELLS, GROUPS)).all())
        self._codes = np.empty((self.subjects[:, SOURCE].max() + 1, SAMPLE_ROWS + 2), np.uint8)


def _quantiles(keys: Keys, weights: Weights) -> tuple[Keys, Keys, tuple[float, float]]:
    shares = weights.cumsum(dtype=np.float64)
    quantiles = keys[np.searchsorted(shares, np.arange(1, 32) / 32 * shares[-1])]
    # Values beyond the reference's range get a cell on either side.
    edges = np.unique(np.append(quantiles, [keys[0] - np.uint64(1), keys[0], keys[-1]]))
    low, middle, high, least, most = numbers_of(np.append(quantiles[3::12], keys[[0, -1]]))
    return (
        edges,
        np.unique(quantiles[3::4]),
        (middle, high - low or most - least or abs(middle) or 1),
    )


def _popular(keys: Keys, weights: Weights) -> tuple[Keys, Keys]:
    common = np.flatnonzero(weights >= 0.004 * weights.sum())
    ranked = keys[common[np.argsort(-weights[common], kind="stable")][: CELLS - 16]]
    return np.sort(ranked), ranked[: GROUPS - 1 - (len(keys) > GROUPS)]


def _grain(profile: Profile, channel: int) -> float:
    """The most weight that a value seen just once can have: in a lone window, those are the new."""
    if channel >= len(profile.totals):
        return 1.0
    return 1.5 * profile.items(channel)[1].sum() / max(profile.totals[channel, Total.WORTH], 1)


def _slope_of_variety(profiles: list[Profile], channel: int) -> float:
    """Heaps' law: distinct values grow as a power of the rows."""
    totals = np.array([p.totals[channel] for p in profiles if channel < len(p.totals)]).reshape(
        -1, 6
    )
    rows, distinct = totals[totals[:, Total.PRESENT] > 0].T[[Total.PRESENT, Total.DISTINCT]]
    if not len(rows):
        return 0.0
    spread = np.cov(np.log([rows, distinct + FEW_VALUES]), aweights=rows, ddof=0)
    # Where windows hardly differ in size, fall back on how rarely values repeat.
    prior, firmness = distinct.sum() / rows.sum(), 1e-3
    return float(np.clip((spread[0, 1] + firmness * prior) / (spread[0, 0] + firmness), 0, 1))
