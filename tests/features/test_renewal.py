"""The encoder follows a stream whose columns move, and the laws still hold."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import eddyline as ed
from eddyline.base.options import Columns
from eddyline.base.summary import from_bytes
from eddyline.features.encoder import Encoder
from eddyline.features.renewal import MOST_RENEWALS
from eddyline.features.table_rows import TableRows
from tests.laws import Laws

DAY = 1000


def stream(days, change, seed=0):
    """`y` is drawn from sigmoid(3z), and `x` is 50 + 10z until `change(x, day)` alters it."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=days * DAY)
    y = rng.random(len(z)) < 1 / (1 + np.exp(-3 * z))
    return pa.table({"x": change(50 + 10 * z, np.arange(len(z)) // DAY), "y": y}), z


def followed(values, step=5000):
    table = pa.table({"x": values})
    encoder = Encoder(table[:4096], Columns())
    for start in range(0, len(table), step):
        encoder.notice(table[start : start + step], start)
    return encoder


CHANGES = {
    "times 100": lambda x, day: np.where(day < 10, x, 100 * x),
    "over 100": lambda x, day: np.where(day < 10, x, x / 100),
    "at 0 at first": lambda x, day: np.where(day < 5, 0, x),
    "unknown at first": lambda x, day: np.where(day < 5, "unknown", x.round(2).astype(str)),
    "words later": lambda x, day: np.where(
        day < 10, x.astype(str), np.char.add("b", (x // 2).astype(str))
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_model_recovers_from_a_change_of_a_column(change):
    table, z = stream(30, CHANGES[change])
    model = ed.learn(table[: 24 * DAY], label="y", in_order=True).model
    later = table[24 * DAY :]
    best = roc_auc_score(later["y"], z[24 * DAY :])
    assert roc_auc_score(later["y"], model.predict_proba(later)[:, 1]) > best - 0.01


def test_a_line_is_followed_into_a_new_range():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(100, 10, 6000), rng.normal(200, 10, 6000)])
    model = ed.Model("y").partial_fit({"x": x, "y": 2 * x})
    assert model.predict({"x": [180, 200, 220]}) == pytest.approx([360, 400, 440], rel=0.02)


@pytest.mark.parametrize("kind", ["lda", "knn", "mlp"])
def test_every_kind_uses_a_column_that_comes_late(kind):
    table, _ = stream(9, lambda x, day: np.where(day < 5, np.nan, x))
    table = table.append_column("noise", [np.random.default_rng(1).normal(size=len(table))])
    model = ed.Model("y", kind).partial_fit(table[:5000]).partial_fit(table[5000:8500])
    assert roc_auc_score(table["y"][8500:], model.predict_proba(table[8500:])[:, 1]) > 0.8


@pytest.mark.parametrize("kind", ["lda", "knn", "mlp"])
def test_every_kind_goes_on_when_a_column_gets_another_scale(kind):
    table, _ = stream(9, lambda x, day: np.where(day < 5, x, 100 * x))
    model = ed.Model("y", kind).partial_fit(table[:5000]).partial_fit(table[5000:8500])
    assert roc_auc_score(table["y"][8500:], model.predict_proba(table[8500:])[:, 1]) > 0.8


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.normal(size=n),
        lambda rng, n: rng.lognormal(0, 3, n),
        lambda rng, n: rng.standard_cauchy(n),
        lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.05),
        lambda rng, n: np.arange(n) // 9000,
        lambda rng, n: np.where(np.arange(n) // DAY == 20, -999, rng.normal(size=n)),
    ],
    ids=["normal", "heavy", "cauchy", "mostly 0", "month", "a day of placeholders"],
)
def test_a_column_that_holds_still_keeps_its_one_scale(draw):
    assert followed(draw(np.random.default_rng(0), 60_000)).revisions == 1


def test_a_counter_needs_few_scales():
    field = followed(np.arange(500_000) * 0.5, step=65_536).field("x")
    assert 0 < len(field.renewals) < 8
    assert field.scales[0].scale.holds(np.array([0.0, 250_000.0])).all()


def test_scales_are_bounded_in_number():
    rng = np.random.default_rng(0)
    values = rng.normal(50, 1, 80_000) * 10.0 ** (np.arange(80_000) // 2500).clip(1)
    assert len(followed(values).field("x").renewals) == MOST_RENEWALS


def test_a_unit_that_returns_has_its_old_features():
    rng = np.random.default_rng(0)
    values = rng.normal(size=18_000) * np.repeat([1, 1000, 1], 6000)
    encoder = followed(values)
    usual = pa.table({"x": [0.5, 1.0, 2.0]})
    first, during, last = (
        TableRows(encoder.as_of(row), usual).sparse.keys.tolist() for row in (0, 11_000, 18_000)
    )
    assert first == last != during


def test_a_row_is_encoded_alike_before_and_after_later_changes():
    table, _ = stream(14, CHANGES["times 100"])
    rows = np.arange(10_200)
    before = TableRows(followed(table["x"][:10_200]), table[:10_200], rows)
    after = TableRows(followed(table["x"]), table[:10_200], rows)
    np.testing.assert_array_equal(before.sparse.keys, after.sparse.keys)
    np.testing.assert_array_equal(np.pad(before.dense, ((0, 0), (0, 2))), after.dense)


def test_models_merge_when_only_one_has_a_further_scale():
    table, _ = stream(20, CHANGES["times 100"])
    ancestor = ed.Model("y").partial_fit(table[:5000])
    merged = ancestor.copy().partial_fit(table[5000:10_000])
    merged.merge(ancestor.copy().partial_fit(table[10_000:]))
    chances = from_bytes(merged.to_bytes()).predict_proba({"x": [30, 70, 3000, 7000]})[:, 1]
    assert (chances[[0, 2]] < 0.3).all() and (chances[[1, 3]] > 0.7).all()


class TestLawsWhileColumnsChange(Laws):
    rows = 8000

    def new(self):
        return ed.Model("y", budget="16KB")

    def data(self, rng, rows):
        z = rng.normal(size=rows)
        changed = np.arange(rows) >= 5000
        return pa.table(
            {
                "moved": np.where(changed, 100, 1) * (50 + 10 * z),
                "woke": np.where(np.arange(rows) >= 5300, z.round(3).astype(str), "off"),
                "sparse": pa.array(z * changed, mask=rng.random(rows) < 0.5),
                "y": z + rng.normal(size=rows) > 0,
            }
        )

    def feed(self, model, table):
        model.partial_fit(table)

    def answers(self, model):
        probe = self.data(np.random.default_rng(9), self.rows)[4990:5400:10]
        return model.predict_proba(probe), model.pipeline.encoder.revisions
