"""The values of one event, read as a table's would be."""

import math
import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from eddyline.base.redaction import Redaction

Event = dict[str, Any]

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)
_ISO = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-][01]\d:[0-5]\d)?)?", re.ASCII
)


class Unusual(Exception):
    """Something that only the batch reader can be trusted with, such as `3 Mar 2024`."""


def pick(event: dict[Any, Any], columns: list[str]) -> Event:
    """The event's values for these columns, found as in a table: nested, or in another case.

    >>> pick({"User": {"age": 31}, "page": "cart"}, ["user.age", "country"])
    {'user.age': 31}
    """
    picked = {name: event[name] for name in columns if type(event.get(name, {})) is not dict}
    if lacking := [name for name in columns if name not in picked]:
        flat = dict(_flattened(event, ""))
        folded = {name.strip().casefold(): value for name, value in flat.items()}
        for name in lacking:
            if (key := name.strip().casefold()) in folded:
                picked[name] = flat.get(name, folded[key])
    return picked


def local_time(value: Any, zone: ZoneInfo) -> datetime | None:
    """A time on the clock of `zone`, from a datetime, ISO 8601, or (milli)seconds since 1970."""
    if value is None or value != value:
        return None
    if type(value) in (int, float) and (1e9 <= value < 2e9 or 1e12 <= value < 2e12):
        return datetime.fromtimestamp(value if value < 2e9 else value / 1000, zone)
    if isinstance(value, str) and _ISO.fullmatch(value):
        try:
            value = datetime.fromisoformat(value)
        except ValueError:
            raise Unusual from None
    # Arrow knows the changes of the clocks only up to 2037.
    if not (isinstance(value, datetime) and 1970 < value.year < 2037):
        raise Unusual
    if value.tzinfo:
        return value.astimezone(zone)
    if zone.utcoffset(value) != zone.utcoffset(value.replace(fold=1 - value.fold)):
        raise Unusual  # an hour that the clocks skip or repeat
    return value.replace(tzinfo=zone)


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


def redacted(picked: Event, redaction: Redaction) -> Event:
    """What `pick` gave, with hashes in the redacted columns."""
    hasher = redaction.hasher()
    texts = {name: category_text(picked[name]) for name in picked if redaction.covers(name)}
    return picked | {name: hasher(text) if text else None for name, text in texts.items()}


def number_in(value: Any) -> float:
    if isinstance(value, float) or (isinstance(value, int | np.integer) and -1e300 < value < 1e300):
        return float(value)
    if value is None:
        return math.nan
    if isinstance(value, str):
        return float(text) if _NUMBER.fullmatch(text := tidy_text(value)) else math.nan
    raise Unusual


def _flattened(event: dict[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in event.items():
        if type(value) is dict:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
