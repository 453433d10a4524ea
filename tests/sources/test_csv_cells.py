import csv
import io
import random

import pyarrow as pa
import pyarrow.csv
import pytest

from eddyline.sources.formats.csv_cells import is_well_quoted, split_cells

NAMES = ["a", "b", "c"]


def written(draw):
    letters = draw.choice(["ab", 'abcdefghijklmnopqrst"', 'a;"\n\r é'])
    rows = [
        ["".join(draw.choices(letters, k=draw.choice([0, 1, 15, 16, 17, 70]))) for _ in NAMES]
        for _ in range(draw.randrange(1, 9))
    ]
    quoting = draw.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    csv.writer(text := io.StringIO(), delimiter=";", quoting=quoting).writerows(rows)
    return rows, text.getvalue()


def by_arrow(text):
    return pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(column_names=NAMES, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=";", newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(NAMES, pa.string())),
    )


def test_whatever_a_csv_writer_writes_takes_the_fast_path():
    draw = random.Random(0)
    for _ in range(300):
        rows, text = written(draw)
        assert is_well_quoted(text.encode(), ";")
        columns = split_cells(text.encode(), ";", 3, [2, 0])
        assert [cells.to_pylist() for cells in columns] == [[r[n] for r in rows] for n in (2, 0)]


def test_damaged_text_is_left_to_arrow_or_read_as_arrow_reads_it():
    draw = random.Random(1)
    taken = 0
    for _ in range(2000):
        letters = list(written(draw)[1].replace("\r\n", draw.choice(["\n", "\r\n"])))
        for _ in range(draw.randrange(1, 3)):
            letters[draw.randrange(len(letters) - 1)] = draw.choice([*'";\n\r x', "", '""'])
        text = "".join(letters).encode()
        if columns := split_cells(text, ";", 3, [0, 1, 2]):
            assert pa.table(columns, NAMES) == by_arrow(text)
            taken += 1
    assert 200 < taken < 1800


@pytest.mark.parametrize("text", [b"1;2\n3;4;5;6\n", b"1;2;3\n\n", b'1; "2";3\n', b"1;2\r;3\n"])
def test_what_is_not_well_formed_is_left_to_arrow(text):
    assert split_cells(text, ";", 3, [0]) is None
