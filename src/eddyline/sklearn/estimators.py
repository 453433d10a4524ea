"""A classifier and a regressor for each family of models. Parameters are those of the model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from eddyline.base.arrays import Floats
from eddyline.base.options import Learning, split_names
from eddyline.features.rows import ArrayRows
from eddyline.insights.tuning.ranking import best_columns, rank_columns
from eddyline.models.catalog import make_learner
from eddyline.models.learner import Learner
from eddyline.models.linear.learner import LinearLearner
from eddyline.models.neighbors.model import KNeighbors
from eddyline.models.neural.mlp import MLP
from eddyline.models.tabular.learner import TableLearner
from eddyline.models.tabular.reading import class_indexes
from eddyline.sklearn.adapter import Adapter, ClassifierAdapter, Regressor
from eddyline.sklearn.parameters import LINEAR, NEIGHBORS, NETWORK, TABLE, described

#: scikit-learn reads the parameters off `__init__`, which must only store them.
parameters = dataclass(eq=False, repr=False)


#: Left to itself, a fit by descent goes through about this many rows.
_STEPS = 100_000


class _Weighted(Adapter):
    """Has `coef_` and `intercept_`, in the shapes that scikit-learn's linear models give them."""

    @property
    def coef_(self) -> Floats:
        return self._weights()[0]

    @property
    def intercept_(self) -> Any:
        return self._weights()[1]

    def _weights(self) -> tuple[Floats, Any]:
        raise NotImplementedError

    @property
    def _lone_axis(self) -> tuple[int, ...]:
        """Of two classes, decisions are a vector."""
        return (1,) if self.learner_.outputs == 2 else ()


