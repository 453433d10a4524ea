"""Principal components."""

from dataclasses import dataclass

import numpy as np

from eddyline.base.arrays import Floats
from eddyline.bet.batch import Data
from eddyline.bet.modeler.problem import Features, feature_terms, require_within
from eddyline.bet.modeler.scatter import scatter
from eddyline.bet.predictor import TableFit
from eddyline.bet.table import ElementsTable


@dataclass(frozen=True, kw_only=True)
class Components(TableFit):
    #: A row for each component, with its largest entry positive.
    components: Floats
    explained_variance: Floats
    explained_variance_ratio: Floats
    scales: Floats

    def transform(self, data: Data) -> Floats:
        return self.design.combine(data, (self.components / self.scales).T)


def pca(
    table: ElementsTable,
    features: Features = None,
    *,
    count: int | None = None,
    standardize: bool = False,
) -> Components:
    """The directions of most variance, by default among all the numbers.

    Parameters
    ----------
    table
        The table of the rows.
    features
        Columns, or single indicators.
    count
        How many components to keep. The default is all.
    standardize
        Scale each feature to unit variance first.

    Examples
    --------
    >>> pca(ElementsTable().learn([[0, 0], [3, 4], [6, 8]]), count=1).components
    array([[0.6, 0.8]])
    """
    numbers = [name for name, is_category in table.columns.items() if not is_category]
    terms = feature_terms(table, numbers if features is None else features, None)
    require_within("The number of features", len(terms), 1)
    require_within("count", count, 1, len(terms))
    found = scatter(table, terms)
    design = found.design(table, len(terms))
    scales = np.where((design.deviations > 0) & standardize, design.deviations, 1.0)
    covariance = found.products.high / max(found.count - 1, 1) / scales / scales[:, None]
    variances, vectors = np.linalg.eigh(covariance)
    variances = np.maximum(variances[::-1], 0)
    components = vectors.T[::-1][:count]
    signs = np.sign(components[np.arange(len(components)), np.abs(components).argmax(axis=1)])
    return Components(
        design=design,
        components=components * signs[:, None],
        explained_variance=variances[:count],
        explained_variance_ratio=variances[:count] / (variances.sum() or 1),
        scales=scales,
    )
