import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from eddyline import InputError, Model, load
from eddyline.base.options import Running, Watching
from eddyline.service import service
from eddyline.service.follower import Follower

CART = {"page": "cart", "price": 50}
JSON = {"content-type": "application/json"}


def post(client, path, body):
    answer = client.post(path, json=body)
    assert answer.status_code == 200, answer.text
    return answer.json()


def status(client):
    found = client.get("/status").json()
    assert found["trouble"] is None
    return found


def replay(client, events, labels, batch=500):
    for start in range(0, len(events), batch):
        post(client, "/predict", events[start : start + batch])
        post(client, "/labels", labels[start : start + batch])


def test_one_event_and_a_batch_get_the_models_predictions(serving, shop, visits):
    events, _ = visits(20)
    with serving() as client:
        told = post(client, "/predict", events[1:])
        told.insert(0, post(client, "/predict", events[0]))
        assert post(client, "/predict", []) == []
    assert [one["id"] for one in told] == list(range(20))
    assert [one["prediction"] for one in told] == shop.predict(events).tolist()
    assert [one["probability"] for one in told] == shop.predict_proba(events)[:, 1].tolist()


def test_labels_are_learned_and_the_served_scores_are_what_is_scored(serving, visits):
    events, labels = visits(2000, flipped=True)
    with serving() as client:
        served = np.array([one["probability"] for one in post(client, "/predict", events)])
        post(client, "/labels", labels[::-1])
        bought = np.array([label["label"] == "yes" for label in labels])
        expected = -np.log(np.where(bought, served, 1 - served)).mean()
        assert status(client)["progressive"]["log_loss"] == pytest.approx(expected)
        assert post(client, "/predict", CART)["probability"] < served.max() - 0.1


def test_a_frozen_model_scores_labels_and_stays_as_it_is(serving, visits):
    with serving(policy="frozen") as client:
        before = post(client, "/predict", CART)["probability"]
        replay(client, *visits(100, flipped=True))
        assert status(client)["events"]["scored"] == 100
        assert post(client, "/predict", CART)["probability"] == before


def test_repeated_and_unknown_ids_are_counted_and_not_learned(serving):
    with serving() as client:
        made_up = post(client, "/predict", CART)["id"]
        post(client, "/predict", [{"id": 7, **CART}, {"id": "7", **CART}])
        labels = [{"id": key, "bought": "Yes"} for key in (made_up, "7.0", 7, "nobody")]
        counts = post(client, "/labels", labels)
        assert counts == {"matched": 2, "repeated": 1, "late": 0, "unknown": 1}
        events = status(client)["events"]
        assert (events["served"], events["repeated"], events["scored"]) == (2, 1, 2)


def test_an_event_is_let_go_after_its_wait_and_leaves_the_disk(serving, visits, tmp_path):
    events, labels = visits(4200)
    with serving(wait="50ms") as client:
        post(client, "/predict", events)
        time.sleep(0.06)
        assert post(client, "/labels", labels[0])["late"] == 1
        counts = status(client)["events"]
        assert (counts["waiting"], counts["timed_out"], counts["scored"]) == (0, 4200, 0)
    assert load(tmp_path / "state" / "checkpoint.eddy").describe()["waiting_labels"] == 0
    with closing(sqlite3.connect(tmp_path / "state" / "journal.sqlite")) as journal:
        kept = "select count(*) from log union select count(*) from waiting"
        assert journal.execute(kept).fetchall() == [(0,)]


def test_with_a_timeout_silence_is_a_negative_and_positives_wait_as_long(serving, monkeypatch):
    with serving(label_timeout="1h") as client:
        post(client, "/predict", [{"id": key, **CART} for key in range(10)])
        post(client, "/labels", {"id": 3, "label": "yes"})
        assert status(client)["events"]["scored"] == 0
        later = time.time_ns() + 3601 * 10**9
        monkeypatch.setattr(time, "time_ns", lambda: later)
        assert status(client)["progressive"]["error"] == pytest.approx(0.9)


