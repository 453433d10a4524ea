"""The cells that a reference lays over each column."""

from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers, Records
from eddyline.base.summary import require_sound
from eddyline.drift.profiles.items import Items, Weighted, Weights
from eddyline.drift.profiles.keys import LAST_KEY, Keys, Record, keys_of, numbers_of, tolerance
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.histogram import (
    CELLS,
    FEW_VALUES,
    GROUPS,
    HISTOGRAM,
    TARGET,
    Counted,
    TargetKind,
    count_windows,
    group_rows,
)

#: A number's cells end at these shares of its reference, and its groups at every eighth.
_QUANTILES = np.arange(1, 32) / 32
_EIGHTHS = slice(3, None, 4)
#: A category's value gets a cell if it has this share of the rows, while so many stay for the rest.
_POPULAR = 0.004
_HASHED_CELLS = 16
#: How much a prior on the slope of Heaps' law weighs, as a variance of log rows.
_PRIOR_FIRMNESS = 1e-3


class NewTarget(NamedTuple):
    kind: TargetKind
    channel: int = -1
    source: int = -1
    first: int = -1
    second: int = -1


class _Seen:
    """A channel's values in a reference, and its totals in each window that has any."""

    def __init__(self, windows: ProfileStack, channel: int) -> None:
        own = windows.only(np.array([channel]))
        self._items = own.items
        self.values = own.items.pooled().of(0)
        self.totals = own.totals.compress(own.totals["present"].ravel() > 0)

    @cached_property
    def windows(self) -> Weights:
        """In how many windows each value was."""
        return self._items._replace(weights=np.ones_like(self._items.weights)).pooled().weights


class Binning:
    """The targets of the tests, each with its cells: the event rate, channels, and some pairs."""

    #: See `TARGET`.
    targets: Records
    #: By target: the values that a category's reference has seen.
    known: Items

    def __init__(self) -> None:
        self.targets = np.zeros(0, TARGET)
        self.known = Items.stacked([])

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def nbytes(self) -> int:
        return self.targets.nbytes + self.known.nbytes

    def extend(self, targets: list[NewTarget]) -> None:
        added = np.zeros(len(targets), TARGET)
        for field, values in zip(NewTarget._fields, zip(*targets, strict=True), strict=False):
            added[field] = values
        self.targets = np.concatenate([self.targets, added])
        offsets = np.pad(self.known.offsets, (0, len(targets)), "edge")
        self.known = self.known._replace(offsets=offsets)
        self._restore()

    def lay(self, targets: list[int], windows: ProfileStack) -> Items:
        """Fit the cells of these targets to their reference windows.

        Returns the values that no window has to itself: to each, those are the known ones.
        """
        known = [self.known.of(target) for target in range(len(self))]
        recurring = list(known)
        seen_in = lru_cache(1)(partial(_Seen, windows))  # a text's targets share a channel
        for index in targets:
            target = self.targets[index]
            channel = int(target["channel"])
            if channel < 0:
                continue
            seen = seen_in(channel)
            if target["kind"] == TargetKind.NUMBER:
                _lay_number(target, seen.values, seen.totals)
            elif target["kind"] == TargetKind.BAND:
                band = np.count_nonzero(self.targets["channel"][:index] == channel) - 1
                _lay_band(target, seen, int(band))
            else:
                _lay_category(target, seen.values, seen.totals)
                known[index] = seen.values
                recurring[index] = _recurring(seen, len(windows))
        self.known = Items.stacked(known)
        return Items.stacked(recurring)

    def histograms(
        self, windows: ProfileStack, chosen: Integers, known: Items | None = None
    ) -> Records:
        """By window and chosen target. `known` stands in for the values that were seen."""
        targets = self.targets
        offsets, sample = windows.samples
        rows = slice(offsets[0], offsets[-1])
        codes = np.empty((self._sources, rows.stop - rows.start), np.uint8)
        for side in set(self.sides[chosen].ravel().tolist()) - {-1}:
            source = targets["source"][side]
            if source < len(sample):
                group_rows(sample[source, rows], targets[side], codes[source])
            else:  # a column that hadn't appeared yet
                codes[source] = CELLS
        counted = Counted(
            windows.places, windows.totals, windows.items, offsets - rows.start, codes
        )
        histograms = np.empty((len(windows), len(chosen)), HISTOGRAM)
        count_windows(counted, targets, known or self.known, chosen, histograms)
        return histograms

    def _restore(self) -> None:
        targets = self.targets
        require_sound(targets.dtype == TARGET and targets.ndim == 1)
        self.known.require_sound(len(self))
        limits = {"first": len(self), "second": len(self), "edge_count": CELLS}
        for field, limit in (limits | {"group_count": GROUPS, "kind": len(TargetKind)}).items():
            require_sound(((targets[field] >= -1) & (targets[field] < limit)).all())
        self._sources = targets["source"].max() + 1
        #: By target: the two that make it a pair, or -1.
        self.sides = np.column_stack([targets["first"], targets["second"]])


