"""The part of a user's history that a rehearsal holds in memory."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.columns import concat
from eddyline.base.units import WEEK
from eddyline.insights.rehearsal.controls import ControlStream
from eddyline.sources.zones import wall_clock

#: A rehearsal plays its history many times over, so it holds no more than this.
MOST_ROWS = 500_000
MOST_BYTES = 64 << 20
#: Rows are thinned rather than end a history that is shorter than this.
_LONG_ENOUGH = 12 * WEEK


@dataclass(frozen=True)
class HeldHistory:
    """Its times are those of the wall clock, so that every day is 24 hours long."""

    stream: ControlStream
    #: One row in so many was kept.
    stride: int
    #: Whether the source goes on beyond it.
    cut: bool


def read_past(tables: Iterable[pa.Table], time: str | None, timezone: str) -> HeldHistory:
    kept: list[pa.Table] = []
    stride = 1
    cut = False
    rng = np.random.default_rng(0)
    for table in tables:
        kept.append(table if stride == 1 else table.filter(rng.random(len(table)) < 1 / stride))
        while not cut and (excess := _excess(kept)) > 1:
            whole = concat(kept)
            fitting = whole[: int(len(whole) / excess)]
            if time is None or np.ptp(_times(fitting, time)) >= _LONG_ENOUGH:
                kept = [fitting]
                cut = True
            else:
                kept = [whole.filter(rng.random(len(whole)) < 0.5)]
                stride *= 2
        if cut:
            break
    table = concat(kept).combine_chunks()
    if time is None:
        return HeldHistory(ControlStream(table, np.arange(len(table))), stride, cut)
    times = wall_clock(_times(table, time), timezone)
    order = _without_strays(times)
    return HeldHistory(ControlStream(table.take(order), times[order]), stride, cut)


def between(stream: ControlStream, start: int, end: int) -> ControlStream:
    rows = slice(stream.row_at(start), stream.row_at(end))
    return ControlStream(stream.table[rows], stream.times[rows])


def _excess(tables: list[pa.Table]) -> float:
    return max(sum(map(len, tables)) / MOST_ROWS, sum(t.nbytes for t in tables) / MOST_BYTES)


def _times(table: pa.Table, time: str) -> Integers:
    return table[time].cast(pa.int64()).to_numpy()


def _without_strays(times: Integers) -> Integers:
    """The rows in order of time, less those dated far from the rest, such as in 1970."""
    low, high = np.quantile(times, [0.05, 0.95])
    reach = max(high - low, WEEK)
    order = np.argsort(times, kind="stable")
    return order[(times[order] >= low - reach) & (times[order] <= high + reach)]
