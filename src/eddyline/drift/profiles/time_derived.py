"""Finding the columns that follow the clock or count rows. They change by design."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import as_numbers, column_or_nulls, is_whole
from eddyline.base.hashing import MISSING, hash_values
from eddyline.base.units import DAY, HOUR, MINUTE
from eddyline.drift.profiles.keys import Keys

_DATE_WORDS = re.compile(
    r"year|yr|yyyy|quarter|qtr|season|month|mnth|mon|week|wk|day|dd|date|dow|doy|of|is"
    r"|weekday|weekend|workday|workingday|holiday|dayofweek|dayofmonth|dayofyear|weekofyear"
)
#: What pandas, Polars, R, DuckDB and people call a row number, less all but its letters.
_ROW_NUMBER_NAMES = re.compile(
    r"|unnamed|index|indexlevel|level|idx|row|row(id|nr|no|num|number|index|name|names)|column"
)

#: A column is a copy of a field of the clock if they agree in this share of the rows.
_NEARLY_ALL = 0.99
#: A field determines a column if at most one row in so many disagrees with its neighbour.
_ROWS_PER_EXCEPTION = 1000
#: One value on each date means something only if dates have so many rows.
_ROWS_PER_DATE = 4

#: A column counts up only once it has taken so many steps.
_FEWEST_STEPS = 16
#: A row number goes up by one in this share of rows, even if it starts again in each file.
_STEPS_OF_ONE = 0.9
#: It keeps this rank correlation with the order of rows, even if they were filtered or re-sorted.
_IN_STEP = 0.95


def time_derived_columns(sample: pa.Table, names: Iterable[str], wall: Integers) -> list[str]:
    """Those of `names` that follow the clock, given the sample's wall-clock times.

    A sample of a few days shows one month only. So a column that is constant on each date is
    judged by its name too, or by whether the year or the day stands in a column beside it.
    """
    fields = _fields(wall)
    found = []
    constant_months = []
    has_date = False
    for name in names:
        values = column_or_nulls(sample, name)
        if pa.types.is_nested(values.type) or not len(values):
            continue
        numbers = as_numbers(values)
        copies = {field for field in fields if np.mean(numbers == fields[field]) > _NEARLY_ALL}
        if _follows(name, hash_values(values), copies, fields):
            found.append(name)
            has_date |= bool(copies & {"year", "day"})
        elif "month" in copies:
            constant_months.append(name)
    return found + constant_months[: int(has_date)]


def clockwork_columns(sample: pa.Table, names: Iterable[str], wall: Integers | None) -> list[str]:
    """Those of `names` that count rows or follow the clock."""
    listed = list(names)
    timed = [] if wall is None else time_derived_columns(sample, listed, wall)
    numbers = ((name, as_numbers(column_or_nulls(sample, name))) for name in listed)
    return [n for n, held in numbers if n in timed or counts_up(held) or is_row_number(n, held)]


def counts_up(numbers: Floats) -> bool:
    """Whether a column never falls and often rises, or has distinct whole numbers in near order."""
    numbers = numbers[~np.isnan(numbers)]
    steps = np.diff(numbers)
    if np.count_nonzero(steps) < _FEWEST_STEPS:
        return False
    if (steps >= 0).all():
        return True
    if not _are_distinct_and_whole(numbers):
        return False
    ranks = numbers.argsort().argsort()
    return bool(abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) >= _IN_STEP)


def is_row_number(name: str, numbers: Floats) -> bool:
    """Whether a column numbers the rows, whatever order they are now in.

    >>> is_row_number("Unnamed: 0", np.random.default_rng(0).permutation(100) * 1.0)
    True
    """
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) <= _FEWEST_STEPS or not is_whole(numbers).all():
        return False
    if np.mean(np.diff(numbers) == 1) >= _STEPS_OF_ONE:
        return True
    is_named_so = _ROW_NUMBER_NAMES.fullmatch(re.sub(r"[\W\d_]", "", name.lower()))
    return bool(is_named_so) and _are_distinct_and_whole(numbers)


def _are_distinct_and_whole(numbers: Floats) -> bool:
    return bool(is_whole(numbers).all()) and len(np.unique(numbers)) == len(numbers)


def _fields(wall: Integers) -> dict[str, Integers]:
    days = wall // DAY
    dates = days.astype("M8[D]")
    months = dates.astype("M8[M]")
    years = dates.astype("M8[Y]")
    return {
        "date": days,
        "year": years.astype(np.int64) + 1970,
        "month": (months - years).astype(np.int64) + 1,
        "day": (dates - months).astype(np.int64) + 1,
        "hour": wall % DAY // HOUR,
        "minute of the day": wall % DAY // MINUTE,
        "minute": wall % HOUR // MINUTE,
    }


def _follows(name: str, keys: Keys, copies: set[str], fields: dict[str, Integers]) -> bool:
    """`copies` are the fields that the column equals."""
    present = keys != MISSING
    keys = keys[present]
    fields = {field: values[present] for field, values in fields.items()}
    distinct = len(np.unique(keys))
    dates = len(np.unique(fields["date"]))
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    named = [bool(_DATE_WORDS.fullmatch(word)) for word in words] or [False]
    # A column named "day" may have its days begin in another time zone.
    if "year" in copies or (copies and distinct > 1) or (all(named) and distinct <= dates + 1):
        return True
    if _determines(fields["date"], keys):
        return named[-1] and len(keys) >= _ROWS_PER_DATE * dates
    # One value for each hour proves nothing until hours have come round again.
    return any(
        _determines(fields[field], keys) and _comes_round(fields[field])
        for field in ("hour", "minute of the day", "minute")
    )


def _determines(field: Integers, keys: Keys) -> bool:
    order = np.argsort(field, kind="stable")
    same = np.diff(field[order]) == 0
    exceptions = int(np.count_nonzero(np.diff(keys[order])[same]))
    return len(keys) > 0 and len(keys) >= _ROWS_PER_EXCEPTION * exceptions


def _comes_round(field: Integers) -> bool:
    return int(np.count_nonzero(np.diff(field))) >= 2 * len(np.unique(field))
