"""Excel and OpenDocument workbooks, read as the CSV that their first sheet would be saved as."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from eddyline.base.errors import InputError, import_extra, log
from eddyline.sources.inputs import EmptyInput

_CELLS_A_CHUNK = 1 << 17


class SheetBytes:
    """The first sheet that holds anything, as comma-separated UTF-8."""

    repeatable = True

    def __init__(self, path: Path) -> None:
        self.name = path.name
        self.share: float | None = None
        self._path = path
        self._noted = False

    def head(self) -> bytes:
        return next(self.chunks())

    def chunks(self) -> Iterator[bytes]:
        sheet = self._first_sheet()
        last_row, last_column = sheet.end
        rows, done = sheet.iter_rows(), 0
        while chunk := list(islice(rows, _CELLS_A_CHUNK // (last_column + 1))):
            text = io.StringIO()
            csv.writer(text).writerows(map(_text, row) for row in chunk)
            done += len(chunk)
            self.share = min(done / (last_row + 1), 1.0)
            yield text.getvalue().encode()

    def _first_sheet(self) -> Any:
        calamine = import_extra("python_calamine", "excel")
        try:
            with self._path.open("rb") as stream:
                book = calamine.CalamineWorkbook.from_filelike(stream)
            sheets = map(book.get_sheet_by_name, book.sheet_names)
            sheet = next((sheet for sheet in sheets if sheet.height), None)
        except calamine.CalamineError as error:
            raise InputError(
                f"{self.name} is damaged, locked or not a workbook ({error}). Save it again."
            ) from error
        if sheet is None:
            raise EmptyInput(self.name)
        if sheet.name != book.sheet_names[-1] and not self._noted:
            self._noted = True
            log.info(f'{self.name} has several sheets. Only "{sheet.name}" is read.')
        return sheet


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e21:
        return str(int(cell))
    return str(cell)
