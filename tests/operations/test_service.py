"""What those who operate a service see of it."""
# ruff: noqa: F811  (fixtures are imported)

import errno
import sqlite3
import tempfile

import pytest
from prometheus_client.parser import text_string_to_metric_families

from eddyline.service.journal import Journal
from tests.service.conftest import serving, shop, visits  # noqa: F401

CART = {"page": "cart", "price": 50}


def post(client, route, body=None):
    return client.post(route, json=body or {}).raise_for_status().json()


def failing(error):
    def fail(*arguments, **options):
        raise error

    return fail


def test_health_fails_as_soon_as_the_disk_is_full(serving, monkeypatch):
    with serving() as client:
        with monkeypatch.context() as full:
            full.setattr(tempfile, "TemporaryFile", failing(OSError(errno.ENOSPC, "No space")))
            assert client.get("/health").status_code == 503
        assert client.get("/health").status_code == 200

        with monkeypatch.context() as full:
            full.setattr(Journal, "add", failing(sqlite3.OperationalError("disk is full")))
            assert client.post("/predict", json=CART).status_code == 503
            assert client.get("/health").json() == {"status": "unwritable"}
        post(client, "/predict", CART)
        assert client.get("/health").status_code == 200


@pytest.mark.parametrize("count", [1500, 6000])
def test_a_service_that_bad_labels_have_ruined_goes_back(serving, visits, count):
    events, labels = visits(count, flipped=True)
    with serving() as client:
        good = post(client, "/predict", CART)
        post(client, "/predict", events)
        post(client, "/labels", labels)
        client.get("/status")
        assert post(client, "/predict", CART)["probability"] < 0.5
        restored = post(client, "/versions/1/restore")
        first, *_, latest = restored["versions"]
        assert first["start"] == 0 and first["labelled_rows"] and not latest["labelled_rows"]
        answer = post(client, "/predict", CART)
        assert answer["probability"] == pytest.approx(good["probability"])
        assert answer["model_version"] == restored["model_version"] > good["model_version"]
    with serving() as client:
        assert post(client, "/predict", CART)["probability"] == pytest.approx(good["probability"])


def test_columns_are_muted_and_the_health_is_there_for_prometheus(serving, visits):
    events, labels = visits(12_000)
    with serving() as client:
        for start in range(0, len(events), 2000):
            post(client, "/predict", events[start : start + 2000])
            post(client, "/labels", labels[start : start + 2000])
        status = client.get("/status").json()
        families = text_string_to_metric_families(client.get("/metrics").text)
        found = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
        assert found["eddyline_health", status["health"]] == 1
        assert found["eddyline_latest", "auc"] == status["performance"]["latest"]["auc"] > 0.8
        assert found["eddyline_model_version",] == status["model_version"]

        assert post(client, "/mute", {"column": "Price"}) == {"muted": ["price"]}
        assert client.post("/mute", json={"column": "prize"}).status_code == 400
        assert client.post("/mute", json={}).json() == {"detail": "Field required: body column."}
        assert post(client, "/unmute", {"column": "price"}) == {"muted": []}
