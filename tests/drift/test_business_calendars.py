"""Snapshots, closed days, dates with no time, local clocks and row numbers. All are simulated."""

import numpy as np
import pyarrow as pa
import pytest

from eddyline.base.units import DAY, HOUR
from eddyline.sources.zones import from_wall_clock, wall_clock
from tests.watching import MONDAY, days, watch

MONTHS = np.arange("2023-01", "2025-01", dtype="M8[M]").astype("M8[us]").astype(np.int64)


def normal(times, seed=0, shift=0):
    return pa.table({"x": np.random.default_rng(seed).normal(size=len(times)) + shift})


@pytest.mark.parametrize("dates", [MONTHS, MONTHS - DAY, MONTHS[::3]], ids=["1st", "end", "1q"])
def test_unchanging_snapshots_are_compared_and_quiet(dates):
    times = dates.repeat(1000)
    watched = watch(normal(times), times)
    assert len(watched.compared) == len(dates) - 4 and not watched.incidents


@pytest.mark.parametrize("month", range(3, 23, 3))
def test_a_month_that_is_off_or_missing_is_an_incident(month):
    times = MONTHS.repeat(1000)
    off = times == MONTHS[month]
    shifted = watch(normal(times, month, off), times)
    missing = watch(normal(times[~off], month), times[~off])
    for watched, statistic in ((shifted, "x: mean rose"), (missing, "event rate: no events")):
        (incident,) = watched.incidents
        assert (incident.start, incident.alarm_at) == tuple(MONTHS[month : month + 2])
        assert incident.signals[0].detail.startswith(statistic)


def test_a_bad_month_in_a_growing_reference_hides_no_later_one():
    times = MONTHS.repeat(1000)
    watched = watch(normal(times, shift=np.isin(times, MONTHS[[4, 15]])), times)
    assert [incident.start for incident in watched.incidents] == MONTHS[[4, 15]].tolist()


def opening_hours(closed, first_day=0, count=40):
    rng = np.random.default_rng(first_day)
    hours = np.arange(24 * first_day, 24 * (first_day + count))
    is_open = (hours % 24 >= 6) & (hours % 24 < 22) & ~np.isin(hours // 24 % 7, closed)
    hours = hours.repeat(rng.poisson(60 * is_open))
    return MONDAY + np.sort(hours * HOUR + rng.integers(HOUR, size=len(hours)))


@pytest.mark.parametrize(
    ("closed", "first_day"), [([0], 1), ([2], 0), ([4, 5], 6), ([6, 0, 1], 2), ([1, 3], 0)]
)
@pytest.mark.parametrize("options", [{"window": "1h"}, {"window": "1d", "reference": "7d"}])
def test_closed_days_are_no_incident_whichever_they_are(closed, first_day, options):
    times = opening_hours(closed, first_day)
    watched = watch(normal(times), times, **options)
    assert watched.compared and not watched.incidents


def test_a_day_that_is_usually_open_is_missed():
    times = opening_hours([0], first_day=1, count=14)
    times = times[(times - MONDAY) // DAY != 9]
    (incident,) = watch(normal(times), times, window="1h").incidents
    assert incident.start == MONDAY + 9 * DAY + 6 * HOUR


@pytest.mark.parametrize("is_told", [False, True])
@pytest.mark.parametrize(
    ("zone", "change"),
    [("America/New_York", 307), ("America/New_York", 69), ("Europe/Berlin", 300)],
)
def test_local_times_are_no_incident_when_the_clocks_change(zone, change, is_told):
    instants = MONDAY + (change - 16) * DAY + np.arange(0, 18 * DAY, HOUR // 120)
    written = np.sort(wall_clock(instants, zone))
    times = from_wall_clock(written, zone) if is_told else written
    watched = watch(normal(times), times, timezone=zone if is_told else "UTC")
    assert watched.compared and not watched.incidents


def test_dates_without_times_get_daily_windows_in_any_zone():
    times = days(32, 5000) // DAY * DAY
    watched = watch(normal(times), times, timezone="Asia/Tokyo")
    assert watched.watch.calendar.window == DAY and not watched.incidents


@pytest.mark.parametrize("how", ["plain", "filtered", "jostled", "daily", "backwards", "shuffled"])
def test_a_row_number_is_not_watched(how):
    rng = np.random.default_rng(0)
    times = days(6, 1000)
    rows = np.arange(len(times))
    numbers = {
        "plain": rows,
        "filtered": rng.integers(1, 4, len(rows)).cumsum(),
        "jostled": np.argsort(rows + rng.normal(0, 50, len(rows))),
        "daily": rows % 1000,
        "backwards": 2 * rows[::-1],
        "shuffled": rng.permutation(rows),
    }[how]
    name = "Unnamed: 0" if how == "shuffled" else "n"
    watcher = watch(normal(times).append_column(name, pa.array(numbers)), times).watch
    assert list(watcher.unwatched) == [name] and list(watcher.layout.watched) == ["x"]


def test_an_outage_on_a_weekday_that_is_new_but_open_is_an_incident():
    times = opening_hours([], count=5)
    times = times[(times - MONDAY) // HOUR != 4 * 24 + 14]
    (incident,) = watch(normal(times), times, window="1h").incidents
    assert incident.start == MONDAY + 4 * DAY + 14 * HOUR
