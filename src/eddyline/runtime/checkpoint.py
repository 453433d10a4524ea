"""All that a run or a service needs in order to go on, in one file."""

import secrets
from dataclasses import dataclass, field
from typing import Any

from eddyline.base.summary import Summary
from eddyline.loop.loop import Loop
from eddyline.runtime.decisions import Decisions
from eddyline.runtime.deduplication import Marks, Seen
from eddyline.runtime.warm_up import WarmUp
from eddyline.runtime.watermark import Watermark
from eddyline.sources.kafka.position import Position


@dataclass
class FeedState:
    """How far the events, or the labels, have been read. A topic also has its `Position`."""

    skipped_rows: int = 0
    seen: Seen = field(default_factory=Seen)
    watermark: Watermark | None = None


@dataclass
class ServedState:
    #: The SHA-256 of the file of the model that the service was last started with.
    model_digest: str
    #: The last label taken from the journal: when it was due, and its event's number.
    label_turn: tuple[int, int] = (0, 0)


class Checkpoint(Summary):
    kind = "checkpoint"

    #: The options that give the state its meaning, as they would be typed.
    settings: dict[str, str]
    #: Tells this run from others, as the name of its consumer group.
    name: str
    #: What was last read, such as "flights.parquet".
    source: str
    #: Changes that are known to have been made, as JSON, for the report to mark.
    changes: str
    #: Windows and incidents that had ended by this time are past retention.
    kept_from: int | None
    rows: int
    #: The number of the first row whose prediction isn't out for good.
    next_row: int
    #: One of these is None: the stream's start is kept until the loop can settle on it.
    warm_up: WarmUp | None
    loop: Loop | None
    decisions: Decisions
    events: FeedState
    labels: FeedState
    #: The files of labels that have been read. Those that must be read again have no size.
    label_files: Marks
    positions: dict[str, Position]
    served: ServedState | None
    #: Format version 1 kept no event whose label hadn't come, only the names of the files of
    #: events and of labels that it had joined.
    joined_files: list[list[str]]

    def __init__(self, settings: dict[str, str]) -> None:
        self.settings = settings
        self.name = f"eddyline-{secrets.token_hex(6)}"
        self.source = ""
        self.changes = "[]"
        self.kept_from = None
        self.rows = 0
        self.next_row = 0
        self.warm_up = WarmUp()
        self.loop = None
        self.decisions = Decisions()
        self.events = FeedState()
        self.labels = FeedState()
        self.label_files = {}
        self.positions = {}
        self.served = None
        self.joined_files = []

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.warm_up, self.loop) if part is not None)

    @property
    def waiting_files(self) -> set[str]:
        return self.loop.trainer.waiting.files if self.loop else set()

    def describe(self, top: int = 10) -> dict[str, Any]:
        about = self.loop.describe(top) if self.loop else {}
        return about | super().describe(top) | {"rows": self.rows, "settings": self.settings}
