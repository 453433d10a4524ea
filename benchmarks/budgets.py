"""Error and recovery against budget for every linear kind, and many classes.

Rows are sets of words scaled to length 1, and every kind has the settings of Tai and others (2018).
With two classes, a figure at 8 KB is the mean over a few shuffles of the words' numbers, which
change their hashes.
"""

import numpy as np
import pyarrow.parquet as pq
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier

import eddyline
from benchmarks.measure import DATA, ROOT, cpu_seconds, print_table
from eddyline.base.options import Learning
from eddyline.features.rows import ArrayRows
from eddyline.models import AWMSketch
from eddyline.models.catalog import make_learner
from eddyline.models.learner import Schedule

#: The file, the columns of text, and how many rows are used.
TEXTS = {
    "imdb": ("imdb/imdb.parquet", ["text"], 50_000),
    "phishing_urls": ("phishing_urls/urls.parquet", ["url"], 51_793),
    "newsgroups20": ("newsgroups20/newsgroups20.parquet", ["subject", "text"], 6_000),
}
METHODS = {
    "awm": ("awm",),
    "wm, depth 1": ("wm", "depth=1"),
    "wm, depth 3": ("wm", "depth=3"),
    **{n: (n,) for n in ("hashing", "truncation", "prob-truncation", "count-min", "space-saving")},
    "auto": ("auto", "lasting=false"),
}
KILOBYTES = (2, 4, 8, 16, 32, 64, 128, 256)
TOP, SHUFFLES = 128, 3


def word_sets(name):
    path, columns, rows = TEXTS[name]
    table = pq.read_table(DATA / path)[:rows].to_pandas()
    texts = table[columns].fillna("").agg(" ".join, axis=1)
    words = TfidfVectorizer(token_pattern="[a-z0-9]+", binary=True, use_idf=False, dtype=np.float32)
    return words.fit_transform(texts), np.unique(table.label, return_inverse=True)[1]


def shuffled(X, seed):
    numbers = np.random.default_rng(seed).permutation(X.shape[1])
    return sparse.csr_array((X.data, numbers[X.indices], X.indptr), X.shape), numbers


def progressive_error(model, rows, y):
    supervision, order = model.supervision(y), np.arange(len(y))
    scores = model.step(rows, supervision, Schedule(0, order, order))
    model.finish(rows)
    return np.mean(scores.argmax(axis=1) != supervision.targets)


def relative_error(model, exact):
    """‖top K recovered − w*‖ / ‖top K of w* − w*‖, where `exact` is w* as `[class, word]`."""
    slots, weights, _ = model.weights.active(model.rule)
    if not len(slots):
        return np.nan
    missed = exact.copy()
    for index in np.argsort(-np.abs(weights[:, 0]))[:TOP]:
        slot = slots[index]
        word = int(model.weights.names.array[slot])
        missed[model.weights.owners[slot], word] -= weights[index, 0]
    return np.linalg.norm(missed) / np.linalg.norm(np.sort(np.abs(exact), axis=None)[:-TOP])


def curves(X, y):
    """The exact model's error, and `[method, budget, (error, RelErr)]`."""
    model = make_learner(Learning(model="exact"), "classify")
    floor, keys = progressive_error(model, ArrayRows(X), y), np.arange(X.shape[1], dtype=np.uint32)
    exact = np.hstack([model.weights.of(keys + 1, head) for head in range(model.outputs)]).T
    many = model.outputs > 2
    figures = np.full((1 if many else SHUFFLES, len(METHODS), len(KILOBYTES), 2), np.nan)
    for seed, of_seed in enumerate(figures):
        renumbered, numbers = shuffled(X, seed)
        rows, truth = ArrayRows(renumbered), exact[:, np.argsort(numbers)]
        for of_method, (kind, *settings) in zip(of_seed, METHODS.values(), strict=True):
            for point, size in zip(of_method, KILOBYTES, strict=True):
                if seed and size != 8:
                    continue
                if many and size < (16 if kind == "auto" else 8):
                    continue  # no room for the classes' biases
                learning = Learning(model=kind, budget=f"{size}KB", set=settings, seed=seed)
                model = make_learner(learning, "classify")
                point[0] = progressive_error(model, rows, y)
                point[1] = np.nan if kind == "auto" else relative_error(model, truth)
    figures[0, :, KILOBYTES.index(8)] = figures[:, :, KILOBYTES.index(8)].mean(axis=0)
    return floor, figures[0]


