"""One event at a time, encoded straight from its dict.

Making a table of one row takes a thousand times as long as predicting it. This path gives the same
keys and values as `TableRows` for the values that events usually hold, and declines the rest.
"""

import math
import re
import struct
from collections.abc import Callable, Container, Sequence
from functools import lru_cache, partial
from operator import call, is_, itemgetter
from typing import Any, NoReturn, Self
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.columns import concat
from eddyline.base.entry_points import direct
from eddyline.base.hashing import seed_state
from eddyline.features.clock_parts import NO_TIME, calendar_name
from eddyline.features.encoder import Encoder
from eddyline.features.familiarity import Finding, are_far
from eddyline.features.fields import Field
from eddyline.features.hashed import EVEN, Facets, hash_vectors, hash_words
from eddyline.features.renewal import REVIEW_VALUES, is_followed
from eddyline.features.roles import Role
from eddyline.features.rows import Rows, SparseRows
from eddyline.features.scales import CLIP
from eddyline.features.single_kernels import Log, NumberColumns, encode_event, hash_text
from eddyline.features.single_values import (
    Event,
    Unusual,
    category_of,
    category_text,
    clock_levels,
    number_of,
    pick,
    require_one_event,
    tidy_text,
)
from eddyline.features.table_rows import NAME_LENGTH, TableRows
from eddyline.features.terms import Facet, Term
from eddyline.features.tokens import Tokens, tokenize
from eddyline.sources import open_source
from eddyline.sources.parsing.cells import CellRules
from eddyline.sources.parsing.times import TIMESTAMP

#: As a place in the stream, it has all of the encoder apply, as for a prediction.
LATEST = np.iinfo(np.int64).max

_WORD = re.compile(rb"[a-z0-9]+")
_NO_SPANS = np.empty((0, 2), np.int32)
_NO_DATA = np.empty(0, np.uint8)
#: The levels of this many values are remembered for each category, if they are no longer than this.
_REMEMBERED = 8192
_LONGEST_VALUE = 1024
#: An event with more distinct words than this is long enough to be worth a table.
_MOST_WORDS = 4096
#: The log has room for this many features, or for one event.
_LOGGED_FEATURES = 1 << 20


