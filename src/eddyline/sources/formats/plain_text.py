"""Plain text: a row for each line that isn't blank."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from eddyline.sources.inputs import Skips, Wanted
from eddyline.sources.parsing.cells import tidy
from eddyline.sources.streams import LineInput, Lines


class PlainText(LineInput):
    def __init__(self, lines: Lines) -> None:
        super().__init__(lines)
        self.columns = ["text"]

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        for block in self.blocks():
            ends = np.flatnonzero(np.frombuffer(block.data, np.uint8) == ord("\n")) + 1
            offsets = pa.py_buffer(np.append(0, ends).astype(np.int32))
            lines = pa.StringArray.from_buffers(len(ends), offsets, pa.py_buffer(block.data))
            yield pa.table({"text": tidy(lines).drop_null()})
