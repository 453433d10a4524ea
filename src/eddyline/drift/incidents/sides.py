"""One column before and during a change: the source of its sentence, effect sizes and evidence."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.hashing import MISSING
from eddyline.drift.incidents.records import Effect
from eddyline.drift.phrases import figures
from eddyline.drift.profiles.keys import Keys, Record, numbers_of, tolerance
from eddyline.drift.profiles.stack import ProfileStack
from eddyline.drift.reference.effects import Compared, effect_sizes
from eddyline.drift.reference.expectation import Reference

_DECILES = np.arange(1, 10) / 10


class Side(NamedTuple):
    """A column's values in one period. Shares are of all rows; for words, of all words."""

    keys: Keys
    shares: Floats
    missing: float
    #: Of one window, and one channel.
    profile: ProfileStack

    @classmethod
    def of(cls, profile: ProfileStack, *, are_words: bool) -> "Side":
        totals = profile.totals[0, 0]
        missing = 1 - totals["present"] / totals["rows"] if totals["rows"] else 0.0
        missing = 0.0 if are_words else float(missing)
        weights = profile.items.weights.astype(np.float64)
        shares = weights / (weights.sum() or 1) * (1 - missing)
        return cls(profile.items.keys, shares, missing, profile)

    @property
    def totals(self) -> Record:
        return self.profile.totals[0, 0]

    @property
    def compared(self) -> Compared:
        return Compared(self.profile.totals[0], self.profile.items, np.zeros(1, np.int64))

    @property
    def mean(self) -> float:
        return float(self.totals["mean"])

    @property
    def deviation(self) -> float:
        totals = self.totals
        return float(np.sqrt(totals["squares"] / totals["present"])) if totals["present"] else 0.0


class Bins(NamedTuple):
    """Values or ranges by name, and the share of each on either side."""

    names: list[str]
    before: Floats
    during: Floats


class Values(NamedTuple):
    """Each value of either side of a category, and its share on each."""

    keys: Keys
    before: Floats
    during: Floats
    #: Whether no window of the reference had it.
    is_new: NDArray[np.bool_]

    @property
    def movement(self) -> Floats:
        """Hellinger's, which makes more of a rare value's change than its difference would."""
        return np.abs(np.sqrt(self.during) - np.sqrt(self.before))


class Sides:
    """A target's channel in some windows, and in their peers in its reference."""

    def __init__(
        self, reference: Reference, target: int, windows: ProfileStack, *, are_words: bool
    ) -> None:
        channels = reference.binning.targets["channel"]
        channel = channels[target : target + 1]
        during = windows.only(channel).pooled()
        before = during.scaled(np.zeros(1))
        if period := reference.period(target):
            pools, rows = period.matching(windows)
            if len(pools):
                peers = period.pools.only(period.places_of(channel)).take(pools)
                before = peers.scaled(rows / peers.rows).pooled()
        self.before = Side.of(before, are_words=are_words)
        self.during = Side.of(during, are_words=are_words)
        # A text's words are kept by the first target of its channel.
        self._known = reference.binning.known.of(int(np.argmax(channels == channel))).keys

    @property
    def have_values(self) -> bool:
        return bool(self.before.shares.any() and self.during.shares.any())

    @cached_property
    def effect(self) -> Effect | None:
        if not self.have_values:
            return None
        sizes = effect_sizes(self.during.compared, self.before.compared)
        return Effect.of(list(sizes[0].item()))

    @cached_property
    def values(self) -> Values:
        both = np.concatenate([self.before.keys, self.during.keys])
        # Asking for the first places gets a stable sort, which merely merges the two.
        keys, _, places = np.unique(both, return_index=True, return_inverse=True)
        before, during = np.zeros((2, len(keys)))
        before[places[: len(self.before.keys)]] = self.before.shares
        during[places[len(self.before.keys) :]] = self.during.shares
        is_new = before == 0
        unknown = keys[is_new]
        is_new[is_new] = (
            np.append(self._known, MISSING)[self._known.searchsorted(unknown)] != unknown
        )
        return Values(keys, before, during, is_new)

    @cached_property
    def ranges(self) -> Bins:
        """About ten ranges that share a number's reference evenly, and those beyond it."""
        ruler = self.before if self.before.shares.any() else self.during
        if not ruler.shares.any():
            return Bins([], np.empty(0), np.empty(0))
        numbers = numbers_of(ruler.keys)
        running = ruler.shares.cumsum()
        deciles = numbers[np.searchsorted(running, _DECILES * running[-1])]
        least = float(ruler.totals["least"])
        ends = np.unique([*deciles, ruler.totals["most"]])
        slack: list[float] = [tolerance(end, ruler.deviation) for end in (least, *ends.tolist())]
        edges = np.maximum.accumulate(
            [np.nextafter(least - slack[0], -np.inf), *(ends + slack[1:])]
        )
        before, during = (
            np.bincount(np.searchsorted(edges, numbers_of(side.keys)), side.shares, len(edges) + 1)
            for side in (self.before, self.during)
        )
        lowest, *texts = figures(least, *ends)
        seen = numbers_of(self.values.keys)
        distinct = np.bincount(np.searchsorted(edges, seen), minlength=len(edges) + 1)
        names = [f"below {lowest}"]
        for place, text in enumerate(texts):
            start = f"over {texts[place - 1]}" if place else f"from {lowest}"
            is_one_value = distinct[place + 1] == 1 or (not place and text == lowest)
            names.append(f"at {text}" if is_one_value else f"{start} up to {text}")
        return Bins([*names, f"above {texts[-1]}"], before.astype(float), during.astype(float))
