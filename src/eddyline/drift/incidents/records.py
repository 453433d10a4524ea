"""What the watch reports. Times are microseconds since 1970, or row numbers if there are none."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from eddyline.models.segments import Segment

#: An acknowledgement lapses when the harm has grown by this factor.
_WORSE = 1.5


class Effect(NamedTuple):
    """How far a column is from its reference, whether or not that is more than chance."""

    #: Population stability index; for numbers, over the deciles of both sides together.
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
    #: The two periods that were compared, each as its start and end. None where it has no dates.
    before: tuple[int, int] | None = None
    during: tuple[int, int] | None = None


@dataclass(frozen=True)
class Evidence:
    """A column before and during an incident, as the share of rows with each value or range."""

    column: str
    bins: tuple[str, ...]
    before: tuple[float, ...]
    after: tuple[float, ...]
    #: The periods of `before` and `after`, each as its start and end. None where it has no dates.
    before_period: tuple[int, int] | None = None
    during_period: tuple[int, int] | None = None


#: What became of harm. It is `new` until it has gone on for long enough to be called `lasting`.
#: It has `passed` by itself, was `repaired` by retraining, has `settled` at a lower level that
#: retraining can't better, or was `accepted` by a person.
Course = Literal["new", "lasting", "passed", "repaired", "settled", "accepted"]


@dataclass
class Harm:
    """What an incident cost: one metric, over one span, against its reference's level."""

    #: One of the choices of `--metric`.
    metric: str
    before: float
    during: float
    #: The span that `during` covers. It grows while the harm goes on.
    start: int
    until: int
    #: The end of the window whose labels confirmed it.
    confirmed_at: int
    course: Course = "new"

    @property
    def is_open(self) -> bool:
        return self.course in ("new", "lasting")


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
    #: The end of the latest window that itself showed the change.
    seen_until: int | None = None
    #: None unless labels have confirmed it.
    harm: Harm | None = None
    #: Where the model lost most, worst first.
    segments: list[Segment] = field(default_factory=list)
    #: Its `severity` when a person acknowledged it, and the columns that they were shown.
    acknowledged_severity: float | None = None
    acknowledged_columns: list[str] | None = None
    #: Whether a person has taken the change as the new normal.
    accepted: bool = False

    @property
    def main_segment(self) -> Segment | None:
        """The worst segment, if the harm is mostly there and not spread over all rows."""
        return self.segments[0] if self.segments and self.segments[0].is_main else None

    @property
    def severity(self) -> float:
        """How far the model's metric has moved: 0 unless labels have confirmed harm."""
        return abs(self.harm.during - self.harm.before) if self.harm else 0.0

    @property
    def acknowledged(self) -> bool:
        """Whether a person knows of it, and it hasn't since turned harmful, got worse or spread."""
        known = self.acknowledged_severity
        if known is None or self.severity > _WORSE * known:
            return False
        return self.acknowledged_columns is None or self._columns <= set(self.acknowledged_columns)

    def acknowledge(self, severity: float | None = None, columns: list[str] | None = None) -> None:
        """Give the `severity` and `columns` that the person was shown, if not the present ones."""
        self.acknowledged_severity = self.severity if severity is None else severity
        self.acknowledged_columns = sorted(self._columns if columns is None else columns)

    @property
    def _columns(self) -> set[str]:
        """Those that changed by themselves. A pair mostly echoes one of them."""
        return {signal.columns[0] for signal in self.signals if len(signal.columns) == 1}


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
    #: For each column that has values both here and in its reference.
    effects: dict[str, Effect] = field(default_factory=dict)
