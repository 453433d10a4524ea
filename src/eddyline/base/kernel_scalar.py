"""Attributes that read and save as plain numbers, and that kernels can change."""

from typing import Any

import numpy as np


class _InArray:
    def __init__(self, dtype: type) -> None:
        self._dtype = dtype

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else array_of(instance, self._name).item()

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance).setdefault(self._name, np.empty(1, self._dtype))[0] = value


def kernel_scalar(dtype: type) -> Any:
    """An attribute whose value is kept in an array of one, which `array_of` gives.

    >>> class Tally:
    ...     count: int = kernel_scalar(np.int64)
    >>> tally = Tally()
    >>> tally.count = 2
    >>> array_of(tally, "count")[0] += 1
    >>> tally.count
    3
    """
    return _InArray(dtype)


def array_of(instance: object, name: str) -> np.ndarray:
    array: np.ndarray = vars(instance)[name]
    return array