def _mark(target: Record, edges: Keys, groups: Keys) -> None:
    target["edges"] = target["groups"] = LAST_KEY
    target["edges"][: len(edges)] = edges
    target["groups"][: len(groups)] = groups
    target["edge_count"] = len(edges)
    target["group_count"] = len(groups)


def _lay_number(target: Record, values: Weighted, totals: Records) -> None:
    if not len(values.keys):
        _mark(target, values.keys, values.keys)
        target["origin"] = 0
        target["scale"] = 1
        return
    running = values.weights.cumsum(dtype=np.float64)
    quantiles = numbers_of(values.keys[np.searchsorted(running, _QUANTILES * running[-1])])
    low, middle, high = quantiles[_EIGHTHS][::3]
    least = totals["least"].min()
    most = totals["most"].max()
    spread = high - low or most - least
    # An edge lies just past its value, which may then move by a hair and keep its cell. Values
    # beyond the reference's range get a cell on either side.
    below = keys_of(np.array([least - tolerance(least, spread)])) - np.uint64(1)
    edges = _just_past(np.array([least, *quantiles, most]), spread)
    _mark(target, np.union1d(below, edges), _just_past(quantiles[_EIGHTHS], spread))
    target["origin"] = middle
    target["scale"] = spread or abs(middle) or 1
    target["least"] = least
    target["most"] = most


def _just_past(numbers: Floats, spread: float) -> Keys:
    return np.unique(keys_of(np.array([x + tolerance(x, spread) for x in numbers.tolist()])))


def _lay_band(target: Record, seen: _Seen, band: int) -> None:
    ranked = np.argsort(-seen.values.weights, kind="stable")[band * (CELLS - 1) :][: CELLS - 1]
    # A word that only a few windows hold owes its rank to chance.
    steady = ranked[2 * seen.windows[ranked] >= seen.windows.max(initial=0)]
    words = np.sort(seen.values.keys[steady])
    _mark(target, words, words[:0])


def _lay_category(target: Record, values: Weighted, totals: Records) -> None:
    keys, weights = values
    common = np.flatnonzero(weights >= _POPULAR * weights.sum())
    ranked = keys[common[np.argsort(-weights[common], kind="stable")][: CELLS - _HASHED_CELLS]]
    hashed_groups = 2 if len(keys) > GROUPS else 1
    _mark(target, np.sort(ranked), ranked[: GROUPS - hashed_groups])
    target["heaps_slope"] = _heaps_slope(totals)


def _recurring(seen: _Seen, windows: int) -> Weighted:
    """The values of several windows or, if there is only one, those of several rows."""
    keys, weights = seen.values
    recurs = seen.windows > 1
    if windows == 1 and len(keys):
        one_row = weights.sum() / max(seen.totals["worth"][0], 1)
        recurs = weights > 1.5 * one_row  # midway between one row and two
    return Weighted(keys[recurs], weights[recurs])


def _heaps_slope(totals: Records) -> float:
    """Heaps' law: distinct values grow as a power of the rows."""
    if not len(totals):
        return 0.0
    rows = totals["present"]
    distinct = totals["distinct"]
    logs = np.log([rows, distinct + FEW_VALUES])
    shares = rows / rows.sum()
    logs -= (logs @ shares)[:, None]
    variance, covariance = logs @ (shares * logs[0])
    # Where windows hardly differ in size, fall back on how rarely values repeat.
    prior = distinct.sum() / rows.sum()
    slope = (covariance + _PRIOR_FIRMNESS * prior) / (variance + _PRIOR_FIRMNESS)
    return float(np.clip(slope, 0, 1))
