"""Labels from a second source, and their join with events that can be read twice.

Only ids, times and labels go through the join, which DuckDB does on disk. The events are then read
again and given their labels in order.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from eddyline.base.columns import as_text, column_or_nulls, concat, find_column, match_column
from eddyline.base.errors import InputError, log
from eddyline.base.options import Labels
from eddyline.base.units import parse_stream_span
from eddyline.loop.labels.matching import ID, LABEL, NOT_EVER, TIME, keys_of
from eddyline.loop.labels.matching import LabelCounts as LabelCounts
from eddyline.models.classes import negative_for
from eddyline.models.target import Target
from eddyline.sources import Source, open_source
from eddyline.sources.inputs import NoRows
from eddyline.sources.parsing.times import TIMESTAMP

#: The column that the join adds for each label's arrival.
ARRIVAL = "label arrival"

_STAGED = pa.schema({"row": pa.int64(), ID: pa.string(), TIME: pa.int64(), LABEL: pa.string()})
_DUCKDB = {"memory_limit": "256MB", "threads": "1", "autoinstall_known_extensions": "false"}
_JOINED_AT_ONCE = 16_384
_JOIN = """
create view earliest as
    select * from labels where label is not null
    qualify row_number() over (partition by id order by "time", row) = 1;
create view joined as
    select events.row, events."time" as happened, earliest."time" as arrived, earliest.label
    from events left join earliest using (id)
"""
_COUNTS = """
select count(label), count(*) filter (arrived < happened),
    (select count(label) from labels) - (select count(*) from earliest),
    greatest(max(happened), (select max("time") from labels))
from joined
"""
_ORPHANS = "select * from earliest anti join events using (id) order by row"


@dataclass(frozen=True)
class LabelColumns:
    """Where a source holds each label's id, time and value."""

    id: str | None
    arrival: str | None
    #: None for a list of positives, such as purchases, which needs no label column.
    target: Target | None

    @classmethod
    def of(cls, source: Source, given: Labels, events: Source) -> Self:
        names = source.columns
        where = source.name
        apart = source is not events
        if given.label_time:
            arrival: str | None = find_column(given.label_time, names, where)
        else:
            arrival = match_column(str(events.time), names) if apart else None
        label = given.label or "label"
        listed = given.label_timeout and apart and not Target.fits(label, names)
        target = None if listed else Target.parse(label, names, where)
        events.redaction.require_clear("learning", target.column if target else None)
        return cls(given.id and find_column(given.id, names, where), arrival, target)

    @property
    def names(self) -> list[str]:
        return [
            name for name in (self.id, self.arrival, self.target and self.target.column) if name
        ]

    @property
    def are_flags(self) -> bool:
        return self.target is None or self.target.operator is not None

    def read(self, table: pa.Table, first_row: int = 0) -> pa.Table:
        """A table of labels. Without ids, each is known by its row's number."""
        rows = len(table)
        ids = column_or_nulls(table, self.id) if self.id else first_row + np.arange(rows)
        times = column_or_nulls(table, self.arrival) if self.arrival else pa.nulls(rows)
        values = self.target.values(table) if self.target else pa.repeat(True, rows)
        labels = {ID: as_text(ids), TIME: times.cast(pa.int64()), LABEL: self.typed(values)}
        return pa.table(labels).filter(labels[LABEL].is_valid())

    def typed(self, values: Any) -> Any:
        return values.cast(pa.bool_()) if self.are_flags else as_text(values)


