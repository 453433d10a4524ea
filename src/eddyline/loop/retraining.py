"""The three policies: when the model learns, and when another takes its place."""

import numpy as np

from eddyline.base.arrays import Integers
from eddyline.base.options import Policy
from eddyline.drift.calendar import Calendar
from eddyline.drift.incidents.records import Incident
from eddyline.loop.events import UNWATCHED, Events
from eddyline.loop.replay_buffer import ReplayBuffer
from eddyline.loop.trainer import Trainer
from eddyline.loop.trial import Contest, Trial
from eddyline.models.metrics import losses
from eddyline.models.pipeline import Pipeline

#: How many periods in a row a challenger must win.
_STREAK = 3
#: A frozen challenger that hasn't won in this many periods is trained again, on more rows.
_ROUND = 5
#: Those two suit a reference of up to four weeks of six-hour windows. Finer ones get more.
_USUAL_WINDOWS = 112
#: A promoted model gets this share of a reference to show that the harm is gone.
_REST = 1 / 4


class ChampionChallenger:
    """Starts a challenger for a harmful incident, and promotes it or drops it."""

    policy: Policy
    calendar: Calendar
    trials: list[Trial]
    contest: Contest | None
    #: The champion before the latest promotion.
    replaced: Pipeline | None
    #: When the change that the challenger is for began.
    _since: int

    def __init__(self, policy: Policy, calendar: Calendar, trainer: Trainer) -> None:
        self.calendar = calendar
        self.trials = []
        self.contest = None
        self.replaced = None
        self._since = 0
        self.adopt(policy, trainer, 0)

    def adopt(self, policy: Policy, trainer: Trainer, next_row: int) -> None:
        """Follow this policy from now on. Any trial must have ended."""
        self.policy = policy
        kept = trainer.replay_buffer or ReplayBuffer()
        trainer.replay_buffer = None if policy == "frozen" else kept
        trainer.thaw(next_row)

    def end_burn_in(self, trainer: Trainer, next_row: int) -> None:
        if self.policy != "online":
            trainer.freeze(next_row)

    def challenge(self, trainer: Trainer, incident: Incident, now: int, next_row: int) -> None:
        """There is one challenger at a time, and a newer change makes the last one stale."""
        if self.policy != "frozen":
            self.end_trial(trainer, now)
            self.trials.append(Trial(incident.number, now))
            self._since = incident.start
            self._start_round(trainer, next_row)

    def is_free(self, now: int) -> bool:
        """Whether harm that has outlasted the last challenger may have another."""
        last = self.trials[-1] if self.trials else None
        if last is None or last.end is None:
            return last is None
        rest = _REST * self.calendar.reference_windows * self.calendar.window
        return last.outcome == "dropped" or now - last.end >= rest

    def forget_trials_after(self, trainer: Trainer, now: int, incidents: list[Incident]) -> None:
        """The watch has been rewound, and knows only these incidents."""
        if self.trials and self.trials[-1].incident > len(incidents):
            self.end_trial(trainer, now)
        self.trials = [trial for trial in self.trials if trial.incident <= len(incidents)]

    def score(self, events: Events, matured: Integers) -> None:
        """Take rows whose labels have matured."""
        if self.contest is None:
            return
        rows = matured[events.numbers[matured] >= self.contest.first_row]
        if not len(rows):
            return
        challenger = losses(events.challenger_scores[rows], events.targets[rows])
        champion = losses(events.scores[rows], events.targets[rows])
        both = ~np.isnan(challenger + champion) & (events.windows[rows] != UNWATCHED)
        self.contest.add(events.windows[rows[both]], challenger[both], champion[both])

    def close(
        self, trainer: Trainer, now: int, next_row: int, wait: int, wobble: float
    ) -> Trial | None:
        """Decide at the end of a window. Returns the trial, if its challenger was promoted."""
        if self.contest is None:
            return None
        trial = self.trials[-1]
        calendar = self.calendar
        slack = max(calendar.full_windows // _USUAL_WINDOWS, 1)
        self.contest.close(calendar)
        if self.contest.periods:
            trial.gain = self.contest.gain
        if self.contest.is_won(_STREAK * slack, wobble):
            self.replaced = trainer.promote(next_row)
            self.contest = None
            trial.outcome = "promoted"
            trial.end = now
            return trial
        if now >= self.expiry(wait):
            self.end_trial(trainer, now)
        elif not trainer.learning and len(self.contest.periods) >= _ROUND * slack:
            self._start_round(trainer, next_row)
        return None

    def expiry(self, wait: int) -> int:
        """When the latest challenger is dropped, if it hasn't won. Its labels take `wait`."""
        return self.trials[-1].start + self.calendar.full_windows * self.calendar.window + wait

    def end_trial(self, trainer: Trainer, now: int) -> None:
        """Drop the challenger, if there is one."""
        if self.contest:
            trainer.seat_challenger(None, 0)
            self.contest = None
            self.trials[-1].outcome = "dropped"
            self.trials[-1].end = now

    def _start_round(self, trainer: Trainer, next_row: int) -> None:
        """What is tried is what would be used: under `gated`, a challenger that is frozen too."""
        trainer.seat_challenger(trainer.retrained(self._since, next_row), next_row)
        self.contest = Contest(next_row)