def test_labels_confirm_a_harmful_change_and_clear_a_harmless_one(serving, visits):
    with serving(policy="frozen") as client:
        replay(client, *visits(12_000))
        assert client.get("/incidents").json() == []
        replay(client, *visits(1500, 12_000, dearer=True))
        replay(client, *visits(12_500, 13_500))
        events, labels = visits(2000, 26_000, flipped=True, dearer=True)
        post(client, "/predict", events)
        harmless, harmful = client.get("/incidents").json()
        assert (harmless["start"], harmless["status"]) == (12_000, "unconfirmed")
        assert (harmful["start"], harmful["status"]) == (26_000, "pending")
        post(client, "/labels", labels)
        (harmful,) = client.get("/incidents?open=true").json()
        assert harmful["status"] == "confirmed"
        assert harmful["cost"]["loss"] > 3 * harmful["cost"]["loss_before"]
        assert harmful["signals"][0]["detail"] in client.get("/report").text


def test_a_restart_keeps_the_model_the_watch_and_the_waiting_events(serving, visits, tmp_path):
    events, labels = visits(1200, flipped=True)
    with serving() as client:
        post(client, "/predict", events)
        post(client, "/labels", labels[:700])
        status(client)
        answer = post(client, "/predict", {**CART, "id": "last"})
        before = status(client)
    with serving() as client:
        assert status(client) == before
        again = post(client, "/predict", {**CART, "id": "last"})
        assert again["probability"] == pytest.approx(answer["probability"], abs=0.01)
        assert post(client, "/labels", labels)["matched"] == 500
    assert load(tmp_path / "state" / "model.eddy").rows == 5000 + 1201


def test_a_folder_serves_one_process_and_one_set_of_options(serving):
    def refused(message, *given, **options):
        with pytest.raises(InputError, match=message), serving(*given, **options):
            pass

    with serving():
        refused("Another process")
    refused("it has no `window`", watching=Watching(window="100"))


@pytest.mark.parametrize("served", [300, 4200])
def test_a_newer_model_and_policy_take_over_and_keep_the_waiting_events(serving, visits, served):
    events, labels = visits(served)
    flipped = [{**e, "bought": b["label"]} for e, b in zip(*visits(999, flipped=True), strict=True)]
    newer = Model("bought", budget="16KB").partial_fit(flipped)
    with serving() as client:
        first = post(client, "/predict", events)[-1]
    with serving(newer, policy="frozen") as client:
        answer = post(client, "/predict", CART)
        assert answer["probability"] == pytest.approx(newer.predict_proba(CART)[0, 1])
        assert answer["model_version"] > first["model_version"]
        assert post(client, "/labels", labels)["matched"] == status(client)["events"]["scored"]
        assert status(client)["progressive"]["error"] < 0.15  # of the answers that were served
    with serving(newer, policy="frozen") as client:
        assert post(client, "/predict", CART)["model_version"] == answer["model_version"]
    other = Model("page").partial_fit(flipped)
    with pytest.raises(InputError, match="another label"), serving(other):
        pass


def test_a_label_may_be_corrected_until_it_is_learned(serving, monkeypatch):
    with serving(label_delay="1h") as client:
        post(client, "/predict", {"id": 1, **CART})
        post(client, "/labels", {"id": 1, "label": "no"})
        assert post(client, "/labels", {"id": 1, "label": "yes"})["corrected"] == 1
        assert status(client)["labels"]["held"] == 1 and "1h" in status(client)["waiting_for"][0]
        later = time.time_ns() + 3601 * 10**9
        monkeypatch.setattr(time, "time_ns", lambda: later)
        assert status(client)["progressive"]["error"] == 0
        assert post(client, "/labels", {"id": 1, "label": "no"})["repeated"] == 1


