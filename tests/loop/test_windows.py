from collections import Counter

import numpy as np
import pytest

from eddyline.base.options import Watching
from eddyline.base.units import DAY, HOUR, MINUTE
from eddyline.drift.calendar import Calendar
from eddyline.loop.windows import Windows

ORDINARY = 20_000 * DAY + np.arange(600) * MINUTE


def follow(times, cuts=()):
    """The `Windows` at the end, the rows watched in each window, and the windows closed."""
    windows = Windows(Calendar.settle(times[:4096], Watching(window="1h"), timed=True))
    watched, closed = Counter(), []
    for batch in np.split(times, cuts):
        covered = 0
        for window, start, stop, closes, stray in windows.cut(batch):
            assert start == covered and window not in closed
            covered = stop
            watched[window] += (stop - start) * (not stray)
            closed += [window] * closes
        assert covered == len(batch)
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
    times = 20_000 * DAY + steps.cumsum() - HOUR * (rng.random(3000) < 0.02)
    whole, cut = follow(times), follow(times, np.sort(rng.integers(3000, size=400)))
    assert whole[1:] == cut[1:] and vars(whole[0]) == vars(cut[0])
