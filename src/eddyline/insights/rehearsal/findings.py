"""What a rehearsal found, and the options that follow from it."""

from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from eddyline.base.options import Policy, Watching
from eddyline.base.units import Span

#: Options are quiet enough if no larger share of the shuffled control's days has an alarm.
QUIET_ENOUGH = 0.05
#: `online` is the default, and another policy must lose this much less to be advised.
_MARGIN = 0.005


class FalseAlarms(NamedTuple):
    """On one control. Without times, a day is a block of rows."""

    windows: int
    window_share: float
    day_share: float
    incidents: int


class Attempt(NamedTuple):
    kind: str
    column: str
    size: str
    #: From the change to its alarm; None if it was missed.
    delay: int | None


class Detection(NamedTuple):
    attempts: int
    found: int
    median_delay: float | None

    @classmethod
    def of(cls, attempts: list[Attempt]) -> "Detection":
        delays = [attempt.delay for attempt in attempts if attempt.delay is not None]
        return cls(len(attempts), len(delays), median(delays) if delays else None)

    @property
    def rate(self) -> float | None:
        return self.found / self.attempts if self.attempts else None


def by_change(attempts: list[Attempt]) -> dict[tuple[str, str, str], Detection]:
    """By kind, column and size."""
    changes = dict.fromkeys(attempt[:3] for attempt in attempts)
    return {change: Detection.of([a for a in attempts if a[:3] == change]) for change in changes}


@dataclass(frozen=True)
class Candidate:
    watching: Watching
    no_change: FalseAlarms
    shuffled: FalseAlarms
    attempts: list[Attempt]

    @property
    def detection(self) -> Detection:
        return Detection.of(self.attempts)


class PolicyLoss(NamedTuple):
    """Progressive log loss or RMSE, on the history as it was and with the label's rule changed."""

    policy: Policy
    loss: float
    retrains: int
    loss_with_change: float | None = None
    retrains_with_change: int | None = None


@dataclass(frozen=True)
class Findings:
    #: What the controls moved about: a day, or a block of rows or of days.
    day: Span
    #: How long a change had to be found in.
    horizon: Span
    candidates: list[Candidate]
    #: With a label, these are tried under the advised window and sensitivity.
    rule_attempts: list[Attempt] = field(default_factory=list)
    policies: list[PolicyLoss] = field(default_factory=list)

    @property
    def advised(self) -> Candidate:
        """The quickest of those that are quiet enough or, if none is, the quietest."""
        quiet = [c for c in self.candidates if c.shuffled.day_share <= QUIET_ENOUGH]
        if quiet:
            return min(quiet, key=lambda c: (self._time_unseen(c), c.shuffled.day_share))
        return min(self.candidates, key=lambda c: (c.shuffled.day_share, self._time_unseen(c)))

    @property
    def advised_policy(self) -> Policy | None:
        totals = {
            p.policy: (p.loss + (p.loss_with_change or 0)) * (1 - _MARGIN * (p.policy == "online"))
            for p in self.policies
        }
        return min(totals, key=totals.__getitem__, default=None)

    def _time_unseen(self, candidate: Candidate) -> float:
        """A miss counts as twice the horizon."""
        missed = 2 * self.horizon.length
        return sum(missed if a.delay is None else a.delay for a in candidate.attempts)
