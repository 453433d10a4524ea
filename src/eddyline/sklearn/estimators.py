"""A classifier and a regressor for each family of models. Parameters are those of the model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from eddyline.base.options import Learning, split_names
from eddyline.insights.tuning.ranking import best_columns, rank_columns
from eddyline.models.catalog import make_learner
from eddyline.models.learner import Learner
from eddyline.models.neighbors.model import KNeighbors
from eddyline.models.neural.mlp import MLP
from eddyline.models.tabular.learner import TableLearner
from eddyline.sklearn.adapter import Adapter, ClassifierAdapter, Regressor

#: scikit-learn reads the parameters off `__init__`, which must only store them.
parameters = dataclass(eq=False, repr=False)


class _Descent(Adapter):
    """Takes sparse input, and is fitted in shuffled passes."""

    _sparse = True

    epochs: int | None
    seed: int

    def _passes(self, rows: int) -> Iterator[np.ndarray]:
        # Left to itself, a fit goes through about 100,000 rows, so a small set gets more passes.
        epochs = self.epochs or int(np.clip(100_000 // rows, *self._epoch_range))
        rng = np.random.default_rng(self.seed)
        return (rng.permutation(rows) for _ in range(epochs))


@parameters
class _Linear(_Descent):
    """A linear model in a budget, of any `kind` that `--model` names. None leaves a default."""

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


@parameters
class _Table(Adapter):
    """A model fitted to a Basic Elements Table. None leaves the method's default."""

    method: str
    alpha: float | None = None
    l1_ratio: float | None = None
    C: float | None = None
    shrinkage: float | None = None
    intercept: bool | None = None

    def _new(self, X: Any, targets: np.ndarray) -> Learner:
        return TableLearner(**self.get_params(), floor=False, task=self._task)


@parameters
class _KNeighbors(Adapter):
    """`features` keeps only the columns that rank best by `rank_by`: a count, or a share."""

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
        features, by = settings.pop("features"), settings.pop("rank_by")
        if features is not None:
            ranked = rank_columns(X, targets, by, classes=self._task == "classify")
            settings["columns"] = best_columns(ranked, features)
        return KNeighbors(**settings, task=self._task)


@parameters
class _MLP(_Descent):
    """A multilayer perceptron."""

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


class LinearClassifier(ClassifierAdapter, _Linear):
    __doc__ = _Linear.__doc__


class LinearRegressor(Regressor, _Linear):
    __doc__ = _Linear.__doc__


@parameters
class TableClassifier(ClassifierAdapter, _Table):
    """`method` is "lda", "qda", "gaussian-nb", "multinomial-nb" or "svm"."""

    method: str = "lda"


@parameters
class TableRegressor(Regressor, _Table):
    """`method` is "ols", "ridge", "lasso", "elastic-net" or "svr"."""

    method: str = "ridge"


class KNeighborsClassifier(ClassifierAdapter, _KNeighbors):
    __doc__ = _KNeighbors.__doc__


class KNeighborsRegressor(Regressor, _KNeighbors):
    __doc__ = _KNeighbors.__doc__


@parameters
class MLPClassifier(ClassifierAdapter, _MLP):
    """A multilayer perceptron. `class_weight` is "balanced", or a weight for each label."""

    class_weight: str | Mapping[Any, float] | None = None


class MLPRegressor(Regressor, _MLP):
    __doc__ = _MLP.__doc__
