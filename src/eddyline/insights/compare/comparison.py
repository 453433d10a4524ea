"""What differs between two streams: the items whose share of the rows changed most."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.features.encoder import Encoder
from eddyline.features.roles import Role
from eddyline.insights.compare.numbers import NumberShift, NumberSummary, shifts
from eddyline.insights.compare.paired_count_min import PairedCountMin
from eddyline.insights.contrast import (
    BEYOND_CHANCE,
    ItemCounts,
    Items,
    LogOddsSketch,
    Marks,
    surprise,
)
from eddyline.insights.items import ItemRows, in_slices
from eddyline.insights.passes import Passes

Method = Literal["awm", "count-min"]

#: Items are ranked as if each had this many more rows that showed no difference, so that a ratio
#: from a few rows doesn't outrank one from many.
_PRIOR_ROWS = 30
_RATE = 0.1


class ComparedStream(NamedTuple):
    passes: Passes
    rows: int


@dataclass(frozen=True)
class Difference:
    name: str
    #: The log of the ratio, drawn towards 0 where the rows are few. Items are ranked by its size.
    weight: float
    #: The share of B's rows that hold the item, over that of A's. Half a row stands in for none.
    ratio: float
    count_a: int
    count_b: int


@dataclass(frozen=True)
class StreamComparison:
    a: ComparedStream
    b: ComparedStream
    encoder: Encoder
    only_crosses: bool

    def differences(
        self, budget: int, method: Method, top: int, least: int
    ) -> tuple[list[Difference], list[NumberShift]]:
        """The items that differ, and the numbers. A number's widest gap is an item too."""
        # With the bias fixed here, the weights speak of shares, whatever the streams' lengths.
        odds = self.b.rows / self.a.rows
        sketch = (
            LogOddsSketch(budget, np.log(odds), _RATE)
            if method == "awm"
            else PairedCountMin(budget, np.log(odds))
        )
        fields = [] if self.only_crosses else self.encoder.used(Role.NUMBER)
        of_a, of_b = ({field.name: NumberSummary() for field in fields} for _ in "ab")
        for items, marks in _interleaved(self._spread(self.a, of_a), self._spread(self.b, of_b)):
            sketch.update(items, marks)
        items, _ = sketch.nominees()
        shifted = shifts(of_a, of_b)
        tally = ItemCounts(items)
        above = np.zeros((2, len(shifted)), np.int64)
        for side, stream in enumerate((self.a, self.b)):
            for rows in self._rows(stream, "Counting"):
                tally.add(rows.items, bool(side), rows.item_names)
                for place, shift in enumerate(shifted):
                    above[side, place] += np.count_nonzero(
                        rows.number_values(shift.name) > shift.at
                    )

        names = tally.names(items) + [f"{s.name} > {s.at!r}".removesuffix(".0") for s in shifted]
        in_a, in_b = np.hstack([tally.counts(items), above])
        real = surprise(in_b, in_a + in_b, odds / (1 + odds)) > BEYOND_CHANCE
        real[len(items) :] = True
        prior = _PRIOR_ROWS / (1 + odds)
        weights = np.log((in_b / odds + prior) / (in_a + prior))
        order = np.argsort(-np.abs(weights), kind="stable")
        order = order[(real & (in_a + in_b >= least))[order]][:top]
        ratios = np.maximum(in_b, 0.5) / np.maximum(in_a, 0.5) / odds
        figures = (column[order].tolist() for column in (weights, ratios, in_a, in_b))
        lines = zip((names[place] for place in order), *figures, strict=True)
        return [Difference(*line) for line in lines], shifted[:top]

    def _rows(self, stream: ComparedStream, activity: str) -> Iterator[ItemRows]:
        for table in in_slices(stream.passes(activity), len(self.encoder.terms)):
            yield ItemRows(self.encoder, table, only_crosses=self.only_crosses)

    def _spread(
        self, stream: ComparedStream, numbers: dict[str, NumberSummary]
    ) -> Iterator["_PacedItems"]:
        """The stream's items. On the way, its numbers are summarised."""
        done = 0
        for rows in self._rows(stream, "Learning"):
            for name, summary in numbers.items():
                summary.update(rows.number_values(name))
            if len(rows.items):
                yield _PacedItems(rows.items, (done + rows.owners) / stream.rows)
            done += len(rows)


class _PacedItems(NamedTuple):
    items: Items
    #: How far through its stream each item is, from 0 to 1.
    places: Floats


def _interleaved(
    a: Iterator[_PacedItems], b: Iterator[_PacedItems]
) -> Iterator[tuple[Items, Marks]]:
    """Both streams at the same pace, B's items marked. Otherwise the later stream would win."""
    nothing = _PacedItems(np.empty(0, np.uint64), np.empty(0))
    held = [nothing, nothing]
    while True:
        held = [x if len(x.items) else next(s, nothing) for x, s in zip(held, (a, b), strict=True)]
        ends = [stretch.places[-1] for stretch in held if len(stretch.items)]
        if not ends:
            return
        cuts = [np.searchsorted(stretch.places, min(ends), "right") for stretch in held]
        items, places = (
            np.concatenate([of_a[: cuts[0]], of_b[: cuts[1]]])
            for of_a, of_b in zip(*held, strict=True)
        )
        order = np.argsort(places, kind="stable")
        yield items[order], order >= cuts[0]
        held = [
            _PacedItems(x.items[cut:], x.places[cut:]) for x, cut in zip(held, cuts, strict=True)
        ]
