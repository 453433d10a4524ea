import logging
import os
import socket

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import eddyline
from eddyline.base.errors import InputError
from eddyline.base.progress import listener
from eddyline.cli.app import execute
from eddyline.cluster import remote
from eddyline.sources import open_source

psutil = pytest.importorskip("psutil")


def test_parts_hold_every_row_once_in_order_and_are_about_equal(parquet, clicks):
    parts = [pa.concat_tables(part.batches(["visit"])) for part in open_source(parquet).split(8)]
    assert pa.concat_tables(parts)["visit"].equals(clicks["visit"])
    assert len(parts) == 8
    assert max(map(len, parts)) - min(map(len, parts)) <= 2 * 3001


def test_the_row_groups_of_a_partitioned_file_keep_its_folder_column(clicks, tmp_path):
    (tmp_path / "shop=north").mkdir()
    pq.write_table(clicks[:100], tmp_path / "shop=north" / "0.parquet", row_group_size=50)
    parts = open_source(tmp_path).split(2)
    assert [next(part.batches())["shop"].to_pylist() for part in parts] == [["north"] * 50] * 2


def test_what_cant_be_split_is_read_by_one_process_and_says_so(clicks, csv_files, caplog):
    for source in (csv_files(clicks[:500]), clicks[:500]):
        caplog.clear()
        with caplog.at_level(logging.WARNING, "eddyline"):
            assert eddyline.explore(source, workers=2).table.rows == 500
        assert "so one process reads it" in caplog.text


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            "monitor {} --label bought --labels {} --id visit --time time --workers 2",
            "another part",
        ),
        ("explore table.eddy --workers 0", "from 1 to"),
        ("profile {} --out p.eddy --workers 2 --scheduler 127.0.0.1:9", "only one"),
    ],
)
def test_what_workers_would_get_wrong_is_refused(parquet, capsys, line, cause):
    assert execute([word.format(parquet) for word in line.split()]) == 2
    assert cause in capsys.readouterr().err


def test_an_absent_scheduler_is_named(parquet, monkeypatch):
    monkeypatch.setattr(remote, "PATIENCE", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        eddyline.explore(parquet, scheduler=address)


def test_a_workers_error_is_one_message(clicks, csv_files, two, capsys):
    folder = csv_files(clicks[:5000])
    (folder / "part-1.parquet").write_bytes(b"PAR1 and no more")
    assert execute(["explore", str(folder), "--scheduler", two["scheduler"]]) == 2
    assert "part-1.parquet is cut off" in capsys.readouterr().err


def test_a_worker_killed_midway_changes_nothing(parquet, client, two):
    def learn():
        return eddyline.learn(parquet, label="bought", ignore="known_at", **two)

    def kill_one(activity, rows, share):
        if activity == "Learning" and share > 0.3 and victims:
            psutil.Process(victims.pop()).kill()

    expected, victims = learn(), [min(client.run(os.getpid).values())]
    token = listener.set(kill_one)
    try:
        result = learn()
    finally:
        listener.reset(token)
    client.wait_for_workers(2)
    assert not victims
    assert result.progressive == expected.progressive
    assert result.model.to_bytes() == expected.model.to_bytes()
