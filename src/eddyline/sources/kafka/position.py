"""A run's place in a topic, and whether the topic is still the one that it was reading."""

from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from eddyline.base.errors import log
from eddyline.base.units import counted
from eddyline.sources.kafka.client import Client
from eddyline.sources.kafka.polling import Message
from eddyline.sources.kafka.stored import read_stretch


class Landmark(NamedTuple):
    """A message that was read, without its content. Another topic has another one there.

    This tells topics apart on any broker, and needs no permission beyond that to read.
    """

    offset: int
    timestamp: int
    size: int

    @classmethod
    def of(cls, message: Message) -> Self:
        return cls(message.offset(), message.timestamp()[1], len(message))


@dataclass
class Position:
    """What a checkpoint keeps of a topic."""

    #: By partition, the offset of the next message.
    offsets: dict[int, int] = field(default_factory=dict)
    #: The id of the cluster, and the last message read from each partition.
    cluster: str | None = None
    landmarks: dict[int, Landmark] = field(default_factory=dict)
    #: How many messages the topic dropped before they were read.
    lost: int = 0
    #: The first messages, with no values but their times. They fix the columns and how times read.
    sample: list[str] = field(default_factory=list)

    def verify(self, client: Client, cluster: str | None, held: dict[int, range]) -> bool:
        """Whether the topic still has what was read. Where it hasn't, go back to its start.

        `held` gives the offsets that each partition holds now.
        """
        moved = self.cluster not in (None, cluster)
        self.cluster = cluster
        in_place = _landmarks_in_place(client, self.landmarks, held)
        altered = {
            partition
            for partition, offset in self.offsets.items()
            if partition not in held
            or offset > held[partition].stop
            or in_place.get(partition) is False
        }
        # If any is in place this is the topic, or a mirror, and a failover has cut the others.
        if (moved or altered) and not any(in_place.values()):
            altered = set(self.offsets)
            what = "is on another cluster than before" if moved else "has been made anew"
            log.warning(
                f"{client.url} {what}, so it is read from its start. "
                "Messages that were unread in the earlier topic are gone, and can't be counted."
            )
        elif altered:
            log.warning(
                f"{client.url} no longer holds what was read from partition "
                f"{', '.join(map(str, sorted(altered)))}, so that is read from its start."
            )
        for partition in altered:
            del self.offsets[partition]
            self.landmarks.pop(partition, None)
        self.offsets = {p: offsets.start for p, offsets in held.items()} | self.offsets
        return not altered

    def pass_dropped(self, client: Client, held: dict[int, range]) -> None:
        """Count the messages that retention has taken unread, and go on after them."""
        starts = {p: max(offset, held[p].start) for p, offset in self.offsets.items()}
        if dropped := sum(starts.values()) - sum(self.offsets.values()):
            log.warning(
                f"{client.url} dropped {counted(dropped, 'message')} before this run could read "
                "them. Raise the topic's retention."
            )
        self.offsets = starts
        self.lost += dropped


def _landmarks_in_place(
    client: Client, landmarks: dict[int, Landmark], held: dict[int, range]
) -> dict[int, bool]:
    """Partitions that have since dropped the message, or compacted it away, are left out."""
    kept = {p: landmark for p, landmark in landmarks.items() if landmark.offset in held[p]}
    if not kept:
        return {}
    with closing(client.consumer()) as consumer:
        return {
            partition: Landmark.of(found.last) == landmark
            for partition, landmark in kept.items()
            for found in read_stretch(
                client, consumer, partition, range(landmark.offset, landmark.offset + 1)
            )
        }
