"""Where the table is in delimited text: its delimiter, its header and its column names."""

import contextlib
import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from eddyline.base.columns import MISSING_WORDS
from eddyline.base.errors import InputError, log
from eddyline.sources.inputs import EmptyInput, check_width, excerpt
from eddyline.sources.names import distinct_names
from eddyline.sources.parsing.spellings import decimal_mark_of, is_number

Row = list[str]

_SAMPLE_ROWS = 200
_DELIMITERS = "\t;,|"
_SAMPLE_CHARACTERS = 1 << 16
_MAX_TITLE_ROWS = 30
#: However long its rows are, the sample has more than this many.
_FEWEST_ROWS = 5
_DATE = re.compile(r"\d+[-/.:]\d+")


class _Header(NamedTuple):
    #: One for each cell of a row; None for the empty cells that trail it.
    names: list[str | None]
    #: How many rows come before the first row of data.
    rows: int
    #: Its own cells, as a repeat of it would have them. Empty if there is no header.
    cells: Row


class CsvLayout(NamedTuple):
    delimiter: str
    names: list[str | None]
    #: How many lines come before the first row of data.
    lines: int
    decimal_mark: str | None
    #: The header's own cells above the named columns. Empty if there is no header.
    header: Row


def find_layout(start: str, name: str) -> CsvLayout:
    """The layout of delimited text, from its first lines.

    >>> layout = find_layout("Sales, 2024\\n\\nshop;total\\nOslo;1,5\\n", "sales.csv")
    >>> layout.delimiter, layout.names, layout.lines, layout.decimal_mark
    (';', ['shop', 'total'], 3, ',')
    """
    start = start[: start.find("\n", 4 * _SAMPLE_CHARACTERS) + 1 or None]
    splits = {delimiter: _split(start, delimiter) for delimiter in _DELIMITERS}
    scores = {delimiter: _regularity(rows) for delimiter, (rows, _) in splits.items()}
    delimiter = max(scores, key=scores.__getitem__) if any(scores.values()) else ","
    if delimiter == "," and _is_one_column_of_numbers(splits[";"][0]):
        delimiter = ";"
    rows, line_ends = splits[delimiter]
    if not rows:
        raise InputError(f"The first row of {name} is too long for a header. Check its --format.")
    check_width(max(map(len, rows)), name)
    header = _find_header(rows, name)
    lines = [0, *line_ends][header.rows]
    spans_lines = any("\n" in column for column in header.names if column)
    if spans_lines and "".join(start.split("\n")[:lines]).count('"') % 2:
        raise InputError(f"A quote in the header of {name} is never closed. Close it.")
    mark = decimal_mark_of(cell for row in rows[header.rows :] for cell in row)
    if mark is None and delimiter == ",":
        mark = "."
    return CsvLayout(delimiter, header.names, lines, mark, header.cells)


def _find_header(rows: list[Row], name: str) -> _Header:
    """The row that names the columns, below any title, export details or group names."""
    filled = [row for row in rows if any(row)]
    if not filled:
        raise EmptyInput(name)
    usual = _usual_width(filled)
    at = _header_position(rows[: rows.index(filled[0]) + _MAX_TITLE_ROWS], usual)
    cells = rows[at]
    below = [row for row in rows[at + 1 :] if any(row)]
    if above := [row for row in rows[:at] if any(row)]:
        title = excerpt(" ".join(filter(None, above[0])))
        log.info(f"The table in {name} starts in row {at + 1}, below {title}.")
    if _is_data(cells):
        log.warning(f"{name} has no header, so its columns are named column1, column2 and so on.")
        return _Header([f"column{place + 1}" for place in range(len(cells))], at, [])

    used = max(_extent(row) for row in [cells, *below] if len(row) <= len(cells))
    width = _usual_width(below) if below else len(cells)
    if width < used or any(_extent(row) > used for row in below if len(row) == width):
        width = len(cells)
    names = [*distinct_names(cells[:used], name), *[None] * (width - used)]
    if below and rows[at + 1] is below[0] and _gives_units(below[0], below[1:]):
        log.info(f"Row {at + 2} of {name} gives units, so the table starts below it.")
        at += 1
    return _Header(names, at + 1, cells[:used])


