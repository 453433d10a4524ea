"""From distances to warnings and alarms, over spans of one window and of several.

A distance is expected to be sampling noise plus routine variation. A threshold adds the tails of
both, and the least effect that is worth reporting.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Records
from eddyline.base.jit import inline, jit
from eddyline.drift.profiles.keys import Record
from eddyline.drift.reference.histogram import TargetKind
from eddyline.drift.reference.spans import Spans, Workspace, add_window, clear_span, end_span
from eddyline.drift.reference.statistics import STATISTICS

QUIET = 0
WARNING = 1
ALARM = 2

#: So many warnings in a row are an alarm.
_RUN_OF_WARNINGS = 3
#: A band is a small part of all words, and a word of its band: its least effect is so much less.
_BAND_DIVISOR = 25

#: The strength of a target that wasn't tested.
UNTESTED = -1.0

#: What a window showed of one target. A strength is a distance over its alarm threshold, neither
#: squared.
FINDING = np.dtype(
    [
        ("level", np.int64),
        ("strength", np.float64),  # this and the next four are of the strongest signal
        ("span", np.int64),
        ("statistic", np.int64),
        ("distance", np.float64),
        ("threshold", np.float64),
        ("own_strength", np.float64),  # the greatest in this window alone
        ("strengths", np.float64, (STATISTICS,)),
    ]
)


class Sensitivity(NamedTuple):
    #: The chances of a warning and of an alarm, in a window where nothing changed.
    warning: float
    alarm: float
    #: The least squared effect. 0.02 is a PSI of 0.02, or a mean that moved by 0.14 σ.
    least: float


SENSITIVITIES = {
    "low": Sensitivity(1e-3, 1e-6, 0.08),
    "normal": Sensitivity(1e-2, 1e-4, 0.02),
    "high": Sensitivity(3e-2, 3e-3, 0.005),
}


class Levels(NamedTuple):
    """A sensitivity, shared among a window's tests."""

    #: Normal quantiles.
    warning: float
    alarm: float
    least: float
    #: Added to every threshold, for a window that holds only part of its day.
    allowance: float = 0.0


class RunningTests(NamedTuple):
    """All that the tests keep, by target."""

    #: See `NORM`.
    norms: Records
    #: Routine variation, by span and statistic.
    routine: Floats
    #: The spans under way. See `Spans`.
    seen: Records
    due: Records


def levels_of(sensitivity: str, tests: float) -> Levels:
    """By Bonferroni's correction."""
    chances = SENSITIVITIES[sensitivity]
    warning = -NormalDist().inv_cdf(chances.warning / tests)
    alarm = -NormalDist().inv_cdf(chances.alarm / tests)
    return Levels(warning, alarm, chances.least)


def squared_student(z: float, degrees: float) -> float:
    """The quantile of t² that matches a normal one (Bailey, 1980).

    >>> round(squared_student(1.96, 20) ** 0.5, 2)
    2.09
    """
    return degrees * math.expm1(z * z * (degrees - 1.5) / (degrees - 1) ** 2)


def silence(findings: Records, targets: list[int]) -> None:
    """Make these targets read as untested."""
    findings["level"][..., targets] = QUIET
    findings["strength"][..., targets] = UNTESTED


class Comparands(NamedTuple):
    """Some windows, and what they are held against."""

    targets: Records
    #: By window. See `PLACE`.
    places: Records
    #: By window and target: its histogram. By phase and target: that of its peers.
    observed: Records
    expected: Records


@jit(_nrt=False)
def judge(
    sides: Comparands,
    start: int,
    stop: int,
    state: RunningTests,
    levels: Levels,
    room: Workspace,
    findings: Records,
) -> int:
    """Write the findings of windows `start` to `stop` over zeros, by window and target.

    It stops after a window that isn't quiet. Returns the index of the next one to judge.
    """
    for window in range(start, stop):
        place = sides.places[window]
        ending = 1  # how many spans end with this window
        while ending < len(room.lengths) and (place.window + 1) % room.lengths[ending] == 0:
            ending += 1
        is_quiet = True
        for target in range(len(sides.targets)):
            kind = sides.targets[target].kind
            norm = state.norms[target]
            finding = findings[window, target]
            finding.strength = UNTESTED
            if not norm.factor:
                continue
            spans = Spans(state.seen[target], state.due[target])
            expected = sides.expected[place.phase, target]
            add_window(sides.observed[window, target], expected, spans.seen[0], spans.due[0])
            for span in range(ending):
                smallness: float = end_span(kind, spans, span, norm, room)
                for statistic in range(STATISTICS if smallness else 0):
                    found = room.measures[statistic]
                    if found.unit:
                        routine = state.routine[target, span, statistic] * smallness
                        warning, alarm = _thresholds(kind, found, routine, levels, norm)
                        _keep_strongest(finding, span, statistic, found.distance, warning, alarm)
                if smallness and not span:
                    finding.own_strength = finding.strength
                    norm.warnings = norm.warnings + 1 if finding.level else 0
                    finding.level = ALARM if norm.warnings >= _RUN_OF_WARNINGS else finding.level
                if finding.level == ALARM:
                    # Longer spans would only tell of the same rows again, and later.
                    for longer in range(span + 1, len(room.lengths)):
                        clear_span(spans, longer)
                    break
            is_quiet &= finding.level == QUIET
        if not is_quiet:
            return window + 1
    return stop


@inline
def _thresholds(
    kind: int, found: Record, routine: float, levels: Levels, norm: Record
) -> tuple[float, float]:
    """The distances beyond which a measure is a warning, and an alarm."""
    least = levels.least * found.least + levels.allowance
    if kind == TargetKind.BAND:
        least /= _BAND_DIVISOR
    warning = _bound(found, routine, levels.warning, norm.warning_tail) + least
    alarm = _bound(found, routine, levels.alarm, norm.alarm_tail) + least
    return warning * norm.factor, alarm * norm.factor


@inline
def _bound(found: Record, routine: float, z: float, student: float) -> float:
    """The means of noise and routine variation, and their tails in quadrature."""
    spread = 2 / (9 * found.degrees)
    root = 1 - spread + z * np.sqrt(spread)  # Wilson and Hilferty (1931)
    noise_tail = found.unit * found.degrees * (root * root * root - 1)
    routine_tail = routine * (student - 1)
    return found.noise + routine + np.sqrt(noise_tail * noise_tail + routine_tail * routine_tail)


@inline
def _keep_strongest(
    finding: Record, span: int, statistic: int, distance: float, warning: float, alarm: float
) -> None:
    level = int(distance > warning) + int(distance > alarm)
    strength = np.sqrt(distance / alarm)
    finding.strengths[statistic] = max(finding.strengths[statistic], strength)
    if level > finding.level or (level == finding.level and strength > finding.strength):
        finding.level = level
        finding.strength = strength
        finding.span = span
        finding.statistic = statistic
        finding.distance = distance
        finding.threshold = warning if level == WARNING else alarm
