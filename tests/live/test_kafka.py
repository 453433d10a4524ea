"""On librdkafka's mock cluster, which listens on loopback and gives a topic four partitions."""

import json
import signal
import socket

import pytest

import eddyline
from eddyline.base.errors import InputError
from eddyline.base.summary import load
from eddyline.sources.kafka import client as kafka_client
from tests.live.runs import (
    OPTIONS,
    contents,
    predictions,
    records,
    results,
    running,
    stop,
    visits,
    wait_until,
)

kafka = pytest.importorskip("confluent_kafka")

VISITS = visits()


class Cluster:
    def __init__(self):
        self.producer = kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
        [broker] = self.producer.list_topics(timeout=10).brokers.values()
        self.address = f"{broker.host}:{broker.port}"

    def url(self, topic):
        self.producer.list_topics(topic, timeout=10)
        return f"kafka://{self.address}/{topic}"

    def send(self, topic, rows):
        """Partition 0 gets most rows, and partition 3 none."""
        for row in rows.to_pylist():
            partition = (0, 0, 0, 0, 1, 1, 2)[row["id"] % 7]
            self.producer.produce(topic, json.dumps(row), partition=partition)
        self.producer.flush()

    def consumer(self, group):
        return kafka.Consumer({"bootstrap.servers": self.address, "group.id": group})

    def read(self, topic):
        consumer, messages = self.consumer("reader"), []
        consumer.assign([kafka.TopicPartition(topic, partition, 0) for partition in range(4)])
        while batch := consumer.consume(100_000, 1.5):
            messages += [json.loads(message.value()) for message in batch]
        consumer.close()
        return messages

    def committed(self, group, topic):
        consumer = self.consumer(group)
        places = consumer.committed([kafka.TopicPartition(topic, n) for n in range(4)], 10)
        consumer.close()
        return sum(max(place.offset, 0) for place in places)


@pytest.fixture(scope="module")
def cluster():
    return Cluster()


def test_a_killed_run_loses_no_message_and_learns_none_twice(cluster, tmp_path, out, whole):
    config = tmp_path / "client.properties"
    config.write_text(
        "# ours\nsasl.password = s3cr3t\nsession.timeout.ms=4000\nheartbeat.interval.ms=500\n"
    )
    options = OPTIONS | {
        "kafka_config": config,
        "group": "shop",
        "silence": "1h",
        "publish": cluster.url("scores"),
        "publish_incidents": cluster.url("incidents"),
    }
    url, checkpoint = cluster.url("visits"), out / "checkpoint.eddy"
    cluster.send("visits", VISITS[:5000])
    with running("run", url, out, checkpoint_every="1h", **options) as process:
        wait_until(lambda: len(predictions(out)) == 5000, process)
        assert cluster.committed("shop", "visits") == 0
        stop(process, signal.SIGTERM)
    assert cluster.committed("shop", "visits") == load(checkpoint).rows == 5000

    cluster.send("visits", VISITS[5000:9000])
    with running("run", url, out, checkpoint_every="1h", **options) as process:
        wait_until(lambda: len(predictions(out)) == 9000, process)
    assert cluster.committed("shop", "visits") == load(checkpoint).rows == 5000

    bad = [b"{oops", b"", b"\xff", b"[1]", b'{"at": "soon"}', b'{"a":' * 99 + b"1" + b"}" * 99]
    for value in bad:
        cluster.producer.produce("visits", value, partition=3)
    cluster.send("visits", VISITS[9000:])
    with running("run", url, out, **options) as process:
        wait_until(lambda: len(predictions(out)) == len(VISITS), process)
        facts, notes = stop(process, signal.SIGTERM)
    assert (facts["rows"], facts["late_rows"], facts["skipped_rows"]) == (len(VISITS), 0, len(bad))
    assert results(out) == whole
    assert cluster.committed("shop", "visits") == len(VISITS) + len(bad)

    aside = {entry["message"]: entry["reason"] for entry in records(out / "set-aside.jsonl")}
    assert len(aside) == len(bad) and "offset 0 of partition 3 isn't JSON" in aside["{oops"]
    published = {message["row"]: message["probability"] for message in cluster.read("scores")}
    assert [published[row] for row in range(len(VISITS))] == whole[1]["probability"].to_pylist()
    assert "confirmed" in [message["status"] for message in cluster.read("incidents")]
    assert "s3cr3t" not in notes and not any(b"s3cr3t" in data for data in contents(out).values())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("security.protocol=s3cr3t", "Invalid value .* for .*security.protocol"),
        ("sasl.pasword=s3cr3t", "No such configuration property"),
        ("s3cr3t", "Line 1 of .* isn't name=value"),
    ],
)
def test_bad_settings_are_refused_without_their_values(cluster, tmp_path, out, settings, message):
    (config := tmp_path / "client.properties").write_text(settings)
    with pytest.raises(InputError, match=message) as refusal:
        eddyline.monitor(cluster.url("unread"), out=out, kafka_config=config)
    assert "s3cr3t" not in str(refusal.value) and not out.exists()


def test_a_broker_that_doesn_t_answer_is_named(out, monkeypatch):
    monkeypatch.setattr(kafka_client, "TIMEOUT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"kafka://127.0.0.1:{deaf.getsockname()[1]}/visits"
        with pytest.raises(InputError, match=f"Can't reach {url}"):
            eddyline.monitor(url, out=out)
