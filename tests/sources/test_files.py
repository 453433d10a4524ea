import datetime
import re

import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from eddyline import InputError
from eddyline.base.columns import as_text, concat
from eddyline.base.format import file as eddy_file
from eddyline.sources import open_source
from eddyline.sources.sizes import BATCH_BYTES


def test_a_folder_a_glob_and_a_list_give_their_files_in_order(write, read, tmp_path, caplog):
    paths = [write(f"n\n{n}\n", f"logs [old]/part-{n}.csv") for n in (1, 2, 10)]
    for other in ("_SUCCESS", ".hidden.csv", "README.txt"):
        write("x", f"logs [old]/{other}")
    write("", "logs [old]/part-0.csv")
    for what in (tmp_path / "logs [old]", f"{tmp_path}/*/*.csv", paths):
        assert read(what)["n"].to_pylist() == [1, 2, 10]
    assert "part-0.csv is empty" in caplog.text
    assert open_source(paths).paths == paths


def test_later_files_may_change_format_case_order_and_columns(write, read):
    paths = [write("a,b\n1,x\n"), write('{"c": 5, "B ": "y", "A": 2}', "more.jsonl")]
    assert read(paths).to_pydict() == {"a": [1, 2], "b": ["x", "y"], "c": [None, 5]}


def test_the_folders_of_a_partitioned_table_are_columns(write, read, tmp_path):
    write("n\n1\n", "sales/shop=New%20York/year=2024/0.csv")
    write("n\n2\n", "sales/shop=__HIVE_DEFAULT_PARTITION__/year=2025/0.csv")
    assert read(tmp_path / "sales").to_pydict() == {
        "n": [1, 2],
        "shop": ["New York", None],
        "year": [2024, 2025],
    }


def test_plain_text_is_a_row_a_line(write, read):
    table = read(write('Hello, "world\r\n\r\n 12 \nlast', "book.txt"))
    assert table.to_pydict() == {"text": ['Hello, "world', "12", "last"]}


def test_a_workbook_reads_as_its_csv_export_would(tmp_path, read):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Sales")
    day = datetime.datetime(2024, 3, 25, 11, 30)
    for row in (
        [],
        ["Sales"],
        [],
        ["at", "id", "price"],
        [day, "007", 2.5],
        [],
        [day, "008", "N/A"],
    ):
        sheet.append(row)
    sheet.append(["Total", None, 2.5])
    book.save(tmp_path / "sales.xlsx")
    assert read(tmp_path / "sales.xlsx", time="at").to_pydict() == {
        "at": [day.replace(tzinfo=datetime.UTC)] * 2,
        "id": ["007", "008"],
        "price": [2.5, None],
    }


def test_parquet_gives_nested_columns_in_bounded_batches(tmp_path):
    rows = [{"user": {"id": n, "bio": "x" * 10_000}, "other": 1} for n in range(3000)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "users")
    source = open_source(tmp_path / "users")
    assert set(source.columns) == {"user.id", "user.bio", "other"}
    assert max(batch.nbytes for batch in source.batches()) < 1.1 * BATCH_BYTES
    assert concat(source.batches(["USER.id"])).to_pydict() == {"user.id": list(range(3000))}


def test_real_rows_mean_the_same_in_csv_and_in_parquet(real, read, tmp_path):
    table = pq.ParquetFile(real("online_retail/online_retail.parquet")).read().slice(0, 60_000)
    pq.write_table(table, tmp_path / "a.parquet")
    pyarrow.csv.write_csv(table, tmp_path / "a.csv")
    typed, text = (read(tmp_path / name, time="InvoiceDate") for name in ("a.parquet", "a.csv"))
    for name in table.schema.names:
        assert as_text(typed[name]) == as_text(text[name])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("event.csv", 'Did you mean "events.csv"?'),
        ("nowhere/a.csv", "No such file"),
        ("*.svm", "No file matches"),
        ("model.bin", "is a saved model or summary"),
        ("cut.parquet", "cut off, damaged or not Parquet"),
        ("cut.xlsx", "damaged, locked or not a workbook"),
        ("logs.zip", "needs unpacking"),
        ("pictures", "holds no CSV"),
    ],
)
def test_a_wrong_path_gets_a_clear_message(name, message, write, tmp_path):
    write("a\n1\n")
    write(eddy_file.encode({}, {}), "model.bin")
    write("PAR1 and no more", "cut.parquet")
    write("PK\3\4 and no more", "cut.xlsx")
    write("PK\3\4 and no more", "logs.zip")
    write("x", "pictures/a.png")
    with pytest.raises(InputError, match=re.escape(message)):
        open_source(tmp_path / name)
