"""Another model's scores, read from the stream, so that it is watched as one of ours is."""

from itertools import takewhile
from typing import Self

import numpy as np
import pyarrow as pa

from eddyline.base.columns import as_numbers, column_or_nulls
from eddyline.base.errors import InputError
from eddyline.features.rows import Rows
from eddyline.features.table_rows import TableRows
from eddyline.models.learner import Learner, Schedule, Scores, Supervision, Task


class GivenScores(Learner):
    """`columns` hold a predicted quantity, the positive class's probability, or each class's.

    Columns for many classes end in their class's name, as `p_cat` and `p_dog` do. With no
    columns, every score is missing.
    """

    kind = "given-scores"
    columns: tuple[str, ...]

    def __init__(self, columns: tuple[str, ...], task: Task) -> None:
        super().__init__(task)
        self.columns = columns
        if len(columns) > 1:
            if task == "regress":
                raise InputError("A quantity has one --score column. Several are for classes.")
            self.classes.adopt(self._class_names())
        self._read: tuple[Rows, Scores] | None = None

    @property
    def nbytes(self) -> int:
        return 0

    def step(self, rows: Rows, supervision: Supervision, schedule: Schedule) -> Scores:
        assert isinstance(rows, TableRows)
        if self._read is None or self._read[0] is not rows:
            self._read = rows, self.read(rows.source)
        return self._read[1][schedule.start : schedule.stop]

    def finish(self, rows: Rows) -> None:
        self._read = None

    def warm_clone(self) -> Self:
        return self.copy()

    def read(self, table: pa.Table) -> Scores:
        if not self.columns:
            return np.full((len(table), self.outputs), np.nan)
        given = np.column_stack([as_numbers(column_or_nulls(table, name)) for name in self.columns])
        if self.task == "regress":
            return given
        if ((given < 0) | (given > 1)).any():
            raise InputError(
                f"--score {','.join(self.columns)} must hold probabilities, from 0 to 1. "
                "If it predicts a quantity, add --task regress."
            )
        scores = np.zeros((len(table), self.outputs))
        if len(self.columns) > 1:
            scores[:, self.classes.encode(self._class_names()).astype(np.int64)] = given
        elif self.outputs > 2:
            raise InputError(
                f"The label has {self.outputs} classes, so --score needs a column for each, "
                "with names that end in the class: --score p_cat,p_dog,p_fish."
            )
        else:
            positive = self.classes.positive
            scores[:, positive], scores[:, 1 - positive] = given[:, 0], 1 - given[:, 0]
        scores[np.isnan(given).any(axis=1)] = np.nan
        return scores

    def _class_names(self) -> list[str]:
        alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*self.columns, strict=False))
        shared = "".join(letters[0] for letters in alike)
        cut = max(shared.rfind(mark) for mark in "_. -") + 1 or len(shared) * (shared == "p")
        return [column[cut:] for column in self.columns]

    def _restore(self) -> None:
        self._read = None
