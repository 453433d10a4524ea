"""How a number becomes features: a standardised value, and a bin."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import is_whole
from eddyline.base.hashing import MISSING, Hashes
from eddyline.base.jit import Index, inline, jit

BINS = 16
#: Scaled numbers are cut off this many standard deviations out, so that no row can wreck a model.
CLIP = 8.0
#: Columns with at most this many whole values get a feature for each, if it is below `SMALL`.
FEW_VALUES = 32
SMALL = 10_000
#: A bin's level fits in this many bits. The bits above say which of a column's scales it is of.
LEVEL_BITS = 16

#: Larger numbers in a sample are clipped, so that their squares stay finite.
HUGE = 1e150
#: One value in this many is clipped at each end of a sample, so that a slip can't set the scale.
_TAIL = 200
#: A scale's range goes this many standard deviations beyond those ends. That of sizes stops
#: short of 0 by the same factor, so that it doesn't hold the same sizes in a larger unit.
_MARGIN = 3.0
#: Bins beyond the sample begin this many standard deviations from its ends.
_OUTER_BINS = np.array([1.0, 4.0, 16.0, 64.0])
#: Between a scale's inner bins, and beyond them on either side.
MOST_EDGES = BINS - 1 + 2 * len(_OUTER_BINS)
#: An edge is rounded to no fewer digits than this.
_EDGE_DIGITS = 4


@dataclass(frozen=True)
class Scale:
    """Where a number column is centred, how far it spreads, and its bins.

    >>> scale = Scale.of(np.arange(1000.0))
    >>> scale.center, scale.bin_name("miles", 7), scale.holds(np.array([1500, 5000])).tolist()
    (499.5, '312 ≤ miles < 375', [True, False])
    """

    center: float
    spread: float
    edges: tuple[float, ...]
    #: Whether each small whole value is a bin of its own, as for hours or ratings.
    discrete: bool
    #: The range of the values that it is meant for.
    low: float
    high: float
    #: How far a value usually was from the one before it, where they differed; 0 if unknown.
    step: float
    #: How many values it was made from.
    count: int

    @classmethod
    def of(cls, sample: Floats) -> Self:
        """The scale of some numbers, in the order in which they came."""
        arrived = np.clip(sample[~np.isnan(sample)], -HUGE, HUGE) + 0.0
        if not len(arrived):
            return cls(0.0, 1.0, (0.0,), discrete=False, low=0.0, high=0.0, step=0.0, count=0)
        numbers = np.sort(arrived)
        tail = -(-len(numbers) // _TAIL) if len(numbers) > 10 else 0
        tamed = np.clip(numbers, numbers[tail], numbers[-1 - tail])
        center = float(tamed.mean())
        deviation = float(tamed.std()) if tamed[0] < tamed[-1] else 0.0
        wild = float(numbers.std()) if numbers[0] < numbers[-1] else 0.0
        spread = deviation or min(wild, max(abs(center), 1.0)) or abs(center) or 1.0
        # Values that the sample never reached still fall into bins of their own.
        beyond = [*(tamed[0] - spread * _OUTER_BINS), *(tamed[-1] + spread * _OUTER_BINS)]
        outer = [round(float(edge), 1 - int(np.log10(spread))) + 0.0 for edge in beyond]
        if numbers[0] >= 0:  # so that no bin of a size or a count starts below 0
            outer = [max(edge, 0.0) for edge in outer]
        low = tamed[0] - _MARGIN * deviation
        return cls(
            center,
            spread,
            tuple(sorted({*_inner_edges(numbers), *outer})),
            discrete=is_discrete(numbers),
            low=float(max(low, tamed[0] / _MARGIN) if tamed[0] > 0 else low),
            high=float(tamed[-1] + _MARGIN * deviation),
            step=usual_step(arrived),
            count=len(numbers),
        )

    @property
    def constant(self) -> bool:
        return self.low == self.high

    @property
    def tag(self) -> int:
        """What a renewed scale adds to its levels, so that its features are its own."""
        return (zlib.crc32(struct.pack("<dd", self.center, self.spread)) | 1) << LEVEL_BITS

    @cached_property
    def padded_edges(self) -> Floats:
        """`MOST_EDGES` of them, for a kernel. No number reaches those that are added."""
        return np.array([*self.edges, *[np.nan] * (MOST_EDGES - len(self.edges))])

    def holds(self, numbers: Floats) -> NDArray[np.bool_]:
        return (numbers >= self.low) & (numbers <= self.high)

    def apply(self, numbers: Floats, bins: Hashes, scaled: NDArray[np.float32]) -> None:
        edges = self.padded_edges
        _bin_and_scale(numbers, edges, self.discrete, self.center, self.spread, bins, scaled)

    def bin_name(self, column: str, level: int) -> str:
        if level == MISSING:
            return f"{column} is missing"
        if level > len(self.edges) + 1:
            return f"{column}={level - 2 * SMALL}"
        bounds = [_edge_name(edge) for edge in self.edges[max(level - 2, 0) : level]]
        if level == 1:
            return f"{column} < {bounds[0]}"
        return f"{column} ≥ {bounds[0]}" if len(bounds) == 1 else f" ≤ {column} < ".join(bounds)


@dataclass(frozen=True)
class Renewal:
    """A further scale for a column whose values have moved. It has features of its own."""

    scale: Scale
    #: The first row that it applies to.
    since: int
    #: Whether it takes values that earlier scales hold too, or only those that they don't.
    replaces: bool


def by_priority(first: Scale, renewals: Sequence[Renewal]) -> list[Renewal]:
    """A column's scales, in the order in which they are asked whether they hold a value."""
    replacing = [renewal for renewal in reversed(renewals) if renewal.replaces]
    extending = [renewal for renewal in renewals if not renewal.replaces]
    return [*replacing, Renewal(first, 0, replaces=True), *extending]


