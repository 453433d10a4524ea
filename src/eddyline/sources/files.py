"""Finding the files that a user means by a path, a glob, a folder or a table."""

import glob
import os
import re
from collections.abc import Iterable
from functools import cache
from itertools import takewhile
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import unquote

from eddyline.base.errors import InputError, suggest
from eddyline.base.files import RUN_LOCK, PathLike, is_result
from eddyline.sources.addresses import parse_address
from eddyline.sources.formats.choice import named_format
from eddyline.sources.formats.delta import DELTA_LOG, current_files
from eddyline.sources.volumes import DISK, File, Volume, fixed_folder

#: How the names of hidden files, of markers such as _SUCCESS, and of Office's locks begin.
_NOT_DATA = (".", "_", "~$")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
#: A partition's value is a number only if nothing is lost: not 007, nor 20 digits.
_WHOLE_NUMBER = re.compile("0|[1-9][0-9]{0,14}")


def find_files(given: Iterable[PathLike]) -> list[File]:
    """Paths, globs and folders as files. Those of a glob or a folder are in natural order."""
    stores: dict[object, Volume] = {}
    places = [_place(os.fspath(one), stores) for one in given]
    named = [volume.file(path) for volume, path in places]
    files = [file for file in named if file and file.size is not None]
    if len(files) == len(places) > 1 and len({file.volume for file in files}) == 1:
        # Most likely a glob that the shell has expanded.
        return _as_table(files, _common_folder(files))
    found = []
    for file, (volume, path) in zip(named, places, strict=True):
        found += [file] if file else _expand(volume, path)
    return found


def _place(typed: str, stores: dict[object, Volume]) -> tuple[Volume, PurePath]:
    if not typed:
        raise InputError("The path is empty. Give a file, a folder, or - for standard input.")
    if (address := parse_address(typed)) is None:
        return DISK, Path(typed).expanduser()
    if address.scheme == "kafka":
        raise InputError("Give one topic, and nothing else beside it.")
    from eddyline.sources.stores import Store  # Arrow's clients are slow to import

    path = PurePosixPath(address.path)
    if path.is_absolute() or not path.parts:
        raise InputError(f"{address} names no bucket. Give one, as in s3://bucket/events.csv.")
    if glob.has_magic(path.parts[0]):
        raise InputError(f"Name the bucket of {address} in full.")
    bucket = address._replace(path=path.parts[0])
    return stores.setdefault(bucket, Store(bucket)), path


def _expand(volume: Volume, path: PurePath) -> list[File]:
    is_glob = glob.has_magic(str(path))
    shown = volume.address(path) if volume.remote else path
    if volume.is_folder(path):
        files = _in_folder(volume, path)
        if not files:
            raise InputError(
                f"{shown} holds no CSV, Parquet, JSON Lines, libsvm, Excel or text files. "
                f"For files with other names, give a pattern such as '{shown}/*'."
            )
        return files
    if is_glob and (files := _matching(volume, path)):
        return files
    if is_glob:
        raise InputError(f"No file matches {shown}. Check the pattern and the current folder.")
    nearby = [] if volume.remote else [near.name for near in Path(path).parent.glob("*")]
    hint = suggest(path.name, nearby)
    raise InputError(f"No such file: {shown}. {hint if '?' in hint else 'Check the path.'}")


def _in_folder(volume: Volume, folder: PurePath, root: PurePath | None = None) -> list[File]:
    """The data files at any depth, without hidden ones, markers, results or a read-me.

    The folders below `root` may name partitions.
    """
    if volume.is_folder(folder / DELTA_LOG):
        files = current_files(volume, folder)
        return sorted(files, key=lambda file: (_natural(file.path.parent), file.modified))
    listed = volume.below(folder)
    runs = {file.path.parent for file in listed if file.path.name == RUN_LOCK} - {folder}
    files = [
        file
        for file in listed
        if named_format(file.path)
        and runs.isdisjoint(file.path.parents)
        and not any(part.startswith(_NOT_DATA) for part in file.path.relative_to(folder).parts)
        and not _is_result(file, folder)
    ]
    tables = [file for file in files if named_format(file.path) != "text"]
    return _as_table(sorted(tables or files, key=lambda file: _natural(file.path)), root or folder)


def _matching(volume: Volume, pattern: PurePath) -> list[File]:
    root = fixed_folder(pattern)
    files, folders = volume.matching(pattern)
    files = [f for f in files if not _is_marker(f.path, pattern) and not _is_result(f, root)]
    if files:
        return _as_table(sorted(files, key=lambda file: _natural(file.path)), root)
    folders = sorted((path for path in folders if not _is_marker(path, pattern)), key=_natural)
    found = (file for folder in folders for file in _in_folder(volume, folder, root))
    return list({file.path: file for file in found if not _is_result(file, root)}.values())


def _is_marker(path: PurePath, pattern: PurePath) -> bool:
    """Whether a wildcard has matched what Spark and Office leave beside their data."""
    varying = path.relative_to(fixed_folder(pattern)).parts
    asked_for = any(part.startswith(_NOT_DATA) for part in pattern.parts[-len(varying) :])
    if named_format(path) and not path.name.startswith("~$"):
        varying = varying[:-1]
    return not asked_for and any(part.startswith(_NOT_DATA) for part in varying)


def _is_result(file: File, folder: PurePath) -> bool:
    return not file.volume.remote and is_result(Path(file.path), Path(folder))


def _as_table(files: list[File], root: PurePath) -> list[File]:
    """The files with the partitions below `root`, less those that a Delta table has dropped."""

    @cache
    def logged(volume: Volume, folder: PurePath) -> dict[PurePath, File] | None:
        if "=" in folder.name:
            return logged(volume, folder.parent)
        if volume.is_folder(folder / DELTA_LOG):
            return {file.path: file for file in current_files(volume, folder)}
        return logged(volume, folder.parent) if root in folder.parents else None

    table = []
    for file in files:
        is_parquet = named_format(file.path) == "parquet"
        current = logged(file.volume, file.path.parent) if is_parquet else None
        if current is None:
            table.append(file._replace(partition=_partition(file.path.parent, root)))
        elif file.path in current:
            table.append(current[file.path])
    if files and not table:
        raise InputError("The Delta table has dropped all of these files. Give its folder instead.")
    return table


def _partition(folder: PurePath, root: PurePath) -> tuple[tuple[str, int | str | None], ...]:
    """What the `column=value` folders below `root` say."""
    pairs = (
        map(unquote, part.split("=", 1)) for part in folder.parts[len(root.parts) :] if "=" in part
    )
    return tuple((name, _partition_value(text)) for name, text in pairs)


def _partition_value(text: str) -> int | str | None:
    if text == _HIVE_NULL:
        return None
    return int(text) if _WHOLE_NUMBER.fullmatch(text) else text


def _common_folder(files: list[File]) -> PurePath:
    levels = zip(*{file.path.parent.parts for file in files}, strict=False)
    shared = takewhile(lambda names: len(set(names)) == 1, levels)
    return type(files[0].path)(*(names[0] for names in shared))


def _natural(path: PurePath) -> list[str | int]:
    """A key that puts part-2 before part-10."""
    parts = re.split(r"([0-9]+)", str(path))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
