"""Gradient-boosted trees, by LightGBM (Ke and others, 2017)."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from eddyline.base.errors import InputError, require_choice
from eddyline.base.options.group import Names
from eddyline.models.foreign.buffer import Examples, Matrix
from eddyline.models.foreign.learner import ForeignLearner, Member, resized
from eddyline.models.learner import Feature, Scores, Task

#: A leaf needs this many rows or, where there are few, this share of them.
_LEAF_ROWS = 20
_LEAF_SHARE = 1 / 20
#: Each tree sees this share of the columns, and its leaves have this L2 penalty.
_COLUMN_SHARE = 0.8
_L2 = 1.0
_OBJECTIVES = {"squared": "regression", "poisson": "poisson"}


class Forest:
    """A fitted booster, saved in LightGBM's own text format. It never changes."""

    text: str
    #: The class index that each of its outputs stands for.
    classes: list[int]

    def __init__(self, booster: Any, classes: list[int]) -> None:
        self.text = booster.model_to_string()
        self.classes = classes

    @cached_property
    def booster(self) -> Any:
        return _lightgbm().Booster(model_str=self.text)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class LightGBM(ForeignLearner):
    """Trees that are fitted again on the latest rows, on a schedule and for each challenger.

    Parameters
    ----------
    budget
        The memory for the latest rows and for history.
    trees
        The rounds of boosting.
    learning_rate
        What each tree counts for.
    leaves
        The most leaves in a tree.
    loss
        "squared" or "poisson", for a quantity.
    refit_every
        The most labels between two fits. The first fits come sooner.
    history
        "auto", "none", or the columns and pairs to keep history by.
    task
        "classify" or "regress".
    seed
        Seeds the choice of columns.

    Examples
    --------
    >>> X = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]] * 20)
    >>> LightGBM(trees=30).partial_fit(X, X.all(axis=1)).predict(X[2:4]).tolist()
    [False, True]
    """

    kind = "lightgbm"

    trees: int
    learning_rate: float
    leaves: int
    loss: str
    forests: dict[str, Forest]

    def __init__(
        self,
        budget: str | int = "32MB",
        *,
        trees: int = 100,
        learning_rate: float = 0.05,
        leaves: int = 31,
        loss: str = "squared",
        refit_every: int = 10_000,
        history: str | Names = "auto",
        task: Task = "classify",
        seed: int = 0,
    ) -> None:
        _lightgbm()
        require_choice("loss", loss, _OBJECTIVES)
        if not (trees >= 1 and 2 <= leaves <= 1 << 17 and learning_rate > 0):
            raise InputError(
                "Give 1 or more trees, 2 to 131,072 leaves, and a learning_rate above 0."
            )
        super().__init__(task, budget, history, refit_every, seed)
        self.trees = int(trees)
        self.learning_rate = float(learning_rate)
        self.leaves = int(leaves)
        self.loss = loss
        self.forests = {}

    @property
    def bytes_beside(self) -> dict[str, int]:
        return {"trees": sum(len(forest.text) for forest in self.forests.values())}

    def top_features(self, count: int = 10) -> list[Feature]:
        """Each weight is the feature's share of the loss that the lasting trees' splits saved."""
        if (forest := self.forests.get("lasting")) is None:
            return []
        gains = forest.booster.feature_importance("gain")
        best = np.argsort(-gains, kind="stable")[: min(count, np.count_nonzero(gains))]
        return [Feature(self.names[index], float(gains[index] / gains.sum())) for index in best]

    def _fit(self, member: Member, examples: Examples, names: list[str]) -> None:
        features, targets, weights = examples
        settings = {
            "objective": _OBJECTIVES[self.loss],
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": min(max(int(len(targets) * _LEAF_SHARE), 1), _LEAF_ROWS),
            "feature_fraction": _COLUMN_SHARE,
            "lambda_l2": _L2,
            "seed": self.seed % 2**31,
            "deterministic": True,
            "force_row_wise": True,
            "num_threads": 1,  # its threads spin while they wait, and starve the rest of the loop
            "verbosity": -1,
        }
        classes: list[int] = []
        if self.task == "classify":
            classes = np.unique(targets).astype(np.int64).tolist()
            targets = np.searchsorted(classes, targets).astype(np.float64)
            many = {"objective": "multiclass", "num_class": len(classes)}
            settings |= many if len(classes) > 2 else {"objective": "binary"}
        elif self.loss == "poisson" and targets.min() < 0:
            raise InputError("The poisson loss is for counts, and a label is below 0.")
        elif not targets.any():  # the Poisson loss refuses counts that are all 0
            settings["objective"] = "regression"
        lightgbm = _lightgbm()
        booster = lightgbm.train(
            settings, lightgbm.Dataset(features, targets, weight=weights), self.trees
        )
        self.forests[member] = Forest(booster, classes)

    def _ask(self, member: Member, features: Matrix) -> Scores | None:
        if (forest := self.forests.get(member)) is None:
            return None
        booster = forest.booster
        found = booster.predict(resized(features, booster.num_feature()), num_threads=1)
        if self.task == "regress":
            return found[:, None]
        chances = np.column_stack([1 - found, found]) if found.ndim == 1 else found
        return self._by_class(chances, np.array(forest.classes))


def _lightgbm() -> Any:
    try:
        import lightgbm
    except ImportError as error:
        raise InputError(
            "--model lightgbm needs LightGBM. Install it with: pip install 'eddyline[trees]'"
        ) from error
    return lightgbm
