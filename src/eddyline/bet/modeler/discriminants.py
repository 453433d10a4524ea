"""Classifiers that use covariances: Fisher's discriminants, and the proximal SVM."""

import shlex

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.base.errors import InputError
from eddyline.bet.modeler.problem import Features, announced, pose, require_within
from eddyline.bet.modeler.regression import penalised
from eddyline.bet.modeler.scatter import scatter
from eddyline.bet.modeler.sweep import Sweep
from eddyline.bet.predictor import LinearDiscriminant, MarginClassifier, QuadraticClassifier
from eddyline.bet.table import ElementsTable

#: Added to a diagonal, so that a matrix which is singular in exact arithmetic can be solved.
_LDA_JITTER = 1e-13
_POOLED_JITTER = 1e-9
#: A standardised covariance with a smaller Cholesky pivot is as good as singular. It is moved at
#: least this share of the way to the pooled one.
_LEAST_PIVOT = 1e-6
_LEAST_SHRINKAGE = 0.25


@announced
def lda(table: ElementsTable, target: str, features: Features = None) -> LinearDiscriminant:
    """Linear discriminant analysis: normal classes that share one covariance matrix.

    Parameters
    ----------
    table
        The table of the rows.
    target
        The category to predict.
    features
        Columns, or single indicators such as "carrier=US". The default is all other columns.

    Examples
    --------
    >>> table = ElementsTable().learn({"kg": [3, 5, 20, 30], "pet": ["cat", "cat", "dog", "dog"]})
    >>> lda(table, "pet").predict({"kg": [4, 18]}).tolist()
    ['cat', 'dog']
    """
    problem = pose(table, target, features, classes=True)
    width = problem.width
    n = problem.scatter.count
    counts = problem.class_counts
    sweep = Sweep(problem.scatter)
    notes = sweep.take_all(width, problem.references())
    # Within = total - between, so Woodbury's identity gets its inverse from a regression on the
    # classes. The jitter keeps a feature that separates them perfectly, which has no spread within.
    slopes = sweep.coefficients(width).high
    offsets = problem.class_offsets
    unexplained = np.eye(len(counts)) * (1 + _LDA_JITTER) - offsets.T @ slopes
    coefficients = np.linalg.solve(unexplained.T, slopes.T).T / counts * n
    return LinearDiscriminant(
        design=problem.design,
        notes=problem.notes + notes,
        classes=problem.classes,
        priors=problem.priors,
        coefficients=coefficients,
        centre=np.log(problem.priors) - (offsets * coefficients).sum(axis=0) / 2,
    )


@announced
def qda(
    table: ElementsTable, target: str, features: Features = None, *, shrinkage: float | None = None
) -> QuadraticClassifier:
    """Quadratic discriminant analysis: a covariance matrix for each class of the table's label.

    `shrinkage` moves each matrix that share of the way to the pooled one (Friedman, 1989). Without
    it, only a matrix that is singular is moved. Categories are counted, as in naive Bayes: a rare
    indicator is so far from normal that it would swamp the numbers.

    Parameters
    ----------
    table
        The table of the rows.
    target
        The table's label.
    features
        Columns, or single indicators such as "carrier=US". The default is all other columns.
    shrinkage
        From 0 to 1.

    Examples
    --------
    >>> rows = {"kg": [3, 5, 20, 30], "pet": ["cat", "cat", "dog", "dog"]}
    >>> qda(ElementsTable(label="pet").learn(rows), "pet").predict({"kg": [4, 22]}).tolist()
    ['cat', 'dog']
    """
    require_within("shrinkage", shrinkage, 0, 1)
    problem = pose(table, target, features, classes=True)
    if table.find(target) != table.settings.label:
        raise InputError(
            "QDA needs a table for each class, so the label must be known when the table is made. "
            f"Make it with --label {shlex.quote(target)}, or use lda."
        )
    design = problem.design
    counts = problem.class_counts
    sweep = Sweep(problem.scatter)
    notes = sweep.take_all(problem.width, skip=set(np.flatnonzero(~design.numeric)))
    kept = np.flatnonzero(sweep.swept)
    terms = [design.terms[index] for index in kept]
    scales = design.deviations[kept]
    parts = (scatter(table.view([name]), terms, design.means[kept]) for name in problem.classes)
    covariances = [part.products.high / part.count / scales / scales[:, None] for part in parts]
    factors, singular = _factors(covariances, counts, shrinkage or 0.0)
    whiteners = np.zeros((len(counts), design.numeric.sum(), len(kept)))
    whiteners[:, sweep.swept[: problem.width][design.numeric]] = (
        np.linalg.inv(factors) / scales
    ).mT
    if singular:
        notes += (
            f"{singular} of {len(counts)} classes have too few rows, or a number that doesn't "
            "vary, so their covariances were moved towards the pooled one.",
        )
    return QuadraticClassifier(
        design=design,
        notes=notes,
        classes=problem.classes,
        priors=problem.priors,
        offsets=problem.class_offsets[design.numeric].T,
        log_shares=problem.log_shares(),
        whiteners=whiteners,
        log_determinants=2 * np.log(factors.diagonal(axis1=1, axis2=2)).sum(axis=1),
    )


@announced
def svm(
    table: ElementsTable, target: str, features: Features = None, *, C: float | None = None
) -> MarginClassifier:
    """The proximal SVM (Fung and Mangasarian, 2001), each class against the rest.

    With a free intercept, this is `ridge` on labels of ±1, with alpha = 1 / C.

    Parameters
    ----------
    table
        The table of the rows.
    target
        The category to predict.
    features
        Columns, or single indicators such as "carrier=US". The default is all other columns.
    C
        The cost of an error. The default is as for `ridge`.

    Examples
    --------
    >>> rows = {"kg": [3, 5, 20, 30], "pet": ["cat", "cat", "dog", "dog"]}
    >>> svm(ElementsTable().learn(rows), "pet").predict({"kg": [4, 22]}).tolist()
    ['cat', 'dog']
    """
    require_within("C", C, 1e-300)
    problem = pose(table, target, features, classes=True)
    coefficients, notes = penalised(problem, C and 1 / C)
    return MarginClassifier(
        design=problem.design,
        notes=problem.notes + notes,
        classes=problem.classes,
        priors=problem.priors,
        coefficients=2 * coefficients.high,
        centre=2 * problem.priors - 1,
    )


def _factors(covariances: list[Floats], counts: Floats, shrinkage: float) -> tuple[Floats, int]:
    """The Cholesky factor of each shrunken matrix, and how many of those were singular."""
    width = len(covariances[0])
    pooled = np.average(covariances, axis=0, weights=counts) + _POOLED_JITTER * np.eye(width)
    factors = [_cholesky(own + shrinkage * (pooled - own)) for own in covariances]
    singular = [index for index, factor in enumerate(factors) if factor is None]
    for index in singular:
        own = covariances[index]
        share = max(_LEAST_SHRINKAGE, width / (width + counts[index]))
        factors[index] = np.linalg.cholesky(own + share * (pooled - own))
    return np.array(factors), len(singular)


def _cholesky(covariance: np.ndarray) -> np.ndarray | None:
    """None if the matrix is singular, or as good as."""
    try:
        factor = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        return None
    return factor if (factor.diagonal() > _LEAST_PIVOT).all() else None
