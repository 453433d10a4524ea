"""A history of windows, gathered into few enough points to draw."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import as_array, as_numbers
from eddyline.base.units import DAY, HOUR, MINUTE, WEEK, Span
from eddyline.drift.calendar import Calendar
from eddyline.drift.performance.cost import Period, WindowSpan
from eddyline.report.page import Plain
from eddyline.sources.zones import wall_clock

_MONDAY = 4 * DAY
_ROUND_DURATIONS = (MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, *(WEEK << n for n in range(14)))
_ROUND_COUNTS = tuple(first * 10**power for power in range(9) for first in (1, 2, 5))


class Timeline:
    """Each point is a round stretch of the stream. One empty point stands for each silence."""

    def __init__(self, windows: pa.Table, calendar: Calendar, most: int = 400) -> None:
        self.windows = windows
        self.calendar = calendar
        self.span = Span(_point_length(calendar, len(windows), most), calendar.timed)
        starts, ends = (windows[name].to_numpy() for name in ("start", "end"))
        clock = wall_clock(starts, calendar.timezone) - _MONDAY if calendar.timed else starts
        stretches = np.maximum.accumulate(clock // self.span.length)
        steps = np.diff(stretches, prepend=stretches[:1] - 1)
        #: The point of each window.
        self.points: Integers = np.minimum(steps, 2).cumsum() - 1
        self.size = int(self.points.max(initial=-1)) + 1
        self.edges = np.full(self.size + 1, calendar.origin)
        self.edges[self.points + 1] = ends  # of repeated indexes, the last is kept
        self.edges[self.points[steps > 0]] = starts[steps > 0]

    @property
    def gathered(self) -> bool:
        return self.span.length > self.calendar.window

    @cached_property
    def x(self) -> list[Any]:
        return places(self.edges[:-1], self.calendar)

    @cached_property
    def middles(self) -> list[Any]:
        return places(self.edges[:-1] + np.diff(self.edges) // 2, self.calendar)

    def axis(self) -> dict[str, Any]:
        margin = (self.edges[-1] - self.edges[0]) // 60
        ends = places([self.edges[0] - margin, self.edges[-1] + margin], self.calendar)
        if self.calendar.timed:
            return {"type": "date", "range": ends, "showgrid": False}
        rows = {"hoverformat": ",d", "title": {"text": "row"}, "zeroline": False}
        return {"range": ends, "showgrid": False, **rows}

    def mean(self, column: str) -> Floats:
        """At each point, as `WindowSpan.mean` has it. NaN where the windows lack the figure."""
        figures = WindowSpan(self.windows)
        return self._mean(figures.values(column), np.nan_to_num(figures.weights(column)))

    def mean_rows(self) -> Floats:
        return self._mean(as_numbers(self.windows["rows"]), np.ones(len(self.windows)))

    def _mean(self, values: Floats, weights: Floats) -> Floats:
        weights = weights * ~np.isnan(values)
        sums, totals = (
            np.bincount(self.points, part, self.size)
            for part in (np.nan_to_num(values) * weights, weights)
        )
        return sums / np.where(totals > 0, totals, np.nan)

    @cached_property
    def columns(self) -> list[str]:
        """All that were tested: first those past their thresholds most often, then the nearest."""
        strengths = as_numbers(self._signals.field("strength"))

        def rank(column: str) -> tuple[float, float]:
            own = strengths[self._places[column]]
            return int(np.count_nonzero(own >= 1)), np.fmax.reduce(own, initial=-np.inf)

        return sorted(self._places, key=rank, reverse=True)

    def peaks(self, figure: str, columns: list[str]) -> Floats:
        """`[column, point]`: the highest strength or effect size, NaN where there was no test."""
        figures = self._signals.field(figure)
        points = self._points_of(self.windows["signals"])
        peaks = np.full((len(columns), self.size), np.nan)
        for row, name in zip(peaks, columns, strict=True):
            if (own := self._places.get(name)) is not None:
                np.fmax.at(row, points[own], as_numbers(figures.take(own)))
        return peaks

    def rebuilding(self, columns: list[str]) -> np.ndarray:
        """`[column, point]`: whether the column was waiting for a new reference."""
        lists = as_array(self.windows["rebuilding"])
        waiting = np.zeros((len(columns) + 1, self.size), bool)
        waiting[_index_in(lists.flatten(), columns), self._points_of(lists)] = True
        return waiting[:-1]

    @cached_property
    def _signals(self) -> pa.StructArray:
        return as_array(self.windows["signals"]).flatten()

    @cached_property
    def _places(self) -> dict[str, Integers]:
        """Where each column's rows are in `_signals`."""
        names = as_array(self._signals.field("column")).dictionary_encode()
        codes = names.indices.to_numpy()
        parts = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum())
        return dict(zip(names.dictionary.to_pylist(), parts, strict=False))

    def _points_of(self, lists: pa.ListArray | pa.ChunkedArray) -> Integers:
        return np.repeat(self.points, pc.list_value_length(lists).to_numpy())


def places(times: ArrayLike, calendar: Calendar) -> list[Any]:
    """Where times lie on a chart: plotly knows no time zones, so it is given the wall clock."""
    given = np.asarray(times, np.int64)
    if not calendar.timed:
        return Plain(given.tolist())
    wall = wall_clock(given, calendar.timezone).astype("datetime64[us]")
    dates = np.datetime_as_string(wall, "s").tolist()
    return Plain(date.removesuffix("T00:00:00") for date in dates)


def moment(time: int, calendar: Calendar) -> str:
    """A time for a sentence."""
    if not calendar.timed:
        return f"row {time:,}"
    return str(places([time], calendar)[0])[:16].replace("T", " ")


def period(span: Period, calendar: Calendar) -> str:
    """A stretch of the stream, for a sentence. Whole days are named by their first and last."""
    start, end = span
    if not calendar.timed:
        return f"rows {start:,} to {end - 1:,}"
    first = moment(start, calendar)
    last = moment(end, calendar)
    if ":" not in first + last:
        last = moment(end - 1, calendar).partition(" ")[0]
    return first if first == last else f"{first} to {last}"


def _point_length(calendar: Calendar, windows: int, most: int) -> int:
    window = calendar.window
    rounded = [n for n in _ROUND_DURATIONS if calendar.timed and n % window == 0]
    lengths = (window, *rounded, *(count * window for count in _ROUND_COUNTS))
    return next(length for length in lengths if windows * window <= most * length)


def _index_in(names: pa.Array, columns: list[str]) -> Integers:
    """Other names get the index just past the last column."""
    return pc.index_in(names, pa.array(columns, pa.string())).fill_null(len(columns)).to_numpy()
