"""One event at a time, encoded straight from its dict.

Making a table of one row takes a thousand times as long as predicting it. This path gives the same
keys and values as `TableRows` for the values that events usually hold, and declines the rest.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.columns import concat
from eddyline.features.canonical import widened
from eddyline.features.clock_parts import NO_TIME, calendar_name
from eddyline.features.encoder import Encoder
from eddyline.features.hashed import Facets
from eddyline.features.renewal import BLOCK, REVIEW_VALUES, is_followed
from eddyline.features.rows import Rows, SparseRows
from eddyline.features.rules import AS_SPELLED, ValueRule
from eddyline.features.single_kernels import EventLayout, Log, encode_event
from eddyline.features.single_reader import EventReader
from eddyline.features.single_values import Unusual, category_of
from eddyline.features.table_rows import NAME_LENGTH, TableRows
from eddyline.features.terms import Term
from eddyline.features.view import ColumnView
from eddyline.sources import open_source
from eddyline.sources.parsing.cells import CellRules
from eddyline.sources.parsing.times import TIMESTAMP

#: The log has room for this many features, or for one event.
_LOGGED_FEATURES = 1 << 20
_NO_COLUMNS = pa.table({})


class EventRows(Rows):
    """A reader's latest event, as a batch of one row whose arrays stay in place.

    The events that are learned are kept in a log, so that naming their features and showing them to
    the encoder can be done for many at once.

    Parameters
    ----------
    reader
        What reads the events.
    terms
        The terms that the learner gives weights to.

    Examples
    --------
    >>> from eddyline.base.options import Columns
    >>> table = pa.table({"shop_id": [7, 8], "price": [2.5, 4.0]})
    >>> encoder = Encoder(table, Columns())
    >>> rows = EventRows(EventReader(encoder), tuple(encoder.terms))
    >>> values = rows.reader.read({"shop_id": "7.0", "price": "$2.50"})
    >>> rows.encoding(learned=False)()
    >>> rows.sparse.keys[:3].tolist() == TableRows(encoder, table[:1]).sparse.keys.tolist()
    True
    """

    encoder: Encoder

    def __init__(self, reader: EventReader, terms: tuple[Term, ...]) -> None:
        self.reader = reader
        self.encoder = encoder = reader.encoder
        self.terms = terms
        #: What the reader returned for each event of the log. Whoever learns one adds it.
        self.kept: list[Sequence[Any]] = []
        self.longest = len(terms) + len(reader.line.others.keys) or 1
        #: How many events the log has room for.
        self.room = max(min(BLOCK + REVIEW_VALUES, _LOGGED_FEATURES // self.longest), 1)
        size = self.room * self.longest
        self.sparse = SparseRows(
            np.zeros(2, np.int64), np.empty(size, np.uint32), np.empty(size, np.float32)
        )
        shape = len(encoder.facets), 1
        self.facets = Facets(np.zeros(shape, np.uint64), np.zeros(shape, np.float32))
        self.times = np.full(1, NO_TIME)
        self._layout = EventLayout.of(encoder, reader.categories, reader.numbers)
        self._log = Log.blank(self.room, len(encoder.facets), len(reader.numbers), size)

    def __len__(self) -> int:
        return 1

    def with_terms(self, terms: tuple[Term, ...]) -> Self:
        return self

    def encoding(self, *, learned: bool) -> Callable[[], None]:
        """The call that makes the reader's line the row. One that is `learned` joins the log."""
        plan = self._layout, self.encoder.hashed_terms(self.terms)
        row = self.facets, self.times, self.sparse
        kernel: Callable[..., None] = encode_event
        return partial(kernel, *plan, self.reader.line, self._log, *row, learned)

    def begin_log(self, row: int) -> None:
        """Say which row of the stream the log's first event is."""
        self._log.first_row[0] = row

    def show_to_encoder(self) -> None:
        """Have the encoder notice the events of the log, and empty it."""
        reader = self.reader
        log = self._log
        count = len(self.kept)
        if reader.met_odd_cell or any(map(is_followed, reader.categories)):
            view = ColumnView(self._table())
        else:  # the log has all that it would read from a table of the events
            for field, facet in zip(reader.categories, self._layout.categories, strict=True):
                self.encoder.seen.add(field.name, log.levels[facet, :count])
            names = [field.name for field in reader.numbers]
            view = _NumbersView(dict(zip(names, log.numbers[:, :count], strict=True)), count)
        self.encoder.notice(view, int(log.first_row[0]))
        self.kept.clear()
        log.length[0] = 0
        reader.forget()

    def names(self, positions: NDArray[np.integer]) -> list[str]:
        lines, places = np.divmod(positions, self.longest)
        if self.reader.others:  # only the batch path can name words
            numbers = self._log.first_row + np.arange(len(self.kept))
            rows = TableRows(self.encoder, self._table(), numbers).with_terms(self.terms)
            return rows.names(rows.sparse.offsets[lines] + places)
        pairs = self.encoder.hashed_terms(self.terms).facets[self._log.origins[positions]]
        names = []
        for line, pair in zip(lines.tolist(), pairs.tolist(), strict=True):
            sides = [self._facet_name(facet, line) for facet in pair if facet >= 0]
            names.append(" & ".join(sides)[:NAME_LENGTH])
        return names

    def _facet_name(self, place: int, line: int) -> str:
        column, view = facet = self.encoder.facets[place]
        if view in ("hour", "weekday", "date"):
            return calendar_name(column, view, self._log.levels.item(place, line))
        field = self.encoder.field_of(facet)
        if view != "category":
            return field.level_name(self._log.levels.item(place, line), binned=view == "bin")
        value = self.kept[line][self.reader.columns.index(column)]
        return field.value_name(
            category_of(value, field), category_of(value, field, as_spelled=True)
        )

    def _table(self) -> pa.Table:
        """The events of the log, as the batch path has them."""
        time = self.encoder.time
        events = [dict(zip(self.reader.columns, values, strict=True)) for values in self.kept]
        if time:
            for event in events:
                del event[time]  # the log has it, already read
        source = open_source(events)
        source.cell_rules = CellRules(self.encoder.cell_rules)
        table = concat(source.batches())
        times = self._log.times[: len(events)]
        return table.append_column(time, pa.array(times, TIMESTAMP)) if time else table

    def _decline(self, *_: Any, **__: Any) -> NoReturn:
        raise Unusual

    _sparse = _dense = _decline
    dense_names = table = roles = property(_decline)


class _NumbersView(ColumnView):
    """Columns of plain numbers, for an encoder to notice without going through Arrow."""

    def __init__(self, columns: dict[str, Floats], rows: int) -> None:
        super().__init__(_NO_COLUMNS)
        self._numbers = columns
        self._rows = rows

    def __len__(self) -> int:
        return self._rows

    def slice(self, start: int, stop: int | None = None) -> ColumnView:
        columns = {name: numbers[start:stop] for name, numbers in self._numbers.items()}
        return _NumbersView(columns, len(range(self._rows)[start:stop]))

    def column(self, name: str) -> pa.Array:
        return pa.array(self._numbers[name])

    def has_values(self, name: str) -> bool:
        return name in self._numbers

    def numbers(self, name: str, rule: ValueRule = AS_SPELLED) -> Floats:
        return widened(self._numbers[name]) if rule.widen else self._numbers[name]

    def odd_cells(self, name: str, rule: ValueRule = AS_SPELLED) -> NDArray[np.bool_]:
        return np.zeros(self._rows, bool)
