"""The kernels for one event: the rules of `scales` and `hashed`, without their loops over rows."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.hashing import MISSING, Hashes, absorb, combine, finish
from eddyline.base.jit import inline, jit
from eddyline.base.units import DAY, HOUR, SECOND
from eddyline.features.canonical import decimal_of
from eddyline.features.clock_parts import NO_TIME
from eddyline.features.encoder import Encoder
from eddyline.features.fields import Field
from eddyline.features.hashed import Facets, HashedTerms, key_of
from eddyline.features.rows import SparseRows
from eddyline.features.scales import CLIP, HUGE, MOST_EDGES, bin_of, scaled_of
from eddyline.features.terms import Facet

#: One element of an array of records.
Record = Any

#: Every scale applies from this row on.
_LAST_ROW = np.iinfo(np.int64).max
_EPOCH_DAY = date(1970, 1, 1).toordinal()
#: A number column: its bin's facet, which its scaled value's follows, and its stretch of scales.
_COLUMN = np.dtype([(name, np.int64) for name in ("facet", "widen", "first_scale", "last_scale")])
_SCALE = np.dtype(
    [(name, np.float64) for name in ("center", "spread", "low", "high")]
    + [(name, np.int64) for name in ("discrete", "tag", "since")]
    + [("edges", np.float64, (MOST_EDGES,))]
)


class EventLayout(NamedTuple):
    """Where an encoder's facets are, and how it scales its numbers."""

    categories: Integers
    numbers: np.ndarray
    scales: np.ndarray
    #: The hour's facet, which the weekday's and the date's follow; -1 with no time column.
    hour: int

    @classmethod
    def of(cls, encoder: Encoder, categories: Sequence[Field], numbers: Sequence[Field]) -> Self:
        places = {facet: place for place, facet in enumerate(encoder.facets)}
        columns = []
        scales: list[tuple[object, ...]] = []
        for field in numbers:
            first_scale = len(scales)
            for renewal in field.scales:
                scale = renewal.scale
                bounds = scale.center, scale.spread, scale.low, scale.high
                levels = scale.discrete, field.tag_of(scale), renewal.since
                scales.append((*bounds, *levels, scale.padded_edges))
            facet = places[Facet(field.name, "bin")]
            columns.append((facet, field.rule.widen, first_scale, len(scales) - 1))
        return cls(
            np.array([places[Facet(field.name, "category")] for field in categories], np.int64),
            np.array(columns, _COLUMN),
            np.array(scales, _SCALE),
            places[Facet(encoder.time, "hour")] if encoder.time else -1,
        )


class Line(NamedTuple):
    """An event as it is read."""

    #: The bits of its categories' levels, of its numbers and of its seconds since 1970.
    cells: Hashes
    #: The seconds by which its clock is ahead of UTC.
    offset: Floats
    #: The features of its texts and vectors.
    others: SparseRows
    #: Whether to tell of each number that it was cut off, and whether such a one was.
    watched: NDArray[np.bool_]
    clipped: NDArray[np.bool_]

    @classmethod
    def blank(cls, categories: int, numbers: int, others: int) -> Self:
        keys = np.empty(others, np.uint32)
        return cls(
            cells=np.zeros(categories + numbers + 1, np.uint64),
            offset=np.zeros(1),
            others=SparseRows(np.zeros(2, np.int64), keys, np.empty(others, np.float32)),
            watched=np.zeros(numbers, bool),
            clipped=np.zeros(1, bool),
        )


class Log(NamedTuple):
    """The events that were learned, with a column for each."""

    #: Each is an array of one.
    first_row: Integers
    length: Integers
    levels: Hashes
    numbers: Floats
    times: Integers
    #: The term of each feature, by its position in the sparse rows.
    origins: NDArray[np.int32]

    @classmethod
    def blank(cls, events: int, facets: int, numbers: int, features: int) -> Self:
        return cls(
            first_row=np.zeros(1, np.int64),
            length=np.zeros(1, np.int64),
            levels=np.empty((facets, events), np.uint64),
            numbers=np.empty((numbers, events)),
            times=np.empty(events, np.int64),
            origins=np.empty(features, np.int32),
        )


