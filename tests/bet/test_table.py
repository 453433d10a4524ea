from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from eddyline import InputError
from eddyline.bet import ElementsTable, explorer, modeler
from tests.laws import ForgetLaws, MergeLaws, assert_same


def events(rng, rows):
    x = rng.normal(size=rows)
    return pa.table(
        {
            "x": np.where(rng.random(rows) < 0.1, np.nan, x),
            "time": 1.7e9 + rng.normal(size=rows) + x,
            "y": np.where(rng.random(rows) < 0.05, np.nan, 3 * x + rng.gamma(2, size=rows)),
            "shop": rng.choice(np.array(["a", "b", "c", None]), rows),
        }
    )


def readings(table):
    names = ["x", "time", "y", *table.attributes[3:4]]
    pairs = explorer.correlations(table, table.columns)
    return [
        [list(vars(explorer.summarize(table, name)).values())[:-1] for name in names],
        [list(vars(explorer.elements(table, a, b)).values()) for a in names for b in names],
        [pairs.names, pairs.count, pairs.covariance],
        modeler.ols(table, "y").coefficients,
    ]


def variance(table):
    return explorer.summarize(table, "x0").variance


class TableLaws(MergeLaws):
    growth = 1.15  # a rare pattern of gaps may come late

    def data(self, rng, rows):
        return events(rng, rows)

    def feed(self, summary, data):
        summary.learn(data)

    def answers(self, summary):
        return readings(summary)

    def mismatched(self):
        numeric_shop = self.new().learn({"shop": [1.0], "y": [1.0]})
        return {"window|label": ElementsTable(window=7), "a number in one": numeric_shop}


class TestPlain(TableLaws, ForgetLaws):
    def new(self):
        return ElementsTable()


class TestByClass(TableLaws, ForgetLaws):
    def new(self):
        return ElementsTable(label="shop")


class TestFolded(TableLaws, ForgetLaws):
    def new(self):
        return ElementsTable(label="y", folds=3)

    def answers(self, summary):
        return readings(summary), modeler.cross_validate(summary, modeler.ols, "y").errors


class TestWindowed(TableLaws):
    def new(self):
        return ElementsTable(window=1000)


class TestDecaying(TableLaws):
    def new(self):
        return ElementsTable(half_life=500)


def test_sums_of_products_match_exact_arithmetic():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 2)) * 10.0 ** rng.integers(-6, 6, (1000, 2))
    ledger = ElementsTable().learn(rows).ledger
    (x, y), (xx, _) = ledger.terms.values, ledger.terms.squares
    for slots, powers in {
        (x, y): (1, 1),
        (x, 1): (1, 0),
        (xx, x): (3, 0),
        (xx, xx): (4, 0),
    }.items():
        terms = [Fraction(a) ** powers[0] * Fraction(b) ** powers[1] for a, b in rows]
        found = ledger.read(*map(np.array, slots))
        error = Fraction(float(found.high)) + Fraction(float(found.low)) - sum(terms)
        assert abs(error) < 1e-28 * sum(map(abs, terms))


def test_a_large_offset_does_not_cancel():
    assert variance(ElementsTable().learn(1e9 + np.array([1, 2, 3]))) == 1


@pytest.mark.parametrize("small", [[1, 2, 3], [1.1, 2.1, 3.1]])
def test_a_huge_value_is_forgotten_without_a_trace(small):
    together = ElementsTable().learn([1e9, *small]).forget([1e9])
    first = ElementsTable().learn([1e9]).learn(small).forget([1e9])
    assert_allclose([variance(together), variance(first)], 1, rtol=1e-12)


@pytest.mark.parametrize("huge", [1e16, 1e25, 3.4e38])
def test_what_rounding_has_swamped_is_never_given_as_a_number(huge, caplog):
    table = ElementsTable().learn([[huge, 0], [1.1, 1], [2.1, 2], [3.1, 4]]).forget([[huge, 0]])
    found = explorer.summarize(table, "x0")
    assert np.isnan(found.variance) and "too few digits" in caplog.text
    assert np.isnan(found.mean) or found.mean == pytest.approx(2.1)
    assert np.isnan(explorer.elements(table, "x0", "x1").xxyy)
    with pytest.raises(InputError, match="swamped"):
        modeler.ols(table, "x1")


