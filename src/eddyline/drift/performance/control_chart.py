"""One figure, period by period: when it leaves its level, and when it is back."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eddyline.drift.performance.noise import Noise, are_ordinary, median
from eddyline.drift.performance.series import Point, Series

#: The fewest points that make a level.
FEWEST_POINTS = 3
#: What later points show may widen the reference's spread, but only so far: or a slow decline would
#: pass for routine variation.
_MOST_WIDENING = 2.0
#: A run that isn't this many standard errors out by a quick reckoning gets no closer look.
_WORTH_A_LOOK = 2.0
#: One that is this many out is no verdict yet, but too much to say that all is well.
_SUSPECT = 3.0
#: Short runs give chance more tries, so a run of one point is docked this many standard errors.
_SHORT_RUN = 0.5
#: To be back, a figure must be this many standard errors nearer to its level than it was.
_BACK = 3.5
#: That is from the shift's size less this many standard errors of its own.
_DOUBT = 2.0
#: The median step between two independent normal values, in standard deviations.
_MEDIAN_STEP = 0.954
#: A second shift makes at least this share of its move at once.
_ABRUPT = 0.7
#: A shift of fewer standard deviations may seem to end by luck.
_FAINT = 6.0
#: A figure is skewed as if it lay at least this many standard deviations above its floor.
_SKEW_SCALE = 4.0
#: Points that are kept beside the reference's.
_KEPT = 256


class Excursion(NamedTuple):
    """The latest points, from window `first` on, which lie away from a level."""

    first: int
    level: float
    mean: float
    #: In standard errors, as a normal deviate.
    surprise: float


@dataclass
class Shift:
    """A run that was taken to be real, and has not ended."""

    incident: int
    first: int
    last: int
    before: float
    #: 1 if the figure rose, and -1 if it fell.
    sign: int
    #: The sums of its points' weighted values, and of their weights.
    total: float
    weight: float
    #: Whether it seemed to end once, and then hadn't.
    has_relapsed: bool = False

    @property
    def mean(self) -> float:
        return self.total / self.weight if self.weight > 0 else self.before


class ControlChart:
    """Tests the likeliest run of latest points, as a CUSUM chart does (Page, 1954)."""

    #: The directions in which the figure may not move: 1, -1 or both.
    signs: tuple[int, ...]
    #: A run is tested over at most this many windows.
    horizon: int
    #: None until there is a reference.
    level: float | None
    #: The smallest move that matters.
    least: float
    #: How much a point is expected to vary, before any is seen.
    guess: float
    reference: Series
    #: The points since the reference, less those of shifts that have ended.
    points: Series
    #: Runs begin no earlier than this window.
    tested_from: int | None
    #: Oldest first. Each came on top of the one before.
    shifts: list[Shift]
    #: The latest shift to have ended. If the figure soon leaves again, it wasn't over.
    lapsed: Shift | None

    def __init__(self, signs: tuple[int, ...], horizon: int) -> None:
        self.signs = signs
        self.horizon = horizon
        self.level = None
        self.least = 0.0
        self.guess = 0.0
        self.reference = Series.of()
        self.points = Series.of()
        self.tested_from = None
        self.shifts = []
        self.lapsed = None
        self._restore()

    def _restore(self) -> None:
        #: The last answer of `departure`, and what that rested on beside the reference.
        self._departure: Excursion | None = None
        self._grounds: tuple[object, ...] = ()
        #: The reference's variation: without its bad days, and with them.
        self._usual: Noise | None = None
        self._whole: Noise | None = None
        if self.reference:
            ordinary = self.reference[are_ordinary(self.reference.values, self.guess)]
            self._usual = Noise.of(ordinary, self.guess, self._improving)
            self._whole = Noise.of(self.reference, self.guess, self._improving)

    @property
    def deviation(self) -> float:
        """How much a point of the reference routinely varies."""
        return self._usual.deviation if self._usual else 0.0

    def fit(self, reference: Series, later: Series, least: float, guess: float) -> None:
        """Take a reference, and the points since. Open shifts go on, measured against it."""
        self.reference = reference
        self.points = later
        self.least = least
        self.guess = guess
        self.lapsed = None
        self._restore()
        level = self._usual.mean if self._usual else None
        self.level = level
        for shift in self.shifts if level is not None else ():
            earlier = later.since(self.shifts[0].first).before(shift.first)
            own = later.since(shift.first)
            shift.before = earlier.mean if earlier else level or 0.0
            shift.total = own.total
            shift.weight = own.weight
            shift.sign = self.signs[0] if len(self.signs) == 1 else _sign(shift.mean - shift.before)

    def clear(self) -> None:
        """Forget the level, and all that was measured against it."""
        self.shifts = []
        self.fit(Series.of(), Series.of(), 0.0, 0.0)

    def add(self, point: Point) -> None:
        if point.is_known:
            self.points = self.points[1 - _KEPT :].followed_by(point)
            for shift in self.shifts:
                shift.last = point.last
                shift.total += point.value * point.weight
                shift.weight += point.weight

    def departure(self) -> Excursion | None:
        """The likeliest run away from the level or, within a shift, a further step."""
        grounds = (self.points, self.level, self.tested_from, len(self.shifts))
        if grounds != self._grounds:
            self._grounds = grounds
            self._departure = self._likeliest_run()
        return self._departure

    def is_suspect(self) -> bool:
        run = self.departure()
        return run is not None and run.surprise >= _SUSPECT

    def begin(self, run: Excursion, incident: int) -> Shift:
        points = self.points.since(run.first)
        sign = _sign(run.mean - run.level)
        last = points.latest.last
        shift = Shift(incident, run.first, last, run.level, sign, points.total, points.weight)
        self.shifts.append(shift)
        return shift

    def resume(self, run: Excursion, within: int) -> Shift | None:
        """Take up the lapsed shift again, if the run began within so many windows of its end."""
        shift = self.lapsed
        if shift is None or self.shifts or run.first - shift.last > within:
            return None
        was, now = (shift.sign * (mean - shift.before) for mean in (shift.mean, run.mean))
        # A plain shift that plainly ended, and then another like it, are two.
        if now < 0 or (was >= _FAINT * self.deviation and now >= was / 2):
            return None
        shift.has_relapsed = True
        later = self.points.since(shift.last + 1)
        shift.total += later.total
        shift.weight += later.weight
        shift.last = self.points.latest.last
        self.shifts = [shift]
        self.lapsed = None
        return shift

    def ended(self, proof: int) -> list[Shift]:
        """Take out the shifts that are over, each cut back to its own last point.

        The figure must have been back for `proof` windows, or for as long as it was away.
        """
        for depth, shift in enumerate(self.shifts):
            own = self.points.since(shift.first)
            if back := self._points_back(shift, own, proof):
                over = self.shifts[depth:]
                del self.shifts[depth:]
                last = own[:-back].latest.last
                after = own[-back:]
                for each in over:
                    each.last = max(last, each.first)
                    if each.first <= last:
                        each.total -= after.total
                        each.weight -= after.weight
                self.points = self.points[: -len(own)] + after
                self.tested_from = last + 1
                self.lapsed = None if self.shifts else shift
                return over
        return []

    def is_away(self, shift: Shift) -> bool:
        """Whether the latest point itself shows a shift."""
        return bool(any(shift.sign * (self.points.values[-1:] - shift.before) >= self.least))

    def is_near_level(self, since: int) -> bool:
        """Whether the points from a window on can't be told from the level."""
        points = self.points.since(since)
        if self._usual is None or self.level is None or not points:
            return False
        error = self._usual.error(len(points), points.weight)
        return abs(points.mean - self.level) < self.least + 2 * error

    def hold_to_better(self) -> None:
        """A figure that has improved is held to that, less what a lucky stretch could explain."""
        if self.level is None or self.shifts or len(self.signs) > 1 or not self.points:
            return
        since = self.points.latest.last - self.horizon // 2
        if self.points.oldest.first <= since + 1:
            recent = self.points.ending_after(since)
            sign = self.signs[0]
            if sign * (recent.mean - self.level) < -self.deviation:
                luck = max(self.deviation, Noise.of(recent, self.guess).deviation)
                self.level = sign * min(sign * self.level, sign * recent.mean + luck)

    def _likeliest_run(self) -> Excursion | None:
        if self._usual is None or self.level is None or not self.points:
            return None
        if self.shifts:
            return self._further_step(self._usual)
        level = self.level
        usual = self._usual
        latest = self.points.latest
        sign = _sign(latest.value - level)
        if sign not in self.signs or sign * (latest.value - level) < self.least / 2:
            return None
        since = latest.last - self.horizon
        since = since if self.tested_from is None else max(since, self.tested_from - 1)
        if not (backwards := self.points.ending_after(since)[::-1]):
            return None
        # The likeliest run has the greatest squared excess for its weight.
        weights = backwards.weights.cumsum()
        excesses = ((backwards.values - level) * backwards.weights).cumsum() * sign
        likelihoods = (excesses >= self.least * weights) * excesses**2 / weights
        length = int(likelihoods.argmax()) + 1
        if likelihoods[length - 1] <= (_WORTH_A_LOOK * usual.deviation) ** 2 * usual.weight:
            return None
        run = self.points[-length:]
        return Excursion(run.oldest.first, level, run.mean, self._surprise(run, sign, usual))

    def _surprise(self, run: Series, sign: int, usual: Noise) -> float:
        """A run against all earlier points, and against the ordinary ones among them.

        By the second, it is only suspect until it has outlasted the bad days that came before.
        """
        whole = self._whole
        assert self.level is not None and whole is not None
        history = self.reference + self.points[: -len(run)]
        excess = sign * (run.mean - self.level - (whole.mean - usual.mean))
        if sign > 0:  # losses and rates vary more the higher they are, so their upper tail is long
            excess /= math.sqrt(1 + max(excess, 0) / max(self.level, _SKEW_SCALE * usual.deviation))
        surprise = self._tested(excess, run, history, whole)
        excess = sign * (median(run.values) - self.level)
        if excess < self.least or (ordinary := are_ordinary(history.values, self.guess)).all():
            return surprise
        longest = np.diff(np.flatnonzero(np.concatenate([[True], ordinary, [True]]))).max() - 1
        efficiency = math.sqrt(2 / math.pi)  # of a median, beside a mean
        robust = self._tested(efficiency * excess, run, history[ordinary], usual)
        windows = run.latest.last - run.oldest.first
        has_outlasted = len(run) >= longest + 2 or windows >= self.horizon / 4
        return max(surprise, robust if has_outlasted else min(robust, _SUSPECT))

    def _tested(self, excess: float, run: Series, history: Series, reference: Noise) -> float:
        noise = Noise.of(history, self.guess, self._improving)
        narrowing = min(_MOST_WIDENING * reference.deviation / noise.deviation, 1)
        of_level = noise.error(reference.points, reference.points * reference.weight)
        t = excess / narrowing / math.hypot(noise.error(len(run), run.weight), of_level)
        return noise.deviate(t) - _SHORT_RUN / math.sqrt(len(run))

    def _further_step(self, usual: Noise) -> Excursion | None:
        """A step is abrupt, and stands out from single points. A steady decline is one shift."""
        shift = self.shifts[-1]
        own = self.points.since(shift.first)
        length = _best_split(own, shift.sign)
        before = own[:-length]
        run = own[-length:]
        if len(before) < FEWEST_POINTS:
            return None
        excess = shift.sign * (run.mean - before.mean)
        jump = shift.sign * (run[:2].mean - before[-2:].mean)
        is_large = excess >= max(self.least, abs(before.mean - shift.before) / 4)
        if not is_large or jump < _ABRUPT * excess:
            return None
        earlier = Noise.of(before, self.guess)
        lightness = max(earlier.weight / run.weight, 1)
        deviation = max(earlier.deviation, usual.deviation) * math.sqrt(lightness)
        return Excursion(
            run.oldest.first, earlier.mean, run.mean, earlier.deviate(excess / deviation)
        )

    def _points_back(self, shift: Shift, own: Series, proof: int) -> int:
        """How many of the latest points are back at the level. 0 unless that is beyond doubt."""
        if self._usual is None:
            return 0
        usual = self._usual
        proof = max(proof, self.horizon // 4) if shift.has_relapsed else proof
        of_level = usual.error(usual.points, usual.points * usual.weight)
        total = weight = 0.0
        last = own.latest.last
        for length in range(1, len(own)):
            point = own[-length:].oldest
            total += point.value * point.weight
            weight += point.weight
            span = last - point.first + 1
            left = shift.sign * (total / weight - shift.before)
            if span >= self.horizon:  # after so long, it is enough that too little is left
                return length if left < self.least / 2 else 0
            if span < min(proof, point.first - shift.first) or shift.weight <= weight:
                continue
            was = shift.sign * ((shift.total - total) / (shift.weight - weight) - shift.before)
            error = usual.error(length, weight)
            # The plainer the shift was, the less a figure near the level can be taken for it.
            slack = math.hypot(error, of_level) * (2 if was > _FAINT * usual.deviation else 1)
            if left > min(max(self.least / 2, slack), was / 3):
                continue
            # A shift is noticed when chance adds to it, and so is likely smaller than it looks.
            doubt = _DOUBT * usual.error(len(own) - length, shift.weight - weight)
            # Nor may the run be a lucky one for the shifted figure, which often varies more.
            steps = np.abs(np.diff(own[:-length].values))
            shifted = median(steps) / _MEDIAN_STEP if len(steps) > FEWEST_POINTS + 1 else 0.0
            widening = min(max(shifted / usual.deviation, 1), _MOST_WIDENING)
            if was - doubt - left >= _BACK * error * widening:
                return max(length, self._points_near(shift, own, min(was / 2, 3 * error)))
        return 0

    @staticmethod
    def _points_near(shift: Shift, own: Series, reach: float) -> int:
        """How many of the latest points are within reach of the old level."""
        away = shift.sign * (own[:0:-1].values - shift.before) > reach
        return int(away.argmax()) if away.any() else len(away)

    @property
    def _improving(self) -> int:
        return -self.signs[0] if len(self.signs) == 1 else 0


def _best_split(points: Series, sign: int) -> int:
    """How many of the latest points differ most, in one direction, from those before them."""
    if len(points) < 2:
        return len(points)
    values = points.values[::-1]
    weights = points.weights[::-1]
    excess = np.cumsum(weights * (values - points.mean))[:-1]
    later = np.cumsum(weights)[:-1]
    return int(np.argmax(sign * excess / np.sqrt(later * (weights.sum() - later) + 1e-300))) + 1


def _sign(number: float) -> int:
    return 1 if number > 0 else -1
