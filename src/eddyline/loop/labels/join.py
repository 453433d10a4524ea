"""Labels that arrive apart from their events, or never.

Only ids, times and labels go through the join, which DuckDB does on disk. The events are then read
again and given their labels in order.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from eddyline.base.columns import as_text, column_or_nulls, find_column, match_column
from eddyline.base.errors import InputError, log
from eddyline.base.options import Labels
from eddyline.base.units import parse_stream_span
from eddyline.models.classes import negative_for
from eddyline.models.target import Target
from eddyline.sources import Source, open_source

#: The column that the join adds for each label's arrival.
ARRIVAL = "label arrival"

_TIME = pa.timestamp("us", "UTC")
_KEYS = pa.schema({"row": pa.int64(), "id": pa.string(), "at": pa.int64(), "label": pa.string()})

_JOIN = """
create view earliest as
    select * from labels where label is not null
    qualify row_number() over (partition by id order by "at", row) = 1;
create view joined as
    select events.row, events."at" as happened, earliest."at" as arrived, earliest.label
    from events left join earliest using (id)
"""
_COUNTS = """
select count(label), count(*) filter (arrived < happened),
    (select count(label) from labels) - (select count(*) from earliest),
    (select count(*) from earliest anti join events using (id)),
    greatest(max(happened), (select max("at") from labels))
