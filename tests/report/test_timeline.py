import numpy as np
import pytest

from eddyline.base.units import DAY, HOUR
from eddyline.report.timeline import Timeline, moment
from tests.records import START, record, windows


def timeline_of(made):
    return Timeline(made.windows, made.calendar)


def test_a_short_history_keeps_every_window():
    timeline = timeline_of(record(100))
    assert (timeline.size, timeline.gathered, timeline.x[1]) == (100, False, "2024-01-02")


def test_hours_are_gathered_into_local_days():
    timeline = timeline_of(record(8760, HOUR, timezone="America/New_York"))
    assert str(timeline.span) == "1d"
    assert all("T" not in day for day in timeline.x[1:])
    assert set(np.bincount(timeline.points)[1:-1]) == {23, 24, 25}


def test_gathering_keeps_each_peak_and_the_mean():
    loss = np.random.default_rng(1).random(4800)
    made = record(4800, HOUR, history={"loss": loss})
    timeline = timeline_of(made)
    strengths = [signals[1]["strength"] for signals in made.windows["signals"].to_pylist()]
    peaks = np.reshape(strengths, (200, 24)).max(axis=1)
    assert timeline.peaks("strength", ["country"])[0] == pytest.approx(peaks)
    assert timeline.mean("loss") == pytest.approx(loss.reshape(200, 24).mean(axis=1))


def test_a_silence_is_one_empty_point():
    starts = START + np.array([0, 1, 500, 501]) * DAY
    timeline = Timeline(windows(starts, DAY), record().calendar)
    assert np.isnan(timeline.mean("rows")).tolist() == [False, False, True, False, False]
    assert ((timeline.edges - START) // DAY).tolist() == [0, 1, 2, 500, 501, 502]


def test_times_read_as_the_wall_clock_or_as_rows():
    assert moment(START, record(timezone="Asia/Kolkata").calendar) == "2024-01-01 05:30"
    assert moment(12_000, record(length=500, timed=False).calendar) == "row 12,000"
