"""`--fail-on` speaks of the rows that the command added."""

import numpy as np
import pyarrow as pa
import pytest

import eddyline
from tests.verdicts.streams import Stream, confirmed, monitor

S = Stream(40, change=34, rows=400)


def daily(table, folder, fail_on, days=range(33, 37), **options):
    """The status of each day's command, after one for all the days before."""
    monitor(table.filter(S.day < days[0]), out=folder, **options)
    results = [monitor(table.filter(S.day == day), out=folder, **options) for day in days]
    return [result.exit_status(fail_on) for result in results], results[-1]


def test_a_bad_day_fails_on_that_day_and_not_once_it_is_over(tmp_path):
    table = S.table(x=np.where(S.day == 34, 0, 50 + 10 * S.z))
    assert daily(table, tmp_path, "alarm")[0] == [0, 3, 0, 0]


def test_harm_fails_until_it_is_acknowledged_and_again_when_it_gets_worse(tmp_path):
    share = np.where(S.day >= 37, 1, 0.4 * S.late)
    table = S.table(y=S.random_where(S.rng.random(S.size) < share))
    statuses, last = daily(table, tmp_path, "confirmed", days=range(33, 36))
    assert statuses == [0, 3, 3]
    assert last.to_dict()["incidents"] == monitor(table.filter(S.day < 36)).to_dict()["incidents"]
    eddyline.incidents(tmp_path, ack=1)
    later = [monitor(table.filter(S.day == day), out=tmp_path) for day in (36, 37)]
    assert [result.exit_status("confirmed") for result in later] == [0, 3]


def test_an_acknowledgement_lapses_when_another_column_joins(tmp_path):
    age = pa.array(S.rng.normal(size=S.size), mask=S.day >= 35)
    table = S.table(amount=S.rng.random(S.size) * (1 + 99 * S.late), age=age)
    monitor(table.filter(S.day <= 34), out=tmp_path)
    eddyline.incidents(tmp_path, ack=1)
    assert monitor(table.filter(S.day == 35), out=tmp_path).exit_status("alarm") == 3


def test_accepting_that_labels_have_stopped_makes_no_model_healthy(tmp_path):
    table = S.table(y=pa.array(S.y, mask=S.late))
    monitor(table.filter(S.day <= 36), out=tmp_path)
    eddyline.incidents(tmp_path, accept=1)
    result = monitor(table.filter(S.day == 37), out=tmp_path)
    assert (result.health, result.exit_status("confirmed")) == ("unknown", 4)


def test_accepted_harm_is_the_new_level(tmp_path):
    table = S.table(y=S.random_where(S.late & (S.rng.random(S.size) < 0.3)))
    monitor(table.filter(S.day < 39), out=tmp_path)
    eddyline.incidents(tmp_path, accept=1)
    result = monitor(table.filter(S.day == 39), out=tmp_path)
    (incident,) = result.incidents
    assert (incident.harm.course, incident.end is None) == ("accepted", False)
    assert (result.health, result.exit_status("alarm")) == ("healthy", 0)
    assert "accepted" in result.health_reason


def test_accepting_one_harm_accepts_no_later_one_and_blinds_nothing(tmp_path):
    s = Stream(90, rows=300)
    share = np.select([s.day < 30, s.day < 36, s.day < 42, s.day < 80], [0, 0.4, 1, 0], 1)
    table = s.table(y=s.random_where(s.rng.random(s.size) < share))
    monitor(table.filter(s.day < 41), out=tmp_path)
    eddyline.incidents(tmp_path, accept=1)
    assert monitor(table.filter(s.day == 41), out=tmp_path).health == "degraded"
    eddyline.incidents(tmp_path, accept=2)
    result = monitor(table.filter(s.day > 41), out=tmp_path)
    assert [i.harm.course for i in confirmed(result)] == ["accepted", "accepted", "lasting"]


def test_the_metric_and_threshold_may_change_on_a_folder(tmp_path):
    table = S.table(y=S.random_where(S.late))
    options = {"metric": "recall", "threshold": 0.7, "sensitivity": "high"}
    monitor(table.filter(S.day < 36), out=tmp_path)
    changed, whole = monitor(table, out=tmp_path, **options), monitor(table, **options)
    (ours,), (theirs,) = confirmed(changed), confirmed(whole)
    assert (ours.harm.metric, ours.end) == ("recall", None)
    expected = pytest.approx((theirs.harm.before, theirs.harm.during), abs=0.01)
    assert (ours.harm.before, ours.harm.during) == expected


def test_the_status_is_4_when_nothing_could_be_compared():
    assert monitor(S.table()[:5000]).exit_status("alarm") == 4
    assert monitor(S.table(y=pa.nulls(S.size, pa.int64()))).exit_status("confirmed") == 4


@pytest.mark.parametrize(("broken", "health", "status"), [(0, "healthy", 0), (1, "degraded", 3)])
def test_one_days_file_is_held_to_the_level_in_a_reference_file(broken, health, status):
    table = S.table(time=None, y=S.random_where(S.late & bool(broken)))
    result = monitor(table[-2000:], time=None, reference=table[:8000])
    assert (result.health, result.exit_status("confirmed")) == (health, status)
    assert {each["column"] for each in result.to_dict()["columns"]} >= {"x", "score"}


def test_a_reference_files_labels_calibrate_the_estimates_for_a_file_without_any():
    table = S.table(time=None, score=np.round(600 + 50 * S.z))
    today = table[-4000:].drop_columns("y")
    unsure = today.filter(np.abs(S.z[-4000:]) < 0.7)
    usual, worse = (monitor(rows, time=None, reference=table[:8000]) for rows in (today, unsure))
    assert usual.record.assessment.estimated["error"] == pytest.approx(0.165, abs=0.02)
    assert (usual.health, usual.incidents) == ("unknown", [])
    assert "estimated_loss" in [signal.statistic for signal in worse.incidents[0].signals]