from joined
"""


@dataclass
class LabelCounts:
    #: Events that have a label.
    matched: int = 0
    #: Labels dated before their event, later ones for the same id, and those with no event.
    early: int = 0
    repeated: int = 0
    orphan: int = 0
    #: Labels that came after the timeout, and events that the timeout made negative.
    late: int = 0
    timed_out: int = 0
    #: Events whose timeout hadn't passed when the data ended. None of them is learned.
    undecided: int = 0

    def __str__(self) -> str:
        counts = asdict(self).items()
        return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts if count)


class LabelJoin:
    """A source's events with two more columns: the label, and when it arrived.

    Without `--labels`, the events hold their own labels and only the timeout is applied.
    """

    def __init__(self, events: Source, labels: Labels, apart: Any = None) -> None:
        self.events, self.counts, self._given = events, LabelCounts(), labels
        if events.time is None:
            raise InputError("--labels and --label-timeout need --time, to date the events.")
        if not events.repeatable:
            raise InputError(
                f"--labels and --label-timeout read the events twice, which {events.name} doesn't "
                "allow. Put each label in its event, with --label-time, or use `eddyline serve`."
            )
        if (apart is None) != (labels.id is None):
            raise InputError("--labels and --id go together: --id names the column that both have.")
        self._timeout = parse_stream_span("--label-timeout", labels.label_timeout or 0, timed=True)
        untimed = replace(events.reading, time=None)
        self._source = events if apart is None else open_source(apart, untimed, events.redaction)
        names, where = self._source.columns, self._source.name
        if labels.id:
            find_column(labels.id, events.columns, events.name)
            find_column(labels.id, names, where)
        if labels.label_time:
            self._arrival: str | None = find_column(labels.label_time, names, where)
        else:
            self._arrival = None if apart is None else match_column(events.time, names)
        self._name = labels.label or "label"
        # A list of purchases needs no label column: to be listed is to be positive.
        listed = self._timeout and apart is not None and not Target.fits(self._name, names)
        self._target = None if listed else Target.parse(self._name, names, where)
        events.redaction.require_clear("learning", self._target.column if self._target else None)

    @property
    def labels(self) -> Labels:
        """The options that describe the joined rows."""
        return replace(self._given, label=self._name, label_time=ARRIVAL, labels=None)

    @property
    def files(self) -> list[list[str]]:
        """Those of the events, and those of the labels."""
        sources = (self.events, self._source)
        return [[str(path.resolve()) for path in source.paths] for source in sources]

    def batches(self, columns: list[str] | None) -> Iterator[pa.Table]:
        import duckdb

        with TemporaryDirectory(prefix="eddyline-") as scratch:
            settings = {"temp_directory": scratch, "memory_limit": "256MB", "threads": "1"}
            with duckdb.connect(config={**settings, "autoinstall_known_extensions": "false"}) as db:
                db.read_parquet(self._keys(Path(scratch), events=True)).create_view("events")
                db.read_parquet(self._keys(Path(scratch), events=False)).create_view("labels")
                counts = self.counts = LabelCounts()
                counts.matched, counts.early, counts.repeated, counts.orphan, end = db.execute(
                    f"{_JOIN}; {_COUNTS}"
                ).fetchall()[0]
                spellings = db.sql("select distinct label from earliest order by 1 limit 100")
                negative = negative_for([label for (label,) in spellings.fetchall()])
                joined = db.sql("select * from joined order by row").to_arrow_reader(16_384)
                yield from self._labelled(iter(joined), columns, negative, end)
        log.info(f"Labels. {self.counts or 'None matched'}.")

    def _keys(self, scratch: Path, *, events: bool) -> str:
        source, key, target = self.events if events else self._source, self._given.id, self._target
        dated = self.events.time if events else self._arrival
        wanted = [name for name in (key, dated, target and target.column) if isinstance(name, str)]
        tables = source.batches(
            wanted,
            ordered=source is self.events,
            times=[dated] if dated else [],
            activity="Joining",
        )
        path, rows = scratch / f"{'events' if events else 'labels'}.parquet", 0
        with pq.ParquetWriter(path, _KEYS) as writer:
            for table in tables:
                numbers = pa.array(rows + np.arange(len(table)))
                at = column_or_nulls(table, dated) if dated else pa.nulls(len(table))
                label = target.values(table) if target else pa.repeat(True, len(table))
                ids = as_text(column_or_nulls(table, key) if key else numbers)
                writer.write_table(
                    pa.table([numbers, ids, at.cast("int64"), as_text(label)], _KEYS)
                )
                rows += len(table)
        return str(path)

    def _labelled(
        self, joined: Iterator[pa.RecordBatch], columns: list[str] | None, negative: str, end: int
    ) -> Iterator[pa.Table]:
        own = self._source is self.events
        spent = [
            self._name,
            *([self._arrival, self._target and self._target.column] if own else []),
        ]
        ahead = pa.Table.from_batches([next(joined)])
        for table in self.events.batches(columns, activity="Learning"):
            while len(ahead) < len(table):
                ahead = pa.Table.from_batches([*ahead.to_batches(), next(joined)])
            label, arrived = self._decide(ahead.slice(0, len(table)), negative, end)
            ahead = ahead.slice(len(table))
            kept = table.select([name for name in table.schema.names if name not in spent])
            yield kept.append_column(self._name, label).append_column(ARRIVAL, arrived.cast(_TIME))

    def _decide(self, joined: pa.Table, negative: str, end: int) -> tuple[Any, Any]:
        label, happened = joined["label"], joined["happened"]
        arrived = pc.max_element_wise(joined["arrived"], happened)
        if self._timeout:
            deadline = pc.add(happened, self._timeout)
            # Until the deadline only positives can be known, and alone they would bias the model.
            decided = pc.less_equal(deadline, end)
            late = pc.and_(label.is_valid(), pc.greater(arrived, deadline))
            silent = pc.or_(label.is_null(), late)
            self.counts.late += pc.sum(late).as_py()
            self.counts.timed_out += pc.sum(pc.and_(silent, decided)).as_py()
            self.counts.undecided += len(joined) - pc.sum(decided).as_py()
            label, arrived = (
                pc.if_else(decided, pc.if_else(silent, negative, label), None),
                deadline,
            )
        if self._target is None or self._target.operator:
            label = label.cast(pa.bool_())
        return label.combine_chunks(), arrived.combine_chunks()
