"""Every way of searching, against brute force in double precision."""

import sys
from types import SimpleNamespace

import numba
import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.spatial.distance import cdist

from eddyline import InputError
from eddyline.models.neighbors import gpu, search
from eddyline.models.neighbors.distance import METRICS
from eddyline.models.neighbors.model import KNeighbors

every_metric = pytest.mark.parametrize("metric", METRICS)


def fitted(points, **settings):
    return KNeighbors(**settings).partial_fit(points, np.zeros(len(points)))


def assert_exact(model, points, queries):
    distances, ids = model.kneighbors(queries)
    whole = cdist(queries, points, model.metric.replace("manhattan", "cityblock"))
    close = {"rtol": 1e-10, "atol": 1e-14 if model.metric == "cosine" else 0}
    np.testing.assert_allclose(distances, np.sort(whole)[:, : model.k], **close)
    np.testing.assert_allclose(distances, np.take_along_axis(whole, ids, axis=1), **close)
    assert (np.diff(np.sort(ids)) > 0).all()


def matrix(path, label):
    return np.column_stack(pq.read_table(path).drop_columns(label).columns)


@every_metric
@pytest.mark.parametrize(("count", "width"), [(1, 1), (63, 3), (65, 17), (700, 130)])
def test_any_shape_is_searched_exactly(metric, count, width):
    rng = np.random.default_rng(count)
    points, queries = rng.normal(size=(count, width)), rng.normal(size=(53, width))
    assert_exact(fitted(points, k=7, metric=metric), points, queries)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize(
    "distort",
    [
        lambda rows: rows + 1e9,
        lambda rows: rows * 1e-25,
        lambda rows: rows * 1e40,
        lambda rows: rows * 10.0 ** np.arange(-10, 10),
        lambda rows: rows * 1e-4 + 1e4 * (rows[:, :1] > 0),
    ],
    ids=["offset", "tiny", "huge", "mixed units", "two far clusters"],
)
def test_values_that_single_precision_cannot_hold_are_searched_exactly(metric, distort):
    points, queries = np.split(distort(np.random.default_rng(0).normal(size=(440, 20))), [400])
    assert_exact(fitted(points, metric=metric), points, queries)


@every_metric
def test_the_answer_ignores_batch_size_and_threads_even_with_ties(metric, monkeypatch):
    points, queries = np.split(np.random.default_rng(0).integers(1, 4, (900, 5)), [600])
    model = fitted(points, k=9, metric=metric)
    whole = model.kneighbors(queries)[1]
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
    for size in (1, 7, 300):
        parts = [model.kneighbors(queries[at : at + size])[1] for at in range(0, 300, size)]
        np.testing.assert_array_equal(np.concatenate(parts), whole)


def test_of_equally_near_points_the_earlier_come_first():
    _, ids = fitted(np.tile([[1.0], [-1.0]], (100, 1)), k=3).kneighbors([[0]])
    assert ids.tolist() == [[0, 1, 2]]


@every_metric
def test_pruning_finds_what_scanning_finds(metric, monkeypatch):
    points, queries = np.split(np.random.default_rng(0).integers(-9, 9, (3_200, 3)), [3_000])
    scanned = fitted(points, metric=metric).kneighbors(queries)
    monkeypatch.setattr(search, "pays_off", lambda *_: True)
    pruned = fitted(points, metric=metric).kneighbors(queries)
    np.testing.assert_array_equal(pruned, scanned)


def test_pruning_is_chosen_only_for_many_queries_of_few_columns():
    assert search.pays_off(points=100_000, width=3, queries=10_000)
    assert not search.pays_off(points=100_000, width=3, queries=100)
    assert not search.pays_off(points=100_000, width=16, queries=10_000)


@every_metric
def test_real_data_is_searched_exactly(metric, real):
    letters = matrix(real("letter/letter.parquet"), "lettr")
    assert_exact(fitted(letters[:16_000], k=10, metric=metric), letters[:16_000], letters[-100:])
    images = matrix(real("fashion_mnist/test.parquet"), "label")
    assert_exact(fitted(images[:3_000], k=10, metric=metric), images[:3_000], images[-20:])


@every_metric
@pytest.mark.parametrize("pca", [None, 8])
def test_approximate_search_reports_the_recall_that_new_queries_get(metric, pca):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4_500, 6)) @ rng.normal(size=(6, 30)) + rng.normal(size=(4_500, 30)) / 3
    points, queries = rows[:4_000], rows[4_000:]
    model = fitted(points, k=10, metric=metric, recall=0.9, pca=pca)
    radii = fitted(points, k=10, metric=metric).kneighbors(queries)[0][:, -1:]
    recall, about = (model.kneighbors(queries)[0] <= radii).mean(), model.describe()
    assert 0.88 < recall < 0.98
    assert about["measured_recall"] == pytest.approx(recall, abs=0.025)
    assert about["probes"] < about["cells"] / 2


class StandInCard:
    """NumPy in the place of CuPy, noting the largest array that is sent to it."""

    def __init__(self, free):
        self.cuda = SimpleNamespace(runtime=SimpleNamespace(memGetInfo=lambda: (free, free)))
        self.largest = 0

    def asarray(self, array):
        self.largest = max(self.largest, array.nbytes)
        return array.copy()

    asnumpy = staticmethod(np.asarray)

    def __getattr__(self, name):
        return getattr(np, name)


@every_metric
def test_points_that_do_not_fit_the_card_are_sent_in_batches(metric, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", card := StandInCard(free=1 << 20))
    points, queries = np.split(np.random.default_rng(0).integers(9, size=(5_040, 60)), [5_000])
    found = fitted(points, metric=metric, device="cuda").kneighbors(queries)
    np.testing.assert_array_equal(found, fitted(points, metric=metric).kneighbors(queries))
    assert 0 < card.largest <= (1 << 20) / 16 < points.size * 4


class InTF32(np.ndarray):
    def __matmul__(self, other):
        left, right = np.asarray(self), np.asarray(other)
        if left.dtype == np.float32:
            left, right = (
                (part.copy().view(np.uint32) >> 13 << 13).view(np.float32) for part in (left, right)
            )
        return left @ right


def test_a_card_that_multiplies_in_tf32_finds_the_same_neighbours(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", card := StandInCard(free=1 << 26))
    card.vstack = lambda parts: np.vstack(parts).view(InTF32)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2_040, 30)) + rng.choice([-100, 100], (2_040, 1))
    points, queries = np.split(values, [2_000])
    found = fitted(points, metric="euclidean", device="cuda").kneighbors(queries)
    np.testing.assert_array_equal(found, fitted(points, metric="euclidean").kneighbors(queries))


def test_ties_come_back_from_the_card_a_part_at_a_time(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", card := StandInCard(free=1 << 26))
    monkeypatch.setattr(gpu, "_MOST_PAIRS", 1_000)
    copied = []
    card.asnumpy = lambda part: copied.append(len(part)) or part
    points, queries = np.ones((2_000, 30)), np.zeros((40, 30))
    found = fitted(points, device="cuda").kneighbors(queries)
    np.testing.assert_array_equal(found, fitted(points).kneighbors(queries))
    assert max(copied) == 1_000


def test_cuda_without_cupy_or_without_a_card_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(InputError, match='"gpu" extra'):
        KNeighbors(device="cuda")

    def no_driver():
        raise RuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setitem(sys.modules, "cupy", card := StandInCard(free=0))
    card.cuda.runtime.memGetInfo = no_driver
    with pytest.raises(InputError, match="needs an NVIDIA GPU"):
        KNeighbors(device="cuda")
