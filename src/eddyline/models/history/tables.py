"""Decayed sums by key, in a fixed number of hashed slots that all keys share.

A row's features are read just before it is counted, and written to its `prediction_state`. Its
label reaches the sums only when the schedule says that it is due, so no label can leak.

The order of rows that share a time is often an accident of how the file was written, and may give
the label away: flights that were due at the same minute are listed as they left. So such rows don't
count one another, except under a key that they share, as the lines of one customer's order do.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eddyline.base.arrays import Integers
from eddyline.base.hashing import combine
from eddyline.base.jit import Index, inline, jit
from eddyline.base.lanes import Lanes, load, store
from eddyline.features.clock_parts import NO_TIME
from eddyline.features.hashed import Facets
from eddyline.models.learner import Schedule, Supervision, is_predicting
from eddyline.models.linear.losses import SQUARED, expectation, has_two_sides

#: One element of an array of records.
Record = Any

#: Outcomes have three spans, which are computed as lanes.
_SPANS = (0,) * 3

#: A time so long ago that everything from it has decayed.
LONG_AGO = -1e30

#: One key's history. Residuals and curvatures have a sum for each span; counts for the shortest and
#: the longest. `tied` is how many of its events came at `seen_at`, and `gap` the time before those.
SLOT = np.dtype(
    [
        ("labelled_at", np.float64),
        ("seen_at", np.float64),
        ("residuals", np.float32, (3,)),
        ("curvatures", np.float32, (3,)),
        ("counts", np.float32, (2,)),
        ("tied", np.float32),
        ("gap", np.float32),
    ]
)
#: One number's history over the two shorter spans, with its values at `seen_at` kept apart.
LEVEL = np.dtype(
    [
        ("seen_at", np.float64),
        ("sums", np.float64, (2,)),
        ("counts", np.float64, (2,)),
        ("tied_sum", np.float64),
        ("tied", np.float64),
    ]
)
#: For one key, of the rows that follow one at another time (0) and at the same time (1): how many
#: there were, and how many had that row's value of the key.
RUNS = np.dtype([("last", np.uint64), ("rows", np.float64, (2,)), ("repeats", np.float64, (2,))])
#: The latest event's time, and whether that event was predicted before it was learned.
CLOCK = np.dtype([("now", np.float64), ("predicted", np.float64)])
#: A family as the kernel wants it. `first` and `second` are facets, or -1. `column` is where its
#: features begin in `prediction_state`, and `own` is its index among the families of its kind.
SOURCE = np.dtype(
    [(name, np.int64) for name in ("first", "second", "salt", "column", "own", "named")]
)

#: A key's outcomes are shrunk as if it had this much curvature with no residual: a few rows' worth.
_PRIOR_OF_QUANTITY = np.float32(2)
_PRIOR = np.float32(1)
#: Logarithms of counts and gaps are scaled to about 1, since one ridge serves all features.
_COUNT_SCALE = np.float32(0.36)
_GAP_SCALE = np.float32(0.18)
#: A gap counts as no more ticks than this, and so does that of a key that was never seen.
_LONGEST_GAP = 1e5
#: With less weight than this behind a level, a number is taken to be at it.
_LEVEL_PRIOR = 0.1


class Tables(NamedTuple):
    slots: np.ndarray
    levels: np.ndarray
    runs: np.ndarray
    clock: np.ndarray


class HistoryLayout(NamedTuple):
    outcomes: np.ndarray
    activity: np.ndarray
    levels: np.ndarray
    #: For each span, log 2 over its half-life.
    rates: NDArray[np.float32]
    tick: float
    #: The shortest gap that two events can have: no time, or one row.
    instant: float
    #: A stream that goes back further than this has begun again, as a second pass does.
    rewind: float
    loss: int
    #: The columns of `prediction_state` that hold the margin which outcomes are measured against,
    #: and the features.
    margin: int
    start: int
    stop: int


@jit(_nrt=False)
def follow(
    tables: Tables,
    layout: HistoryLayout,
    facets: Facets,
    times: Integers,
    supervision: Supervision,
    schedule: Schedule,
    counting: bool,
) -> None:
    """Carry out the schedule. `times` is empty if rows are the clock.

    A row that is learned with no features is taken as the next event, unless it is older than one
    that was predicted: then it was predicted before this history began.
    """
    clock = tables.clock[0]
    state = supervision.prediction_state
    predicted: Index = np.int64(0)
    learned: Index = np.int64(0)
    while predicted < len(schedule.learned) or learned < len(schedule.learn):
        predicting = is_predicting(schedule, predicted, learned)
        row: Index = schedule.start + predicted if predicting else schedule.learn[learned]
        time = np.float64(times[row]) if len(times) else clock.now + 1
        if len(times) and times[row] == NO_TIME:
            time = clock.now
        earlier = clock.predicted and time < clock.now
        if predicting or (np.isnan(state[row, layout.start]) and not earlier):
            tied = time == clock.now
            if counting:
                _move_clock(tables, layout, time, predicting)
                _note_runs(tables, layout, facets, row, tied)
            _read(tables, layout, facets, row, max(time, clock.now), counting, state[row])
        if predicting:
            predicted += 1
            continue
        target = float(supervision.targets[row])
        margin = state[row, layout.margin]
        if (
            supervision.weights[row] > 0
            and has_two_sides(layout.loss, target)
            and not np.isnan(margin)
        ):
            _add_outcome(tables, layout, facets, row, margin, target)
        learned += 1


@inline
def _move_clock(tables: Tables, layout: HistoryLayout, time: float, predicting: bool) -> None:
    clock = tables.clock[0]
    if time < clock.now - layout.rewind:
        for index in range(len(tables.slots)):
            tables.slots[index].labelled_at = tables.slots[index].seen_at = LONG_AGO
        for index in range(len(tables.levels)):
            tables.levels[index].seen_at = LONG_AGO
        clock.now = time
    clock.now = max(clock.now, time)
    clock.predicted = predicting


@inline
def _note_runs(tables: Tables, layout: HistoryLayout, facets: Facets, row: int, tied: bool) -> None:
    for source in layout.activity:
        runs = tables.runs[source.own]
        value = _key_of(source, facets, row)
        runs.rows[int(tied)] += 1
        runs.repeats[int(tied)] += value == runs.last
        runs.last = value


@inline
def _goes_with_time(runs: Record) -> bool:
    """Whether sharing a time halves the chance that a row differs from the last in this key."""
    changes_apart = (runs.rows[0] - runs.repeats[0]) * (runs.rows[1] + 1)
    changes_tied = (runs.rows[1] - runs.repeats[1] + 1) * runs.rows[0]
    return 2 * changes_tied < changes_apart


@inline
def _read(
    tables: Tables,
    layout: HistoryLayout,
    facets: Facets,
    row: int,
    now: float,
    counting: bool,
    features: NDArray[np.float32],
) -> None:
    for column in range(np.uint64(layout.start), np.uint64(layout.stop)):
        features[column] = 0
    prior = _PRIOR_OF_QUANTITY if layout.loss == SQUARED else _PRIOR
    for source in layout.outcomes:
        slot = tables.slots[_slot_of(source, facets, row, len(tables.slots))]
        residuals, curvatures = _outcomes(slot, layout, now)
        store(features, source.column, residuals / (curvatures + prior))
    for source in layout.activity:
        slot = tables.slots[_slot_of(source, facets, row, len(tables.slots))]
        sees_ties = source.named or _goes_with_time(tables.runs[source.own])
        _read_activity(slot, layout, now, sees_ties, counting, features[source.column :])
    for source in layout.levels:
        number = facets.values[source.first, row]
        _read_level(
            tables.levels[source.own], layout, now, number, counting, features[source.column :]
        )


@inline
def _read_activity(
    slot: Record,
    layout: HistoryLayout,
    now: float,
    sees_ties: bool,
    counting: bool,
    out: NDArray[np.float32],
) -> None:
    one = np.float32(1)
    elapsed = np.float32(now - slot.seen_at)
    blind = elapsed == 0 and not sees_ties
    for index in range(2):
        count = slot.counts[index] * _decay(elapsed * layout.rates[2 * index]) + one
        out[index] = np.log(max(count - slot.tied, one) if blind else count) * _COUNT_SCALE
        if counting:
            slot.counts[index] = count
    gap = slot.gap if blind else elapsed
    out[2] = np.log(np.float32(min(gap / layout.tick, _LONGEST_GAP)) + one) * _GAP_SCALE
    out[3] = gap <= layout.instant
    if counting:
        slot.tied = one if elapsed else slot.tied + one
        slot.gap = elapsed if elapsed else slot.gap
        slot.seen_at = now


@inline
def _read_level(
    level: Record,
    layout: HistoryLayout,
    now: float,
    number: float,
    counting: bool,
    out: NDArray[np.float32],
) -> None:
    elapsed = np.float32(now - level.seen_at)
    for span in range(2):
        total = level.sums[span]
        weight = level.counts[span]
        if elapsed:
            kept = _decay(elapsed * layout.rates[span])
            total = (total + level.tied_sum) * kept
            weight = (weight + level.tied) * kept
        out[span] = (number * weight - total) / (weight + _LEVEL_PRIOR)
        if counting:
            level.sums[span] = total
            level.counts[span] = weight
    if counting:
        level.tied_sum = number if elapsed else level.tied_sum + number
        level.tied = 1 if elapsed else level.tied + 1
        level.seen_at = now


@inline
def _add_outcome(
    tables: Tables,
    layout: HistoryLayout,
    facets: Facets,
    row: int,
    margin: np.float32,
    target: float,
) -> None:
    """An outcome's age counts from when its label came, so a delay doesn't wear it away."""
    now = tables.clock[0].now
    expected, curvature = expectation(layout.loss, margin)
    for source in layout.outcomes:
        slot = tables.slots[_slot_of(source, facets, row, len(tables.slots))]
        residuals, curvatures = _outcomes(slot, layout, now)
        store(slot.residuals, 0, residuals + (np.float32(target) - expected))
        store(slot.curvatures, 0, curvatures + curvature)
        slot.labelled_at = now


@inline
def _outcomes(slot: Record, layout: HistoryLayout, now: float) -> tuple[Lanes, Lanes]:
    """What is left of a key's residuals and curvatures."""
    kept = _decay(load(layout.rates, 0, _SPANS) * (now - slot.labelled_at))
    return load(slot.residuals, 0, _SPANS) * kept, load(slot.curvatures, 0, _SPANS) * kept


@inline
def _key_of(source: Record, facets: Facets, row: int) -> np.uint64:
    first = facets.levels[source.first, row] if source.first >= 0 else np.uint64(0)
    hashed = combine(np.uint64(source.salt), first)
    return combine(hashed, facets.levels[source.second, row]) if source.second >= 0 else hashed


@inline
def _slot_of(source: Record, facets: Facets, row: int, slots: int) -> Index:
    return (_key_of(source, facets, row) >> np.uint64(32)) * np.uint64(slots) >> np.uint64(32)


@inline
def _decay(x: Any) -> Any:
    """Nearly exp(-x), at a fraction of its cost: 1 over five terms of the series of exp(x)."""
    one = np.float32(1)
    rest = np.float32(1 / 2) + x * (np.float32(1 / 6) + x * np.float32(1 / 24))
    return one / (one + x * (one + x * rest))
