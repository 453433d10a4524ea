"""CSV and its relatives. Arrow splits the cells; every one of them stays a string."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from eddyline.base.columns import as_array, text_buffers
from eddyline.base.errors import InputError
from eddyline.base.jit import jit
from eddyline.base.units import counted
from eddyline.sources.formats.csv_layout import find_layout
from eddyline.sources.inputs import MAX_LINE_BYTES, Skips, Wanted
from eddyline.sources.streams import Block, LineInput, Lines, count_lines

_QUOTE, _SPACE, _LINE_FEED, _RETURN = b'" \n\r'
_EMPTY = rb' *+(?:"")?+ *+'


class Delimited(LineInput):
    textual = True

    def __init__(self, lines: Lines, start: str) -> None:
        super().__init__(lines)
        self._layout = find_layout(start, self.name)
        self.columns = [name for name in self._layout.names if name]
        self.decimal_mark = self._layout.decimal_mark
        delimiter = re.escape(self._layout.delimiter).encode()
        self._blank_row = re.compile(rb"^(?:%b%b)++%b\r?$" % (_EMPTY, delimiter, _EMPTY), re.M)
        self._total_row = re.compile(rb'"?(?:grand )?totals?:?"? *%b.*\s*' % delimiter, re.I)

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        names = list(filter(wanted, self.columns)) or self.columns[:1]
        for block in self._whole_rows(self._below_header()):
            block = self._without_totals(block, skips)
            table = self._parse(block, names, skips)
            if _may_hold_blank_rows(table) and self._blank_row.search(block.data):
                block = block._replace(data=self._blank_row.sub(b"", block.data))
                table = self._parse(block, names, Skips())
            yield table

    def _below_header(self) -> Iterator[Block]:
        """The lines of data, less the header's repeats in files that were joined end to end."""
        header = b""
        for data, line in self.blocks():
            if (above := self._layout.lines + 1 - line) > 0:
                *dropped, data = data.split(b"\n", above)
                line += len(dropped)
                # A header of one word, or of numbers, could as well be a row of data.
                worded = len(self.columns) > 1 and re.search(rb"[A-Za-z]", dropped[-1])
                header = dropped[-1] + b"\n" if worded else b""
            if header and header in data:
                data = (b"\n" + data).replace(b"\n" + header, b"\n\n")[1:]
            if data:
                yield Block(data, line)

    def _whole_rows(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Blocks that don't end inside quotes."""
        rest = Block(b"", 0)
        for block in blocks:
            if rest.data:
                block = Block(rest.data + block.data, rest.first_line)
            elif b'"' not in block.data:
                yield block
                continue
            data = np.frombuffer(block.data, np.uint8).copy()
            end, runs_on = _close_quotes(data, ord(self._layout.delimiter))
            whole = data[:end].tobytes()
            rest = Block(block.data[end:], block.first_line + count_lines(whole))
            if runs_on or len(rest.data) > MAX_LINE_BYTES:
                break
            if whole:
                yield Block(whole, block.first_line)
        if rest.data:
            raise InputError(
                f"A quote in line {rest.first_line:,} of {self.name} is never closed, so the rows "
                'after it would be lost. Close it, or quote the cell and write its quote as "".'
            )

    def _without_totals(self, block: Block, skips: Skips) -> Block:
        """Drop the row that a spreadsheet puts below its table."""
        if self.share != 1:
            return block
        start = block.data.rfind(b"\n", 0, len(block.data.rstrip())) + 1
        above, last = block.data[:start], block.data[start:]
        if not self._total_row.fullmatch(last) or last[:6] in above or last.count(b'"') % 2:
            return block
        line = block.first_line + count_lines(above)
        skips.add(f"line {line:,} of {self.name} is a row of totals")
        return block._replace(data=above + b"\n")

    def _parse(self, block: Block, names: list[str], skips: Skips) -> pa.Table:
        def skip(row: pyarrow.csv.InvalidRow) -> str:
            if row.text.strip(f' \t"{self._layout.delimiter}'):
                skips.add(lambda: self._describe(row, block), text=row.text.encode())
            return "skip"

        return pyarrow.csv.read_csv(
            pa.py_buffer(block.data),
            pyarrow.csv.ReadOptions(
                column_names=[name or "" for name in self._layout.names],
                block_size=len(block.data) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._layout.delimiter, newlines_in_values=True, invalid_row_handler=skip
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=names,
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
            ),
        )

    def _describe(self, row: pyarrow.csv.InvalidRow, block: Block) -> str:
        lines, text = (b"\n" + data for data in (block.data, row.text.encode()))
        found = max(lines.find(text + b"\n"), lines.find(text + b"\r"), 0)
        line = block.first_line + lines.count(b"\n", 0, found)
        cells = counted(row.actual_columns, "cell")
        return f"line {line:,} of {self.name} has {cells}, not {row.expected_columns}"


def _may_hold_blank_rows(table: pa.Table) -> bool:
    """Whether some row has at most a space in every column. Most tables clear on the first."""
    blank = np.ones(len(table), bool)
    for column in table.itercolumns():
        offsets, data = text_buffers(as_array(column))
        if len(data):
            blank &= (offsets[1:] == offsets[:-1]) | (data.take(offsets[:-1], mode="clip") == 32)
        if not blank.any():
            return False
    return True


@jit
def _close_quotes(data: NDArray[np.uint8], delimiter: int) -> tuple[int, bool]:
    """Where the last whole row ends, and whether the next has a quote that swallows other rows.

    Arrow would take the next quote in the file as the partner of a stray one. Such a pair spans
    lines and is followed by more text. An opening quote is also moved ahead of any spaces before
    it, as Arrow needs.
    """
    rows_end = cell = at = 0
    only_spaces = True
    while at < len(data):
        byte = data[at]
        if byte == _QUOTE and only_spaces:
            data[at], data[cell] = _SPACE, _QUOTE
            spans_lines = False
            at += 1
            while at < len(data) - 1 and (data[at] != _QUOTE or data[at + 1] == _QUOTE):
                spans_lines |= data[at] == _LINE_FEED
                at += 2 if data[at] == _QUOTE else 1
            if at >= len(data) - 1:
                break
            after = data[at + 1]
            if spans_lines and after != delimiter and after > _SPACE:
                return rows_end, True
            only_spaces = False
        elif byte == delimiter or byte == _LINE_FEED or byte == _RETURN:  # noqa: SIM109
            cell, only_spaces = at + 1, True
            rows_end = at + 1 if byte == _LINE_FEED else rows_end
        else:
            only_spaces &= byte == _SPACE
        at += 1
    return rows_end, False
