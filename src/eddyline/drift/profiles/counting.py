"""Making the keys of some windows into their totals and items."""

import math
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numpy.typing import NDArray

from eddyline.base.arrays import Integers, Records
from eddyline.base.hashing import MISSING
from eddyline.base.jit import Index, inline, jit
from eddyline.drift.profiles.items import Items, Weighted
from eddyline.drift.profiles.keyed_rows import KeyedRows
from eddyline.drift.profiles.keys import LAST_KEY, Keys, Record, number_of
from eddyline.drift.profiles.totals import TOTALS

#: A channel, for kernels. See `layout.Channel`.
PLAN = np.dtype([("source", np.int64), ("gate", np.int64), ("key", np.uint64), ("holds", np.int64)])

#: Words tell as much as so many independent values, times √(texts × words).
_WORTH_OF_WORDS = 8

#: A table of hashes has from so many slots for each to twice as many, so that few collide.
_SLOTS_A_KEY = 4
#: The bits in a word.
_WORD = 64


class Holds(IntEnum):
    CATEGORIES = 0
    NUMBERS = 1
    WORDS = 2


@jit(_nrt=False)
def worth_of_values(rows: float, values: float) -> float:
    """The words of one text go together, so many of them tell less than as many from many texts."""
    return min(values, _WORTH_OF_WORDS * math.sqrt(rows * values))


class _Counter(NamedTuple):
    """Hashes and their counts, each at or just after the slot that its leading bits name."""

    keys: Keys
    counts: NDArray[np.int32]
    #: A bit for each slot that is in use.
    used: Keys


def gathered(
    rows: KeyedRows, plan: Records, bounds: Integers, places: Integers
) -> tuple[Keys, Records]:
    """Each channel's keys, missing outside its gate; and by window, its rows and extremes.

    The windows are the rows from each of `bounds` to the next. The keys begin with the first of
    them, and `places` are the channels' rows among the keys.
    """
    keys = np.empty((len(plan), bounds[-1] - bounds[0]), np.uint64)
    totals = np.zeros((len(bounds) - 1, len(plan)), TOTALS)
    _gather(rows.keys, plan, bounds, places, keys, totals)
    return keys, totals


