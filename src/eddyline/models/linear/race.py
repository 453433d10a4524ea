"""The race that chooses the learning rates of `auto`."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import inline, jit
from eddyline.base.kernel_scalar import array_of, kernel_scalar
from eddyline.base.summary import require_sound
from eddyline.models.learner import Call, Supervision, bound
from eddyline.models.linear.losses import ABSENT, LARGEST_LOG, LOGISTIC, POISSON, Margins
from eddyline.models.linear.mixing import Mixture
from eddyline.models.linear.rule import Rule
from eddyline.models.linear.weights import Weights

#: Each racer's constant and per-feature rate, for a row scaled to length 1. Constant rates keep
#: following a moving stream; per-feature rates settle, and suit rare features such as words.
RACERS = np.array(
    [(0, 0.05), (0, 0.15), (0, 0.5), (0, 1.5), (0, 5), (0.1, 0), (0.4, 0), (1.5, 0)], np.float32
)
#: The race lasts this many labels, and its second half decides it.
RACE = 16_384
SEATS = 2
#: The lasting member's average puts about half of its weight on the latest sixth of the labels.
PULL = 4.0
#: A team with no constant rate can't follow a later change, so it must win the race by 2%.
_HANDICAP = 1.02
#: Where a class is this much likelier after itself than after the other, labels come in spells.
#: Fast rates then win by chasing the spell, and their average knows little. So the lasting member
#: follows this slow racer alone.
_SPELLS = 0.3
_STEADY = 1
#: The pairs of racers that may be seated: without a lasting member, and with one.
_TEAMS = [np.array(list(combinations(range(first, len(RACERS)), SEATS))) for first in (0, 1)]


class _Record(NamedTuple):
    """What a `Race` keeps of its labels, for the kernel."""

    labels: Integers
    last: Integers
    transitions: Integers
    team_losses: Floats


class Race:
    """Eight rates run in lanes of one table, and the pair whose mean lost least keeps its seats.

    With a `lasting` member, that is the slowest racer. It always keeps the first lane, and follows
    the average of the others.
    """

    lasting: bool
    mixture: Mixture
    #: Labels learned in this race, and what each team has lost in its second half.
    labels: int = kernel_scalar(np.int64)
    team_losses: Floats
    #: The shares in which the lasting member follows each lane.
    followed: Floats
    #: Of two classes, how often each label came after each, and the last label or -1.
    transitions: Integers
    last: int = kernel_scalar(np.int64)

    def __init__(self, *, lasting: bool) -> None:
        self.lasting = lasting
        self._begin()

    @property
    def running(self) -> bool:
        return self.labels < RACE

    @property
    def labels_to_review(self) -> int | None:
        """The lasting member takes new shares each time that the labels have doubled."""
        return max(1 << self.labels.bit_length(), 16) - self.labels if self.running else None

    @property
    def seats(self) -> int:
        return SEATS + self.lasting

    def rule(self, loss: int) -> Rule:
        constant, adaptive = RACERS[self.mixture.members].T.copy()
        followed = self.followed.astype(np.float32)
        return Rule(loss, constant, adaptive, 1.0, followed=followed, pull=PULL * self.lasting)

    def start(self, weights: Weights) -> None:
        """Every racer starts from the same blend of the present lanes."""
        weights.recombine(self.levelling(len(RACERS)))
        self._begin()

    def plan(self, loss: int, margins: Margins, supervision: Supervision, rows: Integers) -> Call:
        """The call that takes the margins which the next rows learned had been given."""
        record = _Record(
            array_of(self, "labels"), array_of(self, "last"), self.transitions, self.team_losses
        )
        targets, weights, _ = supervision
        return bound(
            _judge, record, self._teams, self.lasting, loss, margins, targets, weights, rows
        )

    def review(self, weights: Weights) -> None:
        if self.running:
            earlier = self.followed
            self._follow_shares()
            if self.lasting:  # or a rare feature would keep the blend of when it was last seen
                weights.add_to_first_lane(self.followed - earlier)
        else:
            adapts = RACERS[self._teams, 0].any(axis=1)
            self._seat(weights, -self.team_losses * np.where(adapts, 1.0, _HANDICAP))

    def end(self, weights: Weights) -> None:
        """Seat the best team so far. Both start from the present blend, so predictions stay."""
        weights.recombine(self.levelling(len(RACERS)))
        shares = self.mixture.shares[self._teams].sum(axis=1)
        self._seat(weights, -self.team_losses if self.team_losses.any() else shares)
        self.labels = RACE

    def levelling(self, lanes: int) -> Floats:
        """For `Weights.recombine`: so many lanes, each the present blend, but the lasting one."""
        shares = np.outer(self.mixture.shares, np.ones(lanes))
        if self.lasting:
            shares[:, 0] = np.arange(len(shares)) == 0
        return shares

    @property
    def _teams(self) -> Integers:
        return _TEAMS[self.lasting]

    @property
    def _in_spells(self) -> bool:
        """Only for two classes, which is when every label makes a transition."""
        after_no, after_yes = self.transitions[:, 1] / (self.transitions.sum(axis=1) + 2)
        return bool(self.transitions.sum() == self.labels - 1 and after_yes - after_no > _SPELLS)

    def _begin(self) -> None:
        self.mixture = _even_mixture(np.arange(len(RACERS)))
        self.labels = 0
        self.team_losses = np.zeros(len(self._teams))
        self.transitions = np.zeros((2, 2), np.int64)
        self.last = -1
        self._follow_shares()

    def _seat(self, weights: Weights, merits: Floats) -> None:
        if self._in_spells:
            merits = np.where((self._teams == _STEADY).any(axis=1), merits, -np.inf)
        members = np.array([0] * self.lasting + self._teams[merits.argmax()].tolist())
        weights.recombine(np.eye(len(RACERS))[:, members])
        self.mixture = _even_mixture(members)
        self._follow_shares()

    def _follow_shares(self) -> None:
        others = self.mixture.shares * (self.mixture.members > 0) * self.lasting
        if self._in_spells:
            others = 1.0 * (self.mixture.members == _STEADY)
        self.followed = others / (others.sum() or 1)

    def _restore(self) -> None:
        members, shares, history = self.mixture
        lanes = len(RACERS) if self.running else self.seats
        require_sound(members.shape == shares.shape == self.followed.shape == (lanes,))
        require_sound(history.shape == (2,) and 0 <= members.min() <= members.max() < len(RACERS))
        require_sound(self.team_losses.shape == (len(self._teams),) and self.labels >= 0)
        require_sound(self.transitions.shape == (2, 2))


def _even_mixture(members: Integers) -> Mixture:
    return Mixture(members, np.full(len(members), 1 / len(members)), np.zeros(2))


@jit(_nrt=False)
def _judge(
    record: _Record,
    teams: Integers,
    lasting: bool,
    loss: int,
    margins: Margins,
    targets: Floats,
    weights: Floats,
    rows: Integers,
) -> None:
    """Add what the mean of each pair of lanes loses on those rows that are in the second half."""
    for index in range(len(rows)):
        target = targets[rows[index]]
        if lasting and loss == LOGISTIC:
            if 0 <= record.last[0] < 2 and target < 2:
                record.transitions[record.last[0], int(target)] += 1
            record.last[0] = target
        record.labels[0] += 1
        if record.labels[0] <= RACE // 2:
            continue
        for team in range(len(teams)):
            first = teams[team, 0]
            second = teams[team, 1]
            mean = (margins[index, 0, first] + margins[index, 0, second]) / 2
            if loss == LOGISTIC:
                lost = _log_loss(margins[index], first, second, int(target))
            elif loss == POISSON:
                lost = _deviance(min(mean, LARGEST_LOG), target)
            else:
                lost = (mean - target) ** 2
            record.team_losses[team] += lost * weights[rows[index]]


@inline
def _deviance(margin: float, target: float) -> float:
    return np.exp(margin) - target + (target * (np.log(target) - margin) if target > 0 else 0)


@inline
def _log_loss(margins: Margins, first: int, second: int, truth: int) -> float:
    unlisted = int(len(margins) == 1)  # the first of two classes, whose margin is 0
    largest = np.float32(0) if unlisted else ABSENT
    own = np.float32(0)
    for head in range(len(margins)):
        summed = margins[head, first] + margins[head, second]
        largest = max(largest, summed)
        own = summed if head + unlisted == truth else own
    half = np.float32(0.5)
    total = np.exp(-largest * half) if unlisted else np.float32(0)
    for head in range(len(margins)):
        total += np.exp((margins[head, first] + margins[head, second] - largest) * half)
    return np.log(total) - (own - largest) * half