def test_a_new_class_is_learned(serving, visits):
    events, _ = visits(300)
    model = Model("page", budget="16KB").partial_fit(events)
    with serving(model) as client:
        dear = [{"id": key, "price": 70} for key in range(400)]
        replay(client, dear, [{"id": key, "label": "help"} for key in range(400)], batch=100)
        assert status(client)["events"]["scored"] == 400
        assert post(client, "/predict", {"price": 70})["prediction"] == "help"


def test_a_huge_weight_leaves_the_answers_finite(serving, visits, tmp_path):
    rows = [{**e, "bought": b["label"], "w": 1} for e, b in zip(*visits(300), strict=True)]
    with serving(Model("bought", weight="w", budget="16KB").partial_fit(rows)) as client:
        replay(client, [{"id": 1, **CART, "w": 1e40}], [{"id": 1, "label": "no"}])
        assert status(client)["events"]["scored"] == 1
        assert 0 <= post(client, "/predict", CART)["probability"] <= 1
    assert np.isfinite(load(tmp_path / "state" / "model.eddy").predict_proba(CART)).all()


def test_silence_is_an_incident_that_ends_with_the_next_event(serving):
    with serving(running=Running(silence="0.05s")) as client:
        post(client, "/predict", CART)
        status(client)
        time.sleep(0.06)
        (incident,) = client.get("/incidents?open=true").json()
        assert incident["signals"][0]["statistic"] == "silence"
        post(client, "/predict", CART)
        assert client.get("/incidents").json()[0]["end"] is not None


def test_labels_are_learned_without_anyone_asking_for_the_status(serving, visits):
    with serving() as client:
        before = post(client, "/predict", CART)["probability"]
        replay(client, *visits(100, flipped=True))
        deadline = time.monotonic() + 60
        while post(client, "/predict", CART)["probability"] == before:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        assert client.get("/health").json() == {"status": "ok"}


