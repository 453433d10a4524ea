"""The classes that a classifier has met, in the user's own spelling."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.columns import MISSING_WORDS, Values, as_array, as_text
from eddyline.base.errors import InputError, suggest
from eddyline.features.rules import LONGEST_CODE, OPPOSITES

MAX_CLASSES = 10_000

Label = bool | int | float | str

_OPPOSITES = {**OPPOSITES, "pos": "neg", "positive": "negative"}
_POSITIVE = set(_OPPOSITES)
_NEGATIVE = {"-1", *_OPPOSITES.values()}
#: These always spell a label that isn't known. Whether `NA` or `None` does depends on the classes.
_UNKNOWN = {"", "n/a", "#n/a", "nan", "null", "?", "\\n", "<na>"}
#: Whole numbers that lie within this span are looked up, which is sooner than hashing them.
_LONGEST_SPAN = 32


class Classes:
    """Gives each class an index, whatever the letter case and spaces of its label.

    A spelling of "no" has index 0 and one of "yes" index 1, if those are free, and their other
    usual spellings then mean the same classes. Other classes take the first free index. A free
    index below the last holds None.

    >>> classes = Classes()
    >>> classes.encode(["Yes", "no ", None, "YES", "0", "NA"]), classes.labels
    (array([ 1.,  0., nan,  1.,  0., nan]), ['no', 'Yes'])
    """

    labels: list[Label | None]
    #: The index of the class that the user named as positive.
    _chosen: int | None

    def __init__(self) -> None:
        self.labels = [None, None]
        self._chosen = None
        self._restore()

    def __len__(self) -> int:
        """The number of score columns: at least two."""
        return len(self.labels)

    @cached_property
    def order(self) -> list[int]:
        """The indexes of the classes met, sorted by label. Of two, the positive one comes last."""
        keys = sorted(
            self._indexes, key=(lambda key: key in _POSITIVE) if self.are_yes_and_no else _rank
        )
        return sorted(map(self._indexes.__getitem__, keys), key=lambda index: index == self._chosen)

    @cached_property
    def spelled(self) -> np.ndarray:
        """The labels, in `order`."""
        return as_array([self.labels[i] for i in self.order]).to_numpy(zero_copy_only=False)

    @property
    def positive(self) -> int:
        """Of two classes, the index of the one whose probability is reported."""
        if self._chosen is not None:
            return self._chosen
        return self.order[-1] if len(self.order) == 2 else 1

    @property
    def are_yes_and_no(self) -> bool:
        """Whether the classes are a spelling of no and one of yes, and nothing else."""
        return len(self.labels) == 2 and {*map(_truth, self._indexes)} == {False, True}

    def names(self) -> list[str]:
        return ["other" if label is None else str(label) for label in self.labels]

    def index_of(self, label: Label | None) -> int | None:
        """The class that a label means, in any spelling; None if it hasn't been met."""
        key = _key(_labels(as_array([label]))[0] if isinstance(label, str) else label)
        return self._indexes[key] if key in self._indexes else self._same_truth(key)

    def choose_positive(self, label: Label) -> None:
        """Report the probability of this class, of two. It is met now if there is room for it."""
        if len(self._indexes) < 2:
            self.encode([label])
        if len(self._indexes) > 2:
            raise InputError(f"--positive needs a label with two classes, not {len(self.order)}.")
        if (index := self.index_of(label)) is None:
            names = [self.names()[index] for index in self.order]
            raise InputError(f'--positive "{label}" is not a class. {suggest(str(label), names)}')
        self._chosen = index
        self._restore()

    def adopt(self, values: Values) -> None:
        """Meet the classes of `values` in sorted order, each in its first spelling."""
        labels = {_key(label): label for label in reversed(_labels(as_array(values).unique()))}
        keys = [key for key in reversed(labels) if key not in MISSING_WORDS]
        truths = [_truth(key) for key in keys]
        letters = len(keys) == 3 and all(len(key) == 1 for key in keys)  # such as N, F and T
        if None not in truths and not letters:
            pairs = [[no, yes] for yes, no in _OPPOSITES.items() if yes in keys and no in keys]
            firsts = [keys[truths.index(truth)] for truth in (False, True) if truth in truths]
            firsts = min(pairs, key=lambda pair: min(map(keys.index, pair)), default=firsts)
            self._meet(labels[key] for key in firsts)
        else:
            self._meet(sorted((labels[key] for key in keys), key=_rank), respellings=False)
        self._meet(labels.values())

    def encode(self, values: Values) -> Floats:
        """The index of each value's class, or NaN where it has none. Meets any that are new."""
        array = as_array(values)
        if (known := self._known_numbers(array)) is not None:
            return known
        encoded = array.dictionary_encode(null_encoding="encode")
        if len(encoded.dictionary) > 2 * MAX_CLASSES:
            raise _too_many()
        indexes = np.array(self._meet(_labels(encoded.dictionary)), np.float64)
        return indexes[encoded.indices.to_numpy()]

    def drop(self, indexes: Iterable[int]) -> None:
        """Forget these classes' labels. The other classes keep their indexes."""
        for index in indexes:
            self.labels[index] = None
            self._chosen = None if index == self._chosen else self._chosen
        self._restore()

    def choose(self, scores: Floats, threshold: float | None = None) -> pa.Array:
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

    def _known_numbers(self, labels: pa.Array) -> Floats | None:
        """The indexes, if the labels are a few whole numbers that have all been met."""
        if labels.type != pa.int64() or labels.null_count or not len(labels):
            return None
        numbers = labels.to_numpy()
        span = range(int(numbers.min()), int(numbers.max()) + 1)
        if span.stop - span.start > _LONGEST_SPAN:
            return None
        table = np.array([self._indexes.get(_key(number), np.nan) for number in span], np.float64)
        indexes = table.take(numbers - span.start, mode="clip")
        return None if np.isnan(indexes).any() else indexes

    def _meet(
        self, labels: Iterable[Label | None], *, respellings: bool = True
    ) -> list[int | None]:
        """The index of each label, which is given a class if it needs one."""
        keyed = [(_key(label), label) for label in labels]
        if len(self._indexes) + len({key for key, _ in keyed} - self._indexes.keys()) > MAX_CLASSES:
            raise _too_many()
        indexes = []
        for key, label in keyed:
            index = self._indexes.get(key)
            if index is None and respellings:
                index = self._same_truth(key)
            if index is None and not self._is_unknown(key):
                index = self._add(key, label)
            indexes.append(index)
        return indexes

    def _add(self, key: str, label: Label | None) -> int:
        if key in _POSITIVE and self.labels[1] is None:
            index = 1
        else:
            index = self.labels.index(None) if None in self.labels[:2] else len(self.labels)
        self.labels[index : index + 1] = [label]
        self._indexes[key] = index
        self._forget_order()
        return index

    def _same_truth(self, key: str) -> int | None:
        """The class that `key` is another spelling of.

        Two letters or digits may be different classes, as N and F are, unless yes and no are all
        that there is. Two numbers always are.
        """
        if _truth(key) is None:
            return None
        for index, known in enumerate(map(_key, self.labels[:2])):
            if _truth(known) == _truth(key) and not (_is_number(known) and _is_number(key)):
                words = any(each.isalpha() and len(each) > 1 for each in (known, key))
                return index if words or self.are_yes_and_no else None
        return None

    def _is_unknown(self, key: str) -> bool:
        if key in _UNKNOWN or key not in MISSING_WORDS:
            return key in _UNKNOWN
        words = [self.labels[index] for known, index in self._indexes.items() if _is_word(known)]
        if key == "na":
            return not any(str(w).isupper() and 1 < len(str(w)) <= LONGEST_CODE for w in words)
        return bool(self._indexes) and not words

    def _forget_order(self) -> None:
        for stale in ("order", "spelled"):
            vars(self).pop(stale, None)

    def _restore(self) -> None:
        self._indexes = {_key(x): index for index, x in enumerate(self.labels) if x is not None}
        self._forget_order()


