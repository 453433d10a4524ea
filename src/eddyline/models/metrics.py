"""Progressive metrics: each row is scored by a prediction made before its label was learned."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.jit import inline, jit
from eddyline.base.summary import require_sound
from eddyline.models.learner import Scores, Task

#: Log loss takes no probability as smaller than this.
SUREST = 1e-7
#: Ranking metrics and calibration come from a histogram with this many bins of log odds.
BINS = 8192
_REACH = -np.log(SUREST)
_KEPT_PAIRS = 4096


class Calibration(NamedTuple):
    """Groups of rows, by their prediction: what was predicted, what happened, and how many rows."""

    predicted: list[float]
    observed: list[float]
    rows: list[int]


def losses(scores: Scores, targets: Floats) -> Floats:
    """Log loss, or squared error for a single column. NaN for a row with no label or no score."""
    out = np.empty(len(targets))
    _losses(scores, targets, out)
    return out


def expected_log_loss(scores: Scores) -> Floats:
    """The loss that each row's probabilities expect of themselves: their entropy."""
    logs = np.log(np.maximum(scores, SUREST, dtype=np.float32))
    return -(scores * logs) @ np.ones(scores.shape[1])


class Metrics:
    task: Task
    count: int
    #: Sums of the loss, of the base rate's loss, and of the absolute error or the mistakes.
    sums: Floats
    #: `[view, outcome, bin]`. View 0 is the probability of class 1 against whether it came true;
    #: view 1 the highest probability against whether that class did.
    histogram: NDArray[np.int64]
    #: For a quantity, every `stride`-th prediction with its label.
    pairs: Floats
    stride: int

    def __init__(self, task: Task) -> None:
        self.task, self.count, self.sums = task, 0, np.zeros(3)
        self.histogram = np.zeros((2, 2, BINS if task == "classify" else 0), np.int64)
        self.pairs, self.stride = np.empty((0, 2)), 1

    def update(self, scores: Scores, targets: Floats, loss: Floats, baseline_loss: Floats) -> None:
        before = self.count
        self.count += _tally(scores, targets, loss, baseline_loss, self.sums, self.histogram)
        if self.task == "regress":
            kept = np.flatnonzero(~np.isnan(loss))[-before % self.stride :: self.stride]
            self.pairs = np.vstack([self.pairs, np.column_stack([scores[kept, 0], targets[kept]])])
            self._thin_pairs()

    def merge(self, other: "Metrics") -> None:
        self.count += other.count
        self.sums += other.sums
        self.histogram += other.histogram
        stride = max(self.stride, other.stride)
        self.pairs = np.vstack([side.pairs[:: stride // side.stride] for side in (self, other)])
        self.stride = stride
        self._thin_pairs()

    def results(self, positive: int | None) -> dict[str, float | None]:
        """`positive` is the positive class's index, or None if there are more than two classes."""
        loss, baseline, error = (self.sums / self.count).tolist() if self.count else [None] * 3
        if self.task == "regress":
            return {
                "rmse": loss and loss**0.5,
                "baseline_rmse": baseline and baseline**0.5,
                "mae": error,
            }
        auc, precision = (
            _ranking(self._outcomes(positive)) if positive is not None else (None, None)
        )
        return {
            "log_loss": loss,
            "baseline_log_loss": baseline,
            "error": error,
            "auc": auc,
            "average_precision": precision,
        }

    def calibration(self, positive: int | None, groups: int = 20) -> Calibration:
        """With more than two classes, the highest probability against how often it was right."""
        if self.task == "regress":
            predicted, observed = self.pairs[np.argsort(self.pairs[:, 0])].T
            rows = np.ones(len(predicted))
        else:
            outcomes = self._outcomes(positive)
            rows, observed = outcomes.sum(axis=0), outcomes[1]
            predicted = rows / (1 + np.exp(_REACH - (np.arange(BINS) + 0.5) * 2 * _REACH / BINS))
        group = ((np.cumsum(rows) - rows) * groups // max(rows.sum(), 1)).astype(np.int64)
        sizes, *sums = (np.bincount(group, part) for part in (rows, predicted, observed))
        predicted, observed = (part[sizes > 0] / sizes[sizes > 0] for part in sums)
        sizes = sizes[sizes > 0].astype(np.int64) * self.stride
        return Calibration(predicted.tolist(), observed.tolist(), sizes.tolist())

    def _thin_pairs(self) -> None:
        while len(self.pairs) > _KEPT_PAIRS:
            self.pairs, self.stride = self.pairs[::2].copy(), 2 * self.stride

    def _outcomes(self, positive: int | None) -> NDArray[np.int64]:
        if positive is None:
            return self.histogram[1]
        return self.histogram[0] if positive else self.histogram[0, ::-1, ::-1]

    def _restore(self) -> None:
        require_sound(self.histogram.shape == (2, 2, BINS if self.task == "classify" else 0))
        require_sound(self.sums.shape == (3,))


def _ranking(outcomes: NDArray[np.int64]) -> tuple[float | None, float | None]:
    """The area under the ROC curve, and the average precision."""
    negatives, positives = outcomes[:, ::-1].astype(np.float64)
    if not negatives.any() or not positives.any():
        return None, None
    found, flagged = np.cumsum(positives), np.cumsum(positives + negatives)
    auc = negatives @ (found - positives / 2) / (negatives.sum() * positives.sum())
    return float(auc), float(positives @ (found / np.maximum(flagged, 1)) / positives.sum())


@jit(_nrt=False)
def _losses(scores: Scores, targets: Floats, out: Floats) -> None:
    for row, target in enumerate(targets):
        if np.isnan(target) or np.isnan(scores[row, 0]):
            out[row] = np.nan
        elif scores.shape[1] == 1:
            out[row] = (scores[row, 0] - target) ** 2
        else:
            out[row] = -np.log(max(scores[row, int(target)], SUREST))


@jit(_nrt=False)
def _tally(
    scores: Scores,
    targets: Floats,
    loss: Floats,
    baseline_loss: Floats,
    sums: Floats,
    histogram: NDArray[np.int64],
) -> int:
    count, two = 0, scores.shape[1] == 2
    for row, target in enumerate(targets):
        if np.isnan(loss[row]):
            continue
        count += 1
        sums[0] += loss[row]
        sums[1] += baseline_loss[row]
        if scores.shape[1] == 1:
            sums[2] += abs(scores[row, 0] - target)
            continue
        likeliest = 0
        for head in range(scores.shape[1]):
            likeliest = head if scores[row, head] > scores[row, likeliest] else likeliest
        sums[2] += likeliest != target
        place = _bin(scores[row, 1])
        histogram[0, int(target == 1), place] += 1
        place = max(place, BINS - 1 - place) if two else _bin(scores[row, likeliest])
        histogram[1, int(target == likeliest), place] += 1
    return count


@inline
def _bin(probability: float) -> int:
    log_odds = np.log(np.float32(max(probability, SUREST) / max(1 - probability, SUREST)))
    return min(max(int((log_odds + _REACH) * (BINS / 2 / _REACH)), 0), BINS - 1)