def counted(rows: KeyedRows, plan: Records, bounds: Integers) -> tuple[Records, Items]:
    """The exact totals and items of the windows from each of `bounds` to the next."""
    is_number = plan["holds"] == Holds.NUMBERS
    places = (~is_number).argsort(kind="stable").argsort()  # numbers first, to be sorted together
    keys, totals = gathered(rows, plan, bounds, places)
    starts = bounds - bounds[0]
    _sort_windows(keys[: np.count_nonzero(is_number)], starts)

    edges = starts[:, None] + places * keys.shape[1]
    parts = [keys.ravel()]
    for channel in (plan["holds"] == Holds.WORDS).nonzero()[0].tolist():
        offsets, words = rows.words_of(plan["source"][channel])
        own = offsets[bounds] - offsets[bounds[0]]
        edges[:, channel] = own + sum(map(len, parts))
        parts.append(words[offsets[bounds[0]] : offsets[bounds[-1]]].copy())
        _sort_windows(parts[-1], own)
    every = np.concatenate(parts) if len(parts) > 1 else parts[0]
    slots = (2 * _SLOTS_A_KEY + 1) * np.diff(bounds).max(initial=0) + 2 * _WORD
    used = np.zeros(slots // _WORD, np.uint64)
    table = _Counter(np.zeros(slots, np.uint64), np.zeros(slots, np.int32), used)
    offsets = np.zeros(totals.size + 1, np.int64)
    items = Items(offsets, np.empty_like(every), np.empty(len(every), np.float32))
    _count(every, edges, plan, table, totals, items)
    return totals, Items(offsets, items.keys[: offsets[-1]], items.weights[: offsets[-1]])


def _sort_windows(keys: Keys, bounds: Integers) -> None:
    for start, stop in pairwise(bounds.tolist()) if keys.size else ():
        if stop - start > 1:
            keys[..., start:stop].sort()


@jit(_nrt=False)
def _gather(
    block: Keys, plan: Records, bounds: Integers, places: Integers, keys: Keys, totals: Records
) -> None:
    for index in range(len(plan)):
        channel = plan[index]
        is_open = channel.gate < 0
        wanted = channel.key
        for window in range(len(totals)):
            start = bounds[window]
            stop = bounds[window + 1]
            source = block[channel.source][start:stop]
            gate = block[channel.gate][start:stop]
            own = keys[places[index]][start - bounds[0] : stop - bounds[0]]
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
def _count(
    keys: Keys, edges: Integers, plan: Records, table: _Counter, totals: Records, items: Items
) -> None:
    """Fill `items`, and complete `totals`. `edges` bound the keys, by window and channel."""
    for window in range(len(totals)):
        for channel in range(len(plan)):
            part = window * len(plan) + channel
            own = keys[edges[window, channel] : edges[window + 1, channel]]
            first = items.offsets[part]
            found = Weighted(items.keys[first:], items.weights[first:])
            total = totals[window, channel]
            holds = plan[channel].holds
            values = len(own) if holds == Holds.WORDS else np.int64(total.present)
            if holds == Holds.CATEGORIES:
                count = _count_hashes(own, table, found)
            else:
                count = _count_runs(own[len(own) - values :], found)  # missing ones sort first
            if holds != Holds.NUMBERS:
                total.distinct = count
            elif count:
                _find_moments(found, count, total)
            total.worth = worth_of_values(total.present, np.float64(values))
            items.offsets[part + 1] = first + count


@inline
def _count_runs(ordered: Keys, found: Weighted) -> int:
    """Returns how many are distinct."""
    previous = MISSING
    count = 0
    run = 0
    for position in range(len(ordered)):
        key = ordered[position]
        is_new: Index = np.int64(key != previous)
        count += is_new
        run = (run & (is_new - 1)) + 1
        found.keys[np.uint64(count - 1)] = key
        found.weights[np.uint64(count - 1)] = run
        previous = key
    return count


@inline
def _find_moments(found: Weighted, count: int, total: Record) -> None:
    origin = number_of(found.keys[count // 2])
    deviations = 0.0
    squares = 0.0
    for item in range(count):
        deviation = number_of(found.keys[item]) - origin
        deviations += found.weights[item] * deviation
        squares += found.weights[item] * (deviation * deviation)
    total.mean = origin + deviations / total.present
    total.squares = max(squares - deviations * deviations / total.present, 0.0)


@inline
def _count_hashes(keys: Keys, table: _Counter, found: Weighted) -> Index:
    """Returns how many are distinct. They come out of the table nearly in order, and empty it."""
    one = np.uint64(1)
    shift = np.uint64(leading_zeros(_SLOTS_A_KEY * len(keys) + 1))
    last = np.uint64(0)
    for position in range(len(keys)):
        key = keys[position]
        if key != MISSING:
            slot = key >> shift
            while min(table.keys[slot], table.keys[slot] ^ key):  # it holds another
                slot += one
            table.keys[slot] = key
            table.counts[slot] += 1
            table.used[slot // np.uint64(_WORD)] |= one << slot % np.uint64(_WORD)
            last = max(last, slot)
    count = np.uint64(0)
    for word in range(np.int64(last) // _WORD + 1):
        bits = table.used[word]
        table.used[word] = 0
        while bits:
            slot = np.uint64(word * _WORD) + trailing_zeros(bits)
            bits &= bits - one
            key = table.keys[slot]
            place = count
            while place and found.keys[place - one] > key:
                found.keys[place] = found.keys[place - one]
                found.weights[place] = found.weights[place - one]
                place -= one
            found.keys[place] = key
            found.weights[place] = table.counts[slot]
            table.keys[slot] = 0
            table.counts[slot] = 0
            count += one
    return np.int64(count)
