"""One pass over one input: its columns picked by name, and each given a plain type."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from eddyline.base.columns import as_array, as_text
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.sources.inputs import UNREADABLE, Input, Skips, excerpt
from eddyline.sources.names import ColumnNames, distinct_names
from eddyline.sources.parsing.cells import CellReader, CellRules
from eddyline.sources.parsing.plain_types import flattened, plain
from eddyline.sources.parsing.times import TIMESTAMP, TimeReader, without_placeholders
from eddyline.sources.sizes import in_batches


@dataclass(frozen=True)
class Request:
    """What a pass delivers."""

    names: ColumnNames
    zone: str
    #: None for all columns.
    columns: set[str] | None
    #: Columns whose own text is wanted, and the name that it goes under.
    verbatim: dict[str, str] = field(default_factory=dict)
    times: dict[str, TimeReader] = field(default_factory=dict)
    #: The source's time column, and whether a row needs a time in it.
    time: str | None = None
    needs_time: bool = False
    redaction: Redaction = NO_REDACTION
    cell_rules: CellRules | None = None

    def wants(self, column: str) -> bool:
        """Whether the column is asked for, under this or its usual spelling."""
        usual = self.names.usual(column)
        return self.columns is None or usual in self.columns


class Scan:
    def __init__(
        self, source: Input, request: Request, skips: Skips, warn: Callable[[str], None]
    ) -> None:
        self._source = source
        self._request = request
        self.skips = skips
        self._warn = warn
        self._readers: dict[str, CellReader] = {}
        #: How many it has read, those without a time included.
        self.rows = 0

    def __iter__(self) -> Iterator[pa.Table]:
        for piece in self.pieces():
            yield from self.read(piece)

    def pieces(self) -> Iterator[Any]:
        return self._source.pieces(self._request.wants, self.skips)

    def read(self, piece: Any) -> Iterator[pa.Table]:
        for given in self._source.tables_of(piece, self._request.wants, self.skips):
            for table in in_batches(self._picked(flattened(given))):
                if len(batch := self._typed(table)):
                    yield batch

    def _picked(self, table: pa.Table) -> pa.Table:
        names = table.schema.names
        if len(set(names)) < len(names):
            names = distinct_names(names, self._source.name)
            table = table.rename_columns(names)
        wanted = [name for name in names if name == UNREADABLE or self._request.wants(name)]
        return table if wanted == names else table.select(wanted)

    def _typed(self, table: pa.Table) -> pa.Table:
        request = self._request
        time = request.time
        given = {
            name: plain(as_array(column), request.zone)
            for name, column in zip(table.schema.names, table.columns, strict=True)
        }
        unreadable = given.pop(UNREADABLE, None)
        given = request.names.respelled(given)
        if time and time not in given:
            given[time] = pa.nulls(len(table))
        columns = {name: self._read(name, values) for name, values in given.items()}
        for name, kept_as in request.verbatim.items():
            if name in given and kept_as != name:
                columns[kept_as] = (columns if request.redaction.covers(name) else given)[name]
        if self.skips.every_row:
            columns[UNREADABLE] = pa.repeat(False, len(table)) if unreadable is None else unreadable
        batch = pa.table(columns) if columns else table.select([])
        if time and request.needs_time and columns[time].null_count:
            self._skip_untimed(columns[time], given)
            batch = batch.filter(columns[time].is_valid())
        self.rows += len(table)
        return batch

    def _read(self, name: str, values: pa.Array) -> pa.Array:
        request = self._request
        if request.redaction and request.redaction.covers(name):
            # Warnings about cells quote them.
            return request.redaction.hashed(self._cells(name, values, lambda _: None, rules=None))
        if name in request.times:
            return request.times[name].read(values)
        if request.verbatim.get(name) == name:
            return values
        if values.type == TIMESTAMP:
            return without_placeholders(values)
        return self._cells(name, values, self._warn, request.cell_rules)

    def _cells(
        self, name: str, values: pa.Array, warn: Callable[[str], None], rules: CellRules | None
    ) -> pa.Array:
        if values.type != pa.string():
            return values
        if name not in self._readers:
            self._readers[name] = CellReader(name, self._source, warn, rules)
        return self._readers[name].read(values)

    def _skip_untimed(self, times: pa.Array, given: dict[str, pa.Array]) -> None:
        rows = np.flatnonzero(times.is_null().to_numpy(zero_copy_only=False))
        each = self.skips.set_aside is not None
        listed = pa.table(given).take(rows if each else rows[:1])
        # As text, since Python has no date for a time that is out of range.
        for place, column in enumerate(listed.schema):
            if column.type == TIMESTAMP or column.name == self._request.time:
                listed = listed.set_column(place, column.name, as_text(listed[place]))
        for row, record in zip(rows, listed.to_pylist(), strict=False):
            cell = record[self._request.time]
            shown = "something else" if self.skips.withheld else excerpt(cell)
            found = f"{shown} for a time" if cell else "no time"
            where = f"row {self.rows + row + 1:,} of {self._source.name} has {found}"
            text = json.dumps(record, default=str).encode()
            self.skips.add(where, 1 if each else len(rows), text)
