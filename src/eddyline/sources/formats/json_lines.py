"""JSON Lines, and a JSON array of objects."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from eddyline.base.columns import as_array
from eddyline.base.errors import InputError
from eddyline.base.units import format_bytes
from eddyline.sources.inputs import MAX_LINE_BYTES, Skips, Wanted, check_width, too_deep
from eddyline.sources.parsing.plain_types import flattened, table_of_records
from eddyline.sources.streams import Block, LineInput, Lines, count_lines

#: This many lines make a table at a time, which bounds one whose every row has new keys.
_STRIDE = 1000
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
        records = self._records(start.encode().split(b"\n", _STRIDE)[:_STRIDE], 1, skips)
        if not records:
            raise InputError(f"{self.name} has no JSON objects. Give one a line. {skips}")
        self.columns = table_of_records(records, self.name).schema.names
        self._schema = schema_of(records)

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        schema, keys = self._schema, set[str]()
        for block in self.blocks():
            if (table := read_quickly(block, schema)) is not None:
                yield table
                continue
            records, learned = self._records(block.data.split(b"\n"), block.first_line, skips), None
            keys.update(*records)
            check_width(len(keys), self.name)  # now, since each stride of new keys is slow
            for start in range(0, len(records), _STRIDE):
                yield table_of_records(records[start : start + _STRIDE], self.name)
                learned = schema_of(records[start : start + _STRIDE], learned or schema)
            schema = learned

    def _records(self, lines: list[bytes], first_line: int, skips: Skips) -> list[Record]:
        records = []
        for line, text in enumerate(lines, first_line):
            try:
                record = json.loads(text)
            except ValueError:
                record = None
            except RecursionError as error:
                raise too_deep(f"Line {line:,} of {self.name}") from error
            if isinstance(record, dict):
                records.append(record)
            elif text.strip():
                skips.add(f"line {line:,} of {self.name} isn't a JSON object", text=text)
        return records


class JsonDocument(LineInput):
    """An array of objects, or one object on several lines. It is parsed whole, so it is bounded."""

    textual = True
    decimal_mark = "."

    def __init__(self, lines: Lines) -> None:
        super().__init__(lines)
        self._data = bytearray()
        for block in self.blocks():
            self._data += block.data
            if len(self._data) > MAX_LINE_BYTES:
                raise self._refusal(f"is one JSON value of over {format_bytes(MAX_LINE_BYTES)}")
        self.repeatable = True
        self.columns = next(self.tables(bool, Skips())).schema.names

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        try:
            document = json.loads(self._data)
        except ValueError as error:
            raise self._refusal(f"isn't valid JSON ({error})") from error
        except RecursionError as error:
            raise too_deep(self.name) from error
        records = document if isinstance(document, list) else [document]
        if not records or not all(isinstance(record, dict) for record in records):
            raise self._refusal("isn't a list of JSON objects")
        for start in range(0, len(records), _STRIDE):
            yield table_of_records(records[start : start + _STRIDE], self.name)

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self.name} {cause}. Give one object a line, as jq -c '.[]' does.")


def open_json(lines: Lines, start: str) -> LineInput:
    return JsonDocument(lines) if _DOCUMENT.match(start) else JsonLines(lines, start)


def schema_of(records: list[Record], known: pa.Schema | None = None) -> pa.Schema | None:
    """The types that fit `records` and, where they can, also what was seen before."""
    try:
        schema = pa.schema(pa.infer_type(records) if records else [])
    except (pa.ArrowException, UnicodeError):
        return None
    with contextlib.suppress(pa.ArrowException):
        schema = pa.unify_schemas([known or schema, schema], promote_options="permissive")
    return schema if len(str(pa.struct(schema))) < 20 * _STRIDE else None


def read_quickly(block: Block, schema: pa.Schema | None) -> pa.Table | None:
    """The block as Arrow reads it, or None where Python might read it differently."""
    if not schema or not block.data.startswith(b"{"):
        return None
    lines = count_lines(block.data)
    if lines * len(schema) > 4 * len(block.data):  # nearly all cells would be null
        return None
    try:
        table = pyarrow.json.read_json(
            pa.py_buffer(block.data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
    except pa.ArrowException:
        return None
    table = flattened(table)
    floats = (as_array(column) for column in table.itercolumns() if column.type == pa.float64())
    rounded = any((pc.max(pc.abs(column)).as_py() or 0) >= 2**53 for column in floats)
    repeated = len(set(table.schema.names)) < table.num_columns
    return None if rounded or repeated or len(table) != lines else table
