"""Eddyline's features as a step of a pipeline."""

from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from eddyline.base.columns import concat
from eddyline.base.options import Columns
from eddyline.features import dense
from eddyline.features.encoder import Encoder
from eddyline.models.first_rows import sample_of
from eddyline.sources import open_source
from eddyline.sources.parsing.cells import CellRules


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turns a frame into the scaled matrix that `--model knn` sees, with roles as in `learn`.

    Parameters
    ----------
    categorical, numeric, text
        Columns to take in that role, whatever they look like.

    Examples
    --------
    >>> frame = {"kg": [2.5, 4.5], "pet": ["cat", "dog"]}
    >>> TableEncoder().fit(frame).get_feature_names_out()[:3].tolist()
    ['kg', 'pet=cat', 'pet=dog']
    """

    def __init__(self, categorical: Any = (), numeric: Any = (), text: Any = ()) -> None:
        self.categorical = categorical
        self.numeric = numeric
        self.text = text

    def fit(self, X: Any, y: Any = None) -> Self:
        self.encoder_ = Encoder(sample_of(_table(X)), Columns(**self.get_params()))
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return dense.matrix(self.encoder_, _table(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(dense.names(self.encoder_), object)


def _table(frame: Any) -> pa.Table:
    source = open_source(frame)
    source.cell_rules = CellRules()
    return concat(source.batches())
