"""The model that users hold: any kind of learner, behind features that need no set-up."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Self, Unpack

import numpy as np
import pyarrow as pa

from eddyline.base.columns import Values, match_column
from eddyline.base.errors import InputError, require_choice
from eddyline.base.options.keywords import ModelKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.features.roles import Role
from eddyline.features.single_values import Unusual
from eddyline.models.examples import as_rows, as_table, has_no_rows, with_column
from eddyline.models.learner import Feature, Learner, Scores
from eddyline.models.pipeline import SAMPLE_WEIGHT
from eddyline.models.settling import SettlingModel
from eddyline.models.target import Target
from eddyline.sources import Source, open_source
from eddyline.sources.ordering import shuffle

#: `fit` goes over few rows again until it has made this many steps, in this many passes at most.
_FIT_STEPS = 20_000
_MOST_PASSES = 50
#: The options that only a command can honour, since it keeps rows until their labels are due.
_ABOUT_WAITING = ("label_delay", "label_time", "label_timeout", "labels", "wait")
#: What the label is called when it comes as `y`: the first of these that no column has.
_LABEL_NAMES = ("label", "y", "the label")


@with_options_shown
class Model(SettlingModel):
    """Learns from paths, frames, arrays, Arrow data or dicts, and predicts them.

    Roles and scales settle on the first 4,096 rows. Until then `partial_fit` keeps those rows, and
    the model answers from a draft.

    Parameters
    ----------
    label
        What to predict: a column, or a comparison such as `"delay > 15"`. Leave it out if the
        labels come as `y`.
    kind
        The kind of learner, as `--model` names it.

    Examples
    --------
    >>> model = Model(label="bought", budget="64KB")
    >>> visits = [{"page": "cart", "bought": "yes"}, {"page": "blog", "bought": "no"}] * 50
    >>> model.partial_fit(visits).predict([{"page": "cart"}]).tolist()
    ['yes']
    >>> sorted(feature.name for feature in model.top_features(2))
    ['page=blog', 'page=cart']
    """

    kind = "model"

    def __init__(
        self, label: str | None = None, kind: str = "auto", **options: Unpack[ModelKeywords]
    ) -> None:
        for name in _ABOUT_WAITING:
            if options.get(name) is not None:
                raise InputError(
                    f"A Model learns each label as soon as it is given, so it would ignore {name}. "
                    "For labels that come later, use eddyline.learn or eddyline.run."
                )
        super().__init__({"label": label, "model": kind, **options})

    @classmethod
    def for_stream(cls, **options: Any) -> Self:
        """A model with a command's options, which may say when labels become known."""
        model = object.__new__(cls)
        SettlingModel.__init__(model, options)
        return model

    @property
    def roles(self) -> dict[str, Role]:
        return self.pipeline.encoder.roles

    @property
    def classes_(self) -> np.ndarray:
        return self.learner.classes_

    def fit(self, X: Any, y: Values | None = None, sample_weight: Values | None = None) -> Self:
        """Start afresh, and learn a set of rows. The model keeps none of them.

        Without `time` the rows are shuffled, and a small set is learned several times over.

        Parameters
        ----------
        X, y, sample_weight
            As for `partial_fit`.

        Examples
        --------
        >>> Model().fit([[1.0], [2.0], [8.0], [9.0]], ["low", "low", "high", "high"]).predict([[8]])
        array(['high'], dtype=object)
        """
        fresh = copy.copy(self)
        fresh._start()
        source = fresh._source_to_learn(as_rows(X), y, sample_weight)
        columns = fresh.columns_to_read(source)
        for turn in range(_MOST_PASSES):
            tables = source.batches(columns, activity="Learning")
            for table in tables if source.time else shuffle(tables, self.learning.seed + turn):
                fresh.take(table)
            if not fresh.settled:
                fresh._settle_on(fresh._first_rows.followed_by(pa.table({})))
            once = source.time or not source.repeatable or fresh.learner.abilities.exact_in_one_pass
            if once or fresh.rows >= _FIT_STEPS:
                break
        vars(self).update(vars(fresh))
        return self

    def partial_fit(
        self, X: Any, y: Values | None = None, sample_weight: Values | None = None
    ) -> Self:
        """Learn every row that has a label, in order.

        Parameters
        ----------
        X
            A path; a pandas, Polars or Arrow table; a NumPy or SciPy matrix; a dict of columns; or
            one row or a list of rows, as dicts.
        y
            The label's column, if `X` doesn't hold it.
        sample_weight
            How much each row counts.
        """
        if type(X) is dict:
            try:
                if self._pipeline is None:
                    self._hold_event(X, y, sample_weight)
                else:
                    (self._single or self._single_events(X)).learn(X, y, sample_weight, self.rows)
                    self.rows += 1
            except Unusual:
                pass
            else:
                return self
        self._catch_up()
        rows = as_rows(X, self._matrix_names)
        if not has_no_rows(rows):
            source = self._source_to_learn(rows, y, sample_weight)
            for table in source.batches(self.columns_to_read(source), activity="Learning"):
                self.take(table)
            if type(X) is dict and not (self.settled or self.redaction):
                self._held.trust(source.columns, self.reading, self.labels)
        return self

    def predict(self, X: Any, threshold: float | None = None, *, live: bool = False) -> np.ndarray:
        """A quantity for each row, or a class in the spelling of the labels.

        Parameters
        ----------
        X
            Rows, in any form that `partial_fit` takes.
        threshold
            Of two classes, the probability from which the positive one is predicted.
        live
            Take each row as the stream's next event, and so use what the latest labels showed. For
            a loop that predicts and learns in turn.
        """
        learner, scores = self._scores(X, live)
        if learner.task == "regress":
            if threshold is not None:
                raise InputError("--threshold is for a label with two classes, not a quantity.")
            return scores[:, 0]
        classes = learner.classes
        if threshold is None and classes.order:  # without Arrow, which is slow for one event
            return classes.spelled[scores.take(classes.order, axis=1).argmax(axis=1)]
        return classes.choose(scores, threshold).to_numpy(zero_copy_only=False)

    def predict_proba(self, X: Any, *, live: bool = False) -> Scores:
        """A column for each of `classes_`. Of two classes, the positive one is the second.

        Parameters
        ----------
        X, live
            As for `predict`.
        """
        learner, scores = self._scores(X, live)
        return learner.probabilities(scores)

    def top_features(self, count: int = 10, order: str = "evidence") -> list[Feature]:
        """The features that matter most.

        Parameters
        ----------
        count
            How many.
        order
            `"evidence"` for those that move many predictions, or `"weight"` for the heaviest.
        """
        require_choice("order", order, ("evidence", "weight"))
        rank = self.learner.top_features if order == "evidence" else self.learner.heaviest_features
        return rank(count)

    def forget(self, X: Any, y: Values | None = None, sample_weight: Values | None = None) -> Self:
        """Take rows out again, where the kind of model can. After an error, nothing has changed.

        Parameters
        ----------
        X, y, sample_weight
            The rows, as `partial_fit` was given them.
        """
        pipeline = copy.deepcopy(self.pipeline)
        rows = as_rows(X, self._matrix_names)
        if has_no_rows(rows):
            return self
        source = self._source_to_learn(rows, y, sample_weight)
        for table in source.batches(self.columns_to_read(source), activity="Forgetting"):
            pipeline.unlearn(table)
        self.rows = max(self.rows - source.rows, 0)
        self._hold(pipeline)
        return self

    def describe(self, top: int = 10) -> dict[str, Any]:
        given = {"kind": self.learning.model, "label": self.labels.label, "rows": self.rows}
        about = given | self.redaction.facts()
        if not (self.rows or self.settled):
            return {**about, "bytes": 0}
        learner = self.learner
        encoder = self.pipeline.encoder
        if learner.task == "classify":
            about["classes"] = [learner.classes.labels[index] for index in learner.classes.order]
        if encoder.seen.odd_cells:
            about["odd_cells"] = dict(encoder.seen.odd_cells)
        return {
            **about,
            "task": learner.task,
            "roles": {name: str(role) for name, role in self.roles.items()},
            **learner.describe(top),
            "bytes_beside": {**learner.bytes_beside, "encoder": encoder.nbytes},
            **about,
        }

    def batches_to_predict(
        self, source: Source, keep: dict[str, str], also: Iterable[str] = ()
    ) -> Iterator[pa.Table]:
        """The rows of `source`, in its order. Says what they lack, or have that is unfamiliar.

        `keep` maps columns to the names under which their own text is added. `also` names further
        columns to read, such as the label.
        """
        step = self.pipeline.batch_rows
        for table in self._reader.batches(source, self.pipeline.encoder, keep, also):
            yield from (table.slice(start, step) for start in range(0, len(table), step))

    def _scores(self, X: Any, live: bool) -> tuple[Learner, Scores]:
        if type(X) is dict:
            try:
                single = self._single or self._single_events(X)
                return single.learner, single.scores(X, live)
            except Unusual:
                pass
        pipeline = self.pipeline
        learner = pipeline.learner
        rows = as_rows(X, self._matrix_names)
        if has_no_rows(rows):
            return learner, np.empty((0, learner.outputs))
        score = learner.live_scores if live else learner.scores
        source = open_source(rows, replace(self.reading, time=None), self.redaction)
        tables = self.batches_to_predict(source, {})
        return learner, np.concatenate([score(pipeline.rows(table)) for table in tables])

    def _source_to_learn(self, rows: Any, y: Values | None, weights: Values | None) -> Source:
        if y is None and weights is None:
            return open_source(rows, self.reading, self.redaction)
        table = as_table(rows)
        names = table.schema.names
        if y is not None:
            free = (name for name in _LABEL_NAMES if match_column(name, names) is None)
            label = self.labels.label or next(free)
            table = with_column(table, Target.column_of(label, names), y, "y")
            self.labels = replace(self.labels, label=label)
        if weights is not None:
            table = with_column(table, SAMPLE_WEIGHT, weights, "sample_weight")
        return open_source(table, self.reading, self.redaction)

    def _matrix_names(self) -> list[str]:
        """The columns that a matrix stands for; none if some have numbers that it doesn't use."""
        if not self.rows:
            return []
        encoder = self.pipeline.encoder
        names = list(encoder.roles)
        numbered = any(map(str.isdigit, names))
        options = (*encoder.reserved, *self.columns.features, *self.columns.ignore)
        gaps = names != list(map(str, range(len(names)))) or any(map(str.isdigit, options))
        return [] if numbered and gaps else names
