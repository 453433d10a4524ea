"""What the watch reports. Times are microseconds since 1970, or row numbers if there are none."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Effect(NamedTuple):
    """How far a column is from its reference, whether or not that is more than chance."""

    #: Population stability index; for numbers, over the reference's deciles.
    psi: float
    #: Jensen-Shannon distance in base 2, from 0 to 1, over the same bins.
    jensen_shannon: float
    #: Earth mover's distance in the column's own unit. None for a category.
    wasserstein: float | None

    @classmethod
    def of(cls, sizes: list[float]) -> "Effect":
        return cls(sizes[0], sizes[1], None if math.isnan(sizes[2]) else sizes[2])


@dataclass(frozen=True)
class Signal:
    """One test that an incident rests on."""

    columns: tuple[str, ...]
    statistic: str
    value: float
    threshold: float
    #: In plain words: "carrier: US fell from 5.8% to 0, US2 is new".
    detail: str
    #: As in `Effect`, over the windows since the change; None where they don't apply.
    psi: float | None = None
    jensen_shannon: float | None = None
    wasserstein: float | None = None


@dataclass(frozen=True)
class Evidence:
    """A column before and during an incident, as the share of rows with each value or range."""

    column: str
    bins: tuple[str, ...]
    before: tuple[float, ...]
    after: tuple[float, ...]


@dataclass
class Incident:
    """One episode of change, however many windows it lasts."""

    number: int
    #: When the change is estimated to have begun.
    start: int
    #: The end of the window that raised the alarm.
    alarm_at: int
    end: int | None = None
    status: Literal["pending", "confirmed", "unconfirmed", "unlabelled"] = "unlabelled"
    retrained_at: int | None = None
    signals: list[Signal] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    #: Values and crosses that tell its rows from earlier ones: "origin=JFK & carrier=UA rose …".
    markers: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Verdict:
    """What came of one closed window."""

    start: int
    end: int
    rows: int
    state: Literal["burn-in", "reference", "rebuilding", "partial", "quiet", "warning", "alarm"]
    #: For each column tested, its strongest signal over that signal's alarm threshold.
    strengths: dict[str, float] = field(default_factory=dict)
    #: Columns left untested while they get a new reference.
    rebuilding: tuple[str, ...] = ()
    #: `effects` as an array, with a row for each of these columns. Most are never looked at.
    sized: tuple[str, ...] = ()
    sizes: NDArray[np.float64] | None = field(default=None, compare=False, repr=False)

    @property
    def effects(self) -> dict[str, Effect]:
        """For each column that has values both here and in its reference."""
        rows = self.sizes.tolist() if self.rows and self.sizes is not None else []
        found = zip(self.sized, rows, strict=False)
        return {
            name: Effect.of(row)
            for name, row in found
            if not math.isnan(row[0]) and name not in self.rebuilding
        }
