"""Reading one event's dict into a line of numbers, which a kernel can take."""

import math
import re
import struct
import sys
from collections.abc import Callable, Container, Sequence
from functools import partial
from operator import call, is_, itemgetter, pos
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from eddyline.base.chains import unchecked
from eddyline.base.hashing import seed_state
from eddyline.features.encoder import Encoder
from eddyline.features.familiarity import Finding, are_far
from eddyline.features.fields import Field
from eddyline.features.hashed import EVEN, hash_vectors, hash_words, splice
from eddyline.features.roles import Role
from eddyline.features.rows import SparseRows
from eddyline.features.single_kernels import Line, hash_text
from eddyline.features.single_values import (
    Event,
    Unusual,
    category_of,
    category_text,
    number_of,
    pick,
    require_one_event,
    tidy_text,
    time_of,
)
from eddyline.features.tokens import Tokens, tokenize

_WORD = re.compile(rb"[a-z0-9]+")
_NO_SPANS = np.empty((0, 2), np.int32)
_NO_DATA = np.empty(0, np.uint8)
#: The levels of this many values are remembered for each category, if they are no longer than this.
_REMEMBERED = 8192
_LONGEST_VALUE = 256
#: To a dict, True is 1. As categories they differ, so these values are remembered with their types.
_AMBIGUOUS = frozenset({0, 1})
#: A text with more distinct words than this is long enough to be worth a table.
_MOST_WORDS = 4096


