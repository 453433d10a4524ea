"""A consumer's place in a topic: which messages are new, and which partitions have gone idle."""

import contextlib
from collections import defaultdict
from time import monotonic
from typing import Any

from eddyline.base.errors import log
from eddyline.sources.kafka.client import POLL_MESSAGES, POLL_SECONDS, TIMEOUT_SECONDS, Client
from eddyline.sources.kafka.messages import Message

#: A partition that has been read to its end, and brings nothing for this long, isn't waited for.
IDLE_SECONDS = 2.0


class Subscription:
    """`offsets` say where to go on, whatever the group has committed. `fresh` moves them on."""

    def __init__(self, client: Client, group: str, offsets: dict[int, int]) -> None:
        self._client, self._offsets = client, offsets
        self.joined = False
        #: For each partition that is ours, when it last brought something.
        self._heard: dict[int, float] = {}
        #: The offset at which each was last seen to end.
        self._ends: dict[int, int] = {}
        self._paused: set[int] = set()
        self._consumer = client.consumer(group)
        self._consumer.subscribe([client.topic], on_assign=self._gain, on_revoke=self._lose)

    def poll(self) -> dict[int, list[Message]]:
        found = defaultdict(list)
        for message in self._consumer.consume(POLL_MESSAGES, POLL_SECONDS):
            if not message.error():
                found[message.partition()].append(message)
            elif self._client.is_end(message.error()):
                self._ends[message.partition()] = message.offset()
        self._heard |= dict.fromkeys(
            self._heard.keys() & (found.keys() | self._paused), monotonic()
        )
        return found

    def fresh(self, partition: int, messages: list[Message]) -> list[Message]:
        """Take the messages, less any that a rebalance has brought again."""
        first, last = messages[0].offset(), messages[-1].offset()
        if first >= self._offsets.get(partition, 0) and last - first == len(messages) - 1:
            self._offsets[partition] = last + 1
            return messages
        taken = []
        for message in messages:
            if message.offset() >= self._offsets.get(partition, 0):
                taken.append(message)
                self._offsets[partition] = message.offset() + 1
        return taken

    def awaited(self) -> set[int]:
        """The partitions that may yet bring earlier events. Between assignments, all may."""
        if not self._heard:
            return set(self._offsets)
        quiet = {p for p, heard in self._heard.items() if monotonic() - heard > IDLE_SECONDS}
        return self._heard.keys() - filter(self._is_read, quiet)

    def rest(self, partitions: set[int]) -> None:
        """Read from all but these."""
        resting = partitions & self._heard.keys()
        self._consumer.pause(self._places(resting - self._paused))
        self._consumer.resume(self._places(self._paused - resting))
        self._paused = resting

    def commit(self) -> None:
        """For those who watch the group's lag. If it fails, the next one makes up for it."""
        if places := self._places(self._heard.keys() & self._offsets.keys()):
            with contextlib.suppress(self._client.kafka.KafkaException):
                self._consumer.commit(offsets=places, asynchronous=True)

    def close(self) -> None:
        self._consumer.close()

    def _is_read(self, partition: int) -> bool:
        """Two tests: a transaction's closing marker defeats the first, and a pause the second."""
        [place] = self._places({partition})
        end = self._consumer.get_watermark_offsets(place, cached=True)[1]
        return 0 <= end <= place.offset or self._ends.get(partition, -1) >= place.offset

    def _gain(self, consumer: Any, places: list[Any]) -> None:
        self.joined = True
        for place in places:
            place.offset = self._offsets.get(place.partition, place.offset)
            self._heard[place.partition] = monotonic()
            if place.partition in self._offsets:
                self._check(place)
        cooperative = "cooperative" in self._client.settings.get(
            "partition.assignment.strategy", ""
        )
        (consumer.incremental_assign if cooperative else consumer.assign)(places)

    def _check(self, place: Any) -> None:
        with contextlib.suppress(self._client.kafka.KafkaException):
            first, end = self._consumer.get_watermark_offsets(place, TIMEOUT_SECONDS)
            where = f"Partition {place.partition} of {self._client.url}"
            if place.offset < first:
                log.warning(f"{where} has dropped {first - place.offset:,} messages still unread.")
            elif place.offset > end:
                log.warning(f"{where} is shorter than it was, so it is read from its start.")
            if not first <= place.offset <= end:
                place.offset = self._offsets[place.partition] = first

    def _lose(self, consumer: Any, places: list[Any]) -> None:
        lost = {place.partition for place in places}
        self.rest(self._paused - lost)
        self._heard = {p: heard for p, heard in self._heard.items() if p not in lost}

    def _places(self, partitions: set[int]) -> list[Any]:
        place, topic = self._client.kafka.TopicPartition, self._client.topic
        return [
            place(topic, partition, self._offsets.get(partition, 0)) for partition in partitions
        ]
