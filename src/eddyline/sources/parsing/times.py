"""A column of times, however they are written, as UTC timestamps."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Floats
from eddyline.base.columns import MISSING_WORDS, as_numbers, as_text, cast_or_none
from eddyline.base.errors import InputError
from eddyline.base.options import Reading
from eddyline.base.units import DAY
from eddyline.sources.inputs import excerpt
from eddyline.sources.parsing.calendar_text import Fields, split_dates
from eddyline.sources.parsing.tidying import tidy
from eddyline.sources.parsing.uniform_times import read_uniform
from eddyline.sources.zones import from_wall_clock

TIMESTAMP = pa.timestamp("us", "UTC")

#: Before 1000 and after 9000 lie only placeholders, such as 0001-01-01 and 9999-12-31.
_EARLIEST, _LATEST = (int(np.datetime64(year, "us").view(np.int64)) for year in ("1000", "9000"))
#: Epoch seconds have been above this since 1973.
_SMALLEST_EPOCH = 1e8
#: Below each of these sizes, an epoch counts in seconds, milliseconds, microseconds or nanoseconds:
#: only that unit gives a year before 5138. Each has the microseconds in its unit.
_EPOCH_UNITS = {1e11: 1e6, 1e14: 1e3, 1e17: 1.0, 1e20: 1e-3}
#: A spreadsheet's day numbers lie between these for the years 1954 to 2119.
_FIRST_SERIAL = 20_000
_LAST_SERIAL = 80_000
#: This many of a column's first values say how it is written.
_SAMPLE_VALUES = 200
#: They are numbers, or dates, if this share of them are.
_MOST = 0.5
#: Some epochs spell a date by chance. Large numbers are dates only if this share of them do.
_NEARLY_ALL = 0.9


class TimeReader:
    """Reads one column of times, a batch at a time. A cell that holds no time becomes null.

    `whole_column` gives the column from its start, to settle whether 01/02 is day first.
    """

    def __init__(
        self, place: str, reading: Reading, whole_column: Callable[[], Iterable[pa.Array]]
    ) -> None:
        self._place = place
        self._reading = reading
        self._whole_column = whole_column
        self._order: str | None = None if reading.date_order == "auto" else reading.date_order
        self._epochs: bool | None = None
        self._has_read_one = False

    def read(self, values: pa.Array) -> pa.Array:
        """`values` has a plain type."""
        if values.type == pa.string():
            if (uniform := read_uniform(values, self._order)) is not None:
                self._epochs = bool(self._epochs)
                self._has_read_one = True
                return in_utc(uniform, self._reading.timezone)
            values = tidy(values)
        if values.null_count == len(values):
            return pa.nulls(len(values), TIMESTAMP)
        if values.type == TIMESTAMP:
            return without_placeholders(values)
        if self._epochs is None:
            self._settle(values)
        if self._epochs and not pa.types.is_string(values.type):
            times = _from_epochs(as_numbers(values))
        else:
            times = self._from_text(values if values.type == pa.string() else as_text(values))
        times = without_placeholders(times)
        self._has_read_one |= times.null_count < len(times)
        if not self._has_read_one and len(sample := _sample(values)):
            raise InputError(
                f"{self._place} holds {excerpt(sample[0].as_py())}, which isn't a time. Times look "
                "like 2024-03-25 11:30, 25/03/2024, 25 Mar 2024 or 1711366200 (seconds since 1970)."
            )
        return times

    def _settle(self, values: pa.Array) -> None:
        """Decide from the first values whether numbers count from 1970 or spell a date."""
        sample = _sample(values)
        if not len(sample):
            return
        numbers = as_numbers(sample)
        if np.isfinite(numbers).mean() <= _MOST:
            self._epochs = False
            return
        dated = split_dates(sample).microseconds(month_first=False)[1].mean()
        typical = float(np.nanmedian(numbers))
        if typical < _SMALLEST_EPOCH and dated < _MOST:
            serial = "If they are a spreadsheet's day numbers, format them as dates. "
            raise InputError(
                f"{self._place} holds plain numbers such as {sample[0].as_py()}, not times. "
                f"{serial if _FIRST_SERIAL < typical < _LAST_SERIAL else ''}Name a column of dates "
                "or of seconds since 1970, or leave out --time to take the rows in order."
            )
        self._epochs = bool(typical >= _SMALLEST_EPOCH and dated < _NEARLY_ALL)

    def _from_text(self, cells: pa.StringArray) -> pa.Array:
        if self._epochs:
            numbers = as_numbers(cells)
            epochs = _from_epochs(numbers)
            if np.count_nonzero(np.isnan(numbers)) == cells.null_count:
                return epochs
            dates = pc.if_else(np.isnan(numbers), cells, None)
            return pc.coalesce(epochs, self._from_calendar(dates))
        for kind in (pa.timestamp("us"), TIMESTAMP):
            if (times := cast_or_none(cells, kind)) is not None:
                return in_utc(times, self._reading.timezone)
        return self._from_calendar(cells)

    def _from_calendar(self, cells: pa.StringArray) -> pa.Array:
        encoded = cells.dictionary_encode()
        distinct = encoded.dictionary
        fields = split_dates(distinct)
        clock, valid = fields.microseconds(self._is_month_first(fields, distinct))
        naive = pa.array(clock, pa.timestamp("us"), mask=~valid)
        local = in_utc(naive, self._reading.timezone)
        times = pc.if_else(fields.zoned == 1, naive.cast(TIMESTAMP), local)
        if not valid.all():
            numbers = as_numbers(distinct)
            times = pc.coalesce(
                times, _from_epochs(np.where(numbers >= _SMALLEST_EPOCH, numbers, np.nan))
            )
        return times.take(encoded.indices)

    def _is_month_first(self, fields: Fields, cells: pa.StringArray) -> bool:
        if self._reading.date_order != "auto" or not fields.unordered.any():
            return self._order == "mdy"
        if fields.short.any():
            raise InputError(
                f"{self._place} holds {excerpt(cells[fields.short.argmax()].as_py())}, whose year "
                "could be first or last. If it is last, give --date-order dmy or --date-order mdy; "
                "if first, write it with four digits."
            )
        self._learn_order(fields, cells)
        unsure = np.flatnonzero(fields.unordered & (fields.day != fields.month))
        unsure = unsure[fields.microseconds(month_first=False)[1][unsure]]
        if self._order is None and len(unsure):
            for values in self._whole_column():
                if pa.types.is_string(values.type) and len(distinct := values.drop_null().unique()):
                    self._learn_order(split_dates(distinct), distinct)
                if self._order:
                    break
            if self._order is None and not fields.dotted[unsure].all():
                raise InputError(
                    f"{self._place} holds {excerpt(cells[unsure[0]].as_py())}, which could be day "
                    "first or month first. Give --date-order dmy or --date-order mdy."
                )
            self._order = self._order or "dmy"  # dates with dots are written day first
        return self._order == "mdy"

    def _learn_order(self, fields: Fields, cells: pa.StringArray) -> None:
        day_first, month_first = (fields.microseconds(swap)[1] for swap in (False, True))
        for order, only in (("dmy", day_first & ~month_first), ("mdy", month_first & ~day_first)):
            if only.any() and self._order not in (None, order):
                raise InputError(
                    f"{self._place} mixes day-first and month-first dates, such as "
                    f"{excerpt(cells[only.argmax()].as_py())}. Write them one way, or give "
                    "--date-order to skip the rows that don't fit it."
                )
            self._order = order if only.any() else self._order


def in_utc(times: pa.Array, zone: str) -> pa.Array:
    """Arrow dates or timestamps as `TIMESTAMP`. Those with no zone are read in `zone`."""
    naive = not getattr(times.type, "tz", None)
    if times.type != (kind := pa.timestamp("us") if naive else TIMESTAMP):
        times = times.cast(kind, safe=False)
    if not naive or zone == "UTC":
        return times.view(TIMESTAMP)
    readings = times.cast(pa.int64()).fill_null(0).to_numpy()
    missing = times.is_null().to_numpy(zero_copy_only=False)
    return pa.array(from_wall_clock(readings, zone), TIMESTAMP, mask=missing)


def _from_epochs(numbers: Floats) -> pa.Array:
    size = np.abs(numbers)
    clock = numbers * np.select([size < top for top in _EPOCH_UNITS], [*_EPOCH_UNITS.values()])
    valid = size < max(_EPOCH_UNITS)
    return pa.array(np.rint(np.where(valid, clock, 0)).astype(np.int64), TIMESTAMP, mask=~valid)


def without_placeholders(times: pa.Array) -> pa.Array:
    clock = np.frombuffer(times.buffers()[1], np.int64)[times.offset : times.offset + len(times)]
    outside = (clock < _EARLIEST + DAY) | (clock >= _LATEST)
    return pc.if_else(outside, None, times) if outside.any() else times


def _sample(values: pa.Array) -> pa.StringArray:
    """The first values that aren't missing, as text."""
    text = as_text(values.drop_null()[:_SAMPLE_VALUES]).drop_null()
    return text.filter(pc.invert(pc.is_in(pc.ascii_lower(text), pa.array(MISSING_WORDS))))
