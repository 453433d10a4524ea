"""Blending a committee's margins, with shares that follow their recent joint loss.

The shares descend the blend's loss by exponentiated gradient (Kivinen and Warmuth, 1997). Members
are judged by the margins that they gave when a row was predicted. By the time its label comes they
have learned the rows around it, which would flatter the fastest.
"""

from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import inline, jit
from eddyline.models.learner import Schedule, Scores, Supervision
from eddyline.models.linear.descent import Margins, Trace
from eddyline.models.linear.losses import (
    ABSENT,
    LARGEST_LOG,
    LOGISTIC,
    POISSON,
    SQUARED,
    softmax,
    to_gradients,
)

#: The step starts at 1/√rows and falls to this, which follows changes over some thousands of rows.
_SLOWEST = 0.01
#: No share falls below this, so that a member can come back.
_LEAST = 1e-3
#: Past the first rows, the shares move slowly enough to be judged on one row in a few.
_EVERY_ROW = 10_000
_STRIDE = 4
#: In 32 bits, the chance of the other of two classes would round to 0.
_LEAST_CHANCE = 1e-12

Lanes = tuple[int, ...]


class Mixture(NamedTuple):
    #: Which racer runs in each lane, which is also its place in a row's `prediction_state`.
    members: Integers
    shares: Floats
    #: The number of rows judged, and the recent mean square of the shares' gradients.
    history: Floats


def mix(
    mixture: Mixture, loss: int, supervision: Supervision, schedule: Schedule, trace: Trace
) -> tuple[Margins, Margins]:
    """The blends of `trace.predicted` and `trace.learned`, as one lane.

    Also rewrites `trace.learned` to the margins that those rows had when they were predicted.
    """
    predicted = np.empty((*trace.predicted.shape[:2], 1), np.float32)
    learned = np.empty((*trace.learned.shape[:2], 1), np.float32)
    lanes = tuple(mixture.members.tolist())  # a length that the compiler knows, and unrolls by
    _mix(mixture, lanes, loss, supervision, schedule, trace, predicted, learned)
    return predicted, learned


def to_scores(loss: int, margins: Margins) -> Scores:
    """Probabilities or quantities, from margins with one lane."""
    if loss == SQUARED:
        return margins[:, :, 0].astype(np.float64)
    if loss == POISSON:
        return np.exp(np.minimum(margins[:, :, 0], LARGEST_LOG), dtype=np.float64)
    scores = np.empty(margins.shape[:2])
    _to_probabilities(margins.copy(), scores)
    return scores


@jit(_nrt=False)
def _to_probabilities(margins: Margins, scores: Scores) -> None:
    for row in range(len(margins)):
        heads = _heads(margins[row])
        softmax(margins[row], heads, 0)
        for head in range(scores.shape[1]):
            scores[row, head] = max(margins[row, head, 0], _LEAST_CHANCE) if head < heads else 0


@jit(_nrt=False)
def score_teams(
    teams: Integers,
    loss: int,
    margins: Margins,
    supervision: Supervision,
    rows: Integers,
    losses: Floats,
) -> None:
    """Add what the mean of each pair of lanes loses on these rows."""
    for index, row in enumerate(rows):
        heads = margins[index]
        target = supervision.targets[row]
        for team in range(len(teams)):
            first, second = teams[team, 0], teams[team, 1]
            mean = (heads[0, first] + heads[0, second]) / 2
            if loss == LOGISTIC:
                lost = _log_loss(heads, first, second, int(target))
            elif loss == POISSON:
                lost = _deviance(min(mean, LARGEST_LOG), target)
            else:
                lost = (mean - target) ** 2
            losses[team] += lost * supervision.weights[row]


@inline
def _deviance(margin: float, target: float) -> float:
    return np.exp(margin) - target + (target * (np.log(target) - margin) if target > 0 else 0)