@jit(_nrt=False)
def encode_event(
    layout: EventLayout,
    terms: HashedTerms,
    line: Line,
    log: Log,
    facets: Facets,
    times: Integers,
    sparse: SparseRows,
    learned: bool,
) -> None:
    """Make the line the only row of `facets`, `times` and `sparse`, and write it after the log.

    If it is `learned`, it joins the log, and only the scales of its row in the stream apply.
    """
    event = min(log.length[0], len(log.times) - 1)  # full only if emptying it was interrupted
    row = log.first_row[0] + event if learned else _LAST_ROW
    log.length[0] += learned
    for place, facet in enumerate(layout.categories):
        _set(facets, facet, line.cells[place], 1.0)
    for place, column in enumerate(layout.numbers):
        number = np.uint64(line.cells[len(layout.categories) + place]).view(np.float64)
        log.numbers[place, event] = number if np.isfinite(number) else np.nan
        scaled = _set_number(facets, layout.scales, column, log.numbers[place, event], row)
        line.clipped[0] |= line.watched[place] and abs(scaled) == CLIP and not learned
    if layout.hour >= 0:
        times[0] = log.times[event] = _microseconds(np.uint64(line.cells[-1]).view(np.float64))
        _set_clock(facets, layout.hour, times[0], line.offset[0])
    for facet in range(len(log.levels)):
        log.levels[facet, event] = facets.levels[facet, 0]
    sparse.offsets[0] = end = event * (len(sparse.keys) // len(log.times))
    for term in range(len(terms.salts)):
        first = terms.facets[term, 0]
        second = terms.facets[term, 1]
        hashed = combine(terms.salts[term], facets.levels[first, 0])
        value = facets.values[first, 0]
        if second >= 0:
            hashed = combine(hashed, facets.levels[second, 0])
            value *= facets.values[second, 0]
        sparse.keys[end] = key_of(hashed)
        sparse.values[end] = value
        log.origins[end] = term
        end += value != 0
    for feature in range(line.others.offsets[1]):
        sparse.keys[end + feature] = line.others.keys[feature]
        sparse.values[end + feature] = line.others.values[feature]
    sparse.offsets[1] = end + line.others.offsets[1]


@inline
def _set(facets: Facets, facet: int, level: np.uint64, value: float) -> None:
    facets.levels[facet, 0] = level
    facets.values[facet, 0] = value


@inline
def _set_number(
    facets: Facets, scales: np.ndarray, column: Record, number: float, row: int
) -> float:
    """The two facets that `Field.encode` gives. Returns the scaled value."""
    number = decimal_of(number) if column.widen else number
    scale = scales[_nearest(scales, column, number, row)]
    tag = np.uint64(0 if np.isnan(number) else scale.tag)
    scaled = scaled_of(number, scale.center, scale.spread)
    _set(facets, column.facet, bin_of(number, scale.edges, scale.discrete != 0) + tag, 1.0)
    _set(facets, column.facet + 1, np.uint64(1) + tag, scaled)
    return scaled


@inline
def _nearest(scales: np.ndarray, column: Record, number: float, row: int) -> int:
    """The scale that `choose_scales` gives the number."""
    nearest = column.first_scale
    least = np.inf
    for place in range(column.first_scale, column.last_scale + 1):
        scale = scales[place]
        distance = min(max(scale.low - number, number - scale.high, 0.0), HUGE) / scale.spread
        if distance < least and scale.since <= row:
            nearest = place
            least = distance
    return nearest


@inline
def _microseconds(seconds: float) -> int:
    """Exact until the year 2242, when a float's seconds become too coarse."""
    whole = np.floor(seconds)
    return NO_TIME if np.isnan(seconds) else int(whole) * SECOND + round((seconds - whole) * SECOND)


@inline
def _set_clock(facets: Facets, hour: int, time: int, offset: float) -> None:
    """The three facets that `calendar_levels` gives."""
    local = time + int(offset) * SECOND
    day = local // DAY + _EPOCH_DAY
    for part, level in enumerate((local % DAY // HOUR + 1, (day - 1) % 7 + 1, day)):
        _set(facets, hour + part, MISSING if time == NO_TIME else np.uint64(level), 1.0)


@jit(_nrt=False)
def hash_text(start: np.uint64, text: bytes) -> np.uint64:
    state = start
    for position in range(len(text)):
        state = absorb(state, text[position])
    return finish(state)
