"""What the model is held to: its reference periods, their calibration, and the charts they set."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.drift.performance.calibration import calibrated
from eddyline.drift.performance.control_chart import FEWEST_POINTS, ControlChart
from eddyline.drift.performance.figures import Yardstick, least_effect
from eddyline.drift.performance.ledger import Period, Plane, Sum, Tally
from eddyline.drift.performance.noise import are_ordinary, median
from eddyline.drift.performance.series import Point, Series

#: Each reference period is scored by a calibration made without it, from so many folds.
_FOLDS = 8
#: Before any period is seen, a metric is guessed to vary by this many least effects. The label's
#: own figures have least effects that are far above their noise, and so get smaller guesses.
_METRIC_GUESS = 1.25
_LABEL_GUESS = 0.3
#: The label's rate has changed when its rarer class's share moves by this factor of itself, or by
#: `_LEAST_SHARE`. A quantity has when it moves by this factor of its spread.
_LEAST_LABEL_MOVE = 0.5
_LEAST_SHARE = 0.1
#: Labels are missing when this much of their usual share is, as when one small source stops.
_LEAST_MISSING = 0.075
#: A label is stuck if a period has one value, where the reference would give it this many others.
_EXPECTED_OTHERS = 10
#: A quantity is taken to differ from its commonest value at least this often, or if its errors are
#: squared since most labels are that value, this often.
_OTHERS = 0.5
_RARE_OTHERS = 0.01


def pooled(periods: list[Period]) -> Tally:
    sums = np.sum([period.tally.sums for period in periods], axis=0)
    return Tally(sums, np.sum([period.tally.counts for period in periods], axis=0))


def label_spread(tally: Tally, *, is_quantity: bool) -> float:
    """A quantity's mean distance from its median, or the share of the rarer of two classes."""
    sums = tally.sums
    if is_quantity:
        return float(sums[Sum.BOUNDED_BASELINE_LOSS] / max(sums[Sum.BOUNDED_ROWS], 1))
    share = float(np.nan_to_num(sums[Sum.ACTUAL] / max(sums[Sum.LABELLED], 1)))
    return 0.5 if sums[Sum.MANY_CLASSES] else min(share, 1 - share)


def measured(metric: str, yardstick: Yardstick, period: Period) -> Point:
    return Point(period.first, period.last, *map(float, yardstick.measure(metric, period.tally)))


def estimated(metric: str, yardstick: Yardstick, period: Period) -> Point:
    return Point(period.first, period.last, *map(float, yardstick.estimate(metric, period.tally)))


def coverage(period: Period) -> Point:
    """The share of rows that have a label."""
    scored, labelled = period.tally.sums[[Sum.SCORED, Sum.LABELLED]].tolist()
    return Point(period.first, period.last, min(labelled / max(scored, 1), 1), scored)


def label_level(period: Period, usual: Tally, *, is_quantity: bool) -> Point:
    """A quantity's bounded mean, or the share of positives. With many classes, it is the share of
    labels that would have to change class for the mix to be the `usual` one."""
    sums = period.tally.sums.tolist()
    rows = sums[Sum.BOUNDED_ROWS if is_quantity else Sum.LABELLED]
    if usual.sums[Sum.MANY_CLASSES]:
        now, then = (tally.counts[Plane.CLASSES] for tally in (period.tally, usual))
        total = rows * np.abs(now / max(now.sum(), 1) - then / max(then.sum(), 1)).sum() / 2
    else:
        total = sums[Sum.BOUNDED_ACTUAL if is_quantity else Sum.ACTUAL]
    rows *= bool(usual.sums[Sum.MANY_CLASSES]) == bool(sums[Sum.MANY_CLASSES])
    return Point(period.first, period.last, float(total / max(rows, 1)), rows)


def is_stuck(tally: Tally, usual: Tally, *, is_quantity: bool, is_mostly_one_value: bool) -> bool:
    """Whether every label is the same, though the reference's were not."""
    rows = tally.sums[Sum.LABELLED]
    if is_quantity:
        others = _RARE_OTHERS if is_mostly_one_value else _OTHERS
        return bool(
            _is_constant(tally) and not _is_constant(usual) and others * rows >= _EXPECTED_OTHERS
        )
    classes, usual_classes = (each.counts[Plane.CLASSES] for each in (tally, usual))
    if np.count_nonzero(classes) != 1 or not usual_classes.any():
        return False
    others = 1 - usual_classes[classes.argmax()] / usual_classes.sum()
    return bool(others * rows >= _EXPECTED_OTHERS)


def _is_constant(tally: Tally) -> bool:
    rows, total, squares = tally.sums[[Sum.LABELLED, Sum.ACTUAL, Sum.ACTUAL_SQUARED]]
    return bool(rows * squares - total**2 <= 1e-12 * rows * squares)


def calibrate(
    periods: list[Period], metric: str, plain: Yardstick
) -> tuple[Floats | None, list[Point]]:
    """The periods' calibration, bad days left out, and each one's metric as if it were new to it.

    A level taken from the rows that the calibration was fitted to would be too good to keep up.
    """
    counts = pooled(periods).counts
    if not counts[: Plane.SCORED].any():
        return None, [measured(metric, plain, period) for period in periods]
    rough = replace(plain, calibration=calibrated(counts))
    ratios = Series.of(measured("loss_ratio", rough, period) for period in periods)
    guess = _METRIC_GUESS * least_effect("loss_ratio", _median(ratios), 0)
    ordinary = ratios[are_ordinary(ratios.values, guess)].firsts if ratios else ()
    good = [period for period in periods if period.first in ordinary]
    counts = pooled(good).counts
    points = []
    for fold in range(min(_FOLDS, len(periods))):
        held_out = periods[fold::_FOLDS]
        others = counts - sum(p.tally.counts for p in held_out if p.first in ordinary)
        yardstick = replace(plain, calibration=calibrated(others))
        points += [measured(metric, yardstick, period) for period in held_out]
    return calibrated(counts), sorted(points)


def fit_metric(
    chart: ControlChart,
    metric: str,
    reference: list[Point],
    later: list[Point],
    spread: float,
    caution: float,
) -> None:
    """`caution` multiplies the least effect, for a reference that has yet to see a whole week."""
    _fit(
        chart,
        Series.of(reference),
        Series.of(later),
        lambda at: caution * least_effect(metric, at, spread),
        _METRIC_GUESS,
    )


def fit_label_level(
    chart: ControlChart, reference: list[Point], spread: float, *, is_quantity: bool
) -> None:
    least = _LEAST_LABEL_MOVE * spread
    least = least if is_quantity else min(least, _LEAST_SHARE)
    _fit(chart, Series.of(reference), Series.of(), lambda _: least, _LABEL_GUESS)


def fit_coverage(chart: ControlChart, reference: Series) -> None:
    _fit(chart, reference, Series.of(), lambda level: _LEAST_MISSING * level, _METRIC_GUESS)


def _fit(
    chart: ControlChart,
    reference: Series,
    later: Series,
    least_from: Callable[[float], float],
    guess: float,
) -> None:
    least = least_from(_median(reference))
    if len(reference) >= FEWEST_POINTS and least > 0:
        chart.fit(reference, later, least, guess * least)
    else:
        chart.fit(Series.of(), later, 0.0, 0.0)


def _median(points: Series) -> float:
    return median(points.values) if points else 0.0
