"""Eddyline's models as scikit-learn estimators, for `Pipeline`, `GridSearchCV` and the like."""

from eddyline.base.errors import import_extra

import_extra("sklearn", "sklearn")

from eddyline.sklearn.encoder import TableEncoder  # noqa: E402
from eddyline.sklearn.estimators import (  # noqa: E402
    KNeighborsClassifier,
    KNeighborsRegressor,
    LinearClassifier,
    LinearRegressor,
    MLPClassifier,
    MLPRegressor,
    TableClassifier,
    TableRegressor,
)

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "LinearClassifier",
    "LinearRegressor",
    "MLPClassifier",
    "MLPRegressor",
    "TableClassifier",
    "TableEncoder",
    "TableRegressor",
]
