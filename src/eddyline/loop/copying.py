"""Deep copies of large trees of small objects, several times faster than `copy.deepcopy`."""

import copyreg
import io
import pickle
from collections.abc import Iterable
from typing import Any, TypeVar

Copied = TypeVar("Copied")


def copied(original: Copied, *, sharing: Iterable[type]) -> Copied:
    """A deep copy, which refers to the very same objects wherever those are of some types.

    >>> model = object()
    >>> twin = copied({"watch": [1], "model": model}, sharing=[object])
    >>> twin["watch"], twin["model"] is model
    ([1], True)
    """
    shared: list[object] = []

    def share(value: object) -> Any:
        shared.append(value)
        return _shared, (len(shared) - 1,)

    writer = pickle.Pickler(buffer := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
    writer.dispatch_table = copyreg.dispatch_table | dict.fromkeys(sharing, share)
    writer.dump(original)
    buffer.seek(0)
    return _SharingReader(buffer, shared).load()


class _SharingReader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, shared: list[object]) -> None:
        super().__init__(file)
        self._shared = shared

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return self._shared.__getitem__ if found is _shared else found


def _shared(place: int) -> None:
    """Stands in the pickle for an object that is shared."""
