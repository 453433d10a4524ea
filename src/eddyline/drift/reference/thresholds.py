"""From distances to warnings and alarms, over spans of one window and of several.

A distance is expected to be sampling noise plus routine variation: what the reference's own windows
show beyond noise when each is compared with its peers. A threshold adds the tails of both, and the
least effect that is worth reporting.
"""

import math
from statistics import NormalDist

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.jit import inline, jit
from eddyline.drift.reference.histogram import KIND, ROWS, SPREAD, WIDTH, Kind, Tallies, width_of
from eddyline.drift.reference.statistics import (
    DEGREES,
    DISTANCE,
    NOISE,
    STATISTICS,
    UNIT,
    Statistic,
    measure,
)

#: For each sensitivity: the chance of a warning and of an alarm in a window where nothing changed,
#: and the least squared effect. 0.02 is a PSI of 0.02, or a mean that moved by 0.14 σ.
SENSITIVITIES = {
    "low": (1e-3, 1e-6, 0.08),
    "normal": (1e-2, 1e-4, 0.02),
    "high": (3e-2, 3e-3, 0.005),
}

#: The least effect of each statistic, in multiples. Counts must move by about a quarter, and new
#: values creep in as any reference ages.
_LEAST = np.ones(STATISTICS)
_LEAST[[Statistic.EVENT_RATE, Statistic.DISTINCT_COUNT, Statistic.NEW_SHARE]] = 3

QUIET, WARNING, ALARM = range(3)

#: A subject's norms: the reference's rows, and their mean in a window; the squared Student
#: quantiles of a warning and an alarm; a factor on thresholds, 0 for no test; warnings in a row.
TOTAL, TYPICAL, WARNING_TAIL, ALARM_TAIL, FACTOR, RUN = range(6)

#: A subject's finding: its strongest signal, and then from EACH on the strength of each statistic.
#: A strength is a distance over its alarm threshold, neither squared.
LEVEL, STRENGTH, SPAN, STATISTIC, VALUE, THRESHOLD, EACH = range(7)

#: The two tallies of a span under way: what it held, and what its reference would have it hold.
SEEN, DUE = range(2)


def levels_of(sensitivity: str, tests: float) -> Floats:
    """The normal quantiles of a warning and an alarm, by Bonferroni; and the least effect."""
    *chances, least = SENSITIVITIES[sensitivity]
    return np.array([*(-NormalDist().inv_cdf(chance / tests) for chance in chances), least])


def squared_student(z: float, degrees: float) -> float:
    """The quantile of t² that matches a normal one (Bailey, 1980).

    >>> round(squared_student(1.96, 20) ** 0.5, 2)
    2.09
    """
    return degrees * math.expm1(z * z * (degrees - 1.5) / (degrees - 1) ** 2)


def routine_variation(
    kind: int, observed: Tallies, others: Tallies, norms: Floats, lengths: Integers
) -> Floats:
    """One subject's routine variation by span and statistic, from each window against its peers.

    It is taken as r times a chi-square of one degree, whose mean square is 3r². Going by squares
    gives heavy tails their due. Twice what noise would add is set aside first.
    """
    sums = np.zeros((4, len(lengths), STATISTICS))
    _sum_excesses(kind, observed, others, norms, lengths, *workspace(len(lengths)), sums)
    counts, squares, noise, degrees = sums
    routine = np.sqrt(np.maximum(squares - 2 * noise, 0) / (3 * np.maximum(counts, 1)))
    # A new value may bring a whole cluster of rows, even if the reference saw none do so.
    per_cell = (routine * counts / np.maximum(degrees, 1))[:, [Statistic.DIVERGENCE]]
    shares = [Statistic.NEW_SHARE, Statistic.NEW_VALUES]
    routine[:, shares] = np.maximum(routine[:, shares], np.minimum(2 * per_cell, 0.04))
    for span in range(1, len(lengths)):
        # Averaging does no better than 1 / length, and isn't trusted until seen to work.
        gain = np.where(counts[span] >= 3, lengths[span] / lengths[span - 1], 1)
        routine[span] = np.maximum(routine[span], routine[span - 1] / gain)
    return routine


def workspace(spans: int) -> tuple[Floats, Floats, Floats]:
    """Empty spans, room for measures, and room for a table: the kernels allocate nothing."""
    return np.zeros((spans, 2, WIDTH)), np.zeros((STATISTICS, 4)), np.zeros(WIDTH)


@jit(_nrt=False)
def judge(
    window: int,
    subjects: Integers,
    observed: Tallies,
    expected: Tallies,
    lengths: Integers,
    levels: Floats,
    norms: Floats,
    routine: Floats,
    spans: Floats,
    measures: Floats,
    table: Floats,
    findings: Floats,
) -> int:
    """Write each subject's finding for a window over zeros, and return the highest level."""
    highest = QUIET
    for subject in range(len(subjects)):
        kind, norm, finding = subjects[subject, KIND], norms[subject], findings[subject]
        finding[STRENGTH] = -1
        if not norm[FACTOR]:
            continue
        add_window(kind, observed[subject], expected[subject], spans[subject, 0])
        for span in range(len(lengths)):
            if (window + 1) % lengths[span]:
                break
            small: float = _end_span(
                kind, spans[subject], span, lengths[span], norm, measures, table
            )
            if small:
                _weigh(kind, measures, routine[subject, span], small, levels, norm, span, finding)
            if small and not span:
                norm[RUN] = norm[RUN] + 1 if finding[LEVEL] else 0
                finding[LEVEL] = ALARM if norm[RUN] >= 3 else finding[LEVEL]
            if finding[LEVEL] == ALARM:
                # Longer spans would only tell of the same rows again, and later.
                for longer in range(span + 1, len(lengths)):
                    _clear(spans[subject, longer])
                break
        highest = max(highest, int(finding[LEVEL]))
    return highest


