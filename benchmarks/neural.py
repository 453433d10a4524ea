"""The network beside scikit-learn's `MLPClassifier`, on fashion_mnist, with one thread each."""

import statistics
import warnings

import numpy as np
import pyarrow.parquet as pq
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from benchmarks.measure import DATA, cpu_seconds, print_table
from eddyline.models import MLP

HIDDEN, EPOCHS, SEEDS = (128,), 15, range(5)


def read(part):
    table = pq.read_table(DATA / f"fashion_mnist/{part}.parquet")
    pixels = np.column_stack(table.drop_columns("label").columns)
    return pixels.astype(np.float32) / 255, table["label"].to_numpy()


def ours(X, y, seed):
    network = MLP(HIDDEN, seed=seed)
    for _ in range(EPOCHS):
        network.partial_fit(X, y)
    return network


def theirs(X, y, seed):
    return MLPClassifier(HIDDEN, max_iter=EPOCHS, random_state=seed).fit(X, y)


def trial(fit, train, test, seed):
    fitted = []
    seconds = cpu_seconds(lambda: fitted.append(fit(*train, seed)), repeats=1)
    return seconds, (fitted[0].predict(test[0]) == test[1]).mean()


def main():
    train, test = read("train"), read("test")
    MLP().partial_fit(train[0][:200], train[1][:200])  # loads the kernels
    with (
        threadpool_limits(1),
        warnings.catch_warnings(category=ConvergenceWarning, action="ignore"),
    ):
        trials = [[trial(fit, train, test, seed) for fit in (ours, theirs)] for seed in SEEDS]
    rows = []
    for name, runs in zip(
        ("Eddyline `MLP`", "`MLPClassifier`"), zip(*trials, strict=True), strict=True
    ):
        seconds, scores = zip(*runs, strict=True)
        spread = f"{statistics.median(scores):.1%} ({min(scores):.1%} to {max(scores):.1%})"
        rows.append((name, f"{statistics.median(seconds):.1f}", spread))
    print(
        f"{len(train[1]):,} fashion_mnist images, {EPOCHS} epochs, {HIDDEN[0]} hidden units, "
        f"each model at its defaults, on one thread. The median and range of {len(SEEDS)} seeds.\n"
    )
    print_table(["Model", "CPU seconds", "Test accuracy"], rows)


if __name__ == "__main__":
    main()
