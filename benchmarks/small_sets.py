"""`learn` on small published data sets, in their own order, beside scikit-learn's scaled fit."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from sklearn import datasets
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eddyline
from benchmarks.measure import print_table

FOLDS = 4
#: The label of each of statsmodels' sets.
CLASSES = [("anes96", "vote"), ("anes96", "PID"), ("modechoice", "choice"), ("spector", "GRADE")]
QUANTITIES = [
    ("randhie", "mdvis"),
    ("star98", "NABOVE"),
    ("grunfeld", "invest"),
    ("engel", "foodexp"),
    ("cancer", "cancer"),
    ("macrodata", "realcons"),
    ("ccard", "AVGEXP"),
    ("statecrime", "murder"),
]


def tasks():
    for name in ("iris", "wine", "breast_cancer", "digits", "diabetes"):
        frame = getattr(datasets, f"load_{name}")(as_frame=True).frame
        yield name, frame, "target", "regress" if name == "diabetes" else "classify"
    fair = sm.datasets.fair.load_pandas().data
    yield "fair", fair.assign(affairs=fair.affairs > 0), "affairs", "classify"
    for task, listed in (("classify", CLASSES), ("regress", QUANTITIES)):
        for name, label in listed:
            frame = getattr(sm.datasets, name).load_pandas().data
            yield name, frame.reset_index(drop=True), label, task


def scores(frame, label, task):
    """Accuracy or R² over all folds: the peer's, ours, and the mean of what `learn` printed."""
    folds = np.random.default_rng(2).permutation(len(frame)) % FOLDS
    X = pd.get_dummies(frame.drop(columns=label)).astype(float)
    y = frame[label].to_numpy(float)
    theirs = np.empty(len(y))
    ours = np.empty(len(y))
    printed = []
    for test in (folds == fold for fold in range(FOLDS)):
        peer = LogisticRegression(max_iter=2000) if task == "classify" else Ridge()
        peer = make_pipeline(StandardScaler(), peer).fit(X[~test], y[~test])
        theirs[test] = peer.predict(X[test])
        result = eddyline.learn(frame[~test], label=label, task=task)
        ours[test] = result.model.predict(frame[test])
        figures = result.held_out.metrics
        printed.append(1 - figures["error"] if task == "classify" else figures["r2"])
    score = accuracy_score if task == "classify" else r2_score
    return score(y, theirs), score(y, ours), np.mean(printed)


def main():
    print_table(
        ["Data set", "Label", "Rows", "scikit-learn", "Eddyline", "Printed"],
        (
            [name, label, len(frame), *(f"{score:.3f}" for score in scores(frame, label, task))]
            for name, frame, label, task in tasks()
        ),
    )


if __name__ == "__main__":
    main()
