"""Every command is run on planted values, and all that it writes or prints is searched."""

import json
import shlex

import pytest

import eddyline
from eddyline.base.errors import InputError
from eddyline.base.options import Reading
from eddyline.base.redaction import KEY_VARIABLE
from eddyline.service.service import Service
from eddyline.service.settings import ServiceSettings
from eddyline.sources import open_source
from tests.privacy.planted import (
    KEY,
    OTHER_KEY,
    REDACT,
    contents,
    hash_of,
    leaks,
    visits,
    write,
)

VISITS = visits()
BUYER = "zqmailsecret0@example.org"
LEARN = "learn {data} --label bought --out m.eddy {redact}"
DAILY = "--time time --window 1d {redact}"
SCRIPTS = {
    "model": [
        LEARN,
        "predict m.eddy {data} --keep visit,phone,user.email --explain 3 --out p.parquet",
        "predict m.eddy {data} --keep note,tags --explain 3 --json",
        "learn {data} --from m.eddy --out n.eddy",
        "merge m.eddy n.eddy --out both.eddy",
        "show both.eddy",
    ],
    "table": [
        "explore {data} --label bought --out t.eddy --report t.html {redact}",
        "forget t.eddy {some} --out less.eddy",
        "learn less.eddy --model multinomial-nb --out m.eddy",
        "forget m.eddy {some} --out n.eddy",
        "predict n.eddy {some} --keep visit",
    ],
    "run": ["run {data} --label bought --label-delay 2d --keep visit --out run " + DAILY],
    "join": [
        "run {data} --labels {labels} --label paid --id visit --label-timeout 2d --out run " + DAILY
    ],
    "monitor": [
        "profile {data} --segment phone --out p.eddy " + DAILY,
        "monitor p.eddy --out profiled",
        "monitor {data} --score risk --label bought --reference p.eddy --out watched " + DAILY,
    ],
    "explain": ["explain {data} --label 'bought = 1' {redact}"],
    "compare": ["compare {data} --by bought --features user.email,tags {redact}"],
    "pmi": ["pmi {data} --features tags {redact}"],
    "tune": [
        "tune {some} --label bought --model hashing --folds 2 --out m.eddy --report t.html {redact}"
    ],
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    paid = [{"visit": v["visit"], "time": v["time"], "paid": 1} for v in VISITS if v["bought"]]
    broken = [{"time": "never", "visit": "zqvisitsecret"}, "zqlinesecret"]
    named = {"data": VISITS + broken, "some": VISITS[:400], "labels": paid}
    return {name: write(rows, folder / f"{name}.jsonl") for name, rows in named.items()}


def play(command, lines, files, redact):
    return "".join(command(*shlex.split(line.format(redact=redact, **files))) for line in lines)


@pytest.mark.parametrize("script", SCRIPTS)
def test_hashes_stand_where_the_values_would(script, command, files, tmp_path):
    printed = play(command, SCRIPTS[script], files, f"--redact {REDACT}")
    assert not leaks(tmp_path, printed)
    written = b"".join(data for _, data in contents(tmp_path)) + printed.encode()
    assert any(hash_of(value).encode() in written for value in (BUYER, "zqtagsecret0"))


def test_the_search_finds_values_that_are_not_redacted(command, files, tmp_path):
    printed = play(command, [*SCRIPTS["model"][:2], *SCRIPTS["run"]], files, "")
    found = leaks(tmp_path, printed)
    assert found >= {"m.eddy", "p.parquet", "checkpoint.eddy", "report.html", "printed"}


def test_a_rehearsal_learns_from_hashes(command, files, tmp_path):
    words = ["--time", "time", "--window", "1d", "--features", "phone", "--repeats", 1]
    printed = command("rehearse", files["data"], *words, "--redact", "phone", "--out", "r")
    assert "category: phone" in printed
    assert not leaks(tmp_path, printed)


def test_labels_are_joined_on_a_redacted_id(files):
    options = {"time": "time", "labels": files["labels"], "label": "paid", "id": "visit"}
    result = eddyline.learn(files["data"], redact=REDACT, label_timeout="1d", **options)
    assert result.label_counts.matched == sum(visit["bought"] for visit in VISITS)


def test_a_tuned_model_hashes_its_rows_once(files):
    tuned = eddyline.tune(files["some"], label="bought", model="hashing", folds=2, redact=REDACT)
    assert tuned.model.predict(VISITS[:400]).tolist() == [
        int(visit["user"]["Email"] == BUYER) for visit in VISITS[:400]
    ]


def test_warnings_and_rows_set_aside_quote_nothing(caplog, tmp_path):
    phones = [str(visit["phone"]) for visit in VISITS[:300]]
    (path := tmp_path / "phones.csv").write_text("\n".join(["phone", *phones, "zqtyposecret"]))
    for redact in ((), ("phone",)):
        caplog.clear()
        list(open_source(path, Reading(redact=redact)).batches())
        assert ("zqtyposecret" in caplog.text) == (not redact)

    shifted = [VISITS[0], VISITS[1] | {"time": BUYER}]
    source = open_source(iter(shifted), Reading(time="time", redact=REDACT))
    source.live = True
    list(source.batches())
    assert [bad["message"] for bad in source.set_aside] == [""]
    assert "secret" not in caplog.text + str(source.set_aside)


def test_the_service_keeps_hashes_and_still_matches_labels(tmp_path, monkeypatch):
    model = eddyline.learn(VISITS, label="bought", time="time", redact=REDACT).model
    settings, events = ServiceSettings.of(model, id="visit"), VISITS[:50]
    events += [VISITS[50] | {"time": "3 Mar 2024", "note": "zqe\u0301secret", "tags": []}]
    service = Service(model, settings, tmp_path)
    told = service.predict(events[:-1]) + service.predict(events[-1:])
    counts = service.label([{"visit": e["visit"], "label": e["bought"]} for e in events])
    service.close()
    assert [answer["visit"] for answer in told] == [event["visit"] for event in events]
    assert [answer["probability"] for answer in told] == pytest.approx(
        model.predict_proba(events)[:, 1]
    )
    assert counts["matched"] == len(events)
    assert not leaks(tmp_path)
    monkeypatch.setenv(KEY_VARIABLE, OTHER_KEY)
    with pytest.raises(InputError, match="the key here is"):
        Service(model, settings, tmp_path)


def test_a_topic_leaves_no_value_in_the_checkpoint_or_set_aside():
    kafka = pytest.importorskip("confluent_kafka")
    from eddyline.sources.kafka.client import Client
    from eddyline.sources.kafka.source import KafkaSource, Position

    producer = kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
    [broker] = producer.list_topics("visits", timeout=10).brokers.values()
    for message in ['{"visit": "zqcutsecret', *map(json.dumps, VISITS[:250])]:
        producer.produce("visits", message, partition=0)
    producer.flush()
    client, position = Client(f"kafka://{broker.host}:{broker.port}/visits", None), Position()
    source = KafkaSource(client, "shop", position, Reading(time="time", redact=REDACT))
    first = next(source.batches()).to_pylist()[0]
    source.subscription.close()
    assert first["phone"] == hash_of(str(VISITS[0]["phone"]))
    assert len(source.set_aside) == 1
    assert "secret" not in str([position, source.set_aside, first])


def test_workers_hash_with_their_own_copy_of_the_key(tmp_path, monkeypatch):
    from tests.cluster.dask_cluster import dask_client

    parts = [write(VISITS[n * 200 : n * 200 + 200], tmp_path / f"{n}.jsonl") for n in range(2)]
    with dask_client(1) as client:
        shared = {"scheduler": client.scheduler.address, "features": "user.email", "redact": "user"}
        table = eddyline.explore(parts, **shared).table
        assert table.rows == 400
        assert f"user.Email={hash_of(BUYER, KEY)}" in table.attributes
        monkeypatch.setenv(KEY_VARIABLE, OTHER_KEY)
        with pytest.raises(InputError, match="on workers too"):
            eddyline.explore(parts, **shared)
