"""What history adds to a margin: a small dense model, fitted by Newton steps on blocks of labels.

History features overlap heavily, which slows gradient descent and doesn't trouble Newton's method.
It has no rate to choose, and its curvature says which families have earned their place.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import inline, jit
from eddyline.base.summary import require_sound
from eddyline.models.learner import Call, Schedule, Supervision, bound
from eddyline.models.linear.losses import (
    BLEND,
    SQUARED,
    Margins,
    expectation,
    has_two_sides,
    side_of,
)

#: The precision of the prior on each coefficient.
_RIDGE = 3.0
#: Evidence fades over about this many labels.
_MEMORY = 100_000
#: A block is a sixteenth of the labels so far, within these bounds.
_SHORTEST_BLOCK = 16
_LONGEST_BLOCK = 1024
#: Past the first labels, one in a few is enough for the curvature.
_EVERY_LABEL = 4096
_STRIDE = 4
#: The correction is used once it has saved a few nats. It can owe only so many, to come back soon.
_DOUBT = 3.0
_DEEPEST_DEBT = -10.0
#: In log odds or in standard deviations. No feature can move a margin further.
_LARGEST = 12.0
#: A row counts for no more than this many of the mean weight.
_HEAVIEST = 64.0
#: The noise of a quantity is its mean square residual over about this many labels, or the least.
_NOISE_MEMORY = 4096
_LEAST_NOISE = 1e-6

PROGRESS = np.dtype(
    [
        ("labels", np.int64),
        ("in_block", np.int64),
        ("mean_weight", np.float64),
        ("noise", np.float64),
        #: The loss that the correction has saved lately, in nats.
        ("lead", np.float64),
    ]
)


class Estimate(NamedTuple):
    coefficients: NDArray[np.float32]
    #: 1 for each feature in use, and 0 for the others.
    mask: NDArray[np.float32]
    #: Of the log likelihood, over the open block.
    gradient: Floats
    #: Only the lower triangle is kept.
    curvature: Floats
    progress: np.ndarray


class Correction:
    """Its features are the last columns of `prediction_state`, the first being the margin.

    A row whose margin is NaN is neither corrected nor learned.
    """

    estimate: Estimate

    def __init__(self, width: int) -> None:
        self.estimate = Estimate(
            np.zeros(width, np.float32),
            np.ones(width, np.float32),
            np.zeros(width),
            np.zeros((width, width)),
            np.zeros(1, PROGRESS),
        )

    @staticmethod
    def size(width: int) -> int:
        """The bytes that so many features need."""
        return 8 * width * (width + 2) + PROGRESS.itemsize

    @property
    def width(self) -> int:
        return len(self.estimate.mask)

    @property
    def labels(self) -> int:
        return int(self.estimate.progress["labels"][0])

    @property
    def trusted(self) -> bool:
        return bool(self.estimate.progress["lead"][0] > _DOUBT)

    def plan(
        self, loss: int, supervision: Supervision, schedule: Schedule, margins: Margins
    ) -> Call:
        """The call that carries out the schedule, and corrects the blend in a trace's `margins`."""
        scratch = np.empty((self.width + 1, self.width))
        return bound(_follow, self.estimate, loss, supervision, schedule, margins, scratch)

    def restart(self) -> None:
        """Keep the coefficients, with about the evidence of one block, and use every feature."""
        self.estimate.curvature[:] *= min(1, _LONGEST_BLOCK / max(min(self.labels, _MEMORY), 1))
        self.estimate.mask[:] = 1
        self.estimate.progress["labels"] = 0

    def earning(self, owners: Integers, fixed: set[int]) -> set[int]:
        """The groups of features that survive backward elimination by Wald tests.

        `owners` gives each feature's group. Noise scores about 1 for each feature.
        """
        groups = set(owners[self.estimate.mask > 0].tolist())
        while groups - fixed:
            used = np.isin(owners, list(groups))
            coefficients, covariance = self._refit(used)
            surplus = {}
            for group in sorted(groups - fixed):
                own = owners[used] == group
                part = coefficients[own]
                wald = part @ np.linalg.solve(covariance[np.ix_(own, own)], part)
                surplus[group] = wald - 2 * (own.sum() + 2)
            weakest = min(surplus, key=surplus.__getitem__)
            if surplus[weakest] > 0:
                break
            groups.remove(weakest)
        return groups

    def use_only(self, used: NDArray[np.bool_]) -> None:
        """The features that stay take over what they can of the others' work."""
        estimate = self.estimate
        estimate.coefficients[used] = self._refit(used)[0]
        estimate.mask[:] = used
        for part in (estimate.coefficients, estimate.gradient, estimate.curvature):
            part[~used] = 0
        estimate.curvature[:, ~used] = 0

    def effects(self, constant: int) -> Floats:
        """Each coefficient times its feature's standard deviation. Feature `constant` is 1."""
        curvature = self._symmetric()
        moments = curvature / max(curvature[constant, constant], _LEAST_NOISE)
        variances = np.maximum(moments.diagonal() - moments[constant] ** 2, 0)
        return self.estimate.coefficients * np.sqrt(variances)

    def _refit(self, used: NDArray[np.bool_]) -> tuple[np.ndarray, np.ndarray]:
        precision = self._symmetric() + _RIDGE * np.eye(self.width)
        covariance = np.linalg.inv(precision[np.ix_(used, used)])
        return covariance @ precision[used] @ self.estimate.coefficients, covariance

    def _symmetric(self) -> Floats:
        return self.estimate.curvature + np.tril(self.estimate.curvature, -1).T

    def _restore(self) -> None:
        coefficients, mask, gradient, curvature, progress = self.estimate
        require_sound(coefficients.shape == mask.shape == gradient.shape == (self.width,))
        require_sound(curvature.shape == (self.width, self.width))
        require_sound(progress.dtype == PROGRESS and progress.shape == (1,))


