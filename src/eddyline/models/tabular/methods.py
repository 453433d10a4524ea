"""The modeler's methods, by the names that `--model` gives them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from eddyline.base.errors import InputError, require_choice
from eddyline.bet import ElementsTable, modeler
from eddyline.bet.modeler.problem import quiet
from eddyline.bet.predictor import Classifier, Regression
from eddyline.models.learner import Task

REGRESSIONS: dict[str, Callable[..., Regression]] = {
    "ols": modeler.ols,
    "ridge": modeler.ridge,
    "lasso": modeler.lasso,
    "elastic-net": modeler.elastic_net,
    "svr": modeler.svr,
}
CLASSIFIERS: dict[str, Callable[..., Classifier]] = {
    "lda": modeler.lda,
    "qda": modeler.qda,
    "gaussian-nb": modeler.gaussian_nb,
    "multinomial-nb": modeler.multinomial_nb,
    "svm": modeler.svm,
}


@dataclass(frozen=True)
class Method:
    name: str
    parameters: dict[str, float]

    def __post_init__(self) -> None:
        require_choice("table model", self.name, [*REGRESSIONS, *CLASSIFIERS])
        accepted = inspect.signature(self.function).parameters
        for name in self.parameters.keys() - accepted.keys():
            raise InputError(f'The {self.name} model has no parameter "{name}".')

    def __str__(self) -> str:
        return " ".join(
            [self.name, *(f"{key}={value:g}" for key, value in self.parameters.items())]
        )

    @property
    def function(self) -> Callable[..., Any]:
        return (REGRESSIONS | CLASSIFIERS)[self.name]

    @property
    def task(self) -> Task:
        return "regress" if self.name in REGRESSIONS else "classify"

    def require_task(self, task: Task) -> None:
        if task == "classify" != self.task:
            raise InputError(
                f"{self.name} predicts a quantity, and the label holds classes. Use one of "
                f"{', '.join(CLASSIFIERS)}; or, if the classes are numbers, add --task regress."
            )
        if task != self.task:
            raise InputError(
                f"{self.name} predicts a class, and the label is a quantity. Use one of "
                f"{', '.join(REGRESSIONS)}; or, if its values are classes, add --task classify."
            )

    def fit(self, table: ElementsTable, target: str) -> Regression | Classifier:
        # A model's weights say how much a row matters, and not how often it came.
        weighted = {"frequencies": False} if self.name == "ols" else {}
        return quiet(self.function)(table, target, **self.parameters, **weighted)
