"""The metrics of a tally, and their estimates from the scores alone."""

from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.options.watching import Metric
from eddyline.drift.performance.ledger import Plane, Sum, Tally, bin_probabilities
from eddyline.models.metrics import ranking

TWO_CLASSES = (
    "loss_ratio",
    "log_loss",
    "auc",
    "average_precision",
    "brier",
    "error",
    "precision",
    "recall",
    "bias",
)
MANY_CLASSES = ("loss_ratio", "log_loss", "brier", "error")
QUANTITY = ("loss_ratio", "rmse", "mae", "bias")
METRICS: tuple[str, ...] = get_args(Metric)
#: What can be estimated without labels.
ESTIMATED = TWO_CLASSES[:-1]
HIGHER_IS_BETTER = ("auc", "average_precision", "precision", "recall")

#: A calibration that is fitted to noise may seem to lead the base rate, but not by this much.
_CLEAR_LEAD = 0.1

_BIN_PROBABILITIES = bin_probabilities()


class Fraction(NamedTuple):
    """A figure, with how much evidence it rests on. It is NaN where there is none."""

    value: Floats
    weight: Floats


@dataclass(frozen=True)
class Yardstick:
    """How scores are to be read."""

    is_quantity: bool
    #: If not, they only rank, and whatever needs probabilities is taken from the calibration.
    are_probabilities: bool
    threshold: float
    #: For each bin, the chance of a positive. None takes the scores at their word.
    calibration: Floats | None = None

    @property
    def chances(self) -> Floats:
        return _BIN_PROBABILITIES if self.calibration is None else self.calibration

    def measure(self, metric: str, tally: Tally) -> Fraction:
        """A metric of the labelled rows."""
        sums = tally.sums.T
        labelled = sums[Sum.LABELLED]
        if self.is_quantity:
            return _of_quantity(metric, sums)
        is_two = sums[Sum.MANY_CLASSES] == 0
        negatives = tally.counts[..., Plane.NEGATIVE, :]
        positives = tally.counts[..., Plane.POSITIVE, :]
        if metric == "loss_ratio":
            loss = sums[Sum.BOUNDED_LOSS]
            baseline = sums[Sum.BOUNDED_BASELINE_LOSS]
            if self.calibration is not None:
                calibrated = _log_loss(negatives, positives, self.chances)
                if self.are_probabilities:  # ones that have been mended no longer need calibrating
                    calibrated = np.minimum(calibrated, loss)
                loss = np.where(is_two, calibrated, loss)
            if not self.are_probabilities:  # a predicted class of many is only right or wrong
                loss = np.where(is_two, loss, sums[Sum.ERROR])
                baseline = np.where(is_two, baseline, sums[Sum.BASELINE_ERROR])
            return _fraction(loss, baseline)
        if metric == "error":
            return _fraction(sums[Sum.ERROR], labelled)
        if metric in ("log_loss", "brier") and self.are_probabilities:
            return _fraction(sums[Sum.LOSS if metric == "log_loss" else Sum.BRIER], labelled)
        if metric == "bias" and self.are_probabilities:
            return _fraction(sums[Sum.PREDICTED] - sums[Sum.ACTUAL], labelled * is_two)
        if metric in ("precision", "recall"):
            right = sums[Sum.TRUE_POSITIVES]
            flagged = right + sums[Sum.FALSE_POSITIVES]
            # To flag nothing while there are positives is no precision, rather than no evidence.
            flagged = np.where(flagged > 0, flagged, sums[Sum.ACTUAL])
            return _fraction(right, is_two * (sums[Sum.ACTUAL] if metric == "recall" else flagged))
        value, weight = self._of_histograms(
            metric, negatives.astype(float), positives.astype(float)
        )
        is_defined = is_two & (self.are_probabilities | (self.calibration is not None))
        is_defined |= is_two & (metric in HIGHER_IS_BETTER)
        return Fraction(np.where(is_defined, value, np.nan), weight * is_defined)

    def estimate(self, metric: str, tally: Tally) -> Fraction:
        """A metric that the scores expect: each row counts as p of a positive, and 1 − p of a
        negative. It can't see a change in the label's rule."""
        sums = tally.sums.T
        nothing = np.zeros_like(sums[Sum.SCORED])
        can_tell = self.are_probabilities or self.calibration is not None
        if self.is_quantity or not can_tell:
            return _fraction(nothing, nothing)
        scored = tally.counts[..., Plane.SCORED, :]
        positives = scored * self.chances
        negatives = scored - positives
        value, weight = self._of_histograms(metric, negatives, positives)
        is_two = sums[Sum.MANY_CLASSES] == 0
        if is_two.all():
            return Fraction(value, weight)
        totals = {"error": negatives.sum(axis=-1), "log_loss": sums[Sum.ENTROPY]}
        is_known = metric == "error" or (metric == "log_loss" and self.are_probabilities)
        many = _fraction(totals.get(metric, nothing), sums[Sum.SCORED] * is_known)
        return Fraction(np.where(is_two, value, many.value), np.where(is_two, weight, many.weight))

    def beats_baseline(self, tally: Tally) -> bool:
        """Whether the model is of any use, by one sound measure or another."""
        sums = tally.sums
        ratio = self.measure("loss_ratio", tally).value
        if self.is_quantity:
            return bool(ratio < 1 or sums[Sum.LOSS] < sums[Sum.BASELINE_LOSS])
        if sums[Sum.MANY_CLASSES]:
            return bool(ratio < 1 or sums[Sum.ERROR] < sums[Sum.BASELINE_ERROR])
        auc, rarer = self.measure("auc", tally)
        if np.isnan(auc) or abs(ratio - 1) > _CLEAR_LEAD:
            return bool(ratio < 1)
        return bool(auc - 0.5 > 3 / np.sqrt(12 * rarer))  # three standard errors, under chance

    def _of_histograms(self, metric: str, negatives: Floats, positives: Floats) -> Fraction:
        """A metric of two classes, from how many rows of each are in each bin."""
        noes = negatives.sum(axis=-1)
        yeses = positives.sum(axis=-1)
        rows = noes + yeses
        stated = _BIN_PROBABILITIES if self.are_probabilities else self.chances
        flagged = self.threshold <= _BIN_PROBABILITIES
        match metric:
            case "loss_ratio":
                rate = (yeses + 0.5) / (rows + 1)
                baseline = -yeses * np.log(rate) - noes * np.log1p(-rate)
                return _fraction(_log_loss(negatives, positives, self.chances), baseline)
            case "log_loss":
                return _fraction(_log_loss(negatives, positives, stated), rows)
            case "brier":
                return _fraction(negatives @ stated**2 + positives @ (1 - stated) ** 2, rows)
            case "bias":
                return _fraction((negatives + positives) @ stated - yeses, rows)
            case "error":
                return _fraction(negatives @ flagged + positives @ ~flagged, rows)
            case "precision":
                return _fraction(positives @ flagged, (negatives + positives) @ flagged)
            case "recall":
                return _fraction(positives @ flagged, yeses)
            case "auc" | "average_precision":
                value = ranking(negatives, positives)[metric != "auc"]
                return Fraction(value, noes * yeses / np.maximum(rows, 1))
        return _fraction(rows, 0 * rows)


