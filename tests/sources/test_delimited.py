import bz2
import csv
import gzip
import io
import json
import random
import re

import pyarrow as pa
import pytest

from eddyline import InputError
from eddyline.base.columns import concat
from eddyline.sources import open_source, streams
from eddyline.sources.inputs import MAX_COLUMNS, MAX_LINE_BYTES

CLEAN = 'city,price,count\n"Köln, Süd",1234.5,1200\nOslo,-2.75,3\nNice,,45000\n'
TABS = "city\tprice\tcount\nKöln, Süd\t1234.5\t1200\nOslo\t-2.75\t3\nNice\t\t45000\n"
ROWS = {
    "city": ["Köln, Süd", "Oslo", "Nice"],
    "price": [1234.5, -2.75, None],
    "count": [1200, 3, 45000],
}
SAVED_AS = {
    "clean": CLEAN,
    "decimal commas": "city;price;count\nKöln, Süd;1234,5;1200\nOslo;-2,75;3\nNice;;45000\n",
    "thousands points": "city;price;count\nKöln, Süd;1.234,5;1.200\nOslo;-2,75;3\nNice;;45.000\n",
    "thousands commas": CLEAN.replace("1234.5,1200", '"1,234.5","1,200"'),
    "accounts": CLEAN.replace("-2.75", "($2.75)").replace("1234.5", '"$1,234.50"'),
    "tabs": TABS,
    "bars": TABS.replace("\t", "|"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": TABS.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "loose accents": CLEAN.replace("ö", "o\u0308"),
    "no-break space": CLEAN.replace(" ", "\xa0"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank rows": "\n" + CLEAN.replace("Oslo", "\n  \n,,\n, ,\nOslo") + ",,\n\n",
    "title": "Sales, by city\n\n" + CLEAN,
    "padded title": "Sales,,\nExported,2024-05-01,\n,,\n" + CLEAN,
    "group names": "Where,Figures,\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "spaces": 'city , price , count \n "Köln, Süd" , 1234.5 , 1200\n Oslo , -2.75, 3\nNice, ,45000',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "bzip2": bz2.compress(CLEAN.encode()),
    "bzip2 at level 1": bz2.compress(CLEAN.encode(), 1),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(way, write, read, caplog):
    assert read(write(SAVED_AS[way])).to_pydict() == ROWS
    assert "WARNING" not in caplog.text


def test_a_tab_separated_txt_file_is_a_table(write, read):
    assert read(write(TABS.encode("utf-16"), "events.txt")).to_pydict() == ROWS


def test_csv_spectrum_reads_to_its_expected_json(real):
    paths = sorted(real("csv_spectrum/csvs").iterdir())
    assert len(paths) == 11
    for path in paths:
        source = open_source(path)
        expected = json.loads(real(f"csv_spectrum/json/{path.stem}.json").read_bytes())
        assert concat(source.batches(verbatim=source.columns)).to_pylist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_quoted_cells_survive_being_cut_into_blocks(seed, write, small_blocks):
    draw = random.Random(seed)
    rows = [
        [str(row), *("".join(draw.choices('ab",\né', k=draw.randrange(12))) for _ in "bc")]
        for row in range(300)
    ]
    text = io.StringIO()
    csv.writer(text).writerows([["a", "b", "c"], *rows])
    table = concat(open_source(write(text.getvalue())).batches(verbatim=["a", "b", "c"]))
    assert [list(row.values()) for row in table.to_pylist()] == rows


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (",a\n0,x\n1,y\n", {"column1": [0, 1], "a": ["x", "y"]}),
        ("a,a\n1,2\n", {"a": [1], "a_2": [2]}),
        ("a,,c\nx,y,z\n", {"a": ["x"], "column2": ["y"], "c": ["z"]}),
        ("a,,c\nx,y,NA\nx,y,5\n", {"a": [*"xx"], "column2": [*"yy"], "c": [None, 5]}),
        ("0,1\n5,2\n0,1\n", {"0": [5, 0], "1": [2, 1]}),
        ("5.1,3.5,x\n4.9,3,y\n", {"column1": [5.1, 4.9], "column2": [3.5, 3], "column3": [*"xy"]}),
        ("price\n1,5\n2,25\n", {"price": [1.5, 2.25]}),
        ("url\na;b\nc\nd\ne|f\ng|h\n", {"url": ["a;b", "c", "d", "e|f", "g|h"]}),
        ("id,tags\n1,a|b|c\n2,d|e|f\n", {"id": [1, 2], "tags": ["a|b|c", "d|e|f"]}),
        ('a,b\n5" pipe,1\n6" pipe,2\n', {"a": ['5" pipe', '6" pipe'], "b": [1, 2]}),
        ("a,b\n=1+1,</script>\n", {"a": ["=1+1"], "b": ["</script>"]}),
    ],
)
def test_unusual_tables_lose_nothing(text, columns, write, read):
    assert read(write(text)).to_pydict() == columns


@pytest.mark.parametrize(
    ("second", "rows"), [("UTC,,-,$,", 20), (",,pcs,EUR,-", 20), ("soon,shop 1,many,,", 21)]
)
def test_a_row_of_units_belongs_to_the_header(second, rows, write, read):
    assert len(read(write(sales(20).replace("\n", f"\n{second}\n", 1)))) == rows


@pytest.mark.parametrize("first", [3, 10, 18, 19])
def test_separators_may_end_only_some_of_the_rows(write, read, caplog, first):
    lines = [f'{row},"x, y\n{row}"' for row in range(20)]
    expected = read(write("\n".join(["a,b", *lines])))
    lines[first:] = [f"{line}," for line in lines[first:]]
    assert read(write("\r\n".join(["a,b", *lines]))) == expected
    assert not caplog.messages


def test_one_row_with_a_separator_too_many_is_not_guessed_at(write, read, caplog):
    assert len(read(write("a,b,c\n1,x,\n2,y,z,\n3,x,z\n4,x,z\n"))) == 3
    assert "has 4 cells, not 3" in caplog.text


def test_ragged_rows_are_counted_and_placed(write, caplog, small_blocks):
    lines = ["a,b", *(f"{row},x" for row in range(400))]
    lines[2], lines[300] = "1,x,extra", "299"
    source = open_source(write("\n".join(lines)))
    assert len(concat(source.batches())) == source.rows == 398
    assert source.skipped_rows == 2
    assert caplog.messages == [
        "Skipped 2 rows: line 3 of events.csv has 3 cells, not 2; "
        "line 301 of events.csv has 1 cell, not 2."
    ]


def test_valid_utf8_is_read_as_utf8_however_odd_it_looks(write, read):
    rows = [f"R${n}.00,{'São Paulo' if n == 200 else 'Rio'}\n" for n in range(400)]
    assert read(write("price,city\n" + "".join(rows)))["city"][200].as_py() == "São Paulo"
    draw = random.Random(0)
    for _ in range(30):
        line = "".join(draw.choices([*"$#\x01~éÃ£Ω日€", "charset=latin1"], k=20)) + "é"
        assert read(write(line, "lines.txt"))["text"].to_pylist() == [line]


@pytest.mark.parametrize(
    "again",
    [
        "city,price,count",
        "\ufeffcity,price,count",
        '\ufeff"city","price","count"',
        "CITY, Price,Count",
    ],
)
@pytest.mark.parametrize("columns", [None, ["count"]])
def test_a_header_where_files_were_joined_is_skipped_and_reported(again, columns, write, caplog):
    source = open_source(write(CLEAN.replace("Nice", f"{again}\r\nNice")))
    assert concat(source.batches(columns))["count"].to_pylist() == ROWS["count"]
    assert caplog.messages == ["Skipped 1 row: line 4 of events.csv repeats the header."]


def test_a_row_that_only_partly_resembles_the_header_is_data(write):
    source = open_source(write("city,note\ncity,x\n,y\n"))
    assert concat(source.batches(["city"]))["city"].to_pylist() == ["city", None]


def test_joined_files_whose_columns_differ_in_order_are_refused(write, read):
    with pytest.raises(InputError, match=r"Line 5 of events\.csv is its header again"):
        read(write(CLEAN + "price,city,count\n2.5,Rome,1\n"))


def sales(rows):
    lines = (
        f"2024-01-{1 + n % 28:02},shop {n % 7},{n % 3},{450 + n % 100},{n % 2}\n"
        for n in range(rows)
    )
    return "day,shop,items,amount,y\n" + "".join(lines)


@pytest.mark.parametrize("rows", [20, 1000])
@pytest.mark.parametrize(
    "footer",
    [
        "Total,,,9190,",
        ",,,3999999,",
        ",,,3999999,\n,,,,\n",
        "Sum,,,9190,",
        "Sum,0,19,9190,10",
        ",Gesamt,,9190,",
        ",,1000000,3999999,5000",
        "Grand Total,,,9190,\nAverage,,,459.5,\n\nExported by the shop,,,,",
    ],
)
def test_rows_of_totals_are_skipped_and_reported(footer, rows, write, read, caplog, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", len(sales(rows)))  # the footer is a block alone
    assert read(write(sales(rows) + footer)) == read(write(sales(rows), "clean.csv"))
    assert f"line {rows + 2:,} of events.csv is a row of totals" in caplog.text


@pytest.mark.parametrize(
    "last",
    [
        ",,,505,",
        "2024-02-01,shop 1,1,3999999,",
        "2024-02-01,Total,1,500,0",
        ",,,3999999,\n2024-02-01,shop 1,1,500,0",
    ],
)
def test_a_last_row_that_is_only_unusual_is_data(last, write, read, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", len(sales(50)) + 12)
    assert len(read(write(sales(50) + last))) == 50 + len(last.splitlines())


@pytest.mark.parametrize("block", [30, 1 << 20])
def test_a_spreadsheets_subtotals_are_skipped(block, write, read, caplog, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block)
    groups = [[f"{zone},p{n},{n}\n" for n in range(4)] for zone in ("North", "South", "West")]
    clean = "".join(line for group in groups for line in group)
    report = "".join(f"{''.join(rows)}{rows[0].split(',')[0]} Total,,6\n" for rows in groups)
    found = read(write(f"zone,product,sold\n{report}Grand Total,,18\n"))
    assert found == read(write(f"zone,product,sold\n{clean}", "clean.csv"))
    assert "Skipped 4 rows: line 6 of events.csv is a row of subtotals; line 11" in caplog.text
    assert len(read(write("brand,product,sold\nColgate,paste,1\nColgate Total,paste,2\n"))) == 2


def test_a_name_that_starts_like_a_total_is_data(write, read):
    films = "title,year,score\nAlien,1979,8.5\nHeat,1995,8.3\nUp,2009,8.3\nTotal Recall,1990,7.5\n"
    assert len(read(write(films))) == 4
    assert len(read(write("sex,n\nMale,1\nTotal,1\nMale,2\nTotal,2\n"))) == 4


@pytest.mark.parametrize("later", ["3,c\n", '3,"c"\n4,"d"\n'])
def test_an_unclosed_quote_is_an_error_with_its_place(later, write, read):
    with pytest.raises(InputError, match=r"quote in line 3 of events\.csv is never closed"):
        read(write('a,b\n1,"a"\n2,"b\n' + later))


def test_a_cut_off_gzip_file_is_an_error(write, read):
    packed = gzip.compress((CLEAN * 500).encode())
    with pytest.raises(InputError, match="cut off"):
        read(write(packed[:-10], "events.csv.gz"))


def test_another_encoding_late_in_a_file_is_placed_and_can_be_named(write, read, small_blocks):
    path = write(("a,b\n" + "1,x\n" * 200 + "2,é\n").encode("cp1252"))
    with pytest.raises(InputError, match=r"Line 202 .* `encoding`"):
        read(path)
    assert read(path, encoding="cp1252")["b"][-1].as_py() == "é"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "", "is empty"),
        (lambda: "\n \n", "is empty"),
        (lambda: ",,\n,,\n", "is empty"),
        (lambda: 'a,"b\n1,2\n3,4\n', "quote in the header"),
        (lambda: "a,b\n", "no rows"),
        (lambda: "a,b\n1,2,3\n4,5,6\n", "line 2 of events.csv has 3 cells, not 2"),
        (lambda: bytes(range(256)) * 9, "isn't text"),
        (lambda: CLEAN.replace("ö", "o").replace("ü", "u").encode("utf-16-le"), "isn't text"),
        (lambda: ",".join(f"c{n}" for n in range(MAX_COLUMNS + 1)), "more than 20,000 columns"),
        (lambda: "a,b\n1," + "x" * (MAX_LINE_BYTES + 1) + "\n", "Line 2 of events.csv is longer"),
    ],
)
def test_what_cannot_be_read_gets_a_clear_message(make, message, write, read):
    with pytest.raises(InputError, match=re.escape(message)):
        read(write(make()))


def test_damaged_files_give_rows_or_a_clear_message(write, read):
    draw, outcomes = random.Random(0), set()
    for _ in range(400):
        text = list(CLEAN + CLEAN[17:])
        for _ in range(draw.randrange(1, 8)):
            text[draw.randrange(len(text))] = draw.choice([*'",;\t\n\r \0.-é', '""', "", "1e999"])
        try:
            read(write("".join(text))).validate(full=True)
            outcomes.add("rows")
        except InputError:
            outcomes.add("message")
    assert outcomes == {"rows", "message"}
