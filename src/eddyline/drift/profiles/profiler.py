"""Making the profile of the open window."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import find_column
from eddyline.base.hashing import MISSING
from eddyline.base.jit import jit
from eddyline.base.options import Columns, Watching
from eddyline.base.summary import require_sound
from eddyline.drift.calendar import Calendar, wall_clock
from eddyline.drift.profiles.keys import Keys, keys_of, number_of, numbers_of, write_scores
from eddyline.drift.profiles.layout import KeyedRows, Layout, common_values
from eddyline.drift.profiles.profile import (
    PRECISION,
    SAMPLE_ROWS,
    Profile,
    Total,
    Weights,
    merged_samples,
    some_rows,
    stacked,
)
from eddyline.drift.profiles.time_derived import clockwork_columns
from eddyline.features.roles import Role
from eddyline.sketches import KLL, HyperLogLog, Moments, SpaceSaving

#: Windows up to this many rows are counted exactly. Longer ones are sketched a block at a time.
BLOCK = 4096


@dataclass
class _Sketches:
    """One channel of a large window."""

    rows: int = 0
    present: int = 0
    numbers: tuple[KLL, Moments] | None = None
    values: tuple[SpaceSaving, HyperLogLog] | None = None

    def update(self, keys: Keys, role: Role, seed: int) -> None:
        if role == Role.NUMBER:
            self.numbers = self.numbers or (KLL(2048, seed), Moments())
            for sketch in self.numbers:
                sketch.update(numbers_of(keys))
        else:
            capacity = 8192 if role == Role.TEXT else 2048
            self.values = self.values or (
                SpaceSaving(capacity, unbiased=True),
                HyperLogLog(PRECISION),
            )
            for counter in self.values:
                counter.update_hashes(keys)

    def read(self, totals: Floats) -> tuple[Keys, Floats]:
        totals[Total.ROWS], totals[Total.PRESENT] = self.rows, self.present
        if self.numbers and self.present:
            quantiles, moments = self.numbers
            totals[Total.MEAN] = moments.mean
            totals[Total.SQUARES] = np.nan_to_num(moments.variance) * (self.present - 1)
            totals[Total.WORTH] = 1 / (1 / self.present + 4 * quantiles.error**2)
            values, weights = quantiles.items()
            keys, places = np.unique(keys_of(values), return_inverse=True)
            return keys, np.bincount(places, weights).astype(np.float64)
        if self.values and self.present:
            frequent, distinct = self.values
            keys, counts = frequent.items()
            totals[Total.DISTINCT] = distinct.estimate() if frequent.error else len(keys)
            worth = _worth_of_values(self.present, frequent.count)
            totals[Total.WORTH] = 1 / (1 / worth + frequent.error / frequent.count)
            return np.sort(keys), counts[np.argsort(keys)].astype(np.float64)
        return np.empty(0, np.uint64), np.empty(0)


class Profiler:
    """Takes the rows of one window after another, and gives each one's `Profile`.

    Rows wait in a block. Most windows never fill it, and cost one sort and one pass.
    """

    layout: Layout
    seed: int
    _block: Keys
    _filled: int
    _words: dict[int, list[Keys]]
    #: What has left the block: its rows, a sample of them, and each channel's sketches.
    _spilled: int
    _sample: Keys
    _sketches: list[_Sketches]

    def __init__(self, layout: Layout, seed: int = 0) -> None:
        self.layout, self.seed = layout, seed
        self._block = np.zeros((len(layout.sources), BLOCK), np.uint64)
        self._sample, self._sketches, self._words = self._block[:, :0].copy(), [], {}
        self._filled = self._spilled = 0

    @classmethod
    def infer(
        cls,
        roles: dict[str, Role],
        calendar: Calendar,
        sample: pa.Table,
        watching: Watching,
        *,
        score: str | None = "score",
        reference: Any = None,
        **options: Any,
    ) -> Self:
        """A profiler for the stream that begins with `sample`."""
        like = reference.layout if reference else None
        options |= {"segment": watching.segment, "score": score or "score", "like": like}
        profiler = cls.settle(roles, calendar, sample, **options)
        if like and score:
            profiler.layout.add_outputs(like.outputs)
        return profiler

    @classmethod
    def settle(
        cls,
        roles: dict[str, Role],
        calendar: Calendar,
        sample: pa.Table,
        *,
        times: Integers | None = None,
        segment: str | None = None,
        columns: Columns = Columns(),
        reserved: Iterable[str] = (),
        score: str = "score",
        like: Layout | None = None,
        seed: int = 0,
    ) -> Self:
        """A profiler for the stream that begins with `sample`, or one that agrees with `like`."""
        wall = (
            wall_clock(times, calendar.timezone) if calendar.timed and times is not None else None
        )
        plain = [name for name, role in roles.items() if role in (Role.NUMBER, Role.CATEGORY)]
        if segment is not None:
            segment = find_column(segment, sample.schema.names)
            roles, plain = roles | {segment: Role.CATEGORY}, [n for n in plain if n != segment]
        clockwork = like.clockwork if like else clockwork_columns(sample, plain, wall)
        layout = Layout(columns, clockwork, score)
        layout.ignore(*reserved)
        layout.ignore(
            *(n for n in sample.schema.names if n not in roles and _has_values(sample[n]))
        )
        if like:
            roles = roles | {name: like.roles[name] for name in layout.wanted(like.roles)}
        for name, role in roles.items():
            layout.add(name, role)
        if segment is not None:
            shared = like and like.segment == segment and like.segments
            layout.add_segments(segment, shared or common_values(sample, segment))
        return cls(layout, seed)

    @property
    def rows(self) -> int:
        """How many rows the open window has."""
        return self._spilled + self._filled

    @property
    def nbytes(self) -> int:
        sketches = (
            sketch for held in self._sketches for sketch in held.numbers or held.values or ()
        )
        words = (part for parts in self._words.values() for part in parts)
        return sum(x.nbytes for x in (self.layout, self._block, self._sample, *sketches, *words))

    def update(self, rows: KeyedRows, start: int, stop: int, scores: Floats | None = None) -> None:
        if len(rows.keys) > len(self._block):
            widening = ((0, len(rows.keys) - len(self._block)), (0, 0))
            self._block, self._sample = (
                np.pad(self._block, widening),
                np.pad(self._sample, widening),
            )
        scores = (
            np.array(scores, np.float64, order="C") if scores is not None and scores.size else None
        )
        if scores is not None:
            self.layout.add_outputs(scores.shape[1])
        first = start
        while start < stop:
            if self._filled == BLOCK:
                self._spill()
            end = min(stop, start + BLOCK - self._filled)
            self._block[:, self._filled : self._filled + end - start] = rows.keys[:, start:end]
            if scores is not None:
                write_scores(scores[start - first : end - first], self._block, self._filled)
            for source, (offsets, hashes) in rows.words.items():
                words = hashes[offsets[start] : offsets[end]].copy()
                self._words.setdefault(source, []).append(words)
            self._filled += end - start
            start = end

    def close(self) -> Profile:
        """The profile of the rows since the last one."""
        if len(self._block) < len(self.layout.roles) + 2:
            self.update(KeyedRows(np.empty((len(self.layout.sources), 0), np.uint64), {}), 0, 0)
        profile = self._sketched() if self._spilled else self._counted()
        self._filled = self._spilled = 0
        self._words, self._sketches = {}, []
        return profile

    def _counted(self) -> Profile:
        plan, rows = self.layout.plan, self._filled
        keys, totals = _gather(self._block, rows, plan)
        keys.sort()
        ends = np.arange(1, len(plan) + 1) * rows
        if self._words:
            parts = [self._words_of(channel, row) for channel, row in enumerate(keys)]
            keys = np.concatenate([np.sort(part) for part in parts])
            ends = np.cumsum([len(part) for part in parts])
        items = _count_runs(keys.ravel(), ends, plan, totals)
        return Profile(rows, totals, items, some_rows(self._block[:, :rows], SAMPLE_ROWS).copy())

    def _sketched(self) -> Profile:
        self._spill()
        totals = np.zeros((len(self._sketches), 6))
        parts = [sketches.read(row) for sketches, row in zip(self._sketches, totals, strict=True)]
        held = enumerate(sketches.values for sketches in self._sketches)
        distinct = {channel: pair[1] for channel, pair in held if pair and pair[0].error}
        sample, self._sample = self._sample, self._sample[:, :0].copy()
        return Profile(self._spilled, totals, stacked(parts), sample, distinct)

    def _spill(self) -> None:
        keys, totals = _gather(self._block, self._filled, self.layout.plan)
        for index, channel in enumerate(self.layout.channels):
            if index == len(self._sketches):
                self._sketches.append(_Sketches(rows=self._spilled if channel.gate < 0 else 0))
            sketches = self._sketches[index]
            sketches.rows += int(totals[index, Total.ROWS])
            sketches.present += int(totals[index, Total.PRESENT])
            sketches.update(self._words_of(index, keys[index]), channel.role, self.seed)
        block = self._block[:, : self._filled]
        self._sample = merged_samples(self._sample, self._spilled, block, self._filled)
        self._spilled, self._filled, self._words = self.rows, 0, {}

    def _words_of(self, index: int, otherwise: Keys) -> Keys:
        channel = self.layout.channels[index]
        if channel.role != Role.TEXT:
            return otherwise
        return np.concatenate([otherwise[:0], *self._words.get(channel.source, ())])

    def _restore(self) -> None:
        require_sound(self._block.shape[1:] == (BLOCK,) and 0 <= self._filled <= BLOCK)


def _has_values(column: pa.ChunkedArray) -> bool:
    return column.null_count < len(column)


@jit
def _worth_of_values(rows: float, values: float) -> float:
    """The words of one text go together, so many of them tell less than as many from many texts."""
    return min(values, 8 * math.sqrt(rows * values))


@jit
def _gather(block: Keys, rows: int, plan: Keys) -> tuple[Keys, Floats]:
    """Each channel's keys, missing outside its gate, and its counts of rows and of values."""
    keys, totals = np.empty((len(plan), rows), np.uint64), np.zeros((len(plan), 6))
    for channel in range(len(plan)):
        source, gate, wanted = plan[channel, 0], np.int64(plan[channel, 1]) - 1, plan[channel, 2]
        inside = present = 0
        for row in range(rows):
            passes = gate < 0 or block[gate, row] == wanted
            keys[channel, row] = block[source, row] if passes else MISSING
            inside += int(passes)
            present += int(keys[channel, row] != MISSING)
        totals[channel, Total.ROWS], totals[channel, Total.PRESENT] = inside, present
    return keys, totals