class _Descent(Adapter):
    """Takes sparse input, and is fitted in shuffled passes."""

    _sparse = True

    epochs: int | None
    seed: int

    def _passes(self, rows: int) -> Iterator[np.ndarray]:
        epochs = self.epochs or int(np.clip(_STEPS // rows, *self._epoch_range))
        rng = np.random.default_rng(self.seed)
        return (rng.permutation(rows) for _ in range(epochs))


@parameters
class _Linear(_Weighted, _Descent):
    kind: str = "auto"
    budget: str | int | None = None
    learning_rate: float | None = None
    l1: float | None = None
    l2: float | None = None
    adaptive: bool | None = None
    epochs: int | None = None
    seed: int = 0

    _epoch_range = (1, 10)

    def _new(self, X: Any, targets: np.ndarray) -> Learner:
        own = {name: getattr(self, name) for name in ("learning_rate", "l1", "l2", "adaptive")}
        chosen = split_names({name: value for name, value in own.items() if value is not None})
        budget = None if self.budget is None else str(self.budget)
        learning = Learning(model=self.kind, budget=budget, set=chosen, seed=self.seed)
        return make_learner(learning, self._task)

    def _coefficients(self) -> tuple[Floats, Floats]:
        check_is_fitted(self, "learner_")
        assert isinstance(self.learner_, LinearLearner)
        return self.learner_.coefficients(self.n_features_in_)


@parameters
class _Table(_Weighted):
    method: str
    alpha: float | None = None
    l1_ratio: float | None = None
    C: float | None = None
    shrinkage: float | None = None
    intercept: bool | None = None

    def _new(self, X: Any, targets: np.ndarray) -> Learner:
        return TableLearner(**self.get_params(), floor=False, task=self._task)

    def _fitted(self) -> Any:
        check_is_fitted(self, "learner_")
        assert isinstance(self.learner_, TableLearner)
        return self.learner_.fitted


@parameters
class _KNeighbors(Adapter):
    k: int = 5
    metric: str = "euclidean"
    weights: str = "uniform"
    smooth: bool = False
    features: float | None = None
    rank_by: str = "correlation"
    recall: float | None = None
    pca: int | None = None
    keep: str = "window"
    device: str = "cpu"
    budget: str | int = "64GB"
    seed: int = 0

    def kneighbors(self, X: Any, k: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        X = self._queries(X)
        assert isinstance(self.learner_, KNeighbors)
        return self.learner_.kneighbors(X, k)

    def _new(self, X: Any, targets: np.ndarray) -> Learner:
        settings = self.get_params()
        features = settings.pop("features")
        by = settings.pop("rank_by")
        if features is not None:
            ranked = rank_columns(X, targets, by, classes=self._task == "classify")
            settings["columns"] = best_columns(ranked, features)
        return KNeighbors(**settings, task=self._task)


@parameters
class _MLP(_Descent):
    hidden: int | tuple[int, ...] = (128,)
    activation: str = "relu"
    optimizer: str = "adam"
    learning_rate: float | None = None
    anneal: bool = True
    batch_size: int = 64
    l1: float = 0.0
    l2: float = 0.0
    dropout: float = 0.0
    batch_norm: bool = False
    clip: float | None = 5.0
    budget: str | int | None = None
    epochs: int | None = None
    seed: int = 0

    _epoch_range = (15, 100)

    def _new(self, X: Any, targets: np.ndarray) -> Learner:
        settings = self.get_params()
        del settings["epochs"]
        if isinstance(given := settings.get("class_weight"), Mapping):
            settings["class_weight"] = {
                n: given.get(label, 1) for n, label in enumerate(self.classes_)
            }
        return MLP(**settings, task=self._task)


@described(LINEAR)
class LinearClassifier(ClassifierAdapter, _Linear):
    """A logistic model in a fixed number of bytes, with `coef_` and `decision_function`.

    Examples
    --------
    >>> X, y = [[-2], [-1], [1], [2]], ["low", "low", "high", "high"]
    >>> LinearClassifier().fit(X, y).predict([[3]]).tolist()
    ['high']
    """

    def decision_function(self, X: Any) -> Floats:
        """A column for each class or, of two, the second's log odds."""
        X = self._queries(X)
        assert isinstance(self.learner_, LinearLearner)
        return _against_first(self.learner_.margins(ArrayRows(X)).T).T.squeeze(axis=self._lone_axis)

    def _weights(self) -> tuple[Floats, Any]:
        weights, intercepts = self._coefficients()
        return _against_first(weights), _against_first(intercepts)


@described(LINEAR)
class LinearRegressor(Regressor, _Linear):
    """A linear regression in a fixed number of bytes, with `coef_`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(2000, 1))
    >>> LinearRegressor().fit(X, 3 * X[:, 0]).coef_.round(1)
    array([3.])
    """

    def _weights(self) -> tuple[Floats, Any]:
        weights, intercepts = self._coefficients()
        return weights[0], float(intercepts[0])


@described(TABLE)
@parameters
class TableClassifier(ClassifierAdapter, _Table):
    """An exact classifier from a Basic Elements Table.

    As their peers do, lda and svm have `coef_`, and those and qda `decision_function`.

    Parameters
    ----------
    method
        "lda", "qda", "gaussian-nb", "multinomial-nb" or "svm".

    Examples
    --------
    >>> X, y = [[-2], [-1], [1], [2]], ["low", "low", "high", "high"]
    >>> TableClassifier().fit(X, y).coef_.round(6)
    array([[-12.]])
    """

    method: str = "lda"

    @available_if(lambda self: self.method in ("lda", "qda", "svm"))
    def decision_function(self, X: Any) -> Floats:
        """A column for each class or, of two, how far the second leads."""
        X = self._queries(X)
        decisions = self._by_class(self._fitted().decision_function(X).T, absent=-np.inf)
        return decisions.T.squeeze(axis=self._lone_axis)

    def _weights(self) -> tuple[Floats, Any]:
        if self.method not in ("lda", "svm"):
            raise AttributeError(f"{self.method} has no coefficients.")
        fit = self._fitted()
        intercepts = fit.centre - fit.design.means @ fit.coefficients
        return self._by_class(fit.coefficients.T, absent=0), self._by_class(intercepts, -np.inf)

    def _by_class(self, lines: Floats, absent: float) -> Floats:
        """From a line for each class that has had rows, to scikit-learn's shape."""
        every = np.full((self.learner_.outputs, *lines.shape[1:]), absent, np.float64)
        every[class_indexes(self._fitted(), self.learner_.classes)] = lines
        # Each of an SVM's decisions is against the rest already.
        return every[1:] if self.method == "svm" and len(every) == 2 else _against_first(every)


@described(TABLE)
@parameters
class TableRegressor(Regressor, _Table):
    """An exact regression from a Basic Elements Table, with `coef_`.

    Parameters
    ----------
    method
        "ols", "ridge", "lasso", "elastic-net" or "svr".

    Examples
    --------
    >>> fitted = TableRegressor("ols").fit([[1], [2], [3]], [3, 5, 7])
    >>> fitted.coef_, fitted.intercept_
    (array([2.]), 1.0)
    """

    method: str = "ridge"

    def _weights(self) -> tuple[Floats, Any]:
        fit = self._fitted()
        return fit.coefficients, fit.intercept


@described(NEIGHBORS)
class KNeighborsClassifier(ClassifierAdapter, _KNeighbors):
    """A vote of the nearest neighbours.

    Examples
    --------
    >>> X, y = [[-2], [-1], [1], [2]], ["low", "low", "high", "high"]
    >>> KNeighborsClassifier(k=1).fit(X, y).predict([[3]]).tolist()
    ['high']
    """


@described(NEIGHBORS)
class KNeighborsRegressor(Regressor, _KNeighbors):
    """The mean of the nearest neighbours' labels.

    Examples
    --------
    >>> KNeighborsRegressor(k=2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0]])
    array([15.])
    """


@described(NETWORK)
@parameters
class MLPClassifier(ClassifierAdapter, _MLP):
    """A multilayer perceptron for classes.

    Parameters
    ----------
    class_weight
        "balanced", or a weight for each label.

    Examples
    --------
    >>> X, y = [[-2], [-1], [1], [2]], ["low", "low", "high", "high"]
    >>> MLPClassifier(hidden=8, batch_size=4).fit(X, y).predict([[3]]).tolist()
    ['high']
    """

    class_weight: str | Mapping[Any, float] | None = None


@described(NETWORK)
class MLPRegressor(Regressor, _MLP):
    """A multilayer perceptron for a quantity.

    Examples
    --------
    >>> X = np.linspace(-2, 2, 500)[:, None]
    >>> MLPRegressor(hidden=32).fit(X, X[:, 0] ** 2).score(X, X[:, 0] ** 2) > 0.95
    True
    """


def _against_first(lines: Floats) -> Floats:
    """A line for each class, as scikit-learn gives them: of two, only the second less the first."""
    return lines[1:] - lines[:1] if len(lines) == 2 else lines
