"""The types of array that most of the package passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
#: Rows with named fields.
Records = NDArray[np.void]
