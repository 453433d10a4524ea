"""The schema of saved state: each class that a file can hold, with its attributes' types.

`./dev python -m tests.formats.schema` writes it for the current version, unless that is released.
"""

import json
import pkgutil
from enum import Enum
from importlib import import_module
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

import eddyline
from eddyline.base.format.file import FORMAT_VERSION
from eddyline.base.format.kinds import KINDS
from eddyline.base.format.state import class_of, saved_attributes

#: Users hold files of every version up to this one, so those schemas can no longer change.
RELEASED = 1


def path_of(version):
    return Path(__file__).with_name(f"schema-{version}.json")


def schema():
    classes = {}

    def name(hint):
        origin, arguments = get_origin(hint) or hint, get_args(hint)
        if origin is Literal:
            return " | ".join(map(repr, arguments))
        if origin in (Union, UnionType):
            return " | ".join(map(name, arguments))
        if getattr(origin, "__name__", "") in ("ndarray", "NDArray"):
            element = (get_args(arguments[-1]) or arguments[-1:])[0] if arguments else Any
            return f"array[{element.__name__}]"
        if arguments:
            return f"{origin.__name__}[{', '.join(map(name, arguments))}]"
        if hint is ...:
            return "..."
        if issubclass(hint, Enum):
            return " | ".join(repr(member.value) for member in hint)
        if hint.__module__.startswith("eddyline") and hint.__name__ not in classes:
            classes[hint.__name__] = attributes = {}
            for attribute, held in saved_attributes(hint).items():
                attributes[attribute.lstrip("_")] = name(held)
        return hint.__name__

    kinds = {kind: name(class_of(kind)) for kind in sorted(KINDS)}
    return {"kinds": kinds, "classes": dict(sorted(classes.items())), "records": _records()}


def _records():
    """The fields of each type of record that an array may hold."""
    modules = pkgutil.walk_packages(eddyline.__path__, "eddyline.")
    found = {
        name: [f"{field}: {value[field]}" for field in value.names]
        for module in modules
        if not module.name.endswith("__main__")
        for name, value in vars(import_module(module.name)).items()
        if isinstance(value, np.dtype) and value.names
    }
    return dict(sorted(found.items()))


if __name__ == "__main__":
    if FORMAT_VERSION <= RELEASED:
        raise SystemExit(f"Version {FORMAT_VERSION} is released. Add a migration to the next one.")
    path_of(FORMAT_VERSION).write_text(json.dumps(schema(), indent=1) + "\n")
