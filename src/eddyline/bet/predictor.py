"""The predictors: fitted models, which take rows in any form that a table does."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from eddyline.bet.batch import Data
from eddyline.bet.design import Design
from eddyline.bet.double_double import Floats


@dataclass(frozen=True, kw_only=True)
class Fitted:
    design: Design
    #: What a user should know about the fit, such as which columns were collinear.
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return self.design.names


@dataclass(frozen=True, kw_only=True)
class Regression(Fitted):
    #: One for each of `names`.
    coefficients: Floats
    intercept: float
    #: The prediction at the mean of the features. Starting there avoids cancellation.
    centre: float
    r_squared: float

    def predict(self, data: Data) -> Floats:
        return (
            np.concatenate([x @ self.coefficients for x in self.design.centred(data)]) + self.centre
        )


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Regression):
    """Standard errors and p-values are NaN for an attribute that was left out."""

    standard_errors: Floats
    intercept_error: float
    residual_std: float
    degrees_of_freedom: float
    adjusted_r_squared: float
    f_statistic: float

    @property
    def p_values(self) -> Floats:
        return self._p_value(self.coefficients, self.standard_errors)

    @property
    def intercept_p_value(self) -> float:
        return float(self._p_value(self.intercept, self.intercept_error))

    @np.errstate(all="ignore")
    def _p_value(self, estimate: Floats | float, error: Floats | float) -> Floats:
        from scipy.special import stdtr

        return 2 * stdtr(self.degrees_of_freedom, -np.abs(np.divide(estimate, error)))


@dataclass(frozen=True, kw_only=True)
class Classifier(Fitted, ABC):
    classes: list[str]
    priors: Floats

    @abstractmethod
    def decision_function(self, data: Data) -> Floats:
        """A column for each class. The largest wins."""

    def predict(self, data: Data) -> np.ndarray:
        return np.array(self.classes)[self.decision_function(data).argmax(axis=1)]

    def predict_proba(self, data: Data) -> Floats:
        logits = self._logits(self.decision_function(data))
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def _logits(self, decisions: Floats) -> Floats:
        return decisions


@dataclass(frozen=True, kw_only=True)
class LinearClassifier(Classifier):
    #: A row for each of `names`, and a column for each class.
    coefficients: Floats
    #: The decisions at the mean of the features.
    centre: Floats

    def decision_function(self, data: Data) -> Floats:
        return np.vstack([x @ self.coefficients for x in self.design.centred(data)]) + self.centre


@dataclass(frozen=True, kw_only=True)
class MarginClassifier(LinearClassifier):
    """A regression on ±1 labels estimates 2p - 1. A soft floor keeps p positive and in order."""

    def _logits(self, decisions: Floats) -> Floats:
        softness = self.priors.min() / 4
        scaled = (decisions + 1) / (2 * softness)
        return np.where(scaled < -30, scaled, np.log(np.logaddexp(0, np.maximum(scaled, -30))))


@dataclass(frozen=True, kw_only=True)
class QuadraticClassifier(Classifier):
    #: For each class: its mean less the overall mean; a matrix that turns its covariance into the
    #: identity; and its log prior less half its log determinant.
    offsets: Floats
    whiteners: Floats
    constants: Floats

    def decision_function(self, data: Data) -> Floats:
        distances = [self._distances(x) for x in self.design.centred(data)]
        return self.constants - np.vstack(distances) / 2

    def _distances(self, x: Floats) -> Floats:
        pairs = zip(self.offsets, self.whiteners, strict=True)
        white = ((x - offset) @ whitener for offset, whitener in pairs)
        return np.column_stack([np.einsum("ij,ij->i", z, z) for z in white])


@dataclass(frozen=True, kw_only=True)
class NaiveBayes(Classifier):
    """Normal numbers and categorical categories. What is missing is left out of the product."""

    #: A row for each number, and a column for each class. Offsets are from the overall mean.
    offsets: Floats
    variances: Floats
    #: A row for each indicator.
    log_shares: Floats

    def decision_function(self, data: Data) -> Floats:
        return np.vstack([self._joint(x) for x in self.design.centred(data, unknown=np.nan)])

    def _joint(self, x: Floats) -> Floats:
        numeric = self.design.numeric
        indicators, numbers = np.nan_to_num((x + self.design.means)[:, ~numeric]), x[:, numeric]
        surprises = [
            np.nansum((numbers - offset) ** 2 / variance + np.log(variance), axis=1)
            for offset, variance in zip(self.offsets.T, self.variances.T, strict=True)
        ]
        return np.log(self.priors) + indicators @ self.log_shares - np.column_stack(surprises) / 2
