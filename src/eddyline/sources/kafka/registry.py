"""Messages in the Schema Registry's framing: a zero byte, a schema's id, and then JSON or Avro."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from typing import Any

from eddyline.base.errors import InputError, import_extra
from eddyline.sources.kafka.client import Client
from eddyline.sources.kafka.polling import Messages

_MAGIC = b"\0"
_FRAME_BYTES = 5
#: With no registry to ask, so many framed messages in a row that aren't JSON mean that one is
#: needed. Fewer may be damaged messages.
_EVIDENCE_OF_A_REGISTRY = 3

#: From a framed value to JSON. A value that can't be decoded is returned as it is.
_Decode = Callable[[bytes], bytes]


class Decoder:
    """Gives each message its value as JSON, so that one parser reads every kind."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._registry = _connect(client) if client.registry_settings else None
        self._by_frame: dict[bytes, _Decode] = {}
        self._unreadable = 0

    def as_json(self, messages: Messages) -> Messages:
        """Tombstones, which have no value and only delete a key, are left out."""
        values = messages.values
        if all(values) and not min(values).startswith(_MAGIC):  # a frame sorts before all else
            self._unreadable = 0
            return messages
        messages = messages.where(value is not None for value in values)
        return replace(messages, values=list(map(self._decoded, messages.values)))

    def _decoded(self, value: bytes) -> bytes:
        if not is_framed(value):
            self._unreadable = 0
            return value
        if self._registry is None:
            return self._without_registry(value)
        frame = value[:_FRAME_BYTES]
        if frame not in self._by_frame:
            self._by_frame[frame] = self._look_up(self._registry, int.from_bytes(frame[1:], "big"))
        return self._by_frame[frame](value)

    def _without_registry(self, value: bytes) -> bytes:
        payload = _unframed(value)
        is_json = payload.startswith(b"{") and payload.rstrip().endswith(b"}")
        self._unreadable = 0 if is_json else self._unreadable + 1
        if self._unreadable == _EVIDENCE_OF_A_REGISTRY:
            raise InputError(
                f"The messages of {self._client.url} are Avro or Protobuf, framed for a Schema "
                "Registry. For Avro, put schema.registry.url=… in the file of --kafka-config. "
                "Protobuf isn't read."
            )
        return payload if is_json else value

    def _look_up(self, registry: Any, schema_id: int) -> _Decode:
        url = self._client.url
        try:
            kind = registry.get_schema(schema_id).schema_type
        except Exception as error:  # those of the registry, and of its HTTP client
            if getattr(error, "http_status_code", None) == 404:
                return bytes
            raise InputError(
                f"Can't get schema {schema_id} of {url} from the Schema Registry: "
                f"{self._client.explain(str(error))}. Check --kafka-config."
            ) from None
        if kind == "PROTOBUF":
            raise InputError(
                f"The messages of {url} are Protobuf, which isn't read. Only JSON and Avro are."
            )
        return _unframed if kind == "JSON" else _avro_decoder(registry)


def is_framed(value: bytes) -> bool:
    return value.startswith(_MAGIC) and len(value) >= _FRAME_BYTES


def _connect(client: Client) -> Any:
    module = import_extra("confluent_kafka.schema_registry", "kafka")
    try:
        return module.SchemaRegistryClient(dict(client.registry_settings))
    except (ValueError, TypeError, OSError) as error:
        raise InputError(
            f"The Schema Registry's settings in --kafka-config can't be used: "
            f"{client.explain(str(error))}."
        ) from None


def _unframed(value: bytes) -> bytes:
    return value[_FRAME_BYTES:]


def _avro_decoder(registry: Any) -> _Decode:
    avro = import_extra("confluent_kafka.schema_registry.avro", "kafka")
    deserialise = avro.AvroDeserializer(registry)

    def decode(value: bytes) -> bytes:
        # What a damaged record raises depends on where the damage lies.
        with suppress(EOFError, LookupError, ValueError, TypeError, OverflowError, RecursionError):
            return json.dumps(deserialise(value), default=_plain).encode()
        return value

    return decode


def _plain(value: Any) -> Any:
    """Avro's logical types, as a producer of JSON would write them."""
    match value:
        case date() | time():
            return value.isoformat()
        case Decimal():
            return float(value)
        case bytes():
            return value.hex()
    return str(value)
