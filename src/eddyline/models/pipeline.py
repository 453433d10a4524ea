"""A model once it has settled: what its label means, how it encodes rows, and its learner."""

import copy
import hashlib
import shlex
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.arrays import Floats, Integers
from eddyline.base.columns import as_numbers, as_text, column_or_nulls, match_column
from eddyline.base.errors import InputError, log
from eddyline.base.options import Columns, Labels, Learning, Reading
from eddyline.base.units import counted
from eddyline.features import dense
from eddyline.features.encoder import Encoder
from eddyline.features.roles import SETTLE_ROWS, Role, are_numbers, describe_roles
from eddyline.features.rules import AS_SPELLED
from eddyline.features.table_rows import TableRows
from eddyline.features.view import ColumnView
from eddyline.models.catalog import make_learner
from eddyline.models.leakage import warn_of_leakage
from eddyline.models.learner import Learner, Supervision
from eddyline.models.target import Target
from eddyline.sources.inputs import excerpt

#: The column that holds a `sample_weight`. No reader gives a column this name.
SAMPLE_WEIGHT = "\0sample weight"
#: The most scores, and the most encoded values of 4 to 12 bytes, that are made at once.
_MOST_SCORES = 1 << 21
_MOST_CELLS = 1 << 23
#: The values of this many columns are enough to tell one sample from another.
_MARKING_COLUMNS = 16


