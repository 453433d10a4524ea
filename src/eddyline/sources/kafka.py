"""A Kafka topic of JSON messages, as a source that never ends."""

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from eddyline.base.columns import concat
from eddyline.base.errors import InputError, log
from eddyline.base.options import Reading
from eddyline.base.progress import report_progress
from eddyline.base.redaction import NO_REDACTION
from eddyline.sources.inputs import MAX_COLUMNS, MAX_NESTING, Input, Skips, Wanted
from eddyline.sources.json_lines import read_quickly, schema_of
from eddyline.sources.kafka_client import Client
from eddyline.sources.kafka_topic import Message, Subscription
from eddyline.sources.plain_types import table_of_records
from eddyline.sources.scan import Scan
from eddyline.sources.source import Source
from eddyline.sources.streams import Block

#: The columns are those of this many first messages, or of those that come within a second.
_SAMPLE = 200
#: Python parses this many messages at a time, so that a bad one slows only its neighbours.
_STRIDE = 1000


@dataclass
class Position:
    """What a checkpoint keeps of a topic."""

    #: By partition, the offset of the next message.
    offsets: dict[int, int] = field(default_factory=dict)
    #: The first messages. They fix the columns and the way that times are read.
    sample: list[str] = field(default_factory=list)


class _Parsed(Input):
    """Whatever was parsed last. Scanning it again and again keeps what its readers have settled."""

    repeatable, textual, decimal_mark = False, True, "."

    def __init__(self, name: str, table: pa.Table) -> None:
        self.name, self.columns, self.table = name, table.schema.names, table

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        yield self.table


class KafkaSource(Source):
    """Each batch is from one `partition`. An empty one ends each round of them."""

    def __init__(self, client: Client, group: str, position: Position, reading: Reading) -> None:
        self.subscription = Subscription(client, group, position.offsets)
        self.partition = 0
        self._polled: dict[int, list[Message]] = {}
        try:
            position.sample = position.sample or self._first_messages(client.url)
            records = list(map(json.loads, position.sample))
            if redaction := NO_REDACTION.including(reading.redact):
                records = list(map(redaction.blanked, records))
                position.sample = list(map(json.dumps, records))
            self._schema = schema_of(records)
            self._parsed = _Parsed(client.url, table_of_records(records, client.url))
            super().__init__(self._parsed, reading)
        except BaseException:
            self.subscription.close()
            raise
        self.live = True

    def batches(
        self,
        columns: Iterable[str] | None = None,
        *,
        ordered: bool = True,
        times: Iterable[str] = (),
        verbatim: Iterable[str] = (),
        activity: str = "Reading",
    ) -> Iterator[pa.Table]:
        skips = self._skips()
        scan = Scan(self._parsed, self._request(columns, times, verbatim, False), skips, self._warn)
        nothing = concat(scan)[:0]
        while True:
            for partition, polled in sorted(self._polled.items()):
                self.partition, messages = partition, self.subscription.fresh(partition, polled)
                self._parsed.table, messages = self._parse(messages, skips)
                table = self._timed(concat(scan), messages, skips) if messages else nothing
                self.rows, self.skipped_rows = self.rows + len(table), skips.count
                if len(table):
                    yield table
            report_progress(activity, self.rows, None)
            yield nothing
            self._polled = self.subscription.poll()

    def _first_messages(self, url: str) -> list[str]:
        log.info(f"Waiting for messages on {url}.")
        sample: list[str] = []
        until, met = float("inf"), 0
        while len(sample) < _SAMPLE and time.monotonic() < until:
            for partition, messages in self.subscription.poll().items():
                self._polled.setdefault(partition, []).extend(messages)
                records = (_record(message.value()) for message in messages[:_STRIDE])
                sample += [json.dumps(record) for record in records if isinstance(record, dict)]
                met += len(messages)
            if sample:
                until = min(until, time.monotonic() + 1)
            elif met >= _STRIDE:
                raise InputError(f"The first {met:,} messages of {url} aren't JSON objects.")
        return sample[:_SAMPLE]

    def _parse(self, messages: list[Message], skips: Skips) -> tuple[pa.Table, list[Message]]:
        """A row for each message that is a JSON object, and those messages."""
        data = b"\n".join([message.value() or b"" for message in messages]) + b"\n"
        table = read_quickly(Block(data, 1), self._schema) if _is_utf8(data) else None
        if table is not None and len(table) == len(messages):
            return table, messages
        if len(messages) > _STRIDE:
            starts = range(0, len(messages), _STRIDE)
            parts = [self._parse(messages[start : start + _STRIDE], skips) for start in starts]
            return concat(part[0] for part in parts), [m for part in parts for m in part[1]]
        records, kept = [], []
        for message in messages:
            if isinstance(record := _record(message.value()), str):
                self._skip(message, record, skips)
            else:
                records.append(record)
                kept.append(message)
        self._schema = schema_of(records, self._schema) or self._schema
        return table_of_records(records, self.name), kept

    def _timed(self, table: pa.Table, messages: list[Message], skips: Skips) -> pa.Table:
        if not self.time or not table[self.time].null_count:
            return table
        timed = table[self.time].is_valid()
        for row in np.flatnonzero(~timed.to_numpy()):
            self._skip(messages[row], f'has no time that can be read in "{self.time}"', skips)
        return table.filter(timed)

    def _skip(self, message: Message, fault: str, skips: Skips) -> None:
        place = f"offset {message.offset()} of partition {message.partition()}"
        skips.add(f"the message at {place} {fault}", text=message.value() or b"")


def _record(value: bytes | None) -> dict[str, object] | str:
    """A message's object, or what is wrong with it."""
    if not value:
        return "is empty"
    try:
        record = json.loads(value)
        if value.count(b"{") + value.count(b"[") > MAX_NESTING or len(value) > MAX_COLUMNS:
            table_of_records([record] * isinstance(record, dict), "it")
    except InputError as error:
        return f"is past a limit: {error}"
    except (ValueError, RecursionError) as error:
        return f"isn't JSON: {error}"
    return record if isinstance(record, dict) and record else "isn't a JSON object with fields"


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data
