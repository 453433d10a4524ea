"""The distances between a histogram and its reference, and what chance alone makes of each.

Every distance is squared and on one scale: that of a shift in a mean, in standard deviations,
squared. PSI is on that scale too. Between samples of n and m rows, each is a chi-square times the
unit 1/n + 1/m, give or take an offset.

`seen` is what some windows held. `due` is their reference, scaled to as many rows; the reference
itself has `ratio` times as many.
"""

from enum import IntEnum

import numpy as np

from eddyline.base.arrays import Floats, Records
from eddyline.base.jit import inline, jit
from eddyline.base.lanes import Lanes, store
from eddyline.drift.profiles.keys import Record
from eddyline.drift.reference.histogram import BUCKETS, CELLS, GROUPS, TargetKind, is_pair
from eddyline.drift.reference.lanes import LANES, load, log, max_of, spread, sum_of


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
    #: Not measured here: it stands for any of `drift.checks`.
    CHECK = 11


STATISTICS = len(Statistic)

#: How many statistics each kind of target has.
TESTS = {
    TargetKind.RATE: 1,
    TargetKind.NUMBER: 5,
    TargetKind.CATEGORY: 6,
    TargetKind.WORDS: 3,
    TargetKind.BAND: 2,
    TargetKind.PAIR: 1,
    TargetKind.NUMBER_PAIR: 2,
    TargetKind.RULE: 0,
}

#: What is measured of one statistic.
MEASURE = np.dtype(
    [
        ("distance", np.float64),
        ("noise", np.float64),  # the distance expected of sampling alone
        ("unit", np.float64),  # 0 if there was too little to test
        ("degrees", np.float64),
        ("least", np.float64),  # the least distance worth reporting, in multiples of the usual
    ]
)

#: Counts must move by about a quarter, and new values creep in as any reference ages.
_LEAST_OF_COUNTS = 3.0
#: In a column of two values, the rare one matters when it multiplies by this, however rare it is.
_MULTIPLIED = 2.5
_LEAST_OF_RARE = 0.1

#: Means and distinct counts, and tables of pairs, are near enough to normal from so many rows on.
_FEW_ROWS = 20
_FEW_PAIRS = 100
#: A rank correlation needs so many groups on each side.
_FEW_GROUPS = 5
#: A cell with less than this is empty but for rounding.
_EMPTY = 1e-3
#: The relative precision of sums in 32 bits, with a digit to spare.
_PRECISION = 1e-6

#: The largest of k chi-squares lies about this times ln k beyond any one of them.
_LARGEST_OF_MANY = 1.6
#: And the three largest buckets lie about so many units beyond any three.
_LARGEST_BUCKETS = 8.0
#: P(4 D² > x units) is at most 2 exp(-x / 2), ties or not: a chi-square of two degrees, offset.
_KS_OFFSET = 0.7

#: Raking converges within so many rounds. A group is unknown to the reference if that has under
#: this share of the window's rows in it.
_ROUNDS = 5
_HARDLY_SEEN = 0.1
#: Stands in for a divisor of zero, where the dividend is zero too.
_TINY = 1e-200


@jit(_nrt=False)
def measure(
    kind: int, seen: Record, due: Record, ratio: float, measures: Records, table: Floats
) -> None:
    """Fill a measure for each statistic. `table` is room for a number in each cell."""
    for statistic in range(STATISTICS):
        measures[statistic].unit = 0
    n = seen.size
    m = due.size * ratio
    if kind == TargetKind.RATE:
        _event_rate(n, m, ratio, measures[Statistic.EVENT_RATE])
        return
    if is_pair(kind):
        if min(n, m) >= _FEW_PAIRS:
            rake(seen, due, table)
            _dependence(seen, table, n, m, kind == TargetKind.NUMBER_PAIR, measures)
        return
    if kind == TargetKind.NUMBER or kind == TargetKind.CATEGORY:
        missing = measures[Statistic.MISSING_SHARE]
        _share(seen.absent, due.absent * ratio, seen.rows, due.rows * ratio, missing)
    if not (n and m):
        return
    _cells(seen, due, ratio, measures, table)
    if kind == TargetKind.BAND:
        return
    has_enough = min(seen.present, due.present * ratio) >= _FEW_ROWS
    if kind == TargetKind.NUMBER:
        _kolmogorov_smirnov(seen, due, 1 / n + 1 / m, measures[Statistic.KS])
        if has_enough:
            _mean_difference(seen, due, ratio, measures[Statistic.MEAN_DIFFERENCE])
        return
    _rise(seen.new, due.new * ratio, n, m, measures[Statistic.NEW_SHARE])
    measures[Statistic.NEW_SHARE].least = _LEAST_OF_COUNTS
    if kind == TargetKind.CATEGORY:
        _new_values(seen, due.new * ratio, m, measures[Statistic.NEW_VALUES])
        if has_enough:
            _distinct_count(seen, due, 1 / n + 1 / m, measures[Statistic.DISTINCT_COUNT])


