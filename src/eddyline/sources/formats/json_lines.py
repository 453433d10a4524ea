"""JSON Lines, and a JSON array of objects."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from eddyline.base.columns import as_array
from eddyline.base.errors import InputError
from eddyline.base.units import format_bytes
from eddyline.sources.formats.json_cells import read_alike
from eddyline.sources.formats.json_keys import KeyCensus
from eddyline.sources.inputs import (
    MAX_COLUMNS,
    MAX_LINE_BYTES,
    MAX_NESTING,
    Input,
    Skips,
    Wanted,
    too_deep,
)
from eddyline.sources.lines import LineInput, Lines, count_lines
from eddyline.sources.names import distinct_columns
from eddyline.sources.parsing.plain_types import flattened, table_of_records
from eddyline.sources.streams import Block

#: This many lines make a table at a time, which bounds one whose every row has new keys.
_STRIDE = 1000
#: A schema whose description is longer than this has about a key for each line, so it won't last.
_LONGEST_SCHEMA = 20 * _STRIDE
#: Arrow makes a cell for every key in every line. Past this many a byte, nearly all are null.
_MOST_CELLS_A_BYTE = 4
#: From here on, floats no longer hold every integer.
_LARGEST_EXACT = 2**53
_DOCUMENT = re.compile(r"\s*(\[\s*(\{|\]|$)|\{[ \t\r]*\n)")

Record = dict[str, Any]


class JsonLines(LineInput):
    """One object a line.

    Arrow is several times faster than Python, but guesses types and gives up at one bad line. So
    Python reads a stretch of lines, and Arrow then reads the blocks that fit the types found there.
    """

    textual = True
    decimal_mark = "."

    def __init__(self, lines: Lines, start: str) -> None:
        super().__init__(lines)
        skips = Skips()
        first_lines = start.encode().split(b"\n", _STRIDE)[:_STRIDE]
        records = [r for r in self._records(first_lines, 1, skips) if r is not None]
        if not records:
            raise InputError(f"{self.name} has no JSON objects. Give one a line. {skips}")
        self.columns = columns_of_records(records, self.name)
        self._schema = schema_of(records)
        self._keys = KeyCensus(self.name)

    def parse(self, block: Block, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        if (table := read_quickly(block, self._schema)) is not None:
            yield table
            return
        found = self._records(block.data.split(b"\n"), block.first_line, skips)
        self._keys.check(list(filter(None, found)), wanted)
        learned = None
        for start in range(0, len(found), _STRIDE):
            stride = found[start : start + _STRIDE]
            records = [record for record in stride if record is not None]
            unreadable = np.array([record is None for record in stride])
            yield skips.in_place(table_of_records(records, self.name), unreadable)
            learned = schema_of(records, learned or self._schema)
        self._schema = learned

    def _records(self, lines: list[bytes], first_line: int, skips: Skips) -> list[Record | None]:
        """For each line that isn't blank, its object or None."""
        records: list[Record | None] = []
        for line, text in enumerate(lines, first_line):
            if not text.strip():
                continue
            record = self._record(text, line)
            if isinstance(record, str):
                skips.add(f"line {line:,} of {self.name} {record}", text=text)
            records.append(None if isinstance(record, str) else record)
        return records

    def _record(self, text: bytes, line: int) -> Record | str:
        """A line's object, or what is wrong with it."""
        try:
            record = json.loads(text)
        except ValueError:
            record = None
        except RecursionError as error:
            if self.repeatable:
                raise too_deep(f"Line {line:,} of {self.name}") from error
            return f"is past a limit: {too_deep('it')}".rstrip(".")
        if not isinstance(record, dict):
            return "isn't a JSON object"
        if not self.repeatable and _may_pass_limits(text):
            try:
                table_of_records([record], "it")
            except InputError as error:
                return f"is past a limit: {error}".rstrip(".")
        return record


class JsonDocument(Input):
    """An array of objects, or one object on several lines. It is parsed whole, so it is bounded."""

    textual = True
    decimal_mark = "."

    def __init__(self, lines: Lines) -> None:
        self.name = lines.stream.name
        self._data = bytearray()
        for block in lines.blocks():
            self._data += block.data
            if len(self._data) > MAX_LINE_BYTES:
                raise self._refusal(f"is one JSON value of over {format_bytes(MAX_LINE_BYTES)}")
        self.columns = columns_of_records(self._records()[:_STRIDE], self.name)

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        records = self._records()
        KeyCensus(self.name).check(records, wanted)
        for start in range(0, len(records), _STRIDE):
            yield table_of_records(records[start : start + _STRIDE], self.name)

    def _records(self) -> list[Record]:
        try:
            document = json.loads(self._data)
        except ValueError as error:
            raise self._refusal(f"isn't valid JSON ({error})") from error
        except RecursionError as error:
            raise too_deep(self.name) from error
        records = document if isinstance(document, list) else [document]
        if not records or not all(isinstance(record, dict) for record in records):
            raise self._refusal("isn't a list of JSON objects")
        return records

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self.name} {cause}. Give one object a line, as jq -c '.[]' does.")


def open_json(lines: Lines, start: str) -> Input:
    return JsonDocument(lines) if _DOCUMENT.match(start) else JsonLines(lines, start)


def columns_of_records(records: list[Record], name: str) -> list[str]:
    return distinct_columns(table_of_records(records, name))


def schema_of(records: list[Record], known: pa.Schema | None = None) -> pa.Schema | None:
    """The types that fit `records` and, where they can, also what was seen before."""
    try:
        schema = pa.schema(pa.infer_type(records) if records else [])
    except (pa.ArrowException, UnicodeError):
        return None
    with contextlib.suppress(pa.ArrowException):
        schema = pa.unify_schemas([known or schema, schema], promote_options="permissive")
    return schema if len(str(pa.struct(schema))) < _LONGEST_SCHEMA else None


def read_quickly(block: Block, schema: pa.Schema | None) -> pa.Table | None:
    """The block as Arrow reads it, or None where Python might read it differently."""
    if not schema or not block.data.startswith(b"{"):
        return None
    lines = count_lines(block.data)
    if lines * len(schema) > _MOST_CELLS_A_BYTE * len(block.data):
        return None
    leaves = flattened(schema.empty_table()).schema
    if len(set(leaves.names)) < len(leaves):
        return None
    table = read_alike(block.data, lines, leaves) or read_by_arrow(block.data, schema)
    if table is None or len(table) != lines:
        return None
    floats = (as_array(column) for column in table.itercolumns() if column.type == pa.float64())
    rounded = any((pc.max(pc.abs(column)).as_py() or 0) >= _LARGEST_EXACT for column in floats)
    return None if rounded else table


def read_by_arrow(data: bytes, schema: pa.Schema) -> pa.Table | None:
    """None if a line isn't JSON, or doesn't fit the schema."""
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    parsing = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    try:
        return flattened(pyarrow.json.read_json(pa.py_buffer(data), reading, parsing))
    except pa.ArrowException:
        return None


def _may_pass_limits(text: bytes) -> bool:
    return text.count(b"{") + text.count(b"[") > MAX_NESTING or len(text) > MAX_COLUMNS
