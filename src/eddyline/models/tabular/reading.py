"""A fitted predictor, put in words and figures for `show` and `predict --explain`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import InputError
from eddyline.bet.predictor import Classifier, LeastSquares, LinearDiscriminant, Regression
from eddyline.models.classes import Classes
from eddyline.models.learner import Feature


def class_indexes(fit: Classifier, classes: Classes) -> Integers:
    return classes.encode(fit.classes).astype(np.int64)


@dataclass(frozen=True, kw_only=True)
class TableFeature(Feature):
    #: How far the weight moves predictions: its size, times the attribute's standard deviation.
    effect: float

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"effect": self.effect}


@dataclass(frozen=True, kw_only=True)
class Coefficient(TableFeature):
    """A weight of least squares, with its test."""

    standard_error: float
    p_value: float

    def to_dict(self) -> dict[str, Any]:
        test = {"standard_error": _finite(self.standard_error), "p_value": _finite(self.p_value)}
        return super().to_dict() | test


def top_features(fit: Regression | Classifier, classes: Classes, count: int) -> list[Feature]:
    """Weights are in each column's own units, and ranked by how far they move predictions."""
    if not isinstance(fit, Regression | LinearDiscriminant):
        return []
    (weights, labels) = _weights(fit, classes)
    design = fit.design
    names = fit.names
    against_average = weights.copy()
    coded = design.categories if isinstance(fit, LeastSquares | LinearDiscriminant) else {}
    for positions in (list(found.values()) for found in coded.values()):
        against_average[positions] -= design.means[positions] @ weights[positions]
    if isinstance(fit, LinearDiscriminant):  # which value is the reference shouldn't show
        weights = against_average
    effects = np.abs(against_average) * design.deviations[:, None] * (weights != 0)
    ranked = np.argsort(-effects.astype(np.float32), axis=None, kind="stable")[:count]
    rows, columns = np.unravel_index(ranked[effects.flat[ranked] > 0], effects.shape)
    if isinstance(fit, LeastSquares):
        errors = fit.standard_errors
        p_values = fit.p_values
        return [
            Coefficient(
                names[i],
                float(weights[i, 0]),
                effect=float(effects[i, 0]),
                standard_error=errors[i],
                p_value=p_values[i],
            )
            for i in rows
        ]
    return [
        TableFeature(names[i], float(weights[i, k]), labels[k], effect=float(effects[i, k]))
        for i, k in zip(rows, columns, strict=True)
    ]


def explanations(
    fit: Regression | Classifier, classes: Classes, rows: pa.Table, count: int
) -> list[str]:
    """For each row, the columns that took its prediction furthest from that of the average row."""
    if not isinstance(fit, Regression | LinearDiscriminant):
        raise InputError("This model has no weights to explain a prediction by. Try lda or svm.")
    weights = _weights(fit, classes)[0]
    design = fit.design
    member = np.equal.outer([term.column for term in design.terms], design.columns)
    lines = []
    names = np.array([*design.columns, *design.names])
    for batch in design.batches(rows):
        x = design.combine(batch, np.eye(len(member)))
        chosen = np.zeros(len(x), np.int64)
        if isinstance(fit, LinearDiscriminant) and weights.shape[1] > 1:
            chosen = (x @ fit.coefficients + fit.centre).argmax(axis=1)
        pushes = (x * weights.T[chosen]) @ member
        lit = (x + design.means > 1 - 1e-9) & ~design.numeric
        own = (
            (lit * (np.arange(len(member)) + len(design.columns))) @ member.astype(float)
        ).astype(np.int64)
        titles = names[np.where(own, own, np.arange(len(design.columns)))]
        order = np.argsort(-np.abs(pushes), axis=1)[:, :count]
        picked = (np.take_along_axis(each, order, axis=1).tolist() for each in (titles, pushes))
        lines += [
            "; ".join(f"{title} ({push:+.3g})" for title, push in zip(*row, strict=True) if push)
            for row in zip(*picked, strict=True)
        ]
    return lines


def facts(fit: Regression | Classifier) -> dict[str, Any]:
    found: dict[str, Any] = {"attributes": len(fit.names), "notes": list(fit.notes)}
    if isinstance(fit, Regression):
        found |= {"intercept": fit.intercept, "r_squared": _finite(fit.r_squared)}
    if isinstance(fit, LeastSquares):
        overall = ("adjusted_r_squared", "residual_std", "degrees_of_freedom")
        found["rows_used"] = fit.rows
        found |= {n: _finite(getattr(fit, n)) for n in (*overall, "f_statistic", "f_p_value")}
        found["references"] = {term.column: term.level for term in fit.references}
        found["coefficients"] = [
            {key: x if key == "name" else _finite(x) for key, x in line._asdict().items()}
            for line in fit.estimates()
        ]
    return found


def _weights(
    fit: Regression | LinearDiscriminant, classes: Classes
) -> tuple[Floats, list[str | None]]:
    """A column for each class, against the average class; of two classes, for the positive one."""
    if isinstance(fit, Regression):
        return fit.coefficients[:, None], [None]
    indexes = class_indexes(fit, classes)
    weights = fit.coefficients
    if len(indexes) == 2:
        return weights @ np.where(indexes == classes.positive, 1.0, -1.0)[:, None], [None]
    names = classes.names()
    return weights - weights.mean(axis=1, keepdims=True), [names[index] for index in indexes]


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
