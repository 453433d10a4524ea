"""One pass over one input: its columns picked by name, and each given a plain type."""

import json
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from eddyline.base.columns import as_array, as_text, match_column
from eddyline.base.redaction import NO_REDACTION, Redaction
from eddyline.sources.formats.csv_layout import distinct_names
from eddyline.sources.inputs import BATCH_ROWS, Input, Skips, check_width, excerpt
from eddyline.sources.parsing.cells import CellReader, tidy
from eddyline.sources.parsing.plain_types import flattened, plain
from eddyline.sources.parsing.times import TimeReader


class Names:
    """The columns of a source. Each keeps the spelling that it was first seen or asked for with."""

    def __init__(self, first: Iterable[str], where: str) -> None:
        self._known = dict.fromkeys(first)
        self._by_key = {name.strip().casefold(): name for name in self._known}
        self._where = where

    def of(self, name: str, beside: Container[str] = ()) -> str:
        """The usual spelling of a column, unless one `beside` it already has that spelling."""
        if name in self._known:
            return name
        usual = self._by_key.setdefault(name.strip().casefold(), name)
        check_width(len(self._by_key), self._where)
        return name if usual in beside else usual

    def meant_by(self, name: str) -> str:
        """The column that a user means, whether it has been seen yet or not."""
        return name if name in self._known else match_column(name, self._known) or self.of(name)


@dataclass(frozen=True)
class Request:
    """What a pass delivers."""

    names: Names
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

    def wants(self, column: str) -> bool:
        return self.columns is None or column in self.columns


class Scan:
    def __init__(
        self, source: Input, request: Request, skips: Skips, warn: Callable[[str], None]
    ) -> None:
        self._source = source
        self._request = request
        self._skips = skips
        self._warn = warn
        self._readers: dict[str, CellReader] = {}
        self._rows = 0

    def __iter__(self) -> Iterator[pa.Table]:
        request = self._request
        for given in self._source.tables(lambda n: request.wants(request.names.of(n)), self._skips):
            table = self._renamed(flattened(given))
            for start in range(0, len(table), BATCH_ROWS):
                if len(batch := self._typed(table.slice(start, BATCH_ROWS))):
                    yield batch

    def _renamed(self, table: pa.Table) -> pa.Table:
        given = table.schema.names
        present = set(given)
        names = given if len(present) == len(given) else distinct_names(given, self._source.name)
        names = [self._request.names.of(name, present) for name in names]
        return table if names == given else table.rename_columns(names)

    def _typed(self, table: pa.Table) -> pa.Table:
        request, time = self._request, self._request.time
        given = {
            name: plain(as_array(column), request.zone)
            for name, column in zip(table.schema.names, table.columns, strict=True)
            if request.wants(name)
        }
        if time and time not in given:
            given[time] = pa.nulls(len(table))
        columns = {name: self._read(name, values) for name, values in given.items()}
        for name, kept_as in request.verbatim.items():
            if name in given and kept_as != name:
                columns[kept_as] = (columns if request.redaction.covers(name) else given)[name]
        batch = pa.table(columns) if columns else table.select([])
        if time and request.needs_time and columns[time].null_count:
            self._skip_untimed(columns[time], given)
            batch = batch.filter(columns[time].is_valid())
        self._rows += len(table)
        return batch

    def _read(self, name: str, values: pa.Array) -> pa.Array:
        request = self._request
        if request.redaction and request.redaction.covers(name):
            # Warnings about cells quote them.
            return request.redaction.hashed(self._cells(name, values, warn=lambda _: None))
        if name in request.times:
            return request.times[name].read(tidy(values) if values.type == pa.string() else values)
        if request.verbatim.get(name) == name:
            return values
        return self._cells(name, values, self._warn)

    def _cells(self, name: str, values: pa.Array, warn: Callable[[str], None]) -> pa.Array:
        if values.type != pa.string():
            return values
        if not self._source.textual:
            return tidy(values)
        if name not in self._readers:
            self._readers[name] = CellReader(name, self._source, warn)
        return self._readers[name].read(values)

    def _skip_untimed(self, times: pa.Array, given: dict[str, pa.Array]) -> None:
        rows = np.flatnonzero(times.is_null().to_numpy(zero_copy_only=False))
        each = self._skips.set_aside is not None
        listed = pa.table(given).take(rows if each else rows[:1])
        cells = as_text(listed[self._request.time]).to_pylist()
        for row, cell, record in zip(rows, cells, listed.to_pylist(), strict=False):
            shown = "something else" if self._skips.withheld else excerpt(cell)
            found = f"{shown} for a time" if cell else "no time"
            place = f"row {self._rows + row + 1:,} of {self._source.name} has {found}"
            text = json.dumps(record, default=str).encode()
            self._skips.add(place, 1 if each else len(rows), text)
