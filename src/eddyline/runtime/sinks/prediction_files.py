"""A run's predictions, as a folder of Parquet files that are whole at every moment."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eddyline.base.arrays import Integers
from eddyline.base.columns import column_or_nulls, concat
from eddyline.base.cores import SecondCore
from eddyline.base.errors import InputError
from eddyline.models.learner import Scores
from eddyline.models.pipeline import Pipeline
from eddyline.models.predictions import MODEL_VERSION, prediction_columns
from eddyline.runtime.sinks.publishing import catch_up, newest, publishing, withdraw

if TYPE_CHECKING:
    from eddyline.loop.events import Events

#: File n holds the rows from n × this on, so the files don't depend on where a run was stopped.
FILE_ROWS = 1 << 16
#: A file is dated by the earliest of its last few rows, so that one stray date doesn't keep it.
_DATING_ROWS = 3


class PredictionFiles:
    def __init__(self, folder: Path, next_row: int) -> None:
        """Go on from `next_row`. What a killed run wrote beyond it is made again."""
        self._folder = folder
        self._number = next_row // FILE_ROWS
        self._open: list[pa.Table] = []
        for path in files_from(folder, next_row):
            if path == self._path(self._number):
                written = _read(path)
                self._open = [written[: int(written["row"].to_numpy().searchsorted(next_row))]]
            if path != self._path(self._number) or not len(self._open[0]):
                withdraw(path)
        self._unwritten = any(map(len, self._open))
        #: Whether the earlier files are known to have the columns of the new ones.
        self._aligned = False
        #: A full file is written on another thread, while the next is filled.
        self._writer = SecondCore("writer")
        self._await_writing: Callable[[], None] = lambda: None

    def add(self, predictions: pa.Table) -> None:
        while len(predictions):
            first = predictions["row"][0].as_py()
            if first // FILE_ROWS != self._number:
                self._begin_writing()
                self._number = first // FILE_ROWS
                self._open = []
            room = FILE_ROWS - first % FILE_ROWS
            self._open.append(predictions[:room])
            self._unwritten = True
            predictions = predictions[room:]

    def write(self) -> None:
        """Show the rows so far, by replacing the last file."""
        self._begin_writing()
        self._await_writing()

    def close(self) -> None:
        self._writer.close()

    def forget(self, until: int, time: str | None) -> None:
        """Delete the files whose rows are all from before a time or, with no `time`, a row."""
        self._await_writing()
        for path in files_from(self._folder, 0)[:-1]:
            column = _read(path, [time or "row"])[0].cast(pa.int64()).to_numpy()
            if column[-_DATING_ROWS:].min() >= until:
                return
            withdraw(path)

    def _begin_writing(self) -> None:
        if self._unwritten:
            self._await_writing()
            self._open = [concat(self._open).combine_chunks()]
            self._unwritten = False
            path = self._path(self._number)
            self._await_writing = self._writer.start(self._publish, self._open[0], path)

    def _publish(self, table: pa.Table, path: Path) -> None:
        _write(table, path)
        self._align(table.schema)
        catch_up(self._folder)

    def _align(self, schema: pa.Schema) -> None:
        """Files of format version 1 gain `model_version`, so that the folder reads as one table."""
        if self._aligned or MODEL_VERSION not in schema.names:
            return
        self._aligned = True
        earlier = files_from(self._folder, 0)[:-1]
        if earlier and not _read(earlier[0], [MODEL_VERSION]).num_columns:
            for path in reversed(earlier):  # the oldest last, since it says whether all are done
                if MODEL_VERSION not in (older := _read(path)).schema.names:
                    unknown = pa.nulls(len(older), pa.int32())
                    _write(older.append_column(MODEL_VERSION, unknown), path)

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:08}.parquet"


def _read(path: Path, columns: list[str] | None = None) -> pa.Table:
    try:
        with pq.ParquetFile(newest(path)) as file:
            return file.read(columns)
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path} is damaged. Put a copy back, delete it to go on without its rows, or add "
            "--restart to start the folder afresh."
        ) from error


def _write(table: pa.Table, path: Path) -> None:
    """Rows and times rise in small steps, so they are stored as those, and can be searched."""
    times = (field.name for field in table.schema if pa.types.is_timestamp(field.type))
    ordered = [name for name in ("row", MODEL_VERSION, *times) if name in table.schema.names]
    steps = dict.fromkeys(ordered, "DELTA_BINARY_PACKED")
    with publishing(path) as draft:
        pq.write_table(
            table, draft, use_dictionary=False, column_encoding=steps, write_statistics=ordered
        )


def files_from(folder: Path, row: int) -> list[Path]:
    """The file that holds `row`, and those after it."""
    files = sorted(folder.glob(f"{'[0-9]' * 8}.parquet"))
    return [path for path in files if int(path.stem) >= row // FILE_ROWS]


def prediction_table(
    pipeline: Pipeline,
    events: "Events",
    scores: Scores,
    keep: list[str],
    version: int | Integers | None = None,
) -> pa.Table:
    """A row for each event. `version` is the model's, for all of them or for each."""
    made = prediction_columns(pipeline.learner, scores)
    if pipeline.target:
        made["label"] = pipeline.target.values(events.table)
    if version is not None:
        made[MODEL_VERSION] = pa.array(np.full(len(scores), version, np.int32))
    copied = [
        name for name in (pipeline.encoder.time, *keep) if name and name not in (*made, "row")
    ]
    given = {name: column_or_nulls(events.table, name) for name in copied}
    return pa.table({"row": events.numbers, **given, **made})