@inline
def _log_loss(margins: Margins, first: int, second: int, truth: int) -> float:
    half = np.float32(0.5)
    largest = ABSENT
    total = np.float32(0)
    for head in range(len(margins)):
        largest = max(largest, margins[head, first] + margins[head, second])
    for head in range(len(margins)):
        total += np.exp((margins[head, first] + margins[head, second] - largest) * half)
    return np.log(total) - (margins[truth, first] + margins[truth, second] - largest) * half


@jit(_nrt=False)
def _mix(
    mixture: Mixture,
    lanes: Lanes,
    loss: int,
    supervision: Supervision,
    schedule: Schedule,
    trace: Trace,
    predicted: Margins,
    learned: Margins,
) -> None:
    state = supervision.prediction_state
    gradients = trace.gradients
    judged = 0
    for index in range(len(predicted) + 1):
        while judged < (schedule.learned[index] if index < len(predicted) else len(learned)):
            row = schedule.learn[judged]
            margins = trace.learned[judged]
            heads = _heads(margins)
            if heads <= 2 and _was_predicted(lanes, state[row]):
                for lane in range(len(lanes)):
                    margins[heads - 1, lane] = state[row, lanes[lane]]
            _blend(mixture, lanes, margins, heads, learned[judged])
            mixture.history[0] += 1
            if mixture.history[0] <= _EVERY_ROW or int(mixture.history[0]) % _STRIDE == 0:
                for head in range(heads):
                    gradients[head, 0] = learned[judged, head, 0]
                to_gradients(loss, gradients, heads, supervision.targets[row], 1)
                _reweigh(mixture, len(lanes), margins, heads, gradients, supervision.weights[row])
            judged += 1
        if index < len(predicted):
            row = schedule.start + index
            margins = trace.predicted[index]
            heads = _heads(margins)
            if heads <= 2 and row < len(state):
                for lane in range(len(lanes)):
                    state[row, lanes[lane]] = margins[heads - 1, lane]
            _blend(mixture, lanes, margins, heads, predicted[index])


@inline
def _heads(margins: Margins) -> int:
    heads = len(margins)
    while heads > 2 and margins[heads - 1, 0] == ABSENT:
        heads -= 1
    return heads


@inline
def _was_predicted(lanes: Lanes, state: Margins) -> bool:
    total = np.float32(0)
    for member in lanes:
        total += state[member]
    return not np.isnan(total)


@inline
def _blend(mixture: Mixture, lanes: Lanes, margins: Margins, heads: int, out: Margins) -> None:
    for head in range(len(margins)):
        total = 0.0
        for lane in range(len(lanes)):
            total += mixture.shares[lane] * margins[head, lane]
        out[head, 0] = total if head < heads else ABSENT


@inline
def _pull(margins: Margins, heads: int, gradients: Margins, lane: int) -> float:
    """The derivative of the blend's loss in one lane's share."""
    total = 0.0
    for head in range(heads):
        total += gradients[head, 0] * margins[head, lane]
    return total


@inline
def _reweigh(
    mixture: Mixture, lanes: int, margins: Margins, heads: int, gradients: Margins, weight: float
) -> None:
    shares, history = mixture.shares, mixture.history
    for head in range(heads):
        gradients[head, 0] *= weight
    mean = square = total = 0.0
    for lane in range(lanes):
        mean += shares[lane] * _pull(margins, heads, gradients, lane)
    for lane in range(lanes):
        square += (_pull(margins, heads, gradients, lane) - mean) ** 2 / lanes
    history[1] += (square - history[1]) * max(1 / history[0], _SLOWEST**2)
    step = np.sqrt(max(1 / history[0], _SLOWEST**2) / (history[1] + 1e-12))
    for lane in range(lanes):
        change = step * (_pull(margins, heads, gradients, lane) - mean)
        shares[lane] = max(shares[lane] * (1 - min(max(change, -0.5), 0.5)), _LEAST)
        total += shares[lane]
    for lane in range(lanes):
        shares[lane] /= total
