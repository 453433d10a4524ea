import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import eddyline
from eddyline.base.errors import InputError
from eddyline.base.summary import load
from eddyline.loop.labels import pending as waiting
from eddyline.runtime.sinks import prediction_files
from tests.live.runs import OPTIONS, START, contents, predictions, records, results, visits, write

VISITS = visits()


pytestmark = pytest.mark.usefixtures("no_report")


def run(source, out, **options):
    return eddyline.run(source, out=out, **(OPTIONS | options))


def edited(table, row):
    prices = table["price"].to_numpy().copy()
    prices[row] += 1
    return table.set_column(3, "price", pa.array(prices))


def test_the_same_command_again_learns_nothing_and_writes_the_same(tmp_path, out, whole):
    file = write(VISITS, tmp_path / "a.csv")
    first = run(file, out).to_dict()
    assert first["model"]["bytes_beside"]["snapshot"] > 0
    (out / "model.eddy").unlink()
    assert run(file, out).to_dict() == first | {"new_rows": 0}
    assert results(out) == whole


@pytest.mark.parametrize(
    ("way", "cut"),
    [
        ("grown", 40),
        ("grown", 8500),
        ("glob", 3000),
        ("tomorrow", 3000),
        ("tomorrow", 8500),
        ("rotated", 5000),
        ("frames", 9999),
    ],
)
def test_more_rows_give_the_result_of_one_run(tmp_path, out, whole, way, cut):
    today, tomorrow = tmp_path / "day1.csv", tmp_path / "day2.csv"
    run(VISITS[:cut] if way == "frames" else write(VISITS[:cut], today), out)
    write(VISITS if way == "grown" else VISITS[cut:], today if way in "grown rotated" else tomorrow)
    source = {"glob": tmp_path / "day*.csv", "tomorrow": tomorrow, "frames": VISITS}.get(way, today)
    result = run(source, out)
    assert (result.record.rows, result.new_rows) == (len(VISITS), len(VISITS) - cut)
    assert results(out) == whole


def test_rows_are_recognised_under_another_name_and_format(tmp_path, out, whole):
    days = [write(VISITS[n : n + 4000], tmp_path / f"day{n}.csv") for n in (0, 4000, 8000)]
    run(days[0], out)
    run(days[:2], out)
    assert run(days[1:], out).new_rows == 4000  # the oldest file has been archived
    assert run(days[0], out).new_rows == 0
    assert run(write(VISITS, tmp_path / "all.parquet"), out).new_rows == 0
    assert results(out) == whole


def test_a_new_file_may_hold_stragglers_from_the_day_before(tmp_path, out):
    late = pc.equal(pc.bit_wise_and(VISITS["id"][:6000], 255), 0)
    run(write(VISITS[:6000].filter(pc.invert(late)), tmp_path / "day1.csv"), out)
    write(pa.concat_tables([VISITS[:6000].filter(late), VISITS[6000:]]), tmp_path / "day2.csv")
    record = run(tmp_path / "day*.csv", out).record
    assert record.rows == len(VISITS) and record.late_rows > 20


def test_a_run_folder_inside_the_folder_of_data_isn_t_read(tmp_path, out, whole):
    for day, rows in enumerate([VISITS[:5000], VISITS[5000:]]):
        write(rows, tmp_path / f"day{day}.csv")
        run(tmp_path, out)
    assert results(out) == whole


@pytest.mark.parametrize("options", [{"policy": "gated"}, {"label": "price"}])
def test_other_kinds_of_run_go_on_too(tmp_path, out, options):
    options = options | {"budget": "16KB"}
    tagged = VISITS.append_column("tags", [[["a", str(n % 7)] for n in range(len(VISITS))]])
    run(tagged, tmp_path / "whole", **options)
    run(tagged[:9500], out, **options)
    run(tagged, out, **options)
    assert results(out) == results(tmp_path / "whole")


