"""Rows dated 30 days ahead are reported, and the rest is learned and watched as before."""

import numpy as np
import pyarrow as pa
import pytest

import eddyline
from eddyline.base.options import Watching
from eddyline.service.service import Service
from eddyline.service.settings import ServiceSettings
from tests.live.runs import SMALL, piped, visits, write

VISITS = visits()[:7800]
OPTIONS = SMALL | {"label_delay": "1h"}

pytestmark = pytest.mark.usefixtures("no_report")


def misdated(places):
    """The visits, with another before each of these rows, dated 30 days after it."""
    rows = np.insert(np.arange(len(VISITS)), places, np.arange(len(places)))
    times = VISITS["at"].to_numpy()
    table = VISITS.take(rows).set_column(0, "id", pa.array(np.arange(len(rows))))
    return table.set_column(
        1, "at", pa.array(np.insert(times, places, times[places] + 30 * 86_400))
    )


@pytest.fixture(scope="module")
def clean():
    return eddyline.run(VISITS, **OPTIONS).record


def assert_as_before(record, clean, wrong):
    assert (record.stray_rows, record.late_rows) == (wrong, 0)
    assert record.windows.select(["start", "rows"]) == clean.windows.select(["start", "rows"])
    assert record.health.state == clean.health.state
    assert not [i for i in record.incidents if i.status == "confirmed" or not i.signals[0].columns]


@pytest.mark.parametrize(
    ("places", "lateness"),
    [([5000], None), ([5000] * 3, "1m"), ([2000] * 500, "1m"), (list(range(3, 7000, 5)), None)],
)
def test_in_a_pipe(clean, out, places, lateness):
    record = piped(misdated(places), out, lateness=lateness, **OPTIONS).record
    assert_as_before(record, clean, len(places))
    assert record.progressive["log_loss"] == pytest.approx(clean.progressive["log_loss"], abs=0.03)


def test_when_the_stream_believed_them_and_was_saved(clean, out):
    table = misdated([6100] * 400)
    piped(table[:6500], out, **OPTIONS)
    assert_as_before(piped(table[6500:], out, **OPTIONS).record, clean, 400)


def test_in_yesterday_s_file(clean, tmp_path, out):
    table = misdated([3000] * 200)
    eddyline.run(write(table[:6200], tmp_path / "a.csv"), out=out, **OPTIONS)
    record = eddyline.run(write(table[6200:], tmp_path / "b.csv"), out=out, **OPTIONS).record
    assert_as_before(record, clean, 200)


@pytest.mark.parametrize(("wrong", "ahead"), [(1, 5 * 3600), (1, 2 * 86_400), (20, 30 * 86_400)])
def test_at_the_end_of_a_sorted_file(clean, wrong, ahead):
    times = VISITS["at"].to_numpy()[-wrong:] + ahead
    table = pa.concat_tables([VISITS, VISITS[:wrong].set_column(1, "at", pa.array(times))])
    assert_as_before(eddyline.run(table, **OPTIONS).record, clean, wrong)


def test_in_the_service(clean, out, monkeypatch):
    monkeypatch.setattr("eddyline.service.service.PATIENCE", 300)
    model = eddyline.learn(VISITS, label="bought", time="at", budget="16KB").model
    service = Service(model, ServiceSettings.of(model, Watching(window="1h", reference="8h")), out)
    service.start()
    events = misdated([5000] * 3).to_pylist()
    for start, stop in [(0, 5000), (5000, 5003), (5003, len(events))]:
        service.predict(events[start:stop])
        service.label(events[start:stop])
        record = service.record()
    service.close()
    assert (record.stray_rows, record.late_rows, record.labelled_rows) == (3, 0, len(events))
    assert record.windows["rows"] == clean.windows["rows"]
