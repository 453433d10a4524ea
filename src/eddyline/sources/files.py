"""Finding the files that a user means, and the format of each."""

import glob
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from eddyline.base.errors import InputError, suggest
from eddyline.base.files import PathLike
from eddyline.base.options import Reading
from eddyline.sources.formats.delimited import Delimited
from eddyline.sources.formats.excel import SheetBytes
from eddyline.sources.formats.json_lines import open_json
from eddyline.sources.formats.libsvm import Libsvm
from eddyline.sources.formats.parquet import Parquet
from eddyline.sources.formats.plain_text import PlainText
from eddyline.sources.inputs import EmptyInput, Input, Skips, Wanted
from eddyline.sources.streams import ByteStream, FileBytes, Lines, PipeBytes

STANDARD_INPUT = Path("-")
#: Marks a run folder, whose results aren't data of the folder that it lies in.
RUN_LOCK = ".eddyline-lock"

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
_ARCHIVES = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"7z\xbc\xaf", b"PK\x03\x04")
_LIBSVM_LINE = re.compile(r"(#.*\n|\s)*[+-]?[\d.]+[ \t]+(qid:\S+[ \t]+)?\d+:[-+.\deE]+(\s|$)")


class File(NamedTuple):
    path: Path
    #: The `column=value` folders of a partitioned table that the file lies in.
    partition: tuple[str, ...] = ()
    #: Of a Parquet file, the row groups to read, if not all.
    groups: range | None = None


class _Partition(Input):
    """A file, with the columns that the names of its folders hold."""

    def __init__(self, file: Input, folders: tuple[str, ...]) -> None:
        self._file = file
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders)
        self._values = {name: value for name, value in pairs if name not in file.columns}
        self.name = "/".join([*folders, file.name])
        self.columns = [*file.columns, *self._values]
        self.textual, self.decimal_mark = file.textual, file.decimal_mark

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        for table in self._file.tables(wanted, skips):
            self.share = self._file.share
            for name, text in self._values.items():
                value = int(text) if re.fullmatch("0|[1-9][0-9]{0,14}", text) else text
                value_or_null = None if text == "__HIVE_DEFAULT_PARTITION__" else value
                table = table.append_column(name, pa.repeat(value_or_null, len(table)))
            yield table


def find_files(given: Iterable[PathLike]) -> list[File]:
    """Paths, globs and folders as files. Those of a glob or a folder are in natural order."""
    return [file for one in given for file in _expand(Path(one).expanduser(), str(one))]


def open_file(file: File, reading: Reading) -> Input:
    opened = Parquet(file.path, file.groups) if file.groups else _open_path(file.path, reading)
    return _Partition(opened, file.partition) if file.partition else opened


def _open_path(path: Path, reading: Reading) -> Input:
    piped = path == STANDARD_INPUT or not path.is_file()
    stream: ByteStream = (
        PipeBytes(None if path == STANDARD_INPUT else path) if piped else FileBytes(path)
    )
    head = stream.head()
    if not head:
        raise EmptyInput(stream.name)
    if head[8:].startswith(b'{"__metadata__"') or path.suffix.lower() == ".eddy":
        raise InputError(
            f"{stream.name} is a saved model or summary, not a file of events. "
            f"Check the order of the arguments, or look inside with: eddyline show {path}"
        )
    kind = _binary_format(path, head) if reading.format == "auto" else reading.format
    if kind in ("parquet", "xlsx"):
        if piped or path.suffix.lower() in _COMPRESSED:
            raise InputError(f"{stream.name} holds {kind}, which must be read from a plain file.")
        return Parquet(path) if kind == "parquet" else _open_workbook(path)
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


def _open_workbook(path: Path) -> Input:
    sheet = SheetBytes(path)
    head = sheet.head()
    lines = Lines(sheet, head, "utf-8")
    return Delimited(lines, lines.start(head))


def _expand(path: Path, typed: str) -> list[File]:
    if typed.startswith("kafka://"):
        raise InputError("Give one topic, and nothing else beside it.")
    if "://" in typed:
        raise InputError(f"{typed} isn't a local file. Download it, or pipe it in and give -.")
    if not typed:
        raise InputError("The path is empty. Give a file, a folder, or - for standard input.")
    if path == STANDARD_INPUT or (path.exists() and not path.is_dir()):
        return [File(path)]
    if path.is_dir():
        return _in_folder(path)
    matches = sorted(map(Path, glob.glob(str(path), recursive=True)), key=_natural)  # noqa: PTH207
    files = [File(match) for match in matches if match.is_file()]
    if found := files or [file for folder in matches for file in _in_folder(folder)]:
        return found
    if glob.has_magic(typed):
        raise InputError(f"No file matches {typed}. Check the pattern and the current folder.")
    hint = suggest(path.name, (near.name for near in path.parent.glob("*")))
    raise InputError(f"No such file: {typed}. {hint if '?' in hint else 'Check the path.'}")


def _in_folder(folder: Path) -> list[File]:
    """The data files at any depth, without hidden ones, markers like _SUCCESS, or a read-me."""
    runs = {lock.parent for lock in folder.rglob(RUN_LOCK)} - {folder}
    files = [
        path
        for path in folder.rglob("*")
        if _named_format(path)
        and runs.isdisjoint(path.parents)
        and not any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
        and path.is_file()
    ]
    if not files:
        raise InputError(
            f"{folder} holds no CSV, Parquet, JSON Lines, libsvm, Excel or text files. "
            f"For files with other names, give a pattern such as '{folder}/*'."
        )
    tables = [path for path in files if _named_format(path) != "text"]
    return [
        File(path, tuple(part for part in path.parent.relative_to(folder).parts if "=" in part))
        for path in sorted(tables or files, key=_natural)
    ]


def _natural(path: Path) -> list[str | int]:
    """A key that puts part-2 before part-10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _named_format(path: Path) -> str | None:
    name = Path(path.stem) if path.suffix.lower() in _COMPRESSED else path
    return _SUFFIXES.get(name.suffix.lower())


def _binary_format(path: Path, head: bytes) -> str | None:
    named = _named_format(path)
    if head.startswith(b"PAR1") or named == "parquet":
        return "parquet"
    zipped = head.startswith(b"PK\x03\x04") and (named == "xlsx" or b"xl/" in head)
    return "xlsx" if zipped or head.startswith(b"\xd0\xcf\x11\xe0") else None


def _text_format(path: Path, start: str) -> str:
    named = _named_format(path)
    if named in ("csv", "jsonl", "libsvm"):
        return named
    if re.match(r'\s*(\[\s*)?\{\s*"', start):
        return "jsonl"
    if _LIBSVM_LINE.match(start):
        return "libsvm"
    # Spreadsheets save tab-separated tables as .txt.
    tabs = {line.count("\t") for line in start.split("\n", 20)[:-1] if line.strip()}
    return "text" if named == "text" and (len(tabs) != 1 or 0 in tabs) else "csv"
