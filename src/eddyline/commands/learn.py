"""`learn`: a model from labelled rows, with an honest score."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Unpack

from eddyline.base.errors import InputError, log
from eddyline.base.files import SUMMARY_FILE, PathLike, require_replaceable
from eddyline.base.options import Columns, Labels, Learning, Reading, group_options
from eddyline.base.options.keywords import LearnKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.base.summary import load
from eddyline.cluster.team import Cluster
from eddyline.commands.results import Result
from eddyline.commands.training import Trained, Training, is_set
from eddyline.commands.training_data import TrainingData, starting_model
from eddyline.insights.row_sets.held_out import HeldOut
from eddyline.loop.labels.join import LabelCounts
from eddyline.models.catalog import abilities_of
from eddyline.models.model import Model
from eddyline.sources.inputs import lone
from eddyline.sources.kafka.stored import as_stored


@dataclass(frozen=True, kw_only=True)
class LearnResult(Result):
    model: Model
    rows: int
    skipped_rows: int = 0
    #: How many rows had a label.
    labelled_rows: int
    #: Each row's prediction was made before its label was learned: in the first pass or, for a
    #: small set of rows, in cross-validation.
    progressive: dict[str, float | None]
    #: For a set of rows, what the saved model should score on more rows like them.
    held_out: HeldOut | None = None
    #: For a stream, the score of the part of the model that doesn't need fresh labels.
    left_alone: dict[str, float] | None = None
    shuffled: bool = False
    passes: int = 0
    #: Whether a stream's labels were taken to be known at once, which may flatter the model.
    immediate_labels: bool = False
    label_counts: LabelCounts | None = None
    top: int

    @classmethod
    def of(cls, trained: Trained, data: TrainingData, top: int) -> "LearnResult":
        validator = trained.validator
        held_out = trained.held_out
        if held_out and held_out.method == "cross-validation":
            progressive = held_out.metrics
        else:
            progressive = validator.metrics.results(validator.positive)
        return cls(
            model=trained.model,
            rows=data.source.rows,
            skipped_rows=data.source.skipped_rows,
            labelled_rows=validator.metrics.count,
            progressive=progressive,
            held_out=held_out,
            left_alone=trained.left_alone,
            shuffled=trained.shuffled,
            passes=trained.passes,
            immediate_labels=validator.clock.immediate and not held_out,
            label_counts=data.join.counts if data.join else None,
            top=top,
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
            "shuffled": self.shuffled,
            "passes": self.passes,
            "model": model,
            "progressive": self.progressive,
            "held_out": self.held_out and asdict(self.held_out),
            "left_alone": self.left_alone,
            "top_features": [feature.to_dict() for feature in self.model.top_features(self.top)],
        }


@with_options_shown
def learn(
    source: Any,
    *,
    out: PathLike | None = None,
    from_: Model | PathLike | None = None,
    epochs: int | None = None,
    in_order: bool = False,
    top: int = 10,
    workers: int | None = None,
    scheduler: str | None = None,
    kafka_config: str | None = None,
    **options: Unpack[LearnKeywords],
) -> LearnResult:
    """Learn a model from `source`, and score it on rows that it hadn't learned yet.

    With a time or a label delay, and from a pipe or a topic, the rows are a stream: each is
    predicted and then learned. Otherwise they are a set, and shuffled if their order would matter.

    Parameters
    ----------
    source
        Paths, a frame or rows; a topic's address; or a table saved by `explore`.
    out
        Save the model as this `.eddy` file.
    from_
        Go on from this model, with its options.
    epochs
        How many passes to make. By default a small set gets as many as help, and all else one.
    in_order
        Take the rows as a stream, in the order given, although they have no time.
    top
        How many features `to_dict` lists.
    workers
        Start so many processes, to share the work.
    scheduler
        Share it on the Dask cluster at this address instead.
    kafka_config
        A file of Kafka client settings.

    Examples
    --------
    >>> visits = [{"page": "cart", "bought": 1}] * 200 + [{"page": "blog", "bought": 0}] * 200
    >>> learn(visits, label="bought", model="svm").held_out.metrics["error"]
    0.0
    """
    cluster = Cluster(workers, scheduler)
    if table_file := _table_file(source):
        cluster.refuse("a saved table", "it has no rows to share")
        require_replaceable(out, SUMMARY_FILE, [table_file])
        result = _learn_from_table(table_file, top, options)
    else:
        model = starting_model(from_, dict(options))
        require_epochs(epochs, model)
        stored = as_stored(source, kafka_config)
        data = TrainingData(stored, model, options.get("labels"))
        require_replaceable(out, SUMMARY_FILE, data.source.paths)
        as_set = not in_order and stored is source and is_set(model, data)
        trained = Training(model, data, epochs).run(cluster, as_set=as_set)
        trained.model.learner.announce()
        result = LearnResult.of(trained, data, top)
    if out is not None:
        result.model.save(out)
        log.info(f"Saved the model as {out}.")
    return result


def require_epochs(epochs: int | None, model: Model) -> None:
    kind = model.learning.model
    if epochs is not None and epochs < 1:
        raise InputError(f"--epochs must be 1 or more, not {epochs}.")
    if epochs not in (None, 1) and abilities_of(kind).exact_in_one_pass:
        raise InputError(f"--model {kind} is exact after one pass. Leave out --epochs.")


def _table_file(source: Any) -> Path | None:
    only = lone(source)
    return Path(only) if isinstance(only, str | Path) and str(only).endswith(".eddy") else None


def _learn_from_table(path: Path, top: int, options: Mapping[str, Any]) -> LearnResult:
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
    return LearnResult(
        model=model, rows=model.rows, labelled_rows=model.rows, progressive={}, top=top
    )