@inline
def x_log_ratio(x: Lanes, expected: Lanes) -> Lanes:
    return max(x, 0.0) * log(x / expected)


@inline
def _record(out: Record, distance: float, unit: float, degrees: float, offset: float) -> None:
    out.distance = max(distance, 0.0)
    out.noise = unit * (degrees + offset)
    out.unit = unit
    out.degrees = degrees
    out.least = 1.0


@inline
def _deviance(x: Lanes, y: Lanes, n: float, m: float) -> Lanes:
    """A cell's term of the G test, where it holds x of n rows and y of m."""
    pooled = (x + y) * (1 / (n + m))
    return 2 * (x_log_ratio(x, n * pooled) + x_log_ratio(y, m * pooled))


@inline
def _sparseness(x: Lanes, y: Lanes, n: float, m: float) -> Lanes:
    """How much more than 1 a cell adds to G on average, which matters when it has few rows."""
    return 0.25 / max(1.0, (x + y) * (min(n, m) / (n + m)))


@inline
def _event_rate(x: float, y: float, ratio: float, out: Record) -> None:
    if x + y > 0:
        unit = (1 + 1 / ratio) * (1 + ratio) / (x + y)
        _record(out, _deviance(x, y, 1.0, ratio) * unit, unit, 1.0, 0.0)
        out.least = _LEAST_OF_COUNTS


@inline
def _share(x: float, y: float, n: float, m: float, out: Record) -> None:
    unit = 1 / n + 1 / m
    deviance = _deviance(x, y, n, m) + _deviance(max(n - x, 0.0), max(m - y, 0.0), n, m)
    _record(out, deviance * unit, unit, 1.0, 0.0)


@inline
def _rise(x: float, y: float, n: float, m: float, out: Record) -> None:
    _share(x, y, n, m, out)
    out.distance *= x / n > y / m


@inline
def _new_values(seen: Record, usual: float, m: float, out: Record) -> None:
    first = second = third = 0.0
    for bucket in range(BUCKETS if seen.new else 0):
        count = seen.buckets[bucket]
        third = max(third, min(second, count))
        second = max(second, min(first, count))
        first = max(first, count)
    largest = first + second + third
    # Against their share of the new values: now or in the reference, whichever has more.
    others = (seen.new - largest) * m / seen.size / (BUCKETS - 3)
    _rise(largest, 3 * max(usual / BUCKETS, others), seen.size, m, out)
    out.noise += out.unit * min(seen.new, _LARGEST_BUCKETS)


@inline
def _distinct_count(seen: Record, due: Record, unit: float, out: Record) -> None:
    """The variance of a log distinct count is about 1 / rows, unless few values are rare."""
    change = seen.variety / seen.present - due.variety / due.present
    _record(out, change**2, 2 * unit, 1.0, 0.0)
    out.least = _LEAST_OF_COUNTS


@inline
def _cells(seen: Record, due: Record, ratio: float, measures: Records, terms: Floats) -> None:
    n = seen.size
    m = due.size * ratio
    total = offset = cells = cells_of_reference = spread(0.0)
    largest = spread(-1.0)
    for first in range(0, CELLS, LANES):
        x = load(seen.cells, first)
        y = load(due.cells, first) * ratio
        is_used = x + y > _EMPTY
        term = is_used
        if max_of(is_used):
            term = is_used * _deviance(x, y, n, m)
            offset += is_used * _sparseness(x, y, n, m)
        total += term
        cells += is_used
        cells_of_reference += y > _EMPTY
        term += is_used - 1.0  # so that a cell out of use is never the largest
        store(terms, first, term)
        largest = max(largest, term)
    top = 0
    while terms[top] < max_of(largest):
        top += 1
    used = sum_of(cells)
    used_by_reference = sum_of(cells_of_reference)
    unit = 1 / n + 1 / m
    degrees = max(used - 1.0, 1.0)
    _record(measures[Statistic.DIVERGENCE], sum_of(total) * unit, unit, degrees, sum_of(offset))
    value = measures[Statistic.VALUE_SHARE]
    _share(seen.cells[top], due.cells[top] * ratio, n, m, value)
    value.noise += unit * _LARGEST_OF_MANY * log(degrees)
    now = seen.cells[top] / n
    before = due.cells[top] / due.size
    if used == used_by_reference == 2 and max(now, before) >= _MULTIPLIED * min(now, before):
        value.least = _LEAST_OF_RARE


