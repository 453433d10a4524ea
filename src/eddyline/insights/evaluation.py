"""Scoring saved models on labelled rows, without learning."""

import copy
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Floats
from eddyline.base.columns import as_numbers, column_or_nulls, concat
from eddyline.base.hashing import hash_values
from eddyline.features.roles import Role
from eddyline.insights.row_sets.held_out import new_metrics
from eddyline.models.full_metrics import Interval, PairedDifference
from eddyline.models.learner import Scores
from eddyline.models.metrics import Calibration, losses
from eddyline.models.model import Model
from eddyline.models.segments import Segment, worst_segments
from eddyline.models.target import Target
from eddyline.sketches.moments import Moments

#: Segments are sought in a uniform sample of at most this many rows, and this many cells.
_SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 4_000_000
#: A group of the calibration curve has at least this many rows, and there are at most that many.
_GROUP_ROWS = 30
_GROUPS = 10

Figures = dict[str, float | None]


class Rival(NamedTuple):
    metrics: Figures
    #: The first model's loss less this one's, row by row, by the kind of loss.
    difference: dict[str, Interval | None]

    @property
    def verdict(self) -> str:
        """Of the first model, by the main loss: "better", "worse" or "not shown to differ"."""
        main = next(iter(self.difference.values()))
        if main is None or main.low <= 0 <= main.high:
            return "not shown to differ"
        return "better" if main.mean < 0 else "worse"


@dataclass(frozen=True)
class ModelAssessment:
    rows: int
    metrics: Figures
    #: For classes: their labels, the positive one of two, and counts as `[true][predicted]`.
    classes: list[Any]
    positive: Any
    confusion: list[list[int]] | None
    by_class: list[dict[str, Any]]
    calibration: Calibration
    segments: list[Segment]
    rival: Rival | None

    def to_dict(self) -> dict[str, Any]:
        curve = zip(*self.calibration, strict=True)
        return {
            "metrics": self.metrics,
            "classes": self.classes,
            "positive": self.positive,
            "confusion": self.confusion,
            "by_class": self.by_class,
            "calibration": [dict(zip(Calibration._fields, group, strict=True)) for group in curve],
            "segments": [{"name": segment.name, **asdict(segment)} for segment in self.segments],
        }


