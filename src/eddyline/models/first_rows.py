"""The start of a stream, kept until there is enough of it to settle on."""

import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.features.roles import SETTLE_ROWS
from eddyline.sources.sizes import row_bytes, sample_length

#: A draft settles on all the rows while they are this few, since each may show the label's kind.
_FEW_ROWS = 8


class FirstRows:
    """Holds rows until they make a sample: 4,096 of them, or fewer if they are large.

    >>> first = FirstRows()
    >>> first.add(pa.table({"n": range(4000)})), first.add(pa.table({"n": range(4000)}))
    (False, True)
    >>> len(first), len(sample_of(first.table))
    (8000, 4096)
    """

    #: Every row that was added, or None before the first.
    table: pa.Table | None

    def __init__(self) -> None:
        self.table = None
        self._restore()

    def __len__(self) -> int:
        return 0 if self.table is None else len(self.table)

    def completed_by(self, table: pa.Table) -> bool:
        """Whether these rows would make the sample complete."""
        return sample_length(table, SETTLE_ROWS - len(self), self.nbytes) is not None

    def add(self, table: pa.Table) -> bool:
        """Keep these rows too. Returns whether the sample is now complete."""
        complete = self.completed_by(table)
        self.table = self.followed_by(table).combine_chunks()
        self.nbytes += int(row_bytes(table).sum())
        return complete

    def followed_by(self, table: pa.Table) -> pa.Table:
        return table if self.table is None else concat([self.table, table])

    def _restore(self) -> None:
        self.nbytes = 0 if self.table is None else int(row_bytes(self.table).sum())


def sample_of(table: pa.Table) -> pa.Table:
    """The first rows of a table, as far as a sample goes."""
    return table.slice(0, sample_length(table, SETTLE_ROWS))


def draft_length(rows: int) -> int:
    """How many of some first rows a draft settles on. It only doubles, so few drafts are made.

    >>> [draft_length(rows) for rows in (3, 100, 127, 128)]
    [3, 64, 64, 128]
    """
    return rows if rows <= _FEW_ROWS else 1 << rows.bit_length() - 1
