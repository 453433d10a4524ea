"""A Basic Elements Table as a model that learns, predicts, merges and forgets."""

import sys
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.columns import as_numbers, concat
from eddyline.base.errors import InputError, log
from eddyline.bet import ElementsTable
from eddyline.bet.modeler.naive_bayes import not_counts
from eddyline.bet.predictor import Classifier, Regression
from eddyline.bet.table import MAX_CATEGORIES
from eddyline.features.roles import Role
from eddyline.features.rows import Rows
from eddyline.models.learner import BlockLearner, Feature, Scores, Supervision, Task
from eddyline.models.tabular import reading
from eddyline.models.tabular.inputs import feature_roles, feature_table, levels_of
from eddyline.models.tabular.methods import Method

LEAST_BLOCK = 32

_WEIGHT = "(weight)"


class TableLearner(BlockLearner):
    """Keeps a table of the labelled rows, and fits `method` to it when a prediction is wanted.

    The fit is the one that all of the rows at once would give, in whatever order they came.

    >>> model = TableLearner("ols").partial_fit([[1], [2], [3]], [3, 5, 7])
    >>> model.predict([[10]])
    array([21.])

    `alpha`, `l1_ratio`, `C`, `shrinkage` and `intercept` go to the method (`eddyline.bet.modeler`);
    `window`, `half_life`, `max_categories` and `budget` to the table. Nothing here needs `seed`.
    """

    kind = "table-model"
    needs_ancestor = False
    reads_calendar = False

    method: Method
    table: ElementsTable
    #: The table's column for the label.
    target: str
    _remainder: pa.Table | None

    def __init__(
        self,
        method: str = "ridge",
        *,
        task: Task | None = None,
        alpha: float | None = None,
        l1_ratio: float | None = None,
        C: float | None = None,
        shrinkage: float | None = None,
        intercept: bool | None = None,
        window: int | None = None,
        half_life: float | None = None,
        max_categories: int = MAX_CATEGORIES,
        budget: str | int = "1GB",
        seed: int = 0,
    ) -> None:
        given = {"alpha": alpha, "l1_ratio": l1_ratio, "C": C, "shrinkage": shrinkage}
        given["intercept"] = intercept
        self.method = Method(method, {k: v + 0.0 for k, v in given.items() if v is not None})
        self.method.require_task(task or self.method.task)
        super().__init__(self.method.task, LEAST_BLOCK)
        self.target, self._remainder = "(label)", None
        self.table = ElementsTable(
            [],
            label=self.target if method == "qda" else None,
            window=window,
            half_life=half_life,
            max_categories=max_categories,
            squares=method == "gaussian-nb",
            budget=budget,
        )

    @property
    def nbytes(self) -> int:
        return self.table.nbytes

    @cached_property
    def fitted(self) -> Regression | Classifier | None:
        """The predictor for every row learned so far; None if there are none."""
        return self.caught_up()._digested

    def keep(self, rows: Rows, supervision: Supervision, chosen: NDArray[np.int64]) -> None:
        examples = self._examples(rows, supervision, chosen)
        self._remainder = (
            examples if self._remainder is None else concat([self._remainder, examples])
        )
        self._stale("fitted")

    def fit_block(self) -> None:
        if self._remainder is not None:
            self.table.learn(self._remainder, _weights(self._remainder))
        self._remainder = None
        self.block = _rows_until_refit(self.table)
        self._stale("fitted", "_digested")

    def score(self, rows: Rows, start: int, stop: int) -> Scores:
        return self._scores(self._digested, rows, start, stop, cautious=True)

    def scores(self, rows: Rows, start: int = 0, stop: int | None = None) -> Scores:
        return self._scores(self.fitted, rows, start, len(rows) if stop is None else stop)

    def unlearn(self, rows: Rows, supervision: Supervision) -> None:
        """Take away rows that were learned. If they plainly weren't, nothing changes."""
        twin = self._flushed()
        examples = twin._examples(rows, supervision, np.flatnonzero(~np.isnan(supervision.targets)))
        twin.table.forget(examples, _weights(examples))
        self._become(twin.table)

    def merge(self, other: Self) -> None:
        self._require_same(other, "method", "target")
        ours, theirs = self._flushed().table, other._flushed().table
        ours.merge(theirs)
        self.classes.encode([label for label in other.classes.labels if label is not None])
        self._become(ours)

    def adopt(self, table: ElementsTable, target: str) -> None:
        """Go on from a table that was made elsewhere."""
        self.target = target
        self._become(table)

    def warm_clone(self) -> Self:
        twin = self.copy()
        twin._become(self.table.emptied())
        return twin

    def top_features(self, count: int = 10) -> list[Feature]:
        if self.fitted is None:
            return []
        for note in self.fitted.notes:
            if note not in self._said:
                log.warning(note)
                self._said.add(note)
        return reading.top_features(self.fitted, self.classes, count)

    def heaviest_features(self, count: int = 10) -> list[Feature]:
        every = self.top_features(sys.maxsize)
        return sorted(every, key=lambda feature: -abs(feature.weight))[:count]

    def explain(self, rows: Rows, count: int) -> list[str]:
        if self.fitted is None:
            return [""] * len(rows)
        return reading.explanations(self.fitted, self.classes, feature_table(rows), count)

    def describe(self, top: int = 10) -> dict[str, Any]:
        features = [feature.to_dict() for feature in self.top_features(top)]
        facts = {} if self.fitted is None else reading.facts(self.fitted)
        return {
            **super().describe(top),
            "method": str(self.method),
            **facts,
            "top_features": features,
        }

    @cached_property
    def _digested(self) -> Regression | Classifier | None:
        return self.method.fit(self.table, self.target) if self.table.ledger.count > 1e-12 else None

    @cached_property
    def _said(self) -> set[str]:
        return set()

    def _scores(
        self,
        fit: Regression | Classifier | None,
        rows: Rows,
        start: int,
        stop: int,
        cautious: bool = False,
    ) -> Scores:
        scores = np.zeros((stop - start, self.outputs))
        if fit is None:
            scores[:, :2] = 0.0 if self.task == "regress" else 0.5
            return scores
        table = feature_table(rows).slice(start, stop - start)
        # A fit with hardly more rows than attributes is wild, so a stream starts from the average.
        early = cautious and self.table.rows < 2 * len(fit.names) and not self.table.settings.window
        if isinstance(fit, Regression):
            scores[:, 0] = fit.centre if early else fit.predict(table)
        else:
            shares = fit.priors if early else fit.predict_proba(table)
            for column, index in enumerate(reading.class_indexes(fit, self.classes)):
                scores[:, index] += shares[..., column]
        return scores

    def _examples(
        self, rows: Rows, supervision: Supervision, chosen: NDArray[np.int64]
    ) -> pa.Table:
        if not self.table.columns:
            self._take_columns(feature_roles(rows))
        table = feature_table(rows)
        examples = table.drop_columns(
            list(set(table.schema.names) - self.table.columns.keys())
        ).take(chosen)
        if self.method.name == "multinomial-nb":
            for name in examples.schema.names:
                if not self.table.columns[name] and (as_numbers(examples[name]) < 0).any():
                    raise not_counts(name)
        targets = supervision.targets[chosen]
        if self.task == "classify":
            targets = pa.array(self._levels()).take(targets.astype(np.int64))
        examples = examples.append_column(self.target, [targets])
        return examples.append_column(_WEIGHT, [supervision.weights[chosen]])

    def _take_columns(self, roles: dict[str, Role]) -> None:
        numbers, categories = (
            [name for name in roles if roles[name] is role] for role in (Role.NUMBER, Role.CATEGORY)
        )
        others = ", ".join(name for name in roles if roles[name] in (Role.TEXT, Role.SPARSE))
        if not numbers and not categories:
            raise InputError(
                f"{self.method.name} takes numbers and categories, and the data has none. "
                "For text or libsvm rows, use --model auto."
            )
        if others:
            log.info(f"{self.method.name} takes numbers and categories, so it leaves out: {others}")
        (categories if self.task == "classify" else numbers).append(self.target)
        self.table.grow(numbers, categories)

    def _levels(self) -> list[str]:
        """What the table calls each class: as it does already, or else in lower case."""
        levels = [name.casefold() for name in self.classes.names()]
        held = levels_of(self.table, self.target)
        for level, index in zip(held, self.classes.encode(held), strict=True):
            levels[int(index)] = level
        return levels

    def _flushed(self) -> Self:
        twin = self.copy()
        twin.fit_block()
        return twin

    def _become(self, table: ElementsTable) -> None:
        self.table, self._remainder, self._kept = table, None, 0
        self.fit_block()

    def _stale(self, *caches: str) -> None:
        for name in caches:
            vars(self).pop(name, None)


def _rows_until_refit(table: ElementsTable) -> int:
    """An eighth more rows, up to 4,096. A fit costs the cube of the width, so wide tables wait."""
    settings, width = table.settings, len(table.ledger.terms)
    memory = min(table.rows, settings.window or settings.half_life or np.inf)
    patience = max(width / 128, 1) ** 2
    return int(max(min(memory * min(patience / 8, 1), 4096 * min(patience, 8)), LEAST_BLOCK, width))


def _weights(examples: pa.Table) -> NDArray[np.float64] | None:
    weights = as_numbers(examples[_WEIGHT])
    return None if (weights == 1).all() else weights
