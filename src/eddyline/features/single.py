"""One event, encoded straight from its dict.

Making a table of one row takes far longer than predicting it. This path gives the same keys and
values as `TableRows` for the values that events usually hold, and declines the rest.
"""

import re
from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from typing import Any, NoReturn
from weakref import WeakKeyDictionary
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.hashing import Hashes, absorb, finish, seed_state
from eddyline.base.jit import jit
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.features.clock_parts import NO_TIME, calendar_name
from eddyline.features.encoder import Encoder
from eddyline.features.familiarity import Finding, are_far
from eddyline.features.fields import Field
from eddyline.features.hashed import EVEN, Facets, hash_one, hash_vectors, hash_words
from eddyline.features.roles import Role
from eddyline.features.rows import Rows, SparseRows
from eddyline.features.scales import CLIP, SMALL, choose_scales
from eddyline.features.single_values import (
    Event,
    Unusual,
    category_of,
    category_text,
    local_time,
    number_of,
    pick,
    redacted,
    tidy_text,
)
from eddyline.features.table_rows import NAME_LENGTH, TableRows
from eddyline.features.terms import Term, facets_of
from eddyline.features.tokens import Tokens, tokenize
from eddyline.sources import open_source
from eddyline.sources.parsing.cells import CellRules

_WORD = re.compile("[a-z0-9]+")
_SCALARS = {str, int, float, bool, type(None)}
_NO_SPANS = np.empty((0, 2), np.int32)
_NO_DATA = np.empty(0, np.uint8)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
#: The hashes of this many short values are remembered, for each category.
_REMEMBERED = 8192
_SHORT = 64
_PLANS: WeakKeyDictionary[Encoder, "_Plan"] = WeakKeyDictionary()


class EventRow(Rows):
    """One row as facets and in its sparse form, which is all that a linear model predicts from."""

    encoder: Encoder
    facets: Facets
    times: Integers | None

    def __init__(self, encoder: Encoder, event: Event, terms: tuple[Term, ...]) -> None:
        self.encoder = encoder
        #: The model's columns that the event lacks, and what is unfamiliar about the others.
        self.absent: set[str] = set()
        self.surprises: set[Finding] = set()
        self._event = event
        self._terms = terms
        self._levels: list[int] = []
        self._values: list[float] = []
        #: The features of its texts and vectors.
        self._parts: list[SparseRows] = []
        self._variant: EventRow | None = None

    def __len__(self) -> int:
        return 1

    def with_terms(self, terms: tuple[Term, ...]) -> "EventRow":
        """This row, with the features of other terms of the encoder's facets."""
        if self._variant is None or self._variant._terms is not terms:
            twin = object.__new__(EventRow)
            vars(twin).update(vars(self), _terms=terms, _variant=None)
            twin.sparse = twin._sparse()
            twin.longest = len(twin.sparse.keys)
            self._variant = twin
        return self._variant

    def names(self, positions: NDArray[np.integer]) -> list[str]:
        places = self.encoder.hashed_terms(self._terms).facets
        values = np.append(self.facets.values, np.float32(1))  # the last is for a place of -1
        present = np.flatnonzero(values[places[:, 0]] * values[places[:, 1]])
        if positions.max() >= len(present):
            return self._as_table().names(positions)
        terms = (places[term].tolist() for term in present[positions].tolist())
        names = (
            " & ".join(self._facet_name(place) for place in term if place >= 0) for term in terms
        )
        return [name[:NAME_LENGTH] for name in names]

    def _facet_name(self, place: int) -> str:
        column, view = facet = self.encoder.facets[place]
        level = self._levels[place]
        if view in ("hour", "weekday", "date"):
            return calendar_name(column, view, level)
        field = self.encoder.field_of(facet)
        if view != "category":
            return field.level_name(level, binned=view == "bin")
        value = self._event.get(column)
        return field.value_name(
            category_of(value, field), category_of(value, field, as_spelled=True)
        )

    def _as_table(self) -> TableRows:
        """The same row by the batch path, which can name words."""
        source = open_source([self._event])
        source.cell_rules = CellRules(self.encoder.cell_rules)
        rows = TableRows(self.encoder, next(source.batches()))
        rows.facets = self.facets
        return rows.with_terms(self._terms)

    def _sparse(self) -> SparseRows:
        keys, values = hash_one(self.facets, self.encoder.hashed_terms(self._terms))
        if self._parts:
            keys = np.concatenate([keys, *(part.keys for part in self._parts)])
            values = np.concatenate([values, *(part.values for part in self._parts)])
        return SparseRows(np.array((0, len(keys))), keys, values)

    def _decline(self, *_: Any, **__: Any) -> NoReturn:
        raise Unusual

    _dense = _decline
    dense_names = table = roles = property(_decline)


def event_row(encoder: Encoder, event: Any, redaction: Redaction = NO_REDACTION) -> EventRow | None:
    """The features of one event. None if `event` is anything else, or has an unusual value.

    >>> import pyarrow as pa
    >>> from eddyline.base.options import Columns
    >>> from eddyline.features.table_rows import TableRows
    >>> table = pa.table({"shop_id": [7, 8], "price": [2.5, 4.0]})
    >>> encoder = Encoder(table, Columns())
    >>> row = event_row(encoder, {"shop_id": "7.0", "price": "$2.50"})
    >>> row.sparse.keys.tolist() == TableRows(encoder, table[:1]).sparse.keys.tolist()
    True
    """
    if type(event) is not dict or _SCALARS.isdisjoint(map(type, event.values())):
        return None  # it may be a column under each key
    plan = _PLANS.get(encoder)
    if plan is None or plan.source is not encoder.terms:  # each change makes the terms anew
        plan = _PLANS[encoder] = _Plan(encoder)
    try:
        picked = pick(event, plan.columns)
        return plan.encode(encoder, redacted(picked, redaction) if redaction else picked)
    except (Unusual, RecursionError):
        return None