@jit(_nrt=False)
def _follow(
    estimate: Estimate,
    loss: int,
    supervision: Supervision,
    schedule: Schedule,
    margins: Margins,
    scratch: Floats,
) -> None:
    state = supervision.prediction_state
    first = state.shape[1] - len(estimate.mask)
    progress = estimate.progress[0]
    learned = 0
    for index in range(len(margins) + 1):
        due = schedule.learned[index] if index < len(margins) else len(schedule.learn)
        while learned < due:
            row = schedule.learn[learned]
            target = supervision.targets[row]
            weight = supervision.weights[row]
            known = not np.isnan(state[row, first] + state[row, -1])
            if known and weight > 0 and has_two_sides(loss, target):
                _learn(estimate, loss, state[row, first:], target, weight)
            block = min(max(progress.labels // 16, _SHORTEST_BLOCK), _LONGEST_BLOCK)
            if progress.in_block >= block:
                _newton_step(estimate, scratch)
            learned += 1
        if index < len(margins):
            trust = 1 / (1 + np.exp(_DOUBT - min(progress.lead, 30.0)))
            features = state[schedule.start + index, first:]
            if not np.isnan(features[0]):
                correction = np.float32(trust * _correction(estimate.coefficients, features))
                margins[index, side_of(margins), BLEND] += correction


@jit(_nrt=False, fastmath={"reassoc", "contract"})
def _correction(coefficients: NDArray[np.float32], features: NDArray[np.float32]) -> np.float32:
    total = np.float32(0)
    for column in range(len(coefficients)):
        total += coefficients[column] * features[column]
    return min(max(total, np.float32(-_LARGEST)), np.float32(_LARGEST))


@inline
def _learn(
    estimate: Estimate, loss: int, features: NDArray[np.float32], target: float, weight: float
) -> None:
    progress = estimate.progress[0]
    progress.labels += 1
    progress.in_block += 1
    recency = 1 / min(progress.labels, _NOISE_MEMORY)
    progress.mean_weight += (weight - progress.mean_weight) * recency
    precision = min(weight / progress.mean_weight, _HEAVIEST)
    correction: np.float32 = _correction(estimate.coefficients, features)
    plain_residual = target - expectation(loss, features[0])[0]
    expected, curvature = expectation(loss, features[0] + correction)
    residual = target - expected
    if loss == SQUARED:
        progress.noise += (residual**2 - progress.noise) * recency
        precision /= max(progress.noise, _LEAST_NOISE)
    else:  # a surprise counts as curvature too, so that it can't cause an overshoot
        curvature = (curvature + residual**2) / 2
    # The loss saved is the integral of the residual over the correction, by the trapezoid rule.
    saved = precision * correction * (plain_residual + residual) / 2
    progress.lead = max(progress.lead + saved, _DEEPEST_DEBT)
    for column in range(len(features)):
        estimate.gradient[column] += precision * residual * features[column]
    stride = 1 if progress.labels <= _EVERY_LABEL else _STRIDE
    if progress.labels % stride == 0:
        for row in range(len(features)):
            if estimate.mask[row]:
                scaled = stride * precision * curvature * features[row]
                line = estimate.curvature[row]
                for column in range(row + 1):
                    line[column] += scaled * (features[column] * estimate.mask[column])


@inline
def _newton_step(estimate: Estimate, scratch: Floats) -> None:
    """Solve (curvature + ridge) step = gradient by Cholesky's method, and fade the evidence."""
    progress = estimate.progress[0]
    width = len(estimate.mask)
    faded = progress.in_block / _MEMORY
    factor = scratch
    step = scratch[width]
    for row in range(width):
        for column in range(row + 1):
            total = estimate.curvature[row, column]
            estimate.curvature[row, column] *= 1 - faded
            for inner in range(column):
                total -= factor[row, inner] * factor[column, inner]
            if column < row:
                factor[row, column] = total / factor[column, column]
            else:
                factor[row, row] = np.sqrt(max(total, 0.0) + _RIDGE)
        total = estimate.gradient[row] * estimate.mask[row]
        total -= faded * _RIDGE * estimate.coefficients[row]
        for inner in range(row):
            total -= factor[row, inner] * step[inner]
        step[row] = total / factor[row, row]
    for row in range(width - 1, -1, -1):
        for inner in range(row + 1, width):
            step[row] -= factor[inner, row] * step[inner]
        step[row] /= factor[row, row]
        estimate.coefficients[row] += step[row]
        estimate.gradient[row] = 0
    progress.lead *= 1 - faded
    progress.in_block = 0