def test_rows_one_at_a_time_sum_their_squared_products():
    assert explorer.elements(ElementsTable().learn([[1, 2]]).learn([[2, 3]]), "x0", "x1").xxyy == 40


@pytest.mark.parametrize("gap", [np.nan, np.inf, 1e300])
def test_what_is_not_a_usable_number_is_missing(gap):
    found = explorer.summarize(ElementsTable().learn([1, gap, 3]), "x0")
    assert (found.count, found.missing, found.mean) == (2, 1, 2)


@pytest.mark.parametrize(
    "stranger",
    [
        {"x": [1, 2, 3, 4], "shop": [*"abba"]},
        {"x": [100], "shop": ["a"]},
        {"x": [2], "shop": ["z"]},
        {"x": [None], "shop": ["a"]},
        {"x": [1, 2, 2], "shop": [*"abb"]},
    ],
)
def test_forgetting_what_was_not_learned_is_refused_and_changes_nothing(stranger):
    table = ElementsTable().learn({"x": [1, 2, 3], "shop": [*"abb"]})
    saved = table.to_bytes()
    with pytest.raises(InputError, match="Can't forget"):
        table.forget(stranger)
    assert table.to_bytes() == saved


def test_ten_thousand_slides_leave_no_drift():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(10_100, 2)) + np.arange(10_100)[:, None] * [1, 0] + [0, 1e6]
    table = ElementsTable(window=100).learn(rows[:100])
    for row in rows[100:]:
        table.learn(row[None])
    assert_allclose(explorer.correlations(table).covariance, np.cov(rows[-100:].T), rtol=1e-9)
    fresh = ElementsTable().learn(rows[-100:])
    for name in table.columns:
        ours, theirs = (explorer.summarize(each, name) for each in (table, fresh))
        assert_allclose([ours.skewness, ours.kurtosis], [theirs.skewness, theirs.kurtosis], 1e-9)


def test_a_window_recovers_from_a_value_of_any_size():
    table = ElementsTable(window=4)
    for value in (1e50, 1, 2, 3, 4, 9, 1, 2):
        table.learn([value])
    assert explorer.summarize(table, "x0") == explorer.summarize(
        ElementsTable().learn([4, 9, 1, 2]), "x0"
    )


def test_decay_agrees_with_pandas():
    x = pd.Series(np.random.default_rng(0).normal(1e6, 1, 2000))
    x[0] = 0
    found, recent = (
        explorer.summarize(ElementsTable(half_life=20).learn(x), "x0"),
        x.ewm(halflife=20),
    )
    population = found.variance * (found.count - 1) / found.count
    assert_allclose(
        [found.mean, population], [recent.mean().iloc[-1], recent.var(bias=True).iloc[-1]], 1e-8
    )


def test_a_weight_counts_as_repeats():
    rng = np.random.default_rng(0)
    rows, weights = events(rng, 300), rng.integers(4, size=300)
    repeated = rows.take(np.repeat(np.arange(300), weights))
    weighted = readings(ElementsTable().learn(rows, weights))
    assert_same(weighted, readings(ElementsTable().learn(repeated)))


def test_a_new_category_is_zero_and_a_new_column_is_missing_for_earlier_rows():
    table = ElementsTable("x,shop", categorical="shop").learn({"x": [1, 2], "shop": [*"aa"]})
    table.grow("z").learn({"x": [3, 4], "shop": [*"ab"], "z": [10, 30], "unasked": [1, 1]})
    assert table.attributes == ["x", "shop=a", "shop=b", "z"]
    assert explorer.summarize(table, "shop=b").mean == 0.25
    assert (explorer.summarize(table, "z").missing, explorer.elements(table, "x", "z").x) == (2, 7)


def test_shrinking_equals_never_having_learned_the_column():
    rows = events(np.random.default_rng(0), 200)
    wider = rows.add_column(0, "extra", rows["y"]).append_column("kind", rows["shop"])
    table = ElementsTable().learn(wider[:100]).shrink("extra,kind").learn(wider[100:])
    assert_same(readings(table), readings(ElementsTable().learn(rows)))


def test_tables_with_different_columns_merge_as_one_pass_would():
    rows = events(np.random.default_rng(0), 200)
    first, second = rows[:100].drop_columns("shop"), rows[100:].drop_columns("x")
    merged = ElementsTable().learn(first)
    merged.merge(ElementsTable().learn(second))
    assert_same(readings(merged), readings(ElementsTable().learn(first).learn(second)))


