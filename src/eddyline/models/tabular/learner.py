"""A Basic Elements Table as a model that learns, predicts, merges and forgets."""

import sys
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import as_numbers, concat
from eddyline.base.errors import InputError, log
from eddyline.bet import ElementsTable
from eddyline.bet.census import census
from eddyline.bet.modeler.naive_bayes import not_counts
from eddyline.bet.predictor import Classifier, Regression
from eddyline.bet.sums import LEAST_COUNT
from eddyline.bet.table import MAX_CATEGORIES
from eddyline.features.roles import Role
from eddyline.features.rows import Rows
from eddyline.features.rules import AS_SPELLED
from eddyline.models.abilities import Abilities
from eddyline.models.ancestry import AdditiveLearner
from eddyline.models.learner import BlockLearner, Feature, Scores, Supervision, Task
from eddyline.models.tabular import reading
from eddyline.models.tabular.inputs import feature_roles, feature_table, levels_of, reading_rules
from eddyline.models.tabular.methods import Method

#: The model is refitted after at least this many rows, and for a narrow table at most that many.
LEAST_BLOCK = 32
_LARGEST_BLOCK = 4096
#: Between those, after the rows have grown by this share.
_GROWTH = 1 / 8
#: A fit costs the cube of the width, so a table with more terms than this waits longer.
_NARROW = 128

_WEIGHT = "(weight)"


