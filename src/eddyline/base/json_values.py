"""Facts as the plain values that JSON can hold."""

import math
from datetime import date
from typing import Any

import numpy as np


def as_json(value: Any) -> Any:
    """Plain JSON values. NaN and infinity become None."""
    match value:
        case dict():
            return {str(key): as_json(item) for key, item in value.items()}
        case list() | tuple():
            return [as_json(item) for item in value]
        case np.ndarray() | np.generic():
            return as_json(value.tolist())
        case date():
            return value.isoformat()
        case float() if not math.isfinite(value):
            return None
    return value
