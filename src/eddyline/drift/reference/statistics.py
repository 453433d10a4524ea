"""The distances between a tally and its reference, and what chance alone makes of each.

Every distance is squared and on one scale: that of a shift in a mean, in standard deviations,
squared. PSI is on that scale too. Between samples of n and m rows, each is a chi-square times the
unit 1/n + 1/m, give or take an offset.
"""

from enum import IntEnum

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.jit import inline, jit
from eddyline.drift.reference.histogram import (
    ABSENT,
    BUCKETS,
    CELLS,
    GROUPS,
    NEW,
    PRESENT,
    ROWS,
    SIZE,
    SQUARES,
    SUM,
    VARIETY,
    Kind,
)


class Statistic(IntEnum):
    EVENT_RATE = 0
    MISSING_SHARE = 1
    KS = 2
    MEAN_DIFFERENCE = 3
    #: Jensen-Shannon divergence over all cells, weighted by the sample sizes: the G test.
    DIVERGENCE = 4
    #: The one cell that moved most.
    VALUE_SHARE = 5
    NEW_SHARE = 6
    #: The three new values, or buckets of them, with the most rows.
    NEW_VALUES = 7
    DISTINCT_COUNT = 8
    DEPENDENCE = 9
    CORRELATION = 10


STATISTICS = len(Statistic)

#: How many statistics each `Kind` has.
TESTS = np.array([1, 5, 6, 3, 2, 1, 2])

#: What is measured of each statistic. NOISE is the distance expected of sampling alone, and a UNIT
#: of 0 means that there was too little to test.
DISTANCE, NOISE, UNIT, DEGREES = range(4)

#: Means, distinct counts and tables of pairs are near enough to normal from so many rows on.
_FEW, _FEW_PAIRS = 20, 100


@jit(_nrt=False)
def measure(kind: int, seen: Floats, due: Floats, ratio: float, out: Floats, table: Floats) -> None:
    """Compare a tally with what was due. The reference has `ratio` times as many rows."""
    for test in range(STATISTICS):
        out[test, UNIT] = 0
    if kind == Kind.RATE:
        _event_rate(seen[0], due[0] * ratio, ratio, out[Statistic.EVENT_RATE])
        return
    n, m = seen[SIZE], due[SIZE] * ratio
    if kind >= Kind.PAIR:
        if min(n, m) >= _FEW_PAIRS:
            rake(seen, due, table)
            _dependence(seen, table, n, m, kind == Kind.NUMBER_PAIR, out)
        return
    if kind < Kind.WORDS:
        absent, rows = due[ABSENT] * ratio, due[ROWS] * ratio
        _share(seen[ABSENT], absent, seen[ROWS], rows, out[Statistic.MISSING_SHARE])
    if not (n and m):
        return
    _cells(seen, due, ratio, n, m, out)
    if kind == Kind.BAND:
        return
    enough = min(seen[PRESENT], due[PRESENT] * ratio) >= _FEW
    if kind == Kind.NUMBER:
        _kolmogorov_smirnov(seen, due, n, m, out[Statistic.KS])
        if enough:
            _mean_difference(seen, due, ratio, out[Statistic.MEAN_DIFFERENCE])
        return
    _rise(seen[NEW], due[NEW] * ratio, n, m, out[Statistic.NEW_SHARE])
    if kind == Kind.CATEGORY:
        _newcomers(seen, due[NEW] * ratio, n, m, out[Statistic.NEW_VALUES])
        if enough:
            # The variance of a log distinct count is about 1 / rows, unless few values are rare.
            change = seen[VARIETY] / seen[PRESENT] - due[VARIETY] / due[PRESENT]
            unit = (1 / n + 1 / m) * 2
            _record(out[Statistic.DISTINCT_COUNT], change**2, unit, 1.0, 0.0)


@inline
def x_log_ratio(x: float, expected: float) -> float:
    return x * np.log(x / expected) if x > 0 else 0.0


@inline
def _record(out: Floats, distance: float, unit: float, degrees: float, offset: float) -> None:
    out[DISTANCE], out[NOISE], out[UNIT] = max(distance, 0.0), unit * (degrees + offset), unit
    out[DEGREES] = degrees


@inline
def _deviance(x: float, y: float, n: float, m: float) -> float:
    """One cell's term of the G test, where it holds x of n rows and y of m."""
    pooled = (x + y) / (n + m)
    return 2 * (x_log_ratio(x, n * pooled) + x_log_ratio(y, m * pooled))


@inline
def _sparseness(x: float, y: float, n: float, m: float) -> float:
    """How much more than 1 a cell adds to G on average, which matters when it has few rows."""
    return 0.25 / max(1.0, (x + y) * min(n, m) / (n + m))


@inline
def _event_rate(x: float, y: float, ratio: float, out: Floats) -> None:
    if x + y > 0:
        unit = (1 + 1 / ratio) * (1 + ratio) / (x + y)
        _record(out, _deviance(x, y, 1.0, ratio) * unit, unit, 1.0, 0.0)


@jit(_nrt=False)
def _share(x: float, y: float, n: float, m: float, out: Floats) -> None:
    unit = 1 / n + 1 / m
    deviance = _deviance(x, y, n, m) + _deviance(max(n - x, 0.0), max(m - y, 0.0), n, m)
    _record(out, deviance * unit, unit, 1.0, 0.0)


@inline
def _rise(x: float, y: float, n: float, m: float, out: Floats) -> None:
    _share(x, y, n, m, out)
    out[DISTANCE] *= x / n > y / m


