"""One event, encoded straight from its dict.

Making a table of one row takes far longer than predicting it. This path gives the same keys and
values as `TableRows` for the values that events usually hold, and declines the rest.
"""

import math
import re
from bisect import bisect_right
from datetime import datetime
from typing import Any, NoReturn
from weakref import WeakKeyDictionary
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from eddyline.base.hashing import Hashes, absorb, finish, seed_state
from eddyline.base.jit import jit
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.features.encoder import Encoder
from eddyline.features.fields import CLIP, SMALL, Scale
from eddyline.features.hashed import EVEN, Facets, HashedTerms, hash_terms, hash_words
from eddyline.features.roles import Role
from eddyline.features.rows import Rows, SparseRows
from eddyline.features.single_values import (
    Event,
    Unusual,
    category_text,
    local_time,
    number_in,
    pick,
    redacted,
    tidy_text,
)
from eddyline.features.tokens import Tokens, tokenize

_WORD = re.compile("[a-z0-9]+")
_SCALARS = {str, int, float, bool, type(None)}
_NO_SPANS, _NO_DATA = np.empty((0, 2), np.int32), np.empty(0, np.uint8)
_PLANS: WeakKeyDictionary[Encoder, "_Plan"] = WeakKeyDictionary()


class EventRow(Rows):
    """One row in its sparse form alone, which is all that a linear model predicts from."""

    def __init__(self, sparse: SparseRows, absent: set[str]) -> None:
        #: `absent` names the model's columns that the event lacks.
        self.sparse, self.absent = sparse, absent

    def __len__(self) -> int:
        return 1

    def _decline(self, *_: Any, **__: Any) -> NoReturn:
        raise Unusual

    names = _sparse = _dense = _decline
    dense_names = table = roles = property(_decline)


def event_row(encoder: Encoder, event: Any, redaction: Redaction = NO_REDACTION) -> EventRow | None:
    """The features of one event. None if `event` is anything else, or has an unusual value.

    >>> import pyarrow as pa
    >>> from eddyline.base.options import Columns
    >>> from eddyline.features.table_rows import TableRows
    >>> table = pa.table({"shop_id": [7, 8], "price": [2.5, 4.0]})
    >>> encoder = Encoder(table, Columns())
    >>> row = event_row(encoder, {"shop_id": "7.0", "price": 2.5})
    >>> row.sparse.keys.tolist() == TableRows(encoder, table[:1]).sparse.keys.tolist()
    True
    """
    if type(event) is not dict or _SCALARS.isdisjoint(map(type, event.values())):
        return None  # it may be a column under each key
    plan = _PLANS.get(encoder)
    if plan is None or plan.terms is not encoder.terms:  # a late column makes new terms
        plan = _PLANS[encoder] = _Plan(encoder)
    try:
        picked = pick(event, plan.columns)
        if redaction:
            picked = redacted(picked, redaction)
        return EventRow(plan.encode(picked), set(plan.columns).difference(picked))
    except (Unusual, RecursionError):
        return None


class _Plan:
    """An encoder's terms, laid out for one event at a time."""

    def __init__(self, encoder: Encoder) -> None:
        self.terms, self._seed, self._start = encoder.terms, encoder.seed, seed_state(encoder.seed)
        self._time, self._zone = encoder.time, ZoneInfo(encoder.timezone)
        #: The columns that `encode` reads.
        self.columns = [f.name for f in encoder.used()] + ([self._time] if self._time else [])
        self._sparse = bool(encoder.used(Role.SPARSE))
        self._categories = [field.name for field in encoder.used(Role.CATEGORY)]
        self._numbers = [(field.name, field.scale) for field in encoder.fields if field.scale]
        texts = [field.name for field in encoder.used(Role.TEXT)]
        rarities = [encoder.rarities.get(name, EVEN) for name in texts]
        self._texts = list(zip(texts, encoder.salts[len(self.terms) :], rarities, strict=True))
        # Facets in the order in which `encode` makes them.
        facets = [(name, "category") for name in self._categories]
        facets += [(name, view) for name, _ in self._numbers for view in ("bin", "scaled")]
        facets += [(str(self._time), part) for part in ("hour", "weekday", "date")]
        place = {facet: index for index, facet in enumerate(facets)}
        pairs = [(place[t[0]], place[t[1]] if len(t) > 1 else -1) for t in self.terms]
        self._terms = HashedTerms(np.array(pairs, np.int64).reshape(-1, 2), encoder.salts)

    def encode(self, event: Event) -> SparseRows:
        """`event` has the columns under their own names, as `pick` gives them. Raises `Unusual`."""
        if self._sparse:
            raise Unusual
        names = [category_text(event.get(name)) for name in self._categories]
        levels, values = [0] * len(names), [1.0] * len(names)
        for name, scale in self._numbers:
            level, scaled = _bin_and_scale(number_in(event.get(name)), scale)
            levels += level, 1
            values += 1.0, scaled
        if self._time:
            levels += _calendar(local_time(event.get(self._time), self._zone))
            values += 1.0, 1.0, 1.0
        hashed = np.array(levels, np.uint64)
        self._hash(names, hashed)
        facets = Facets(hashed.reshape(-1, 1), np.array(values, np.float32).reshape(-1, 1))
        row = hash_terms(facets, self._terms)[0]
        if not self._texts:
            return row
        parts = [row]
        for name, salt, rarity in self._texts:
            parts.append(hash_words(self._words(event.get(name)), salt, rarity)[0])
        keys = np.concatenate([part.keys for part in parts])
        return SparseRows(
            np.array([0, len(keys)], np.int64), keys, np.concatenate([p.values for p in parts])
        )

    def _words(self, value: Any) -> Tokens:
        if type(value) is list and all(type(item) is str for item in value):
            value = " ".join(value)
            if not (value.isascii() and " " in value):
                raise Unusual
        text = tidy_text(value) if isinstance(value, str) else category_text(value)
        if not text.isascii():
            return tokenize([text], self._seed)
        words = _WORD.findall(text.lower())
        hashes = np.empty(len(words), np.uint64)
        self._hash(words, hashes)
        return Tokens(np.array([0, len(words)], np.int64), hashes, _NO_SPANS, _NO_DATA)

    def _hash(self, texts: list[str], out: Hashes) -> None:
        if texts:
            _hash_each(np.frombuffer("\0".join(texts).encode() + b"\0", np.uint8), self._start, out)


def _bin_and_scale(number: float, scale: Scale) -> tuple[int, float]:
    if not math.isfinite(number):
        return 0, 0.0
    scaled = (number - scale.center) / scale.spread
    scaled = CLIP if scaled > CLIP else -CLIP if scaled < -CLIP else scaled
    if scale.discrete and abs(number) < SMALL and number.is_integer():
        return int(number) + 2 * SMALL, scaled
    return bisect_right(scale.edges, number) + 1, scaled


def _calendar(time: datetime | None) -> tuple[int, int, int]:
    return (time.hour + 1, time.weekday() + 1, time.toordinal()) if time else (0, 0, 0)


@jit(_nrt=False)
def _hash_each(data: NDArray[np.uint8], start: np.uint64, out: Hashes) -> None:
    """Each text in `data` ends with a zero byte. An empty one leaves its place in `out` alone."""
    state, count, length = start, 0, 0
    for position in range(len(data)):
        if data[position]:
            state, length = absorb(state, data[position]), length + 1
            continue
        if length:
            out[count] = finish(state)
        state, count, length = start, count + 1, 0
