"""`learn`: one pass, test then train."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from eddyline.base.errors import InputError, log
from eddyline.base.files import PathLike, require_not_input
from eddyline.base.options import Columns, Labels, Learning, Reading, group_options
from eddyline.base.summary import load
from eddyline.cluster.team import Cluster
from eddyline.commands.results import Result
from eddyline.commands.training_data import TrainingData, starting_model
from eddyline.loop.labels.join import LabelCounts
from eddyline.loop.validator import ProgressiveValidator, with_sample_first
from eddyline.models.catalog import MODELS
from eddyline.models.model import Model
from eddyline.sources import Source
from eddyline.sources.inputs import lone
from eddyline.sources.kafka.stored import as_stored


@dataclass(frozen=True)
class LearnResult(Result):
    model: Model
    rows: int
    skipped_rows: int
    #: How many rows had a label.
    labelled_rows: int
    #: Each row's prediction was made before its label was learned.
    progressive: dict[str, float | None]
    #: Whether labels were taken to be known at once, which may flatter the model.
    immediate_labels: bool
    label_counts: LabelCounts | None
    top: int

    @classmethod
    def of(cls, course: ProgressiveValidator, data: TrainingData, top: int) -> "LearnResult":
        return cls(
            course.model,
            data.source.rows,
            data.source.skipped_rows,
            course.metrics.count,
            course.metrics.results(course.positive),
            course.clock.immediate,
            data.join.counts if data.join else None,
            top,
        )

    def _facts(self) -> dict[str, Any]:
        model = self.model.describe(self.top)
        model.pop("top_features", None)
        return {
            "rows": self.rows,
            "skipped_rows": self.skipped_rows,
            "labelled_rows": self.labelled_rows,
            "immediate_labels": self.immediate_labels,
            **({"labels": asdict(self.label_counts)} if self.label_counts else {}),
            "model": model,
            "progressive": self.progressive,
            "top_features": [feature.to_dict() for feature in self.model.top_features(self.top)],
        }


def learn(
    source: Any,
    *,
    out: PathLike | None = None,
    from_: Model | PathLike | None = None,
    epochs: int = 1,
    top: int = 10,
    workers: int | None = None,
    scheduler: str | None = None,
    kafka_config: str | None = None,
    **options: Any,
) -> LearnResult:
    """Learn a model from `source`, predicting each row before its label is learned.

    `options` are the fields of `Reading`, `Columns`, `Labels` and `Learning` in
    `eddyline.base.options`. With more `epochs`, the progressive scores are those of the first.
    `workers` starts a Dask cluster to share the work, and `scheduler` joins one.

    >>> visits = [{"page": "cart", "bought": 1}, {"page": "blog", "bought": 0}] * 200
    >>> learn(visits, label="bought").progressive["error"] < 0.01
    True
    """
    if epochs < 1:
        raise InputError(f"--epochs must be 1 or more, not {epochs}.")
    if epochs > 1 and MODELS.get(options.get("model", ""), ("",))[0] in ("knn", "table-model"):
        raise InputError(f"--model {options['model']} is exact after one pass. Leave out --epochs.")
    cluster = Cluster(workers, scheduler)
    if table_file := _table_file(source):
        cluster.refuse("a saved table", "it has no rows to share")
        result = _learn_from_table(table_file, top, options)
    else:
        model = starting_model(from_, options)
        data = TrainingData(as_stored(source, kafka_config), model, options.get("labels"))
        require_not_input(out, data.source.paths)
        shared = _is_shared(model, data, cluster)
        passes = _shared_passes(model, data, cluster) if shared else _passes(model, data)
        with closing(passes):
            course = next(passes)
            if from_ is None:
                course.require_something_learned()
            for _ in range(1, epochs):
                next(passes)
        result = LearnResult.of(course, data, top)
    if out is not None:
        result.model.save(out)
        log.info(f"Saved the model as {out}.")
    return result


def _passes(model: Model, data: TrainingData) -> Generator[ProgressiveValidator, None, None]:
    while True:
        tables = with_sample_first(data.batches("Learning"))
        course = ProgressiveValidator(model, sample := next(tables))
        _take(course, chain([sample], tables))
        yield course


def _is_shared(model: Model, data: TrainingData, cluster: Cluster) -> bool:
    if not data.join and (model.labels.label_delay or model.labels.label_time):
        why = "each round would start from labels that aren't due yet"
        cluster.refuse("--label-delay or --label-time", why)
    if (kind := model.learning.model) in ("count-min", "space-saving"):
        cluster.refuse(f"--model {kind}", "its counts don't survive repeated averaging")
    return data.is_shared_by(cluster)


def _shared_passes(
    model: Model, data: TrainingData, cluster: Cluster
) -> Generator[ProgressiveValidator, None, None]:
    from eddyline.cluster.rounds import learn_parts

    model.settle(sample := data.sample())
    with cluster.team(data.source, "Learning") as team:
        while True:
            course = ProgressiveValidator(model, sample)
            learn_parts(team, course, sample, partial(_take_part, data))
            yield course


def _take_part(data: TrainingData, course: ProgressiveValidator, part: Source) -> None:
    _take(course, data.batches_of(part))


def _take(course: ProgressiveValidator, tables: Iterable[pa.Table]) -> None:
    with TemporaryDirectory(prefix="eddyline-") as scratch:
        for table in tables:
            course.take(table, Path(scratch))
            course.trainer.waiting.sweep(Path(scratch))
        course.finish(Path(scratch))


def _table_file(source: Any) -> Path | None:
    only = lone(source)
    return Path(only) if isinstance(only, str | Path) and str(only).endswith(".eddy") else None


def _learn_from_table(path: Path, top: int, options: dict[str, Any]) -> LearnResult:
    from eddyline.models.tabular.from_table import model_from_table

    table = load(path)
    if table.kind != "elements-table":
        raise InputError(
            f"{path} holds a summary of kind {table.kind}, not rows or a table from `explore`. "
            "To go on from a saved model, use --from."
        )
    reading, columns, labels, learning = group_options(options, Reading, Columns, Labels, Learning)
    table.redaction.require_done(reading.redact, str(path))
    model = model_from_table(table, labels, columns, learning)
    return LearnResult(model, model.rows, 0, model.rows, {}, False, None, top)
