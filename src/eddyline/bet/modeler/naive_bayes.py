"""Naive Bayes, which takes the features to be independent within each class."""

import shlex

import numpy as np

from eddyline.base.errors import InputError
from eddyline.bet.explorer.reading import attributes, power_sums
from eddyline.bet.modeler.problem import Features, announced, pose, require_within
from eddyline.bet.predictor import LinearDiscriminant, NaiveBayes
from eddyline.bet.sums import LEAST_COUNT
from eddyline.bet.table import ElementsTable

#: scikit-learn adds this share of the largest variance to each. Here it is capped at that share of
#: the column's own, so that a column in large units can't swamp the others.
_SMOOTHING = 1e-9
_MOST_SMOOTHING = 1e-3


@announced
def gaussian_nb(table: ElementsTable, target: str, features: Features = None) -> NaiveBayes:
    """Each number is normal within a class. Categories are counted, with add-one smoothing.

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
    >>> rows = {"kg": [3, 5, 20, 30], "pet": ["cat", "cat", "dog", "dog"]}
    >>> gaussian_nb(ElementsTable().learn(rows), "pet").predict({"kg": [4, 22]}).tolist()
    ['cat', 'dog']
    """
    problem = pose(table, target, features, classes=True)
    design = problem.design
    ledger = table.ledger
    x = attributes(table, [term.column for term in design.terms if term.form == "value"])
    classes = ledger.terms.slots(problem.scatter.terms[problem.width :])
    counts, firsts, seconds = power_sums(table, x, classes)
    centres = firsts / counts
    offsets = (centres + x.origins[:, None] - design.means[design.numeric, None]).high
    variances = np.maximum(((seconds - firsts * centres) / counts).high, 0)
    overall = design.deviations[design.numeric, None] ** 2
    variances += np.minimum(_SMOOTHING * overall.max(initial=0), _MOST_SMOOTHING * overall)
    known = (counts.high > LEAST_COUNT) & (overall > 0)
    return NaiveBayes(
        design=design,
        classes=problem.classes,
        priors=problem.priors,
        offsets=np.where(known, offsets, 0).T,
        variances=np.where(known, variances, np.where(overall > 0, overall, 1)).T,
        log_shares=problem.log_shares(),
    )


@announced
def multinomial_nb(
    table: ElementsTable, target: str, features: Features = None, *, alpha: float = 1.0
) -> LinearDiscriminant:
    """Features are counts, such as of words. `alpha` is added to each class's total of each.

    Parameters
    ----------
    table
        The table of the rows.
    target
        The category to predict.
    features
        Columns, or single indicators such as "carrier=US". The default is all other columns.
    alpha
        The smoothing.

    Examples
    --------
    >>> rows = {"win": [3, 0], "meeting": [0, 2], "kind": ["spam", "ham"]}
    >>> multinomial_nb(ElementsTable().learn(rows), "kind").predict([[2, 0]]).tolist()
    ['spam']
    """
    require_within("alpha", alpha, 1e-10)
    problem = pose(table, target, features, classes=True)
    design = problem.design
    means = problem.class_offsets + design.means[:, None]
    for negative in np.flatnonzero(
        design.numeric & (means.min(axis=1) < -1e-9 * design.deviations)
    ):
        raise not_counts(design.names[negative])
    totals = np.maximum(means, 0) * problem.class_counts + alpha
    log_shares = np.log(totals / totals.sum(axis=0))
    return LinearDiscriminant(
        design=design,
        notes=problem.notes,
        classes=problem.classes,
        priors=problem.priors,
        coefficients=log_shares,
        centre=np.log(problem.priors) + design.means @ log_shares,
    )


def not_counts(column: str) -> InputError:
    return InputError(
        f'multinomial-nb takes counts, and "{column}" has values below 0. '
        f"Leave it out with --ignore {shlex.quote(column)}, or use gaussian-nb."
    )
