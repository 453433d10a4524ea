"""All that a run needs in order to go on, in one file."""

import secrets
from typing import Any

import pyarrow as pa

from eddyline.base.errors import InputError
from eddyline.base.summary import Summary
from eddyline.loop.loop import Loop
from eddyline.loop.silence import Silence
from eddyline.runtime.deduplication import Seen
from eddyline.runtime.watermark import Watermark
from eddyline.sources.kafka.source import Position


class Checkpoint(Summary):
    kind = "checkpoint"

    #: The options that give the state its meaning, as they would be typed.
    settings: dict[str, str]
    #: Tells this run from others, as the name of its consumer group.
    name: str
    rows: int
    skipped_rows: int
    #: The number of the first row whose prediction isn't out for good.
    next_row: int
    #: The stream's first rows, until there are enough of them to settle the loop on.
    opening: pa.Table | None
    loop: Loop | None
    silence: Silence
    #: Where the source has got to: by content for files and pipes, by offset for each topic.
    seen: Seen
    positions: dict[str, Position]
    watermark: Watermark | None
    #: The files of events and of labels that were last joined.
    joined_files: list[list[str]]

    def __init__(self, settings: dict[str, str]) -> None:
        self.settings, self.name = settings, f"eddyline-{secrets.token_hex(6)}"
        self.rows = self.skipped_rows = self.next_row = 0
        self.opening = self.loop = self.watermark = None
        self.silence, self.seen, self.positions = Silence(), Seen(), {}
        self.joined_files = []

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.opening, self.loop) if part is not None)

    @property
    def waiting_files(self) -> set[str]:
        return self.loop.course.trainer.waiting.files if self.loop else set()

    def describe(self, top: int = 10) -> dict[str, Any]:
        about = self.loop.describe(top) if self.loop else {}
        return about | super().describe(top) | {"rows": self.rows, "settings": self.settings}

    def require_settings(self, settings: dict[str, str], folder: object) -> None:
        for name in {**self.settings, **settings}:
            then, now = self.settings.get(name), settings.get(name)
            if _plain(then) != _plain(now):
                raise InputError(
                    f"{folder} holds a run with different settings: it has {_typed(name, then)}, "
                    f"and this has {_typed(name, now)}. Give the same ones to go on with it, add "
                    "--restart to start the folder afresh, or choose another --out."
                )


def _plain(setting: str | None) -> str | None:
    return setting and "".join(setting.casefold().split())


def _typed(name: str, value: str | None) -> str:
    if name == "command":
        return f"the command {value}"
    option = f"--{name.strip('_').replace('_', '-')}"
    return f"no {option}" if value is None else f"{option} {value}"
