"""The classical tests. A statistic that is undefined, such as that of a constant, is NaN."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eddyline.bet.explorer.reading import attribute, category_terms, power_sums, trusted
from eddyline.bet.explorer.univariate import Number, as_count
from eddyline.bet.sums import LEAST_COUNT
from eddyline.bet.table import ElementsTable


@dataclass(frozen=True)
class Test:
    name: str
    statistic: float
    #: Two-sided, where a test has sides.
    p_value: float
    degrees_of_freedom: tuple[float, ...] = ()
    #: For ANOVA ε, and for chi-square Cramér's V: from 0 to 1, less what chance alone would give.
    effect: float | None = None


@np.errstate(all="ignore")
def z_test(a: Number, b: Number | float = 0.0) -> Test:
    """Whether a large sample's mean differs from another's, or from a given value.

    Parameters
    ----------
    a
        A sample, from `summarize`.
    b
        Another, or a mean to test against.

    Examples
    --------
    >>> from eddyline.bet.explorer import summarize
    >>> table = ElementsTable().learn({"before": [1, 2, 3], "after": [6, 8, 10]})
    >>> before, after = (summarize(table, name) for name in table.columns)
    >>> round(z_test(after, before).statistic, 3)
    4.648
    """
    error = sum(np.divide(s.variance, s.count) for s in (a, b) if isinstance(s, Number))
    z = _difference(a, b) / np.sqrt(error)
    return Test("Z", float(z), float(2 * _special().ndtr(-abs(z))))


@np.errstate(all="ignore")
def t_test(a: Number, b: Number | float = 0.0, *, pooled: bool = True) -> Test:
    """Student's test of means or, with `pooled=False`, Welch's, which lets the variances differ.

    Parameters
    ----------
    a
        A sample, from `summarize`.
    b
        Another, or a mean to test against.
    pooled
        Whether the two samples are taken to have one variance.

    Examples
    --------
    >>> from eddyline.bet.explorer import summarize
    >>> table = ElementsTable().learn({"before": [1, 2, 3], "after": [7, 8, 9]})
    >>> round(t_test(summarize(table, "before"), summarize(table, "after")).p_value, 6)
    0.001826
    """
    samples = [sample for sample in (a, b) if isinstance(sample, Number)]
    counts = np.array([sample.count for sample in samples], np.float64)
    variances = np.array([sample.variance for sample in samples])
    if pooled:
        freedom = (counts - 1).sum()
        error = ((counts - 1) * variances)[counts != 1].sum() / freedom * (1 / counts).sum()
    else:
        error = (variances / counts).sum()
        freedom = error**2 / ((variances / counts) ** 2 / (counts - 1)).sum()
    t = _difference(a, b) / np.sqrt(error)
    p_value = 2 * _special().stdtr(freedom, -abs(t))
    return Test("pooled t" if pooled else "Welch t", float(t), float(p_value), (float(freedom),))


@np.errstate(all="ignore")
def f_test(a: Number, b: Number) -> Test:
    """Whether two normal samples differ in variance.

    Parameters
    ----------
    a, b
        Samples, from `summarize`.

    Examples
    --------
    >>> from eddyline.bet.explorer import summarize
    >>> table = ElementsTable().learn({"before": [1, 2, 3], "after": [6, 8, 10]})
    >>> before, after = (summarize(table, name) for name in table.columns)
    >>> f_test(after, before).statistic
    4.0
    """
    f = np.divide(a.variance, b.variance)
    freedom = (a.count - 1, b.count - 1)
    tails = _special().fdtr(*freedom, f), _special().fdtrc(*freedom, f)
    return Test("F", float(f), float(2 * min(tails)), freedom)


@np.errstate(all="ignore")
def anova(table: ElementsTable, name: str, by: str) -> Test:
    """One-way analysis of variance: whether a number's mean differs between a category's values.

    Parameters
    ----------
    table
        The table of the rows.
    name
        The number.
    by
        The category.

    Examples
    --------
    >>> table = ElementsTable().learn({"kg": [3, 5, 20, 22], "pet": ["cat", "cat", "dog", "dog"]})
    >>> anova(table, "kg", by="pet").statistic
    144.5
    """
    x = attribute(table, name)
    groups = table.ledger.terms.slots(category_terms(table, by))
    counts, firsts, seconds = (sums[0] for sums in power_sums(table, x, groups))
    count = counts.sum()
    first = firsts.sum()
    fitted = (firsts * firsts / counts).sum()
    between = np.maximum((fitted - first * first / count).high, 0)
    noise = table.ledger.noise(x.values)[0]
    size = (first / count + x.origins[0]).high ** 2
    within = trusted((seconds.sum() - fitted).high, noise, size, count.high, f"ANOVA of {name}")
    between = between * (between > noise)
    occupied = int((counts.high > LEAST_COUNT).sum())
    freedom = (occupied - 1, as_count(count.high) - occupied)
    f = between / freedom[0] / (within / freedom[1])
    effect = np.sqrt(np.maximum(between - freedom[0] * within / freedom[1], 0) / (between + within))
    return Test("ANOVA F", float(f), float(_special().fdtrc(*freedom, f)), freedom, float(effect))


@np.errstate(all="ignore")
def chi_square(table: ElementsTable, a: str, b: str) -> Test:
    """Pearson's test of independence of two categories, with no continuity correction.

    The effect is corrected for bias as in Bergsma (2013).

    Parameters
    ----------
    table
        The table of the rows.
    a, b
        The categories.

    Examples
    --------
    >>> table = ElementsTable().learn({"shop": [*"aabb"] * 5, "size": [*"ssll"] * 5})
    >>> chi_square(table, "shop", "size").statistic
    20.0
    """
    rows, columns = (table.ledger.terms.slots(category_terms(table, name)) for name in (a, b))
    observed = table.ledger.read(rows[:, None], columns).high
    observed = observed[
        np.ix_(observed.sum(axis=1) > LEAST_COUNT, observed.sum(axis=0) > LEAST_COUNT)
    ]
    n = observed.sum()
    sides = np.maximum(np.array(observed.shape) - 1, 0)
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / n
    freedom = int(sides.prod())
    statistic = ((observed - expected) ** 2 / expected).sum() if freedom else np.nan
    excess = np.maximum(statistic / n - freedom / (n - 1), 0)
    effect = np.minimum(np.sqrt(excess / (sides - sides**2 / (n - 1)).min()), 1)
    p_value = _special().chdtrc(freedom, statistic)
    return Test("chi-square", float(statistic), float(p_value), (freedom,), float(effect))


def _difference(a: Number, b: Number | float) -> float:
    if isinstance(b, Number):
        return (a.mean - b.mean) + (a.residue - b.residue)
    return (a.mean - b) + a.residue


def _special() -> Any:
    import scipy.special

    return scipy.special
