"""The folder that a run leaves behind."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from eddyline.base.columns import column_or_nulls
from eddyline.base.errors import InputError
from eddyline.base.files import PathLike
from eddyline.loop.events import Events
from eddyline.loop.loop import Loop
from eddyline.loop.record import Record
from eddyline.models.fit import Fit
from eddyline.models.learner import Scores
from eddyline.models.predictions import prediction_columns

REPORT, MODEL, REPLACED = "report.html", "model.eddy", "replaced-model.eddy"
INCIDENTS, WINDOWS, OPTIONS = "incidents.jsonl", "windows.parquet", "options.json"
PREDICTIONS, CHECKPOINT, WAITING = "predictions", "checkpoint.eddy", "waiting"
_ALL = (REPORT, MODEL, REPLACED, INCIDENTS, WINDOWS, OPTIONS, PREDICTIONS, CHECKPOINT, WAITING)


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.waiting = path, path / WAITING
        self._writer: Any = None
        self._parts = 0

    def write_predictions(self, fit: Fit, events: Events, scores: Scores, keep: list[str]) -> None:
        """A class that comes late adds a column, and so begins a new file."""
        made = prediction_columns(fit.learner, scores)
        if fit.target:
            made["label"] = fit.target.values(events.table)
        copied = [name for name in (fit.encoder.time, *keep) if name and name not in made]
        given = {name: column_or_nulls(events.table, name) for name in copied}
        table = pa.table({"row": events.numbers, **given, **made})
        if self._writer is None or self._writer.schema != table.schema:
            self.close()
            (self.path / PREDICTIONS).mkdir(exist_ok=True)
            part = self.path / PREDICTIONS / f"{self._parts:06}.parquet"
            self._writer = pq.ParquetWriter(part, table.schema, use_dictionary=False)
            self._parts += 1
        self._writer.write_table(table)

    def write_models(self, loop: Loop) -> None:
        model = loop.course.model
        model.save(self.path / MODEL)
        if loop.retraining and loop.retraining.replaced:
            model.with_fit(replace(model.fit, learner=loop.retraining.replaced)).save(
                self.path / REPLACED
            )

    def write_record(self, record: Record, options: dict[str, Any]) -> None:
        lines = (json.dumps(record.incident_facts(i), allow_nan=False) for i in record.incidents)
        (self.path / INCIDENTS).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        (self.path / OPTIONS).write_text(json.dumps(options, indent=2, default=str) + "\n", "utf-8")
        pq.write_table(record.dated_windows(), self.path / WINDOWS)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
            self._writer = None


@contextmanager
def drafting(out: PathLike | None) -> Iterator[RunFolder]:
    """A folder to work in, whose files replace those of `out` if the block succeeds."""
    target = None if out is None else Path(out)
    made = target is not None and not target.exists()
    if target and not made and not (target / OPTIONS).exists():
        for name in (name for name in _ALL if target.is_dir() and (target / name).exists()):
            raise InputError(f"{target / name} isn't from an earlier run. Choose another --out.")
    try:
        if target:
            target.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".eddyline-", dir=target)
    except OSError as error:
        raise InputError(f"Can't write in the folder {out}: {error.strerror}.") from error
    folder = RunFolder(Path(scratch.name))
    try:
        yield folder
        folder.close()
        for name in _ALL if target else ():
            _move(folder.path / name, Path(str(target), name))
    finally:
        folder.close()
        scratch.cleanup()
        if target and made and not any(target.iterdir()):
            target.rmdir()


def _move(new: Path, old: Path) -> None:
    if old.is_dir():
        shutil.rmtree(old)
    if new.exists():
        new.replace(old)
    else:
        old.unlink(missing_ok=True)
