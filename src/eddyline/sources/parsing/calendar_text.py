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
        month, day = np.where(swap, self.day, self.month), np.where(swap, self.month, self.day)
        months = ((self.year - 1970) * 12 + month - 1).astype("datetime64[M]")
        first, following = (m.astype("datetime64[D]").view(np.int64) for m in (months, months + 1))
        valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
        return (first + day - 1) * DAY + self.time_of_day, valid


def split_dates(cells: pa.StringArray) -> Fields:
    """The fields of each cell; all zero for a cell that is no date.

    >>> fields = split_dates(pa.array(["Mar 25, 2024 1:30 PM", "soon"]))
    >>> fields.day, fields.time_of_day // MINUTE
    (array([25,  0]), array([810,   0]))
    """
    fields = np.zeros((len(Fields._fields), len(cells)), np.int64)
    rows, cells = np.arange(len(cells)), pc.ascii_lower(cells)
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
            rows, cells = rows[~matched], cells.filter(~matched)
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

    def choice(name: str, among: list[str]) -> Integers:
        """The place of the group's text, counted from 1."""
        if not length(name).any():
            return nothing
        return pc.index_in(groups[name], pa.array(["", *among])).to_numpy().astype(np.int64)

    year = number("year")
    year = np.where(length("year") == 2, year + np.where(year < 69, 2000, 1900), year)
    month = number("month") + number("day_or_month") + choice("name", _MONTHS)
    hour, minute, second = number("hour"), number("minute"), number("second")
    half, sign = choice("half", ["a", "p"]), choice("sign", ["-", "+"])
    zone = number("zone_hour") * HOUR + number("zone_minute") * MINUTE
    midnight = (hour == 24) & (minute + second == 0)
    possible = ((hour < 24) | midnight) & (minute < 60) & (second <= 60) & (zone < DAY)
    possible &= (half == 0) | (hour <= 12)
    hour = np.where(half > 0, hour % 12 + 12 * (half - 1), hour)
    fraction = number("fraction") * 10 ** (6 - length("fraction").astype(np.int64))
    clock = hour * HOUR + minute * MINUTE + second * SECOND + fraction
    return Fields(
        year=year,
        month=month * possible,
        day=np.where(length("day") > 0, number("day"), 1) * possible,
        time_of_day=clock + np.where(sign == 1, zone, -zone),
        zoned=np.minimum(sign + length("utc"), 1),
        unordered=np.minimum(length("day_or_month"), 1),
        dotted=length("dots"),
        short=length("dash") * (length("year") == 2),
    )
