"""Values that shouldn't exist: placeholders, and rows that break a rule."""

from datetime import date

import numpy as np
import pyarrow as pa
import pytest

from eddyline import InputError
from eddyline.base.options import Watching
from eddyline.base.units import DAY
from eddyline.drift import stretch
from eddyline.drift.checks import Breach, Check
from eddyline.drift.profiles.rules import BROKEN, RowRule, rule_columns
from eddyline.features.view import ColumnView
from tests.watching import MONDAY, days, watch


def ages(rng, value, share, rows=1000, count=40, since=35):
    found = rng.integers(18, 90, rows * count).astype(float)
    found[(np.arange(len(found)) >= since * rows) & (rng.random(len(found)) < share)] = value
    return pa.table({"age": found}), days(count, rows)


@pytest.mark.parametrize("value", [-999, 999, -1, 0, 12345.5])
def test_a_placeholder_in_a_few_rows_of_a_thousand_is_one_incident(value):
    (incident,) = watch(*ages(np.random.default_rng(0), value, 0.004)).incidents
    assert incident.start == MONDAY + 35 * DAY and incident.alarm_at <= MONDAY + 37 * DAY
    assert incident.signals[0].statistic == "placeholder"
    assert incident.signals[0].detail.startswith(f"age: {value} in ")
    assert incident.signals[0].detail.endswith("where values ran from 18 to 89")


def test_one_placeholder_is_found_in_a_window_that_is_sketched():
    table, times = ages(np.random.default_rng(0), 0, 0, rows=50_000, count=4)
    found = table["age"].to_numpy().copy()
    found[123_456] = -9999
    watched = watch(pa.table({"age": found}), times, window="1d", reference="2d")
    assert watched.details == ["age: -9999 in 1 row (0.002%), where values ran from 18 to 89"]


def test_a_placeholder_that_the_reference_had_is_no_news():
    assert not watch(*ages(np.random.default_rng(0), -999, 0.004, since=0)).incidents


def test_heavy_tails_are_no_placeholders():
    rng = np.random.default_rng(0)
    rows = 200 * 500
    tails = {"pareto": rng.pareto(0.7, rows).round(), "cauchy": rng.standard_cauchy(rows)}
    assert not watch(pa.table(tails), days(200, 500)).incidents


PEOPLE = pa.table(
    {
        "Age": [30, -1, None, 130],
        "max speed": ["1.5", "2", "n/a", "0.5"],
        "country": ["US", "us", "Trinidad and Tobago", None],
        "member": ["yes", "no", "YES", None],
        "born": [date(1990, 1, 1), date(1890, 1, 1), None, date(2001, 1, 1)],
        "joined": [date(2020, 1, 1), date(2020, 1, 1), date(2020, 1, 1), date(2000, 1, 1)],
    }
)


@pytest.mark.parametrize(
    ("text", "broken"),
    [
        ("age >= 0", [1]),
        ("0<=age", [1]),
        ("0 <= age <= 120", [1, 3]),
        ("age between 0 and 120", [1, 3]),
        ("age > -1 AND age != 30.0", [0, 1]),
        ("age > max speed", [1]),
        ("`max speed` < 2", [1]),
        ("age is not missing", [2]),
        ("country is null", [0, 1, 2]),
        ("country == US", [1, 2]),
        ("country in ('US', 'Trinidad and Tobago')", [1]),
        ("country not in us, DE", [1]),
        ("member == true", [1]),
        ("born >= 1900-01-01", [1]),
        ("joined >= born", [3]),
    ],
)
def test_a_rule_is_broken_by_the_rows_that_fail_it(text, broken):
    keys = RowRule.parse(text, PEOPLE.schema.names).keys(ColumnView(PEOPLE))
    assert np.flatnonzero(keys == BROKEN).tolist() == broken


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("age", "Write it like"),
        ("age >=", "Write it like"),
        ("age < 0 or age > 5", "Write it like"),
        ("Agee >= 0", 'Did you mean "Age"'),
        ("age >= zero", 'No column "zero"'),
        ("country > 5", "needs numbers or dates"),
    ],
)
def test_a_rule_that_could_never_be_checked_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        watch(PEOPLE, rule=text)


def test_the_columns_of_rules_are_named_as_the_data_spells_them():
    assert rule_columns(["age > 0", "joined >= BORN"], PEOPLE.schema.names) == [
        "Age",
        "joined",
        "born",
    ]


def test_a_rule_needs_no_reference_and_its_breach_never_becomes_normal():
    watched = watch(*ages(np.random.default_rng(0), 17, 0.005, count=70, since=2), rule="age >= 18")
    (incident,) = watched.incidents
    assert (incident.start, incident.end) == (MONDAY + 2 * DAY, None)
    assert (incident.signals[0].columns, incident.signals[0].statistic) == (("age",), "rule")
    assert [verdict.state for verdict in watched.verdicts[:3]] == ["reference"] * 2 + ["alarm"]


def test_rules_may_be_added_and_dropped_on_the_way():
    def configure(watcher, end):
        day = (end - MONDAY) // DAY
        watcher.configure(Watching(rule="AGE > 18" if 5 <= day < 9 else ()))

    table, times = ages(np.random.default_rng(0), 0, 0, count=20)
    (incident,) = watch(table, times, batch=1001, after=configure).incidents
    assert (incident.start, incident.end) == (MONDAY + 5 * DAY, MONDAY + 9 * DAY)


def test_a_new_signal_is_one_small_class(monkeypatch):
    class Stuck(Check):
        def breaches(self, now):
            for target in self.targets.inputs:
                *earlier, totals = self.column(target, now, earlier=7).totals[:, 0]
                varied = any(held["least"] < held["most"] for held in earlier)
                if varied and totals["present"] >= 100 and totals["least"] == totals["most"]:
                    words = f"is always {totals['most']:g}"
                    yield Breach(
                        target, "stuck", value=1, threshold=1, words=words, first=now.first
                    )

    monkeypatch.setattr(stretch, "CHECKS", (*stretch.CHECKS, Stuck))
    table, times = ages(np.random.default_rng(0), 40, 1, count=8, since=5)
    assert watch(table, times).details == ["age: is always 40"]
