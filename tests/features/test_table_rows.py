from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from eddyline import InputError
from eddyline.base.options import Columns
from eddyline.features.encoder import Encoder
from eddyline.features.scales import CLIP, Scale
from eddyline.features.table_rows import TableRows

TABLE = pa.table(
    {
        "origin": ["JFK", "EWR", None, "JFK"],
        "hour": [18, 5, 7, None],
        "miles": [100.5, 300.5, 100.5, 300.5],
        "review": ["Awful, awful food", "", "fine", None],
        "at": [datetime(2024, 3, 31, 22, 30, tzinfo=UTC)] * 4,
    }
)


def named(rows):
    """Each row as {name: value}."""
    offsets, keys, values = rows.sparse
    names = rows.names(np.arange(len(keys)))
    assert len(set(zip(names, keys, strict=True))) == len(set(names)) == len(set(keys))
    bounds = pairwise(offsets)
    return [dict(zip(names[a:b], values[a:b].tolist(), strict=True)) for a, b in bounds]


def encode(table=TABLE, sample=TABLE, time=None, timezone="UTC", **columns):
    return TableRows(Encoder(sample, Columns(**columns), time=time, timezone=timezone), table)


def test_features_have_the_names_and_values_that_a_person_would_write():
    first, _, third, last = named(encode(text="review", cross="origin:hour,miles:miles"))
    hour = (18 - 10) / np.std([18, 5, 7])
    assert first == pytest.approx(
        {
            "origin=JFK": 1,
            "hour=18": 1,
            "hour": hour,
            "100.5 ≤ miles < 300.5": 1,
            "miles": -1,
            "origin=JFK & hour=18": 1,
            "origin=JFK & hour": hour,
            "miles & miles": 1,
            "review:awful": 0.5**0.5,
            "review:food": 0.5**0.5,
        }
    )
    assert third["origin is missing"] == last["hour is missing"] == 1
    assert "hour" not in last


def test_the_calendar_follows_the_time_zone():
    rows = encode(features="origin", time="at", timezone="Europe/Berlin", cross="origin:weekday")
    assert set(named(rows)[0]) == {
        "origin=JFK",
        "at.hour=0",
        "at.weekday=Mon",
        "at.date=2024-04-01",
        "origin=JFK & at.weekday=Mon",
    }
    assert "at.date=2024-04-01" not in named(rows.without_dates())[0]


def test_seven_is_one_category_in_every_type():
    sample = pa.table({"code": [7]})
    rows = (
        encode(pa.table({"code": [v]}), sample, categorical="code") for v in (7, 7.0, "7", "7.0")
    )
    assert len({int(row.sparse.keys[0]) for row in rows}) == 1


def test_bins_and_scales_agree_with_numpy():
    rng = np.random.default_rng(0)
    scale = Scale.of(rng.lognormal(size=1000))
    numbers = np.append(rng.lognormal(size=500), [1e300, -1e300, *scale.edges])
    bins, scaled = np.empty(len(numbers), np.uint64), np.empty(len(numbers), np.float32)
    scale.apply(numbers, bins, scaled)
    np.testing.assert_array_equal(bins, np.digitize(numbers, scale.edges) + 1)
    expected = np.clip((numbers - scale.center) / scale.spread, -CLIP, CLIP)
    np.testing.assert_allclose(scaled, expected, rtol=1e-6)


def test_one_huge_value_in_the_sample_does_not_flatten_the_rest():
    assert Scale.of(np.append(np.tile([1.0, 3.0], 50), 1e300)).spread == pytest.approx(1, rel=0.01)


def test_the_dense_form_has_a_named_column_for_each_value():
    rows = encode(features="origin,miles")
    assert rows.dense_names == ["origin=JFK", "origin=EWR", "origin#0", "miles"]
    assert rows.dense.tolist() == [[1, 0, 0, -1], [0, 1, 0, 1], [0, 0, 1, -1], [1, 0, 0, 1]]


def test_text_cannot_be_crossed():
    with pytest.raises(InputError, match='`categorical="review"`'):
        encode(text="review", cross="review:origin")
