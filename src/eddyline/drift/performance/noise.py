"""How much a figure varies from period to period while nothing changes.

It is measured from the figure's own past, so it covers sampling, weather and rows that come in
clusters alike, whatever the figure is.
"""

import math
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple, Self

import numpy as np

#: A guess at a figure's variation counts as this many points. It keeps a short or lucky reference
#: from making a hair trigger.
_PRIOR_POINTS = 4
#: A point this many robust standard deviations from the median is a bad day, not part of the level.
_OUTLIER = 3.5
#: So few points may show more by chance, and the error would grow without bound.
_MOST_AUTOCORRELATION = 0.7


class Point(NamedTuple):
    first: int
    last: int
    value: float
    #: How much evidence it rests on, such as its rows.
    weight: float

    @property
    def is_known(self) -> bool:
        return self.weight > 0 and math.isfinite(self.value)


@dataclass(frozen=True)
class Noise:
    """How points vary round their mean while nothing changes."""

    mean: float
    deviation: float
    autocorrelation: float
    points: int
    #: That of a typical point.
    weight: float

    @classmethod
    def of(cls, points: list[Point], guess: float, improving: int = 0) -> Self:
        """A trend in the direction `improving` is learning, and isn't counted as variation."""
        *_, values, weights = np.array(points).T
        mean = float(weights @ values / weights.sum())
        typical = float(weights.mean())
        wander = values - mean
        places = np.arange(len(points)) - (len(points) - 1) / 2
        slope = places @ wander / max(places @ places, 1)
        if slope * improving > 0:
            wander -= slope * places
        wander *= np.sqrt(np.minimum(weights / typical, 1))
        squares = float(wander @ wander)
        carried = float(wander[1:] @ wander[:-1]) / squares if squares else 0.0
        prior = _PRIOR_POINTS * guess**2
        deviation = math.sqrt((squares + prior) / (len(points) - 1 + _PRIOR_POINTS))
        # Less what chance alone gives to so few points.
        carried = min(max(carried - 0.5 / math.sqrt(len(points)), 0), _MOST_AUTOCORRELATION)
        return cls(mean, deviation, carried, len(points), typical)

    def error(self, points: int, weight: float) -> float:
        """The standard error of the mean of so many points in a row, with that weight in all."""
        rho = self.autocorrelation
        inflation = 1 + 2 * rho / (1 - rho) * (1 - (1 - rho**points) / (points * (1 - rho)))
        # Light points vary more. Heavy ones vary less, but not as much less as sampling would say.
        lightness = points * self.weight / weight
        return self.deviation * math.sqrt(inflation * max(lightness, lightness**0.5) / points)

    def deviate(self, t: float) -> float:
        """Student's t as a normal deviate, since the variance comes from few points."""
        degrees = self.points - 1 + _PRIOR_POINTS
        return math.sqrt((degrees - 0.5) * math.log1p(max(t, 0) ** 2 / degrees))


def ordinary_points(points: list[Point], guess: float) -> list[Point]:
    """The points, less any few that lie far from the rest."""
    return without_outliers(points, guess)[0] if points else []


def without_outliers(points: list[Point], guess: float) -> tuple[list[Point], int]:
    """The ordinary points, and the most outliers that came in a row."""
    centre = median(point.value for point in points)
    spread = 1.4826 * median(abs(point.value - centre) for point in points)  # as a normal's σ
    # The spread of a few points is itself uncertain.
    reach = _OUTLIER * max(spread, guess) * (1 + _PRIOR_POINTS / len(points))
    ordinary: list[Point] = []
    longest = streak = 0
    for point in points:
        if abs(point.value - centre) <= reach:
            ordinary.append(point)
            streak = 0
        else:
            streak += 1
            longest = max(longest, streak)
    return ordinary, longest
