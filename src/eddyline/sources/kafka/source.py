"""A Kafka topic of JSON messages, as a source that never ends."""

import json
import time
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from eddyline.base.columns import concat, match_column
from eddyline.base.errors import InputError, log
from eddyline.base.options import Reading
from eddyline.base.progress import report_progress
from eddyline.sources.formats.json_lines import Record, columns_of_records
from eddyline.sources.inputs import EmptyInput, Input, Skips, Wanted
from eddyline.sources.kafka.client import Client
from eddyline.sources.kafka.messages import SAMPLE, STRIDE, Parser, first_records, skip
from eddyline.sources.kafka.polling import Messages, Polled
from eddyline.sources.kafka.position import Position as Position
from eddyline.sources.kafka.registry import Decoder
from eddyline.sources.kafka.stored import stored_offsets
from eddyline.sources.kafka.subscription import Subscription
from eddyline.sources.parsing.plain_types import table_of_records
from eddyline.sources.scan import Scan
from eddyline.sources.source import Source


class _Parsed(Input):
    """Whatever was parsed last. Scanning it again and again keeps what its readers have settled."""

    repeatable = False
    textual = True
    decimal_mark = "."

    def __init__(self, name: str, sample: list[Record]) -> None:
        self.name = name
        self.columns = columns_of_records(sample, name)
        self.table = table_of_records(sample, name)

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        yield self.table


class KafkaSource(Source):
    """Each batch is from one `partition`. An empty one ends each round of them.

    The columns are those of the first messages, so these are waited for. Unless `wait` is set, a
    topic that holds none raises `EmptyInput` instead.
    """

    def __init__(
        self, client: Client, group: str, position: Position, reading: Reading, *, wait: bool = True
    ) -> None:
        if not (wait or position.sample or any(stored_offsets(client).values())):
            raise EmptyInput(client.url)
        self._decoder = Decoder(client)
        self.subscription = Subscription(client, group, position)
        self.partition = 0
        self._position = position
        self._polled = Polled()
        try:
            records = list(map(json.loads, position.sample)) or self._first_records(client.url)
            self._parser = Parser(client.url, records)
            self._parsed = _Parsed(client.url, records)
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
        times = list(times)
        self._keep_sample([self.time, *times] if self.time else times)
        request = self._request(columns, times, verbatim, False)
        skips = self._skips(request)
        scan = Scan(self._parsed, request, skips, self._warn)
        nothing = concat(scan)[:0]
        while True:
            for partition, messages in sorted(self._polled.items()):
                self.partition = partition
                self._parsed.table, sound = self._parser.parse(messages, skips)
                table = self._timed(concat(scan), messages, sound, skips) if any(sound) else nothing
                self.rows += len(table)
                self.skipped_rows = skips.count
                if len(table):
                    yield table
            report_progress(activity, self.rows, None)
            self.subscription.advance()
            yield nothing
            self._polled = self._poll()

    def _poll(self) -> Polled:
        decoded = map(self._decoder.as_json, self.subscription.poll().values())
        return Polled({messages.partition: messages for messages in decoded if messages})

    def _first_records(self, url: str) -> list[Record]:
        """A whole sample, or as much of one as comes within a second."""
        log.info(f"Waiting for messages on {url}.")
        sample: list[Record] = []
        until = float("inf")
        while len(sample) < SAMPLE and time.monotonic() < until:
            for messages in self._poll().values():
                self._polled.add(messages)
                sample += first_records(messages)
            met = sum(map(len, self._polled.values()))
            if sample:
                until = min(until, time.monotonic() + 1)
            elif met >= STRIDE:
                raise InputError(f"The first {met:,} messages of {url} aren't JSON objects.")
        return sample[:SAMPLE]

    def _keep_sample(self, times: list[str]) -> None:
        """Save the names of the columns and the spelling of the times, and no other value."""
        sample = self._parsed.table
        names = sample.schema.names
        kept = {name for name in names if any(match_column(time, [name]) for time in times)}
        blank = pa.nulls(len(sample))
        sample = pa.table({name: sample[name] if name in kept else blank for name in names})
        self._parsed.table = sample
        self._position.sample = list(map(json.dumps, sample.to_pylist()))

    def _timed(
        self, table: pa.Table, messages: Messages, sound: list[bool], skips: Skips
    ) -> pa.Table:
        """The rows that have a time. The table has a row for each message that is `sound`."""
        if not self.time or not table[self.time].null_count:
            return table
        timed = table[self.time].is_valid()
        for place in np.flatnonzero(sound)[~timed.to_numpy()]:
            skip(messages, place, f'has no time that can be read in "{self.time}"', skips)
        return table.filter(timed)
