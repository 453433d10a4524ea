"""Whether a model has got worse than it was.

Raw loss mistakes harder data for a worse model, so what is judged is the *loss ratio*: the model's
loss over that of a running base rate on the same rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Floats
from eddyline.drift.calendar import Calendar
from eddyline.drift.detectors.adwin import ADWIN
from eddyline.drift.detectors.cusum import CUSUM
from eddyline.drift.detectors.ddm import DDM
from eddyline.drift.detectors.detector import Detector
from eddyline.drift.detectors.page_hinkley import PageHinkley
from eddyline.drift.performance.delayed_losses import Period

#: A smaller rise in the loss ratio isn't worth acting on.
LEAST_RISE = 0.02
#: The fewest periods that make a reference, and that give it a new level after a change.
_FEWEST, _FEWEST_AFTER = 5, 3
#: About how many rows are remembered from a whole reference period, for the detector.
_ROWS = 32_768

_FIRST, _LAST, _COUNT, _MODEL, _BASE = range(5)


class Rise(NamedTuple):
    """The loss ratio over the periods from window `first` on, against the reference's."""

    first: int
    ratio: float
    level: float
    #: In standard errors, which allow for routine variation from period to period.
    surprise: float


@dataclass(frozen=True)
class Norm:
    ratio: float
    #: The variance of a period's ratio beyond sampling, and what one row's sampling adds.
    routine: float
    sampling: float
    periods: int
    #: Rows of the reference in random order, as their loss beyond the usual ratio.
    rows: NDArray[np.float32]


