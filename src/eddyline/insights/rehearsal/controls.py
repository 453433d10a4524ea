"""Streams in which the truth is known, made from a real one.

A control holds no change, so each of its alarms is false. An injected change has a known start and
column. `times` are a table's event times, sorted: microseconds, or row numbers.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.columns import as_array, as_numbers, as_text
from eddyline.base.hashing import hash_values
from eddyline.base.units import DAY

Random = np.random.Generator


class ControlStream(NamedTuple):
    """Rows and their times. A control moves rows in time without rewriting any column."""

    table: pa.Table
    times: Integers

    def row_at(self, time: int) -> int:
        return int(np.searchsorted(self.times, time))


def no_change(
    stream: ControlStream,
    rng: Random,
    *,
    days: int | None = None,
    pool: int = 28,
    cluster: str | None = None,
    day: int = DAY,
    cycle: int = 7,
) -> ControlStream:
    """Each day redrawn from the same weekday of the first `pool` days: sampling noise, and no more.

    Rows keep their time of day. Rows that share a `cluster` value, such as an invoice, are drawn
    together. Without times, `day` is a count of rows and `cycle` is 1.
    """
    dates = stream.times // day - stream.times[0] // day
    length = int(dates[-1]) + 1
    pool = min(pool, length)
    order, starts, sizes = _clusters(stream.table[: np.searchsorted(dates, pool)], cluster)
    weekdays = dates[order[starts]] % cycle
    members = [np.flatnonzero(weekdays == weekday) for weekday in range(cycle)]
    draws = []
    for date in range(days or length):
        among = members[date % cycle]
        copies = len(range(date % cycle, pool, cycle))
        draws.append(rng.choice(among, rng.poisson(len(among) / copies)) if len(among) else among)
    drawn = np.concatenate(draws)
    new_dates = np.repeat(np.arange(len(draws)), [len(draw) for draw in draws])
    rows = order[_ranges(starts[drawn], sizes[drawn])]
    return _moved(stream, rows, (np.repeat(new_dates, sizes[drawn]) - dates[rows]) * day)


def shuffled_days(
    stream: ControlStream, rng: Random, *, day: int = DAY, cycle: int = 7
) -> ControlStream:
    """Whole real days, permuted within each weekday: real variation, holidays and all."""
    dates = stream.times // day - stream.times[0] // day
    places = np.arange(dates[-1] + 1)
    for weekday in range(cycle):
        rng.shuffle(places[weekday::cycle])
    return _moved(stream, np.arange(len(dates)), (places[dates] - dates) * day)


def scale(table: pa.Table, start: int, column: str, factor: float = 1.1) -> pa.Table:
    """From row `start` on, a number is `factor` times as large."""
    numbers = as_numbers(table[column])
    numbers[start:] *= factor
    return _with(table, column, pa.array(numbers, from_pandas=True))


def shift(table: pa.Table, start: int, column: str, deviations: float = 0.3) -> pa.Table:
    """A number is larger by so many of its standard deviations."""
    numbers = as_numbers(table[column])
    numbers[start:] += deviations * np.nanstd(numbers)
    return _with(table, column, pa.array(numbers, from_pandas=True))


def lose(table: pa.Table, start: int, column: str, rng: Random, share: float = 0.1) -> pa.Table:
    """A share of a column's values is missing."""
    lost = _some(len(table), start, share, rng)
    return _with(table, column, table[column].take(pa.array(np.arange(len(table)), mask=lost)))


def rename(table: pa.Table, start: int, column: str, share: float = 0.06) -> pa.Table:
    """The value whose share is nearest to `share` gets a new name: US becomes US2."""
    text = as_text(table[column])
    counts = text.drop_null().value_counts()
    nearest = np.argmin(np.abs(np.log(counts.field("counts").to_numpy() / len(text) / share)))
    value = counts.field("values")[nearest].as_py()
    renamed = pc.and_(pc.equal(text, value).fill_null(False), np.arange(len(text)) >= start)
    return _with(table, column, pc.if_else(renamed, f"{value}2", text))


def crawl(
    table: pa.Table, start: int, column: str, rng: Random, share: float = 0.05, values: int = 3
) -> pa.Table:
    """A few values never seen before take over a share of the rows, as a crawler's addresses do."""
    crawlers = pa.array([f"crawler-{n + 1}" for n in range(values)])
    drawn = crawlers.take(rng.integers(values, size=len(table)))
    taken = _some(len(table), start, share, rng)
    return _with(table, column, pc.if_else(taken, drawn, as_text(table[column])))


def unlink(
    table: pa.Table, start: int, column: str, rng: Random, within: Integers, share: float = 1.0
) -> pa.Table:
    """A column is shuffled among the rows of each window, which `within` gives for each row.

    Its own distribution stays exactly as it was; only its ties to other columns break.
    """
    rows = np.arange(len(table))
    moving = np.flatnonzero(_some(len(table), start, share, rng))
    rows[moving] = moving[np.lexsort((rng.random(len(moving)), within[moving]))]
    return _with(table, column, table[column].take(rows))


def relabel(
    table: pa.Table,
    start: int,
    label: str,
    by: str,
    rng: Random,
    within: Integers,
    share: float = 1.0,
) -> pa.Table:
    """The label's rule changes, while no input does and each window keeps the labels it had.

    In a share of the rows, the values of `by` that went with the highest labels get the lowest.
    """
    labels = as_array(table[label])
    values = as_array(table[by])
    ranks = pc.rank(labels, tiebreaker="min").to_numpy().astype(float)
    if pa.types.is_floating(values.type):
        numbers = as_numbers(values)
        values = np.searchsorted(np.nanquantile(numbers, np.arange(1, 16) / 16), numbers)
    groups = np.unique(hash_values(values), return_inverse=True)[1]
    known = labels.is_valid().to_numpy(zero_copy_only=False)
    means = np.bincount(groups, ranks * known) / np.maximum(np.bincount(groups, known), 1)
    rows = np.arange(len(table))
    moving = np.flatnonzero(known & _some(len(table), start, share, rng))
    takers = np.lexsort((rng.random(len(moving)), -means[groups[moving]], within[moving]))
    rows[moving[takers]] = moving[np.lexsort((ranks[moving], within[moving]))]
    return _with(table, label, labels.take(rows))


def _with(table: pa.Table, column: str, values: pa.Array) -> pa.Table:
    return table.set_column(table.schema.get_field_index(column), column, values)


def _some(rows: int, start: int, share: float, rng: Random) -> NDArray[np.bool_]:
    return (np.arange(rows) >= start) & (rng.random(rows) < share)


def _clusters(table: pa.Table, column: str | None) -> tuple[Integers, Integers, Integers]:
    """Rows in the order of their clusters, and each cluster's start and size in that order."""
    keys = np.arange(len(table)) if column is None else hash_values(table[column])
    order = np.argsort(keys, kind="stable")
    _, starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    return order, starts, sizes


def _ranges(starts: Integers, sizes: Integers) -> Integers:
    return np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())


def _moved(stream: ControlStream, rows: Integers, by: Integers) -> ControlStream:
    times = stream.times[rows] + by
    order = np.argsort(times, kind="stable")
    return ControlStream(stream.table.take(rows[order]), times[order])
