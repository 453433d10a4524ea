import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import eddyline as ed
from eddyline.cli.app import execute
from tests.laws import assert_same
from tests.report.test_in_a_browser import browser  # noqa: F401


@pytest.fixture
def orders(tmp_path, monkeypatch):
    """A frame, also saved as all.csv and in halves as a.csv and b.csv."""
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), 600
    frame = pd.DataFrame({"row": range(rows), "shop": rng.choice([*"abc"], rows)})
    frame["price"] = rng.gamma(4, size=rows).round(2)
    frame["delay"] = (frame.price + 3 * (frame.shop == "b") + rng.normal(size=rows)).round(2)
    frame["returned"] = (frame.price + rng.normal(size=rows) > 5).astype(int)
    frame["day"], frame["blank"] = "2024-03-01", None
    frame.loc[::9, "price"], frame.loc[::13, "delay"] = np.nan, np.nan
    for name, part in {"all": frame, "a": frame[:300], "b": frame[300:]}.items():
        part.to_csv(f"{name}.csv", index=False)
    return frame


def test_json_has_each_columns_moments(orders, capsys):
    assert execute(["explore", "all.csv", "--label", "returned", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["rows"], facts["left_out"]) == (600, {"day": "time", "blank": "empty"})
    for name in ("row", "price", "returned"):
        found, column = facts["columns"][name], orders[name]
        assert (found["count"], found["missing"]) == (column.count(), column.isna().sum())
        assert_allclose([found["mean"], found["variance"]], [column.mean(), column.var()])
    price = facts["columns"]["price"]
    quartiles = [price[key] for key in ("min", "q1", "median", "q3", "max")]
    assert_allclose(quartiles, orders.price.quantile([0, 0.25, 0.5, 0.75, 1]))
    assert price["histogram"]["counts"] == np.histogram(orders.price.dropna(), 16)[0].tolist()
    assert facts["associations"][0]["column"] == "price"


def test_the_terminal_and_the_page_keep_values_as_text(tmp_path, capsys):
    value, path = "</script><b>[/bold]", tmp_path / "odd.csv"
    pd.DataFrame({value: [1, 2, 4, 9], "x": [2, 1, 5, 7], "kind": [value, "b"] * 2}).to_csv(
        path, index=False
    )
    page = tmp_path / "page.html"
    assert execute(["explore", str(path), "--label", "kind", "--report", str(page)]) == 0
    assert value in capsys.readouterr().out
    assert value not in page.read_text() and "&lt;/script&gt;&lt;b&gt;" in page.read_text()


@pytest.mark.parametrize(
    ("made_for", "label", "kind"),
    [
        ("delay", "delay", "ridge"),
        ("delay", "delay", "lasso"),
        ("delay>6", "delay > 6", "qda"),
        ("returned", "returned", "qda"),
        ("delay", "shop", "svm"),
        (None, "shop", "lda"),
        (None, "returned", "lda"),
        (None, "returned", "gaussian-nb"),
    ],
)
def test_a_model_from_the_table_is_the_model_from_the_rows(orders, made_for, label, kind):
    ed.explore("all.csv", label=made_for, out="table.eddy")
    ed.learn("table.eddy", label=label, model=kind, out="model.eddy")
    ours, theirs = ed.load("model.eddy"), ed.learn("all.csv", label=label, model=kind).model
    for _ in range(2):
        assert ours.predict(orders).dtype == theirs.predict(orders).dtype
        read = "predict" if label == "delay" else "predict_proba"
        assert_allclose(getattr(ours, read)(orders), getattr(theirs, read)(orders), atol=1e-9)
        ours.forget("b.csv"), theirs.forget("b.csv")
        (
            ours.partial_fit("b.csv").partial_fit("b.csv"),
            theirs.partial_fit("b.csv").partial_fit("b.csv"),
        )


@pytest.mark.parametrize("label", [None, "delay", "delay > 6", "shop"])
def test_forget_and_merge_equal_reading_the_right_rows(orders, label):
    facts = {
        n: ed.explore(f"{n}.csv", label=label, out=f"{n}.eddy").to_dict() for n in ("a", "b", "all")
    }
    assert execute(["forget", "all.eddy", "b.csv", "--out", "rest.eddy"]) == 0
    ed.merge(["a.eddy", "b.eddy"], out="both.eddy")
    for saved, name in (("rest.eddy", "a"), ("both.eddy", "all")):
        found = ed.explore(saved).to_dict()
        for key in ("rows", "correlations", "associations"):
            assert_same(found[key], facts[name][key])
        for column, figures in found["columns"].items():  # a saved table has no quartiles
            assert_same(figures, {key: facts[name]["columns"][column][key] for key in figures})


def test_forgetting_too_much_is_refused_and_writes_nothing(orders, capsys, tmp_path):
    ed.explore("a.csv", out="a.eddy")
    saved = (tmp_path / "a.eddy").read_bytes()
    assert execute(["forget", "a.eddy", "all.csv", "--out", "a.eddy"]) == 2
    assert "only 300 were learned" in capsys.readouterr().err
    assert (tmp_path / "a.eddy").read_bytes() == saved


def test_the_commonest_values_are_counted_exactly_wherever_they_come(monkeypatch, caplog):
    monkeypatch.setattr("eddyline.sources.sizes.BATCH_ROWS", 700)
    rng = np.random.default_rng(0)
    shop = np.concatenate([np.arange(4500) % 9, rng.integers(300, size=3000), [298, 299] * 900])
    frame = pd.DataFrame({"shop": [f"s{n}" for n in shop], "won": shop == 299})
    with caplog.at_level("INFO", "eddyline"):
        facts = ed.explore(frame, label="won", max_categories=11, top=11).to_dict()
    assert facts["columns"]["shop"]["top_values"] == frame.shop.value_counts()[:11].to_dict()
    assert facts["columns"]["shop"]["distinct"] == frame.shop.nunique()
    assert facts["associations"][0]["strength"] > 0.99 and "11 commonest" in caplog.text


def test_the_page_fits_a_phone_and_tells_labels_apart(tmp_path, browser):  # noqa: F811
    rng = np.random.default_rng(0)
    prefix = "https://shop.example.org/catalogue/department/kitchen/"
    frame = pd.DataFrame(
        {f"a_measurement_with_a_long_name_{n}": rng.normal(size=300) for n in "abc"}
    )
    frame["y"] = frame.sum(axis=1) * 1e11
    frame["url"] = rng.choice([prefix + end for end in ("pans", "pots")], 300)
    ed.explore(frame, label="y", categorical="url", report=(path := tmp_path / "page.html"))
    page = browser.new_page(viewport={"width": 390, "height": 900})
    page.goto(path.as_uri())
    rights = "[...document.querySelectorAll('td, dd')].map(e => e.getBoundingClientRect().right)"
    assert max(page.evaluate(rights)) <= 390
    assert page.get_by_role("columnheader", name="Strength").is_visible()
    assert "pans" in page.inner_text("main") and "pots" in page.inner_text("main")


def test_cells_with_no_number_are_counted(caplog):
    facts = ed.explore(
        {"lead": ["<0.5" if n % 50 == 0 else str(n / 7) for n in range(200)]}
    ).to_dict()
    assert facts["columns"]["lead"]["missing"] == 4 and '4 cells of "lead"' in caplog.text


def test_a_column_whose_values_start_late_is_taken_up():
    batches = [{"x": np.ones(5000), "late": [None] * 5000}, {"x": [1, 1], "late": [2.5, 3.5]}]
    found = ed.explore(iter(map(pd.DataFrame, batches))).to_dict()["columns"]["late"]
    assert (found["count"], found["missing"], found["mean"]) == (2, 5000, 3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "Say what to predict"),
        ({"label": "shop", "model": "qda"}, '`label="shop"`'),
        ({"label": "shop", "model": "knn"}, "needs the rows"),
        ({"label": "shop", "model": "ols"}, "is a category"),
        ({"label": "price", "model": "lda"}, '`task="classify"`'),
        ({"label": "price > 3"}, "Make it with .*price > 3"),
        ({"label": "price", "cross": "delay:delay"}, "`cross` can't change"),
    ],
)
def test_what_a_table_cannot_give_is_refused(orders, options, words):
    ed.explore("all.csv", out="table.eddy")
    with pytest.raises(ed.InputError, match=words):
        ed.learn("table.eddy", **options)