class TableLearner(AdditiveLearner, BlockLearner):
    """Keeps a table of the labelled rows, and fits `method` to it when a prediction is wanted.

    The fit is the one that all of the rows at once would give, in whatever order they came.

    Parameters
    ----------
    method
        "ols", "ridge", "lasso", "elastic-net" or "svr" for a quantity; "lda", "qda", "gaussian-nb",
        "multinomial-nb" or "svm" for classes.
    task
        "classify" or "regress". It is only checked against the method's own.
    alpha
        The penalty of ridge, the lasso and the elastic net, or the smoothing of multinomial-nb.
    l1_ratio
        The elastic net's share of L1 penalty.
    C
        The inverse of the penalty of svm and svr.
    shrinkage
        How far qda moves each class's covariance towards the pooled one, from 0 to 1.
    intercept
        False fits ols through the origin.
    floor
        Predict no quantity below 0 while no label is. That is the default, except for ols and where
        `alpha` or `C` is given, which ask for the textbook's model.
    window
        Use only this many of the latest rows.
    half_life
        A row's weight halves with every so many later rows.
    max_categories
        A category's commonest so many values get a weight each, and the rest share one.
    budget
        The most memory for the table, in bytes or as "64MB".
    seed
        Taken by every kind of model. Nothing here is random.

    Examples
    --------
    >>> model = TableLearner("ols").partial_fit([[1], [2], [3]], [3, 5, 7])
    >>> model.predict([[10]])
    array([21.])
    """

    kind = "table-model"
    abilities = Abilities(needs_ancestor=False, reads_calendar=False, exact_in_one_pass=True)

    method: Method
    table: ElementsTable
    #: The table's column for the label.
    target: str
    floor: bool
    #: How many of the table's rows have a label below 0.
    _negative_rows: int
    _remainder: pa.Table | None
    #: The table of just the rows since `branch`.
    _added_table: ElementsTable | None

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
        floor: bool | None = None,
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
        self.target = "(label)"
        if floor not in (None, True, False):
            raise InputError(f"floor is true or false, not {floor}.")
        textbook = method == "ols" or alpha is not None or C is not None
        self.floor = not textbook if floor is None else bool(floor)
        self._negative_rows = 0
        self._remainder = None
        self._forget_ancestors()
        self.table = ElementsTable(
            [],
            label=self.target if method == "qda" else None,
            window=window,
            half_life=half_life,
            max_categories=max_categories,
            squares=method == "gaussian-nb",
            complete_cases=method == "ols",
            budget=budget,
        )

    @property
    def nbytes(self) -> int:
        return sum(table.nbytes for table in self._tables)

    @cached_property
    def fitted(self) -> Regression | Classifier | None:
        """The predictor for every row learned so far; None if there are none."""
        return self.caught_up()._digested

    def keep(self, rows: Rows, supervision: Supervision, chosen: Integers) -> None:
        examples = self._examples(rows, supervision, chosen)
        self._remainder = (
            examples if self._remainder is None else concat([self._remainder, examples])
        )
        self._stale("fitted")

    def fit_block(self) -> None:
        if self._remainder is not None:
            for table in self._tables:
                table.learn(self._remainder, _weights(self._remainder))
            self._negative_rows += self._count_negative(self._remainder)
        self._remainder = None
        self.block = _rows_until_refit(self.table)
        self._stale("fitted", "_digested")

    def score(self, rows: Rows, start: int, stop: int) -> Scores:
        scores = self._scores(self._digested, rows, start, stop, cautious=True)
        return self._floored(scores, self._negative_rows)

    def scores(self, rows: Rows, start: int = 0, stop: int | None = None) -> Scores:
        scores = self._scores(self.fitted, rows, start, len(rows) if stop is None else stop)
        return self._floored(scores, self._negative_rows + self._count_negative(self._remainder))

    def unlearn(self, rows: Rows, supervision: Supervision) -> None:
        """Take away rows that were learned. If they plainly weren't, nothing changes."""
        twin = self._flushed()
        examples = twin._examples(rows, supervision, np.flatnonzero(~np.isnan(supervision.targets)))
        twin.table.forget(examples, _weights(examples))
        self._end_branch()  # nothing tells whether the rows were among those added
        self._negative_rows = max(twin._negative_rows - self._count_negative(examples), 0)
        self._take_table(twin.table)
        if self.task == "classify":
            held = self.classes.encode(levels_of(self.table, self.target))
            gone = np.setdiff1d(supervision.targets[~np.isnan(supervision.targets)], held)
            self.classes.drop(gone.astype(np.int64).tolist())

    def can_expect(self, roles: dict[str, Role]) -> bool:
        """Whether it would gain by counting the values of these columns ahead."""
        fades = self.table.settings.window or self.table.settings.half_life
        return Role.CATEGORY in roles.values() and not fades

    def expect(self, batches: Iterable[Rows]) -> None:
        """Give indicators to the commonest values of the rows to come. End with `expect(())`."""
        rest = iter(batches)
        values = {}
        self._catch_up()
        if (first := next(rest, None)) is not None:
            self._take_columns(first)
            rule = self.table.ledger.terms.rule
            features = {name: rule(name) for name in self.table.categories if name != self.target}
            values = census(map(feature_table, chain([first], rest)), features)
        for table in self._tables:
            table.expect(values)

    def adopt(self, table: ElementsTable, target: str) -> None:
        """Go on from a table that was made elsewhere."""
        self.target = target
        self._forget_ancestors()
        self._take_table(table)

    def warm_clone(self) -> Self:
        twin = self.copy()
        twin.adopt(self.table.emptied(), self.target)
        twin._negative_rows = 0
        return twin

    def emptied(self, rows: Rows, supervision: Supervision) -> Self:
        """It counts the same values of each category as this one would after those rows."""
        twin = self.copy()
        twin.learn(rows, supervision)
        counted = twin.caught_up().table
        blank = counted.emptied()
        blank.ledger.extend(term for term in counted.ledger.terms.listed if term.form == "level")
        blank.cap.fixed = counted.cap.fixed
        twin.adopt(blank, twin.target)
        return twin

    def announce(self) -> None:
        """Warn, once, of what the fit left out."""
        for note in self.fitted.notes if self.fitted else ():
            if note not in self._said:
                log.warning(note)
                self._said.add(note)

    def top_features(self, count: int = 10) -> list[Feature]:
        if self.fitted is None:
            return []
        self.announce()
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

    def _contents(self) -> list[np.ndarray]:
        return [sums.matrix.high for sums in self.caught_up().table.ledger.parts.values()]

    def _row_count(self) -> int:
        return self.table.rows + self._kept

    def _start_branch(self) -> None:
        self._catch_up()
        self._added_table = self.table.emptied()

    def _added(self) -> Self:
        twin = self._flushed()
        assert twin._added_table is not None
        twin.adopt(twin._added_table, self.target)
        return twin

    def _require_mergeable(self, other: Self) -> None:
        self._require_same(other, "method", "target")

    def _absorb(self, other: Self) -> None:
        ours = self._flushed()
        theirs = other._flushed()
        for table in ours._tables:
            table.merge(theirs.table)
        self.floor &= theirs.floor
        self._negative_rows = ours._negative_rows + theirs._negative_rows
        self.classes.encode([label for label in other.classes.labels if label is not None])
        self._added_table = ours._added_table
        self._take_table(ours.table)

    def _end_branch(self) -> None:
        super()._end_branch()
        self._added_table = None

    @property
    def _tables(self) -> list[ElementsTable]:
        return [self.table] if self._added_table is None else [self.table, self._added_table]

    @cached_property
    def _digested(self) -> Regression | Classifier | None:
        return (
            self.method.fit(self.table, self.target)
            if self.table.ledger.count > LEAST_COUNT
            else None
        )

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

    def _examples(self, rows: Rows, supervision: Supervision, chosen: Integers) -> pa.Table:
        self._take_columns(rows)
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

    def _take_columns(self, rows: Rows) -> None:
        """Grow the table by the columns that it lacks: all at first, then any that come late."""
        roles = feature_roles(rows)
        new = [name for name in roles if name not in self.table.columns]
        numbers = [name for name in new if roles[name] is Role.NUMBER]
        categories = [name for name in new if roles[name] is Role.CATEGORY]
        if not self.table.columns:
            if not numbers and not categories:
                raise InputError(
                    f"{self.method.name} takes numbers and categories, and the data has none. "
                    "For text or libsvm rows, use --model auto."
                )
            if others := ", ".join(name for name in new if name not in (*numbers, *categories)):
                log.info(
                    f"{self.method.name} takes numbers and categories. It leaves out: {others}"
                )
            (categories if self.task == "classify" else numbers).append(self.target)
        if numbers or categories:
            rules = reading_rules(rows) | {self.target: AS_SPELLED}
            for table in self._tables:
                table.grow(numbers, categories, rules)

    def _levels(self) -> list[str]:
        """What the table calls each class: as it does already, or else in lower case."""
        levels = [name.casefold() for name in self.classes.names()]
        held = levels_of(self.table, self.target)
        for level, index in zip(held, self.classes.encode(held), strict=True):
            levels[int(index)] = level
        return levels

    def _flushed(self) -> Self:
        twin = self.copy()
        twin._catch_up()
        return twin

    def _catch_up(self) -> None:
        self.fit_block()
        self._kept = 0

    def _count_negative(self, examples: pa.Table | None) -> int:
        if examples is None or self.task == "classify":
            return 0
        return int(np.count_nonzero(as_numbers(examples[self.target]) < 0))

    def _floored(self, scores: Scores, negative_rows: int) -> Scores:
        return np.maximum(scores, 0) if self.floor and not negative_rows else scores

    def _take_table(self, table: ElementsTable) -> None:
        self.table = table
        self._remainder = None
        self._kept = 0
        self.fit_block()

    def _stale(self, *caches: str) -> None:
        for name in caches:
            vars(self).pop(name, None)


def _rows_until_refit(table: ElementsTable) -> int:
    settings = table.settings
    width = len(table.ledger.terms)
    memory = min(table.rows, settings.window or settings.half_life or np.inf)
    patience = min(max(width / _NARROW, 1) ** 2, 1 / _GROWTH)
    return int(max(patience * min(memory * _GROWTH, _LARGEST_BLOCK), LEAST_BLOCK, width))


def _weights(examples: pa.Table) -> Floats | None:
    weights = as_numbers(examples[_WEIGHT])
    return None if (weights == 1).all() else weights
