"""`incidents` and `versions`, on a run's folder."""

import threading
import time

import numpy as np
import pyarrow as pa
import pytest

import eddyline
from eddyline.base.errors import InputError
from tests.live.runs import OPTIONS, contents, predictions, visits, write
from tests.operations.conftest import ROWS

VISITS = visits()


def run(rows, out, **options):
    return eddyline.run(rows, out=out, **(OPTIONS | options))


def harmful(out):
    [incident] = (i for i in eddyline.incidents(out).incidents if i["status"] == "confirmed")
    return incident


def daily(day, shift=0.0, rows=500):
    rng = np.random.default_rng(day)
    times = 86_400 * (20_000 + day) + np.arange(rows) * (86_400 // rows)
    return pa.table({"at": times, "x": rng.normal(shift, 1, rows), "y": rng.normal(0, 1, rows)})


@pytest.fixture
def daily_job(command, tmp_path):
    """Monitors a file a day. Gives the exit status."""

    def job(*days):
        write(pa.concat_tables(days), path := tmp_path / f"{days[0]['at'][0]}.csv")
        options = "--time at --window 1d --reference 14d --out watch --fail-on alarm"
        return command("monitor", path, *options.split()).status

    assert job(*map(daily, range(20))) == 0
    return job


def test_an_acknowledged_incident_fails_no_later_job(command, daily_job):
    assert daily_job(daily(20, shift=2)) == 3
    [incident] = command("incidents", "watch", "--ack", 1, "--json").json["incidents"]
    assert incident["acknowledged"] and incident["end"] is None
    assert [daily_job(daily(day, shift=2)) for day in (21, 22)] == [0, 0]
    assert eddyline.incidents("watch").incidents[0]["acknowledged"]


def test_a_muted_column_opens_no_incident_until_it_is_unmuted(command, daily_job):
    assert "Muted: x." in command("incidents", "watch", "--mute", "X").out
    assert daily_job(daily(20, shift=2), daily(21, shift=2)) == 0
    assert eddyline.incidents("watch", unmute="x").to_dict()["muted"] == []
    assert daily_job(daily(22, shift=5), daily(23, shift=5)) == 3


def test_an_accepted_incident_ends_and_the_next_command_says_so(tmp_path, receiver):
    options = {"time": "at", "window": "1d", "reference": "14d", "webhook": receiver.url}
    days = [daily(day, shift=2 * (day >= 20)) for day in range(26)]
    eddyline.monitor(pa.concat_tables(days[:23]), out=tmp_path, **options)
    listed = eddyline.incidents(tmp_path, accept=1)
    assert listed.incidents[0]["end"] and listed.alerts_waiting == 1

    later = eddyline.monitor(pa.concat_tables(days[23:]), out=tmp_path, **options)
    assert len(later.incidents) == 1 and later.incidents[0].end
    assert [bool(body["end"]) for body in receiver.accepted] == [False, True]


def test_a_restored_model_is_the_one_that_goes_on(command, out):
    before = eddyline.versions(out)
    served = eddyline.load(out / "model.eddy").predict_proba(VISITS[:9])
    shown = command("versions", out, "--restore", 1).out
    after = eddyline.versions(out)
    first, *_, outgoing, restored = after.versions
    assert f"Version {after.model_version} is in use" in shown
    assert (restored["restored_from"], outgoing["reason"]) == (1, "outgoing")
    then, now = (eddyline.load(v["path"]).predict_proba(VISITS[:9]) for v in (first, restored))
    assert (then == now).all()
    assert (eddyline.load(out / "model.eddy").predict_proba(VISITS[:9]) != served).all()

    assert run(VISITS[: ROWS + 50], out).new_rows == 50
    made = predictions(out)["model_version"].to_pylist()
    assert (made[0], made[ROWS - 1], made[-1]) == (1, before.model_version, after.model_version)


def test_a_run_in_progress_takes_a_decision_between_batches(out):
    number = harmful(out)["number"]
    answers = []
    asking = threading.Thread(target=lambda: answers.append(eddyline.incidents(out, ack=number)))

    def stream():
        asking.start()
        for row in range(ROWS, len(VISITS)):
            if answers:
                return
            time.sleep(0.05)
            yield VISITS[row : row + 1]

    assert run(stream(), out).record.rows < len(VISITS)
    assert answers[0].incidents[number - 1]["acknowledged"] and harmful(out)["acknowledged"]


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("incidents", {"ack": [1, 99]}, "has no incident 99"),
        ("incidents", {"accept": 0}, "has no incident 0"),
        ("incidents", {"ack": 1, "mute": "prize"}, 'Did you mean "price"'),
        ("incidents", {"mute": "page", "unmute": "page"}, "Choose one"),
        ("versions", {"restore": 99}, "has no version 99"),
    ],
)
def test_bad_input_changes_nothing(out, function, options, message):
    before = contents(out)
    with pytest.raises(InputError, match=message):
        getattr(eddyline, function)(out, **options)
    assert contents(out) == before


def test_a_damaged_version_isn_t_restored(out):
    (out / "versions" / "00000001.eddy").write_bytes(b"")
    before = contents(out)
    with pytest.raises(InputError, match="damaged"):
        eddyline.versions(out, restore=1)
    assert contents(out) == before


def test_only_our_folders_are_looked_into(tmp_path):
    for folder, message in [(tmp_path / "none", "no folder"), (tmp_path, "holds no run")]:
        with pytest.raises(InputError, match=message):
            eddyline.incidents(folder, mute="x")
    assert not any(tmp_path.iterdir())


def test_a_line_that_was_cut_short_hides_no_later_decision(out):
    (out / "decisions.jsonl").write_text('{"action": "mute", "subj')
    assert eddyline.incidents(out, mute="page").muted == ["page"]


def test_decisions_hold_in_a_folder_with_too_few_rows_to_have_settled(command, tmp_path):
    def job(*days):
        path = write(pa.concat_tables(days), tmp_path / f"{days[0]['at'][0]}.csv")
        options = "--time at --window 1d --reference 14d --out watch --fail-on alarm"
        return command("monitor", path, *options.split()).status

    assert job(*(daily(day, rows=100) for day in range(20))) == 0
    assert job(daily(20, shift=3, rows=100)) == 3
    listed = eddyline.incidents("watch", ack=1, mute="Y")
    assert listed.incidents[0]["acknowledged"] and listed.muted == ["y"]
    assert job(daily(21, shift=3, rows=100)) == 0


def test_an_estimator_that_isn_t_trusted_isn_t_lost_by_a_decision(tmp_path):
    from sklearn.tree import DecisionTreeClassifier

    options = {"model": DecisionTreeClassifier(max_depth=2), "history": "none"}
    run(VISITS[:4200], tmp_path, **options)
    saved = (tmp_path / "checkpoint.eddy").read_bytes()
    assert eddyline.incidents(tmp_path, mute="page").muted == ["page"]
    assert (tmp_path / "checkpoint.eddy").read_bytes() == saved

    eddyline.monitor(VISITS[:100], out=tmp_path, restart=True)
    assert not list(tmp_path.rglob("*.estimators"))