def negative_for(labels: list[str]) -> str:
    """How to spell "it didn't happen" beside these labels.

    >>> negative_for(["Yes"]), negative_for(["-1", "1"]), negative_for(["19.90"])
    ('no', '-1', '0')
    """
    keys = [_key(label.strip()) for label in labels]
    spellings = [key for key in keys if key in _NEGATIVE]
    spellings += [_OPPOSITES[key] for key in keys if key in _POSITIVE]
    if spellings:
        return spellings[0]
    return "0" if any(map(_is_number, keys)) else "no" if keys else "false"


def _labels(distinct: pa.Array) -> list[Label | None]:
    kinds = (pa.types.is_boolean, pa.types.is_integer, pa.types.is_floating)
    native = any(is_kind(distinct.type) for is_kind in kinds)
    labels = (distinct if native else as_text(distinct)).to_pylist()
    return [label.strip() if isinstance(label, str) else label for label in labels]


def _key(label: Label | None) -> str:
    whole = isinstance(label, float) and label.is_integer()
    key = "" if label is None else f"{label:.0f}" if whole else str(label).casefold()
    return key.removeprefix("+") if key[1:].isdigit() else key


def _truth(key: str) -> bool | None:
    return True if key in _POSITIVE else False if key in _NEGATIVE else None


def _is_number(key: str) -> bool:
    return _rank(key)[0] == 0


def _is_word(key: str) -> bool:
    return _truth(key) is None and not _is_number(key)


def _rank(label: Label | None) -> tuple[int, float, str]:
    """Numbers come first. Then no, other words in their order, and yes."""
    key = _key(label)
    try:
        return 0, float(key), key
    except ValueError:
        return 1, (key in _POSITIVE and len(key) > 1) - (key in _NEGATIVE and len(key) > 1), key


def _too_many() -> InputError:
    return InputError(
        f"The label has more than {MAX_CLASSES:,} classes. If it is a quantity, add --task regress."
    )