def choose_scales(scales: Sequence[Renewal], numbers: Floats, rows: Integers | None) -> Integers:
    """For each number, the first of `scales` that holds it, or else the one that is nearest.

    `rows` are the numbers' places in the stream. Without them, every scale applies.
    """
    distances = np.empty((len(scales), len(numbers)))
    for distance, renewal in zip(distances, scales, strict=True):
        scale = renewal.scale
        beyond = np.maximum(scale.low - numbers, numbers - scale.high).clip(0, HUGE)
        distance[:] = np.nan_to_num(beyond / scale.spread)
        if rows is not None:
            distance[rows < renewal.since] = np.inf
    return distances.argmin(axis=0)


def is_discrete(numbers: Floats) -> bool:
    return bool(is_whole(numbers).all()) and len(np.unique(numbers)) <= FEW_VALUES


def usual_step(numbers: Floats) -> float:
    steps = np.abs(np.diff(numbers))
    return float(np.median(steps[steps > 0])) if steps.any() else 0.0


def _inner_edges(numbers: Floats) -> list[float]:
    """Quantiles of sorted numbers, rounded down to few digits.

    So a bin's name says exactly what it holds, and a value such as 1/3 stays in its bin when a
    narrower type rounds it.
    """
    places = np.arange(1, BINS) * len(numbers) // BINS
    quantiles = numbers[places]
    # An edge may move half the way to the value a quarter of a bin below, or to the next smaller.
    below = np.minimum(places - len(numbers) // (4 * BINS), numbers.searchsorted(quantiles) - 1)
    lower = np.where(below >= 0, numbers[below.clip(0)], quantiles - (numbers[-1] - numbers[0]))
    pairs = dict(zip(quantiles.tolist(), ((quantiles + lower) / 2).tolist(), strict=True))
    return [_rounded_down(quantile, least) for quantile, least in pairs.items()]


def _rounded_down(number: float, least: float) -> float:
    for digits in range(_EDGE_DIGITS, np.finfo(float).precision):
        rounded = float(Context(digits, ROUND_FLOOR).create_decimal(repr(number)))
        if rounded >= least:
            return rounded
    return number


def _edge_name(edge: float) -> str:
    exact = f"{edge:.12g}"
    return exact if float(exact) == edge else f"{edge:.6g}"


@jit(_nrt=False)
def _bin_and_scale(
    numbers: Floats,
    edges: Floats,
    discrete: bool,
    center: float,
    spread: float,
    bins: Hashes,
    scaled: NDArray[np.float32],
) -> None:
    for row in range(len(numbers)):
        scaled[row] = scaled_of(numbers[row], center, spread)
    for row in range(len(numbers)):
        bins[row] = bin_of(numbers[row], edges, discrete)


@inline
def scaled_of(number: float, center: float, spread: float) -> float:
    return 0.0 if np.isnan(number) else min(max((number - center) / spread, -CLIP), CLIP)


@inline
def bin_of(number: float, edges: Floats, discrete: bool) -> np.uint64:
    """`edges` are a scale's `padded_edges`, whose fixed number lets a caller's loop vectorise."""
    level: Index = 1
    for index in range(MOST_EDGES):
        level += number >= edges[index]
    own = discrete & (abs(number) < SMALL) & (number == np.floor(number))
    level = np.int32(number) + 2 * SMALL if own else level
    return MISSING if np.isnan(number) else np.uint64(level)
