"""Parquet files, read a page at a time however large their row groups are."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from eddyline.base.errors import InputError
from eddyline.base.units import format_bytes
from eddyline.sources import sizes
from eddyline.sources.inputs import Input, Skips, Wanted
from eddyline.sources.parsing.plain_types import dotted_names, is_pandas_index
from eddyline.sources.volumes import File

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData, ParquetFile

#: Past a first allowance, a file's values may take this many times its size. A column of one
#: 100-byte text, beside a label that is true in one row of 100, comes to about 10,000 times.
MAX_EXPANSION = 100_000
_EXPANSION_ALLOWANCE = 256 << 20

#: Row groups are read together up to this size, so that small ones still make full batches.
_STRETCH_BYTES = 32 << 20
_BUFFER_BYTES = 64 << 10
#: The most that a dictionary's code takes, and what a decoded number does.
_CODE_BYTES = 4
_NUMBER_BYTES = 8


class _Stretch(NamedTuple):
    """Consecutive row groups, and how to read them."""

    groups: list[int]
    rows_a_batch: int
    #: The text columns to leave as codes, since a long value may be repeated any number of times.
    coded: list[str]


class Parquet(Input):
    def __init__(self, file: File) -> None:
        self.name = file.name + (f" (from row group {file.groups.start:,})" if file.groups else "")
        self._file = file
        with self._open() as parquet:
            fields = [field for field in parquet.schema_arrow if not is_pandas_index(field.name)]
        self._leaves = {field.name: list(dotted_names([field], self.name)) for field in fields}
        self.columns = [leaf for leaves in self._leaves.values() for leaf in leaves]

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        names = [name for name, leaves in self._leaves.items() if any(map(wanted, leaves))]
        names = names or list(self._leaves)[:1]
        with self._open() as parquet:
            footer = parquet.metadata
        rows = decoded_bytes = 0
        for groups, rows_a_batch, coded in _stretches(footer, self._file.groups, names):
            with self._open(metadata=footer, read_dictionary=coded) as parquet:
                for batch in parquet.iter_batches(rows_a_batch, groups, names, use_threads=False):
                    table = pa.Table.from_batches([batch])
                    rows += len(table)
                    self.share = rows / max(footer.num_rows, 1)
                    if coded and self._may_expand_too_far(footer):
                        decoded_bytes += int(sizes.row_bytes(table).sum())
                        self._check_expansion(decoded_bytes)
                    yield table

    def group_rows(self) -> list[int]:
        with self._open() as parquet:
            return [parquet.metadata.row_group(n).num_rows for n in range(parquet.num_row_groups)]

    def _may_expand_too_far(self, footer: "FileMetaData") -> bool:
        """Not if there is a byte for each row: then the values would have to be 100 KB each."""
        return (self._file.size or 0) < max(footer.num_rows, _BUFFER_BYTES)

    def _check_expansion(self, decoded_bytes: int) -> None:
        size = self._file.size or 0
        if decoded_bytes > max(_EXPANSION_ALLOWANCE, MAX_EXPANSION * size):
            raise InputError(
                f"{self.name} is {format_bytes(size)}, but repeats text of over "
                f"{format_bytes(decoded_bytes)}. The limit is {MAX_EXPANSION:,} times a file's "
                "size. Leave out the column that holds it."
            )

    @contextlib.contextmanager
    def _open(self, **options: Any) -> Iterator["ParquetFile"]:
        from pyarrow.parquet import ParquetFile  # it imports the clients of all stores

        volume = self._file.volume
        try:
            with self._file.open() as stream:
                yield ParquetFile(
                    stream,
                    pre_buffer=volume.remote,  # a few large requests, in place of many small ones
                    buffer_size=_BUFFER_BYTES,
                    coerce_int96_timestamp_unit="us",  # nanoseconds would wrap round after 2262
                    **options,
                )
        except (pa.ArrowException, OSError) as error:
            if volume.remote and isinstance(error, OSError):
                raise volume.failure(self._file.path, error) from None
            raise InputError(
                f"{self.name} is cut off, damaged or not Parquet ({str(error).strip()[:120]}). "
                "Copy or write it again."
            ) from error


def _stretches(
    footer: "FileMetaData", groups: range | None, names: list[str]
) -> Iterator[_Stretch]:
    top_names = set(names)
    paths = (footer.schema.column(place).path for place in range(footer.num_columns))
    leaves = [place for place, path in enumerate(paths) if _lies_in(path, top_names)]
    stretch: list[int] = []
    size = 0
    for group in groups or range(footer.num_row_groups):
        stretch.append(group)
        size += footer.row_group(group).total_byte_size
        if size >= _STRETCH_BYTES:
            yield _plan(footer, stretch, leaves)
            stretch = []
            size = 0
    if stretch:
        yield _plan(footer, stretch, leaves)


def _plan(footer: "FileMetaData", groups: list[int], leaves: list[int]) -> _Stretch:
    """The footer counts a repeated text once, so its sizes hold only while that stays a code."""
    coded: set[str] = set()
    uncoded: set[str] = set()
    widest_row = 1
    for group in map(footer.row_group, groups):
        group_bytes = 0
        for chunk in map(group.column, leaves):
            size = chunk.total_uncompressed_size
            group_bytes += max(size, _NUMBER_BYTES * chunk.num_values)
            if chunk.physical_type == "BYTE_ARRAY":
                # A writer gives up on a dictionary that grows large. A reader would not.
                small = size <= sizes.BATCH_BYTES + _CODE_BYTES * chunk.num_values
                (coded if chunk.has_dictionary_page and small else uncoded).add(
                    chunk.path_in_schema
                )
        widest_row = max(widest_row, group_bytes // max(group.num_rows, 1))
    rows = max(1, min(sizes.BATCH_ROWS, sizes.BATCH_BYTES // widest_row))
    return _Stretch(groups, rows, sorted(coded - uncoded))


def _lies_in(path: str, names: set[str]) -> bool:
    """Whether a leaf's dotted path is, or is below, one of the top columns."""
    parts = path.split(".")
    return any(".".join(parts[:depth]) in names for depth in range(1, len(parts) + 1))
