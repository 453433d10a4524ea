"""Writing rows to a file in the format that its name asks for."""

import json
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from eddyline.base.columns import as_text
from eddyline.base.errors import InputError
from eddyline.base.files import PathLike, replacing

# Text that a spreadsheet would run, unless it is a plain number.
_FORMULA, _NUMBER = r"^\s*[=+\-@]", r"^[+-]?[\d.,]+([eE][+-]?\d+)?$"


def write_tables(tables: Iterator[pa.Table], out: PathLike) -> None:
    """`out` is CSV, TSV, JSON Lines or Parquet, perhaps `.gz` or `.zst`; `-` is standard output."""
    if out == "-":
        _write_csv(tables, sys.stdout.buffer, ",")
        sys.stdout.flush()
        return
    suffix = Path(str(out).lower().removesuffix(".gz").removesuffix(".zst")).suffix
    if suffix not in (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet"):
        raise InputError(f"Can't tell what to write as {out}. Use .csv, .tsv, .jsonl or .parquet.")
    with replacing(out) as draft, pa.output_stream(str(draft)) as sink:
        if suffix == ".parquet":
            _write_parquet(tables, sink)
        elif suffix in (".csv", ".tsv"):
            _write_csv(tables, sink, "," if suffix == ".csv" else "\t")
        else:
            for table in tables:
                lines = (json.dumps(row, default=str) + "\n" for row in table.to_pylist())
                sink.write("".join(lines).encode())


def _write_parquet(tables: Iterator[pa.Table], sink: Any) -> None:
    first = next(tables)
    schema = pa.schema(f.with_type(pa.string()) if f.type == pa.null() else f for f in first.schema)
    with pq.ParquetWriter(sink, schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(schema))


def _write_csv(tables: Iterator[pa.Table], sink: Any, delimiter: str) -> None:
    for index, table in enumerate(tables):
        names = _as_inert_text(pa.array(table.schema.names)).to_pylist()
        columns = [as_text(c) if pa.types.is_nested(c.type) else c for c in table.columns]
        columns = [_as_inert_text(c) if c.type == pa.string() else c for c in columns]
        options = pyarrow.csv.WriteOptions(include_header=index == 0, delimiter=delimiter)
        pyarrow.csv.write_csv(pa.table(columns, names=names), sink, options)


def _as_inert_text(text: pa.Array) -> pa.Array:
    formula = pc.match_substring_regex(text, _FORMULA)
    risky = pc.and_not(formula, pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
