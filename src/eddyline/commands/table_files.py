"""Writing rows to a file in the format that its name asks for."""

import csv
import io
import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from eddyline.base.columns import as_text, concat
from eddyline.base.errors import InputError, log
from eddyline.base.files import FileKind, PathLike, drafting, explaining_failure, replacing
from eddyline.sources.zones import iso_text

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_DELIMITERS, ".jsonl", ".ndjson", ".parquet")
#: Text that a spreadsheet would run, unless it is a plain number.
_FORMULA = r"^\s*[=+\-@]"
_NUMBER = r"^[+-]?[\d.,]+([eE][+-]?\d+)?$"
#: What a terminal would obey, other than a tab or a new line.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
#: Enough for a header with a column for each of the most classes that a model takes.
_LONGEST_FIRST_LINE = 4 << 20


def table_file(description: str, has_our_columns: Callable[[list[str]], bool]) -> FileKind:
    """The kind of file that is written just as `write_tables` writes, and has such columns."""

    def recognises(path: Path) -> bool:
        with suppress(pa.ArrowException, OSError, ValueError, TypeError, csv.Error, RecursionError):
            names = _columns_if_ours(path)
            return bool(names) and has_our_columns(names)
        return False

    return FileKind(description, recognises)


def write_tables(
    tables: Iterator[pa.Table],
    out: PathLike,
    kind: FileKind | None = None,
    *,
    verbatim: bool = False,
) -> None:
    """`out` is CSV, TSV, JSON Lines or Parquet, perhaps `.gz` or `.zst`; `-` is standard output.

    It replaces only a file of this `kind`: by default, one with the columns of the first table.
    `verbatim` leaves text in CSV as it is, even where a spreadsheet would take it for a formula.
    """
    if out == "-":
        _print(_as_csv(tables, ",", verbatim))
        return
    suffix = _suffix(out)
    if suffix not in _SUFFIXES:
        raise InputError(f"Can't tell what to write as {out}. Use .csv, .tsv, .jsonl or .parquet.")
    first = next(tables)
    tables = chain([first], tables)
    kind = kind or table_file("an earlier copy of these rows", first.schema.names.__eq__)
    with replacing(out, kind) as draft:
        if suffix == ".parquet":
            _write_parquet(tables, draft)
            return
        delimiter = _DELIMITERS.get(suffix)
        pieces = _as_csv(tables, delimiter, verbatim) if delimiter else map(_as_json_lines, tables)
        with pa.output_stream(str(draft)) as sink:
            for piece in pieces:
                sink.write(piece)


def joined(tables: Iterable[pa.Table]) -> pa.Table:
    """One table, in which a column whose type changes along the way has one that holds it all."""
    parts = list(tables)
    schema = _shared_schema(part.schema for part in parts)
    return pa.concat_tables(_as(schema, part) for part in parts)


def _suffix(path: PathLike) -> str:
    return Path(str(path).lower().removesuffix(".gz").removesuffix(".zst")).suffix


def _columns_if_ours(path: Path) -> list[str]:
    """A file's columns, or none if its start isn't byte for byte what we would write."""
    with pa.input_stream(str(path)) as stream:
        if _suffix(path) == ".parquet":
            schema = pq.read_schema(stream if stream.seekable() else pa.BufferReader(stream.read()))
            return [] if schema.metadata else schema.names
        line = stream.read(_LONGEST_FIRST_LINE).partition(b"\n")[0] + b"\n"
    if delimiter := _DELIMITERS.get(_suffix(path)):
        names = next(csv.reader([line.decode()], delimiter=delimiter))
        header = pa.table([pa.nulls(0)] * len(names), names)
        return names if line == _csv_bytes(header, delimiter, include_header=True) else []
    row = dict(json.loads(line))
    return list(row) if line == f"{json.dumps(row)}\n".encode() else []


def _print(pieces: Iterator[bytes]) -> None:
    for piece in pieces:
        if sys.stdout.isatty():
            text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], piece.decode(errors="replace"))
            piece = text.encode()
        with explaining_failure("the output"):
            sys.stdout.buffer.write(piece)
            sys.stdout.flush()


