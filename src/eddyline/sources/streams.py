"""The bytes of a file or a pipe, decompressed, in chunks."""

import contextlib
import queue
import re
import sys
import threading
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

import pyarrow as pa

from eddyline.base.errors import InputError
from eddyline.sources.inputs import MAX_LINE_BYTES
from eddyline.sources.volumes import File

BLOCK_BYTES = 2 << 20

#: How long a pipe's first row waits for others to share its batch.
_LINGER_SECONDS = 0.1
#: What a pipe holds on Linux, and so the most that one read gives.
_PIECE_BYTES = 64 << 10
#: How compressed files begin. bzip2 gives its level, and then the mark of a block or of the end.
_COMPRESSIONS = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd)|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))"
)
_LONGEST_MARK = 10


class Block(NamedTuple):
    """Whole lines, the last of which ends in a line feed too."""

    data: bytes
    first_line: int
    #: If given, the block is one row that can't be read, and this says why: "is a row of totals".
    fault: str = ""


class ByteStream(Protocol):
    name: str
    repeatable: bool
    share: float | None

    def head(self) -> bytes:
        """The first bytes, with at least one whole line. `chunks` gives them too."""

    def chunks(self) -> Iterator[bytes]: ...


class FileBytes:
    """A file's bytes, decompressed, as often as they are asked for."""

    repeatable = True

    def __init__(self, file: File) -> None:
        self.name = file.name
        self.share: float | None = None
        self.chunk_bytes = BLOCK_BYTES
        self._file = file

    def head(self) -> bytes:
        return _through_first_line(self.chunks())

    def chunks(self) -> Iterator[bytes]:
        file = self._file
        try:
            with file.open() as stored:
                compression = _COMPRESSIONS.match(stored.read(_LONGEST_MARK))
                stored.seek(0)
                codec = compression and compression.lastgroup
                stream = pa.CompressedInputStream(stored, codec) if codec else stored
                while chunk := stream.read(self.chunk_bytes):
                    self.share = min(stored.tell() / (file.size or 1), 1.0)
                    yield chunk
        except OSError as error:
            if error.strerror or file.volume.remote:
                raise file.volume.failure(file.path, error) from None
            raise InputError(
                f"{self.name} is cut off or damaged ({error}). Copy or compress it again."
            ) from error


class PipeBytes:
    """A pipe's bytes, once: in full chunks while they pour in, promptly while they trickle."""

    repeatable = False
    share: float | None = None

    def __init__(self, path: Path | None) -> None:
        self.name = str(path or "standard input")
        self._arrived: queue.Queue[bytes | OSError] = queue.Queue(BLOCK_BYTES // _PIECE_BYTES + 1)
        # A buffered read would wait to be full, and hold a lock that the interpreter needs at exit.
        stream = path.open("rb", 0) if path else getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        threading.Thread(target=self._listen, args=[stream], daemon=True).start()
        self._rest = self._gather()
        self._head = _through_first_line(self._rest)

    def head(self) -> bytes:
        return self._head

    def chunks(self) -> Iterator[bytes]:
        return chain([self._head], self._rest)

    def _listen(self, stream: BinaryIO) -> None:
        try:
            while piece := stream.read(_PIECE_BYTES):
                self._arrived.put(piece)
            self._arrived.put(b"")
        except OSError as error:
            self._arrived.put(error)

    def _gather(self) -> Iterator[bytes]:
        while piece := self._take():
            chunk = bytearray(piece)
            until = time.monotonic() + _LINGER_SECONDS
            with contextlib.suppress(queue.Empty):
                while len(chunk) < BLOCK_BYTES and (piece := self._take(until)):
                    chunk += piece
            yield bytes(chunk)
            if not piece:
                return

    def _take(self, until: float | None = None) -> bytes:
        piece = self._arrived.get(timeout=until and max(until - time.monotonic(), 0))
        if isinstance(piece, OSError):
            raise InputError(f"Can't read {self.name}: {piece.strerror}.")
        return piece


def _through_first_line(chunks: Iterator[bytes]) -> bytes:
    head = b""
    for chunk in chunks:
        head += chunk
        if re.search(rb"[\r\n]", head.lstrip()) or len(head) > 2 * MAX_LINE_BYTES:
            break
    return head
