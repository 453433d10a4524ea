"""When a window's labels are in, and which windows are pooled until they have enough."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from eddyline.drift.performance.ledger import Ledger, Period, Sum

#: A window stops waiting at the age by which this share of each class's labels usually has come.
_MOST_LABELS = 0.95
#: From the median delay on, it is enough to have this much of the usual share of labels.
_AS_USUAL = 0.98
#: A period has this many rows, and this many of the rarer of two classes.
_ENOUGH_ROWS = 100
_ENOUGH_OF_A_CLASS = 10
#: One that has gone on for long makes do with this many rows.
_FEWEST_ROWS = 20


class LabelClock:
    """Learns how long labels take, since only a file knows which of them will never come."""

    #: In windows, the least that a label waits.
    wait: int
    #: The first window that still waits for labels.
    waiting_from: int
    #: How long the last window to stop waiting had waited.
    usual_wait: int

    def __init__(self, wait: int, first: int) -> None:
        self.wait = wait
        self.waiting_from = first
        self.usual_wait = wait

    def advance(self, ledger: Ledger, window: int, age: int, usual_share: float) -> None:
        """`window` has closed, `age` windows into the stream."""
        rows = ledger.rows_of(self.waiting_from, window)
        typical = late = None
        for row in range(rows.start, rows.stop):
            waited = window - int(ledger.windows[row])
            scored = ledger.sums[row, Sum.SCORED]
            labelled = ledger.sums[row, Sum.LABELLED]
            if labelled < scored:
                if waited < self.wait:
                    return
                if typical is None or late is None:
                    typical, late = _delays(ledger)
                # Early in a stream, the delays seen are cut short by its age.
                is_overdue = waited >= late and age >= 2 * late
                is_as_usual = waited >= typical and labelled >= _AS_USUAL * usual_share * scored
                if not (is_overdue or is_as_usual):
                    return
            self.waiting_from = int(ledger.windows[row]) + 1
            if labelled:
                self.usual_wait = waited


def _delays(ledger: Ledger) -> tuple[float, float]:
    """The median delay and a late one, in windows, for the class whose labels are slower."""
    arrived = ledger.delays.cumsum(axis=0)
    if not arrived[-1].any():
        return np.inf, np.inf
    typical, late = (
        (arrived < share * arrived[-1]).any(axis=1).sum() for share in (0.5, _MOST_LABELS)
    )
    return int(typical), int(late)


class Pooling(NamedTuple):
    """What a period needs."""

    #: In windows. One as long as `long` needs fewer rows.
    shortest: int
    long: int
    #: The rows that count.
    rows: Sum
    #: Of two classes, the usual share of the rarer, or 0 if that isn't known. Otherwise None.
    rare_share: float | None = None


class PeriodCutter:
    """Goes through the windows once, and pools them into periods."""

    #: The first window that is in no period yet.
    next: int

    def __init__(self, first: int) -> None:
        self.next = first

    def cut(self, ledger: Ledger, until: int, pooling: Pooling) -> Iterator[Period]:
        """The periods that end by window `until`. Each begins with a window that has rows."""
        if until - self.next + 1 < pooling.shortest:
            return
        span = ledger.rows_of(self.next, until)
        used = span.start + ledger.sums[span, pooling.rows].nonzero()[0]
        first = None
        rows = positives = 0.0
        for row in range(used[0] if len(used) else span.stop, span.stop):
            window = int(ledger.windows[row])
            sums = ledger.sums[row].tolist()
            rows += sums[pooling.rows]
            positives += sums[Sum.ACTUAL]
            first = window if first is None and rows else first
            if first is not None and _is_enough(window - first + 1, rows, positives, pooling):
                self.next = window + 1
                yield ledger.period(first, window)
                first = None
                rows = positives = 0.0

    def rest(self, ledger: Ledger, until: int, rows: Sum) -> Iterator[Period]:
        """At the end of the data, what is left, if anything can be made of it."""
        span = ledger.rows_of(self.next, until)
        counts = ledger.sums[span, rows]
        if counts.sum() >= _FEWEST_ROWS:
            self.next = until + 1
            yield ledger.period(int(ledger.windows[span][counts > 0][0]), until)


def _is_enough(windows: int, rows: float, positives: float, pooling: Pooling) -> bool:
    if windows >= pooling.long:
        return rows >= _FEWEST_ROWS
    if windows < pooling.shortest or rows < _ENOUGH_ROWS:
        return False
    if pooling.rare_share is None:
        return True
    rarer = max(pooling.rare_share * rows, min(positives, rows - positives))
    return math.isnan(positives) or rarer >= _ENOUGH_OF_A_CLASS  # version 1 didn't count them
