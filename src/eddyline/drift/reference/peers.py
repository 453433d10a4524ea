"""Which of a reference's windows each phase of the week is compared with."""

from typing import NamedTuple

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.units import DAY, WEEK
from eddyline.drift.calendar import Calendar
from eddyline.drift.profiles.items import offsets_of

#: Days are numbered from Monday. Those up to this one are alike, unless their events say otherwise.
_FRIDAY = 4
#: A day with under this share of the busiest workday's events is closed, and like no other. One
#: that is merely slow stays among its kind, where it counts as routine variation.
_CLOSED = 0.15


class Peers(NamedTuple):
    #: Sets of windows that are alike: their indexes in the reference, and where each set begins.
    members: Integers
    pools: Integers
    #: By phase: the pool for its columns, and that for its event rate; -1 if there is none.
    of_columns: Integers
    of_rate: Integers


def find_peers(calendar: Calendar, phases: Integers, events: Floats, *, growing: bool) -> Peers:
    """The peers among reference windows with these `phases` and counts of `events`.

    They share a phase's weekday and hour; in a short reference, its hour and kind of day (workday,
    Saturday, Sunday or a closed day); failing that its hour, or nothing. A reference that is still
    `growing` rather waits for a kind of day that it hasn't seen.
    """
    every = np.arange(calendar.phases)
    day, hour = np.divmod(every, max(1, calendar.phases // 7))
    will_be_weekly = growing and calendar.cycle_within(calendar.full_windows) == WEEK
    cycle = calendar.cycle_within(len(phases)) or DAY * will_be_weekly
    likenesses = [every] if cycle == WEEK else []
    if cycle:
        kinds = _kinds_of_day(day[phases], hour[phases], events)
        likenesses.append(kinds[day] * calendar.phases + hour)
    if cycle and not growing:
        likenesses.append(hour)
    if not (cycle and growing):
        likenesses.append(np.zeros_like(every))

    is_member = np.zeros((0, len(phases)), bool)  # by pool and window
    of_rate = np.full(calendar.phases, -1)
    for likeness in likenesses:
        is_held = np.bincount(likeness[phases], minlength=likeness.max() + 1) > 0
        is_met = (of_rate < 0) & is_held[likeness]
        kinds = np.flatnonzero(np.bincount(likeness[is_met]))
        of_rate[is_met] = len(is_member) + kinds.searchsorted(likeness[is_met])
        is_member = np.concatenate([is_member, kinds[:, None] == likeness[phases]])
        if of_rate.min() >= 0:
            break

    of_columns = of_rate.copy()
    if events.any() and calendar.window >= DAY:  # rows may come on a day that usually has none
        has_none = np.append(~is_member[:, events > 0].any(axis=1), False)[of_rate]
        if has_none.any():
            of_columns[has_none] = len(is_member)
            is_member = np.vstack([is_member, events > 0])
    pools, members = np.divmod(np.flatnonzero(is_member), len(phases))
    return Peers(members, offsets_of(np.bincount(pools)), of_columns, of_rate)


def _kinds_of_day(days: Integers, hours: Integers, events: Floats) -> Integers:
    """For each weekday, one that stands for all like it. The arguments are by window."""
    usual_by_hour = np.bincount(hours, events) / np.maximum(np.bincount(hours), 1)
    usual = np.bincount(days, usual_by_hour[hours], minlength=7)
    activity = np.bincount(days, events, minlength=7) / np.where(usual, usual, 1)
    kinds = np.maximum(np.arange(7), _FRIDAY)
    is_closed = (usual > 0) & (activity < _CLOSED * activity[: _FRIDAY + 1].max())
    return np.where(is_closed, 7 + np.arange(7), kinds)
