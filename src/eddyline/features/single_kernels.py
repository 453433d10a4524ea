"""The kernels for one event: the rules of `scales` and `hashed`, without their loops over rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.hashing import Hashes, absorb, combine, finish
from eddyline.base.jit import inline, jit
from eddyline.features.canonical import decimal_of
from eddyline.features.fields import Field
from eddyline.features.hashed import Facets, HashedTerms, key_of
from eddyline.features.rows import SparseRows
from eddyline.features.scales import CLIP, HUGE, MOST_EDGES, bin_of, scaled_of

#: A number column: its bin's facet, which its scaled value's follows, and its stretch of scales.
_COLUMN = np.dtype([(name, np.int64) for name in ("facet", "widen", "first_scale", "last_scale")])
_SCALE = np.dtype(
    [(name, np.float64) for name in ("center", "spread", "low", "high")]
    + [(name, np.int64) for name in ("discrete", "tag", "since")]
    + [("edges", np.float64, (MOST_EDGES,))]
)


class NumberColumns(NamedTuple):
    columns: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, fields: Sequence[Field], facets: Sequence[int]) -> "NumberColumns":
        columns = []
        scales: list[tuple[object, ...]] = []
        for field, facet in zip(fields, facets, strict=True):
            first_scale = len(scales)
            for renewal in field.scales:
                scale = renewal.scale
                bounds = scale.center, scale.spread, scale.low, scale.high
                levels = scale.discrete, field.tag_of(scale), renewal.since
                scales.append((*bounds, *levels, scale.padded_edges))
            columns.append((facet, field.rule.widen, first_scale, len(scales) - 1))
        return cls(np.array(columns, _COLUMN), np.array(scales, _SCALE))


class Log(NamedTuple):
    """A line for each event. The first three are views of one array, so one call writes a line."""

    #: The level of each facet, and then the time and the numbers.
    levels: Hashes
    times: Integers
    numbers: Floats
    #: The term of each feature, by its position in the sparse rows.
    origins: NDArray[np.int32]


@jit(_nrt=False)
def encode_event(
    numbers: NumberColumns,
    terms: HashedTerms,
    log: Log,
    facets: Facets,
    times: Integers,
    sparse: SparseRows,
    line: int,
    row: int,
) -> bool:
    """Make a line of the log the only row of `facets`, `times` and `sparse`.

    `row` is its place in the stream, which says which scales apply. Returns whether any of its
    numbers was cut off.
    """
    levels = log.levels[line]
    clipped = False
    for place, column in enumerate(numbers.columns):
        number = log.numbers[line, place]
        if not np.isfinite(number):
            number = log.numbers[line, place] = np.nan
        number = decimal_of(number) if column.widen else number
        scale = numbers.scales[_nearest(numbers.scales, column, number, row)]
        tag = np.uint64(0 if np.isnan(number) else scale.tag)
        scaled = scaled_of(number, scale.center, scale.spread)
        levels[column.facet] = bin_of(number, scale.edges, scale.discrete != 0) + tag
        levels[column.facet + 1] = np.uint64(1) + tag
        facets.values[column.facet + 1, 0] = scaled
        clipped |= abs(scaled) == CLIP
    for facet in range(len(levels)):
        facets.levels[facet, 0] = levels[facet]
    times[0] = log.times[line]
    sparse.offsets[0] = end = line * (len(sparse.keys) // len(log.levels))
    for term in range(len(terms.salts)):
        first = terms.facets[term, 0]
        second = terms.facets[term, 1]
        hashed = combine(terms.salts[term], levels[first])
        value = facets.values[first, 0]
        if second >= 0:
            hashed = combine(hashed, levels[second])
            value *= facets.values[second, 0]
        sparse.keys[end] = key_of(hashed)
        sparse.values[end] = value
        log.origins[end] = term
        end += value != 0
    sparse.offsets[1] = end
    return clipped


@inline
def _nearest(scales: np.ndarray, column: np.void, number: float, row: int) -> int:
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


@jit(_nrt=False)
def hash_text(start: np.uint64, text: bytes) -> np.uint64:
    state = start
    for position in range(len(text)):
        state = absorb(state, text[position])
    return finish(state)
