"""The Basic Elements Table: speed beside River and scikit-learn, memory, and correct digits."""

import logging
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.measure import DATA, cpu_seconds, print_table, process_cost
from eddyline.bet import ElementsTable, explorer, modeler

ROWS, COLUMNS = 1_000_000, 50


class Digits(NamedTuple):
    """The fewest correct digits among a data set's certified values of one kind."""

    data_set: str
    values: str
    ours: float
    #: NumPy's or SciPy's, from the rows themselves.
    theirs: float


def main() -> None:
    memory()  # first, while this process is small
    speed()


def digits() -> None:
    logging.disable(logging.WARNING)
    found = nist_digits(DATA / "nist_strd")
    rows = ((*row[:2], f"{row.ours:.1f}", f"{row.theirs:.1f}") for row in found)
    print_table(["NIST data set", "Values", "Correct digits", "NumPy or SciPy"], rows)


def memory() -> None:
    job = "import sys, benchmarks.table as table; table.stream(int(sys.argv[1]))"
    ElementsTable().learn([1.0])  # compile, so that no measured process has to
    sizes = (100_000, 1_000_000, 10_000_000)
    costs = {rows: process_cost(sys.executable, "-c", job, rows, repeats=1) for rows in sizes}
    print_table(
        [f"Simulated rows of {COLUMNS} numbers", "Peak memory of the process", "Table"],
        ((f"{n:,}", f"{c.peak_megabytes:.0f} MB", c.output.strip()) for n, c in costs.items()),
    )


def stream(rows: int) -> None:
    table, rng = ElementsTable(), np.random.default_rng(0)
    for _ in range(0, rows, 10_000):
        table.learn(rng.random((10_000, COLUMNS)))
    print(f"{table.nbytes / 1024:.0f} KB")


def speed() -> None:
    import pandas as pd
    from river.covariance import EmpiricalCovariance
    from sklearn import linear_model
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(ROWS, COLUMNS))
    matrix[:, 0] += matrix[:, 1:] @ rng.normal(size=COLUMNS - 1)
    frame = pd.DataFrame(matrix, columns=[f"x{index}" for index in range(COLUMNS)])

    def feeding(learn, size):
        return cpu_seconds(lambda: [learn(frame[at : at + size]) for at in range(0, ROWS, size)])

    rows = []
    for size in (1_000, 10_000, 100_000, ROWS):
        river = feeding(EmpiricalCovariance().update_many, size)
        ours = [feeding(ElementsTable(squares=squares).learn, size) for squares in (True, False)]
        rows.append(
            [f"{size:,}", f"{river:.2f} s", *(f"{t:.2f} s ({river / t:.1f}×)" for t in ours)]
        )
    title = f"Batch, of {ROWS:,} × {COLUMNS} simulated numbers"
    print_table([title, "River's covariance", "Every element", "`squares=False`"], rows)

    table, rows = ElementsTable().learn(matrix), []
    for name, fit, peer in (
        ("Least squares", modeler.ols, linear_model.LinearRegression()),
        ("Ridge", lambda *pose: modeler.ridge(*pose, alpha=1), linear_model.Ridge(1)),
        ("Lasso", lambda *pose: modeler.lasso(*pose, alpha=0.1), linear_model.Lasso(0.1)),
    ):
        ours = cpu_seconds(lambda fit=fit: fit(table.learn(matrix[:1000]), "x0"), repeats=21)
        theirs = cpu_seconds(lambda peer=peer: peer.fit(matrix[:, 1:], matrix[:, 0]))
        rows.append(
            [name, f"{ours * 1e3:.1f} ms", f"{theirs * 1e3:.0f} ms", f"{theirs / ours:.0f}×"]
        )
    print_table(["Learn 1,000 more rows and refit", "Eddyline", "scikit-learn", "Ratio"], rows)


def nist_digits(folder: Path) -> Iterator[Digits]:
    kinds = {"univariate": _univariate, "anova": _anova, "regression": _regression}
    for kind, measure in kinds.items():
        for path in sorted((folder / kind).iterdir()):
            header, _, body = path.read_text("latin-1").rpartition("Data:")
            rows = np.loadtxt([line for line in body.splitlines()[1:] if "---" not in line])
            for values, certified, ours, theirs in measure(header, rows):
                yield Digits(
                    path.stem, values, _digits(ours, certified), _digits(theirs, certified)
                )


def _univariate(header: str, rows: np.ndarray) -> Iterator[tuple]:
    found = explorer.summarize(ElementsTable().learn(rows), "x0")
    yield "mean", _certified(r"\nSample Mean.*:\s+(\S+)", header), found.mean, rows.mean()
    yield (
        "standard deviation",
        _certified(r"\nSample Standard.*:\s+(\S+)", header),
        found.std,
        rows.std(ddof=1),
    )


def _anova(header: str, rows: np.ndarray) -> Iterator[tuple]:
    from scipy.stats import f_oneway

    ours = explorer.anova(ElementsTable(categorical="x0").learn(rows), "x1", by="x0")
    theirs = f_oneway(*(rows[rows[:, 0] == group, 1] for group in np.unique(rows[:, 0])))
    yield "F", _certified(r"\nBetween .* (\S+E\S+)", header), ours.statistic, theirs.statistic


def _regression(header: str, rows: np.ndarray) -> Iterator[tuple]:
    certified = _certified(r"\n\s+B\d+\s+(-?\d\S*)", header)
    intercept, y, X = bool(re.search(r"\sB0\s", header)), rows[:, :1], rows[:, 1:]
    if X.shape[1] == 1:
        X = X ** np.arange(1, len(certified) + 1 - intercept)
    fit = modeler.ols(ElementsTable().learn(np.hstack([y, X])), "x0", intercept=intercept)
    ours = [fit.intercept] * intercept + list(fit.coefficients)
    theirs = np.linalg.lstsq(np.hstack([y * 0 + 1] * intercept + [X]), y[:, 0])[0]
    yield "coefficients", certified, ours, theirs


def _certified(pattern: str, header: str) -> np.ndarray:
    return np.array(re.findall(pattern, header), float)


def _digits(found: object, certified: np.ndarray) -> float:
    """The log relative error (McCullough, 1998), up to the 15 digits that NIST gives."""
    error = np.max(np.abs((np.asarray(found) - certified) / certified))
    return max(0.0, -math.log10(max(error, 1e-15)))


if __name__ == "__main__":
    digits() if sys.argv[1:] == ["digits"] else main()
