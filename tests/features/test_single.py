from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from eddyline import Model
from eddyline.features.single import EventRows
from eddyline.features.single_reader import EventReader
from eddyline.features.single_values import Unusual
from eddyline.sources import open_source

START = datetime(2024, 3, 9)
EVENT = {"shop": "a", "user": {"age": 30}, "stars": 3, "note": "so good", "at": START}
VALUES = [
    *(7, 7.0, "7", "7.0", " 7.00 ", "007", "-3.0", "7.", ".0", -0.0, 2.5, "2.50", "1e3", "+4"),
    *(None, "", "  ", "N/A", "nan", float("nan"), float("inf"), True, False, "True"),
    *(2**63, 10**30, 1e18, 1e300, 1e-7, 0.0001, 123456789.25, 9999, 10_000, -12, np.int32(4)),
    *("a", "A b", "a\xa0b", "é", "e\u0301", "東京 2", "٣", "a\0b", "x\n", "\x1fx", "\ud800", "ﬁn"),
    *("So good, so good!\nReally", ["so", "good"], ["7.0"], [], [1, "b"], b"ab", {"deep": 1}),
]
TIMES = [
    *(None, "", "2024-03-10", "2024-03-10 02:30", "2024-11-03T01:30:00", "2024-06-01T23:59:59Z"),
    *("2024-06-01T00:30:00.25+05:30", "2024-06-01 08:00-04:00", "25 Mar 2024", "2050-07-01 00:30"),
    *(1711366200, 1711366200.5, "2099-12-31 23:59:59.999999", 1711366200123, 1012031100, pd.NaT),
    datetime(2024, 3, 10, 6, 59, tzinfo=UTC),
    datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=9))),
    pd.Timestamp("2024-05-05 23:30"),
    START.date(),
]


@pytest.fixture(scope="module", params=["UTC", "America/New_York"])
def model(request):
    rng, rows = np.random.default_rng(0), 500
    table = {
        "shop": rng.choice(["a", "7", "é"], rows),
        "user.age": rng.normal(30, 9, rows),
        "stars": rng.integers(1, 6, rows),
        "note": rng.choice(["so good", "so bad"], rows),
        "at": [START + timedelta(hours=hour) for hour in range(rows)],
        "y": rng.integers(2, size=rows),
    }
    cross = "shop:stars,user.age:user.age,user.age:stars,shop:hour"
    options = {"text": "note", "cross": cross, "time": "at", "timezone": request.param, "seed": 5}
    return Model("y", **options).partial_fit(pa.table(table))


def event_row(encoder, event, said=None):
    rows = EventRows(EventReader(encoder, said), tuple(encoder.terms))
    try:
        rows.reader.read(event)
    except Unusual:
        return None
    rows.encoding(learned=False)()
    return rows


def is_direct(model, event):
    """Whether the event takes the direct path. If it does, that must equal the batch path."""
    if (row := event_row(model.pipeline.encoder, event)) is None:
        return False
    source = open_source([{"at": None, **event}], model.reading)
    (table,) = model.batches_to_predict(source, {})
    rows = model.pipeline.rows(table)
    for ours, theirs in zip(row.sparse, rows.sparse, strict=True):
        np.testing.assert_array_equal(ours[: len(theirs)], theirs, repr(event), strict=True)
    np.testing.assert_array_equal(row.times, rows.times if rows.encoder.time else row.times)
    return True


@pytest.mark.parametrize("column", ["shop", "stars", "note"])
def test_any_value_in_any_role_gives_the_features_of_the_batch_path(model, column):
    assert np.mean([is_direct(model, {**EVENT, column: value}) for value in VALUES]) > 0.7


def test_times_give_the_features_of_the_batch_path(model):
    assert np.mean([is_direct(model, {**EVENT, "at": time}) for time in TIMES]) > 0.65


def test_ordinary_events_take_the_direct_path(model):
    rng = np.random.default_rng(1)
    edges = model.pipeline.encoder.field("user.age").scale.edges
    for _ in range(150):
        event = {
            "shop": float(10 ** rng.uniform(-4, 9)) if rng.random() < 0.5 else "a",
            "user": {"age": rng.choice([rng.normal(30, 60), rng.choice(edges)])},
            "stars": int(rng.integers(-3, 9)),
            "note": "".join(rng.choice(list("aAb7.0 ,-_\né東😀"), rng.integers(30))),
            "at": int(rng.integers(1e9, 1.9e9)),
        }
        assert is_direct(model, {name: event[name] for name in event if rng.random() < 0.9})


def test_columns_are_found_in_another_case_and_absent_ones_are_noticed(model):
    event = {" SHOP": "a", "User.Age": 31, "other": [1, 2]}
    assert is_direct(model, event)
    said = {(name, "absent") for name in ("stars", "note", "at")}
    assert not event_row(model.pipeline.encoder, event, said).reader.surprised
    assert event_row(model.pipeline.encoder, event, said - {("note", "absent")}).reader.surprised


def test_a_dict_of_columns_is_not_one_event(model):
    assert event_row(model.pipeline.encoder, {"note": ["so good", "so bad"]}) is None


def test_a_late_column_is_taken_up():
    model = Model("y").partial_fit({"shop": ["a", "b"] * 2500, "y": [0, 1] * 2500})
    event = {"shop": "a", "door": "back"}
    before = event_row(model.pipeline.encoder, event)
    model.partial_fit({"door": ["back", "front"] * 50, "y": [0, 1] * 50})
    assert (
        event_row(model.pipeline.encoder, event).sparse.offsets[1] == before.sparse.offsets[1] + 1
    )
    assert is_direct(model, event)


def test_a_vector_has_the_features_of_its_row():
    vectors = np.random.default_rng(0).normal(0.3, 1, (200, 8))
    model = Model("y").partial_fit({"embedding": vectors.tolist(), "y": vectors[:, 0] > 0})
    assert is_direct(model, {"embedding": vectors[0].tolist(), "y": True})


def test_true_and_1_stay_apart_once_they_are_remembered(model):
    rows = event_row(model.pipeline.encoder, EVENT)
    keys = []
    for shop in (1, True, 1.0, True, "true"):
        rows.reader.read({**EVENT, "shop": shop})
        rows.encoding(learned=False)()
        keys.append(rows.sparse.keys[0])
    assert keys[0] == keys[2] != keys[1] == keys[3] == keys[4]


def test_a_dict_of_columns_is_not_one_event_to_a_model_with_no_features():
    model = Model("y").partial_fit({"y": [0, 1]})
    assert [len(model.predict({"a": values})) for values in ("x", ["x", "y"])] == [1, 2]


def test_a_code_that_ends_like_a_unit_is_not_the_number_before_it():
    codes = ["90128", "90128B", "22633", "84879", "21730"]
    model = Model("y", categorical="code")
    model.partial_fit({"code": codes * 50, "y": [0, 1, 0, 0, 0] * 50})
    assert [model.predict({"code": code})[0] for code in codes] == [0, 1, 0, 0, 0]
