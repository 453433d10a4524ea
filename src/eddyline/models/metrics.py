"""Progressive metrics: each row is scored by a prediction made before its label was learned."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.base.jit import Index, inline, jit
from eddyline.base.summary import require_sound
from eddyline.models.learner import Scores, Task
from eddyline.models.loss_sums import likeliest_of, total_of, with_chance, with_error

#: Log loss takes no probability as smaller than this.
SUREST = 1e-7
#: Ranking metrics and calibration come from a histogram with this many bins of log odds.
BINS = 8192
_REACH = -np.log(SUREST)
#: The calibration of a quantity rests on at most this many rows, evenly spaced.
_KEPT_PAIRS = 4096
#: In the baseline of recent labels, each counts this much beside the next: about five matter.
_RECENT_DECAY = 0.8
#: That baseline leaves this share to the base rate, so that no class is impossible.
_RECENT_DOUBT = 0.01
#: The places in `Metrics.sums`.
_LOSS, _BASELINE, _ERROR = range(3)
_NO_RECENT = np.empty(0), np.empty(0)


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


class RecentLabels:
    """The predictor that only repeats the last few labels, and its loss."""

    #: The recent share of each class, or the recent mean. NaN before the first label.
    shares: Floats
    #: How many rows it has predicted, and its loss as a `LossSum`.
    totals: Floats

    def __init__(self) -> None:
        self.shares = np.full(1, np.nan)
        self.totals = np.array([0, 0, 1.0])

    @property
    def loss(self) -> float | None:
        rows, *loss = self.totals.tolist()
        return total_of(*loss) / rows if rows else None

    def arrays_for(self, outputs: int) -> tuple[Floats, Floats]:
        if outputs > len(self.shares):
            self.shares = np.pad(self.shares, (0, outputs - len(self.shares)))
        return self.shares, self.totals

    def merge(self, other: "RecentLabels") -> None:
        rows, *loss = other.totals.tolist()
        self.totals[:2] += rows, total_of(*loss)

    def _restore(self) -> None:
        require_sound(self.shares.ndim == 1 and self.totals.shape == (3,) and self.totals[2] > 0)


class Metrics:
    """Mergeable sums and histograms of predictions against their labels.

    Parameters
    ----------
    task
        Whether the labels are classes or quantities.
    immediate
        Whether each label is known before the next row is predicted. The model is then also set
        beside a baseline of recent labels, which a sorted file can't flatter.

    Examples
    --------
    >>> metrics = Metrics("regress")
    >>> metrics.add(np.array([[1.0], [5.0]]), np.array([2.0, 4.0]), np.full((2, 1), 1.0))
    >>> metrics.results(None)["rmse"]
    1.0
    """

    task: Task
    count: int
    #: Sums of the loss, of the base rate's loss, and of the absolute error or the mistakes.
    sums: Floats
    #: The other halves of the two losses, as each is a `LossSum`.
    chances: Floats
    #: `[view, outcome, bin]`. View 0 is the probability of class 1 against whether it came true;
    #: view 1 the highest probability against whether that class did.
    histogram: NDArray[np.int64]
    #: For a quantity, every `stride`-th prediction with its label.
    pairs: Floats
    stride: int
    recent: RecentLabels | None

    def __init__(self, task: Task, *, immediate: bool = False) -> None:
        self.task = task
        self.count = 0
        self.sums = np.zeros(3)
        self.chances = np.ones(2)
        self.histogram = np.zeros((2, 2, BINS if task == "classify" else 0), np.int64)
        self.pairs = np.empty((0, 2))
        self.stride = 1
        self.recent = RecentLabels() if immediate else None

    def add(self, scores: Scores, targets: Floats, baseline: Scores) -> None:
        """Score rows. `baseline` is what the base rate predicted for them."""
        before = self.count
        odds = np.empty((len(scores) * (self.task == "classify"), 2), np.float32)
        _fill_odds(scores, odds)
        log_odds = np.log(odds, out=odds)  # NumPy's takes a tenth of the time of a kernel's
        recent = self.recent.arrays_for(baseline.shape[1]) if self.recent else _NO_RECENT
        sums = self.sums, self.chances, self.histogram, *recent
        self.count += _tally(scores, targets, baseline, log_odds, *sums)
        if self.task == "regress":
            scored = np.flatnonzero(~np.isnan(scores[:, 0] + targets))
            kept = scored[-before % self.stride :: self.stride]
            self.pairs = np.vstack([self.pairs, np.column_stack([scores[kept, 0], targets[kept]])])
            self._thin_pairs()

    def merge(self, other: "Metrics") -> None:
        self.count += other.count
        self.sums += other._totals()
        self.histogram += other.histogram
        if self.recent and other.recent:
            self.recent.merge(other.recent)
        stride = max(self.stride, other.stride)
        self.pairs = np.vstack([side.pairs[:: stride // side.stride] for side in (self, other)])
        self.stride = stride
        self._thin_pairs()

    def results(self, positive: int | None) -> dict[str, float | None]:
        """`positive` is the positive class's index, or None if there are more than two classes."""
        loss, baseline, error = (self._totals() / self.count).tolist() if self.count else [None] * 3
        recent = self.recent.loss if self.recent else None
        if self.task == "regress":
            results = {"rmse": _root(loss), "baseline_rmse": _root(baseline), "mae": error}
            return results if recent is None else results | {"recent_rmse": _root(recent)}
        ranked = (np.nan, np.nan) if positive is None else ranking(*self._outcomes(positive))
        auc, precision = (None if np.isnan(value) else float(value) for value in ranked)
        results = {
            "log_loss": loss,
            "baseline_log_loss": baseline,
            "error": error,
            "auc": auc,
            "average_precision": precision,
        }
        return results if recent is None else results | {"recent_log_loss": recent}

    def calibration(self, positive: int | None, groups: int = 20) -> Calibration:
        """With more than two classes, the highest probability against how often it was right."""
        if self.task == "regress":
            predicted, observed = self.pairs[np.argsort(self.pairs[:, 0])].T
            rows = np.ones(len(predicted))
        else:
            outcomes = self._outcomes(positive)
            rows = outcomes.sum(axis=0)
            observed = outcomes[1]
            predicted = rows / (1 + np.exp(_REACH - (np.arange(BINS) + 0.5) * 2 * _REACH / BINS))
        group = ((np.cumsum(rows) - rows) * groups // max(rows.sum(), 1)).astype(np.int64)
        sizes, *sums = (np.bincount(group, part) for part in (rows, predicted, observed))
        predicted, observed = (part[sizes > 0] / sizes[sizes > 0] for part in sums)
        sizes = sizes[sizes > 0].astype(np.int64) * self.stride
        return Calibration(predicted.tolist(), observed.tolist(), sizes.tolist())

    def _totals(self) -> Floats:
        return np.array([*map(total_of, self.sums, self.chances), self.sums[_ERROR]])

    def _thin_pairs(self) -> None:
        while len(self.pairs) > _KEPT_PAIRS:
            self.pairs = self.pairs[::2].copy()
            self.stride *= 2

    def _outcomes(self, positive: int | None) -> NDArray[np.int64]:
        if positive is None:
            return self.histogram[1]
        return self.histogram[0] if positive else self.histogram[0, ::-1, ::-1]

    def _restore(self) -> None:
        require_sound(self.histogram.shape == (2, 2, BINS if self.task == "classify" else 0))
        require_sound(self.sums.shape == (3,) and self.chances.shape == (2,))
        require_sound(not (self.chances <= 0).any())


def ranking(negatives: NDArray[Any], positives: NDArray[Any]) -> tuple[Floats, Floats]:
    """The area under the ROC curve, and the average precision. NaN without both classes.

    The last axis counts the rows with each score, from the lowest to the highest.

    >>> [float(value) for value in ranking(np.array([3, 1]), np.array([0, 1]))]
    [0.875, 0.5]
    """
    negatives = negatives[..., ::-1].astype(np.float64)
    positives = positives[..., ::-1].astype(np.float64)
    found = np.cumsum(positives, axis=-1)
    flagged = np.cumsum(positives + negatives, axis=-1)
    pairs = negatives.sum(axis=-1) * positives.sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        auc = (negatives * (found - positives / 2)).sum(axis=-1) / pairs
        precisions = np.where(flagged > 0, found / flagged, 0)
        precision = (positives * precisions).sum(axis=-1) / positives.sum(axis=-1)
    return auc, np.where(pairs > 0, precision, np.nan)


def _root(square: float | None) -> float | None:
    return None if square is None else square**0.5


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
def _fill_odds(scores: Scores, odds: NDArray[np.float32]) -> None:
    """For each view of the histogram: those of class 1, and of the likeliest class."""
    for row in range(np.uint64(len(odds))):
        odds[row, 0] = _odds(scores[row, 1])
        odds[row, 1] = _odds(scores[row, likeliest_of(scores, row)])


@jit(_nrt=False)
def _tally(
    scores: Scores,
    targets: Floats,
    baseline: Scores,
    log_odds: NDArray[np.float32],
    sums: Floats,
    chances: Floats,
    histogram: NDArray[np.int64],
    recent_shares: Floats,
    recent_totals: Floats,
) -> int:
    count = 0
    loss = sums[_LOSS], chances[_LOSS]
    baseline_loss = sums[_BASELINE], chances[_BASELINE]
    error = sums[_ERROR]
    for row in range(np.uint64(len(targets))):
        target = targets[row]
        if np.isnan(target) or np.isnan(scores[row, 0]):
            continue
        count += 1
        if len(recent_shares):
            _follow_recent(recent_shares, recent_totals, target, baseline, row)
        if scores.shape[1] == 1:
            loss = with_error(loss, scores[row, 0] - target)
            baseline_loss = with_error(baseline_loss, baseline[row, 0] - target)
            error += abs(scores[row, 0] - target)
            continue
        truth = np.uint64(np.int64(target))
        loss = with_chance(loss, max(scores[row, truth], SUREST))
        baseline_loss = with_chance(baseline_loss, max(baseline[row, truth], SUREST))
        likeliest = likeliest_of(scores, row)
        error += likeliest != truth
        histogram[0, np.uint64(truth == 1), _bin(log_odds[row, 0])] += 1
        histogram[1, np.uint64(truth == likeliest), _bin(log_odds[row, 1])] += 1
    sums[_LOSS], chances[_LOSS] = loss
    sums[_BASELINE], chances[_BASELINE] = baseline_loss
    sums[_ERROR] = error
    return count


@inline
def _follow_recent(
    shares: Floats, totals: Floats, target: float, baseline: Scores, row: Index
) -> None:
    outputs = np.uint64(baseline.shape[1])
    if np.isnan(shares[0]):
        for head in range(outputs):
            shares[head] = baseline[row, head]
    totals[0] += 1
    if outputs == 1:
        totals[1] += (shares[0] - target) ** 2
        shares[0] += (1 - _RECENT_DECAY) * (target - shares[0])
        return
    truth = np.uint64(np.int64(target))
    chance = shares[truth] + _RECENT_DOUBT * (baseline[row, truth] - shares[truth])
    totals[1], totals[2] = with_chance((totals[1], totals[2]), max(chance, SUREST))
    for head in range(outputs):  # the floor keeps subnormal numbers, which are slow, away
        kept = max(shares[head] * _RECENT_DECAY, SUREST**2)
        shares[head] = kept + (1 - _RECENT_DECAY) * (head == truth)


@inline
def _odds(probability: float) -> np.float32:
    return np.float32(max(probability, SUREST)) / np.float32(max(1 - probability, SUREST))


@inline
def _bin(log_odds: np.float32) -> Index:
    return np.uint64(min(max(int((log_odds + _REACH) * (BINS / 2 / _REACH)), 0), BINS - 1))