def test_a_failure_pauses_learning_and_loses_nothing(serving, visits, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(service, "RETRY_AFTER", 0.01)
    with serving() as client:
        with monkeypatch.context() as broken:
            broken.setattr(Follower, "catch_up", fail)
            replay(client, *visits(50))
            assert "No space" in client.get("/status").json()["trouble"]
            assert client.get("/health").status_code == 503
        deadline = time.monotonic() + 60
        while client.get("/health").status_code != 200 and time.monotonic() < deadline:
            time.sleep(0.05)
        assert status(client)["events"]["scored"] == 50


def test_times_are_read_as_the_model_reads_them_and_a_comparison_takes_raw_values(serving):
    start, rng = datetime(2024, 3, 1, tzinfo=UTC), np.random.default_rng(0)
    rows = [
        {"at": (start + timedelta(minutes=10 * i)).isoformat(), "gate": "AB"[i % 2], "delay": d}
        for i, d in enumerate(rng.integers(40, size=4500).tolist())
    ]
    model = Model("delay > 15", time="at", timezone="Asia/Tokyo").partial_fit(rows)
    with serving(model) as client:
        told = post(client, "/predict", [{**row, "id": key} for key, row in enumerate(rows)])
        assert [one["probability"] for one in told] == pytest.approx(
            model.predict_proba(rows)[:, 1]
        )
        for at in ("2 Mar 2024 11:30", "2024-03-02T11:30", 1709346600):
            event = {"at": at, "gate": "A"}
            assert (
                post(client, "/predict", event)["probability"] == model.predict_proba(event)[0, 1]
            )
        assert "isn't a time" in client.post("/predict", json={"at": "soon", "gate": "A"}).text
        assert "true or false" in client.post("/labels", json={"id": 2, "label": 20}).text
        post(client, "/labels", [{"id": 0, "delay": 20}, {"id": 1, "label": False}])
        served = [told[0]["probability"], 1 - told[1]["probability"]]
        assert status(client)["progressive"]["log_loss"] == pytest.approx(-np.log(served).mean())
        assert status(client)["calendar"].startswith("1d windows")


@pytest.mark.parametrize("features", ["page,price", "at"])
def test_events_that_lack_columns_are_watched(serving, visits, features):
    start = datetime(2024, 3, 1)
    rows = [
        {**event, **label, "at": (start + timedelta(minutes=10 * event["id"])).isoformat()}
        for event, label in zip(*visits(4200), strict=True)
    ]
    model = Model("label", features=features, time="at").partial_fit(rows)
    with serving(model, Watching(segment="page" if "page" in features else None)) as client:
        replay(client, [{name: row[name] for name in ("id", "at", "price")} for row in rows], rows)
        assert status(client)["events"]["watched"] == 4200


@pytest.mark.parametrize(
    ("kind", "label"), [("auto", "price"), ("auto", "page"), ("ridge", "price"), ("knn", "page")]
)
def test_other_tasks_and_kinds_are_served(serving, visits, kind, label):
    events = [{**event, "n": event["id"] % 7} for event in visits(300)[0]]
    model = Model(label, kind).partial_fit(events)
    with serving(model) as client:
        assert post(client, "/predict", events[0])["prediction"] == model.predict(events[:1])[0]
        replay(client, events, events)
        assert status(client)["events"]["scored"] == status(client)["events"]["watched"] == 300


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/predict", '{"page": ', "isn't JSON"),
        ("/predict", b"\xff\xfe\xfd", "isn't JSON"),
        ("/predict", "[1]", "list of objects"),
        ("/predict", "[" * 100_000, "nested too deeply"),
        ("/predict", '[{"page": "cart"}, {"pgae": "cart"}]', "none of the model's columns"),
        ("/predict", '{"price": [1, 2]}', "takes one number"),
        ("/predict", '{"page": "cart", "id": [1]}', "must be a number, or text"),
        ("/labels", '{"label": "yes"}', "must be a number, or text"),
        ("/labels", '{"id": 1}', "classes (no, yes)"),
        ("/labels", '[{"id": 1, "label": "no"}, {"id": 2, "label": "yse"}]', "classes (no, yes)"),
    ],
    ids=range(10),
)
def test_a_bad_request_is_refused_whole_with_its_cause(serving, path, body, words):
    with serving() as client:
        answer = client.post(path, content=body, headers=JSON)
        assert answer.status_code == 400 and words in answer.json()["detail"]
        assert status(client)["events"]["served"] == status(client)["labels"]["unknown"] == 0


def test_no_odd_value_stops_learning_or_leaves_its_place_in_the_report(serving, visits):
    odd = ['"\\ud800"', "NaN", "1e999", "9" * 400, "null", "true", '"</script>"', '"\\u0000"']
    with serving(watching=Watching(window="100")) as client:
        replay(client, *visits(300))
        for key, value in enumerate([*odd, '{"a": 1}', '["a", [1]]', "[]"], 1000):
            price = value if value in ("NaN", "null") else 1
            body = f'{{"id": {key}, "page": {value}, "price": {price}, "Page ": 1}}'
            assert client.post("/predict", content=body, headers=JSON).status_code == 200
            post(client, "/labels", {"id": key, "label": "yes"})
        assert status(client)["events"]["scored"] == 311
        assert "page=</script>" not in client.get("/report").text


def test_metrics_and_openapi_describe_the_service(serving, visits):
    with serving() as client:
        assert "begun" in client.get("/report").text
        replay(client, *visits(30))
        families = text_string_to_metric_families(client.get("/metrics").text)
        found = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
        assert found["eddyline_events_served_total",] == 30
        assert found["eddyline_labels_total", "matched"] == 30
        assert found["eddyline_request_seconds_count", "/predict"] == 1
        body = client.get("/openapi.json").json()["paths"]["/predict"]["post"]["requestBody"]
        event = body["content"]["application/json"]["schema"]["oneOf"][0]
        assert event["properties"].keys() == {"id", "page", "price"}
