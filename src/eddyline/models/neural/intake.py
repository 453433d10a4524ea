"""How rows reach a network: in which form, at what scale, and a minibatch at a time."""

from itertools import pairwise

import numpy as np

from eddyline.base.arrays import Floats, Integers
from eddyline.base.errors import InputError
from eddyline.base.summary import require_sound
from eddyline.base.units import format_bytes
from eddyline.features.roles import Role
from eddyline.features.rows import ArrayRows, Rows, SparseRows
from eddyline.models.neural import sparse
from eddyline.models.neural.activations import Array
from eddyline.models.neural.layers import Inputs
from eddyline.models.neural.network import Network
from eddyline.models.neural.settings import NetworkSettings

#: Without a budget: the largest network, and the rows of weights for sparse input.
MOST_BYTES = 4 << 30
BUCKETS = 16_384
BUCKETS_FOR_NUMBERS = 4_096
#: However small the budget, sparse input gets this many.
_FEWEST_BUCKETS = 16
#: A table with more numbers than this, and no text, is taken dense.
_MANY_NUMBERS = 100
#: Sparse weights start small, so that a feature never met adds little noise.
_SPARSE_FAN_IN = 200
#: Scaled inputs are cut off here, so that one wild row can't overflow.
_LARGEST = 1e4


class NetworkInputs:
    form: str
    budget: int | None
    #: The number of dense columns; 0 for sparse input, or until a row is learned.
    _width: int
    #: Brings the first minibatch's typical value down to 1, as for pixels; 0 until then.
    _scale: float
    _buckets: int
    _dense: list[Array]
    _sparse: list[SparseRows]
    _targets: list[Floats]
    _weights: list[Floats]

    def __init__(self, form: str, budget: int | None) -> None:
        self.form = form
        self.budget = budget
        self._width = 0
        self._scale = 0.0
        self._buckets = BUCKETS
        self._empty()

    def keep(self, rows: Rows, chosen: Integers, targets: Floats, weights: Floats) -> None:
        if self.form == "auto":
            roles = list(rows.roles.values())
            wide = roles.count(Role.NUMBER) > _MANY_NUMBERS
            self.form = "dense" if wide and not {Role.TEXT, Role.SPARSE} & {*roles} else "sparse"
            if all(role is Role.NUMBER for role in roles):
                self._buckets = BUCKETS_FOR_NUMBERS
        if self.form == "dense":
            if not self._width or not isinstance(rows, ArrayRows):
                self._widen(rows.dense.shape[1])
            self._dense.append(self._matrix(rows)[chosen])
        else:
            self._sparse.append(sparse.take(rows.sparse, chosen))
        self._targets.append(targets)
        self._weights.append(weights)

    def emptied(self) -> "NetworkInputs":
        fresh = NetworkInputs(self.form, self.budget)
        fresh._buckets = self._buckets
        return fresh

    def release(self) -> tuple[Inputs, Floats, Floats]:
        """The inputs, targets and weights of the rows kept."""
        inputs = np.concatenate(self._dense) if self._dense else sparse.stack(self._sparse)
        targets = np.concatenate(self._targets)
        weights = np.concatenate(self._weights)
        self._empty()
        if not self._scale:
            sizes = np.abs(inputs.values if isinstance(inputs, SparseRows) else inputs)
            self._scale = 1 / max(float(np.median(sizes[sizes > 0])) if sizes.any() else 1, 1)
        return self._scaled(inputs), targets, weights

    def inputs(self, rows: Rows, chosen: Integers) -> Inputs:
        dense = self.form == "dense"
        return self._scaled(
            self._matrix(rows)[chosen] if dense else sparse.take(rows.sparse, chosen)
        )

    def network(self, settings: NetworkSettings, outputs: int) -> Network:
        """A new network for this input, within the budget."""
        cell = 12 if settings.optimizer == "adam" else 8  # a weight, and its running means
        sizes = [*settings.hidden, outputs]
        budget = self.budget or MOST_BYTES
        cells = sizes[0] + sum((inputs + 1) * units for inputs, units in pairwise(sizes))
        rest = cell * (cells + 3 * sum(settings.hidden) * settings.batch_norm)
        row = cell * sizes[0]
        affordable = max((budget - rest) // row, _FEWEST_BUCKETS)
        inputs = self._width or (affordable if self.budget else self._buckets)
        if rest + row * inputs > budget:
            raise InputError(
                f"This network needs {format_bytes(rest + row * inputs)}, which is over the budget "
                f"of {format_bytes(budget)}. Raise --budget, or use fewer units."
            )
        return Network(settings, inputs, outputs, fan_in=self._width or _SPARSE_FAN_IN)

    def _empty(self) -> None:
        self._dense = []
        self._sparse = []
        self._targets = []
        self._weights = []

    def _widen(self, width: int) -> None:
        """Columns that the encoder has taken up since are 0 for the rows kept."""
        if (extra := width - self._width) > 0:
            self._dense = [np.pad(rows, ((0, 0), (0, extra))) for rows in self._dense]
            self._width = width

    def _matrix(self, rows: Rows) -> Array:
        if not isinstance(rows, ArrayRows):
            return rows.dense[:, : self._width or None]
        width = rows.dense.shape[1]
        if width != (self._width or width):
            raise InputError(f"X has {width} columns, and the model learned {self._width}.")
        return rows.dense

    def _scaled(self, inputs: Inputs) -> Inputs:
        """Works in place, on a copy of some rows."""
        values = inputs.values if isinstance(inputs, SparseRows) else inputs
        if self._scale != 1:
            values *= self._scale
        values.clip(-_LARGEST, _LARGEST, out=values)
        return inputs if isinstance(inputs, SparseRows) else values.astype(np.float32, copy=False)

    def _restore(self) -> None:
        for offsets, keys, values in self._sparse:
            require_sound(offsets[0] == 0 and (np.diff(offsets) >= 0).all())
            require_sound(offsets[-1] == len(keys) == len(values))
