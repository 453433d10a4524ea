"""Choosing what to watch, from a stream's first rows."""

import numpy as np
import pyarrow as pa

from eddyline.base.arrays import Integers
from eddyline.base.columns import column_or_nulls, find_column, match_column
from eddyline.base.hashing import MISSING
from eddyline.drift.calendar import WHOLE_TABLE, Calendar
from eddyline.drift.profiles.layout import Layout, Unwatched, WatchedColumn
from eddyline.drift.profiles.time_derived import counts_up, is_row_number, time_derived_columns
from eddyline.features.roles import Role
from eddyline.features.view import ColumnView
from eddyline.sources.zones import wall_clock

#: So many values of `--segment` are watched on their own, if each has this share of the rows.
MOST_SEGMENTS = 8
_SEGMENT_SHARE = 0.01

#: What a reference has found of a column holds for the rows that are compared with it.
_LASTING = (Unwatched.ID, Unwatched.DATE, Unwatched.TIME_DERIVED, Unwatched.COUNTER)


def infer_layout(
    layout: Layout,
    roles: dict[str, Role],
    calendar: Calendar,
    sample: pa.Table,
    times: Integers | None,
    segment: str | None,
    like: Layout | None,
) -> None:
    """Fill an empty layout. It reads each column as `like` does, if that is given."""
    names = sample.schema.names
    if segment is not None:
        segment = find_column(segment, names)
        roles = roles | {segment: Role.CATEGORY}
    plain = [
        n for n, role in roles.items() if role in (Role.NUMBER, Role.CATEGORY) and n != segment
    ]
    inherited = {}
    if like:
        plain = [name for name in plain if not match_column(name, like.watched)]
        inherited = {name: like.watched[name] for name in layout.wanted(like.watched)}
        for name, why in like.unwatched.items():
            if why in _LASTING and name != segment:
                layout.leave_out(match_column(name, names) or name, why)
    for name, why in _changing_by_design(sample, plain, calendar, times).items():
        layout.leave_out(name, why)

    for name, role in roles.items():
        if known := match_column(name, inherited):
            layout.add(known, inherited.pop(known))
        elif name not in layout.unwatched or name == segment:
            layout.add(name, WatchedColumn.of(role, column_or_nulls(sample, name)))
    for name, column in inherited.items():
        layout.add(name, column)

    wanted = set(layout.wanted(names))
    for name in (*names, *layout.columns.ignore):
        if name not in roles and not match_column(name, layout.watched):
            is_empty = name in wanted and sample[name].null_count == len(sample)
            layout.leave_out(name, Unwatched.EMPTY if is_empty else Unwatched.NOT_CHOSEN)
    if segment is not None:
        segment = find_column(segment, layout.watched)
        shared = like and like.segment == segment and like.segments
        layout.add_segments(segment, shared or _common_values(layout, sample, segment))


def _changing_by_design(
    sample: pa.Table, names: list[str], calendar: Calendar, times: Integers | None
) -> dict[str, Unwatched]:
    found = {}
    if calendar.timed and times is not None:
        wall = wall_clock(times[: len(sample)], calendar.timezone)
        found = dict.fromkeys(time_derived_columns(sample, names, wall), Unwatched.TIME_DERIVED)
    in_order = calendar.timed or calendar.window != WHOLE_TABLE  # a table may be sorted by anything
    view = ColumnView(sample)
    for name in (name for name in names if name not in found):
        numbers = view.numbers(name)
        if is_row_number(name, numbers) or (in_order and counts_up(numbers)):
            found[name] = Unwatched.COUNTER
    return found


def _common_values(layout: Layout, sample: pa.Table, name: str) -> list[int]:
    keys = ColumnView(sample).hashes(name, layout.watched[name].reading)
    keys, counts = np.unique(keys[keys != MISSING], return_counts=True)
    ranked = np.argsort(-counts, kind="stable")[:MOST_SEGMENTS]
    return sorted(keys[ranked[counts[ranked] >= _SEGMENT_SHARE * len(sample)]].tolist())