class _Plan:
    """An encoder's fields, laid out for one event at a time."""

    def __init__(self, encoder: Encoder) -> None:
        self.source = encoder.terms
        self._terms = tuple(encoder.terms)
        self._start = seed_state(encoder.seed)
        self._zone = ZoneInfo(encoder.timezone)
        #: The columns that `encode` reads.
        self.columns = [field.name for field in encoder.used()]
        self.columns += [encoder.time] if encoder.time else []
        #: The fields with facets, whether each still applies, and its familiar values' hashes.
        self._faceted: list[tuple[Field, bool, dict[str | int, int]]] = [
            (field, encoder.until(field) is None, {})
            for field in encoder.fields
            if facets_of(field)
        ]
        self._others = encoder.used(Role.TEXT, Role.SPARSE, Role.VECTOR)

    def encode(self, encoder: Encoder, event: Event) -> EventRow:
        """`event` has the columns under their own names, as `pick` gives them. Raises `Unusual`."""
        row = EventRow(encoder, event, self._terms)
        row.times = None
        if len(event) < len(self.columns):
            row.absent = set(self.columns).difference(event)
        levels = row._levels
        values = row._values
        for field, applies, known in self._faceted:
            value = event.get(field.name)
            if not applies:
                levels += [0] * len(facets_of(field))
                values += [0.0] * len(facets_of(field))
            elif field.scale:
                _add_number(row, field, value)
            else:
                plain = type(value) is str or type(value) is int
                levels.append((plain and known.get(value)) or self._level(row, field, value, known))  # type: ignore[arg-type]
                values.append(1.0)
        if encoder.time:
            time = local_time(event.get(encoder.time), self._zone)
            row.times = np.array([(time - _EPOCH) // _TICK if time else NO_TIME])
            levels += (time.hour + 1, time.weekday() + 1, time.toordinal()) if time else (0, 0, 0)
            values += 1.0, 1.0, 1.0
        row.facets = Facets(
            np.array(levels, np.uint64)[:, None], np.array(values, np.float32)[:, None]
        )
        for field in self._others:
            row._parts.append(self._part(encoder, field, event.get(field.name)))
        return row

    def _level(self, row: EventRow, field: Field, value: Any, known: dict[str | int, int]) -> int:
        text = category_of(value, field)
        if not text:
            return 0
        level = int(self._hashes([text])[0])
        if field.closed and row.encoder.seen.is_unseen(field.name, level):
            row.surprises.add((field.name, "unseen"))
        elif type(value) in (str, int) and len(text) <= _SHORT and len(known) < _REMEMBERED:
            known[value] = level
        return level

    def _part(self, encoder: Encoder, field: Field, value: Any) -> SparseRows:
        if field.role is Role.TEXT:
            rarity = encoder.rarities.get(field.name, EVEN)
            return hash_words(self._words(value, field, encoder), encoder.salt_of(field), rarity)[0]
        if not field.vector or type(value) is not list or len(value) != field.vector.width:
            raise Unusual
        vector = np.array([value])
        if vector.dtype != np.float64 or not np.abs(vector).max() < np.finfo(np.float32).max:
            raise Unusual
        scaled = field.vector.scaled(vector.astype(np.float32))
        return hash_vectors(scaled, encoder.salt_of(field))[0]

    def _words(self, value: Any, field: Field, encoder: Encoder) -> Tokens:
        if field.cells.numbers:
            raise Unusual
        if type(value) is list and all(type(item) is str for item in value):
            value = " ".join(value)
            if not (value.isascii() and " " in value):
                raise Unusual
        text = tidy_text(value) if isinstance(value, str) else category_text(value)
        if not text.isascii():
            return tokenize([text], encoder.seed)
        words = _WORD.findall(text.lower())
        return Tokens(np.array([0, len(words)], np.int64), self._hashes(words), _NO_SPANS, _NO_DATA)

    def _hashes(self, texts: list[str]) -> Hashes:
        hashes = np.empty(len(texts), np.uint64)
        if texts:
            data = np.frombuffer("\0".join(texts).encode() + b"\0", np.uint8)
            _hash_each(data, self._start, hashes)
        return hashes


def _add_number(row: EventRow, field: Field, value: Any) -> None:
    """The two facets that `Field.encode` gives."""
    number = number_of(value, field)
    if number is None or number != number:
        row._levels += 0, 1
        row._values += 1.0, 0.0
        if number is None:
            row.surprises.add((field.name, "odd"))
        return
    scale = field.scale
    tag = 0
    if field.renewals:
        scales = field.scales
        scale = scales[0].scale
        if not scale.low <= number <= scale.high:
            scale = scales[choose_scales(scales, np.array([number]), None)[0]].scale
        tag = field.tag_of(scale)
    assert scale is not None
    scaled = (number - scale.center) / scale.spread
    if not -CLIP <= scaled <= CLIP:
        scaled = CLIP if scaled > 0 else -CLIP
        if are_far(field, np.array([number]))[0]:
            row.surprises.add((field.name, "far"))
    if scale.discrete and abs(number) < SMALL and number.is_integer():
        level = int(number) + 2 * SMALL
    else:
        level = bisect_right(scale.edges, number) + 1
    row._levels += level + tag, 1 + tag
    row._values += 1.0, scaled


@jit(_nrt=False)
def _hash_each(data: NDArray[np.uint8], start: np.uint64, out: Hashes) -> None:
    """Each text in `data` ends with a zero byte."""
    state = start
    count = 0
    for position in range(len(data)):
        if data[position]:
            state = absorb(state, data[position])
        else:
            out[count] = finish(state)
            state = start
            count += 1
