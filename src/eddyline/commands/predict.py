"""`predict`: a row out for each row in."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, Unpack

import pyarrow as pa
import pyarrow.compute as pc

from eddyline.base.columns import as_array, column_or_nulls, find_column, match_column
from eddyline.base.errors import InputError, log
from eddyline.base.files import FileKind, PathLike, require_replaceable
from eddyline.base.options import Reading, group_options, split_names
from eddyline.base.options.keywords import SourceKeywords
from eddyline.base.options.signatures import with_options_shown
from eddyline.base.units import counted
from eddyline.cluster.team import Cluster
from eddyline.commands.results import Result
from eddyline.commands.table_files import joined, table_file, write_tables
from eddyline.commands.training_data import load_model
from eddyline.models.model import Model
from eddyline.models.predictions import prediction_columns
from eddyline.sources import Source, open_source
from eddyline.sources.inputs import UNREADABLE

#: What may follow `prediction`, besides a probability for each class.
_FURTHER_COLUMNS = ("probability", "lower", "upper", "explanation")


@dataclass(frozen=True)
class PredictResult(Result):
    rows: int
    #: Rows that couldn't be read. They are counted in `rows`, and their predictions are null.
    skipped_rows: int
    #: The predictions, unless they went to `out`.
    table: pa.Table | None

    def _facts(self) -> dict[str, Any]:
        rows = {} if self.table is None else {"predictions": self.table.to_pylist()}
        return {"rows": self.rows, "skipped_rows": self.skipped_rows, **rows}


@with_options_shown
def predict(
    model: Model | PathLike,
    source: Any,
    *,
    out: PathLike | None = None,
    keep: str | Iterable[str] = (),
    threshold: float | None = None,
    interval: float | None = None,
    explain: int = 0,
    verbatim: bool = False,
    device: Literal["cpu", "cuda"] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Unpack[SourceKeywords],
) -> PredictResult:
    """Predict each row of `source`, in its order. A row that can't be read gets nulls.

    Parameters
    ----------
    model
        A `Model`, or the path of a saved one.
    source
        Files, globs, folders, a frame or a list of dicts.
    out
        A .csv, .tsv, .jsonl or .parquet file to write, or "-" for standard output. Without it, the
        predictions are the result's `table`.
    keep
        Columns to copy through, such as ids.
    threshold
        The probability from which the positive class is predicted.
    interval
        For a quantity: add the columns `lower` and `upper`, between which this share of the true
        values fall, such as 0.9.
    explain
        How many reasons to give for each prediction.
    verbatim
        Write text to CSV as it is, even where a spreadsheet would take it for a formula.
    device
        Where to search neighbours, for a model that does.
    workers
        Share the files among so many processes.
    scheduler
        Share them on the Dask cluster at this address instead.

    Examples
    --------
    >>> model = Model(label="sold").partial_fit([{"day": "sat", "sold": True},
    ...                                          {"day": "mon", "sold": False}] * 50)
    >>> predict(model, [{"day": "sat"}, {"day": "mon"}]).table["prediction"].to_pylist()
    [True, False]
    """
    cluster = Cluster(workers, scheduler)
    loaded = load_model(model)
    _require_sensible(loaded, threshold, interval)
    if device:
        loaded = loaded.copy()
        loaded.learner.move_to(device)
    rows = _opened(source, loaded, options)
    names = (find_column(name, rows.columns, rows.name) for name in split_names(keep))
    kind = _predictions_of(rows)
    require_replaceable(None if out == "-" else out, kind, rows.paths)
    job = _Job(loaded, {name: f"{name} (kept)" for name in names}, threshold, interval, explain)
    with ExitStack() as held:
        if cluster.can_share(rows):
            team = held.enter_context(cluster.team(rows, "Predicting"))
            tables = _some(chain.from_iterable(team.map(job.listed)), rows)
        else:
            tables = job.tables(rows)
        if out is None:
            table = joined(tables)
            return PredictResult(rows.rows, rows.skipped_rows, table)
        write_tables(tables, out, kind, verbatim=verbatim)
    if out != "-":
        log.info(f"Wrote {counted(rows.rows, 'prediction')} to {out}.")
    return PredictResult(rows.rows, rows.skipped_rows, None)


@dataclass(frozen=True)
class _Job:
    model: Model
    #: The columns to copy, and the names under which their own text is read.
    kept: dict[str, str]
    threshold: float | None
    interval: float | None
    explain: int

    def tables(self, source: Source) -> Iterator[pa.Table]:
        for table in self.model.batches_to_predict(source, self.kept):
            made = self._predictions(table)
            if pc.any(unreadable := as_array(table[UNREADABLE])).as_py():
                made = {name: pc.if_else(unreadable, None, given) for name, given in made.items()}
            copied = {
                f"{name}_in" if name in made else name: column_or_nulls(table, read_as)
                for name, read_as in self.kept.items()
            }
            yield pa.table(copied | made)

    def listed(self, part: Source) -> list[pa.Table]:
        return list(self.tables(part))

    def _predictions(self, table: pa.Table) -> dict[str, pa.Array]:
        learner = self.model.learner
        encoded = self.model.pipeline.rows(table)
        scores = learner.scores(encoded)
        made = prediction_columns(learner, scores, self.threshold)
        if self.interval is not None:
            lower, upper = learner.intervals(scores[:, 0], self.interval)
            made |= {"lower": pa.array(lower), "upper": pa.array(upper)}
        if self.explain > 0:
            made["explanation"] = pa.array(learner.explain(encoded, self.explain), pa.string())
        return made


def _require_sensible(model: Model, threshold: float | None, interval: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a probability, from 0 to 1, not {threshold}.")
    if interval is not None and not 0 < interval < 1:
        raise InputError(f"--interval is a share between 0 and 1, such as 0.9, not {interval}.")
    if interval is not None and model.learner.task != "regress":
        raise InputError("--interval is for a quantity. Classes have their probabilities.")


def _opened(source: Any, model: Model, options: Mapping[str, Any]) -> Source:
    # The model knows its time column, and a row is predicted even where that is missing.
    given = {"timezone": model.reading.timezone, **options, "time": None}
    (reading,) = group_options(given, Reading)
    rows = open_source(source, reading, model.redaction)
    read = [field.name for field in model.pipeline.encoder.used()] + [model.reading.time or ""]
    changed = [n for n in read if rows.redaction.covers(n) and not model.redaction.covers(n)]
    model.redaction.require_done(changed, "The model")
    return rows.with_every_row()


def _predictions_of(source: Source) -> FileKind:
    """Kept columns, and then ours. Anyone's file may end in `prediction`, so that isn't enough."""

    def has_our_columns(names: list[str]) -> bool:
        place = names.index("prediction")
        if further := names[place + 1 :]:
            return all(n in _FURTHER_COLUMNS or n.startswith("probability_") for n in further)
        kept = (name for name in names[:place] if name != "prediction_in")
        return all(match_column(name, source.columns) for name in kept)

    return table_file("a file of predictions that Eddyline wrote", has_our_columns)


def _some(tables: Iterator[pa.Table], source: Source) -> Iterator[pa.Table]:
    """Any part may be empty, but not all of them."""
    yield from tables
    if not source.rows:
        raise InputError(f"There are no rows to read in {source.name}. Check the export.")
