"""The few exact figures that a profile keeps of each channel."""

import numpy as np

from eddyline.base.arrays import Records
from eddyline.base.jit import inline, jit
from eddyline.drift.profiles.keys import Record

TOTALS = np.dtype(
    [
        ("rows", np.float64),
        ("present", np.float64),
        ("mean", np.float64),
        ("squares", np.float64),  # of deviations from the mean
        ("distinct", np.float64),  # 0 for a number
        # The size of a random sample as accurate as the items: how sketch error enters each test.
        ("worth", np.float64),
        # A number's extremes, and the rows that have each. No rows, if it has no values.
        ("least", np.float64),
        ("most", np.float64),
        ("least_rows", np.float64),
        ("most_rows", np.float64),
    ]
)


def padded_totals(totals: Records, channels: int, rows: int) -> Records:
    """The totals of so many channels. Those that came later were missing from all `rows`."""
    if len(totals) == channels:
        return totals
    padded = np.zeros(channels, TOTALS)
    padded["rows"] = rows
    padded[: len(totals)] = totals
    return padded


def pooled_totals(parts: list[Records]) -> Records:
    """The totals of the rows of all parts. `distinct` is only that of the part with most."""
    totals = parts[0].copy()
    for part in parts[1:]:
        _add_totals(totals, part)
    return totals


@jit(_nrt=False)
def _add_totals(totals: Records, others: Records) -> None:
    for channel in range(len(totals)):
        ours = totals[channel]
        theirs = others[channel]
        ours.rows += theirs.rows
        if not theirs.present:
            continue
        _add_extremes(ours, theirs)
        share = theirs.present / (ours.present + theirs.present)
        shift = theirs.mean - ours.mean
        ours.mean += share * shift
        ours.squares += theirs.squares + shift**2 * share * ours.present
        ours.present += theirs.present
        ours.distinct = max(ours.distinct, theirs.distinct)
        # Variances add: that of a side is its share squared over its worth.
        variance = (1 - share) ** 2 / max(ours.worth, 1.0) + share**2 / max(theirs.worth, 1.0)
        ours.worth = min(ours.worth + theirs.worth, 1 / variance)


@inline
def _add_extremes(ours: Record, theirs: Record) -> None:
    if not ours.present or theirs.least < ours.least:
        ours.least = theirs.least
        ours.least_rows = 0
    if not ours.present or theirs.most > ours.most:
        ours.most = theirs.most
        ours.most_rows = 0
    ours.least_rows += theirs.least_rows * (theirs.least == ours.least)
    ours.most_rows += theirs.most_rows * (theirs.most == ours.most)