class EventReader:
    """Fills `line` with what `TableRows` would read in an event, or raises `Unusual`.

    Parameters
    ----------
    encoder
        The plan. Once that has changed, make another reader.
    said
        What is no surprise any more. With None, nothing is one.
    """

    def __init__(self, encoder: Encoder, said: Container[Finding] | None = None) -> None:
        self.encoder = encoder
        applying = [field for field in encoder.fields if encoder.until(field) is None]
        self.categories = [field for field in applying if field.role is Role.CATEGORY]
        self.numbers = [field for field in applying if field.role is Role.NUMBER]
        self.others = encoder.used(Role.TEXT, Role.SPARSE, Role.VECTOR)
        #: The columns of the values that `read` returns.
        self.columns = [field.name for field in (*self.categories, *self.numbers)]
        self.columns += [encoder.time] if encoder.time else []
        self.columns += [field.name for field in self.others]
        #: Set when an event lacks a column or has an unfamiliar value, unless that has been said.
        self.surprised = False
        #: Set when a number's cell holds something else.
        self.met_odd_cell = False
        #: Whether the latest event lacks the time that it should have.
        self.untimed = False
        self._said = said
        self._pick = _getter(self.columns) if self.columns else self._look_for
        start = seed_state(encoder.seed)
        self._hash = partial(unchecked(hash_text, start, b""), start)
        self._zone = ZoneInfo(encoder.timezone)
        self._latest: Sequence[Any] = ()

        widths = (field.vector.width if field.vector else _MOST_WORDS for field in self.others)
        self.line = Line.blank(len(self.categories), len(self.numbers), sum(widths))
        self.line.watched[:] = said is not None
        #: Its first item is set once the kernel has cut off a number that is watched.
        self.clipped = self.line.clipped.data
        self._offset: Any = self.line.offset.data
        layout = "8s" * len(self.categories) + "d" * (len(self.numbers) + bool(encoder.time))
        self._write = partial(struct.Struct(layout).pack_into, self.line.cells.data, 0)
        levels = [_Levels(partial(self._level, field)).__getitem__ for field in self.categories]
        clock = [self._seconds] if encoder.time else []
        #: `pos` lets only numbers through, in a tenth of the time of `_number`.
        self._readers: list[Any] = [*levels, *[pos] * len(self.numbers), *clock]
        numbers = [partial(self._number, field) for field in self.numbers]
        self._careful: list[Any] = [*levels, *numbers, *clock]

    def read(self, event: dict[Any, Any], again: bool = False) -> Sequence[Any]:
        """Returns the event's values, which won't change.

        With `again` it may well be the latest event, to be learned after its prediction.
        """
        try:
            values = self._pick(event)
        except KeyError:
            values = self._look_for(event)
        if again and self._latest and all(map(is_, values, self._latest)):
            return values
        self._latest = ()
        try:
            self._write(*map(call, self._readers, values))
        except (TypeError, struct.error):
            self._read_with_care(values)
        self._latest = self._read_others(event, values) if self.others else values
        return self._latest

    def forget(self) -> None:
        """Go on as if no event had been read."""
        self.met_odd_cell = False
        self._latest = ()

    def require_no_surprise(self) -> None:
        """After the kernel has taken the line, raise `Unusual` if there is something to say."""
        surprised = self.surprised
        self.surprised = False
        if self.clipped[0]:
            self.clipped[0] = False
            numbers = self.line.cells[len(self.categories) :].view(np.float64)
            for place, field in enumerate(self.numbers):
                self.line.watched[place] = watched = self._is_news(field.name, "far")
                surprised |= watched and bool(are_far(field, numbers[place : place + 1])[0])
        if surprised:
            raise Unusual

    def _look_for(self, event: dict[Any, Any]) -> Sequence[Any]:
        """The values of an event that lacks a column, nests it, or spells it in another case."""
        require_one_event(event)
        picked = pick(event, self.columns)
        if len(picked) < len(self.columns):
            absent = (name for name in self.columns if name not in picked)
            self.surprised |= any(self._is_news(name, "absent") for name in absent)
        return tuple(map(picked.get, self.columns))

    def _read_with_care(self, values: Sequence[Any]) -> None:
        try:
            self._write(*map(call, self._careful, values))
        except TypeError:  # a list or a dict, which can't be looked up
            raise Unusual from None

    def _level(self, field: Field, value: Any) -> int:
        text = category_of(value, field)
        if not text:
            return 0
        level: int = self._hash(text.encode())
        if field.closed and self._is_news(field.name, "unseen"):
            self.surprised |= self.encoder.seen.is_unseen(field.name, level)
        return level

    def _number(self, field: Field, value: Any) -> float:
        if (number := number_of(value, field)) is not None:
            return number
        self.surprised |= self._is_news(field.name, "odd")
        self.met_odd_cell = True
        return math.nan

    def _seconds(self, value: Any) -> float:
        time = time_of(value, self._zone)
        self.untimed = time is None
        if time is None:
            return math.nan
        since, offset = time
        self._offset[0] = offset.total_seconds() if offset else 0.0
        return since.total_seconds()

    def _is_news(self, column: str, kind: str) -> bool:
        return self._said is not None and (column, kind) not in self._said

    def _read_others(self, event: dict[Any, Any], values: Sequence[Any]) -> Sequence[Any]:
        """Make the features of its texts and vectors."""
        require_one_event(event)
        others = map(self._features, self.others, values[len(self._readers) :])
        offsets, keys, weights = splice(list(others))
        if len(keys) > len(self.line.others.keys):
            raise Unusual
        self.line.others.offsets[:] = offsets
        self.line.others.keys[: len(keys)] = keys
        self.line.others.values[: len(keys)] = weights
        return [list(value) if type(value) is list else value for value in values]

    def _features(self, field: Field, value: Any) -> SparseRows:
        return self._words(field, value) if field.role is Role.TEXT else self._vector(field, value)

    def _vector(self, field: Field, value: Any) -> SparseRows:
        if not field.vector or type(value) is not list or len(value) != field.vector.width:
            raise Unusual
        vector = np.array([value])
        if vector.dtype != np.float64 or not np.abs(vector).max() < np.finfo(np.float32).max:
            raise Unusual
        scaled = field.vector.scaled(vector.astype(np.float32))
        return hash_vectors(scaled, self.encoder.salt_of(field))[0]

    def _words(self, field: Field, value: Any) -> SparseRows:
        if field.cells.numbers:
            raise Unusual
        if type(value) is list and all(type(item) is str for item in value):
            value = " ".join(value)
            if not (value.isascii() and " " in value):
                raise Unusual
        text = tidy_text(value) if isinstance(value, str) else category_text(value)
        if text.isascii():
            hashes = list(map(self._hash, _WORD.findall(text.lower().encode())))
            offsets = np.array([0, len(hashes)], np.int64)
            tokens = Tokens(offsets, np.array(hashes, np.uint64), _NO_SPANS, _NO_DATA)
        else:
            tokens = tokenize([text], self.encoder.seed)
        rarity = self.encoder.rarities.get(field.name, EVEN)
        return hash_words(tokens, self.encoder.salt_of(field), rarity)[0]


class _Levels(dict[Any, bytes]):
    """The levels of a category's recent values, as bytes, which are quicker to write."""

    def __init__(self, level_of: Callable[[Any], int]) -> None:
        self._level_of = level_of

    def __missing__(self, value: Any) -> bytes:
        key = (type(value), value) if value in _AMBIGUOUS else value
        if key in self:
            return self[key]
        level = self._level_of(value).to_bytes(8, sys.byteorder)
        if len(self) >= _REMEMBERED:
            self.clear()
        if type(value) is not str or len(value) <= _LONGEST_VALUE:
            self[key] = level
        return level


def _getter(columns: list[str]) -> Callable[[Event], Sequence[Any]]:
    """`itemgetter`, which gives a tuple only for two keys or more."""
    if len(columns) > 1:
        return itemgetter(*columns)
    return lambda event: [event[name] for name in columns]