class LossRatio:
    calendar: Calendar
    #: The loss ratio to expect. None while there is no reference, or it is being rebuilt.
    level: float | None
    #: How many periods the level rests on.
    _behind_level: int
    _norm: Norm | None
    #: The norm from before the last change.
    _earlier: Norm | None
    #: A row for each remembered period, oldest first, and a sample of its losses.
    _sums: Floats
    _samples: list[NDArray[np.float32]]
    #: The first window of the reference being gathered, if one is, and the first to be tested.
    _gathering_from: int | None
    _tested_from: int

    def __init__(self, calendar: Calendar, first: int) -> None:
        self.calendar, self.level, self._norm, self._earlier = calendar, None, None, None
        self._sums, self._samples, self._behind_level = np.empty((0, 5)), [], 0
        self._gathering_from, self._tested_from = first, first

    @property
    def wobble(self) -> float:
        """The routine variation of a period's loss, as a share of the usual loss."""
        return self._norm.routine**0.5 / max(self._norm.ratio, 0.05) if self._norm else 0.0

    def rebuild(self, first: int) -> None:
        """Take the periods from window `first` on as the new normal."""
        self.level, self._gathering_from, self._earlier = None, first, self._norm
        self._forget_before(first)

    def add(self, period: Period) -> None:
        """Remember a period. It is tested by `rises`, and then joins the reference by `absorb`."""
        if self._gathering_from is not None and period.first < self._gathering_from:
            return
        model, base = period.losses.sum(axis=0, dtype=np.float64)
        row = [period.first, period.last, len(period.losses), model, max(base, 1e-30)]
        self._sums = np.vstack([self._sums, row])
        share = (period.last - period.first + 1) / self.calendar.full_windows
        stride = int(len(period.losses) / max(_ROWS * share, 1)) + 1
        self._samples.append(period.losses[::stride].copy())

    def rises(self) -> list[Rise]:
        """Each run of periods up to the latest whose ratio rose enough to matter, longest first."""
        sums = self._sums[self._sums[:, _FIRST] >= self._tested_from]
        if self.level is None or self._norm is None or not len(sums):
            return []
        norm, periods = self._norm, np.arange(len(sums), 0, -1)
        count, model, base = np.cumsum(sums[::-1, _COUNT:], axis=0)[::-1].T
        ratios = model / base
        if ratios.max() - self.level < LEAST_RISE:
            return []
        variance = (norm.routine / periods + norm.sampling / count) * (
            1 + periods / self._behind_level
        )
        surprises = (ratios - self.level) / np.sqrt(variance + 1e-12)
        # Student's t to a normal deviate, since the variance comes from few periods.
        degrees = norm.periods - 2
        surprises = np.sqrt((degrees - 0.5) * np.log1p(surprises**2 / degrees))
        return [
            Rise(int(sums[run, _FIRST]), float(ratios[run]), self.level, float(surprises[run]))
            for run in np.flatnonzero((ratios - self.level >= LEAST_RISE) & (surprises > 2))
        ]

    def seen_by(self, detector: str, rise: Rise) -> bool:
        """Whether a detector that reads the reference's rows and then the rise's sees it happen."""
        assert self._norm is not None
        since = self._samples[np.searchsorted(self._sums[:, _FIRST], rise.first) :]
        usual = self._norm.rows
        rows = np.concatenate([usual, _beyond(np.concatenate(since), rise.level)])
        if detector == "ddm":  # a mistake is a row among the reference's worst tenth
            values = rows > np.quantile(usual, 0.9)
        else:
            values = np.clip(rows / (usual.std() + 1e-12), -20, 20)
        return bool((_detector(detector, len(usual)).update(values) >= len(usual)).any())

    def absorb(self, *, suspect: bool) -> None:
        """Let the reference take in the latest period. While a rise is `suspect`, that waits."""
        if not len(self._sums):
            return
        calendar, last = self.calendar, int(self._sums[-1, _LAST])
        if self._gathering_from is not None:
            windows = last + 1 - self._gathering_from
            if not suspect or windows > 2 * calendar.full_windows:
                self._gather(windows)
        recent = self._sums[-max(_FEWEST, len(self._sums) // 4) :]
        if self.level is not None and self._norm is not None and len(recent) >= _FEWEST:
            # A model that improves is held to it, less what a lucky stretch could explain.
            luck = np.sqrt(self._norm.routine + self._norm.sampling / recent[:, _COUNT].mean())
            self.level = min(self.level, _ratio(recent) + float(luck))
        if self._gathering_from is None:
            self._forget_before(last + 1 - calendar.full_windows)

    def _gather(self, windows: int) -> None:
        calendar, periods = self.calendar, len(self._sums)
        whole = windows >= calendar.full_windows and periods >= _FEWEST
        first = not self._norm and windows >= calendar.reference_windows and periods >= _FEWEST
        grown = self._norm and periods >= 2 * self._norm.periods
        if whole or first or grown:
            self._norm = _norm(self._sums, np.concatenate(self._samples), self._earlier)
        elif not (self._norm and self.level is None and periods >= _FEWEST_AFTER):
            return
        self.level, self._tested_from = _ratio(self._sums), int(self._sums[-1, _LAST]) + 1
        self._behind_level = periods
        if whole:
            self._gathering_from = None

    def _forget_before(self, window: int) -> None:
        old = int(np.searchsorted(self._sums[:, _FIRST], window))
        self._sums, self._samples = self._sums[old:], self._samples[old:]


def _ratio(sums: Floats) -> float:
    return float(sums[:, _MODEL].sum() / sums[:, _BASE].sum())


def _beyond(losses: NDArray[np.float32], ratio: float) -> Floats:
    """Each row's loss beyond the given ratio, in units of the base rate's mean loss."""
    model, base = losses.astype(np.float64).T
    return (model - ratio * base) / max(base.mean(), 1e-30)


def _norm(sums: Floats, losses: NDArray[np.float32], last: Norm | None) -> Norm:
    rows = np.random.default_rng(0).permutation(_beyond(losses, _ratio(sums)))
    ratios, places = sums[:, _MODEL] / sums[:, _BASE], np.arange(len(sums))
    # A model that is still learning trends, and that isn't variation.
    wander = ratios - np.polyval(np.polyfit(places, ratios, 1), places)
    variance = wander @ wander / (len(sums) - 2)
    carried = np.clip(wander[1:] @ wander[:-1] / (wander @ wander + 1e-30), 0, 0.8)
    sampling = float(rows.var())
    noise = sampling * np.mean(1 / sums[:, _COUNT])
    routine = variance * (1 + carried) / (1 - carried) - noise
    if last is not None:
        # Nor is recovery from an incident. It barely moves the median step between periods.
        steady = (np.median(np.abs(np.diff(ratios))) / 0.6745) ** 2 / 2 - noise
        routine = min(routine, max(last.routine, steady))
    return Norm(_ratio(sums), max(float(routine), 0), sampling, len(sums), rows.astype(np.float32))


def _detector(name: str, reference_rows: int) -> Detector:
    """Each is set to find a lasting rise of a tenth of a standard deviation."""
    match name:
        case "ddm":
            return DDM(warm_up=reference_rows // 2)
        case "page-hinkley":
            return PageHinkley(0.05, 80, warm_up=reference_rows, direction="up")
        case "cusum":
            return CUSUM(0.05, 80, warm_up=max(reference_rows, 2), direction="up")
    return ADWIN(direction="up")
