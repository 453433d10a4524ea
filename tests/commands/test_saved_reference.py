"""A file of profiles or of rows as `--reference`, on simulated rows."""

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv

import eddyline as ed
from tests.watching import days


def rows(seed, highest=0.5):
    rng = np.random.default_rng(seed)
    return {"page": rng.choice(["home", "cart"], 12_000), "p": rng.uniform(0, highest, 12_000)}


@pytest.fixture
def reference(tmp_path):
    ed.profile(rows(0), score="p", window="1000", out=tmp_path / "good.eddy")
    return str(tmp_path / "good.eddy")


def test_its_scores_are_compared_with_those_given(reference):
    assert not ed.monitor(rows(1), score="p", reference=reference).incidents
    first = ed.monitor(rows(1, highest=0.8), score="p", reference=reference).incidents[0]
    assert first.start == 0


def test_its_scores_are_not_missed_where_none_are_given(reference, tmp_path):
    assert not ed.monitor(rows(1), ignore="p", reference=reference).incidents
    ed.profile(rows(1), ignore="p", window="1000", out=tmp_path / "now.eddy")
    assert not ed.monitor(tmp_path / "now.eddy", reference=reference).incidents


def customers(seed, count, income=1.0):
    rng = np.random.default_rng(seed)
    return pa.table(
        {
            "age": rng.integers(18, 90, count),
            "income": income * rng.lognormal(10, 0.5, count),
            "plan": rng.choice(["free", "team", "pro"], count),
            "customer_id": rng.permutation(count),
        }
    )


def verdicts(result):
    return {held["column"]: held["verdict"] for held in result.to_dict()["columns"]}


def test_two_tables_are_compared_whole_however_they_are_sorted(tmp_path):
    csv.write_csv(customers(0, 9000).sort_by("age"), tmp_path / "train.csv")
    today = customers(1, 1700, income=1.3).sort_by("plan")
    result = ed.monitor(today, reference=tmp_path / "train.csv")
    expected = {"income": "changed", "age": "same", "plan": "same", "customer_id": "not watched"}
    assert verdicts(result) == expected
    (incident,) = result.incidents
    assert (incident.signals[0].before, incident.signals[0].during) == (None, (0, 1700))


@pytest.mark.parametrize("kind", ["profiles", "rows", "rows without times"])
@pytest.mark.parametrize("income", [1.0, 2.0])
def test_one_day_is_compared_with_a_reference(tmp_path, kind, income):
    times = pa.array(days(15, 500), pa.timestamp("us"))
    reference = customers(0, 7000).append_column("at", times[:7000])
    if kind == "profiles":
        ed.profile(reference, time="at", out=tmp_path / "good.eddy")
    given = {"profiles": tmp_path / "good.eddy", "rows": reference}.get(kind, reference.drop("at"))
    afternoon = customers(1, 500, income).append_column("at", times[7000:])[250:450]
    found = verdicts(ed.monitor(afternoon, time="at", reference=given))
    assert (found["age"], found["income"]) == ("same", "same" if income == 1 else "changed")


def test_a_rule_holds_for_a_column_that_is_otherwise_ignored():
    result = ed.monitor(
        customers(0, 1200), ignore="age", rule=["age >= 19", "plan in free, team, pro"]
    )
    (incident,) = result.incidents
    assert [signal.detail.partition(" by ")[0] for signal in incident.signals] == [
        "age >= 19: broken"
    ]
