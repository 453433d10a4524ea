"""Finding the columns that time determines. They change by design, so they aren't watched."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.columns import as_numbers, column_or_nulls
from eddyline.base.hashing import MISSING, hash_values
from eddyline.base.units import DAY, HOUR, MINUTE
from eddyline.drift.profiles.keys import Keys

_DATE_WORDS = re.compile(
    r"year|yr|yyyy|quarter|qtr|season|month|mnth|mon|week|wk|day|dd|date|dow|doy|of|is"
    r"|weekday|weekend|workday|workingday|holiday|dayofweek|dayofmonth|dayofyear|weekofyear"
)


def clockwork_columns(sample: pa.Table, names: Iterable[str], wall: Integers | None) -> list[str]:
    """Those of `names` that count rows or follow the clock, given the sample's wall-clock times.

    A sample of a few days shows one month only. So a column that is constant on each date is
    judged by its name too, or by whether the year or the day stands in a column beside it.
    """
    fields = {} if wall is None else _fields(wall)
    found, constant_months, dated = [], [], False
    for name in names:
        values = column_or_nulls(sample, name)
        if pa.types.is_nested(values.type) or not len(values):
            continue
        keys, numbers = hash_values(values), as_numbers(values)
        copies = {field for field in fields if np.mean(numbers == fields[field]) > 0.99}
        if _counts_up(numbers) or (fields and _follows(name, keys, copies, fields)):
            found.append(name)
            dated |= bool(copies & {"year", "day"})
        elif "month" in copies:
            constant_months.append(name)
    return found + constant_months[: int(dated)]


def _fields(wall: Integers) -> dict[str, Integers]:
    days = wall // DAY
    dates = days.astype("M8[D]")
    months, years = dates.astype("M8[M]"), dates.astype("M8[Y]")
    return {
        "date": days,
        "year": years.astype(np.int64) + 1970,
        "month": (months - years).astype(np.int64) + 1,
        "day": (dates - months).astype(np.int64) + 1,
        "hour": wall % DAY // HOUR,
        "minute of the day": wall % DAY // MINUTE,
        "minute": wall % HOUR // MINUTE,
    }


def _counts_up(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers[~np.isnan(numbers)])
    return bool((steps >= 0).all() and np.count_nonzero(steps) >= 16)


def _follows(name: str, keys: Keys, copies: set[str], fields: dict[str, Integers]) -> bool:
    """`copies` are the fields that the column equals."""
    present = keys != MISSING
    keys, fields = keys[present], {field: values[present] for field, values in fields.items()}
    distinct, dates = len(np.unique(keys)), len(np.unique(fields["date"]))
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    named = [bool(_DATE_WORDS.fullmatch(word)) for word in words] or [False]
    # A column named "day" may have its days begin in another time zone.
    if "year" in copies or (copies and distinct > 1) or (all(named) and distinct <= dates + 1):
        return True
    if _determines(fields["date"], keys):
        return named[-1] and len(keys) >= 4 * dates
    # One value for each hour proves nothing until hours have come round again.
    return any(
        _determines(fields[field], keys) and _comes_round(fields[field])
        for field in ("hour", "minute of the day", "minute")
    )


def _determines(field: Integers, keys: Keys) -> bool:
    order = np.argsort(field, kind="stable")
    same = np.diff(field[order]) == 0
    return 0 < len(keys) >= 1000 * int(np.count_nonzero(np.diff(keys[order])[same]))


def _comes_round(field: Integers) -> bool:
    return int(np.count_nonzero(np.diff(field))) >= 2 * len(np.unique(field))
