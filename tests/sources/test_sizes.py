import numpy as np
import pyarrow as pa
import pytest

from eddyline.sources import sizes

WORDS = ["a", None, "three", "longer than twelve"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array(WORDS), [1, 0, 5, 18]),
        (pa.array(WORDS, pa.string_view()), [1, 0, 5, 18]),
        (pa.array(WORDS).dictionary_encode(), [1, 0, 5, 18]),
        (pa.array([1, 2, None, 4], pa.int8()), [8, 8, 0, 8]),
        (pa.array([["a"], ["bc", "d"], None, []]), [1, 3, 0, 0]),
        (pa.array([[1, 2], None, [3, 4], [5, 6]], pa.list_(pa.int8(), 2)), [16, 0, 16, 16]),
        (pa.array([{"n": 1, "s": "ab"}, None, {"n": 2}, {}]), [10, 0, 8, 0]),
        (pa.array([{"k": 1}, {"ab": 2}, None, {}], pa.map_(pa.string(), pa.int8())), [9, 10, 0, 0]),
    ],
)
def test_a_rows_size_is_that_of_its_decoded_values(values, expected):
    table = pa.table({"column": values})
    assert sizes.row_bytes(table).tolist() == expected
    assert sizes.row_bytes(table.slice(1)).tolist() == expected[1:]


def test_a_sample_ends_at_the_same_row_whatever_the_batches(monkeypatch):
    monkeypatch.setattr(sizes, "SAMPLE_BYTES", 1000)
    table = pa.table({"text": ["x" * 30] * 100})
    assert sizes.sample_length(table, 64) == 34
    assert sizes.sample_length(table[:20], 64) is None
    assert sizes.sample_length(table[20:], 44, held_bytes=600) == 14


def test_batches_are_cut_by_their_decoded_size_even_when_large_rows_come_late(monkeypatch):
    monkeypatch.setattr(sizes, "BATCH_BYTES", 1000)
    codes = pa.array(np.repeat([0, 1, 2], [100, 4, 1]))
    text = pa.DictionaryArray.from_arrays(codes, ["", "x" * 400, "y" * 5000])
    assert [len(batch) for batch in sizes.in_batches(pa.table({"text": text}))] == [102, 2, 1]
