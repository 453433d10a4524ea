"""The few exact figures that a profile keeps of each channel."""

import numpy as np

from eddyline.base.arrays import Integers, Records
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


def chosen_totals(totals: Records, channels: Integers, rows: Integers) -> Records:
    """Some channels of each window. One that isn't there, or is -1, was missing from all `rows`."""
    is_held = (channels >= 0) & (channels < totals.shape[1])
    if is_held.all():
        return totals.take(channels, axis=1)
    chosen = np.zeros((len(totals), len(channels)), TOTALS)
    chosen["rows"] = rows[:, None]
    chosen[:, is_held] = totals[:, channels[is_held]]
    return chosen


def pooled_totals(totals: Records, members: Integers, pools: Integers) -> Records:
    """By pool and channel. `distinct` is only that of the member with most.

    `members` are the indexes of each pool's windows, end to end, and `pools` their offsets.
    """
    pooled = totals.take(members[pools[:-1]], axis=0)
    _add_other_members(totals, members, pools, pooled)
    return pooled


@jit(_nrt=False)
def _add_other_members(totals: Records, members: Integers, pools: Integers, sums: Records) -> None:
    for pool in range(len(sums)):
        for member in range(pools[pool] + 1, pools[pool + 1]):
            for channel in range(totals.shape[1]):
                _add(sums[pool, channel], totals[members[member], channel])


@inline
def _add(ours: Record, theirs: Record) -> None:
    ours.rows += theirs.rows
    if not theirs.present:
        return
    if not ours.present or theirs.least < ours.least:
        ours.least = theirs.least
        ours.least_rows = 0
    if not ours.present or theirs.most > ours.most:
        ours.most = theirs.most
        ours.most_rows = 0
    ours.least_rows += theirs.least_rows * (theirs.least == ours.least)
    ours.most_rows += theirs.most_rows * (theirs.most == ours.most)

    share = theirs.present / (ours.present + theirs.present)
    shift = theirs.mean - ours.mean
    ours.mean += share * shift
    ours.squares += theirs.squares + shift**2 * share * ours.present
    ours.present += theirs.present
    ours.distinct = max(ours.distinct, theirs.distinct)
    # Variances add: that of a side is its share squared over its worth.
    variance = (1 - share) ** 2 / max(ours.worth, 1.0) + share**2 / max(theirs.worth, 1.0)
    ours.worth = min(ours.worth + theirs.worth, 1 / variance)
