"""What a Kafka topic holds at one moment, which can be read again and shared like a file."""

import copy
from collections.abc import Iterator
from contextlib import closing
from time import monotonic
from typing import Any, Self

import pyarrow as pa

from eddyline.base.errors import InputError, log
from eddyline.sources.inputs import Input, Skips, Wanted, lone
from eddyline.sources.kafka.client import (
    POLL_MESSAGES,
    POLL_SECONDS,
    TIMEOUT_SECONDS,
    Client,
    is_topic,
)
from eddyline.sources.kafka.messages import Message, Parser, first_records
from eddyline.sources.parsing.plain_types import table_of_records


class StoredTopic(Input):
    """Read one partition after another. It joins no group, and commits nothing."""

    textual, decimal_mark = True, "."

    def __init__(self, url: str, config: str | None) -> None:
        self.name, self._config = url, config
        self._offsets = _stored_offsets(Client(url, config))
        if not len(self):
            raise InputError(f"{url} holds no messages. Check the topic.")
        if not (sample := first_records(next(self._messages(), []))):
            raise InputError(f"The first messages of {url} aren't JSON objects.")
        self.columns, self._parser = table_of_records(sample, url).schema.names, Parser(url, sample)
        log.info(f"Reading the {len(self):,} messages that {url} holds now.")

    def __len__(self) -> int:
        """At most: compaction and transactions leave gaps between offsets."""
        return sum(map(len, self._offsets.values()))

    def tables(self, wanted: Wanted, skips: Skips) -> Iterator[pa.Table]:
        parser, done = copy.copy(self._parser), 0
        for messages in self._messages():
            done += len(messages)
            self.share = done / len(self)
            yield parser.parse(messages, skips)[0]

    def split(self, count: int) -> list[Self]:
        """Each part has a stretch of every partition, so parts are even, and follow in time."""
        parts = [copy.copy(self) for _ in range(count)]
        for n, part in enumerate(parts):
            part._offsets = {
                partition: offsets[len(offsets) * n // count : len(offsets) * (n + 1) // count]
                for partition, offsets in self._offsets.items()
            }
        return list(filter(len, parts))

    def _messages(self) -> Iterator[list[Message]]:
        client = Client(self.name, self._config)
        with closing(_consumer(client)) as consumer:
            for partition, offsets in self._offsets.items():
                if offsets:
                    place = client.kafka.TopicPartition(client.topic, partition, offsets.start)
                    consumer.assign([place])
                    yield from _until(client, consumer, offsets.stop)


def as_stored(source: Any, config: str | None = None) -> Any:
    """The same source, unless it is a topic's address."""
    only = lone(source)
    return StoredTopic(only, config) if is_topic(only) else source


def _consumer(client: Client) -> Any:
    return client.consumer(client.settings.get("group.id", "eddyline"))


def _stored_offsets(client: Client) -> dict[int, range]:
    with closing(_consumer(client)) as consumer:
        try:
            topic = consumer.list_topics(client.topic, TIMEOUT_SECONDS).topics[client.topic]
            places = [
                client.kafka.TopicPartition(client.topic, n) for n in sorted(topic.partitions)
            ]
            return {
                place.partition: range(*consumer.get_watermark_offsets(place, TIMEOUT_SECONDS))
                for place in places
            }
        except client.kafka.KafkaException as error:
            raise InputError(f"Can't read {client.url}: {client.explain(error)}.") from None


def _until(client: Client, consumer: Any, stop: int) -> Iterator[list[Message]]:
    """The assigned partition's messages before an offset."""
    ended, heard = False, monotonic()
    while not ended:
        messages = []
        for message in consumer.consume(POLL_MESSAGES // 4, POLL_SECONDS / 10):
            if message.error():
                ended |= client.is_end(message.error())
            elif message.offset() < stop:
                messages.append(message)
            else:
                ended = True
        if messages:
            yield messages
            ended, heard = ended or messages[-1].offset() == stop - 1, monotonic()
        elif not ended and monotonic() - heard > 6 * TIMEOUT_SECONDS:
            raise InputError(f"Can't read {client.url}: it has stopped answering.")
