"""Making the keys of some windows into their totals and items."""

import math
from enum import IntEnum
from itertools import pairwise

import numpy as np

from eddyline.base.arrays import Integers, Records
from eddyline.base.hashing import MISSING
from eddyline.base.jit import inline, jit
from eddyline.drift.profiles.items import Items
from eddyline.drift.profiles.keyed_rows import KeyedRows
from eddyline.drift.profiles.keys import LAST_KEY, Keys, Record, number_of
from eddyline.drift.profiles.totals import TOTALS

#: A channel, for kernels. See `layout.Channel`.
PLAN = np.dtype([("source", np.int64), ("gate", np.int64), ("key", np.uint64), ("holds", np.int64)])

#: Words tell as much as so many independent values, times √(texts × words).
_WORTH_OF_WORDS = 8


class Holds(IntEnum):
    CATEGORIES = 0
    NUMBERS = 1
    WORDS = 2


@jit(_nrt=False)
def worth_of_values(rows: float, values: float) -> float:
    """The words of one text go together, so many of them tell less than as many from many texts."""
    return min(values, _WORTH_OF_WORDS * math.sqrt(rows * values))


def gathered(rows: KeyedRows, plan: Records, bounds: Integers) -> tuple[Keys, Records]:
    """Each channel's keys, missing outside its gate; and by window, its rows and extremes.

    The windows are the rows from each of `bounds` to the next. The keys are those from the first.
    """
    keys = np.empty((len(plan), bounds[-1] - bounds[0]), np.uint64)
    totals = np.zeros((len(bounds) - 1, len(plan)), TOTALS)
    _gather(rows.keys, plan, bounds, keys, totals)
    return keys, totals


def counted(rows: KeyedRows, plan: Records, bounds: Integers) -> tuple[Records, Items]:
    """The exact totals and items of the windows from each of `bounds` to the next."""
    keys, totals = gathered(rows, plan, bounds)
    _sort_windows(keys, bounds - bounds[0])
    edges = (bounds - bounds[0])[:, None] + np.arange(len(plan)) * keys.shape[1]
    parts = [keys.ravel()]
    for channel in np.flatnonzero(plan["holds"] == Holds.WORDS).tolist():
        offsets, words = rows.words_of(plan["source"][channel])
        own = offsets[bounds] - offsets[bounds[0]]
        edges[:, channel] = own + sum(map(len, parts))
        parts.append(words[offsets[bounds[0]] : offsets[bounds[-1]]].copy())
        _sort_windows(parts[-1], own)
    ordered = np.concatenate(parts) if len(parts) > 1 else parts[0]
    offsets = np.zeros(totals.size + 1, np.int64)
    items = Items(offsets, np.empty_like(ordered), np.empty(len(ordered), np.float32))
    _count_runs(ordered, edges, plan, totals, items)
    return totals, Items(offsets, items.keys[: offsets[-1]], items.weights[: offsets[-1]])


def _sort_windows(keys: Keys, bounds: Integers) -> None:
    for start, stop in pairwise(bounds.tolist()):
        if stop - start > 1:
            keys[..., start:stop].sort()


@jit(_nrt=False)
def _gather(block: Keys, plan: Records, bounds: Integers, keys: Keys, totals: Records) -> None:
    for index in range(len(plan)):
        channel = plan[index]
        is_open = channel.gate < 0
        wanted = channel.key
        for window in range(len(totals)):
            start = bounds[window]
            stop = bounds[window + 1]
            source = block[channel.source][start:stop]
            gate = block[channel.gate][start:stop]
            own = keys[index][start - bounds[0] : stop - bounds[0]]
            inside = 0
            present = 0
            for row in range(len(own)):
                passes = is_open | (gate[row] == wanted)
                key = source[row] * np.uint64(passes)
                own[row] = key
                inside += passes
                present += key != MISSING
            total = totals[window, index]
            total.rows = inside
            total.present = present
            if present and channel.holds == Holds.NUMBERS:
                _find_extremes(own, total)


@inline
def _find_extremes(keys: Keys, totals: Record) -> None:
    below_least = LAST_KEY  # one less than a missing key wraps round to this
    most = MISSING
    for row in range(len(keys)):
        below_least = min(below_least, keys[row] - np.uint64(1))
        most = max(most, keys[row])
    least = below_least + np.uint64(1)
    least_rows = 0
    most_rows = 0
    for row in range(len(keys)):
        least_rows += int(keys[row] == least)
        most_rows += int(keys[row] == most)
    totals.least = number_of(least)
    totals.most = number_of(most)
    totals.least_rows = least_rows
    totals.most_rows = most_rows


@jit(_nrt=False)
def _count_runs(keys: Keys, edges: Integers, plan: Records, totals: Records, items: Items) -> None:
    """Fill `items`, and complete `totals`. `edges` bound the sorted keys, by window and channel."""
    count = 0
    for window in range(len(totals)):
        for channel in range(len(plan)):
            start = edges[window, channel]
            stop = edges[window + 1, channel]
            while start < stop and keys[start] == MISSING:
                start += 1
            first = count
            previous = MISSING
            run = 0
            for position in range(np.uint64(start), np.uint64(stop)):
                key = keys[position]
                is_new = np.int64(key != previous)
                count += is_new
                run = (run & (is_new - 1)) + 1
                items.keys[np.uint64(count - 1)] = key
                items.weights[np.uint64(count - 1)] = run
                previous = key
            items.offsets[window * len(plan) + channel + 1] = count
            total = totals[window, channel]
            values = stop - start
            total.worth = worth_of_values(total.present, float(values))
            if plan[channel].holds != Holds.NUMBERS:
                total.distinct = count - first
            elif values:
                origin = number_of(items.keys[(first + count) // 2])
                deviations = 0.0
                squares = 0.0
                for item in range(np.uint64(first), np.uint64(count)):
                    deviation = number_of(items.keys[item]) - origin
                    deviations += items.weights[item] * deviation
                    squares += items.weights[item] * (deviation * deviation)
                total.mean = origin + deviations / values
                total.squares = max(squares - deviations * deviations / values, 0.0)