def least_effect(metric: str, level: float, spread: float) -> float:
    """The smallest move from `level` that is worth acting on.

    `spread` is the label's typical distance from its median, or the share of its rarer class.
    """
    match metric:
        case "loss_ratio":  # a model with little loss, or with little skill, has little to spare
            return max(min(0.02, level / 4, abs(1 - level) / 2), 0.005, 0.02 * level * (level > 1))
        case "auc":
            return 0.01
        case "average_precision" | "precision" | "recall":
            return max(0.05 * level, 0.005)
        case "bias":
            return 0.15 * spread
    return max(0.05 * level, 0.002 * spread)


def _of_quantity(metric: str, sums: Floats) -> Fraction:
    labelled = sums[Sum.LABELLED]
    match metric:
        case "loss_ratio":
            return _fraction(sums[Sum.BOUNDED_LOSS], sums[Sum.BOUNDED_BASELINE_LOSS])
        case "rmse":
            return Fraction(np.sqrt(_fraction(sums[Sum.LOSS], labelled).value), labelled)
        case "mae":
            return _fraction(sums[Sum.ERROR], labelled)
        case "bias":
            return _fraction(sums[Sum.PREDICTED] - sums[Sum.ACTUAL], labelled)
    return _fraction(labelled, 0 * labelled)


def _log_loss(negatives: np.ndarray, positives: np.ndarray, chances: Floats) -> Floats:
    return -(positives @ np.log(chances) + negatives @ np.log1p(-chances))


def _fraction(total: Floats, weight: Floats) -> Fraction:
    return Fraction(total / np.where(weight > 0, weight, np.nan), weight)
