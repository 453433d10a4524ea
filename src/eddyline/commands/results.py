"""What commands return."""

import math
from abc import ABC, abstractmethod
from datetime import date
from typing import Any

import numpy as np


class Result(ABC):
    """`to_dict()` is the object that `--json` prints."""

    @abstractmethod
    def _facts(self) -> dict[str, Any]: ...

    def to_dict(self) -> dict[str, Any]:
        return as_json(self._facts())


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
