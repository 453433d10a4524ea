"""The modeler: models of any target on any features, fitted from a table alone.

`features` defaults to all other columns. A category stands for its indicators, and one indicator
may be named as "carrier=US". A missing number is taken as its column's mean.
"""

from eddyline.bet.modeler.components import pca
from eddyline.bet.modeler.descent import elastic_net, lasso
from eddyline.bet.modeler.discriminants import lda, qda, svm
from eddyline.bet.modeler.naive_bayes import gaussian_nb, multinomial_nb
from eddyline.bet.modeler.regression import ols, ridge, svr
from eddyline.bet.modeler.selection import cross_validate, forward_selection

__all__ = [
    "cross_validate",
    "elastic_net",
    "forward_selection",
    "gaussian_nb",
    "lasso",
    "lda",
    "multinomial_nb",
    "ols",
    "pca",
    "qda",
    "ridge",
    "svm",
    "svr",
]
