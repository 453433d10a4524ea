"""The classes that a classifier has met, in the user's own spelling."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.columns import Values, as_array, as_text
from eddyline.base.errors import InputError

MAX_CLASSES = 10_000

Label = bool | int | float | str

_OPPOSITES = {
    "1": "0",
    "true": "false",
    "yes": "no",
    "y": "n",
    "t": "f",
    "pos": "neg",
    "positive": "negative",
}
_POSITIVE, _NEGATIVE = set(_OPPOSITES), {"-1", *_OPPOSITES.values()}
#: These spell a label that isn't known. `None` and `NA` can be classes, so they aren't here.
_UNKNOWN = {"", "n/a", "#n/a", "nan", "null", "?"}


class Classes:
    """Gives each class an index, whatever the letter case and spaces of its label.

    A spelling of "no" has index 0 and one of "yes" index 1, if those are free; other classes take
    the first free index. A free index below the last holds None.

    >>> classes = Classes()
    >>> classes.encode(["Yes", "no ", None, "YES"]), classes.labels
    (array([ 1.,  0., nan,  1.]), ['no', 'Yes'])
    """

    labels: list[Label | None]

    def __init__(self) -> None:
        self.labels = [None, None]
        self._restore()

    def __len__(self) -> int:
        """The number of score columns: at least two."""
        return len(self.labels)

    @cached_property
    def order(self) -> list[int]:
        """The indexes of the classes met, sorted by label. Of two, the positive one comes last."""
        return sorted(self._indexes.values(), key=lambda index: _rank(self.labels[index]))

    @cached_property
    def spelled(self) -> np.ndarray:
        """The labels, in `order`."""
        return as_array([self.labels[i] for i in self.order]).to_numpy(zero_copy_only=False)

    @property
    def positive(self) -> int:
        """Of two classes, the index of the one whose probability is reported."""
        return self.order[-1] if len(self.order) == 2 else 1

    def names(self) -> list[str]:
        return ["other" if label is None else str(label) for label in self.labels]

    def adopt(self, values: Values) -> None:
        """Meet the classes of `values` in sorted order."""
        self._add(sorted(_labels(as_array(values).unique()), key=_rank))

    def encode(self, values: Values) -> NDArray[np.float64]:
        """The index of each value's class, or NaN where it has none. Meets any that are new."""
        encoded = as_array(values).dictionary_encode(null_encoding="encode")
        if len(encoded.dictionary) > 2 * MAX_CLASSES:
            raise _too_many()
        labels = _labels(encoded.dictionary)
        self._add(labels)
        indexes = np.array([self._indexes.get(_key(label), np.nan) for label in labels], np.float64)
        return indexes[encoded.indices.to_numpy()]

    def choose(self, scores: NDArray[np.float64], threshold: float | None = None) -> pa.Array:
        """The likeliest label of each row, or the positive one from `threshold` up."""
        met = np.array(self.order)
        if not len(met):
            return pa.nulls(len(scores))
        if threshold is None:
            chosen = scores[:, met].argmax(axis=1)
        elif len(met) == 2:
            chosen = (scores[:, self.positive] >= threshold).astype(np.int64)
        else:
            raise InputError(f"--threshold needs a label with two classes, not {len(met)}.")
        return as_array([self.labels[index] for index in met]).take(chosen)

    def _add(self, labels: list[Label | None]) -> None:
        new = {_key(label): label for label in reversed(labels)}
        keys = [
            key for key in map(_key, labels) if key not in self._indexes and key not in _UNKNOWN
        ]
        if len(self._indexes) + len(set(keys)) > MAX_CLASSES:
            raise _too_many()
        for key in dict.fromkeys(keys):
            index = 1 if key in _POSITIVE and self.labels[1] is None else None
            if index is None:
                index = self.labels.index(None) if None in self.labels[:2] else len(self.labels)
            self.labels[index : index + 1] = [new[key]]
            self._indexes[key] = index
            for stale in ("order", "spelled"):
                vars(self).pop(stale, None)

    def _restore(self) -> None:
        self._indexes = {_key(x): index for index, x in enumerate(self.labels) if x is not None}


def negative_for(labels: list[str]) -> str:
    """How to spell "it didn't happen" beside these labels.

    >>> negative_for(["Yes"]), negative_for(["-1", "1"]), negative_for(["19.90"])
    ('no', '-1', '0')
    """
    keys = [_key(label.strip()) for label in labels]
    spellings = [key for key in keys if key in _NEGATIVE] + [
        _OPPOSITES[k] for k in keys if k in _POSITIVE
    ]
    numbers = any(_rank(key)[0] == 0 for key in keys)
    return spellings[0] if spellings else "0" if numbers else "no" if keys else "false"


def _labels(distinct: pa.Array) -> list[Label | None]:
    kinds = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating)
    native = any(is_kind(distinct.type) for is_kind in kinds)
    labels = (distinct if native else as_text(distinct)).to_pylist()
    return [label.strip() if isinstance(label, str) else label for label in labels]


def _key(label: Label | None) -> str:
    whole = isinstance(label, float) and label.is_integer()
    key = "" if label is None else f"{label:.0f}" if whole else str(label).casefold()
    return key.removeprefix("+") if key[1:].isdigit() else key


def _rank(label: Label | None) -> tuple[int, float, str]:
    key = _key(label)
    try:
        return 0, float(key), key
    except ValueError:
        return 1, (key in _POSITIVE and len(key) > 1) - (key in _NEGATIVE and len(key) > 1), key


def _too_many() -> InputError:
    return InputError(
        f"The label has more than {MAX_CLASSES:,} classes. If it is a quantity, add --task regress."
    )
