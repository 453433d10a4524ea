"""How much a figure varies from period to period while nothing changes.

It is measured from the figure's own past, so it covers sampling, weather and rows that come in
clusters alike, whatever the figure is.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.jit import jit
from eddyline.drift.performance.series import Series

#: A guess at a figure's variation counts as this many points. It keeps a short or lucky reference
#: from making a hair trigger.
_PRIOR_POINTS = 4
#: A point this many robust standard deviations from the median is a bad day, not part of the level.
_OUTLIER = 3.5
#: A normal value's standard deviation, over its median distance from the median.
_MAD_TO_DEVIATION = 1.4826
#: So few points may show more by chance, and the error would grow without bound.
_MOST_AUTOCORRELATION = 0.7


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
    def of(cls, points: Series, guess: float, improving: int = 0) -> Self:
        """A trend in the direction `improving` is learning, and isn't counted as variation."""
        count = len(points)
        values = np.ascontiguousarray(points.values)
        weights = np.ascontiguousarray(points.weights)
        found: tuple[float, float, float, float] = _wander(values, weights, improving)
        mean, typical, squares, carried = found
        prior = _PRIOR_POINTS * guess**2
        deviation = math.sqrt((squares + prior) / (count - 1 + _PRIOR_POINTS))
        # Less what chance alone gives to so few points.
        carried = min(max(carried - 0.5 / math.sqrt(count), 0), _MOST_AUTOCORRELATION)
        return cls(mean, deviation, carried, count, typical)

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


def are_ordinary(values: Floats, guess: float) -> NDArray[np.bool_]:
    """All but any few that lie far from the rest."""
    distances = np.abs(values - median(values))
    spread = _MAD_TO_DEVIATION * median(distances)
    # The spread of a few points is itself uncertain.
    return distances <= _OUTLIER * max(spread, guess) * (1 + _PRIOR_POINTS / len(values))


def median(values: Floats) -> float:
    """As `np.median`, which on so few values takes ten times as long."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


@jit(_nrt=False)
def _wander(values: Floats, weights: Floats, improving: int) -> tuple[float, float, float, float]:
    """The mean value and weight; and the deviations' sum of squares and autocorrelation."""
    points = len(values)
    middle = (points - 1) / 2
    total = weight = 0.0
    for place in range(points):
        total += weights[place] * values[place]
        weight += weights[place]
    mean = total / weight
    typical = weight / points
    slope = 0.0
    for place in range(points):
        slope += (place - middle) * (values[place] - mean)
    slope = slope / max(points * (points**2 - 1) / 12, 1) if slope * improving > 0 else 0.0
    squares = carried = before = 0.0
    for place in range(points):
        wander = values[place] - mean - slope * (place - middle)
        wander *= math.sqrt(min(weights[place] / typical, 1))
        squares += wander * wander
        carried += wander * before
        before = wander
    return mean, typical, squares, carried / squares if squares else 0.0
