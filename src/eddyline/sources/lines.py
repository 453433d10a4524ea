"""Bytes as blocks of whole lines of UTF-8, and what the formats that are made of lines share.

A fault in a file's text is an error, since the file can be mended and read again. A pipe's rows
come only once, so there the line at fault is set aside and the rest are read.
"""

import codecs
from abc import abstractmethod
from collections.abc import Iterator
from itertools import groupby

import charset_normalizer
import numpy as np
import pyarrow as pa

from eddyline.base.errors import InputError, log
from eddyline.base.text_search import count_in
from eddyline.base.units import format_bytes
from eddyline.sources import streams
from eddyline.sources.inputs import MAX_LINE_BYTES, EmptyInput, Input, Skips, Wanted
from eddyline.sources.streams import Block, ByteStream

#: The line ends of this many first bytes tell whether they are carriage returns alone.
_LINE_END_SAMPLE = 64 << 10
_TOO_LONG = f"is longer than {format_bytes(MAX_LINE_BYTES)}, which is the limit"


class Lines:
    """The text of a stream of bytes, whatever its encoding and its line ends."""

    def __init__(self, stream: ByteStream, head: bytes, encoding: str | None) -> None:
        self.stream = stream
        self.encoding = encoding or _encoding_of(head, stream)
        # A pipe's stray bytes are carried as they are, until the rows that hold them are known.
        self._errors = "strict" if stream.repeatable else "surrogateescape"
        self._carriage_returns = False
        start = self._decode(self._decoder(), head, 1)
        if _starts_too_long(start):
            raise self._too_long(1)
        sample = start[:_LINE_END_SAMPLE]
        self._carriage_returns = sample.count(b"\r") > 2 * sample.count(b"\n")

    def start(self, head: bytes) -> str:
        """The text of the first bytes, from which a format and its layout are told."""
        text = self._decode(self._decoder(), head, 1).decode("utf-8-sig", "replace")
        if not text.strip():
            raise EmptyInput(self.stream.name)
        if "\0" in text[:2]:
            raise _not_text(self.stream)
        return text

    def blocks(self) -> Iterator[Block]:
        decoder = self._decoder()
        line = 1
        unfinished = b""
        dropping = False
        for chunk in self.stream.chunks():
            data = self._decode(decoder, chunk, line)
            if dropping:
                _, ended, data = data.partition(b"\n")
                dropping = not ended
            end = data.rfind(b"\n") + 1
            whole = b"".join([unfinished, memoryview(data)[:end]]) if end else b""
            unfinished = data[end:] if end else unfinished + data
            if _starts_too_long(whole or unfinished):
                if self.stream.repeatable:
                    raise self._too_long(line)
                yield Block(whole or unfinished, line, _TOO_LONG)
                line += 1
                dropping = not whole
                unfinished = b"" if dropping else unfinished
                whole = whole.partition(b"\n")[2]
            if whole:
                yield Block(_without_marks(whole), line)
                line += count_lines(whole)
        if unfinished := _without_marks(unfinished + self._decode(decoder, b"", line)):
            yield Block(unfinished + b"\n", line)

    def _too_long(self, line: int) -> InputError:
        return InputError(
            f"Line {line:,} of {self.stream.name} {_TOO_LONG}. Give one event a line."
        )

    def _decoder(self) -> codecs.IncrementalDecoder:
        try:
            "".encode(self.encoding)
        except LookupError as error:
            raise InputError(
                f'No encoding "{self.encoding}". Give --encoding a name like utf-8 or shift_jis.'
            ) from error
        return codecs.getincrementaldecoder(self.encoding)(self._errors)

    def _decode(self, decoder: codecs.IncrementalDecoder, chunk: bytes, line: int) -> bytes:
        is_utf8 = self.encoding == "utf-8"
        try:
            is_plain = is_utf8 and chunk.isascii() and not decoder.getstate()[0]
            text = "" if is_plain else decoder.decode(chunk, not chunk)
            data = chunk if is_utf8 else text.encode(errors=self._errors)
        except UnicodeError as error:
            line += chunk.count(b"\n", 0, getattr(error, "start", 0))
            raise InputError(
                f"Line {line:,} of {self.stream.name} isn't {self.encoding} text. "
                "Name the encoding, as in --encoding cp1252, or save the file as UTF-8."
            ) from error
        return data.replace(b"\r", b"\n") if self._carriage_returns else data


class LineInput(Input):
    """A format that is made of lines of text. It only has to `parse` blocks of them."""

    def __init__(self, lines: Lines) -> None:
        self.name = lines.stream.name
        self.repeatable = lines.stream.repeatable
        self._lines = lines

    @abstractmethod
    def parse(self, block: Block, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        """The rows of a block."""

    def blocks(self) -> Iterator[Block]:
        """Blocks of whole rows."""
        for block in self._lines.blocks():
            self.share = self._lines.stream.share
            yield block

    def split_rows(self, data: bytes) -> list[bytes]:
        """Each row of a block with its line end. This is slow, and only needed to place faults."""
        return [line + b"\n" for line in data.split(b"\n")[:-1]]

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        for block in self.blocks():
            yield from self.tables_of(block, wanted, skips)

    def pieces(self, wanted: Wanted, skips: Skips) -> Iterator[Block]:
        return self.blocks()

    def tables_of(self, piece: Block, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        for block in [piece] if self.repeatable else self._apart_from_stray_bytes(piece):
            if block.fault:
                place = f"line {block.first_line:,} of {self.name} {block.fault}"
                skips.add(place, text=block.data.rstrip(b"\r\n"))
                yield skips.in_place(pa.table({}), np.array([True]))
            else:
                yield from self.parse(block, wanted, skips)

    def _apart_from_stray_bytes(self, block: Block) -> Iterator[Block]:
        if block.fault or _is_utf8(block.data):
            yield block
            return
        line = block.first_line
        fault = f"isn't {self._lines.encoding} text"
        for sound, rows in groupby(self.split_rows(block.data), _is_utf8):
            for data in [b"".join(rows)] if sound else rows:
                yield Block(data, line, "" if sound else fault)
                line += data.count(b"\n")


def count_lines(data: bytes) -> int:
    return count_in(data, b"\n")


def _starts_too_long(data: bytes) -> bool:
    return len(data) > MAX_LINE_BYTES and data.find(b"\n", 0, MAX_LINE_BYTES + 1) < 0


def _without_marks(data: bytes) -> bytes:
    """Less the byte-order mark that starts a file, or each of several joined end to end."""
    if codecs.BOM_UTF8[:1] not in data:
        return data
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or len(data.decode(errors="ignore").encode()) == len(data)


def _encoding_of(head: bytes, stream: ByteStream) -> str:
    # End on a line end, and so on a whole character. In UTF-16 a zero byte may belong to it.
    end = max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
    if end % 2 and head[end : end + 1] == b"\0":
        end += 1
    is_whole_file = stream.repeatable and len(head) < streams.BLOCK_BYTES
    found = charset_normalizer.from_bytes(
        head if is_whole_file or not end else head[:end],
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        # Data isn't prose, so none of it is judged for plausibility: what decodes is taken.
        steps=1,
        chunk_size=0,
        preemptive_behaviour=False,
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
