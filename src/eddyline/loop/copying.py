"""Deep copies of large trees of small objects, several times faster than `copy.deepcopy`."""

import io
import pickle
from typing import Any, TypeVar

import pyarrow as pa

Copied = TypeVar("Copied")


def copied(original: Copied, *, sharing: object = None) -> Copied:
    """A deep copy, but for Arrow tables, which never change, and the very object `sharing`.

    >>> model = object()
    >>> twin = copied({"watch": [1], "model": model}, sharing=model)
    >>> twin["watch"], twin["model"] is model
    ([1], True)
    """
    shared: list[object] = []

    class Writer(pickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if value is not sharing and not isinstance(value, pa.Table):
                return NotImplemented
            shared.append(value)
            return _shared, (len(shared) - 1,)

    class Reader(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            found = super().find_class(module, name)
            return shared.__getitem__ if found is _shared else found

    Writer(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(original)
    buffer.seek(0)
    return Reader(buffer).load()


def _shared(place: int) -> None:
    """Stands in the pickle for an object that is shared."""
