import random

import numpy as np
import pyarrow as pa
import pytest

from eddyline import InputError
from eddyline.models.target import Target

TABLE = pa.table(
    {"delay": [3, None, 15, 40], "Status": ["OK", "failed ", None, "a>b"], "a>b": [0] * 4}
)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("delay>15", [False, None, False, True]),
        (" delay >= 15.0", [False, None, True, True]),
        ("delay < -1e1", [False, None, False, False]),
        ("delay = 3", [True, None, False, False]),
        ("status == Failed", [False, True, None, False]),
        ("`status` != 'a>b'", [True, True, None, False]),
        ("a>b", [0, 0, 0, 0]),
    ],
)
def test_a_comparison_has_no_label_where_its_column_is_missing(label, expected):
    assert Target.parse(label, TABLE.schema.names).values(TABLE).to_pylist() == expected


@pytest.mark.parametrize(
    "label",
    ["delay >", "> 3", "delay > soon", "delay > 3 and delay < 9", "status == a or delay == 3"],
)
def test_anything_but_one_comparison_is_refused(label):
    with pytest.raises(InputError, match="one comparison"):
        Target.parse(label, TABLE.schema.names)


def test_any_text_gives_labels_or_a_clear_error():
    rng, parsed = random.Random(0), 0
    pieces = ["delay", "status", *"<>=!'\" `-.1", "==", "1e999", "nan", "\0", "é"]
    for _ in range(3000):
        try:
            target = Target.parse(
                "".join(rng.choices(pieces, k=rng.randint(0, 5))), TABLE.schema.names
            )
        except InputError:
            continue
        parsed += 1
        assert len(target.values(TABLE)) == 4
    assert parsed > 30


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (["a", "b"], "classify"),
        ([-1.0, 1.0], "classify"),
        (np.arange(1000) % 10, "classify"),
        (np.random.default_rng(0).poisson(4, 1000), "regress"),
        ([10, 20, 35], "regress"),
        ([0.5, 1], "regress"),
    ],
)
def test_the_task_is_told_from_the_labels(labels, task):
    assert Target("y").task(pa.table({"y": labels})) == task


@pytest.mark.parametrize(
    ("label", "cells", "expected"),
    [
        ("x == true", ["TRUE", "1", "no", "NA"], [True, True, False, None]),
        ("x == 1", [True, False], [True, False]),
        ("x == 1.5", ["1.50", "other", "N/A"], [True, False, None]),
        ("x >= 2024-01-04", ["2024-01-03T23:00:00", "2024-01-04", "soon"], [False, True, None]),
        ("x == 2024-01-04", pa.array([1704326400, 0], pa.timestamp("s", "UTC")), [True, False]),
        ("x == F", ["f", "N", "0"], [True, False, False]),
        ("x > 0.1", pa.array([0.1, 0.2], pa.float32()), [False, True]),
    ],
)
def test_a_comparison_holds_in_any_spelling_or_width(label, cells, expected):
    assert Target.parse(label, ["x"]).values(pa.table({"x": cells})).to_pylist() == expected
