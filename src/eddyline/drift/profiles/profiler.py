"""Making the profile of the open window."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers, Records
from eddyline.base.options import Columns, Watching
from eddyline.base.summary import require_sound
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.counting import count_runs, gather, worth_of_values
from eddyline.drift.profiles.inference import infer_layout
from eddyline.drift.profiles.items import NOTHING, Items, Weighted
from eddyline.drift.profiles.keys import Keys, Record, keys_of, numbers_of, write_scores
from eddyline.drift.profiles.layout import KeyedRows, Layout
from eddyline.drift.profiles.profile import (
    PRECISION,
    SAMPLE_ROWS,
    Profile,
    pooled_sample,
    some_rows,
)
from eddyline.drift.profiles.totals import TOTALS, padded_totals, pooled_totals
from eddyline.features.roles import Role
from eddyline.sketches import KLL, HyperLogLog, Moments, SpaceSaving

if TYPE_CHECKING:
    from eddyline.drift.profiles.series import Profiles

#: Windows up to this many rows are counted exactly. Longer ones are sketched a block at a time.
BLOCK = 4096

#: The size of a sketch: enough that its error is below the least effect that is reported.
_SKETCHED_VALUES = 2048
_SKETCHED_WORDS = 8192


@dataclass
class ChannelSketches:
    """One channel of a large window."""

    numbers: tuple[KLL, Moments] | None = None
    values: tuple[SpaceSaving, HyperLogLog] | None = None

    @property
    def nbytes(self) -> int:
        return sum(sketch.nbytes for sketch in self.numbers or self.values or ())

    def update(self, keys: Keys, role: Role, seed: int) -> None:
        if role == Role.NUMBER:
            self.numbers = self.numbers or (KLL(_SKETCHED_VALUES, seed), Moments())
            numbers = numbers_of(keys)
            for sketch in self.numbers:
                sketch.update(numbers)
            return
        if self.values is None:
            capacity = _SKETCHED_WORDS if role == Role.TEXT else _SKETCHED_VALUES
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


class Profiler:
    """Takes the rows of one window after another, and gives each one's `Profile`.

    Rows wait in a block. Most windows never fill it, and cost one sort and one pass.
    """

    layout: Layout
    seed: int
    _block: Keys
    _filled: int
    _words: dict[int, list[Keys]]
    #: What has left the block: its rows, a sample of them, and each channel's totals and sketches.
    _spilled: int
    _sample: Keys
    _totals: Records
    _sketches: list[ChannelSketches]

    def __init__(self, layout: Layout, seed: int = 0) -> None:
        self.layout = layout
        self.seed = seed
        self._block = np.zeros((len(layout.sources), BLOCK), np.uint64)
        self._filled = 0
        self._words = {}
        self._forget_spilled()

    @classmethod
    def infer(
        cls,
        roles: dict[str, Role],
        calendar: Calendar,
        sample: pa.Table,
        watching: Watching,
        *,
        times: Integers | None = None,
        columns: Columns = Columns(),
        reserved: Iterable[str] = (),
        score: str | None = "score",
        seed: int = 0,
        reference: "Profiles | None" = None,
    ) -> Self:
        """A profiler for the stream that begins with `sample`.

        Parameters
        ----------
        roles
            What each column is.
        calendar
            The stream's windows.
        sample
            Its first rows.
        watching
            The segment and the rules to watch.
        times
            The times of `sample`, to find the columns that they determine.
        columns
            Which of the columns that appear later are wanted.
        reserved
            The columns that have another job, such as the label and the time.
        score
            What scores are called, or None if there will be none.
        seed
            For the sketches of large windows.
        reference
            Saved profiles, whose reading of each column is then followed.
        """
        layout = Layout(columns, score or "score")
        layout.reserve(reserved)
        like = reference.layout if reference else None
        infer_layout(layout, roles, calendar, sample, times, watching.segment, like)
        layout.set_rules(watching.rule, sample)
        if like and score:
            layout.add_outputs(like.outputs)
        return cls(layout, seed)

    @property
    def rows(self) -> int:
        """How many rows the open window has."""
        return self._spilled + self._filled

    @property
    def nbytes(self) -> int:
        words = (part for parts in self._words.values() for part in parts)
        held: tuple[Any, ...] = (self.layout, self._block, self._sample, *self._sketches, *words)
        return sum(part.nbytes for part in held)

    def update(self, rows: KeyedRows, start: int, stop: int, scores: Floats | None = None) -> None:
        """Add rows to the open window. `scores` has a row for each of them."""
        self._widen()
        if scores is not None and scores.size:
            scores = np.require(scores, np.float64, ["C", "W"])
            self.layout.add_outputs(scores.shape[1])
        first = start
        while start < stop:
            if self._filled == BLOCK:
                self._spill()
            end = min(stop, start + BLOCK - self._filled)
            filled = self._filled + end - start
            self._block[: len(rows.keys), self._filled : filled] = rows.keys[:, start:end]
            if scores is not None and scores.size:
                write_scores(scores[start - first : end - first], self._block, self._filled)
            for source, words in rows.words.items():
                held = words.keys[words.offsets[start] : words.offsets[end]]
                self._words.setdefault(source, []).append(held.copy())
            self._filled = filled
            start = end

    def close(self) -> Profile:
        """The profile of the rows since the last one."""
        self._widen()
        profile = self._sketched() if self._spilled else self._counted()
        self._filled = 0
        self._words = {}
        return profile

    def _widen(self) -> None:
        """Make room for the sources that the layout has gained."""
        if more := len(self.layout.sources) - len(self._block):
            self._block = np.pad(self._block, ((0, more), (0, 0)))
            self._sample = np.pad(self._sample, ((0, more), (0, 0)))

    def _gathered(self) -> tuple[Keys, Records]:
        plan = self.layout.plan
        keys = np.empty((len(plan), self._filled), np.uint64)
        totals = np.zeros(len(plan), TOTALS)
        gather(self._block, plan, keys, totals)
        return keys, totals

    def _counted(self) -> Profile:
        rows = self._filled
        keys, totals = self._gathered()
        keys.sort()
        ends = np.arange(1, len(keys) + 1) * rows
        if self._words:
            parts = [self._words_of(channel, row) for channel, row in enumerate(keys)]
            keys = np.concatenate([np.sort(part) for part in parts])
            ends = np.cumsum([len(part) for part in parts])
        items = count_runs(keys.ravel(), ends, self.layout.plan, totals)
        return Profile(rows, totals, items, some_rows(self._block[:, :rows], SAMPLE_ROWS).copy())

    def _sketched(self) -> Profile:
        self._spill()
        totals = self._totals
        items = Items.stacked(map(ChannelSketches.read, self._sketches, totals))
        counters = enumerate(sketches.values for sketches in self._sketches)
        distinct = {channel: pair[1] for channel, pair in counters if pair and pair[0].error}
        profile = Profile(self._spilled, totals, items, self._sample, distinct)
        self._forget_spilled()
        return profile

    def _spill(self) -> None:
        keys, totals = self._gathered()
        earlier = padded_totals(self._totals, len(totals), self._spilled)
        for index, channel in enumerate(self.layout.channels):
            if index == len(self._sketches):
                self._sketches.append(ChannelSketches())
                earlier["rows"][index] *= channel.gate < 0
            words_or_keys = self._words_of(index, keys[index])
            self._sketches[index].update(words_or_keys, channel.role, self.seed)
        self._totals = pooled_totals([earlier, totals])
        block = self._block[:, : self._filled]
        self._sample = pooled_sample([(self._sample, self._spilled), (block, self._filled)])
        self._spilled += self._filled
        self._filled = 0
        self._words = {}

    def _forget_spilled(self) -> None:
        self._spilled = 0
        self._sample = self._block[:, :0].copy()
        self._totals = np.zeros(0, TOTALS)
        self._sketches = []

    def _words_of(self, index: int, otherwise: Keys) -> Keys:
        channel = self.layout.channels[index]
        if channel.role != Role.TEXT:
            return otherwise
        return np.concatenate([otherwise[:0], *self._words.get(channel.source, ())])

    def _restore(self) -> None:
        require_sound(self._block.shape[1:] == (BLOCK,) and 0 <= self._filled <= BLOCK)
        require_sound(len(self._block) <= len(self.layout.sources))
        require_sound(self._totals.dtype == TOTALS and len(self._totals) == len(self._sketches))