@dataclass
class Pipeline:
    """A label, an encoder and a learner that settled together."""

    target: Target | None
    #: The column of row weights.
    weight: str | None
    encoder: Encoder
    learner: Learner
    #: Marks the rows that all this settled on. Models with the same mark share an ancestor.
    lineage: str

    # Not saved: whether numbers were guessed to be classes, and the labels that were left out.
    _guessed_classes = False
    _left_out = 0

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
        columns = feature_columns(columns, learning)
        pipeline = cls.around(learner, target, sample, reading, columns, labels, learning.seed)
        if labels.task == "auto":
            pipeline._guessed_classes = task == "classify" and are_numbers(target.values(sample))
        return pipeline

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
        outcomes = None
        if target and learner.task == "regress":
            outcomes = as_numbers(target.values(sample))
        elif target and len(learner.classes) == 2:
            outcomes = copy.deepcopy(learner.classes).encode(target.values(sample))
        encoder = Encoder(
            sample,
            columns,
            reserved=[name for name in others if isinstance(name, str)],
            time=reading.time,
            timezone=reading.timezone,
            seed=seed,
            outcomes=outcomes,
        )
        pipeline = cls(target, labels.weight, encoder, learner, _lineage(sample, encoder))
        pipeline.choose_positive(labels)
        learner.prepare(encoder)
        return pipeline

    def choose_positive(self, labels: Labels) -> None:
        if labels.positive is None or self.target is None:
            return
        if self.learner.task == "regress":
            raise InputError("--positive is for a label with two classes, not a quantity.")
        self.learner.classes.choose_positive(labels.positive)

    @property
    def batch_rows(self) -> int:
        """How many rows to encode and score at once, so that memory is bounded in bytes."""
        encoder = self.encoder
        width = len(encoder.facets) + len(encoder.terms)
        if not self.learner.abilities.reads_single_events:
            width = max(width, dense.width(encoder))
        width += sum(field.vector.width for field in encoder.used() if field.vector)
        return max(min(_MOST_SCORES // self.learner.outputs, _MOST_CELLS // max(width, 1)), 1)

    def as_of(self, row: int) -> Self:
        """The same learner, behind the encoder as it was at that row."""
        encoder = self.encoder.as_of(row)
        return self if encoder is self.encoder else replace(self, encoder=encoder)

    def learn(self, table: pa.Table, first_row: int) -> None:
        """Learn the stream's next rows, whose labels are all known."""
        step = self.batch_rows
        for start in range(0, len(table), step):
            view = ColumnView(table.slice(start, step))
            self.encoder.notice(view, first_row + start)
            rows = self.rows(view, first_row + start + np.arange(len(view)))
            self.learner.learn(rows, self.supervision(view.table))

    def unlearn(self, table: pa.Table) -> None:
        view = ColumnView(table)
        self.learner.unlearn(self.rows(view), self.supervision(table))
        self.encoder.forget(view)

    def rows(self, table: pa.Table | ColumnView, numbers: Integers | None = None) -> TableRows:
        return TableRows(self.encoder, table, numbers)

    def supervision(self, table: pa.Table) -> Supervision:
        return self.learner.with_state(len(table), self.labelled(table))

    def labelled(self, table: pa.Table) -> Supervision:
        """`supervision` with no room for `prediction_state`, for a caller that makes its own."""
        found = self._labelled(table)
        if self.target and not self.target.operator and self.learner.task == "regress":
            self._report_left_out(column_or_nulls(table, self.target.column), found.targets)
        return found

    def announce(self, sample: pa.Table) -> None:
        """Say what was settled, and what looks wrong with it."""
        roles = self.encoder.roles
        time = self.encoder.time
        parts = [describe_roles(roles)] if roles else []
        if time and self.learner.abilities.reads_calendar:
            parts.append(f"clock parts of {time}")
        log.info(f"Columns. {'; '.join(parts)}")
        if not self.encoder.used() and not time:
            log.warning("No column gives features. Name some with --features.")
        view = ColumnView(sample)
        for field in self.encoder.used(Role.NUMBER):
            if (odd := view.odd_cells(field.name, field.rule)).any():
                example = excerpt(str(view.column(field.name)[odd.argmax()]))
                log.warning(
                    f'"{field.name}" holds numbers, but not in {odd.sum():,} of the first '
                    f"{len(odd):,} rows, such as {example}. Such cells are taken as missing."
                )
        for field in self.encoder.used(Role.CATEGORY):
            plain = "na" in field.rule.missing and not (field.rule.flag or field.rule.numeric)
            if plain and pc.equal(as_text(view.column(field.name)), "NA").true_count:
                log.info(
                    f'NA is taken as missing in "{field.name}". If it is a value, add '
                    f"--categorical {shlex.quote(field.name)}."
                )
        if self.target:
            log.info(f"Label. {self._describe_label()}")
            if self._guessed_classes and self.learner.outputs > 2:
                log.warning(
                    f'The whole numbers of "{self.target.column}" are taken as classes. '
                    "If they are counts or ratings, add --task regress."
                )
            targets = self._labelled(sample).targets
            warn_of_leakage(view, self.encoder, self.target.column, targets, self.learner.task)

    def _labelled(self, table: pa.Table) -> Supervision:
        labels = self.target.values(table) if self.target else pa.nulls(len(table))
        given = SAMPLE_WEIGHT if table.schema.get_field_index(SAMPLE_WEIGHT) >= 0 else None
        weights = None
        for name in filter(None, (self.weight, given)):
            factors = np.nan_to_num(as_numbers(column_or_nulls(table, name)), nan=1)
            weights = factors if weights is None else weights * factors
        return self.learner.labelled(labels, weights)

    def _report_left_out(self, labels: pa.Array, targets: Floats) -> None:
        """Labels that are there, and yet no quantity. Said again each time their count doubles."""
        if np.count_nonzero(np.isnan(targets)) == labels.null_count:
            return
        there = ~np.isnan(as_numbers(labels)) | AS_SPELLED.odd_cells(labels)
        left_out = np.flatnonzero(there & np.isnan(targets))
        before = self._left_out
        self._left_out += len(left_out)
        if self._left_out.bit_length() > before.bit_length():
            log.warning(
                f"Not learned so far: {counted(self._left_out, 'label')} that can't be a quantity "
                f"of the usual size, such as {excerpt(str(labels[left_out[0]]))}."
            )

    def _describe_label(self) -> str:
        assert self.target is not None
        column = self.target.column
        comparison = self.target.operator
        classes = self.learner.classes
        if comparison:
            return f"whether {column} {comparison} {self.target.value}"
        if self.learner.task == "regress":
            return f"{column}, a quantity"
        if len(classes) == 2:
            return f"{column}, with probabilities for {classes.names()[classes.positive]}"
        return f"{column}, one of {len(classes.order):,} classes"

    def merge(self, other: Self) -> None:
        needs_ancestor = self.learner.abilities.needs_ancestor
        if needs_ancestor and self.lineage != other.lineage:
            raise InputError(
                "Can't merge: they don't share an ancestor, so their features are scaled "
                "differently. Learn one model first, and start both --from it."
            )
        ours = self.encoder
        theirs = other.encoder
        if ours.roles != theirs.roles or (needs_ancestor and not ours.agrees_with(theirs)):
            raise InputError(
                f"Can't merge: their features differ ({describe_roles(ours.roles)}, against "
                f"{describe_roles(theirs.roles)}). Name the columns and their roles in options."
            )
        alike = needs_ancestor or ours.fields == theirs.fields
        self.learner.merge(other.learner if alike else other.learner.recoded(theirs, ours))
        ours.merge(theirs, scales=needs_ancestor)


def feature_columns(columns: Columns, learning: Learning) -> Columns:
    """The options for columns, with those that `--history` names as categories among them."""
    keys = learning.history_columns
    if not keys:
        return columns
    given = (*columns.categorical, *columns.numeric, *columns.text)
    return replace(
        columns,
        features=tuple(dict.fromkeys((*columns.features, *keys))) if columns.features else (),
        categorical=(*columns.categorical, *(key for key in keys if not match_column(key, given))),
    )


def _lineage(sample: pa.Table, encoder: Encoder) -> str:
    digest = hashlib.sha256(repr(encoder.fields).encode())
    for field in encoder.used(Role.CATEGORY, Role.NUMBER, Role.TEXT)[:_MARKING_COLUMNS]:
        values = column_or_nulls(sample, field.name)
        read = field.rule.numbers(values) if field.scale else field.rule.hashes(values)
        digest.update(read.tobytes())
    return digest.hexdigest()[:16]
