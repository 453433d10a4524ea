"""A window with too many rows to count exactly: it is sketched a block at a time."""

from dataclasses import dataclass

import numpy as np

from eddyline.base.arrays import Records
from eddyline.base.summary import require_sound
from eddyline.drift.profiles.counting import Holds, gathered, worth_of_values
from eddyline.drift.profiles.items import NOTHING, Items, Weighted, offsets_of
from eddyline.drift.profiles.keyed_rows import KeyedRows
from eddyline.drift.profiles.keys import Keys, Record, keys_of, numbers_of
from eddyline.drift.profiles.profile import PRECISION, Profile
from eddyline.drift.profiles.sample import Samples, side_by_side
from eddyline.drift.profiles.totals import TOTALS, chosen_totals, pooled_totals
from eddyline.sketches import KLL, HyperLogLog, Moments, SpaceSaving

#: The size of a sketch: enough that its error is below the least effect that is reported.
_SKETCHED_VALUES = 2048
_SKETCHED_WORDS = 8192

#: What came before and a new block, as the members of one pool.
_BOTH = np.arange(2), np.array([0, 2])


@dataclass
class ChannelSketches:
    """One channel of a large window."""

    numbers: tuple[KLL, Moments] | None = None
    values: tuple[SpaceSaving, HyperLogLog] | None = None

    @property
    def nbytes(self) -> int:
        return sum(sketch.nbytes for sketch in self.numbers or self.values or ())

    def update(self, keys: Keys, holds: Holds, seed: int) -> None:
        if holds == Holds.NUMBERS:
            self.numbers = self.numbers or (KLL(_SKETCHED_VALUES, seed), Moments())
            numbers = numbers_of(keys)
            for sketch in self.numbers:
                sketch.update(numbers)
            return
        if self.values is None:
            capacity = _SKETCHED_WORDS if holds == Holds.WORDS else _SKETCHED_VALUES
            self.values = SpaceSaving(capacity, unbiased=True), HyperLogLog(PRECISION)
        for counter in self.values:
            counter.update_hashes(keys)

    def read(self, totals: Record) -> Weighted:
        """The channel's items. Completes its totals, which have their counts."""
        present = float(totals["present"])
        if self.numbers and present:
            quantiles, moments = self.numbers
            totals["mean"] = moments.mean
            totals["squares"] = np.nan_to_num(moments.variance) * (present - 1)
            # A rank's variance in a sample of n is at most 1 / 4n.
            totals["worth"] = 1 / (1 / present + 4 * quantiles.error**2)
            values, weights = quantiles.items()
            keys, places = np.unique(keys_of(values), return_inverse=True)
            return Weighted(keys, np.bincount(places, weights).astype(np.float32))
        if self.values and present:
            frequent, distinct = self.values
            keys, counts = frequent.items()
            totals["distinct"] = distinct.estimate() if frequent.error else len(keys)
            worth: float = worth_of_values(present, float(frequent.count))
            totals["worth"] = 1 / (1 / worth + frequent.error / frequent.count)
            order = np.argsort(keys)
            return Weighted(keys[order], counts[order].astype(np.float32))
        return NOTHING


class LargeWindow:
    """The rows so far, a sample of them, and each channel's totals and sketches."""

    rows: int
    _sample: Keys
    _totals: Records
    _sketches: list[ChannelSketches]

    def __init__(self) -> None:
        self.rows = 0
        self._sample = np.zeros((0, 0), np.uint64)
        self._totals = np.zeros(0, TOTALS)
        self._sketches = []

    @property
    def nbytes(self) -> int:
        return self._sample.nbytes + sum(sketches.nbytes for sketches in self._sketches)

    def add(self, rows: KeyedRows, start: int, stop: int, plan: Records, seed: int) -> None:
        """Take one block of rows."""
        keys, totals = gathered(rows, plan, np.array([start, stop]), np.arange(len(plan)))
        sizes = np.array([self.rows, stop - start])
        earlier = chosen_totals(self._totals[None], np.arange(len(plan)), sizes[:1])
        for index, (source, gate, _, holds) in enumerate(plan.tolist()):
            if index == len(self._sketches):
                self._sketches.append(ChannelSketches())
                earlier["rows"][0, index] *= gate < 0
            values = keys[index]
            if holds == Holds.WORDS:
                offsets, words = rows.words_of(source)
                values = words[offsets[start] : offsets[stop]]
            self._sketches[index].update(values, holds, seed)
        self._totals = pooled_totals(np.concatenate([earlier, totals]), *_BOTH)[0]
        both = side_by_side([self._sample, rows.keys[:, start:stop]])
        offsets = offsets_of(np.array([self._sample.shape[1], stop - start]))
        self._sample = Samples(offsets, both).pooled(sizes, *_BOTH).keys
        self.rows += stop - start

    def profile(self) -> Profile:
        items = Items.stacked(map(ChannelSketches.read, self._sketches, self._totals))
        counters = enumerate(sketches.values for sketches in self._sketches)
        distinct = {channel: pair[1] for channel, pair in counters if pair and pair[0].error}
        return Profile(self.rows, self._totals, items, self._sample, distinct)

    def _restore(self) -> None:
        require_sound(self._totals.dtype == TOTALS and len(self._totals) == len(self._sketches))
