"""The values of one event, read as a table's would be."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sized
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from eddyline.base.columns import MISSING_WORDS
from eddyline.base.redaction import Redaction
from eddyline.features.canonical import LOWER_CASE, widened_one
from eddyline.features.fields import Field
from eddyline.features.rules import FLAG_TEXTS, ISO_TIME, TRUTHS, short_times

Event = dict[str, Any]

#: The usual types of values that hold no others.
FLAT = frozenset({str, int, float, bool, type(None), datetime, np.float64, np.float32, np.int64})

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)
_ISO = re.compile(
    r"\d\d\d\d-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[+-][01]\d:[0-5]\d)?)?",
    re.ASCII,
)
_NAIVE_EPOCH = datetime(1970, 1, 1)
_EPOCH = _NAIVE_EPOCH.replace(tzinfo=UTC)
_DAY = timedelta(days=1)
_TICK = timedelta(microseconds=1)
#: An integer beyond this has no float.
_LARGEST = 1e300
#: Keys that are nested deeper are left to the batch reader, which has the limit.
_DEEPEST = 8


class Unusual(Exception):
    """Something that only the batch reader can be trusted with, such as `3 Mar 2024`."""


def pick(event: dict[Any, Any], columns: list[str]) -> Event:
    """The event's values for these columns, found as in a table: nested, or in another case.

    >>> pick({"User": {"age": 31}, "page": "cart"}, ["user.age", "country"])
    {'user.age': 31}
    """
    picked = {name: event[name] for name in columns if name in event}
    if len(picked) == len(columns) and dict not in map(type, picked.values()):
        return picked
    picked = {name: value for name, value in picked.items() if type(value) is not dict}
    flat = dict(_flattened(event))
    folded = {name.strip().casefold(): value for name, value in flat.items()}
    for name in columns:
        if name not in picked and (key := name.strip().casefold()) in folded:
            picked[name] = flat.get(name, folded[key])
    return picked


def time_of(value: Any, zone: ZoneInfo) -> tuple[timedelta, timedelta] | None:
    """How long after 1970 a time is, and how far the clock of `zone` is then ahead of UTC.

    It may be a datetime, ISO 8601, or seconds or milliseconds since 1970.
    """
    if isinstance(value, str) and _ISO.fullmatch(value):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            raise Unusual from None
    elif type(value) in (int, float) and (1e9 <= value < 2e9 or 1e12 <= value < 2e12):
        value = datetime.fromtimestamp(value if value < 2e9 else value / 1000, zone)
    elif value is None or (isinstance(value, float | datetime) and value != value):
        return None
    if not (isinstance(value, datetime) and 1970 < value.year < 2100):
        raise Unusual
    offset_at: Any = zone.utcoffset
    if value.tzinfo:
        return value - _EPOCH, offset_at(value.astimezone(zone))
    offset = offset_at(value)
    near_a_shift = offset_at(None) is None and offset_at(value - _DAY) != offset_at(value + _DAY)
    if near_a_shift and offset != offset_at(value.replace(fold=1 - value.fold)):
        raise Unusual  # an hour that the clocks skip or repeat
    return value - _NAIVE_EPOCH - offset, offset


def microseconds(time: datetime | timedelta) -> int:
    """Since 1970."""
    return (time if isinstance(time, timedelta) else time - _EPOCH) // _TICK


def time_at(moment: int) -> datetime:
    """The inverse of `microseconds`."""
    return _EPOCH + moment * _TICK


def tidy_text(text: str) -> str:
    if not text.isprintable():  # line breaks are plain enough, and other controls are not
        text = text.strip(" \t\r\n")
        if not re.sub("[\t\r\n]", "", text).isprintable():
            raise Unusual
    if not (text.isascii() or unicodedata.is_normalized("NFC", text)):
        raise Unusual
    return text.strip(" ")


def category_text(value: Any) -> str:
    """The canonical text of `as_text`, which is empty for a missing value."""
    if type(value) is str and value.isascii() and value.isalnum():
        return value
    if isinstance(value, str):
        text = tidy_text(value)
        return whole[1] if text[-1:] == "0" and (whole := _WHOLE.fullmatch(text)) else text
    if value is None:
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, int | np.integer):
        return str(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            return ""
        if value.is_integer() and abs(value) < 2.0**63:
            return str(int(value))
        if 1e-4 <= abs(value) < 1e9:  # beyond these, Arrow and Python write exponents differently
            return repr(float(value))
    raise Unusual


def category_of(value: Any, field: Field, *, as_spelled: bool = False) -> str:
    """What the field's rule makes of a value, as `ValueRule.text` would; empty if it is missing."""
    rule = field.rule
    if field.cells.numbers and isinstance(value, str):
        number = field.cells.for_codes().number(tidy_text(value))
        value = value if number is None else number
    if rule.widen and isinstance(value, float | np.float32):
        value = widened_one(float(value))
    text = category_text(value)
    if rule.widen and ISO_TIME.match(text):
        text = short_times(pa.array([text]))[0].as_py()
    if as_spelled:
        return text
    lowered = text.lower() if text.isascii() else text.translate(LOWER_CASE)
    if rule.flag and lowered in FLAG_TEXTS:
        return FLAG_TEXTS[lowered] or ""
    return "" if lowered in rule.missing else lowered if rule.fold_case else text


def number_of(value: Any, field: Field) -> float | None:
    """What the field's rule reads in a value: NaN if it is missing, None if it is no number."""
    if isinstance(value, str):
        number = _number_in_text(value.strip(), field)
    elif isinstance(value, float | np.float32 | np.bool_):
        number = float(value)
    elif isinstance(value, int | np.integer) and -_LARGEST < value < _LARGEST:
        return float(value)
    elif value is None:
        return math.nan
    else:
        raise Unusual
    if number is None or not math.isfinite(number):
        return None if number is None else math.nan
    return widened_one(number) if field.rule.widen else number


def redacted(picked: Event, redaction: Redaction) -> Event:
    """What `pick` gave, with hashes in the redacted columns."""
    hasher = redaction.hasher()
    texts = {name: category_text(picked[name]) for name in picked if redaction.covers(name)}
    return picked | {name: hasher(text) if text else None for name, text in texts.items()}


def _number_in_text(text: str, field: Field) -> float | None:
    plain = _NUMBER.fullmatch(text)
    if plain and (field.cells.mark != "," or "." not in text):
        return float(text)
    if field.rule.flag and text.lower() in TRUTHS:
        return float(TRUTHS[text.lower()])
    return math.nan if text.lower() in MISSING_WORDS else field.cells.number(text)


def flat_copy(event: dict[Any, Any]) -> Event:
    """The event with dotted names for its nested keys, and with nothing that its owner can change.

    >>> flat_copy({"user": {"age": 31}, "tags": ["new"]})
    {'user.age': 31, 'tags': ['new']}
    """
    if FLAT.issuperset(map(type, event.values())):
        return event.copy()
    require_one_event(event)
    copy = dict(_flattened(event))
    for key, value in copy.items():
        if type(value) is list and FLAT.issuperset(map(type, value)):
            copy[key] = value.copy()
        elif isinstance(value, Sized) and not isinstance(value, str):
            raise Unusual
    return copy


def require_one_event(event: dict[Any, Any]) -> None:
    if all(isinstance(value, Sized) and type(value) not in (str, dict) for value in event.values()):
        raise Unusual  # it may be a column under each key


def _flattened(event: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in event.items():
        if type(value) is dict:
            if prefix.count(".") >= _DEEPEST:
                raise Unusual
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
