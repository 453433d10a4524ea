"""Dealing rows into the parts of a table: a class each, or a fold each."""

import zlib

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.base.hashing import hash_values
from eddyline.bet.double_double import Slots
from eddyline.bet.kernels import HUGE
from eddyline.bet.settings import TableSettings
from eddyline.bet.terms import TermIndex

#: The part that holds the rows with no label, and the only part of a table that isn't divided.
UNLABELLED = ""


def deal(
    settings: TableSettings,
    numbers: Floats,
    categories: dict[str, pa.Array],
    terms: TermIndex,
) -> dict[str, Slots | slice]:
    """The rows of each part, given a line for each number and the keys of each category."""
    label = settings.label
    folds = settings.folds
    if label is None and folds == 1:
        return {UNLABELLED: slice(None)}
    if label is not None and label in categories:
        classes = [term.level for term in terms.levels.get(label, ())]
        places = terms.places(label, categories[label])
        if (places == len(classes)).any():
            raise too_many_classes(settings.max_categories)
        return _grouped([*classes, UNLABELLED], np.minimum(places, len(classes)))
    lines = dict(zip(terms.numbers, np.asarray(numbers, np.float64), strict=True))
    indexes = np.zeros(numbers.shape[1], np.int64)
    if folds > 1:
        indexes += _fold(lines, categories, folds)
    if label:
        indexes[~(np.abs(lines.get(label, indexes * np.nan)) < HUGE)] = folds
    return _grouped([*map(str, range(folds)), UNLABELLED], indexes)


def too_many_classes(cap: int) -> InputError:
    return InputError(
        f"The label has more than {cap} classes. If it is a quantity, add --task regress. "
        "If not, raise max_categories."
    )


def _fold(numbers: dict[str, Floats], categories: dict[str, pa.Array], folds: int) -> Slots:
    """A row's fold follows from its values, so that `forget` finds it and repeats stay together."""
    total: NDArray[np.uint64] = np.zeros(1, np.uint64)
    for name, line in numbers.items():
        total = total + _mix(np.where(np.abs(line) < HUGE, line + 0.0, 0.0).view(np.uint64), name)
    for name, text in categories.items():
        total = total + _mix(hash_values(text), name)
    return ((_mix(total, "") >> np.uint64(32)) % np.uint64(folds)).astype(np.int64)


def _grouped(names: list[str], indexes: Slots) -> dict[str, Slots | slice]:
    """Each part that has rows, with their positions."""
    ends = np.cumsum(np.bincount(indexes, minlength=len(names)))
    groups = np.split(np.argsort(indexes, kind="stable"), ends[:-1])
    return {name: rows for name, rows in zip(names, groups, strict=True) if len(rows)}


def _mix(bits: NDArray[np.uint64], name: str) -> NDArray[np.uint64]:
    """Like SplitMix64, with its constants. Zero stays zero, so a missing column has no say."""
    key = np.uint64((2 * zlib.crc32(name.encode()) + 1) * 0x9E3779B97F4A7C15 % 2**64)
    bits = (bits ^ (bits >> np.uint64(32))) * key
    return (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
