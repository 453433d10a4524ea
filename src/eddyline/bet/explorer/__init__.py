"""The explorer: statistics and tests, read from a table alone."""

from eddyline.bet.explorer.association import Association, rank_columns
from eddyline.bet.explorer.hypotheses import Test, anova, chi_square, f_test, t_test, z_test
from eddyline.bet.explorer.pairs import Correlations, Elements, correlations, elements
from eddyline.bet.explorer.univariate import Category, Number, count_values, summarize

__all__ = [
    "Association",
    "Category",
    "Correlations",
    "Elements",
    "Number",
    "Test",
    "anova",
    "chi_square",
    "correlations",
    "count_values",
    "elements",
    "f_test",
    "rank_columns",
    "summarize",
    "t_test",
    "z_test",
]