class LabelJoin:
    """A source's events with two more columns: the label, and when it arrived.

    Without `--labels`, the events hold their own labels and only the timeout is applied. Events
    that can't be read twice aren't joined here: the loop matches their labels as they come.
    """

    def __init__(self, events: Source, labels: Labels, apart: Any = None) -> None:
        if events.time is None:
            raise InputError("--labels and --label-timeout need --time, to date the events.")
        if (apart is None) != (labels.id is None):
            raise InputError("--labels and --id go together: --id names the column that both have.")
        self.events = events
        self.given = labels
        self.apart = apart
        self.id = labels.id and find_column(labels.id, events.columns, events.name)
        self.timeout = parse_stream_span("--label-timeout", labels.label_timeout or 0, timed=True)
        self.counts = LabelCounts()
        #: Whether more events and labels may follow, so that what is undecided is left open.
        self.open_ended = False
        self._name = labels.label or "label"
        self._scratch: TemporaryDirectory[str] | None = None
        self.source = events
        if apart is not None and events.repeatable:
            self.source = open_source(apart, replace(events.reading, time=None), events.redaction)
        if apart is None or events.repeatable:
            self.columns = LabelColumns.of(self.source, labels, events)

    @property
    def added_columns(self) -> list[str]:
        return [self._name, ARRIVAL] if self.events.repeatable or self.id else []

    @property
    def labels(self) -> Labels:
        """The options that describe the joined rows."""
        if not self.added_columns:
            return self.given
        return replace(self.given, label=self._name, label_time=ARRIVAL, labels=None)

    def read_labels(self) -> Iterator[pa.Table]:
        source = self.source
        columns = self.columns
        dated = [columns.arrival] if columns.arrival else []
        own = source is self.events
        rows = 0
        tables = source.batches(columns.names, ordered=own, times=dated, activity="Joining")
        with suppress(NoRows):  # on some days no label comes
            for table in tables:
                yield columns.read(table, rows)
                rows += len(table)

    def stage(self, labels: Iterable[pa.Table]) -> None:
        """Join these labels, in place of all that `read_labels` gives."""
        self._scratch = TemporaryDirectory(prefix="eddyline-")
        self._write("labels", labels)

    def batches(self, columns: list[str] | None) -> Iterator[pa.Table]:
        if self.events.repeatable:
            yield from self._joined(columns)
        elif self.open_ended:
            dated = [] if self.id or not self.columns.arrival else [self.columns.arrival]
            tables = self.events.batches(columns, times=dated, activity="Running")
            yield from (_without(table, self.added_columns) for table in tables)
        else:
            raise InputError(
                f"Here --labels and --label-timeout read the events twice, which "
                f"{self.events.name} doesn't allow. Save it to a file, or use `eddyline run`."
            )

    def unjoined(self, table: pa.Table) -> pa.Table:
        """Events without the columns whose place the join's own take."""
        own = self.columns.names if self.source is self.events else []
        return _without(table, [*self.added_columns, *own])

    def orphans(self) -> Iterator[pa.Table]:
        """The labels that were staged, and that no event has taken."""
        name = "orphans" if self._path("orphans").exists() else "labels"
        with pq.ParquetFile(self._path(name)) as file:
            for batch in file.iter_batches():
                values = self.columns.typed(batch[LABEL])
                yield pa.table({ID: batch[ID], TIME: batch[TIME], LABEL: values})

    def labelled_sample(self, sample: pa.Table, labels: pa.Table | None) -> pa.Table:
        """First events, with the labels that have since come for them. A model settles on these."""
        if not self.id:
            return sample
        values = column_or_nulls(sample, self._name)
        arrived = column_or_nulls(sample, ARRIVAL).cast(TIMESTAMP)
        if labels is not None:
            keys = keys_of(column_or_nulls(sample, self.id))
            found = labels.take(pc.index_in(keys, pa.array(keys_of(labels[ID]))))
            known = found[LABEL].is_valid()
            values = pc.if_else(known, found[LABEL], values.cast(found[LABEL].type))
            claimed = pc.coalesce(found[TIME].cast(TIMESTAMP), sample[str(self.events.time)])
            arrived = pc.if_else(known, claimed, arrived)
        sample = _without(sample, self.added_columns)
        return sample.append_column(self._name, values).append_column(ARRIVAL, arrived)

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()
        self._scratch = None

    def _joined(self, columns: list[str] | None) -> Iterator[pa.Table]:
        import duckdb

        if self._scratch is None:
            self.stage(self.read_labels())
        self._write("events", self._event_ids())
        with duckdb.connect(config={"temp_directory": str(self._path("").parent), **_DUCKDB}) as db:
            for name in ("events", "labels"):
                db.read_parquet(str(self._path(name))).create_view(name)
            matched, early, repeated, end = db.execute(f"{_JOIN}; {_COUNTS}").fetchall()[0]
            db.sql(_ORPHANS).write_parquet(str(self._path("orphans")))
            orphans = pq.read_metadata(self._path("orphans")).num_rows
            self.counts = LabelCounts(matched, early, repeated, orphans)
            spellings = db.sql("select distinct label from earliest order by 1 limit 100")
            negative = negative_for([label for (label,) in spellings.fetchall()])
            joined = db.sql("select * from joined order by row").to_arrow_reader(_JOINED_AT_ONCE)
            yield from self._labelled(iter(joined), columns, negative, end)
        if not self.open_ended:
            log.info(f"Labels. {str(self.counts) or 'None matched'}.")
            self.close()

    def _event_ids(self) -> Iterator[pa.Table]:
        time = str(self.events.time)
        columns = LabelColumns(self.id, time, None)
        rows = 0
        for table in self.events.batches(columns.names, activity="Joining"):
            yield columns.read(table, rows)
            rows += len(table)

    def _path(self, name: str) -> Path:
        assert self._scratch is not None
        return Path(self._scratch.name, f"{name}.parquet")

    def _write(self, name: str, tables: Iterable[pa.Table]) -> None:
        rows = 0
        with pq.ParquetWriter(self._path(name), _STAGED) as writer:
            for table in tables:
                numbers = pa.array(rows + np.arange(len(table)))
                values = table[LABEL].cast(pa.string())
                writer.write_table(pa.table([numbers, table[ID], table[TIME], values], _STAGED))
                rows += len(table)

    def _labelled(
        self, joined: Iterator[pa.RecordBatch], columns: list[str] | None, negative: str, end: int
    ) -> Iterator[pa.Table]:
        ahead = pa.table({})
        for table in self.events.batches(columns, activity="Learning"):
            while len(ahead) < len(table):
                ahead = concat([ahead, pa.Table.from_batches([next(joined)])])
            label, arrived = self._decide(ahead.slice(0, len(table)), negative, end)
            ahead = ahead.slice(len(table))
            table = self.unjoined(table).append_column(self._name, label)
            yield table.append_column(ARRIVAL, arrived.cast(TIMESTAMP))

    def _decide(self, joined: pa.Table, negative: str, end: int) -> tuple[Any, Any]:
        label = joined["label"]
        happened = joined["happened"]
        arrived = pc.coalesce(joined["arrived"], happened)
        if self.timeout:
            deadline = pc.add(happened, self.timeout)
            # Until the deadline only positives can be known, and alone they would bias the model.
            decided = pc.less_equal(deadline, end)
            late = pc.and_(label.is_valid(), pc.greater(arrived, deadline))
            silent = pc.or_(label.is_null(), late)
            self.counts.late += pc.sum(late).as_py()
            self.counts.timed_out += pc.sum(pc.and_(silent, decided)).as_py()
            self.counts.undecided += len(joined) - pc.sum(decided).as_py()
            arrived = (
                pc.if_else(label.is_null(), NOT_EVER, arrived) if self.open_ended else deadline
            )
            undecided = label if self.open_ended else None
            label = pc.if_else(decided, pc.if_else(silent, negative, label), undecided)
        elif not self.open_ended:
            arrived = pc.max_element_wise(arrived, happened)
        return self.columns.typed(label.combine_chunks()), arrived.combine_chunks()


def _without(table: pa.Table, names: list[str]) -> pa.Table:
    return table.select([name for name in table.schema.names if name not in names])