def draw(name, floor, figures):
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    errors, recoveries = figure.subplots(1, 2)
    for (method, (kind, *_)), points in zip(METHODS.items(), figures, strict=True):
        style = {"linewidth": 2.4 if kind in ("awm", "auto") else 1.1, "marker": "."}
        errors.plot(KILOBYTES, 100 * points[:, 0], label=method, **style)
        recoveries.plot(KILOBYTES, points[:, 1] - 1, **style)
    errors.axhline(100 * floor, color="black", linestyle=":", label="exact")
    errors.set(title=f"{name}: progressive error (%)")
    recoveries.set(title=f"RelErr − 1 of the top {TOP} weights", yscale="log")
    for axes in (errors, recoveries):
        axes.set_xscale("log")
        axes.set_xticks(KILOBYTES, map(str, KILOBYTES))
        axes.set(xlabel="budget (KB)")
        axes.minorticks_off()
        axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    (ROOT / "docs/images").mkdir(parents=True, exist_ok=True)
    figure.savefig(ROOT / f"docs/images/budget-{name}.png", dpi=80)


def against_budget():
    for name in TEXTS:
        floor, figures = curves(*word_sets(name))
        draw(name, floor, figures)
        shown = [KILOBYTES.index(size) for size in (8, 32, 256)]
        print_table(
            [f"{name}: error, RelErr (exact: {floor:.1%})", *(f"{KILOBYTES[i]} KB" for i in shown)],
            (
                [
                    method,
                    *(
                        f"{e:.2%}, {r:.3f}".replace("nan%", "-").replace("nan", "-")
                        for e, r in points[shown]
                    ),
                ]
                for method, points in zip(METHODS, figures, strict=True)
            ),
        )


def held_out_newsgroups():
    table = pq.read_table(DATA / TEXTS["newsgroups20"][0], columns=["subject", "text", "label"])
    train, test = table[:11_314], table[11_314:]
    truth = test["label"].to_numpy()
    for kind, settings in (
        *(("awm", f"adaptive=true learning_rate={r}") for r in (0.5, 1)),
        ("auto", ""),
    ):
        model = eddyline.Model("label", kind, budget="2MB", set=settings.split()).partial_fit(train)
        yield f"{kind} {settings}", f"{np.mean(model.predict(test) == truth):.1%}"
    offsets, keys, values = model.pipeline.rows(table).sparse
    X = sparse.csr_matrix((values, np.unique(keys, return_inverse=True)[1], offsets))
    for loss in ("hinge", "log_loss"):
        peer = SGDClassifier(loss, random_state=0)
        peer.partial_fit(X[: len(train)], train["label"].to_numpy(), classes=np.unique(truth))
        yield f"SGDClassifier, {loss}, same features", f"{peer.score(X[len(train) :], truth):.1%}"


def thousand_classes(rows=20_000, classes=1_000):
    """Simulated: a row has 5 of its class's 20 words, and 15 words of noise."""
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows + 1_000)
    own = 20 * y[:, None] + rng.integers(20, size=(len(y), 5))
    words = np.hstack([own, 20 * classes + rng.integers(500, size=(len(y), 15))]).ravel()
    X = sparse.csr_array((np.full(len(words), 20**-0.5), words, 20 * np.arange(len(y) + 1)))
    for negatives in (0, 5, 20):
        model = AWMSketch("8MB", learning_rate=4, negatives=negatives)
        seconds = cpu_seconds(lambda m=model: m.partial_fit(X[:rows], y[:rows]), repeats=1)
        accuracy = np.mean(model.predict(X[rows:]) == y[rows:])
        yield negatives or "every class", f"{seconds:.2f}", f"{accuracy:.1%}"


def main():
    print_table(["newsgroups20 at 2 MB, one pass", "Held-out accuracy"], held_out_newsgroups())
    print_table(["1,000 classes: negatives", "CPU seconds", "Accuracy"], thousand_classes())
    against_budget()


if __name__ == "__main__":
    main()
