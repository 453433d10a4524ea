"""The bytes of a file or a pipe, as blocks of whole lines of UTF-8."""

import codecs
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

import charset_normalizer
import numpy as np
import pyarrow as pa

from eddyline.base.errors import InputError, log
from eddyline.base.units import format_bytes
from eddyline.sources.inputs import MAX_LINE_BYTES, EmptyInput, Input

BLOCK_BYTES = 2 << 20

#: How long a pipe's first row waits for others to share its batch.
_LINGER_SECONDS = 0.1
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bz2"}


class Block(NamedTuple):
    """Whole lines, the last of which ends in a line feed too."""

    data: bytes
    first_line: int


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

    def __init__(self, path: Path) -> None:
        self.name = path.name
        self.share: float | None = None
        self._path = path

    def head(self) -> bytes:
        return _through_first_line(self.chunks())

    def chunks(self) -> Iterator[bytes]:
        try:
            with self._path.open("rb") as file:
                size, start = self._path.stat().st_size, file.peek(8)
                codec = next((c for m, c in _COMPRESSIONS.items() if start.startswith(m)), None)
                stream = pa.CompressedInputStream(file, codec) if codec else file
                while chunk := stream.read(BLOCK_BYTES):
                    self.share = min(file.tell() / max(size, 1), 1.0)
                    yield chunk
        except OSError as error:
            if error.strerror:
                raise InputError(f"Can't read {self._path}: {error.strerror}.") from error
            raise InputError(
                f"{self.name} is cut off or damaged ({error}). Copy or compress it again."
            ) from error


class PipeBytes:
    """A pipe's bytes, once: in full chunks while they pour in, promptly while they trickle."""

    repeatable = False
    share: float | None = None

    def __init__(self, path: Path | None) -> None:
        self.name = str(path or "standard input")
        self._arrived: queue.Queue[bytes | OSError] = queue.Queue(maxsize=32)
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
            while piece := stream.read(1 << 16):
                self._arrived.put(piece)
            self._arrived.put(b"")
        except OSError as error:
            self._arrived.put(error)

    def _gather(self) -> Iterator[bytes]:
        while piece := self._take():
            chunk, until = bytearray(piece), time.monotonic() + _LINGER_SECONDS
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


class Lines:
    """The text of a stream of bytes, whatever its encoding and its line ends."""

    def __init__(self, stream: ByteStream, head: bytes, encoding: str | None) -> None:
        self.stream = stream
        self._encoding = encoding or _encoding_of(head, stream)
        self._carriage_returns = False
        start = self._decode(self._decoder(), head, 1)
        self._check_length(start, 1)
        self._carriage_returns = start.count(b"\r", 0, 1 << 16) > 2 * start.count(b"\n", 0, 1 << 16)

    def start(self, head: bytes) -> str:
        """The text of the first bytes, from which a format and its layout are told."""
        text = self._decode(self._decoder(), head, 1).decode().removeprefix("\ufeff")
        if not text.strip():
            raise EmptyInput(self.stream.name)
        if "\0" in text[:2]:
            raise _not_text(self.stream)
        return text

    def blocks(self) -> Iterator[Block]:
        decoder, line, unfinished = self._decoder(), 1, b""
        for chunk in self.stream.chunks():
            data = unfinished + self._decode(decoder, chunk, line)
            if line == 1:
                data = data.removeprefix(codecs.BOM_UTF8)
            self._check_length(data, line)
            end = data.rfind(b"\n") + 1
            data, unfinished = data[:end], data[end:]
            if data:
                yield Block(data, line)
                line += count_lines(data)
        if unfinished := unfinished + self._decode(decoder, b"", line):
            yield Block(unfinished + b"\n", line)

    def _check_length(self, data: bytes, line: int) -> None:
        if len(data) > MAX_LINE_BYTES and data.find(b"\n", 0, MAX_LINE_BYTES + 1) < 0:
            raise InputError(
                f"Line {line:,} of {self.stream.name} is longer than "
                f"{format_bytes(MAX_LINE_BYTES)}, which is the limit. Give one event a line."
            )

    def _decoder(self) -> codecs.IncrementalDecoder:
        try:
            "".encode(self._encoding)
        except LookupError as error:
            raise InputError(
                f'No encoding "{self._encoding}". Give --encoding a name like utf-8 or shift_jis.'
            ) from error
        return codecs.getincrementaldecoder(self._encoding)()

    def _decode(self, decoder: codecs.IncrementalDecoder, chunk: bytes, line: int) -> bytes:
        ready = self._encoding == "utf-8" and chunk.isascii() and not decoder.getstate()[0]
        try:
            data = chunk if ready else decoder.decode(chunk, final=not chunk).encode()
        except UnicodeError as error:
            line += chunk.count(b"\n", 0, getattr(error, "start", 0))
            raise InputError(
                f"Line {line:,} of {self.stream.name} isn't {self._encoding} text. "
                "Name the encoding, as in --encoding cp1252, or save the file as UTF-8."
            ) from error
        return data.replace(b"\r", b"\n") if self._carriage_returns else data


class LineInput(Input):
    """A format that is made of lines of text."""

    def __init__(self, lines: Lines) -> None:
        self.name = lines.stream.name
        self.repeatable = lines.stream.repeatable
        self._lines = lines

    def blocks(self) -> Iterator[Block]:
        for block in self._lines.blocks():
            self.share = self._lines.stream.share
            yield block


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _through_first_line(chunks: Iterator[bytes]) -> bytes:
    head = b""
    for chunk in chunks:
        head += chunk
        if re.search(rb"[\r\n]", head.lstrip()) or len(head) > 2 * MAX_LINE_BYTES:
            break
    return head


def _encoding_of(head: bytes, stream: ByteStream) -> str:
    # End on a line end, and so on a whole character. In UTF-16 a zero byte may belong to it.
    end = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
    if end % 2 and head[end : end + 1] == b"\0":
        end += 1
    is_whole_file = stream.repeatable and len(head) < BLOCK_BYTES
    found = charset_normalizer.from_bytes(
        head if is_whole_file or not end else head[:end],
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=100,  # however odd the characters, text that decodes is taken
    ).best()
    if found is None:
        raise _not_text(stream)
    if found.encoding == "cp1252":
        log.info(f"{stream.name} isn't UTF-8, so it is read as cp1252. --encoding changes that.")
    return found.encoding.replace("_", "-")


def _not_text(stream: ByteStream) -> InputError:
    return InputError(
        f"{stream.name} isn't text in UTF-8, UTF-16 or cp1252. Name its --encoding or its --format."
    )
