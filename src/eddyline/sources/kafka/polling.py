"""Taking messages from a consumer, with no loop of ours over them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import compress, filterfalse, groupby
from time import monotonic
from typing import Any, Self

POLL_MESSAGES = 40_000
POLL_SECONDS = 0.2
#: Messages are unpacked and let go this many at a time, while the processor's cache holds them.
_SIP = 500

#: One of confluent-kafka's messages.
Message = Any


@dataclass
class Messages:
    """Some of one partition's messages, in the order that they came."""

    partition: int
    #: The last that came, whole, whether or not it has been left out since.
    last: Message
    offsets: list[int] = field(default_factory=list)
    #: Bytes, or None for a tombstone.
    values: list[Any] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, some: slice) -> Self:
        return replace(self, offsets=self.offsets[some], values=self.values[some])

    def where(self, kept: Iterable[object]) -> Self:
        kept = list(kept)
        offsets = list(compress(self.offsets, kept))
        return replace(self, offsets=offsets, values=list(compress(self.values, kept)))


class Polled(dict[int, Messages]):
    """Messages by partition."""

    def add(self, more: Messages) -> None:
        held = self.setdefault(more.partition, Messages(more.partition, more.last))
        held.last = more.last
        held.offsets += more.offsets
        held.values += more.values


def poll(consumer: Any, most: int, seconds: float) -> tuple[Polled, list[Message]]:
    """What comes in so long, and the reports among it: of a partition's end, or of an error."""
    polled = Polled()
    reports: list[Message] = []
    until = monotonic() + seconds
    while most and (sip := consumer.consume(min(most, _SIP), max(until - monotonic(), 0))):
        most -= len(sip)
        read = type(sip[0])
        if found := list(filter(read.error, sip)):
            reports += found
            sip = list(filterfalse(read.error, sip))
        for partition, group in groupby(sip, read.partition):
            run = list(group)
            offsets = list(map(read.offset, run))
            polled.add(Messages(partition, run[-1], offsets, list(map(read.value, run))))
        if monotonic() > until:
            break
    return polled, reports
