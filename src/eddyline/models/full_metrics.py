"""Every figure of a model on labelled rows, and the difference between two models."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.models.learner import Scores, Task
from eddyline.models.metrics import Calibration, Metrics, losses, ranking
from eddyline.sketches.moments import Moments

#: Up to this many rows, ranking metrics are exact. Beyond, they come from `Metrics`' histogram.
EXACT_ROWS = 2_000_000
#: The standard errors on either side of a 95% interval.
_95_PERCENT = 1.959964


class ClassFigures(NamedTuple):
    """One class against all others. A share of no rows is None."""

    rows: int
    precision: float | None
    recall: float | None
    f1: float | None


class FullMetrics:
    """What `Metrics` gives, with exact rankings, decisions at a threshold, Brier score and bias.

    Parameters
    ----------
    task
        Whether the labels are classes or quantities.
    positive
        Of two classes, the index of the positive one. None for more classes, or a quantity.
    threshold
        The probability from which a row counts as positive. If None, the likeliest class is taken.

    Examples
    --------
    >>> metrics = FullMetrics("classify", positive=1)
    >>> scores = np.array([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8]])
    >>> metrics.add(scores, np.array([0.0, 0, 1]), np.full((3, 2), 0.5))
    >>> metrics.results()["precision"], metrics.confusion().tolist()
    (0.5, [[1, 1], [0, 1]])
    """

    def __init__(self, task: Task, positive: int | None, threshold: float | None = None) -> None:
        self.positive = positive
        self.threshold = threshold
        self._metrics = Metrics(task)
        self._classes = 2
        #: How many rows had each pair of a true and a predicted class.
        self._pairs: Counter[tuple[int, int]] = Counter()
        self._brier = 0.0
        self._bias = 0.0
        self._labels = Moments()
        #: `[row, 2]`: the positive class's probability, and whether it came true.
        self._ranked: list[Floats] = []

    @property
    def count(self) -> int:
        return self._metrics.count

    def add(self, scores: Scores, targets: Floats, baseline: Scores) -> None:
        """Score rows. Those with no label or no score are left out."""
        self._metrics.add(scores, targets, baseline)
        known = ~np.isnan(losses(scores, targets))
        scores = scores[known]
        targets = targets[known]
        if self._metrics.task == "regress":
            self._bias += float((scores[:, 0] - targets).sum())
            self._labels.update(targets)
        else:
            self._add_classes(scores, targets.astype(np.int64))

    def merge(self, other: "FullMetrics") -> None:
        self._metrics.merge(other._metrics)
        self._labels.merge(other._labels)
        self._classes = max(self._classes, other._classes)
        self._pairs += other._pairs
        self._brier += other._brier
        self._bias += other._bias
        self._keep(other._ranked)

    def results(self) -> dict[str, float | None]:
        """`bias` is the mean prediction less the mean label."""
        results = self._metrics.results(self.positive)
        if not self.count:
            return results
        if self._metrics.task == "regress":
            spread = self._labels.variance * (self.count - 1) if self.count > 1 else 0
            r2 = float(1 - self._metrics.sums[0] / spread) if spread else None
            return results | {"bias": self._bias / self.count, "r2": r2}
        results["error"] = 1 - int(self.confusion().trace()) / self.count
        results["brier"] = self._brier / self.count
        if self.positive is None:
            return results
        _, precision, recall, f1 = self.by_class()[self.positive]
        decisions = {"precision": precision, "recall": recall, "f1": f1}
        return results | self._exact_ranking() | decisions | {"bias": self._bias / self.count}

    def confusion(self) -> Integers:
        """Counts of rows as `[true class, predicted class]`."""
        counts = np.zeros((self._classes, self._classes), np.int64)
        for pair, rows in self._pairs.items():
            counts[pair] = rows
        return counts

    def by_class(self) -> list[ClassFigures]:
        counts = self.confusion()
        sums = (counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0))
        return [
            ClassFigures(
                rows=actual,
                precision=right / chosen if chosen else None,
                recall=right / actual if actual else None,
                f1=2 * right / (actual + chosen) if actual + chosen else None,
            )
            for right, actual, chosen in np.column_stack(sums).tolist()
        ]

    def calibration(self, groups: int = 20) -> Calibration:
        return self._metrics.calibration(self.positive, groups)

    def _add_classes(self, scores: Scores, actual: Integers) -> None:
        self._classes = max(self._classes, scores.shape[1])
        chosen = scores.argmax(axis=1)
        if self.positive is None:
            of_actual = scores[np.arange(len(actual)), actual]
            self._brier += float((scores**2).sum() - 2 * of_actual.sum() + len(actual))
        else:
            chance = scores[:, self.positive]
            happened = actual == self.positive
            self._brier += float(((chance - happened) ** 2).sum())
            self._bias += float((chance - happened).sum())
            self._keep([np.column_stack([chance, happened])])
            if self.threshold is not None:
                chosen = np.where(chance >= self.threshold, self.positive, 1 - self.positive)
        pairs, rows = np.unique(actual * self._classes + chosen, return_counts=True)
        for pair, count in zip(pairs.tolist(), rows.tolist(), strict=True):
            self._pairs[divmod(pair, self._classes)] += count

    def _keep(self, ranked: list[Floats]) -> None:
        self._ranked = [*self._ranked, *ranked] if self.count <= EXACT_ROWS else []

    def _exact_ranking(self) -> dict[str, float | None]:
        if not self._ranked:
            return {}
        chance, happened = np.concatenate(self._ranked).T
        ranks = np.unique(chance, return_inverse=True)[1]
        auc, precision = ranking(np.bincount(ranks, 1 - happened), np.bincount(ranks, happened))
        return {} if np.isnan(auc) else {"auc": float(auc), "average_precision": float(precision)}


class Interval(NamedTuple):
    """An estimate, and its 95% confidence interval."""

    mean: float
    low: float
    high: float


class PairedDifference:
    """How much more one model loses than another, on the same rows.

    Examples
    --------
    >>> difference = PairedDifference()
    >>> difference.add(np.array([1.0, 2, 3]), np.array([0.0, 1, 2]))
    >>> difference.result()
    Interval(mean=1.0, low=1.0, high=1.0)
    """

    differences: Moments

    def __init__(self) -> None:
        self.differences = Moments()

    def add(self, first: Floats, second: Floats) -> None:
        """Each model's loss on each row. A row counts if it has both."""
        self.differences.update(first - second)

    def result(self) -> Interval | None:
        """The first model's mean loss less the second's. None with fewer than two rows."""
        moments = self.differences
        if moments.count < 2:
            return None
        reach = _95_PERCENT * (moments.variance / moments.count) ** 0.5
        return Interval(moments.mean, moments.mean - reach, moments.mean + reach)
