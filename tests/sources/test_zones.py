from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from eddyline.base.units import HOUR, MINUTE
from eddyline.sources.zones import from_wall_clock, wall_clock

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TICK = timedelta(microseconds=1)


def ticks(*fields):
    return (datetime(*fields, tzinfo=UTC) - EPOCH) // TICK


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia"])
def test_clocks_read_as_zoneinfo_says_in_any_year(zone):
    starts = [ticks(year, 1, 1) for year in (1890, 2011, 2038, 2400)]
    times = np.concatenate([start + np.arange(0, 365 * 24 * HOUR, 7 * HOUR) for start in starts])
    local = [(EPOCH + int(time) * TICK).astimezone(ZoneInfo(zone)) for time in times]
    readings = wall_clock(times, zone)
    assert readings.tolist() == [(at.replace(tzinfo=UTC) - EPOCH) // TICK for at in local]
    first = [(at.replace(fold=0) - EPOCH) // TICK for at in local]
    assert from_wall_clock(readings, zone).tolist() == first


def test_a_repeated_hour_is_its_first_and_a_skipped_one_the_change():
    readings = np.array([ticks(2038, 10, 31, 2, 30), ticks(2038, 3, 28, 2, 30)])
    expected = [ticks(2038, 10, 31, 0, 30), ticks(2038, 3, 28, 1)]
    assert from_wall_clock(readings, "Europe/Berlin").tolist() == expected


def test_times_beyond_pythons_years_take_the_nearest_offset():
    times = np.array([ticks(1, 1, 1), ticks(9999, 12, 31) + 10**15])
    assert (wall_clock(times, "Asia/Kolkata") - times)[1] == 330 * MINUTE
    assert (from_wall_clock(wall_clock(times, "Asia/Kolkata"), "Asia/Kolkata") == times).all()
