"""Dates and times of day as people write them, split into fields by regular expressions."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.units import DAY, HOUR, MINUTE, SECOND

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NAME = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? +)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_SECONDS = r"(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?"
_ZONE = r" *(?P<utc>z|utc|gmt)? *(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?"
_CLOCK = rf"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?:[:.]{_SECONDS})?)? *(?:(?P<half>[ap])\.?m\.?)?"
_TIME = rf"(?:(?:,? +(?:at )?|[t:_]){_CLOCK})?{_ZONE}"
_FORMS = [
    rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)(?:[-/.]{_DAY}{_TIME})?",
    rf"(?P<day>\d\d?)(?:/|(?P<dash>-)|(?P<dots>\.))(?P<day_or_month>\d\d?)[-/.]{_YEAR}{_TIME}",
    rf"{_DAY}[-/. ]*{_MONTH_NAME}[-/, ]*{_YEAR}{_TIME}",
    rf"{_MONTH_NAME}[-/ ]+{_DAY}[-/, ]+{_YEAR}{_TIME}",
    rf"(?P<year>\d{{4}})[-/ ]{_MONTH_NAME}[-/ ]{_DAY}{_TIME}",
    rf"{_MONTH_NAME} +{_DAY} +{_CLOCK}{_ZONE} +(?P<year>\d{{4}})",
    r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
    rf"(?:[t _-]?(?P<hour>\d\d):?(?P<minute>\d\d)(?::?{_SECONDS})?{_ZONE})?",
    # Ten digits that begin with 19 are left to be epoch seconds, of the years 2030 to 2033.
    r"(?P<year>20\d\d)(?P<month>\d\d)(?P<day>\d\d)[t _-]?(?P<hour>\d\d)",
]

_EPOCH_YEAR = 1970
#: A year of two digits is one of the hundred from this one, as in POSIX.
_FIRST_SHORT_YEAR = 1969
_CENTURY = 100
_HALF_DAY_HOURS = 12
#: A minute may have a leap second.
_LAST_SECOND = 60
_MICROSECOND_DIGITS = 6


class Fields(NamedTuple):
    """What each cell says. Where `unordered`, `day` and `month` are only its first and second."""

    year: Integers
    month: Integers
    day: Integers
    time_of_day: Integers
    zoned: Integers
    unordered: Integers
    dotted: Integers
    #: Like 24-03-25, in which the year could be at either end.
    short: Integers

    def microseconds(self, month_first: bool) -> tuple[Integers, NDArray[np.bool_]]:
        """Times since 1970 (in UTC where `zoned`), and which of them are in the calendar."""
        swap = (self.unordered == 1) & month_first
        month = np.where(swap, self.day, self.month)
        day = np.where(swap, self.month, self.day)
        months = ((self.year - _EPOCH_YEAR) * len(_MONTHS) + month - 1).astype("datetime64[M]")
        first, following = (m.astype("datetime64[D]").view(np.int64) for m in (months, months + 1))
        valid = (month >= 1) & (month <= len(_MONTHS)) & (day >= 1) & (day <= following - first)
        return (first + day - 1) * DAY + self.time_of_day, valid


def split_dates(cells: pa.StringArray) -> Fields:
    """The fields of each cell; all zero for a cell that is no date.

    >>> fields = split_dates(pa.array(["Mar 25, 2024 1:30 PM", "soon"]))
    >>> fields.day, fields.time_of_day // MINUTE
    (array([25,  0]), array([810,   0]))
    """
    fields = np.zeros((len(Fields._fields), len(cells)), np.int64)
    rows = np.arange(len(cells))
    cells = pc.ascii_lower(cells)
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")  # browsers put a narrow space before PM
    # The first cell's form goes first: it is nearly always every cell's.
    patterns = [f"^{_WEEKDAY}{form}$" for form in _FORMS]
    patterns.sort(key=lambda pattern: not pc.match_substring_regex(cells[:1], pattern)[0].as_py())
    for pattern in patterns:
        parts = pc.extract_regex(cells, pattern)
        matched = parts.is_valid().to_numpy(zero_copy_only=False)
        if matched.any():
            fields[:, rows[matched]] = _fields_of(parts.filter(matched))
            rows = rows[~matched]
            cells = cells.filter(~matched)
        if not len(rows):
            break
    return Fields(*fields)


def _fields_of(parts: pa.StructArray) -> Fields:
    groups = dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))
    nothing = np.zeros(len(parts), np.int64)

    def length(name: str) -> Integers:
        return pc.binary_length(groups[name]).to_numpy() if name in groups else nothing

    def number(name: str) -> Integers:
        if not length(name).any():
            return nothing
        return pc.ascii_lpad(groups[name], 1, "0").cast(pa.int64()).to_numpy()

    def says(name: str, text: str) -> NDArray[np.bool_]:
        if not length(name).any():
            return nothing > 0
        return pc.equal(groups[name], text).to_numpy(zero_copy_only=False)

    year = number("year")
    in_century = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % _CENTURY
    year = np.where(length("year") == len("yy"), in_century, year)
    month = number("month") + number("day_or_month")
    if "name" in groups:
        month = pc.index_in(groups["name"], pa.array(_MONTHS)).to_numpy().astype(np.int64) + 1
    hour = number("hour")
    minutes = number("minute") * MINUTE
    second = number("second")
    zone = number("zone_hour") * HOUR + number("zone_minute") * MINUTE
    halved = length("half") > 0

    midnight = (hour * HOUR == DAY) & (minutes + second == 0)
    possible = ((hour * HOUR < DAY) | midnight) & (minutes < HOUR) & (second <= _LAST_SECOND)
    possible &= (zone < DAY) & (~halved | (hour <= _HALF_DAY_HOURS))
    hour = np.where(halved, hour % _HALF_DAY_HOURS + _HALF_DAY_HOURS * says("half", "p"), hour)
    missing_digits = _MICROSECOND_DIGITS - length("fraction").astype(np.int64)
    clock = hour * HOUR + minutes + second * SECOND + number("fraction") * 10**missing_digits
    return Fields(
        year=year,
        month=month * possible,
        day=np.where(length("day") > 0, number("day"), 1) * possible,
        time_of_day=clock + np.where(says("sign", "-"), zone, -zone),
        zoned=np.minimum(length("sign") + length("utc"), 1),
        unordered=np.minimum(length("day_or_month"), 1),
        dotted=length("dots"),
        short=length("dash") * (length("year") == len("yy")),
    )
