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


def test_a_glob_over_a_partitioned_table_gives_the_folders_columns(write, read, tmp_path):
    paths = [write(f"n\n{n}\n", f"run=7/hv/year={2024 + n}/0.csv") for n in (0, 1)]
    for marker in ("_SUCCESS", "year=2024/_SUCCESS", "_temporary/0.csv"):
        write("x", f"run=7/hv/{marker}")
    patterns = [tmp_path / "run=7/hv" / end for end in ("*/*.csv", "*/*", "*", "**", "year=*")]
    for what in (*patterns, paths):
        assert read(what).to_pydict() == {"n": [0, 1], "year": [2024, 2025]}


@pytest.mark.parametrize(
    ("later", "message"),
    [
        ("x,city,target\n3,Rome,1\n", 'b.csv has no column "y", but has a new one, "target"'),
        ("3,Rome,1\n4,Oslo,0\n", "b.csv has none of the columns of the first file"),
        ("low,Rome,yes\nhigh,Oslo,no\n", "b.csv has none of the columns of the first file"),
    ],
)
def test_a_later_file_that_would_lose_its_labels_is_refused_by_name(later, message, write):
    source = open_source([write("x,city,y\n1,Oslo,0\n", "a.csv"), write(later, "b.csv")])
    source.expect("y")
    with pytest.raises(InputError, match=message):
        list(source.batches())


def test_later_files_that_lack_a_column_in_use_are_named(write, caplog):
    later = [write("x,town\n3,Rome\n", f"b{n}.csv") for n in range(5)]
    source = open_source([write("x,city\n1,Oslo\n", "a.csv"), *later])
    list(source.batches(["x"]))
    assert not caplog.messages
    list(source.batches())
    assert 'b0.csv has no column "city"' in caplog.messages[0]
    assert caplog.messages[3:] == ["In all, 5 files lack a column that the first has."]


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


def test_a_hidden_sheet_is_passed_over(tmp_path, read):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("Sales")):
        sheet.append(["title"])
        sheet.append([sheet.title])
    book.active.sheet_state = "hidden"
    book.save(tmp_path / "sales.xlsx")
    assert read(tmp_path / "sales.xlsx").to_pydict() == {"title": ["Sales"]}


def test_a_sheet_of_notes_before_the_table_is_passed_over(tmp_path, read):
    book = openpyxl.Workbook()
    for line in ("Exported on Monday", "Amounts are in euros"):
        book.active.append([line])
    sheet = book.create_sheet("Sales")
    for row in (["a", "b"], [1, 2]):
        sheet.append(row)
    book.save(tmp_path / "sales.xlsx")
    assert read(tmp_path / "sales.xlsx").to_pydict() == {"a": [1], "b": [2]}


def test_a_far_stray_cell_is_refused_and_far_formatting_is_not(tmp_path, read):
    book = openpyxl.Workbook()
    book.active.append(["a", "b"])
    book.active.append([1, 2])
    book.active["XFD1048576"].number_format = "0.00"
    book.save(tmp_path / "sales.xlsx")
    assert len(read(tmp_path / "sales.xlsx")) == 1
    book.active["Z1048576"] = "x"
    book.save(tmp_path / "sales.xlsx")
    with pytest.raises(InputError, match="column Z and row 1,048,576"):
        read(tmp_path / "sales.xlsx")


def test_sparks_placeholder_date_is_missing(tmp_path, read):
    days = [datetime.datetime(*day, tzinfo=datetime.UTC) for day in [(2300, 1, 1), (9999, 12, 31)]]
    path = tmp_path / "spark.parquet"
    pq.write_table(pa.table({"end": days}), path, use_deprecated_int96_timestamps=True)
    for options in ({}, {"time": "end", "ordered": False}):
        assert read(path, **options)["end"].to_pylist() == [days[0], None]


def test_parquet_that_repeats_a_long_text_comes_in_bounded_batches_or_is_refused(tmp_path):
    def repeating(rows):
        text = pa.DictionaryArray.from_arrays([0] * 300 + [1] * rows, ["a", "x" * 1_000_000])
        path = tmp_path / "repeats.parquet"
        pq.write_table(pa.table({"text": text}), path, compression="zstd", store_schema=False)
        return open_source(path).batches()

    assert [len(batch) for batch in repeating(20)] == [308, 8, 4]
    with pytest.raises(InputError, match="The limit is 100,000 times"):
        next(repeating(5000))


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
    write(b"".join(eddy_file.encode({}, {})), "model.bin")
    write("PAR1 and no more", "cut.parquet")
    write("PK\3\4 and no more", "cut.xlsx")
    write("PK\3\4 and no more", "logs.zip")
    write("x", "pictures/a.png")
    with pytest.raises(InputError, match=re.escape(message)):
        open_source(tmp_path / name)