@jit(_nrt=False)
def likeliest_start(
    kind: int,
    statistic: int,
    observed: Tallies,
    expected: Tallies,
    total: float,
    span: Floats,
    measures: Floats,
    table: Floats,
) -> int:
    """Where the run of latest windows begins that has the greatest likelihood ratio.

    `span` is left holding the tallies of that run.
    """
    best, first = -np.inf, len(observed) - 1
    for index in range(len(observed) - 1, -1, -1):
        add_window(kind, observed[index], expected[index], span)
        if observed[index, ROWS] and span[SEEN, ROWS]:
            measure(kind, span[SEEN], span[DUE], total / span[SEEN, ROWS], measures, table)
            found = measures[statistic]
            if found[UNIT] and (found[DISTANCE] - found[NOISE]) / found[UNIT] > best:
                best, first = (found[DISTANCE] - found[NOISE]) / found[UNIT], index
    _clear(span)
    for index in range(first, len(observed)):
        add_window(kind, observed[index], expected[index], span)
    return first


@jit(_nrt=False)
def add_window(kind: int, observed: Tallies, expected: Tallies, span: Floats) -> None:
    """Add a tally to a span, and its reference scaled to as many rows."""
    if observed[ROWS] > 0 and expected[ROWS] > 0:
        scale, seen, due = np.float64(observed[ROWS]) / expected[ROWS], span[SEEN], span[DUE]
        for field in range(width_of(kind)):
            seen[field] += observed[field]
            due[field] += scale * expected[field]
        due[SPREAD] += scale * observed[ROWS]


@jit(_nrt=False)
def _end_span(
    kind: int, spans: Floats, span: int, length: int, norm: Floats, measures: Floats, table: Floats
) -> float:
    """Measure a span and pass its tallies on to the next longer one.

    Returns how much smaller than usual it or its reference is, at least 1; or 0 if it is empty.
    Rows come in clusters, such as sessions, so routine variation is that much larger.
    """
    seen, due = spans[span, SEEN], spans[span, DUE]
    if not seen[ROWS]:
        return 0.0
    # A span may use a reference window twice, but that doesn't make the reference larger.
    ratio = min(seen[ROWS] / due[SPREAD], norm[TOTAL] / seen[ROWS])
    measure(kind, seen, due, ratio, measures, table)
    size = (due[0] if kind == Kind.RATE else seen[ROWS]) * min(ratio, 1.0)
    if span + 1 < len(spans):
        for side in (SEEN, DUE):
            shorter, longer = spans[span, side], spans[span + 1, side]
            for field in range(width_of(kind)):
                longer[field] += shorter[field]
    _clear(spans[span])
    return max(1.0, (norm[TYPICAL] * length + 1) / (size + 1))


@inline
def _clear(span: Floats) -> None:
    for side in range(2):
        for field in range(WIDTH):
            span[side, field] = 0


@jit(_nrt=False)
def _sum_excesses(
    kind: int,
    observed: Tallies,
    others: Tallies,
    norm: Floats,
    lengths: Integers,
    spans: Floats,
    measures: Floats,
    table: Floats,
    sums: Floats,
) -> None:
    for window in range(len(observed)):
        add_window(kind, observed[window], others[window], spans[0])
        for span in range(len(lengths)):
            if (window + 1) % lengths[span]:
                break
            small: float = _end_span(kind, spans, span, lengths[span], norm, measures, table)
            for test in range(STATISTICS):
                found = measures[test]
                if small and found[UNIT]:
                    sums[0, span, test] += 1
                    sums[1, span, test] += (max(found[DISTANCE] - found[NOISE], 0.0) / small) ** 2
                    sums[2, span, test] += 2 * found[DEGREES] * (found[UNIT] / small) ** 2
                    sums[3, span, test] += found[DEGREES]


@inline
def _weigh(
    kind: int,
    measures: Floats,
    routine: Floats,
    small: float,
    levels: Floats,
    norm: Floats,
    span: int,
    best: Floats,
) -> None:
    """Hold one span's measures against their thresholds. `best` keeps the strongest so far."""
    for test in range(STATISTICS):
        found = measures[test]
        if not found[UNIT]:
            continue
        distance, varies, least = found[DISTANCE], routine[test] * small, levels[2] * _LEAST[test]
        if kind == Kind.BAND:
            least /= 25  # a band is a small part of all words, and a word of its band
        warning = (_bound(found, varies, levels[0], norm[WARNING_TAIL]) + least) * norm[FACTOR]
        alarm = (_bound(found, varies, levels[1], norm[ALARM_TAIL]) + least) * norm[FACTOR]
        level, strength = int(distance > warning) + int(distance > alarm), np.sqrt(distance / alarm)
        best[EACH + test] = max(best[EACH + test], strength)
        if level > best[LEVEL] or (level == best[LEVEL] and strength > best[STRENGTH]):
            best[LEVEL], best[STRENGTH], best[SPAN], best[STATISTIC] = level, strength, span, test
            best[VALUE], best[THRESHOLD] = distance, warning if level == WARNING else alarm


@inline
def _bound(found: Floats, routine: float, z: float, student: float) -> float:
    """The means of noise and routine variation, and their tails in quadrature."""
    spread = 2 / (9 * found[DEGREES])
    root = 1 - spread + z * np.sqrt(spread)  # Wilson and Hilferty (1931)
    noise_tail = found[UNIT] * found[DEGREES] * (root * root * root - 1)
    routine_tail = routine * (student - 1)
    return found[NOISE] + routine + np.sqrt(noise_tail * noise_tail + routine_tail * routine_tail)
