import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from eddyline import InputError
from eddyline.base.options import Reading
from eddyline.sources import open_source
from eddyline.sources.sizes import BATCH_BYTES

COLUMNS = {"city": ["Oslo", None, "Nice"], "price": [2.5, 3.0, None], "count": [1, 2, 3]}
TABLE = pa.table(COLUMNS)
HOLDERS = {
    "dict of lists": lambda: COLUMNS,
    "dict of arrays": lambda: {name: np.array(values) for name, values in COLUMNS.items()},
    "dict of series": lambda: dict(pd.DataFrame(COLUMNS).items()),
    "list of dicts": TABLE.to_pylist,
    "generator of dicts": lambda: iter(TABLE.to_pylist()),
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[7, 2, 5]),
    "pandas categories": lambda: pd.DataFrame(COLUMNS).astype({"city": "category"}),
    "Polars": lambda: pl.DataFrame(COLUMNS),
    "Polars categories": lambda: pl.DataFrame(COLUMNS, schema_overrides={"city": pl.Categorical}),
    "sliced chunks": lambda: pa.concat_tables([TABLE, TABLE]).take([2, 0, 1, 2]).slice(1),
    "record batch": lambda: TABLE.to_batches()[0],
    "reader": lambda: TABLE.to_reader(max_chunksize=2),
    "iterator of tables": lambda: iter([TABLE.slice(0, 0), TABLE.slice(0, 1), TABLE.slice(1)]),
    "list of frames": lambda: [TABLE.slice(0, 1), pl.from_arrow(TABLE.slice(1))],
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_every_holder_of_rows_gives_the_same_table(holder, read):
    assert read(HOLDERS[holder]()) == TABLE


def test_a_dict_of_scalars_is_one_event(read):
    event = {"city": "Oslo", "tags": ["a", "b"], "user": {"age": np.int8(3)}, "gap": None}
    assert read(event).to_pylist() == [
        {"city": "Oslo", "tags": ["a", "b"], "user.age": 3, "gap": None}
    ]


@pytest.mark.parametrize(
    ("array", "value"),
    [
        (pa.array([7], pa.uint8()), 7),
        (pa.array([2**64 - 1], pa.uint64()), str(2**64 - 1)),
        (pa.array([0.5], pa.float32()), 0.5),
        (pa.array([decimal.Decimal("19.99")]), 19.99),
        (pa.array([datetime.timedelta(minutes=1)]), 60.0),
        (pa.array([datetime.time(9, 30)]), "09:30:00.000000"),
        (
            pa.array([1500], pa.timestamp("ns")),
            datetime.datetime(1970, 1, 1, 0, 0, 0, 1, datetime.UTC),
        ),
        (pa.array([b"\xff"]), "ff"),
        (pa.array([uuid.UUID(int=255).bytes], pa.uuid()), str(uuid.UUID(int=255))),
        (pa.array([["a"]], pa.large_list(pa.string_view())), ["a"]),
        (pa.array([[[1], [2]]]), ["1", "2"]),
        (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), ["k=1"]),
    ],
    ids=lambda given: str(getattr(given, "type", "")),
)
def test_every_arrow_type_becomes_a_plain_one(array, value, read):
    (found,) = read(pa.table({"x": array}))["x"].to_pylist()
    assert (found, type(found)) == (value, type(value))


def test_objects_of_several_kinds_become_text(read):
    frame = pd.DataFrame({0: [1, "a", None], "id": [10**21, 1, 2], "flag": [True, 2.5, np.nan]})
    assert read(frame).to_pydict() == {
        "0": ["1", "a", None],
        "id": [str(10**21), "1", "2"],
        "flag": ["true", "2.5", None],
    }


def test_a_named_index_can_be_the_time(read):
    index = pd.DatetimeIndex(["2024-01-02", "2024-01-01"], name="at")
    assert read(pd.DataFrame({"n": [2, 1]}, index), time="at")["n"].to_pylist() == [1, 2]


def test_long_rows_come_in_smaller_batches():
    batches = list(open_source({"text": ["x" * 10_000] * 3000}).batches())
    assert max(batch.nbytes for batch in batches) < 1.1 * BATCH_BYTES
    assert sum(map(len, batches)) == 3000


def test_rows_are_counted_even_when_no_column_asked_for_is_there():
    assert [len(batch) for batch in open_source(COLUMNS).batches(["other"])] == [3]


@pytest.mark.parametrize(
    ("what", "message"),
    [
        ({"a": [1, 2], "b": [1]}, "same length"),
        (np.zeros((2, 2)), "Can't read rows from"),
        ([1, 2], "Can't read rows from"),
        ([], "no rows"),
        (TABLE.slice(0, 0), "no rows"),
    ],
)
def test_what_holds_no_rows_gets_a_clear_message(what, message, read):
    with pytest.raises(InputError, match=message):
        read(what)


@pytest.mark.parametrize("later", [1_709_856_060, 1_709_856_060.0, 1_709_856_060_000])
def test_an_epoch_among_datetimes_keeps_its_unit(later):
    first = datetime.datetime(2024, 3, 8, tzinfo=datetime.UTC)
    [table] = open_source([{"t": first}, {"t": later}], Reading(time="t")).batches()
    assert table["t"].to_pylist() == [first, first + datetime.timedelta(minutes=1)]
