"""Excel and OpenDocument workbooks: the first sheet that holds anything."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from eddyline.base.errors import InputError, import_extra, log
from eddyline.sources.inputs import EmptyInput, Input, Skips, Wanted
from eddyline.sources.layout import SAMPLE_ROWS, Row, find_header

_CELLS_A_BATCH = 1 << 17


class Workbook(Input):
    """Cells are taken as the text that a CSV export would hold, so that both read alike."""

    textual = True
    decimal_mark = "."

    def __init__(self, path: Path) -> None:
        self.name = path.name
        self._path = path
        sheet, others = self._first_sheet()
        if others:
            log.info(f'Reading the sheet "{sheet.name}" of {self.name}, and not "{others[0]}".')
        self._header = find_header(list(islice(_rows(sheet), SAMPLE_ROWS)), self.name)
        self.columns = [name for name in self._header.names if name]

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        sheet, _ = self._first_sheet()
        rows = filter(any, islice(_rows(sheet), self._header.rows, None))
        done = 0
        while batch := list(islice(rows, _CELLS_A_BATCH // len(self.columns))):
            done += len(batch)
            self.share = done / sheet.height
            yield pa.table(dict(zip(self.columns, zip(*batch, strict=True), strict=False)))

    def _first_sheet(self) -> tuple[Any, list[str]]:
        """The sheet to read, and the names of those after it."""
        calamine = import_extra("python_calamine", "excel")
        try:
            with self._path.open("rb") as stream:
                book = calamine.CalamineWorkbook.from_filelike(stream)
            for place, name in enumerate(book.sheet_names, 1):
                if (sheet := book.get_sheet_by_name(name)).height:
                    return sheet, book.sheet_names[place:]
        except calamine.CalamineError as error:
            raise InputError(
                f"{self.name} is damaged, locked or not a workbook ({error}). Save it again."
            ) from error
        raise EmptyInput(self.name)


def _rows(sheet: Any) -> Iterator[Row]:
    return ([_text(cell) for cell in row] for row in sheet.iter_rows())


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e21:
        return str(int(cell))
    return str(cell).strip()