class EventRows(Rows):
    """The latest event, as a batch of one row whose arrays stay in place from event to event.

    The events that are learned are kept in a log, so that naming their features and showing them to
    the encoder can be done for many at once.

    Parameters
    ----------
    encoder
        The plan. Once that has changed, make another `EventRows`.
    terms
        The terms that the learner gives weights to.
    said
        What is no surprise any more. With None, nothing is one.

    Examples
    --------
    >>> from eddyline.base.options import Columns
    >>> table = pa.table({"shop_id": [7, 8], "price": [2.5, 4.0]})
    >>> encoder = Encoder(table, Columns())
    >>> rows = EventRows(encoder, tuple(encoder.terms))
    >>> rows.read({"shop_id": "7.0", "price": "$2.50"})
    >>> rows.sparse.keys[:3].tolist() == TableRows(encoder, table[:1]).sparse.keys.tolist()
    True
    """

    encoder: Encoder

    def __init__(
        self, encoder: Encoder, terms: tuple[Term, ...], said: Container[Finding] | None = None
    ) -> None:
        self.encoder = encoder
        #: Set when an event lacks a column or has an unfamiliar value, unless that has been said.
        self.surprised = False
        self._said = said
        #: The values of the events that were kept, in the order of `columns`.
        self.kept: list[Sequence[Any]] = []
        self._categories = [field for field in encoder.fields if self._gives(field, Role.CATEGORY)]
        self._numbers = [field for field in encoder.fields if self._gives(field, Role.NUMBER)]
        self._others = encoder.used(Role.TEXT, Role.SPARSE, Role.VECTOR)
        self.columns = [field.name for field in (*self._categories, *self._numbers, *self._others)]
        self.columns += [encoder.time] if encoder.time else []
        self._numeric = slice(len(self._categories), len(self._categories) + len(self._numbers))
        self._pick = _getter(self.columns)
        self._hash = direct(partial(hash_text, seed_state(encoder.seed)), b"")
        self._levels = [
            lru_cache(_REMEMBERED, typed=True)(partial(self._level, field))
            for field in self._categories
        ]
        self._clock = partial(clock_levels, ZoneInfo(encoder.timezone)) if encoder.time else None
        self._values: Sequence[Any] = ()
        self._first_row = 0
        self._has_odd_cells = False
        self._lay_out_lines()
        self.use(terms)

    def __len__(self) -> int:
        return 1

    def use(self, terms: tuple[Term, ...]) -> None:
        """Give the features of these terms from now on. The log must be empty."""
        self.terms = terms
        self._values = ()
        widths = (field.vector.width if field.vector else _MOST_WORDS for field in self._others)
        self.longest = len(terms) + sum(widths) or 1
        #: How many events the log has room for.
        self.room = max(min(REVIEW_VALUES, _LOGGED_FEATURES // self.longest), 1)
        size = self.room * self.longest
        facets = len(self.encoder.facets)
        lines = np.zeros((self.room, facets + 1 + len(self._numbers)), np.uint64)
        self._log = Log(
            levels=lines[:, :facets],
            times=lines[:, facets].view(np.int64),
            numbers=lines[:, facets + 1 :].view(np.float64),
            origins=np.empty(size, np.int32),
        )
        self.sparse = SparseRows(
            np.zeros(2, np.int64), np.empty(size, np.uint32), np.empty(size, np.float32)
        )
        self._write = partial(self._line.pack_into, lines.data)
        given = self._number_columns, self.encoder.hashed_terms(terms), self._log
        self._encode = direct(
            partial(encode_event, *given, self.facets, self.times, self.sparse), 0, 0
        )

    def with_terms(self, terms: tuple[Term, ...]) -> Self:
        return self

    def read(self, event: dict[Any, Any], row: int = LATEST, *, again: bool = False) -> None:
        """Make this event the row, or raise `Unusual`.

        `row` is its place in the stream. With `again`, it may well be the row already.
        """
        try:
            values = self._pick(event)
        except KeyError:
            values = self._look_for(event)
        if again and self._values and all(map(is_, values, self._values)):
            return
        self._values = ()
        line = len(self.kept)
        clock = self._clock(values[-1]) if self._clock else (0,)
        try:
            start = line * self._line.size, *map(call, self._levels, values), *clock
        except TypeError:  # a list or a dict, which can't be looked up
            raise Unusual from None
        try:
            self._write(*start, *values[self._numeric])
        except struct.error:
            numbers = map(self._number, self._numbers, values[self._numeric])
            self._write(*start, *numbers)
        if self._encode(line, row):
            self._look_for_far_numbers(line)
        if self._others:
            require_one_event(event)
            values = [list(value) if type(value) is list else value for value in values]
            self._add_parts(values)
        self._values = values

    def keep(self, row: int) -> None:
        """Add the event to the log, as this row of the stream, or raise `Unusual`."""
        if self._clock and self._time[0] == NO_TIME:
            raise Unusual  # the batch reader leaves it out, and says so
        self.surprised = False
        if not self.kept:
            self._first_row = row
        self.kept.append(self._values)
        self._values = ()

    def show_to_encoder(self) -> None:
        """Have the encoder notice the events of the log, and empty it."""
        encoder = self.encoder
        count = len(self.kept)
        if self._has_odd_cells or any(map(is_followed, self._categories)):
            encoder.notice(self._table(), self._first_row)
        else:  # the log has all that it would read from a table
            for field in self._categories:
                place = encoder.facets.index(Facet(field.name, "category"))
                encoder.seen.add(field.name, self._log.levels[:count, place].copy())
            columns = zip(self._numbers, self._log.numbers[:count].T, strict=True)
            numbers = {field.name: pa.array(line, from_pandas=True) for field, line in columns}
            encoder.notice(pa.table(numbers), self._first_row)
        self.kept = []
        self._values = ()
        self._has_odd_cells = False

    def names(self, positions: NDArray[np.integer]) -> list[str]:
        lines, places = np.divmod(positions, self.longest)
        if self._others:  # only the batch path can name words
            numbers = self._first_row + np.arange(len(self.kept))
            rows = TableRows(self.encoder, self._table(), numbers).with_terms(self.terms)
            return rows.names(rows.sparse.offsets[lines] + places)
        pairs = self.encoder.hashed_terms(self.terms).facets[self._log.origins[positions]]
        levels = self._log.levels[lines[:, None], pairs]
        namers = list(map(self._namer, self.encoder.facets))
        names = []
        for line, (first, second), (level, other) in zip(
            lines.tolist(), pairs.tolist(), levels.tolist(), strict=True
        ):
            name = namers[first](level, self.kept[line])
            if second >= 0:
                name += f" & {namers[second](other, self.kept[line])}"
            names.append(name[:NAME_LENGTH])
        return names

    def _gives(self, field: Field, role: Role) -> bool:
        return field.role is role and self.encoder.until(field) is None

    def _lay_out_lines(self) -> None:
        """A line has a level for each facet, of which a number's are left to the kernel."""
        facets = self.encoder.facets
        categories = [Facet(field.name, "category") for field in self._categories]
        bins = [Facet(field.name, "bin") for field in self._numbers]
        clock = facets[-3:] if self.encoder.time else []
        written = {*categories, *clock}
        levels = "".join("Q" if facet in written else "8x" for facet in facets)
        self._line = struct.Struct(f"{levels}q{len(bins)}d")
        self._number_columns = NumberColumns.of(self._numbers, list(map(facets.index, bins)))
        applying = written.union(bins)
        values = np.array([facet in applying for facet in facets], np.float32)[:, None]
        self.facets = Facets(np.zeros(values.shape, np.uint64), values)
        self.times = np.full(1, NO_TIME)
        self._time = self.times.data

    def _look_for(self, event: dict[Any, Any]) -> Sequence[Any]:
        """The values of an event that lacks a column, nests it, or spells it in another case."""
        require_one_event(event)
        picked = pick(event, self.columns)
        if len(picked) < len(self.columns):
            absent = (name for name in self.columns if name not in picked)
            self.surprised |= any(self._is_news(name, "absent") for name in absent)
        return tuple(map(picked.get, self.columns))

    def _level(self, field: Field, value: Any) -> int:
        text = category_of(value, field)
        if not text:
            return 0
        if type(value) is str and len(value) > _LONGEST_VALUE:
            raise Unusual
        level: int = self._hash(text.encode())
        if field.closed and self._is_news(field.name, "unseen"):
            self.surprised |= self.encoder.seen.is_unseen(field.name, level)
        return level

    def _number(self, field: Field, value: Any) -> float:
        if (number := number_of(value, field)) is not None:
            return number
        self.surprised |= self._is_news(field.name, "odd")
        self._has_odd_cells = True
        return math.nan

    def _look_for_far_numbers(self, line: int) -> None:
        facets = self._number_columns.columns["facet"] + 1
        for place in np.flatnonzero(abs(self.facets.values[facets, 0]) == CLIP).tolist():
            field = self._numbers[place]
            if self._is_news(field.name, "far"):
                self.surprised |= bool(
                    are_far(field, self._log.numbers[line, place : place + 1])[0]
                )

    def _is_news(self, column: str, kind: str) -> bool:
        return self._said is not None and (column, kind) not in self._said

    def _add_parts(self, values: Sequence[Any]) -> None:
        """The features of its texts and vectors."""
        offsets, keys, weights = self.sparse
        start, end = offsets.tolist()
        for field, value in zip(self._others, values[self._numeric.stop :], strict=False):
            part = (
                self._words(field, value) if field.role is Role.TEXT else self._vector(field, value)
            )
            if end + len(part.keys) > start + self.longest:
                raise Unusual
            keys[end : end + len(part.keys)] = part.keys
            weights[end : end + len(part.keys)] = part.values
            end += len(part.keys)
        offsets[1] = end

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

    def _namer(self, facet: Facet) -> Callable[[int, Sequence[Any]], str]:
        """What names one of a facet's features, from its level and its event's values."""
        column, view = facet
        if view in ("hour", "weekday", "date"):
            return lambda level, _: calendar_name(column, view, level)
        field = self.encoder.field_of(facet)
        if view != "category":
            name = lru_cache(partial(field.level_name, binned=view == "bin"))
            return lambda level, _: name(level)
        place = self.columns.index(column)
        return lambda _, values: field.value_name(
            category_of(values[place], field), category_of(values[place], field, as_spelled=True)
        )

    def _table(self) -> pa.Table:
        """The events of the log, as the batch path has them."""
        time = self.encoder.time
        names = [name for name in self.columns if name != time]
        source = open_source([dict(zip(names, values, strict=False)) for values in self.kept])
        source.cell_rules = CellRules(self.encoder.cell_rules)
        table = concat(source.batches())
        times = self._log.times[: len(self.kept)]
        return table.append_column(time, pa.array(times, TIMESTAMP)) if time else table

    def _decline(self, *_: Any, **__: Any) -> NoReturn:
        raise Unusual

    _sparse = _dense = _decline
    dense_names = table = roles = property(_decline)


def _getter(columns: list[str]) -> Callable[[Event], Sequence[Any]]:
    """`itemgetter`, which gives a tuple only for two keys or more."""
    if len(columns) > 1:
        return itemgetter(*columns)
    return lambda event: [event[name] for name in columns]
