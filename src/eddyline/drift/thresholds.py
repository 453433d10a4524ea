"""From distances to warnings and alarms, over spans of one window and of several.

A distance is expected to be sampling noise plus routine variation: what the reference's own windows
show beyond noise when each is compared with its peers. A threshold adds the tails of both, and the
least effect that is worth reporting.
"""

import math
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from eddyline.base.jit import inline, jit
from eddyline.drift.grid import KIND, ROWS, WIDTH, Kind, Tallies
from eddyline.drift.keys import Floats, Integers
from eddyline.drift.statistics import DEGREES, DISTANCE, NOISE, STATISTICS, UNIT, Statistic, measure

#: For each sensitivity: the chance of a warning and of an alarm in a window where nothing changed,
#: and the least squared effect. 0.02 is a PSI of 0.02, or a mean that moved by 0.14 σ.
SENSITIVITIES = {
    "low": (1e-3, 1e-6, 0.08),
    "normal": (1e-2, 1e-4, 0.02),
    "high": (3e-2, 3e-3, 0.005),
}

#: The least effect of each statistic, in multiples. Counts must move by about a quarter.
_LEAST = np.ones(STATISTICS)
_LEAST[[Statistic.EVENT_RATE, Statistic.DISTINCT_COUNT]] = 3

QUIET, WARNING, ALARM = range(3)

#: The columns of `Norms.figures`: the reference's rows, and their mean in a window; the squared
#: Student quantiles of a warning and an alarm; and a factor on thresholds, or 0 for no test.
TOTAL, TYPICAL, WARNING_TAIL, ALARM_TAIL, FACTOR = range(5)

#: The columns of findings, which tell of each subject's strongest signal.
LEVEL, STRENGTH, SPAN, STATISTIC, VALUE, THRESHOLD = range(6)


class Norms(NamedTuple):
    """What the reference says is normal, by subject."""

    figures: Floats
    #: By subject, span and statistic.
    routine: Floats


class Spans(NamedTuple):
    """By subject and span: the tallies seen and due since the span began."""

    seen: Floats
    due: Floats
    #: Σ n² / m over its windows, from which the effective size of their references follows.
    spread: Floats
    #: By subject: warnings in a row.
    run: Integers

    @classmethod
    def empty(cls, subjects: int, spans: int) -> Self:
        shape = subjects, spans
        seen, due = np.zeros((*shape, WIDTH)), np.zeros((*shape, WIDTH))
        return cls(seen, due, np.zeros(shape), np.zeros(subjects, np.int64))


def normal_quantiles(sensitivity: str, tests: int) -> tuple[float, float]:
    """Of a warning and an alarm, with Bonferroni's correction."""
    warning, alarm, _ = SENSITIVITIES[sensitivity]
    return -NormalDist().inv_cdf(warning / tests), -NormalDist().inv_cdf(alarm / tests)


def squared_student(z: float, degrees: float) -> float:
    """Routine variation is estimated from few windows, so its tail is Student's (Bailey, 1980)."""
    degrees = max(degrees, 6)
    return degrees * math.expm1(z * z * (degrees - 1.5) / (degrees - 1) ** 2)


@inline
def _chi_square(z: float, degrees: float) -> float:
    """The quantile, after Wilson and Hilferty (1931)."""
    spread = 2 / (9 * degrees)
    return degrees * (1 - spread + z * np.sqrt(spread)) ** 3


@jit
def add_window(observed: Tallies, expected: Tallies, seen: Floats, due: Floats) -> float:
    """Add a tally, and its reference scaled to as many rows. Returns its term of the spread."""
    if not (observed[ROWS] > 0 and expected[ROWS] > 0):
        return 0.0
    scale = np.float64(observed[ROWS]) / expected[ROWS]
    for field in range(WIDTH):
        seen[field] += observed[field]
        due[field] += scale * expected[field]
    return scale * observed[ROWS]


@inline
def reference_ratio(seen: Floats, spread: float, total: float) -> float:
    """A span may use a reference window twice, but can't make more of them than there are."""
    return min(seen[ROWS] / spread, total / seen[ROWS])


@inline
def _smallness(kind: int, due: Floats, typical: float) -> float:
    """Rows come in clusters, such as sessions, so small windows vary more than usual ones."""
    return max(1.0, (typical + 1) / ((due[0] if kind == Kind.RATE else due[ROWS]) + 1))


@jit
def _advance(
    kind: int,
    observed: Tallies,
    expected: Tallies,
    ends: bool,
    total: float,
    typical: float,
    seen: Floats,
    due: Floats,
    spread: Floats,
    out: Floats,
) -> float:
    """Add a window to a span. If that ends it, measure and empty it, and return its smallness."""
    spread[0] += add_window(observed, expected, seen, due)
    if not (ends and spread[0]):
        return 0.0
    measure(kind, seen, due, reference_ratio(seen, spread[0], total), out)
    smallness = _smallness(kind, due, typical)
    seen.fill(0)
    due.fill(0)
    spread[0] = 0
    return smallness


