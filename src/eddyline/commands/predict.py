"""`predict`: a row out for each row in."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pyarrow as pa

from eddyline.base.columns import column_or_nulls, concat, find_column
from eddyline.base.errors import InputError, log
from eddyline.base.files import PathLike, require_not_input
from eddyline.base.options import Reading, group_options, split_names
from eddyline.base.units import counted
from eddyline.cluster.team import Cluster
from eddyline.commands.results import Result
from eddyline.commands.table_files import write_tables
from eddyline.commands.training_data import load_model
from eddyline.models.model import Model
from eddyline.models.predictions import prediction_columns
from eddyline.sources import Source, open_source


@dataclass(frozen=True)
class PredictResult(Result):
    rows: int
    skipped_rows: int
    #: The predictions, unless they went to `out`.
    table: pa.Table | None

    def _facts(self) -> dict[str, Any]:
        rows = {} if self.table is None else {"predictions": self.table.to_pylist()}
        return {"rows": self.rows, "skipped_rows": self.skipped_rows, **rows}


def predict(
    model: Model | PathLike,
    source: Any,
    *,
    out: PathLike | None = None,
    keep: str | Iterable[str] = (),
    threshold: float | None = None,
    explain: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> PredictResult:
    """Predict the rows of `source`, in its order. `options` are the fields of `Reading`.

    `keep` names columns to copy through, `threshold` is the probability from which the positive
    class is predicted, and `explain` adds that many reasons to each row. `workers` starts a Dask
    cluster to share the work, and `scheduler` joins one.
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a probability, from 0 to 1, not {threshold}.")
    cluster, loaded = Cluster(workers, scheduler), load_model(model)
    device = options.pop("device", None)
    if device:
        loaded = loaded.copy()
        loaded.learner.move_to(device)
    # The model knows its time column, and a row is predicted even where that is missing.
    (reading,) = group_options(
        {"timezone": loaded.reading.timezone, **options, "time": None}, Reading
    )
    rows = open_source(source, reading, loaded.redaction)
    read = [field.name for field in loaded.pipeline.encoder.used()] + [loaded.reading.time or ""]
    changed = [n for n in read if rows.redaction.covers(n) and not loaded.redaction.covers(n)]
    loaded.redaction.require_done(changed, "The model")
    names = (find_column(name, rows.columns, rows.name) for name in split_names(keep))
    kept = {name: f"{name} (kept)" for name in names}
    require_not_input(out, rows.paths)
    job = _Job(loaded, kept, threshold, explain)
    with ExitStack() as held:
        if cluster.can_share(rows):
            team = held.enter_context(cluster.team(rows, "Predicting"))
            tables = _some(chain.from_iterable(team.map(job.listed)), rows)
        else:
            tables = job.tables(rows)
        if out is None:
            table = concat(tables)
            return PredictResult(rows.rows, rows.skipped_rows, table)
        write_tables(tables, out)
    if out != "-":
        log.info(f"Wrote {counted(rows.rows, 'prediction')} to {out}.")
    return PredictResult(rows.rows, rows.skipped_rows, None)


@dataclass(frozen=True)
class _Job:
    model: Model
    #: The columns to copy, and the names under which their own text is read.
    kept: dict[str, str]
    threshold: float | None
    explain: int

    def tables(self, source: Source) -> Iterator[pa.Table]:
        model, kept = self.model, self.kept
        for table in model.batches_to_predict(source, kept):
            encoded, learner = model.pipeline.rows(table), model.learner
            made = prediction_columns(learner, learner.scores(encoded), self.threshold)
            if self.explain > 0:
                made["explanation"] = pa.array(learner.explain(encoded, self.explain), pa.string())
            copied = {f"{n}_in" if n in made else n: column_or_nulls(table, kept[n]) for n in kept}
            yield pa.table(copied | made)

    def listed(self, part: Source) -> list[pa.Table]:
        return list(self.tables(part))


def _some(tables: Iterator[pa.Table], source: Source) -> Iterator[pa.Table]:
    """Any part may be empty, but not all of them."""
    yield from tables
    if not source.rows:
        raise InputError(f"There are no rows to read in {source.name}. Check the export.")
