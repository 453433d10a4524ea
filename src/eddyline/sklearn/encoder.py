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
from eddyline.features.roles import SETTLE_ROWS
from eddyline.sources import open_source


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turns a frame into the scaled matrix that `--model knn` sees, with roles as in `learn`."""

    def __init__(self, categorical: Any = (), numeric: Any = (), text: Any = ()) -> None:
        self.categorical, self.numeric, self.text = categorical, numeric, text

    def fit(self, X: Any, y: Any = None) -> Self:
        self.encoder_ = Encoder(_table(X).slice(0, SETTLE_ROWS), Columns(**self.get_params()))
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return dense.matrix(self.encoder_, _table(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(dense.names(self.encoder_), object)


def _table(frame: Any) -> pa.Table:
    return concat(open_source(frame).batches())
