"""Stream time, and the windows that follow it."""

from collections import Counter

import numpy as np
import pytest

from eddyline.base.options import Watching
from eddyline.base.units import DAY, HOUR, MINUTE
from eddyline.drift.calendar import Calendar
from eddyline.loop.events import UNWATCHED
from eddyline.loop.stream_time import StreamTime
from eddyline.loop.windows import Windows

ORDINARY = 20_000 * DAY + np.arange(600) * MINUTE


def follow(claimed, cuts=()):
    """The `Windows` at the end, the rows watched in each window, and the windows closed."""
    calendar = Calendar.infer(ORDINARY, Watching(window="1h"), timed=True)
    windows, stream_time = Windows(calendar), StreamTime.on(calendar)
    watched, closed = Counter(), []
    for batch in np.split(claimed, cuts):
        placement = windows.place(stream_time.follow(batch).times, batch)
        windows.strays -= stream_time.vouched
        found = windows.cut(placement)
        numbers = [*found.windows.tolist(), found.open]
        for window, rows in zip(numbers, np.split(placement.windows, found.stops), strict=True):
            assert window not in closed and set(rows) <= {window, UNWATCHED}
            watched[window] += np.sum(rows != UNWATCHED)
        closed += found.windows.tolist()
    return windows, +watched, closed


def test_events_that_share_a_timestamp_all_count():
    _, watched, closed = follow(np.repeat(ORDINARY, 3), cuts=[1, 180, 181])
    assert list(watched.values()) == [180] * 10 and len(closed) == 9


@pytest.mark.parametrize("date", [0, 47_000 * DAY])
@pytest.mark.parametrize("place", [0, 250, 600])
def test_one_event_dated_1970_or_2099_is_reported_and_harms_nothing(date, place):
    windows, *rest = follow(np.insert(ORDINARY, place, date))
    assert (windows.strays, windows.late) == (1, 0)
    assert rest == list(follow(ORDINARY)[1:])


@pytest.mark.parametrize("ahead", [5 * HOUR, 30 * DAY, 9000 * DAY])
@pytest.mark.parametrize("places", [[250], [250] * 3, [250] * 1000, range(10, 500, 2)], ids=len)
def test_rows_from_a_wrong_clock_are_reported_and_harm_nothing(places, ahead):
    windows, *rest = follow(np.insert(ORDINARY, places, ORDINARY[places] + ahead))
    assert (windows.strays, windows.late) == (len(places), 0)
    assert rest == list(follow(ORDINARY)[1:])


def test_a_leap_that_was_believed_is_taken_back_and_the_next_needs_more():
    stream_time = StreamTime(ORDINARY[0], long_gap=2 * DAY)
    stream_time.follow(np.append(ORDINARY[:100], ORDINARY[100:110] + 30 * DAY))
    assert stream_time.now > ORDINARY[-1]
    np.testing.assert_array_equal(stream_time.follow(ORDINARY[110:200]).times, ORDINARY[110:200])
    assert stream_time.rewound
    stream_time.follow(ORDINARY[200:210] + 30 * DAY)
    assert stream_time.now == ORDINARY[199]


def test_a_few_late_rows_do_not_undo_a_real_gap():
    stream_time = StreamTime(ORDINARY[0], long_gap=2 * DAY)
    stream_time.follow(np.append(ORDINARY, ORDINARY + 3 * DAY))
    stream_time.follow(ORDINARY[-50:])
    assert not stream_time.rewound and stream_time.now == ORDINARY[-1] + 3 * DAY


def test_a_row_from_a_closed_window_is_late():
    windows, watched, _ = follow(np.insert(ORDINARY, 300, ORDINARY[5]))
    assert (windows.late, windows.strays, watched.total()) == (1, 0, 600)


def test_a_short_silence_gives_empty_windows_and_a_long_one_no_flood():
    assert len(follow(np.append(ORDINARY, ORDINARY + 15 * HOUR))[2]) == 24
    windows, watched, closed = follow(np.append(ORDINARY, ORDINARY + 150 * DAY))
    assert (windows.strays, windows.late, len(watched), len(closed)) == (0, 0, 20, 19 + 48)


def test_batches_do_not_matter():
    rng = np.random.default_rng(0)
    steps = rng.choice(
        [0, MINUTE, 2 * HOUR, 9 * DAY, 400 * DAY], 3000, p=[0.3, 0.66, 0.03, 0.009, 0.001]
    )
    times = 20_000 * DAY + steps.cumsum() - HOUR // 2 * (rng.random(3000) < 0.02)
    whole, cut = follow(times), follow(times, np.sort(rng.integers(3000, size=400)))
    assert whole[1:] == cut[1:] and vars(whole[0]) == vars(cut[0])
