from datetime import datetime

import numpy as np
import pytest

from eddyline import InputError
from eddyline.base.options import Watching
from eddyline.base.units import DAY, HOUR, MINUTE, MONTH, SECOND
from eddyline.drift.calendar import Calendar
from eddyline.drift.reference.peers import find_peers


def at(text):
    return int(datetime.fromisoformat(text).timestamp()) * SECOND


def settled(start="2024-01-01T00:00Z", step=MINUTE, timezone="UTC", **options):
    times = at(start) + np.arange(4096) * step
    return Calendar.infer(times, Watching(**options), timed=True, timezone=timezone)


def test_one_instant_is_in_one_window_however_it_is_written():
    times = np.array([at("2024-01-01T00:30+01:00"), at("2023-12-31T23:30Z")])
    for window in ("1h", "1d", "1w"):
        assert len(set(settled(window=window).window_of(times))) == 1


@pytest.mark.parametrize("timezone", ["UTC", "America/New_York", "Asia/Kolkata", "America/Havana"])
@pytest.mark.parametrize("window", ["15m", "1h", "6h", "1d", "1w", "1mo"])
def test_windows_tile_the_year_and_hold_their_times(timezone, window):
    calendar = settled(timezone=timezone, window=window)
    times = at("2024-01-01T00:00Z") + np.arange(0, 366 * DAY, 173 * MINUTE)
    for time, index in zip(times.tolist(), calendar.window_of(times).tolist(), strict=True):
        start, end = calendar.bounds(index)
        assert start <= time < end


@pytest.mark.parametrize(("date", "hours"), [("2024-03-10", 23), ("2024-11-03", 25)])
def test_a_day_on_which_the_clocks_change_has_its_own_length(date, hours):
    daily, hourly = (settled(timezone="America/New_York", window=w) for w in ("1d", "1h"))
    start, end = daily.bounds(int(daily.window_of(np.array([at(f"{date}T12:00Z")]))[0]))
    assert end - start == hours * HOUR
    assert np.diff(hourly.window_of(np.array([start, end]))) == hours


def test_weeks_begin_on_monday_and_hours_on_the_local_hour():
    weekly, hourly = settled(window="1w"), settled(window="1h", timezone="Asia/Kolkata")
    assert weekly.bounds(weekly.first_window)[0] == at("2024-01-01T00:00Z")
    assert hourly.bounds(hourly.first_window)[0] == at("2024-01-01T05:00+05:30")


@pytest.mark.parametrize(("step", "window"), [(SECOND, HOUR), (HOUR, DAY), (DAY, 7 * DAY)])
def test_the_default_window_suits_the_event_rate(step, window):
    assert settled(step=step).window == window


def test_dates_without_times_get_daily_windows_however_busy():
    assert settled(step=0).window == DAY


def test_a_period_includes_its_last_day():
    calendar = settled(reference="2024-02-01..2024-02-14")
    assert calendar.bounds(calendar.reference_from)[0] == at("2024-02-01T00:00Z")
    assert calendar.reference_windows == calendar.full_windows == 14


@pytest.mark.parametrize(
    ("days", "growing", "saturday"),
    [(28, False, [5, 12, 19, 26]), (7, False, [5]), (3, False, [0, 1, 2]), (3, True, [])],
)
def test_a_short_reference_falls_back_to_a_shorter_cycle(days, growing, saturday):
    peers = find_peers(settled(window="1d"), np.arange(days) % 7, np.ones(days), growing=growing)
    pool = peers.of_columns[5]
    members = np.split(peers.members, peers.pools[1:-1])
    assert (members[pool].tolist() if pool >= 0 else []) == saturday


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"window": "0"}, "can't be zero"),
        ({"window": "500"}, "is a duration"),
        ({"window": "1d", "reference": "1h"}, "from 1 to 4,032 windows"),
        ({"window": "1s", "reference": "28d"}, "from 1 to 4,032 windows"),
        ({"reference": "January..March"}, "not a period"),
        ({"reference": "2020-01-01..2020-02-01"}, "ends before"),
    ],
)
def test_bad_settings_are_named(options, words):
    with pytest.raises(InputError, match=words):
        settled(**options)


def snapshots(dates, rows=1000):
    return np.array(dates, "M8[us]").astype(np.int64).repeat(rows)


@pytest.mark.parametrize(
    ("dates", "window"),
    [
        (["2024-01-01", "2024-02-01", "2024-03-01"], MONTH),
        (["2024-01-31", "2024-02-29", "2024-04-30"], MONTH),
        (["2024-01-01", "2024-04-01", "2024-07-01"], 3 * MONTH),
        (["2024-01-05", "2024-01-19", "2024-02-02"], 14 * DAY),
        (["2024-01-01", "2024-01-02", "2024-01-03"], DAY),
    ],
)
@pytest.mark.parametrize("rows", [1000, 10_000])
def test_snapshots_get_a_window_each_however_large(dates, window, rows):
    times = snapshots(dates, rows)
    assert Calendar.needs_more(times[: 2 * rows], Watching(), timed=True)
    assert not Calendar.needs_more(times, Watching(), timed=True)
    calendar = Calendar.infer(times, Watching(), timed=True)
    assert calendar.window == window
    assert calendar.first_whole_window == calendar.first_window


def test_months_and_quarters_begin_on_the_first():
    quarterly = settled("2024-02-10T00:00Z", window="1q", timezone="Europe/Berlin")
    bounds = quarterly.bounds(quarterly.first_window)
    assert bounds == (at("2024-01-01T00:00+01:00"), at("2024-04-01T00:00+02:00"))
    assert quarterly.describe() == "3mo windows, compared with a 9mo reference that grows to 36mo"


def test_summer_time_goes_on_after_2038():
    calendar = settled("2040-07-01T22:30Z", window="1d", timezone="Europe/Berlin")
    assert calendar.bounds(calendar.first_window)[0] == at("2040-07-02T00:00+02:00")
