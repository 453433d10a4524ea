"""One way to fit and ask a scikit-learn or River estimator."""

import inspect
import warnings
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from eddyline.base.arrays import Integers
from eddyline.base.errors import InputError
from eddyline.models.foreign.buffer import Examples, Matrix
from eddyline.models.learner import Scores, Task

#: A classifier that gives only its choice is taken to be this sure of it.
_SURE = 0.9


class Wrapper(ABC):
    """A fresh clone of an estimator, for rows with these columns and these classes' indexes."""

    def __init__(self, template: Any, names: list[str], classes: Integers, seed: int) -> None:
        self.estimator = self._clone(template, seed)
        self.names = names
        self.classes = classes

    @staticmethod
    @abstractmethod
    def task_of(estimator: Any) -> Task: ...

    @staticmethod
    @abstractmethod
    def is_incremental(estimator: Any) -> bool: ...

    @abstractmethod
    def learn(self, examples: Examples) -> None:
        """More rows if the estimator is incremental, and otherwise all of them."""

    @abstractmethod
    def predict(self, features: Matrix) -> Scores:
        """One column for a quantity, or one for each of `classes`."""

    @abstractmethod
    def _clone(self, template: Any, seed: int) -> Any: ...

    def _require_weights(self, method: Any, keyword: str) -> None:
        if keyword not in inspect.signature(method).parameters:
            raise InputError(
                f"{type(self.estimator).__name__} can't weigh rows. Leave out --weight."
            )

    def _of_choices(self, chosen: np.ndarray) -> Scores:
        return np.where(
            chosen[:, None] == self.classes, _SURE, (1 - _SURE) / (len(self.classes) - 1)
        )


class ScikitLearnWrapper(Wrapper):
    @staticmethod
    def task_of(estimator: Any) -> Task:
        from sklearn.base import is_classifier

        return "classify" if is_classifier(estimator) else "regress"

    @staticmethod
    def is_incremental(estimator: Any) -> bool:
        return hasattr(estimator, "partial_fit")

    def learn(self, examples: Examples) -> None:
        from sklearn.exceptions import ConvergenceWarning

        features, targets, weights = examples
        incremental = self.is_incremental(self.estimator)
        method = self.estimator.partial_fit if incremental else self.estimator.fit
        given: dict[str, Any] = (
            {"classes": self.classes} if incremental and len(self.classes) else {}
        )
        if (weights != 1).any():
            self._require_weights(method, "sample_weight")
            given["sample_weight"] = weights
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # or it comes with every refit
            method(features, targets.astype(np.int64) if len(self.classes) else targets, **given)

    def predict(self, features: Matrix) -> Scores:
        if not len(self.classes):
            return np.asarray(self.estimator.predict(features), np.float64).reshape(-1, 1)
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(features)
        if not hasattr(self.estimator, "decision_function"):
            return self._of_choices(self.estimator.predict(features))
        margins = self.estimator.decision_function(features)
        return softmax(margins, axis=1) if margins.ndim == 2 else expit(np.outer(margins, [-1, 1]))

    def _clone(self, template: Any, seed: int) -> Any:
        from sklearn.base import clone

        fresh = clone(template)
        unseeded = (
            n for n, v in fresh.get_params().items() if n.endswith("random_state") and v is None
        )
        return fresh.set_params(**dict.fromkeys(unseeded, seed % 2**32))


class RiverWrapper(Wrapper):
    """River's two-class models know their classes as False and True, which equal 0 and 1."""

    @staticmethod
    def task_of(estimator: Any) -> Task:
        steps = list(getattr(estimator, "steps", {"": estimator}).values())
        return "classify" if hasattr(steps[-1], "predict_proba_one") else "regress"

    @staticmethod
    def is_incremental(estimator: Any) -> bool:
        return True

    def learn(self, examples: Examples) -> None:
        features, targets, weights = examples
        weighted = (weights != 1).any()
        if weighted:
            self._require_weights(self.estimator.learn_one, "w")
        labels = targets.astype(np.int64) if len(self.classes) else targets
        for row, label, weight in zip(self._dicts(features), labels.tolist(), weights, strict=True):
            self.estimator.learn_one(row, label, **({"w": float(weight)} if weighted else {}))

    def predict(self, features: Matrix) -> Scores:
        rows = self._dicts(features)
        if not len(self.classes):
            return np.array([[self.estimator.predict_one(row) or 0.0] for row in rows], np.float64)
        try:
            chances = [self.estimator.predict_proba_one(row) for row in rows]
        except NotImplementedError:
            return self._of_choices(np.array([self.estimator.predict_one(row) for row in rows]))
        return np.array(
            [[each.get(index, 0.0) for index in self.classes.tolist()] for each in chances]
        )

    def _clone(self, template: Any, seed: int) -> Any:
        return template.clone({"seed": seed} if getattr(template, "seed", 0) is None else None)

    def _dicts(self, features: Matrix) -> list[dict[str, float]]:
        return [dict(zip(self.names, row, strict=True)) for row in features.tolist()]


def wrapper_of(estimator: Any) -> type[Wrapper]:
    if hasattr(estimator, "learn_one") and hasattr(estimator, "predict_one"):
        return RiverWrapper
    if all(hasattr(estimator, method) for method in ("fit", "predict", "get_params")):
        return ScikitLearnWrapper
    raise InputError(
        f"A {type(estimator).__name__} isn't a classifier or a regressor of scikit-learn, River or "
        "Eddyline. Give --model one of those, or the name of a kind."
    )
