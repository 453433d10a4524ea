"""The rows of totals that a spreadsheet or a report puts below its table, or its groups."""

import csv
import math
import re
from collections.abc import Iterator

from eddyline.base.text_search import count_in
from eddyline.sources.formats.csv_layout import CsvLayout, Row
from eddyline.sources.lines import count_lines
from eddyline.sources.parsing.spellings import spelled_number
from eddyline.sources.streams import Block

_PLAINLY_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
#: Words that data may start with too, so that a row needs more than one of them to be dropped.
_SUMMARY_WORD = re.compile(
    r"((grand|sub)[ -]?)?(total[se]?|totaal|totalt|sum(me|ma|a)?|som(me|a)?|gesamt\w*|razem|итого"
    r"|合計|合计|总计|average|avg|mean|median|count|min(imum)?|max(imum)?)\b",
    re.IGNORECASE,
)
#: How a spreadsheet ends the name of a group's subtotal.
_SUBTOTAL = " Total"
#: Totals, averages and a note take at most this many lines.
_FOOTER_LINES = 6
#: A row is compared with this many above it, or with as many as lie within so many bytes.
_LINES_ABOVE = 200
_BYTES_ABOVE = 256 << 10
_FEWEST_ABOVE = 3
#: A sum may differ by this share from that of the cells, which were rounded for show.
_ROUNDING = 0.005


