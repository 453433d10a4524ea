"""What a Kafka topic holds at one moment, which can be read again and shared like a file."""

import copy
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing
from time import monotonic
from typing import Any, Self

import numpy as np
import pyarrow as pa

from eddyline.base.errors import InputError, log
from eddyline.sources.formats.json_lines import columns_of_records
from eddyline.sources.inputs import Input, Skips, Wanted, lone
from eddyline.sources.kafka.client import TIMEOUT_SECONDS, Client, is_topic
from eddyline.sources.kafka.messages import Parser, first_records
from eddyline.sources.kafka.polling import POLL_MESSAGES, POLL_SECONDS, Messages, poll
from eddyline.sources.kafka.registry import Decoder


class StoredTopic(Input):
    """Read one partition after another. It joins no group, and commits nothing."""

    textual = True
    decimal_mark = "."

    def __init__(self, url: str, config: str | None) -> None:
        self.name = url
        self._config = config
        self._offsets = stored_offsets(Client(url, config))
        if not len(self):
            raise InputError(f"{url} holds no messages. Check the topic.")
        if not (sample := next(map(first_records, self._messages()), None)):
            raise InputError(f"The first messages of {url} aren't JSON objects.")
        self.columns = columns_of_records(sample, url)
        self._parser = Parser(url, sample)
        log.info(f"Reading the {len(self):,} messages that {url} holds now.")

    def __len__(self) -> int:
        """At most: compaction and transactions leave gaps between offsets."""
        return sum(map(len, self._offsets.values()))

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        parser = copy.copy(self._parser)
        done = 0
        for messages in self._messages():
            done += len(messages)
            self.share = done / len(self)
            table, sound = parser.parse(messages, skips)
            yield table if all(sound) else skips.in_place(table, ~np.array(sound))

    def split(self, count: int) -> list[Self]:
        """Each part has a stretch of every partition, so parts are even, and follow in time."""
        parts = [copy.copy(self) for _ in range(count)]
        for n, part in enumerate(parts):
            part._offsets = {
                partition: offsets[len(offsets) * n // count : len(offsets) * (n + 1) // count]
                for partition, offsets in self._offsets.items()
            }
        return list(filter(len, parts))

    def _messages(self) -> Iterator[Messages]:
        client = Client(self.name, self._config)
        decoder = Decoder(client)
        with closing(client.consumer()) as consumer:
            for partition, offsets in self._offsets.items():
                stretch = read_stretch(client, consumer, partition, offsets)
                yield from filter(None, map(decoder.as_json, stretch))


def as_stored(source: Any, config: str | None = None) -> Any:
    """The same source, unless it is a topic's address."""
    only = lone(source)
    return StoredTopic(only, config) if is_topic(only) else source


def read_stretch(
    client: Client, consumer: Any, partition: int, offsets: range
) -> Iterator[Messages]:
    """A partition's messages at these offsets."""
    consumer.assign([client.place(partition, offsets.start)])
    ended = not offsets
    heard = monotonic()
    while not ended:
        polled, reports = poll(consumer, min(len(offsets), POLL_MESSAGES // 4), POLL_SECONDS / 10)
        for report in reports:
            _require_readable(client, partition, report.error())
            ended |= client.is_end(report.error())
        if messages := polled.get(partition):
            ended |= messages.offsets[-1] >= offsets[-1]
            if wanted := messages[: bisect_left(messages.offsets, offsets.stop)]:
                yield wanted
            heard = monotonic()
        elif not ended and monotonic() - heard > 6 * TIMEOUT_SECONDS:
            cause = client.explain(client.errors[-1]) if client.errors else "it doesn't answer"
            raise InputError(f"Can't read {client.url}: {cause}.")


def _require_readable(client: Client, partition: int, error: Any) -> None:
    client.require_passing(error)
    if client.is_out_of_range(error):
        raise InputError(
            f"Partition {partition} of {client.url} dropped messages before they could be read. "
            "Run the command again."
        )


def stored_offsets(client: Client) -> dict[int, range]:
    with closing(client.consumer()) as consumer:
        try:
            topic = consumer.list_topics(client.topic, TIMEOUT_SECONDS).topics[client.topic]
            return {number: client.held(consumer, number) for number in sorted(topic.partitions)}
        except client.kafka.KafkaException as error:
            raise InputError(f"Can't read {client.url}: {client.explain(error)}.") from None
