"""The command itself, under uvicorn on loopback."""

import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

import eddyline
from eddyline import InputError


@pytest.fixture
def saved(shop, tmp_path, monkeypatch):
    monkeypatch.delenv("EDDYLINE_TOKEN", raising=False)
    shop.save(tmp_path / "model.eddy")
    return tmp_path / "model.eddy"


@contextmanager
def running(model):
    command = [sys.executable, "-m", "eddyline", "serve", model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in process.stderr)
            address = next(filter(None, found))[0]
            with httpx.Client(base_url=address, timeout=300, trust_env=False) as client:
                yield process, client
        finally:
            process.kill()


def test_a_killed_service_loses_nothing_and_answers_only_once_it_has_caught_up(
    saved, serving, visits
):
    (events, labels), original = visits(1500, flipped=True), saved.read_bytes()

    def before(client):
        client.post("/predict", json=events)
        client.post("/labels", json=labels[:800])
        while client.get("/status").json()["events"]["scored"] < 800:
            pass
        return client.post("/predict", json=events[0]).json()

    def after(client):
        assert client.post("/labels", json=labels[700:]).json()["matched"] == 700
        return client.get("/status").json()

    with running(saved) as (_, client):
        learned = before(client)
    with running(saved) as (process, client):
        assert client.post("/predict", json=events[0]).json() == learned
        resumed = after(client)
        process.send_signal(signal.SIGTERM)
        process.wait(60)
    with serving() as client:
        before(client)
        client.post("/predict", json=events[0])
        assert after(client) == resumed
    ours, theirs = (saved.parent / name / "model.eddy" for name in ("model-served", "state"))
    weights = [eddyline.load(path).learner.weights.table.entries for path in (ours, theirs)]
    assert weights[0].tobytes() == weights[1].tobytes()
    assert saved.read_bytes() == original


def test_another_address_is_refused_before_any_socket_is_made(saved, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would listen"))
    with pytest.raises(InputError, match="needs a token"):
        eddyline.serve(saved, host="0.0.0.0")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"wait": "500"}, "server's clock"),
        ({"wait": "1h", "label_timeout": "1h"}, "Give `wait` or"),
        ({"label_delay": "8d"}, "more than events wait"),
        ({"window": "1h"}, "needs `time`"),
        ({"segment": "pgae"}, 'mean "page"'),
        ({}, "Change `port`"),
    ],
)
def test_bad_options_and_a_taken_port_are_refused_at_the_start(saved, options, words):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match=words):
        eddyline.serve(saved, port=taken.getsockname()[1], **options)
    assert not saved.with_name("model-served").exists()


def test_the_given_model_is_never_overwritten(saved):
    with pytest.raises(InputError, match="would overwrite"):
        eddyline.serve(saved, out=saved.parent, port=0)
