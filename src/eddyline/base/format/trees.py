"""Finding and changing the parts of a saved tree, for migrations. See `docs/file-format.md`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

#: Plain JSON. An object's attributes are a dict, and a dict is a list of `[key, value]` pairs.
Tree = Any
Arrays = dict[str, np.ndarray]


def summaries(tree: Tree, *kinds: str) -> list[dict[str, Tree]]:
    """Every summary of these kinds in the tree, however deep.

    >>> summaries({"is": "model", "learner": {"is": "awm"}}, "awm", "wm")
    [{'is': 'awm'}]
    """
    return [found for found in _objects(tree) if found.get("is") in kinds]


def objects_with(tree: Tree, *attributes: str) -> list[dict[str, Tree]]:
    """Every object that has all these attributes. Only summaries are saved with their kind."""
    return [found for found in _objects(tree) if all(name in found for name in attributes)]


def rename(saved: dict[str, Tree], **new_names: str) -> None:
    """Give an object's attributes other names, as `old="new"`."""
    saved.update({new: saved.pop(old) for old, new in new_names.items()})


def add_array(array: np.ndarray, arrays: Arrays) -> Tree:
    """Store an array, and return what stands for it in a tree."""
    name = str(len(arrays))
    array = np.ascontiguousarray(array)
    record = array.dtype
    if record.names is None:
        arrays[name] = array
        return {"array": name}
    arrays[name] = array[..., None].view(np.uint8)
    fields = [[field, record[field].base.str, *record[field].shape] for field in record.names]
    return {"array": name, "fields": fields}


def read_array(saved: Tree, arrays: Arrays) -> np.ndarray:
    """The inverse of `add_array`. Records are stored as their bytes, along a last axis."""
    array = arrays[saved["array"]]
    if "fields" not in saved:
        return array
    record = np.dtype([(name, element, tuple(shape)) for name, element, *shape in saved["fields"]])
    return array.view(record)[..., 0]


def add_table(table: pa.Table, arrays: Arrays) -> Tree:
    """Store a table, and return what stands for it in a tree."""
    # Taking every row packs the buffers, so that equal tables give equal bytes.
    packed = table.take(np.arange(len(table))).combine_chunks() if table.num_columns else table
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, packed.schema) as writer:
        writer.write_table(packed)
    return add_array(np.frombuffer(sink.getvalue(), np.uint8), arrays)


def read_table(saved: Tree, arrays: Arrays) -> pa.Table:
    """The inverse of `add_table`."""
    table = pa.ipc.open_stream(pa.py_buffer(arrays[saved["array"]])).read_all()
    table.validate(full=True)
    return table


def _objects(tree: Tree) -> Iterator[dict[str, Tree]]:
    if isinstance(tree, dict):
        yield tree
    for part in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(part, dict | list):
            yield from _objects(part)
