"""Adding windows up to spans, so that small windows still show a small lasting change."""

from typing import NamedTuple, Self

import numpy as np

from eddyline.base.arrays import Floats, Integers, Records
from eddyline.base.jit import inline, jit
from eddyline.drift.profiles.keys import Record
from eddyline.drift.reference.histogram import CELLS, SUM_OF_HISTOGRAMS, TargetKind, add, clear
from eddyline.drift.reference.statistics import MEASURE, STATISTICS, measure

#: What a target's reference says of its tests.
NORM = np.dtype(
    [
        ("total", np.float64),  # the reference's rows
        ("typical", np.float64),  # their mean in a window
        ("warning_tail", np.float64),  # the squared Student quantiles of a warning and an alarm
        ("alarm_tail", np.float64),
        ("factor", np.float64),  # on squared thresholds; 0 for no test
        ("warnings", np.float64),  # in a row
    ]
)


class Spans(NamedTuple):
    """The spans under way, by length: what each held, and what its reference would have it hold."""

    seen: Records
    due: Records

    @classmethod
    def empty(cls, *shape: int) -> Self:
        return cls(np.zeros(shape, SUM_OF_HISTOGRAMS), np.zeros(shape, SUM_OF_HISTOGRAMS))


class Workspace(NamedTuple):
    """Room for the measures of one target, since the kernels allocate nothing."""

    #: The windows in each span.
    lengths: Integers
    measures: Records
    table: Floats

    @classmethod
    def of(cls, lengths: list[int]) -> Self:
        return cls(np.array(lengths), np.zeros(STATISTICS, MEASURE), np.zeros(CELLS))


@inline
def add_window(observed: Record, expected: Record, seen: Record, due: Record) -> None:
    """Add a window's histogram to a span, and its reference scaled to as many rows."""
    if observed.rows > 0 and expected.rows > 0:
        scale = np.float64(observed.rows) / expected.rows
        add(seen, observed, 1.0)
        add(due, expected, scale)
        due.spread += scale * observed.rows


@inline
def end_span(kind: int, spans: Spans, span: int, norm: Record, room: Workspace) -> float:
    """Measure one of a target's spans, and pass its histograms on to the next longer one.

    Returns how much smaller than usual it or its reference is, at least 1; or 0 if it is empty.
    Rows come in clusters, such as sessions, so routine variation is that much larger.
    """
    seen = spans.seen[span]
    due = spans.due[span]
    if not seen.rows:
        return 0.0
    # A span may use a reference window twice, but that doesn't make the reference larger.
    ratio = min(seen.rows / due.spread, norm.total / seen.rows)
    measure(kind, seen, due, ratio, room.measures, room.table)
    size = (due.size if kind == TargetKind.RATE else seen.rows) * min(ratio, 1.0)
    if span + 1 < len(spans.seen):
        add(spans.seen[span + 1], seen, 1.0)
        add(spans.due[span + 1], due, 1.0)
    clear_span(spans, span)
    return max(1.0, (norm.typical * room.lengths[span] + 1) / (size + 1))


@inline
def clear_span(spans: Spans, span: int) -> None:
    clear(spans.seen[span])
    clear(spans.due[span])


@jit(_nrt=False)
def likeliest_start(
    kind: int,
    statistic: int,
    observed: Records,
    expected: Records,
    total: float,
    run: Spans,
    room: Workspace,
) -> int:
    """Where the run of latest windows begins that has the greatest likelihood ratio.

    `total` is the reference's rows. The one span of `run` is left holding all the windows.
    """
    seen = run.seen[0]
    due = run.due[0]
    found = room.measures[statistic]
    best = -np.inf
    first = len(observed) - 1
    for window in range(len(observed) - 1, -1, -1):
        add_window(observed[window], expected[window], seen, due)
        if observed[window].rows and seen.rows:
            measure(kind, seen, due, total / seen.rows, room.measures, room.table)
            if found.unit and (found.distance - found.noise) / found.unit > best:
                best = (found.distance - found.noise) / found.unit
                first = window
    return first
