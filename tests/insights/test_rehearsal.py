import numpy as np
import pyarrow as pa
import pytest

from eddyline.base.options import Watching
from eddyline.base.units import DAY, Span
from eddyline.insights.rehearsal import history as rehearsal_history
from eddyline.insights.rehearsal.findings import Attempt, Candidate, FalseAlarms, Findings
from eddyline.insights.rehearsal.history import read_past


@pytest.fixture(autouse=True)
def small_memory(monkeypatch):
    monkeypatch.setattr(rehearsal_history, "MOST_ROWS", 5000)


def events(times):
    return pa.table({"at": pa.array(times + 19_723 * DAY, pa.timestamp("us", "UTC"))})


def endless(rows_a_day):
    for day in range(10**6):
        yield events(day * DAY + np.arange(rows_a_day) * (DAY // rows_a_day))


def test_a_long_history_is_read_only_as_far_as_it_fits():
    past = read_past(endless(10), "at", "UTC")
    assert (len(past.stream.times), past.stride, past.cut) == (pytest.approx(5000, abs=1), 1, True)


def test_a_busy_history_is_thinned_evenly_until_it_spans_twelve_weeks():
    past = read_past(endless(1000), "at", "UTC")
    weeks = np.bincount((past.stream.times - past.stream.times[0]) // (7 * DAY))
    assert len(past.stream.times) <= 5000
    assert weeks[:12] == pytest.approx(7000 / past.stride, rel=0.25)


def test_a_wild_date_is_left_out():
    past = read_past([events(np.append(-19_723 * DAY, np.arange(100) * DAY))], "at", "UTC")
    assert np.ptp(past.stream.times) == 99 * DAY


def advised(*options):
    """Each option is a share of days with false alarms, and a delay."""
    candidates = [
        Candidate(
            Watching(),
            FalseAlarms(100, 0, 0, 0),
            FalseAlarms(100, share, share, 1),
            [Attempt("shift", "price", "1 σ", delay)],
        )
        for share, delay in options
    ]
    return candidates.index(Findings(Span(1, False), Span(7, False), candidates).advised)


def test_the_quickest_of_the_quiet_options_is_advised():
    assert advised((0.0, None), (0.01, 5), (0.04, 3), (0.2, 1)) == 2


def test_the_quietest_is_advised_when_none_is_quiet():
    assert advised((0.4, 1), (0.1, 5), (0.2, 3)) == 1
