import datetime
import json
import struct

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from eddyline import InputError
from eddyline.base.columns import concat
from eddyline.sources import open_source, sizes

deltalake = pytest.importorskip("deltalake")

DAY = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)


def test_a_table_gives_its_current_rows_however_it_is_named(tmp_path, read):
    folder = tmp_path / "my lake" / "sales"
    rows = pa.table({"n": range(6), "shop": ["a b", "c/%", None] * 2, "day": [DAY.date()] * 6})
    deltalake.write_deltalake(folder, rows, partition_by=["shop", "day"])
    deltalake.DeltaTable(folder).delete("n = 1")
    later = rows[:1].append_column("note", [["new"]])
    deltalake.write_deltalake(folder, later, mode="append", schema_mode="merge")
    listed = sorted(folder.glob("shop=*/*/*.parquet"))
    for what in (folder, folder.parent, folder / "*/*/*.parquet", folder / "*", listed):
        assert set(open_source(what).columns) == {"n", "note", "shop", "day"}
        table = read(what).sort_by("n")
        assert table["n"].to_pylist() == [0, 0, 2, 3, 4, 5]
        assert table["shop"].to_pylist() == ["a b", "a b", None, "a b", "c/%", None]
        assert table["day"].to_pylist() == [DAY] * 6
    parts = open_source(folder).split(3)
    assert sum(len(batch) for part in parts for batch in part.batches(["shop"])) == 6


def z85(data):
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    words = struct.unpack(f">{len(data) // 4}I", data)
    return "".join(digits[word // 85**power % 85] for word in words for power in range(4, -1, -1))


def test_deletion_vectors_and_renamed_columns_are_followed(tmp_path, monkeypatch):
    """The library doesn't write these, so the log is made by hand from the protocol."""
    monkeypatch.setattr(sizes, "BATCH_ROWS", 3)
    folder = tmp_path / "my table"
    (folder / "_delta_log").mkdir(parents=True)
    pq.write_table(pa.table({"col-1": range(8), "dropped": range(8)}), folder / "a.parquet")
    # A portable Roaring bitmap with one array of two values: rows 1 and 4.
    bitmap = struct.pack("<IQIIIHHIHH", 1681511377, 1, 0, 12346, 1, 0, 1, 16, 1, 4)
    mapping = {"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"}
    column = {"name": "n", "type": "long", "nullable": True, "metadata": mapping}
    features = ["deletionVectors", "columnMapping"]
    actions = {
        "protocol": {
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": features,
            "writerFeatures": features,
        },
        "metaData": {
            "id": "1",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps({"type": "struct", "fields": [column]}),
            "partitionColumns": [],
            "configuration": {"delta.columnMapping.mode": "name"},
        },
        "add": {
            "path": "a.parquet",
            "partitionValues": {},
            "size": (folder / "a.parquet").stat().st_size,
            "modificationTime": 1,
            "dataChange": True,
            "stats": '{"numRecords": 8}',
            "deletionVector": {
                "storageType": "i",
                "pathOrInlineDv": z85(bitmap),
                "sizeInBytes": len(bitmap),
                "cardinality": 2,
            },
        },
    }
    log = "\n".join(json.dumps({name: action}) for name, action in actions.items())
    (folder / "_delta_log" / f"{0:020}.json").write_text(log)
    assert concat(open_source(folder).batches()).to_pydict() == {"n": [0, 2, 3, 5, 6, 7]}


def test_a_damaged_log_gets_a_clear_message(write, tmp_path):
    write("{", f"_delta_log/{0:020}.json")
    with pytest.raises(InputError, match=r"Can't read .*_delta_log"):
        open_source(tmp_path)