class Evaluation:
    """Takes batches of labelled rows, and scores a model and perhaps a rival on them."""

    def __init__(
        self, model: Model, rival: Model | None, target: Target, threshold: float | None
    ) -> None:
        self._models = [model] if rival is None else [model, rival]
        self._target = target
        self._threshold = threshold
        self._is_quantity = model.learner.task == "regress"
        #: The model's own, and then any others that the rival or the rows have.
        self.classes = copy.deepcopy(model.learner.classes)
        self._metrics = [new_metrics(model.learner, threshold) for _ in self._models]
        self._labels = Moments()
        kinds = ("squared_error", "mae") if self._is_quantity else ("log_loss", "error")
        self._differences = {kind: PairedDifference() for kind in kinds}
        self._sample = _Sample(model.roles)

    @property
    def rows(self) -> int:
        return self._metrics[0].count

    def class_rows(self) -> dict[int, int]:
        """How many rows had each class that came, by its index."""
        figures = enumerate([] if self._is_quantity else self._metrics[0].by_class())
        return {index: each.rows for index, each in figures if each.rows}

    def take(self, table: pa.Table) -> None:
        labels = self._target.values(table)
        targets = as_numbers(labels) if self._is_quantity else self.classes.encode(labels)
        labelled = ~np.isnan(targets)
        if not labelled.any():
            return
        table = table.filter(labelled)
        targets = targets[labelled]
        self._labels.update(targets)
        row_losses = []
        for scores, metrics in zip(self._scores(table), self._metrics, strict=True):
            metrics.add(scores, targets, baseline=scores)  # the true one is known only at the end
            row_losses.append((losses(scores, targets), self._errors(scores, targets)))
        loss, error = row_losses[0]
        self._sample.add(table, error if self._is_quantity else loss)
        if len(row_losses) > 1:
            for difference, *pair in zip(self._differences.values(), *row_losses, strict=True):
                difference.add(*pair)

    def assessment(self, top: int) -> ModelAssessment:
        metrics = self._metrics[0]
        order = [] if self._is_quantity else self.classes.order
        labels = [self.classes.labels[index] for index in order]
        figures = metrics.by_class()
        rival = None
        if len(self._models) > 1:
            differences = {kind: paired.result() for kind, paired in self._differences.items()}
            rival = Rival(self._figures(1), differences)
        return ModelAssessment(
            rows=self.rows,
            metrics=self._figures(0),
            classes=labels,
            positive=None if metrics.positive is None else self.classes.labels[metrics.positive],
            confusion=metrics.confusion()[np.ix_(order, order)].tolist() if order else None,
            by_class=[
                {"class": label, **figures[index]._asdict()}
                for label, index in zip(labels, order, strict=True)
            ],
            calibration=metrics.calibration(min(max(self.rows // _GROUP_ROWS, 1), _GROUPS)),
            segments=self._sample.worst_segments(top),
            rival=rival,
        )

    def _scores(self, table: pa.Table) -> list[Scores]:
        """Each model's, with a column for each of `classes`."""
        found = [model.learner.scores(model.pipeline.rows(table)) for model in self._models]
        if self._is_quantity:
            return found
        places = [self.classes.encode(model.learner.classes.labels) for model in self._models]
        aligned = []
        for scores, columns in zip(found, places, strict=True):
            aligned.append(np.zeros((len(table), len(self.classes))))
            known = ~np.isnan(columns)
            aligned[-1][:, columns[known].astype(np.int64)] = scores[:, known]
        return aligned

    def _errors(self, scores: Scores, targets: Floats) -> Floats:
        """Each row's absolute error, or 1 for a wrong class."""
        if self._is_quantity:
            return np.abs(scores[:, 0] - targets)
        positive = self._metrics[0].positive
        chosen = scores.argmax(axis=1)
        if self._threshold is not None and positive is not None:
            chosen = np.where(scores[:, positive] >= self._threshold, positive, 1 - positive)
        return (chosen != targets).astype(np.float64)

    def _figures(self, which: int) -> Figures:
        """The baseline is the best constant for these very rows."""
        metrics = self._metrics[which]
        figures = metrics.results()
        if self._is_quantity:
            variance = self._labels.variance * (1 - 1 / self.rows) if self.rows > 1 else 0.0
            return figures | {"baseline_rmse": variance**0.5}
        met = [each for each in metrics.by_class() if each.f1 is not None]
        shares = np.array([each.rows for each in met if each.rows]) / self.rows
        return figures | {
            "baseline_log_loss": float(shares @ np.log(1 / shares)),
            "accuracy": 1 - (figures["error"] or 0),
            "macro_f1": float(np.mean([each.f1 or 0 for each in met])),
        }


class _Sample:
    """Rows with their losses: those whose numbers have the lowest hashes."""

    def __init__(self, roles: dict[str, Role]) -> None:
        self._roles = {n: role for n, role in roles.items() if role in (Role.NUMBER, Role.CATEGORY)}
        self._size = min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(len(self._roles), 1))
        self._seen = 0
        self._tables: list[pa.Table] = []
        self._losses = np.empty(0)
        self._draws = np.empty(0, np.uint64)

    def add(self, table: pa.Table, row_losses: Floats) -> None:
        if not self._roles:
            return
        self._tables.append(pa.table({name: column_or_nulls(table, name) for name in self._roles}))
        self._losses = np.append(self._losses, row_losses)
        self._draws = np.append(self._draws, hash_values(self._seen + np.arange(len(table))))
        self._seen += len(table)
        if len(self._draws) > 2 * self._size:
            self._thin()

    def worst_segments(self, top: int) -> list[Segment]:
        if not self._tables:
            return []
        self._thin()
        found = worst_segments(self._tables[0], self._roles, self._losses, top=top)
        # Each is judged among the rows that those before it leave, which may all be easy.
        worse = (segment for segment in found if segment.loss > self._losses.mean())
        return sorted(worse, key=lambda segment: segment.p_value)

    def _thin(self) -> None:
        kept = np.sort(np.argsort(self._draws)[: self._size])
        self._tables = [concat(self._tables).take(kept)]
        self._losses = self._losses[kept]
        self._draws = self._draws[kept]
