"""The same events and labels, by a file, a pipe, a topic and the service, have the same outcome."""

import json
import signal
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import eddyline
from eddyline.base.options import Watching
from eddyline.runtime.runner import Runner
from eddyline.service.service import Service
from eddyline.service.settings import ServiceSettings
from tests.live.runs import START, piped, records, visits, write

VISITS = visits(15_000)
EVENTS = VISITS.drop_columns("bought")
#: After each 50 events, the labels of the 50 before those come. A window has 300.
STEP = 50
STARTS = [0, *range(STEP - 10, len(VISITS), STEP), len(VISITS)]
LAST = np.repeat([*STARTS[2:], len(VISITS)], np.diff(STARTS)) - 1
LABELS = VISITS.select(["id", "bought"]).append_column("at", pa.array(START + 12 * LAST + 1))
WATCHING = {"window": "1h", "reference": "12h"}
OPTIONS = {"id": "id", "policy": "gated", **WATCHING}

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture(scope="module")
def model():
    steady = visits(9000, seed=1)[:6000]
    earlier = steady.set_column(1, "at", pa.array(steady["at"].to_numpy() - 86_400))
    return eddyline.learn(earlier, label="bought", time="at", ignore="id", budget="16KB").model


@pytest.fixture(scope="module")
def expected(model, tmp_path_factory):
    out = tmp_path_factory.mktemp("file")
    files = write(EVENTS, out / "events.csv"), write(LABELS, out / "labels.csv")
    result = eddyline.run(files[0], labels=files[1], from_=model, out=out / "run", **OPTIONS)
    assert any(incident.retrained_at for incident in result.incidents)
    return outcome(out / "run")


def outcome(out):
    """The incidents, and the retraining."""
    told = ("start", "alarm_at", "status", "retrained_at")
    incidents = [
        [*map(incident.get, told), incident["signals"][0]["columns"]]
        for incident in records(out / "incidents.jsonl")
    ]
    return incidents, eddyline.load(out / "model.eddy").predict_proba(EVENTS[-20:]).round(
        6
    ).tolist()


def test_a_pipe(model, expected, tmp_path, out):
    piped(EVENTS, out, labels=write(LABELS, tmp_path / "labels.csv"), from_=model, **OPTIONS)
    assert outcome(out) == expected


@pytest.fixture
def on_topics(tmp_path, out, monkeypatch):
    """Runs until every event and label has been taken, and is then told to stop."""
    from tests.kafka.mock import Broker

    def run(events, labels, *, labels_after=0, **options):
        def attend(runner, *state):
            usual(runner, *state)
            if unsent and runner.state.rows >= labels_after:
                send("labels", unsent.pop())
            counts = runner.loop and runner.loop.matcher.counts
            taken = runner.state.rows, counts and counts.matched
            if taken == (len(events), len(labels)) or time.monotonic() > deadline:
                signal.raise_signal(signal.SIGTERM)

        usual, unsent, deadline = Runner.attend, [labels], time.monotonic() + 200
        monkeypatch.setattr(Runner, "attend", attend)
        urls = send("events", events), send("labels", labels[:0] if labels_after else unsent.pop())
        return eddyline.run(urls[0], labels=urls[1], out=out, kafka_config=config, **options)

    def send(topic, table):
        return broker.send(topic, map(json.dumps, table.to_pylist()), partitions=3)

    monkeypatch.setattr("eddyline.sources.kafka.subscription.IDLE_SECONDS", 0.3)
    broker, config = Broker(), tmp_path / "client.properties"
    config.write_text("group.protocol=consumer")
    return run


def test_a_topic_of_events_and_a_topic_of_labels(model, expected, out, on_topics):
    on_topics(EVENTS, LABELS, from_=model, **OPTIONS)
    assert outcome(out) == expected


def test_a_topic_of_purchases_may_be_empty_at_first(on_topics):
    purchases = LABELS[:600].filter(pc.field("bought") == 1).drop_columns("bought")
    options = {"label": "bought", "time": "at", "id": "id", "label_timeout": "1h", "budget": "16KB"}
    live = on_topics(EVENTS[:600], purchases, labels_after=600, **options)
    stored = eddyline.run(EVENTS[:600], labels=purchases, **options)
    assert live.label_counts == stored.label_counts and live.label_counts.timed_out > 100
    assert live.progressive == pytest.approx(stored.progressive)


def test_the_service_which_recovers_by_itself(model, expected, out, monkeypatch):
    monkeypatch.setattr("eddyline.service.service.PATIENCE", 300)
    settings = ServiceSettings.of(model, Watching(**WATCHING), policy="gated")
    service, answers = Service(model, settings, out), []
    service.start()
    events, labels = EVENTS.to_pylist(), LABELS.to_pylist()
    for before, start, stop in zip([0, *STARTS], STARTS, STARTS[1:], strict=False):
        closing = stop // 300 * 300 + 1 if stop // 300 > start // 300 else start
        answers += service.predict(events[start:closing])
        if closing > start:  # a window has closed, so the model may have been replaced
            service.record()
        answers += service.predict(events[closing:stop])
        service.label(labels[before:start])
    service.label(labels[start:])
    health = service.status()["health"]
    service.close()
    assert outcome(out) == expected
    wrong = np.array([answer["prediction"] for answer in answers]) != VISITS["bought"].to_numpy()
    assert wrong[10_100:10_400].mean() > 0.8 > 0.2 > wrong[-500:].mean()
    assert answers[-1]["model_version"] > answers[0]["model_version"] and health != "degraded"