def test_skipped_rows_are_counted_once(tmp_path, out):
    file = write(VISITS[:5000], tmp_path / "a.csv")
    for more in range(1, 4):
        file.write_text(file.read_text() + "ragged\n")
        assert run(file, out, budget="16KB").record.skipped_rows == more


@pytest.mark.parametrize("timed", [True, False])
def test_monitor_goes_on_too(tmp_path, out, timed):
    options = {"time": "at", "window": "1h", "reference": "8h"} if timed else {"ignore": "at"}
    eddyline.monitor(VISITS, out=tmp_path / "whole", **options)
    for day, rows in enumerate([VISITS[:2000], VISITS[2000:7100], VISITS[7100:]]):
        result = eddyline.monitor(write(rows, tmp_path / f"{day}.csv"), out=out, **options)
    assert result.incidents and results(out) == results(tmp_path / "whole")


def test_labels_that_wait_on_disk_survive(tmp_path, out, monkeypatch):
    monkeypatch.setattr(waiting, "IN_MEMORY", 1000)
    run(VISITS, tmp_path / "whole", label_delay="20h", budget="16KB")
    run(VISITS[:7000], out, label_delay="20h", budget="16KB")
    assert any(out.glob("waiting/*.arrow"))
    run(VISITS[7000:], out, label_delay="20h", budget="16KB")
    assert results(out) == results(tmp_path / "whole")
    assert {path.name for path in out.glob("waiting/*")} == load(
        out / "checkpoint.eddy"
    ).waiting_files


def test_a_log_may_grow_by_rows_that_are_a_little_late(tmp_path, out):
    order = np.arange(len(VISITS))
    order[[5998, 6003, 8990, 9001]] = order[[6003, 5998, 9001, 8990]]
    for rows in (6000, 9000, 9000, 9002, 12_000):
        record = run(
            write(VISITS.take(order[:rows]), tmp_path / "log.csv"), out, budget="16KB"
        ).record
        assert record.rows == rows
    assert sorted(predictions(out)["at"].cast(pa.int64()).to_numpy() // 10**6) == (
        VISITS["at"].to_pylist()
    )


@pytest.mark.parametrize("columns", [["page", "price", "bought"], ["page", "bought"]])
def test_without_times_a_corrected_copy_is_refused_and_other_rows_are_not(tmp_path, out, columns):
    table, options = VISITS.select(columns), {"label": "bought", "out": out, "budget": "16KB"}
    eddyline.run(write(table[:500], tmp_path / "a.csv"), **options)
    corrected = pa.concat_tables([table[:7], table[700:701], table[8:500]])
    assert corrected != table[:500]
    with pytest.raises(InputError, match="corrected copy"):
        eddyline.run(write(corrected, tmp_path / "b.csv"), **options)
    assert eddyline.run(write(table[500:1000], tmp_path / "c.csv"), **options).new_rows == 500


def test_a_frozen_model_that_starts_in_the_afternoon_never_changes(out):
    model = eddyline.learn(VISITS[:5000], label="bought", time="at", budget="16KB").model
    result = eddyline.run(VISITS[5000:], from_=model, policy="frozen", out=out, window="1d")
    expected = model.predict_proba(VISITS[5000:])
    np.testing.assert_array_equal(result.model.predict_proba(VISITS[5000:]), expected)
    np.testing.assert_array_equal(predictions(out)["probability"], expected[:, 1])


def test_what_is_alerted_on_may_change_on_the_way(out):
    run(VISITS[:5000], out, budget="16KB")
    options = {"sensitivity": "low", "metric": "auc", "threshold": 0.4, "rule": "price < 70"}
    record = run(VISITS, out, budget="16KB", **options).record
    assert record.metric == "auc" and record.assessment.threshold == 0.4
    assert any("price < 70" in s.detail for incident in record.incidents for s in incident.signals)


