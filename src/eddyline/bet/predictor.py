"""The predictors: fitted models, which take rows in any form that a table does."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.bet.batch import Batch, Data
from eddyline.bet.design import Design
from eddyline.bet.terms import TableTerm

#: Below this, log(log(1 + exp(x))) is x to every digit.
_FAR = -30


@dataclass(frozen=True, kw_only=True)
class TableFit:
    design: Design
    #: What a user should know about the fit, such as which columns were collinear.
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return self.design.names


@dataclass(frozen=True, kw_only=True)
class Regression(TableFit):
    #: One for each of `names`.
    coefficients: Floats
    intercept: float
    #: The prediction at the mean of the features. Starting there avoids cancellation.
    centre: float
    r_squared: float

    def predict(self, data: Data) -> Floats:
        return self.design.combine(data, self.coefficients[:, None])[:, 0] + self.centre


class TermEstimate(NamedTuple):
    """A line of a regression's table. `lower` and `upper` bound its confidence interval."""

    name: str
    coefficient: float
    standard_error: float
    t: float
    p_value: float
    lower: float
    upper: float


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Regression):
    """Standard errors and p-values are NaN for a reference, and for an attribute left out."""

    #: The rows that were used, or their total weight.
    rows: float
    has_intercept: bool
    #: The value of each category that its others are measured against.
    references: tuple[TableTerm, ...]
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

    @property
    def f_p_value(self) -> float:
        """Of the test that no feature matters."""
        from scipy.special import fdtrc

        fitted = round(self.rows - self.degrees_of_freedom - self.has_intercept)
        return float(fdtrc(fitted, self.degrees_of_freedom, self.f_statistic))

    @np.errstate(all="ignore")
    def estimates(self, confidence: float = 0.95) -> list[TermEstimate]:
        """The intercept and every term but the references, with intervals at this `confidence`."""
        from scipy.special import stdtrit

        shown = np.array(
            [self.has_intercept, *(t not in self.references for t in self.design.terms)]
        )
        names = np.array(["(intercept)", *self.names], object)[shown]
        values = np.append(self.intercept, self.coefficients)[shown]
        errors = np.append(self.intercept_error, self.standard_errors)[shown]
        reach = errors * stdtrit(self.degrees_of_freedom, (1 + confidence) / 2)
        tests = (values / errors, self._p_value(values, errors), values - reach, values + reach)
        columns = (column.tolist() for column in (names, values, errors, *tests))
        return [TermEstimate(*line) for line in zip(*columns, strict=True)]

    @np.errstate(all="ignore")
    def _p_value(self, estimate: Floats | float, error: Floats | float) -> Floats:
        from scipy.special import stdtr

        return 2 * stdtr(self.degrees_of_freedom, -np.abs(np.divide(estimate, error)))


@dataclass(frozen=True, kw_only=True)
class Classifier(TableFit, ABC):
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
class LinearDiscriminant(Classifier):
    #: A row for each of `names`, and a column for each class.
    coefficients: Floats
    #: The decisions at the mean of the features.
    centre: Floats

    def decision_function(self, data: Data) -> Floats:
        return self.design.combine(data, self.coefficients) + self.centre


@dataclass(frozen=True, kw_only=True)
class MarginClassifier(LinearDiscriminant):
    """A regression on ±1 labels estimates 2p - 1. A soft floor keeps p positive and in order."""

    def _logits(self, decisions: Floats) -> Floats:
        softness = self.priors.min() / 4
        scaled = (decisions + 1) / (2 * softness)
        return np.where(scaled < _FAR, scaled, np.log(np.logaddexp(0, np.maximum(scaled, _FAR))))


@dataclass(frozen=True, kw_only=True)
class NormalClasses(Classifier):
    """Within a class, the numbers are normal, and each category is independent of all else."""

    #: A row for each class: the means of the numbers, less their overall means.
    offsets: Floats
    #: A row for each of `names`: the log of an indicator's share of each class.
    log_shares: Floats

    def decision_function(self, data: Data) -> Floats:
        likelihoods = [
            self.design.look_up(batch, self.log_shares)
            - np.column_stack(self._deviances(batch)) / 2
            for batch in self.design.batches(data)
        ]
        return np.vstack(likelihoods) + np.log(self.priors)

    @abstractmethod
    def _deviances(self, batch: Batch) -> list[Floats]:
        """For each class, -2 times the log density of the numbers, up to a constant."""


@dataclass(frozen=True, kw_only=True)
class QuadraticClassifier(NormalClasses):
    #: For each class, a matrix that turns its covariance into the identity.
    whiteners: Floats
    log_determinants: Floats

    def _deviances(self, batch: Batch) -> list[Floats]:
        x = self.design.numbers(batch)
        classes = zip(self.offsets, self.whiteners, self.log_determinants, strict=True)
        return [(((x - mean) @ whiten) ** 2).sum(axis=1) + size for mean, whiten, size in classes]


@dataclass(frozen=True, kw_only=True)
class NaiveBayes(NormalClasses):
    """A missing number is left out of the product."""

    #: A row for each class.
    variances: Floats

    def _deviances(self, batch: Batch) -> list[Floats]:
        x = self.design.numbers(batch, missing=np.nan)
        return [
            np.nansum((x - mean) ** 2 / variance + np.log(variance), axis=1)
            for mean, variance in zip(self.offsets, self.variances, strict=True)
        ]
