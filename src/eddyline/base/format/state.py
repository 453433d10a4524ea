"""Objects to plain data and back, guided by their annotations.

What a class annotates in its body is what is saved: scalars, lists, tuples, dicts, enums, arrays,
Arrow tables, other annotated classes, and any of these `| None`. Attributes that it doesn't
annotate there are derived; a `_restore` method, if it has one, rebuilds them and checks whatever
its kernels rely on. Classes come from the annotations, or for a summary from the table of kinds,
so a file can't choose code to run.
"""

import functools
import math
from enum import Enum
from importlib import import_module
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa

from eddyline.base.format.kinds import KINDS
from eddyline.base.format.trees import Arrays, add_array, add_table, read_array, read_table

_SCALARS = (bool, int, float, str, NoneType)


def flatten(value: Any, arrays: Arrays) -> Any:
    """A JSON tree for `value`. Its arrays are added to `arrays`, and the tree refers to them."""
    if type(value) in (str, int):  # most values, and a match is slow
        return value
    match value:
        case Enum():
            return value.value
        case np.generic():
            return flatten(value.item(), arrays)
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray():
            return add_array(value, arrays)
        case pa.Table():
            return add_table(value, arrays)
        case dict():
            return [[flatten(key, arrays), flatten(item, arrays)] for key, item in value.items()]
        case list() | tuple() if not hasattr(value, "_fields"):
            return [flatten(item, arrays) for item in value]
    cls: Any = type(value)
    tree = {
        name.lstrip("_"): flatten(getattr(value, name), arrays) for name in saved_attributes(cls)
    }
    if not _is_summary(cls):
        return tree
    if cls.kind not in KINDS:  # or the file would be written, and could never be read
        raise TypeError(f'List the kind "{cls.kind}" in eddyline.base.format.kinds, to save it.')
    return {"is": cls.kind, **tree}


def rebuild(hint: Any, tree: Any, arrays: Arrays) -> Any:
    """The inverse of `flatten`. Raises a built-in error if `tree` doesn't fit the type `hint`."""
    hint = getattr(hint, "__value__", hint) if get_origin(hint) is None else hint
    origin = get_origin(hint) or hint
    arguments = get_args(hint)
    if origin in (Union, UnionType):
        if type(tree) in _SCALARS and type(tree) in arguments:
            return tree
        options = [option for option in arguments if option is not NoneType]
        return rebuild(float if float in options else options[0], tree, arrays)
    if origin is Literal:
        return arguments[arguments.index(tree)]
    if origin is float:
        return float(tree["float"] if isinstance(tree, dict) else tree)
    if origin in _SCALARS:
        return _checked(tree, type(tree) is origin)
    if getattr(origin, "__name__", "") in ("ndarray", "NDArray"):
        return _array(read_array(tree, arrays), arguments)
    if origin is pa.Table:
        return read_table(tree, arrays)
    if origin is dict:
        return dict(rebuild(tuple[arguments], pair, arrays) for pair in tree)  # type: ignore[valid-type]
    if origin is list or arguments[1:] == (...,):
        return origin(rebuild(arguments[0], item, arrays) for item in tree)
    if origin is tuple:
        return tuple(rebuild(*pair, arrays) for pair in zip(arguments, tree, strict=True))
    if issubclass(origin, Enum):
        return origin(tree)
    return _object(origin, tree, arrays)


def class_of(kind: str) -> Any:
    module, _, name = KINDS[kind].rpartition(".")
    return getattr(import_module(f"eddyline.{module}"), name)


def _object(cls: Any, tree: dict[str, Any], arrays: Arrays) -> Any:
    if _is_summary(cls):
        found = class_of(tree["is"])
        cls = _checked(found, issubclass(found, cls))
    values = {
        name: rebuild(hint, tree[name.lstrip("_")], arrays)
        for name, hint in saved_attributes(cls).items()
    }
    if issubclass(cls, tuple):
        return cls(**values)
    instance = object.__new__(cls)
    for name, value in values.items():
        object.__setattr__(instance, name, value)
    if hasattr(instance, "_restore"):
        instance._restore()
    return instance


def _array(array: np.ndarray, arguments: tuple[Any, ...]) -> np.ndarray:
    """A private, writable copy, of the element type that an `NDArray[...]` hint asks for."""
    element = (get_args(arguments[-1]) or arguments[-1:])[0] if arguments else Any
    return _checked(array, element is Any or np.issubdtype(array.dtype, element)).copy()


def _checked(value: Any, fits: bool) -> Any:
    if not fits:
        raise TypeError("a saved value has the wrong type")
    return value


def _is_summary(cls: type) -> bool:
    return hasattr(cls, "to_bytes")


@functools.cache
def saved_attributes(cls: type) -> dict[str, Any]:
    hints = get_type_hints(cls)
    if not hints:
        raise TypeError(f"{cls.__name__} annotates nothing to save")
    return {name: hint for name, hint in hints.items() if get_origin(hint) is not ClassVar}
