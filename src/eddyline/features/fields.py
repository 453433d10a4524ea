"""What is settled about one column: its role, its scale and bins, its common values."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from eddyline.base.columns import as_numbers, as_text, is_whole
from eddyline.base.hashing import MISSING, Hashes
from eddyline.base.jit import jit
from eddyline.base.units import DAY, HOUR
from eddyline.features.roles import Role

BINS = 16
#: Scaled numbers are cut off this many standard deviations out, so that no row can wreck a model.
CLIP = 8.0
#: Columns with at most this many whole values get a feature for each, up to this size.
FEW_VALUES, SMALL = 32, 10_000
#: The commonest categories get a column of their own in a dense matrix.
COMMON = 64

CalendarPart = Literal["hour", "weekday", "date"]
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


@dataclass(frozen=True)
class Scale:
    """Where a number column is centred, how far it spreads, and its bins."""

    center: float
    spread: float
    edges: tuple[float, ...]
    #: Whether each small whole value is a bin of its own, as for hours or ratings.
    discrete: bool

    @classmethod
    def of(cls, sample: NDArray[np.float64]) -> Self:
        numbers = np.sort(np.clip(sample[~np.isnan(sample)], -1e150, 1e150)) + 0.0
        if not len(numbers):
            return cls(0.0, 1.0, (0.0,), discrete=False)
        tail = -(-len(numbers) // 200) if len(numbers) > 10 else 0
        tamed = np.clip(numbers, numbers[tail], numbers[-1 - tail])
        center = float(tamed.mean())
        spread = float(tamed.std() or min(numbers.std(), max(abs(center), 1)) or abs(center) or 1)
        inner = numbers[np.arange(1, BINS) * len(numbers) // BINS]
        # Values that the sample never reached still fall into bins of their own.
        reach = spread * 4.0 ** np.arange(4)
        outer = np.round([*(tamed[0] - reach), *(tamed[-1] + reach)], 1 - int(np.log10(spread)))
        if numbers[0] >= 0:  # so that no bin of a size or a count starts below 0
            outer = np.maximum(outer, 0)
        edges = np.unique([*inner, *outer])
        discrete = bool(is_whole(numbers).all()) and len(np.unique(numbers)) <= FEW_VALUES
        return cls(center, spread, tuple(edges.tolist()), discrete)

    def apply(
        self, numbers: NDArray[np.float64], bins: Hashes, scaled: NDArray[np.float32]
    ) -> None:
        _bin_and_scale(
            numbers, np.array(self.edges), self.discrete, self.center, self.spread, bins, scaled
        )

    def bin_name(self, column: str, level: int) -> str:
        if level == MISSING:
            return f"{column} is missing"
        if level > len(self.edges) + 1:
            return f"{column}={level - 2 * SMALL}"
        bounds = [f"{edge:.6g}" for edge in self.edges[max(level - 2, 0) : level]]
        if level == 1:
            return f"{column} < {bounds[0]}"
        return f"{column} ≥ {bounds[0]}" if len(bounds) == 1 else f" ≤ {column} < ".join(bounds)


@dataclass(frozen=True)
class Field:
    """A column, with all that was settled about it."""

    name: str
    role: Role
    scale: Scale | None = None
    common: tuple[str, ...] = ()
    #: The first row that has this column's features, if the column came late.
    since: int = 0

    @classmethod
    def of(cls, name: str, role: Role, sample: pa.Array, since: int = 0) -> Self:
        if role is Role.NUMBER:
            return cls(name, role, scale=Scale.of(as_numbers(sample)), since=since)
        if role is Role.CATEGORY:
            counts = as_text(sample).drop_null().value_counts()
            order = np.argsort(-as_numbers(counts.field("counts")), kind="stable")[:COMMON]
            values = counts.field("values").to_pylist()
            return cls(name, role, common=tuple(values[index] for index in order), since=since)
        return cls(name, role, since=since)


def calendar_levels(times: pa.Array, timezone: str, part: CalendarPart) -> Hashes:
    """The hour, weekday or date of each time, on the clock of `timezone`."""
    if not pa.types.is_timestamp(times.type):
        return np.full(len(times), MISSING)
    if timezone != "UTC":
        times = pc.local_timestamp(times.cast(pa.timestamp("us", timezone)))
    known = times.is_valid().to_numpy(zero_copy_only=False)
    local = times.cast(pa.int64()).fill_null(0).to_numpy()
    if part == "hour":
        counted = local % DAY // HOUR
    else:  # days since 1 January of the year 1, which was a Monday
        days = np.clip(local // DAY + date(1970, 1, 1).toordinal(), 1, date.max.toordinal()) - 1
        counted = days % 7 if part == "weekday" else days
    return ((counted + 1) * known).view(np.uint64)


def calendar_name(column: str, part: CalendarPart, level: int) -> str:
    if level == MISSING:
        return f"{column}.{part} is missing"
    if part == "date":
        return f"{column}.date={date.min + timedelta(level - 1)}"
    return f"{column}.{part}={level - 1 if part == 'hour' else _WEEKDAYS[level - 1]}"


@jit(_nrt=False)
def _bin_and_scale(
    numbers: NDArray[np.float64],
    edges: NDArray[np.float64],
    discrete: bool,
    center: float,
    spread: float,
    bins: Hashes,
    scaled: NDArray[np.float32],
) -> None:
    for row, number in enumerate(numbers):
        if np.isnan(number):
            bins[row], scaled[row] = MISSING, 0
            continue
        scaled[row] = min(max((number - center) / spread, -CLIP), CLIP)
        if discrete and abs(number) < SMALL and number == np.floor(number):
            bins[row] = number + 2 * SMALL
        else:
            level = 1
            for index in range(len(edges)):
                level += number >= edges[index]
            bins[row] = level
