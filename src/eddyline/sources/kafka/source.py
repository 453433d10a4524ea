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
from eddyline.sources.inputs import Input, Skips, Wanted
from eddyline.sources.kafka.client import Client
from eddyline.sources.kafka.messages import SAMPLE, STRIDE, Message, Parser, first_records, skip
from eddyline.sources.kafka.subscription import Subscription
from eddyline.sources.parsing.plain_types import table_of_records
from eddyline.sources.scan import Scan
from eddyline.sources.source import Source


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
            self._parser = Parser(client.url, records)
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
                self._parsed.table, messages = self._parser.parse(messages, skips)
                table = self._timed(concat(scan), messages, skips) if messages else nothing
                self.rows, self.skipped_rows = self.rows + len(table), skips.count
                if len(table):
                    yield table
            report_progress(activity, self.rows, None)
            yield nothing
            self._polled = self.subscription.poll()

    def _first_messages(self, url: str) -> list[str]:
        """A whole sample, or as much of one as comes within a second."""
        log.info(f"Waiting for messages on {url}.")
        sample: list[str] = []
        until, met = float("inf"), 0
        while len(sample) < SAMPLE and time.monotonic() < until:
            for partition, messages in self.subscription.poll().items():
                self._polled.setdefault(partition, []).extend(messages)
                sample += map(json.dumps, first_records(messages))
                met += len(messages)
            if sample:
                until = min(until, time.monotonic() + 1)
            elif met >= STRIDE:
                raise InputError(f"The first {met:,} messages of {url} aren't JSON objects.")
        return sample[:SAMPLE]

    def _timed(self, table: pa.Table, messages: list[Message], skips: Skips) -> pa.Table:
        if not self.time or not table[self.time].null_count:
            return table
        timed = table[self.time].is_valid()
        for row in np.flatnonzero(~timed.to_numpy()):
            skip(messages[row], f'has no time that can be read in "{self.time}"', skips)
        return table.filter(timed)
