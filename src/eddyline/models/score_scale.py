"""What a column of another model's scores holds, and how to bring it between 0 and 1."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.features.rules import ValueRule

#: A column is of a kind if this share of its first values are: the rest are strays.
_MOSTLY = 0.99
#: Rounding may leave a probability this far outside its range.
_ROUNDING = 1e-3
#: Scores up to 100 are percentages if any passes this. Otherwise they are grades, such as 1 to 5.
_LEAST_TOP_PERCENT = 20
#: No model is surer than these log odds. Wider scores with both signs are points.
_WIDEST_LOG_ODDS = 40
_FLAGS = ValueRule(flag=True)


@dataclass(frozen=True)
class ScoreScale:
    """A rising map from scores to the range 0 to 1.

    >>> scale = ScoreScale.of(pa.array([-2.0, 0.0, 3.0]))
    >>> scale.kind, scale.probabilities(np.array([0.0])).tolist()
    ('log odds', [0.5])
    """

    kind: Literal["probabilities", "percentages", "log odds", "points", "decisions", "classes"]
    #: Of points: the median, and the typical distance from it.
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, values: pa.Array) -> Self:
        numbers = read_numbers(values)
        numbers = numbers[~np.isnan(numbers)]
        if 2 * len(numbers) < len(values) - values.null_count:
            return cls("classes")
        if not len(numbers):
            return cls("probabilities")
        low, high = np.quantile(numbers, [1 - _MOSTLY, _MOSTLY], method="nearest")
        if np.isin(numbers, (0, 1)).all():
            return cls("decisions")
        if low >= -_ROUNDING and high <= 1 + _ROUNDING:
            return cls("probabilities")
        if low >= 0 and high <= 100 + _ROUNDING and numbers.max() > _LEAST_TOP_PERCENT:
            return cls("percentages")
        if low < 0 and max(-low, high) <= _WIDEST_LOG_ODDS:
            return cls("log odds")
        centre = float(np.median(numbers))
        distances = np.abs(numbers - centre)
        return cls("points", centre, float(np.median(distances) or distances.mean() or 1))

    @property
    def gives_probabilities(self) -> bool:
        """Whether the scores claim to be chances. The others only rank."""
        return self.kind in ("probabilities", "percentages", "log odds")

    def probabilities(self, scores: Floats) -> Floats:
        """Strays may come out beyond 0 or 1."""
        if self.kind == "points":  # this reaches far into a long tail before it runs out of room
            scores = np.arcsinh((scores - self.centre) / self.spread)
        if self.kind in ("points", "log odds"):
            return np.exp(-np.logaddexp(0, -scores, where=~np.isnan(scores), out=scores.copy()))
        return scores / 100 if self.kind == "percentages" else scores


def read_numbers(values: pa.Array) -> Floats:
    """Scores as numbers. Yes is 1 and no is 0, however they are spelled."""
    return _FLAGS.numbers(values)