@jit
def _count_runs(
    keys: Keys, ends: Integers, plan: Keys, totals: Floats
) -> tuple[Integers, Keys, Weights]:
    """Items from each channel's sorted keys, which are overwritten. Completes `totals`."""
    offsets, weights = np.zeros(len(plan) + 1, np.int64), np.empty(len(keys), np.float32)
    count = start = 0
    for channel in range(len(plan)):
        previous, values, run = MISSING, 0, 0
        for position in range(start, ends[channel]):
            key = keys[position]
            if key != MISSING:
                count += int(key != previous)
                run = run * (key == previous) + 1
                keys[count - 1], weights[count - 1], previous = key, run, key
                values += 1
        start, first, offsets[channel + 1] = ends[channel], offsets[channel], count
        totals[channel, Total.WORTH] = _worth_of_values(
            totals[channel, Total.PRESENT], float(values)
        )
        if plan[channel, 3] != 1:
            totals[channel, Total.DISTINCT] = count - first
        elif values:
            origin, total, squares = number_of(keys[(first + count) // 2]), 0.0, 0.0
            for item in range(first, count):
                deviation = number_of(keys[item]) - origin
                total += weights[item] * deviation
                squares += weights[item] * deviation**2
            totals[channel, Total.MEAN] = origin + total / values
            totals[channel, Total.SQUARES] = max(squares - total**2 / values, 0)
    return offsets, keys[:count].copy(), weights[:count].copy()