class Totals:
    def __init__(self, layout: CsvLayout) -> None:
        self._delimiter = layout.delimiter
        self._width = len(layout.names)
        self._mark = layout.decimal_mark or "."
        self._blanks = f" \t\r\n{layout.delimiter}".encode()

    def set_apart(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """The same lines, with those of a footer as faults.

        Nothing tells that a pipe is about to end. So whatever looks like a footer waits for the
        next block, and is data after all if more rows follow it.
        """
        above = b""
        footer = Block(b"", 0)
        for block in self._without_subtotals(blocks):
            if footer.data and block.fault:
                yield footer
            elif footer.data:
                block = Block(footer.data + block.data, footer.first_line)
            length = 0 if block.fault else self._footer_length(above, block.data)
            rows = block.data[: len(block.data) - length]
            footer = Block(
                block.data[len(rows) :], block.first_line + (length and count_lines(rows))
            )
            if rows:
                above = _last_bytes(above, rows)
                yield block._replace(data=rows)
        for line, text in enumerate(footer.data.split(b"\n"), footer.first_line):
            if text.strip(self._blanks):
                is_first = line == footer.first_line
                yield Block(
                    text + b"\n", line, "is a row of totals" if is_first else "is below totals"
                )

    def _without_subtotals(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """The same lines, with each such as "North Total" under rows of "North" as a fault."""
        last_line = b""
        for data, line, fault in blocks:
            done = end = 0
            has_some = not fault and count_in(data, _SUBTOTAL.encode())
            while has_some and (found := data.find(_SUBTOTAL.encode(), end)) >= 0:
                start = data.rfind(b"\n", 0, found) + 1
                end = data.find(b"\n", found) + 1 or len(data)
                above = data[data.rfind(b"\n", 0, start - 1) + 1 : start] if start else last_line
                if self._is_subtotal(data[start:end], above):
                    if start > done:
                        yield Block(data[done:start], line)
                    line += count_lines(data[done:start])
                    yield Block(data[start:end], line, "is a row of subtotals")
                    line += 1
                    done = end
            if done < len(data) or fault:
                yield Block(data[done:], line, fault)
            last_line = data[data.rfind(b"\n", 0, len(data) - 1) + 1 :]

    def _is_subtotal(self, line: bytes, above: bytes) -> bool:
        rows = self._rows([line, above])
        if list(map(len, rows)) != [self._width] * 2 or self._width == 1:
            return False
        row, over = rows
        words = [place for place, cell in enumerate(row) if cell and self._number(cell) is None]
        return len(words) == 1 and row[words[0]] == over[words[0]] + _SUBTOTAL

    def _footer_length(self, above: bytes, data: bytes) -> int:
        """How many of the last bytes of `data` are a row of totals, and what may follow one."""
        length = 0
        end = len(data)
        for _ in range(_FOOTER_LINES):
            end = _without_trailing(data, end, self._blanks)
            start = data.rfind(b"\n", 0, end) + 1
            line = data[start : data.find(b"\n", end)]
            if not end or self._width == 1 or line.count(b'"') % 2:
                break
            row = next(iter(self._rows([line])), [])
            filled = list(filter(None, row))
            labelled = bool(filled and _SUMMARY_WORD.match(filled[0]))
            if len(row) == self._width and (labelled or len(filled) < len(row)):
                earlier = _last_bytes(above, memoryview(data)[:start])
                if self._is_totals(row, earlier):
                    length = len(data) - start
            is_note = len(filled) == 1 and row[0] != "" and self._number(row[0]) is None
            if not (labelled or is_note or length == len(data) - start):
                break
            end = start
        return length

    def _is_totals(self, row: Row, earlier: bytes) -> bool:
        numbers = {}
        words = []
        for place, cell in enumerate(row):
            if cell and (number := self._number(cell)) is not None:
                numbers[place] = number
            elif cell:
                words.append(place)
            if len(words) > 1 and not _PLAINLY_TOTAL.fullmatch(row[0]):
                return False
        lines = earlier.rsplit(b"\n", _LINES_ABOVE + 1)[-_LINES_ABOVE - 1 :]
        rows = [other for other in self._rows(lines) if len(other) == len(row) and any(other)]
        if not rows or (words and any(other[words[0]] == row[words[0]] for other in rows)):
            return False
        if _PLAINLY_TOTAL.fullmatch(row[0]):
            return True
        if len(rows) < _FEWEST_ABOVE or not numbers:
            return False

        columns = list(zip(*rows, strict=True))
        has_gap = any(not cell and all(column) for cell, column in zip(row, columns, strict=True))
        sums = (self._is_sum(number, columns[place]) for place, number in numbers.items())
        if words and _SUMMARY_WORD.match(row[words[0]]):
            # Above the word there are names, which it could be one of, or numbers and dates.
            out_of_place = all(cell[:1].isdigit() for cell in columns[words[0]])
            return has_gap or out_of_place or any(sums)
        mostly_empty = not words and 2 * len(numbers) <= len(row)
        return has_gap and (any(sums) if mostly_empty else all(sums))

    def _is_sum(self, total: float, cells: tuple[str, ...]) -> bool:
        """Whether it is the sum of the cells, or so large that it may be that of a longer table."""
        numbers = [n for n in map(self._number, cells) if n and math.isfinite(n)]
        if len(numbers) < _FEWEST_ABOVE:
            return False
        matches = math.isclose(total, sum(numbers), rel_tol=_ROUNDING)
        return matches or abs(total) > sum(map(abs, numbers))

    def _number(self, cell: str) -> float | None:
        return spelled_number(cell, self._mark)

    def _rows(self, lines: list[bytes]) -> list[Row]:
        texts = (line.decode(errors="replace") for line in lines)
        try:
            rows = list(csv.reader(texts, delimiter=self._delimiter, skipinitialspace=True))
        except csv.Error:  # a very long cell, or a line end within one
            return []
        return [[cell.strip() for cell in row] for row in rows]


def _last_bytes(earlier: bytes, later: bytes | memoryview) -> bytes:
    """The end of the two together, as far as a row is compared with those above it."""
    wanted = max(_BYTES_ABOVE - len(later), 0)
    return earlier[max(len(earlier) - wanted, 0) :] + later[-_BYTES_ABOVE:]


def _without_trailing(data: bytes, end: int, blanks: bytes) -> int:
    """Where `data[:end]` would end without trailing blanks, copying little of it."""
    start = max(end - _BYTES_ABOVE, 0)
    return start + len(data[start:end].rstrip(blanks))
