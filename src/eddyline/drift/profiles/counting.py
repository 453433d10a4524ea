"""The kernels that make a block of keys into totals and items."""

import math
from enum import IntEnum

import numpy as np

from eddyline.base.arrays import Integers, Records
from eddyline.base.hashing import MISSING
from eddyline.base.jit import inline, jit
from eddyline.drift.profiles.items import Items
from eddyline.drift.profiles.keys import LAST_KEY, Keys, Record, number_of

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


@jit(_nrt=False)
def gather(block: Keys, plan: Records, keys: Keys, totals: Records) -> None:
    """Fill `keys` with each channel's, missing outside its gate. Count its rows and extremes."""
    rows = keys.shape[1]
    for index in range(len(plan)):
        channel = plan[index]
        inside = 0
        present = 0
        for row in range(rows):
            passes = channel.gate < 0 or block[channel.gate, row] == channel.key
            keys[index, row] = block[channel.source, row] if passes else MISSING
            inside += int(passes)
            present += int(keys[index, row] != MISSING)
        totals[index].rows = inside
        totals[index].present = present
        if present and channel.holds == Holds.NUMBERS:
            _find_extremes(keys[index], totals[index])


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


@jit
def count_runs(keys: Keys, ends: Integers, plan: Records, totals: Records) -> Items:
    """Items from each channel's sorted keys, which are overwritten. Completes `totals`."""
    offsets = np.zeros(len(plan) + 1, np.int64)
    weights = np.empty(len(keys), np.float32)
    count = 0
    start = 0
    for channel in range(len(plan)):
        previous = MISSING
        values = 0
        run = 0
        for position in range(start, ends[channel]):
            key = keys[position]
            if key != MISSING:
                count += int(key != previous)
                run = run * (key == previous) + 1
                keys[count - 1] = key
                weights[count - 1] = run
                previous = key
                values += 1
        start = ends[channel]
        first = offsets[channel]
        offsets[channel + 1] = count
        total = totals[channel]
        total.worth = worth_of_values(total.present, float(values))
        if plan[channel].holds != Holds.NUMBERS:
            total.distinct = count - first
        elif values:
            origin = number_of(keys[(first + count) // 2])
            deviations = 0.0
            squares = 0.0
            for item in range(first, count):
                deviation = number_of(keys[item]) - origin
                deviations += weights[item] * deviation
                squares += weights[item] * deviation**2
            total.mean = origin + deviations / values
            total.squares = max(squares - deviations**2 / values, 0)
    return Items(offsets, keys[:count].copy(), weights[:count].copy())
