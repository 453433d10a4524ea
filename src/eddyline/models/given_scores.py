"""Another model's scores, read from the stream, so that it is watched as one of ours is."""

from typing import Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.columns import as_text, column_or_nulls
from eddyline.base.errors import InputError, log
from eddyline.features.rows import Rows
from eddyline.features.rules import TRUTHS
from eddyline.features.table_rows import TableRows
from eddyline.models import score_columns
from eddyline.models.classes import Classes
from eddyline.models.learner import Learner, Schedule, Scores, Supervision, Task
from eddyline.models.score_scale import ScoreScale, read_numbers

#: A column holds the label's classes if this share of its first values are among them.
_MOSTLY = 0.99
#: Rounding may leave a probability this far below 0.
_ROUNDING = 1e-3


class GivenScores(Learner):
    """Reads predictions from columns, and learns nothing.

    Parameters
    ----------
    columns
        One that holds a predicted quantity, a score of the positive class, or the class itself;
        one for each class; or two models' scores. With none, every score is missing.
    task
        Whether the label is a class or a quantity.
    """

    kind = "given-scores"
    columns: tuple[str, ...]
    scale: ScoreScale
    #: The index of the class that each column stands for. Empty for a quantity, or a column of
    #: classes, or until `settle` has been called.
    stand_for: tuple[int, ...]
    #: If the second column is another model's, its scale.
    rival: ScoreScale | None
    #: Whether the first rows had no labels to tell which class a single column stands for.
    awaits_labels: bool

    def __init__(self, columns: tuple[str, ...], task: Task) -> None:
        super().__init__(task)
        self.columns = columns
        self.scale = ScoreScale("probabilities")
        self.stand_for = ()
        self.rival = None
        self.awaits_labels = False
        self._restore()

    def _restore(self) -> None:
        self._read: tuple[Rows, Scores] | None = None

    @property
    def nbytes(self) -> int:
        return 0

    @property
    def are_probabilities(self) -> bool:
        return self.scale.gives_probabilities

    def as_probability(self, score: float) -> float:
        return float(self.scale.probabilities(np.array([float(score)]))[0])

    def settle(
        self, sample: pa.Table, labels: pa.Array | None, positive: str | None = None
    ) -> None:
        """Decide what the columns hold, from the first rows and their labels, and say so.

        `positive` is the class that the user says a score stands for.
        """
        if not self.columns:
            return
        given = self._numbers(sample, self.columns)
        targets = np.full(len(sample), np.nan)
        if labels is not None and self.task == "classify":
            targets = self.classes.encode(labels)
        is_pair = len(self.columns) == 2 and self.outputs <= 2
        if is_pair and (self.task == "regress" or score_columns.are_two_models(given)):
            self._settle_rival(sample, labels)
        if self.task == "regress":
            if len(self.columns) > 2:
                raise InputError("A quantity has one --score column, or two to compare.")
        elif len(self.columns) == 1 or self.rival:
            self._settle_one(
                column_or_nulls(sample, self.columns[0]), targets, is_told=bool(positive)
            )
        else:
            self._settle_several(given, targets)

    def step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        assert isinstance(rows, TableRows)
        if self._read is None or self._read[0] is not rows:
            if self.awaits_labels and len(self.classes.order) == 2:
                values = column_or_nulls(rows.source, self.columns[0])
                self._orient(values, supervision.targets, is_told=False)
            self._read = rows, self.read(rows.source)
        return self._read[1][schedule.start : schedule.stop]

    def finish(self, rows: Rows) -> None:
        self._read = None

    def warm_clone(self) -> Self:
        return self.copy()

    def read(self, table: pa.Table) -> Scores:
        if not self.columns:
            return np.full((len(table), self.outputs), np.nan)
        if len(self.columns) > 1 and not self.rival:
            return self._read_several(self._numbers(table, self.columns))
        return self._read_one(column_or_nulls(table, self.columns[0]), self.scale)

    def read_rival(self, values: pa.Array) -> Scores:
        assert self.rival is not None
        return self._read_one(values, self.rival)

    def _read_one(self, values: pa.Array, scale: ScoreScale) -> Scores:
        if self.task == "regress":
            return read_numbers(values)[:, None]
        scores = np.zeros((len(values), self.outputs))
        if scale.kind == "classes":  # one that no label has had is right for no row
            chosen = _indexes(self.classes, values)
            known = np.flatnonzero(chosen < self.outputs)
            scores[known, chosen[known].astype(np.int64)] = 1
            scores[np.isnan(chosen)] = np.nan
            return scores
        if self.outputs > 2:
            raise _needs_columns(self.outputs)
        self._choose_positive()
        chances = np.clip(scale.probabilities(read_numbers(values)), 0, 1)
        index = self.stand_for[0] if self.stand_for else self.classes.positive
        scores[:, index] = chances
        scores[:, 1 - index] = 1 - chances
        return scores

    def _read_several(self, given: Floats) -> Scores:
        if self.scale.kind == "log odds":
            given = np.exp(given - given.max(axis=1, keepdims=True))
        given = np.maximum(given, 0)
        sums = given.sum(axis=1, keepdims=True)
        indexes = self.stand_for or self._classes_in_names()
        scores = np.zeros((len(given), self.outputs))
        scores[:, indexes] = given / np.where(sums > 0, sums, 1)
        scores[np.isnan(sums[:, 0])] = np.nan
        return scores

    def _settle_rival(self, sample: pa.Table, labels: pa.Array | None) -> None:
        first, second = self.columns
        scales = [ScoreScale.of(column_or_nulls(sample, name)) for name in self.columns]
        are_comparable = self.task == "regress" or all(s.gives_probabilities for s in scales)
        if labels is None or not are_comparable:
            raise InputError(
                f'"{first}" and "{second}" look like two models\' scores. Comparing them takes a '
                "--label, and scores that are probabilities or quantities. Or give --score one."
            )
        self.rival = scales[1]
        log.info(f"Scores. {first} is judged, and compared with {second}.")

    def _settle_one(self, values: pa.Array, targets: Floats, *, is_told: bool) -> None:
        name = self.columns[0]
        has_labels = not np.isnan(targets).all()
        self.scale = ScoreScale.of(values)
        if self._holds_classes(values, has_labels=has_labels):
            self.scale = ScoreScale("classes")
            if not has_labels:
                self.classes.adopt(values.drop_null())
            log.info(f"Scores. {name} holds classes.")
            return
        if self.outputs > 2:
            raise _needs_columns(self.outputs)
        self._orient(values, targets, is_told=is_told)

    def _orient(self, values: pa.Array, targets: Floats, *, is_told: bool) -> None:
        has_labels = not np.isnan(targets).all()
        self.awaits_labels = not (has_labels or is_told)
        index = self.classes.positive
        why = ""
        if has_labels and not is_told:
            index, why = self._infer_positive(read_numbers(values), targets)
        self.stand_for = (index,)
        self._choose_positive()
        if has_labels:
            positive = self.classes.labels[index]
            whose = "the class that is yet to come" if positive is None else positive
            log.info(f"Scores. {self.columns[0]} holds {self.scale.kind} for {whose}{why}.")

    def _holds_classes(self, values: pa.Array, *, has_labels: bool) -> bool:
        """Whether the values are the label's own, other than a yes and a no."""
        indexes = _indexes(self.classes, values)
        are_labels = indexes[~np.isnan(indexes)] < self.outputs
        if self.scale.kind == "classes":
            if has_labels and not are_labels.any():
                raise InputError(
                    f'--score "{self.columns[0]}" holds neither numbers nor the label\'s classes.'
                )
            return True
        is_yes_or_no = self.scale.kind == "decisions" and self.outputs == 2
        return bool(len(are_labels) and not is_yes_or_no and are_labels.mean() > _MOSTLY)

    def _infer_positive(self, scores: Floats, targets: Floats) -> tuple[int, str]:
        """The class, and how that is known.

        Chances of a yes-or-no label are for yes, unless their name says otherwise. Ones that point
        the other way are a fault to report, not to mend.
        """
        classes = self.classes
        met = ["" if label is None else str(label) for label in classes.labels]
        by_name = score_columns.named_class(self.columns[0], met)
        by_data = score_columns.favoured_class(scores, targets)
        is_yes_or_no = classes.are_yes_and_no or (len(classes.order) == 1 and _is_truth(met))
        if by_name is not None and (by_data == by_name or (by_data is None and not is_yes_or_no)):
            return by_name, ", as its name says"
        is_free = not is_yes_or_no or self.scale.kind in ("points", "percentages")
        if is_free and by_data is not None:
            return by_data, ", as the data shows"
        if is_yes_or_no:
            return classes.positive, ""
        rarer = int(np.argmin([(targets == index).sum() for index in (0, 1)]))
        return rarer, ", the rarer class. If that is wrong, give --positive"

    def _choose_positive(self) -> None:
        """Metrics speak of the class that the score stands for, as soon as that has been met."""
        labels = self.classes.labels
        if len(self.stand_for) == 1 and len(labels) == 2 and not self.awaits_labels:
            label = labels[self.stand_for[0]]
            if label is not None and self.classes.positive != self.stand_for[0]:
                self.classes.choose_positive(label)

    def _settle_several(self, given: Floats, targets: Floats) -> None:
        self.scale = ScoreScale("log odds" if (given < -_ROUNDING).any() else "probabilities")
        met = self.classes.names()[: len(self.classes.order)]
        by_name = [score_columns.named_class(column, met) for column in self.columns]
        endings = map(self.classes.index_of, score_columns.differing_parts(self.columns))
        found: list[int] | None
        if np.isnan(targets).all() or set(self.classes.order) <= set(endings):
            found = self._classes_in_names()
        elif len(by_name) == len(met) and set(by_name) == set(range(len(met))):
            found = [index or 0 for index in by_name]
        else:
            found = score_columns.classes_by_data(given, targets, len(met))
        if found is None:
            raise InputError(
                f"Can't tell which of the classes ({', '.join(met[:10])}) each --score column "
                f"stands for. Give one for each, with a name that ends in its class: p_{met[0]}."
            )
        self.stand_for = tuple(found)
        names = self.classes.names()
        pairs = [f"{column} for {names[i]}" for column, i in zip(self.columns, found, strict=True)]
        log.info(f"Scores. {', '.join(pairs[:5])}{', …' * (len(pairs) > 5)}.")

    def _classes_in_names(self) -> list[int]:
        names = score_columns.differing_parts(self.columns)
        self.classes.adopt(names)
        return self.classes.encode(names).astype(np.int64).tolist()

    @staticmethod
    def _numbers(table: pa.Table, columns: tuple[str, ...]) -> Floats:
        return np.column_stack([read_numbers(column_or_nulls(table, name)) for name in columns])


def _indexes(classes: Classes, values: pa.Array) -> Floats:
    """Each value's class, without meeting any. A value that is none of them gets a higher index."""
    distinct = values.dictionary_encode()
    found = map(classes.index_of, distinct.dictionary.to_pylist())
    indexes = np.array([*(len(classes) if i is None else i for i in found), np.nan])
    is_blank = as_text(distinct.dictionary).is_null().to_numpy(zero_copy_only=False)
    indexes[:-1][is_blank] = np.nan
    return indexes[distinct.indices.fill_null(-1).to_numpy()]


def _is_truth(names: list[str]) -> bool:
    return any(name.lower() in TRUTHS for name in names)


def _needs_columns(classes: int) -> InputError:
    return InputError(
        f"The label has {classes} classes, so --score needs the predicted class, or a column for "
        "each, with names that end in the class: --score p_cat,p_dog,p_fish."
    )