@inline
def _newcomers(seen: Floats, usual: float, n: float, m: float, out: Floats) -> None:
    first = second = third = 0.0
    for count in seen[NEW + 1 :]:
        first, count = max(first, count), min(first, count)
        second, third = max(second, count), max(third, min(second, count))
    # Against their share of the new values: now or in the reference, whichever has more.
    others = (seen[NEW] - first - second - third) * m / n / (BUCKETS - 3)
    fair = 3 * max(usual / BUCKETS, others)
    _rise(first + second + third, fair, n, m, out)
    out[NOISE] += out[UNIT] * min(seen[NEW], 8.0)  # for being the largest of many


@inline
def _cells(seen: Floats, due: Floats, ratio: float, n: float, m: float, out: Floats) -> None:
    total, offset, used, largest, top = 0.0, 0.0, 0, -1.0, 0
    for cell in range(CELLS):
        x, y = seen[cell], due[cell] * ratio
        if x + y > 1e-3:
            term = _deviance(x, y, n, m)
            total, offset, used = total + term, offset + _sparseness(x, y, n, m), used + 1
            if term > largest:
                largest, top = term, cell
    unit = 1 / n + 1 / m
    _record(out[Statistic.DIVERGENCE], total * unit, unit, max(used - 1.0, 1.0), offset)
    _share(seen[top], due[top] * ratio, n, m, out[Statistic.VALUE_SHARE])
    # The largest of k chi-squares lies a little less than 2 ln k beyond any one of them.
    out[Statistic.VALUE_SHARE, NOISE] += unit * 1.6 * np.log(max(used - 1.0, 1.0))


@inline
def _kolmogorov_smirnov(seen: Floats, due: Floats, n: float, m: float, out: Floats) -> None:
    gap = largest = 0.0
    for cell in range(CELLS):
        gap += seen[cell] / n - due[cell] / due[SIZE]
        largest = max(largest, abs(gap))
    # P(4 D² > x units) is at most 2 exp(-x / 2), ties or not: a chi-square of two degrees, offset.
    _record(out, 4 * largest**2, 1 / n + 1 / m, 2.0, 0.7)


@inline
def _mean_difference(seen: Floats, due: Floats, ratio: float, out: Floats) -> None:
    """In the larger of the two standard deviations, so that one wild value is no change."""
    now, before = seen[SUM] / seen[PRESENT], due[SUM] / due[PRESENT]
    variance = max(seen[SQUARES] / seen[PRESENT] - now**2, due[SQUARES] / due[PRESENT] - before**2)
    variance = max(variance, 1e-6 * (now**2 + before**2), 1e-12)  # tallies have seven digits
    unit = 1 / seen[PRESENT] + 1 / (due[PRESENT] * ratio)
    _record(out, (now - before) ** 2 / variance, unit, 1.0, 0.0)


@inline
def _dependence(
    seen: Floats, raked: Floats, n: float, m: float, numeric: bool, out: Floats
) -> None:
    """The G test against the reference's table, once that has been given the window's margins."""
    total, offset, used = 0.0, 0.0, 0
    for cell in range(CELLS):
        x, y = seen[cell], raked[cell] * m / n
        if x + y >= 0.5:
            total += _deviance(x, y, n, m)
            offset, used = offset + _sparseness(x, y, n, m), used + 1
    across = down = 0
    for group in range(GROUPS):
        across += _margin(seen, group * GROUPS, 1) > 0
        down += _margin(seen, group, GROUPS) > 0
    unit, degrees = 1 / n + 1 / m, max(used - across - down + 1.0, min(across, down) - 1.0, 1.0)
    _record(out[Statistic.DEPENDENCE], total * unit, unit, degrees, offset)
    if numeric and min(across, down) >= 5:
        change: float = correlation(seen) - correlation(raked)
        _record(out[Statistic.CORRELATION], change**2, unit, 1.0, 0.0)


@jit(_nrt=False)
def rake(seen: Floats, due: Floats, raked: Floats) -> None:
    """Iterative proportional fitting (Deming and Stephan, 1940): it keeps every odds ratio."""
    for cell in range(CELLS):
        raked[cell] = due[cell] + 1e-6 * due[SIZE]
    for line in range(2 * GROUPS):
        first, step = (line * GROUPS, 1) if line < GROUPS else (line - GROUPS, GROUPS)
        # Of a group that the reference hardly has, it can't say how it depends on the other column.
        if _margin(due, first, step) < 0.1 * _margin(seen, first, step):
            for group in range(GROUPS):
                raked[first + group * step] = seen[first + group * step] + 1e-6 * due[SIZE]
    for sweep in range(10):
        between, within = (GROUPS, 1) if sweep % 2 else (1, GROUPS)
        for first in range(0, GROUPS * between, between):
            factor = _margin(seen, first, within) / max(_margin(raked, first, within), 1e-300)
            for group in range(GROUPS):
                raked[first + group * within] *= factor


@inline
def _margin(table: Floats, first: int, step: int) -> float:
    total = 0.0
    for group in range(GROUPS):
        total += table[first + group * step]
    return total


@jit(_nrt=False)
def correlation(table: Floats) -> float:
    """From the co-moments of the two columns' groups: Spearman's, to within their coarseness."""
    n = x = y = xx = yy = xy = 0.0
    for cell in range(CELLS):
        count, i, j = table[cell], cell // GROUPS, cell % GROUPS
        n, x, y = n + count, x + count * i, y + count * j
        xx, yy, xy = xx + count * i * i, yy + count * j * j, xy + count * i * j
    return (n * xy - x * y) / np.sqrt(max((n * xx - x * x) * (n * yy - y * y), 1e-12))
