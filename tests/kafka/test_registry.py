"""Against a stand-in for a Schema Registry, which answers only for schemas by their ids."""

import io
import json
import threading
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import eddyline as ed
from eddyline.sources.kafka.position import Position
from tests.kafka.mock import reading

fastavro = pytest.importorskip("fastavro")

AVRO, JSON, PROTOBUF, UNKNOWN = range(1, 5)
MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2}
VISIT = {
    "type": "record",
    "name": "Visit",
    "fields": [
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "page", "type": ["null", "string"]},
        {"name": "price", "type": MONEY},
    ],
}
SCHEMAS = {
    AVRO: {"schema": json.dumps(VISIT)},
    JSON: {"schema": "{}", "schemaType": "JSON"},
    PROTOBUF: {"schema": "message Visit {}", "schemaType": "PROTOBUF"},
}
AT = datetime(2025, 3, 1, 12, tzinfo=UTC)
ROW = {"at": AT, "page": "cart", "price": 19.99}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        number = self.path.partition("?")[0].removeprefix("/schemas/ids/")
        found = SCHEMAS.get(int(number)) if number.isdigit() else None
        self.send_response(200 if found else 404)
        self.end_headers()
        self.wfile.write(json.dumps(found or {"error_code": 40403, "message": "none"}).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def registry():
    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"schema.registry.url=http://127.0.0.1:{server.server_port}"
        server.shutdown()


def framed(schema, payload):
    return b"\0" + schema.to_bytes(4, "big") + payload


def avro():
    payload = io.BytesIO()
    fastavro.schemaless_writer(payload, VISIT, ROW | {"price": Decimal("19.99")})
    return framed(AVRO, payload.getvalue())


def framed_json():
    return framed(JSON, json.dumps(ROW, default=str).encode())


def test_avro_and_framed_json_give_the_same_rows(broker, registry, tmp_path):
    values = [avro(), avro()[:8], framed_json(), framed(UNKNOWN, b"?"), avro()]
    url = broker.send("mixed", values)
    with reading(url, Position(), tmp_path, registry, time="at") as reader:
        assert reader.rows(3) == [ROW] * 3
    assert reader.source.skipped_rows == 2


def test_framed_json_needs_no_registry(broker):
    assert ed.explore(broker.send("json", [framed_json()] * 5)).to_dict()["rows"] == 5


def test_avro_without_a_registry_asks_for_one(broker):
    with pytest.raises(ed.InputError, match=r"put schema\.registry\.url"):
        ed.explore(broker.send("avro", [avro()] * 5))


def test_protobuf_is_refused_by_name(broker, registry, tmp_path):
    (config := tmp_path / "client.properties").write_text(registry)
    url = broker.send("protobuf", [framed(PROTOBUF, b"\0\x08\x01")])
    with pytest.raises(ed.InputError, match="are Protobuf, which isn't read"):
        ed.explore(url, kafka_config=config)
