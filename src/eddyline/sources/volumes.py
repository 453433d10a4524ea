"""Where files lie: on this machine's disks, or in an object store."""

import glob
import stat
from abc import ABC, abstractmethod
from pathlib import Path, PurePath
from typing import Any, BinaryIO, NamedTuple

from eddyline.base.errors import InputError

STANDARD_INPUT = Path("-")


class File(NamedTuple):
    """A file as it was when it was listed, and which of its rows and columns are the source's."""

    volume: "Volume"
    path: PurePath
    #: None for a pipe.
    size: int | None = None
    #: When it was last changed, in nanoseconds since 1970.
    modified: int = 0
    #: Of a partitioned table, the columns that have one value throughout the file.
    partition: tuple[tuple[str, Any], ...] = ()
    #: Of a Parquet file, the row groups to read, if not all.
    groups: range | None = None
    #: Of a Delta table, what its log says of the file.
    delta: Any = None

    @property
    def name(self) -> str:
        """For messages. The files of a partitioned table often differ only in their folders."""
        return "/".join(self.path.parts[-1 - len(self.partition) :])

    @property
    def address(self) -> str:
        return self.volume.address(self.path)

    def open(self) -> BinaryIO:
        return self.volume.open(self.path)


class Volume(ABC):
    #: Whether each read is a request over a network.
    remote = False

    @abstractmethod
    def address(self, path: PurePath) -> str:
        """What identifies the file from any folder or machine. It holds no secret."""

    @abstractmethod
    def open(self, path: PurePath) -> BinaryIO: ...

    @abstractmethod
    def file(self, path: PurePath) -> File | None:
        """The file at this path, unless there is a folder or nothing."""

    @abstractmethod
    def is_folder(self, path: PurePath) -> bool: ...

    @abstractmethod
    def below(self, folder: PurePath) -> list[File]:
        """The files in a folder, at any depth."""

    @abstractmethod
    def matching(self, pattern: PurePath) -> tuple[list[File], list[PurePath]]:
        """The files and the folders that a glob matches."""

    def failure(self, path: PurePath, error: Exception) -> InputError:
        """What to tell the user when the volume, and not the file's content, is at fault."""
        return InputError(f"Can't read {path}: {getattr(error, 'strerror', None) or error}.")

    def delta_options(self) -> dict[str, str]:
        """What the Delta Lake library must be told to reach this volume."""
        return {}


class Disk(Volume):
    def address(self, path: PurePath) -> str:
        return str(Path(path).resolve())

    def open(self, path: PurePath) -> BinaryIO:
        try:
            return Path(path).open("rb")
        except OSError as error:
            raise self.failure(path, error) from error

    def file(self, path: PurePath) -> File | None:
        if path == STANDARD_INPUT:
            return File(self, path)
        try:
            status = Path(path).stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            if glob.has_magic(str(path)):  # which Windows doesn't take as a name
                return None
            raise self.failure(path, error) from error
        if stat.S_ISREG(status.st_mode):
            return File(self, path, status.st_size, status.st_mtime_ns)
        return None if stat.S_ISDIR(status.st_mode) else File(self, path)

    def is_folder(self, path: PurePath) -> bool:
        return Path(path).is_dir()

    def below(self, folder: PurePath) -> list[File]:
        return self._files(list(Path(folder).rglob("*")))

    def matching(self, pattern: PurePath) -> tuple[list[File], list[PurePath]]:
        paths = list(map(Path, glob.glob(str(pattern), recursive=True)))  # noqa: PTH207
        return self._files(paths), [path for path in paths if path.is_dir()]

    def _files(self, paths: list[Path]) -> list[File]:
        return [file for path in paths if path.is_file() and (file := self.file(path))]


DISK = Disk()


def fixed_folder(pattern: PurePath) -> PurePath:
    """The folder in which a glob starts to vary.

    >>> fixed_folder(PurePath("logs/2024/*/part-*.csv")).as_posix()
    'logs/2024'
    """
    return next(folder for folder in pattern.parents if not glob.has_magic(str(folder)))
