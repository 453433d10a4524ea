"""One pass over one input: its columns picked by name, and each given a plain type."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from eddyline.base.columns import as_array, match_column
from eddyline.sources.cells import CellReader, tidy
from eddyline.sources.inputs import BATCH_ROWS, Input, Skips, check_width, excerpt
from eddyline.sources.layout import distinct_names
from eddyline.sources.plain_types import flattened, plain
from eddyline.sources.times import TIMESTAMP, TimeReader


class Names:
    """The columns of a source. Each keeps the spelling that it was first seen with."""

    def __init__(self, first: Iterable[str], where: str) -> None:
        self._known = dict.fromkeys(first)
        self._by_key = {_key(name): name for name in self._known}
        self._where = where

    def of(self, name: str, beside: Iterable[str] = ()) -> str:
        """The usual spelling of `name`, unless a column `beside` it already has that spelling."""
        if name in self._known:
            return name
        usual = self._by_key.setdefault(_key(name), name)
        check_width(len(self._by_key), self._where)
        return name if usual in beside else usual

    def asked_for(self, names: Iterable[str]) -> set[str]:
        """The columns that the user's `names` mean, whether they have been seen yet or not."""
        return {
            n if n in self._known else match_column(n, self._known) or self.of(n) for n in names
        }


@dataclass(frozen=True)
class Request:
    """What a pass delivers."""

    names: Names
    #: None for all columns.
    columns: set[str] | None
    verbatim: set[str]
    times: dict[str, TimeReader]
    zone: str
    #: The source's time column, and whether a row needs a time in it.
    time: str | None = None
    needs_time: bool = False

    def wants(self, column: str) -> bool:
        return self.columns is None or column in self.columns


def scan(
    source: Input, request: Request, skips: Skips, warn: Callable[[str], None]
) -> Iterator[pa.Table]:
    readers: dict[str, CellReader] = {}

    def typed(name: str, array: pa.Array) -> pa.Array:
        if array.type != pa.string() or (name in request.verbatim and name not in request.times):
            return array
        if source.textual and name not in request.times:
            if name not in readers:
                readers[name] = CellReader(name, source, warn)
            return readers[name].read(array)
        return tidy(array)

    rows = 0
    for given in source.tables(lambda name: request.wants(request.names.of(name)), skips):
        given = flattened(given)
        names = given.schema.names
        if len(set(names)) < len(names):
            names = distinct_names(names, source.name)
        names = [request.names.of(name, names) for name in names]
        for start in range(0, len(given), BATCH_ROWS):
            part = given.slice(start, BATCH_ROWS)
            columns = {
                name: typed(name, plain(as_array(part.column(place)), request.zone))
                for place, name in enumerate(names)
                if request.wants(name)
            }
            if request.time and request.time not in columns:
                columns[request.time] = pa.nulls(len(part), TIMESTAMP)
            times = {
                n: reader.read(columns[n]) for n, reader in request.times.items() if n in columns
            }
            table = pa.table(columns | times) if columns else part.select([])
            if request.time and request.needs_time and times[request.time].null_count:
                timed = times[request.time].is_valid()
                first = timed.index(False).as_py()
                cell = columns[request.time][first]
                has = f"{excerpt(cell)} for a time" if cell.is_valid else "no time"
                place = f"row {rows + first + 1:,} of {source.name} has {has}"
                skips.add(place, times[request.time].null_count)
                table = table.filter(timed)
            rows += len(part)
            if len(table):
                yield table


def _key(name: str) -> str:
    return name.strip().casefold()
