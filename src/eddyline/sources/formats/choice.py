"""Which format a file is in, by its name and its first bytes."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

import pyarrow as pa

from eddyline.base.errors import InputError
from eddyline.base.options import Reading
from eddyline.sources.formats.delimited import Delimited
from eddyline.sources.formats.delta import DeltaFile
from eddyline.sources.formats.json_lines import open_json
from eddyline.sources.formats.libsvm import Libsvm
from eddyline.sources.formats.parquet import Parquet
from eddyline.sources.formats.plain_text import PlainText
from eddyline.sources.inputs import EmptyInput, Input, Skips, Wanted
from eddyline.sources.lines import Lines
from eddyline.sources.streams import ByteStream, FileBytes, PipeBytes
from eddyline.sources.volumes import STANDARD_INPUT, File

_SUFFIXES = {
    suffix: kind
    for kind, suffixes in {
        "csv": ".csv .tsv .tab .psv",
        "parquet": ".parquet .pq .parq",
        "jsonl": ".jsonl .ndjson .json",
        "libsvm": ".svm .libsvm .svmlight",
        "xlsx": ".xlsx .xlsm .xlsb .xls .ods",
        "text": ".txt .text .log",
    }.items()
    for suffix in suffixes.split()
}
_COMPRESSED = (".gz", ".zst", ".bz2")
_ZIP = b"PK\x03\x04"
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
#: How gzip, zstd, xz, 7-Zip and zip files begin.
_ARCHIVES = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"7z\xbc\xaf", _ZIP)
_SAVED_SUMMARY = re.compile(rb'.{8}\{"__metadata__"', re.DOTALL)
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_LIBSVM_LINE = re.compile(r"(#.*\n|\s)*[+-]?[\d.]+[ \t]+(qid:\S+[ \t]+)?\d+:[-+.\deE]+(\s|$)")
#: A .txt file is a table if this many first lines have the same number of tabs.
_TABBED_LINES = 20


class _Partitioned(Input):
    """A file, with the columns that its place in a partitioned table gives it."""

    def __init__(self, opened: Input, file: File) -> None:
        self._opened = opened
        self._values = {name: v for name, v in file.partition if name not in opened.columns}
        self.name = opened.name
        self.columns = [*opened.columns, *self._values]
        self.textual = opened.textual
        self.decimal_mark = opened.decimal_mark

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        for table in self._opened.tables(wanted, skips):
            self.share = self._opened.share
            for name in filter(wanted, self._values):
                table = table.append_column(name, pa.repeat(self._values[name], len(table)))
            yield table


def open_file(file: File, reading: Reading) -> Input:
    opened = _open_content(file, reading)
    return _Partitioned(opened, file) if file.partition else opened


def named_format(path: PurePath) -> str | None:
    name = PurePath(path.stem) if path.suffix.lower() in _COMPRESSED else path
    return _SUFFIXES.get(name.suffix.lower())


def _open_content(file: File, reading: Reading) -> Input:
    path = file.path
    if file.delta:
        return DeltaFile(file)
    # A store would be asked for the first bytes in vain.
    named_parquet = reading.format == "auto" and _SUFFIXES.get(path.suffix.lower()) == "parquet"
    if file.groups or (named_parquet and file.size):
        return Parquet(file)
    piped = file.size is None
    stream: ByteStream = (
        PipeBytes(None if path == STANDARD_INPUT else Path(path)) if piped else FileBytes(file)
    )
    head = stream.head()
    if not head:
        raise EmptyInput(stream.name)
    if _SAVED_SUMMARY.match(head) or path.suffix.lower() == ".eddy":
        raise InputError(
            f"{stream.name} is a saved model or summary, not a file of events. "
            f"Check the order of the arguments, or look inside with: eddyline show {path}"
        )
    kind = _binary_format(path, head) if reading.format == "auto" else reading.format
    if kind in ("parquet", "xlsx"):
        if piped or path.suffix.lower() in _COMPRESSED:
            raise InputError(f"{stream.name} holds {kind}, which must be read from a plain file.")
        return Parquet(file) if kind == "parquet" else _open_workbook(file)
    if head.startswith(_ARCHIVES):
        raise InputError(f"{stream.name} is compressed in a way that needs unpacking first.")

    lines = Lines(stream, head, reading.encoding)
    start = lines.start(head)
    match kind or _text_format(path, start):
        case "jsonl":
            return open_json(lines, start)
        case "libsvm":
            return Libsvm(lines)
        case "text":
            return PlainText(lines)
    return Delimited(lines, start)


def _open_workbook(file: File) -> Input:
    from eddyline.sources.formats.excel import SheetBytes

    sheet = SheetBytes(file)
    head = sheet.head()
    lines = Lines(sheet, head, "utf-8")
    return Delimited(lines, lines.start(head))


def _binary_format(path: PurePath, head: bytes) -> str | None:
    named = named_format(path)
    if head.startswith(b"PAR1") or named == "parquet":
        return "parquet"
    zipped = head.startswith(_ZIP) and (named == "xlsx" or b"xl/" in head)
    return "xlsx" if zipped or head.startswith(_OLD_WORKBOOK) else None


def _text_format(path: PurePath, start: str) -> str:
    named = named_format(path)
    if named in ("csv", "jsonl", "libsvm"):
        return named
    if _JSON_START.match(start):
        return "jsonl"
    if _LIBSVM_LINE.match(start):
        return "libsvm"
    # Spreadsheets save tab-separated tables as .txt.
    tabs = {line.count("\t") for line in start.split("\n", _TABBED_LINES)[:-1] if line.strip()}
    return "text" if named == "text" and (len(tabs) != 1 or 0 in tabs) else "csv"
