import json
import time

import pytest

import eddyline as ed
from eddyline.base.errors import InputError
from eddyline.sources.kafka import subscription
from eddyline.sources.kafka.client import Client
from eddyline.sources.kafka.position import Position
from tests.kafka.mock import Broker, kafka, reading


def events(numbers, **more):
    return [json.dumps({"n": n, **more}) for n in numbers]


def numbers(rows):
    return sorted(row["n"] for row in rows)


def bulky(numbers):
    """The mock keeps 5 MB of a partition, so about 100 of these."""
    return events(numbers, padding="x" * 50_000)


def read_to_the_end(url, count, folder):
    position = Position()
    with reading(url, position, folder) as reader:
        reader.rows(count)
    time.sleep(0.002)  # so that later messages have other timestamps
    return position


def test_the_same_topic_goes_on_where_it_stopped(broker, tmp_path, caplog):
    position = read_to_the_end(broker.send("same", events(range(50)), 3), 50, tmp_path)
    with reading(broker.send("same", events(range(50, 60)), 4), position, tmp_path) as reader:
        assert numbers(reader.rows(10)) == list(range(50, 60))
    assert position.lost == 0 and "WARNING" not in caplog.text


@pytest.mark.parametrize("count", [30, 50, 60])
def test_a_topic_made_anew_is_read_from_its_start(broker, tmp_path, caplog, count):
    position = read_to_the_end(broker.send(f"old-{count}", events(range(50)), 2), 50, tmp_path)
    url = broker.send(f"new-{count}", events(range(count)), 2)
    with reading(url, position, tmp_path) as reader:
        assert numbers(reader.rows(count)) == list(range(count))
    assert "has been made anew" in caplog.text


def test_another_cluster_is_read_from_its_start(broker, tmp_path, caplog):
    position = read_to_the_end(broker.send("moved", events(range(50))), 50, tmp_path)
    other = Broker()
    with reading(other.send("moved", events(range(70))), position, tmp_path) as reader:
        assert numbers(reader.rows(70)) == list(range(70))
    assert "another cluster" in caplog.text


def test_a_partition_that_was_added_is_read_from_its_start(broker, tmp_path):
    url = broker.send("grown", events(range(8)), 4)
    position = Position({0: 2, 1: 2, 2: 2})
    with reading(url, position, tmp_path, "auto.offset.reset=latest") as reader:
        assert numbers(reader.rows(2)) == [3, 7]


def test_what_retention_takes_between_runs_is_counted(broker, tmp_path, caplog):
    position = read_to_the_end(broker.send("paused", events(range(10))), 10, tmp_path)
    with reading(broker.send("paused", bulky(range(10, 200))), position, tmp_path) as reader:
        rows = reader.until(lambda rows: rows and rows[-1]["n"] == 199)
    assert 0 < position.lost == 190 - len(rows)
    assert f"dropped {position.lost} messages" in caplog.text


@pytest.mark.parametrize("protocol", ["consumer", "classic"])
def test_what_retention_takes_from_a_running_consumer_is_counted(
    broker, tmp_path, caplog, protocol
):
    position, topic = Position(), f"outrun-{protocol}"
    settings = f"group.protocol={protocol}\nqueued.max.messages.kbytes=1000"
    with reading(broker.send(topic, events(range(10))), position, tmp_path, settings) as reader:
        reader.rows(10)
        broker.send(topic, bulky(range(10, 300)))
        rows = reader.until(lambda rows: rows and rows[-1]["n"] == 299)
    assert 0 < position.lost == 290 - len(rows)
    assert len(set(numbers(rows))) == len(rows)
    assert "before this run could read them" in caplog.text


def test_a_broker_that_goes_away_is_not_taken_for_a_quiet_topic(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(subscription, "_PROBE_SECONDS", 0.2)
    broker = Broker()
    with reading(broker.send("gone", events(range(5))), Position(), tmp_path) as reader:
        reader.rows(5)
        broker.shut_down()
        reader.until(lambda rows: reader.source.subscription.trouble)
    assert f"Can't reach kafka://{broker.address}/gone" in caplog.text


def test_tombstones_are_not_bad_messages(broker, tmp_path):
    position = Position()
    url = broker.send("compacted", [None, *events(range(3)), None, "{oops", None])
    with reading(url, position, tmp_path) as reader:
        assert numbers(reader.rows(3)) == [0, 1, 2]
    assert reader.source.skipped_rows == 1 and position.offsets[0] == 7


def test_a_position_holds_no_values_but_times(broker, tmp_path):
    position = Position()
    url = broker.send("private", events(range(3), ssn="078-05-1120", at="13/01/2025"))
    with reading(url, position, tmp_path, time="at") as reader:
        reader.rows(3)
    assert json.loads(position.sample[0]) == {"n": None, "ssn": None, "at": "13/01/2025"}


def test_a_group_that_lacks_permission_is_named(broker):
    client = Client(broker.send("guarded", []), None)
    client.consumer("shop-watchers").close()
    with pytest.raises(InputError, match='group "shop-watchers" needs permission'):
        client.require_passing(kafka.KafkaError(kafka.KafkaError.GROUP_AUTHORIZATION_FAILED))


def test_keys_that_alternate_in_case_are_one_column(broker, tmp_path):
    url = broker.send("cases", ['{"city": "Oslo"}', '{"City": "Rome"}'] * 2)
    with reading(url, Position(), tmp_path) as reader:
        assert reader.rows(4) == [{"city": "Oslo"}, {"city": "Rome"}] * 2


def test_a_bad_message_keeps_its_row_among_predictions(broker):
    model = ed.Model("y").partial_fit([{"n": n, "y": n > 5} for n in range(12)])
    url = broker.send("predicted", ['{"n": 1}', "{oops", '{"n": 11}'])
    assert ed.predict(model, url).table["prediction"].to_pylist() == [False, None, True]
