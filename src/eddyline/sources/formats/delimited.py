"""CSV and its relatives. Every cell stays a string."""

import re
from collections.abc import Generator, Iterator
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.csv

from eddyline.base.errors import InputError
from eddyline.base.units import counted
from eddyline.sources.formats.csv_cells import is_well_quoted, split_cells
from eddyline.sources.formats.csv_layout import find_layout
from eddyline.sources.formats.csv_quotes import close_quotes
from eddyline.sources.formats.csv_repeats import HeaderRepeats
from eddyline.sources.formats.csv_totals import Totals
from eddyline.sources.formats.csv_trailing import evened
from eddyline.sources.inputs import MAX_LINE_BYTES, Skips, Wanted
from eddyline.sources.lines import LineInput, Lines, count_lines
from eddyline.sources.streams import Block


class Delimited(LineInput):
    textual = True

    def __init__(self, lines: Lines, start: str) -> None:
        super().__init__(lines)
        self._layout = find_layout(start, self.name)
        self._places = {name: place for place, name in enumerate(self._layout.names) if name}
        self.columns = list(self._places)
        self.decimal_mark = self._layout.decimal_mark
        self._repeats = HeaderRepeats(self._layout.header)
        delimiter = re.escape(self._layout.delimiter).encode()
        cell = rb'(?:"(?:[^"]++|"")*+")?[^%b\r\n]*+' % delimiter
        self._row = re.compile(rb"%b(?:%b%b)*+(?:\r\n?|\n)" % (cell, delimiter, cell))

    def blocks(self) -> Iterator[Block]:
        rows = self._whole_rows(self._below_header(super().blocks()))
        return Totals(self._layout).set_apart(rows)

    def split_rows(self, data: bytes) -> list[bytes]:
        return self._row.findall(data)

    def parse(self, block: Block, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        names = list(filter(wanted, self.columns)) or self.columns[:1]
        # In a table of one column, an empty line is a row whose value is missing.
        empty_lines = skips.every_row and len(self._layout.names) == 1
        table, ragged = self._split_cells(block, names, empty_lines)
        if mended := evened(block.data, ragged, self._layout):
            block = self._with_rows(block, mended, empty_lines)
            table, ragged = self._split_cells(block, names, empty_lines)
        suspects = self._repeats.suspects(table) if len(self._layout.names) > 1 else np.arange(0)
        if not ragged and not len(suspects):
            yield table
            return

        # Rows are numbered here as Arrow meets them, the ragged ones included.
        dropped = np.zeros(len(table) + len(ragged), bool)
        unreadable = np.zeros_like(dropped)
        faults: dict[int, str] = {}
        for row in ragged:
            dropped[row.number - 1] = True
            unreadable[row.number - 1] = bool(row.text.strip()) or empty_lines
            if row.text.strip(f' \t"{self._layout.delimiter}'):
                cells = counted(row.actual_columns, "cell")
                faults[row.number - 1] = f"has {cells}, not {row.expected_columns}"
        numbers = np.flatnonzero(~dropped)
        located = cache(lambda: self._located(block, empty_lines))

        def place(number: int) -> str:
            return f"line {located()[number].first_line:,} of {self.name} {faults[number]}"

        if len(suspects):
            # All columns are looked at, so that the rows don't depend on which are asked for.
            whole = table if names == self.columns else self._split_cells(block, self.columns)[0]
            found = self._repeats.among(whole, suspects)
            for number in numbers[found.reordered]:
                raise InputError(
                    f"Line {located()[number].first_line:,} of {self.name} is its header again, "
                    "with the columns in another order. Give the files apart, not joined."
                )
            faults |= dict.fromkeys(numbers[found.headers].tolist(), "repeats the header")
            dropped[numbers[found.headers]] = unreadable[numbers[found.headers]] = True
            dropped[numbers[found.blank]] = not skips.every_row
            table = table.filter(~dropped[numbers])

        for number in sorted(faults):
            text = b"" if skips.set_aside is None else located()[number].data.rstrip(b"\r\n")
            skips.add(partial(place, number), text=text)
        yield skips.in_place(table, unreadable[unreadable | ~dropped])

    def _below_header(self, blocks: Iterator[Block]) -> Iterator[Block]:
        for data, line, fault in blocks:
            if (above := self._layout.lines + 1 - line) > 0:
                *dropped, data = data.split(b"\n", above)
                line += len(dropped)
            if data:
                yield Block(data, line, fault)

    def _whole_rows(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Blocks that don't end inside quotes."""
        rest = Block(b"", 0)
        for block in blocks:
            if block.fault or (not rest.data and self._is_whole(block.data)):
                yield block
                continue
            rest = Block(rest.data + block.data, rest.first_line) if rest.data else block
            rest = yield from self._closed(rest, ended=False)
        yield from self._closed(rest, ended=True)

    def _is_whole(self, data: bytes) -> bool:
        return b'"' not in data or is_well_quoted(data, self._layout.delimiter)

    def _closed(self, block: Block, ended: bool) -> Generator[Block, None, Block]:
        """Yield the whole rows of a block, and return the lines that wait for a closing quote."""
        data = np.frombuffer(block.data, np.uint8)
        start = 0
        line = block.first_line
        while start < len(data):
            mended = data[start:].copy()
            length, runs_on = close_quotes(mended, ord(self._layout.delimiter))
            if length:
                yield Block(whole := mended[:length].tobytes(), line)
                start += length
                line += count_lines(whole)
            waiting = len(data) - start
            if not waiting or not (runs_on or ended or waiting > MAX_LINE_BYTES):
                break
            if self.repeatable:
                raise InputError(
                    f"A quote in line {line:,} of {self.name} is never closed, so the rows after "
                    'it would be lost. Close it, or quote the cell and write its quote as "".'
                )
            end = block.data.index(b"\n", start) + 1
            yield Block(block.data[start:end], line, "has a quote that is never closed")
            start = end
            line += 1
        return Block(block.data[start:], line)

    def _split_cells(
        self, block: Block, names: list[str], empty_lines: bool = False
    ) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
        """The rows that have a cell for each column, and those that don't."""
        layout = self._layout
        places = [self._places[name] for name in names]
        width = len(layout.names)
        if width > 1 and (columns := split_cells(block.data, layout.delimiter, width, places)):
            return pa.table(columns, names), []
        ragged = []

        def set_apart(row: pyarrow.csv.InvalidRow) -> str:
            ragged.append(row)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.py_buffer(block.data),
            pyarrow.csv.ReadOptions(
                column_names=[name or "" for name in layout.names],
                block_size=len(block.data) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                ignore_empty_lines=not empty_lines,
                invalid_row_handler=set_apart,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=names,
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
            ),
        )
        return table, ragged

    def _with_rows(self, block: Block, texts: dict[int, bytes], empty_lines: bool) -> Block:
        """The block, with another text for some of the rows that Arrow numbers."""
        rows = self.split_rows(block.data)
        numbered = [place for place, row in enumerate(rows) if empty_lines or row.strip(b"\r\n")]
        for number, text in texts.items():
            rows[numbered[number - 1]] = text + b"\n"
        return block._replace(data=b"".join(rows))

    def _located(self, block: Block, empty_lines: bool) -> list[Block]:
        """Each row that Arrow numbers, with its line."""
        rows = []
        line = block.first_line
        for row in self.split_rows(block.data):
            if empty_lines or row.strip(b"\r\n"):
                rows.append(Block(row, line))
            line += row.count(b"\n")
        return rows