def broken(path):
    write(VISITS, path)
    path.write_text(path.read_text() + '1,2,"never closed,3,1\n')


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda path: write(edited(VISITS, 0), path), {}, "edited"),
        (lambda path: write(edited(VISITS, 7000), path), {}, "edited"),
        (lambda path: write(VISITS[:5000], path), {}, "ends before"),
        (None, {"label_delay": "3h"}, 'it has `label_delay="2h"`, and this has `label_delay="3h"`'),
        (None, {"budget": "8KB"}, 'it has `budget="16KB"`'),
        (None, {"label": "bougth", "restart": True}, "No column"),
        (None, {"label": "price > 500", "restart": True}, "only one class"),
        (lambda path: path.write_text(""), {}, "is empty"),
        (lambda path: path.unlink(), {}, "No such file"),
        (broken, {}, "never closed"),
    ],
)
def test_a_refusal_leaves_the_folder_as_it_was(tmp_path, out, change, options, message):
    file = write(VISITS[:9000], tmp_path / "a.csv")
    run(file, out, budget="16KB")
    before = contents(out)
    if change:
        change(file)
    with pytest.raises(InputError, match=message):
        run(file, out, **{"budget": "16KB"} | options)
    assert contents(out) == before


def test_a_fault_after_checkpoints_is_undone(out, whole):
    def cut_off():
        yield from (edited(VISITS, 9500)[n : n + 1000] for n in (9000, 10_000))
        raise InputError("cut off")

    run(VISITS[:9000], out)
    before = contents(out)
    with pytest.raises(InputError, match="cut off"):
        run(cut_off(), out, checkpoint_every="0s")
    assert contents(out) == before
    run(VISITS[9000:], out)
    assert results(out) == whole


@pytest.mark.parametrize(
    ("rows", "message"), [(VISITS[8000:], "mixes rows"), (visits(500, seed=1), "all older")]
)
def test_an_overlapping_or_older_file_is_refused(out, rows, message):
    run(VISITS[:9000], out)
    with pytest.raises(InputError, match=f"{message}.*`restart=True`"):
        run(rows, out)


def test_a_failed_first_command_leaves_no_folder(out):
    with pytest.raises(InputError, match="only one class"):
        run(VISITS, out, label="price > 500", checkpoint_every="0s")
    assert not out.exists()


def test_restart_starts_afresh_even_from_a_damaged_checkpoint(out, whole):
    run(visits(6000, seed=1), out, budget="8KB")
    (out / "notes.txt").write_text("mine")
    (out / "checkpoint.eddy").write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"damaged.*`restart=True`"):
        run(VISITS, out)
    run(VISITS, out, restart=True)
    assert results(out) == whole and (out / "notes.txt").read_text() == "mine"


def test_the_folder_records_the_options(tmp_path, out):
    file = write(VISITS[:500], tmp_path / "a.csv")
    run(file, out, keep="id", seed=0)
    recorded = json.loads((out / "options.json").read_text())
    assert recorded["source"] == [str(file)]
    assert recorded["options"] == OPTIONS | {"keep": ["id"], "policy": "online"}


def test_retention_bounds_windows_incidents_and_predictions(out, monkeypatch):
    monkeypatch.setattr(prediction_files, "FILE_ROWS", 1000)
    stream = pa.concat_tables([VISITS, visits(24_000)[12_000:].slice(4001)])
    stream = stream.set_column(1, "at", pa.array(START + 12 * np.arange(len(stream))))
    result = run(stream, out, retention="6h")
    assert len(pq.read_table(out / "windows.parquet")) == 7
    assert 1800 <= len(predictions(out)) <= 3100
    assert all(i.end is None or i.end > result.record.kept_from for i in result.incidents)
    loop = load(out / "checkpoint.eddy").loop
    assert len(result.incidents) < len(loop.watch.incidents)
    assert len(records(out / "incidents.jsonl")) == len(result.incidents)
    assert len(loop.history.table()) == 6