def _split(start: str, delimiter: str) -> tuple[list[Row], list[int]]:
    """The first rows, and the line on which each ends."""
    text = io.StringIO(start, newline="")
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    rows = []
    line_ends = []
    with contextlib.suppress(csv.Error):  # a very long cell ends the sample
        for row in islice(reader, _SAMPLE_ROWS):
            rows.append([cell.strip() for cell in row])
            line_ends.append(reader.line_num)
            if len(rows) > _FEWEST_ROWS and text.tell() > _SAMPLE_CHARACTERS:
                break
    return rows, line_ends


def _regularity(rows: list[Row]) -> int:
    """How many rows split alike; none if the first row and most others stay whole."""
    widths = [len(row) for row in rows if any(row)]
    if widths[:1] == [1] and 2 * widths.count(1) > len(widths):
        return 0
    return max(Counter(width for width in widths if width > 1).values(), default=0)


def _is_one_column_of_numbers(rows: list[Row]) -> bool:
    """Whether the commas below a header of one cell are all inside numbers."""
    lines = [";".join(row) for row in rows if any(row)]
    commas = [line for line in lines if "," in line]
    return bool(commas) and "," not in lines[0] and all(map(is_number, commas))


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def _header_position(rows: list[Row], usual: int) -> int:
    """The first row to name every column above numbers; failing that, the first to name most."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    width = max((_extent(row) for row in rows if len(row) == usual), default=usual)
    # The first cell doesn't count: pandas leaves it empty, and a title fills it.
    named = {at: sum(map(bool, rows[at][1:])) for at in filled}
    complete = next((at for at in filled if named[at] >= width - 1), None)
    if complete is not None and _names_numbers(rows[complete], rows[complete + 1 :]):
        return complete
    return next((at for at in filled if named[at] >= width // 2), filled[0])


def _names_numbers(row: Row, below: list[Row]) -> bool:
    """Whether `row` is all words, and a column below it is all numbers."""
    if any(is_number(cell) or cell.lower() in MISSING_WORDS for cell in row if cell):
        return False
    columns = zip(*(other for other in below if len(other) == len(row)), strict=True)
    present = ([cell for cell in cells if cell.lower() not in MISSING_WORDS] for cells in columns)
    return any(cells and all(map(is_number, cells)) for cells in present)


def _gives_units(row: Row, below: list[Row]) -> bool:
    """Whether `row` has words above columns of numbers or dates, and nothing above the others."""
    full = [other for other in below if len(other) == len(row)]
    words = [place for place, cell in enumerate(row) if cell.lower() not in MISSING_WORDS]
    if len(row) == 1 or len(full) < _FEWEST_ROWS or not words:
        return False
    if any(is_number(row[place]) or _DATE.match(row[place]) for place in words):
        return False
    columns = ([other[place] for other in full] for place in words)
    present = ([cell for cell in cells if cell.lower() not in MISSING_WORDS] for cells in columns)
    return all(cells and all(is_number(c) or _DATE.match(c) for c in cells) for cells in present)


def _is_data(row: Row) -> bool:
    """Mostly numbers, and not the rising ones that name columns (0, 1, 2; or years)."""
    numbers = [cell for cell in row if is_number(cell)]
    rising = all(map(str.isdecimal, numbers)) and numbers == sorted(
        set(numbers), key=lambda digits: (len(digits), digits)
    )
    return 2 * len(numbers) > len(row) and not rising


def _extent(row: Row) -> int:
    """The length of a row without the empty cells that trail it."""
    return next((end for end in range(len(row), 0, -1) if row[end - 1]), 0)
