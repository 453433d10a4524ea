"""Which columns go with a label."""

import math
from dataclasses import dataclass

from eddyline.bet.explorer.hypotheses import Test, anova, chi_square, f_test, t_test, z_test
from eddyline.bet.explorer.pairs import correlations
from eddyline.bet.explorer.univariate import summarize
from eddyline.bet.table import ElementsTable


@dataclass(frozen=True)
class Association:
    column: str
    #: From 0 to 1, on the scale of a correlation: |r|, ε or Cramér's V.
    strength: float
    #: The first is the one that gave the strength. Two groups also get Z, t and F tests.
    tests: tuple[Test, ...]


def rank_columns(table: ElementsTable, label: str) -> list[Association]:
    """The other columns, most strongly associated first. Constant ones are left out.

    Parameters
    ----------
    table
        The table of the rows.
    label
        The column to rank them against.

    Examples
    --------
    >>> rows = {"y": [1, 2, 3, 4], "near": [1, 2, 3, 5], "far": [2, 1, 2, 1]}
    >>> [found.column for found in rank_columns(ElementsTable().learn(rows), "y")]
    ['near', 'far']
    """
    label = table.find(label)
    found = [_associate(table, name, label) for name in table.columns if name != label]
    defined = [association for association in found if not math.isnan(association.strength)]
    return sorted(defined, key=lambda association: -association.strength)


def _associate(table: ElementsTable, column: str, label: str) -> Association:
    if table.columns[column] and table.columns[label]:
        tests = [chi_square(table, column, label)]
    elif table.columns[column] or table.columns[label]:
        number, category = sorted([column, label], key=table.columns.__getitem__)
        tests = [anova(table, number, category)]
        if len(groups := table.terms_of([category])) == 2:
            a, b = (summarize(table, number, where=group.name) for group in groups[::-1])
            tests += [z_test(a, b), t_test(a, b), t_test(a, b, pooled=False), f_test(a, b)]
    else:
        pair = correlations(table, [column, label])
        r = float(pair.correlation[0, 1])
        freedom = float(pair.count[0, 1]) - 2
        tests = [Test("correlation", r, float(pair.p_value[0, 1]), (freedom,), abs(r))]
    assert tests[0].effect is not None
    return Association(column, tests[0].effect, tuple(tests))
