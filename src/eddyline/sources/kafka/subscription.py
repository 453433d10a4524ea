"""A consumer in a group: which messages are new, and which partitions have gone idle."""

import contextlib
import copy
import math
import operator
from collections.abc import Iterable
from itertools import accumulate
from time import monotonic
from typing import Any

from eddyline.base.errors import InputError, log
from eddyline.sources.kafka.client import TIMEOUT_SECONDS, Client
from eddyline.sources.kafka.polling import (
    POLL_MESSAGES,
    POLL_SECONDS,
    Message,
    Messages,
    Polled,
    poll,
)
from eddyline.sources.kafka.position import Landmark, Position

#: A partition that has been read to its end, and brings nothing for this long, isn't waited for.
IDLE_SECONDS = 2.0
#: How long a broker that may be down has to answer. Signals and checkpoints wait meanwhile.
_PROBE_SECONDS = 2.0
#: An error that passes by itself may recur for long, and is told only so often.
_WARNING_SECONDS = 300
_FROM_THE_END = ("latest", "largest", "end")


class Subscription:
    """`position` says where to go on, whatever the group has committed. `advance` moves it on.

    After any error, nothing more is taken until the topic has been checked against the position.
    """

    def __init__(self, client: Client, group: str, position: Position) -> None:
        self.joined = False
        #: Why the topic can't be read, while that is so.
        self.trouble: str | None = None
        self._client = client
        self._saved = position
        #: The position after all that has been polled.
        self._read = copy.deepcopy(position)
        #: For each partition that is ours, when it last brought something.
        self._heard: dict[int, float] = {}
        #: The offset at which each was last seen to end.
        self._ends: dict[int, int] = {}
        self._paused: set[int] = set()
        #: From an error until the topic has been checked: the messages that came with it, and why.
        self._doubted: Polled | None = None
        self._cause: str | None = None
        self._warned_at = -math.inf
        self._consumer = client.consumer(group)
        try:
            self._reconcile()
        except client.kafka.KafkaException as error:
            self.close()
            raise InputError(f"Can't read {client.url}: {client.explain(error)}.") from None
        self._consumer.subscribe([client.topic], on_assign=self._gain, on_revoke=self._lose)

    def poll(self) -> Polled:
        """The messages that are new."""
        polled, reports = poll(self._consumer, POLL_MESSAGES, POLL_SECONDS)
        for report in reports:
            self._heed_report(report)
        if self._doubted is not None:  # what has just come will be fetched again
            return self._recover()
        if self._heed_errors():
            self._doubted = polled
            return Polled()
        stirring = self._heard.keys() & (polled.keys() | self._paused)
        self._heard |= dict.fromkeys(stirring, monotonic())
        return self._take(polled)

    def advance(self) -> None:
        """All that was polled has been handed on, so a checkpoint may count it."""
        self._saved.offsets = dict(self._read.offsets)
        self._saved.landmarks = dict(self._read.landmarks)
        self._saved.cluster = self._read.cluster
        self._saved.lost = self._read.lost

    @property
    def caught_up(self) -> bool:
        """Whether every partition has been read to the end that it was last seen to have."""
        return self.joined and self._doubted is None and all(map(self._is_read, self._heard))

    def awaited(self) -> set[int]:
        """The partitions that may yet bring earlier events. Between assignments, all may."""
        if not self._heard or self._doubted is not None:
            return set(self._read.offsets)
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
        offsets = self._saved.offsets
        places = [self._client.place(p, offsets[p]) for p in self._heard.keys() & offsets.keys()]
        if places and not self.trouble:
            with contextlib.suppress(self._client.kafka.KafkaException):
                self._consumer.commit(offsets=places, asynchronous=True)

    def close(self) -> None:
        self._consumer.close()

    def _heed_report(self, report: Message) -> None:
        client = self._client
        error = report.error()
        if client.is_end(error):
            self._ends[report.partition()] = report.offset()
        elif client.is_out_of_range(error) or "UNKNOWN" in error.name():
            client.errors.append(error)
        else:
            client.require_passing(error)
            self._warn(client.explain(error))

    def _take(self, polled: Polled) -> Polled:
        """The messages, less any that a rebalance has brought again."""
        taken = Polled()
        for partition, messages in polled.items():
            if fresh := _from_offset(self._read.offsets.get(partition, 0), messages):
                taken[partition] = fresh
                self._read.offsets[partition] = fresh.offsets[-1] + 1
                self._read.landmarks[partition] = Landmark.of(fresh.last)
        return taken

    def _heed_errors(self) -> bool:
        """Whether there were any."""
        client = self._client
        erred = bool(client.errors)
        while client.errors:
            error = client.errors.popleft()
            client.require_passing(error)
            if not client.is_out_of_range(error):
                self._cause = self._cause or client.explain(error)
        return erred

    def _recover(self) -> Polled:
        """Once the broker answers, go on from the place that the topic itself bears out."""
        client = self._client
        self._heed_errors()
        try:
            taken = self._reconcile(_PROBE_SECONDS)
        except client.kafka.KafkaException as error:
            if self.trouble is None:
                self.trouble = f"Can't reach {client.url}: {self._cause or client.explain(error)}."
                log.warning(f"{self.trouble} It will be tried until it answers.")
            return Polled()
        if self.trouble:
            log.warning(f"{client.url} answers again.")
        elif self._cause:
            self._warn(self._cause)
        self.trouble = None
        self._cause = None
        self._doubted = None
        self._reassign()
        return taken

    def _reconcile(self, patience: float = TIMEOUT_SECONDS) -> Polled:
        """Check the position against the topic. Returns the doubted messages, if they are its."""
        client = self._client
        metadata = self._consumer.list_topics(client.topic, patience)
        topic = metadata.topics[client.topic]
        if topic.error:
            raise client.kafka.KafkaException(topic.error)
        held = {partition: client.held(self._consumer, partition) for partition in topic.partitions}
        if not self._read.offsets:
            self._read.offsets = self._first_offsets(held)
        is_same_topic = self._read.verify(client, metadata.cluster_id, held)
        taken = self._take(self._doubted) if self._doubted and is_same_topic else Polled()
        self._read.pass_dropped(client, held)
        return taken

    def _warn(self, cause: str) -> None:
        if monotonic() - self._warned_at > _WARNING_SECONDS:
            log.warning(f"{self._client.url}: {cause}.")
            self._warned_at = monotonic()

    def _first_offsets(self, held: dict[int, range]) -> dict[int, int]:
        """Where a new run starts: at its group's offsets, or else as `auto.offset.reset` says."""
        client = self._client
        from_the_end = client.settings.get("auto.offset.reset") in _FROM_THE_END
        starts = {p: offsets.stop if from_the_end else offsets.start for p, offsets in held.items()}
        try:
            committed = self._consumer.committed(list(map(client.place, held)), TIMEOUT_SECONDS)
        except client.kafka.KafkaException as error:
            client.require_passing(error.args[0])
            raise
        return starts | {place.partition: place.offset for place in committed if place.offset >= 0}

    def _reassign(self) -> None:
        """Fetch from our own offsets again. A seek can't restart a partition that has failed."""
        self.rest(set())
        self._ends.clear()
        places = self._places(self._heard)
        if self._client.assigns_incrementally:
            self._consumer.incremental_unassign(places)
        if places:
            self._assign(places)

    def _assign(self, places: list[Any]) -> None:
        if self._client.assigns_incrementally:
            self._consumer.incremental_assign(places)
        else:
            self._consumer.assign(places)

    def _is_read(self, partition: int) -> bool:
        """Two tests: a transaction's closing marker defeats the first, and a pause the second."""
        [place] = self._places({partition})
        end = self._consumer.get_watermark_offsets(place, cached=True)[1]
        return 0 <= end <= place.offset or self._ends.get(partition, -1) >= place.offset

    def _gain(self, consumer: Any, places: list[Any]) -> None:
        """A partition that was added is asked for from 0. If that is gone, it counts as lost."""
        self.joined = True
        gained = [place.partition for place in places]
        for partition in gained:
            self._read.offsets.setdefault(partition, 0)
            self._heard[partition] = monotonic()
        self._assign(self._places(gained))

    def _lose(self, consumer: Any, places: list[Any]) -> None:
        lost = {place.partition for place in places}
        self.rest(self._paused - lost)
        self._heard = {p: heard for p, heard in self._heard.items() if p not in lost}

    def _places(self, partitions: Iterable[int]) -> list[Any]:
        return [self._client.place(p, self._read.offsets.get(p, 0)) for p in partitions]


def _from_offset(start: int, messages: Messages) -> Messages:
    """Each message from an offset on, once."""
    offsets = messages.offsets
    if offsets[0] >= start and offsets[-1] - offsets[0] == len(offsets) - 1:
        return messages
    reached = accumulate(offsets, max, initial=start - 1)
    return messages.where(map(operator.gt, offsets, reached))