def _write_parquet(tables: Iterator[pa.Table], path: Path) -> None:
    """A file has one schema. When a table doesn't fit it, the rows so far are written again."""
    misfit = _write_while_fitting(tables, path, None)
    while misfit is not None:
        with drafting(path) as earlier:
            with pa.input_stream(str(path)) as written, earlier.open("wb") as uncompressed:
                shutil.copyfileobj(written, uncompressed)
            with pq.ParquetFile(earlier) as file:
                again = (pa.Table.from_batches([batch]) for batch in file.iter_batches())
                schema = _shared_schema([file.schema_arrow, misfit.schema])
                misfit = _write_while_fitting(chain(again, [misfit], tables), path, schema)


def _write_while_fitting(
    tables: Iterator[pa.Table], path: Path, schema: pa.Schema | None
) -> pa.Table | None:
    """Returns the first table that the schema can't hold, if there is one."""
    first = next(tables)
    schema = schema or first.schema
    with pa.output_stream(str(path)) as sink, pq.ParquetWriter(sink, schema) as writer:
        for table in chain([first], tables):
            if table.schema != schema and _shared_schema([schema, table.schema]) != schema:
                return table
            writer.write_table(_as(schema, table))
    return None


def _shared_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    rows = (
        pa.table([pa.nulls(1, field.type) for field in schema], schema.names)
        for schema in dict.fromkeys(schemas)
    )
    return concat(rows).schema


def _as(schema: pa.Schema, table: pa.Table) -> pa.Table:
    def converted(column: pa.ChunkedArray, wanted: pa.DataType) -> Any:
        if column.type == wanted:
            return column
        return as_text(column) if wanted == pa.string() else column.cast(wanted, safe=False)

    return pa.table(list(map(converted, table.columns, schema.types)), schema=schema)


def _as_json_lines(table: pa.Table) -> bytes:
    columns = [
        pc.if_else(pc.is_finite(column), column, None)
        if pa.types.is_floating(column.type)
        else column
        for column in table.columns
    ]
    rows = pa.table(columns, table.schema.names).to_pylist()
    return "".join(json.dumps(row, default=str) + "\n" for row in rows).encode()


def _as_csv(tables: Iterator[pa.Table], delimiter: str, verbatim: bool) -> Iterator[bytes]:
    noted = False
    for index, table in enumerate(tables):
        texts = [pa.array(table.schema.names), *map(_printable, table.columns)]
        names, *columns = safe = texts if verbatim else list(map(_as_inert_text, texts))
        if not noted and any(now is not was for now, was in zip(safe, texts, strict=True)):
            noted = True
            log.info(
                "Text that a spreadsheet would run as a formula has a ' before it. To have it as "
                "it was written, add --verbatim, or write Parquet or JSON Lines."
            )
        piece = _csv_bytes(
            pa.table(columns, names.to_pylist()), delimiter, include_header=not index
        )
        if len(columns) == 1 and columns[0].null_count:  # readers would skip a blank line
            piece = re.sub(rb"(?m)^\n", b'""\n', piece)
        yield piece


def _csv_bytes(table: pa.Table, delimiter: str, *, include_header: bool) -> bytes:
    written = io.BytesIO()
    options = pyarrow.csv.WriteOptions(include_header=include_header, delimiter=delimiter)
    pyarrow.csv.write_csv(table, written, options)
    return written.getvalue()


def _printable(column: pa.ChunkedArray) -> Any:
    if pa.types.is_timestamp(column.type) and column.type.tz:  # Arrow would need a zone database
        return pc.replace_substring(iso_text(column), "T", " ")
    return as_text(column) if pa.types.is_nested(column.type) else column


def _as_inert_text(column: Any) -> Any:
    """The same object, if there is nothing in it to change."""
    if column.type != pa.string():
        return column
    formula = pc.match_substring_regex(column, _FORMULA)
    if not pc.any(formula).as_py():
        return column
    risky = pc.and_not(formula, pc.match_substring_regex(column, _NUMBER))
    if not pc.any(risky).as_py():
        return column
    return pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)
