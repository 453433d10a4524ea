"""The three policies: when the model learns, and when another takes its place."""

import pyarrow as pa

from eddyline.base.options import Policy
from eddyline.drift.calendar import Calendar
from eddyline.drift.incidents.records import Incident
from eddyline.loop.replay_buffer import ReplayBuffer
from eddyline.loop.trainer import Trainer
from eddyline.loop.trial import Contest, Trial
from eddyline.models.learner import Learner

#: How many periods in a row a challenger must win.
_STREAK = 3
#: A frozen challenger that hasn't won in this many periods is trained again, on more rows.
_ROUND = 5


class ChampionChallenger:
    policy: Policy
    calendar: Calendar
    trials: list[Trial]
    contest: Contest | None
    #: The champion before the latest promotion.
    replaced: Learner | None
    #: When the change that the challenger is for began.
    _since: int

    def __init__(
        self, policy: Policy, calendar: Calendar, trainer: Trainer, sample: pa.Table
    ) -> None:
        self.policy, self.calendar, self.trials = policy, calendar, []
        self.contest, self.replaced, self._since = None, None, 0
        trainer.spool = None if policy == "frozen" else ReplayBuffer(sample)

    def end_burn_in(self, trainer: Trainer) -> None:
        trainer.learning = self.policy == "online"

    def challenge(self, trainer: Trainer, incident: Incident, now: int) -> None:
        """There is one challenger at a time, and a newer change makes the last one stale."""
        if self.policy != "frozen":
            self._end(trainer, now)
            self.trials.append(Trial(incident.number, now))
            self._since = incident.start
            self._start_round(trainer)

    def close(
        self, trainer: Trainer, window: int, now: int, wait: int, wobble: float
    ) -> Trial | None:
        """Decide at the end of a window. Returns the trial, if its challenger was promoted."""
        if self.contest is None:
            return None
        trial, calendar = self.trials[-1], self.calendar
        self.contest.close(window, now)
        trial.gain = self.contest.gain if self.contest.periods else trial.gain
        if self.contest.is_won(_STREAK * self._slack, wobble):
            self.replaced, self.contest = trainer.promote(), None
            trial.outcome, trial.end = "promoted", now
            return trial
        if now - trial.start >= calendar.full_windows * calendar.window + wait:
            self._end(trainer, now)
        elif not trainer.learning and len(self.contest.periods) >= _ROUND * self._slack:
            self._start_round(trainer)
        return None

    @property
    def _slack(self) -> int:
        """Short windows get more of them, so that a round is about as long whatever their size."""
        return max(self.calendar.full_windows // 112, 1)

    def _start_round(self, trainer: Trainer) -> None:
        """What is tried is what would be used: under `gated`, a challenger that is frozen too."""
        trainer.challenger = trainer.retrained(self._since, shuffled=not trainer.learning)
        self.contest = Contest(self.calendar)

    def _end(self, trainer: Trainer, now: int) -> None:
        if self.contest:
            trainer.pause()
            trainer.challenger = self.contest = None
            self.trials[-1].outcome, self.trials[-1].end = "dropped", now
