"""Columns that hold a list of numbers in each row, such as embeddings."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.columns import SPARSE, as_numbers, is_whole

Vectors = NDArray[np.float32]

#: A column holds vectors if this share of its rows have lists of numbers of one length.
_MOSTLY = 0.95
#: A vector moves a linear model as much as this many number columns do, at most.
_WORTH = 16
#: Standardised numbers are cut off as those of a number column are; the others, to stay finite.
_CLIP = 8.0
_FARTHEST = 1e15
#: This many rows are enough to tell.
_VOTERS = 256
#: Lists written out in a text cell, as `[0.5, 1]`, `[0.5 1]` or `{0.5,1}`; or with no brackets.
_WRITTEN = r"^[\[({]?\s*[-+.\d][-+.\deE]*([\s,;]+([-+.\d][-+.\deE]*|nan|NaN|null))+\s*[\])}]?$"


def vector_width(values: pa.Array) -> int:
    """The length of the column's vectors, or 0 if it holds something else.

    Lists of whole numbers are ids or tags, and not vectors.

    >>> vector_width(pa.array(["[0.5, 1]", "[2, 3]"])), vector_width(pa.array([[7, 9], [4, 7]]))
    (2, 0)
    """
    values = values.drop_null()[:_VOTERS]
    written = pa.types.is_string(values.type)
    if written and pc.match_substring_regex(values, _WRITTEN).true_count < _MOSTLY * len(values):
        return 0
    lists = _as_lists(values)
    if lists is None or not len(lists):
        return 0
    lengths = lists.value_lengths().to_numpy()
    lengths = lengths[lengths > 1]
    numbers = as_numbers(lists.flatten())
    if len(lengths) < len(lists) / 2 or np.isnan(numbers).mean() > 1 - _MOSTLY:
        return 0
    width = int(np.bincount(lengths).argmax())
    fractions = not is_whole(numbers[~np.isnan(numbers)]).all()
    return width if fractions and np.mean(lengths == width) >= _MOSTLY else 0


def as_vectors(values: pa.Array, width: int) -> Vectors:
    """A row of `width` numbers for each value: NaN where it is missing or has another length.

    >>> as_vectors(pa.array(["[0.5, 1]", None, "[2]"]), 2).tolist()
    [[0.5, 1.0], [nan, nan], [nan, nan]]
    """
    vectors = np.full((len(values), width), np.nan, np.float32)
    lists = _as_lists(values)
    if lists is None:
        return vectors
    fits = pc.equal(lists.value_lengths(), width).fill_null(False)
    numbers = as_numbers((lists if fits.true_count == len(lists) else lists.filter(fits)).flatten())
    largest = np.finfo(np.float32).max
    vectors[fits.to_numpy(zero_copy_only=False)] = numbers.clip(-largest, largest).reshape(
        -1, width
    )
    return vectors


@dataclass(frozen=True)
class VectorScale:
    """Where each of a vector's numbers is centred, and how far it spreads."""

    centers: tuple[float, ...]
    spreads: tuple[float, ...]

    @classmethod
    def of(cls, sample: Vectors) -> Self:
        known = np.ma.masked_invalid(sample.astype(np.float64))
        spreads = known.std(axis=0).filled(0)
        # A number that held still in the sample is scaled like the others.
        usual = spreads.mean() or 1.0
        spreads = np.where(spreads > 0, spreads, usual)
        return cls(tuple(known.mean(axis=0).filled(0).tolist()), tuple(spreads.tolist()))

    @property
    def width(self) -> int:
        return len(self.centers)

    def names(self, column: str) -> list[str]:
        return [f"{column}[{place}]" for place in range(self.width)]

    @cached_property
    def factors(self) -> Floats:
        """What each centred number is multiplied by. A long vector counts as no more than a few."""
        return min(1.0, math.sqrt(_WORTH / self.width)) / np.array(self.spreads)

    def scaled(self, vectors: Vectors) -> Vectors:
        """For a linear model: each number standardised, and 0 where it is missing."""
        scaled = (vectors - np.array(self.centers)) * self.factors
        return np.nan_to_num(scaled.clip(-_CLIP, _CLIP)).astype(np.float32)

    def shaped(self, vectors: Vectors) -> Vectors:
        """For distances: one factor for all, which changes no angle and no order of neighbours."""
        spread = math.sqrt(np.mean(np.square(self.spreads)))
        filled = np.where(np.isnan(vectors), self.centers, vectors) / spread
        return filled.clip(-_FARTHEST, _FARTHEST).astype(np.float32)


def _as_lists(values: pa.Array) -> pa.Array | None:
    if pa.types.is_string(values.type):
        spaced = pc.replace_substring(pc.replace_substring(values, ",", " "), ";", " ")
        return pc.ascii_split_whitespace(pc.ascii_trim(spaced, "[](){} \t\r\n"))
    if pa.types.is_fixed_size_list(values.type) or pa.types.is_large_list(values.type):
        return values.cast(pa.list_(values.type.value_type))
    return values if pa.types.is_list(values.type) and values.type != SPARSE else None