@jit
def routine_variation(
    kind: int, observed: Tallies, others: Tallies, total: float, typical: float, lengths: Integers
) -> Floats:
    """One subject's mean excess by span and statistic, given each reference window's peers."""
    routine, out = np.zeros((len(lengths), STATISTICS)), np.empty((STATISTICS, 4))
    for span, length in enumerate(lengths):
        seen, due, spread = np.zeros(WIDTH), np.zeros(WIDTH), np.zeros(1)
        counts, variances = np.zeros(STATISTICS), np.zeros(STATISTICS)
        for window in range(len(observed)):
            ends = (window + 1) % length == 0
            usual = typical * length
            small = _advance(
                kind, observed[window], others[window], ends, total, usual, seen, due, spread, out
            )
            for test in range(STATISTICS):
                if small and out[test, UNIT]:
                    routine[span, test] += (out[test, DISTANCE] - out[test, NOISE]) / small
                    variances[test] += 2 * out[test, DEGREES] * (out[test, UNIT] / small) ** 2
                    counts[test] += 1
        for test in range(STATISTICS):
            # An excess within a standard error of nothing is noise. Averaging can't beat 1 / length.
            excess = (routine[span, test] - np.sqrt(variances[test])) / max(counts[test], 1)
            least = routine[span - 1, test] * lengths[span - 1] / length if span else 0.0
            routine[span, test] = max(excess, least)
    return routine


@jit
def judge(
    window: int,
    subjects: Integers,
    observed: Tallies,
    expected: Tallies,
    lengths: Integers,
    levels: Floats,
    figures: Floats,
    routine: Floats,
    seen: Floats,
    due: Floats,
    spread: Floats,
    run: Integers,
) -> Floats:
    """Findings for a window. `levels` holds the two normal quantiles and the least effect."""
    findings, out = np.zeros((len(subjects), 6)), np.empty((STATISTICS, 4))
    for subject in range(len(subjects)):
        kind, norm, finding = subjects[subject, KIND], figures[subject], findings[subject]
        finding[STRENGTH] = -1
        for span in range(len(lengths) if norm[FACTOR] else 0):
            ends = (window + 1) % lengths[span] == 0
            small = _advance(
                kind,
                observed[subject],
                expected[subject],
                ends,
                norm[TOTAL],
                norm[TYPICAL] * lengths[span],
                seen[subject, span],
                due[subject, span],
                spread[subject, span:],
                out,
            )
            if not small:
                continue
            level = _weigh(out, routine[subject, span], small, levels, norm, span, finding)
            if not span:
                run[subject] = run[subject] + 1 if level else 0
                if run[subject] >= 3 and level == WARNING:
                    finding[LEVEL] = ALARM
            if finding[LEVEL] == ALARM:
                # Longer spans would only tell of the same rows again, and later.
                seen[subject].fill(0)
                due[subject].fill(0)
                spread[subject].fill(0)
                break
    return findings


@inline
def _weigh(
    out: Floats,
    routine: Floats,
    small: float,
    levels: Floats,
    norm: Floats,
    span: int,
    best: Floats,
) -> int:
    """The level of one span's measures. `best` keeps the strongest signal so far."""
    reached = QUIET
    for test in range(STATISTICS):
        if not out[test, UNIT]:
            continue
        distance, least = out[test, DISTANCE], levels[2] * _LEAST[test]
        varies = routine[test] * small
        warning = _threshold(out[test], varies, levels[0], norm[WARNING_TAIL], least) * norm[FACTOR]
        alarm = _threshold(out[test], varies, levels[1], norm[ALARM_TAIL], least) * norm[FACTOR]
        level, strength = int(distance > warning) + int(distance > alarm), np.sqrt(distance / alarm)
        reached = max(reached, level)
        if level > best[LEVEL] or (level == best[LEVEL] and strength > best[STRENGTH]):
            best[LEVEL], best[STRENGTH], best[SPAN], best[STATISTIC] = level, strength, span, test
            best[VALUE], best[THRESHOLD] = distance, warning if level == WARNING else alarm
    return reached


@inline
def _threshold(measured: Floats, routine: float, z: float, student: float, least: float) -> float:
    noise_tail = measured[UNIT] * (_chi_square(z, measured[DEGREES]) - measured[DEGREES])
    tails = np.sqrt(noise_tail**2 + (routine * (student - 1)) ** 2)
    return measured[NOISE] + routine + tails + least
