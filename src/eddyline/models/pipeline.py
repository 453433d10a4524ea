"""A model once it has settled: what its label means, how it encodes rows, and its learner."""

import hashlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.columns import as_numbers, column_or_nulls
from eddyline.base.errors import InputError, log
from eddyline.base.hashing import hash_values
from eddyline.base.options import Columns, Labels, Learning, Reading
from eddyline.features.encoder import Encoder
from eddyline.features.roles import SETTLE_ROWS, Role, describe_roles
from eddyline.features.table_rows import TableRows
from eddyline.features.view import ColumnView
from eddyline.models.catalog import make_learner
from eddyline.models.leakage import warn_of_leakage
from eddyline.models.learner import Learner, Supervision
from eddyline.models.target import Target


@dataclass
class Pipeline:
    target: Target | None
    #: The column of row weights.
    weight: str | None
    encoder: Encoder
    learner: Learner
    #: Marks the rows that all this settled on. Models with the same mark share an ancestor.
    lineage: str

    @classmethod
    def settle(
        cls,
        sample: pa.Table,
        reading: Reading,
        columns: Columns,
        labels: Labels,
        learning: Learning,
    ) -> Self:
        target = Target.parse(labels.label or "label", sample.schema.names)
        task = target.task(sample) if labels.task == "auto" else labels.task
        learner = make_learner(learning, task, guessed=labels.task == "auto")
        return cls.around(learner, target, sample, reading, columns, labels, learning.seed)

    @classmethod
    def around(
        cls,
        learner: Learner,
        target: Target | None,
        sample: pa.Table,
        reading: Reading,
        columns: Columns,
        labels: Labels,
        seed: int,
    ) -> Self:
        """Settle all but the learner, which is given."""
        if target and learner.task == "regress":
            target = target.as_quantity(sample)
        elif target:
            labelled = target.values(sample).drop_null()
            learner.classes.adopt([False, True] if target.operator else labelled)
            if len(learner.classes) > max(0.9 * len(labelled), SETTLE_ROWS / 2):
                raise InputError(
                    f'Nearly every row has its own value of "{target.column}", so it can\'t be '
                    "learned as classes. If it is a quantity, add --task regress."
                )
        others = (target and target.column, labels.weight, labels.label_time, labels.id)
        encoder = Encoder(
            sample,
            columns,
            reserved=[name for name in others if isinstance(name, str)],
            time=reading.time,
            timezone=reading.timezone,
            seed=seed,
        )
        return cls(target, labels.weight, encoder, learner, _lineage(sample, encoder))

    def rows(self, table: pa.Table | ColumnView, numbers: Integers | None = None) -> TableRows:
        return TableRows(self.encoder, table, numbers)

    def supervision(self, table: pa.Table) -> Supervision:
        labels = self.target.values(table) if self.target else pa.nulls(len(table))
        weights = as_numbers(column_or_nulls(table, self.weight)) if self.weight else None
        return self.learner.supervision(
            labels, None if weights is None else np.nan_to_num(weights, nan=1)
        )

    def announce(self, sample: pa.Table) -> None:
        """Say what was settled, and what looks wrong with it."""
        roles, time = self.encoder.roles, self.encoder.time
        calendar = (
            [f"hour, weekday and date from {time}"] if time and self.learner.reads_calendar else []
        )
        log.info(f"Columns. {'; '.join(filter(None, [describe_roles(roles), *calendar]))}")
        if not self.encoder.used() and not time:
            log.warning("No column gives features. Name some with --features.")
        if self.target:
            classes = self.learner.task == "classify"
            log.info(f"Label. {self._describe_label()}")
            warn_of_leakage(sample, roles, self.supervision(sample).targets, classes=classes)

    def _describe_label(self) -> str:
        assert self.target is not None
        column, comparison, classes = self.target.column, self.target.operator, self.learner.classes
        if comparison:
            return f"whether {column} {comparison} {self.target.value}"
        if self.learner.task == "regress":
            return f"{column}, a quantity"
        if len(classes) == 2:
            return f"{column}, with probabilities for {classes.names()[classes.positive]}"
        return f"{column}, one of {len(classes.order):,} classes"

    def merge(self, other: Self) -> None:
        if self.learner.needs_ancestor and self.lineage != other.lineage:
            raise InputError(
                "Can't merge: they don't share an ancestor, so their features are scaled "
                "differently. Learn one model first, and start both --from it."
            )
        ours, theirs = self.encoder, other.encoder
        if ours.roles != theirs.roles or (
            self.learner.needs_ancestor and ours.fields != theirs.fields
        ):
            raise InputError(
                f"Can't merge: their features differ ({describe_roles(ours.roles)}, against "
                f"{describe_roles(theirs.roles)}). Name the columns and their roles in options."
            )
        alike = ours.fields == theirs.fields
        self.learner.merge(other.learner if alike else other.learner.recoded(theirs, ours))


def _lineage(sample: pa.Table, encoder: Encoder) -> str:
    digest = hashlib.sha256(repr(encoder.fields).encode())
    for field in encoder.used(Role.CATEGORY, Role.NUMBER, Role.TEXT)[:16]:
        digest.update(hash_values(column_or_nulls(sample, field.name)).tobytes())
    return digest.hexdigest()[:16]
