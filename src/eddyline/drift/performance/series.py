"""A figure's values, one for each period."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.summary import require_sound


class Point(NamedTuple):
    #: The period's first and last windows.
    first: int
    last: int
    value: float
    #: How much evidence it rests on, such as its rows.
    weight: float

    @property
    def is_known(self) -> bool:
        return self.weight > 0 and math.isfinite(self.value)


class Series:
    """Known points in order of time. They never change: each method makes others.

    >>> points = Series.of([Point(0, 0, 1.0, 3.0), Point(1, 2, 5.0, 1.0), Point(3, 3, 9.0, 0.0)])
    >>> len(points), points.mean, points.since(1).oldest
    (2, 2.0, Point(first=1, last=2, value=5.0, weight=1.0))
    """

    #: A row for each `Point`.
    _rows: Floats

    def __init__(self, rows: Floats) -> None:
        self._rows = rows

    @classmethod
    def of(cls, points: Iterable[Point] = ()) -> Self:
        known = [point for point in points if point.is_known]
        return cls(np.array(known, np.float64).reshape(-1, len(Point._fields)))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, chosen: slice | NDArray[np.bool_]) -> "Series":
        return Series(self._rows[chosen])

    def __add__(self, later: "Series") -> "Series":
        return Series(np.concatenate([self._rows, later._rows]))

    def followed_by(self, point: Point) -> "Series":
        return Series(np.concatenate([self._rows, [point]]))

    def since(self, window: int) -> "Series":
        """Those that begin with this window or later."""
        return self[self.firsts.searchsorted(window) :]

    def before(self, window: int) -> "Series":
        return self[: self.firsts.searchsorted(window)]

    def ending_after(self, window: int) -> "Series":
        return self[self.lasts.searchsorted(window, "right") :]

    @property
    def oldest(self) -> Point:
        return self._point(0)

    @property
    def latest(self) -> Point:
        return self._point(-1)

    @property
    def firsts(self) -> Floats:
        return self._column("first")

    @property
    def lasts(self) -> Floats:
        return self._column("last")

    @property
    def values(self) -> Floats:
        return self._column("value")

    @property
    def weights(self) -> Floats:
        return self._column("weight")

    @property
    def total(self) -> float:
        """The sum of the weighted values."""
        return sum((self.values * self.weights).tolist())

    @property
    def weight(self) -> float:
        return sum(self.weights.tolist())

    @property
    def mean(self) -> float:
        return self.total / self.weight

    def _column(self, name: str) -> Floats:
        return self._rows[:, Point._fields.index(name)]

    def _point(self, place: int) -> Point:
        first, last, value, weight = self._rows[place].tolist()
        return Point(int(first), int(last), value, weight)

    def _restore(self) -> None:
        require_sound(self._rows.shape[1:] == (len(Point._fields),))
