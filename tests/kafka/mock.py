"""librdkafka's mock cluster, which listens on loopback and gives a topic four partitions."""

import time
from contextlib import closing, contextmanager
from uuid import uuid4

import pytest

from eddyline.base.options import Reading
from eddyline.sources.kafka.client import Client
from eddyline.sources.kafka.source import KafkaSource

kafka = pytest.importorskip("confluent_kafka")


class Broker:
    def __init__(self):
        self.producer = kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
        [broker] = self.producer.list_topics(timeout=10).brokers.values()
        self.address = f"{broker.host}:{broker.port}"

    def send(self, topic, values, partitions=1):
        self.producer.list_topics(topic, timeout=10)
        for number, value in enumerate(values):
            self.producer.produce(topic, value, key="key", partition=number % partitions)
        self.producer.flush()
        return f"kafka://{self.address}/{topic}"

    def shut_down(self):
        del self.producer


class Reader:
    def __init__(self, source):
        self.source = source
        self.batches = source.batches()

    def until(self, done, seconds=30):
        """The rows up to the end of the first round after which `done(rows)` holds."""
        rows, deadline = [], time.monotonic() + seconds
        while True:
            table = next(self.batches)
            rows += table.to_pylist()
            if not len(table) and done(rows):
                return rows
            assert time.monotonic() < deadline

    def rows(self, count):
        return self.until(lambda rows: len(rows) >= count)


@contextmanager
def reading(url, position, folder, settings="", **options):
    """Under the newer group protocol, which the mock lets a consumer join at once."""
    config = folder / "client.properties"
    config.write_text(f"group.protocol=consumer\n{settings}")
    source = KafkaSource(Client(url, str(config)), uuid4().hex, position, Reading(**options))
    with closing(source.subscription):
        yield Reader(source)
