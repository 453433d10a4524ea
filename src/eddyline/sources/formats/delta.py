"""Delta Lake tables. The log says which Parquet files and rows are current, and what they hold."""

import json
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from eddyline.base.errors import InputError, import_extra
from eddyline.sources.formats.parquet import Parquet
from eddyline.sources.inputs import Input, Skips, Wanted
from eddyline.sources.parsing.plain_types import flattened
from eddyline.sources.volumes import File, Volume

DELTA_LOG = "_delta_log"

_NANOSECONDS_A_MILLISECOND = 1_000_000


class LogEntry(NamedTuple):
    """What the log says of one file."""

    #: The table's columns, by the names that they have in its files.
    columns: dict[str, str]
    #: Which of the file's first rows are not deleted. Any further rows are all current.
    kept: pa.BooleanArray | None


class DeltaFile(Input):
    def __init__(self, file: File) -> None:
        self._parquet = Parquet(file)
        self._entry: LogEntry = file.delta
        self.name = self._parquet.name
        self.columns = list(self._entry.columns.values())

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        columns, kept = self._entry
        stored = {name for name, column in columns.items() if wanted(column)}
        done = 0
        for table in map(flattened, self._parquet.tables(stored.__contains__, skips)):
            self.share = self._parquet.share
            rows = len(table)
            if kept is not None and done < len(kept):
                known = kept.slice(done, rows)
                table = table.filter(pa.concat_arrays([known, pa.repeat(True, rows - len(known))]))
            done += rows
            present = [name for name in table.schema.names if name in stored]
            table = table.select(present)
            yield table.rename_columns([columns[name] for name in present]) if present else table


def current_files(volume: Volume, folder: PurePath) -> list[File]:
    """The files of the latest version of the table in `folder`."""
    deltalake = import_extra("deltalake", "delta")
    address = volume.address(folder)
    try:
        table = deltalake.DeltaTable(address, storage_options=volume.delta_options())
        added = pa.table(table.get_add_actions(flatten=False))
        deletions = _deletions(table)
    except (deltalake.exceptions.DeltaError, OSError) as error:
        raise volume.failure(folder / DELTA_LOG, error) from None
    if not len(added):
        raise InputError(f"The Delta table {address} has no rows.")
    names = dict(_stored_names(json.loads(table.schema().to_json())["fields"]))
    partitions = table.metadata().partition_columns
    columns = {stored: name for stored, name in names.items() if name not in partitions}
    facts = {"path", "size_bytes", "modification_time", "partition"} & set(added.schema.names)
    files = []
    for action in added.select(facts).to_pylist():
        if ":/" in action["path"]:
            raise InputError(f"The Delta table {address} is a shallow clone. Give the original.")
        relative = unquote(action["path"])
        values = (action.get("partition") or {}).items()
        file = File(
            volume,
            folder / relative,
            size=action["size_bytes"],
            modified=action["modification_time"] * _NANOSECONDS_A_MILLISECOND,
            partition=tuple((names.get(name, name), value) for name, value in values),
            delta=LogEntry(columns, deletions.pop(relative, None)),
        )
        files.append(file)
    if deletions:
        raise InputError(f"The Delta table {address} deletes rows of a file that it doesn't list.")
    return files


def _deletions(table: Any) -> dict[str, pa.BooleanArray]:
    """For the files that have a deletion vector, by their path in the table, the rows that stay."""
    if "deletionVectors" not in (table.protocol().reader_features or ()):
        return {}
    root = unquote(table.table_uri).rstrip("/") + "/"
    return {
        unquote(uri.as_py()).removeprefix(root): kept.values
        for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors())
        for uri, kept in zip(batch["filepath"], batch["selection_vector"], strict=True)
    }


def _stored_names(fields: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    """Each column's dotted name in the files, and in the table. They differ once one is renamed."""
    for field in fields:
        name = field["name"]
        stored = field["metadata"].get("delta.columnMapping.physicalName", name)
        if isinstance(field["type"], dict) and field["type"]["type"] == "struct":
            for inner_stored, inner in _stored_names(field["type"]["fields"]):
                yield f"{stored}.{inner_stored}", f"{name}.{inner}"
        else:
            yield stored, name