def test_categories_past_the_cap_are_other_also_in_a_merge():
    table = ElementsTable(max_categories=2).learn({"id": [*"abca"]})
    table.merge(ElementsTable(max_categories=2).learn({"id": [*"dbe"]}))
    assert explorer.count_values(table, "id") == explorer.Category(7, 0, {"a": 2, "b": 2}, 3)
    size = table.nbytes
    assert table.learn({"id": [f"v{n}" for n in range(10_000)]}).nbytes == size


@pytest.mark.parametrize(
    "form",
    [pa.table, pd.DataFrame, pl.DataFrame, pa.record_batch, lambda d: pa.table(d).to_pylist()],
)
def test_every_form_of_input_gives_the_same_table(form):
    rows = {"x": [1.5, None, 4.0], "n": [1, 2, 7], "shop": ["a", None, "b"]}
    assert ElementsTable().learn(form(rows)).to_bytes() == ElementsTable().learn(rows).to_bytes()


def many_shops():
    """300 shops. The two largest come last, and decide y."""
    rng = np.random.default_rng(0)
    shop = np.append(rng.integers(298, size=3000), rng.integers(298, 300, size=2000))
    return pa.table({"shop": [f"s{n}" for n in shop], "y": (shop == 299) + rng.random(5000)})


@pytest.mark.parametrize("settings", [{}, {"window": 3000}, {"half_life": 2000}])
@pytest.mark.parametrize("step", [50, 5000])
def test_values_that_come_late_and_are_common_get_indicators(settings, step):
    rows, table = many_shops(), ElementsTable(max_categories=20, **settings)
    for start in range(0, 5000, step):
        table.learn(rows.slice(start, step))
    found = explorer.count_values(table, "shop")
    assert set(list(found.counts)[:2]) == {"s298", "s299"} and len(found.counts) == 20
    assert explorer.rank_columns(table, "y")[0].strength > 0.75
    assert "more than 20 values" in modeler.ridge(table, "y").notes[0]


def test_forgetting_stays_exact_when_values_have_changed_places():
    rows, table = many_shops(), ElementsTable(max_categories=20)
    for start in range(2900, 3200, 4):
        table.learn(rows.slice(start, 4))
    table.forget(rows[2950:3100])
    rest = pa.concat_tables([rows[2900:2950], rows[3100:3200]]).to_pandas()
    for shop, count in explorer.count_values(table, "shop").counts.items():
        assert count == (rest.shop == shop).sum()
    assert explorer.summarize(table, "y").variance == pytest.approx(rest.y.var())


@pytest.mark.parametrize("label", [None, "name", "pay"])
def test_forgetting_the_only_row_of_a_value_takes_it_out_of_the_file(label):
    rows = {"name": ["Zebulon", "ann", "bob", "ann"], "pay": [51234.567, 50e3, 60e3, 55e3]}
    table = ElementsTable(label=label).learn(rows)
    traces = [b"Zebulon", np.float64(51234.567).tobytes()]
    assert all(trace in table.to_bytes() for trace in traces)
    table.forget({"name": ["zebulon"], "pay": [51234.567]})
    assert not any(trace in table.to_bytes() for trace in traces)
    assert explorer.summarize(table, "pay").variance == pytest.approx(25e6, rel=1e-14)


def test_a_value_is_one_however_it_is_spelled():
    table = ElementsTable(label="sex").learn({"sex": ["Female", "Male"], "vip": ["True", "False"]})
    table.learn({"sex": ["FEMALE"], "vip": [True]})
    table.merge(ElementsTable(label="sex").learn({"sex": ["male"], "vip": ["no"]}))
    assert explorer.count_values(table, "sex").counts == {"Female": 2, "Male": 2}
    assert explorer.count_values(table, "vip").counts == {"True": 2, "False": 2}
    assert modeler.qda(table, "sex").predict({"vip": ["YES", "0"]}).tolist() == ["Female", "Male"]


def test_a_table_too_wide_is_refused_with_the_memory_it_would_need():
    with pytest.raises(InputError, match=r"50,000 columns would need about 149 GB"):
        ElementsTable().learn(np.zeros((2, 50_000)))
    with pytest.raises(InputError, match=r"would need 2\.5 MB, and the budget is 1 MB"):
        ElementsTable(budget="1MB").learn(np.zeros((2, 200)))
