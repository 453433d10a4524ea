import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsRegressor

import eddyline as ed
from eddyline.features.roles import Role, role_of

VECTORS = np.random.default_rng(0).normal(0.3, 1, (3000, 8))
LABELS = VECTORS @ np.linspace(-1, 1, 8) > 0
TABLE = pa.table({"embedding": VECTORS.tolist(), "y": LABELS})


@pytest.mark.parametrize("kind", ["auto", "lda", "knn", "mlp"])
def test_every_kind_learns_from_a_list_of_floats(kind):
    model = ed.Model("y", kind).fit(TABLE[:2500])
    assert roc_auc_score(LABELS[2500:], model.predict_proba(TABLE[2500:])[:, 1]) > 0.96


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_nearest_vectors_are_those_that_scikit_learn_finds(metric):
    uneven = VECTORS * np.arange(1, 9)
    rows = {"embedding": uneven[:500].tolist(), "y": uneven[:500, 0]}
    model = ed.Model("y", "knn", set={"k": 1, "metric": metric}).fit(rows)
    twin = KNeighborsRegressor(1, metric=metric).fit(uneven[:500], uneven[:500, 0])
    found = model.predict({"embedding": uneven[500:600].tolist()})
    np.testing.assert_allclose(found, twin.predict(uneven[500:600]), rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "role"),
    [
        ([[0.5, 1], None, [2, 3.5]], Role.VECTOR),
        (["[0.5, 1e-3]", "[2 3]", "{1,2}"], Role.VECTOR),
        ([[17, 4], [9, 17]], Role.TEXT),
        ([[0.5, 1.5], [0.5, 1.5, 2.5]], Role.TEXT),
        (["1 200,50", "3 400,25"], Role.TEXT),
        (["10.1.2.3", "10.1.2.4"], Role.CATEGORY),
    ],
)
def test_lists_of_fractions_of_one_length_are_vectors(values, role):
    assert role_of("column", values) is role


def test_a_vectors_features_are_named_by_their_place():
    model = ed.Model("y").partial_fit(TABLE[:200])
    assert {feature.name for feature in model.top_features(2)} == {"embedding[0]", "embedding[7]"}


def test_a_vector_of_another_length_is_missing():
    model = ed.Model("y").partial_fit(TABLE[:200])
    chances = model.predict_proba({"embedding": [[0.5], None, [np.nan] * 8]})
    assert np.isfinite(chances).all() and not np.ptp(chances, axis=0).any()
