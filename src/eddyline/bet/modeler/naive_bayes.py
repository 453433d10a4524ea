"""Naive Bayes, which takes the features to be independent within each class."""

import numpy as np

from eddyline.base.errors import InputError
from eddyline.bet.explorer.reading import attributes, power_sums
from eddyline.bet.modeler.problem import Features, announced, pose, require_within
from eddyline.bet.predictor import LinearDiscriminant, NaiveBayes
from eddyline.bet.table import ElementsTable


@announced
def gaussian_nb(table: ElementsTable, target: str, features: Features = None) -> NaiveBayes:
    """Each number is normal within a class. Categories are counted, with add-one smoothing."""
    problem = pose(table, target, features, classes=True)
    design, ledger = problem.design, table.ledger
    x = attributes(table, [term.column for term in design.terms if term.form == "value"])
    classes = ledger.terms.slots(problem.scatter.terms[problem.width :])
    counts, firsts, seconds = power_sums(table, x, classes)
    centres = firsts / counts
    offsets = (centres + x.origins[:, None] - design.means[design.numeric, None]).high
    variances = np.maximum(((seconds - firsts * centres) / counts).high, 0)
    overall = design.deviations[design.numeric, None] ** 2
    # scikit-learn's smoothing, capped so that a column in large units can't swamp the others.
    variances += np.minimum(1e-9 * overall.max(initial=0), 1e-3 * overall)
    known = (counts.high > 1e-12) & (overall > 0)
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
    """Features are counts, such as of words. `alpha` is added to each class's total of each."""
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
        f"Leave it out with --ignore {column}, or use gaussian-nb."
    )
