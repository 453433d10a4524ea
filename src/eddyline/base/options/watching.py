"""How a stream is watched."""

from dataclasses import dataclass
from typing import Literal

from eddyline.base.options.group import Options


@dataclass(frozen=True, kw_only=True)
class Watching(Options):
    window: str | None = None
    """How much is compared at a time: 1h or, without --time, rows. Chosen from the event rate."""
    reference: str | None = None
    """What windows are compared with: a length such as 28d, a good period as START..END,
    or a file made by `profile`."""
    sensitivity: Literal["low", "normal", "high"] = "normal"
    """How readily a change raises an alarm."""
    segment: str | None = None
    """Also watch each common value of this column, such as a country, on its own."""
    detector: Literal["adwin", "ddm", "page-hinkley", "cusum"] = "adwin"
    """What must see the loss rise, once labels mature, for an incident to be confirmed."""
