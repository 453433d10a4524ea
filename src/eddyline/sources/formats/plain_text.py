"""Plain text: a row for each line that isn't blank."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from eddyline.sources.inputs import Skips, Wanted
from eddyline.sources.lines import LineInput, Lines
from eddyline.sources.parsing.tidying import tidy
from eddyline.sources.streams import Block


class PlainText(LineInput):
    def __init__(self, lines: Lines) -> None:
        super().__init__(lines)
        self.columns = ["text"]

    def parse(self, block: Block, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        ends = np.flatnonzero(np.frombuffer(block.data, np.uint8) == ord("\n")) + 1
        offsets = pa.py_buffer(np.append(0, ends).astype(np.int32))
        lines = tidy(pa.StringArray.from_buffers(len(ends), offsets, pa.py_buffer(block.data)))
        yield pa.table({"text": lines if skips.every_row else lines.drop_null()})
