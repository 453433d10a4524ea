"""A run's predictions, as a folder of Parquet files that are whole at every moment."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from eddyline.base.columns import column_or_nulls, concat
from eddyline.base.files import replacing
from eddyline.loop.events import Events
from eddyline.models.learner import Scores
from eddyline.models.pipeline import Pipeline
from eddyline.models.predictions import prediction_columns

#: File n holds the rows from n × this on, so the files don't depend on where a run was stopped.
FILE_ROWS = 1 << 16


class PredictionFiles:
    def __init__(self, folder: Path, next_row: int) -> None:
        """Go on from `next_row`. What a killed run wrote beyond it is made again."""
        self._folder, self._number = folder, next_row // FILE_ROWS
        self._open: list[pa.Table] = []
        for path in files_from(folder, next_row):
            if path == self._path(self._number):
                written = pq.ParquetFile(path).read()
                self._open = [written[: int(written["row"].to_numpy().searchsorted(next_row))]]
            if path != self._path(self._number) or not len(self._open[0]):
                path.unlink()
        self._unwritten = any(map(len, self._open))

    def add(self, predictions: pa.Table) -> None:
        while len(predictions):
            first = predictions["row"][0].as_py()
            if first // FILE_ROWS != self._number:
                self.write()
                self._number, self._open = first // FILE_ROWS, []
            room = FILE_ROWS - first % FILE_ROWS
            self._open.append(predictions[:room])
            self._unwritten, predictions = True, predictions[room:]

    def write(self) -> None:
        """Show the rows so far, by replacing the last file."""
        if self._unwritten:
            self._open = [concat(self._open).combine_chunks()]
            with replacing(self._path(self._number)) as draft:
                _write(self._open[0], draft)
            self._unwritten = False

    def forget(self, until: int, time: str | None) -> None:
        """Delete the files whose rows are all from before a time or, with no `time`, a row."""
        for path in files_from(self._folder, 0)[:-1]:
            column = pq.ParquetFile(path).read([time or "row"])[0].cast(pa.int64()).to_numpy()
            if column[-3:].min() >= until:  # of three, so that one stray date doesn't keep them all
                return
            path.unlink()

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:08}.parquet"


def _write(table: pa.Table, path: Path) -> None:
    """Rows and times rise in small steps, so they are stored as those, and can be searched."""
    ordered = ["row", *(field.name for field in table.schema if pa.types.is_timestamp(field.type))]
    steps = dict.fromkeys(ordered, "DELTA_BINARY_PACKED")
    pq.write_table(
        table, path, use_dictionary=False, column_encoding=steps, write_statistics=ordered
    )


def files_from(folder: Path, row: int) -> list[Path]:
    """The file that holds `row`, and those after it."""
    files = sorted(folder.glob(f"{'[0-9]' * 8}.parquet"))
    return [path for path in files if int(path.stem) >= row // FILE_ROWS]


def prediction_table(
    pipeline: Pipeline, events: Events, scores: Scores, keep: list[str]
) -> pa.Table:
    made = prediction_columns(pipeline.learner, scores)
    if pipeline.target:
        made["label"] = pipeline.target.values(events.table)
    copied = [
        name for name in (pipeline.encoder.time, *keep) if name and name not in (*made, "row")
    ]
    given = {name: column_or_nulls(events.table, name) for name in copied}
    return pa.table({"row": events.numbers, **given, **made})
