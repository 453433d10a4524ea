"""Deep copies of large trees of small objects, several times faster than `copy.deepcopy`."""

import io
import pickle
from typing import Any, TypeVar

Copied = TypeVar("Copied")


def copied(original: Copied, *, sharing: object = None) -> Copied:
    """A deep copy, which refers to the very object `sharing` wherever the original does.

    >>> model = object()
    >>> twin = copied({"watch": [1], "model": model}, sharing=model)
    >>> twin["watch"], twin["model"] is model
    ([1], True)
    """

    class Writer(pickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            return (_shared, ()) if value is sharing else NotImplemented

    class Reader(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            found = super().find_class(module, name)
            return (lambda: sharing) if found is _shared else found

    Writer(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(original)
    buffer.seek(0)
    return Reader(buffer).load()


def _shared() -> None:
    """Stands in the pickle for the object that is shared."""
