"""The libsvm format: a label, then `index:value` pairs, and perhaps a `qid:` and a `# comment`."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from eddyline.base.columns import SPARSE, is_whole
from eddyline.sources.formats.libsvm_lines import BAD_LINE, BLANK_LINE, LibsvmRows, parse_lines
from eddyline.sources.inputs import Skips, Wanted
from eddyline.sources.lines import LineInput, Lines, count_lines
from eddyline.sources.parsing.digits import EXACT_BELOW
from eddyline.sources.streams import Block, FileBytes

#: Lines are long, so a usual block has too few rows to repay what each batch costs.
_BLOCKS_AT_ONCE = 4
_SHORTEST_PAIR = len(" 1:1")


class Libsvm(LineInput):
    def __init__(self, lines: Lines) -> None:
        super().__init__(lines)
        self.columns = ["label", "features"]
        if isinstance(lines.stream, FileBytes):
            lines.stream.chunk_bytes *= _BLOCKS_AT_ONCE

    def parse(self, block: Block, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        lines = count_lines(block.data)
        most_pairs = len(block.data) // _SHORTEST_PAIR + 1
        rows = LibsvmRows(
            labels=np.empty(lines),
            offsets=np.zeros(lines + 1, np.int32),
            indices=np.empty(most_pairs, np.uint32),
            values=np.empty(most_pairs, np.float32),
            line_kinds=np.empty(lines, np.uint8),
        )
        count: int = parse_lines(np.frombuffer(block.data, np.uint8), rows)
        bad = rows.line_kinds == BAD_LINE
        texts = block.data.split(b"\n") if bad.any() else []
        for place in np.flatnonzero(bad):
            where = f"line {block.first_line + place:,} of {self.name}"
            skips.add(f"{where} isn't a label and index:value pairs", text=texts[place])
        yield skips.in_place(_as_table(rows, count), bad[rows.line_kinds != BLANK_LINE])


def _as_table(rows: LibsvmRows, count: int) -> pa.Table:
    labels = rows.labels[:count]
    offsets = rows.offsets[: count + 1]
    missing = np.isnan(labels)
    if (missing | (is_whole(labels) & (np.abs(labels) < EXACT_BELOW))).all():
        labels = np.where(missing, 0, labels).astype(np.int64)
    label = pa.array(labels, mask=missing if missing.any() else None)
    entries = pa.StructArray.from_arrays(
        [rows.indices[: offsets[-1]], rows.values[: offsets[-1]]], ["index", "value"]
    )
    return pa.table(
        {"label": label, "features": pa.ListArray.from_arrays(offsets, entries, SPARSE)}
    )
