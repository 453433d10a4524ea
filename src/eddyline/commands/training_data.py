"""The start of every command that learns: a model, and the labelled rows to give it."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from eddyline.base.columns import find_column
from eddyline.base.errors import InputError
from eddyline.base.files import PathLike
from eddyline.base.options import Columns, Labels, Learning, Reading, Watching, group_options
from eddyline.base.summary import load
from eddyline.cluster.team import Cluster
from eddyline.drift.profiles.rules import rule_columns
from eddyline.loop.labels.join import LabelJoin
from eddyline.loop.validator import with_sample_first
from eddyline.models.model import Model
from eddyline.sources import Source, open_source


def load_model(model: Model | PathLike) -> Model:
    found = model if isinstance(model, Model) else load(model)
    if not isinstance(found, Model):
        raise InputError(f"{model} holds a summary of kind {found.kind}, not a model. Use `learn`.")
    return found


def starting_model(from_: Model | PathLike | None, options: dict[str, Any]) -> Model:
    group_options(options, Reading, Columns, Labels, Learning)
    options = {name: value for name, value in options.items() if name != "labels"}
    if from_ is None:
        return Model.for_stream(**options)
    model = load_model(from_).copy()
    model.continue_with(options)
    return model


class TrainingData:
    """A source, checked against a model's options, with any labels that arrive apart joined on."""

    def __init__(
        self, source: Any, model: Model, labels_apart: Any = None, *, label_needed: bool = True
    ) -> None:
        self.source = open_source(source, model.reading)
        self.join = None
        if labels_apart is not None or model.labels.label_timeout:
            self.join = LabelJoin(self.source, model.labels, labels_apart)
            model.labels = self.join.labels
        joined = self.join.added_columns if self.join else []
        self._columns = model.columns_to_read(self.source, joined, label_needed=label_needed)
        if self._columns is not None and model.labels.id:
            self._columns.append(model.labels.id)
        self._times = [model.labels.label_time] if model.labels.label_time else []

    def batches(self, activity: str, also: tuple[str, ...] = ()) -> Iterator[pa.Table]:
        columns = self._columns and [*self._columns, *also]
        if self.join:
            return self.join.batches(columns)
        return self.source.batches(columns, times=self._times, activity=activity)

    def batches_of(self, part: Source, also: tuple[str, ...] = ()) -> Iterator[pa.Table]:
        """A worker's batches."""
        return part.batches(self._columns and [*self._columns, *also], times=self._times)

    def is_shared_by(self, cluster: Cluster) -> bool:
        if self.join:
            cluster.refuse("--labels or --label-timeout", "an event's label may be in another part")
        return cluster.can_share(self.source)

    def is_profiled_by(self, cluster: Cluster) -> bool:
        if self.source.live:
            cluster.refuse("a live stream", "windows are merged only when every part has ended")
        return self.is_shared_by(cluster)

    def find_columns(self, names: Iterable[str | None]) -> tuple[str, ...]:
        """Those that are given, as the source spells them."""
        source = self.source
        return tuple(find_column(name, source.columns, source.name) for name in names if name)

    def watched_columns(self, watching: Watching) -> tuple[str, ...]:
        """What the watch reads, whether or not the model does."""
        ruled = rule_columns(watching.rule, self.source.columns)
        self.source.redaction.require_clear("--rule", *ruled)
        return self.find_columns([watching.segment, *ruled])

    def sample(self, also: tuple[str, ...] = ()) -> pa.Table:
        """What workers settle on: the first rows as stored, since sorting them all takes a pass."""
        source = self.source
        tables = source.batches(self._columns and [*self._columns, *also], ordered=False)
        if not (time := source.time):
            return next(with_sample_first(tables))
        dated = next(with_sample_first(table.filter(table[time].is_valid()) for table in tables))
        if not len(dated):
            raise InputError(f'No row of {source.name} has a time in "{time}". Check --time.')
        return dated.sort_by(time)