@inline
def _kolmogorov_smirnov(seen: Record, due: Record, unit: float, out: Record) -> None:
    gap = 0.0
    largest = 0.0
    for cell in range(CELLS):
        gap += seen.cells[cell] * (1 / seen.size) - due.cells[cell] * (1 / due.size)
        largest = max(largest, abs(gap))
    _record(out, 4 * largest**2, unit, 2.0, _KS_OFFSET)


@inline
def _mean_difference(seen: Record, due: Record, ratio: float, out: Record) -> None:
    """In the larger of the two standard deviations, so that one wild value is no change."""
    now = seen.total / seen.present
    before = due.total / due.present
    variance = max(seen.squares / seen.present - now**2, due.squares / due.present - before**2)
    variance = max(variance, _PRECISION * (now**2 + before**2), _PRECISION**2)
    unit = 1 / seen.present + 1 / (due.present * ratio)
    _record(out, (now - before) ** 2 / variance, unit, 1.0, 0.0)


@inline
def _dependence(
    seen: Record, raked: Floats, n: float, m: float, are_numbers: bool, measures: Records
) -> None:
    """The G test against the reference's table, once that has been given the window's margins."""
    total = offset = used = columns = spread(0.0)
    across = 0.0
    for row in range(0, CELLS, GROUPS):
        x = load(seen.cells, row)
        y = load(raked, row) * (m / n)
        is_used = x + y >= 0.5  # rounds to a row
        total += is_used * _deviance(x, y, n, m)
        offset += is_used * _sparseness(x, y, n, m)
        used += is_used
        columns += x
        across += sum_of(x) > 0
    down = sum_of(columns > 0.0)
    unit = 1 / n + 1 / m
    degrees = max(max(sum_of(used) - across - down + 1.0, min(across, down) - 1.0), 1.0)
    _record(measures[Statistic.DEPENDENCE], sum_of(total) * unit, unit, degrees, sum_of(offset))
    if are_numbers and min(across, down) >= _FEW_GROUPS:
        change: float = correlation(seen.cells[:]) - correlation(raked)
        _record(measures[Statistic.CORRELATION], change**2, unit, 1.0, 0.0)


@jit(_nrt=False)
def rake(seen: Record, due: Record, raked: Floats) -> None:
    """Iterative proportional fitting (Deming and Stephan, 1940): it keeps every odds ratio.

    Of a group that the reference hardly has, it can't say how it depends on the other column. So
    that group starts from the window's own cells.
    """
    wanted = columns = spread(0.0)
    for row in range(0, CELLS, GROUPS):
        wanted += load(seen.cells, row)
        columns += load(due.cells, row)
    unknown_columns = _HARDLY_SEEN * wanted > columns
    columns = spread(0.0)
    for row in range(0, CELLS, GROUPS):
        ours = load(seen.cells, row)
        theirs = load(due.cells, row)
        is_unknown = (
            spread(1.0) if _HARDLY_SEEN * sum_of(ours) > sum_of(theirs) else unknown_columns
        )
        cells = is_unknown * ours + (1.0 - is_unknown) * theirs + _PRECISION * due.size
        store(raked, row, cells)
        columns += cells
    for _ in range(_ROUNDS):
        factors = wanted / max(columns, _TINY)
        columns = spread(0.0)
        for row in range(0, CELLS, GROUPS):
            cells = load(raked, row) * factors
            cells = cells * (sum_of(load(seen.cells, row)) / max(sum_of(cells), _TINY))
            store(raked, row, cells)
            columns += cells


@jit(_nrt=False)
def correlation(table: Floats) -> float:
    """From the co-moments of the two columns' groups: Spearman's, to within their coarseness."""
    n = x = y = xx = yy = xy = 0.0
    for i in range(GROUPS):
        for j in range(GROUPS):
            count = table[i * GROUPS + j]
            n += count
            x += count * i
            y += count * j
            xx += count * i * i
            yy += count * j * j
            xy += count * i * j
    variances = (n * xx - x * x) * (n * yy - y * y)
    return (n * xy - x * y) / np.sqrt(max(variances, _PRECISION**2))
