"""What all groups of options share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args, get_origin

from eddyline.base.errors import InputError, require_choice, suggest

Names = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options. `Names` may be given as `"a,b"`, and choices are checked."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type == Names:
                object.__setattr__(self, field.name, split_names(value))
            elif get_origin(field.type) is Literal:
                require_choice(field.name.replace("_", " "), value, get_args(field.type))
            elif field.type == str | None and value is not None:
                object.__setattr__(self, field.name, _as_typed(value))


def split_names(names: str | Iterable[str] | dict[str, Any] | None) -> Names:
    """
    >>> split_names("a, b"), split_names(["a,b", "c"]), split_names({"k": 5})
    (('a', 'b'), ('a', 'b', 'c'), ('k=5',))
    """
    if isinstance(names, dict):
        names = [f"{name}={value}" for name, value in names.items()]
    listed = [names] if isinstance(names, str) else list(names or ())
    parts = (part for name in listed for part in ([name] if "=" in name else name.split(",")))
    return tuple(part.strip() for part in parts if part.strip())


def group_options(given: Mapping[str, Any], *groups: type[Options]) -> list[Any]:
    """Deal keyword arguments out to the groups that declare them."""
    names = [[field.name for field in fields(group)] for group in groups]
    known = [name for declared in names for name in declared]
    for name in given.keys() - known:
        raise InputError(f'No option "{name}". {suggest(name, known)}')
    return [
        group(**{name: given[name] for name in declared if name in given})
        for group, declared in zip(groups, names, strict=True)
    ]


def changed_options(*groups: Options) -> dict[str, Any]:
    """The inverse of `group_options`: the options that aren't at their defaults."""
    values = ((field, getattr(group, field.name)) for group in groups for field in fields(group))
    return {field.name: value for field, value in values if value != field.default}


def _as_typed(value: Any) -> str:
    """A Python value, such as 500 or a `timedelta`, as it would be typed on the command line."""
    return f"{value.total_seconds():f}s" if hasattr(value, "total_seconds") else str(value)
