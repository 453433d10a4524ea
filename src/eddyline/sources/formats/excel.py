"""Excel and OpenDocument workbooks, read as the CSV that their first sheet would be saved as."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any
from xml.etree import ElementTree

from eddyline.base.errors import InputError, import_extra, log
from eddyline.sources.inputs import EmptyInput
from eddyline.sources.volumes import File

#: A sheet is loaded as a full rectangle, at 32 bytes a cell. This many of those may be empty, or
#: any number if at least one in `_SPARSEST` is filled.
MAX_EMPTY_CELLS = 8_000_000
_SPARSEST = 10

_LINES_OF_NOTES = 20
_CELLS_A_CHUNK = 1 << 17
_XML_BYTES_A_CHUNK = 1 << 20
#: Above this, a float is written with an exponent.
_LARGEST_PLAIN_NUMBER = 1e21
_FILLED_CELL = re.compile(rb'[<:]c [^<>]*?r="([A-Z]+)(\d+)"[^<>]*+(?<!/)>\s*<(?!/)')


class SheetBytes:
    """The first visible sheet that holds a table, as comma-separated UTF-8."""

    repeatable = True

    def __init__(self, file: File) -> None:
        self.name = file.name
        self.share: float | None = None
        self._file = file
        #: Compressed, since a source keeps each of its files open.
        self._chunks = [zlib.compress(chunk, 1) for chunk in _as_csv(self._first_sheet())]

    def head(self) -> bytes:
        return next(self.chunks())

    def chunks(self) -> Iterator[bytes]:
        for done, chunk in enumerate(self._chunks, 1):
            self.share = done / len(self._chunks)
            yield zlib.decompress(chunk)

    def _first_sheet(self) -> Any:
        calamine = import_extra("python_calamine", "excel")
        with self._file.open() as stream:
            content = io.BytesIO(stream.read())
        try:
            book = calamine.CalamineWorkbook.from_filelike(content)
            shown = calamine.SheetVisibleEnum.Visible
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == shown]
            sheet = _first_table(self._load(book, content, name) for name in names)
        except calamine.CalamineError as error:
            raise InputError(
                f"{self.name} is damaged, locked or not a workbook ({error}). Save it again."
            ) from error
        if sheet is None:
            raise EmptyInput(self.name)
        if len(book.sheet_names) > 1:
            log.info(f'{self.name} has several sheets. Only "{sheet.name}" is read.')
        return sheet

    def _load(self, book: Any, content: IO[bytes], sheet: str) -> Any:
        self._check_extent(content, sheet)
        return book.get_sheet_by_name(sheet)

    def _check_extent(self, content: IO[bytes], sheet: str) -> None:
        """Refuse a stray cell far from the table before the loader makes room for it."""
        filled = last_row = 0
        last_column = b""
        # What isn't a sound .xlsx file is left to the loader.
        with suppress(zipfile.BadZipFile, zlib.error, KeyError, ElementTree.ParseError):
            for cells in _filled_cells(zipfile.ZipFile(content), sheet):
                columns, rows = zip(*cells, strict=True)
                filled += len(cells)
                last_row = max(last_row, *map(int, set(rows)))
                last_column = max(last_column, *set(columns), key=_column_number)
        area = last_row * _column_number(last_column)
        if area - filled > MAX_EMPTY_CELLS and area > _SPARSEST * filled:
            raise InputError(
                f'Sheet "{sheet}" of {self.name} reaches to column {last_column.decode()} and row '
                f"{last_row:,}, but only {filled:,} of its cells are filled. The limit is "
                f"{MAX_EMPTY_CELLS:,} empty ones. Delete the stray cells, which Ctrl+End finds."
            )


def _first_table(sheets: Iterator[Any]) -> Any:
    """The first sheet that is more than a few lines of notes; failing that, the first with any."""
    notes = None
    for sheet in sheets:
        if sheet.height > (_LINES_OF_NOTES if sheet.width == 1 else 1):
            return sheet
        if notes is None and sheet.height:
            notes = sheet
    return notes


def _filled_cells(book: zipfile.ZipFile, sheet: str) -> Iterator[list[tuple[bytes, bytes]]]:
    """The column and the row of each cell that holds something, a stretch at a time."""
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    attributes = {each.get("name"): each.items() for each in sheets}[sheet]
    link = next((value for name, value in attributes if name.endswith("}id")), None)
    target = {each.get("Id"): each.get("Target", "") for each in links}[link]
    with book.open(target[1:] if target.startswith("/") else f"xl/{target}") as xml:
        rest = b""
        while chunk := xml.read(_XML_BYTES_A_CHUNK):
            whole, _, rest = (rest[-_XML_BYTES_A_CHUNK:] + chunk).rpartition(b"c>")
            if cells := _FILLED_CELL.findall(whole):
                yield cells


def _column_number(letters: bytes) -> int:
    """
    >>> _column_number(b"Z"), _column_number(b"AA")
    (26, 27)
    """
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def _as_csv(sheet: Any) -> Iterator[bytes]:
    width = sheet.end[1] + 1
    rows = sheet.iter_rows()
    while chunk := list(islice(rows, max(1, _CELLS_A_CHUNK // width))):
        text = io.StringIO()
        cells = (row if row.count("") == len(row) else map(_text, row) for row in chunk)
        csv.writer(text).writerows(cells)
        yield text.getvalue().encode()


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < _LARGEST_PLAIN_NUMBER:
        return str(int(cell))
    return str(cell)
