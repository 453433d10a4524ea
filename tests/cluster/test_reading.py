"""Workers who read for one learner, against that learner alone."""

import gzip
import json
import logging

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import eddyline
from eddyline import InputError
from eddyline.base.options import Reading
from eddyline.cluster.team import Cluster
from eddyline.features.view import ColumnView
from eddyline.sources import open_source
from eddyline.sources.scan import Scan

FEATURES = "country,device,source,page,pages,seconds"
DELAYED = {"label": "bought", "features": FEATURES, "time": "time", "label_time": "known_at"}


@pytest.fixture(scope="module")
def csv(clicks, tmp_path_factory):
    pyarrow.csv.write_csv(clicks, path := tmp_path_factory.mktemp("csv") / "clicks.csv")
    return path


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("eddyline.sources.streams.BLOCK_BYTES", 256 << 10)


@pytest.fixture
def read_here(monkeypatch):
    """The pieces that this process reads itself."""
    pieces, read = [], Scan.read
    monkeypatch.setattr(Scan, "read", lambda scan, piece: pieces.append(piece) or read(scan, piece))
    return pieces


def read(path, caplog, cluster, **reading):
    caplog.clear()
    source = open_source(path, Reading(**reading))
    with caplog.at_level(logging.WARNING, "eddyline"), Cluster(**cluster).reading(source):
        tables = [table.to_pydict() for table in source.batches()]
    return tables, source.rows, source.skipped_rows, caplog.messages


def write_lines(path, lines):
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize(
    "options", [DELAYED, {"label": "bought", "label_delay": "500", "ignore": "time,known_at"}]
)
def test_learn_with_late_labels_gives_the_same_model(csv, here, options):
    one, many = (eddyline.learn(csv, **options, **cluster) for cluster in ({}, here))
    assert many.progressive == one.progressive
    assert many.model.to_bytes() == one.model.to_bytes()


def outcome(result):
    """All that a run decided and wrote."""
    folder = result.out
    predictions = pq.read_table(folder / "predictions")
    kept = (folder / name for name in ("model.eddy", "incidents.jsonl"))
    return predictions, result.windows.to_pylist(), [path.read_bytes() for path in kept]


def test_run_predicts_decides_and_retrains_the_same(csv, here, tmp_path, read_here):
    options = DELAYED | {"policy": "gated", "segment": "device"}
    one = eddyline.run(csv, out=tmp_path / "one", **options)
    alone = len(read_here)
    many = eddyline.run(csv, out=tmp_path / "many", **options, **here)
    assert any(incident.retrained_at for incident in one.incidents)
    assert outcome(many) == outcome(one)
    assert len(read_here) - alone <= 2 < alone / 10


def test_a_run_with_labels_apart_goes_on_with_workers_or_without(clicks, here, tmp_path):
    pq.write_table(clicks.select(["visit", "bought"]), labels := tmp_path / "labels.parquet")
    options = {"label": "bought", "labels": labels, "id": "visit", "time": "time"}
    events = clicks.drop_columns(["bought", "known_at"])
    for number, cluster in enumerate([here, {}, here]):
        pyarrow.csv.write_csv(
            events[number * 12_000 :][:12_000], path := tmp_path / f"{number}.csv"
        )
        one = eddyline.run(path, out=tmp_path / "one", **options)
        many = eddyline.run(path, out=tmp_path / "many", **options, **cluster)
    assert outcome(many) == outcome(one)


def test_dask_s_workers_read_for_one_learner_too(parquet, two):
    one, many = (eddyline.learn(parquet, **DELAYED, **cluster) for cluster in ({}, two))
    assert many.model.to_bytes() == one.model.to_bytes()


def test_batches_come_with_what_was_asked_of_earlier_ones(csv, here, read_here):
    source = open_source(csv)
    came_read = []
    with Cluster(**here).reading(source) as view_of:
        for view in map(view_of, source.batches()):
            came_read.append(bool(view._kept))
            assert (view.hashes("page") == ColumnView(view.table).hashes("page")).all()
    assert len(read_here) == 1
    assert len(came_read) > 30 and all(came_read[12:])


def test_no_more_than_a_few_pieces_are_read_ahead(csv, here, workers, monkeypatch):
    sent, submit = [], workers.submit
    monkeypatch.setattr(workers, "submit", lambda *call: sent.append(1) or submit(*call))
    source = open_source(csv)
    with Cluster(**here).reading(source):
        leads = [len(sent) - taken for taken, _ in enumerate(source.batches())]
    assert len(sent) > 30 and max(leads) <= 8


def test_what_a_later_piece_settles_holds_for_those_after_it(tmp_path, here, caplog):
    """Only a late cell shows the decimal comma, and only later dates that the day comes first."""
    prices = ["7"] * 50_000 + ["2,5"] + ["1,200"] * 80_000
    days = ["01/01/2024"] * 30_000 + ["01/02/2024"] * 60_000 + ["13/02/2024"] * 40_001
    path = write_lines(
        tmp_path / "a.csv", ["at;price", *map(";".join, zip(days, prices, strict=True))]
    )
    one, many = (read(path, caplog, cluster, time="at") for cluster in ({}, here))
    assert many == one
    assert many[0][-1]["price"][-1] == 1.2


def test_bad_rows_are_counted_and_placed_alike(tmp_path, here, caplog, read_here):
    lines = [f"{1_700_000_000 + n},{'x' * 40}" for n in range(100_000)]
    lines[20_000::8000] = [",untimed", "1,too,many"] * 5
    path = write_lines(tmp_path / "a.csv", ["at,page", *lines])
    one = read(path, caplog, {}, time="at")
    alone = len(read_here)
    assert read(path, caplog, here, time="at") == one
    assert one[2] == 10 and "row 20,001 of a.csv has no time" in one[3][0]
    assert len(read_here) - alone < alone / 3


def test_an_error_in_a_later_piece_is_the_same(tmp_path, here, caplog):
    lines = ["a,b,c", *["1,2,3"] * 200_000, "b,c,a", "1,2,3"]
    with pytest.raises(InputError, match=r"Line 200,002 of a\.csv is its header again"):
        read(write_lines(tmp_path / "a.csv", lines), caplog, here)


def test_compressed_json_out_of_order_with_a_late_key(tmp_path, here, caplog):
    records = [{"at": 1_700_000_000 + n * 7919 % 40_000, "n": n} for n in range(40_000)]
    records[30_000]["tip"] = 1.5
    path = tmp_path / "a.jsonl.gz"
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode(), 1))
    assert read(path, caplog, here, time="at") == read(path, caplog, {}, time="at")


def test_values_to_redact_and_frames_stay_in_this_process(csv, here, caplog, monkeypatch):
    monkeypatch.setenv("EDDYLINE_REDACT_KEY", "a key that is long enough for anyone")
    monkeypatch.setattr(Cluster, "_workers", None)
    assert "must be redacted" in read(csv, caplog, here, redact="page")[3][0]
    assert "only files" in read(pa.table({"a": [1]}), caplog, here)[3][0]
