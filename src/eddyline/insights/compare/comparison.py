"""What differs between two streams: the items whose share of the rows changed most."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.features.encoder import Encoder
from eddyline.insights.compare.paired_count_min import PairedCountMin
from eddyline.insights.contrast import BEYOND_CHANCE, Items, LogOddsSketch, Marks, Tally, surprise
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
    #: The sketch's estimate of the log of the ratio.
    weight: float
    #: The share of B's rows that hold the item, over that of A's. Half a row stands in for none.
    ratio: float
    count_a: int
    count_b: int


@dataclass(frozen=True)
class Comparison:
    a: ComparedStream
    b: ComparedStream
    encoder: Encoder
    only_crosses: bool

    def differences(self, budget: int, method: Method, top: int, least: int) -> list[Difference]:
        # With the bias fixed here, the weights speak of shares, whatever the streams' lengths.
        odds = self.b.rows / self.a.rows
        sketch = (
            LogOddsSketch(budget, np.log(odds), _RATE)
            if method == "awm"
            else PairedCountMin(budget, np.log(odds))
        )
        for items, marks in _interleaved(self._spread(self.a), self._spread(self.b)):
            sketch.update(items, marks)
        items, weights = sketch.nominees()
        tally = Tally(items)
        for stream, mark in ((self.a, False), (self.b, True)):
            for rows in self._rows(stream, "Counting"):
                tally.add(rows.items, mark, rows.item_names)

        in_a, in_b = tally.counts(items)
        real = surprise(in_b, in_a + in_b, odds / (1 + odds)) > BEYOND_CHANCE
        prior = _PRIOR_ROWS / (1 + odds)
        order = np.argsort(-np.abs(np.log((in_b / odds + prior) / (in_a + prior))), kind="stable")
        order = order[(real & (in_a + in_b >= least))[order]][:top]
        ratios = np.maximum(in_b, 0.5) / np.maximum(in_a, 0.5) / odds
        figures = (column[order].tolist() for column in (weights, ratios, in_a, in_b))
        return [Difference(*row) for row in zip(tally.names(items[order]), *figures, strict=True)]

    def _rows(self, stream: ComparedStream, activity: str) -> Iterator[ItemRows]:
        for table in in_slices(stream.passes(activity), len(self.encoder.terms)):
            yield ItemRows(self.encoder, table, only_crosses=self.only_crosses)

    def _spread(self, stream: ComparedStream) -> Iterator["_Stretch"]:
        done = 0
        for rows in self._rows(stream, "Learning"):
            if len(rows.items):
                yield _Stretch(rows.items, (done + rows.owners) / stream.rows)
            done += len(rows)


class _Stretch(NamedTuple):
    items: Items
    #: How far through its stream each item is, from 0 to 1.
    places: NDArray[np.float64]


def _interleaved(a: Iterator[_Stretch], b: Iterator[_Stretch]) -> Iterator[tuple[Items, Marks]]:
    """Both streams at the same pace, B's items marked. Otherwise the later stream would win."""
    nothing = _Stretch(np.empty(0, np.uint64), np.empty(0))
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
        held = [_Stretch(x.items[cut:], x.places[cut:]) for x, cut in zip(held, cuts, strict=True)]
