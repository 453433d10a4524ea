"""What scikit-learn asks of an estimator, on top of any `Learner`."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from eddyline.base.summary import from_bytes
from eddyline.models.learner import Learner, Task


class Adapter(BaseEstimator):
    """Holds the fitted model in `learner_`, which can be saved, merged and described."""

    _task: ClassVar[Task]
    #: Whether SciPy's sparse matrices are taken.
    _sparse: ClassVar[bool] = False

    learner_: Learner

    def fit(self, X: Any, y: Any) -> Self:
        X, targets = self._examples(X, y, first=True)
        for number, rows in enumerate(self._passes(X.shape[0])):
            if number:
                self.learner_.end_first_pass()
            self.learner_.partial_fit(X[rows], targets[rows])
        return self

    def __getstate__(self) -> dict[str, Any]:
        # As bytes, since joblib would hand the arrays back read-only.
        state = dict(super().__getstate__())
        return state | {"learner_": self.learner_.to_bytes()} if "learner_" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "learner_" in state:
            self.learner_ = from_bytes(state["learner_"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._sparse
        return tags

    def _new(self, X: Any, targets: np.ndarray) -> Learner:
        raise NotImplementedError

    def _passes(self, rows: int) -> Any:
        """The rows of each pass that `fit` makes."""
        return [slice(None)]

    def _targets(self, y: np.ndarray, first: bool, classes: Any) -> np.ndarray:
        return y.astype(np.float64)

    def _examples(self, X: Any, y: Any, first: bool, classes: Any = None) -> tuple[Any, np.ndarray]:
        X, y = validate_data(self, X, y, reset=first, accept_sparse=self._sparse and "csr")
        targets = self._targets(y, first, classes)
        if first:
            self.learner_ = self._new(X, targets)
            if self._task == "classify":
                self.learner_.classes.adopt(np.arange(len(self.classes_)))
        return X, targets

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self, "learner_")
        return validate_data(self, X, reset=False, accept_sparse=self._sparse and "csr")


class Regressor(RegressorMixin, Adapter):
    _task = "regress"

    def partial_fit(self, X: Any, y: Any) -> Self:
        X, targets = self._examples(X, y, first=not hasattr(self, "learner_"))
        self.learner_.partial_fit(X, targets)
        return self

    def predict(self, X: Any) -> np.ndarray:
        X = self._queries(X)
        return self.learner_.predict(X)


class ClassifierAdapter(ClassifierMixin, Adapter):
    """The learner knows each class by its index in `classes_`."""

    _task = "classify"

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """The first call must list in `classes` any class that its `y` lacks."""
        X, targets = self._examples(X, y, not hasattr(self, "learner_"), classes)
        self.learner_.partial_fit(X, targets)
        return self

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._queries(X)
        return (
            self.learner_.predict_proba(X) if len(self.classes_) > 1 else np.ones((X.shape[0], 1))
        )

    def _targets(self, y: np.ndarray, first: bool, classes: Any) -> np.ndarray:
        check_classification_targets(y)
        if first:
            self.classes_ = unique_labels(y if classes is None else classes)
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise ValueError(f"{unknown} aren't among the classes given to the first partial_fit.")
        return np.searchsorted(self.classes_, y)
