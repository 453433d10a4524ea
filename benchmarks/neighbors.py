"""Neighbour search and `tune`, beside scikit-learn and faiss. Everything gets one thread."""

import faiss
import numba
import numpy as np
import pyarrow.parquet as pq
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_info, threadpool_limits

import eddyline
import eddyline.sklearn
from benchmarks.measure import DATA, cpu_seconds, print_table
from eddyline.models import KNeighbors

K = 10
FAISS = {
    "manhattan": faiss.METRIC_L1,
    "euclidean": faiss.METRIC_L2,
    "cosine": faiss.METRIC_INNER_PRODUCT,
}


def read(name, label):
    table = pq.read_table(DATA / name)
    matrix = np.column_stack(table.drop_columns(label).columns).astype(np.float32)
    return matrix, table[label].to_numpy()


def ours(points, **settings):
    """A model whose index is built and whose kernels are loaded."""
    model = KNeighbors(K, **settings).partial_fit(points, np.zeros(len(points)))
    model.kneighbors(points[:1])
    return model


def microseconds(search, queries, repeats=3):
    return 1e6 * cpu_seconds(lambda: search(queries), repeats) / len(queries)


def share_exact(model, points, queries):
    """The share of queries whose neighbours are those of float64 brute force, ties aside."""
    whole = cdist(queries, points, model.metric.replace("manhattan", "cityblock"))
    found = np.take_along_axis(whole, model.kneighbors(queries)[1], axis=1)
    return np.isclose(found, np.sort(whole)[:, :K], rtol=1e-10, atol=1e-14).all(axis=1).mean()


def exact_row(name, points, queries, metric, algorithms):
    model = ours(points, metric=metric)
    # The peers' Manhattan search of wide rows is slow and linear in the queries, so it gets fewer.
    few = queries[:200] if metric == "manhattan" and points.shape[1] > 100 else queries
    scale = normalize if metric == "cosine" else np.asarray
    scikit = min(
        (microseconds(lambda rows, peer=peer: peer.kneighbors(scale(rows)), few), peer.algorithm)
        for peer in (
            # Euclidean search of unit vectors is scikit-learn's quickest way to cosine neighbours.
            neighbors.NearestNeighbors(
                n_neighbors=K, metric=metric.replace("cosine", "euclidean"), algorithm=algorithm
            ).fit(scale(points))
            for algorithm in algorithms
        )
    )
    index = faiss.IndexFlat(points.shape[1], FAISS[metric])
    index.add(scale(points))
    flat = microseconds(lambda rows: index.search(scale(rows), K), few)
    scores = np.empty((len(queries), len(points)), np.float32)
    product = microseconds(lambda rows: np.matmul(rows, points.T, out=scores), queries)
    time = microseconds(model.kneighbors, queries)
    return (
        name,
        metric,
        f"{time:.1f}",
        f"{scikit[0] / time:.1f}× ({scikit[1]})",
        f"{flat / time:.2f}×",
        f"{time / product:.2f}×",
        f"{share_exact(model, points, queries[:200]):.0%}",
    )


def approximate_row(points, queries, exact, pca):
    building = cpu_seconds(lambda: ours(points, recall=0.95, pca=pca), repeats=1)
    model = ours(points, recall=0.95, pca=pca)
    recall = (model.kneighbors(queries)[0] <= exact.kneighbors(queries)[0][:, -1:]).mean()
    # In turns, so that both meet the same load on the machine.
    turns = [
        [microseconds(each.kneighbors, queries, 1) for each in (model, exact)] for _ in range(5)
    ]
    (time, exact_time), about = np.median(turns, axis=0), model.describe()
    return (
        pca or "none",
        f"{about['probes']} of {about['cells']}",
        f"{about['measured_recall']:.3f}",
        f"{recall:.3f}",
        f"{time:.1f}",
        f"{exact_time / time:.1f}×",
        f"{building:.1f}",
    )


def tuning_row(name, label, rows):
    frame = pq.read_table(DATA / name).slice(0, rows).to_pandas()
    X, y = frame.drop(columns=label), frame[label]
    grid = {
        "k": [1, 3, 5, 7, 11, 15, 21, 31],
        "weights": ["uniform", "distance"],
        "metric": ["euclidean", "manhattan"],
    }

    def tune():  # in order, so that the folds are the peer's
        found = eddyline.tune(frame, label=label, model="knn", grid=grid, in_order=True)
        return found.outcome.trials

    trials, time = tune(), cpu_seconds(tune)
    X = eddyline.sklearn.TableEncoder().fit_transform(X)
    named = {axis.replace("k", "n_neighbors"): values for axis, values in grid.items()}
    peer = GridSearchCV(neighbors.KNeighborsClassifier(), named)
    theirs = cpu_seconds(lambda: peer.fit(X, y), repeats=1)
    best = {axis: [value] for axis, value in trials[0].settings.items()}
    twin = GridSearchCV(eddyline.sklearn.KNeighborsClassifier(), best).fit(X, y)
    return (
        f"{name.split('/')[0]}, {len(frame):,} rows",
        f"{time:.1f}",
        f"{theirs:.0f}",
        f"{theirs / time:.0f}×",
        f"{trials[0].score:.5f}",
        f"{twin.best_score_:.5f}",
    )


def searches():
    images = read("fashion_mnist/train.parquet", "label")[0]
    queries = read("fashion_mnist/test.parquet", "label")[0][:2_000]
    letters = np.split(read("letter/letter.parquet", "lettr")[0], [16_000])
    kernels = sorted({pool["architecture"] for pool in threadpool_info() if "architecture" in pool})
    print(f"Exact search for {K} neighbours. The peers' BLAS kernels: {', '.join(kernels)}.\n")
    header = ["Data", "Metric", "µs a query", "Faster than scikit-learn", "Faster than faiss"]
    print_table(
        [*header, "Time over the bare product", "Same as float64"],
        [exact_row("fashion_mnist", images, queries, metric, ["brute"]) for metric in FAISS]
        + [
            exact_row("letter", *letters, metric, ["brute", "kd_tree", "ball_tree"])
            for metric in FAISS
        ],
    )
    print("Approximate Euclidean search of fashion_mnist, asked for a recall of 0.95.\n")
    exact = ours(images)
    header = ["PCA", "Cells probed", "Recall reported", "Recall on test rows", "µs a query"]
    print_table(
        [*header, "Faster than exact", "Seconds to build"],
        [approximate_row(images, queries, exact, pca) for pca in (None, 64, 128)],
    )


def tuning():
    print(
        "`tune` over 32 settings and 5 folds, against `GridSearchCV` over scikit-learn's model.\n"
    )
    header = ["Data", "`tune` (s)", "`GridSearchCV` (s)", "Faster by", "Best accuracy"]
    print_table(
        [*header, "The same by `GridSearchCV` over our adapter"],
        [
            tuning_row("letter/letter.parquet", "lettr", 10_000),
            tuning_row("fashion_mnist/train.parquet", "label", 3_000),
        ],
    )


def main(parts=(searches, tuning)):
    threads, numba.config.NUMBA_NUM_THREADS = numba.config.NUMBA_NUM_THREADS, 1
    with threadpool_limits(1):
        for part in parts:
            part()
    numba.config.NUMBA_NUM_THREADS = threads


if __name__ == "__main__":
    main()
