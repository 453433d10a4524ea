"""Reaching a Kafka cluster, with settings that no message or file ever repeats."""

import json
import logging
import re
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from eddyline.base.errors import InputError, import_extra

#: How long a broker may take to answer, and a topic to take what is sent to it.
TIMEOUT_SECONDS = 10.0

_CONSUMING = {
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 16_384,
    # How soon a partition that is added is found.
    "topic.metadata.refresh.interval.ms": 30_000,
}
#: How long a killed run keeps its partitions from the one that takes its place. Under
#: `group.protocol=consumer` the broker decides that, and the setting is refused.
_CLASSIC_PROTOCOL = {"session.timeout.ms": 10_000}
#: Settings that are for the Schema Registry, and not for librdkafka.
_REGISTRY_PREFIXES = ("schema.registry.", "basic.auth.", "bearer.auth.")
_ADDRESS = re.compile(r"kafka://([^/@?\s]+)/([\w.-]+)/?")
# librdkafka's own log lines quote settings, such as the user's name.
_UNHEARD = logging.Logger("librdkafka", logging.CRITICAL + 1)


class Client:
    """A topic's address, and a file of librdkafka's settings for it."""

    def __init__(self, url: str, config: str | None) -> None:
        if not (address := _ADDRESS.fullmatch(url)):
            raise InputError(
                "Give a topic as kafka://host:port/topic. "
                "A user name, a password and other settings go in the file of --kafka-config."
            )
        self.url = url
        self._servers, self.topic = address.groups()
        self.kafka: Any = import_extra("confluent_kafka", "kafka")
        self._config = config
        self._given = _read_settings(config) if config else {}
        self.settings: dict[str, str] = {}
        self.registry_settings: dict[str, str] = {}
        for name, value in self._given.items():
            if name.startswith(_REGISTRY_PREFIXES):
                self.registry_settings[name.removeprefix("schema.registry.")] = value
            else:
                self.settings[name] = value
        #: The latest errors of connection and login, which librdkafka reports apart from messages.
        self.errors: deque[Any] = deque(maxlen=16)
        self._group = ""

    @property
    def assigns_incrementally(self) -> bool:
        strategy = self.settings.get("partition.assignment.strategy", "")
        return self._has_new_protocol or "cooperative" in strategy

    @property
    def _has_new_protocol(self) -> bool:
        return self.settings.get("group.protocol", "").lower() == "consumer"

    def connect(self, kind: Any, defaults: dict[str, Any], fixed: dict[str, Any]) -> Any:
        """A consumer or producer that has found the topic. `fixed` overrules the file."""
        errors = self.errors
        ours = {"bootstrap.servers": self._servers, "logger": _UNHEARD, "error_cb": errors.append}
        try:
            client = kind(defaults | self.settings | fixed | ours)
        except (self.kafka.KafkaException, TypeError, ValueError) as error:
            raise InputError(f"{self._config} can't be used: {self.explain(error)}.") from None
        try:
            problem = client.list_topics(self.topic, TIMEOUT_SECONDS).topics[self.topic].error
        except self.kafka.KafkaException as error:
            client.poll(0)
            problem = errors[0] if errors else error
        if problem:
            raise InputError(
                f"Can't reach {self.url}: {self.explain(problem)}. "
                "Check the address, the topic and --kafka-config."
            )
        return client

    def consumer(self, group: str | None = None) -> Any:
        """Without a `group`, one that is given its partitions, and so joins none."""
        self._group = group or self._group or self.settings.get("group.id", "eddyline")
        fixed = {
            "group.id": self._group,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,  # we commit our own, and it costs for each message
            "enable.partition.eof": True,
            # Left to itself, librdkafka steps over messages that are gone, and says nothing.
            "auto.offset.reset": "error",
        }
        defaults = _CONSUMING if self._has_new_protocol else _CONSUMING | _CLASSIC_PROTOCOL
        return self.connect(self.kafka.Consumer, defaults, fixed)

    def place(self, partition: int, offset: int = 0) -> Any:
        return self.kafka.TopicPartition(self.topic, partition, offset)

    def held(self, consumer: Any, partition: int) -> range:
        """The offsets that the broker has of a partition."""
        return range(*consumer.get_watermark_offsets(self.place(partition), TIMEOUT_SECONDS))

    def is_end(self, error: Any) -> bool:
        """Whether a consumer's error only marks the end of a partition."""
        return bool(error.code() == self.kafka.KafkaError._PARTITION_EOF)

    def is_out_of_range(self, error: Any) -> bool:
        return bool(error.code() == self.kafka.KafkaError._AUTO_OFFSET_RESET)

    def require_passing(self, error: Any) -> None:
        """Refuse to go on after an error that waiting won't mend."""
        if error.code() == self.kafka.KafkaError.GROUP_AUTHORIZATION_FAILED:
            raise InputError(
                f'Can\'t read {self.url}: the consumer group "{self._group}" needs permission. '
                "Allow this user to read that group, or name one that is allowed with --group."
            )
        if error.fatal() or "AUTHORIZATION" in error.name():
            raise InputError(f"Can't read {self.url}: {self.explain(error)}.")

    def explain(self, error: Any) -> str:
        """Kafka's words for an error, without any value from the file."""
        cause = error.args[0] if isinstance(error, Exception) and error.args else error
        text = cause.str() if isinstance(cause, self.kafka.KafkaError) else str(cause)
        for value in sorted(filter(None, self._given.values()), key=len, reverse=True):
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "…", text)
        return text.rstrip(".")


class Publisher:
    """Sends JSON messages to a topic. All that was sent before a `flush` has arrived after it."""

    def __init__(self, url: str, config: str | None) -> None:
        client = Client(url, config)
        self._client = client
        self._failure: Any = None
        fixed = {
            "enable.idempotence": True,
            "delivery.report.only.error": True,
            "on_delivery": self._fail,
        }
        self._producer = client.connect(client.kafka.Producer, {"linger.ms": 20}, fixed)

    def send(self, messages: Iterable[dict[str, Any]], key: str) -> None:
        for message in messages:
            parts = self._client.topic, json.dumps(message, allow_nan=False), str(message[key])
            try:
                self._producer.produce(*parts)
            except BufferError:
                self.flush()
                self._producer.produce(*parts)

    def flush(self) -> None:
        if self._producer.flush(6 * TIMEOUT_SECONDS) or self._failure:
            error = self._failure or next(reversed(self._client.errors), None)
            cause = self._client.explain(error) if error else "it doesn't answer"
            raise InputError(
                f"Can't publish to {self._client.url}: {cause}. "
                "The same command goes on from the last checkpoint."
            )

    def _fail(self, error: Any, message: Any) -> None:
        self._failure = error


def is_topic(what: object) -> bool:
    return isinstance(what, str) and what.startswith("kafka://")


def _read_settings(path: str) -> dict[str, str]:
    try:
        lines = Path(path).read_text("utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        # What was given may be the settings themselves.
        raise InputError(f"Can't read the file of --kafka-config: {error.strerror}.") from None
    settings = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if setting := re.fullmatch(r"([\w.]+)\s*=\s*(.*)", line):
            settings[setting[1]] = setting[2]
        elif line and not line.startswith("#"):
            raise InputError(
                f"Line {number} of {path} isn't name=value, as in sasl.mechanism=PLAIN."
            )
    return settings
