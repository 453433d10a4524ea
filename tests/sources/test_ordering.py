import tempfile

import numpy as np
import pyarrow as pa
import pytest

from eddyline.base.columns import as_text, concat
from eddyline.base.options import Reading
from eddyline.sources import open_source, ordering, source, streams


@pytest.mark.parametrize("run_bytes", [1 << 30, 10_000], ids=["one run", "many runs"])
def test_shuffled_files_come_out_as_their_stable_sort(
    run_bytes, write, read, monkeypatch, tmp_path
):
    monkeypatch.setattr(ordering, "RUN_BYTES", run_bytes)
    monkeypatch.setattr(ordering, "PIECE_BYTES", 0)
    monkeypatch.setattr(ordering, "MOST_RUNS", 4)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 4096)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    seconds = 1_700_000_000 + np.random.default_rng(0).integers(50, size=3000)
    codes = [str(row) if row < 1500 else f"c{row}" for row in range(3000)]
    lines = [f"{at},{code},\n" for at, code in zip(seconds[:2999], codes, strict=False)]
    paths = [
        write('at,"code; --",Empty\n' + "".join(lines)),
        write(f'{{"tags": ["a"], "code; --": "c2999", "at": {seconds[-1]}}}', "more.jsonl"),
    ]
    table, order = read(paths, time="at"), np.argsort(seconds, kind="stable")
    assert as_text(table["code; --"]).to_pylist() == [codes[row] for row in order]
    assert table["tags"].to_pylist() == [["a"] if row == 2999 else None for row in order]
    assert table["Empty"].null_count == 3000
    assert sorted(tmp_path.iterdir()) == paths


def test_a_sorted_file_is_not_sorted_again(write, read, monkeypatch):
    monkeypatch.delattr(source, "sort_by_time")
    path = write("at,n\n2024-01-01T00:30+01:00,1\n2023-12-31T23:30Z,2\n2024-01-01T00:00Z,3\n")
    assert read(path, time="at")["n"].to_pylist() == [1, 2, 3]


def test_input_order_is_kept_on_request_and_for_what_comes_once(read):
    events = [{"at": "2024-01-02", "n": 2}, {"at": "2024-01-01", "n": 1}]
    assert read(events, time="at", ordered=False)["n"].to_pylist() == [2, 1]
    assert read(iter(events), time="at")["n"].to_pylist() == [2, 1]


@pytest.mark.parametrize("most_runs", [256, 3])
def test_a_shuffle_on_disk_is_the_one_in_memory_whatever_the_batches(most_runs, monkeypatch):
    monkeypatch.setattr(ordering, "MOST_RUNS", most_runs)
    rows = pa.table({"n": np.arange(5000), "text": [f"t{n}" for n in range(5000)]})
    in_memory = concat(ordering.shuffle([rows], seed=3))
    monkeypatch.setattr(ordering, "RUN_BYTES", 10_000)
    monkeypatch.setattr(ordering, "PIECE_BYTES", 0)
    batches = (rows.slice(start, 70) for start in range(0, 5000, 70))
    assert concat(ordering.shuffle(batches, seed=3)) == in_memory
    assert in_memory.sort_by("n") == rows
    assert abs(np.corrcoef(in_memory["n"], np.arange(5000))[0, 1]) < 0.05
    assert concat(ordering.shuffle([rows], seed=4)) != in_memory
    assert list(ordering.shuffle([], seed=3)) == []


def test_the_first_stored_rows_can_be_passed_over_before_the_sort(write, small_blocks):
    rows = [f"{1_700_000_000 + n},{n}\n" for n in [*range(100), 102, 50, 101]]
    events = open_source(write("at,n\n,7\n" + "".join(rows)), Reading(time="at"))
    assert not events.in_time_order
    assert concat(events.in_stored_order().batches(["n"]))["n"].to_pylist()[-4:] == [
        99,
        102,
        50,
        101,
    ]
    events.pass_over(100)
    assert concat(events.batches())["n"].to_pylist() == [50, 101, 102]
    events.pass_over(103)
    assert list(events.batches()) == []
